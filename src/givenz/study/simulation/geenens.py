"""The simulation of Geenens' slides (2008), and scenarios for the single-index methods."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from givenz.arrays import Floats
from givenz.study.scenarios.base import Data, Rng, Scenario

Logits = Callable[[Floats], tuple[Floats, Floats]]

SIZES = (50, 100, 500, 1000)
TABLE = {
    0: (0.072, 0.066, 0.058, 0.054),
    0.1: (0.098, 0.102, 0.144, 0.222),
    0.3: (0.132, 0.222, 0.760, 0.968),
    0.5: (0.336, 0.534, 0.996, 1),
    1: (0.858, 0.998, 1, 1),
}
INDEX = np.array([1, 0.5, -0.5])


def sample_slides(gamma: float, rng: Rng, n: int) -> Data:
    """The slides do not define Delta; the largest value that keeps cells positive fits them."""
    x = rng.uniform(-2, 2, n)
    a, b = np.exp(-(x**2)), expit(-x)
    both = a * b + gamma * np.minimum(a * (1 - b), (1 - a) * b)
    cell = (rng.random(n) > np.array([both, a, a + b - both])).sum(0)
    return cell // 2, cell % 2, x


def sample_ordinal(logits: Logits, dummy: bool, levels: tuple[int, int], rng: Rng, n: int) -> Data:
    """R and S are independent given three normal covariates, and a dummy if asked for."""
    x = np.c_[rng.normal(size=(n, 3)), rng.random(n) < 0.4][:, : 3 + dummy].astype(float)
    cuts = (np.arange(1, size) - size / 2 for size in levels)
    r, s = (
        np.searchsorted(cut, logit + rng.logistic(size=n))
        for cut, logit in zip(cuts, logits(x), strict=True)
    )
    return r, s, x


def _build_index_logits(link: Callable[[Floats], Floats]) -> Logits:
    return lambda x: (link(x[:, :3] @ INDEX + (x[:, 3:] - 0.4).sum(1)),) * 2


def _compute_two_indices(x: Floats) -> tuple[Floats, Floats]:
    return x[:, 0] + x[:, 1], x[:, 0] - x[:, 1] + x[:, 2] ** 2 - 1


def _compute_shared_logits(x: Floats) -> tuple[Floats, Floats]:
    return (x[:, 0] * x[:, 1] + x[:, 2] ** 2 - 1,) * 2


_LINKS = {
    "linear": _build_index_logits(lambda u: u),
    "quadratic": _build_index_logits(lambda u: u**2 - 1.5),
}
_INDICES = {name: partial(sample_ordinal, link, False, (2, 2)) for name, link in _LINKS.items()}
# In the `assumption` suite, the null is that a single index holds.
_ASSUMPTIONS = {
    "single": (True, partial(sample_ordinal, _LINKS["linear"], True, (2, 2))),
    "steep": (True, partial(sample_ordinal, _build_index_logits(lambda u: 3 * u), True, (2, 2))),
    "quadratic": (True, partial(sample_ordinal, _LINKS["quadratic"], True, (2, 2))),
    "3x4": (True, partial(sample_ordinal, _LINKS["linear"], True, (3, 4))),
    "false": (False, partial(sample_ordinal, _compute_two_indices, False, (2, 2))),
    "shared": (False, partial(sample_ordinal, _compute_shared_logits, False, (2, 2))),
}

SCENARIOS = [
    *(
        Scenario(f"slides_{g}", "slides", g == 0, partial(sample_slides, g), SIZES, "contingency")
        for g in TABLE
    ),
    *(
        Scenario(f"index_{name}", "index", True, sample, (500,), "contingency")
        for name, sample in _INDICES.items()
    ),
    *(
        Scenario(f"assumption_{name}", "assumption", holds, sample, (200, 500), "contingency")
        for name, (holds, sample) in _ASSUMPTIONS.items()
    ),
]
PUBLISHED = {
    (f"slides_{gamma}", n, "kernel_chi2"): float(rate)
    for gamma, rates in TABLE.items()
    for n, rate in zip(SIZES, rates, strict=True)
}
