"""Scenarios for the coverage of intervals, and for the p-values of a screen.

A scenario's suite names the check below that measures it. In the suite `screen`, `holm` measures
the null, and `separate` runs beside the planted effects.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.special import expit

import givenz
from givenz import engine
from givenz.analysis.planner import compute_max_resamples
from givenz.arrays import Floats
from givenz.effects.share import extend_with_views
from givenz.nuisance.smoother.ridge import fit_reml
from givenz.study.scenarios.base import Data, Rng, Scenario, draw_events
from givenz.study.scenarios.real import coverage

TEST_ROWS = 10_000
TAIL = 0.001


class Events(NamedTuple):
    values: Floats
    odds_ratio: float


def _sample_odds(ratio: float, controls: int, rng: Rng, n: int) -> Data:
    z = rng.normal(size=(n, controls))
    risk = z[:, 0] + np.sin(2 * z[:, -1])
    exposed = draw_events(rng, expit(risk))
    return Events(draw_events(rng, expit(np.log(ratio) * exposed + risk - 1)), ratio), exposed, z


def _sample_share(slope: float, bend: float, rng: Rng, n: int) -> Data:
    z, x_noise, noise = rng.normal(size=(3, n + TEST_ROWS))
    x = np.sin(z) + x_noise
    return z**2 / 2 + slope * x + bend * np.cos(2 * x) + noise, x, z


def _sample_screen(
    count: int, planted: int, rng: Rng, n: int, line: float = 1, bend: float = 0
) -> Data:
    """Draw candidates that depend on Z. The residuals of the first `planted` affect Y."""
    z = rng.normal(size=(n, 1))
    x_noise = rng.normal(size=(n, count))
    x = np.sin(2 * z) * rng.uniform(0, 2, count) + z**2 * rng.uniform(0, 1, count) + x_noise
    effects = line * x_noise[:, :planted] + bend * np.cos(1.5 * x_noise[:, :planted])
    y = np.sin(2 * z[:, 0]) + z[:, 0] ** 2 + effects.sum(axis=1) + rng.normal(size=n)
    return y, x, z


def check_odds_ratio(y: Events, x: Floats, z: Floats, rng: Rng) -> dict[str, float]:
    """Return whether the adjusted interval contains 1, and whether it covers the truth."""
    table = givenz.describe(y.values > 0, x > 0, z, brief=True).table
    assert table is not None and table.adjusted_odds_ratio is not None
    low, high = table.adjusted_odds_ratio.low, table.adjusted_odds_ratio.high
    return {"pvalue": low <= 1 <= high, "covered": low <= y.odds_ratio <= high}


def check_share(y: Floats, x: Floats, z: Floats, rng: Rng) -> dict[str, float]:
    """Return whether the interval covers the out-of-sample share of the two fitted models.

    The models predict the held-out rows by interpolating their fitted values.
    """
    sample = engine.prepare_sample(y[TEST_ROWS:], x[TEST_ROWS:], z[TEST_ROWS:])
    test = engine.ConditionalTest(sample)
    interval, fit = test.describe(engine.EffectSettings(brief=True)).share, test.response
    assert interval is not None
    plain = fit_reml(fit.basis, fit.points)
    with_x = fit_reml(extend_with_views(plain, fit, test.predictor), fit.points, plain.variances)
    seen_y, seen_x, seen_z = (v.numbers.popitem()[1] for v in (sample.y, sample.x, sample.z))
    without = plain.residuals(fit.points)[0]
    gained = without - with_x.residuals(fit.points)[0]
    order = np.argsort(seen_z)
    errors = y - np.interp(z, seen_z[order], (seen_y - seen_y.std() * without)[order])
    gain = RBFInterpolator(np.c_[seen_x, seen_z], seen_y.std() * gained)
    before = errors[:TEST_ROWS]
    after = before - gain(np.c_[x, z][:TEST_ROWS])
    reached = max(1 - after @ after / (before @ before), 0)
    return {"pvalue": interval.low == 0, "covered": interval.low <= reached <= interval.high}


def _run_screen(y: Floats, x: Floats, z: Floats, rng: Rng) -> Floats:
    cap = compute_max_resamples(x.shape[1], 0.05)
    results = givenz.screen(y, x, z, rng=rng, max_resamples=cap, workers=1)
    return np.array([getattr(result, "pvalue", 1.0) for result in results.values()])


def check_holm(y: Floats, x: Floats, z: Floats, rng: Rng, planted: int = 0) -> dict[str, float]:
    """Return the smallest adjusted p-value, or the largest among the `planted` candidates."""
    pvalues = _run_screen(y, x, z, rng)
    adjusted = givenz.adjust(pvalues)
    if planted:
        return {"pvalue": float(adjusted[:planted].max())}
    return {"pvalue": float(adjusted.min()), "tail": float(np.mean(pvalues <= TAIL))}


def check_screen(y: Floats, x: Floats, z: Floats, rng: Rng) -> dict[str, float]:
    """Return the first candidate's p-value, and whether it is significant after Holm's rule."""
    pvalues = _run_screen(y, x, z, rng)
    return {"pvalue": pvalues[0], "after_holm": givenz.adjust(pvalues)[0] <= 0.05}


def check_separate(y: Floats, x: Floats, z: Floats, rng: Rng) -> dict[str, float]:
    """Test the first candidate alone, and adjust its p-value as if it were the smallest."""
    count = x.shape[1]
    cap = compute_max_resamples(count, 0.05)
    pvalue = givenz.pmdad(y, x[:, 0], z, rng=rng, max_resamples=cap).pvalue
    return {"pvalue": pvalue, "after_holm": pvalue * count <= 0.05}


CHECKS: dict[str, Callable[..., dict[str, float]]] = {
    "coverage": coverage.check_coverage,
    "odds_ratio": check_odds_ratio,
    "share": check_share,
    "holm": check_holm,
    "planted": partial(check_holm, planted=3),
    "screen": check_screen,
    "separate": check_separate,
}
RUNS = {"coverage": 300, "odds_ratio": 400, "share": 400, "holm": 200, "planted": 10}

DECISIONS = [
    *coverage.COVERAGE,
    *(
        Scenario(f"odds_{ratio}_z{d}", "odds_ratio", False, partial(_sample_odds, ratio, d), (500,))
        for ratio in (1.2, 5)
        for d in (1, 3)
    ),
    *(
        Scenario(f"share_{name}", "share", False, partial(_sample_share, *sizes), (100, 400))
        for name, sizes in {"small": (0.15, 0), "large": (1, 0), "bent": (0, 1)}.items()
    ),
    Scenario("holm_100", "holm", True, partial(_sample_screen, 100, 0), (200,)),
    Scenario("planted_3_of_500", "planted", False, partial(_sample_screen, 500, 3), (200,)),
    Scenario("screen_of_1000", "screen", True, partial(_sample_screen, 1_000, 0), (200,)),
    *(
        Scenario(
            name, "screen", False, partial(_sample_screen, 200, 1, line=line, bend=bend), (200,)
        )
        for name, (line, bend) in {
            "strong_line": (0.5, 0),
            "weak_line": (0.2, 0),
            "strong_bend": (0, 1),
            "weak_bend": (0, 0.45),
        }.items()
    ),
]
