"""Which rows are at risk at each event time. All sums of the Cox model over time are here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from givenz.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Right-censored follow-up. `event` is 1 for an event and 0 for a censored time.

    strata: dense codes. A risk set holds the rows of one stratum only.
    """

    time: Floats
    event: Floats
    strata: Ints | None = None

    @cached_property
    def distinct_times(self) -> tuple[Floats, Ints]:
        """The increasing distinct times of each stratum in turn, and each row's index into them."""
        times, codes = np.unique(self.time, return_inverse=True)
        if self.strata is None:
            return times, codes
        keys, codes = np.unique(self.strata * len(times) + codes, return_inverse=True)
        return times[keys % len(times)], codes

    def compute_cumulative_hazard(self, risk: Floats, events: Floats) -> Floats:
        """Return Breslow's baseline at the distinct times, from weighted exp(eta) and events."""
        codes = self.distinct_times[1]
        at_risk = self._accumulate(np.bincount(codes, risk)[None], -1)
        return np.asarray(self._accumulate(np.bincount(codes, events) / at_risk, 1)[0])

    def sum_at_risk(self, values: Floats) -> Floats:
        """Sum values (k, n) over the risk set at each row's time, with Efron's rule for ties."""
        sums = self._broadcast(self._accumulate(self._sum_by_time(values), -1))
        return sums - self._efron_fractions * self._sum_ties(values * self.event)

    def sum_over_follow_up(self, values: Floats) -> Floats:
        """The transpose of `sum_at_risk`: for each row, sum over the times when it is at risk."""
        sums = self._broadcast(self._accumulate(self._sum_by_time(values), 1))
        return sums - self.event * self._sum_ties(values * self._efron_fractions)

    def compute_tie_means(self, values: Floats) -> Floats:
        """Return for each event the mean of values (k, n) over the events at its time; else 0."""
        return self.event * self._sum_ties(values * self.event) / self._tie_counts

    @cached_property
    def _tie_counts(self) -> Floats:
        return np.asarray(np.maximum(self._sum_ties(self.event[None])[0], 1))

    @cached_property
    def _efron_fractions(self) -> Floats:
        """At the j-th of d tied events, the fraction j / d of them has left the risk set."""
        codes, events = self.distinct_times[1], np.flatnonzero(self.event)
        events = events[np.argsort(codes[events], kind="stable")]
        ranks = np.zeros(len(codes))
        ranks[events] = np.arange(len(events)) - codes[events].searchsorted(codes[events])
        return ranks / self._tie_counts

    def _accumulate(self, by_time: Floats, direction: int) -> Floats:
        """Return cumulative sums within the strata: forwards in time for 1, backwards for -1."""
        if self.strata is None:
            return np.cumsum(by_time[:, ::direction], axis=1)[:, ::direction]
        keys = np.empty(by_time.shape[1], np.int64)
        keys[self.distinct_times[1]] = self.strata
        groups = pd.DataFrame(by_time.T[::direction]).groupby(keys[::direction], sort=False)
        return groups.cumsum().to_numpy()[::direction].T

    def _sum_by_time(self, values: Floats) -> Floats:
        times, codes = self.distinct_times
        return np.array([np.bincount(codes, row) for row in values], float).reshape(-1, len(times))

    def _sum_ties(self, values: Floats) -> Floats:
        return self._broadcast(self._sum_by_time(values))

    def _broadcast(self, by_time: Floats) -> Floats:
        return by_time.take(self.distinct_times[1], axis=1)
