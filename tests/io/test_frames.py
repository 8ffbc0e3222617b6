"""Data frames are read through the same typed path as files."""

import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from givenz.errors import InputError
from givenz.io.specs import ColumnSpec, TableSpec
from givenz.io.table import convert_frame
from givenz.io.variables import load_variable

CSV = """,id,dose,code,flag,arm,day,share,mixed
0,12345678901,0.5,10.0,TRUE,b,2024-01-31,5%,1
1,2,1.0,,FALSE,A,2024-02-01,7.5%,x
2,3,NA,2.0,TRUE,B,,10%,y
3,4,2.25,2.0,,a,2024-03-01,0,z
"""
CONVERTERS = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.table}


def convert(frame, **settings):
    return convert_frame(frame, TableSpec(path="data", **settings))[0]


@pytest.mark.parametrize("library", CONVERTERS)
@pytest.mark.parametrize("kind", [None, "category"])
def test_frame_from_read_csv_matches_the_file(read, library, kind):
    expected = read(CSV, id="id")
    actual = convert(CONVERTERS[library](pd.read_csv(io.StringIO(CSV))), id="id")
    assert list(actual.subjects) == list(expected.subjects) == ["12345678901", "2", "3", "4"]
    assert set(actual.names) - actual.keys == set(expected.names) - {"id"}
    for name in set(expected.names) - {"id"}:
        left, right = (load_variable(t, ColumnSpec("t", (name,), kind)) for t in (actual, expected))
        assert (left.kind, left.presentation) == (right.kind, right.presentation)
        assert list(left.observed_indices) == list(right.observed_indices)
        pd.testing.assert_series_equal(pd.Series(left.values), pd.Series(right.values))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([0.1, np.nan, 3], np.float32), [0.1, np.nan, 3]),
        (pd.array([1, None, 3], "Int8"), [1, np.nan, 3]),
        (pd.arrays.SparseArray([1.0, np.nan, 3]), [1, np.nan, 3]),
        ([Decimal("1.5"), None, Decimal(3)], [1.5, np.nan, 3]),
        ([1.234, "NA", 3], [1.234, np.nan, 3]),
        ([1.234, pd.NA, " 3 "], [1.234, np.nan, 3]),
        ([datetime.date(1970, 1, 2), None, datetime.datetime(1970, 1, 3, 12)], [1, np.nan, 2.5]),
        (
            pd.to_datetime(["1970-01-02T01:00+01:00", None, "1970-01-03T13:00+01:00"]),
            [1, np.nan, 2.5],
        ),
        (pd.period_range("1970-01", periods=3, freq="M"), [0, 31, 59]),
    ],
)
def test_typed_values_are_exact(values, expected):
    table = convert(pd.DataFrame({"n": [1, 2, 3], "x": values}))
    np.testing.assert_array_equal(table.get_column("x").values, expected)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([True, False, True], ("False", "True")),
        ([True, None, False], ("False", "True")),
        (["a", 1, "b"], ("1", "a", "b")),
        (pd.Categorical([3, 1, None]), ("1", "3")),
        (pd.cut([1, 2, 7], [0, 5, 10]), ("(0, 5]", "(5, 10]")),
    ],
)
def test_categories(values, levels):
    assert convert(pd.DataFrame({"n": [1, 2, 3], "x": values})).get_column("x").levels == levels


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, np.inf, 3], "row 2 has 'inf', which is not a finite number"),
        ([1.5, "<0.1", 3], "row 2 has '<0.1', which is not a number"),
        ([[1], [2], []], "it holds lists"),
        ([{"a": 1}] * 3, "it holds lists"),
    ],
)
def test_invalid_column_raises_only_when_used(values, message):
    table = convert(pd.DataFrame({"n": [1, 2, 3], "x": values}))
    assert list(table.get_column("n").values) == [1, 2, 3]
    with pytest.raises(InputError, match=f"data, column 'x': {message}"):
        table.get_column("x")


