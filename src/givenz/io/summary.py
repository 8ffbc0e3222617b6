"""A one-line description of how each column was read."""

from dataclasses import dataclass

import numpy as np

from givenz.errors import InputError
from givenz.io.columns.column import Column
from givenz.io.names import format_names
from givenz.io.specs import ColumnSpec, Kind
from givenz.io.table import Table
from givenz.io.variables import load_variable

# Heuristic: whole numbers with up to this many values, and three rows for each, may be codes.
MAX_CODES, ROWS_PER_CODE = 12, 3
MAX_LISTED_LABELS = 5


@dataclass(frozen=True)
class ColumnSummary:
    """`kind` is None for an id, a time, or a column that no test can use."""

    name: str
    kind: Kind | None
    text: str
    looks_like_codes: bool = False


def summarize_column(table: Table, name: str) -> ColumnSummary:
    roles = {table.time: "the time", table.order: "the order", table.weights: "the weights"}
    if name == table.id:
        return ColumnSummary(name, None, f"the id, as text; {len(table.subjects):,} subjects")
    if name == table.count:
        return ColumnSummary(name, None, "the number of subjects that each row stands for")
    if name in table.metadata.index_columns:
        return ColumnSummary(name, None, "the index that pandas saved")
    try:
        if name == table.cluster:
            groups = len(table.get_column(name, as_labels=True).levels)
            return ColumnSummary(name, None, f"the cluster; {groups:,} groups")
        column = table.get_column(name)
        variable = None if name in roles else load_variable(table, ColumnSpec("", (name,)))
    except InputError as error:
        cause = str(error).removeprefix(str(table.build_error(name, "")))
        return ColumnSummary(name, None, f"not usable as it stands: {cause}")
    if variable and variable.error_message:
        return ColumnSummary(name, None, f"not usable as it stands: {variable.error_message}")
    kind = variable.kind if variable else None
    values = column.present
    if not len(values):
        return ColumnSummary(name, None, "not usable as it stands: it has no values.")
    position = np.unique(table.rows, return_inverse=True)[1]
    if kind == "scalar" and any((column.values == position + k).all() for k in (0, 1)):
        return ColumnSummary(name, None, "the rows' numbers")
    parts = [kind or roles[name], _describe_values(column)]
    if missing := len(column.values) - len(values):
        parts.append(f"{missing:,} missing")
    if inside := _find_interior_markers(table, column):
        parts.append(f"the table's `missing` erases {inside}, which could be a real value here")
    parts += [f"read as one label: {spellings}" for spellings in column.merged]
    distinct = len(np.unique(values))
    is_whole = column.type == "number" and bool((values == values.round()).all())
    codes = (
        kind == "scalar"
        and is_whole
        and 2 < distinct <= min(MAX_CODES, len(values) / ROWS_PER_CODE)
    )
    if distinct == 1:
        return ColumnSummary(name, None, "; ".join([*parts, "constant"]))
    if codes:
        parts.append(f"only {distinct} whole numbers: if these are codes, set `kind: category`")
    elif kind == "scalar" and distinct == 2:
        parts.append("two values: with `kind: category` it can be one side of an odds ratio")
    return ColumnSummary(name, kind, "; ".join(parts), codes)


def _describe_values(column: Column) -> str:
    if column.type == "text":
        return f"{len(column.levels):,} labels: {format_names(column.levels, MAX_LISTED_LABELS)}"
    low, high = column.present.min(), column.present.max()
    if column.type == "date":
        return f"dates from {np.datetime64(int(low), 'D')} to {np.datetime64(int(high), 'D')}"
    what = {None: "numbers", "%": "percentages", "hours": "hours"}[column.unit]
    return f"{what} from {low:.6g} to {high:.6g}"


def _find_interior_markers(table: Table, column: Column) -> str:
    """List the table's `missing` codes that lie within the range of `column`."""
    if column.type != "number" or not np.isnan(column.values).any():
        return ""
    codes = (code for code in table.spec.missing if code.removeprefix("-").isdecimal())
    return ", ".join(c for c in codes if column.present.min() < int(c) < column.present.max())
