"""Censored times, on the log hazard scale.

The test fits Poisson counts whose exposure is Breslow's cumulative hazard. The effects maximize
Cox's partial likelihood, with Efron's rule for ties.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
lazy from statsmodels.duration.hazard_regression import PHReg

from givenz.arrays import TINY, Floats, cap_feature_count
from givenz.families.base import (
    Average,
    Derivatives,
    Episodes,
    Functions,
    ScalarFamily,
    WorkingResponse,
    clip_log,
)
from givenz.families.poisson import Poisson
from givenz.families.risk_sets import RiskSets
from givenz.families.strata import Strata
lazy from givenz.results.description import BaselineName

# Episodes: the intervals hold equal numbers of events, and at least EVENTS_PER_INTERVAL.
MAX_INTERVALS, EVENTS_PER_INTERVAL = 8, 15
# A resource cap: the information, but not the score, treats the risk sets as constant within this
# many intervals of equal event counts.
INFORMATION_INTERVALS = 24
# Numerical: an interval also ends where the cumulative hazard grows by this factor in one step.
MAX_HAZARD_RATIO = 10.0
# Chosen for speed: the information is reused until a log hazard ratio changes by this much.
MAX_PREDICTOR_CHANGE = 0.5
# A resource cap on rows times event times, to which PHReg's run time is proportional.
MAX_BASELINE_COST = 50_000_000


@dataclass(frozen=True, eq=False)
class Cox(ScalarFamily):
    """`values` are the event indicators. eta is the log hazard, up to a function of time."""

    risk_sets: RiskSets

    measure = "hazard_ratio"
    quantity = "survival"
    baseline_name: ClassVar[BaselineName] = "Cox"
    events_advice = " Check `censored`, or use fewer controls that have gaps."
    has_fixed_dispersion = True
    has_intercept = False
    needs_conditioning = True

    @property
    def event_count(self) -> int:
        return self.count_informative()

    @property
    def has_unequal_exposure(self) -> bool:
        return True

    @property
    def follow_up(self) -> Floats:
        return self.risk_sets.time

    @cached_property
    def event_weights(self) -> Floats:
        """Each event's weight in the partial likelihood: the mean over its ties."""
        return np.asarray(self.risk_sets.compute_tie_means(self.weights[None])[0])

    def get_test_family(self, points: Floats, has_controls: bool) -> Cox:
        return self

    def stratify(self, strata: Strata) -> StratifiedCox:
        risk_sets = replace(self.risk_sets, strata=strata.codes)
        # An event with no other row at risk says nothing, but would count as information.
        codes = risk_sets.distinct_times[1]
        is_alone = risk_sets.sum_at_risk(np.ones((1, len(codes))))[0] == 1
        events = self.values * ~(is_alone & (np.bincount(codes)[codes] == 1))
        return StratifiedCox(events, self.weights, replace(risk_sets, event=events))

    def build_working_response(self, predictor: Floats | None = None) -> WorkingResponse:
        predictor = np.zeros(len(self.values)) if predictor is None else predictor
        exposure = self._compute_baseline_hazard(predictor)[self.risk_sets.distinct_times[1]]
        return Poisson(self.values, self.weights, exposure, 1).build_working_response(predictor)

    def split_episodes(self, predictor: Floats) -> Episodes | None:
        event_times = self.follow_up[self.values > 0]
        count = int(np.clip(len(event_times) // EVENTS_PER_INTERVAL, 1, MAX_INTERVALS))
        levels = np.arange(1, count + 1) / count
        ends = np.unique(np.quantile(event_times, levels, method="inverted_cdf"))
        if len(ends) == 1:
            return None
        hazard = self._compute_baseline_hazard(predictor)
        times, codes = self.risk_sets.distinct_times
        edges = np.r_[0, hazard[times.searchsorted(ends)]]
        at_risk = hazard[codes, None] > edges[:-1]
        # There are several episodes to a row, so their indices use short types.
        rows = np.broadcast_to(np.arange(len(codes), dtype=np.int32)[:, None], at_risk.shape)
        intervals = np.broadcast_to(np.arange(len(ends), dtype=np.int8), at_risk.shape)[at_risk]
        rows = rows[at_risk]
        exposure = np.minimum(hazard[codes][rows], edges[1:][intervals])
        exposure -= edges[intervals]
        exposure *= np.exp(predictor)[rows]
        last = np.where(self.values, ends.searchsorted(self.follow_up), -1).astype(np.int8)
        counts = (last[rows] == intervals).astype(np.float32)
        family = Poisson(counts, np.broadcast_to(1.0, len(rows)), exposure, 1)
        return Episodes(family, rows, intervals)

    def compute_derivatives(self, predictor: Floats) -> CoxDerivatives:
        risk = self.weights * np.exp(logs := clip_log(predictor))
        at_risk = self.risk_sets.sum_at_risk(risk[None])[0]
        jumps, events = self.event_weights / at_risk, self.weights * self.values
        expected = risk * self.risk_sets.sum_over_follow_up(jumps[None])[0]
        log_likelihood = float(events @ logs - self.event_weights @ np.log(at_risk))
        return CoxDerivatives(
            predictor, log_likelihood, events - expected, expected, self, risk, at_risk, jumps
        )

    def build_average(self, predictor: Floats, time: float) -> Average:
        """Average the survival probability at `time`. The baseline's error is in the influence."""
        fit = self.compute_derivatives(predictor)
        jumps = (self.follow_up <= time) * fit.jumps
        baseline = jumps.sum()

        def invert_link(predictor: Floats) -> tuple[Floats, Floats]:
            hazard = baseline * np.exp(clip_log(predictor))
            survival = np.exp(-hazard)
            return survival, -hazard * survival

        expected = fit.risk * self.risk_sets.sum_over_follow_up((jumps / fit.at_risk)[None])[0]
        weights, (survival, slopes) = self.weights / self.weights.sum(), invert_link(predictor)
        influence = weights @ slopes * (jumps - expected) / (baseline + TINY)
        return Average(invert_link, weights, influence + weights * (survival - weights @ survival))

    def fit_baseline(self, columns: Floats) -> Any:
        return PHReg(self.follow_up, columns, self.values, ties="efron").fit()

    def describe_baseline_limit(self, is_weighted: bool, is_series: bool) -> str | None:
        if len(self.values) * len(np.unique(self.follow_up[self.values > 0])) > MAX_BASELINE_COST:
            return "the table is too large"
        if is_weighted or is_series:
            return f"statsmodels' Cox model takes no {'weights' if is_weighted else 'series'}"
        return None

    def _compute_baseline_hazard(self, predictor: Floats) -> Floats:
        risk = self.weights * np.exp(predictor)
        return self.risk_sets.compute_cumulative_hazard(risk, self.weights * self.values)


@dataclass(frozen=True, eq=False)
class CoxDerivatives(Derivatives):
    """W is not diagonal here, and `weights` holds each row's expected number of events.

    risk: the sampling weight times exp(eta). at_risk: its sum over each row's risk set.
    jumps: each event's increment of the baseline cumulative hazard.
    """

    family: Cox
    risk: Floats
    at_risk: Floats
    jumps: Floats

    def apply_information(self, features: Floats) -> Floats:
        factor, scales = self._low_rank_part
        return np.asarray(features * self.weights - (features @ factor.T * scales) @ factor)

    def has_similar_information(self, other: Derivatives) -> bool:
        # Under separation, the information vanishes while the expected events stay the same.
        is_near = np.ptp(other.predictor - self.predictor) <= MAX_PREDICTOR_CHANGE
        return bool(is_near) and super().has_similar_information(other)

    def correct_gram(self, gram: Floats, basis: Functions) -> Floats:
        factor, scales = self._low_rank_part
        cross = basis.multiply(factor)
        return np.asarray(gram - cross.T * scales @ cross)

    def compute_scores(self, features: Floats) -> Floats:
        """Return Lin and Wei's (1989) score residuals."""
        risk_sets = self.family.risk_sets
        means = risk_sets.sum_at_risk(features * self.risk) / self.at_risk
        observed = self.family.weights * risk_sets.compute_tie_means(means)
        expected = self.risk * risk_sets.sum_over_follow_up(means * self.jumps)
        return features * self.gradient - (observed - expected)

    @cached_property
    def _low_rank_part(self) -> tuple[Floats, Floats]:
        """V and c in W = diag(weights) - V' diag(c) V: the information lost to the baseline.

        V holds the rows' expected events by interval. Its last row restores the information on a
        constant, which the partial likelihood does not identify, so that W is nonsingular.
        """
        hazard = self.weights / self.risk
        count = cap_feature_count(INFORMATION_INTERVALS, 2 * len(hazard))
        inner = np.quantile(hazard[self.family.values > 0], np.arange(1, count) / count)
        # Under separation the hazard leaps between two groups. An interval across the leap would
        # hold events of both, and so give information where the partial likelihood has none.
        levels = np.unique(hazard[hazard > 0])
        leaps = levels[:-1][levels[1:] > MAX_HAZARD_RATIO * levels[:-1]][:count]
        edges = np.unique(np.r_[0, inner, leaps, hazard.max()])
        expected = self.risk * np.diff(np.minimum(hazard, edges[:, None]), axis=0)
        factor = np.vstack([expected, self.weights])
        return factor, np.r_[np.ones(len(expected)), -1] / (factor.sum(axis=1) + TINY)


class StratifiedCox(Cox):
    """Each stratum has its own baseline hazard."""

    baseline_name = "stratified Cox"
    has_adjusted_means = False

    def split_episodes(self, predictor: Floats) -> None:
        return None

    def compute_derivatives(self, predictor: Floats) -> StratifiedCoxDerivatives:
        return StratifiedCoxDerivatives(**vars(super().compute_derivatives(predictor)))


class StratifiedCoxDerivatives(CoxDerivatives):
    """W is exact, since a small stratum's risk set changes too fast for intervals."""

    def apply_information(self, features: Floats) -> Floats:
        risk_sets = self.family.risk_sets
        means = risk_sets.sum_at_risk(features * self.risk) / self.at_risk
        lost = self.risk * risk_sets.sum_over_follow_up(means * self.jumps)
        constant = (features @ self.weights / (self.weights.sum() + TINY))[:, None]
        return np.asarray((features + constant) * self.weights - lost)

    def correct_gram(self, gram: Floats, basis: Functions) -> Floats:
        return np.vstack([basis.multiply(self.apply_information(run)) for run in basis.runs])
