"""Wald's test of estimated effects. With one effect, it agrees with the confidence interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import fdtrc

from givenz.arrays import ROUNDING, TINY, Floats
from givenz.errors import UntestableError
from givenz.hypothesis_tests.calibration.resampling import Resampler
from givenz.hypothesis_tests.result import SampleSummary

METHOD, VIEW = "wald", "the effect"


@dataclass(frozen=True, eq=False)
class WaldTest(Resampler):
    """`observed` is an F statistic with these numerator and denominator degrees of freedom."""

    df: tuple[int, float]

    @classmethod
    def from_estimates(
        cls, summary: SampleSummary, theta: Floats, influence: Floats, df: float
    ) -> Self:
        """Test estimates (k) by Hotelling's T^2, from each unit's influence (units, k) on them.

        Estimates that the others determine, such as the last of some shares, do not count.
        """
        scale = np.linalg.norm(influence, axis=0) + TINY
        values, vectors = np.linalg.eigh((influence / scale).T @ (influence / scale))
        keep_mask = values > ROUNDING**0.5
        count = int(keep_mask.sum())
        if not count or df <= count - 1:
            raise UntestableError(
                f"Too few independent rows or clusters to test {len(theta)} effects at once."
            )
        squares = np.sum((theta / scale @ vectors[:, keep_mask]) ** 2 / values[keep_mask])
        statistic = np.array([squares * (df - count + 1) / (df * count)])
        return cls(METHOD, summary, {VIEW: 1.0}, statistic, (count, df - count + 1))

    @property
    def exact_pvalue(self) -> float:
        return max(float(fdtrc(*self.df, self.observed[0])), TINY)

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.f(*self.df, (size, 1))

    def standardize(self, statistics: Floats) -> Floats:
        return np.cbrt(statistics)
