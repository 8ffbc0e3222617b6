"""Following a message's advice leads to the right result."""

import numpy as np
import pytest

import givenz
from givenz.errors import InputError
from givenz.pipeline import history
from givenz.report.console import format_answers

MAIN = {"response": "y", "predictor": "x", "given": ["z"]}
ROW = np.arange(160)


def write_project(project, frame, table=None, test=None, **settings):
    frame.to_csv(project.directory / "data.csv", index=False)
    tables = {"data": {"path": "data.csv", **(table or {})}}
    project.write_config(tables=tables, tests={"main": MAIN | (test or {})}, **settings)


@pytest.fixture
def frame(project):
    rng = np.random.default_rng(1)
    frame = project.write_data(n=len(ROW))
    years = np.where(ROW < 3, 0, rng.uniform(1, 3, len(ROW)))
    return frame.assign(
        site=ROW % 4,
        day=ROW // 4,
        w=np.where(ROW < 5, np.nan, rng.uniform(1, 2, len(ROW))),
        years=years,
        claims=rng.poisson(years * np.exp(frame["x"] / 2)) + (ROW < 3),
        sick=1 + (frame["y"] > 0),
        dose=1 + (frame["x"] > 0),
    )


@pytest.mark.parametrize(
    ("invalid", "advice", "remedy", "row_count"),
    [
        (
            {"table": {"cluster": "site"}},
            "remove `cluster` and list the column under `given`",
            {"test": {"given": ["z", "site"]}},
            160,
        ),
        (
            {"table": {"order": "day", "cluster": "site"}},
            "list the column under `given` as well as under `cluster`",
            {"table": {"order": "day", "cluster": "site"}, "test": {"given": ["z", "site"]}},
            160,
        ),
        (
            {"table": {"weights": "w"}},
            "`where` and `min: 0` on the weights",
            {"table": {"weights": "w", "where": {"w": {"min": 0}}}},
            155,
        ),
        (
            {"test": {"response": "claims", "exposure": "years"}},
            "leave those rows out with `where`",
            {
                "table": {"where": {"years": {"min": 0.001}}},
                "test": {"response": "claims", "exposure": "years"},
            },
            157,
        ),
        (
            {"test": {"response": "sick", "predictor": "dose", "methods": "kernel_chi2"}},
            "under `variables` with `kind: category`",
            {
                "test": {"response": "sick", "predictor": "dose", "methods": "kernel_chi2"},
                "variables": {name: {"kind": "category"} for name in ("sick", "dose")},
            },
            160,
        ),
    ],
)
def test_config_remedy_finds_the_planted_effect(project, frame, invalid, advice, remedy, row_count):
    write_project(project, frame, **invalid)
    with pytest.raises(InputError, match=advice):
        project.compute()
    write_project(project, frame, **remedy)
    (question,) = project.compute().questions
    assert (question.verdict, question.n, question.contrasts[0].sign) == ("evidence", row_count, 1)


def test_other_reports_directory_leaves_the_users_file(project):
    project.reports.mkdir()
    (project.reports / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="set `reports` to another folder"):
        project.compute()
    project.write_config(reports="other")
    assert project.compute().questions[0].verdict == "evidence"
    assert (project.reports / "results.csv").read_text() == "mine"


def test_moving_a_damaged_record_keeps_the_rest_of_the_history(project):
    for seed in (0, 1):
        project.write_data(seed=seed)
        project.compute()
    (file := history.get_record_path(project.reports, 2)).write_text("{")
    with pytest.raises(InputError, match="move it out of the folder"):
        project.compute()
    file.rename(project.directory / "damaged.json")
    assert [past.run for past in project.compute().questions[0].history] == [1, 2]


def test_removing_resamples_gives_evidence(frame):
    tests = dict.fromkeys("ab", MAIN)
    results = givenz.analyze(frame, tests=tests, resamples=19)
    assert "Remove `resamples`" in format_answers(results)
    assert results.questions[0].verdict == "no evidence"
    assert givenz.analyze(frame, tests=tests).questions[0].verdict == "evidence"
