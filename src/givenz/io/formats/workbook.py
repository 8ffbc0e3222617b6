"""Excel and OpenDocument workbooks."""

import datetime
import io
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any
from zipfile import ZipFile

import numpy as np
import python_calamine
lazy import openpyxl  # type: ignore[import-untyped]

from givenz.errors import InputError
from givenz.io.columns.column import SAMPLE_SIZE, Unit
from givenz.io.formats.arrow import convert_objects, normalize_array
from givenz.io.formats.header import HEADER_SEARCH_ROWS, locate_header
from givenz.io.formats.raw import Metadata, RawTable
from givenz.io.names import INVALID_MARK, clean_text, format_names, format_suggestion
from givenz.io.specs import TableSpec

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
EMPTY_FORMULA = re.compile(rb"(/(\w+:)?f>|<(\w+:)?f\b[^>]*/>)\s*(<(\w+:)?v ?/>|<v></v>)?\s*</")
FORMULA_CAUSE = (
    "a formula with no stored value. Open the workbook in Excel or LibreOffice, and save it."
)
# A percent sign in quotes or after a backslash is a literal, which does not scale the number.
LITERALS = re.compile(r'"[^"]*"|\\.')
# The difference between the serial numbers of one date in the 1900 and 1904 date systems.
DAYS_1900_TO_1904 = 1462


@dataclass
class _Details:
    """What calamine does not report. Rows and columns are zero-based.

    percent_votes: by column, the sampled numbers with a percent format, less those without.
    """

    percent_votes: Counter[int] = field(default_factory=Counter)
    formulas: dict[tuple[int, int], str] = field(default_factory=dict)
    is_1904: bool = False


def read_workbook(content: bytes, spec: TableSpec, suffix: str) -> RawTable:
    """Read the only table of a workbook, or the sheet `spec.sheet`."""
    has_merges = suffix != ".ods"  # calamine does not read the merged cells of ODS files.
    sheet = _select_sheet(content, spec, has_merges)
    grid: list[list[Any]] = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
    row_count = HEADER_SEARCH_ROWS + (spec.header_row or 0)
    details = _Details()
    if suffix in (".xlsx", ".xlsm"):
        details = _read_details(content, sheet.name, row_count + SAMPLE_SIZE)
    has_formulas = False
    for (row, column), formula in details.formulas.items():
        grid += [[None] * len(grid[0]) for _ in range(row + 1 - len(grid))]
        if column < len(grid[0]) and grid[row][column] is None:
            grid[row][column], has_formulas = formula + INVALID_MARK, True
    grid = [[None if type(c) is python_calamine.CellError else c for c in row] for row in grid]
    top = [[_format_name(cell, spec) for cell in row] for row in grid[:row_count]]
    header, start = locate_header(top, spec)
    # A cell that is merged over several rows gives its value to each.
    for (first, left), (last, _) in sheet.merged_cell_ranges if has_merges else ():
        if header < first < len(grid) and left < len(grid[first]):
            for cells in grid[first + 1 : last + 1]:
                cells[left] = grid[first][left]
    columns, units = [], {}
    for index, (name, *values) in enumerate(zip(top[header], *grid[start:], strict=True)):
        values, unit = _apply_format(values, details.percent_votes[index] > 0, details.is_1904)
        columns.append(normalize_array(convert_objects(values, spec)))
        if unit:
            units[clean_text(name)] = unit
    metadata = Metadata(units=units, invalid_cause=FORMULA_CAUSE if has_formulas else None)
    return RawTable.from_columns(top[header], columns, np.arange(start, len(grid)) + 1, metadata)


def _select_sheet(
    content: bytes, spec: TableSpec, has_merges: bool
) -> python_calamine.CalamineSheet:
    """Return `spec.sheet`, or else the only table. A hidden one counts if none is visible."""
    book = python_calamine.load_workbook(io.BytesIO(content))
    if spec.sheet is not None and spec.sheet not in book.sheet_names:
        hint = format_suggestion(spec.sheet, book.sheet_names)
        raise InputError(f"no sheet {spec.sheet!r}. {hint}")
    names = [spec.sheet] if spec.sheet else book.sheet_names
    sheets = [book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names]
    # A sheet with one column holds notes.
    sheets = [sheet for sheet in sheets if sheet.width > 1]
    visibility = {info.name: info.visible for info in book.sheets_metadata}
    visible = python_calamine.SheetVisibleEnum.Visible
    sheets = [sheet for sheet in sheets if visibility[sheet.name] == visible] or sheets
    if not sheets:
        raise InputError("found no table of two or more columns.")
    if len(sheets) > 1:
        names = [sheet.name for sheet in sheets]
        raise InputError(f"the workbook has several sheets. Set `sheet`: {format_names(names)}.")
    return sheets[0]


def _read_details(content: bytes, sheet_name: str, row_count: int) -> _Details:
    """Read the number formats of the first `row_count` rows, the formulas and the date system."""
    details = _Details()
    # openpyxl is stricter than calamine. A file whose styles it rejects still gives its values.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        # openpyxl is slow, so it reads all rows only if some formula lacks its value.
        with ZipFile(io.BytesIO(content)) as archive:
            parts = (archive.read(name) for name in archive.namelist() if "/worksheets/" in name)
            read_all = any(b"f>" in xml and EMPTY_FORMULA.search(xml) for xml in parts)
        with closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True)) as book:
            details.is_1904 = book.epoch.year == 1904
            book[sheet_name].reset_dimensions()
            for row in book[sheet_name].iter_rows(max_row=None if read_all else row_count):
                for cell in row:
                    if cell.data_type == "f":
                        formula = str(getattr(cell.value, "text", cell.value))
                        details.formulas[cell.row - 1, cell.column - 1] = formula
                    if cell.data_type in ("n", "f") and cell.value is not None:
                        is_percent = "%" in LITERALS.sub("", cell.number_format)
                        details.percent_votes[cell.column - 1] += 1 if is_percent else -1
    return details


def _apply_format(
    cells: Sequence[object], is_percent: bool, is_1904: bool
) -> tuple[list[object], Unit | None]:
    """Return a column's cells in the unit that the sheet shows, and that unit."""
    types = set(map(type, cells))
    if datetime.timedelta in types:
        return [_to_hours(cell) for cell in cells], "hours"
    if is_percent:
        cells = [cell.rstrip("% ") if isinstance(cell, str) else cell for cell in cells]
        return [round(c * 100, 10) if isinstance(c, int | float) else c for c in cells], "%"
    if is_1904 and types & {datetime.date, datetime.datetime}:
        cells = [c + DAYS_1900_TO_1904 if isinstance(c, int | float) else c for c in cells]
    return list(cells), None


def _to_hours(cell: object) -> object:
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
    # A plain number among durations may be days, as Excel stores them, or hours as typed.
    if isinstance(cell, int | float) and cell != 0:
        return f"{cell:.15g} (no time format)"
    return cell / datetime.timedelta(hours=1) if isinstance(cell, datetime.timedelta) else cell


def _format_name(cell: object, spec: TableSpec) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0").replace(".", spec.decimal or ".")
    return "" if cell is None else str(cell)
