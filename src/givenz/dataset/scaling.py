"""Standardize feature matrices (k, n)."""

import numpy as np

from givenz.arrays import Floats, Mask, Scaled


def standardize(features: Floats) -> Floats:
    """Center the features, and scale them jointly to a mean squared norm of 1."""
    return Scaled.from_features(features).values


def compute_std(features: Floats) -> Floats:
    """Return the standard deviation of each feature, for centered features."""
    return np.asarray(np.sqrt(np.vecdot(features, features) / features.shape[-1]))


def is_rounding_error(low: Floats, high: Floats) -> Mask:
    """Whether each range spans at most a few units in the last place."""
    return np.asarray(high - low <= 4 * np.spacing(np.maximum(abs(low), abs(high))))
