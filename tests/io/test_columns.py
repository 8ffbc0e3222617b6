import io

import numpy as np
import pandas as pd
import pytest

from givenz.errors import InputError
from givenz.io.summary import summarize_column


@pytest.fixture
def parse_column(read):
    def parse_column(cells, separator=",", **settings):
        text = "".join(f'{i}{separator}"{cell}"\n' for i, cell in enumerate(cells))
        return read(f"n{separator}x\n{text}", **settings).get_column("x")

    return parse_column


def test_non_numeric_value_error_names_its_row(read):
    rows = "".join(f"{i},{i / 7:.2f}\n" for i in range(400))
    table = read(f"Title\n\nn,x\n\n{rows}400,<0.1\n")
    with pytest.raises(InputError, match=r"file.csv, column 'x': row 405 has '<0.1'"):
        table.get_column("x")
    assert table.get_column("n").type == "number"


@pytest.mark.parametrize(
    "cells",
    [
        ["<0.1"] * 30 + ["0.2", "0.3", "0.4"],
        ["0.5", *(f"{i}%" for i in range(20))],
        ["<5%", "5%", "10%"],
        [f"${i}.50" for i in range(20)],
        ["1", "2", "inf"],
        ["1", "2", "1e999"],
        ["1.5", "2,5", "3.5"],
    ],
)
def test_invalid_quantities_raise_input_error(parse_column, cells):
    with pytest.raises(InputError, match=r"row \d+ has"):
        parse_column(cells)


def test_decimal_marks(parse_column):
    with pytest.raises(InputError, match=r"row 2 has '1.234'.*Set `decimal`"):
        parse_column(["1.234", "987"], ";")
    with pytest.raises(InputError, match="Set `decimal`"):
        parse_column(["1,234", "987"])
    assert list(parse_column(["1.234", "987"], ";", decimal=",").values) == [1234, 987]
    assert list(parse_column(["1.234", "987"]).values) == [1.234, 987]
    assert list(parse_column(["1.234", "0,5"], ";").values) == [1234, 0.5]
    assert list(parse_column(["1 234,5", "1E+03"], ";").values) == [1234.5, 1000]


def test_labels(parse_column):
    assert parse_column(["None", "Low", "low ", "LOW", "Low"]).levels == ("Low", "None")
    assert parse_column(["AA", "Aa", "aa"], match_case=True).levels == ("AA", "Aa", "aa")
    assert parse_column(["01234", "1234", "90210"]).levels == ("01234", "1234", "90210")


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01-02", "1970-01-31"],
        ["02/01/1970", "31/01/1970"],
        ["1/2/1970", "1/31/1970"],
        ["02.01.70", "31.01.70"],
        ["02JAN1970", "31JAN1970"],
        ["1970-01-02T01:00:00+01:00", "1970-01-31 00:00"],
    ],
)
def test_dates(parse_column, cells):
    assert list(parse_column(cells).values) == [1, 30]


def test_ambiguous_dates_require_date_format(parse_column):
    cells = ["01/02/1970", "03/01/1970"]
    with pytest.raises(InputError, match=r'Set `date_format` to "%d/%m/%Y" or "%m/%d/%Y"'):
        parse_column(cells)
    assert list(parse_column(cells, date_format="%d/%m/%Y").values) == [31, 2]
    with pytest.raises(InputError, match="row 4 has '1970-02-30'"):
        parse_column(["1970-01-01", "1970-01-02", "1970-02-30"])


def test_typed_files_keep_their_types(read):
    frame = pd.DataFrame(
        {
            "id": [1.0, 2.0],
            "day": pd.to_datetime(["1970-01-02", "1970-01-31"]),
            "site": pd.Categorical(["1", "2"]),
            "x": [1.234, 0.1 + 0.2],
        }
    )
    table = read(frame.to_parquet(), "a.parquet")
    assert table.get_column("site").type == "text"
    np.testing.assert_array_equal(table.get_column("x").values, frame["x"])
    frame.to_excel(book := io.BytesIO(), index=False)
    for typed in (table, read(book.getvalue(), "a.xlsx")):
        assert list(typed.get_column("day").values) == [1, 30]
        assert typed.get_column("id", as_labels=True).levels == ("1", "2")


def test_summary_flags_integer_codes(read):
    table = read("site,age\n" + "".join(f"{i % 4 + 1},{20 + i}\n" for i in range(40)))
    assert "if these are codes" in summarize_column(table, "site").text
    assert not summarize_column(table, "age").looks_like_codes


