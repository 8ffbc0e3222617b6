"""Round values that stand for quantiles, so that no published number is one row's own value."""

import numpy as np

from givenz.arrays import Floats, Ints

# At least this many rows lie at or beyond each end of a figure, and in each level that it shows.
MIN_GROUP_ROWS = 5
# Heuristic: a round value may be this fraction of the rows away from its quantile.
RANK_TOLERANCE = 0.02


def round_quantiles(
    values: Floats, quantiles: tuple[float, ...], clusters: Ints | None = None
) -> Floats:
    """Return the roundest number near each quantile, inside the MIN_GROUP_ROWS outermost rows."""
    ordered, n = np.sort(values), len(values)
    radius, first = max(round(RANK_TOLERANCE * n), 2), min(MIN_GROUP_ROWS, n // 2) - 1
    indices = np.round(np.array(quantiles) * (n - 1)).astype(int).clip(first + 1, n - 2 - first)
    spans = np.clip(indices[:, None] + [-radius, radius], first, n - 1 - first)
    rounded = np.array([_find_roundest(*ordered[span]) for span in spans])
    for i, value in enumerate(rounded):
        # A cluster may be one subject, so a value that only it has moves inwards.
        if clusters is not None and len(np.unique(clusters[values == value])) == 1:
            is_lower = quantiles[i] < 0.5
            inner = ordered[ordered > value][:1] if is_lower else ordered[ordered < value][-1:]
            rounded[i] = _find_roundest(*np.sort(np.r_[value, inner])[[0, -1]])
    return rounded


def _find_roundest(low: float, high: float) -> float:
    """Return the number of fewest digits strictly between the two, or their common value."""
    middle = low / 2 + high / 2
    if low < high:
        coarsest = -int(np.log10(max(abs(low), abs(high)))) - 1
        for digits in range(coarsest, coarsest + np.finfo(float).precision):
            if low < (value := round(float(middle), digits)) < high:
                return value + 0.0
    return float(middle)
