"""Screens of so many columns that most get only a first look."""

import shutil

import numpy as np
import pandas as pd
import pytest

import givenz
from givenz.analysis import planner
from givenz.hypothesis_tests.screen.candidates import LARGE_SCREEN_SIZE
from givenz.io.variables import ColumnBlock, LoadedVariable
from givenz.results.base import LISTED_CANDIDATES
from givenz.results.model import Results

GENES = [f"g{i}" for i in range(LARGE_SCREEN_SIZE + 10)]
SCREEN = {"response": "y", "each": "g*", "given": ["z"]}


def write_wide_table(n=120, effect=1.0):
    rng = np.random.default_rng(0)
    z = rng.normal(size=n)
    frame = pd.DataFrame(z[:, None] + rng.normal(size=(n, len(GENES))), columns=GENES)
    return frame.assign(z=z, y=z + effect * frame["g0"] + rng.normal(size=n)).round(5)


def run(project, frame, html=False, test=SCREEN, **config):
    frame.to_csv(project.directory / "data.csv", index=False)
    project.write_config(tests={"genes": test}, **config)
    results = project.compute(html)
    return results, pd.read_csv(project.reports / "results.csv").set_index("predictor")


def test_every_candidate_has_the_p_value_of_the_library(project, monkeypatch):
    monkeypatch.setattr(planner, "BLOCK_COLUMNS", 120)
    frame = write_wide_table()
    results, table = run(project, frame, html=True, seed=3)
    cap = results.settings.max_resamples
    actual = givenz.screen(frame.y, frame[GENES], frame[["z"]], rng=3, max_resamples=cap)
    pvalues = [actual[name].pvalue for name in GENES]
    assert list(table.loc[GENES, "p_value"]) == pytest.approx(pvalues)
    assert list(table.loc[GENES, "p_adjusted"]) == pytest.approx(givenz.adjust(pvalues))
    assert list(table.index[table["verdict"] == "evidence"]) == ["g0"]
    assert (len(results.questions), results.tested_count) == (LISTED_CANDIDATES, len(GENES))
    assert [q.predictor for q in results.questions if q.plots and q.regression] == [["g0"]]
    assert Results.read(project.reports / "results.json") == results
    html = project.read_outputs()["report.html"].decode()
    assert f"The other {len(GENES) - LISTED_CANDIDATES} are in results.csv" in html
    assert f"The {len(GENES)} p-values were corrected" in html


