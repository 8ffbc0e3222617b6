"""The Gaussian mixed model of both recovery methods, and each subject's posterior curve."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from givenz.arrays import Floats
from givenz.curves.visits import Visits

# Lower bound on the noise variance, of a total of 1. It keeps noise-free systems nonsingular.
MIN_NOISE = 1e-7
# Lower bound on 1 - leverage, which is 0 up to rounding for an interpolated visit.
MIN_RESIDUAL_LEVERAGE = 1e-12


@dataclass(frozen=True, eq=False)
class MixedModel:
    """y_i(t) = mean(t) + basis(t) c_i + e, with c_i ~ N(0, covariance) and e ~ N(0, noise).

    shrinkage: the weight, in subjects, that a stationary covariance had in the fit.
    """

    mean: Callable[[Floats], Floats]
    basis: Callable[[Floats], Floats]
    covariance: Floats
    noise: float
    shrinkage: float | None = None

    @property
    def root(self) -> Floats:
        return compute_matrix_root(self.covariance)


@dataclass(frozen=True, eq=False)
class Posterior:
    """deviation (from the mean) and variance are subjects by points; the rest, one per visit."""

    deviation: Floats
    variance: Floats
    centred: Floats
    heldout_errors: Floats


def compute_posterior(model: MixedModel, visits: Visits, grid: Floats) -> Posterior:
    """Return each curve's conditional mean and variance on the grid, given the subject's visits.

    With c_i = L a_i, L L' the covariance, and B_i the basis times L at the visits, a_i has
    variance C_i = (I + B_i'B_i / noise)^-1 and mean C_i B_i' r_i / noise. A visit's
    leave-one-out error is its residual over 1 - b'C_i b / noise.
    """
    root = model.root
    on_grid = model.basis(grid) @ root
    squares = (on_grid[:, :, None] * on_grid[:, None, :]).reshape(len(grid), -1)
    deviation, variance = np.empty((2, len(visits), len(grid)))
    centred, errors = np.empty((2, len(visits.times)))
    for subjects, rows in visits.iter_blocks():
        times = visits.times[rows.ravel()]
        basis = (model.basis(times) @ root).reshape(*rows.shape, len(root))
        centred[rows] = visits.values[rows] - model.mean(times).reshape(rows.shape)
        posterior_covariance = np.linalg.inv(np.eye(len(root)) + basis.mT @ basis / model.noise)
        gain = basis @ posterior_covariance / model.noise
        scores = centred[rows][:, None] @ gain
        deviation[subjects] = scores[:, 0] @ on_grid.T
        variance[subjects] = posterior_covariance.reshape(-1, root.size) @ squares.T
        residuals = centred[rows] - (basis @ scores.mT)[..., 0]
        errors[rows] = residuals / np.maximum(1 - (gain * basis).sum(2), MIN_RESIDUAL_LEVERAGE)
    return Posterior(deviation, variance.clip(min=0, out=variance), centred, errors)


def compute_matrix_root(covariance: Floats) -> Floats:
    """Return L with L L' = covariance, which may be singular."""
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(values.clip(min=0)))
