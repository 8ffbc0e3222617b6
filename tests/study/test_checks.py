"""The checks of intervals and screens tell a right answer from a wrong one."""

from dataclasses import replace

import numpy as np
import pytest

from givenz.study.scenarios import decisions
from givenz.study.simulation.cell import SCENARIOS, simulate


# Each bound lies about three standard errors below 0.95.
@pytest.mark.parametrize(
    ("scenario", "n", "check"), [("odds_5_z1", 500, "odds_ratio"), ("share_large", 100, "share")]
)
def test_intervals_cover_the_truth_and_exclude_the_null(scenario, n, check):
    results = simulate(scenario, n, check, 50, 0)
    assert results["coverage"] >= 0.86
    assert results["rejected_5"] >= 0.9


def test_interval_does_not_cover_a_wrong_odds_ratio(monkeypatch):
    scenario = SCENARIOS["odds_5_z1"]

    def sample_mislabelled(rng, n):
        y, x, z = scenario.sample(rng, n)
        return y._replace(odds_ratio=1.2), x, z

    monkeypatch.setitem(SCENARIOS, scenario.name, replace(scenario, sample=sample_mislabelled))
    assert simulate(scenario.name, 500, "odds_ratio", 5, 0)["coverage"] == 0


def test_screen_is_measured_by_its_tail_and_by_holm(monkeypatch):
    pvalues = np.r_[0.01, 0.0001, 0.001, np.full(97, 0.5)]
    monkeypatch.setattr(decisions, "_run_screen", lambda *data: pvalues)
    data = None, None, None, None
    assert decisions.check_holm(*data) == pytest.approx({"pvalue": 0.01, "tail": 0.02})
    assert decisions.check_screen(*data) == {"pvalue": 0.01, "after_holm": False}


@pytest.mark.parametrize("check", ["screen", "separate"])
def test_holm_retains_only_the_strong_linear_effect(check):
    strong, weak = (simulate(f"{s}_line", 200, check, 8, 0) for s in ("strong", "weak"))
    assert strong["rejected_5"] == 1
    assert strong["after_holm"] > 0.5 > weak["after_holm"]
