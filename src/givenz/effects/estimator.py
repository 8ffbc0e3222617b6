"""Assemble the description of one hypothesis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from givenz.arrays import ROUNDING, cap_feature_count
from givenz.curves.sampled import Curves
from givenz.dataset.sample import Sample
from givenz.effects import figure, randomized, strata
from givenz.effects.augmented_weighting import AverageEffects
from givenz.effects.contrasts import Contrasts
from givenz.effects.dose_response import DoseResponse
from givenz.effects.model.orthogonal import build_models
from givenz.effects.model_terms import build_terms, reduce_step
from givenz.effects.nonlinearity import describe_nonlinearity
from givenz.effects.parametric_baseline import BaselineError, fit_baseline
from givenz.effects.population import average_effects
from givenz.effects.sensitivity import estimate_robustness
from givenz.effects.share import describe_share
from givenz.effects.staggered_adoption import Adoption
from givenz.effects.tables import describe_table
from givenz.families.base import ScalarFamily
from givenz.families.gaussian import Gaussian, LinearProbability, LogGaussian
from givenz.hypothesis_tests.contingency.blocks import Blocks
from givenz.hypothesis_tests.wald import WaldTest
from givenz.nuisance.concurrent_model import interpolate
from givenz.nuisance.predictor import PredictorFit
from givenz.nuisance.response import ResponseFit
from givenz.results.description import (
    RATIOS,
    Description,
    Effect,
    EffectFigure,
    EffectSettings,
)

# Numerical: leaves a ratio and its limits well within the range of a double.
MAX_LOG_RATIO = 100.0
NO_CONTRASTS = "the response or the predictor is a vector or a curve, or has too many levels"


@dataclass(frozen=True, eq=False)
class EffectEstimator:
    """One hypothesis, with the fits and the blocks of its test."""

    sample: Sample
    response: ResponseFit
    predictor: PredictorFit
    blocks: Blocks | None
    settings: EffectSettings

    def describe(self) -> Description:
        sample, fits = self.sample, self._fit(self.sample.select_family(self.settings).outcomes)
        adjusted = self._estimate_effects(fits)
        adjusted = [strata.estimate_from_strata(effect, sample, self.blocks) for effect in adjusted]
        if adoption := Adoption.find(sample, fits[0]) if fits else None:
            adjusted = [adoption.estimate_effect(fit) for fit in fits]
        is_matched = strata.is_matched(sample, self.blocks) or bool(sample.absorbed)
        nuisance, population = (self.response, self.predictor), self.settings.population
        averaged = average_effects(sample, nuisance, fits, adjusted, population, is_matched)
        adjusted = averaged.effects
        crude = _estimate_crude(fits)[: len(adjusted)] if sample.z.parts else adjusted
        effects = tuple(replace(a, crude=c.estimate) for a, c in zip(adjusted, crude, strict=True))
        description = replace(
            describe_share(sample, self.response, self.predictor),
            effects=effects,
            overlap=averaged.overlap,
            staggered_along=adoption.time if adoption else None,
        )
        if sample.is_table:
            is_two_by_two = [e.measure for e in effects].count("odds_ratio") == 1
            odds = (fits[0], crude[0], adjusted[0]) if is_two_by_two else None
            table = describe_table(sample, self.predictor.smoother, odds)
            description = replace(description, table=table)
        if self.settings.brief:
            return description
        if not fits:
            return replace(
                description, figure=self._build_time_figure(), no_regression=NO_CONTRASTS
            )
        if is_matched and not sample.absorbed:
            return replace(description, no_regression="the strata are too small for it")
        return self._add_details(description, fits, averaged.estimators)

    def build_test(self) -> WaldTest:
        fits = self._fit(randomized.select_outcomes(self.sample, self.settings))
        return randomized.build_headline_test(self.sample, fits)

    def _add_details(
        self, description: Description, fits: list[Contrasts], averages: list[AverageEffects]
    ) -> Description:
        sample = self.sample
        try:
            regression = fit_baseline(sample, fits, description.effects)
            description = replace(description, regression=regression)
        except BaselineError as error:
            description = replace(description, no_regression=str(error))
        if len(fits) == 1 and not (sample.is_randomized or description.staggered_along):
            explained = description.predictor.explained
            robustness = estimate_robustness(sample, fits[0], self.predictor, explained)
            description = replace(description, robustness=robustness)
        number, clusters = fits[0].terms.number, sample.design.clusters
        curves = [DoseResponse(fit, number, clusters) for fit in fits] if number else []
        bend, modifier = describe_nonlinearity(sample, fits, curves)
        description = replace(description, bend=bend, modifier=modifier)
        if description.staggered_along or not fits[0].family.has_adjusted_means:
            return description
        if curves:
            return replace(description, figure=figure.build_dose_figure(curves))
        estimators = [average.estimate_mean for average in averages]
        return replace(description, figure=figure.build_level_figure(fits, estimators))

    def _estimate_effects(self, fits: list[Contrasts]) -> list[Effect]:
        """A conditional logistic model has no risks, so their differences are a linear model's."""
        effects = [effect for fit in fits for effect in fit.iter_all_effects()]
        if not fits or not self.sample.absorbed:
            return effects
        pooled = fits[0].estimate.model.pooled_family
        if pooled.has_risk_difference and not strata.is_case_control(self.sample, fits[0]):
            linear = LinearProbability.from_values(pooled.values, pooled.weights, pooled.label)
            effects += self._fit([linear])[0].effects
        return effects

    def _fit(self, outcomes: Sequence[ScalarFamily]) -> list[Contrasts]:
        if not (outcomes and (terms := build_terms(self.sample, outcomes[0], self.settings))):
            return []
        count = len(outcomes) * len(terms.levels)
        if cap_feature_count(count, self.sample.n) < count:
            return []
        models = build_models(outcomes, terms.values, self.response, self.predictor.smoother)
        estimates = [model.estimate(terms.values) for model in models]
        if terms.per and terms.number and outcomes[0].measure in RATIOS:
            # Whatever step was asked for, the ratio must not overflow.
            slopes = (abs(e.theta[0]) * e.model.family.scale * ~e.separated[0] for e in estimates)
            max_change = MAX_LOG_RATIO * terms.number.scale / max(*map(float, slopes), ROUNDING)
            terms = terms.with_step(reduce_step(terms.per, terms.logged, max_change))
        return [Contrasts(terms, estimate) for estimate in estimates]

    def _build_time_figure(self) -> EffectFigure | None:
        if not isinstance(curves := self.sample.y.only_part, Curves):
            return None
        times, weights = curves.grid, self.sample.design.row_weights
        if len(times) > figure.POINT_COUNT:
            times = np.linspace(times[0], times[-1], figure.POINT_COUNT)
        family = LogGaussian if self.settings.logged_response else Gaussian
        fits = self._fit([family.from_values(v, weights) for v in interpolate(curves, times)])
        return figure.build_time_figure(fits, times) if fits else None


def _estimate_crude(fits: list[Contrasts]) -> list[Effect]:
    estimates = (fit.estimate.model.drop_controls().estimate(fit.terms.values) for fit in fits)
    return [
        e for estimate in estimates for e in Contrasts(fits[0].terms, estimate).iter_all_effects()
    ]
