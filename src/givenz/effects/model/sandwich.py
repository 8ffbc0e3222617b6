"""Sandwich variances over the design's independent units, with small-sample corrections."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from givenz.arrays import TINY, Floats
from givenz.dataset.design import MAX_UNITS, ResamplingUnits
from givenz.effects.model.penalized import Profile
from givenz.families.base import Derivatives
from givenz.hypothesis_tests.result import compute_t_quantile

# Heuristic lower bound on 1 - leverage. A unit below it, such as a level of one row, uses the
# pooled variance in place of its own score.
MIN_RETAINED = 0.02


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The errors of k estimates.

    influence: shape (units, k), each unit's contribution. df: each variance's degrees of freedom.
    pooled: the variances for independent rows of equal dispersion.
    """

    influence: Floats
    df: Floats
    pooled: Floats

    @cached_property
    def variances(self) -> Floats:
        return np.asarray((self.influence**2).sum(axis=0))

    @property
    def margins(self) -> Floats:
        """The half-widths of the estimates' confidence intervals."""
        return compute_t_quantile(self.df) * np.sqrt(self.variances)

    def compute_error(self, gradient: Floats, other: Floats | float = 0.0) -> tuple[float, float]:
        """Return the standard error and the margin of a function of the estimates.

        other: each unit's influence on the function through anything but the estimates.
        """
        parts = np.r_[gradient**2 * self.variances, np.sum(other**2)] + TINY
        df = parts.sum() / (parts @ (1 / np.r_[self.df, len(self.influence) - 1]))
        error = float(np.linalg.norm(self.influence @ gradient + other))
        return error, float(compute_t_quantile(df) * error)


def compute_sandwich(
    weights: Floats,
    derivatives: Derivatives,
    profile: Profile,
    units: ResamplingUnits,
    is_approximate: bool = False,
) -> Sandwich:
    """Return the sandwich for estimates whose errors are weights (k, n) times the gradient.

    Each unit's score is divided by the root of the fraction of its variance that the fit retains,
    which for single rows is HC2. The degrees of freedom are Bell and McCaffrey's (2002). With
    `is_approximate` or many rows, they omit the covariances between single rows.
    """
    weighted = weights * derivatives.weights
    variances = units.sum(weights * weighted) + TINY
    overlap = np.zeros(len(weights))
    # A stratum that lies within one unit costs that unit's score nothing.
    nested, crossed = profile.ridge.matrix.absorbed_leverage
    if (is_approximate or units.count > MAX_UNITS) and units.count == weights.shape[1]:
        retained = 1 - profile.leverage[:, None]
    elif units.count > MAX_UNITS:
        # Each of so many units loses little, so the rows' own leverages suffice.
        leverage = (profile.leverage - nested) / np.maximum(1 - nested, MIN_RETAINED)
        lost = weighted**2 / (profile.ridge.derivatives.weights + TINY) * leverage
        retained = 1 - units.sum(lost) / variances
    else:
        retained = np.empty(variances.shape)
        for k, (feature, by_unit) in enumerate(zip(weighted, variances.T, strict=True)):
            retained[:, k], overlap[k] = _compute_unit_leverage(feature, by_unit, profile, units)
        retained -= units.sum(weights * weighted * crossed) / variances
    dispersion, total = estimate_dispersion(derivatives, profile), variances.sum(axis=0)
    scores = units.sum(derivatives.compute_scores(weights))
    scores /= np.sqrt(np.maximum(retained, MIN_RETAINED))
    df = 1 / (((variances / total) ** 2).sum(axis=0) + overlap)
    influence = np.where(retained < MIN_RETAINED, np.sqrt(dispersion * variances), scores)
    return Sandwich(influence, np.maximum(df, 1), dispersion * total)


def estimate_dispersion(derivatives: Derivatives, profile: Profile) -> float:
    """Return the gradient's sum of squares, over its expectation for unit dispersion."""
    expected = derivatives.weights @ np.maximum(1 - profile.leverage, MIN_RETAINED)
    return float(derivatives.gradient @ derivatives.gradient / (expected + TINY))


def _compute_unit_leverage(
    weighted: Floats, variances: Floats, profile: Profile, units: ResamplingUnits
) -> tuple[Floats, float]:
    """Return the fraction of each unit's variance that the fit retains, and the sum of the squared
    covariances that it induces between units, relative to the squared total variance.
    """
    ridge = profile.ridge
    controls = np.zeros((units.count, ridge.matrix.size))
    for rows, block in ridge.matrix.iter_blocks():
        present, codes = np.unique(units.codes[rows], return_inverse=True)
        controls[present] += ResamplingUnits(codes).sum(block * weighted[rows])
    terms = units.sum(profile.residuals * weighted)
    removed = controls @ ridge.removal_form @ controls.T + terms @ profile.leverage_form @ terms.T
    retained = 1 - removed.diagonal() / variances
    np.fill_diagonal(removed, 0)
    factors = (retained >= MIN_RETAINED) / np.maximum(retained, MIN_RETAINED)
    return retained, float(factors @ (removed / variances.sum()) ** 2 @ factors)