def test_missing_markers_apply_to_typed_columns():
    days = pd.to_datetime(["1970-01-02", "1900-01-01", "1970-01-03"])
    frame = pd.DataFrame({"id": [9, 8, 7], "x": [9, np.inf, 2], "day": days})
    table = convert(frame, id="id", missing=["9", "inf", "1900-01-01"])
    assert list(table.subjects) == ["7", "8", "9"]
    assert [list(table.get_column(name).present) for name in ("x", "day")] == [[2], [1, 2]]


def test_non_string_and_duplicate_names():
    table = convert(pd.DataFrame([[1, 2, 3, 4]], columns=[0, 1.5, "x", "x"]))
    assert table.get_column("1.5").values == [2]
    with pytest.raises(InputError, match="'x': two columns have this name"):
        table.get_column("x")
    columns = pd.MultiIndex.from_tuples([("x", "mean"), ("n", "")])
    assert list(convert(pd.DataFrame([[1, 2]], columns=columns)).names) == ["x_mean", "n"]


def test_index_levels_become_columns():
    frame = pd.DataFrame({"id": ["a", "a", "b"], "t": [1, 2, 1], "x": [0.5, 1, 2]})
    for indexed in (frame.set_index(["id", "t"]), frame.set_index("id", drop=False)):
        assert list(convert(indexed, id="id", time="t").subject_of_row) == [0, 0, 1]
    assert convert(frame[["x"]].iloc[[2, 0, 1]]).keys == {None, "index_0"}


def test_polars_types_without_an_arrow_equivalent():
    columns = [
        pl.Series("big", [1, 2], pl.Int128),
        pl.Series("objects", [1.5, "2"], pl.Object),
        pl.Series("site", ["b", "a"], pl.Categorical),
    ]
    table = convert(pl.DataFrame(columns))
    assert [list(table.get_column(name).values) for name in table.names] == [
        [1, 2],
        [1.5, 2],
        [1, 0],
    ]


@pytest.mark.parametrize("frame", [np.zeros((3, 2)), None, "a.csv", pd.DataFrame(), pl.DataFrame()])
def test_invalid_frame_raises_input_error(frame):
    with pytest.raises(InputError, match=r"^data: "):
        convert(frame)


def test_hash_depends_only_on_the_content():
    frame = pd.DataFrame({"x": [1.0, np.nan], "y": ["a", "b"]})
    frames = [frame, frame.copy(), frame.assign(x=[1.0, 2]), frame.rename(columns={"x": "z"})]
    first, copy, *others = (convert_frame(f, TableSpec(path="data"))[1] for f in frames)
    assert first == copy
    assert len({first, *others}) == 3


LEVELS = ["none", "low", "high"]


@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize("levels", [LEVELS, [2, 10, 30]])
def test_categorical_keeps_its_order(read, is_ordered, levels):
    values = pd.Categorical([levels[i] for i in (2, 0, 1, 2)], levels, is_ordered)
    frame = pd.DataFrame({"n": range(4), "x": values})
    for table in (convert(frame), convert(pa.table(frame)), read(frame.to_parquet(), "a.parquet")):
        variable = load_variable(table, ColumnSpec("t", ("x",)))
        assert list(variable.labels.categories) == list(map(str, levels))
        assert variable.labels.ordered == is_ordered
        assert variable.presentation.level_order == (() if is_ordered else (*map(str, levels),))


def test_polars_enum_is_ordinal(read):
    frame = pl.DataFrame(
        {"n": [1, 2, 3], "x": pl.Series(["high", "none", "low"], dtype=pl.Enum(LEVELS))}
    )
    frame.write_parquet(file := io.BytesIO())
    for table in (convert(frame), read(file.getvalue(), "a.parquet")):
        labels = load_variable(table, ColumnSpec("t", ("x",))).labels
        assert (list(labels.categories), labels.ordered) == (LEVELS, True)
