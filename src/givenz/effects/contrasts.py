"""From coefficients to effects in the data's units."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from givenz.effects.model.orthogonal import Estimate
from givenz.effects.model.separation import ProfileLikelihoodBound, find_finite_bound
from givenz.effects.model_terms import Terms
from givenz.effects.standardization import Standardizer
from givenz.families.base import ScalarFamily
from givenz.results.description import RATIOS, Effect, Population

# Numerical: the half-width of the central difference for a slope, in standard deviations of X.
DIFFERENCE_STEP = 1e-3
# The largest logarithm of a finite double.
MAX_LOG = math.log(np.finfo(float).max)


def build_effect(
    family: ScalarFamily,
    terms: Terms,
    term: int,
    theta: float,
    margin: float,
    standard_error: float,
    crude: float = math.nan,
    bounds: tuple[float, float] | None = None,
) -> Effect:
    """State one term's coefficient by the family's measure. `bounds` replace theta +- margin."""
    factor = terms.step * family.scale
    limits = sorted(factor * v for v in bounds or (theta - margin, theta + margin))
    values = [factor * theta, *limits, factor * crude]
    if family.measure in RATIOS:
        values = [math.inf if value > MAX_LOG else math.exp(value) for value in values]
    elif family.measure == "risk_difference":
        values = np.clip(values, -1, 1).tolist()
    is_slope = family.measure == "difference" and terms.per is not None
    estimate, low, high, crude = map(float, values)
    contrast = (
        "slope" if is_slope else family.measure,
        terms.levels[term],
        terms.reference,
        terms.per,
    )
    error = float(abs(factor) * standard_error)
    effect = Effect(terms.name, *contrast, estimate, low, high, crude, family.label, False, error)
    return (
        effect if effect.is_ratio or effect.level is None else replace(effect, population="overlap")
    )


@dataclass(frozen=True, eq=False)
class Contrasts:
    """One outcome's fit on the predictor's terms, or on several consecutive copies of them."""

    terms: Terms
    estimate: Estimate

    @property
    def family(self) -> ScalarFamily:
        return self.estimate.model.family

    @cached_property
    def bounds(self) -> dict[int, ProfileLikelihoodBound | None]:
        """The finite limit of each separated term."""
        separated = np.flatnonzero(self.estimate.separated).tolist()
        return {term: find_finite_bound(self.estimate, term) for term in separated}

    @cached_property
    def standardizer(self) -> Standardizer:
        return Standardizer(self.estimate, tuple(filter(None, self.bounds.values())))

    @cached_property
    def effects(self) -> list[Effect]:
        """One per coefficient, by the family's measure, without the crude values."""
        sandwich, effects = self.estimate.sandwich, []
        columns = self.estimate.theta, sandwich.margins, np.sqrt(sandwich.variances)
        for index, (theta, margin, error) in enumerate(zip(*columns, strict=True)):
            limits, term = None, index % len(self.terms.levels)
            if is_separated := index in self.bounds:
                bound, error = self.bounds[index], math.nan
                theta = math.copysign(math.inf, theta) if bound else math.nan
                limits = (theta, bound.value) if bound else (-math.inf, math.inf)
            effect = build_effect(
                self.family, self.terms, term, theta, margin, error, bounds=limits
            )
            effects.append(replace(effect, separated=is_separated))
        return effects

    def iter_all_effects(self) -> Iterator[Effect]:
        """Yield `effects`, and then the risk differences if the family has them.

        For a level, that is the difference between the mean risks if all rows had it or the
        reference. For a number, it is the risk's mean slope times the step; or, if that interval
        passes -1 or 1, the difference between the mean risks half a step above and below each row.
        """
        yield from self.effects
        terms, compute = self.terms, self.standardizer.compute_difference
        for effect in self.effects if self.family.has_risk_difference else ():
            if effect.level is None:
                values = compute(terms.values + DIFFERENCE_STEP, terms.values - DIFFERENCE_STEP)
                values *= terms.step / (2 * DIFFERENCE_STEP)
                if abs(values[:3]).max() > 1:
                    values = compute(terms.values + terms.step / 2, terms.values - terms.step / 2)
            else:
                values = compute(terms.encode_level(effect.level), np.zeros((len(terms.levels), 1)))
            values[:3] = values[:3].clip(-1, 1)
            population: Population | None = None if effect.level is None else "all"
            yield replace(
                with_values(effect, *values), measure="risk_difference", population=population
            )


def with_values(effect: Effect, estimate: float, low: float, high: float, error: float) -> Effect:
    """Return the same contrast with another estimate, interval and standard error."""
    estimate, low, high, error = map(float, (estimate, low, high, error))
    error = math.nan if effect.separated else error
    return replace(effect, estimate=estimate, low=low, high=high, standard_error=error)