@pytest.mark.parametrize("kind", ["number", "binary", "labels", "rate", "survival", "survey"])
def test_one_step_effects_approximate_full_effects(project, kind):
    frame, rng = write_wide_table(300, effect=0), np.random.default_rng(1)
    frame[GENES[1::3]] = 2 + 8 * (frame[GENES[1::3]] > 0)
    frame[GENES[2::3]] *= 1e-3 if kind == "labels" else 50
    frame = frame.copy()
    y, design, test, config = frame["y"], {}, SCREEN, {}
    if kind in ("binary", "labels"):
        y = frame["y"] = pd.qcut(y, 2 if kind == "binary" else 3, labels=False).map("y{}".format)
    elif kind == "rate":
        design["exposure"] = frame["years"] = rng.uniform(1, 3, 300)
        y = frame["y"] = rng.poisson(frame["years"] * np.exp(y / 3))
        test = SCREEN | {"exposure": "years"}
    elif kind == "survival":
        frame = frame.drop(columns="y").copy()
        frame = frame.assign(t=np.exp(-y / 2), dead=rng.integers(2, size=300))
        y = givenz.Survival(frame["t"], frame["dead"])
        config["variables"] = {"y": {"time": "t", "event": "dead"}}
    elif kind == "survey":
        design = {"weights": rng.uniform(1, 4, 300), "cluster": np.arange(300) // 6}
        frame = frame.assign(**design)
        config["tables"] = {"data": {"path": "data.csv"} | {key: key for key in design}}
    results, _ = run(project, frame, test=test, **config)
    compared = results.settled[0].candidates[:9]
    # Two values against labels make a table, which has a test of its own.
    kinds = {0, 2} if kind in ("binary", "labels") else {0, 1, 2}
    assert {int(candidate.predictor[1:]) % 3 for candidate in compared} == kinds
    for candidate in compared:
        full = givenz.describe(y, frame[candidate.predictor], frame[["z"]], brief=True, **design)
        leading = [effect for effect in full.effects if effect.measure == full.effects[0].measure]
        for quick, effect in zip(candidate.contrasts, leading, strict=True):
            for field in ("measure", "level", "reference", "per", "outcome"):
                assert getattr(quick, field) == getattr(effect, field)
            ends = pytest.approx([effect.low, effect.high], abs=(effect.high - effect.low) / 5)
            assert [quick.low, quick.high] == ends
            # A published crude difference is rounded.
            step = 0.05 if quick.measure == "difference" else 0
            assert quick.crude == pytest.approx(effect.crude, rel=1e-3, abs=step / 2)


def test_missing_values_unusual_columns_and_rare_levels(project):
    frame = write_wide_table()
    frame.loc[:4, ["g0", "g1", "g2"]] = frame.loc[9, "g3"] = np.nan
    odd = {"g_flat": 1, "g_twice_z": 2 * frame["z"], "g_sparse": frame["y"][:5]}
    rare = {f"g_rare{i}": frame.index == i for i in range(4)}
    frame = frame.assign(**odd, g_label=["a", "b", "c"] * 40).join(pd.DataFrame(rare) * 1)
    results, table = run(project, frame)
    assert table.index.is_unique
    assert set(table.index[table["verdict"] == "cannot be tested"]) - set(rare) == set(odd)
    assert list(table.loc[["g0", "g1", "g3", "g4", "g_label"], "n"]) == [115, 115, 119, 120, 120]
    (actual,) = (question for question in results.questions if question.verdict == "evidence")
    assert actual.dropped == {"g0 is missing": 5}
    effects = set(pd.read_csv(project.reports / "effects.csv")["predictor"])
    assert effects == {*GENES, "g_label"}


def test_scattered_missing_values_match_complete_cases(project):
    frame, rng = write_wide_table(300, effect=0.4), np.random.default_rng(2)
    frame[GENES] = frame[GENES].mask(rng.random((300, len(GENES))) < 0.1)
    frame["g1"] = frame["g1"].mask(frame["z"] > 1)
    frame["g2"] = frame["g2"].mask(frame["y"] - frame["z"] > 1)
    results, table = run(project, frame, seed=0)
    assert list(table.loc[GENES, "n"]) == list(frame[GENES].count())
    assert list(table.index[table["verdict"] == "evidence"]) == ["g0"]
    settled = {candidate.predictor: candidate for candidate in results.settled[0].candidates}
    assert "g2" not in settled and len(settled) > LARGE_SCREEN_SIZE - LISTED_CANDIDATES
    pvalues = []
    for name, candidate in list(settled.items())[:25]:
        rows = frame[["y", name, "z"]].dropna()
        roles = rows["y"], rows[name], rows[["z"]]
        pvalues.append((candidate.p_value, givenz.pmdad(*roles, rng=0).pvalue))
        (quick,), (effect,) = candidate.contrasts, givenz.describe(*roles, brief=True).effects
        ends = pytest.approx([effect.low, effect.high], abs=(effect.high - effect.low) / 10)
        assert [quick.low, quick.high] == ends
        assert quick.crude == pytest.approx(effect.crude, rel=1e-3)
    assert np.corrcoef(np.log(pvalues).T)[0, 1] > 0.8


@pytest.mark.parametrize(("extra", "size"), [(1, 2), (100_001, 4), (0.1, 8), (1e300, 8)])
def test_columns_are_stored_exactly_in_few_bytes(extra, size):
    numbers = np.array([0, 1, 2, extra], float)
    variable = LoadedVariable("scalar", "data", pd.RangeIndex(5), np.arange(1, 5), numbers)
    columns = ColumnBlock.from_variables({"g": variable}, ["g"])
    assert columns.stored.itemsize == size
    assert list(columns.get_variable("g").numbers) == list(numbers)


def test_level_made_rare_by_missing_values_is_suppressed(project):
    frame = write_wide_table().assign(y=["few"] * 6 + ["some"] * 54 + ["most"] * 60)
    frame.loc[:1, GENES[::2]] = np.nan
    results, _ = run(project, frame)
    for candidate in results.settled[0].candidates:
        outcomes = {contrast.outcome for contrast in candidate.contrasts}
        assert outcomes - {"some", "most"} == (set() if candidate.n < 120 else {"few"})


def test_all_evidence_is_checked_for_dependence_however_weak(project):
    frame, rng = write_wide_table(), np.random.default_rng(1)
    frame["site"] = np.arange(120) // 6
    frame[["y", *GENES]] += 2 * rng.normal(size=(20, len(GENES) + 1))[frame["site"]]
    results, table = run(project, frame, adjust="none", resamples=199)
    small = table[table["p_value"] <= 0.05]
    assert len(small) > LISTED_CANDIDATES
    assert set(small.index) <= {question.predictor[0] for question in results.questions}
    assert (small["verdict"] == "unclear").mean() > 0.7
    assert "no evidence" not in set(small["verdict"])


def test_a_verdict_that_changes_to_or_from_a_settled_one_is_seen(project):
    run(project, write_wide_table())
    frame = write_wide_table().rename(columns={"g0": "g1", "g1": "g0"})
    frame["g0"] = frame["g2"].to_numpy()[::-1]
    results, _ = run(project, frame.drop(columns="g9"), html=True)
    assert "g0" in {candidate.predictor for candidate in results.settled[0].candidates}
    moves = {change.predictor[0]: change.after for change in results.changes.verdicts}
    assert moves == {"g0": "no evidence", "g1": "evidence"}
    assert (results.changes.added, results.changes.removed) == ([], [("genes", "g9")])
    (actual,) = (question for question in results.questions if question.verdict == "evidence")
    assert [past.verdict for past in actual.history] == ["no evidence", "evidence"]
    assert "(1): genes: g0." in project.read_outputs()["report.html"].decode()
    shutil.rmtree(project.directory / ".givenz")
    assert project.compute().run.number == 2


def test_snakemake_runs_a_large_screen_and_reads_lost_columns_again(project):
    _, table = run(project, write_wide_table())
    for step in ("ingest", "look_at_columns", "select_shortlist", "examine_columns"):
        shutil.rmtree(project.directory / ".givenz" / step)
    for step in ("aggregate", "compare", "tabulate", "render_html", "render_pdf"):
        shutil.rmtree(project.directory / ".givenz" / step)
    shutil.rmtree(project.reports)
    project.run_snakemake()
    assert pd.read_csv(project.reports / "results.csv").set_index("predictor").equals(table)
    assert project.read_outputs()["report.pdf"].startswith(b"%PDF")


def test_with_a_margin_every_candidate_can_be_negligible(project, monkeypatch):
    monkeypatch.setattr(planner, "LARGE_SCREEN_SIZE", 10)
    results, table = run(
        project, write_wide_table(), test=SCREEN | {"each": "g?", "negligible": 0.5}
    )
    assert not results.settled
    assert (table["verdict"] == "negligible").mean() > 0.5
    assert table.loc["g0", "verdict"] != "negligible"
