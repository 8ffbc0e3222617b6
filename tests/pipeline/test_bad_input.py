"""Bad config or data exits 2 with a short message, before any job starts."""

import pandas as pd
import pytest

from givenz.cli import main
from givenz.errors import InputError
from givenz.io.specs import TableSpec
from givenz.pipeline.jobs import TableFile

TABLE = "tables: {data: {path: data.csv}}\n"
TEST = "tests: {main: {response: y, predictor: x, given: [z]}}\n"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("", "expected a YAML file"),
        (TABLE, "`tests` is missing"),
        (TABLE + TEST + TEST, "line 3: the key 'tests' appears twice"),
        (TABLE + "tests: {a: {response: y, each: *}}", "needs quotes"),
        (TABLE + TEST + "alhpa: 0.1", "unknown key 'alhpa'. Did you mean 'alpha'?"),
        (TABLE + TEST + "alpha: 5", "alpha: input should be less than 1, not '5'"),
        (TABLE + TEST.replace("given", "givn"), "Did you mean 'given'?"),
        (TABLE + TEST.replace("predictor: x, ", ""), "either `predictor` or `each`"),
        (
            TABLE + TEST.replace("x,", "nois,"),
            "no column 'nois' in data.csv. Did you mean 'noise'?",
        ),
        (TABLE + TEST.replace("x,", "y,"), "cannot also be the predictor"),
        (TABLE + TEST.replace("predictor: x", "each: 'w*'"), "no column or variable matches"),
        (TABLE + TEST + "variables: {v: {table: dat}}", "Did you mean 'data'?"),
        (TABLE + TEST + "variables: {x: {at: last}}", "`at` needs a table with `time`"),
        (TABLE.replace("data.csv", "gone.csv") + TEST, "cannot read gone.csv"),
        (TABLE.replace("}}", ", id: key}}") + TEST, "no column 'key'"),
        (TABLE.replace("}}", ", time: z}}") + TEST, "`time` needs `id`"),
        (TABLE.replace("}}", ", encoding: klingon}}") + TEST, "`encoding`"),
        (
            "tables: {a: {path: data.csv}, b: {path: data.csv}}\n"
            "tests: {t: {response: a.y, predictor: b.x}}",
            "only if each has an `id`",
        ),
    ],
)
def test_invalid_config_exits_2_before_any_job(project, capsys, config, message):
    project.config.write_text(config)
    assert main(["run", str(project.config)]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
    assert not project.stat_cache()
    assert not project.reports.exists()


def test_invalid_data_exit_2(project, capsys):
    frame = project.write_data()
    for bad, message in (
        (frame.assign(y=1), "data.csv, column 'y': it has the same value in every row"),
        (frame.assign(z=frame["z"][:5]), "5 complete rows, but a test needs 10"),
        (frame.rename(columns={"noise": "x"}), "two columns have this name"),
    ):
        bad.to_csv(project.directory / "data.csv", index=False)
        assert main(["run", str(project.config)]) == 2
        assert message in capsys.readouterr().err


def test_check_lists_every_problem_at_once(project):
    frame = project.write_data().astype(object).assign(site=[1, 2, 3, 4] * 20)
    frame.loc[3, "x"] = "<0.1"
    frame.to_csv(project.directory / "data.csv", index=False)
    tests = {
        "a": {"response": "y", "predictor": "x", "given": ["zz"]},
        "b": {"response": "y", "predictr": "z"},
    }
    project.write_config(tests=tests, sead=1)
    output = project.run(command="check", status=2)
    for part in ("4 problems", "'sead'", "'predictr'", "'zz'", "row 5 has '<0.1'", "are codes"):
        assert part in output


def test_file_changed_after_validation_raises_input_error(project):
    with pytest.raises(InputError, match="changed during the run"):
        TableFile(TableSpec(path="data.csv"), "0" * 64).load(project.directory)


def test_init_never_overwrites(project, capsys):
    before = project.config.read_text()
    for extra in ([], ["--from", str(project.directory / "data.csv")]):
        assert main(["init", str(project.directory), *extra]) == 2
        assert "exists already" in capsys.readouterr().err
    assert project.config.read_text() == before
    assert not (project.directory / "data").exists()


def capture_error(project, capsys):
    """The message that both commands give, with no job started."""
    assert main(["check", str(project.config)]) == 2
    message = capsys.readouterr().err
    assert main(["run", str(project.config)]) == 2
    assert capsys.readouterr().err == message
    assert not project.stat_cache()
    return message


def test_job_errors_are_raised_by_validation(project, capsys):
    frame = project.write_data(n=6000)
    visits = {"data": {"path": "data.csv", "id": "id", "time": "t"}}
    for rows, times, repeated in (([*range(40), 0, 1], range(42), 2), ([*range(20)] * 2, 0, 0)):
        seen = frame.loc[rows].assign(id=rows, t=times, x=range(len(rows)))
        seen.to_csv(project.directory / "data.csv", index=False)
        project.write_config(tables=visits)
        message = capture_error(project, capsys)
        assert "data.csv, column 'x': a curve needs 5 or more" in message
        assert f"this has {repeated}." in message
    frame = frame.assign(y=frame.y > 0, z=[f"town {i % 2600}" for i in frame.index])
    frame.assign(job=[f"job {i % 2601}" for i in frame.index]).to_csv(
        project.directory / "data.csv"
    )
    project.write_config(tests={"main": {"response": "y", "predictor": "x", "given": ["z", "job"]}})
    assert "column 'z': its 2,600 labels are too many" in capture_error(project, capsys)


def test_a_failed_join_shows_how_the_ids_are_written(project, capsys):
    project.write_data().to_csv(project.directory / "data.csv", index_label="id")
    pd.DataFrame({"id": [f"P{i}" for i in range(80)], "w": range(80)}).to_csv(
        project.directory / "more.csv"
    )
    project.write_config(
        tables={name: {"path": f"{name}.csv", "id": "id"} for name in ("data", "more")},
        tests={"main": {"response": "y", "predictor": "w"}},
    )
    assert "look like '0' in data, 'P0' in more" in capture_error(project, capsys)


@pytest.mark.parametrize("name", ["results.csv", "results.json", "report.pdf"])
def test_a_run_never_replaces_the_users_own_files(project, capsys, name):
    project.reports.mkdir()
    (project.reports / name).write_text("[1]")
    assert f"{name} would be replaced" in capture_error(project, capsys)
    assert (project.reports / name).read_text() == "[1]"
