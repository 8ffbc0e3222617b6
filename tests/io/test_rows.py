"""Rows that are not subjects: totals, stacked imputations and frequencies."""

import io

import numpy as np
import pandas as pd
import pytest

from givenz.errors import InputError
from givenz.io.hints import guess_design_columns

RNG = np.random.default_rng(0)
SHOPS = pd.DataFrame(
    {
        "shop": [f"S{i}" for i in range(40)],
        "staff": RNG.integers(2, 20, 40),
        "rent": RNG.normal(60, 12, 40).round(1),
        "sales": RNG.normal(400, 90, 40).round(1),
    }
)
NUMBERS = SHOPS.drop(columns="shop")


def append_rows(*rows, **options):
    footer = pd.DataFrame([[label, *values] for label, values in rows], columns=SHOPS.columns)
    return pd.concat([SHOPS, footer]).to_csv(index=False, **options)


@pytest.mark.parametrize("label", [None, "All shops", "合計", "Total"])
@pytest.mark.parametrize("statistic", ["sum", "mean"])
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_last_row_of_sums_or_means_is_dropped(read, label, statistic, options):
    table = read(append_rows((label, NUMBERS.agg(statistic).round(2)), **options))
    assert (len(table.rows), table.dropped) == (40, {"a row of totals or averages": 1})


def test_last_subject_with_imputed_means_is_kept(read):
    frame = pd.read_csv(io.StringIO(append_rows(("S40", NUMBERS.mean())))).assign(open="yes")
    assert read(frame.to_csv(index=False)).dropped == {}


def test_block_of_summary_rows_is_dropped(read):
    names = {"Min": "min", "Max": "max", "Mean": "mean", "SD": "std", "Overall": "sum"}
    rows = [(label, NUMBERS.agg(name).round(2)) for label, name in names.items()]
    assert len(read(append_rows(*rows, ("Source: tills", [None] * 3))).rows) == 40


@pytest.mark.parametrize(
    "values", [NUMBERS.sum() * 1.3, NUMBERS.mean() + NUMBERS.std() / 5, [None] * 3]
)
def test_labelled_total_need_not_match_exactly(read, values):
    assert len(read(append_rows(("Total", values))).rows) == 40


@pytest.mark.parametrize("label", ["SD", "Total", "Max", "Mean"])
def test_ordinary_row_with_a_summary_label_is_kept(read, label):
    assert read(append_rows((label, [4, 48.4, 520.6]))).dropped == {}


@pytest.mark.parametrize("decimals", [0, 1])
@pytest.mark.parametrize("width", [2, 3, 10])
def test_random_last_rows_are_kept(read, decimals, width):
    for seed in range(50):
        values = np.random.default_rng(seed).normal(2, 1, (8, width)).round(decimals)
        assert read(pd.DataFrame(values).add_prefix("x").to_csv(index=False)).dropped == {}


@pytest.mark.parametrize("name", [".imp", "_Imputation_", "_mi_m"])
def test_stacked_imputations_raise_input_error(read, name):
    stacked = pd.concat([NUMBERS.assign(**{name: k}) for k in range(4)])
    with pytest.raises(InputError, match=f'3 imputations of 40 subjects.*`where: {{"{name}": 0}}`'):
        read(stacked.to_csv(index=False))
    assert list(read(stacked.to_csv(index=False), where={name: "0"}).rows) == [*range(2, 42)]
    imputed = stacked[40:].to_csv(index=False)
    with pytest.raises(InputError, match="Export the data from before imputation"):
        read(imputed, cluster="staff")
    assert len(read(imputed, independent_rows=True).rows) == 120


def test_indicator_of_imputation_is_not_a_stack(read):
    assert len(read(NUMBERS.assign(imp=[0, 1] * 20).to_csv(index=False)).rows) == 40


@pytest.mark.parametrize("name", [".id", "_mi_id", "_id"])
def test_punctuated_id_names_are_checked_for_duplicates(read, name):
    with pytest.raises(InputError, match="an id repeats"):
        read(f"{name},x\n1,5\n2,6\n1,7\n")


@pytest.mark.parametrize("levels", [("no", "yes"), (0, 1)])
def test_frequency_table_gets_a_hint(read, levels):
    cells = pd.MultiIndex.from_product([list("AB"), levels, levels], names=["site", "x", "y"])
    frame = pd.DataFrame({"freq": [5, 9, 2, 7, 4, 4, 8, 1]}, cells)
    assert guess_design_columns(read(frame.to_csv())) == {"count": "freq"}
    table = read(frame.to_csv(), count="freq")
    assert (len(table.rows), guess_design_columns(table)) == (40, {})
    assert guess_design_columns(read(frame.assign(rent=RNG.random(8)).to_csv())) == {}


def test_measurement_named_child_is_not_an_id(read):
    assert len(read("child,x\n" + "".join(f"{i % 8}.5,{i}\n" for i in range(20))).rows) == 20
