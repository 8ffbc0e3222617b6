"""The lines that `givenz check` prints about one table."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from givenz.io.draft import format_design_hints, format_survival_hint
from givenz.io.names import format_names
from givenz.io.summary import ColumnSummary, summarize_column
from givenz.io.table import Table

# Layout: the width of a name, and the maximum number of columns listed for one variable.
NAME_WIDTH, MAX_LISTED_COLUMNS = 28, 3


def describe_table(name: str, table: Table, declared: dict[str, str]) -> Iterator[str]:
    """Yield how `table` was read. `declared` maps a column to the variable that uses it."""
    read_as = f", {table.encoding}" if table.encoding else ""
    yield f"Table {name} ({table.spec.path}{read_as}): {len(table.rows):,} rows"
    yield from (f"  {count:,} dropped: {reason}" for reason, count in table.dropped.items())
    yield from _format_columns(table, declared)
    yield from _format_notes(table, declared)


def _format_columns(table: Table, declared: dict[str, str]) -> Iterator[str]:
    width = min(NAME_WIDTH, max(map(len, table.names)))
    for variable, group in groupby(table.names, declared.get):
        names = list(group)
        if variable and len(names) > MAX_LISTED_COLUMNS:
            yield f"  {names[0]} to {names[-1]}: {len(names)} columns of the {variable}"
            continue
        for name in names:
            yield f"  {name:{width}}  {_format_summary(summarize_column(table, name), variable)}"


def _format_summary(summary: ColumnSummary, variable: str | None) -> str:
    if variable is None:
        return summary.text
    if summary.looks_like_codes or summary.kind is None:
        return f"used as the {variable}"
    return f"used as the {variable}; by itself a {summary.text}"


def _format_notes(table: Table, declared: dict[str, str]) -> Iterator[str]:
    if unsupported := table.metadata.unsupported_columns:
        yield f"  Not read, being lists, records or raw bytes: {format_names(unsupported)}"
    if table.times is not None and (untimed := int(np.isnan(table.times).sum())):
        yield f"  {untimed:,} rows with no time give subjects' own values, and no point of a curve"
    for line in format_design_hints(table):
        yield f"  Consider for this table: {line}"
    has_survival = any(use.startswith("survival") for use in declared.values())
    if not has_survival and (entry := format_survival_hint(table)):
        yield f"  Consider under `variables`: {entry}"
