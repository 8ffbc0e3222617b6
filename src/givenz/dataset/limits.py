"""The minimum and maximum sizes of a test's data."""

import math

from givenz.dataset.variables import Variable

MIN_ROWS = 10
# Derived: the signs of 8 units give 128 distinct flips, so a p-value can get below 0.01.
MIN_CLUSTERS = 8
MIN_EVENTS = 10
# Derived: 15 runs of two rows are the fewest that can both flip and hold some dependence.
MIN_SERIES_ROWS = 30
# Heuristic: up to this many labels are never taken for free text, whatever the row count.
FEW_LABELS = 9
# Heuristic: more contrasts are not read, and each costs a pass over the rows.
MAX_EFFECT_LEVELS = 30
# Resource caps: about 3 GB.
MAX_ROWS = 2_000_000
MAX_VALUES = 50_000_000
# Resource caps: the controls' columns and levels, and the values in a basis (about 1 GB).
MAX_CONTROL_WIDTH, MAX_BASIS_VALUES = 2_500, 240_000_000
# Resource caps on the stratified test: a table's degrees of freedom, and the cells of all strata.
MAX_TABLE_DF, MAX_TABLE_CELLS = 100, 20_000_000


def describe_free_text(level_count: int, row_count: int, remedy: str) -> str | None:
    """Return why the labels look like ids or free text, or None.

    Such labels carry no information, and could identify the subjects in a report. `remedy` ends
    the sentence "Leave it out, ...".
    """
    if level_count <= max(FEW_LABELS, row_count / 2):
        return None
    return (
        f"it has {level_count:,} different labels for {row_count:,} subjects, like an id or free"
        f" text. Leave it out, {remedy}."
    )


def compute_max_control_width(n: int) -> int:
    """Return the most columns and category levels that the smoother takes at n rows."""
    return min(MAX_CONTROL_WIDTH, MAX_BASIS_VALUES // (2 * n))


def is_within_width_limit(z: Variable, n: int) -> bool:
    width = len(z.numbers) + sum(len(curves.grid) for curves in z.curves.values())
    level_count = sum(len(category.levels) for category in z.categories.values())
    return min(width, n) + level_count <= compute_max_control_width(n)


def is_within_table_limits(y: Variable, x: Variable, z: Variable, n: int) -> bool:
    """Whether y by x is a small table, given only categories or a single number."""
    if not (y.is_category and x.is_category):
        return False
    r, s = (len(category.levels) for side in (y, x) for category in side.categories.values())
    is_simple = len(z.categories) == len(z.parts) or len(z.numbers) == len(z.parts) == 1
    strata = min(math.prod(len(category.levels) for category in z.categories.values()), n)
    return is_simple and (r - 1) * (s - 1) <= MAX_TABLE_DF and strata * r * s <= MAX_TABLE_CELLS
