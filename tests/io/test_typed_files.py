"""Parquet, Stata, SPSS and SAS files keep their types and metadata."""

import datetime
import io
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import parquet

from givenz.errors import InputError
from givenz.io.draft import draft_config
from givenz.io.specs import Coding, ColumnSpec, TableSpec
from givenz.io.storage import read_table_bytes
from givenz.io.variables import load_variable

SURVEY = pd.DataFrame(
    {
        "id": [83000.0, 83001, 83002, 83003],
        "sex": [1.0, 2, 2, 1],
        "trust": [1.0, 4, 7, 5],
        "born": [datetime.date(1970, 1, day) for day in (2, 3, 4, 31)],
        "town": ["Zürich", "", "Bern", "Bern"],
        "pay": [1.5, np.nan, 0.25, 3],
    }
)
VALUE_LABELS = {"sex": {1: "male", 2: "female"}, "trust": {1: "none", 7: "full"}}


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_values_and_variable_labels(save_and_read, suffix):
    table = save_and_read(
        suffix, SURVEY, settings={"id": "id"}, column_labels={"pay": "Hourly pay"}
    )
    assert list(table.subjects) == ["83000", "83001", "83002", "83003"]
    assert list(table.get_column("born").values) == [1, 2, 3, 30]
    assert table.get_column("town").levels == ("Bern", "Zürich")
    pay = load_variable(table, ColumnSpec("t", ("pay",)))
    assert (list(pay.values), pay.presentation.label) == ([1.5, 0.25, 3], "Hourly pay")


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels(save_and_read, suffix):
    table = save_and_read(suffix, SURVEY, variable_value_labels=VALUE_LABELS)
    assert list(load_variable(table, ColumnSpec("t", ("sex",))).values) == [
        "male",
        "female",
        "female",
        "male",
    ]
    assert list(table.get_numbers("sex").values) == [1, 2, 2, 1]
    assert list(table.get_column("trust").values) == [1, 4, 7, 5]
    assert table.get_ordinal("sex", ("1", "female")).levels == ("male", "female")
    for value in ("2", "Female"):
        settings = {"where": {"sex": value}}
        assert list(
            save_and_read(suffix, SURVEY, settings, variable_value_labels=VALUE_LABELS).rows
        ) == [
            2,
            3,
        ]


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_truncated_file_raises_input_error(save_and_read, read, tmp_path, suffix):
    save_and_read(suffix, pd.concat([SURVEY.drop(columns="id")] * 20))
    with pytest.raises(InputError, match="damaged"):
        read((tmp_path / f"a.{suffix}").read_bytes()[:-301], f"a.{suffix}")


def test_declared_missing_values(save_and_read):
    spss = save_and_read("sav", SURVEY, missing_ranges={"trust": [4, {"lo": 6, "hi": 9}]})
    np.testing.assert_array_equal(spss.get_column("trust").values, [1, np.nan, np.nan, 5])
    stata = save_and_read(
        "dta", SURVEY.assign(trust=[1, "a", 7, 5]), missing_user_values={"trust": ["a"]}
    )
    np.testing.assert_array_equal(stata.get_column("trust").values, [1, np.nan, 7, 5])


def test_undeclared_labelled_sentinel(save_and_read):
    frame = pd.DataFrame({"n": range(6), "age": [30, 31, 35, 40, 555, 555]})
    table = save_and_read("sav", frame, variable_value_labels={"age": {555: "Verweigert"}})
    with pytest.raises(InputError, match=r"Set `missing: \[555\]`"):
        table.get_column("age")
    assert list(table.get_column("age", Coding(missing=("verweigert",))).present) == [
        30,
        31,
        35,
        40,
    ]


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16), pa.binary()])
def test_uuids_are_ids(read, kind):
    ids = [UUID(int=2**127 + k) for k in (1, 2, 1)]
    table = pa.table({"patient_id": pa.array([one.bytes for one in ids], kind), "x": [1, 2, 3]})
    parquet.write_table(table, file := io.BytesIO())
    with pytest.raises(InputError, match=f"an id repeats .'{ids[0]}' is in rows 1 and 3"):
        read(file.getvalue(), "a.parquet")


def test_pandas_metadata_restores_index_and_types(read):
    months = pd.period_range("1970-01", periods=3, freq="M")
    frame = pd.DataFrame({"site": pd.Categorical([3, 1, 3]), "month": months, "l": [[1]] * 3})
    table = read(frame.set_axis(pd.RangeIndex(5, 8, name="key")).to_parquet(), "a.pq", id="key")
    assert (list(table.subjects), table.get_column("site").levels) == (["5", "6", "7"], ("1", "3"))
    assert list(table.get_column("month").values) == [0, 31, 59]
    with pytest.raises(InputError, match="'l': it holds lists"):
        table.find("l")
    table = read(frame.set_axis(["c", "a", "b"]).to_parquet(), "a.pq", id="index_0")
    assert list(table.subject_of_row) == [2, 0, 1]


def test_decimal_comma_does_not_affect_typed_columns(read):
    content = pd.DataFrame({"x": [1.234], "y": ["2,5"]}).to_parquet()
    table = read(content, "a.parquet", decimal=",")
    assert [table.get_column(name).values[0] for name in "xy"] == [1.234, 2.5]


