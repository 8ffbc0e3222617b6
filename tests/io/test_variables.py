import numpy as np
import pytest

from givenz.errors import InputError
from givenz.io.join import find_complete_cases, select_cases
from givenz.io.resolve import Resolver
from givenz.io.specs import ColumnSpec, Presentation, VariableSpec
from givenz.io.variables import load_variable, parse_grid

LONG = """id,day,weight,sex,ward,fever,birth
b,2024-03-11,6,m,B,1,NA
b,2024-03-01,5,m,A,0,3.1
a,2024-01-01,4,f,A,0,2.9
a,2024-01-03,NA,f,A,0,2.9
c,2024-05-01,7,NA,C,1,3.5
"""


@pytest.fixture
def visits(read):
    return read(LONG, id="id", time="day", time_from="first_visit")


def load(table, *columns, name="t", **settings):
    return load_variable(table, ColumnSpec(name, columns, **settings))


def test_kinds_in_a_long_table(visits):
    weight = load(visits, "weight")
    assert weight.kind == "curve"
    assert list(weight.values.subjects) == [0, 1, 1, 2]
    assert list(weight.values.times) == [0, 0, 10, 0]
    assert list(weight.values.values) == [4, 5, 6, 7]
    assert list(load(visits, "birth").values) == [2.9, 3.1, 3.5]
    sex = load(visits, "sex")
    assert (sex.kind, list(sex.observed_indices), list(sex.values)) == (
        "category",
        [0, 1],
        ["f", "m"],
    )


def test_time_varying_category_or_flag_requires_at(visits):
    with pytest.raises(InputError, match=r"'ward': it varies.*`at: last`\.$"):
        load(visits, "ward")
    with pytest.raises(InputError, match=r"'fever': it varies.*`kind: curve`"):
        load(visits, "fever")
    assert list(load(visits, "ward", at="first").values) == ["A", "A", "C"]
    assert list(load(visits, "weight", at="last").values) == [4, 6, 7]
    assert load(visits, "fever", kind="curve").kind == "curve"


def test_wide_curves_take_order_and_grid_from_their_names(read):
    table = read("t10,t2,t0.5\n3,2,1\n6,,4\n,,NA\n")
    curve = load(table, "t10", "t2", "t0.5", kind="curve")
    assert list(curve.values.times) == [0.5, 2, 10, 0.5, 10]
    assert list(curve.values.values) == [1, 2, 3, 4, 6]
    assert list(curve.observed_indices) == [0, 1]
    assert list(load(table, "t10", "t2").observed_indices) == [0]


@pytest.mark.parametrize(
    ("names", "grid"),
    [
        (("week-2", "week-10"), [2, 10]),
        (("t_-2", "t_10"), [-2, 10]),
        (("co2_850", "co2_852"), [850, 852]),
        (("2012 [YR2012]", "2013 [YR2013]"), [2012, 2013]),
        (("850,5", "852"), [850.5, 852]),
    ],
)
def test_grids(names, grid):
    assert list(parse_grid(names)) == grid


def test_curve_without_numbered_columns_requires_grid(read):
    table = read("pre,post\n1,2\n3,5\n")
    with pytest.raises(InputError, match="give `grid` 2 different times"):
        load(table, "pre", "post", kind="curve")
    curve = load(table, "pre", "post", kind="curve", grid=(0, 6))
    assert list(curve.values.times) == [0, 6, 0, 6]


def test_ids_and_free_text_are_not_variables(read):
    table = read("id,note\n" + "".join(f"{i},note {i}x\n" for i in range(12)), id="id")
    with pytest.raises(InputError, match="is the table's `id`"):
        load(table, "id")
    with pytest.raises(InputError, match="is the table's `count`"):
        load(read("a,n\nx,2\ny,3\n", count="n"), "n")
    assert "12 different labels" in load(table, "note").error_message
    assert load(table, "note", kind="category").error_message is None


def test_join_matches_ids_as_text_and_counts_dropped_rows(read):
    left = read("id,x\n007,1\n7,2\n8,NA\n9,4\n10,5\n", id="id")
    right = read("id,y\n9,40\n8,30\n007,10\n11,0\n", id="id")
    variables = {"x": load(left, "x", name="left"), "y": load(right, "y", name="right")}
    cases = find_complete_cases(variables)
    assert cases.dropped == {
        "id not found in table left": 1,
        "id not found in table right": 2,
        "x is missing": 1,
    }
    values = select_cases(variables, cases)
    np.testing.assert_array_equal([values["x"], values["y"]], [[1, 4], [10, 40]])


