import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import givenz


def simulate_trial(rng, effect, arm_count=2, row_count=120):
    baseline, arm = rng.normal(size=row_count), rng.permutation(row_count) % arm_count
    y = effect * (arm == 1) + baseline + rng.normal(size=row_count)
    return y, pd.Categorical(arm), baseline


@pytest.mark.parametrize("kind", ["number", "binary", "survival"])
def test_pvalue_agrees_with_the_interval(kind):
    rng, significant = np.random.default_rng(0), []
    for _ in range(12):
        y, arm, baseline = simulate_trial(rng, 0.45)
        y = {"number": y, "binary": y > 0, "survival": givenz.Survival(np.exp(y), y < 1)}[kind]
        result = givenz.pmdad(y, arm, baseline, randomized=True)
        effect = givenz.describe(y, arm, baseline, randomized=True, brief=True).effects[0]
        assert (result.pvalue <= 0.05) == bool(effect.sign)
        significant.append(bool(effect.sign))
    assert 0 < sum(significant) < 12
    assert (result.method, result.resamples, result.monte_carlo_error) == ("wald", 0, 0)


def test_without_controls_it_is_welchs_test():
    y, arm, _ = simulate_trial(np.random.default_rng(1), 0.5)
    expected = stats.ttest_ind(y[arm == 1], y[arm == 0], equal_var=False).pvalue
    assert givenz.pmdad(y, arm, randomized=True).pvalue == pytest.approx(expected, rel=0.05)


def test_three_arms_get_a_joint_test():
    y, arm, baseline = simulate_trial(np.random.default_rng(2), 0.3, 3, 600)
    fit = sm.OLS(y, np.c_[np.eye(3)[arm.codes][:, 1:], baseline, np.ones(600)]).fit(cov_type="HC2")
    expected = fit.wald_test(np.eye(4)[:2], scalar=True).pvalue
    actual = givenz.pmdad(y, arm, baseline, randomized=True).pvalue
    assert np.log(actual) == pytest.approx(np.log(expected), rel=0.1)


def test_curve_is_tested_by_its_average():
    rng = np.random.default_rng(3)
    y, arm, _ = simulate_trial(rng, 0.4)
    curves = givenz.Curves(y[:, None] + rng.normal(size=(120, 9)), np.linspace(0, 1, 9))
    expected = givenz.pmdad(curves.values @ curves.weights, arm, randomized=True).pvalue
    assert givenz.pmdad(curves, arm, randomized=True).pvalue == pytest.approx(expected)


def test_arm_without_events_is_found():
    arm = np.arange(120) % 2
    assert givenz.pmdad((np.arange(120) < 30) & (arm == 1), arm, randomized=True).pvalue < 0.01


def test_unequal_allocation_by_stratum_does_not_confound():
    rng = np.random.default_rng(4)
    site = np.arange(400) % 2
    arm = rng.random(400) < np.where(site, 0.8, 0.2)
    y = 0.4 * site + rng.normal(size=400)
    (effect,) = givenz.describe(y, arm, pd.Categorical(site), randomized=True).effects
    expected = sm.OLS(y, np.c_[arm, site, np.ones(400)]).fit().params[0]
    assert effect.estimate == pytest.approx(expected, abs=0.005)


def test_stepped_wedge_tests_the_effect_that_it_reports():
    rng = np.random.default_rng(6)
    unit, period = np.divmod(np.arange(240), 8)
    duration = period - 1 - unit % 6
    y = np.maximum(duration, 0) * 0.1 + rng.normal(size=240)
    keywords = {"given": {"unit": unit, "period": period}, "cluster": unit, "randomized": True}
    (effect,) = givenz.describe(y, duration >= 0, **keywords).effects
    pvalue = givenz.pmdad(y, duration >= 0, **keywords).pvalue
    assert effect.population == "exposed"
    assert stats.norm.isf(pvalue / 2) == pytest.approx(
        abs(effect.estimate) / effect.standard_error, rel=0.1
    )


def test_report_does_not_speak_of_associations(tmp_path):
    y, arm, baseline = simulate_trial(np.random.default_rng(5), 1)
    frame = pd.DataFrame({"y": y, "arm": arm, "baseline": baseline})
    keywords = {"response": "y", "given": ["baseline"], "randomized": True}
    results = givenz.analyze(frame, predictor="arm", **keywords)
    results.write_report(tmp_path)
    html = (tmp_path / "report.html").read_text()
    assert results.to_frame()[["method", "verdict"]].values.tolist() == [["wald", "evidence"]]
    assert not any(text in html for text in ("are associations", "confound", "unmeasured"))
    with pytest.raises(givenz.InputError, match="`randomized` needs one"):
        givenz.analyze(frame.assign(dose=y**2), predictor=["arm", "dose"], **keywords)
