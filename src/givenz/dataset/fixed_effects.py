"""Choose the categorical controls that are absorbed rather than smoothed."""

from dataclasses import replace

import numpy as np

from givenz.arrays import Ints, Mask
from givenz.dataset.design import RUN_COUNT, SamplingDesign
from givenz.dataset.limits import MIN_CLUSTERS, compute_max_control_width
from givenz.dataset.ordering import compute_dense_ranks, compute_joint_keys
from givenz.dataset.variables import Category, Variable
from givenz.families.base import Family
from givenz.families.strata import Strata

# Heuristic. One parameter per stratum biases a ratio by about one over the strata's size. Relative
# to the standard error, that grows as the root of their number over their size. So strata are small
# if this quantile of the rows is in one with fewer rows than there are strata, up to SMALL_SIZE.
SMALL_SIZE, SMALL_QUANTILE = 20, 0.25
# Tuned on the real tables. Means and rates have no such bias, and lose power if levels are not
# shrunk. So they absorb small strata only from this many levels, or this many per row.
MIN_LEVELS, MIN_LEVELS_PER_ROW = 100, 1 / 3
# Heuristic: a stratum up to this size is one unit, however few strata there are.
UNIT_SIZE = 5


def select_absorbed(z: Variable, clusters: Ints | None, family: Family) -> list[str]:
    """Return the names of the categories to absorb, the one with the most levels first."""
    categories = sorted(z.categories.items(), key=lambda item: -len(item[1].levels))
    absorbed = [item for item in categories if _needs_absorption(item[1], clusters, family)]
    if not absorbed:
        return []
    first = absorbed[0][1].codes
    names = [] if family.needs_conditioning else [name for name, _ in absorbed]
    # The first category's levels fit any category that is constant within them.
    return [name for name, c in categories if name in names or _is_nested(first, c.codes).all()]


def add_strata(design: SamplingDesign, z: Variable, family: Family) -> SamplingDesign:
    """Return the design with its absorbed controls. Small strata become its independent units."""
    if not (names := select_absorbed(z, design.clusters, family)):
        return design
    first, *others = (z.categories[name].codes for name in names)
    if design.is_independent:
        is_unit = np.bincount(first)[first] <= max(design.n / RUN_COUNT, UNIT_SIZE)
        units = np.where(is_unit, first, design.n + np.arange(design.n))
        design = replace(design, matched_units=compute_dense_ranks(units))
    factors = first, *(codes for codes in others if not _is_nested(first, codes).all())
    nested_mask = _is_nested(first, design.independent_units.codes)[first]
    return replace(design, strata=Strata(tuple(names), factors, nested_mask))


def drop_controls(z: Variable, names: tuple[str, ...] | list[str]) -> Variable:
    return replace(z, parts={name: part for name, part in z.parts.items() if name not in names})


def _needs_absorption(category: Category, clusters: Ints | None, family: Family) -> bool:
    """Whether the levels are small, too many for the smoother, or a panel's units."""
    codes, count = category.codes, len(category.levels)
    # Too few levels of two or more rows would leave nothing to test within them.
    if count < MIN_CLUSTERS or np.sum(np.bincount(codes) > 1) < MIN_CLUSTERS:
        return False
    size = float(np.quantile(np.bincount(codes)[codes], SMALL_QUANTILE))
    is_small = size < min(count, SMALL_SIZE)
    if not family.needs_conditioning:
        is_small = is_small and count >= min(len(codes) * MIN_LEVELS_PER_ROW, MIN_LEVELS)
    if is_small or count > compute_max_control_width(len(codes)) / 2:
        return True
    if clusters is None or clusters.max() + 1 < MIN_CLUSTERS or family.needs_conditioning:
        return False
    return bool(_is_nested(codes, clusters).all())


def _is_nested(inner: Ints, outer: Ints) -> Mask:
    """Per level of `inner`, whether all its rows share one level of `outer`."""
    cells = compute_joint_keys((inner, outer), len(inner))
    levels = np.empty(cells.max() + 1, np.int64)
    levels[cells] = inner
    return np.asarray(np.bincount(levels) == 1)
