"""Two labels, on the log odds scale."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit
lazy from statsmodels.genmod import families
lazy from statsmodels.genmod.generalized_linear_model import GLM

from givenz.arrays import Floats, Mask
from givenz.families.base import MIN_RELATIVE_VARIANCE, Derivatives, ScalarFamily, WorkingResponse
from givenz.families.conditional_logistic import ConditionalLogistic
from givenz.families.strata import Strata


class Binomial(ScalarFamily):
    """`values` are 1 for an event and 0 otherwise."""

    measure = "odds_ratio"
    quantity = "risk"
    baseline_name = "logistic"
    has_fixed_dispersion = True
    has_risk_difference = True
    needs_conditioning = True

    def count_informative(self, rows: Mask | slice = slice(None)) -> int:
        return int(min(self.values[rows].sum(), (1 - self.values[rows]).sum()))

    def get_test_family(self, points: Floats, has_controls: bool) -> Binomial | None:
        # The coordinates choose the event, so that the labels cannot affect a p-value.
        return replace(self, values=1.0 * (points[0] > 0)) if has_controls else None

    def stratify(self, strata: Strata) -> ConditionalLogistic:
        return ConditionalLogistic(self.values, self.weights, strata, label=self.label)

    def build_working_response(self, predictor: Floats | None = None) -> WorkingResponse:
        rate = float(self.values.mean())
        predictor = np.full(len(self.values), logit(rate)) if predictor is None else predictor
        probability, variance = self.invert_link(predictor)
        variance = np.maximum(variance, MIN_RELATIVE_VARIANCE * rate * (1 - rate))
        targets = predictor + (self.values - probability) / variance
        return WorkingResponse(targets[None], variance, 1, predictor)

    def predict_risks(self, predictor: Floats) -> Floats:
        return self.invert_link(predictor[0])[0]

    def compute_derivatives(self, predictor: Floats) -> Derivatives:
        probability, variance = self.invert_link(predictor)
        log_likelihood = self.weights @ (self.values * predictor - np.logaddexp(0, predictor))
        gradient = self.weights * (self.values - probability)
        return Derivatives(predictor, float(log_likelihood), gradient, self.weights * variance)

    def invert_link(self, predictor: Floats) -> tuple[Floats, Floats]:
        probability = expit(predictor)
        return probability, probability * (1 - probability)

    def fit_baseline(self, columns: Floats) -> Any:
        return GLM(self.values, columns, families.Binomial(), var_weights=self.weights).fit()
