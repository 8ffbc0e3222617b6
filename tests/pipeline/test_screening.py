import numpy as np
import pandas as pd
import pytest

from givenz.analysis.planner import compute_max_resamples
from givenz.hypothesis_tests.calibration.resampling import MAX_RESAMPLES


@pytest.mark.parametrize("questions", [1, 30, 500, 3000])
def test_resample_cap_resolves_the_strictest_threshold(questions):
    assert 20 / (compute_max_resamples(questions, 0.05) + 1) <= 0.05 / questions


def test_resample_cap_is_within_engine_limit():
    assert compute_max_resamples(60_000, 0.01) == MAX_RESAMPLES - 1


def test_a_screen_shares_one_fit_and_refines_small_p_values(project):
    frame = project.write_data()
    noise = np.random.default_rng(1).normal(size=(len(frame), 60))
    candidates = pd.DataFrame(frame[["z"]].to_numpy() + noise).add_prefix("g")
    odd = {"flat": 1, "twice_z": 2 * frame["z"], "sparse": frame["x"][:5]}
    odd |= {"empty": np.nan, "name": [f"secret {i}" for i in frame.index]}
    candidates.loc[0, "g0"] = np.nan
    frame.loc[1, "y"] = np.nan
    frame.insert(0, "patient_id", frame.index)
    frame.join(candidates).assign(**odd).to_csv(project.directory / "data.csv", index=False)
    project.write_config(tests={"screen": {"response": "y", "each": "*", "given": "z"}})
    assert "There is evidence for 1 of them: x (higher)." in project.run()
    actual = {question["predictor"][0]: question for question in project.results["questions"]}
    assert len(actual) == 67
    # With 999 resamples, Holm could not reject among this many.
    assert actual["x"]["rows"][0]["resamples"] == project.results["settings"]["max_resamples"]
    assert np.median([actual[name]["rows"][0]["resamples"] for name in candidates]) < 2000
    assert {name for name in actual if actual[name]["verdict"] == "cannot be tested"} == set(odd)
    assert all(actual[name]["reason"] for name in odd)
    # The candidate with a gap has other rows, and so fits its own.
    assert project.list_steps_since({}).count("fit_response") == 1
    html = project.read_outputs()["report.html"].decode()
    assert "Dropped for every candidate: 1 (y is missing)." in html
    assert html.count("Dropped: 1 (g0 is missing).") == 1
    assert b"secret" not in project.read_outputs()["results.json"]


def test_explicit_resamples_and_published_options_are_obeyed(project):
    frame = project.write_data(n=200)
    frame.assign(r=frame["y"] > 0, s=frame["x"] > 0).to_csv(
        project.directory / "data.csv", index=False
    )
    tests = {
        "mean": {
            "response": "y",
            "predictor": "x",
            "methods": [{"method": "pmdad_published", "bandwidth": 2}],
        },
        "table": {
            "response": "r",
            "predictor": "s",
            "given": ["z", "noise"],
            "methods": [{"method": "single_index", "estimator": "sir"}, "kernel_chi2"],
        },
    }
    project.write_config(tests=tests, resamples=199, adjust="fdr")
    project.run()
    table = pd.read_csv(project.reports / "results.csv").set_index("method")
    assert set(table["resamples"].dropna()) == {199}
    assert table.loc["pmdad", "p_adjusted"] == table.loc["contingency", "p_adjusted"] == 1 / 200
    assert 0 < table.loc["single_index_assumption", "p_value"] <= 1
    mean, crossed = project.results["questions"]
    assert (mean["published"][0]["bandwidth"], crossed["published"][1]["estimator"]) == (2, "sir")
    assert "Test of the single-index assumption" in (project.reports / "report.html").read_text()


def test_a_curve_with_too_few_visits_or_only_noise_does_not_stop_a_screen(project):
    frame = project.write_data().rename_axis("id").reset_index()
    visits = frame.loc[frame.index.repeat(4), ["id", "y", "x"]].reset_index(drop=True)
    visits["t"] = np.random.default_rng(0).random(len(visits))
    visits["rare"] = visits["t"][:8]
    # Pairs of visits at nearly one time with opposite values: nothing in them lasts.
    visits.loc[1::2, "t"] = visits["t"][::2].to_numpy() + 1e-6
    visits["jitter"] = (-1.0) ** visits.index
    visits.to_csv(project.directory / "data.csv", index=False)
    project.write_config(
        tables={"data": {"path": "data.csv", "id": "id", "time": "t"}},
        tests={"screen": {"response": "y", "each": "*"}},
    )
    assert "rare cannot be tested" in project.run(command="check")
    project.run()
    assert project.verdicts == ["evidence", "cannot be tested", "no evidence"]
    assert "two or more times" in project.results["questions"][1]["reason"]
