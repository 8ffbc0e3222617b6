"""Least squares: a number, its logarithm, or the indicator of one label."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
lazy from statsmodels.regression.linear_model import WLS

from givenz.arrays import Floats, Mask, Scaled
from givenz.families.base import Derivatives, ScalarFamily, WorkingResponse, clip_log
from givenz.families.strata import Strata
lazy from givenz.results.description import Measure, Quantity


@dataclass(frozen=True, eq=False)
class Gaussian(ScalarFamily):
    """eta is the mean of `values`. The response is mean + scale * values."""

    mean: float = 0.0
    strata: Strata | None = None

    measure: ClassVar[Measure] = "difference"
    quantity: ClassVar[Quantity] = "mean"
    baseline_name = "linear"
    is_linear = True

    @classmethod
    def from_values(cls, values: Floats, weights: Floats, label: str | None = None) -> Self:
        scaled = Scaled.from_features(values)
        return cls(scaled.values, weights, scaled.mean[0], label=label, scale=scaled.scale)

    def count_informative(self, rows: Mask | slice = slice(None)) -> int:
        return len(self.values[rows])

    def stratify(self, strata: Strata) -> Self:
        return replace(self, strata=strata)

    def build_working_response(self, predictor: Floats | None = None) -> WorkingResponse:
        return WorkingResponse(self.values[None])

    def compute_derivatives(self, predictor: Floats) -> Derivatives:
        residuals = self.values - predictor
        if self.strata is not None:
            residuals = self.strata.demean(residuals[None], self.weights)[0]
            predictor = self.values - residuals
        gradient = self.weights * residuals
        return Derivatives(predictor, -float(gradient @ residuals) / 2, gradient, self.weights)

    def invert_link(self, predictor: Floats) -> tuple[Floats, Floats]:
        return predictor, np.ones(len(predictor))

    def compute_mean_bounds(self, mean: float, margin: float) -> Floats:
        return np.array([mean - margin, mean + margin])

    def restore_units(self, means: Floats) -> Floats:
        return self.mean + self.scale * means

    def fit_baseline(self, columns: Floats) -> Any:
        return WLS(self.values, columns, self.weights).fit()


class LogGaussian(Gaussian):
    """Natural logarithms, whose effects are stated as ratios of geometric means."""

    measure = "ratio"
    quantity = "geometric mean"

    def restore_units(self, means: Floats) -> Floats:
        return np.exp(clip_log(super().restore_units(means)))


class LinearProbability(Gaussian):
    """The indicator of one of three or more labels."""

    measure = "risk_difference"
    quantity = "risk"

    def restore_units(self, means: Floats) -> Floats:
        return super().restore_units(means).clip(0, 1)
