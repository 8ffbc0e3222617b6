from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.discrete.conditional_models import ConditionalLogit

import givenz
from givenz.families.binomial import Binomial
from givenz.families.strata import Strata


def simulate_sets(rng, log_odds, case_count=1, set_count=80):
    """Sets of 2 to 5 rows plus the further cases, with an exposure that follows set and age."""
    sets = np.repeat(np.arange(set_count), rng.integers(1, 5, set_count) + case_count)
    age = rng.normal(size=len(sets))
    x = rng.normal(size=set_count)[sets] + 0.7 * age + rng.normal(size=len(sets))
    utility = pd.Series(log_odds * x + age + rng.gumbel(size=len(sets)))
    y = 1.0 * (utility.groupby(sets).rank(ascending=False) <= case_count).to_numpy()
    return y, x, pd.DataFrame({"set": pd.Categorical(sets), "age": age})


@pytest.mark.parametrize(("size", "count"), [(2, 1), (5, 1), (5, 4), (6, 3), (4, 0), (18, 5)])
def test_conditional_likelihood_equals_enumeration(size, count):
    predictor = 2 * np.random.default_rng(size).normal(size=size)
    events = 1.0 * (np.arange(size) < count)
    strata = Strata(("set",), (np.zeros(size, int),), np.ones(size, bool))
    derivatives = Binomial(events, np.ones(size)).stratify(strata).compute_derivatives(predictor)
    subsets = np.array([np.isin(range(size), rows) for rows in combinations(range(size), count)])
    odds = np.exp(subsets @ predictor)
    assert derivatives.log_likelihood == pytest.approx(np.log(odds[0] / odds.sum()), abs=1e-7)
    assert derivatives.gradient == pytest.approx(events - odds @ subsets / odds.sum(), abs=1e-7)


@pytest.mark.parametrize("case_count", [1, 3])
def test_usual_regression_is_conditional_logistic(case_count):
    y, x, z = simulate_sets(np.random.default_rng(1), 0.6, case_count)
    expected = ConditionalLogit(y, np.c_[x, z.age], groups=z.set.cat.codes).fit(method="newton")
    description = givenz.describe(y, x, given=z)
    (usual,), (adjusted,) = description.regression.effects, description.effects
    assert description.regression.model == "conditional logistic"
    assert np.log(usual.estimate) == pytest.approx(expected.params[0], abs=1e-3)
    assert usual.standard_error == pytest.approx(expected.bse[0], rel=0.05)
    assert np.log(adjusted.estimate) == pytest.approx(expected.params[0], abs=expected.bse[0])
    assert description.figure is None


def test_usual_regression_is_stratified_cox():
    rng = np.random.default_rng(2)
    _, x, z = simulate_sets(rng, 0)
    times = rng.exponential(size=len(x)) / np.exp(0.5 * x + rng.normal(size=80)[z.set.cat.codes])
    times, events = np.minimum(times, 2).round(1), times < 2
    columns, strata = np.c_[x, z.age], z.set.cat.codes.to_numpy()
    expected = sm.PHReg(times, columns, 1 * events, strata=strata, ties="efron").fit()
    description = givenz.describe(givenz.Survival(times, events), x, given=z)
    (usual,), (adjusted,) = description.regression.effects, description.effects
    assert np.log(usual.estimate) == pytest.approx(expected.params[0], abs=1e-3)
    assert usual.standard_error == pytest.approx(expected.bse[0], rel=1e-3)
    assert np.log(adjusted.estimate) == pytest.approx(expected.params[0], abs=expected.bse[0])


def test_matched_sets_have_level_and_power():
    rng = np.random.default_rng(3)
    null = [givenz.pmdad(*simulate_sets(rng, 0), rng=0).pvalue for _ in range(40)]
    effect = [givenz.pmdad(*simulate_sets(rng, 0.8), rng=0).pvalue for _ in range(5)]
    assert np.mean(np.array(null) <= 0.05) <= 0.125
    assert 0.35 < np.mean(null) < 0.65
    assert np.median(effect) < 0.01


def test_only_a_matched_cohort_gets_a_risk_difference():
    rng = np.random.default_rng(4)
    sets, exposed = np.divmod(np.arange(600), 2)
    ill = rng.random(600) < rng.uniform(0.1, 0.6, 300)[sets] + 0.2 * exposed
    z = pd.DataFrame({"set": pd.Categorical(sets), "age": rng.normal(size=600)})
    _, difference = givenz.describe(ill, exposed, given=z).effects
    crude = ill[exposed == 1].mean() - ill[exposed == 0].mean()
    assert difference.estimate == pytest.approx(crude, abs=0.02)
    for controls in (z, z[["set"]]):
        effects = givenz.describe(exposed, ill, given=controls).effects
        assert [effect.measure for effect in effects] == ["odds_ratio"]
