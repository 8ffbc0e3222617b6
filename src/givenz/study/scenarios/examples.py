"""Samplers for Examples 1 to 3 of Bian & Zhang (2026), by the paper's case numbers."""

from collections.abc import Callable

import numpy as np

from givenz.arrays import Floats
from givenz.study.scenarios import base
from givenz.study.scenarios.base import Data, Rng, Sampler, draw_rough_paths, draw_wiener

# Y as a function of X, Z and noise, and X as a function of Z and noise.
Response = Callable[[Floats, Floats, Floats], Floats]
Predictor = Callable[[Floats, Floats], Floats]

EXAMPLE_1: dict[str, Response] = {
    "i": lambda x, z, e: e,
    "ii": lambda x, z, e: 2 * z + np.cos(x) + e,
    "iii": lambda x, z, e: np.exp(z) + np.cos(x) + e,
    "iv": lambda x, z, e: 2 * z + 0.8 * np.cos(x) * e,
    "v": lambda x, z, e: 2 * z + 0.6 * x**2 * e,
}
EXAMPLE_2: dict[str, Response] = {
    "i": lambda x, z, e: e,
    "ii": lambda x, z, e: z + np.sin(x) + e,
    "iii": lambda x, z, e: z + x**2 + e,
    "iv": lambda x, z, e: z + np.cos(x) * e,
    "v": lambda x, z, e: z + x**3 * e,
}
EXAMPLE_3: dict[str, Response] = {
    "ii": lambda x, z, e: np.exp(z) + np.exp(x) + e,
    "iii": lambda x, z, e: np.exp(z) + np.cos(x) + e,
    "iv": lambda x, z, e: np.exp(z) + x * e,
    "v": lambda x, z, e: np.exp(z) + np.cos(x) * e,
}


def build_vector_sampler(width: int, response: Response, predictor: Predictor = np.add) -> Sampler:
    """Return a sampler of vectors, with standard normal Z and noise."""

    def sample(rng: Rng, n: int) -> Data:
        z, x_noise, y_noise = rng.normal(size=(3, n, width))
        x = predictor(z, x_noise)
        return response(x, z, y_noise), x, z

    return sample


def build_example_1(case: str, width: int) -> Sampler:
    return build_vector_sampler(width, EXAMPLE_1[case], lambda z, e: e if case == "i" else z + e)


def build_example_2(case: str) -> Sampler:
    return build_vector_sampler(50, EXAMPLE_2[case], lambda z, e: np.exp(z) * (case != "i") + e)


def build_example_3(case: str, grid: Floats = base.GRID) -> Sampler:
    def sample(rng: Rng, n: int) -> Data:
        z = draw_rough_paths(rng, n, grid)
        if case == "i":
            y, x = (draw_rough_paths(rng, n, grid) for _ in range(2))
            return base.to_curves(y, x, z, grid)
        x = (np.cos(z) if case == "v" else 2 * z) + draw_wiener(rng, n, grid)
        return base.to_curves(EXAMPLE_3[case](x, z, draw_wiener(rng, n, grid)), x, z, grid)

    return sample
