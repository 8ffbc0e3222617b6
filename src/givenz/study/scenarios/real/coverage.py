"""Known effects, planted on the real predictors and controls of public tables.

The controls' effect is a least-squares fit to the table's real response: their main effects in the
scenarios named `..._straight`, where the usual regression is correct, and also waves and products
in those named `..._bent`.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, ndtr

import givenz
from givenz.api import Design
from givenz.arrays import Floats
from givenz.dataset.scaling import standardize
from givenz.results.description import RATIOS, Effect
from givenz.study.scenarios.base import Data, Rng, Scenario
from givenz.study.scenarios.real import population
from givenz.study.scenarios.real.designs import SCHOOLS, STATES
from givenz.study.scenarios.real.semisynthetic import SAVINGS, WAGES
from givenz.study.scenarios.real.source import NEEDS, Source

Kind = Literal["number", "odds", "rate", "hazard"]
Sampling = Literal["plain", "series", "survey"]

# The correlation of the latent noise within a cluster, and between neighbours in a series.
WITHIN, LAGGED = 0.2, 0.6


class KnownEffect(NamedTuple):
    """A response, with the true effect by its first measure, and the design for `describe`."""

    values: Floats | givenz.Survival
    truth: float
    design: Design
    is_straight: bool


@dataclass(frozen=True)
class EffectSampler:
    """Draws a sample whose n counts rows, or clusters if the source has them.

    Dependence enters by a normal copula, so that `truth` is the population average.
    """

    source: Source
    kind: Kind
    truth: float
    sampling: Sampling
    bent: bool

    def __call__(self, rng: Rng, n: int) -> Data:
        terms = population.build_nonlinear if self.bent else population.build_linear
        fitted = population.fit_population(self.source, terms)
        draw = fitted.draw_window if self.sampling == "series" else fitted.draw_clusters
        rows = draw(rng, 2 * n if self.sampling == "survey" else n)
        x, clusters = fitted.x[rows], fitted.clusters[rows]
        design = Design(cluster=clusters) if self.source.cluster else Design()
        latent: Floats = rng.normal(size=len(rows))
        if self.source.cluster:
            shared = fitted.draw_cluster_noise(rows, rng)
            latent = np.sqrt(1 - WITHIN) * latent + np.sqrt(WITHIN) * shared
        if self.sampling == "series":
            design["order"] = rows
            latent = lfilter([np.sqrt(1 - LAGGED**2)], [1, -LAGGED], latent)
        y: Floats | givenz.Survival
        if self.kind == "number":
            real = fitted.draw_distant_noise if self.sampling == "series" else fitted.flip_residuals
            noise = latent = real(rows, rng)
            y = fitted.mean[rows] + self.truth * x + noise
        else:
            predictor = standardize(fitted.mean)[rows] * 0.7 + np.log(self.truth) * x
            y = self._draw_events(predictor, ndtr(latent), x, design, rng)
        selected = np.arange(len(rows))
        if self.sampling == "survey":
            probability = np.where((latent > 0) & (x > x.mean()), 1, 0.35)
            selected = np.flatnonzero(rng.random(len(rows)) < probability)
            design["weights"] = 1 / probability
        design = cast(Design, {name: np.asarray(v)[selected] for name, v in design.items()})
        z = fitted.get_controls(rows[selected])
        return KnownEffect(y.take(selected), self.truth, design, not self.bent), x[selected], z

    def _draw_events(
        self, predictor: Floats, uniform: Floats, x: Floats, design: Design, rng: Rng
    ) -> Floats | givenz.Survival:
        """Counts are overdispersed, and how long a row is followed depends on X."""
        if self.kind == "odds":
            return np.asarray(uniform < expit(predictor - 1), float)
        rate, span = np.exp(predictor), rng.uniform(0.2, 2, len(x)) * np.exp(-0.3 * x.clip(-3, 3))
        if self.kind == "rate":
            design["exposure"] = span
            return population.draw_counts(rate * span, uniform, rng)
        return population.compute_lifetimes(rate, uniform, span)


def check_coverage(y: KnownEffect, x: Floats, z: pd.DataFrame, rng: Rng) -> dict[str, float]:
    """Return whether the interval covers the truth, and its width relative to a regression's."""
    results = givenz.describe(y.values, x, z, brief=not y.is_straight, **y.design)
    effect = results.effects[0]
    null_value = 1.0 * (effect.measure in RATIOS)
    measures: dict[str, float] = {
        "pvalue": effect.low <= null_value <= effect.high,
        "covered": effect.low <= y.truth <= effect.high,
    }
    if results.regression is not None:
        measures["width"] = _compute_width(effect) / _compute_width(results.regression.effects[0])
    return measures


def _compute_width(effect: Effect) -> float:
    bounds = np.array([effect.low, effect.high])
    return float(np.ptp(np.log(bounds) if effect.measure in RATIOS else bounds))


INSURED = Source("AER/HealthInsurance", "insurance ~ selfemp | age gender family married")
VISITS = Source("AER/NMES1988", "visits ~ medicaid | health chronic age gender school")
DEATHS = Source("survival/flchain", "death ~ kappa | age sex mgus")
HIGH_KAPPA = DEATHS._replace(top_decile=True)
PUPILS = SCHOOLS._replace(formula="mAch ~ ses | meanses minrty sx")
DAYS = Source("modeldata/Chicago", "dew ~ wind | temp_min pressure")

_CASES: dict[str, tuple[Source, Kind, float, Sampling, int]] = {
    "wages": (WAGES, "number", 0.3, "plain", 500),
    "savings": (SAVINGS, "number", 0.2, "plain", 500),
    "odds_0.3": (INSURED, "odds", 0.3, "plain", 600),
    "odds_3": (HIGH_KAPPA, "odds", 3, "plain", 600),
    "rate_0.3": (VISITS, "rate", 0.3, "plain", 600),
    "rate_3": (VISITS, "rate", 3, "plain", 600),
    "hazard_0.3": (HIGH_KAPPA, "hazard", 0.3, "plain", 600),
    "hazard_3": (HIGH_KAPPA, "hazard", 3, "plain", 600),
    "twelve_schools": (SCHOOLS, "number", 0.3, "plain", 12),
    "states": (STATES, "number", 0.3, "plain", 40),
    "school_odds": (SCHOOLS, "odds", 3, "plain", 24),
    "school_hazards": (PUPILS, "hazard", 1.5, "plain", 16),
    "days": (DAYS, "number", 0.2, "series", 600),
    "daily_counts": (DAYS, "rate", 1.3, "series", 600),
    "survey": (WAGES, "number", 0.3, "survey", 500),
    "survey_hazards": (DEATHS, "hazard", 1.5, "survey", 500),
    "school_survey": (PUPILS, "odds", 1.5, "survey", 12),
}

COVERAGE = [
    Scenario(f"{name}_{shape}", "coverage", False, sample, (n,), needs=NEEDS, variant=shape)
    for name, (source, kind, truth, sampling, n) in _CASES.items()
    for shape in ("straight", "bent")
    for sample in [EffectSampler(source, kind, truth, sampling, bent=shape == "bent")]
]
