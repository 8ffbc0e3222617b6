"""By default, nothing that is published holds one row's or one subject's values."""

import re

import numpy as np
import pandas as pd
import pytest

from givenz.analysis.binning import group_neighbours

N = 121
TESTS = {
    "mean": {"response": "y", "predictor": "x", "given": ["z", "site"]},
    "curves": {"response": "level", "predictor": "dose", "given": ["z"]},
    "wide": {"response": "spectrum", "predictor": "x"},
    "table": {"response": "r", "predictor": "s", "given": "z", "methods": ["kernel_chi2"]},
    "index": {"response": "r", "predictor": "s", "given": ["z", "site"], "methods": "single_index"},
    "rare": {"response": "r", "predictor": "site", "given": "z", "methods": ["kernel_chi2"]},
}


def write_study(project, show_rows):
    """Gives every number in the data. They have seven decimals, so none is matched by chance."""
    rng = np.random.default_rng(0)
    names = ["y", "x", "z", *(f"w{i}" for i in range(4))]
    people = pd.DataFrame(rng.normal(50, 9, size=(N, 7)).round(7), columns=names)
    visits = pd.DataFrame(rng.uniform(1, 9, (4 * N, 3)).round(7), columns=["t", "level", "dose"])
    numbers = {*people.to_numpy().ravel(), *visits.to_numpy().ravel()}
    people = people.assign(r=rng.choice(["no", "yes"], N), s=rng.choice(["a", "b"], N))
    people["site"] = ["Tinyville", *rng.choice(["north", "south"], N - 1)]
    people.to_csv(project.directory / "data.csv", index_label="id")
    visits["level"] = (visits["level"] / 4 + people["x"].to_numpy().repeat(4)).round(7)
    visits.assign(id=np.arange(N).repeat(4)).to_csv(project.directory / "visits.csv", index=False)
    project.write_config(
        show_rows=show_rows,
        resamples=19,
        tables={
            "data": {"path": "data.csv", "id": "id"},
            "visits": {"path": "visits.csv", "id": "id", "time": "t"},
        },
        variables={"spectrum": {"table": "data", "columns": "w*", "kind": "curve"}},
        tests=TESTS,
    )
    return numbers | set(visits["level"])


def read_published(project):
    files = [file for file in project.reports.rglob("*") if file.is_file()]
    files += project.directory.glob(".givenz/logs/**/*.log")
    text = "".join(file.read_text("utf-8") for file in files)
    return text, set(map(float, re.findall(r"\d+\.\d{5,}", text)))


def test_no_value_of_the_data_is_published(project):
    numbers = write_study(project, show_rows=False)
    results = project.compute(html=True)
    text, shown = read_published(project)
    assert not numbers & shown
    assert "Tinyville" not in text
    assert "Not listed: 1 level with fewer than five rows." in text
    assert all(question.plots and not question.plots.adjusted for question in results.questions)
    plots = [question.plots for question in results.questions]
    assert min(min(t.rows) for p in plots for t in (p.by_predictor, *p.by_control)) >= 5
    assert plots[1].along_time.at
    assert plots[3].local.at
    assert results.questions[3].published[1].at


def test_show_rows_publishes_single_rows(project):
    numbers = write_study(project, show_rows=True)
    results = project.compute(html=True)
    text, shown = read_published(project)
    assert len(numbers & shown) > 2 * N
    assert len(results.questions[0].plots.adjusted["response"]) == N
    assert "one row each" in text
    assert not numbers & set(
        map(float, re.findall(r"\d+\.\d+", (project.reports / "history/000001.json").read_text()))
    )


def test_no_survival_time_and_no_clusters_own_value_is_published(project):
    rng = np.random.default_rng(0)
    own = rng.normal(50, 9, (12, 2)).round(7)
    frame = pd.DataFrame(own.repeat(40, axis=0), columns=["birth", "dose"])
    frame[["y", "time"]] = rng.uniform(1, 9, (480, 2)).round(7)
    frame.assign(who=np.arange(480) // 40, event=rng.binomial(1, 0.7, 480)).to_csv(
        project.directory / "data.csv", index=False
    )
    project.write_config(
        resamples=19,
        tables={"data": {"path": "data.csv", "cluster": "who"}},
        variables={"s": {"time": "time", "event": "event"}},
        tests={k: {"response": k, "predictor": "dose", "given": "birth"} for k in ("y", "s")},
    )
    assert all(question.plots.effect for question in project.compute(html=True).questions)
    assert not set(frame.to_numpy().ravel()) & read_published(project)[1]


def test_small_cells_are_masked(project):
    pairs = [("no", "a")] * 30 + [("no", "b")] * 20 + [("yes", "a")] * 3 + [("yes", "b")] * 9
    pd.DataFrame(pairs, columns=["r", "s"]).to_csv(project.directory / "data.csv", index=False)
    project.write_config(tests={"t": {"response": "r", "predictor": "s"}})
    assert project.compute(html=True).questions[0].table.counts == [[30, 20], [None, 9]]
    assert "&lt;5" in (project.reports / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "values", [range(10), range(103), [0] * 98 + [1, 2], [0, 1] + [2] * 50 + [3] * 9, [7] * 20]
)
def test_groups_hold_five_rows_and_keep_equal_values_together(values):
    values = np.random.default_rng(0).permutation(np.array(values, float))
    groups = group_neighbours(values, 20)
    assert min(map(len, groups)) >= 5
    assert sorted(np.concatenate(groups)) == list(range(len(values)))
    assert sum(len(set(values[group])) for group in groups) == len(set(values))
