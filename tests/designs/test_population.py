import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import givenz


def simulate_varying_effect(confounding, row_count=3000):
    rng = np.random.default_rng(0)
    z = rng.normal(size=row_count)
    propensity, effects = expit(confounding * (z - 1)), 1 - z
    x = 1 * (rng.random(row_count) < propensity)
    frame = pd.DataFrame({"y": effects * x + z + 0.3 * rng.normal(size=row_count), "x": x, "z": z})
    weights = {"all": None, "exposed": x, "overlap": propensity * (1 - propensity)}
    return frame, {name: np.average(effects, weights=w) for name, w in weights.items()}


@pytest.mark.parametrize("population", ["all", "exposed", "overlap", None])
def test_each_population_has_its_own_average(population):
    frame, expected = simulate_varying_effect(1)
    (effect,) = givenz.describe(frame.y, frame.x, frame.z, population=population).effects
    assert effect.population == (population or "all")
    assert effect.estimate == pytest.approx(expected[effect.population], abs=0.06)


def test_categorical_control_gives_the_standardized_risk_difference():
    rng = np.random.default_rng(1)
    z = rng.integers(3, size=6000)
    x = rng.random(6000) < np.array([0.2, 0.5, 0.7])[z]
    y = rng.random(6000) < 0.2 + x * np.array([0.5, 0.1, -0.1])[z]
    risks = pd.Series(y).groupby([z, x]).mean().unstack()
    description = givenz.describe(y, x, pd.Categorical(z))
    expected = np.average(risks[True] - risks[False], weights=np.bincount(z))
    assert description.effects[1].estimate == pytest.approx(expected, abs=0.002)
    (line,) = description.figure.lines.values()
    assert np.diff(line.estimate) == pytest.approx(description.effects[1].estimate)


def test_poor_overlap_describes_fewer_rows_and_is_never_negligible():
    frame, _ = simulate_varying_effect(3)
    results = givenz.analyze(frame, response="y", predictor="x", given=["z"], negligible=5)
    assert results.to_frame("effects").population.tolist() == ["overlap"]
    assert results.questions[0].verdict != "negligible"
    assert "have almost no counterpart" in " ".join(str(results).split())


def test_unknown_or_unsupported_population_is_refused():
    frame, _ = simulate_varying_effect(1, 300)
    with pytest.raises(givenz.InputError, match="population must be"):
        givenz.describe(frame.y, frame.x, population="treated")
    with pytest.raises(givenz.InputError, match="fixed effects or matched sets"):
        givenz.describe(frame.y, frame.x, pd.Categorical(frame.index // 2), population="all")


@pytest.mark.parametrize(("curvature", "interaction"), [(0.3, 0), (0, 0.45)])
def test_bend_and_modifier_do_not_imitate_each_other(curvature, interaction):
    rng, rejections = np.random.default_rng(2), []
    for _ in range(10):
        z, x_noise, y_noise = rng.normal(size=(3, 400))
        x = 0.6 * z + 0.8 * x_noise
        description = givenz.describe((curvature * x + interaction * z) * x + z + y_noise, x, z)
        rejections.append([description.bend.pvalue <= 0.05, description.modifier.pvalue <= 0.05])
    assert np.mean(rejections, axis=0) == pytest.approx(np.sign([curvature, interaction]), abs=0.21)
