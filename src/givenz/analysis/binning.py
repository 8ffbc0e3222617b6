"""Summaries of many values, in which no single row shows."""

import numpy as np

from givenz.analysis.rounding import compute_std, round_mean
from givenz.arrays import Floats, Ints
from givenz.dataset.variables import Category
from givenz.hypothesis_tests.result import Z95
from givenz.results.base import MIN_CELL_SIZE
from givenz.results.plots import Histogram, Trend

# Chosen for legibility: fewer rows in a group make a trend noisy, and more groups crowd a small
# figure.
ROWS_PER_GROUP, MAX_GROUPS, HISTOGRAM_BINS = 15, 20, 30
# More names than this do not fit under a small figure.
MAX_LEVELS = 5


def group_neighbours(values: Floats, group_count: int, clusters: Ints | None = None) -> list[Ints]:
    """Return the indices in up to `group_count` groups of similar values, lowest first.

    Equal values stay together. Every group has at least five members, so there may be none.
    They come from five `clusters`, since a cluster may be one subject.
    """
    order = np.argsort(values, kind="stable")
    size = max(MIN_CELL_SIZE, len(values) // max(group_count, 1))
    cuts = [0]
    for cut in np.flatnonzero(np.diff(values[order])) + 1:
        if cut - cuts[-1] >= size and len(values) - cut >= max(MIN_CELL_SIZE, size // 2):
            cuts.append(int(cut))
    groups = np.split(order, cuts[1:group_count]) if len(values) >= MIN_CELL_SIZE else []
    return groups if clusters is None else _merge_across_clusters(groups, clusters)


def _merge_across_clusters(groups: list[Ints], clusters: Ints) -> list[Ints]:
    merged, pending = [], np.zeros(0, np.int64)
    for group in groups:
        pending = np.r_[pending, group]
        if len(np.unique(clusters[pending])) >= MIN_CELL_SIZE:
            merged.append(pending)
            pending = pending[:0]
    return [*merged[:-1], np.r_[merged[-1], pending]] if merged else []


def meets_min_cell_size(rows: Ints, clusters: Ints | None) -> bool:
    """Whether a summary of these rows may be shown: five or more, and not all one subject's."""
    return len(rows) >= MIN_CELL_SIZE and (clusters is None or bool(np.ptp(clusters[rows]) > 0))


def compute_group_means(values: Floats, groups: list[Ints]) -> Floats:
    return np.array([values[group].mean(axis=0) for group in groups])


def compute_rounded_means(values: Floats, groups: list[Ints]) -> Floats:
    std = compute_std(values)
    return np.array([round_mean(float(values[g].mean()), std, len(g)) for g in groups])


def compute_trend(axis: str, x: Floats, y: Floats, clusters: Ints | None) -> Trend:
    groups = group_neighbours(x, int(np.clip(len(x) // ROWS_PER_GROUP, 2, MAX_GROUPS)), clusters)
    return _build_trend(axis, compute_rounded_means(x, groups), y, groups, clusters)


def compute_level_means(axis: str, category: Category, y: Floats, clusters: Ints | None) -> Trend:
    """Summarize the commonest levels among the leading rows, which are those of `y`."""
    codes = category.codes[: len(y)]
    common = np.argsort(-np.bincount(codes), kind="stable")[:MAX_LEVELS]
    members = {category.levels[code]: np.flatnonzero(codes == code) for code in common}
    levels = [
        k
        for k in category.order or sorted(members)
        if k in members and meets_min_cell_size(members[k], clusters)
    ]
    groups = [members[level] for level in levels]
    result = _build_trend(axis, np.arange(len(levels), dtype=float), y, groups, clusters)
    return result.model_copy(update={"levels": levels})


def _build_trend(
    axis: str, at: Floats, y: Floats, groups: list[Ints], clusters: Ints | None
) -> Trend:
    units = np.arange(len(y)) if clusters is None else clusters
    estimate = compute_rounded_means(y, groups)
    margin = Z95 * np.array([_compute_standard_error(y[group], units[group]) for group in groups])
    return Trend(
        axis=axis,
        at=at.tolist(),
        estimate=estimate.tolist(),
        low=(estimate - margin).tolist(),
        high=(estimate + margin).tolist(),
        rows=[len(group) for group in groups],
    )


def _compute_standard_error(values: Floats, units: Ints) -> float:
    sums = np.bincount(np.unique(units, return_inverse=True)[1], values - values.mean())
    return float(sums.std(ddof=1) * len(sums) ** 0.5 / len(values))


def mask_small_counts(counts: Ints, mask_zeros: bool = True) -> list[int | None]:
    """Zeros are masked too by default, since they would say where a rare level's rows are."""
    minimum = 0 if mask_zeros else 1
    return [None if minimum <= count < MIN_CELL_SIZE else int(count) for count in counts]


def compute_histogram(null_distribution: Floats, observed: float) -> Histogram:
    # Rounded, since NumPy refuses bins that are narrower than the last bit.
    rounded = null_distribution.astype(np.float32).astype(float)
    counts, edges = np.histogram(rounded, bins=HISTOGRAM_BINS)
    return Histogram(observed=observed, counts=counts.tolist(), edges=edges.tolist())
