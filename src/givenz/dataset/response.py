"""Choose the family of a response. No other module branches on the response's type."""

import numpy as np

from givenz.arrays import Floats
from givenz.dataset.limits import MAX_EFFECT_LEVELS
from givenz.dataset.survival import Survival
from givenz.dataset.variables import Category, Variable
from givenz.errors import InputError
from givenz.families.base import Family
from givenz.families.binomial import Binomial
from givenz.families.cox import Cox
from givenz.families.gaussian import Gaussian, LogGaussian
from givenz.families.multivariate import Multinomial
from givenz.families.poisson import Poisson
from givenz.families.risk_sets import RiskSets
from givenz.results.description import EffectSettings

DEFAULT_SETTINGS = EffectSettings()


def select_family(
    y: Variable,
    survival: Survival | None,
    exposure: Floats | None,
    weights: Floats,
    settings: EffectSettings = DEFAULT_SETTINGS,
) -> Family:
    """Return the response's family. A vector, a curve or a category of many levels gets `Family`.

    `settings` affect only how effects are stated, so the test uses the default.
    """
    part, is_count = y.only_part, settings.count or exposure is not None
    if settings.logged_response and (is_count or survival is not None):
        raise InputError("A logged response cannot have an exposure, or be a survival time.")
    if survival is not None:
        if exposure is not None:
            raise InputError("`exposure` with a survival response is not supported.", "exposure")
        events = 1.0 * survival.event
        return Cox(events, weights, RiskSets(survival.time, events))
    if exposure is not None:
        if not isinstance(part, np.ndarray):
            raise InputError("`exposure` needs one column of counts as the response.", "exposure")
        return Poisson(part, weights, exposure)
    if isinstance(part, Category) and not (is_count or settings.logged_response):
        reference = part.select_reference(settings.response_reference, "response")
        if len(part.levels) == 2:
            (event,) = set(part.levels) - {reference}
            return Binomial(part.to_indicator(event), weights, label=event)
        if len(part.levels) > MAX_EFFECT_LEVELS:
            return Family()
        return Multinomial(
            part.codes, {k: part.levels.index(k) for k in part.sorted_levels}, weights
        )
    part = part.to_numbers("response") if isinstance(part, Category) else part
    if not isinstance(part, np.ndarray):
        return Family()
    if not is_count:
        return (LogGaussian if settings.logged_response else Gaussian).from_values(part, weights)
    if part.min() < 0:
        raise InputError(f"The response is a count, but it goes down to {part.min():g}.")
    return Poisson(part, weights, np.ones(len(part)))
