"""The workflow behaves as Snakemake's users expect."""

import re
import subprocess
import sys
import zipfile

from givenz.pipeline.runner import BUNDLE


def run_snakemake(directory, *arguments):
    command = [sys.executable, "-m", "snakemake", "--cores", "2", *arguments]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout + process.stderr


def test_file_target_config_override_dag_and_report(project, tmp_path):
    def run(*arguments):
        return run_snakemake(BUNDLE, *arguments, "--configfile", project.config)

    assert re.search(r'label = "run_tests\\n.*test: main"', run("--dag"))
    run("reports/report.pdf")
    assert project.read_outputs()["report.pdf"].startswith(b"%PDF")
    assert "Nothing to be done" in run("reports/report.pdf")

    run("--report", tmp_path / "report.zip")
    names = {
        name.rpartition("/")[2] for name in zipfile.ZipFile(tmp_path / "report.zip").namelist()
    }
    assert {"results.csv", "effects.csv", "report.pdf"} <= names

    # The outputs exist and are newer than every input, but come from other settings.
    run("reports/report.pdf", "--config", "alpha=0.1")
    assert project.results["settings"]["alpha"] == 0.1


def test_command_passes_config_overrides(project):
    project.run("--", "--config", "alpha=0.1", "tests={main: {predictor: noise}}")
    assert project.results["settings"]["alpha"] == 0.1
    assert project.results["questions"][0]["predictor"] == ["noise"]


def test_module_import_uses_its_own_config(project, tmp_path):
    manual = (BUNDLE / "docs" / "scheduling.md").read_text("utf-8")
    snakefile = re.search(r"```snakemake\n(from givenz.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "Snakefile").write_text(snakefile)
    project.config.unlink()
    project.directory.rename(tmp_path / "analysis")
    run_snakemake(tmp_path, "--config", "unrelated=1")
    assert ",evidence," in (tmp_path / "analysis" / "reports" / "results.csv").read_text()
    assert "Nothing to be done" in run_snakemake(tmp_path, "--config", "unrelated=1")
