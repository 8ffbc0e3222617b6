"""A panel whose units adopt a treatment at different times.

Two-way fixed effects then use treated rows as controls for later adopters, so an effect that grows
is subtracted from itself (Goodman-Bacon 2021). With one coefficient for each time since adoption,
only untreated rows set the baseline.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from givenz.arrays import Floats, Ints, Mask, cap_feature_count
from givenz.dataset.ordering import compute_dense_ranks
from givenz.dataset.sample import Sample
from givenz.effects.contrasts import Contrasts, build_effect
from givenz.effects.model.sandwich import Sandwich
from givenz.results.description import Effect

# A resource cap: longer follow-up is split into this many intervals of equal row counts.
MAX_DURATIONS = 24


@dataclass(frozen=True, eq=False)
class Adoption:
    """time: the control along which units adopt. durations: periods since then, or -1 before.

    always_mask: the rows of units that are treated throughout, and so have no untreated baseline.
    sign: 1 if the treated level is the compared one, and -1 if it is the reference.
    """

    time: str
    durations: Ints
    always_mask: Mask
    sign: int

    @classmethod
    def find(cls, sample: Sample, fit: Contrasts) -> Self | None:
        """Return the adoption, if a binary predictor switches only one way, and not all at once."""
        terms, strata = fit.terms, sample.design.strata
        if strata is None or terms.number or len(terms.levels) > 1:
            return None
        if fit.bounds or fit.estimate.model.pooled_family.needs_conditioning:
            return None
        for units in strata.factors:
            for name, periods in _iter_periods(sample):
                for sign in (1, -1):
                    is_treated = terms.values[0] == (sign > 0)
                    starts = _reduce(np.minimum, periods, is_treated, units, sample.n)
                    ends = _reduce(np.maximum, periods, ~is_treated, units, -1)
                    if (ends < starts).all() and len(np.unique(starts[is_treated])) > 1:
                        durations = np.where(is_treated, periods - starts, -1)
                        return cls(name, durations, ends < 0, sign) if durations.max() > 0 else None
        return None

    def estimate_effect(self, fit: Contrasts) -> Effect:
        theta, sandwich = self.estimate_average(fit)
        values = theta[0], sandwich.margins[0], np.sqrt(sandwich.variances[0])
        effect = build_effect(fit.family, fit.terms, 0, *values)
        return replace(effect, population=effect.population and "exposed")

    def estimate_average(self, fit: Contrasts) -> tuple[Floats, Sandwich]:
        """Average the durations' effects over the treated rows of the units that switch."""
        switched, always = (
            self._encode((self.durations >= 0) & m) for m in (~self.always_mask, self.always_mask)
        )
        # The units' own levels hold the first interval of those that are treated throughout.
        estimate = fit.estimate.model.estimate(np.vstack([switched, always[1:]]))
        shares = np.r_[switched @ fit.family.weights, np.zeros(len(always[1:]))]
        shares *= self.sign / shares.sum()
        weights = shares[None] @ estimate.step_weights
        return shares[None] @ estimate.theta, estimate.compute_sandwich(weights)

    def _encode(self, mask: Mask) -> Floats:
        """Return the indicators (k, n) of the intervals of duration, within `mask`."""
        if not mask.any():
            return np.zeros((0, len(mask)))
        count, durations = cap_feature_count(MAX_DURATIONS, len(mask)), self.durations
        if durations.max() >= count:
            durations = np.quantile(durations[mask], np.arange(1, count) / count).searchsorted(
                durations
            )
        return np.asarray((durations == np.unique(durations[mask])[:, None]) & mask, float)


def _iter_periods(sample: Sample) -> Iterator[tuple[str, Ints]]:
    """Yield each control as ranks. A category's levels are sorted, by value if they are numbers."""
    for name, values in sample.z.numbers.items():
        yield name, compute_dense_ranks(values)
    for name, category in sample.z.categories.items():
        numbers = pd.to_numeric(pd.Series(category.levels), errors="coerce").to_numpy(float)
        if category.order or np.isnan(numbers).any():
            numbers = pd.Index(category.sorted_levels).get_indexer(pd.Index(category.levels))
        yield name, compute_dense_ranks(numbers)[category.codes]


def _reduce(function: np.ufunc, values: Ints, mask: Mask, units: Ints, initial: int) -> Ints:
    """Return for each row the reduction of the values in `mask` over its unit."""
    by_unit = np.full(units.max() + 1, initial)
    function.at(by_unit, units[mask], values[mask])
    return np.asarray(by_unit[units])
