"""Generalized least squares: row weights, and a whitening transform for dependent rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from givenz.arrays import Floats, Ints, get_float_type


class WhiteningTransform(Protocol):
    """A linear map T of the rows that makes dependent noise approximately independent.

    min_variance: a lower bound on the whitened noise's variance.
    matrix: L, such that T'T is L'L, or I - L'L if `is_complement`.
    """

    @property
    def is_complement(self) -> bool: ...

    @property
    def min_variance(self) -> float: ...

    @property
    def matrix(self) -> csr_array: ...

    def apply(self, features: Floats) -> Floats: ...

    def apply_transpose(self, features: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class GLSWeights:
    """A fit minimizes |T W^1/2 residuals|^2, for row weights W and a whitening transform T."""

    weights: Floats | None = None
    whitening: WhiteningTransform | None = None

    @cached_property
    def root(self) -> Floats | None:
        return None if self.weights is None else np.sqrt(self.weights)

    @property
    def min_variance(self) -> float:
        return 0.0 if self.whitening is None else self.whitening.min_variance

    def is_identical(self, other: GLSWeights) -> bool:
        return self.weights is other.weights and self.whitening is other.whitening

    def take(self, rows: slice | Ints) -> GLSWeights:
        """Return the weights of these rows, without the whitening."""
        return GLSWeights(None if self.weights is None else self.weights[rows])

    def scale(self, features: Floats) -> Floats:
        return _multiply(features, self.root)

    def whiten(self, features: Floats) -> Floats:
        scaled = self.scale(features)
        return scaled if self.whitening is None else self.whitening.apply(scaled)

    def apply_precision(self, features: Floats) -> Floats:
        """Multiply the features by Q = W^1/2 T'T W^1/2."""
        if self.whitening is None:
            return _multiply(features, self.weights)
        return self.scale(self.whitening.apply_transpose(self.whiten(features)))


UNWEIGHTED = GLSWeights()


def _multiply(features: Floats, factor: Floats | None) -> Floats:
    if factor is None:
        return features
    return features * factor.astype(get_float_type(features), copy=False)


def combine_weights(factor: Floats | None, weights: Floats | None) -> Floats | None:
    """Multiply `weights` by `factor`, normalized to a mean of 1. None means equal weights."""
    if factor is None or not np.ptp(factor):
        return weights
    return np.asarray(factor / factor.mean() * (1 if weights is None else weights))
