"""Value labels, `recode` and `labels`."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from givenz.errors import InputError
from givenz.io.specs import TableSpec, VariableSpec, resolve_where_labels

HEALTH = {1: "Very bad", 2: "Bad", 3: "Fair", 4: "Good", 5: "Very good"}


@pytest.fixture
def read_labelled(save_and_read):
    def read_labelled(codes, labels, **settings):
        frame = pd.DataFrame({"n": range(len(codes)), "x": codes})
        return save_and_read("dta", frame, settings, variable_value_labels={"x": labels})

    return read_labelled


def test_codes_with_one_label_stay_distinct(read_labelled, declare):
    table = read_labelled([4, 3, 2, 1], {1: "Left", 2: "..", 3: "..", 4: "Right"})
    assert list(declare(table, "x").values) == ["Right", ".. (3)", ".. (2)", "Left"]
    assert list(declare(table, "x", missing=[".."]).values) == ["Right", "Left"]
    assert declare(table, "x", reference=".. (3)").presentation.reference == ".. (3)"


def test_code_takes_precedence_over_a_numeric_label(read_labelled):
    table = read_labelled([1, 2, 3], {1: "0", 2: "1", 3: "2"}, where={"x": "2"})
    assert list(table.rows) == [2]


def test_label_order_sets_the_reference_but_no_ordinal_scale(read_labelled, declare):
    table = read_labelled([5, 3, 1, 2, 4], HEALTH)
    variable = declare(table, "x")
    assert (
        tuple(variable.labels.categories)
        == variable.presentation.level_order
        == (*HEALTH.values(),)
    )
    assert not variable.labels.ordered
    assert declare(table, "x", reference="3").presentation.reference == "Fair"
    assert declare(table, "x", levels=list("12345")).labels.ordered


def test_labelled_non_answers_are_not_numbers(read_labelled, declare):
    labels = HEALTH | {7: "Refusal", 8: "Don't know", 9: "No answer"}
    assert list(declare(read_labelled(list(labels), labels), "x", kind="scalar").values) == [
        *HEALTH
    ]
    table = read_labelled(list(labels), labels, not_missing=["8"])
    assert list(declare(table, "x", kind="scalar").values) == [*HEALTH, 8]
    midpoint = {1: "No", 2: "Don't know", 3: "Yes"}
    assert list(declare(read_labelled([1, 2, 3], midpoint), "x", kind="scalar").values) == [1, 2, 3]


@pytest.mark.parametrize("extra", [{7: "Verweigert"}, {6: "Not applicable"}, {-1: "Keine Angabe"}])
def test_ambiguous_off_scale_code_raises_input_error(read_labelled, declare, extra):
    table, (code,) = read_labelled(list(HEALTH | extra), HEALTH | extra), extra
    with pytest.raises(InputError, match=rf"Set `missing: \[{code}\]`"):
        declare(table, "x", kind="scalar")
    assert list(declare(table, "x", kind="scalar", missing=[str(code)]).values) == [*HEALTH]


def test_unevenly_spaced_labelled_codes_are_numbers(read_labelled, declare):
    doses = {0: "none", 1: "trace", 5: "low", 20: "high"}
    assert list(declare(read_labelled(list(doses), doses), "x", kind="scalar").values) == [*doses]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_frequent_code_gets_recode_as_its_remedy(read, declare, suffix):
    frame = pd.DataFrame({"n": range(62), "x": [88] * 30 + [77, 99] + [*range(1, 31)]})
    frame.loc[len(frame)], frame.loc[len(frame) + 1] = (62, 77), (63, 99)
    table = read(
        frame.to_csv(index=False) if suffix == "csv" else frame.to_parquet(), f"a.{suffix}"
    )
    with pytest.raises(InputError, match=r"`missing: \[77, 99\]`.*`recode: \{88: 0\}`"):
        declare(table, "x")
    variable = declare(table, "x", recode={"88": "0"}, missing=["77", "99"])
    assert list(variable.values) == [0] * 30 + [*range(1, 31)]


def test_recode_is_simultaneous_and_may_merge_levels(read, declare):
    table = read("x,y,z\n1,a,<0.1\n2,B,0.5\n3,c,2\n,b,4\n")
    assert list(declare(table, "x", recode={"1": "2", "2": "1"}).values) == [2, 1, 3]
    merged = declare(table, "y", recode={"a": "low", "b": "low"}, reference="low")
    assert (list(merged.values), merged.presentation.reference) == (
        ["low", "low", "c", "low"],
        "low",
    )
    assert list(declare(table, "z", recode={"<0.1": "0.05"}).values) == [0.05, 0.5, 2, 4]
    commas = read("n;z\n1;<0,1\n2;0,5\n3;2,5\n")
    assert list(declare(commas, "z", recode={"<0,1": "0.125"}).values) == [0.125, 0.5, 2.5]


def test_recode_accepts_the_files_labels(read_labelled, declare):
    variable = declare(read_labelled([1, 2, 3], HEALTH), "x", recode={"very bad": "Bad"})
    assert list(variable.values) == ["Bad", "Bad", "Fair"]


def test_labels_name_and_order_levels(read, declare):
    table, labels = read("n,arm\n1,1\n2,0\n3,1.0\n4,2\n"), {"0": "placebo", "1": "active"}
    arm = declare(table, "arm", labels=labels)
    assert (list(arm.values), arm.presentation.level_order[0]) == (
        ["active", "placebo", "active", "2"],
        "placebo",
    )
    for value in ("1", "Active"):
        assert (
            declare(table, "arm", labels=labels, reference=value).presentation.reference == "active"
        )
        assert list(declare(table, "arm", labels=labels, missing=[value]).values) == [
            "placebo",
            "2",
        ]
    ordinal = declare(table, "arm", labels=labels, levels=["2", "active", "0"])
    assert list(ordinal.labels.categories) == ["2", "active", "placebo"]


def test_where_accepts_the_configs_labels():
    variables = {"arm": VariableSpec(labels={"0": "placebo", "1": "active"})}
    table = TableSpec(path="a.csv", where={"Arm": ["Active", "2"], "age": {"min": "18"}})
    assert resolve_where_labels("t", table, variables).where == (
        ("Arm", ("1", "2")),
        table.where[1],
    )


def test_coding_applies_to_the_status_of_a_survival_time(read, declare):
    table = read("months,status\n2,1\n1,2\n3,3\n")
    keys = {"recode": {"3": "2"}, "labels": {"1": "alive", "2": "dead"}, "censored": "alive"}
    variable = declare(table, "s", time="months", event="status", **keys)
    np.testing.assert_array_equal(
        [variable.values.time, variable.values.event], [[2, 1, 3], [0, 1, 1]]
    )
    assert variable.presentation.event_values == ("dead",)


@pytest.mark.parametrize("name", ["CNSR", "alive", "survived", "event_free"])
def test_status_whose_name_reverses_it_requires_censored(read, declare, name):
    table = read(f"months,{name}\n2,1\n1,0\n3,0\n")
    with pytest.raises(InputError, match=f"'{name}': .*Set `censored`"):
        declare(table, "s", time="months", event=name)
    variable = declare(table, "s", time="months", event=name, censored="1")
    assert (list(variable.values.event), variable.presentation.event_values) == ([0, 1, 1], ("0",))


def test_status_whose_label_reverses_it_requires_censored(read_labelled, declare):
    with pytest.raises(InputError, match="Set `censored`"):
        declare(read_labelled([0, 1], {0: "Dead", 1: "Alive"}), "s", time="n", event="x")
    variable = declare(read_labelled([0, 1], {0: "Alive", 1: "Dead"}), "s", time="n", event="x")
    assert variable.presentation.event_values == ("Dead",)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"recode": {"88": None}}, "list it under `missing`"),
        ({"recode": ["88"]}, "expected values with what each becomes"),
        ({"labels": {"1": "a", "2": "A"}}, "use `recode`"),
        ({"labels": {"1": "a"}, "kind": "scalar"}, "`labels` is only for `kind: category"),
    ],
)
def test_invalid_coding_is_rejected(keys, message):
    with pytest.raises(ValidationError, match=message):
        VariableSpec(**keys)


def test_coding_survives_serialization():
    spec = VariableSpec(recode={"88": "0"}, labels={"0": "none"})
    assert VariableSpec(**spec.model_dump(exclude_defaults=True)) in {spec}


@pytest.mark.parametrize("condition", [None, "", [], ["yes", None], {}])
def test_where_without_a_value_is_rejected(condition):
    with pytest.raises(ValidationError, match="'smoker' has an empty value"):
        TableSpec(path="a.csv", where={"smoker": condition})
