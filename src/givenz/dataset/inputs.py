"""Parse the caller's arrays and frames into finite, aligned numbers, categories and curves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from givenz.arrays import Data, Floats, Ints, Mask
from givenz.curves.sampled import Curves
from givenz.dataset.limits import describe_free_text
from givenz.dataset.survival import Survival
from givenz.dataset.variables import Category, Part, Variable
from givenz.errors import InputError, reject_rows

type NamedColumn = tuple[str, Data]

DESIGN_KEYWORDS = ("cluster", "sampling_strata", "order", "weights", "exposure")
# Results of `pandas.api.types.infer_dtype`.
NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "decimal")
TIME_TYPES = ("date", "datetime", "datetime64", "timedelta", "timedelta64", "period", "time")


@dataclass(frozen=True, eq=False)
class Inputs:
    """The parsed roles, and the design's columns by keyword.

    positions: each row's index in the caller's data.
    survival: the response, if it is one. y then holds the time and the event as two numbers.
    schedules: for each control that is a visit schedule, the name of its curve.
    """

    y: Variable
    x: Variable
    z: Variable
    design: Variable
    positions: Ints
    survival: Survival | None
    schedules: dict[str, str] = field(default_factory=dict)

    @property
    def n(self) -> int:
        return len(self.positions)

    def take(self, rows: Ints) -> Inputs:
        y, x, z, design = (role.take(rows) for role in (self.y, self.x, self.z, self.design))
        survival = None if self.survival is None else self.survival.take(rows)
        return Inputs(y, x, z, design, self.positions[rows], survival, self.schedules)


def read_inputs(y: Data, x: Data, given: Data, allow_empty: bool = False, **design: Data) -> Inputs:
    """Parse the three roles and the design, and check that their rows are finite and aligned."""
    if unknown := sorted(
        k for k, v in design.items() if k not in DESIGN_KEYWORDS and v is not None
    ):
        raise InputError(f"The calibrated test has no option {', '.join(unknown)}.")
    roles = {"y": y, "x": x, "given": given} | {k: design.get(k) for k in DESIGN_KEYWORDS}
    columns = {role: list(_iter_role_columns(value, role)) for role, value in roles.items()}
    survival = None
    for source, name, values in columns["y"]:
        if isinstance(values, Survival):
            if len(columns["y"]) > 1:
                cause = "a survival response cannot be tested jointly with others."
                raise InputError.from_cause(source, cause)
            survival, events = values, 1.0 * values.event
            columns["y"] = [(source, name, values.time), (source, f"{name}: event", events)]
    for *_, cluster in columns["cluster"][:1]:
        columns["given"] = [(a, b, _declare_cluster(v, cluster)) for a, b, v in columns["given"]]
    response, predictor, controls = (_parse_role(columns[role]) for role in ("y", "x", "given"))
    for role, count in zip(columns, map(len, columns.values()), strict=True):
        if role in ("y", "x") and not (count or allow_empty):
            raise InputError.from_cause(role, "it holds no data.")
        if role in DESIGN_KEYWORDS and count > 1:
            raise InputError.from_cause(role, f"it must be one column; got {count}.")
    parts = {k: _parse_column(values, k) for k in DESIGN_KEYWORDS for *_, values in columns[k]}
    n = _validate_alignment([column[1:] for role in columns.values() for column in role])
    return Inputs(response, predictor, controls, Variable(parts), np.arange(n), survival)


def to_pandas(value: Data) -> Data:
    """Convert a polars or Arrow frame or column, and return anything else unchanged."""
    return value.to_pandas() if hasattr(type(value), "to_pandas") else value


def _declare_cluster(values: Data, cluster: Data) -> Data:
    """Make a control that holds the clusters' text labels categorical, so it is no free text."""
    is_text = isinstance(values, pd.Series | np.ndarray) and values.dtype.kind in "OUT"
    if is_text and values.dtype != "category" and np.array_equal(values, cluster):
        return pd.Categorical(values)
    return values


