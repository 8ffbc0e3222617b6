"""Products with a basis matrix B (m, n). A large B is never held whole in double precision."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import compress, pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from givenz.arrays import (
    Floats,
    FloatType,
    Ints,
    Mask,
    Singles,
    get_float_type,
    iter_slices,
    sum_squares,
)
from givenz.dataset.design import ResamplingUnits
from givenz.families.strata import Strata
from givenz.nuisance.features.blocks import MIN_BLOCK_ROWS, iter_row_blocks, map_blocks
from givenz.nuisance.smoother.gls import UNWEIGHTED, GLSWeights

# A resource cap: a matrix of up to this many values is held whole.
MAX_DENSE_VALUES = 3_000_000
# Above this many rows, leverages are small, and single precision suffices for them.
MAX_DOUBLE_LEVERAGE_ROWS = 1_024
# Measured: transposing more functions at once is slower.
TILE_SIZE = 32
# Measured: up to this many features, casting B costs more than single precision saves.
MAX_UPCAST_SIZE = 16


class BasisMatrix:
    """Selected functions of some blocks (k, n), read in blocks of rows.

    Products with features have the features' precision.

    absorbed_df, absorbed_leverage: those of the strata, as in `Strata`.
    """

    absorbed_df = 0
    absorbed_leverage: tuple[Floats | float, Floats | float] = (0.0, 0.0)

    def __init__(self, blocks: Sequence[Singles]) -> None:
        self._blocks = blocks
        self.n: int = blocks[0].shape[1]
        self.size = sum(map(len, blocks))
        self._selected = np.ones(self.size, bool)
        is_small = self.size * self.n <= MAX_DENSE_VALUES
        self._dense = np.concatenate(blocks, dtype=float) if is_small else None

    def select(self, mask: Mask) -> Self:
        """Return the functions in `mask`, without copying their values."""
        if mask.all():
            return self
        subset = copy(self)
        subset._selected, subset.size = mask, int(mask.sum())
        return subset

    def absorb(self, features: Floats) -> Floats:
        """Remove the differences between the strata from features (k, n)."""
        return features

    def reweight(self, weights: Floats | None) -> BasisMatrix:
        """Return the matrix for a fit under other row weights."""
        return self

    def iter_blocks(self, dtype: FloatType = np.float64) -> Iterator[tuple[slice, Floats]]:
        return ((rows, self._read(rows, dtype)) for rows in iter_row_blocks(self.n, self.size))

    def multiply(self, features: Floats, gls: GLSWeights = UNWEIGHTED) -> Floats:
        """Return F Q B' for the GLS precision Q: shape (k, m)."""
        dtype = get_float_type(features)
        if self._dense is not None and (dtype is np.float64 or len(features) <= MAX_UPCAST_SIZE):
            return np.asarray(self._dense @ gls.apply_precision(features).T)[self._selected].T
        if gls.whitening is not None:
            return self.multiply(gls.apply_precision(features))
        parts = self._map(
            lambda rows, block: gls.take(rows).apply_precision(features[:, rows]) @ block.T, dtype
        )
        return sum(parts, np.zeros((len(features), self.size)))

    def subtract(self, features: Floats, coefficients: Floats, overwrite: bool = False) -> Floats:
        """Return F - C B. With `overwrite`, the result may reuse the memory of `features`."""
        dtype = get_float_type(features)
        if self._dense is not None and dtype is np.float64:
            padded = np.zeros((len(features), len(self._dense)))
            padded[:, self._selected] = coefficients
            fitted = padded @ self._dense
            return np.asarray(np.subtract(features, fitted, fitted))
        out = features if overwrite else np.empty(features.shape, dtype)
        coefficients = coefficients.astype(dtype)

        def fill(rows: slice, block: Floats) -> Floats:
            return np.asarray(np.subtract(features[:, rows], coefficients @ block, out[:, rows]))

        list(self._map(fill, dtype))
        return out

    def compute_quadratic_form(self, matrix: Floats) -> Floats:
        """Return b_i' matrix b_i for every row i."""
        return np.concatenate([*self._map(lambda _, b: np.einsum("ki,ki->i", matrix @ b, b))])

    def compute_squared_norms(self, transform: Floats) -> Floats:
        """Return |transform b_i|^2 for every row i."""
        dtype: FloatType = np.float32 if self.n > MAX_DOUBLE_LEVERAGE_ROWS else np.float64
        transform = transform.astype(dtype)
        norms = self._map(lambda _, block: sum_squares(transform @ block), dtype)
        return np.concatenate([*norms], dtype=float)

    def compute_gram(self, gls: GLSWeights, start: int = 0) -> Floats:
        """Return B W B' for the row weights W, from function `start` on."""
        parts = self._map(lambda rows, block: _compute_gram(gls.take(rows).scale(block), start))
        return sum(parts, np.zeros((self.size - start, self.size)))

    def compute_whitened_gram(self, gls: GLSWeights, start: int = 0) -> Floats:
        """The same with W^1/2 L'L W^1/2 in place of W, for the whitening's matrix L."""
        assert gls.whitening is not None
        matrix, gram = gls.whitening.matrix, np.zeros((self.size - start, self.size))
        entries = np.arange(0, matrix.nnz, MIN_BLOCK_ROWS)
        edges = np.unique(np.r_[matrix.indptr.searchsorted(entries), matrix.shape[0]])
        for first, last in pairwise(edges):
            indptr = matrix.indptr[first : last + 1]
            rows = matrix.indices[indptr[0] : indptr[-1]].astype(np.int64)
            data = gls.take(rows).scale(matrix.data[indptr[0] : indptr[-1]])
            submatrix = csr_array((data, np.arange(len(rows)), indptr - indptr[0]))
            gram += _compute_gram((submatrix @ self.take_rows(rows).astype(float)).T, start)
        return gram

    def take_rows(self, rows: Ints) -> Singles:
        """Return B' at these data rows."""
        return self._transposed.take(rows, axis=0)

    def _map(
        self, function: Callable[[slice, Floats], Floats], dtype: FloatType = np.float64
    ) -> Iterator[Floats]:
        return map_blocks(lambda rows: function(rows, self._read(rows, dtype)), self.n, self.size)

    def _read(self, rows: slice, dtype: FloatType) -> Floats:
        if self._dense is None:
            return np.concatenate([run[:, rows] for run in self.runs], dtype=dtype)
        functions = slice(None) if self.size == len(self._dense) else self._selected
        return self._dense[functions, rows].astype(dtype, copy=False)

    @cached_property
    def runs(self) -> list[Singles]:
        """Views of the consecutive selected functions within each block."""
        starts = np.cumsum([0] + [len(block) for block in self._blocks])
        edges = np.union1d(starts, np.flatnonzero(np.diff(self._selected)) + 1)
        indices = starts.searchsorted(edges[:-1], "right") - 1
        runs = zip(indices, edges[:-1] - starts[indices], edges[1:] - starts[indices], strict=True)
        return [self._blocks[int(k)][a:b] for k, a, b in compress(runs, self._selected[edges[:-1]])]

    @cached_property
    def _transposed(self) -> Singles:
        """B', from which the rows of a cluster are fast to gather."""
        transposed = np.empty((self.n, self.size), np.float32)
        for rows, block in self.iter_blocks(np.float32):
            for first in range(0, self.size, TILE_SIZE):
                transposed[rows, first : first + TILE_SIZE] = block[first : first + TILE_SIZE].T
        return transposed

    def __getstate__(self) -> dict[str, object]:
        """Caches are neither pickled nor copied."""
        return {k: value for k, value in vars(self).items() if k not in ("_transposed", "runs")}


