"""Searches among groups of rows: tied values, cells of two controls, and slopes by group."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from givenz.arrays import DECIMALS, ROUNDING, TINY, Floats, Ints, cap_feature_count
from givenz.dataset.ordering import compute_joint_keys
from givenz.nuisance.controls import Controls
from givenz.nuisance.smoother.basis import SmoothTerm, TermKind
from givenz.nuisance.term_selection.context import MAX_SEARCHED_AXES, SelectionContext, compute_gain

# Resource caps: the groupings that one round adds, and the strongest groups of each.
MAX_GROUPINGS, MAX_GROUPS = 3, 100
# If each value or cell has its own effect, as a site code or a day has, all are needed, up to these
# caps. A gain above MIN_GROUP_GAIN tells that from weak structure.
MAX_VALUES, MAX_CELLS, MIN_GROUP_GAIN = 1_000, 400, 0.1
# Tuned on the real tables: the margin above the null maximum.
MARGIN = 4
# A number counts as tied if it has fewer distinct values per row than this.
MAX_DISTINCT_FRACTION = 0.8


@dataclass(frozen=True, eq=False)
class Grouping:
    """One coefficient per group: an intercept, or a slope in `factor`.

    fitted_df: how many of the coefficients the starting basis already accounts for.
    max_groups: how many are used if each group has its own effect.
    """

    name: str
    codes: Ints
    factor: Floats | None = None
    fitted_df: int = 1
    max_groups: int = MAX_GROUPS

    def score(self, residuals: Floats) -> tuple[float, Floats]:
        """Return the gain from these coefficients, and each group's contribution.

        Only products of different rows count, or a noisy group would look like an effect.
        """
        scores = residuals if self.factor is None else residuals * self.factor
        squares, sizes = scores**2, np.bincount(self.codes)
        diagonal = np.bincount(self.codes, squares)
        norms = ROUNDING + np.bincount(self.codes, None if self.factor is None else self.factor**2)
        parts = (np.bincount(self.codes, scores) ** 2 - diagonal) / norms
        variance = 2 * np.sum((diagonal**2 - np.bincount(self.codes, squares**2)) / norms**2)
        df = int(np.count_nonzero(sizes > 1))
        chi_square = df + parts.sum() * np.sqrt(2 * df / (max(variance, 0) + TINY))
        return round(float(compute_gain(chi_square, max(df - self.fitted_df, 1))), DECIMALS), parts

    def build_term(self, contributions: Floats, kind: TermKind) -> SmoothTerm:
        n, count = len(self.codes), self.max_groups if kind is TermKind.GROUPS else MAX_GROUPS
        selected = np.argsort(-contributions, kind="stable")[: cap_feature_count(count, n)]
        indices = np.full(len(contributions), len(selected))
        indices[selected] = np.arange(len(selected))
        # The last function collects the unselected groups, and is dropped.
        functions = np.zeros((len(selected) + 1, n), np.float32)
        functions[indices[self.codes], np.arange(n)] = 1 if self.factor is None else self.factor
        return SmoothTerm(self.name, functions[:-1], np.ones((1, len(selected))), kind)


def find_group_effects(context: SelectionContext) -> Iterator[SmoothTerm]:
    """Yield the groupings whose sums of residuals are the most overdispersed."""
    existing = {term.name for term in context.smoother.basis.terms}
    groupings = [g for g in _iter_groupings(context.controls, context.n) if g.name not in existing]
    scored = [(grouping, *grouping.score(context.directions[0])) for grouping in groupings]
    scored.sort(key=lambda entry: -entry[1])
    for rank, (grouping, gain, parts) in enumerate(scored[:MAX_GROUPINGS]):
        if gain > context.compute_threshold(len(scored), MARGIN):
            is_full = not rank and grouping.factor is None and gain > MIN_GROUP_GAIN * len(parts)
            yield grouping.build_term(parts, TermKind.GROUPS if is_full else TermKind.SMOOTH)


def _iter_groupings(controls: Controls, n: int) -> Iterator[Grouping]:
    axes = [axis for axis in controls.axes if axis.distinct_count > 2][:MAX_SEARCHED_AXES]
    tied = {a.name: a.codes for a in axes if a.distinct_count < MAX_DISTINCT_FRACTION * n}
    for name, codes in tied.items():
        yield Grouping(f"values of {name}", codes, max_groups=MAX_VALUES)
    categories = [(name, c.codes) for name, c in controls.variable.categories.items()]
    factors = [(name, codes, int(codes.max()) + 1) for name, codes in [*categories, *tied.items()]]
    # With fewer than four rows per group, neither cells nor slopes can be told from noise.
    factors = [factor for factor in factors if factor[2] <= n / 4][:MAX_SEARCHED_AXES]
    for pair in combinations(factors, 2):
        (first, a, height), (second, b, width) = pair
        if 4 < height * width < 2 * n and (cells := compute_joint_keys((a, b), n)).max() < n / 2:
            fitted_df = sum(1 if name in tied else count - 1 for name, _, count in pair)
            yield Grouping(f"cells of {first} and {second}", cells, None, fitted_df, MAX_CELLS)
    for name, codes, count in factors:
        for axis in axes if count > 2 else ():
            if axis.name != name:
                yield Grouping(f"slope in {axis.name} by {name}", codes, axis.values)
