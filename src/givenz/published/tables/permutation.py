"""Permutations of S among rows that are close in the covariates."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import eye_array

from givenz.arrays import Floats, Ints
from givenz.dataset.ordering import compute_joint_keys
from givenz.hypothesis_tests.contingency.counts import draw_without_replacement
from givenz.published.inputs import TwoWayData

CELL_SIZE = 5


def partition_by_medians(points: Floats) -> Ints:
    """Split at the median of the widest column down to CELL_SIZE rows, keeping ties together."""
    labels, pending = np.empty(len(points), np.int64), [np.arange(len(points))]
    count = 0
    while pending:
        rows = pending.pop()
        if len(rows) <= CELL_SIZE or not (widths := np.ptp(points[rows], axis=0)).any():
            labels[rows], count = count, count + 1
            continue
        column = points[rows, widths.argmax()]
        lower = (column <= np.median(column)) & (column < column.max())
        pending += [rows[lower], rows[~lower]]
    return labels


def build_table_sampler(
    table: TwoWayData, strata: Ints, bins: Ints
) -> Callable[[int, np.random.Generator], Floats]:
    """Return a sampler of tables with S permuted within strata: r by s by bins by draws.

    Rows that share a stratum, a bin and R are exchangeable. So each such group draws its
    counts of S without replacement, and the stratum's last group takes the remainder.
    """
    (height, width), size = table.shape, bins.max() + 1
    keys = compute_joint_keys([strata, bins, table.r.codes], len(bins))
    _, first, group_sizes = np.unique(keys, return_index=True, return_counts=True)
    stratum, slot = strata[first], table.r.codes[first] * size + bins[first]
    rank = np.arange(len(first)) - np.searchsorted(stratum, stratum)
    last = np.diff(stratum, append=-1) != 0
    rounds = [np.flatnonzero((rank == t) & ~last) for t in range(rank.max())]
    totals = np.zeros((width, strata.max() + 1, 1), np.int64)
    np.add.at(totals, (table.s.codes, strata), 1)
    collect = eye_array(height * size, format="csc")[:, slot]

    def shuffle(count: int, rng: np.random.Generator) -> Floats:
        remaining, drawn = totals.repeat(count, 2), np.empty((width, len(slot), count))
        for groups in rounds:
            drawn[:, groups] = taken = draw_without_replacement(
                remaining[:, stratum[groups]], group_sizes[groups, None], rng
            )
            remaining[:, stratum[groups]] -= taken
        drawn[:, last] = remaining
        return np.stack([(collect @ level).reshape(height, size, count) for level in drawn], 1)

    return shuffle
