"""Reading clusters, order, weights and exposure, and the two columns of a survival time."""

import re

import numpy as np
import pandas as pd

from givenz.io.columns.column import Column
from givenz.io.names import format_names, normalize_name
from givenz.io.rows.groups import encode_groups
from givenz.io.specs import Coding, ColumnSpec
from givenz.io.table import Table

NO_EVENT, EVENT = ("0", "false"), ("1", "true")
# The names of a status, and the labels of its 1, that suggest that 1 means no event.
NO_EVENT_NAME = re.compile(r"cens|cnsr|alive|living|surviv(ed|or|ing)|free\b|no[ _.]?event")
NO_EVENT_LABEL = re.compile(r"(right.)?censor|alive|living|surviv|no event|.*\bfree$")


def read_design(table: Table, name: str, source: ColumnSpec) -> Column:
    """Read a design column. Clusters are returned as codes, so their names are not published."""
    if source.role in ("cluster", "sampling_strata"):
        return Column("number", table.get_column(name, as_labels=True).values)
    column = table.get_numbers(name, source.coding)
    if source.role == "order":
        _validate_order(table, name, column)
    elif column.type == "date":
        raise table.build_error(name, f"`{source.role}` must be numbers, not dates.")
    else:
        cause = f"but `{source.role}` cannot be negative. Correct it, or leave the row out."
        table.validate_rows(name, column.values < 0, cause)
    return column


def read_follow_up(table: Table, name: str, source: ColumnSpec) -> Column:
    """Read follow-up times. A status of 9 may be unknown while a time of 9 is real."""
    markers = tuple(code for code in source.missing if not code.isdecimal())
    column = table.get_numbers(name, Coding(markers, sentinels=source.missing))
    if column.type == "date":
        raise table.build_error(
            name, "a survival `time` is a length of follow-up, not a date. Subtract the start."
        )
    cause = "but a survival `time` cannot be negative. Correct it, or list it under `missing`."
    table.validate_rows(name, column.values < 0, cause)
    return column


def read_events(table: Table, name: str, source: ColumnSpec) -> Column:
    """Return 1 for an event and 0 for a censored time, with the events' statuses as `levels`."""
    status = table.get_column(name, source.coding, as_labels=True)
    present = ~np.isnan(status.values)
    is_event = present & (table.match_values(name, source.censored or NO_EVENT, source.coding) < 0)
    event_values = [status.levels[int(code)] for code in np.unique(status.values[is_event])]
    if source.levels:
        table.get_ordinal(name, source.levels, source.coding)
    if not source.censored:
        is_reversed = any(NO_EVENT_LABEL.match(normalize_name(value)) for value in event_values)
        if NO_EVENT_NAME.search(normalize_name(name)) or (is_reversed and len(event_values) == 1):
            raise table.build_error(
                name,
                "by its name or label, 1 could mean an event or a censored time. Set `censored` to"
                " the value that means no event.",
            )
        if (is_event & (table.match_values(name, EVENT, source.coding) < 0)).any():
            raise table.build_error(
                name,
                f"the status has the values {format_names(status.levels)}, not only 0 and 1. Set"
                " `censored` to those that mean no event.",
            )
    elif len(event_values) > 1 and not source.levels:
        raise table.build_error(
            name,
            f"besides the `censored` values, the status has {format_names(event_values)}. Add those"
            " that mean no event to `censored` or `missing`. If they all count as the event,"
            " list every status under `levels`.",
        )
    return Column("number", np.where(present, is_event, np.nan), tuple(event_values))


def _validate_order(table: Table, name: str, column: Column) -> None:
    series = encode_groups(table.cells[table.cluster]) if table.cluster else 0
    positions = pd.DataFrame({"series": series, "order": column.values})
    is_tied = (positions.duplicated() & positions.notna().all(axis=1)).to_numpy()
    remedy = "Keep one row for each"
    if table.cluster is None:
        remedy += ", or, for several series, name the column that tells them apart as `cluster`"
    cause = f"as an earlier row of the series has, but `order` allows no ties. {remedy}."
    table.validate_rows(name, is_tied, cause)
