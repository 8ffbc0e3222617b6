"""Estimates by the orthogonal score, which the penalty on the controls does not bias.

With theta and gamma at the penalized maximum, the estimate solves (Px D) gradient = 0. For least
squares that is <Px D, Py Y> / <Px D, Py D> (Robinson 1988; Chernozhukov et al. 2018).
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtr

from givenz.arrays import ROUNDING, TINY, Floats, Mask
from givenz.dataset.design import ResamplingUnits
from givenz.effects.model.penalized import TOLERANCE, PenalizedFit, Profile, Ridge, invert, maximize
from givenz.effects.model.sandwich import Sandwich, compute_sandwich
from givenz.errors import ConvergenceWarning
from givenz.families.base import Derivatives, ScalarFamily
from givenz.families.multivariate import stack_outcomes
from givenz.nuisance.fitting import fit_family
from givenz.nuisance.predictor import MAX_FREE_FRACTION
from givenz.nuisance.response import ResponseFit
from givenz.nuisance.smoother.basis import SmoothTerm, TermKind, build_intercept
from givenz.nuisance.smoother.gls import GLSWeights
from givenz.nuisance.smoother.matrix import BasisMatrix
from givenz.nuisance.smoother.ridge import UNPENALIZED, Smoother

# Derived: Newton's method leaves a separated term a variance of about 1 / TOLERANCE or more, while
# a single event gives about 1.
SEPARATED_VARIANCE = 0.01 / TOLERANCE


@dataclass(frozen=True, eq=False)
class Model:
    """The controls' part of the model, on which any terms of X can be estimated.

    ridge: Py, where a fit starts. px_penalty: the penalties of Px, per unit of mean weight.
    pooled_family: `family` without the strata.
    """

    family: ScalarFamily
    ridge: Ridge
    px_penalty: Floats
    units: ResamplingUnits
    pooled_family: ScalarFamily

    def drop_controls(self) -> Model:
        start, n = self.ridge.derivatives, self.ridge.matrix.n
        intercept = start.weights @ start.predictor / (start.weights.sum() + TINY)
        derivatives = self.pooled_family.compute_derivatives(np.full(n, intercept))
        ridge = Ridge.build(BasisMatrix([build_intercept(n).functions]), np.zeros(1), derivatives)
        return replace(self, family=self.pooled_family, ridge=ridge, px_penalty=ridge.penalty)

    def estimate(self, terms: Floats, instruments: Floats | None = None) -> Estimate:
        """instruments: the terms up to functions of the controls, if Px is to start from those."""
        fit = maximize(self.family, terms, self.ridge)
        if not fit.converged:
            message = "An effect's fit did not converge, so its estimate is withheld."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        model = replace(self, ridge=fit.profile.ridge)
        return Estimate(model, fit, terms if instruments is None else instruments)


def build_models(
    outcomes: Sequence[ScalarFamily], terms: Floats | None, y: ResponseFit, px: Smoother
) -> list[Model]:
    """Return each outcome's model on both sides' terms, with penalties chosen jointly with `terms`.

    The test's precision weights are left out, since they would change the estimand.
    """
    design, pooled = y.residuals.design, outcomes
    if design.strata is not None:
        outcomes = [family.stratify(design.strata) for family in pooled]
    basis = controls = px.basis.reweight(GLSWeights(design.weights))
    if terms is not None:
        basis = controls.extend([SmoothTerm.build("the predictor", terms)], only_controls=False)
    fit = fit_family(stack_outcomes(outcomes), y.controls, design, basis)
    smoother, working = fit.unwhitened, fit.working
    variances = smoother.variances[: len(px.variances)]
    # Shrinking many main effects on both sides would bias the estimate, at any n.
    is_free = controls.is_kind(TermKind.LINEAR) & (controls.sizes <= MAX_FREE_FRACTION * design.n)
    # Most of a curve's principal components are noise, which would only widen the interval.
    floors = UNPENALIZED * is_free[controls.term_of_prior] * (not y.controls.variable.curves)
    px = Smoother(controls, np.max([variances, px.variances, floors], axis=0))
    prior = np.r_[px.prior[0], (variances @ controls.prior_variances)[px.active][1:]]
    start, scale = np.zeros(design.n), 1.0
    if working.precision is not None:
        start = (working.targets - smoother.residuals(working.targets))[0]
        scale = float(working.precision.mean())
    penalty = scale / np.maximum(prior, ROUNDING / design.n)
    ridge = Ridge.build(px.matrix, penalty, outcomes[0].compute_derivatives(start))
    pairs = zip(outcomes, pooled, strict=True)
    return [Model(a, ridge, 1 / px.prior, design.independent_units, b) for a, b in pairs]


@dataclass(frozen=True, eq=False)
class Estimate:
    """The coefficients of some terms, with their errors. `model` starts further fits from here."""

    model: Model
    fit: PenalizedFit
    raw_instruments: Floats

    @property
    def profile(self) -> Profile:
        return self.fit.profile

    @cached_property
    def instruments(self) -> Floats:
        """Px D."""
        return self._px.residualize(self.raw_instruments)

    @cached_property
    def theta(self) -> Floats:
        return self.fit.theta + self._correction

    @cached_property
    def derivatives(self) -> Derivatives:
        predictor = self.fit.derivatives.predictor + self._correction @ self.profile.residuals
        return self.model.family.compute_derivatives(predictor)

    @cached_property
    def separated(self) -> Mask:
        """The terms whose coefficient is infinite or undetermined; all, without convergence."""
        is_flat = self.profile.covariance.diagonal() > SEPARATED_VARIANCE
        return is_flat & (not self.model.family.is_linear) | (not self.fit.converged)

    @cached_property
    def sandwich(self) -> Sandwich:
        return self.compute_sandwich(self.step_weights)

    def compute_score_pvalues(self, others: Floats) -> Floats:
        """Return a two-sided score test's p-value for adding each of `others` (q, n).

        The variance is at least the pooled one, since rows without events give a sandwich near 0.
        """
        features = self._px.residualize(others)
        overlap = self.derivatives.apply_information(features) @ self.profile.residuals.T
        features -= overlap @ self.step_weights
        sandwich = self.compute_sandwich(features)
        std = np.sqrt(np.maximum(sandwich.variances, sandwich.pooled)) + TINY
        return np.asarray(2 * stdtr(sandwich.df, -abs(features @ self.derivatives.gradient) / std))

    def estimate_each(self, others: Floats) -> tuple[Floats, Floats]:
        """Return one Newton step for each of `others` (q, n) alone, and its weights on the rows."""
        weights, residuals = self._px.residualize(others), self.model.ridge.residualize(others)
        weights /= np.vecdot(weights, self.derivatives.apply_information(residuals))[:, None] + TINY
        return weights @ self.derivatives.gradient, weights

    def compute_sandwich(self, weights: Floats, is_approximate: bool = False) -> Sandwich:
        """Return the errors of the estimates weights (k, n) times the gradient."""
        weights, units = self.model.ridge.residualize(weights), self.model.units
        return compute_sandwich(weights, self.derivatives, self.profile, units, is_approximate)

    @cached_property
    def _px(self) -> Ridge:
        ridge = self.model.ridge
        return replace(ridge, penalty=self.model.px_penalty * ridge.derivatives.weights.mean())

    @cached_property
    def step_weights(self) -> Floats:
        """(Px D W Py D')^-1 Px D, whose product with the gradient is a step in theta."""
        weighted = self.fit.derivatives.apply_information(self.profile.residuals)
        return np.asarray(invert(self.instruments @ weighted.T) @ self.instruments)

    @cached_property
    def _correction(self) -> Floats:
        return np.where(self.separated, 0, self.step_weights @ self.fit.derivatives.gradient)
