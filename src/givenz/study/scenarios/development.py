"""The development suite: scenarios that informed the design of the method."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from givenz import arrays
from givenz.arrays import Floats
from givenz.curves.sampled import Curves
from givenz.pipeline.runner import BUNDLE
from givenz.study.scenarios import base
from givenz.study.scenarios.base import Data, Rng, Sampler, confound, draw_events, make_normal

# Draws the mean that X and Y share, and the controls.
Pattern = Callable[[Rng, int], tuple[Floats, arrays.Data]]


def _draw_collinear(rng: Rng, n: int) -> Floats:
    return rng.normal(size=n) + 0.05 * rng.normal(size=(3, n))


def _draw_outlying(rng: Rng, n: int) -> Floats:
    return rng.normal(size=(1, n)) * np.where(rng.random(n) < 0.03, 50, 1)


def _sample_rare_noisy_group(rng: Rng, n: int) -> Data:
    z = rng.normal(size=n)
    group = draw_events(rng, expit(z - 3))
    return z + rng.normal(size=n) * (1 + 5 * group), group, z


def _sample_rare_both(rng: Rng, n: int) -> Data:
    z = rng.normal(size=n)
    return draw_events(rng, expit(z / 2 - 3)), draw_events(rng, expit(z / 2 - 3)), z


def _sample_rare_exposure(rng: Rng, n: int) -> Data:
    y, x = (draw_events(rng, np.full(n, probability)) for probability in (0.2, 8 / n))
    return y, x, rng.normal(size=n)


def _sample_sites(rng: Rng, n: int) -> Data:
    site, age = rng.zipf(1.3, n) % (n // 5), rng.normal(size=n)
    mean = rng.normal(size=n)[site] + age
    return mean + rng.normal(size=n), mean + rng.normal(size=n), [site.astype(str), age]


def _sample_counts(rng: Rng, n: int) -> Data:
    z = rng.normal(size=(3, n))
    y, x = rng.poisson(np.exp(0.5 * z.sum(axis=0)), (2, n))
    return y, x, z.T


def _sample_arms(rng: Rng, n: int) -> Data:
    z = rng.normal(size=n)
    arm = np.digitize(z + rng.normal(size=n), [-1, 0, 1])
    return np.sin(z) + 7 * (arm == 1) / n**0.5 + rng.normal(size=n), arm.astype(str), z


def _sample_odds(rng: Rng, n: int) -> Data:
    z, x_noise = rng.normal(size=(2, n))
    return draw_events(rng, expit(z + 8 * x_noise / n**0.5)), z + x_noise, z


def _build_null(pattern: Pattern) -> Sampler:
    """Return a null sampler that adds independent noise to the mean of `pattern`."""

    def sample(rng: Rng, n: int) -> Data:
        mean, z = pattern(rng, n)
        return mean + rng.normal(size=n), mean + rng.normal(size=n), z

    return sample


def _draw_weekends(rng: Rng, n: int) -> tuple[Floats, arrays.Data]:
    day = rng.integers(730, size=n)
    return 2 * (day % 7 > 4) + np.sin(day / 58), day


def _draw_seasons(rng: Rng, n: int) -> tuple[Floats, arrays.Data]:
    year, other = rng.uniform(0, 10, n), rng.normal(size=n)
    angle = 2 * np.pi * year
    return (0.5 + year / 5) * np.sin(angle) + other * np.cos(angle), [year, other]


def _draw_random_walk(rng: Rng, n: int) -> tuple[Floats, arrays.Data]:
    return 4 * rng.normal(size=n).cumsum() / n**0.5, np.arange(n)


def _draw_numeric_codes(rng: Rng, n: int) -> tuple[Floats, arrays.Data]:
    code = rng.integers(n // 5, size=n)
    return rng.normal(size=n)[code], code


def _draw_slopes_by_site(rng: Rng, n: int) -> tuple[Floats, arrays.Data]:
    site, dose = rng.integers(max(n // 30, 4), size=n), rng.normal(size=n)
    level, slope = rng.normal(size=(2, n))[:, site]
    return level + slope * dose, [site.astype(str), dose]


def _draw_category_pairs(rng: Rng, n: int) -> tuple[Floats, arrays.Data]:
    codes, effect = rng.integers(6, size=(5, n)), 0.7 * rng.normal(size=(2, 6, 6))
    return effect[0, codes[0], codes[1]] + effect[1, codes[2], codes[3]], list(codes.astype(str))


def _draw_fine_map(rng: Rng, n: int) -> tuple[Floats, arrays.Data]:
    location = rng.random((n, 2))
    phase = location @ rng.normal(0, 12, (2, 50)) + rng.uniform(0, 2 * np.pi, 50)
    return np.asarray(np.cos(phase).sum(axis=1) / 5), location


def _draw_sixteen_boxes(rng: Rng, n: int) -> tuple[Floats, arrays.Data]:
    z = rng.normal(size=(n, 5))
    return rng.normal(size=16)[(z[:, :4] > [0, 0.5, -0.5, 0.2]) @ [1, 2, 4, 8]], z


def _draw_twenty_flags(rng: Rng, n: int) -> tuple[Floats, arrays.Data]:
    z = (rng.random((20, n)) < 0.4).astype(float)
    return 1.5 * (z[0] * z[1] + z[2] * z[3] * z[4] - z[5] * z[6]) + 0.3 * z.sum(axis=0), z.T


def _build_curve_null(
    draw: Callable[[Rng, int], Floats], trait: Callable[[Floats], Floats]
) -> Sampler:
    return _build_null(lambda rng, n: (trait(z := draw(rng, n)), Curves(z, base.GRID)))


@cache
def _load_example(name: str) -> pd.DataFrame:
    return pd.read_csv(BUNDLE / "data" / f"{name}.csv")


def _resample_example(name: str, rng: Rng, n: int) -> pd.DataFrame:
    """Draw `n` rows of an example data set, with replacement."""
    return _load_example(name).sample(n, replace=True, random_state=rng).reset_index(drop=True)


def _draw_tied(rng: Rng, n: int) -> Floats:
    return rng.binomial(4, 0.4, (3, n)).astype(float)


def _draw_uniform(rng: Rng, n: int) -> Floats:
    return rng.uniform(-2, 2, (1, n))


def _draw_positive(rng: Rng, n: int) -> Floats:
    return rng.gamma(2, size=(2, n))


def _sample_three_classes(rng: Rng, n: int) -> Data:
    z = rng.normal(size=(2, n))
    scores = np.array([z[0], z[1], z[0] * z[1]])
    kind = (scores + rng.gumbel(size=(3, n))).argmax(axis=0)
    return kind.astype(str), scores.T + rng.normal(size=(n, 3)), z.T


def _sample_outlying_response(rng: Rng, n: int) -> Data:
    z = rng.normal(size=n)
    y, x = np.sin(z) + z + rng.normal(size=(2, n)) * np.where(rng.random((2, n)) < 0.02, 30, 1)
    return y, x, z


def _sample_rare_by_group(rng: Rng, n: int) -> Data:
    group, z = rng.integers(3, size=n), rng.normal(size=n)
    probability = expit(0.8 * group + 0.3 * z - 3.8)
    return draw_events(rng, probability), draw_events(rng, probability), [group.astype(str), z]


def _sample_slopes_by_group(rng: Rng, n: int) -> Data:
    group, z = rng.choice(4, n, p=[0.5, 0.3, 0.15, 0.05]), rng.normal(size=n)
    y, x = np.array([1, -1, 0, 2])[group] * z + rng.normal(size=(2, n))
    return y, x, [group.astype(str), z]


def _sample_claims(rng: Rng, n: int) -> Data:
    exposure, age = rng.uniform(0.1, 1, n), rng.integers(18, 80, n)
    rate = exposure * (0.4 + 2 * np.exp(-(age - 18) / 8))
    return rng.gamma(rng.poisson(rate), 1_000), rng.poisson(2 * rate), np.c_[exposure, age]


def _sample_growth(rng: Rng, n: int, effect: float = 0) -> Data:
    visits = _resample_example("content", rng, n)
    mean = np.log(visits["age_days"] + 30) + (visits["height"] / 40) ** 2
    y = mean + effect * visits["weight"] / n**0.5 + 0.3 * rng.normal(size=n)
    return y, visits["weight"], visits[["age_days", "height", "sex"]]


def _sample_survey(rng: Rng, n: int) -> Data:
    women = _resample_example("whickham", rng, n)
    return (
        draw_events(rng, expit((women["age"].to_numpy() - 62) / 8)),
        women["smoker"],
        women["age"],
    )


def _sample_spectra(rng: Rng, n: int) -> Data:
    meat = _resample_example("tecator", rng, n)
    spectrum = meat.filter(like="absorbance").to_numpy()
    peak = spectrum[:, 40] - (spectrum[:, 30] + spectrum[:, 50]) / 2
    y = peak / peak.std() + 0.5 * rng.normal(size=n)
    # Without fresh noise, a resampled spectrum would determine its water content.
    return y, meat["water"] + rng.normal(size=n), Curves(spectrum, np.arange(100.0))


def _sample_other_grids(rng: Rng, n: int, effect: float = 0) -> Data:
    grid = np.linspace(0, 1, 61)
    z, x_noise, noise = (base.draw_wiener(rng, n, grid) for _ in range(3))
    x = np.sin(2 * z) + x_noise / 2
    y = z.cumsum(axis=1) / 20 + z**2 + noise / 2 + effect * x_noise / n**0.5
    return Curves(y[:, ::3], grid[::3]), Curves(x[:, ::2], grid[::2]), Curves(z, grid)


DEVELOPMENT = [
    *base.build_nulls(
        "development",
        base.SCALAR_SIZES,
        kink=confound(lambda z: 2 * abs(z[0] - 0.3), 0.5),
        staircase=confound(lambda z: np.floor(1.5 * z[0]), 0.5),
        tariff=confound(lambda z: 3 * z[0] + (z[0] > 0.3) - (z[0] > -0.9), 0.5),
        ridge=confound(lambda z: 1.5 * np.sin(z[0] + z[1] - z[2]), 1, make_normal(4)),
        corner=confound(lambda z: 2 * ((z[0] > 0) & (z[1] > 0)), 1, make_normal(3)),
        collinear=confound(lambda z: np.tanh(2 * z[0]) + 10 * (z[1] - z[2]), 1, _draw_collinear),
        outlying_control=confound(lambda z: 2 * np.tanh(z[0]), 1, _draw_outlying),
        rare_noisy_group=_sample_rare_noisy_group,
        rare_both=_sample_rare_both,
        counts=_sample_counts,
        product=confound(lambda z: z[0] * np.tanh(2 * z[1]), 1, make_normal(3)),
    ),
    *base.build_nulls(
        "development",
        base.SIZES,
        many_sites=_sample_sites,
        rare_exposure=_sample_rare_exposure,
        twenty_waves=confound(lambda z: 0.3 * np.sin(2 * z).sum(axis=0), 1, make_normal(20)),
        slanted_step=confound(lambda z: 2 * (z[0] + z[1] > 0), 0.5, make_normal(2)),
        quadrants=confound(lambda z: np.sign(z[0] * z[1]), 1, make_normal(3)),
        few_of_many=confound(lambda z: z[0] + z[1], 1, make_normal(120)),
    ),
    *base.build_alternatives(
        "development",
        threshold=confound(
            lambda z: abs(z[0]), effect=lambda x, x_noise, z: np.where(x > 1.5, 0.8, 0)
        ),
        v_shape=confound(lambda z: z[0], effect=lambda x, x_noise, z: 0.6 * abs(x_noise)),
        subgroup=confound(
            lambda z: z[0] + z[1],
            1,
            make_normal(2),
            lambda x, x_noise, z: 0.6 * x_noise * (z[1] > 0),
        ),
        one_arm=_sample_arms,
        odds=_sample_odds,
    ),
    *base.build_nulls(
        "development",
        base.SIZES,
        weekends=_build_null(_draw_weekends),
        seasons=_build_null(_draw_seasons),
        random_walk=_build_null(_draw_random_walk),
        numeric_codes=_build_null(_draw_numeric_codes),
        slopes_by_site=_build_null(_draw_slopes_by_site),
        category_pairs=_build_null(_draw_category_pairs),
        fine_map=_build_null(_draw_fine_map),
        shells=confound(lambda z: 1.5 * np.cos(2 * np.linalg.norm(z, axis=0)), 1, make_normal(3)),
        sixteen_boxes=_build_null(_draw_sixteen_boxes),
        twenty_flags=_build_null(_draw_twenty_flags),
        curve_peak=_build_curve_null(base.draw_wiener, lambda z: 3 * z.max(axis=1)),
        curve_moment=_build_curve_null(base.draw_rough_paths, lambda z: 1.5 * np.sin(2 * z[:, 20])),
        curve_time_above=_build_curve_null(
            base.draw_rough_paths, lambda z: 5 * (z > 0.5).mean(axis=1)
        ),
    ),
    *base.build_nulls(
        "development",
        base.SCALAR_SIZES,
        plateau=confound(lambda z: 2 * np.clip(z[0], -0.5, 0.7), 0.6),
        bump=confound(lambda z: 2 * np.exp(-8 * (z[0] - 0.5) ** 2), 1, _draw_uniform),
        larger_of_two=confound(lambda z: 1.5 * np.maximum(z[0], z[1]), 1, make_normal(3)),
        bent_ridge=confound(lambda z: abs(z[0] - z[1] + z[2] / 2), 1, make_normal(4)),
        tied_controls=confound(lambda z: 1.5 * (z[0] == z[1]) + z[2] / 2, 1, _draw_tied),
        outlying_response=_sample_outlying_response,
        rare_by_group=_sample_rare_by_group,
        slopes_by_group=_sample_slopes_by_group,
        claims=_sample_claims,
        real_survey=_sample_survey,
    ),
    *base.build_nulls(
        "development",
        base.SIZES,
        real_growth=_sample_growth,
        real_spectra=_sample_spectra,
        other_grids=_sample_other_grids,
        ratio=confound(lambda z: 2 * z[0] / (z[0] + z[1]), 0.5, _draw_positive),
        hill=confound(lambda z: 3 * np.exp(-((z[0] - 0.5) ** 2) - z[1] ** 2), 1, make_normal(2)),
        band=confound(lambda z: 1.5 * (abs(z[0] - z[1]) < 1), 1, make_normal(2)),
        three_classes=_sample_three_classes,
    ),
    *base.build_alternatives(
        "development",
        saturating=confound(
            lambda z: z[0] ** 2, effect=lambda x, x_noise, z: 0.5 * np.tanh(2 * x_noise)
        ),
        crossing=confound(
            lambda z: z[0] + z[1],
            1,
            make_normal(2),
            lambda x, x_noise, z: 0.4 * x_noise * np.sign(z[1]),
        ),
        hinge=confound(lambda z: np.sin(z[0]), effect=lambda x, x_noise, z: 0.5 * np.maximum(x, 0)),
        real_growth_effect=lambda rng, n: _sample_growth(rng, n, 1.5),
        other_grids_effect=lambda rng, n: _sample_other_grids(rng, n, 1.5),
    ),
]
