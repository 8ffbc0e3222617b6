"""Effect modification: whether the effect changes along a control, and its size in each group."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, islice
from typing import NamedTuple, Self

import numpy as np

from givenz.arrays import DECIMALS, Floats, Mask, cap_feature_count, center
from givenz.dataset.sample import Sample
from givenz.dataset.variables import Category
from givenz.effects.contrasts import Contrasts
from givenz.effects.model.orthogonal import Estimate
from givenz.effects.model_terms import Terms
from givenz.effects.quantiles import MIN_GROUP_ROWS, round_quantiles
from givenz.nuisance.features.coordinates import compute_mid_ranks
from givenz.results.description import Effect, Modifier

# Heuristic: a smaller group gives no effect worth stating, and more groups are not read.
MIN_GROUP_SIZE, MAX_GROUPS = 10, 6
OTHER_LEVELS = "(all others)"
# Resource caps: the contrasts whose modification is tested, and the controls that are tried.
MAX_CONTRASTS, MAX_CONTROLS = 8, 40


class Candidate(NamedTuple):
    """A control, its groups of rows by name, and the features (q, n) that are tested."""

    control: str
    groups: dict[str, Mask]
    features: Floats

    def build_products(self, estimate: Estimate) -> Floats:
        """Return each feature times each adjusted term of the predictor."""
        return (self.features[:, None] * estimate.instruments).reshape(-1, self.features.shape[1])


@dataclass(frozen=True, eq=False)
class ModifierSearch:
    """The candidate with the smallest p-value, and that p-value under Bonferroni's rule."""

    sample: Sample
    fits: list[Contrasts]
    candidate: Candidate
    pvalue: float

    @classmethod
    def run(cls, sample: Sample, fits: list[Contrasts], nulls: list[Estimate]) -> Self | None:
        """Run score tests for adding each candidate's products to each outcome's null fit."""
        if len(fits) * len(fits[0].terms.levels) > MAX_CONTRASTS or any(f.bounds for f in fits):
            return None
        best, min_pvalue, test_count = None, np.inf, 0
        for candidate in islice(_iter_candidates(sample), MAX_CONTROLS):
            for fit, null in zip(fits, nulls, strict=True):
                pvalues = null.compute_score_pvalues(candidate.build_products(fit.estimate))
                test_count += len(pvalues)
                if pvalues.min() < min_pvalue * (1 - 10.0**-DECIMALS):
                    best, min_pvalue = candidate, float(pvalues.min())
        return None if best is None else cls(sample, fits, best, min(min_pvalue * test_count, 1.0))

    def describe(self) -> Modifier:
        (control, groups, _), split = self.candidate, None
        if (values := self.sample.z.numbers.get(control)) is not None:
            quantile = groups["low"].mean()
            split = float(round_quantiles(values, (quantile,), self.sample.design.clusters)[0])
        return Modifier(control, self.pvalue, _estimate_by_group(groups, self.fits), split)


def _estimate_by_group(
    groups: dict[str, Mask], fits: list[Contrasts]
) -> dict[str, tuple[Effect, ...]]:
    """Return the effects in each group, except those that rest on very few of its rows."""
    effects: dict[str, tuple[Effect, ...]] = {}
    terms, count = fits[0].terms, len(fits[0].terms.levels)
    support = np.vstack([_find_support(terms, rows) for rows in groups.values()])
    names = [name for name in groups for _ in range(count)]
    for estimate in (fit.estimate for fit in fits):
        # Centered, so that the choice of reference level has no effect.
        features = center(terms.values), estimate.instruments
        copies = (np.tile(values, (len(groups), 1)) * support for values in features)
        pairs = zip(names, Contrasts(terms, estimate.model.estimate(*copies)).effects, strict=True)
        for name, effect in compress(pairs, support.any(axis=1)):
            effects[name] = (*effects.get(name, ()), effect)
    return effects


def _find_support(terms: Terms, group: Mask) -> Mask:
    """Return the group's rows that inform each term (k, n). There are none if too few vary."""
    values = terms.values
    if terms.number is not None:
        varying_count = np.sum(values[0, group] != np.median(values[0, group]))
        return np.asarray(group & (varying_count >= MIN_GROUP_ROWS))[None]
    levels = np.vstack([values > 0, ~values.any(axis=0)]) & group
    is_large = levels.sum(axis=1) >= MIN_GROUP_ROWS
    return np.asarray(levels[is_large].any(axis=0) & (is_large[:-1] & is_large[-1])[:, None])


def _iter_candidates(sample: Sample) -> Iterator[Candidate]:
    """Yield numbers by their ranks, and categories by their most frequent levels."""
    for name, values in sample.z.numbers.items():
        is_low = (ranks := compute_mid_ranks(values)) <= 0.5
        if name not in sample.schedules and min(is_low.sum(), (~is_low).sum()) >= MIN_GROUP_SIZE:
            yield Candidate(name, {"low": is_low, "high": ~is_low}, ranks[None] - 0.5)
    for name, category in sample.smoothed_controls.categories.items():
        groups = _group_levels(
            category, cap_feature_count(MAX_GROUPS, 4 * MAX_CONTRASTS * sample.n)
        )
        if len(groups) > 1 and name not in sample.schedules:
            indicators = np.array(list(groups.values())[len(groups) == 2 :], float)
            yield Candidate(name, groups, indicators - indicators.mean(axis=1, keepdims=True))


def _group_levels(category: Category, max_count: int) -> dict[str, Mask]:
    sizes = np.bincount(category.codes)
    # Levels as frequent as the first excluded one are excluded too, so that no label decides.
    excluded_size = np.r_[np.sort(sizes)[::-1], np.zeros(max_count + 1)][max(max_count, 2)]
    is_large = sizes > max(int(excluded_size), MIN_GROUP_SIZE - 1)
    codes = {category.levels[code]: code for code in np.flatnonzero(is_large)}
    groups = {k: category.codes == codes[k] for k in category.sorted_levels if k in codes}
    return groups if is_large.all() else groups | {OTHER_LEVELS: ~is_large[category.codes]}
