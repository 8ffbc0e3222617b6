"""Conversion of dates, months, quarters and clock times."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from givenz.arrays import Floats, Ints
from givenz.errors import InputError
from givenz.io.columns.column import (
    CATEGORY_REMEDY,
    SAMPLE_SIZE,
    Column,
    describe_rows,
    factorize,
    is_present,
    match_regex,
)

DATE_LIKE = r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]?[A-Za-z]{3,9}[- ]?\d{2,4})([ T].*)?$"
YEAR, MONTH = r"(1[6-9]|20)\d\d", r"(0[1-9]|1[0-2])"
MONTH_NAME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
MONTH_LIKE = (
    rf"^({YEAR}([-/M]{MONTH}|[- ]?Q[1-4]|[- ]{MONTH_NAME})|(\d\d?[-/]|{MONTH_NAME}[- ]){YEAR})$"
)
# Jan-23 is how a spreadsheet shows a month, and also how it shows a day.
MONTH_OR_DAY = rf"^{MONTH_NAME}-\d\d$"
QUARTER = re.compile(r"^(\d{4})[- ]?Q([1-4])$")
SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")
CLOCK = r"^\d{1,4}:[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[AaPp][Mm])?$"
DAY_FORMATS = [
    *(
        mark.join((*order, year))
        for mark in "/.-"
        for order in (("%d", "%m"), ("%m", "%d"))
        for year in ("%Y", "%y")
    ),
    *(mark.join(("%d", "%b", year)) for mark in ("", " ", "-") for year in ("%Y", "%y")),
    "%d %B %Y",
]
DATE_FORMATS = ["ISO8601"] + [d + t for d in DAY_FORMATS for t in ("", " %H:%M", " %H:%M:%S")]
MONTH_FORMATS = ["%Y-%m", "%Y/%m", "%YM%m", "%m/%Y", "%m-%Y"] + [
    mark.join(parts)
    for mark in " -"
    for name in ("%b", "%B")
    for parts in ((name, "%Y"), ("%Y", name))
]
# Times such as 20240131. As numbers, they would jump at the end of each month or year.
PACKED_MONTH = rf"^(19|20)\d\d{MONTH}"
PACKED_DATES = {"%Y%m%d": rf"{PACKED_MONTH}[0-3]\d$", "%Y%m": rf"{PACKED_MONTH}$"}
# Heuristic: a format is applied to all cells if it parses this share of a trial sample.
TRIAL_SIZE, MIN_PARSED_SHARE = 20, 0.3
# Two-digit years are parsed as 1969 to 2068, which puts 65 ninety years after 75.
MAX_TWO_DIGIT_YEAR_SPAN = 70 * 365
# A spreadsheet stores a date as days since 1899-12-30, which a cell shows if it loses its format.
SERIAL, SERIAL_OF_1970 = r"^\d{1,5}([.,]\d+)?$", 25_569
# Heuristic: the largest distance in days between a serial number and the column's other dates.
MAX_SERIAL_GAP = 10 * 365


def convert_temporal(cells: pa.Array) -> Column:
    """Convert typed dates and timestamps to days since 1970."""
    elapsed = cells.to_numpy(zero_copy_only=False) - np.datetime64(0, "D")
    return Column("date", elapsed / np.timedelta64(1, "D"))


def parse_packed_dates(cells: pa.Array, rows: Ints, date_format: str | None) -> Column | None:
    """Parse a `time` or `order` column in `date_format`, or as dates such as 20240131."""
    present = is_present(cells)
    packed = (key for key in PACKED_DATES if match_regex(cells, PACKED_DATES[key])[present].all())
    date_format = date_format or next(packed, None)
    return _parse_best_format(cells, rows, [date_format]) if date_format else None


def parse_dates(
    cells: pa.Array, distinct: pa.Array, rows: Ints, date_format: str | None
) -> Column | None:
    """Parse dates, or return None. A month or a quarter is read as its first day."""
    sample, stated = distinct[:SAMPLE_SIZE], [date_format] if date_format else []
    is_date, is_serial = match_regex(sample, DATE_LIKE), match_regex(sample, SERIAL)
    if is_date.any() and (is_date | is_serial).mean() > 0.5:
        return _parse_with_serials(cells, rows, [*stated, "ISO8601"] if stated else DATE_FORMATS)
    # A stated format also finds dates that look like none of the usual forms, but not numbers.
    is_unusual = stated and not match_regex(sample, r"^[-+\d.,]+$").any()
    if is_unusual and (dates := _parse_best_format(cells, rows, stated)):
        return dates
    is_month = match_regex(sample, MONTH_LIKE).mean() > 0.5 and not _is_season_column(sample)
    if not (is_month or match_regex(sample, MONTH_OR_DAY).mean() > 0.5):
        return None
    for formats in (stated, MONTH_FORMATS):
        if dates := _parse_best_format(cells, rows, formats):
            return dates
    raise InputError(
        f"{describe_rows(cells, rows, is_present(cells))}, which may be a month or a day. Set"
        f' `date_format`, as in "%b-%y", {CATEGORY_REMEDY}.'
    )


def parse_clock_times(
    cells: pa.Array, distinct: pa.Array, rows: Ints, require_numbers: bool
) -> Column | None:
    """Parse clock times as hours since midnight, or return None for other text."""

    def parse_hours(text: str) -> float:
        parts = [float(part) for part in re.findall(r"[\d.]+", text)]
        if text[-1] in "Mm":
            parts[0] = parts[0] % 12 + (12 if text[-2] in "Pp" else 0)
        return float(sum(part / 60**index for index, part in enumerate(parts)))

    if match_regex(distinct, CLOCK).mean() <= 0.5:
        return None
    is_clock = match_regex(cells, CLOCK)
    if not require_numbers:
        raise InputError(
            f"{describe_rows(cells, rows, is_clock)}, which looks like a clock time. Declare the"
            " column under `variables`: with `kind: scalar` for hours, or with"
            " `kind: category`."
        )
    if (invalid := is_present(cells) & ~is_clock).any():
        raise InputError(f"{describe_rows(cells, rows, invalid)}, which is not a clock time.")
    codes, texts = factorize(cells)
    return Column("number", np.array([*map(parse_hours, texts), np.nan])[codes], unit="hours")


def parse_days(texts: list[str], date_format: str) -> Floats:
    """Return days since 1970, with NaN for text that does not match `date_format`."""
    timestamps = pd.to_datetime(pd.Index(texts), format=date_format, errors="coerce", utc=True)
    return np.asarray((timestamps - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), float)


def _is_season_column(cells: pa.Array) -> bool:
    """Return whether all values span two consecutive years, as 2010-11 does."""
    matches = [SEASON.fullmatch(text) for text in cells.to_pylist()]
    return all(match and int(match[2]) == (int(match[1]) + 1) % 100 for match in matches)


def _parse_with_serials(cells: pa.Array, rows: Ints, formats: list[str]) -> Column | None:
    """Parse dates among which some are the serial numbers of a spreadsheet."""
    is_serial = match_regex(cells, SERIAL)
    dates = _parse_best_format(pc.if_else(is_serial, None, cells), rows, formats)
    if dates is None or not is_serial.any():
        return dates
    serials = pc.replace_substring(pc.if_else(is_serial, cells, None), ",", ".")
    days = np.asarray(serials.cast(pa.float64())) - SERIAL_OF_1970
    distances = np.maximum(dates.present.min() - days, days - dates.present.max())
    # With fewer than five digits, the number could be a year.
    if (invalid := (distances > MAX_SERIAL_GAP) | (days + SERIAL_OF_1970 < 10_000)).any():
        raise InputError(
            f"{describe_rows(cells, rows, invalid)}, a number among dates that is too far from"
            " them to be a spreadsheet's serial date. Correct it, or list it under `missing`."
        )
    return Column("date", np.where(is_serial, days, dates.values))


def _parse_best_format(cells: pa.Array, rows: Ints, formats: list[str]) -> Column | None:
    """Parse with the one format that fits all cells, or return None if none fits the sample."""
    codes, distinct = factorize(cells)
    if "Q" in distinct[0]:
        distinct = [QUARTER.sub(lambda q: f"{q[1]}-{3 * int(q[2]) - 2:02}", t) for t in distinct]
    trial = distinct[:TRIAL_SIZE]
    try:
        shares = {key: np.isfinite(parse_days(trial, key)).mean() for key in formats}
    except (ValueError, re.error) as error:
        raise InputError(f"`date_format` cannot be used: {error}") from None
    if not (candidates := [key for key in formats if shares[key] > MIN_PARSED_SHARE]):
        return None
    parsed = {date_format: parse_days(distinct, date_format) for date_format in candidates}
    best = min(parsed, key=lambda date_format: int(np.isnan(parsed[date_format]).sum()))
    values = np.append(parsed[best], np.nan)[codes]
    if (unparsed := np.isnan(values) & (codes >= 0)).any():
        raise InputError(
            f"{describe_rows(cells, rows, unparsed)}, which is not a date in the form {best} like"
            " the rest. Correct it, list it under `missing`, or give its date with `recode`."
        )
    for date_format, other in parsed.items():
        if np.isfinite(other).all() and (other != parsed[best]).any():
            differs = np.append(other != parsed[best], False)[codes]
            raise InputError(
                f"{describe_rows(cells, rows, differs)}, where the day and the month could be"
                f' either way round. Set `date_format` to "{best}" or "{date_format}".'
            )
    if "%y" in best and np.ptp(parsed[best]) > MAX_TWO_DIGIT_YEAR_SPAN:
        raise InputError(
            f"{describe_rows(cells, rows, values == parsed[best].max())}, whose century is unclear."
            " Save the dates with years of four digits."
        )
    return Column("date", values)
