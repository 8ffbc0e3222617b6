"""Each remedy that an error message offers leads to the right values."""

import numpy as np
import pytest

from givenz.errors import InputError


def build_csv(*cells):
    return "n,x\n" + "".join(f'{index},"{cell}"\n' for index, cell in enumerate(cells))


VISITS = "id,t,x\n" + "".join(f"{i},1,0\n{i},2,1\n" for i in range(5))
WIDE = "pre,post\n" + "1,2\n3,5\n" * 3
SURVIVAL = {"time": "n", "event": "x"}
NOTES = [f"note {letter}" for letter in "abcdefghijkl"]
LOW = build_csv("<0.1", 0.5, 2)

# The file, the table's keys and the variable's that fail, the advice, the keys that it adds to the
# table and to the variable, and the expected values.
CASES = [
    ("n x\n1 5\n2 6\n", {}, {}, "Set `separator`", {"separator": "space"}, {}, [5, 6]),
    (build_csv("mg", 5, 6), {}, {}, "`first_data_row`", {"first_data_row": 3}, {}, [5, 6]),
    ("n;x\n1;1.234\n2;5\n", {}, {}, "Set `decimal`", {"decimal": ","}, {}, [1234, 5]),
    ("n;x\n1;1.234\n2;5\n", {}, {}, "Set `decimal`", {"decimal": "."}, {}, [1.234, 5]),
    (LOW, {}, {}, "`missing`", {}, {"missing": ["<0.1"]}, [0.5, 2]),
    (LOW, {}, {}, "`recode`", {}, {"recode": {"<0.1": "0.05"}}, [0.05, 0.5, 2]),
    (LOW, {}, {}, "`kind: category`", {}, {"kind": "category"}, ["<0.1", "0.5", "2"]),
    (build_csv(1, 2, "inf"), {}, {}, "`missing`", {}, {"missing": ["inf"]}, [1, 2]),
    ('n,x\n0.5,"1,5"\n1.5,2\n', {}, {}, "`kind: scalar`", {}, {"kind": "scalar"}, [1.5, 2]),
    (
        build_csv(1, 2, 3, 4, -99),
        {},
        {},
        "`missing: [-99]`",
        {},
        {"missing": ["-99"]},
        [1, 2, 3, 4],
    ),
    (
        build_csv(1, 2, 3, 4, 999),
        {},
        {},
        "`not_missing`",
        {"not_missing": ["999"]},
        {},
        [1, 2, 3, 4, 999],
    ),
    (build_csv(1, 2, 3, 4, 888), {}, {}, "`recode`", {}, {"recode": {"888": "0"}}, [1, 2, 3, 4, 0]),
    (
        build_csv(1, 2, 3, 4, -99),
        {"where": {"x": {"max": "2"}}},
        {},
        "on the table",
        {"missing": ["-99"]},
        {},
        [1, 2],
    ),
    (
        build_csv("01/02/1970", "03/01/1970"),
        {},
        {},
        '"%m/%d/%Y"',
        {"date_format": "%m/%d/%Y"},
        {},
        [1, 59],
    ),
    (build_csv("Jan-70", "Apr-70"), {}, {}, '"%b-%y"', {"date_format": "%b-%y"}, {}, [0, 90]),
    (
        build_csv("1970-01-02", "1970-01-03", "soon"),
        {},
        {},
        "`missing`",
        {},
        {"missing": ["soon"]},
        [1, 2],
    ),
    (
        build_csv("1970-01-02", "1970-01-03", "4.1.70"),
        {},
        {},
        "`recode`",
        {},
        {"recode": {"4.1.70": "1970-01-04"}},
        [1, 2, 3],
    ),
    (
        'id,x\na,"Jan 2, 1970"\na,"Jan 3, 1970"\n',
        {"id": "id", "time": "x"},
        {"at": "last"},
        "`date_format`",
        {"date_format": "%b %d, %Y"},
        {},
        [2],
    ),
    (
        "id,t,x\na,end,7\na,start,5\n",
        {"id": "id", "time": "t"},
        {"at": "last"},
        "`levels`",
        {"levels": ["start", "end"]},
        {},
        [7],
    ),
    (build_csv("08:30", "130:15"), {}, {}, "`kind: scalar`", {}, {"kind": "scalar"}, [8.5, 130.25]),
    (
        build_csv("a", "b"),
        {},
        {"levels": ["a"]},
        "Add it there",
        {},
        {"levels": ["a", "b"]},
        ["a", "b"],
    ),
    (build_csv("a", "b"), {}, {"levels": ["a"]}, "`missing`", {}, {"missing": ["b"]}, ["a"]),
    (
        build_csv(0, 1, 2, 4),
        {},
        {"transform": "log"},
        "`missing`",
        {},
        {"missing": ["0"]},
        np.log([1, 2, 4]),
    ),
    ("id,x\na,1\nA,2\n", {"id": "id"}, {}, "`match_case: true`", {"match_case": True}, {}, [2, 1]),
    ("id,x\na,1\na,2\n", {"id": "id"}, {}, "`cluster`", {"cluster": "id"}, {}, [1, 2]),
    (
        "id,x\na,1\na,2\n",
        {},
        {},
        "`independent_rows: true`",
        {"independent_rows": True},
        {},
        [1, 2],
    ),
    (
        "w,x\n1.5,1\n2,2\n",
        {"count": "w"},
        {},
        "`weights`",
        {"count": None, "weights": "w"},
        {},
        [1, 2],
    ),
    (VISITS, {"id": "id", "time": "t"}, {}, "`at: last`", {}, {"at": "last"}, [1] * 5),
    (VISITS, {"id": "id", "time": "t"}, {}, "`kind: curve`", {}, {"kind": "curve"}, [0, 1] * 5),
    (
        WIDE,
        {},
        {"columns": ["post", "pre"], "kind": "curve"},
        "`grid`",
        {},
        {"grid": [6, 0]},
        [1, 2, 3, 5] * 3,
    ),
    (build_csv(*NOTES), {}, {}, "`kind: category`", {}, {"kind": "category"}, NOTES),
    (build_csv(1, 2), {}, SURVIVAL, "Set `censored`", {}, {"censored": "1"}, [0, 0, 1, 1]),
    (
        build_csv(0, 1, 2),
        {},
        SURVIVAL | {"censored": "0"},
        "`levels`",
        {},
        {"levels": list("012")},
        [0, 0, 1, 1, 2, 1],
    ),
    ("n,x\n-1,1\n2,1\n", {}, SURVIVAL, "`missing`", {}, {"missing": ["-1"]}, [2, 1]),
    (
        "n,x\n1,1\n2,0\n3,1\n4,1\n999,0\n",
        {},
        SURVIVAL,
        "`missing: [999]`",
        {},
        {"missing": ["999"]},
        [1, 1, 2, 0, 3, 1, 4, 1],
    ),
]


@pytest.mark.parametrize(
    ("text", "table_keys", "keys", "advice", "table_remedy", "remedy", "expected"), CASES
)
def test_remedy(read, declare, text, table_keys, keys, advice, table_remedy, remedy, expected):
    def load_values(table_keys, keys):
        variable = declare(read(text, **table_keys), "x", **keys)
        if variable.error_message:
            raise InputError(variable.error_message)
        if variable.kind == "survival":
            return np.c_[variable.values.time, variable.values.event].ravel()
        return variable.measurements.values if variable.kind == "curve" else variable.values

    with pytest.raises(InputError) as error:
        load_values(table_keys, keys)
    assert advice in str(error.value)
    assert list(load_values(table_keys | table_remedy, keys | remedy)) == list(expected)
