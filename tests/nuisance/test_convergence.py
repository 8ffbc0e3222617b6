"""The iterative fits report when they stop at their iteration limits."""

import warnings

import numpy as np
import pytest
from scipy.special import expit

import givenz
from givenz.dataset import fixed_effects
from givenz.effects.model import penalized
from givenz.errors import ConvergenceWarning
from givenz.nuisance.smoother import ridge

Z, X, NOISE = np.random.default_rng(0).normal(size=(3, 200))


def test_reml_warns_at_iteration_limit(monkeypatch):
    monkeypatch.setattr(ridge, "MAX_ITERATIONS", 1)
    with pytest.warns(ConvergenceWarning, match="REML did not converge"):
        givenz.pmdad(Z + NOISE, X, Z, resamples=19)


def test_damping_ends_cycle_of_overrelaxed_reml_updates(monkeypatch):
    monkeypatch.setattr(fixed_effects, "select_absorbed", lambda *_: [])
    rng = np.random.default_rng(0)
    pair, exposed = (np.arange(6_000) // 2).astype(str), np.tile([True, False], 3_000)
    event = rng.random(6_000) < expit(exposed + np.repeat(rng.normal(size=3_000), 2))
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        givenz.pmdad(event, exposed, pair, resamples=19)
        monkeypatch.setattr(ridge, "DAMPING", ridge.OVERRELAXATION)
        with pytest.raises(ConvergenceWarning):
            givenz.pmdad(event, exposed, pair, resamples=19)


def test_unconverged_effect_is_withheld(monkeypatch):
    monkeypatch.setattr(penalized, "MAX_ITERATIONS", 1)
    with pytest.warns(ConvergenceWarning, match="withheld"):
        ratio = givenz.describe(Z + 3 * X + NOISE > 0, X, Z).effects[0]
    assert np.isnan([ratio.estimate, ratio.standard_error]).all()
    assert (ratio.low, ratio.high, ratio.separated) == (0, np.inf, True)
