"""Input types, invalid input, degenerate variables and duplicated rows."""

import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit

import givenz
from givenz.engine import prepare_sample

Y, X, Z = np.random.default_rng(0).normal(size=(3, 50))


@pytest.mark.parametrize("test", [givenz.pmdad, givenz.pmdd, givenz.contingency])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((np.r_[Y[1:], np.nan], X, Z), "y: it is missing, NaN or infinite .* position 49"),
        ((Y, X, pd.DataFrame({"age": np.r_[np.inf, Z[1:]]})), "age: it is missing"),
        ((Y, ["a", "b"] * 24 + [None, "a"], Z), "x: it is missing"),
        ((Y, np.ones(50), Z), "x: it has the same value"),
        ((["a"] * 50, X, Z), "y: it has the same value"),
        ((Y, X[1:], Z), "Unequal lengths: y has 50 rows, but x has 49"),
        ((Y[:5], X[:5], Z[:5]), "5 complete rows"),
        ((Y, None, Z), "x: it holds no data"),
        ((Y, X, np.ones((50, 2, 2))), "one or two dimensions"),
        ((Y, X, np.array([1.5, "<0.1"] * 25, object)), "mixes types"),
        ((pd.Series(Y), pd.Series(X)[::-1], Z), "another order"),
    ],
)
def test_invalid_input_raises_error(test, data, message):
    with pytest.raises(ValueError, match=message):
        test(*data)


@pytest.mark.parametrize("options", [{"resamples": 0}, {"calibration": "x"}, {"bandwidth": 1}])
def test_invalid_option_is_named_in_error(options):
    with pytest.raises(givenz.InputError, match=next(iter(options))):
        givenz.pmdad(Y, X, Z, **options)


def test_oversized_input_raises_input_error():
    with pytest.raises(givenz.InputError, match="past the limit"):
        givenz.pmdad(*np.zeros((3, 2_000_001)))
    y, x = np.random.default_rng(0).normal(size=(2, 9_000))
    with pytest.raises(givenz.InputError, match="3,000 labels are too many"):
        givenz.pmdad(y > 0, x, [(np.arange(9_000) % count).astype(str) for count in (3_000, 3_001)])


