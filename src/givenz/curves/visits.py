"""Long-format visits, validated, sorted and standardized."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import pandas as pd

from givenz.arrays import Floats, Ints
from givenz.errors import InputError

# Resource cap: the visits in one batched solve.
BLOCK_VISITS = 20_000
# Derived: an eigenvalue is a squared value times a time, and floats end near 1e308.
MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-100, 1e100


@dataclass(frozen=True, eq=False)
class Visits:
    """Measurements sorted by subject, then time. counts gives each subject's number of them."""

    counts: Ints
    times: Floats
    values: Floats

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def subject(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.counts)

    def take(self, subjects: Ints) -> Visits:
        counts = self.counts[subjects]
        shift = self.starts[subjects] - (np.cumsum(counts) - counts)
        rows = np.arange(counts.sum()) + np.repeat(shift, counts)
        return Visits(counts, self.times[rows], self.values[rows])

    def iter_blocks(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield subjects with equal visit counts, and their row indices as subjects by visits."""
        for count in np.unique(self.counts):
            subjects = np.flatnonzero(self.counts == count)
            for block in np.array_split(subjects, len(subjects) * count // BLOCK_VISITS + 1):
                yield block, self.starts[block, None] + np.arange(count)

    def select_subjects(self, size: int) -> Ints:
        """Select up to `size` subjects at even quantiles of the visit count, ignoring their ids."""
        keys = [np.add.reduceat(v, self.starts).round(8) for v in (self.values, self.times)]
        order = np.lexsort([*keys, self.counts])
        size = min(size, len(self))
        return np.take(order, (2 * np.arange(size) + 1) * len(self) // (2 * size))

    def standardize(self) -> Visits:
        """Scale the times to [0, 1], and the values to mean 0 and variance 1."""
        times = (self.times - self.times.min()) / np.ptp(self.times)
        return Visits(self.counts, times, (self.values - self.values.mean()) / self.values.std())


def read_visits(
    ids: ArrayLike, times: ArrayLike, values: ArrayLike
) -> tuple[NDArray[np.generic], Visits]:
    """Return the sorted distinct ids and their visits. Values at equal times are averaged."""
    labels = np.asarray(ids)
    time_array, value_array = _to_finite_floats(times, "times"), _to_finite_floats(values, "values")
    if not (labels.ndim == 1 and labels.shape == time_array.shape == value_array.shape):
        raise InputError(
            "ids, times and values must be flat and equally long, one entry per visit;"
            f" got shapes {labels.shape}, {time_array.shape} and {value_array.shape}."
        )
    subject, distinct = pd.factorize(labels, sort=True)
    if (subject < 0).any():
        raise InputError(f"ids has a missing value at position {np.argmax(subject < 0)}.")
    if len(distinct) < 2 or np.ptp(time_array) == 0:
        raise InputError("Curves need at least two subjects and two different times.")
    order = np.lexsort([value_array, time_array, subject])
    subject, time_array, value_array = subject[order], time_array[order], value_array[order]
    first = np.flatnonzero(np.r_[True, (np.diff(subject) > 0) | (np.diff(time_array) > 0)])
    means = np.add.reduceat(value_array, first) / np.diff(first, append=len(value_array))
    return np.asarray(distinct), Visits(np.bincount(subject[first]), time_array[first], means)


def _to_finite_floats(column: ArrayLike, name: str) -> Floats:
    array = np.asarray(column)
    if array.dtype.kind in "mM":
        raise InputError(f"{name} must be numbers: convert dates, for example to days.")
    try:
        numbers = array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    invalid = ~np.isfinite(numbers)
    if invalid.any():
        raise InputError(
            f"{name} has a missing or infinite value at position {np.argmax(invalid)}"
            f" ({invalid.sum()} in all). Drop those visits first."
        )
    size = np.abs(numbers).max(initial=0)
    if size > MAX_MAGNITUDE or 0 < size < MIN_MAGNITUDE:
        raise InputError(
            f"{name} must have a size between {MIN_MAGNITUDE:g} and {MAX_MAGNITUDE:g}."
            " Change their unit."
        )
    return numbers
