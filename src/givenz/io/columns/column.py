"""A converted column, and operations on the Arrow arrays that it is converted from."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from givenz.arrays import Floats, Ints, Mask
from givenz.io.names import INVALID_MARK

type Unit = Literal["%", "hours"]

CATEGORY_REMEDY = "or declare the column under `variables` with `kind: category`"
# Resource caps: the cells that type inference samples, and the characters that a message quotes.
SAMPLE_SIZE, MAX_QUOTED_CHARACTERS = 200, 40


@dataclass(frozen=True)
class Column:
    """A column's values, NaN where missing: numbers, days since 1970, or indices into `levels`.

    merged: the groups of spellings that were read as one label.
    unit: the unit of numbers that are percentages, durations or clock times.
    has_order: whether `levels` are in an order that the file or the config gives.
    """

    type: Literal["number", "date", "text"]
    values: Floats
    levels: tuple[str, ...] = ()
    merged: tuple[str, ...] = ()
    unit: Unit | None = None
    has_order: bool = False

    @property
    def present(self) -> Floats:
        """The values that are not missing."""
        return self.values[~np.isnan(self.values)]


def is_text(cells: pa.Array) -> bool:
    return isinstance(cells, pa.StringArray) or bool(pa.types.is_string(cells.type))


def is_present(cells: pa.Array) -> Mask:
    return np.asarray(cells.is_valid(), bool)


def format_cells(cells: pa.Array) -> pa.Array:
    """Return the cells as text, for ids, labels and messages. Whole numbers get no exponent."""
    if pa.types.is_floating(cells.type):
        with suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    return cells if is_text(cells) else cells.cast(pa.string())


def match_regex(cells: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False), bool)


def factorize(cells: pa.Array) -> tuple[Ints, list[str]]:
    """Return each cell's index among the distinct values (-1 if null), and those as text."""
    encoded = cells.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int64)
    return codes, format_cells(encoded.dictionary).to_pylist()


def describe_rows(cells: pa.Array, rows: Ints, mask: Mask) -> str:
    """Quote the first cell in `mask`, with its row. For error messages, never for a report."""
    index, other_count = int(np.argmax(mask)), int(mask.sum()) - 1
    text = format_cells(cells[index : index + 1])[0].as_py() or ""
    text = text.replace(INVALID_MARK, "")
    suffix = f" (and {other_count:,} more like it)" if other_count else ""
    return f"row {rows[index]} has {text[:MAX_QUOTED_CHARACTERS]!r}{suffix}"
