"""Cell formats, formulas and hidden sheets of Excel files."""

import datetime
import io
import re
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from givenz.errors import InputError


def build_book(cells, number_format=None):
    book = openpyxl.Workbook()
    book.active.append(["n", "x"])
    for index, cell in enumerate(cells):
        book.active.append([index, cell])
        if number_format:
            book.active.cell(index + 2, 2).number_format = number_format
    return book


def to_bytes(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("cells", "number_format", "expected", "unit"),
    [
        ([0.17, "NA", 1], "0%", [17, np.nan, 100], "%"),
        ([0.175, "35%", 0.07], "0.0%", [17.5, 35, 7], "%"),
        ([17, 35], '0"%"', [17, 35], None),
        ([2.5, 0.25, "NA"], "[h]:mm", [60, 6, np.nan], "hours"),
        ([1.234, "#DIV/0!", "5"], None, [1.234, np.nan, 5], None),
    ],
)
def test_cell_formats(read, cells, number_format, expected, unit):
    column = read(to_bytes(build_book(cells, number_format)), "a.xlsx").get_column("x")
    np.testing.assert_array_equal(column.values, expected)
    assert column.unit == unit


def test_plain_number_among_durations_raises_input_error(read):
    cells = [datetime.timedelta(hours=30), datetime.timedelta(hours=2), 3]
    with pytest.raises(InputError, match=r"row 4 has '3 \(no time format\)'"):
        read(to_bytes(build_book(cells)), "a.xlsx").get_column("x")


def test_serial_numbers_among_dates(read):
    dates = [datetime.date(2023, 6, 1), datetime.date(2024, 1, 31), datetime.date(2023, 6, 14)]
    expected = [(date - datetime.date(1970, 1, 1)).days for date in dates]
    book_1904 = build_book([*dates[:2], 45091 - 1462])
    book_1904.epoch = CALENDAR_MAC_1904
    for table in (
        read(to_bytes(build_book([*dates[:2], 45091])), "a.xlsx"),
        read(to_bytes(book_1904), "a.xlsx"),
        read("n,x\n0,01/06/2023\n1,31/01/2024\n2,45091\n"),
    ):
        assert list(table.get_column("x").values) == expected


@pytest.mark.parametrize("number", [99999, 2023])
def test_implausible_number_among_dates_raises_input_error(read, declare, number):
    dates = [datetime.date(1970, 1, day) for day in (2, 3)]
    table = read(to_bytes(build_book([*dates, number])), "a.xlsx")
    with pytest.raises(InputError, match=f"row 4 has '{number}'.*`missing`"):
        table.get_column("x")
    assert list(declare(table, "x", missing=[str(number)]).values) == [1, 2]


def test_hidden_sheet_is_not_a_second_table(read):
    book = build_book([5, 6])
    lookup = book.create_sheet("Lookup")
    lookup.sheet_state = "hidden"
    for row in (["code", "x"], [1, 7]):
        lookup.append(row)
    assert list(read(to_bytes(book), "a.xlsx").get_column("x").values) == [5, 6]
    assert list(read(to_bytes(book), "a.xlsx", sheet="Lookup").get_column("x").values) == [7]


def test_formula_without_a_stored_value_is_reported(read):
    content = to_bytes(build_book([*range(500), "=A502*2"]))
    table = read(content, "a.xlsx")
    assert len(table.get_column("n").present) == 501
    with pytest.raises(InputError, match=r"'x': row 502 has '=A502\*2', a formula with no stored"):
        table.get_column("x")


@pytest.mark.parametrize(
    ("stored", "expected"), [(b"><f>A3</f><v>1</v>", 1), (b' t="str"><f>A3</f><v></v>', np.nan)]
)
def test_formula_with_a_stored_value(read, stored, expected):
    file = io.BytesIO()
    with (
        ZipFile(io.BytesIO(to_bytes(build_book([5, "=A3"])))) as source,
        ZipFile(file, "w") as copy,
    ):
        for name in source.namelist():
            copy.writestr(name, re.sub(rb"><f>A3</f><v ?(/>|></v>)", stored, source.read(name)))
    np.testing.assert_array_equal(
        read(file.getvalue(), "a.xlsx").get_column("x").values, [5, expected]
    )
