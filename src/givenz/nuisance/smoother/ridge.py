"""Ridge regression on a basis, with the prior variances chosen by REML."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from givenz.arrays import ROUNDING, TINY, Floats, FloatType, Ints, Mask, get_float_type, sum_squares
from givenz.dataset.design import MAX_UNITS
from givenz.errors import ConvergenceWarning
from givenz.nuisance.smoother.basis import Basis
from givenz.nuisance.smoother.gls import GLSWeights
from givenz.nuisance.smoother.matrix import BasisMatrix

# Numerical: bounds on n times a variance component, relative to the noise variance.
MIN_VARIANCE, MAX_VARIANCE = 1e-4, 1e11
# Chosen for speed. A function with fewer effective degrees of freedom than MIN_ACTIVE_DF is
# dropped, and REML stops once a step changes the deviance by less than TOLERANCE. On the real
# tables that ends about 1 short of the optimum, in a fifth of the steps.
MIN_ACTIVE_DF, TOLERANCE, MAX_ITERATIONS = 0.01, 3.0, 40
# Above TOLERANCE_ROWS both grow as sqrt(n), since a given misfit then biases the test less.
# MIN_ACTIVE_DF grows by at most MAX_TOLERANCE_FACTOR.
TOLERANCE_ROWS, MAX_TOLERANCE_FACTOR = 500, 10
# Each multiplicative update is raised to the power OVERRELAXATION, and capped at MAX_UPDATE. Such
# updates can cycle, so after OVERRELAXED_ITERATIONS the power is DAMPING.
OVERRELAXATION, MAX_UPDATE, OVERRELAXED_ITERATIONS, DAMPING = 1.8, 20, 20, 0.5
# Tuned on the panel: the degrees of freedom above which a term is important (half as many for a
# single function), and the fit's degrees of freedom per row at which undersmoothing stops.
IMPORTANT_DF, MAX_DF_PER_ROW = 1.5, 0.45
# A variance component that leaves a term practically unpenalized.
UNPENALIZED = 100.0
# Numerical: at this signal-to-noise ratio, single-precision rounding reaches 1% of a residual.
MAX_SINGLE_SNR = 2_000
# Measured: smaller triangular blocks are fastest in one LAPACK call.
MIN_BLOCK_SIZE = 32
# Chosen for speed: a variance component's initial degrees of freedom, at most on a cold start and
# at least on a warm start.
MAX_START_DF, MIN_START_DF = 100, 0.3


@dataclass(frozen=True, eq=False)
class Smoother:
    """The residual maker P = I - B' (B Q B' + diag(1 / prior))^-1 B Q, for the GLS precision Q.

    variances: the variance components, which weight the basis's prior variances to give `prior`.
    B holds only the `active` functions.
    """

    basis: Basis
    variances: Floats

    def residuals(self, features: Floats, overwrite: bool = False) -> Floats:
        """Apply P to features (k, n). With `overwrite`, the result may reuse their memory."""
        if self.basis.n <= min(len(features), 3 * self.matrix.size):
            maker = self._residual_maker.astype(get_float_type(features), copy=False)
            return np.asarray(features @ maker)
        return self.matrix.subtract(features, self.fit_coefficients(features), overwrite)

    def fit_coefficients(self, features: Floats) -> Floats:
        return np.asarray(self.matrix.multiply(features, self.gls) @ self._root.T @ self._root)

    def compute_loo_errors(self, features: Floats) -> Floats:
        """Return the leave-one-out prediction errors: the residuals over P_ii."""
        return self.residuals(features) / self._diagonal

    def compute_score_variances(self, features: Floats) -> Floats:
        """Return f' Q P f for each feature: the variance of its score for entering the fit."""
        features = self.matrix.absorb(features)
        weighted = self.gls.apply_precision(features)
        explained = self.matrix.multiply(weighted) @ self._root.T
        return np.asarray(np.vecdot(features, weighted) - np.vecdot(explained, explained))

    def reweight(self, gls: GLSWeights) -> Smoother:
        """Return the smoother with the same shrinkage of each prior under other GLS weights."""
        basis = self.basis.reweight(gls)
        old, new = (b.prior_variances @ b.gram.diagonal() for b in (self.basis, basis))
        variances = self.variances * old / (new + TINY)
        return Smoother(basis, np.minimum(variances, MAX_VARIANCE / basis.n))

    def undersmooth_terms(self, factor: Floats | float) -> Smoother:
        """Multiply the important terms' variances by `factor`, which may differ by term."""
        basis, df = self.basis, float(self.degrees_of_freedom.sum())
        power = min(max(10 * (MAX_DF_PER_ROW - df / basis.n), 0), 1)
        factors = np.where(self.is_important, factor**power, 1)[basis.term_of_prior]
        return Smoother(basis, np.minimum(self.variances * factors, MAX_VARIANCE / basis.n))

    def restrict(self, keep_mask: Mask) -> Smoother:
        """Return the smoother on the terms in `keep_mask`."""
        if keep_mask.all():
            return self
        variances = self.variances[keep_mask[self.basis.term_of_prior]]
        return Smoother(self.basis.restrict(keep_mask), variances)

    @property
    def gls(self) -> GLSWeights:
        return self.basis.gls

    @cached_property
    def working_dtype(self) -> FloatType:
        """The type for features that need few digits: single, unless the fit is nearly exact."""
        n, signal = self.basis.n, self.prior * self.basis.gram.diagonal()[self.active]
        is_safe = n > MAX_UNITS and signal[1:].max(initial=0) < MAX_SINGLE_SNR * n
        return np.float32 if is_safe else np.float64

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """The effective degrees of freedom of each term."""
        by_function = 1 - np.vecdot(self._root.T, self._root.T) / self.prior
        terms = self.basis.term_of_function[self.active]
        return np.bincount(terms, by_function, len(self.basis.terms)).astype(float)

    @property
    def is_important(self) -> Mask:
        """Per term, whether its degrees of freedom show that it matters."""
        return self.degrees_of_freedom > np.where(self.basis.sizes == 1, 0.5, 1) * IMPORTANT_DF

    @property
    def residual_variances(self) -> Floats:
        """Each residual's variance, relative to its row's noise variance.

        A stratum that lies within one unit costs that unit's score nothing.
        """
        retained = np.maximum(1 - self.matrix.absorbed_leverage[0], ROUNDING)
        return np.asarray(self._compute_leverage_complement(self.removal_factor) / retained)

    @cached_property
    def active(self) -> Mask:
        min_df = MIN_ACTIVE_DF * min(_compute_tolerance_factor(self.basis.n), MAX_TOLERANCE_FACTOR)
        return _compute_prior(self.basis, self.variances) * self.basis.gram.diagonal() > min_df

    @cached_property
    def prior(self) -> Floats:
        return _compute_prior(self.basis, self.variances)[self.active]

    @cached_property
    def matrix(self) -> BasisMatrix:
        return self.basis.matrix.select(self.active)

    @cached_property
    def covariance(self) -> Floats:
        """(B Q B' + diag(1 / prior))^-1."""
        return np.asarray(self._root.T @ self._root)

    @cached_property
    def removal_factor(self) -> Floats:
        """A such that |P f|^2 = |f|^2 - |A B Q f|^2, in the GLS norm."""
        scaled = self._root / np.sqrt(self.prior)
        lower = np.linalg.cholesky(np.eye(len(scaled)) + scaled @ scaled.T)
        return np.asarray(lower.T @ self._root)

    @cached_property
    def _root(self) -> Floats:
        root = _compute_inverse_root(self.basis.gram, np.flatnonzero(self.active), self.prior)
        return root * np.sqrt(self.prior)

    @cached_property
    def _residual_maker(self) -> Floats:
        """P as a dense matrix, which is faster for many features of few rows."""
        identity = np.eye(self.basis.n)
        return self.matrix.subtract(identity, self.fit_coefficients(identity))

    @cached_property
    def _diagonal(self) -> Floats:
        return self._compute_leverage_complement(self._root)

    def _compute_leverage_complement(self, transform: Floats) -> Floats:
        weights = 1 if self.gls.weights is None else self.gls.weights
        leverage = self.matrix.compute_squared_norms(transform) * weights
        return np.asarray(np.maximum(1 - sum(self.matrix.absorbed_leverage, leverage), ROUNDING))


