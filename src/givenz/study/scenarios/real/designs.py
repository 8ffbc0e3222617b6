"""Clusters, series, surveys, exposure and censored times, on real predictors and controls.

The response follows a quadratic in the controls that was fitted to the real one. An effect is
linear in the residual of X. n counts clusters where there are any.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.special import expit

from givenz.api import Design
from givenz.arrays import Floats, Ints
from givenz.curves.sampled import Curves
from givenz.study.scenarios.base import Data, DesignedResponse, Rng, build_variants, draw_events
from givenz.study.scenarios.real import population
from givenz.study.scenarios.real.source import NEEDS, Source

Draw = Callable[[Source, float, Rng, int], Data]


def _draw_rows(source: Source, rng: Rng, n: int) -> tuple[population.Population, Ints, Design]:
    fitted = population.fit_population(source, population.build_quadratic)
    rows = fitted.draw_clusters(rng, n)
    return fitted, rows, Design(cluster=fitted.clusters[rows]) if source.cluster else Design()


def _sample_numbers(source: Source, effect: float, rng: Rng, n: int) -> Data:
    fitted, rows, design = _draw_rows(source, rng, n)
    y = (fitted.mean + effect * fitted.x_residuals)[rows] + fitted.flip_residuals(rows, rng)
    return DesignedResponse(y, design), fitted.x[rows], fitted.get_controls(rows)


def _sample_events(source: Source, effect: float, rng: Rng, n: int, logit: float = 0) -> Data:
    fitted, rows, design = _draw_rows(source, rng, n)
    logits = (logit + fitted.mean + effect * fitted.x_residuals)[rows]
    y = draw_events(rng, expit(logits + fitted.draw_cluster_noise(rows, rng)))
    return DesignedResponse(y, design), fitted.x[rows], fitted.get_controls(rows)


def _sample_series(source: Source, effect: float, rng: Rng, n: int) -> Data:
    fitted = population.fit_population(source, population.build_quadratic)
    rows = fitted.draw_window(rng, n)
    y = (fitted.mean + effect * fitted.x_residuals)[rows] + fitted.draw_distant_noise(rows, rng)
    return DesignedResponse(y, Design(order=rows)), fitted.x[rows], fitted.get_controls(rows)


def _sample_survey(source: Source, effect: float, rng: Rng, n: int) -> Data:
    """Rows are likelier to be kept where the noise and X are both high, or the mean is low."""
    fitted, rows, design = _draw_rows(source, rng, n if source.cluster else 4 * n)
    noise = fitted.flip_residuals(rows, rng)
    odds = 1 + 2 * ((noise > 0) & (fitted.x_residuals[rows] > 0)) + (fitted.mean[rows] < -0.3)
    selected = rng.random(len(rows)) < odds / (4 if source.cluster else 4 * odds.mean())
    rows = rows[selected]
    design["weights"] = 1 / odds[selected]
    if source.cluster:
        design["cluster"] = fitted.clusters[rows]
    y = (fitted.mean + effect * fitted.x_residuals)[rows] + noise[selected]
    return DesignedResponse(y, design), fitted.x[rows], fitted.get_controls(rows)


def _draw_follow_up(
    fitted: population.Population, rows: Ints, effect: float, rng: Rng
) -> tuple[Floats, Floats]:
    """Return the event rate, and a follow-up time that is shorter where X is high."""
    x_noise = fitted.x_residuals[rows].clip(-3, 3)
    span = rng.uniform(0.2, 2, len(rows)) / np.exp(x_noise / 2)
    return np.exp(1.5 * fitted.mean[rows] + effect * x_noise), span


def _sample_counts(source: Source, effect: float, rng: Rng, n: int) -> Data:
    fitted, rows, _ = _draw_rows(source, rng, n)
    rate, span = _draw_follow_up(fitted, rows, effect, rng)
    y = population.draw_counts(rate * span / 2, rng.random(len(rows)), rng)
    return DesignedResponse(y, Design(exposure=span)), fitted.x[rows], fitted.get_controls(rows)


def _sample_times(
    source: Source, effect: float, rng: Rng, n: int, hazard: float = 1, curve: str = ""
) -> Data:
    """A cluster shares a frailty. `curve` is the prefix of the columns that replace X."""
    fitted, rows, design = _draw_rows(source, rng, n)
    rate, span = _draw_follow_up(fitted, rows, effect, rng)
    if source.cluster:
        rate = rate * np.exp(fitted.draw_cluster_noise(rows, rng) / 2)
    y = population.compute_lifetimes(hazard * rate, rng.random(len(rows)), span)
    x = _load_curves(source, curve).take(rows) if curve else fitted.x[rows]
    return DesignedResponse(y, design), x, fitted.get_controls(rows)


@cache
def _load_curves(source: Source, prefix: str) -> Curves:
    values = source.read()[3].filter(regex=f"^{prefix}").to_numpy(float)
    return Curves(values, np.linspace(0, 1, values.shape[1]))


SCHOOLS = Source("mlmRev/Hsb82", "mAch ~ sector | ses minrty sx", "school")
STATES = Source("AER/Fatalities", "spirits ~ beertax | year unemp income", "state")
DAYS = Source("modeldata/Chicago", "dew ~ temp_min | cos sin wind")
HOURS = Source("nycflights13/weather", "humid ~ pressure | hour wind_dir")
WAGES = Source("AER/CPS1988", "wage ~ education | experience ethnicity smsa parttime")
VISITS = Source("AER/NMES1988", "visits ~ school | age chronic health gender")
DEATHS = Source("survival/flchain", "death ~ kappa | age sex creatinine")
CHEMISTRY = Source("mlmRev/Chem97", "score ~ gcsescore | gender age", "school")
DISTRICTS = Source("mlmRev/Contraception", "use ~ urban | age livch", "district")
TUMOURS = Source("survival/rotterdam", "death ~ nodes | age size grade pgr")
EXAMS = Source("mlmRev/Exam", "normexam ~ standLRT | sex schavg", "school")
MEATS = Source("modeldata/meats", "protein ~ x_050 | fat water")
VILLAGES = Source("mlmRev/guImmun", "immun ~ pcInd81 | rural kid2p mom25p momEd", "comm")

# By suite and name: the draw, its table, n, and the effect.
_DESIGNS: dict[str, dict[str, tuple[Draw, Source, int, float]]] = {
    "designs": {
        "school_type": (_sample_numbers, SCHOOLS, 40, 0.15),
        "twelve_schools": (_sample_numbers, SCHOOLS, 12, 0.3),
        "pupils_binary": (
            _sample_events,
            SCHOOLS._replace(formula="mAch ~ meanses | ses minrty sx"),
            40,
            0.5,
        ),
        "state_panel": (_sample_numbers, STATES, 40, 0.25),
        "daily": (_sample_series, DAYS, 700, 0.075),
        "hourly": (_sample_series, HOURS, 1_000, 0.4),
        "survey": (_sample_survey, WAGES, 1_000, 0.12),
        "exposure": (_sample_counts, VISITS, 1_000, 0.16),
        "censored": (_sample_times, DEATHS, 600, 0.3),
    },
    # These were held out from the design of the method.
    "holdout_designs": {
        "unequal_clusters": (_sample_numbers, CHEMISTRY, 50, 0.36),
        "rare_in_clusters": (partial(_sample_events, logit=-3.7), DISTRICTS, 30, 0.75),
        "mostly_censored": (partial(_sample_times, hazard=0.29), TUMOURS, 600, 0.4),
        "clustered_survey": (_sample_survey, EXAMS, 25, 0.45),
        "curve_survival": (partial(_sample_times, curve="x_"), MEATS, 200, 0.38),
        "centre_survival": (_sample_times, VILLAGES, 40, 0.38),
    },
}

DESIGNS = [
    scenario
    for suite, designs in _DESIGNS.items()
    for name, (draw, source, n, effect) in designs.items()
    for scenario in build_variants(
        name,
        suite,
        (n,),
        NEEDS,
        null=partial(draw, source, 0),
        effect=partial(draw, source, effect),
    )
]
