"""The table that every reader returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from givenz.arrays import Ints
from givenz.errors import InputError
from givenz.io.columns.column import Unit, is_text
from givenz.io.names import clean_text

# Resource cap: the cells that are concatenated for one call of a compute function.
BATCH_CELLS = 100_000


@dataclass(frozen=True)
class Metadata:
    """What a file declares besides its values. Columns are keyed by their cleaned names.

    separator, encoding: None for a format that has none.
    has_schema: the format stores column names and types, so no row can be a second header.
    categories: the categorical columns, each with its levels in order if the file gives one.
    ordinal_columns: those among them that are ordered categoricals.
    index_columns: the columns that only number the rows.
    variable_labels: each column's description. value_labels: its labels, by code.
    unsupported_columns: those of lists, records or raw bytes, which are not read.
    units: of percentages and durations. weight_column: the weight variable of an SPSS file.
    invalid_cause: what is wrong with the cells that hold `INVALID_MARK`, if there are any.
    """

    separator: str | None = None
    encoding: str | None = None
    has_schema: bool = False
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ordinal_columns: tuple[str, ...] = ()
    index_columns: tuple[str, ...] = ()
    variable_labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    unsupported_columns: tuple[str, ...] = ()
    units: Mapping[str, Unit] = field(default_factory=dict)
    weight_column: str | None = None
    invalid_cause: str | None = None


@dataclass(frozen=True)
class RawTable:
    """Named Arrow arrays of numbers, dates or timestamps, or of trimmed text that is not parsed.

    rows: each row's number, as a spreadsheet shows it.
    """

    names: list[str]
    columns: list[pa.Array]
    rows: Ints
    metadata: Metadata

    @classmethod
    def from_columns(
        cls, names: Sequence[str], columns: Sequence[pa.Array], rows: Ints, metadata: Metadata
    ) -> RawTable:
        """Trim text, convert durations to hours, and drop unnamed columns and empty rows."""
        named = [pair for pair in zip(map(clean_text, names), columns, strict=True) if pair[0]]
        columns = map_text_columns(pc.utf8_trim_whitespace, [column for _, column in named])
        for index, (name, column) in enumerate(named):
            if pa.types.is_duration(column.type):
                hours = np.asarray(column) / np.timedelta64(1, "h")
                columns[index] = pa.array(hours, from_pandas=True)
                metadata = replace(metadata, units={**metadata.units, name: "hours"})
        has_value = np.zeros(len(rows), bool)
        for column in columns:
            has_value |= np.asarray(
                pc.not_equal(column, "") if is_text(column) else column.is_valid()
            )
            if has_value.all():
                break
        if not has_value.any():
            raise InputError("the table has no rows of data below its header.")
        if not has_value.all():
            keep_mask = pa.array(has_value)
            columns = [column.filter(keep_mask) for column in columns]
        return cls([name for name, _ in named], columns, rows[has_value], metadata)


def map_text_columns(
    function: Callable[[pa.Array], pa.Array], columns: Sequence[pa.Array]
) -> list[pa.Array]:
    """Apply an elementwise `function` to the text columns, and return the others unchanged.

    Short columns are concatenated, since the overhead of a call dominates in a wide table.
    """
    results, row_count = list(columns), len(columns[0]) if columns else 0
    indices = [index for index, column in enumerate(columns) if is_text(column)]
    batch_size = max(BATCH_CELLS // max(row_count, 1), 1)
    for start in range(0, len(indices), batch_size):
        batch = indices[start : start + batch_size]
        chunks = [chunk for i in batch for chunk in getattr(columns[i], "chunks", [columns[i]])]
        cells = function(pa.chunked_array(chunks, pa.string()).combine_chunks())
        for offset, index in enumerate(batch):
            results[index] = cells.slice(offset * row_count, row_count)
    return results
