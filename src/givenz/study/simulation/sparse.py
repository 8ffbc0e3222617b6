"""Tests on recovered curves. X, Y and Z share their visits, and are measured with noise."""

from collections.abc import Callable
from functools import partial

import numpy as np

from givenz.arrays import Floats
from givenz.curves.recovery import recover_curves
from givenz.curves.sampled import Curves
from givenz.study.scenarios.base import Data, Rng, Sampler, Scenario

type Draw = Callable[[Cohort], Data]

NOISE = 0.5
VISITS = ((2, 4), (5, 10), (20, 30))


class Cohort:
    """Visits at uniform times. With dropout, a subject with fewer visits leaves sooner."""

    def __init__(self, rng: Rng, n: int, visits: tuple[int, int], dropout: bool) -> None:
        self.rng, self.n = rng, n
        self.counts = rng.integers(*visits, n, endpoint=True)
        self.ids = np.repeat(np.arange(n), self.counts)
        self.times = rng.random(len(self.ids))
        if dropout:
            self.times *= ((self.counts - visits[0] + 1) / (visits[1] - visits[0] + 1))[self.ids]

    def draw_process(self) -> Floats:
        """Draw a smooth Gaussian process for each subject, at the visits."""
        order = np.arange(5)
        basis = np.cos(np.pi * order * self.times[:, None]) / (1 + order / 2)
        return np.asarray((basis * self.rng.normal(size=(self.n, 5))[self.ids]).sum(1))

    def measure(self, values: Floats) -> Floats:
        return values + NOISE * self.rng.normal(size=len(values))

    def recover(self, measured: Floats) -> Curves:
        return recover_curves(self.ids, self.times, measured)

    def recover_perturbed(self, values: Floats) -> Curves:
        """Add an independent process and noise to `values`, and recover the curves."""
        return self.recover(self.measure(values + self.draw_process()))


def sample_unrelated(cohort: Cohort) -> Data:
    z = cohort.draw_process()
    y, x = cohort.recover_perturbed(z), cohort.recover_perturbed(0 * z)
    return y, x, cohort.recover(cohort.measure(z))


def sample_exact_control(cohort: Cohort, effect: float = 0) -> Data:
    """Z acts late, so dropout hides its effect from the recovery of both X and Y."""
    z = cohort.rng.normal(size=cohort.n)
    shared, x_noise = 6 * z[cohort.ids] * cohort.times**2, cohort.draw_process()
    x = cohort.recover(cohort.measure(shared + x_noise))
    return cohort.recover_perturbed(shared + effect / cohort.n**0.5 * x_noise), x, z


def sample_measured_control(cohort: Cohort) -> Data:
    z = cohort.measure(cohort.draw_process())
    return cohort.recover_perturbed(z), cohort.recover_perturbed(z), cohort.recover(z)


def sample_measured_average(cohort: Cohort) -> Data:
    z = cohort.measure(cohort.draw_process())
    y, x = np.bincount(cohort.ids, z) / cohort.counts + cohort.rng.normal(size=(2, cohort.n))
    return y, x, cohort.recover(z)


def sample_unmeasured_control(cohort: Cohort) -> Data:
    """Not a null: X measures the part of Z that the noise hides."""
    z = cohort.draw_process()
    y, x = cohort.recover_perturbed(2 * z), cohort.recover_perturbed(2 * z)
    return y, x, cohort.recover(cohort.measure(z))


def _build_sampler(draw: Draw, visits: tuple[int, int], dropout: bool) -> Sampler:
    return lambda rng, n: draw(Cohort(rng, n, visits, dropout))


_CASES: dict[str, tuple[bool, Draw, bool]] = {
    # Whether it is a null, the variables, and whether subjects drop out.
    "unrelated": (True, sample_unrelated, False),
    "dropout": (True, sample_exact_control, True),
    "measured": (True, sample_measured_control, False),
    "average": (True, sample_measured_average, False),
    "unmeasured": (False, sample_unmeasured_control, False),
    "effect": (False, partial(sample_exact_control, effect=4), True),
}
SCENARIOS = [
    Scenario(f"sparse_{name}_{low}to{high}", "recovery", null, sample, (100, 400))
    for name, (null, draw, dropout) in _CASES.items()
    for low, high in VISITS
    for sample in [_build_sampler(draw, (low, high), dropout)]
]
