"""The panel: 22 nulls and 11 alternatives.

Names that start with ex1, ex2 or ex3 are Bian & Zhang's examples. Their scenarios (iv) and (v)
are nulls: X changes the variance of Y there, not its mean.
"""

import numpy as np

from givenz.arrays import Floats
from givenz.study.scenarios import base, examples
from givenz.study.scenarios.base import Data, Rng, Sampler, confound, draw_rough_paths, make_normal


def _sample_heavy_tails(rng: Rng, n: int) -> Data:
    z, x_noise = rng.normal(size=(2, n))
    return np.exp(z) + rng.standard_t(3, n), z + x_noise, z


def _sample_binary(rng: Rng, n: int) -> Data:
    z, (x_noise, noise) = rng.normal(size=(2, 2, n))
    return 1.0 * (z[0] + z[1] + noise > 1), 1.0 * (z[0] + x_noise > 0), z.T


def _build_rare(cost: bool) -> Sampler:
    def sample(rng: Rng, n: int) -> Data:
        z = rng.normal(size=n)
        scores = z / 2 + rng.normal(size=(2, n))
        y, x = 1.0 * (scores > np.quantile(scores, 0.9, axis=1, keepdims=True))
        return y * rng.lognormal(size=n) if cost else y, x, z

    return sample


def _compute_mean(z: Floats) -> Floats:
    return np.asarray(np.sin(z[0]) + z[1] ** 2 / 2 + z[2] * z[3] / 2)


def _build_local(term: examples.Predictor) -> Sampler:
    return examples.build_vector_sampler(
        1, lambda x, z, e: 2 * z + term(x, z) * 10 / len(x) ** 0.5 + e
    )


def _sample_cosine_five(rng: Rng, n: int) -> Data:
    z, (x_noise, noise) = rng.normal(size=(5, n)), rng.normal(size=(2, n))
    return _compute_mean(z) + 8 * np.cos(z[0] + x_noise) / n**0.5 + noise, z[0] + x_noise, z.T


PANEL = [
    *base.build_nulls(
        "panel",
        base.SCALAR_SIZES,
        linear=examples.build_vector_sampler(1, lambda x, z, e: 2 * z + e),
        sine=confound(lambda z: np.sin(2 * z[0]), 0.3),
        unequal_spread=examples.build_example_1("v", 1),
        skewed_noise=examples.build_vector_sampler(1, lambda x, z, e: z + np.exp(e)),
        heavy_tails=_sample_heavy_tails,
        lognormal_control=confound(
            lambda z: np.log(z[0]), 0.5, lambda rng, n: rng.lognormal(0, 1.5, (1, n))
        ),
        step=confound(lambda z: z[0] > 0, 0.5),
        rare_events=_build_rare(cost=False),
        mostly_zero_cost=_build_rare(cost=True),
        binary=_sample_binary,
        five_controls=confound(_compute_mean, 1, make_normal(5)),
        one_of_ten=confound(lambda z: z[0] ** 2, 1, make_normal(10)),
    ),
    *base.build_nulls(
        "panel",
        base.SIZES,
        ex1_iv_p5=examples.build_example_1("iv", 5),
        ex1_v_p5=examples.build_example_1("v", 5),
        exp_p5=examples.build_vector_sampler(5, lambda x, z, e: np.exp(z) + e),
        ex1_iv_p25=examples.build_example_1("iv", 25),
        ex1_i_p100=examples.build_example_1("i", 100),
        ex2_iv=examples.build_example_2("iv"),
        ex2_v=examples.build_example_2("v"),
        ex3_i=lambda rng, n: base.to_curves(*(draw_rough_paths(rng, n) for _ in range(3))),
        ex3_iv=examples.build_example_3("iv"),
        ex3_v=examples.build_example_3("v"),
    ),
    *base.build_alternatives(
        "panel",
        slope=_build_local(lambda x, z: 0.28 * x),
        square=_build_local(lambda x, z: 0.2 * (x - z) ** 2),
        cosine=_build_local(lambda x, z: 0.7 * np.cos(2 * x)),
        interaction=_build_local(lambda x, z: 0.35 * (x - z) * z),
        slope_five=confound(_compute_mean, 1, make_normal(5), lambda x, x_noise, z: 0.3 * x),
        cosine_five=_sample_cosine_five,
        ex1_ii_p5=examples.build_example_1("ii", 5),
        ex1_iii_p5=examples.build_example_1("iii", 5),
        ex2_iii=examples.build_example_2("iii"),
        ex3_ii=examples.build_example_3("ii"),
        ex3_iii=examples.build_example_3("iii"),
    ),
]
