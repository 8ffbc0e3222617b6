"""Two labels in small strata, by the likelihood given each stratum's number of events."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from givenz.arrays import ROUNDING, TINY, Floats, Mask
from givenz.families.base import MIN_RELATIVE_VARIANCE, Derivatives, ScalarFamily, WorkingResponse
from givenz.families.strata import Strata

# Derived: the characteristic function of a stratum's event count is summed over this many
# frequencies, with a period of PERIOD_STD standard deviations. That is exact up to 16 rows, and
# within 1e-9 beyond.
FREQUENCY_COUNT, PERIOD_STD = 8, 7
# Numerical: the intercepts only keep the observed count's probability from underflowing.
MAX_STEPS, MAX_STEP, COUNT_TOLERANCE, MAX_LOGIT = 50, 2.0, 0.05, 40.0


@dataclass(frozen=True, eq=False)
class ConditionalLogistic(ScalarFamily):
    """`values` are 1 for an event. A stratum's rows share their mean sampling weight."""

    strata: Strata

    measure = "odds_ratio"
    quantity = "risk"
    baseline_name = "conditional logistic"
    has_fixed_dispersion = True
    has_adjusted_means = False

    def count_informative(self, rows: Mask | slice = slice(None)) -> int:
        events = self.values[rows][self._informative_mask[rows] > 0]
        return int(min(events.sum(), len(events) - events.sum()))

    def build_working_response(self, predictor: Floats | None = None) -> WorkingResponse:
        predictor = np.zeros(len(self.values)) if predictor is None else predictor
        probability, _ = self._compute_probabilities(predictor)
        floor = MIN_RELATIVE_VARIANCE * self._null_information + ROUNDING
        precision = np.maximum(self._compute_information(probability), floor)
        targets = predictor + (self.values - probability) / precision
        return WorkingResponse(targets[None], precision, 1, predictor)

    def compute_derivatives(self, predictor: Floats) -> Derivatives:
        probability, log_likelihoods = self._compute_probabilities(predictor)
        by_stratum = np.bincount(self.strata.codes, self.weights) / self._sizes
        weights = by_stratum[self.strata.codes]
        return Derivatives(
            predictor,
            float(by_stratum @ log_likelihoods),
            weights * (self.values - probability),
            weights * self._compute_information(probability),
        )

    def _compute_probabilities(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Return each row's probability given its stratum's count, and each log likelihood."""
        codes, logits = self.strata.codes, self._add_intercepts(predictor)
        p, q = expit(logits), expit(-logits)
        std = np.sqrt(np.bincount(codes, p * q))
        step = 2 * np.pi / np.maximum(2 * FREQUENCY_COUNT + 1, PERIOD_STD * std)
        total, joint = np.ones(len(step)), p.copy()
        for angle in np.arange(1, FREQUENCY_COUNT + 1)[:, None] * step:
            event = p * np.exp(1j * angle)[codes]
            factor = q + event
            phase = np.bincount(codes, np.angle(factor)) - angle * self._event_counts
            product = np.exp(np.bincount(codes, np.log(abs(factor))) + 1j * phase)
            total += 2 * product.real
            joint += 2 * (product[codes] * event / factor).real
        observed = np.bincount(codes, self.values * logits - np.logaddexp(0, logits))
        log_likelihoods = observed - np.log(total * step / (2 * np.pi))
        probability = np.where(self._informative_mask, joint / total[codes], self.values)
        return probability.clip(0, 1), log_likelihoods

    def _add_intercepts(self, predictor: Floats) -> Floats:
        """Shift each stratum's logits until it expects about its number of events."""
        codes, counts = self.strata.codes, self._event_counts
        logits = self.strata.demean(predictor[None], None)[0] * self._informative_mask
        logits = logits.clip(-MAX_LOGIT, MAX_LOGIT)
        logits += logit((counts / self._sizes).clip(ROUNDING, 1 - ROUNDING))[codes]
        for _ in range(MAX_STEPS):
            p = expit(logits)
            if abs(shortfall := counts - np.bincount(codes, p)).max() < COUNT_TOLERANCE:
                break
            step = shortfall / (np.bincount(codes, p * (1 - p)) + COUNT_TOLERANCE)
            logits += step.clip(-MAX_STEP, MAX_STEP)[codes]
        return np.asarray(logits)

    def _compute_information(self, probability: Floats) -> Floats:
        """Return d such that a stratum's covariance is diag(d) - d d' / sum(d).

        That is exact for one case or one control. Otherwise it is Hájek's (1964) approximation,
        scaled to the exact trace.
        """
        counts, sizes = self._event_counts[self.strata.codes], self._sizes[self.strata.codes]
        variance = probability * (1 - probability)
        total = self.strata.sum(variance) + TINY
        scaled = variance * total / (total - self.strata.sum(variance**2) / total + TINY)
        return np.select([counts == 1, counts == sizes - 1], [probability, 1 - probability], scaled)

    @cached_property
    def _null_information(self) -> Floats:
        return self._compute_information((self._event_counts / self._sizes)[self.strata.codes])

    @cached_property
    def _informative_mask(self) -> Floats:
        return np.asarray(1.0 * (self._event_counts % self._sizes > 0)[self.strata.codes])

    @cached_property
    def _event_counts(self) -> Floats:
        return np.bincount(self.strata.codes, self.values).astype(float)

    @cached_property
    def _sizes(self) -> Floats:
        return np.bincount(self.strata.codes).astype(float)
