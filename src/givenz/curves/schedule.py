"""Summaries of the visit schedule: the precision by subject, and the coverage by time."""

import numpy as np

from givenz.arrays import Floats

# Chosen: the components that are kept, each with at least this share of the variance.
MAX_COLUMNS, MIN_SHARE = 3, 0.1
# Derived: posterior variances of about 1 that differ by 1e-12 differ by rounding alone.
MIN_VARIANCE = 1e-24
WINDOW = 0.05 + 1e-9  # Off a round number, so that rounding cannot move a visit across its edge.


def compute_schedule_scores(variance: Floats, weights: Floats) -> Floats | None:
    """Return the standardized leading principal components of the posterior variances.

    Recovery shrinks a curve to the mean by an amount set by its visits. Variables that share
    visits are thereby linked, unless a test controls for this summary. variance is subjects by
    points, and depends on the visit times alone once the model is fitted.
    """
    centred = (variance - variance.mean(0)) * np.sqrt(weights)
    values, vectors = np.linalg.eigh(centred.T @ centred / len(centred))
    keep = values > max(MIN_SHARE * values.sum(), MIN_VARIANCE)
    scores = (centred @ vectors[:, keep] / np.sqrt(values[keep]))[:, ::-1][:, :MAX_COLUMNS]
    return scores * np.where((scores**3).sum(0) < 0, -1, 1) if keep.any() else None


def compute_coverage(times: Floats, grid: Floats) -> Floats:
    """Return the density of visits at each grid point over half its median, capped at 1.

    Times and grid run from 0 to 1.
    """
    ordered = np.sort(times)

    def count_neighbors(at: Floats) -> Floats:
        return (np.searchsorted(ordered, at + WINDOW) - np.searchsorted(ordered, at - WINDOW)) * 1.0

    return np.asarray((2 * count_neighbors(grid) / np.median(count_neighbors(ordered))).clip(max=1))
