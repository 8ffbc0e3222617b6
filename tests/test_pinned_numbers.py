"""Regression values for each response type and design. Only a change of method may move them.

To record new values: python tests/test_pinned_numbers.py
"""

import json
from pathlib import Path

import numpy as np
import pytest

import givenz

PINNED_FILE = Path(__file__).with_name("pinned_numbers.json")


def build_cases(n=240):
    """Return the response, predictor, controls and design of each case, by name."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(n, 2))
    x = np.sin(2 * z[:, 0]) + rng.normal(size=n)
    signal = z[:, 0] ** 2 / 2 + z[:, 1] / 2 + x / 8
    y = signal + rng.normal(size=n)
    exposure, time = rng.uniform(0.5, 2, n), rng.exponential(np.exp(-signal))
    grid = np.linspace(0, 1, 9)
    curves = givenz.Curves(np.outer(signal, grid) + rng.normal(size=(n, 9)), grid)
    return {
        "gaussian": (y, x, z, {}),
        "binomial": (y > 1, x, z, {}),
        "multinomial": (np.digitize(y, [0, 1]).astype(str), x, z, {}),
        "poisson": (rng.poisson(exposure * np.exp(signal / 2)), x, z, {"exposure": exposure}),
        "cox": (givenz.Survival(np.minimum(time, 1), time < 1), x, z, {}),
        "curve": (curves, x, z, {}),
        "table": (y > 1, x > 0, z[:, 0], {}),
        "cluster": (y, x, z, {"cluster": np.arange(n) // 6}),
        "order": (y, x, z, {"order": np.arange(n)}),
        "weights": (y, x, z, {"weights": exposure}),
    }


def compute_numbers(name):
    y, x, z, design = build_cases()[name]
    run_test = givenz.contingency if name == "table" else givenz.pmdad
    result = run_test(y, x, z, rng=0, **design)
    description = givenz.describe(y, x, z, **design)
    intervals = [*description.effects, *filter(None, [description.share])]
    return {
        "pvalue": result.pvalue,
        "statistics": [view.statistic for view in result.views],
        "intervals": [value for i in intervals for value in (i.estimate, i.low, i.high)],
    }


@pytest.mark.parametrize("name", build_cases())
def test_numbers_match_pinned_values(name):
    actual, expected = compute_numbers(name), json.loads(PINNED_FILE.read_text())[name]
    # Rounding on another processor can move one resample across the observed statistic.
    assert actual["pvalue"] == pytest.approx(expected["pvalue"], abs=0.0015)
    assert actual["statistics"] == pytest.approx(expected["statistics"], rel=1e-3, abs=1e-7)
    assert actual["intervals"] == pytest.approx(expected["intervals"], rel=1e-3, abs=1e-6)


if __name__ == "__main__":
    numbers = {name: compute_numbers(name) for name in build_cases()}
    PINNED_FILE.write_text(json.dumps(numbers, indent=1) + "\n")
