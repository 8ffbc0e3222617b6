"""Newton's method for eta = theta D + gamma B, with a ridge penalty on gamma alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from givenz.arrays import ROUNDING, Floats
from givenz.families.base import Derivatives, ScalarFamily
from givenz.nuisance.smoother.gls import GLSWeights
from givenz.nuisance.smoother.matrix import BasisMatrix

# Numerical. Newton's method stops once a step would gain less than TOLERANCE in chi-square. A
# separated term then has about that much information left, which is how it is detected.
TOLERANCE, MAX_ITERATIONS, MAX_HALVINGS = 1e-5, 50, 20
# Numerical: the factor by which the terms' leverages may exceed their bound, the number of terms.
MAX_LEVERAGE_EXCESS = 100


@dataclass(frozen=True, eq=False)
class Ridge:
    """The controls' basis B (m, n), its penalties (m), and gram = B W B' at `derivatives`."""

    matrix: BasisMatrix
    penalty: Floats
    derivatives: Derivatives
    gram: Floats

    @classmethod
    def build(cls, matrix: BasisMatrix, penalty: Floats, derivatives: Derivatives) -> Ridge:
        matrix = matrix.reweight(derivatives.weights)
        gram = matrix.compute_gram(GLSWeights(derivatives.weights))
        return cls(matrix, penalty, derivatives, derivatives.correct_gram(gram, matrix))

    def update(self, derivatives: Derivatives) -> Ridge:
        """Rebuild at these derivatives, unless the information has hardly changed."""
        if self.derivatives.has_similar_information(derivatives):
            return self
        return Ridge.build(self.matrix, self.penalty, derivatives)

    def fit_coefficients(self, features: Floats) -> Floats:
        cross = self.matrix.multiply(self.derivatives.apply_information(features))
        return np.asarray(cross @ self.covariance)

    def residualize(self, features: Floats) -> Floats:
        return self.matrix.subtract(features, self.fit_coefficients(features))

    @cached_property
    def covariance(self) -> Floats:
        return invert(self.gram + np.diag(self.penalty))

    @cached_property
    def removal_form(self) -> Floats:
        """A such that the residuals of f have squared norm f W f' - c' A c, for c = B W f."""
        return np.asarray(self.covariance + (self.covariance * self.penalty) @ self.covariance)

    @cached_property
    def leverage(self) -> Floats:
        """The fraction of each row's noise variance that the fit removes."""
        leverage = self.matrix.compute_quadratic_form(self.removal_form) * self.derivatives.weights
        return np.asarray(sum(self.matrix.absorbed_leverage, leverage))


@dataclass(frozen=True, eq=False)
class Profile:
    """Terms D (k, n), with the controls profiled out."""

    ridge: Ridge
    terms: Floats

    @cached_property
    def coefficients(self) -> Floats:
        """Of the terms' regression on the controls."""
        return self.ridge.fit_coefficients(self.terms)

    @cached_property
    def residuals(self) -> Floats:
        """Py D: the derivative of eta in theta, with gamma refitted."""
        return self.ridge.matrix.subtract(self.terms, self.coefficients)

    @cached_property
    def covariance(self) -> Floats:
        """The inverse information on theta."""
        return invert(self.residuals @ self.ridge.derivatives.apply_information(self.terms).T)

    @cached_property
    def leverage_form(self) -> Floats:
        """`covariance`, unless that is far too large for the diagonal of the information.

        Under separation, Cox's information vanishes although its diagonal does not.
        """
        gram = self.residuals * self.ridge.derivatives.weights @ self.residuals.T
        is_excessive = np.vdot(self.covariance, gram) > MAX_LEVERAGE_EXCESS * len(gram)
        return invert(gram) if is_excessive else self.covariance

    @cached_property
    def leverage(self) -> Floats:
        """The fraction of each row's noise variance that the terms and the controls remove."""
        of_terms = (self.leverage_form @ self.residuals * self.residuals).sum(axis=0)
        return np.asarray(self.ridge.leverage + of_terms * self.ridge.derivatives.weights)

    def solve(self, gradient: Floats, shift: Floats) -> tuple[Floats, Floats, float]:
        """Return H^-1 g in two parts, and g' H^-1 g, for g = (D gradient, B gradient - shift)."""
        in_theta = self.terms @ gradient
        in_gamma = self.ridge.matrix.multiply(gradient[None])[0] - shift
        theta = self.covariance @ (self.residuals @ gradient + self.coefficients @ shift)
        gamma = self.ridge.covariance @ in_gamma - theta @ self.coefficients
        return theta, gamma, float(theta @ in_theta + gamma @ in_gamma)


@dataclass(frozen=True, eq=False)
class PenalizedFit:
    """Coefficients, and the likelihood's derivatives there."""

    profile: Profile
    theta: Floats
    gamma: Floats
    derivatives: Derivatives
    converged: bool = False

    @property
    def objective(self) -> float:
        """The penalized log likelihood."""
        penalty = float(self.profile.ridge.penalty @ self.gamma**2) / 2
        return self.derivatives.log_likelihood - penalty


def maximize(
    family: ScalarFamily, terms: Floats, start: Ridge, offset: Floats | float = 0.0
) -> PenalizedFit:
    """Run Newton's method with step halving, from the projection of the start's predictor.

    The caller must check `converged`, which is false after MAX_ITERATIONS or a failed line search.
    """
    profile = Profile(start, terms)

    def evaluate(theta: Floats, gamma: Floats) -> PenalizedFit:
        predictor = offset + start.matrix.subtract((theta @ terms)[None], -gamma[None])[0]
        return PenalizedFit(profile, theta, gamma, family.compute_derivatives(predictor))

    target = start.derivatives.apply_information((start.derivatives.predictor - offset)[None])[0]
    best = evaluate(*profile.solve(target, np.zeros(start.matrix.size))[:2])
    for _ in range(MAX_ITERATIONS):
        if (ridge := profile.ridge.update(best.derivatives)) is not profile.ridge:
            profile = Profile(ridge, terms)
        theta, gamma, gain = profile.solve(best.derivatives.gradient, ridge.penalty * best.gamma)
        sizes = 0.5 ** np.arange(MAX_HALVINGS)
        trials = (evaluate(best.theta + size * theta, best.gamma + size * gamma) for size in sizes)
        accepted = next((t for t in trials if t.objective >= best.objective - TOLERANCE), None)
        best = accepted or best
        if accepted is None or gain < TOLERANCE:
            # A failed line search is rounding error, unless the step should have gained much.
            return replace(best, profile=profile, converged=gain < 1)
    return best


def invert(matrix: Floats) -> Floats:
    return solve(matrix, np.eye(len(matrix)))


def solve(matrix: Floats, rhs: Floats) -> Floats:
    """Solve an equilibrated system. A direction that it does not determine gets a huge variance."""
    scale = 1 / np.sqrt(np.maximum(abs(matrix.diagonal()), ROUNDING))[:, None]
    scaled = matrix * scale * scale.T
    scaled.flat[:: len(matrix) + 1] += ROUNDING
    return np.asarray(scale * np.linalg.solve(scaled, scale * rhs))
