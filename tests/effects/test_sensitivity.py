"""The benchmark control's partial R2 comes from fits as flexible as the adjustment's."""

import numpy as np
import pytest
from scipy.special import expit
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

import givenz

pytestmark = pytest.mark.filterwarnings("error")


def compute_partial_r2(target, dropped, *others):
    """Return the partial R2 of `dropped`, by least squares on the true functions."""
    reduced = np.column_stack([np.ones(len(target)), *others])
    rss = [np.linalg.lstsq(x, target)[1][0] for x in (np.c_[reduced, dropped], reduced)]
    return 1 - rss[0] / rss[1]


@pytest.mark.parametrize("design", ["", "weights", "cluster"])
def test_only_control_explains_as_much_as_the_adjustment(design):
    """X follows a minor principal component of the curve."""
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 40)
    scores, (x_noise, y_noise) = rng.normal(size=(300, 8)), rng.normal(size=(2, 300))
    curves = scores * 0.7 ** np.arange(8) @ np.cos(np.pi * np.outer(np.arange(8), grid))
    x = scores[:, 5] + x_noise / 5
    y = x + 2 * scores[:, 6] + y_noise
    columns = {"weights": rng.uniform(1, 2, 300), "cluster": np.arange(300) // 5}
    options = {name: columns[name] for name in design.split()}
    description = givenz.describe(y, x, {"spectrum": givenz.Curves(curves, grid)}, **options)
    robustness = description.robustness
    assert robustness.control == "spectrum"
    assert robustness.with_predictor == description.predictor.explained
    assert robustness.with_predictor == pytest.approx(compute_partial_r2(x, scores), abs=0.01)
    assert robustness.with_response == pytest.approx(compute_partial_r2(y, scores, x), abs=0.03)


@pytest.mark.parametrize("n", [1_000, 12_000])
def test_nonlinear_confounder_is_selected_and_measured(n):
    linear, periodic, other, x_noise, y_noise = np.random.default_rng(0).normal(size=(5, n))
    wave, step = np.sin(3 * periodic), 1.0 * (other > 0.5)
    x = 0.4 * linear + 1.5 * wave + step + x_noise
    y = 0.3 * x + 0.4 * linear + wave + 2 * step + y_noise
    given = {"linear": linear, "periodic": periodic, "other": other}
    robustness = givenz.describe(y, x, given).robustness
    assert robustness.control == "periodic"
    expected = (
        compute_partial_r2(x, wave, linear, step),
        compute_partial_r2(y, wave, linear, step, x),
    )
    assert (robustness.with_predictor, robustness.with_response) == pytest.approx(
        expected, abs=0.03
    )


def test_redundant_control_has_small_partial_r2():
    """Each control is nearly a nonlinear function of the other, so neither adds much."""
    a, error, x_noise, y_noise = np.random.default_rng(0).normal(size=(4, 1_000))
    x = np.sin(2 * a) + x_noise / 2
    description = givenz.describe(x + a + y_noise, x, {"a": a, "b": np.exp(a + error / 50)})
    assert description.robustness.with_predictor < 0.03 < 0.5 < description.predictor.explained


def test_partial_r2_with_binary_response_matches_wald_statistic():
    rng = np.random.default_rng(0)
    weak, strong, noise = rng.normal(size=(3, 3_000))
    x = 0.2 * weak + 0.6 * strong + noise
    y = rng.random(3_000) < expit(0.3 * x + 0.2 * weak + 0.7 * strong)
    model = GLM(1.0 * y, np.c_[strong, weak, x, np.ones(3_000)], families.Binomial()).fit()
    wald = model.tvalues[0] ** 2
    robustness = givenz.describe(y, x, {"weak": weak, "strong": strong}).robustness
    assert robustness.with_response == pytest.approx(wald / (wald + 3_000), rel=0.1)
