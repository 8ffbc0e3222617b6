"""The input of every term search, and the score tests by which it judges candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from givenz.arrays import DECIMALS, ROUNDING, TINY, Floats, Ints, Mask, cap_feature_count, center
from givenz.nuisance.controls import Controls
from givenz.nuisance.features.coordinates import compute_pc_scores
from givenz.nuisance.smoother.axes import PROBE_COUNT, Axis
from givenz.nuisance.smoother.basis import SmoothTerm, TermKind
from givenz.nuisance.smoother.ridge import Smoother

# Resource caps: the axes that are searched, and the axes whose products are all scored.
MAX_SEARCHED_AXES, MAX_PAIRED_AXES = 16, 500
# Residuals are winsorized at this many standard deviations, or the searches would fit outliers.
CLIP_STD = 3.0
# Chosen for speed: a direction is searched if its size is this fraction of the first one's.
MIN_RELATIVE_STD = 1 / 3
# Derived: if both sides miss a gain of sqrt(n) / BIAS_DIVISOR, the test's z score moves by
# 1 / BIAS_DIVISOR.
BIAS_DIVISOR = 30


@dataclass(frozen=True, eq=False)
class SelectionContext:
    """A smoother's residuals of targets (q, n), and the axes along which to search them.

    threshold_offset: lowers an interaction's threshold at 100 rows, and fades as 1 / n.
    """

    controls: Controls
    smoother: Smoother
    targets: Floats
    threshold_offset: float = 0

    @property
    def n(self) -> int:
        return self.smoother.basis.n

    @cached_property
    def residuals(self) -> Floats:
        return self.smoother.matrix.subtract(self.targets, self._coefficients)

    @cached_property
    def main_target(self) -> Floats:
        """The targets' first principal component."""
        return np.asarray(self._main_direction @ self.targets)

    @cached_property
    def main_scores(self) -> Floats:
        """Each row's standardized contribution to a score test for `main_target`."""
        gls, residuals = self.smoother.gls, self._main_direction @ self.residuals
        scores = gls.apply_precision(residuals[None])[0]
        df = self.smoother.degrees_of_freedom.sum() + self.smoother.matrix.absorbed_df
        variance = scores @ residuals / max(self.n - df, 1)
        return np.asarray(scores / np.sqrt(max(variance, gls.min_variance, TINY)))

    @cached_property
    def directions(self) -> Floats:
        """The residuals' main directions, scaled so that a product with a unit probe is N(0, 1)."""
        return self._normalize(self.residuals)

    @cached_property
    def additive_directions(self) -> Floats:
        """The same without the fit of the joint terms, which absorb a little of every pattern."""
        basis, matrix = self.smoother.basis, self.smoother.matrix
        is_additive = ~basis.is_kind(TermKind.JOINT)[basis.term_of_function[self.smoother.active]]
        return self._normalize(matrix.subtract(self.targets, self._coefficients * is_additive))

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """The axes to search: all, or else those with the highest `score_axes`."""
        axes, count = self.controls.axes, cap_feature_count(MAX_SEARCHED_AXES, 2 * self.n)
        if len(axes) <= count:
            return axes
        return tuple(axes[i] for i in np.argsort(-self.score_axes(axes), kind="stable")[:count])

    def score_functions(self, functions: Sequence[Floats | Mask]) -> Floats:
        """Return each function's score chi-square for entering the fit."""
        features = np.array(functions, self.smoother.working_dtype)
        variances = self.smoother.compute_score_variances(features)
        scores = np.array([self.main_scores @ function for function in functions])
        return np.asarray(scores**2 / np.maximum(variances, ROUNDING**0.5))

    def select_masks(self, name: str, masks: list[Mask], threshold: float) -> Iterator[SmoothTerm]:
        """Yield an indicator term for each set of rows whose chi-square exceeds `threshold`."""
        for mask in compress(masks, self.score_functions(masks) > threshold) if masks else ():
            yield SmoothTerm.build(name, mask[None].astype(float), key=np.flatnonzero(mask).sum())

    def score_axes(self, axes: tuple[Axis, ...]) -> Floats:
        """Return each axis's gain, alone or in a product with another."""
        directions = np.vstack([self._normalize(center(self.targets)), self.additive_directions])
        squares = np.cumsum(np.array([axis.probes @ directions.T for axis in axes]) ** 2, axis=1)
        gains = compute_gain(squares, np.arange(1.0, PROBE_COUNT + 1)[:, None]).max(axis=(1, 2))
        gains -= 2 * np.log(len(directions))
        if MAX_SEARCHED_AXES < len(axes) <= cap_feature_count(MAX_PAIRED_AXES, self.n):
            probes = np.array([axis.probes[0] for axis in axes])
            weighted = probes * self.additive_directions[0].astype(np.float32)
            products = np.triu(weighted @ probes.T, 1) ** 2
            best = np.maximum(products.max(axis=0), products.max(axis=1))
            gains = np.maximum(gains, compute_gain(best, 1) - 2 * np.log(len(axes)))
        return np.asarray(gains.round(DECIMALS))

    def compute_threshold(self, candidate_count: float, margin: float) -> float:
        """Return the gain that a term needs. With many rows, a small one is not worth its cost."""
        return max(compute_null_maximum(candidate_count) + margin, self.n**0.5 / BIAS_DIVISOR)

    @cached_property
    def _coefficients(self) -> Floats:
        return self.smoother.fit_coefficients(self.targets)

    @cached_property
    def _main_direction(self) -> Floats:
        return np.linalg.eigh(self.targets @ self.targets.T)[1][:, -1]

    def _normalize(self, residuals: Floats) -> Floats:
        gls = self.smoother.gls
        white = gls.whiten(residuals)
        shortfall = max(gls.min_variance * self.n / (np.vdot(white, white) + TINY), 1) ** 0.5
        scores = gls.scale(compute_pc_scores(white) if len(white) > 1 else white)
        std = scores.std(axis=1, keepdims=True)
        is_large = std[:, 0] >= MIN_RELATIVE_STD * std[0]
        scores = center((scores[is_large] / (std[is_large] + TINY)).clip(-CLIP_STD, CLIP_STD))
        scores /= shortfall * np.linalg.norm(scores, axis=1, keepdims=True) + TINY
        return scores


def compute_gain(squares: Floats | float, count: Floats | Ints | int) -> Floats:
    """Return the likelihood ratio statistic of a variance component on `count` unit scores."""
    ratio = np.maximum(squares / np.maximum(count, 1), 1)
    return np.asarray(count * (ratio - 1 - np.log(ratio)))


def compute_null_maximum(candidate_count: float) -> float:
    """Return the approximate largest gain among this many null candidates."""
    return float(2 * np.log(max(candidate_count, 1)))
