"""The validator's rules, which `validate_inputs` and `prepare_sample` apply alike."""

import pickle

import numpy as np
import pandas as pd
import pytest

from givenz import Curves, GivenzError, InputError, Survival, UntestableError
from givenz.dataset.sample import prepare_sample
from givenz.dataset.validation import validate_inputs, validate_size

N = 60
ROW, ONES = np.arange(N), np.ones(N)
COUNTS, DOSE, AGE = np.random.default_rng(0).poisson(3, (3, N)) + np.array([[1], [0.5], [0.25]])
VALID = {"y": {"claims": COUNTS}, "x": {"dose": DOSE}, "given": {"age": AGE}}
TIMES = Survival(DOSE, ROW % 2)


def replace_first(values, first):
    return np.r_[first, values[1:]]


@pytest.mark.parametrize("function", [validate_inputs, prepare_sample])
@pytest.mark.parametrize(
    ("changes", "error_type", "variable", "cause"),
    [
        ({"y": {"a": ONES}}, UntestableError, "a", "it has the same value in every row"),
        ({"x": {"a": DOSE, "b": ["u"] * N}}, UntestableError, "b", "it has the same value"),
        ({"x": {"v": pd.DataFrame({"a": ONES, "b": ONES})}}, UntestableError, "v", "same value"),
        ({"y": {"s": Survival(ONES, ONES)}}, UntestableError, "s", "it has the same value"),
        ({"y": {"s": Survival(DOSE, ROW < 4)}}, UntestableError, "s", "have 4 events, but"),
        ({"y": {"s": TIMES, "a": COUNTS}}, InputError, "s", "cannot be tested jointly"),
        ({"x": {"s": TIMES}}, InputError, "s", "only for a response"),
        ({"given": {"s": TIMES}}, InputError, "s", "only for a response"),
        ({"y": TIMES, "exposure": ONES}, InputError, "exposure", "survival response is not"),
        ({"y": COUNTS > 3, "exposure": ONES}, InputError, "exposure", "one column of counts"),
        ({"y": {"a": COUNTS - 3}, "exposure": ONES}, InputError, "a", "negative or not whole"),
        ({"y": {"a": replace_first(COUNTS, 0.5)}, "exposure": ONES}, InputError, "a", "in 1 of"),
        ({"y": {"a": 1 * (ROW < 5)}, "exposure": ONES}, UntestableError, "a", "have 5 events"),
        ({"exposure": replace_first(ONES, 0)}, InputError, "exposure", "zero in 1 of the rows"),
        ({"weights": replace_first(ONES, -1)}, InputError, "weights", "negative in 1 of"),
        ({"weights": replace_first(ONES, np.nan)}, InputError, "weights", "missing in 1 of"),
        ({"weights": 0 * ONES}, InputError, "weights", "zero in every row"),
        ({"weights": ["a"] * N}, InputError, "weights", "one column of numbers"),
        ({"weights": 1 * (ROW < 7)}, UntestableError, None, "7 complete rows, but a test needs"),
        ({"cluster": ROW % 5}, UntestableError, "cluster", "in 5 clusters, but a test needs 8"),
        ({"cluster": [None, *ROW[1:]]}, InputError, "cluster", "missing"),
        ({"cluster": ROW % 2, "order": ROW}, InputError, "cluster", "too few clusters: 2"),
        ({"order": ROW // 2}, InputError, "order", "ties: 30 rows"),
        ({"order": ROW, "weights": 1 * (ROW < 20)}, UntestableError, "order", "needs 30"),
        ({"given": {"note": (ROW % 31).astype(str)}}, InputError, "note", "31 different labels"),
        (
            {"given": {"v": pd.DataFrame({"a": AGE, "b": replace_first(DOSE, np.inf)})}},
            InputError,
            "v",
            "infinite in 1 of",
        ),
    ],
)
def test_error_names_variable_and_cause(function, changes, error_type, variable, cause):
    with pytest.raises(GivenzError) as raised:
        function(**VALID | changes)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (type(error), error.variable, str(error)) == (error_type, variable, str(raised.value))
    assert cause in error.cause and "position" not in error.cause
    assert not error.cause[0].isupper() and error.cause.endswith(".")


@pytest.mark.parametrize(
    "changes",
    [
        {"x": {"v": pd.DataFrame({"a": ONES, "b": DOSE})}},
        {"given": {"site": pd.Categorical((ROW % 50).astype(str))}},
        {"given": {"constant": ONES}},
        {"given": {"series": ROW % 2}, "cluster": ROW % 2, "order": ROW // 2},
        {"x": Curves(np.outer(DOSE, np.arange(4)), np.arange(4))},
    ],
)
def test_valid_edge_cases_are_accepted(changes):
    validate_inputs(**VALID | changes)
    assert prepare_sample(**VALID | changes).n > N / 2


def test_empty_role_skips_only_its_own_rules():
    validate_inputs({}, {})
    validate_inputs({}, VALID["x"], VALID["given"])
    with pytest.raises(UntestableError, match="5 clusters"):
        validate_inputs({}, {}, cluster=ROW % 5)
    with pytest.raises(InputError, match="x: it holds no data"):
        prepare_sample(COUNTS, {})


def test_only_a_second_wide_category_of_a_binary_response_is_refused():
    y, x = np.random.default_rng(0).normal(size=(2, 6_000))
    town, job = (pd.Categorical(np.arange(6_000) % count) for count in (2_600, 2_601))
    given = {"town": town, "job": job}
    validate_inputs(y > 0, x, town)
    validate_inputs(y, x, given)
    validate_inputs(y > 0, x > 0, given)
    validate_inputs(y > 0, {}, given)
    with pytest.raises(InputError, match="town: its 2,600 labels are too many"):
        validate_inputs(y > 0, x > 0, given, weights=np.exp(x))


def test_size_limits():
    validate_size(10, 5_000_000)
    with pytest.raises(UntestableError, match="0 complete rows, but a test needs 10"):
        validate_inputs({"y": np.zeros(0)}, {"x": pd.Series(pd.Categorical([]))})
    for shape in ((2_000_001, 3), (10, 5_000_001)):
        with pytest.raises(InputError, match="past the limit"):
            validate_size(*shape)
