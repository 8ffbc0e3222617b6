"""The validated rows of one hypothesis, in an order that depends only on their values."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from givenz.arrays import Data, Ints, raise_mmap_threshold
from givenz.dataset.design import SamplingDesign
from givenz.dataset.duplicates import select_distinct_rows
from givenz.dataset.fixed_effects import add_strata, drop_controls
from givenz.dataset.inputs import read_inputs
from givenz.dataset.limits import MIN_ROWS
from givenz.dataset.ordering import compute_joint_keys, iter_columns, recode
from givenz.dataset.preprocessing import sort_controls
from givenz.dataset.response import select_family
from givenz.dataset.survival import Survival
from givenz.dataset.validation import clean_inputs
from givenz.dataset.variables import Variable
from givenz.errors import UntestableError
from givenz.families.base import Family
from givenz.results.description import EffectSettings

# Heuristic: a survival sample has no duplicates if this fraction of its events is distinct.
DISTINCT_EVENT_FRACTION = 0.95
# More rows than any step uses as a random subsample.
SHUFFLED_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Response, predictor and controls, shuffled so that the leading rows are a random subsample.

    Under `cluster` or `order`, that holds for the first SHUFFLED_ROWS only.

    positions: each row's index in the input.
    copies: the number of duplicated rows that were dropped.
    schedules: for each control that is a visit schedule, the name of its curve.
    survival: the response, if it is a censored time.
    is_randomized: the predictor was assigned at random, within the categorical controls' levels.
    """

    y: Variable
    x: Variable
    z: Variable
    design: SamplingDesign
    positions: Ints
    copies: int
    schedules: dict[str, str]
    survival: Survival | None
    is_randomized: bool = False

    @property
    def n(self) -> int:
        return self.design.n

    @property
    def is_table(self) -> bool:
        """Whether the response and the predictor are one category each."""
        return self.y.is_category and self.x.is_category

    @property
    def absorbed(self) -> tuple[str, ...]:
        """The names of the controls that are fixed effects or matched sets."""
        return self.design.strata.names if self.design.strata else ()

    @property
    def smoothed_controls(self) -> Variable:
        return drop_controls(self.z, self.absorbed)

    @cached_property
    def family(self) -> Family:
        return self.select_family(EffectSettings())

    def select_family(self, settings: EffectSettings) -> Family:
        """Return the family by which effects are stated under these settings."""
        exposure, weights = self.design.exposure, self.design.row_weights
        return select_family(self.y, self.survival, exposure, weights, settings)

    @cached_property
    def response_digest(self) -> str:
        """A hash of everything that the response's fit depends on."""
        digest, design = hashlib.sha256(), self.design
        arrays = [design.weights, design.exposure, design.clusters, design.sequence, self.y.trend]
        for variable in (self.y, self.z):
            digest.update(repr([(k, type(p).__name__) for k, p in variable.parts.items()]).encode())
            arrays += iter_columns(variable.parts.values())
            arrays += [np.r_[curves.grid, curves.weights] for curves in variable.curves.values()]
        for array in arrays:
            digest.update(b"none" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()


def prepare_sample(
    y: Data,
    x: Data,
    given: Data = None,
    *,
    as_table: bool = False,
    randomized: bool = False,
    **design: Data,
) -> Sample:
    """Validate the input, add visit schedules to the controls, and drop duplicated rows.

    `design` takes the DESIGN_KEYWORDS. Rows with a weight or an exposure
    of zero are dropped. With `as_table`, y and x become one category each, whatever their type.
    """
    raise_mmap_threshold()
    inputs = clean_inputs(read_inputs(y, x, given, **design), as_table)
    # The predictor is the last sort key. Rows that it reorders are equal in all else, so every
    # predictor shares one fit of the response.
    roles = recode([sort_controls(inputs.z), inputs.y, inputs.design, inputs.x], inputs.n)
    rows = _sort_distinct_rows(roles, inputs.n, inputs.survival)
    np.random.default_rng(0).shuffle(rows)
    _sort_by_unit(rows[SHUFFLED_ROWS:], roles[2])
    controls, response, columns, predictor = (role.take(rows) for role in roles)
    sample = Sample(
        response,
        predictor,
        controls,
        SamplingDesign.from_columns(columns, len(rows)),
        inputs.positions[rows],
        inputs.n - len(rows),
        {name: curve for name, curve in inputs.schedules.items() if name in controls.parts},
        None if inputs.survival is None else inputs.survival.take(rows),
        randomized,
    )
    return replace(sample, design=add_strata(sample.design, controls, sample.family))


def _sort_by_unit(rows: Ints, design: Variable) -> None:
    """Sort `rows` in place, so that dependent rows are contiguous in memory."""
    parts = [design.parts[name] for name in ("cluster", "order") if name in design.parts]
    if parts and len(rows):
        keys = compute_joint_keys((column[rows] for column in iter_columns(parts)), len(rows))
        rows[:] = rows[np.argsort(keys * len(rows) + np.arange(len(rows)))]


def _sort_distinct_rows(roles: list[Variable], n: int, survival: Survival | None) -> Ints:
    """Return row indices sorted by value. Duplicates within clusters or series are harmless."""
    z, y, design, x = roles
    keys = compute_joint_keys(iter_columns(p for role in roles for p in role.parts.values()), n)
    if design.parts.keys() & {"cluster", "order"}:
        return np.argsort(keys)
    varying = {f"design: {name}": v for name, v in design.numbers.items() if np.ptp(v)}
    has_numbers = any(role.numbers or role.curves for role in (z, y, x))
    rows = select_distinct_rows(keys, [Variable(z.parts | varying) if has_numbers else z, y, x])
    if survival and survival.event[rows].sum() > DISTINCT_EVENT_FRACTION * survival.event.sum():
        # Administrative censoring ties many rows, so only repeated events indicate duplicates.
        return np.argsort(keys)
    if len(rows) < MIN_ROWS:
        raise UntestableError(
            f"Too few rows: {len(rows)} once exact copies are set aside; a test needs {MIN_ROWS}."
        )
    return rows
