import pytest

from givenz.report import wording
from givenz.report.figures.drawing import format_label
from givenz.report.sentences import answers, effects, notices
from givenz.report.wording import is_at_floor
from givenz.results.hypotheses import Hypothesis
from givenz.results.model import Results
from givenz.results.runs import Settings

SETTINGS = Settings(adjust="holm", alpha=0.05, seed=0, resamples=99, max_resamples=None)
LEVELS = {"level": "b", "reference": "a", "per": None}
STEP = {"level": None, "reference": None, "per": 10}


def build_interval(estimate, low, high):
    return {"estimate": estimate, "low": low, "high": high}


def build_contrast(measure, *values, crude=None, **fields):
    return LEVELS | build_interval(*values) | {"measure": measure, "crude": crude} | fields


def build_question(*contrasts, verdict="evidence", share=(0.08, 0, 0.17), p=0.01, x=None, **fields):
    origin = {"kind": "scalar", "table": "t", "at": None}
    variables = {
        "y": origin | {"label": "pay", "unit": "$/h"},
        "x": origin | (x or {}),
        "z": origin,
    }
    effect = {"share": build_interval(*share), "odds_ratio": None, "crude_odds_ratio": None}
    return Hypothesis.model_validate(
        {"test": "t", "response": ["y"], "predictor": ["x"], "given": ["z"], "screen": False}
        | {"method": "pmdad", "unit": "row", "available": 90, "dropped": {}, "n": 90}
        | {"verdict": verdict, "p_value": p, "p_adjusted": p, "variables": variables}
        | {"effect": effect | {"contrasts": contrasts}}
        | fields
    )


def build_results(*questions):
    return Results.model_construct(settings=SETTINGS, questions=questions, curves={})


def build_regression(p, *values):
    contrasts = [build_contrast("difference", *values)]
    return {"model": "linear", "errors": "robust", "p_value": p, "contrasts": contrasts}


GAP = build_contrast("difference", -1.95, -2.84, -1.06, crude=-2.12)
NONE = build_contrast("difference", -0.3, -1.1, 0.5)
SLOPE = build_contrast("slope", 0.1, -0.2, 0.4, **STEP)
BEND = {"p_value": 0.001, "at": (20, 45, 70), "below": build_interval(2, 1, 3)}
BEND["above"] = build_interval(-2, -3, -1)
MODIFIER = {"control": "z", "p_value": 0.002, "split": 40, "groups": {"low": [GAP], "high": [NONE]}}


