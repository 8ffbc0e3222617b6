"""The figure, the bend, the modifier and the share."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import givenz
from givenz.effects.quantiles import MIN_GROUP_ROWS, round_quantiles

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_dose_response_follows_a_bend_in_real_units(rng):
    z, innovation, noise = rng.normal(size=(3, 3_000))
    x = 50 + 10 * (z + innovation)
    description = givenz.describe(100 + (x - 50) ** 2 / 100 + 3 * z + noise, x, z)
    line = description.figure.lines[""]
    assert line.estimate == pytest.approx(100 + 3 * z.mean() + (line.at - 50) ** 2 / 100, abs=0.5)
    assert description.bend.pvalue < 1e-6
    assert description.bend.below.high < 0 < description.bend.above.low


def test_modifier_reports_control_and_group_effects(rng):
    z = pd.DataFrame({"age": rng.uniform(20, 80, 2_000), "site": rng.choice(list("abc"), 2_000)})
    x, noise = rng.normal(size=(2, 2_000))
    by_age = givenz.describe(x * (z.age - 50) / 30 + noise, x, z).modifier
    assert (by_age.control, by_age.split) == ("age", 50)
    assert [g[0].estimate for g in by_age.groups.values()] == pytest.approx([-0.5, 0.5], abs=0.1)
    by_site = givenz.describe(x * (z.site == "b") + noise, x, z).modifier
    assert list(by_site.groups) == ["a", "b", "c"]
    assert [g[0].estimate for g in by_site.groups.values()] == pytest.approx([0, 1, 0], abs=0.12)
    assert max(by_age.pvalue, by_site.pvalue) < 1e-6


@pytest.mark.parametrize("binary", [False, True])
def test_type_one_error_of_bend_and_modifier_tests(rng, binary):
    pvalues = []
    for _ in range(60):
        z, (innovation, noise) = rng.normal(size=(2, 2, 200))
        x = np.sin(2 * z[0]) + innovation
        mean = x + np.cos(2 * z[0])
        y = rng.random(200) < expit(mean) if binary else mean + noise * (0.5 + abs(x))
        description = givenz.describe(y, x, z.T)
        pvalues.append([description.bend.pvalue, description.modifier.pvalue])
    assert (np.sum(np.array(pvalues) <= 0.05, axis=0) <= 7).all()


def test_curve_response_has_its_difference_along_time(rng):
    grid, arm, z = np.linspace(0, 10, 40), rng.random(400) < 0.5, rng.normal(size=400)
    values = np.outer(arm, grid) + z[:, None] + rng.normal(size=(400, 40))
    description = givenz.describe(givenz.Curves(values, grid), arm, z)
    line = description.figure.lines["True"]
    assert (description.effects, description.figure.kind, description.figure.quantity) == (
        (),
        "along_time",
        "difference",
    )
    assert np.mean((line.low < line.at) & (line.at < line.high)) > 0.8
    assert (line.high - line.low).max() < 0.5


@pytest.mark.parametrize("n", [12, 40, 5_000])
def test_round_quantiles_are_no_rows_own_value(rng, n):
    values = rng.lognormal(size=n)
    low, *_, high = description = round_quantiles(values, (0, 0.5, 1))
    assert not np.isin(description, values).any()
    assert min(np.sum(values < low), np.sum(values > high)) >= MIN_GROUP_ROWS


def test_rare_level_is_omitted_from_figure(rng):
    description = givenz.describe(rng.normal(size=101), np.repeat(list("abc"), [50, 50, 1]))
    assert description.figure.levels == ("a", "b")
    assert description.effects[1].high - description.effects[1].low > 4


def test_share_is_near_the_truth(rng):
    z, innovation, noise = rng.normal(size=(3, 2_000))
    description = givenz.describe(np.sin(2 * z) + 0.5 * innovation + noise, z + innovation, z)
    assert description.share.low < 0.2 < description.share.high < description.share.low + 0.08
    assert description.predictor.explained == pytest.approx(0.5, abs=0.04)
    assert np.corrcoef(description.response.adjusted, description.predictor.adjusted)[0, 1] > 0.35


def test_share_along_time_shows_where_the_effect_is(rng):
    grid = np.linspace(0, 1, 30)
    x, noise = rng.normal(size=(2, 300, 1)) * np.ones(30)
    band = givenz.describe(givenz.Curves(noise + x * (grid > 0.5), grid), x[:, 0]).along_time
    assert band.estimate[band.at < 0.4].max() < 0.05 < 0.35 < band.estimate[band.at > 0.6].min()


def test_cluster_level_noise_predictor_has_zero_share(rng):
    cluster = np.arange(1_000) // 50
    x, level = rng.normal(size=(2, 20))[:, cluster]
    y = level + rng.normal(size=1_000)
    assert givenz.describe(y, x, cluster=cluster).share.low == 0 < givenz.describe(y, x).share.low


def test_share_is_the_populations_under_weights(rng):
    x, noise = rng.normal(size=(2, 6_000))
    probability = np.where(x * noise > 0, 1, 0.25)
    keep_mask = rng.random(6_000) < probability
    share = givenz.describe(
        (0.5 * x + noise)[keep_mask], x[keep_mask], weights=1 / probability[keep_mask]
    ).share
    assert share.low < 0.2 < share.high < 0.3


def test_bend_outcome_and_default_step_for_three_labels(rng):
    x, probability = rng.uniform(-1, 1, (2, 2_000))
    y = np.where(probability < 2 * x**2 - 1.2, "c", rng.choice(["a", "b"], 2_000))
    description = givenz.describe(y, 4.5 + x / 20, logged_predictor=True)
    assert description.bend.outcome == "c"
    assert description.bend.below.high < 0 < description.bend.above.low
    assert {effect.per for effect in description.effects} == {1.01}


def test_bend_slopes_include_influential_tail(rng):
    x = rng.lognormal(size=1_000)
    description = givenz.describe(np.minimum(x, 3) + rng.normal(size=1_000) / 5, x)
    assert (
        description.bend.above.estimate
        < description.effects[0].estimate
        < description.bend.below.estimate
    )


def test_zero_inflated_predictor_has_finite_bend(rng):
    x = np.r_[np.zeros(13), 0.7, 1.5, 3, 3.5, 3.7, 6.1, 10.4]
    bend = givenz.describe(rng.normal(size=20), x).bend
    assert bend.at[0] == 0 < bend.at[1] < bend.at[2]
    assert np.isfinite([bend.below.estimate, bend.above.estimate]).all()


def test_moderate_strata_are_not_treated_as_matched(rng):
    y, x = rng.choice(["no", "yes"], (2, 108))
    description = givenz.describe(y, x, np.repeat(list("abcdef"), 18))
    assert description.figure
    assert description.regression.model == "logistic"
