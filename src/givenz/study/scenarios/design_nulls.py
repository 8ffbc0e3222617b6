"""Simulated nulls on which a naive adjustment for the design inflates the type I error."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from givenz.api import Design
from givenz.dataset.survival import Survival
from givenz.study.scenarios.base import Data, DesignedResponse, Rng, build_variants, draw_events


def _sample_lagged(rng: Rng, n: int) -> Data:
    """Y follows the X of the day before. Whitening the rows would pass that on to today's."""
    z, x_noise, shocks = rng.normal(size=(3, n + 1))
    x = x_noise + z / 2
    y = z + np.roll(x, 1) / 2 + lfilter([1], [1, -0.7], shocks)
    return DesignedResponse(y[1:], Design(order=np.arange(n))), x[1:], pd.DataFrame({"z": z[1:]})


def _sample_neighbours(rng: Rng, n: int) -> Data:
    """Y follows the mean X of the four other rows in its cluster, and not its own."""
    z, x_noise, noise = rng.normal(size=(3, n // 5, 5))
    x = x_noise + z / 2
    others = (x.sum(axis=1, keepdims=True) - x) / 4
    y = z + others + rng.normal(size=(len(x), 1)) + noise
    design = Design(cluster=np.arange(x.size) // 5)
    return DesignedResponse(y.ravel(), design), x.ravel(), pd.DataFrame({"z": z.ravel()})


def _sample_crossing(rng: Rng, n: int) -> Data:
    """The hazards of two groups cross. The exposed are mostly in one, and leave early."""
    group = draw_events(rng, np.full(n, 0.5))
    x = draw_events(rng, 0.1 + 0.4 * group)
    time = rng.weibull(1.5 - group)
    span = np.where(x, rng.uniform(0.2, 0.8, n), rng.uniform(1, 3, n))
    y = DesignedResponse(Survival(np.minimum(time, span), time <= span), Design())
    return y, x, pd.DataFrame({"group": group, "z": rng.normal(size=n)})


def _sample_skewed(rng: Rng, n: int) -> Data:
    """The noise is very skewed, and three times as wide in the few rows that X marks."""
    a, b = rng.normal(size=(2, n))
    x = draw_events(rng, expit(0.7 * a - 2.2))
    noise = (rng.exponential(size=n) ** 2 - 2) * np.where(x, 3, 1)
    return np.exp(a / 2) * (3 + noise), x, pd.DataFrame({"a": a, "b": b})


DESIGN_NULLS = [
    *build_variants("lagged", "designs", (500,), (), null=_sample_lagged),
    *build_variants("neighbours", "designs", (500,), (), null=_sample_neighbours),
    *build_variants("crossing_hazards", "designs", (1_000,), (), null=_sample_crossing),
    *build_variants("skewed", "designs", (300,), (), null=_sample_skewed),
]
