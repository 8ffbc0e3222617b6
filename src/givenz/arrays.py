"""Array types and helpers shared by every layer.

A feature matrix has shape (k, n): one feature per matrix row and one data row per column.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Double precision, except for features that are stored in single precision for speed.
type Floats = NDArray[np.floating[Any]]
type Singles = NDArray[np.float32]
type Ints = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type FloatType = type[np.floating[Any]]
type Seed = int | np.random.Generator | None
# A variable as the caller passes it: an array, a Series, a frame, Curves, or a list or dict of
# these.
type Data = Any

# Added to a divisor that may be zero.
TINY = 1e-300
# The fraction of a sum of squares that rounding error can account for.
ROUNDING = 1e-12
# Scores are compared at this many decimals, so that rounding error cannot break a tie.
DECIMALS = 6
# Measured: this many values stay in the processor's cache.
BLOCK_VALUES = 200_000
# A resource cap on one feature matrix: about 200 MB.
MAX_FEATURE_VALUES = 24_000_000


@dataclass(frozen=True, eq=False)
class Scaled:
    """Centered features with a mean squared norm of 1. The original is mean + scale * values."""

    values: Floats
    mean: Floats
    scale: float

    @classmethod
    def from_features(cls, features: Floats) -> Scaled:
        values, scale = center(features), 1.0
        mean = features[..., :1] - values[..., :1]
        # Two divisions, since squares of the original could overflow.
        if (largest := abs(values).max()) > 0:
            values /= largest
            std = np.sqrt(np.vdot(values, values) / values.shape[-1])
            values /= std
            scale = float(largest * std)
        return cls(values, mean, scale)


def center(features: Floats, overwrite: bool = False) -> Floats:
    # Subtracting one value first is exact for large integers, where the mean alone is not.
    features = np.subtract(features, features[..., :1].copy(), out=features if overwrite else None)
    features -= features.sum(axis=-1, keepdims=True) / features.shape[-1]
    return features


def sum_squares(features: Floats) -> Floats:
    """Return each data row's squared norm, for features (k, n)."""
    return np.asarray(np.einsum("ki,ki->i", features, features))


def cap_feature_count(count: float, n: int) -> int:
    """Limit `count` so that a matrix of that many features by n fits MAX_FEATURE_VALUES."""
    return max(1, min(int(count), MAX_FEATURE_VALUES // n))


def iter_slices(count: int, width: int, min_size: int = 1) -> Iterator[slice]:
    """Split `count` items of `width` values into cache-sized slices of at least `min_size`."""
    step = max(BLOCK_VALUES // width, min_size)
    return (slice(start, start + step) for start in range(0, count, step))


@cache
def raise_mmap_threshold() -> None:
    """Make glibc reuse freed arrays. Measured: page faults otherwise slow a test by 4% to 18%.

    glibc returns a freed block to the kernel unless it has seen a larger one freed, of 32 MiB at
    most: see M_MMAP_THRESHOLD in mallopt(3). This block is never touched.
    """
    np.empty(30_000_000, np.uint8)


def get_float_type(features: Floats) -> FloatType:
    """Return float32 for single-precision features, and float64 for all others."""
    return np.float32 if features.dtype == np.float32 else np.float64
