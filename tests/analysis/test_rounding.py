"""No sum or difference of published summaries gives a planted row's value."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import givenz

SEED_COUNT, ROW_COUNT = 30, 60


def simulate_staff(seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "salary": rng.normal(55_000, 8_000, ROW_COUNT).round(),
            "role": ["a", "b"] * (ROW_COUNT // 2),
            "age": rng.uniform(20, 65, ROW_COUNT),
            "tenure": [np.nan, *rng.uniform(0, 20, ROW_COUNT - 1)],
        }
    )


def list_totals(question, counts):
    """Return every total that the summaries give, of all rows ("all") and of each level."""
    totals = {"all": [], "a": [], "b": []}
    summaries = question.profile.variables["salary"].summaries
    for group, summary in zip(question.profile.groups, summaries, strict=True):
        if summary:
            totals[group.level or "all"].append(summary.rows * summary.mean)
    if figure := question.plots.effect:
        for level, mean in zip(figure.levels, figure.lines[""].estimate, strict=True):
            totals[level].append(counts[level] * mean)
    if len(counts) == 2:
        totals["all"] += [a + b for a, b in zip(totals["a"], totals["b"], strict=True)]
    return totals


def attack_nested_tests(frame, **test):
    """The second test lacks the first row, which has the level "a"."""
    tables = {"all": frame, "rest": frame[1:]}
    full, rest = (
        givenz.analyze(table, response="salary", predictor="role", resamples=19, **test).questions[
            0
        ]
        for table in tables.values()
    )
    before = list_totals(full, {"a": 30, "b": 30})
    after = list_totals(rest, {"a": 29, "b": 30})
    guesses = [x - y for key in ("all", "a") for x, y in product(before[key], after[key])]
    # The level "b" is the same in both tests, so its rounding cancels from a crude difference.
    mean_b = after["b"][0] / 30
    # Without controls, the estimate and the regression's coefficient are crude differences too.
    differences = [
        [
            q.contrasts[0].crude,
            *(c.estimate for c in (*q.contrasts, *q.regression.contrasts) if not test),
        ]
        for q in (full, rest)
    ]
    return guesses + [
        30 * (mean_b - x) - 29 * (mean_b - y) for x, y in zip(*differences, strict=True)
    ]


def attack_rare_level(frame):
    frame.loc[0, "role"] = "director"
    question = givenz.analyze(frame, response="salary", predictor="role", resamples=19).questions[0]
    totals = list_totals(question, {"a": 29, "b": 30, "director": 1})
    return [x - a - b for x, a, b in product(*totals.values())]


@pytest.mark.parametrize(
    "attack",
    [attack_nested_tests, lambda f: attack_nested_tests(f, given="age"), attack_rare_level],
    ids=["nested", "nested with a control", "rare level"],
)
def test_planted_value_is_not_recoverable(attack):
    hits = []
    for frame in map(simulate_staff, range(SEED_COUNT)):
        errors = np.subtract(attack(frame), frame["salary"][0])
        hits.append(abs(errors) < frame["salary"].std() / 4)
    assert np.size(hits) >= SEED_COUNT
    assert np.mean(hits, axis=0).max() <= 0.5


def test_rounded_summaries_are_far_within_their_standard_errors():
    frame = simulate_staff(0)
    question = givenz.analyze(frame, response="salary", predictor="role").questions[0]
    (exact,), (rounded,) = (
        givenz.describe(frame["salary"], frame["role"]).effects,
        question.contrasts,
    )
    step = 3 * frame["salary"].std() / 30
    assert 0 < abs(rounded.estimate - exact.estimate) < step / 2
    assert rounded.high - rounded.low == pytest.approx(exact.high - exact.low)
    summary = question.profile.variables["salary"].summaries[0]
    assert summary.mean == pytest.approx(frame["salary"].mean(), abs=step / 4)
    assert summary.sd == pytest.approx(frame["salary"].std(), rel=0.08)


@pytest.mark.parametrize(("nonzero_rows", "is_shown"), [([0], False), ([0, 2, 4, 1], True)])
def test_summary_that_one_row_dominates_is_withheld(nonzero_rows, is_shown):
    frame = simulate_staff(0).assign(bonus=0.0)
    frame.loc[nonzero_rows, "bonus"] = 18_250 + np.arange(len(nonzero_rows))
    frame.loc[11, "bonus"] = 1
    results = givenz.analyze(frame, response="salary", predictor="role", given="bonus")
    overall, *by_level = results.questions[0].profile.variables["bonus"].summaries
    assert (overall is not None, by_level) == (is_shown, [None, None])


@pytest.mark.parametrize("show_rows", [False, True])
def test_curve_component_of_an_outlying_subject_is_withheld(show_rows, tmp_path):
    rng = np.random.default_rng(0)
    grid = np.linspace(0, 1, 8)
    outlier = np.cos(9 * grid)
    curves = rng.normal(size=(ROW_COUNT, 1)) + 0.1 * rng.normal(size=(ROW_COUNT, 8))
    curves[0] += 40 * outlier
    frame = pd.DataFrame(curves).add_prefix("t").assign(y=rng.normal(size=ROW_COUNT))
    variables = {"curve": {"columns": "t*", "kind": "curve"}}
    keys = {"response": "y", "predictor": "curve", "show_rows": show_rows}
    results = givenz.analyze(frame, variables=variables, **keys)
    results.write_report(tmp_path)
    summary = results.curves["curve"]
    assert len(summary.components) == len(summary.shares)
    assert any(abs(np.corrcoef(outlier, c)[0, 1]) > 0.9 for c in summary.components) == show_rows


def test_rounding_keeps_the_interval_on_its_side_of_no_effect():
    noise, arm = np.random.default_rng(0).normal(size=40), np.arange(40) % 2
    (null,) = givenz.describe(noise, arm).effects
    for offset in (-0.004, 0.004):
        frame = pd.DataFrame({"y": noise + (offset - null.low) * arm, "arm": arm})
        (question,) = givenz.analyze(
            frame, response="y", predictor="arm", randomized=True
        ).questions
        assert question.contrasts[0].sign == (question.p_value <= 0.05) == (offset > 0)