def _iter_role_columns(value: Data, role: str) -> Iterator[tuple[str, str, Data]]:
    """Yield (variable name, column name, values). A dict's keys name its variables."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from ((str(key), *column) for column in _iter_columns({key: item}, role))
    else:
        columns = list(_iter_columns(value, role))
        yield from ((role if len(columns) > 1 else name, name, v) for name, v in columns)


def _iter_columns(value: Data, name: str) -> Iterator[NamedColumn]:
    """Flatten lists, mappings, frames and matrices to named columns and curves."""
    if (value := to_pandas(value)) is None:
        return
    if isinstance(value, Mapping):
        for key, item in value.items():
            item = to_pandas(item)
            unnamed = item.rename(None) if isinstance(item, pd.Series) else item
            yield from _iter_columns(unnamed, str(key))
    elif isinstance(value, pd.DataFrame):
        yield from zip(map(str, value.columns), _split_frame(value), strict=True)
    elif isinstance(value, pd.Series):
        yield name if value.name is None else str(value.name), value
    elif isinstance(value, Curves | Survival | pd.Index | pd.api.extensions.ExtensionArray):
        yield name, value
    elif isinstance(value, list | tuple):
        if not value or (hasattr(value[0], "__len__") and not isinstance(value[0], str)):
            for index, item in enumerate(value):
                yield from _iter_columns(item, f"{name}[{index}]" if len(value) > 1 else name)
        else:
            yield name, pd.Series(value).array
    elif np.ma.is_masked(value):
        raise InputError.from_cause(name, "it has masked values. Pass complete rows only.")
    elif (array := np.asarray(value)).ndim == 1:
        yield name, array
    elif array.ndim == 2:
        for index, values in enumerate(array.T):
            yield f"{name}[:, {index}]" if array.shape[1] > 1 else name, values
    else:
        raise InputError.from_cause(
            name,
            "it must be an array of one or two dimensions, a Series, a DataFrame, Curves or"
            f" a list of these; got {type(value).__name__} of shape {array.shape}.",
        )


def _split_frame(frame: pd.DataFrame) -> list[Data]:
    """A Series is slow to create, so in a float frame only the first column carries the index."""
    if frame.shape[1] > 2 and all(dtype == np.dtype(float) for dtype in frame.dtypes):
        return [next(iter(frame.items()))[1], *frame.to_numpy().T[1:]]
    return [column for _, column in frame.items()]


def _parse_role(columns: list[tuple[str, str, Data]]) -> Variable:
    variable = Variable()
    for source, name, values in columns:
        while name in variable.parts:
            name += "'"
        try:
            part = _parse_column(values, name)
            if isinstance(part, Category) and not isinstance(values.dtype, pd.CategoricalDtype):
                remedy = "convert it to numbers or dates, or pass it as a pandas categorical"
                if cause := describe_free_text(len(part.levels), len(part), remedy):
                    raise InputError.from_cause(name, cause)
        except InputError as error:
            error.variable = source
            raise
        variable.parts[name], variable.sources[name] = part, source
    return variable


def _parse_column(values: Data, name: str) -> Part:
    if isinstance(values, Survival):
        raise InputError.from_cause(name, "it is a survival time, which is only for a response.")
    if isinstance(values, Curves):
        _validate_complete(np.asarray(~np.isfinite(values.values).all(axis=1)), name)
        return values
    if (kind := values.dtype.kind) in "cV":
        raise InputError.from_cause(name, f"it has type {values.dtype}. Pass real numbers.")
    if kind not in "iuf" or not isinstance(values.dtype, np.dtype):
        _validate_complete(np.asarray(pd.isna(values)), name)
    if kind in "OmM" and not isinstance(values.dtype, pd.CategoricalDtype | pd.StringDtype):
        inferred = pd.api.types.infer_dtype(np.asarray(values))
        if inferred in TIME_TYPES:
            return _to_days(values, inferred)
        if inferred.startswith("mixed") and inferred not in NUMBER_TYPES:
            raise InputError.from_cause(name, "it mixes types. Pass all numbers or all text.")
        kind = "f" if inferred in NUMBER_TYPES else kind
    if kind not in "iuf":
        return Category.from_values(values)
    array = values.to_numpy() if isinstance(values, pd.Series) else values
    numbers = np.ascontiguousarray(array, float)
    _validate_complete(~np.isfinite(numbers), name)
    return numbers


def _to_days(values: Data, inferred: str) -> Floats:
    """Convert dates and periods to days since 1970, and durations and clock times to days."""
    array = np.asarray(values)
    if inferred == "period":
        array = np.asarray(pd.PeriodIndex(array).start_time)
    if inferred == "time" or inferred.startswith("timedelta"):
        durations = pd.to_timedelta(array.astype(str) if inferred == "time" else array)
    else:
        durations = pd.to_datetime(array, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return np.asarray(durations / pd.Timedelta(days=1), float)


def _validate_complete(missing_mask: Mask, name: str) -> None:
    cause = "it is missing, NaN or infinite in {count} of the rows. Pass complete rows only."
    if name == "weights":
        cause = (
            "the weight is missing in {count} of the otherwise complete rows. Fill it in, or leave"
            " those rows out with `where` and `min: 0` on the weights."
        )
    reject_rows(missing_mask, name, cause)


def _validate_alignment(columns: list[NamedColumn]) -> int:
    """Return the row count. Rows are matched by position, so contradicting labels are an error."""
    first, length = (columns[0][0], len(columns[0][1])) if columns else ("", 0)
    indexed: list[tuple[str, pd.Index, bool]] = []
    for name, values in columns:
        if len(values) != length:
            cause = f"Unequal lengths: {first} has {length} rows, but {name} has {len(values)}."
            raise InputError(cause)
        if isinstance(values, pd.Series):
            labels, are_ids = values.index, False
        elif isinstance(values, Curves) and values.ids is not None:
            labels, are_ids = pd.Index(values.ids), True
        else:
            continue
        if any(labels.equals(index) and are_ids <= were_ids for _, index, were_ids in indexed):
            continue
        for other, index, were_ids in indexed:
            if not labels.equals(index) and ((are_ids and were_ids) or labels.isin(index).all()):
                raise InputError(
                    f"{other} and {name} list different subjects, or the same in another order."
                    " Rows are matched by position: align them first."
                )
        indexed.append((name, labels, are_ids))
    return length