def test_partitioned_directory(read, tmp_path):
    frame = pd.DataFrame({"year": [2020, 2021, 2021], "x": [1.0, 2, 3]})
    frame.to_parquet(tmp_path / "parts", partition_cols=["year"])
    table = read(content := read_table_bytes(tmp_path / "parts"), "parts")
    assert [list(table.get_column(name).values) for name in frame] == [
        [2020, 2021, 2021],
        [1, 2, 3],
    ]
    assert read_table_bytes(tmp_path / "parts") == content
    (tmp_path / "parts" / "notes.csv").write_text("a,b\n")
    with pytest.raises(OSError, match="Parquet files of one table only"):
        read_table_bytes(tmp_path / "parts")


def count_days(date, origin="1970-01-01"):
    return (np.datetime64(date) - np.datetime64(origin)) / np.timedelta64(1, "D")


@pytest.mark.parametrize(
    ("suffix", "display_format", "stored", "expected"),
    [
        ("dta", "%tdDD/NN/CCYY", count_days("2021-04-01", "1960-01-01"), "2021-04-01"),
        ("dta", "%tc", count_days("2021-04-01T06", "1960-01-01") * 86_400_000, "2021-04-01T06"),
        ("dta", "%tw", 61 * 52 + 2, "2021-01-15"),
        ("dta", "%tm", 61 * 12 + 3, "2021-04-01"),
        ("dta", "%tmMon_CCYY", -1, "1959-12-01"),
        ("dta", "%tq", 61 * 4 + 1, "2021-04-01"),
        ("dta", "%th", 61 * 2 + 1, "2021-07-01"),
        *(
            ("sav", name, count_days("2021-04-01", "1582-10-14") * 86_400, "2021-04-01")
            for name in ("QYR8", "MOYR8", "WKYR10", "EDATE10", "DATETIME20")
        ),
        ("xpt", "MONYY7.", count_days("2021-04-01", "1960-01-01"), "2021-04-01"),
        ("xpt", "DATETIME20.", count_days("2021-04-01T06", "1960-01-01") * 86_400, "2021-04-01T06"),
    ],
)
def test_date_formats(save_and_read, suffix, display_format, stored, expected):
    frame = pd.DataFrame({"n": [1, 2], "x": [stored, np.nan]})
    column = save_and_read(suffix, frame, variable_format={"x": display_format}).get_column("x")
    assert column.type == "date"
    np.testing.assert_array_equal(column.values, [count_days(expected), np.nan])


@pytest.mark.parametrize(
    ("suffix", "name"), [("sav", "TIME9"), ("sav", "DTIME11"), ("xpt", "TIME8.")]
)
def test_durations_do_not_wrap_at_24_hours(save_and_read, declare, suffix, name):
    frame = pd.DataFrame({"n": [1, 2, 3], "x": [5_400, 216_000, np.nan]})
    variable = declare(save_and_read(suffix, frame, variable_format={"x": name}), "x")
    assert (list(variable.values), variable.presentation.unit) == ([1.5, 60], "hours")


def test_time_of_day_requires_kind(save_and_read, declare):
    frame = pd.DataFrame({"n": [1, 2, 3], "x": [5_400, 72_000, np.nan]})
    table = save_and_read("sav", frame, variable_format={"x": "TIME8"})
    with pytest.raises(InputError, match="clock time"):
        declare(table, "x")
    assert list(declare(table, "x", kind="scalar").values) == [1.5, 20]


def test_duration_is_converted_to_the_declared_unit(read, declare):
    frame = pd.DataFrame({"x": pd.to_timedelta([36, 12], "h"), "dead": [1, 0]})
    table = read(frame.to_parquet(), "a.parquet")
    for unit, expected in {None: [36, 12], "days": [1.5, 0.5], "min": [2160, 720]}.items():
        scalar, survival = (
            declare(table, "x", unit=unit),
            declare(table, "s", time="x", event="dead", unit=unit),
        )
        assert list(scalar.values) == list(survival.values.time) == expected
        assert scalar.presentation.unit == survival.presentation.unit == (unit or "hours")
    with pytest.raises(InputError, match="'x': it holds durations, so its `unit` cannot be 'kg'"):
        declare(table, "x", unit="kg")


@pytest.mark.parametrize(
    ("suffix", "name", "stored"), [("sav", "PCT5.1", 17), ("xpt", "PERCENT8.", 0.17)]
)
def test_percent_formats(save_and_read, suffix, name, stored):
    frame = pd.DataFrame({"n": [1], "x": [stored]})
    column = save_and_read(suffix, frame, variable_format={"x": name}).get_column("x")
    assert (list(column.values), column.unit) == ([17], "%")


def set_spss_weight(content, record_number):
    return content[:76] + record_number.to_bytes(4, "little") + content[80:]


def test_spss_weight_variable_must_be_declared(tmp_path, read):
    frame = pd.DataFrame(
        {"arm": ["a long label", "b"] * 2, "ill": [0, 0, 1, 1], "w": [3, 4, 5, 6], "k": 1}
    )
    pyreadstat.write_sav(
        frame,
        file := tmp_path / "a.sav",
        column_labels={"ill": "Fell ill."},
        missing_ranges={"ill": [9]},
    )
    # The string of 12 bytes takes two variable records.
    content = set_spss_weight(file.read_bytes(), 4)
    with pytest.raises(InputError, match=r"'w': the file is weighted.*`count: w`.*`weights: w`"):
        read(content, "a.sav")
    assert len(read(content, "a.sav", count="w").rows) == 18
    assert read(content, "a.sav", weights="w").design == {"weights": "w"}
    assert len(read(content, "a.sav", ignore_file_weights=True).rows) == 4
    assert "count: w" in draft_config(content, TableSpec(path="a.sav"), "title")