class TiedBasisMatrix(BasisMatrix):
    """Functions that are constant within cells of rows, and so are multiplied once per cell."""

    def __init__(self, blocks: Sequence[Singles], cells: ResamplingUnits) -> None:
        super().__init__(blocks)
        self._cells = cells
        self._by_cell = BasisMatrix([block.take(cells.first_rows, axis=1) for block in blocks])

    def select(self, mask: Mask) -> TiedBasisMatrix:
        subset = super().select(mask)
        subset._by_cell = self._by_cell.select(mask)
        return subset

    def multiply(self, features: Floats, gls: GLSWeights = UNWEIGHTED) -> Floats:
        sums = self._cells.sum(gls.apply_precision(features))
        return self._by_cell.multiply(sums.T.astype(float))

    def subtract(self, features: Floats, coefficients: Floats, overwrite: bool = False) -> Floats:
        fitted = self._by_cell.subtract(np.zeros((len(features), self._cells.count)), -coefficients)
        out = features if overwrite else np.empty(features.shape, get_float_type(features))
        for feature, by_cell, target in zip(features, fitted, out, strict=True):
            np.subtract(feature, by_cell[self._cells.codes], target)
        return out

    def compute_quadratic_form(self, matrix: Floats) -> Floats:
        return self._by_cell.compute_quadratic_form(matrix)[self._cells.codes]

    def compute_squared_norms(self, transform: Floats) -> Floats:
        return self._by_cell.compute_squared_norms(transform)[self._cells.codes]

    def compute_gram(self, gls: GLSWeights, start: int = 0) -> Floats:
        weights = np.bincount(self._cells.codes, gls.weights).astype(float)
        return self._by_cell.compute_gram(GLSWeights(weights), start)

    def take_rows(self, rows: Ints) -> Singles:
        return self._by_cell.take_rows(self._cells.codes[rows])


class AbsorbedBasisMatrix(BasisMatrix):
    """Functions that are orthogonal to the strata's contrasts under `weights`.

    `subtract` removes those contrasts too, so a fit on this matrix also has a free level for each
    stratum (Frisch, Waugh and Lovell). The overall mean is left to the intercept.
    """

    def __init__(self, blocks: Sequence[Singles], strata: Strata, weights: Floats | None) -> None:
        self._strata, self._weights = strata, weights
        self.absorbed_df, self.absorbed_leverage = strata.df, strata.compute_leverage(weights)
        super().__init__([self.absorb(block).astype(np.float32, copy=False) for block in blocks])

    def absorb(self, features: Floats) -> Floats:
        absorbed = np.empty(features.shape, get_float_type(features))
        for block in iter_slices(*features.shape):
            means = np.average(features[block].astype(float), 1, self._weights, keepdims=True)
            absorbed[block] = self._strata.demean(features[block], self._weights) + means
        return absorbed

    def reweight(self, weights: Floats | None) -> BasisMatrix:
        if weights is self._weights:
            return self
        return AbsorbedBasisMatrix(self.runs, self._strata, weights)

    def multiply(self, features: Floats, gls: GLSWeights = UNWEIGHTED) -> Floats:
        return super().multiply(self.absorb(features) if gls.whitening else features, gls)

    def subtract(self, features: Floats, coefficients: Floats, overwrite: bool = False) -> Floats:
        return super().subtract(self.absorb(features), coefficients, overwrite=True)


def _compute_gram(block: Floats, start: int) -> Floats:
    # The product of a matrix with its own transpose takes half the time.
    new = block[start:]
    return np.hstack([new @ block[:start].T, new @ new.T]) if start else new @ new.T
