"""The variables of one hypothesis: recovering its curves, and joining them on complete cases."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from givenz import engine
from givenz.curves.recovery import recover
from givenz.io.join import CompleteCases, find_complete_cases, select_cases
from givenz.io.specs import RecoveryMethod
from givenz.io.variables import LoadedVariable
from givenz.results.description import Population

type Variables = dict[str, LoadedVariable]
# Variables by name, in the forms that the array functions take.
type Arrays = dict[str, Any]


def recover_curves(variable: LoadedVariable, method: RecoveryMethod) -> LoadedVariable:
    """Replace the visits of `variable` by curves on a common grid."""
    visits = variable.measurements
    recovery = recover(visits.subjects, visits.times, visits.values, method)
    return replace(variable, values=recovery.curves, recovery=recovery)


@dataclass(frozen=True)
class HypothesisData:
    """The variables of one hypothesis, by role, and the test's keys of the same names."""

    response: Variables
    predictor: Variables
    given: Variables
    design: Variables
    randomized: bool = False
    population: Population | None = None

    @property
    def variables(self) -> Variables:
        return self.response | self.predictor | self.given | self.design

    @cached_property
    def cases(self) -> CompleteCases:
        return find_complete_cases(self.variables)

    @cached_property
    def _arrays(self) -> Arrays:
        return select_cases(self.variables, self.cases)

    @property
    def arrays(self) -> tuple[Arrays, Arrays, Arrays]:
        """The response, the predictor and the controls, on the complete cases."""
        roles = self.response, self.predictor, self.given
        y, x, z = ({name: self._arrays[name] for name in role} for role in roles)
        return y, x, z

    @property
    def design_keywords(self) -> Arrays:
        return {str(variable.role): self._arrays[name] for name, variable in self.design.items()}

    def with_predictor(self, predictor: Variables) -> HypothesisData:
        return replace(self, predictor=predictor)

    def prepare_sample(self) -> engine.Sample:
        y, x, z = self.arrays
        return engine.prepare_sample(
            y, x, z or None, randomized=self.randomized, **self.design_keywords
        )
