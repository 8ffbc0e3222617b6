"""Differences between levels, averaged over a stated population by augmented inverse weighting.

The estimate is right if either the propensities or the outcome model are (Robins, Rotnitzky and
Zhao 1994). The outcome model lets the effect change along the controls.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from givenz.arrays import TINY, Floats, cap_feature_count, center
from givenz.effects.contrasts import with_values
from givenz.effects.propensities import Propensities
from givenz.effects.share import compute_held_out_errors
from givenz.families.base import ScalarFamily
from givenz.hypothesis_tests.result import compute_t_quantile
from givenz.nuisance.fitting import fit_family
from givenz.nuisance.predictor import PredictorFit
from givenz.nuisance.response import ResponseFit
from givenz.nuisance.smoother.basis import SmoothTerm, TermKind
from givenz.nuisance.smoother.gls import GLSWeights
from givenz.results.description import Effect, Interval, Population

# A resource cap on the functions along which the effects may change.
MAX_MODIFYING_FUNCTIONS = 400
# Heuristic: a term that both fits give fewer degrees of freedom does not modify the effect.
MIN_MODIFIER_DF = 0.5


class LevelMean(NamedTuple):
    """An adjusted mean, and each unit's influence on it and sum of squared residual weights."""

    value: float
    influence: Floats
    squared_weights: Floats


@dataclass(frozen=True, eq=False)
class AverageEffects:
    """One outcome's means under each level, and their differences."""

    propensities: Propensities
    family: ScalarFamily

    def estimate_difference(self, effect: Effect, population: Population) -> Effect:
        """Return the contrast of `effect`, averaged over `population`."""
        level = 1 + self.propensities.terms.levels.index(effect.level)
        tilt = self.propensities.compute_tilt(population, level)
        upper, lower = (self._compute_mean(index, *tilt) for index in (level, 0))
        weights = upper.squared_weights + lower.squared_weights
        error, margin = _compute_error(upper.influence - lower.influence, weights)
        value = upper.value - lower.value
        values = self.family.scale * np.array([value, value - margin, value + margin, error])
        if effect.measure == "risk_difference":
            values = values.clip(-1, 1)
        return replace(with_values(effect, *values), population=population)

    def estimate_mean(self, level: str) -> Interval:
        """Return the mean if all rows had this level."""
        terms = self.propensities.terms
        index = (terms.reference, *terms.levels).index(level)
        mean = self._compute_mean(index, *self.propensities.compute_tilt("all", index))
        margin = _compute_error(mean.influence, mean.squared_weights)[1]
        low, high = self.family.compute_mean_bounds(mean.value, margin)
        values = np.array([np.clip(mean.value, low, high), low, high])
        return Interval(*map(float, self.family.restore_units(values)))

    def _compute_mean(self, level: int, tilt: Floats, expected_tilt: Floats) -> LevelMean:
        propensities, (means, residuals) = self.propensities, self._outcome_model
        design = propensities.sample.design
        inverse = propensities.indicators[level] * expected_tilt / propensities.values[level]
        target, inverse = (w / w.sum() for w in design.row_weights * np.array([tilt, inverse]))
        plug_in = target @ means[level]
        influence = target * (means[level] - plug_in) + inverse * residuals
        by_unit = design.independent_units.sum(np.array([influence, inverse**2]))
        return LevelMean(float(plug_in + inverse @ residuals), *by_unit.T)

    @cached_property
    def _outcome_model(self) -> tuple[Floats, Floats]:
        """The predicted means (levels, n), and the held-out residuals at the observed levels."""
        propensities = self.propensities
        sample, terms, y, x = (
            propensities.sample,
            propensities.terms,
            propensities.y,
            propensities.x,
        )
        basis = x.smoother.basis.reweight(GLSWeights(sample.design.weights))
        modifiers, centered = _select_modifiers(y, x, len(terms.levels)), center(terms.values)
        extended = basis.extend([_multiply(m, centered) for m in modifiers], only_controls=False)
        fit = fit_family(self.family, y.controls, sample.design, extended)
        smoother, (targets, precision, *_) = fit.unwhitened, fit.working
        coefficients = np.zeros(extended.size)
        coefficients[smoother.active] = smoother.fit_coefficients(targets)[0]
        blocks = np.split(coefficients, np.cumsum(extended.sizes)[:-1])[len(basis.terms) :]
        pairs = zip(blocks, modifiers, strict=True)
        effects = sum(block.reshape(len(centered), -1) @ term.functions for block, term in pairs)
        baseline = fit.fitted[0] - np.sum(effects * terms.values, axis=0)
        means = self.family.invert_link(baseline + np.vstack([np.zeros(sample.n), effects]))[0]
        errors = compute_held_out_errors(sample, smoother, targets)[0]
        return means, errors if precision is None else errors * precision


def _select_modifiers(y: ResponseFit, x: PredictorFit, contrast_count: int) -> list[SmoothTerm]:
    """Return the intercept, the main effects, and the terms that matter most to either side."""
    basis, df = x.smoother.basis, x.reml_smoother.degrees_of_freedom.copy()
    df[: len(y.smoother.basis.terms)] += y.smoother.degrees_of_freedom
    is_linear = basis.is_kind(TermKind.LINEAR)
    order = np.argsort(-(df / basis.sizes + is_linear), kind="stable")
    order = order[(order > 0) & (is_linear | (df > MIN_MODIFIER_DF))[order]]
    budget = cap_feature_count(MAX_MODIFYING_FUNCTIONS, basis.n) / contrast_count
    return [basis.terms[k] for k in (0, *order[np.cumsum(basis.sizes[order]) < budget])]


def _multiply(term: SmoothTerm, factors: Floats) -> SmoothTerm:
    """Return the term times each of factors (k, n), under shared priors."""
    products = factors[:, None].astype(np.float32) * term.functions
    priors = np.ones((1, 1)) if term.kind is TermKind.INTERCEPT else term.prior_variances
    return SmoothTerm(
        term.name, products.reshape(-1, factors.shape[1]), np.tile(priors, len(factors))
    )


def _compute_error(influence: Floats, squared_weights: Floats) -> tuple[float, float]:
    """Return the standard error and the margin, with Satterthwaite's degrees of freedom."""
    df = squared_weights.sum() ** 2 / (squared_weights @ squared_weights + TINY)
    error = float(np.linalg.norm(influence))
    return error, float(compute_t_quantile(max(df - 2, 1)) * error)