FUNCTIONS = {
    "line": lambda z: 2 * z[0] - z[-1] + 1,
    "square": lambda z: z[0] ** 2,
    "exp": lambda z: np.exp(z[0]),
    "wave": lambda z: np.sin(3 * z[0]),
    "kink": lambda z: abs(z[0]),
    "flag": lambda z: z[0] > 0.2,
    "bands": lambda z: np.floor(z[0]).astype(str),
    "product": lambda z: z[0] * z[-1],
    "additive": lambda z: np.sin(z[0]) + z[-1] ** 2,
    "ridge": lambda z: np.tanh(z.sum(axis=0)),
    "half plane": lambda z: z.sum(axis=0) > 0,
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(("n", "controls"), [(60, 1), (200, 1), (200, 2), (1_000, 3)])
def test_function_of_controls_is_never_significant(name, n, controls):
    rng = np.random.default_rng(n)
    z = rng.normal(size=(controls, n))
    fixed = FUNCTIONS[name](z)
    noisy = fixed.astype(float) + 0.3 * rng.normal(size=n)
    outcomes = [
        classify_outcome(y, x, z.T) for y, x in ((noisy, fixed), (fixed, noisy), (fixed, fixed))
    ]
    assert set(outcomes) <= {"refused", "The controls seem to fix", "no evidence"}
    if name == "line" or (n, controls) == (200, 1):
        assert outcomes == ["refused"] * 3


def classify_outcome(y, x, z):
    try:
        return "evidence" if givenz.pmdad(y, x, z, rng=0).pvalue <= 0.05 else "no evidence"
    except givenz.UntestableError as error:
        return "refused" if "is a function of the controls" in str(error) else str(error)[:24]


@pytest.mark.parametrize(
    ("fixed", "named"),
    [
        (lambda z: z.a - 2 * z.c, "a, c"),
        (lambda z: z.b**2, "b"),
        (lambda z: z.site.isin(["0", "3"]), "site"),
        (lambda z: np.sin(z.day**2), "day"),
    ],
)
def test_degeneracy_error_names_determining_controls(fixed, named):
    rng = np.random.default_rng(0)
    z = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
    z = z.assign(site=rng.integers(6, size=400).astype(str), day=rng.integers(40, size=400))
    with pytest.raises(givenz.UntestableError) as error:
        givenz.pmdad(rng.normal(size=400), fixed(z), z)
    assert sorted(str(error.value).split("(")[1].split(")")[0].split(", ")) == named.split(", ")


def test_discrete_predictor_with_little_noise_is_testable():
    rng = np.random.default_rng(0)
    z = rng.integers(7, size=(2, 600))
    x = z[0] ** 2 + (rng.random(600) < 0.15)
    assert givenz.pmdad(x + rng.normal(size=600) / 2, x, z.T, rng=0).pvalue == 0.001


DAYS = np.random.default_rng(1).permutation(50) * 31


@pytest.mark.parametrize(
    "control",
    [
        pd.Series(
            [Decimal(int(day)) / 100 for day in DAYS], dtype=pd.ArrowDtype(pa.decimal128(9, 2))
        ),
        pa.array([Decimal(int(day)) for day in DAYS]),
        np.datetime64("2001-01-01") + DAYS.astype("timedelta64[D]"),
        pd.Series(pd.Timestamp("2001-01-01", tz="Asia/Tokyo") + pd.to_timedelta(DAYS, "D")),
        [date(2001, 1, 1) + timedelta(int(day)) for day in DAYS],
        pd.Series(pd.period_range("2001-01-01", periods=2_000, freq="D")[DAYS]),
        pd.to_timedelta(DAYS, "h"),
        pl.Series(np.datetime64("2001-01-01") + DAYS.astype("timedelta64[D]")),
    ],
)
def test_decimals_dates_and_periods_are_numbers(control):
    y, x = Y + DAYS / 300, X + DAYS / 300
    assert givenz.pmdad(y, x, control, rng=0).pvalue == givenz.pmdad(y, x, DAYS, rng=0).pvalue


def test_id_like_labels_raise_input_error():
    with pytest.raises(givenz.InputError, match="given: it has 50 different labels for 50"):
        givenz.pmdad(Y, X, Z.astype(str))


def test_screen_accepts_polars_frame():
    frame = {"x": X, "group": np.where(X > 0, "high", "low")}
    results = givenz.screen(pl.Series(Y), pl.DataFrame(frame), pl.DataFrame({"z": Z}), rng=0)
    expected = {name: givenz.pmdad(Y, x, Z, rng=0).pvalue for name, x in frame.items()}
    assert {name: result.pvalue for name, result in results.items()} == expected


@pytest.mark.parametrize("pvalues", [[0.1, np.nan], [0.1, 1.2], [-0.1], [[0.1]], ["small"]])
def test_adjust_rejects_invalid_pvalues(pvalues):
    with pytest.raises(givenz.InputError, match="pvalues must"):
        givenz.adjust(pvalues)


def test_degeneracy_error_names_role():
    z = np.random.default_rng(1).normal(size=(300, 20)).cumsum(axis=1)
    noise = np.random.default_rng(2).normal(size=300)
    curves = [givenz.Curves(v, np.arange(20)) for v in (z, z**2)]
    with pytest.raises(givenz.UntestableError, match="predictor is a function of the controls"):
        givenz.pmdad(noise, curves[1], curves[0])
    with pytest.raises(givenz.UntestableError, match="response is a function of the controls"):
        givenz.contingency(z[:, 0] > 0, noise > 0, z[:, 0])


def test_curves_that_all_start_at_zero_can_be_tested():
    rng = np.random.default_rng(0)
    z, x = rng.normal(size=(300, 2)), rng.normal(size=300)
    change = np.arange(8) * (z[:, :1] + x[:, None] + rng.normal(size=(300, 8)))
    assert givenz.pmdad(givenz.Curves(change, np.arange(8)), x, z, rng=0).pvalue == 0.001


def test_effect_is_detected_despite_dominant_control():
    z, x, noise = np.random.default_rng(3).normal(size=(3, 100))
    assert givenz.pmdad(1e4 * z + x + noise, x, z, rng=0).pvalue == 0.001


@pytest.mark.parametrize("form", [np.asarray, np.sign, lambda v: v.round(2)])
def test_duplicated_rows_are_dropped(form):
    y, x, z = np.random.default_rng(4).normal(size=(3, 100))
    data = np.array([form(y), form(x), z])
    once = givenz.pmdad(*data, rng=0)
    for copied in (np.tile(data, 3), np.c_[data, data[:, [7] * 20]]):
        result = givenz.pmdad(*copied, rng=0)
        assert (result.n, result.copies) == (100, copied.shape[1] - 100)
        assert result.pvalue == once.pvalue


@pytest.mark.parametrize(("n", "decimals"), [(300, 1), (3_000, 3), (50_000, 5)])
def test_random_ties_are_not_deduplicated(n, decimals):
    rng = np.random.default_rng(n)
    z = rng.normal(size=n).round(decimals)
    for logit in (z, 6 * z, z - 4):
        y, x = rng.random((2, n)) < expit(logit)
        assert prepare_sample(y, x, z).copies == 0
        assert prepare_sample(y * rng.lognormal(size=n), x * rng.lognormal(size=n), z).copies == 0
    assert prepare_sample(*(z + 0.3 * rng.normal(size=(2, n))).round(1), z).copies == 0


def test_import_loads_no_pipeline_library():
    code = (
        "import givenz, sys; givenz.pmdad, givenz.recover_curves;"
        "print({'snakemake', 'matplotlib', 'weasyprint'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_apparent_function_of_controls_raises_untestable_error():
    z, noise = np.random.default_rng(0).normal(size=(2, 24))
    for test in (givenz.pmdad, givenz.pmdd):
        with pytest.raises(givenz.UntestableError, match="seem to fix"):
            test(noise, z**2, z)
    with pytest.raises(givenz.UntestableError, match="seem to fix"):
        givenz.contingency(noise > 0, z > 0, z)
    assert "seem to fix" in str(givenz.screen(noise, {"x": z**2}, z)["x"])


def test_predictor_with_little_noise_is_testable():
    z, innovation, noise = np.random.default_rng(5).normal(size=(3, 400))
    assert givenz.pmdad(z + innovation + noise, z**2 + 0.05 * innovation, z, rng=0).pvalue == 0.001
