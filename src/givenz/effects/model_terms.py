"""The predictor's terms in the effect model, and the units in which its effects are stated."""

import math
from dataclasses import dataclass, replace

import numpy as np

from givenz.arrays import Floats, Scaled
from givenz.dataset.limits import MAX_EFFECT_LEVELS
from givenz.dataset.sample import Sample
from givenz.dataset.variables import Category
from givenz.errors import InputError
from givenz.families.base import ScalarFamily
from givenz.results.description import RATIOS, EffectSettings

# The largest default steps, in standard deviations of X. A linear probability can go from 0 to 1
# over two of them. A ratio over more than ten extrapolates, and can overflow.
MAX_RISK_STEP, MAX_RATIO_STEP = 2, 10


@dataclass(frozen=True, eq=False)
class Terms:
    """The predictor as D (k, n): a standardized number, or indicators of its levels.

    levels: one per term, or None for a number. order: a category's levels in display order.
    step: the change in D that corresponds to `per`. number: a numeric predictor's scaling.
    """

    name: str
    values: Floats
    levels: tuple[str | None, ...] = (None,)
    reference: str | None = None
    order: tuple[str, ...] = ()
    per: float | None = None
    step: float = 1.0
    number: Scaled | None = None
    logged: bool = False

    def with_step(self, per: float) -> Terms:
        """Return a number's terms, with its effects stated for a step of `per`."""
        assert self.number is not None
        step = (math.log(per) if self.logged else per) / self.number.scale
        return replace(self, per=float(per), step=step)

    def encode_level(self, level: str) -> Floats:
        """Return D (k, 1) for a row of this level."""
        return np.array([[level == other] for other in self.levels], float)

    def count_rows(self, level: str) -> int:
        return int((self.values == self.encode_level(level)).all(axis=0).sum())


def build_terms(sample: Sample, family: ScalarFamily, settings: EffectSettings) -> Terms | None:
    """Return the terms, or None for a vector, a curve, or a category of too many levels."""
    name, part, logged = next(iter(sample.x.parts)), sample.x.only_part, settings.logged_predictor
    if isinstance(part, Category) and logged:
        part = part.to_numbers("predictor")
    if isinstance(part, np.ndarray):
        if settings.reference is not None:
            raise InputError(f"{name} is a number, so it has no reference level.")
        number = Scaled.from_features(part)
        per = settings.per or choose_default_step(family, number.scale, logged)
        return Terms(name, number.values[None], number=number, logged=logged).with_step(per)
    if not isinstance(part, Category) or len(part.levels) > MAX_EFFECT_LEVELS:
        return None
    reference = part.select_reference(settings.reference, "predictor")
    listed = [level for level in settings.level_order if level in part.levels]
    others = tuple(level for level in listed or part.sorted_levels if level != reference)
    order = part.sorted_levels if part.order else (reference, *others)
    return Terms(name, np.array([part.to_indicator(k) for k in others]), others, reference, order)


def choose_default_step(family: ScalarFamily, std: float, logged: bool = False) -> float:
    """Return 1, or 2 (a doubling) if logged, unless that would extrapolate far beyond the data."""
    max_stds = MAX_RATIO_STEP if family.measure in RATIOS else math.inf
    max_stds = MAX_RISK_STEP if family.measure == "risk_difference" else max_stds
    return reduce_step(2.0 if logged else 1.0, logged, max_stds * std)


def reduce_step(per: float, logged: bool, max_change: float) -> float:
    """Divide a step by ten until it changes X, or its logarithm, by at most `max_change`."""
    while (math.log(per) if logged else per) > max_change:
        per = float(f"{(per - logged) / 10:.12g}") + logged
    return per
