"""The verdict of a randomized comparison: the test of its headline effect."""

from collections.abc import Sequence

import numpy as np

from givenz.arrays import Floats
from givenz.dataset.sample import Sample
from givenz.dataset.variables import Variable
from givenz.effects.contrasts import Contrasts
from givenz.effects.staggered_adoption import Adoption
from givenz.errors import InputError
from givenz.families.base import ScalarFamily
from givenz.families.gaussian import Gaussian
from givenz.hypothesis_tests.result import SampleSummary
from givenz.hypothesis_tests.wald import WaldTest
from givenz.results.description import EffectSettings


def select_outcomes(sample: Sample, settings: EffectSettings) -> Sequence[ScalarFamily]:
    """Return the family's outcomes, or else an ordinal response's scores or each part's mean."""
    if sample.y.trend is None and (outcomes := sample.select_family(settings).outcomes):
        return outcomes
    columns = _list_columns(sample.y) if sample.y.trend is None else [sample.y.trend]
    return [Gaussian.from_values(column, sample.design.row_weights) for column in columns]


def build_headline_test(sample: Sample, fits: list[Contrasts]) -> WaldTest:
    """Test all contrasts at once. An infinite ratio has no standard error, so it is scored."""
    if not fits:
        raise InputError(
            "`randomized` needs one predictor: a number, or a category of up to 30 arms."
        )
    thetas, sandwiches, adoption = [], [], Adoption.find(sample, fits[0])
    for fit in fits:
        estimate = fit.estimate
        theta, sandwich = estimate.theta, estimate.sandwich
        if adoption is not None:
            theta, sandwich = adoption.estimate_average(fit)
        elif estimate.separated.any():
            null = estimate.model.estimate(estimate.profile.terms[:0])
            weights = null.model.ridge.residualize(estimate.profile.terms)
            theta, sandwich = weights @ null.derivatives.gradient, null.compute_sandwich(weights)
        thetas.append(theta)
        sandwiches.append(sandwich)
    influence = np.hstack([sandwich.influence for sandwich in sandwiches])
    df = float(np.mean([sandwich.df for sandwich in sandwiches]))
    return WaldTest.from_estimates(
        SampleSummary.from_sample(sample), np.hstack(thetas), influence, df
    )


def _list_columns(y: Variable) -> list[Floats]:
    """A curve counts by its average over time, and a category by its levels' indicators."""
    averages = [curves.values @ curves.weights for curves in y.curves.values()]
    indicators = [c.to_indicator(level) for c in y.categories.values() for level in c.levels]
    return [*y.numbers.values(), *averages, *indicators]
