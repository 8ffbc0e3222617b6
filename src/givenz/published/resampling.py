"""Batched resampling, and its p-value."""

from collections.abc import Callable, Sequence

import numpy as np

from givenz.arrays import Floats
from givenz.threads import map_in_threads


def split_count(total: int, size: int) -> list[int]:
    """Return the sizes of the batches of at most `size` that add up to `total`."""
    return [min(size, total - start) for start in range(0, total, size)]


def map_batches[T](function: Callable[[T], Floats], batches: Sequence[T], threaded: bool) -> Floats:
    """Concatenate the results of `function` on each batch. They do not depend on `threaded`."""
    return np.concatenate([*map_in_threads(function, batches, threaded)])


def compute_pvalue(observed: float, null: Floats) -> float:
    """Return (1 + the resamples at least as large) / (1 + all), with a tolerance for ties."""
    tolerance = 1e-10 * (abs(observed) + np.abs(null).mean())
    return float((1 + np.sum(null >= observed - tolerance)) / (1 + len(null)))