def get_working_dtype(*smoothers: Smoother) -> FloatType:
    """Return the type for features that pass through all of these smoothers."""
    return np.float32 if all(s.working_dtype is np.float32 for s in smoothers) else np.float64


def fit_reml(
    basis: Basis, targets: Floats, start: Floats | None = None, dispersion: float | None = None
) -> Smoother:
    """Estimate the variance components by Fellner-Schall updates (Wood & Fasiolo 2017).

    targets: shape (q, n). start: the leading components' variances, from an earlier fit.
    dispersion: the noise variance, if it is known.

    Warns with ConvergenceWarning after MAX_ITERATIONS. Any variances give a valid smoother.
    """
    n, priors, diagonal = basis.n, basis.prior_variances, basis.gram.diagonal()
    # All components together start as large as the noise.
    variances = np.full(len(priors), min(1 / max(len(priors), 5), MAX_START_DF / n))
    if start is not None:
        variances[: len(start)] = np.maximum(start, MIN_START_DF / n)
    if not len(priors):
        return Smoother(basis, variances)
    targets, total_df = basis.matrix.absorb(targets), n - basis.matrix.absorbed_df
    weighted, previous = basis.gls.apply_precision(targets), np.inf
    cross, total = basis.matrix.multiply(weighted), np.vdot(targets, weighted)
    for iteration in range(MAX_ITERATIONS):
        prior = _compute_prior(basis, variances)
        active = np.flatnonzero(prior * diagonal > MIN_ACTIVE_DF / 5)
        prior, shapes = prior[active], priors[:, active]
        root = _compute_inverse_root(basis.gram, active, prior)
        whitened = (cross[:, active] * np.sqrt(prior)) @ root.T
        signal = sum_squares(whitened @ root)
        df = np.maximum(1 - np.vecdot(root.T, root.T), 0)
        penalized_rss = max(total - np.vdot(whitened, whitened), ROUNDING * total / 10, TINY)
        estimate = max(penalized_rss - signal.sum(), penalized_rss / 1_000)
        estimate /= max(total_df - df.sum(), 0.5)
        scale = dispersion or max(estimate, basis.gls.min_variance)
        deviance = (total_df - 1) * np.log(penalized_rss)
        deviance = deviance if scale == estimate else penalized_rss / scale
        deviance -= 2 * np.log(root.diagonal()).sum()
        update = (shapes @ (signal / prior)) / (scale * shapes @ (df / prior) + TINY)
        power = OVERRELAXATION if iteration < OVERRELAXED_ITERATIONS else DAMPING
        update = np.clip(np.minimum(update, MAX_VARIANCE) ** power, 1 / MAX_UPDATE, MAX_UPDATE)
        variances = np.clip(variances * update, MIN_VARIANCE / n, MAX_VARIANCE / n)
        if abs(previous - deviance) < TOLERANCE * _compute_tolerance_factor(n):
            break
        previous = float(deviance)
    else:
        message = f"REML did not converge in {MAX_ITERATIONS} iterations."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Smoother(basis, variances)


