"""Variables as points of a Euclidean space, for the methods of Bian & Zhang."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
lazy from scipy.interpolate import BSpline

from givenz.arrays import Floats
from givenz.curves.sampled import Curves
from givenz.curves.splines import evaluate_splines
from givenz.errors import InputError

BasisName = Literal["spline", "fourier"]

DEFAULT_SIZES = {"spline": 100, "fourier": 101}
MAX_SIZE = 500
QUADRATURE_GRID = (np.arange(4000) + 0.5) / 4000


@dataclass(frozen=True)
class Operator:
    """A covariance operator Q on L2[0, 1], with eigenvalues 1 / i^exponent for i = 1..size.

    Its eigenfunctions are the Fourier basis, or cubic B-splines orthonormalised in their order.
    """

    basis: BasisName
    size: int
    exponent: float

    def __post_init__(self) -> None:
        if self.basis not in DEFAULT_SIZES:
            raise InputError(f"Unknown basis {self.basis!r}; use 'spline' or 'fourier'.")
        if not (isinstance(self.size, int | np.integer) and 4 <= self.size <= MAX_SIZE):
            raise InputError(f"basis_size must be a whole number from 4 to {MAX_SIZE}.")
        if not 0 <= self.exponent < np.inf:
            raise InputError(f"exponent must be zero or more; got {self.exponent}.")

    def apply_root(self, curves: Curves) -> Floats:
        """Return Q^(1/2) x, that is sqrt(eigenvalue_i) <x, e_i>, for piecewise linear curves."""
        times = (curves.grid - curves.grid[0]) / np.ptp(curves.grid)
        return np.asarray(curves.values @ _build_root_matrix(self, tuple(times)))


def embed_in_l2(curves: Curves) -> Floats:
    """Return coordinates whose inner product is the curves' in L2[0, 1], by the trapezoid rule."""
    return curves.values * np.sqrt(Curves(curves.values, curves.grid).weights)


@lru_cache(maxsize=8)
def _build_root_matrix(operator: Operator, times: tuple[float, ...]) -> Floats:
    order = np.arange(1.0, operator.size + 1)
    if operator.basis == "fourier":
        phase = 2 * np.pi * QUADRATURE_GRID[:, None] * (order // 2)
        functions = np.where(order % 2, np.cos(phase), np.sin(phase))
    else:
        functions = evaluate_splines(QUADRATURE_GRID, operator.size)
    eigenfunctions = np.linalg.qr(functions)[0] / len(QUADRATURE_GRID) ** 0.5
    # A curve that is linear between its points is a B-spline of degree 1 with those coefficients.
    matrix = BSpline.design_matrix(QUADRATURE_GRID, np.r_[0, times, 1], 1).T @ eigenfunctions
    return np.asarray(matrix * order ** (-operator.exponent / 2))
