"""What counts as a change, and that none is lost."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from givenz.analysis.changes import RunRecord, compare_runs, is_same_run
from givenz.errors import InputError
from givenz.pipeline import history
from givenz.report.console import format_answers
from givenz.results.model import Results

# Written by releases 0.1.0 and 0.2.0. Never regenerate them.
RELEASED, RELEASED_FORMAT_2 = (Path(__file__).with_name(f"release_0_{v}_0") for v in (1, 2))
MAIN = {"response": "y", "predictor": "x", "given": ["z"]}


def build_record(number=1, rows=100, analysis=None, **question):
    stored = json.loads((RELEASED / "reports" / "history" / "000001.json").read_bytes())
    stored["run"] |= {"number": number, "analysis": analysis or str(number)}
    stored["tables"]["data"]["rows"] = rows
    stored["questions"] = [stored["questions"][0] | {"verdict": "evidence"} | question]
    return RunRecord.model_validate(stored)


def build_variables(*columns):
    return {"z": {"kind": "vector", "table": "data", "at": None, "columns": columns}}


def iter_values(stored, path=()):
    """Every value that is not null, with its place."""
    if isinstance(stored, dict | list):
        for key, item in stored.items() if isinstance(stored, dict) else enumerate(stored):
            yield from iter_values(item, (*path, key))
    elif stored is not None and path != ("format",):
        yield path, stored


@pytest.mark.parametrize(
    "edit", [{"given": ["w"]}, {"predictor": ["w"]}, {"variables": build_variables("a", "c")}]
)
def test_an_edited_question_is_redefined_and_no_changed_verdict(edit):
    before = build_record(spelling="old", variables=build_variables("a", "b"))
    since = compare_runs(before, build_record(2, spelling="new", verdict="no evidence", **edit))
    assert [test for test, *_ in since.redefined] == ["main"]
    assert (since.verdicts, since.added, since.removed) == ([], [], [])


def test_a_column_that_new_data_add_to_a_pattern_hides_no_changed_verdict():
    before = build_record(spelling="same", variables=build_variables("a", "b"))
    after = build_record(
        2, spelling="same", variables=build_variables("a", "b", "c"), verdict="no evidence"
    )
    assert [change.after for change in compare_runs(before, after).verdicts] == ["no evidence"]


@pytest.mark.parametrize(("rows", "alarming"), [(200, False), (95, False), (94, True)])
def test_row_loss_above_5_percent_is_an_alarm(rows, alarming):
    assert compare_runs(build_record(), build_record(2, rows=rows)).are_alarming == alarming


def test_rounding_makes_no_new_run():
    first = build_record(p_value=0.02)
    assert is_same_run(first, build_record(2, p_value=0.020000001))
    assert not is_same_run(first, build_record(2, p_value=0.021))
    # With the same code and data, one resample fell on the other side of a tie.
    assert is_same_run(first, build_record(2, analysis="1", p_value=0.021))
    assert not is_same_run(
        first, build_record(2, analysis="1", p_value=0.021, verdict="no evidence")
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is damaged"),
        ("[]", "is damaged"),
        ('{"format": 1}', "is damaged"),
        (build_record().model_dump_json().replace('"evidence"', "7"), "is damaged"),
        (build_record().model_dump_json().replace('"date":"2', '"date":"x'), "is damaged"),
        (build_record(2).model_dump_json(), "holds run 2"),
        ('{"format": 99}', "later release"),
    ],
    ids=range(7),
)
def test_a_malformed_file_gets_a_message(project, text, message):
    (project.reports / "history").mkdir(parents=True)
    history.get_record_path(project.reports, 1).write_text(text)
    with pytest.raises(InputError, match=f"000001.json.*{message}"):
        project.compute()


def test_changes_stay_unannounced_through_later_runs(project):
    project.compute()
    for effect in (0, 0, 1):
        project.write_data(effect=effect)
        results = project.compute()
    text = format_answers(results, history.find_unannounced_changes(project.reports))
    assert text.count("Changed: main (x)") == 2
    history.mark_announced(project.reports)
    project.compute()
    assert history.find_unannounced_changes(project.reports) == []


def test_a_shrunk_table_leads_and_a_redefinition_is_named(project):
    project.compute()
    project.write_data()[:60].to_csv(project.directory / "data.csv", index=False)
    project.write_config(tests={"main": MAIN | {"predictor": "noise"}})
    results = project.compute(html=True)
    alarms = history.find_unannounced_changes(project.reports)
    text, lost = format_answers(results, alarms), "Table data has lost 25% of its rows"
    assert alarms
    assert text.startswith(lost)
    assert "Redefined since run 1, so not compared with it: main." in text
    assert "Changed" not in text
    html = (project.reports / "report.html").read_text("utf-8")
    assert html.index(lost) < html.index("Does noise add information")
    assert "(redefined)" in html
    assert "changed its predictor. Its verdict was “evidence”, and is now “no evidence”." in html
    assert "No verdict changed" not in html


def test_edited_controls_are_named_and_marked_in_the_history(project):
    project.compute()
    project.write_config(tests={"main": MAIN | {"given": ["z", "noise"]}})
    results = project.compute(html=True)
    assert results.changes.redefinitions[0].parts == ["controls"]
    assert [past.redefined for past in results.questions[0].history] == [False, True]
    assert "→ (redefined) " in (project.reports / "report.html").read_text("utf-8")


def test_reversed_effect_and_lost_rows_lead_the_output_and_exit_3(project):
    project.compute()
    frame = project.write_data(effect=-1)
    output = project.run("--fail-on-change", status=3)
    assert re.match(
        r"The effect in main \(x\) has reversed.* went from [\d.]+ to -[\d.]+\n?", output
    )
    history = project.results["questions"][0]["history"]
    assert [round(past["contrasts"][0]["estimate"]) for past in history] == [1, -1]
    html = (project.reports / "report.html").read_text("utf-8")
    assert html.index("What changed") < html.index("has reversed") < html.index("Does x add")
    assert re.search(r"slope, per unit: [\d.]+ → -[\d.]+", html)

    frame.assign(z=frame["z"][:40]).to_csv(project.directory / "data.csv", index=False)
    output = project.run("--fail-on-change", status=3)
    assert output.startswith("Test main (x) has lost 50% of its rows: it has 40, against 80")
    assert project.verdicts == ["evidence"]


@pytest.mark.parametrize(("n", "is_alarming"), [(95, False), (94, True)])
def test_row_loss_of_a_test_above_5_percent_is_an_alarm(n, is_alarming):
    assert compare_runs(build_record(n=100), build_record(2, n=n)).are_alarming == is_alarming


def test_new_reference_level_is_no_reversal(project):
    frame = project.write_data(effect=3)
    frame.assign(x=(frame["x"] > frame["z"]).map({True: "b", False: "a"})).to_csv(
        project.directory / "data.csv", index=False
    )
    (before,) = project.compute().questions[0].contrasts
    project.write_config(variables={"x": {"reference": "b"}})
    results = project.compute()
    assert before.sign == -results.questions[0].contrasts[0].sign != 0
    assert not results.changes.are_alarming


def test_two_configs_cannot_share_their_reports(project):
    project.compute()
    first, project.config = project.config, project.directory / "other.yaml"
    project.write_config(seed=1)
    with pytest.raises(InputError, match=r"holds the reports of .*config\.yaml"):
        project.compute()
    first.unlink()
    assert project.compute().run.number == 2


@pytest.mark.parametrize("name", ["results.json", "history/000001.json", "history/000002.json"])
@pytest.mark.parametrize("release", [RELEASED, RELEASED_FORMAT_2], ids=["1", "2"])
def test_released_formats_open_without_loss(release, name):
    file = release / "reports" / name
    opened = Results.read(file) if name == "results.json" else history.read_run_record(file)
    stored = dict(iter_values(json.loads(file.read_bytes())))
    assert stored.items() <= dict(iter_values(opened.model_dump(mode="json"))).items()


def test_project_of_release_0_1_0_continues_its_history(project):
    shutil.copytree(RELEASED, project.directory, dirs_exist_ok=True)
    before = {file: file.read_bytes() for file in history.list_record_files(project.reports)}
    columns = list(pd.read_csv(project.reports / "results.csv"))
    frame = pd.read_csv(project.directory / "data.csv")
    frame.assign(x=1 + frame["z"]).to_csv(project.directory / "data.csv", index=False)
    results = project.compute(html=True)
    assert (results.format, results.run.number, results.changes.redefined) == (2, 3, [])
    verdicts = [answer.verdict for answer in results.questions[0].history]
    assert verdicts == ["no evidence", "evidence", "cannot be tested"]
    assert history.find_unannounced_changes(project.reports)[0].verdicts[0].test == "main"
    assert {file: file.read_bytes() for file in before} == before
    assert list(pd.read_csv(project.reports / "results.csv")) == columns


def test_project_of_release_0_2_0_continues_its_history(project):
    shutil.copytree(RELEASED_FORMAT_2, project.directory, dirs_exist_ok=True)
    before = {file: file.read_bytes() for file in history.list_record_files(project.reports)}
    expected = pd.read_csv(project.reports / "results.csv")
    results = project.compute(html=True)
    assert (results.run.number, results.changes.redefined, results.changes.verdicts) == (3, [], [])
    columns = ["test", "predictor", "method", "n", "verdict"]
    assert pd.read_csv(project.reports / "results.csv")[columns].equals(expected[columns])
    frame = pd.read_csv(project.directory / "data.csv")
    frame.assign(x=1 + frame["z"]).to_csv(project.directory / "data.csv", index=False)
    results = project.compute()
    assert (results.run.number, results.changes.redefined) == (4, [])
    assert [past.run for past in results.questions[0].history] == [1, 2, 3, 4]
    assert results.changes.verdicts[0].after == "cannot be tested"
    assert {file: file.read_bytes() for file in before} == before
