"""From outcomes to verdicts, and from those to results.json."""

import json
from pathlib import Path

import jsonschema
import pytest

from givenz.analysis import aggregate, testing
from givenz.results.hypotheses import HypothesisResult, HypothesisSpec
from givenz.results.model import AnalysisResults, Results
from givenz.results.runs import Settings

SCHEMA = Path(__file__).parents[2] / "docs" / "results.schema.json"
SPEC = HypothesisSpec(
    **{"test": "t", "response": ["y"], "predictor": ["x"], "given": [], "screen": False},
    **{"method": "pmdad", "unit": "row", "available": 100, "dropped": {"y is missing": 10}},
)


def compute_verdicts(pvalues, adjust="holm", copies=0):
    result = HypothesisResult(n=90)
    outcomes = [
        testing.TestOutcome.from_reason(p)
        if isinstance(p, str)
        else testing.TestOutcome(result, p, copies)
        for p in pvalues
    ]
    settings = Settings(alpha=0.05, seed=0, adjust=adjust, resamples=999, max_resamples=None)
    header = AnalysisResults.model_construct(settings=settings, show_rows=False)
    tested = [aggregate.TestedHypothesis(SPEC, outcomes, i, []) for i in range(len(outcomes))]
    return aggregate.aggregate(header, ["t"], tested, [], {}).questions


@pytest.mark.parametrize(
    ("adjust", "adjusted", "actual"),
    [
        ("holm", [0.06, 0.03, 0.06], 1),
        ("fdr", [0.04, 0.03, 0.04], 3),
        ("none", [0.04, 0.01, 0.03], 3),
    ],
)
def test_only_tested_questions_count_in_the_adjustment(adjust, adjusted, actual):
    first, untested, *others = compute_verdicts([0.04, "It is constant.", 0.01, 0.03], adjust)
    assert [question.p_adjusted for question in (first, *others)] == adjusted
    assert [question.verdict for question in (first, *others)].count("evidence") == actual
    assert untested.verdict == "cannot be tested"
    assert (untested.reason, untested.n, untested.p_adjusted) == ("It is constant.", 90, None)


def test_an_adjusted_p_value_of_exactly_alpha_is_evidence():
    assert compute_verdicts([1 / 60, 1, 1])[0].verdict == "evidence"


def test_copies_count_as_dropped():
    dropped = compute_verdicts([0.5], copies=3)[0].dropped
    assert dropped == {"y is missing": 10, "exact copy of another row": 3}


def test_the_published_schema_is_current():
    """To renew it: python -m givenz.results > docs/results.schema.json"""
    assert json.loads(SCHEMA.read_bytes()) == Results.model_json_schema()


def test_the_examples_results_follow_the_schema_and_open_again(example):
    jsonschema.validate(example.results, json.loads(SCHEMA.read_bytes()))
    opened = Results.read(example.reports / "results.json")
    assert opened.model_dump(mode="json") == example.results