def _compute_prior(basis: Basis, variances: Floats) -> Floats:
    prior = variances @ basis.prior_variances
    prior[0] = MAX_VARIANCE / basis.n
    # Above this cap, rounding error in the Gram matrix would outweigh the penalty.
    return np.asarray(np.minimum(prior, 10 * MAX_VARIANCE / (basis.gram.diagonal() + ROUNDING)))


def _compute_tolerance_factor(n: int) -> float:
    return float(max(n / TOLERANCE_ROWS, 1) ** 0.5)


def _compute_inverse_root(gram: Floats, active: Ints, prior: Floats) -> Floats:
    """Return L^-1, where L L' = I + sqrt(V) G sqrt(V) for the `active` submatrix G of `gram`."""
    system = gram.copy() if len(active) == len(gram) else gram.take(active, 0).take(active, 1)
    system *= (scale := np.sqrt(prior))
    system *= scale[:, None]
    system.flat[:: len(system) + 1] += 1
    lower, info = lapack.dpotrf(np.asarray(system.T, np.float64), lower=True, overwrite_a=True)
    if info:
        raise np.linalg.LinAlgError("The smoother's system is not positive definite.")
    return _invert_triangle(lower)


def _invert_triangle(lower: NDArray[np.float64]) -> NDArray[np.float64]:
    """Invert a lower triangle in place, by halves.

    Measured: this takes 0.8 of the time of one call to OpenBLAS's dtrtri, which saves 4% of a test
    with eight controls.
    """
    if (half := len(lower) // 2) < MIN_BLOCK_SIZE:
        return np.asarray(lapack.dtrtri(lower, lower=True, overwrite_c=True)[0])
    first, second = _invert_triangle(lower[:half, :half]), _invert_triangle(lower[half:, half:])
    corner = blas.dtrmm(1, first, lower[half:, :half], side=True, lower=True)
    lower[half:, :half] = blas.dtrmm(-1, second, corner, lower=True, overwrite_b=True)
    lower[:half, :half], lower[half:, half:] = first, second
    return lower
