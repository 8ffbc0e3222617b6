"""What a run that nobody watches can count on."""

import io
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import givenz
from givenz.pipeline import runner

TESTS = {
    "main": {"response": "y", "predictor": "x", "given": ["z"]},
    "other": {"response": "y", "predictor": "noise", "given": ["z"]},
}
REPORT = ["aggregate", "compare", "render_html", "render_pdf", "tabulate"]


def wait_for(process, directory, pattern):
    while not any(directory.glob(pattern)):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.002)


def read_history(project):
    return {file.name: file.read_bytes() for file in (project.reports / "history").iterdir()}


def test_only_what_changed_is_recomputed(project):
    project.write_config(tests=TESTS)
    project.run()
    assert project.verdicts == ["evidence", "no evidence"]
    assert project.list_steps_since({}).count("fit_response") == 1
    cached, outputs = project.stat_cache(), project.read_outputs()

    shutil.rmtree(project.directory / ".snakemake")
    os.utime(project.directory / "data.csv")
    imports = project.run(env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert project.list_steps_since(cached) == []
    assert project.read_outputs() == outputs
    assert len(read_history(project)) == 1
    assert " givenz.cli" in imports
    assert not re.search(r" (numpy|pandas|pyarrow|scipy|matplotlib)\b", imports)

    project.write_config(tests=TESTS | {"other": TESTS["other"] | {"predictor": ["noise", "x"]}})
    project.run()
    assert project.list_steps_since(cached) == sorted(["ingest", "plan", "run_tests", *REPORT])

    before = read_history(project)
    assert "Deleted 0 cached files" in project.run(command="clean")
    assert project.list_steps_since({}).count("run_tests") == 2
    assert read_history(project) == before
    assert len(before) == 2
    cached = project.stat_cache()
    project.run()
    assert project.list_steps_since(cached) == []


def test_new_data_under_an_old_time_changes_the_verdict(project):
    project.run("--fail-on-change")
    data = project.directory / "data.csv"
    project.write_data(effect=0)
    os.utime(data, (0, 0))
    output = project.run("--fail-on-change", status=3)
    assert 'went from "evidence" to "no evidence"' in output
    assert project.verdicts == ["no evidence"]
    assert [point["run"] for point in project.results["questions"][0]["history"]] == [1, 2]
    html = (project.reports / "report.html").read_text()
    for news in ("changed from “evidence” to “no evidence”", "has new data", "false alarm"):
        assert news in html
    project.run("--fail-on-change")


def test_the_same_inputs_give_the_same_bytes(project):
    project.run()
    outputs = project.read_outputs()
    shutil.rmtree(project.directory / ".givenz")
    for name in outputs:
        (project.reports / name).unlink()
    project.run("--", "--cores", "1")
    assert project.read_outputs() == outputs


def test_new_code_gives_new_results(project, tmp_path):
    package = Path(givenz.__file__).parent
    copy = shutil.copytree(package, tmp_path / "src" / "givenz")
    for name in ("Snakefile", "workflow", "profiles"):
        (tmp_path / name).symlink_to(package.parents[1] / name)
    env = {"PYTHONPATH": str(copy.parent)}
    project.run(env=env)
    with (copy / "hypothesis_tests" / "calibration" / "multiplicity.py").open("a") as module:
        module.write("\nadjust = lambda pvalues, method: np.ones(len(pvalues))\n")
    project.run(env=env)
    assert project.verdicts == ["no evidence"]


def test_data_replaced_during_run_gives_no_stale_result(project):
    process = project.start()
    wait_for(process, project.directory, ".givenz/plan/[!.]*")
    project.write_data(effect=0)
    process.communicate()
    project.run()
    assert project.verdicts == ["no evidence"]
    project.write_data(effect=1)
    project.run()
    assert project.verdicts == ["evidence"]


def test_a_second_run_exits_75_and_a_killed_one_leaves_nothing_to_repair(project):
    project.run()
    outputs = project.read_outputs()
    project.write_data(effect=0)
    shutil.rmtree(project.directory / ".givenz" / "run_tests")
    process = project.start(start_new_session=True)
    wait_for(process, project.directory, ".givenz/run_tests/*")
    os.killpg(process.pid, signal.SIGSTOP)
    try:
        assert "another run is active" in project.run(status=75)
        project.run(command="clean", status=75)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    assert project.read_outputs() == outputs
    project.run()
    assert project.verdicts == ["no evidence"]


def test_a_failed_write_leaves_the_last_outputs_whole(project):
    project.run()
    outputs = project.read_outputs()
    project.write_data(effect=0)
    # Writes fail part of the way through, as they do on a full disk.
    size = len(outputs["report.html"]) // 2
    project.run(
        status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    )
    assert project.read_outputs() == outputs
    assert len(read_history(project)) == 1
    project.run("--fail-on-change", status=3)


def test_without_pango_the_html_is_still_written(project, tmp_path):
    project.reports.mkdir()
    (project.reports / "results.json").write_text('{"versions": {"givenz": "0.1.0"}}')
    (project.reports / "report.pdf").write_text("an older report")
    (tmp_path / "weasyprint.py").write_text("raise OSError('cannot load library libpango')")
    output = project.run(status=1, env={"PYTHONPATH": str(tmp_path)})
    assert "install" in output
    assert "pango" in output
    assert "Evidence" in (project.reports / "report.html").read_text()
    assert not (project.reports / "report.pdf").exists()
    assert (project.reports / "report.previous.pdf").read_text() == "an older report"
    project.run()
    assert project.read_outputs()["report.pdf"].startswith(b"%PDF")


def test_a_run_killed_after_writing_the_history_loses_no_alarm(project):
    project.compute()
    project.write_data(effect=0)
    project.compute()
    project.run("--fail-on-change", "--", "--dry-run")
    assert "Changed: main" in project.run("--fail-on-change", "--", "--quiet", status=3)
    project.run("--fail-on-change")


def test_sigterm_exits_143_with_one_line(project):
    process = project.start()
    wait_for(process, project.directory, ".givenz/run_tests/*")
    process.terminate()
    assert process.communicate()[0] == "givenz: interrupted. The next run goes on from here.\n"
    assert process.returncode == 143


def test_pdf_process_ends_when_its_parent_is_killed(tmp_path):
    (tmp_path / "weasyprint.py").write_text("import time; time.sleep(600)")
    code = "from givenz.report.pdf import *; print(PdfRenderer().start().pid, flush=True); input()"
    environment = os.environ | {
        "PYTHONPATH": f"{tmp_path}{os.pathsep}{os.getenv('PYTHONPATH', '')}"
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], env=environment, **pipes) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    # An orphan stays a zombie in a container whose first process reaps none.
    for _ in range(300):
        with suppress(psutil.NoSuchProcess):
            if child.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
                continue
        return
    child.kill()
    pytest.fail("The PDF process outlived its parent.")


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_bar_is_shown_only_on_a_terminal(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr(runner, "PROGRESS_DELAY_SECONDS", 0)
    with runner._show_progress_bar(io.StringIO()):
        pass
    assert ("step" in capsys.readouterr().err) == is_terminal


def test_ctrl_c_exits_130(project):
    process = project.start("--", "--quiet", start_new_session=True)
    wait_for(process, project.directory, ".givenz/run_tests/*")
    os.killpg(process.pid, signal.SIGINT)
    assert "interrupted" in process.communicate()[0]
    assert process.returncode == 130


def test_matplotlib_and_snakemake_user_settings_are_ignored(project, tmp_path):
    project.run()
    outputs = project.read_outputs()
    shutil.rmtree(project.directory / ".givenz")
    (project.directory / "matplotlibrc").write_text("text.usetex: True\nsvg.image_inline: False\n")
    (tmp_path / "config.yaml").write_text("executor: slurm\n")
    (tmp_path / "rc").write_bytes(b"\xff")
    env = {
        "MPLBACKEND": "none such",
        "MATPLOTLIBRC": tmp_path / "rc",
        "SNAKEMAKE_PROFILE": tmp_path,
    }
    project.run(env=env)
    assert project.read_outputs() == outputs


def test_a_column_read_in_another_way_redefines_its_question(project):
    project.write_data().round({"z": 0}).to_csv(project.directory / "data.csv", index=False)
    project.compute()
    project.write_config(variables={"z": {"kind": "category"}})
    project.compute()
    assert project.results["changes"]["redefined"] == [["main", "x"]]
