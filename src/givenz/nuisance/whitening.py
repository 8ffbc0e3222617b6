"""Whitening transforms for clusters and series.

A fit that treated dependent rows as independent would follow the clusters' own levels, or the
series' own swings. So penalties and terms are selected on whitened rows. The test itself does not
use them, since a map that mixes rows would change the hypothesis.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from givenz.arrays import TINY, Floats, Ints, get_float_type
from givenz.dataset.design import ResamplingUnits, SamplingDesign, has_cluster_control
from givenz.dataset.variables import Variable
from givenz.nuisance.smoother.gls import GLSWeights

# Numerical: leaves some row-level noise in a variable that is constant within clusters.
MAX_CORRELATION = 0.99


@dataclass(frozen=True, eq=False)
class RandomIntercepts:
    """Subtracts the fraction of each cluster's mean that whitens exchangeable noise."""

    clusters: ResamplingUnits
    correlation: float
    min_variance: float
    is_complement = True

    @classmethod
    def fit(cls, residuals: Floats, clusters: ResamplingUnits) -> RandomIntercepts:
        """Estimate the correlation by analysis of variance, summed over residuals (q, n)."""
        n = residuals.shape[1]
        between = np.sum(clusters.sum(residuals) ** 2 / clusters.sizes[:, None])
        within = (np.vdot(residuals, residuals) - between) / (n - clusters.count)
        shared = max(between - within * clusters.count, 0) / n
        correlation = min(shared / (shared + within + TINY), MAX_CORRELATION)
        return cls(clusters, correlation, (1 - MAX_CORRELATION) * shared)

    def apply(self, features: Floats) -> Floats:
        means = (self.clusters.sum(features).T * self._fractions).astype(get_float_type(features))
        means = means.take(self.clusters.codes, axis=1)
        return np.asarray(np.subtract(features, means, means))

    apply_transpose = apply

    @cached_property
    def matrix(self) -> csr_array:
        sizes = self.clusters.sizes
        data = np.repeat(np.sqrt(self._fractions * (2 - self._fractions * sizes)), sizes)
        return csr_array((data, self.clusters.sorted_rows, np.r_[0, np.cumsum(sizes)]))

    @cached_property
    def _fractions(self) -> Floats:
        """Per cluster, the fraction of its sum that is subtracted from each of its rows."""
        retained = (1 + self.clusters.sizes * self.correlation / (1 - self.correlation)) ** -0.5
        return np.asarray((1 - retained) / self.clusters.sizes)


@dataclass(frozen=True, eq=False)
class Autoregression:
    """Subtracts `correlation` times the previous row. At a series' ends, a row indexes itself."""

    previous: Ints
    following: Ints
    correlation: float
    min_variance: float
    is_complement = False

    @classmethod
    def fit(cls, residuals: Floats, earlier: Ints, later: Ints) -> Autoregression:
        n = residuals.shape[1]
        previous, following = np.arange(n), np.arange(n)
        previous[later], following[earlier] = earlier, later
        variance = np.vdot(residuals, residuals) / n
        covariance = sum(feature[earlier] @ feature[later] for feature in residuals) / len(later)
        correlation = float(np.clip(covariance / (variance + TINY), 0, MAX_CORRELATION))
        return cls(previous, following, correlation, (1 - MAX_CORRELATION**2) * variance)

    def apply(self, features: Floats) -> Floats:
        return self._subtract_neighbors(features, self.previous)

    def apply_transpose(self, features: Floats) -> Floats:
        return self._subtract_neighbors(features, self.following)

    @cached_property
    def matrix(self) -> csr_array:
        rows = np.arange(len(self.previous))
        data = np.c_[self._diagonal, -self.correlation * (self.previous != rows)]
        indptr = 2 * np.arange(len(rows) + 1)
        return csr_array((data.ravel(), np.c_[rows, self.previous].ravel(), indptr))

    @cached_property
    def _diagonal(self) -> Floats:
        is_first = self.previous == np.arange(len(self.previous))
        return np.where(is_first, np.sqrt(1 - self.correlation**2), 1)

    def _subtract_neighbors(self, features: Floats, neighbors: Ints) -> Floats:
        factors = self.correlation * (neighbors != np.arange(len(neighbors)))
        out = np.empty(features.shape, get_float_type(features))
        for feature, target in zip(features, out, strict=True):
            np.subtract(feature * self._diagonal, feature[neighbors] * factors, target)
        return out


def fit_whitening(
    residuals: Floats, weights: Floats | None, design: SamplingDesign, controls: Variable
) -> GLSWeights:
    """Return `weights` with the whitening that the design needs, fitted to residuals (q, n)."""
    gls = GLSWeights(weights)
    if design.lag_pairs is not None:
        return GLSWeights(weights, Autoregression.fit(gls.scale(residuals), *design.lag_pairs))
    if design.clusters is None or has_cluster_control(design.clusters, controls):
        return gls
    return GLSWeights(weights, RandomIntercepts.fit(gls.scale(residuals), design.cluster_units))
