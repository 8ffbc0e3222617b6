"""The response's residuals, with what the score statistics need to know about them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from givenz.arrays import ROUNDING, TINY, Floats, sum_squares
from givenz.dataset.design import MAX_UNITS, ResamplingUnits, SamplingDesign
from givenz.nuisance.fitting import Fit
from givenz.nuisance.smoother.gls import WhiteningTransform
from givenz.nuisance.smoother.ridge import Smoother

# Tuned on the designs. Flipping residuals that still hold the effect is conservative already, so
# the correction for whole units' leverage gets only this weight.
UNIT_LEVERAGE_WEIGHT = 0.5
# Noise levels are compared by this low power of the squared residual, which is robust to outliers.
ROBUST_POWER = 0.15


class EpisodeFit(NamedTuple):
    """A second fit, on episodes of the rows, aggregated to the rows.

    sums: shape (m, n), each row's weighted sum of the fit's m functions.
    shifts: shape (units, m). The fit lowers the scores of features F by shifts (sums F').
    retained: the fraction of the noise variance that this fit leaves.
    """

    sums: Floats
    shifts: Floats
    retained: float


@dataclass(frozen=True, eq=False)
class Residuals:
    """values (q, n): the working response less its fit, times the root of each row's weight.

    smoother: Py. whitening: what would whiten the values. dispersion: their variance, if known.
    """

    values: Floats
    smoother: Smoother
    design: SamplingDesign
    whitening: WhiteningTransform | None
    dispersion: float | None
    episode_fit: EpisodeFit | None = None

    @classmethod
    def from_fit(cls, fit: Fit, smoother: Smoother) -> Residuals:
        values = smoother.gls.scale(smoother.residuals(fit.working.targets))
        return cls(values, smoother, fit.design, fit.smoother.gls.whitening, fit.dispersion)

    def residualize(self, features: Floats, overwrite: bool = False) -> Floats:
        """Apply Py to the features, and put them on the scale of `values`."""
        features = self.smoother.residuals(features, overwrite)
        if (root := self.smoother.gls.root) is not None:
            features *= root.astype(features.dtype, copy=False)
        return features

    def compute_totals(self, features: Floats, overwrite: bool = False) -> tuple[Floats, Floats]:
        """Return the residualized features, and the total scores (k, q) of the features."""
        totals = features @ self.weighted.T.astype(features.dtype, copy=False)
        residualized = self.residualize(features, overwrite)
        if self.episode_fit is not None:
            # That fit leaves the values not quite orthogonal to the first fit's functions.
            totals = residualized @ self.values.T.astype(residualized.dtype, copy=False)
        return residualized, totals.astype(float)

    def compute_unit_scores(self, residualized: Floats) -> Floats:
        """Return each unit's leverage-corrected part of the total scores: shape (units, k q)."""
        corrected = self.corrected.astype(residualized.dtype, copy=False)
        scores = self.units.sum_products(residualized, corrected)
        if (fit := self.episode_fit) is None:
            return scores
        # With episodes, the rows of a unit share one correction.
        std = self.units.sum(self.relative_std[None]) / self.units.sizes[:, None]
        fitted = fit.shifts @ (fit.sums @ residualized.T) / std
        return np.asarray((scores - fitted) / np.sqrt(fit.retained))

    @property
    def units(self) -> ResamplingUnits:
        return self.design.flip_units

    @cached_property
    def relative_std(self) -> Floats:
        """Each residual's standard deviation, relative to its row's noise."""
        smoother, units, variances = self.smoother, self.units, self.smoother.residual_variances
        if self.whitening is None or self.design.independent_units.count > MAX_UNITS:
            return np.sqrt(variances)
        # The fit removes more of the noise that a unit's rows share than of any single row's.
        weights = smoother.gls.apply_precision(np.ones((1, len(variances))))
        cross = np.hstack([units.sum(run * weights) for run in smoother.matrix.runs])
        removed = np.sum((cross @ smoother.removal_factor.T) ** 2, axis=1)
        retained = np.maximum(1 - removed / units.sum(weights)[:, 0], ROUNDING)[units.codes]
        sums = units.sum(self.values)
        shared = np.clip(1 - np.vdot(self.values, self.values) / (np.vdot(sums, sums) + TINY), 0, 1)
        weight = UNIT_LEVERAGE_WEIGHT * shared
        return np.asarray(np.sqrt((1 - weight) * variances + weight * retained))

    @cached_property
    def corrected(self) -> Floats:
        """The values, scaled up to the variance that the noise had before the fit."""
        return self.values / self.relative_std

    @cached_property
    def noise_levels(self) -> tuple[Floats, float]:
        """Each row's squared noise to the ROBUST_POWER, and two rows' mean squared product."""
        white = self.corrected if self.whitening is None else self.whitening.apply(self.corrected)
        n, covariance, squares = self.design.n, white @ white.T, sum_squares(white)
        products = np.vdot(covariance, covariance) - squares @ squares
        return squares**ROBUST_POWER, float(products) / (n * (n - 1))

    @cached_property
    def skewness(self) -> float:
        """Groeneveld and Meeden's skewness, from 0 to 1, as a root mean square over the targets."""
        deviations = self.corrected - np.median(self.corrected, axis=1, keepdims=True)
        signed, absolute = (np.linalg.norm(v.sum(axis=1)) for v in (deviations, abs(deviations)))
        return float(signed / (absolute + TINY))

    @property
    def unweighted(self) -> Floats:
        root = self.smoother.gls.root
        return self.values if root is None else self.values / root

    @property
    def weighted(self) -> Floats:
        """The residuals times the row weights: what a feature multiplies in a score."""
        return self.smoother.gls.scale(self.values)
