"""Categorical controls whose levels are absorbed: removed exactly, with no coefficient stored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack
lazy from scipy.sparse.linalg import LinearOperator, cg

from givenz.arrays import ROUNDING, TINY, Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Strata:
    """One or more crossed factors of dense codes, the one with the most levels first.

    names: the absorbed controls, including those that the factors determine.
    nested_mask: the rows whose level of the first factor lies within one independent unit.
    """

    names: tuple[str, ...]
    factors: tuple[Ints, ...]
    nested_mask: Mask

    @property
    def codes(self) -> Ints:
        return self.factors[0]

    @cached_property
    def df(self) -> int:
        """The degrees of freedom beyond the intercept, if the factors are connected."""
        return sum(int(codes.max()) for codes in self.factors)

    def sum(self, values: Floats) -> Floats:
        """Return for each row the sum of values (n) over its level of the first factor."""
        return np.asarray(np.bincount(self.codes, values)[self.codes], float)

    def demean(self, features: Floats, weights: Floats | None) -> Floats:
        """Return the residuals of features (k, n) from a weighted regression on all levels."""
        weights = np.ones(len(self.codes)) if weights is None else weights
        residuals = self._demean_first(features, weights)
        if len(self.factors) == 1 or not len(features):
            return residuals
        return residuals - self._demean_first(self._fit_others(residuals, weights), weights)

    def compute_leverage(self, weights: Floats | None) -> tuple[Floats, Floats]:
        """Return each row's leverage beyond the intercept's: nested in its unit, and not nested.

        The sum is exact for one factor and for a balanced panel.
        """
        weights = np.ones(len(self.codes)) if weights is None else weights
        first, *others = (
            weights / (np.bincount(codes, weights)[codes] + TINY) - weights / weights.sum()
            for codes in self.factors
        )
        nested = first * self.nested_mask
        return nested, np.minimum(first + sum(others), 1) - nested

    def _demean_first(self, features: Floats, weights: Floats) -> Floats:
        totals, residuals = np.bincount(self.codes, weights) + TINY, np.array(features, float)
        for feature in residuals:
            feature -= (np.bincount(self.codes, feature * weights) / totals)[self.codes]
        return residuals

    def _fit_others(self, residuals: Floats, weights: Floats) -> Floats:
        """Fit the other factors given the first, by conjugate gradients on the Schur complement."""
        first, others = self._indicators
        weighted = (others.T * weights).tocsr()
        gram, cross = weighted @ others, weighted @ first
        scaled = (cross / (np.bincount(self.codes, weights) + TINY)).T
        diagonal, rhs = gram.diagonal()[:, None] + TINY, weighted @ residuals.T
        norms = np.linalg.norm(rhs, axis=0) + ROUNDING * np.sqrt(weights.sum())

        def multiply(flat: Floats) -> Floats:
            effects = flat.reshape(rhs.shape)
            product = gram @ effects - cross @ (scaled @ effects) + ROUNDING * diagonal * effects
            return np.asarray(product).ravel()

        shape = rhs.size, rhs.size
        jacobi = LinearOperator(shape, lambda v: (v.reshape(rhs.shape) / diagonal).ravel())
        effects, _ = cg(LinearOperator(shape, multiply), (rhs / norms).ravel(), rtol=1e-9, M=jacobi)
        return np.asarray(others @ (effects.reshape(rhs.shape) * norms)).T

    @cached_property
    def _indicators(self) -> tuple[csr_array, csr_array]:
        """The level indicators (n, levels) of the first factor, and of all the others."""
        n = len(self.codes)
        first, *others = (csr_array((np.ones(n), c, np.arange(n + 1))) for c in self.factors)
        return first, csr_array(hstack(others))
