"""Arrow tables, and what converts to them: Parquet files, data frames and Python objects."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from givenz.arrays import Data
from givenz.errors import InputError
from givenz.io.columns.column import format_cells
from givenz.io.columns.missing import collect_markers
from givenz.io.formats.raw import Metadata, RawTable
from givenz.io.names import clean_text
from givenz.io.specs import TableSpec

# The lengths of a UUID and of a SHA-512 hash. Longer binary values are not ids.
UUID_BYTES, MAX_ID_BYTES = 16, 64
# pandas' names for an unnamed index level in Arrow, and for an unnamed column in `read_csv`.
INDEX_NAME = re.compile(r"__index_level_(\d+)__|Unnamed: \d+")
UNCHANGED_TYPES = (pa.types.is_integer, pa.types.is_decimal, pa.types.is_date, pa.types.is_duration)
CONVERSION_ERRORS = (pa.ArrowException, TypeError, ValueError, OverflowError)


def read_frame(frame: Data, spec: TableSpec) -> RawTable:
    """Read a pandas or polars data frame, or an Arrow table."""
    if spec.sheet or spec.header_row or spec.first_data_row:
        raise InputError("`sheet`, `header_row` and `first_data_row` are only for files.")
    if isinstance(frame, pd.DataFrame):
        return read_arrow(_convert_pandas(frame, spec), has_order=True)
    if hasattr(frame, "get_columns"):  # polars, whose Object and Int128 have no Arrow type
        arrays = [
            convert_objects(series, spec)
            if str(series.dtype) in ("Object", "Int128", "UInt128")
            else series.to_arrow()
            for series in frame.get_columns()
        ]
        return read_arrow(pa.table(arrays, frame.columns))
    try:
        table = pa.table(frame)
    except CONVERSION_ERRORS as error:
        raise InputError(f"expected a pandas, polars or Arrow table ({error}).") from None
    return read_arrow(table)


def read_arrow(table: pa.Table, has_order: bool = False) -> RawTable:
    """Read an Arrow table, with the index and the categoricals of its pandas metadata.

    `has_order` says that even unordered categoricals list their levels in a chosen order.
    """
    pandas_metadata = table.schema.pandas_metadata or {}
    for level in pandas_metadata.get("index_columns", ()):
        # Of a RangeIndex, pandas stores only the bounds and the step.
        if isinstance(level, dict) and level["name"] not in (None, *table.column_names):
            index = np.arange(level["start"], level["stop"], level["step"])
            if len(index) == table.num_rows:
                table = table.append_column(str(level["name"]), pa.array(index))
    # Parquet restores a categorical of numbers as plain numbers.
    is_ordered = {
        str(entry["field_name"]): entry["metadata"]["ordered"]
        for entry in pandas_metadata.get("columns", ())
        if entry["pandas_type"] == "categorical"
    }
    # In pandas and R, unlike in polars, the order of unordered levels is the user's choice.
    has_order = has_order or bool(pandas_metadata) or b"r" in (table.schema.metadata or {})
    names, columns, index_columns, unsupported, categories, ordinal = [], [], [], [], {}, []
    for field, column in zip(table.schema, table.columns, strict=True):
        name = field.name
        if match := INDEX_NAME.fullmatch(name):
            index_columns.append(name := f"index_{match[1]}" if match[1] else name)
        try:
            columns.append(normalize_array(values := column.combine_chunks()))
            names.append(name)
        except CONVERSION_ERRORS:
            unsupported.append(clean_text(name))
            continue
        if pa.types.is_dictionary(field.type) or field.name in is_ordered:
            if is_ordinal := getattr(field.type, "ordered", is_ordered.get(field.name)):
                ordinal.append(clean_text(name))
            levels = _list_levels(field, values) if has_order or is_ordinal else []
            categories[clean_text(name)] = levels
    metadata = Metadata(
        has_schema=True,
        categories=categories,
        ordinal_columns=tuple(ordinal),
        index_columns=tuple(index_columns),
        unsupported_columns=tuple(unsupported),
    )
    return RawTable.from_columns(names, columns, np.arange(table.num_rows) + 1, metadata)


def normalize_array(values: pa.Array) -> pa.Array:
    """Convert to a type that `RawTable` holds, or raise one of `CONVERSION_ERRORS`.

    Booleans, times of day and short binary values become text.
    """
    if isinstance(values, pa.ExtensionArray):
        is_period = values.type.extension_name == "pandas.period"
        values = pa.array(values.to_pandas().dt.start_time) if is_period else values.storage
    dtype = values.type
    if pa.types.is_dictionary(dtype):
        values = normalize_array(values.dictionary).take(values.indices)
        return values.fill_null("") if values.type == pa.string() else values
    if pa.types.is_floating(dtype):
        # A float32 is widened by its shortest decimal form, so that 0.1 still equals 0.1.
        values = (values.cast(pa.string()) if dtype == pa.float32() else values).cast(pa.float64())
        return pc.if_else(pc.is_nan(values), None, values)
    if pa.types.is_timestamp(dtype):
        values = values.cast(pa.timestamp(dtype.unit))
        dates = values.cast(pa.date32())
        return dates if dates.cast(values.type, safe=False).equals(values) else values
    if any(check(dtype) for check in UNCHANGED_TYPES):
        return values
    if dtype != pa.binary(UUID_BYTES):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return values.cast(pa.string()).fill_null("")
    raw = values.cast(pa.binary()).fill_null(b"")
    if (pc.max(pc.binary_length(raw)).as_py() or 0) > MAX_ID_BYTES:
        raise ValueError(f"binary values are longer than {MAX_ID_BYTES} bytes")
    ids = [str(UUID(bytes=b)) if len(b) == UUID_BYTES else b.hex() for b in raw.to_pylist()]
    return pa.array(ids, pa.string())


def convert_objects(cells: Iterable[object], spec: TableSpec) -> pa.Array:
    """Convert Python objects to an array of their common type, or to text if they have none.

    Missing markers, such as "NA" among numbers, do not count as text.
    """
    cells, markers = list(cells), collect_markers(spec, for_ids=True)
    values = [None if isinstance(cell, str) and cell.strip() in markers else cell for cell in cells]
    types = set(map(type, values)) - {type(None)}
    if types == {datetime.date, datetime.datetime}:
        return pa.array(pd.to_datetime(pd.Series(values), utc=True))
    # Arrow would coerce other mixtures, such as a number among dates.
    if str not in types and (len(types) == 1 or types == {int, float}):
        with suppress(*CONVERSION_ERRORS):
            return pa.array(values)
    return pa.array([_format_object(cell, spec.decimal) for cell in cells], pa.string())


def _format_object(cell: object, decimal: str | None) -> str:
    """Format a cell of a mixed column, so that parsing with `decimal` restores its value."""
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    # With exactly three decimals, the mark could be taken for a thousands separator.
    text = re.sub(r"\.\d{3}$", r"\g<0>0", str(cell).removesuffix(".0"))
    return text.replace(".", decimal or ".")


def _list_levels(field: pa.Field, values: pa.Array) -> list[str]:
    """Return the levels of a categorical, in their stored order."""
    # The Parquet file of a polars Enum has the order only here, as in "3;low4;high".
    if encoded := (field.metadata or {}).get(b"_PL_ENUM_VALUES2"):
        levels = []
        while encoded:
            length, _, encoded = encoded.partition(b";")
            levels.append(encoded[: int(length)].decode())
            encoded = encoded[int(length) :]
        return levels
    is_dictionary = pa.types.is_dictionary(field.type)
    dictionary = values.dictionary if is_dictionary else values.unique().sort()
    return list(format_cells(normalize_array(dictionary)).drop_null().to_pylist())


def _convert_pandas(frame: pd.DataFrame, spec: TableSpec) -> pa.Table:
    """Convert by column, since `pa.table` rejects mixed types and duplicate names."""
    names = ["_".join(map(str, n)).strip("_") if isinstance(n, tuple) else str(n) for n in frame]
    columns = [column for _, column in frame.items()]
    for level, name in enumerate(frame.index.names):
        if name not in frame.columns and not (name is None and type(frame.index) is pd.RangeIndex):
            names.append(f"__index_level_{level}__" if name is None else str(name))
            columns.append(frame.index.get_level_values(level).to_series())
    arrays = []
    for name, column in zip(names, columns, strict=True):
        try:
            arrays.append(_convert_series(column, spec))
        except CONVERSION_ERRORS as error:
            raise InputError(f"column {name!r} cannot be converted: {error}") from None
    return pa.table(arrays, names)


def _convert_series(series: pd.Series[Data], spec: TableSpec) -> pa.Array:
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, levels = series.cat.codes.to_numpy(), series.cat.categories.to_series()
        return pa.DictionaryArray.from_arrays(
            codes, _convert_series(levels, spec), mask=codes < 0, ordered=bool(series.cat.ordered)
        )
    if series.dtype != object and not isinstance(series.dtype, pd.IntervalDtype):
        with suppress(*CONVERSION_ERRORS):
            return pa.array(series, from_pandas=True)
    cells = zip(series, series.isna(), strict=True)
    return convert_objects((None if is_missing else cell for cell, is_missing in cells), spec)