def test_ambiguous_two_digit_years_raise_input_error(parse_column):
    with pytest.raises(InputError, match=r"row 2 has '31/01/65', whose century is unclear"):
        parse_column(["31/01/65", "31/01/75"])


@pytest.mark.parametrize(
    ("first", "last", "gap"), [(20231231, 20240101, 1), (202312, 202401, 31), (2023, 2024, 1)]
)
def test_times_written_as_packed_dates(read, first, last, gap):
    table = read(f"id,t\na,{first}\na,{last}\n", id="id", time="t", time_from="first_visit")
    assert list(table.times) == [0, gap]


def test_decimal_comma_does_not_affect_numeric_cells(read):
    pd.DataFrame({"n": [1, 2], "x": [1.234, "2,5"]}).to_excel(book := io.BytesIO(), index=False)
    assert list(read(book.getvalue(), "a.xlsx", decimal=",").get_column("x").values) == [1.234, 2.5]


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01", "1970-04"],
        ["1970/01", "1970/04"],
        ["1/1970", "04/1970"],
        ["Jan 1970", "Apr 1970"],
        ["January 1970", "April 1970"],
        ["1970M01", "1970M04"],
        ["1970Q1", "1970-Q2"],
    ],
)
def test_months_and_quarters_are_dates(parse_column, cells):
    assert (parse_column(cells).type, list(parse_column(cells).values)) == ("date", [0, 90])


def test_seasons_and_ambiguous_months_are_not_dates(parse_column):
    assert parse_column(["2009-10", "2010-11", "2011-12", "2012-13"]).type == "text"
    with pytest.raises(InputError, match=r"'Jan-70'.*a month or a day. Set `date_format`"):
        parse_column(["Jan-70", "Apr-70"])
    assert list(parse_column(["Jan-70", "Apr-70"], date_format="%b-%y").values) == [0, 90]


def test_percentages_are_numbers(parse_column):
    actual = parse_column(["12.5%", "0", "7 %", "-1%"])
    assert (list(actual.values), actual.unit) == ([12.5, 0, 7, -1], "%")
    assert list(parse_column(["12,5%", "7%"], ";").values) == [12.5, 7]


def test_clock_times_require_kind(read):
    table = read("n,x\n1,08:30\n2,12:15 AM\n3,1:00:36 pm\n")
    with pytest.raises(InputError, match=r"'08:30'.*clock time.*`kind: scalar`"):
        table.get_column("x")
    assert table.get_numbers("x").values == pytest.approx([8.5, 0.25, 13.01])
    assert len(table.get_column("x", as_labels=True).levels) == 3


def test_inconsistent_decimal_mark_requires_kind(read):
    table = read('picks,score\n"1,2",0.5\n3,1.25\n"2,4",7\n')
    with pytest.raises(InputError, match=r"'picks': row 2 has '1,2'.*another decimal mark"):
        table.get_column("picks")
    assert list(table.get_column("score").values) == [0.5, 1.25, 7]
    assert table.get_column("picks", as_labels=True).levels == ("1,2", "2,4", "3")
    assert list(table.get_numbers("picks").values) == [1.2, 3, 2.4]
    with pytest.raises(InputError, match=r"'version'.*another decimal mark"):
        read("version;a\n1.2;0,5\n1.10;2,5\n").get_column("version")


@pytest.mark.parametrize(
    ("others", "code"),
    [
        (range(1, 8), "-99"),
        (range(18, 90), "999"),
        (range(0, 90_000, 1000), "-9"),
        (range(-50, 50), "-2147483648"),
        (range(11), "88"),
        ([1, 2] * 5, "9"),
        (range(150, 200), "999.9"),
        (range(20), "123456"),
    ],
)
def test_outlying_sentinels_raise_input_error(parse_column, others, code):
    cells = [*others, code, code]
    with pytest.raises(InputError, match=rf"has '{code}'.*Set `missing: \[{code}\]`"):
        parse_column(cells)
    assert np.isnan(parse_column(cells, missing=[code]).values).sum() == 2
    assert parse_column(cells, not_missing=[code]).values[-1] == float(code)


@pytest.mark.parametrize(
    "cells",
    [
        [*range(40, 95), 99, 99],
        [*range(-150, 50), -99],
        [-1, 0, 1] * 5,
        [0, 1, 2, 3, 9],
        [0] * 9 + [500, 800, 1200],
        [*range(20), 123456],
    ],
)
def test_regular_values_are_not_sentinels(parse_column, cells):
    assert list(parse_column(cells).values) == cells
