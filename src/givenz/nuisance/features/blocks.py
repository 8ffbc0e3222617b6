"""Process many rows block by block, so that temporaries stay in the processor's cache."""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from givenz.arrays import Floats, iter_slices
from givenz.threads import map_in_threads

# Measured: products on blocks of fewer rows are slower.
MIN_BLOCK_ROWS = 2_048
# Measured: threads do not pay with fewer blocks, or with fewer features in a block.
MIN_THREADED_BLOCKS, MIN_THREADED_FEATURES = 8, 100


def iter_row_blocks(n: int, feature_count: int) -> Iterator[slice]:
    return iter_slices(n, feature_count, MIN_BLOCK_ROWS)


def map_blocks[T](function: Callable[[slice], T], n: int, feature_count: int) -> Iterator[T]:
    """Apply `function` to each block of rows, in order. The blocks do not depend on the threads."""
    blocks = list(iter_row_blocks(n, feature_count))
    use_threads = len(blocks) >= MIN_THREADED_BLOCKS and feature_count >= MIN_THREADED_FEATURES
    return map_in_threads(function, blocks, use_threads)


class LazyFeatures(NamedTuple):
    """`size` features, which `compute` evaluates on a slice of the rows."""

    size: int
    compute: Callable[[slice], Floats]

    @classmethod
    def from_array(cls, features: Floats) -> LazyFeatures:
        return cls(len(features), lambda rows: features[:, rows])

    @classmethod
    def from_product(cls, matrix: Floats, features: Floats) -> LazyFeatures:
        return cls(len(matrix), lambda rows: matrix @ features[:, rows])


def stack_features(
    parts: list[LazyFeatures], n: int, dtype: DTypeLike = float, buffer: Floats | None = None
) -> Floats:
    """Evaluate the parts as one matrix.

    buffer: a matrix that only the parts still read. It is overwritten if it is large enough, since
    allocating for many rows costs as much as the arithmetic.
    """
    if n <= MIN_BLOCK_ROWS:
        return np.concatenate([part.compute(slice(None)) for part in parts], dtype=dtype)
    sizes = [part.size for part in parts]
    if buffer is None or buffer.dtype != dtype or len(buffer) < sum(sizes):
        buffer = np.empty((sum(sizes), n), dtype)
    matrix = buffer[: sum(sizes)]

    def fill(rows: slice) -> None:
        np.concatenate([part.compute(rows) for part in parts], out=matrix[:, rows])

    list(map_blocks(fill, n, 2 * max(sizes)))
    return matrix


class FeatureStack(NamedTuple):
    """Named sets of features in one matrix, so that one pass over a basis serves them all."""

    matrix: Floats
    sizes: dict[str, int]

    @classmethod
    def from_parts(
        cls, parts: dict[str, LazyFeatures], n: int, dtype: DTypeLike, buffer: Floats | None = None
    ) -> FeatureStack:
        sizes = {name: part.size for name, part in parts.items()}
        return cls(stack_features(list(parts.values()), n, dtype, buffer), sizes)

    def split(self, matrix: Floats) -> dict[str, Floats]:
        """Split this matrix, or one with the same layout of features, into the named sets."""
        bounds = pairwise(accumulate(self.sizes.values(), initial=0))
        return {name: matrix[a:b] for name, (a, b) in zip(self.sizes, bounds, strict=True)}
