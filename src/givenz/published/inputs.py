"""Validated input in the data's own units, which the published statistics depend on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from givenz.arrays import Data, Floats, Ints
from givenz.curves.sampled import Curves
from givenz.dataset.duplicates import select_distinct_rows
from givenz.dataset.inputs import read_inputs
from givenz.dataset.limits import MIN_ROWS
from givenz.dataset.ordering import compute_joint_keys, iter_columns, recode
from givenz.dataset.sample import prepare_sample
from givenz.dataset.variables import Category, Part, Variable
from givenz.errors import InputError, UntestableError
from givenz.published.means.operators import embed_in_l2
from givenz.published.pairs import validate_row_count

MAX_CELLS = 100


@dataclass(frozen=True, eq=False)
class MeanTestData:
    """Response, predictor and controls for the tests of a mean."""

    y: Variable
    x: Variable
    z: Variable
    n: int

    def to_points(
        self, variable: Variable, embed: Callable[[Curves], Floats] = embed_in_l2
    ) -> Floats:
        """Return one point per row, with categories as indicators and curves mapped by `embed`."""

        def encode(part: Part) -> Floats:
            if isinstance(part, Category):
                return encode_indicators(part.codes)
            return embed(part) if isinstance(part, Curves) else part

        return np.column_stack([np.empty((self.n, 0)), *map(encode, variable.parts.values())])


@dataclass(frozen=True, eq=False)
class TwoWayData:
    """Two categories, and the covariates in the order given."""

    r: Category
    s: Category
    covariates: Variable

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.r.levels), len(self.s.levels)

    @property
    def cells(self) -> Ints:
        return self.r.codes * self.shape[1] + self.s.codes

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(f"{r}, {s}" for r in self.r.levels for s in self.s.levels)


def _read(y: Data, x: Data, given: Data, method: str) -> tuple[Variable, Variable, Variable]:
    inputs = read_inputs(y, x, given)
    if inputs.survival is not None:
        raise InputError(f"{method} takes no survival response. Use the default method.")
    return inputs.y, inputs.x, inputs.z


def read_rows(y: Data, x: Data, given: Data, method: str) -> MeanTestData:
    """Return the rows in a canonical order, without exact duplicates."""
    response, predictor, controls = _read(y, x, given, method)
    n = len(next(iter(response.parts.values())))
    validate_row_count(n, method)
    if n >= MIN_ROWS:
        # In the default test's order, so that both find the same duplicates.
        roles = recode([controls, response, predictor], n)
        parts = (part for role in roles for part in role.parts.values())
        keys = compute_joint_keys(iter_columns(parts), n)
        rows = select_distinct_rows(keys, roles)
        (controls, response, predictor), n = (role.take(rows) for role in roles), len(rows)
    if n < MIN_ROWS:
        raise UntestableError(f"Too few rows: {n}; a test needs {MIN_ROWS}.")
    for name, role in (("response", response), ("predictor", predictor)):
        if not any(np.ptp(column) for column in iter_columns(role.parts.values())):
            raise UntestableError(f"The {name} ({', '.join(role.parts)}) is constant.")
    return MeanTestData(response, predictor, controls, n)


def read_table(r: Data, s: Data, given: Data, method: str) -> TwoWayData:
    """Read two categories, and drop constant or repeated covariates. Binary ones are categories."""
    names = _read(r, s, given, method)[2]
    if names.curves:
        raise InputError(f"{method} takes no curve as a covariate. Use the default method.")
    sample = prepare_sample(r, s, given, as_table=True)
    covariates = {name: sample.z.parts[name] for name in names.parts if name in sample.z.parts}
    (rows,), (encode,) = sample.y.categories.values(), sample.x.categories.values()
    return TwoWayData(rows, encode, Variable(covariates))


def validate_smoothable(table: TwoWayData, method: str) -> None:
    if not table.covariates.numbers:
        raise InputError(f"{method} needs a numeric covariate with more than two values.")
    if np.prod(table.shape) > MAX_CELLS:
        raise InputError(
            f"{method} takes tables of at most {MAX_CELLS} cells; got {table.shape[0]} by"
            f" {table.shape[1]}. Merge levels, or use the default method."
        )


def encode_indicators(codes: Ints) -> Floats:
    return np.asarray(codes[:, None] == np.arange(codes.max() + 1), float)


def validate_bandwidth(bandwidth: object) -> None:
    if not (isinstance(bandwidth, int | float | np.number) and 0 < bandwidth < np.inf):
        raise InputError(f"bandwidth must be a positive number; got {bandwidth!r}.")
