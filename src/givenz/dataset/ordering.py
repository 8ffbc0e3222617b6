"""Row keys and category codes that depend on the data alone, not on order, units or labels."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from givenz.arrays import Floats, Ints
from givenz.curves.sampled import Curves
from givenz.dataset.variables import Category, Part, Variable

type Hashes = NDArray[np.uint64]


def compute_dense_ranks(values: Floats | Ints) -> Ints:
    """Return 0 for the smallest value, 1 for the next distinct one, and so on."""
    if values.dtype.kind == "i" and values.min() >= 0 and values.max() < 8 * len(values):
        codes = values.astype(np.int64, copy=False)
        return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    return np.unique(values, return_inverse=True)[1]


def compute_joint_keys(columns: Iterable[Floats | Ints], n: int) -> Ints:
    """Return the dense lexicographic ranks of the rows: equal keys mean equal rows."""
    keys = np.zeros(n, np.int64)
    for column in columns:
        ranks = compute_dense_ranks(column)
        keys = compute_dense_ranks(keys * (ranks.max() + 1) + ranks) if keys.any() else ranks
        if keys.max() == n - 1:
            break
    return keys


def iter_columns(parts: Iterable[Part]) -> Iterator[Floats | Ints]:
    for part in parts:
        if isinstance(part, Curves):
            yield from part.values.T
        else:
            yield part.codes if isinstance(part, Category) else part


def recode(variables: list[Variable], n: int) -> list[Variable]:
    """Number each category's levels by size, and levels of equal size by the values in their rows.

    This is colour refinement. Levels that it cannot tell apart are interchangeable.
    """
    categories = [c for variable in variables for c in variable.categories.values()]
    colors = [np.bincount(c.codes).astype(np.uint64) << np.uint64(32) for c in categories]
    row_hashes: Hashes | None = None
    recoded = {}
    for index, category in enumerate(categories):
        for _ in range(3):
            if len(np.unique(colors[index])) == len(category.levels):
                break
            if row_hashes is None:
                others = (p for v in variables for p in v.parts.values())
                columns = iter_columns(p for p in others if not isinstance(p, Category))
                cells = compute_joint_keys((c.codes for c in categories), n)
                keys = compute_joint_keys(columns, n) * n + np.bincount(cells)[cells]
                row_hashes = keys.astype(np.uint64)
            _refine_colors(colors, categories, row_hashes)
        order = np.argsort(colors[index], kind="stable")[::-1]
        code = np.argsort(order)
        colors[index] = code.astype(np.uint64)
        levels = tuple(category.levels[i] for i in order)
        recoded[category] = Category(code[category.codes], levels, category.order)
    return [Variable(v.parts | {k: recoded[c] for k, c in v.categories.items()}) for v in variables]


def _refine_colors(colors: list[Hashes], categories: list[Category], rows: Hashes) -> None:
    """Mix into each level's low 32 bits the colors of its rows; the high bits keep its size."""
    for color, category in zip(colors, categories, strict=True):
        rows = _hash_bits(_hash_bits(rows) + color[category.codes])
    for color, category in zip(colors, categories, strict=True):
        total = np.zeros_like(color)
        np.add.at(total, category.codes, rows)
        color ^= total >> np.uint64(32)


def _hash_bits(bits: Hashes) -> Hashes:
    bits = (bits + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return bits ^ bits >> np.uint64(32)
