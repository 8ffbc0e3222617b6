"""Regression standardization: the model's mean response over all rows, with X set to one value.

The error has two parts: that of the coefficients, by the delta method, and that of the overall
mean, which carries the sampling of the controls.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from givenz.arrays import Floats
from givenz.effects.model.orthogonal import Estimate
from givenz.effects.model.separation import ProfileLikelihoodBound
from givenz.results.description import Interval


class AdjustedMean(NamedTuple):
    """A mean, its gradient in theta, and each unit's influence on it through the overall mean."""

    value: float
    gradient: Floats
    influence: Floats


@dataclass(frozen=True, eq=False)
class Standardizer:
    """bounds: the fits at the separated terms' finite limits, which every interval must reach."""

    estimate: Estimate
    bounds: tuple[ProfileLikelihoodBound, ...] = ()

    def compute_means(self, settings: list[Floats], time: float = 0.0) -> list[Interval]:
        """Return the mean with the terms set to each (k, 1); for survival, that at `time`."""
        family, intervals = self.estimate.model.family, []
        for setting, mean in zip(settings, self._standardize(settings, time), strict=True):
            _, margin = self.estimate.sandwich.compute_error(mean.gradient, mean.influence)
            limits = family.compute_mean_bounds(mean.value, margin)
            limits = np.r_[limits, self._evaluate_at_bounds(setting, time)]
            values = family.restore_units(np.array([mean.value, limits.min(), limits.max()]))
            intervals.append(Interval(*map(float, values)))
        return intervals

    def compute_difference(self, upper: Floats, lower: Floats) -> Floats:
        """Return the difference of the means at two settings, its limits and its standard error."""
        a, b = self._standardize([upper, lower])
        value, gradient = a.value - b.value, a.gradient - b.gradient
        error, margin = self.estimate.sandwich.compute_error(gradient, a.influence - b.influence)
        # Newcombe's rule combines the distance to a separated level's limit with the other errors.
        shifts = np.r_[0, self._evaluate_at_bounds(upper) - self._evaluate_at_bounds(lower) - value]
        below, above = np.hypot(margin, [shifts.min(), shifts.max()])
        return np.array([value, value - below, value + above, error])

    def _standardize(self, settings: list[Floats], time: float = 0.0) -> list[AdjustedMean]:
        estimate, profile, means = self.estimate, self.estimate.profile, []
        predictor = estimate.derivatives.predictor
        invert_link, weights, influence = estimate.model.family.build_average(predictor, time)
        influence = estimate.model.units.sum(influence[None])[:, 0]
        observed_slopes = invert_link(predictor)[1] * weights
        for change in (setting - profile.terms for setting in settings):
            values, slopes = invert_link(predictor + estimate.theta @ change)
            slopes = slopes * weights
            # The derivative of this mean in the overall mean.
            ratio = float(slopes.sum() / (observed_slopes.sum() or 1))
            gradient = change @ slopes + profile.residuals @ (slopes - ratio * observed_slopes)
            means.append(AdjustedMean(float(weights @ values), gradient, ratio * influence))
        return means

    def _evaluate_at_bounds(self, setting: Floats, time: float = 0.0) -> Floats:
        means = []
        for bound in self.bounds:
            invert_link, weights, _ = self.estimate.model.family.build_average(
                bound.predictor, time
            )
            change = bound.theta @ (setting - self.estimate.profile.terms)
            means.append(weights @ invert_link(bound.predictor + change)[0])
        return np.array(means)
