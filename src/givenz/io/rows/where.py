"""Row selection by a table's `where`."""

from contextlib import suppress

import numpy as np

from givenz.arrays import Mask
from givenz.io.columns.column import Column, factorize, is_present
from givenz.io.columns.dates import parse_days
from givenz.io.columns.sheet import Sheet
from givenz.io.names import format_suggestion
from givenz.io.rows.groups import encode_groups, is_varying_within
from givenz.io.specs import Range


def apply_where(sheet: Sheet, subject: str | None, time: str | None) -> None:
    """Filter by `spec.where`. A column that is constant within subjects selects whole subjects."""
    # Each condition sees every row, so that their order cannot matter.
    conditions: dict[str, Mask] = {}
    for query, condition in sheet.spec.where:
        name = sheet.find(query)
        if isinstance(condition, Range):
            keep_mask = _match_range(sheet, name, condition)
        else:
            keep_mask = _match_listed(sheet, name, condition)
        if subject and time:
            subjects = encode_groups(sheet.cells[subject])
            if name == time or is_varying_within(encode_groups(sheet.cells[name]), subjects):
                keep_mask |= ~is_present(sheet.cells[name]) & ~is_present(sheet.cells[time])
            else:
                keep_mask = np.isin(codes := factorize(sheet.cells[subject])[0], codes[keep_mask])
        conditions[name] = conditions.get(name, keep_mask) & keep_mask
    remaining = np.ones(len(sheet.rows), bool)
    for name, keep_mask in conditions.items():
        sheet.filter_rows(keep_mask[remaining], f"outside the selection on {name}")
        remaining &= keep_mask


def _match_listed(sheet: Sheet, name: str, values: tuple[str, ...]) -> Mask:
    for value in values:
        if (sheet.match_values(name, [value]) < 0).all():
            hint = format_suggestion(value, sheet.get_column(name, as_labels=True).levels)
            raise sheet.build_error(name, f"no row has {value!r}, which `where` lists. {hint}")
    return sheet.match_values(name, values) >= 0


def _match_range(sheet: Sheet, name: str, limits: Range) -> Mask:
    column = sheet.get_numbers(name)
    low = -np.inf if limits.min is None else _parse_limit(sheet, name, column, limits.min)
    high = np.inf if limits.max is None else _parse_limit(sheet, name, column, limits.max)
    # A `max` without a time includes the whole day.
    is_day = column.type == "date" and ":" not in (limits.max or "")
    return (column.values >= low) & ((np.floor(column.values) if is_day else column.values) <= high)


def _parse_limit(sheet: Sheet, name: str, column: Column, text: str) -> float:
    limit = np.nan
    if column.type != "date":
        with suppress(ValueError):
            limit = float(text)
    elif text.count("-") >= 2:
        limit = parse_days([text], "ISO8601")[0]
    if np.isnan(limit):
        form = "a date such as 2024-01-31" if column.type == "date" else "a number"
        raise sheet.build_error(name, f"a limit in `where` must be {form}, not {text!r}.")
    return limit
