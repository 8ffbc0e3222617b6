"""Blocks of rows with nearly equal controls, and their two-way tables."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import chdtrc

from givenz.arrays import Floats, Ints, Mask
from givenz.dataset.limits import is_within_table_limits, is_within_width_limit
from givenz.dataset.ordering import compute_dense_ranks, compute_joint_keys
from givenz.dataset.sample import Sample
from givenz.dataset.scaling import standardize
from givenz.dataset.variables import Category
from givenz.hypothesis_tests.contingency.counts import compute_pearson_statistic
from givenz.nuisance.degeneracy import is_noisy_along, raise_degenerate
from givenz.nuisance.features.coordinates import encode_levels
from givenz.nuisance.smoother.axes import Axis
from givenz.nuisance.term_selection.context import compute_gain
from givenz.nuisance.term_selection.cycles import find_cycles_along

# Each stratum costs one row's information. Above this fraction, the smooth test has more power.
MAX_LOST_FRACTION = 0.1
# A resource cap on the rows that are checked for structure within blocks.
CHECKED_ROWS = 50_000
# Tuned on the table scenarios. A block has BLOCK_SCALE n^0.4 rows, and at least MIN_BLOCK_SIZE.
# Where both margins jump at the level JUMP_ALPHA, it has FINE_BLOCK_SIZE. Tied values differ if
# their gain exceeds MAX_TIE_GAIN.
BLOCK_SCALE, MIN_BLOCK_SIZE, JUMP_ALPHA, FINE_BLOCK_SIZE, MAX_TIE_GAIN = 0.7, 4, 0.01, 3, 5


@dataclass(frozen=True, eq=False)
class Blocks:
    """tables: shape (blocks, r, s).

    is_ordered: whether the blocks follow a numeric control. Otherwise they are strata.
    has_variation: false if a side looks like a function of that control.
    """

    tables: Ints
    is_ordered: bool
    has_variation: bool = True


def can_block(sample: Sample) -> bool:
    """Whether the sample is a small table of i.i.d. rows, given categories or a single number."""
    return sample.design.is_plain and is_within_table_limits(sample.y, sample.x, sample.z, sample.n)


def get_table_sides(sample: Sample) -> tuple[Category, Category]:
    (response,), (predictor,) = sample.y.categories.values(), sample.x.categories.values()
    return response, predictor


def tabulate(response: Category, predictor: Category, block: Ints) -> Ints:
    r, s = len(response.levels), len(predictor.levels)
    cell = (block * r + response.codes) * s + predictor.codes
    return np.bincount(cell, minlength=(block.max() + 1) * r * s).reshape(-1, r, s)


def build_blocks(sample: Sample) -> Blocks | None:
    """Return the blocks, or None if blocks cannot hold the controls fixed."""
    if not can_block(sample):
        return None
    z, sides, roles = sample.z, get_table_sides(sample), ("response", "predictor")
    if not z.numbers:
        strata = compute_joint_keys((c.codes for c in z.categories.values()), sample.n)
        # Crossing the controls can cost many more rows than fitting their levels would.
        lost = strata.max() - sum(len(category.levels) - 1 for category in z.categories.values())
        if lost > MAX_LOST_FRACTION * sample.n and is_within_width_limit(z, sample.n):
            return None
        tables = tabulate(*sides, strata)
        for role, axis in zip(roles, (2, 1), strict=True):
            if np.count_nonzero(tables.sum(axis=axis)) == len(tables):
                raise_degenerate(role, z.parts)
        return Blocks(tables, is_ordered=False)
    ((name, values),) = z.numbers.items()
    order = np.argsort(values)
    is_noisy = [
        is_noisy_along(side.codes[None].astype(float), [(name, values, order)], role)
        for role, side in zip(roles, sides, strict=True)
    ]
    block = build_guarded_blocks(values, *sides, order)
    if _is_too_coarse(values, order, block, sides):
        return None
    return Blocks(tabulate(*sides, block), is_ordered=True, has_variation=all(is_noisy))


def build_guarded_blocks(
    values: Floats, response: Category, predictor: Category, order: Ints
) -> Ints:
    """Return each row's block: about 0.7 n^0.4 neighbours, or three where both margins jump.

    `order` sorts the values.
    """
    n, ranks = len(values), np.empty(len(values), np.int64)
    ranks[order] = np.arange(n)
    tie_ends = np.r_[np.flatnonzero(np.diff(values[order])) + 1, n]
    edges = _find_edges(tie_ends, 0, n, max(MIN_BLOCK_SIZE, round(BLOCK_SCALE * n**0.4)))
    block = np.repeat(np.arange(len(edges) - 1), np.diff(edges))[ranks]
    tables = tabulate(response, predictor, block)
    jumps = np.flatnonzero(_detect_jumps(tables.sum(axis=2)) & _detect_jumps(tables.sum(axis=1)))
    finer = [_find_edges(tie_ends, edges[k], edges[k + 1], FINE_BLOCK_SIZE) for k in jumps]
    edges = np.unique(np.concatenate([edges, *finer]))
    return np.repeat(np.arange(len(edges) - 1), np.diff(edges))[ranks]


def _is_too_coarse(values: Floats, order: Ints, block: Ints, sides: tuple[Category, ...]) -> bool:
    """Whether the margins still follow the control within blocks: in a cycle, or by tied value."""
    rows = order[order < CHECKED_ROWS]
    axis, block = Axis("control", values[rows]), compute_dense_ranks(block[rows])
    sizes = np.bincount(block)
    if not (df := axis.distinct_count - len(sizes)):
        return False
    residuals = [
        [standardize(level - (np.bincount(block, level) / sizes)[block]) for level in indicators]
        for indicators in (encode_levels(side.take(rows), 3) for side in sides)
    ]
    # A pattern that both sides share stands out in their sum or in their difference.
    sums = [standardize(a + sign * b) for a, b in product(*residuals) for sign in (1, -1)]
    threshold_factor = 1 + np.log(len(sums)) / 6
    for scores in np.array(sums) / np.sqrt(len(rows)):
        squares = np.bincount(axis.codes, scores) ** 2 @ (1 / np.bincount(axis.codes))
        gain = compute_gain(squares * (len(rows) - len(sizes)), df) / threshold_factor
        if gain > MAX_TIE_GAIN or any(find_cycles_along((axis,), scores, threshold_factor)):
            return True
    return False


def _find_edges(tie_ends: Ints, start: int, stop: int, size: int) -> Ints:
    """Return the edges of blocks of at most `size` rows, without splitting a run of ties."""
    edges = [start]
    while edges[-1] < stop:
        nearest, farthest = tie_ends.searchsorted([edges[-1], min(edges[-1] + size, stop)], "right")
        edges.append(int(tie_ends[max(nearest, farthest - 1)]))
    return np.array(edges)


def _detect_jumps(margins: Ints) -> Mask:
    """Per block, whether Pearson's test tells the two blocks before it from the two after."""
    padded = np.pad(margins, ((2, 2), (0, 0)))
    tables = np.stack([padded[:-4] + padded[1:-3], padded[3:-1] + padded[4:]]).mT
    df = np.maximum(np.count_nonzero(tables.sum(axis=0), axis=0) - 1, 1)
    statistics = compute_pearson_statistic(tables.astype(float)).astype(float)
    return np.asarray(chdtrc(df, statistics) < JUMP_ALPHA)
