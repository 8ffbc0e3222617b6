"""A view's score statistic, as a quadratic form in the signs of the resampling units.

For unit scores S, a flip s gives s' (S S' less its diagonal) s. `correct_statistic` is shared by
the two representations of that form: a dense matrix for one predictor, and S itself, with a
leading candidate axis, for a screen's low-rank views.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from givenz.arrays import TINY, Floats, Ints, Singles, sum_squares
from givenz.hypothesis_tests.mean import variance_corrections
from givenz.nuisance.features.blocks import FeatureStack
from givenz.nuisance.residuals import Residuals
from givenz.nuisance.smoother.ridge import Smoother, get_working_dtype

# Numerical: keeps the elementwise square of the residual maker invertible.
RIDGE = 1e-6


def correct_statistic(
    features: Floats, residuals: Residuals, sums: Floats, correct_skewness: bool = True
) -> tuple[Floats, Floats]:
    """Return the observed statistic, and the factor on its null distribution.

    features: shape (..., k, n). sums: shape (4, ...): the squared total score, and the trace, the
    off-diagonal sum and the off-diagonal sum of squares of S S'.
    """
    (total, trace, unflipped, squares), n = sums, residuals.design.n
    factor = variance_corrections.compute_autocorrelation_inflation(features, residuals)
    # Where a few rows dominate, the statistic must not exceed the flip that changes no sign.
    observed = np.minimum(total - factor * trace, factor * unflipped)
    if correct_skewness:
        squares = factor**2 * squares
        factor *= variance_corrections.compute_skewness_inflation(features, residuals, squares)
    return observed / (n * (n - 1)), factor / (n * (n - 1))


@dataclass(frozen=True, eq=False)
class QuadraticForm:
    """A view's observed statistic, and a matrix with zero diagonal: a flip s gives s' matrix s."""

    observed: float
    matrix: Floats


@dataclass(frozen=True, eq=False)
class ScoreStatisticBuilder:
    """Scores features that `smoother` (Px) has residualized against the response's residuals."""

    residuals: Residuals
    smoother: Smoother

    def build_all(self, views: FeatureStack) -> dict[str, QuadraticForm]:
        """Return each view's statistic. Overwrites the views."""
        features, totals = map(views.split, self.residuals.compute_totals(views.matrix, True))
        return {name: self._build(features[name], totals[name]) for name in features}

    def build(self, features: Floats) -> QuadraticForm:
        dtype = get_working_dtype(self.smoother, self.residuals.smoother)
        return self._build(*self.residuals.compute_totals(features.astype(dtype), overwrite=True))

    def build_concurrent(self, features: Floats, response: Floats) -> QuadraticForm:
        """Use the scores summed over t of features (times, k, n) times response (times, n)."""
        residuals = self.residuals
        flat = residuals.residualize(features.reshape(-1, response.shape[1]))
        corrected = residuals.residualize(response) / residuals.relative_std
        features, weighted = flat.reshape(features.shape), residuals.smoother.gls.scale(response)
        scores = residuals.units.sum(np.einsum("tki,ti->ki", features, corrected))
        totals = np.einsum("tki,ti->k", features, weighted)
        return self._correct(flat, totals, scores @ scores.T, correct_skewness=False)

    def _build(self, features: Floats, totals: Floats) -> QuadraticForm:
        """T = sum over i != j of M_ij <Y_i, Y_j> / (n (n - 1)), with M = Py (F'F - Px D Px) Py.

        The diagonal D makes M's diagonal zero, which centers T under unequal variances. It is
        solved for exactly if each row is a unit, and otherwise is the leverage correction.
        """
        residuals = self.residuals
        if residuals.units.count < residuals.design.n or residuals.episode_fit is not None:
            scores = residuals.compute_unit_scores(features)
            return self._correct(features, totals, (scores @ scores.T).astype(float, copy=False))
        maker, inverse, squares = self._row_indicators
        kernel = features.T @ features
        diagonal = inverse @ kernel.diagonal()
        kernel -= (maker.T * diagonal) @ maker
        matrix = kernel * (residuals.corrected.T @ residuals.corrected)
        return self._correct(features, totals, matrix, diagonal @ squares)

    def _correct(
        self,
        features: Floats,
        totals: Floats,
        matrix: Floats,
        trace: float | None = None,
        correct_skewness: bool = True,
    ) -> QuadraticForm:
        trace = float(matrix.trace()) if trace is None else trace
        np.fill_diagonal(matrix, 0)
        sums = np.array([np.vdot(totals, totals), trace, matrix.sum(), np.vdot(matrix, matrix)])
        observed, factor = correct_statistic(features, self.residuals, sums, correct_skewness)
        matrix *= factor
        return QuadraticForm(float(observed), matrix)

    @cached_property
    def _row_indicators(self) -> tuple[Floats, Floats, Floats]:
        """For one indicator per row: Px Py, its elementwise square's inverse, squared scores."""
        indicators = self.smoother.residuals(np.eye(self.residuals.design.n))
        maker, scores = self.residuals.compute_totals(indicators)
        squared = maker.T**2
        inverse = np.linalg.inv(squared + RIDGE * np.diag(squared.diagonal() + squared.mean()))
        return maker, inverse, sum_squares(scores.T)


@dataclass(frozen=True, eq=False)
class LowRankForms:
    """One view of c candidates. A flip s gives |s' scores|^2 - trace, for scores (c, units, k).

    std, skewness: of the null distribution.
    """

    observed: Floats
    scores: Singles
    trace: Floats
    std: Floats
    skewness: Floats

    @classmethod
    def from_features(cls, features: Floats, residuals: Residuals) -> LowRankForms:
        """Compute the statistics of features (c, k, n) from k-by-k Gram matrices."""
        count, _, n = features.shape
        flat, totals = residuals.compute_totals(features.reshape(-1, n))
        scores = residuals.compute_unit_scores(flat).reshape(residuals.units.count, count, -1)
        scores = scores.transpose(1, 0, 2).astype(float)
        gram, diagonal = scores.mT @ scores, np.vecdot(scores, scores)
        squares = np.maximum((gram**2).sum(axis=(1, 2)) - np.vecdot(diagonal, diagonal), TINY**0.5)
        cubes = (gram @ gram * gram).sum(axis=(1, 2)) + 2 * np.vecdot(diagonal**2, diagonal)
        cubes -= 3 * np.vecdot(diagonal, np.vecdot(scores @ gram, scores))
        total, trace = (totals.reshape(count, -1) ** 2).sum(axis=1), diagonal.sum(axis=1)
        sums = np.array([total, trace, (scores.sum(axis=1) ** 2).sum(axis=1) - trace, squares])
        observed, factor = correct_statistic(flat.reshape(features.shape), residuals, sums)
        scaled, std = (
            (scores * np.sqrt(factor)[:, None, None]).astype(np.float32),
            (2 * squares) ** 0.5,
        )
        return cls(observed, scaled, trace * factor, std * factor, 8 * cubes / std**3)

    def evaluate(self, signs: Singles, candidates: Ints) -> Floats:
        """Return the statistics of these candidates under the flips: shape (candidates, flips)."""
        sums = self.scores[candidates].mT.reshape(-1, signs.shape[1]) @ signs.T
        sums = sums.reshape(len(candidates), -1, len(signs))
        return np.asarray(np.einsum("ckb,ckb->cb", sums, sums) - self.trace[candidates, None])
