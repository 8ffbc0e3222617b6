"""Responses with several columns, which are fitted by least squares under shared penalties."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from givenz.arrays import Floats, Ints
from givenz.families.base import Family, ScalarFamily, WorkingResponse
from givenz.families.gaussian import LinearProbability


@dataclass(frozen=True, eq=False)
class MultivariateGaussian(Family):
    """Any targets (q, n), such as a variable's coordinates."""

    targets: Floats

    def build_working_response(self, predictor: Floats | None = None) -> WorkingResponse:
        return WorkingResponse(self.targets)


@dataclass(frozen=True, eq=False)
class Multinomial(Family):
    """Three or more labels. `levels` maps each to its code, in display order."""

    codes: Ints
    levels: dict[str, int]
    weights: Floats

    @cached_property
    def outcomes(self) -> Sequence[ScalarFamily]:
        return [
            LinearProbability.from_values(1.0 * (self.codes == code), self.weights, label)
            for label, code in self.levels.items()
        ]


def stack_outcomes(outcomes: Sequence[ScalarFamily]) -> Family:
    """Return the family on which the outcomes' shared penalties are chosen."""
    if len(outcomes) == 1:
        return outcomes[0]
    return MultivariateGaussian(
        np.array([outcome.values for outcome in outcomes]) / np.sqrt(len(outcomes))
    )
