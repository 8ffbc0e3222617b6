"""The scenario type, and the building blocks of samplers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from givenz import arrays
from givenz.api import Design
from givenz.arrays import Floats
from givenz.curves.sampled import Curves
from givenz.dataset.survival import Survival

Rng = np.random.Generator
# y, x and z, in any form in which a user may pass them.
Data = tuple[arrays.Data, arrays.Data, arrays.Data]
Sampler = Callable[[Rng, int], Data]
Mean = Callable[[Floats], Floats]

SIZES = (30, 100, 1_000)
SCALAR_SIZES = (*SIZES, 10_000)
GRID = np.linspace(0, 1, 51)


@dataclass(frozen=True)
class Scenario:
    """sample(rng, n) gives (y, x, z). null says whether X truly adds nothing.

    needs names the optional packages that sampling requires. variant distinguishes scenarios that
    differ only in their truth, and ends the name unless it is "null".
    """

    name: str
    suite: str
    null: bool
    sample: Sampler
    sizes: tuple[int, ...]
    test: Literal["pmdad", "contingency"] = "pmdad"
    needs: tuple[str, ...] = ()
    variant: str = ""


class DesignedResponse(NamedTuple):
    """A response, with the sampling design that is passed to a method."""

    values: Floats | Survival
    design: Design


def index_by_name(*groups: Iterable[Scenario]) -> dict[str, Scenario]:
    named: dict[str, Scenario] = {}
    for scenario in chain(*groups):
        if scenario.name in named:
            raise ValueError(f"Two scenarios are called {scenario.name}.")
        named[scenario.name] = scenario
    return named


def build_variants(
    name: str, suite: str, sizes: tuple[int, ...], needs: tuple[str, ...], **samplers: Sampler
) -> list[Scenario]:
    names = {v: name if v == "null" else f"{name}_{v}" for v in samplers}
    return [
        Scenario(names[variant], suite, variant == "null", sample, sizes, "pmdad", needs, variant)
        for variant, sample in samplers.items()
    ]


def build_nulls(suite: str, sizes: tuple[int, ...], **samplers: Sampler) -> list[Scenario]:
    return [Scenario(name, suite, True, sample, sizes) for name, sample in samplers.items()]


def build_alternatives(suite: str, **samplers: Sampler) -> list[Scenario]:
    return [Scenario(name, suite, False, sample, (100,)) for name, sample in samplers.items()]


def make_normal(controls: int) -> Callable[[Rng, int], Floats]:
    return lambda rng, n: rng.normal(size=(controls, n))


def confound(
    mean: Mean,
    noise: float = 1.0,
    draw: Callable[[Rng, int], Floats] = make_normal(1),  # noqa: B008
    effect: Callable[[Floats, Floats, Floats], Floats] | None = None,
) -> Sampler:
    """X and Y are mean(z) plus noise; Y also gains 10 effect(x, x_noise, z) / sqrt(n)."""

    def sample(rng: Rng, n: int) -> Data:
        z = draw(rng, n)
        x_noise, other = noise * rng.normal(size=(2, n))
        x, y = mean(z) + x_noise, mean(z) + other
        return y if effect is None else y + effect(x, x_noise, z) * 10 / n**0.5, x, z.T

    return sample


def draw_events(rng: Rng, probability: Floats) -> Floats:
    """Draw Bernoulli events with this `probability`, until both outcomes occur."""
    while (events := rng.random(len(probability)) < probability).std() == 0:
        pass
    return np.asarray(events, float)


def draw_rough_paths(rng: Rng, n: int, grid: Floats = GRID) -> Floats:
    """Draw Gaussian curves with covariance exp(-5 |s - t|)."""
    root = np.linalg.cholesky(np.exp(-5 * abs(grid[:, None] - grid)))
    return np.asarray(rng.normal(size=(n, len(grid))) @ root.T)


def draw_wiener(rng: Rng, n: int, grid: Floats = GRID) -> Floats:
    return np.cumsum(rng.normal(size=(n, len(grid))) * np.sqrt(np.diff(grid, prepend=0)), axis=1)


def to_curves(y: Floats, x: Floats, z: Floats, grid: Floats = GRID) -> Data:
    return Curves(y, grid), Curves(x, grid), Curves(z, grid)
