"""The cubic B-spline basis."""

import numpy as np
lazy from scipy.interpolate import BSpline

from givenz.arrays import Floats


def evaluate_splines(times: Floats, size: int) -> Floats:
    """Evaluate `size` cubic B-splines with uniform knots over [0, 1], along a new last axis."""
    return np.asarray(BSpline(np.arange(-3, size + 1) / (size - 3), np.eye(size), 3)(times), float)