@pytest.mark.parametrize(
    ("asked", "phrase"),
    [
        (
            build_question(GAP),
            "The mean of pay is 1.95 $/h lower for x “b” than for “a” (95% interval 1.06 to 2.84),"
            " with z accounted for. The crude figure is 2.12 $/h lower.",
        ),
        (build_question(NONE, verdict="no evidence"), "(95% interval 1.10 lower to 0.50 higher)"),
        (build_question(GAP, verdict="no evidence"), "but the verdict is stricter"),
        (build_question(SLOPE, x={"unit": "mg/dL"}), "0.10 $/h higher per 10 mg/dL of x"),
        (
            build_question(
                build_contrast("ratio", 0.8, 0.73, 0.87, **STEP | {"per": 2}), x={"logged": True}
            ),
            "pay is 20% lower per doubling of x (95% interval 13% to 27%)",
        ),
        (
            build_question(
                build_contrast("odds_ratio", 2, 1.5, 3, outcome="yes"),
                build_contrast("risk_difference", 0.12, 0.07, 0.17, outcome="yes"),
            ),
            "of pay “yes”, for x “b” against “a”, is 2.00 (95% interval 1.50 to 3.00), with z"
            " accounted for. In absolute terms, its probability is 12.0 percentage points higher",
        ),
        (
            build_question(build_contrast("hazard_ratio", 0.6, 0.4, 0.8)),
            "the rate of events is thus 40% lower",
        ),
        (
            build_question(build_contrast("odds_ratio", None, 5, None, separated=True)),
            "is infinite (95% interval 5.00 to infinity)",
        ),
        (
            build_question(build_contrast("odds_ratio", None, 0, None, separated=True)),
            "not estimable",
        ),
        (
            build_question(GAP, NONE | {"level": "c"}),
            "1.95 $/h lower (1.06 to 2.84) for “b” and 0.30",
        ),
        (build_question(NONE), "it is for an average"),
        (build_question(SLOPE, bend=BEND), "from 45 to 70, it is 2.0 $/h lower (1.0 to 3.0)"),
        (
            build_question(
                *(SLOPE | {"measure": "risk_difference", "outcome": k} for k in "abc"), bend=BEND
            ),
            "so these are only averages.",
        ),
        (build_question(GAP, modifier=MODIFIER), "(1.06 to 2.84) where z is up to 40 and 0.30"),
        (
            build_question(GAP, regression=build_regression(0.4, -1, -3, 1)),
            "finds no link (p = 0.40)",
        ),
        (
            build_question(
                NONE, verdict="no evidence", p=0.5, regression=build_regression(0.001, -2, -3, -1)
            ),
            "does find a link",
        ),
        (
            build_question(GAP, regression=build_regression(0.001, -4, -5, -3)),
            "4.0 $/h lower, outside our interval",
        ),
        (
            build_question(NONE, verdict="negligible", p=0.5, negligible=2),
            "no evidence of a link, and the whole interval lies within what was set as negligible:"
            " ±2 $/h",
        ),
        (
            build_question(GAP, verdict="negligible", negligible=3),
            "There is evidence of a link, but",
        ),
        (
            build_question(verdict="no evidence", share=(0, 0, 0.03)),
            "at most 3.0% of the variation in pay",
        ),
        (build_question(), "8.0% of the variation"),
    ],
)
def test_answers(asked, phrase):
    assert phrase in answers.write_answer(asked, build_results(asked))


def test_a_regression_that_agrees_gets_no_sentence():
    asked = build_question(GAP, regression=build_regression(0.06, -1.5, -3, 0.1))
    assert "regression" not in answers.write_answer(asked, build_results(asked))


def test_directions():
    asked = [build_question(GAP), build_question(NONE), build_question(SLOPE, bend=BEND)]
    assert [effects.classify_direction(one, 0.05) for one in asked] == ["lower", "", "turns"]


def test_p_values_near_the_threshold_and_near_zero():
    shown = [wording.format_p_value(p) for p in (0.0463, 0.054, 0.000005, 1e-30)]
    assert shown == ["0.046", "0.054", "0.000005", "<0.000001"]


@pytest.mark.parametrize(("p", "text"), [(0.0001, "p ≤ 0.0001;"), (0.0002, "p = 0.0002;")])
def test_the_smallest_possible_p_value_is_a_bound(p, text):
    row = {"method": "pmdad", "n": 90, "statistic": 1, "monte_carlo_error": 0, "views": []}
    asked = build_question(GAP, p=p, rows=[row | {"p_value": p, "resamples": 9999}])
    assert answers.format_evidence(asked, build_results(asked)).startswith(text)


def test_too_few_resamples_for_the_adjustment_are_pointed_out():
    few, many = (build_results(*[build_question()] * k) for k in (5, 6))
    assert notices.warn_too_few_resamples(few) is None
    assert "well above 119" in notices.warn_too_few_resamples(many)


def test_shortened_names_keep_their_ends():
    assert (
        format_label("plasma_concentration_at_week_12", 18)
        == "plasma_conc\N{HORIZONTAL ELLIPSIS}eek_12"
    )


def test_an_estimate_from_splitting_is_no_bound():
    assert is_at_floor(1e-3, 999, 9_999_999)
    assert is_at_floor(1e-7, 20_000, 9_999_999)
    assert not is_at_floor(3e-6, 20_000, 9_999_999)
