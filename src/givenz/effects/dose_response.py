"""A numeric predictor's effect as a natural cubic spline, and the test of its linearity."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from givenz.arrays import Floats, Ints, Scaled, center
from givenz.effects.contrasts import Contrasts, build_effect
from givenz.effects.model.orthogonal import Estimate
from givenz.effects.quantiles import round_quantiles
from givenz.effects.standardization import Standardizer
from givenz.results.description import Bend, Interval

# Harrell's (2015) quantiles for 3, 5 and 7 knots, by the smallest effective size that gets them.
KNOT_QUANTILES = {
    0: np.linspace(0.1, 0.9, 3),
    100: np.linspace(0.05, 0.95, 5),
    1_000: np.linspace(0.025, 0.975, 7),
}
# Heuristic: the nonlinear terms that are tested. More would cost power.
TESTED_TERMS = 3
# Numerical: the significant digits that survive scaling.
DIGITS = 13
INNER_QUANTILES, OUTER_QUANTILES = (0.1, 0.5, 0.9), (0, 0.5, 1)


@dataclass(frozen=True, eq=False)
class DoseResponse:
    """linear: the fit of a linear term in `number`."""

    linear: Contrasts
    number: Scaled
    clusters: Ints | None

    @cached_property
    def knots(self) -> Floats:
        values, size = self.number.values, self.linear.family.count_informative()
        quantiles = KNOT_QUANTILES[max(k for k in KNOT_QUANTILES if k <= size)]
        knots = np.unique(np.quantile(values, quantiles, method="inverted_cdf"))
        # Ties, such as many zeros, can hold most of the quantiles.
        return knots if len(knots) > 2 else np.quantile(np.unique(values), KNOT_QUANTILES[0])

    @cached_property
    def estimate(self) -> Estimate:
        """The spline's fit, or the linear one if the data do not identify the spline."""
        linear = self.linear.estimate
        if linear.separated.any() or len(np.unique(self.number.values)) < len(self.knots):
            return linear
        spline = linear.model.estimate(self._terms)
        return linear if spline.separated.any() else spline

    @property
    def standardizer(self) -> Standardizer:
        is_linear = self.estimate is self.linear.estimate
        return self.linear.standardizer if is_linear else Standardizer(self.estimate)

    def round_quantiles(self, quantiles: tuple[float, ...]) -> Floats:
        """Return round values of X near these quantiles, in its original units."""
        values = self.number.mean + self.number.scale * self.number.values
        # Scaling leaves noise in the last digits, by which a tied 0 would differ from a round 0.
        values[abs(values) < 10.0**-DIGITS * self.number.scale] = 0
        values = np.exp(values) if self.linear.terms.logged else values
        rounded = round_quantiles(values, quantiles, self.clusters)
        return np.array([float(f"{value:.{DIGITS}g}") for value in rounded])

    def encode(self, values: Floats) -> list[Floats]:
        """Return the terms (k, 1) at each of these values of X, given in its original units."""
        values = np.log(values) if self.linear.terms.logged else values
        scaled = (values - self.number.mean) / self.number.scale
        terms = self._rotation @ build_natural_splines(scaled, self.knots)
        return list(terms[: len(self.estimate.theta)].T[:, :, None])

    @property
    def nonlinear_terms(self) -> Floats:
        """The terms by which linearity is tested."""
        return self._terms[1 : 1 + TESTED_TERMS]

    def describe_bend(self, pvalue: float) -> Bend | None:
        if self.linear.bounds or not (bend := self._build_bend(pvalue, INNER_QUANTILES)):
            return None
        # A long tail can pull the average slope beyond both, and must then be part of one.
        low, high = sorted((bend.below.estimate, bend.above.estimate))
        if low <= self.linear.effects[0].estimate <= high:
            return bend
        return self._build_bend(pvalue, OUTER_QUANTILES) or bend

    def _build_bend(self, pvalue: float, quantiles: tuple[float, ...]) -> Bend | None:
        low, middle, high = self.round_quantiles(quantiles).tolist()
        if not low < middle < high:
            low, high = self.round_quantiles((0, 1)).tolist()
            middle = middle if low < middle < high else low / 2 + high / 2
        if not low < middle < high:
            return None
        changes = np.diff(self.encode(np.array([low, middle, high])), axis=0)[:, :, 0]
        below, above = (self._estimate_slope(change / change[0]) for change in changes)
        return Bend(pvalue, (low, middle, high), below, above, self.linear.family.label)

    def _estimate_slope(self, gradient: Floats) -> Interval:
        error, margin = self.estimate.sandwich.compute_error(gradient)
        theta = float(gradient @ self.estimate.theta)
        effect = build_effect(self.linear.family, self.linear.terms, 0, theta, margin, error)
        return Interval(effect.estimate, effect.low, effect.high)

    @cached_property
    def _terms(self) -> Floats:
        return np.asarray(self._rotation @ build_natural_splines(self.number.values, self.knots))

    @cached_property
    def _rotation(self) -> Floats:
        """Orthonormalizes the splines in order: linear, then one turning point, then two."""
        splines = center(build_natural_splines(self.number.values, self.knots))
        upper = np.asarray(np.linalg.qr(splines.T / np.sqrt(splines.shape[1]), mode="r"))
        return np.asarray(np.linalg.pinv(upper.T * np.sign(upper.diagonal())))


def build_natural_splines(values: Floats, knots: Floats) -> Floats:
    """Return the values, and cubics that are linear beyond the outer knots: (knots - 1, n).

    Equations 5.4 and 5.5 of Hastie, Tibshirani and Friedman (2009).
    """
    cubes = np.maximum(values - knots[:, None], 0) ** 3
    differences = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    return np.vstack([values, differences[:-1] - differences[-1]])