def test_name_resolution(read):
    tables = {
        "a": read("id,Age,dose [mg],g1,g2\n1,1,1,1,1\n", id="id"),
        "b": read("age,g3\n1,1\n"),
    }
    resolver = Resolver(tables, {"genes": VariableSpec(table="a", columns=("g*",))})
    assert resolver.resolve("a.age") == {"a.age": ColumnSpec("a", ("Age",))}
    assert resolver.resolve("Dose [mg]") == {"Dose [mg]": ColumnSpec("a", ("dose [mg]",))}
    assert resolver.resolve("genes") == {"genes": ColumnSpec("a", ("g1", "g2"))}
    assert list(resolver.resolve("g?", near="a")) == ["g1", "g2"]
    assert list(resolver.resolve("*", near="a")) == ["genes", "a.Age", "dose [mg]"]
    with pytest.raises(InputError, match=r"Write one of 'a.Age', 'b.age'"):
        resolver.resolve("age")
    with pytest.raises(InputError, match="Did you mean 'genes'"):
        resolver.resolve("gens")


def test_names_in_mixed_units_give_no_grid():
    assert parse_grid(("day7", "week2", "month3")) is None


def test_wide_curve_may_have_an_empty_column(read):
    curve = load(read("t1,t2,t3\n1,,2\n3,,4\n"), "t1", "t2", "t3", kind="curve")
    assert list(curve.values.times) == [1, 3, 1, 3]


def test_declared_kind_applies_to_qualified_names_and_patterns(read):
    tables = {"a": read("patient_id,site\n1,1\n2,2\n")}
    resolver = Resolver(tables, {"site": VariableSpec(kind="category")})
    for name in ("site", "a.site", "a.*", "*"):
        assert list(resolver.resolve(name).values()) == [ColumnSpec("a", ("site",), "category")]


def load_declared(table, name, **keys):
    return load_variable(
        table, Resolver({"t": table}, {name: VariableSpec(**keys)}).resolve_declared(name)
    )


def test_missing_codes_apply_only_to_their_variable(read):
    table = read("age,asthma\n9,1\n8,9.0\n10,2\n")
    assert list(load_declared(table, "asthma", missing=["9"]).observed_indices) == [0, 2]
    assert list(load_declared(table, "age").values) == [9, 8, 10]


def test_untimed_rows_provide_baseline_values(read):
    text = "id,t,age,bp\na,,50,99\na,1,,120\na,2,,125\nb,,60,\nb,1,,130\nc,,70,\nc,,,140\n"
    table = read(text, id="id", time="t")
    assert table.dropped == {"no t": 1}
    assert list(load(table, "age").values) == [50, 60, 70]
    assert list(load(table, "bp").values.values) == [120, 125, 130]
    assert list(load(table, "bp", at="first").values) == [120, 130]
    assert list(load(table, "bp", at="last").values) == [125, 130]
    with pytest.raises(InputError, match="'age': it varies within a subject"):
        load(read(text + "a,,51,\n", id="id", time="t"), "age", kind="scalar")


def test_levels_order_a_category(read):
    table = read("n,x\n1,some\n2,None\n3,Marked\n4,\n")
    actual = load_declared(table, "x", levels=["None", "Some", "Marked"], reference="SOME")
    assert actual.take(np.arange(3)).cat.ordered
    assert (list(actual.labels.codes), actual.presentation.reference) == ([1, 0, 2], "Some")
    with pytest.raises(InputError, match="row 4 has 'Marked', which is not among its `levels`"):
        load_declared(table, "x", levels=["None", "Some"])
    with pytest.raises(InputError, match=r"no row has the `reference` 'Non'. Did you mean 'None'"):
        load_declared(table, "x", reference="Non")


def test_logarithms_counts_and_presentation(read):
    table = read("wage,visits\n1,0\n100,2.5\n10,1\n")
    wage = load_declared(table, "wage", transform="log", label="Pay", unit="$/h", per=10)
    assert list(wage.values) == pytest.approx(np.log([1, 100, 10]))
    assert wage.presentation == Presentation("Pay", "$/h", 10, logged=True)
    count = load_declared(table, "wage", kind="count")
    assert (count.kind, count.presentation.is_count) == ("scalar", True)
    with pytest.raises(InputError, match="'visits': row 2 has '0', which has no logarithm"):
        load_declared(table, "visits", transform="log")
    with pytest.raises(InputError, match=r"row 3 has '2.5', but a count is a whole number"):
        load_declared(table, "visits", kind="count")


def test_row_with_two_unique_labels_is_dropped(read):
    rows = [f"{'ab'[i % 2]},{'cd'[i % 3 % 2]}\n" for i in range(40)]
    table = read("".join(["x,y\n", *rows, "rare,c\n", "see note,checked\n"]))
    variables = {name: load(table, name) for name in "xy"}
    cases = find_complete_cases(variables)
    assert (cases.n, list(cases.dropped.values())) == (41, [1])
    assert list(select_cases(variables, cases)["x"].cat.categories) == ["a", "b", "rare"]
