"""The data of the effect's figure."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from givenz.arrays import Floats
from givenz.effects.contrasts import Contrasts
from givenz.effects.dose_response import INNER_QUANTILES, DoseResponse
from givenz.effects.model_terms import Terms
from givenz.effects.quantiles import MIN_GROUP_ROWS, round_quantiles
from givenz.effects.standardization import Standardizer
from givenz.results.description import Band, Effect, EffectFigure, Interval, Quantity

POINT_COUNT = 25
# Heuristic: beyond these quantiles a spline extrapolates, and few rows remain at risk.
AXIS_QUANTILES = (0.02, 0.98)


def build_level_figure(
    fits: list[Contrasts], estimators: Sequence[Callable[[str], Interval]]
) -> EffectFigure | None:
    """Draw each outcome's means by its estimator; without `estimators`, by its fit."""
    terms, family = fits[0].terms, fits[0].family
    if not (levels := _select_levels(terms)):
        return None
    settings, at = [terms.encode_level(level) for level in levels], np.arange(float(len(levels)))
    if family.follow_up is not None:
        return _build_survival_figure(fits[0].standardizer, family.follow_up, levels, settings)
    means = [[*map(estimate, levels)] for estimate in estimators] or [
        fit.standardizer.compute_means(settings) for fit in fits
    ]
    pairs = zip(fits, means, strict=True)
    bands = {fit.family.label or "": build_band(terms.name, at, line) for fit, line in pairs}
    return EffectFigure("levels", family.quantity, bands, levels, terms.reference)


def build_dose_figure(curves: list[DoseResponse]) -> EffectFigure | None:
    first, bands = curves[0], {}
    terms, family = first.linear.terms, first.linear.family
    low, high = first.round_quantiles(AXIS_QUANTILES)
    if low >= high:
        low, high = first.round_quantiles((0, 1))
    if low >= high:
        return None
    if family.follow_up is not None:
        at = np.unique(first.round_quantiles(INNER_QUANTILES))
        at = at if len(at) > 1 else np.array([low, high])
        names = tuple(f"{value:.12g}" for value in at)
        return _build_survival_figure(first.standardizer, family.follow_up, names, first.encode(at))
    at = np.linspace(low, high, POINT_COUNT)
    at = np.geomspace(low, high, POINT_COUNT) if terms.logged else at
    for curve in curves:
        means = curve.standardizer.compute_means(curve.encode(at))
        bands[curve.linear.family.label or ""] = build_band(terms.name, at, means)
    return EffectFigure("dose_response", family.quantity, bands)


def build_time_figure(fits: list[Contrasts], times: Floats) -> EffectFigure | None:
    """Return the effects along a curve response, from one fit for each time."""
    terms = fits[0].terms
    shown = {None, *_select_levels(terms)}
    bands = {
        level or "": build_band("t", times, [fit.effects[term] for fit in fits])
        for term, level in enumerate(terms.levels)
        if {level, terms.reference} <= shown
    }
    if not bands:
        return None
    quantity: Quantity = "difference" if terms.number is None else "slope"
    quantity = "ratio" if fits[0].family.measure == "ratio" else quantity
    return EffectFigure("along_time", quantity, bands, (), terms.reference, terms.per)


def build_band(axis: str, at: Floats, intervals: Iterable[Interval | Effect]) -> Band:
    return Band(axis, at, *np.array([[i.estimate, i.low, i.high] for i in intervals]).T)


def _select_levels(terms: Terms) -> tuple[str, ...]:
    return tuple(level for level in terms.order if terms.count_rows(level) >= MIN_GROUP_ROWS)


def _build_survival_figure(
    standardizer: Standardizer, follow_up: Floats, names: tuple[str, ...], settings: list[Floats]
) -> EffectFigure:
    times = np.linspace(0, round_quantiles(follow_up, AXIS_QUANTILES)[1], POINT_COUNT)
    curves = zip(*(standardizer.compute_means(settings, time) for time in times), strict=True)
    bands = {name: build_band("t", times, curve) for name, curve in zip(names, curves, strict=True)}
    return EffectFigure("survival", "survival", bands)
