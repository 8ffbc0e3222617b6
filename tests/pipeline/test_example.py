"""The shipped example, and the ways of running an analysis."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import givenz
from givenz.pipeline.runner import BUNDLE


@pytest.fixture
def questions(example):
    return {question["test"]: question for question in example.results["questions"]}


def test_bmi_needs_both_weight_and_height(questions):
    assert questions["weight"]["verdict"] == questions["height"]["verdict"] == "evidence"


def test_age_reverses_the_smokers_advantage(questions):
    effect = questions["smoking"]["effect"]
    assert effect["crude_odds_ratio"]["estimate"] == pytest.approx(0.68, abs=0.005)
    assert effect["odds_ratio"]["estimate"] > 1


def test_copied_rows_count_once(questions):
    assert questions["water"]["n"] == 193
    assert questions["water"]["dropped"] == {"exact copy of another row": 22}
    assert questions["smoking"]["n"] == 1314


def test_only_primary_rows_give_verdicts(example):
    table = pd.read_csv(example.reports / "results.csv")
    assert list(table[table["primary"]]["method"]) == ["pmdad"] * 5 + ["contingency"]
    assert table["verdict"].notna().equals(table["primary"])
    assert table["p_adjusted"].notna().equals(table["primary"])
    assert set(table["test"]) == {"therapy", "classes", "weight", "height", "water", "smoking"}
    assert table["p_value"].between(0, 1).all()
    assert set(table["method"][~table["primary"]]) == {
        *("pmdd", "pmdad_published", "pmdd_published"),
        *("chi_square", "kernel_chi2", "single_index"),
    }


def test_the_library_gives_the_same_numbers(example, questions):
    settings = example.results["settings"]
    options = {"rng": settings["seed"], "max_resamples": settings["max_resamples"]}
    visits, meat, survey = (
        pd.read_csv(BUNDLE / "data" / f"{name}.csv") for name in ("content", "tecator", "whickham")
    )
    bmi, weight, height = (
        givenz.recover_curves(visits["id"], visits["age_days"], visits[name])
        for name in ("bmi", "weight", "height")
    )
    spectrum = givenz.Curves(meat.filter(like="absorbance"), range(1, 101))
    for name, result in {
        "weight": givenz.pmdad(bmi, weight, given=height, **options),
        "water": givenz.pmdad(meat["fat"], meat["water"], given=spectrum, **options),
        "smoking": givenz.contingency(
            survey["outcome"], survey["smoker"], given=survey["age"], **options
        ),
    }.items():
        row = questions[name]["rows"][0]
        assert (row["statistic"], row["p_value"]) == pytest.approx(
            (result.statistic, result.pvalue)
        )


def test_snakemake_and_a_wheel_give_the_same_results(project, tmp_path):
    project.run_snakemake()
    assert len(project.results["questions"]) == 1

    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, BUNDLE]
    subprocess.run(build, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-m", "givenz", "init", tmp_path / "demo"], env=env, check=True)
    assert (tmp_path / "demo" / "data" / "whickham.csv").exists()
    expected = project.read_outputs()["results.csv"]
    for directory in (".givenz", "reports"):
        (project.directory / directory).rename(tmp_path / directory)
    assert str(tmp_path / "site") in project.run("--", "--cores", "2", env=env)
    assert project.read_outputs()["results.csv"] == expected


def test_the_workflow_passes_the_linter(project):
    project.run_snakemake("--lint")


def test_the_recipe_for_a_users_own_workflow(project, tmp_path):
    manual = (BUNDLE / "docs" / "scheduling.md").read_text("utf-8")
    (tmp_path / "Snakefile").write_text(
        re.search(r"```snakemake\n(rule givenz.*?)```", manual, re.DOTALL)[1]
    )
    project.directory.rename(tmp_path / "analysis")
    scripts = Path(sys.executable).parent
    env = os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["snakemake", "--cores", "2"], cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "results" / "givenz.pdf").read_bytes().startswith(b"%PDF")
    assert list(pd.read_csv(tmp_path / "results" / "givenz.csv")["verdict"].dropna()) == [
        "evidence"
    ]
