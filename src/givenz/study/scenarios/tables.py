"""Nulls for two categories whose probabilities both depend on the covariates."""

import numpy as np
from scipy.special import expit, ndtr, ndtri

from givenz.arrays import Floats
from givenz.study.scenarios.base import Data, Mean, Rng, Sampler, Scenario, draw_events


def _build_binary(
    logit: Mean, controls: int = 1, transform: Mean = np.asarray, other: Mean | None = None
) -> Sampler:
    """Return a sampler whose `logit` is a function of the covariates after `transform`."""

    def sample(rng: Rng, n: int) -> Data:
        z = transform(rng.normal(size=(controls, n)))
        return draw_events(rng, expit(logit(z))), draw_events(rng, expit((other or logit)(z))), z.T

    return sample


def _build_ordinal(*levels: int) -> Sampler:
    def sample(rng: Rng, n: int) -> Data:
        z = rng.normal(size=n)
        cuts = (ndtri(np.arange(1, k) / k) for k in levels)
        r, s = (np.searchsorted(cut, z + rng.logistic(size=n) / 2) for cut in cuts)
        return r, s, z

    return sample


def _sample_slides(rng: Rng, n: int) -> Data:
    z = rng.uniform(-2, 2, n)
    return draw_events(rng, np.exp(-(z**2))), draw_events(rng, expit(-z)), z


def _sample_sites(rng: Rng, n: int) -> Data:
    site = rng.integers(200, size=n)
    probability = expit(1.5 * rng.normal(size=200))[site]
    return draw_events(rng, probability), draw_events(rng, probability), site.astype(str)


def _compute_index(z: Floats) -> Floats:
    return np.asarray(z[0] + z[1] / 2 - z[2] / 2 + z[3] - 0.4)


def _with_flag(z: Floats) -> Floats:
    return np.vstack([z[:3], z[3] < ndtri(0.4)])


def _to_ages(z: Floats) -> Floats:
    return np.clip(np.round(45 + 13 * z), 18, 85)


def _to_days(z: Floats) -> Floats:
    return np.floor(730 * ndtr(z))


_SAMPLERS: dict[str, tuple[Sampler, tuple[int, ...]]] = {
    "slides": (_sample_slides, (50,)),
    "normal": (_build_binary(lambda z: z[0]), (500,)),
    "lognormal": (_build_binary(lambda z: 2 * np.log(z[0]), transform=np.exp), (500,)),
    "ages": (_build_binary(lambda z: ((z[0] - 45) / 13) ** 2 - 1, transform=_to_ages), (500,)),
    "tied": (
        _build_binary(lambda z: (z[0] - 9.5) / 2, transform=lambda z: np.floor(20 * ndtr(z))),
        (500,),
    ),
    "steep": (_build_binary(lambda z: 4 * z[0]), (50, 20_000)),
    "rare": (_build_binary(lambda z: z[0] - 3.37), (500,)),
    "step": (_build_binary(lambda z: np.log(9) * np.sign(z[0] - 0.3)), (500,)),
    "3x4": (_build_ordinal(3, 4), (500,)),
    "5x5": (_build_ordinal(5, 5), (200,)),
    "wave": (_build_binary(lambda z: 2 * np.sin(4 * z[0])), (200, 2_000)),
    "weekends": (_build_binary(lambda z: 2 * (z[0] % 7 > 4) - 1, transform=_to_days), (500, 5_000)),
    "codes": (_build_binary(lambda z: 2 * np.sin(z[0] ** 2), transform=_to_days), (2_000,)),
    "sites": (_sample_sites, (1_000,)),
    "single": (_build_binary(_compute_index, 4, _with_flag), (500,)),
    "steep_index": (_build_binary(lambda z: 3 * _compute_index(z), 4, _with_flag), (500,)),
    "false": (
        _build_binary(lambda z: z[0] + z[1], 3, other=lambda z: z[0] - z[1] + z[2] ** 2 - 1),
        (500,),
    ),
    "shared": (_build_binary(lambda z: z[0] * z[1] + z[2] ** 2 - 1, 3), (500,)),
    "triple": (_build_binary(lambda z: 2 * z[0] * z[1] * z[2], 3), (500,)),
    "sine": (_build_binary(lambda z: 2 * np.sin(z.sum(axis=0)), 3), (500,)),
    "corner": (_build_binary(lambda z: 3 * ((z[0] > 0.5) & (z[1] > -0.3)) - 1.5, 3), (500,)),
    "ring": (_build_binary(lambda z: 1.5 * np.cos(2 * np.hypot(z[0], z[1])), 3), (500,)),
}

TABLES = [
    Scenario(f"table_{name}", "tables", True, sample, sizes, "contingency")
    for name, (sample, sizes) in _SAMPLERS.items()
]
