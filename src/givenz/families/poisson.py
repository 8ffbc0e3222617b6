"""Counts, on the log rate scale. Nothing relies on the variance equalling the mean."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from statsmodels.genmod import families
lazy from statsmodels.genmod.generalized_linear_model import GLM

from givenz.arrays import ROUNDING, TINY, Floats
from givenz.errors import reject_rows
from givenz.families.base import (
    MIN_RELATIVE_VARIANCE,
    Average,
    Derivatives,
    ScalarFamily,
    WorkingResponse,
    clip_log,
)
from givenz.families.strata import Strata

# Numerical: iterative proportional fitting stops when no log mean changes by more than this.
FITTING_TOLERANCE, MAX_FITTING_STEPS = 1e-7, 200


@dataclass(frozen=True, eq=False)
class Poisson(ScalarFamily):
    """`values` are counts. dispersion: 1 for a survival time's events; None to estimate it."""

    exposure: Floats
    dispersion: float | None = None
    strata: Strata | None = None

    measure = "rate_ratio"
    quantity = "rate"
    baseline_name = "Poisson"

    @property
    def event_count(self) -> int:
        return round(self.values.sum())

    @property
    def has_unequal_exposure(self) -> bool:
        return bool(np.ptp(self.exposure) > 0)

    def validate(self, name: str) -> None:
        reject_rows(
            (self.values < 0) | (self.values % 1 > 0),
            name,
            "with `exposure`, the response is a count, but it is negative or not whole in {count}"
            " of the rows. Use the count itself, not the rate.",
        )
        reject_rows(
            (self.values > 0) & (self.exposure == 0),
            "exposure",
            "the `exposure` is zero in {count} of the rows that have events. Correct it, or leave"
            " those rows out with `where`.",
        )

    def get_test_family(self, points: Floats, has_controls: bool) -> Poisson | None:
        return self if self.has_unequal_exposure else None

    def stratify(self, strata: Strata) -> Poisson:
        return replace(self, strata=strata)

    def build_working_response(self, predictor: Floats | None = None) -> WorkingResponse:
        rate = float(self.values.sum(dtype=float) / self.exposure.sum())
        if predictor is None:
            predictor = np.broadcast_to(np.log(rate), len(self.values))
        predictor = self._add_intercepts(predictor)
        mean = np.exp(predictor) * self.exposure
        variance = MIN_RELATIVE_VARIANCE * rate * self.exposure
        np.maximum(mean, variance, out=variance)
        # A row that is censored before the first event has neither exposure nor an event.
        variance += ROUNDING * rate * self.exposure.mean()
        targets = np.subtract(self.values, mean, mean) / variance + predictor
        return WorkingResponse(targets[None], variance, self.dispersion, predictor)

    def compute_derivatives(self, predictor: Floats) -> Derivatives:
        predictor = self._add_intercepts(predictor)
        mean = self.exposure * np.exp(logs := clip_log(predictor))
        log_likelihood = float(self.weights @ (self.values * logs - mean))
        gradient = self.weights * (self.values - mean)
        return Derivatives(predictor, log_likelihood, gradient, self.weights * mean)

    def invert_link(self, predictor: Floats) -> tuple[Floats, Floats]:
        rate = np.exp(clip_log(predictor))
        return rate, rate

    def build_average(self, predictor: Floats, time: float) -> Average:
        weights = self.weights / (self.weights @ self.exposure)
        influence = weights * (self.values - weights @ self.values * self.exposure)
        return Average(self.invert_link, weights * self.exposure, influence)

    def compute_mean_bounds(self, mean: float, margin: float) -> Floats:
        return mean * np.exp(clip_log(np.array([-margin, margin]) / (mean + TINY)))

    def fit_baseline(self, columns: Floats) -> Any:
        options = {"exposure": self.exposure, "var_weights": self.weights}
        return GLM(self.values, columns, families.Poisson(), **options).fit()

    def _add_intercepts(self, predictor: Floats) -> Floats:
        """Shift eta until each stratum's expected count is its observed one."""
        factors = self.strata.factors if self.strata else ()
        for _ in range(MAX_FITTING_STEPS if len(factors) > 1 else len(factors)):
            for codes in factors:
                expected = self.weights * self.exposure * np.exp(clip_log(predictor))
                observed = np.bincount(codes, self.weights * self.values)
                shifts = np.log((observed + ROUNDING) / (np.bincount(codes, expected) + TINY))
                predictor = predictor + shifts[codes]
            if abs(shifts[observed > 0]).max() < FITTING_TOLERANCE:
                break
        return predictor
