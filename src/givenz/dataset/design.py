"""How the rows were sampled: their weights, their exposure, and which depend on each other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from givenz.arrays import Floats, Ints, iter_slices
from givenz.dataset.limits import MIN_CLUSTERS
from givenz.dataset.ordering import compute_joint_keys
from givenz.dataset.variables import Variable
from givenz.families.strata import Strata

# A resource cap: more units are merged into this many, so that a resample has a fixed cost.
MAX_UNITS = 128
# Tuned on daily and hourly weather: more runs give more power, but correlate more with each other.
RUN_COUNT = 30
# Measured: up to this many rows a unit, one batched product of padded units beats a loop.
MAX_PADDED_SIZE = 16


@dataclass(frozen=True, eq=False)
class ResamplingUnits:
    """A partition of the rows by dense codes, such as the independent units of a design."""

    codes: Ints

    @cached_property
    def count(self) -> int:
        return len(self.sizes)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.codes)

    @property
    def sorted_rows(self) -> Ints:
        """The row indices, one unit after another."""
        return np.arange(len(self.codes))[self._order]

    @cached_property
    def first_rows(self) -> Ints:
        first = np.full(self.count, len(self.codes))
        np.minimum.at(first, self.codes, np.arange(len(self.codes)))
        return first

    def sum(self, values: Floats) -> Floats:
        """Sum values (k, n) within each unit: shape (units, k)."""
        if isinstance(self._order, slice):
            return np.add.reduceat(values, self._starts, axis=1).T
        sums = [np.bincount(self.codes, feature) for feature in values]
        return np.array(sums, float).reshape(-1, self.count).T

    def sum_products(self, a: Floats, b: Floats) -> Floats:
        """Sum all products of features a (k, n) and b (q, n) within units: shape (units, k q)."""
        if len(b) == 1:
            return np.hstack([self.sum(a[block] * b) for block in iter_slices(*a.shape)])
        if (rows := self._padded_rows) is not None:
            a, b = (np.vstack([side.T, np.zeros(len(side), side.dtype)])[rows] for side in (a, b))
            return np.asarray(a.mT @ b).reshape(self.count, -1)
        blocks = (np.split(side[:, self._order], self._starts[1:], axis=1) for side in (a, b))
        return np.array([(first @ second.T).ravel() for first, second in zip(*blocks, strict=True)])

    @cached_property
    def _starts(self) -> Ints:
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    @cached_property
    def _order(self) -> Ints | slice:
        is_sorted = (np.diff(self.codes) >= 0).all()
        return slice(None) if is_sorted else np.argsort(self.codes, kind="stable")

    @cached_property
    def _padded_rows(self) -> Ints | None:
        """Each unit's row indices, padded with n; None if a unit exceeds MAX_PADDED_SIZE."""
        if (width := self.sizes.max()) > MAX_PADDED_SIZE:
            return None
        rows = np.full((self.count, width), len(self.codes))
        rows[np.arange(width) < self.sizes[:, None]] = self.sorted_rows
        return rows


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """A field that is None does not apply, so `SamplingDesign(n)` has i.i.d. rows.

    weights: sampling weights, with mean 1.
    exposure: the time or number at risk behind each count.
    clusters: dense codes; rows that share one may depend on each other.
    sequence: the row indices in the order of their series, one cluster after another.
    strata: the absorbed controls.
    matched_units: for independent rows, dense codes that join the rows of each small stratum.
    """

    n: int
    weights: Floats | None = None
    exposure: Floats | None = None
    clusters: Ints | None = None
    sequence: Ints | None = None
    strata: Strata | None = None
    matched_units: Ints | None = None

    @classmethod
    def from_columns(cls, columns: Variable, n: int) -> SamplingDesign:
        """Build the design from its validated columns, named by keyword."""
        numbers, cluster = columns.numbers, columns.categories.get("cluster")
        weights, order = numbers.get("weights"), numbers.get("order")
        if weights is not None:
            weights = weights / weights.mean() if np.ptp(weights) else None
        clusters = None if cluster is None or len(cluster.levels) == 1 else cluster.codes
        sequence = None if order is None else np.argsort(order)
        if order is not None and clusters is not None:
            sequence = np.argsort(compute_joint_keys((clusters, order), n))
        return cls(n, weights, numbers.get("exposure"), clusters, sequence)

    @property
    def is_independent(self) -> bool:
        return self.clusters is None and self.sequence is None

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent, and equal in weight and exposure."""
        has_equal_exposure = self.exposure is None or not np.ptp(self.exposure)
        return self.is_independent and self.weights is None and has_equal_exposure

    @property
    def row_weights(self) -> Floats:
        return np.ones(self.n) if self.weights is None else self.weights

    @property
    def cluster_count(self) -> int | None:
        return None if self.clusters is None else self.cluster_units.count

    @property
    def effective_size(self) -> float | None:
        """Kish's effective sample size, if there are weights."""
        return None if self.weights is None else float(self.n**2 / (self.weights @ self.weights))

    @property
    def uses_runs(self) -> bool:
        """Whether the units are runs of a series, for lack of enough clusters."""
        return self.sequence is not None and (self.cluster_count or 0) < MIN_CLUSTERS

    @cached_property
    def cluster_units(self) -> ResamplingUnits:
        assert self.clusters is not None
        return ResamplingUnits(self.clusters)

    @cached_property
    def independent_units(self) -> ResamplingUnits:
        """Whole clusters if there are enough, or else runs of a series, or else sets and rows."""
        if self.sequence is not None and self.uses_runs:
            return ResamplingUnits(np.argsort(self.sequence) * RUN_COUNT // self.n)
        if self.clusters is not None:
            return self.cluster_units
        codes = np.arange(self.n) if self.matched_units is None else self.matched_units
        return ResamplingUnits(codes)

    @cached_property
    def flip_units(self) -> ResamplingUnits:
        """The independent units, merged into at most MAX_UNITS."""
        units = self.independent_units
        if units.count <= MAX_UNITS:
            return units
        if units.count == self.n:
            return ResamplingUnits(units.codes * MAX_UNITS // self.n)
        return ResamplingUnits(units.codes % MAX_UNITS)

    @cached_property
    def lag_pairs(self) -> tuple[Ints, Ints] | None:
        """In a series, the rows that have a successor, and those successors."""
        if self.sequence is None:
            return None
        earlier, later = self.sequence[:-1], self.sequence[1:]
        if self.clusters is None:
            return earlier, later
        same_cluster = self.clusters[earlier] == self.clusters[later]
        return earlier[same_cluster], later[same_cluster]


def has_cluster_control(clusters: Ints | None, controls: Variable) -> bool:
    """Whether the levels of some categorical control are nested within the clusters."""
    return clusters is not None and any(
        compute_joint_keys((category.codes, clusters), len(clusters)).max() == category.codes.max()
        for category in controls.categories.values()
    )
