"""Loading of a table's columns as one value, vector or curve per subject."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from givenz.arrays import Floats, Ints
from givenz.curves.recovery import GRID_POINTS, MIN_REPEATED, Recovery
from givenz.curves.sampled import Curves
from givenz.dataset.limits import describe_free_text
from givenz.dataset.survival import Survival
from givenz.errors import InputError
from givenz.io.columns.column import CATEGORY_REMEDY, Column
from givenz.io.design import read_design, read_events, read_follow_up
from givenz.io.names import format_names, format_suggestion, normalize_name
from givenz.io.rows.groups import is_varying_within
from givenz.io.specs import ColumnSpec, DesignKey, Kind, Presentation
from givenz.io.table import Table

# A hyphen after a letter, as in week-2, joins words and is no minus sign.
NUMBER_IN_NAME = re.compile(r"(?:(?<![^\W_])-)?\d+(?:[.,]\d+)?")
HOURS_PER_UNIT = {
    "ms|milliseconds?": 1 / 3_600_000,
    "s|secs?|seconds?": 1 / 3_600,
    "mins?|minutes?": 1 / 60,
    "h|hrs?|hours?": 1,
    "d|days?": 24,
    "weeks?": 7 * 24,
    "months?": 365.25 * 24 / 12,
    "years?": 365.25 * 24,
}


@dataclass(frozen=True)
class Measurements:
    """A curve's visits; `subjects` are positions among the table's subjects."""

    subjects: Ints
    times: Floats
    values: Floats


# An array for a scalar, a Series for a category, and a DataFrame for a vector.
type Values = Floats | pd.Series[str] | pd.DataFrame | Survival | Curves
type LoadedValues = tuple[Kind, Ints, Values | Measurements]


@dataclass(frozen=True)
class LoadedVariable:
    """`values` belong to the subjects at the increasing `observed_indices` of `table`.

    A curve's values are Measurements until it is recovered, and then Curves.
    error_message: why no test can use the variable. It quotes no values, so a report may show it.
    """

    kind: Kind
    table: str
    subjects: pd.Index[str] | pd.RangeIndex
    observed_indices: Ints
    values: Values | Measurements
    error_message: str | None = None
    recovery: Recovery | None = None
    presentation: Presentation = field(default_factory=Presentation)
    role: DesignKey | None = None

    @property
    def measurements(self) -> Measurements:
        assert isinstance(self.values, Measurements)
        return self.values

    @property
    def numbers(self) -> Floats:
        """A scalar's values."""
        assert isinstance(self.values, np.ndarray)
        return self.values

    @property
    def labels(self) -> pd.Categorical:
        """A category's values."""
        assert isinstance(self.values, pd.Series)
        return pd.Categorical(self.values.array)

    @cached_property
    def width(self) -> int:
        """The numbers per subject. A curve with gaps may get more when it is recovered."""
        if not isinstance(self.values, Measurements):
            return self.values.shape[1] if isinstance(self.values, pd.DataFrame) else 1
        points = len(np.unique(self.values.times))
        is_complete = len(self.values.times) == points * len(self.observed_indices)
        return points if is_complete else min(points, GRID_POINTS)

    def take(self, rows: Ints) -> Values:
        """Return the values at the indices `rows`, without unused levels."""
        assert not isinstance(self.values, Measurements)
        if isinstance(self.values, Curves | Survival):
            return self.values.take(rows)
        if isinstance(self.values, np.ndarray):
            return self.numbers[rows]
        if self.kind == "category":
            return pd.Series(self.labels[rows].remove_unused_categories())
        return self.values.take(rows).reset_index(drop=True)


@dataclass(frozen=True)
class ColumnBlock:
    """Many scalars of one table. stored: their `values`, in as few bytes as hold them exactly."""

    table: str
    subjects: pd.Index[str] | pd.RangeIndex
    names: list[str]
    sources: list[str]
    presentations: list[Presentation]
    stored: Floats

    @staticmethod
    def from_variables(variables: Mapping[str, LoadedVariable], sources: list[str]) -> ColumnBlock:
        """Stack scalar `variables`. `sources` are their columns, as the file spells them."""
        first = next(iter(variables.values()))
        values = np.full((len(variables), len(first.subjects)), np.nan)
        for row, variable in zip(values, variables.values(), strict=True):
            row[variable.observed_indices] = variable.numbers
        presentation = [variable.presentation for variable in variables.values()]
        with np.errstate(over="ignore", under="ignore"):
            for dtype in (np.float32, np.float16):
                if not np.array_equal(narrow := values.astype(dtype), values, equal_nan=True):
                    break
                values = narrow
        return ColumnBlock(
            first.table, first.subjects, list(variables), sources, presentation, values
        )

    @cached_property
    def values(self) -> Floats:
        """Shape (columns, subjects), NaN where missing."""
        return self.stored.astype(float, copy=False)

    def get_variable(self, name: str) -> LoadedVariable:
        row, presentation = self.values[index := self.names.index(name)], self.presentations[index]
        observed = np.flatnonzero(~np.isnan(row))
        return LoadedVariable(
            "scalar", self.table, self.subjects, observed, row[observed], presentation=presentation
        )


def load_variable(table: Table, source: ColumnSpec) -> LoadedVariable:
    """Load the variable that `source` specifies."""
    _validate_shape(table, source)
    if source.presentation.logged and _has_two_values(table, source):
        # Two values are treated as two levels, which keep their original names.
        source = replace(source, presentation=replace(source.presentation, logged=False))
    if source.kind == "survival":
        kind, observed, values = _load_survival(table, source)
    elif len(source.columns) > 1:
        kind, observed, values = _load_columns(table, source)
    else:
        kind, observed, values = _load_column(table, source)
    error_message = None
    if isinstance(values, Measurements):
        error_message = _diagnose_curve(values)
    elif (
        isinstance(values, pd.Series) and source.kind is None and source.columns[0] != table.cluster
    ):
        error_message = describe_free_text(values.nunique(), len(values), CATEGORY_REMEDY)
    presentation = _build_presentation(table, source, kind)
    fields = (kind, source.table, table.subjects, observed, values, error_message)
    return LoadedVariable(*fields, presentation=presentation, role=source.role)


def parse_grid(names: tuple[str, ...]) -> Floats | None:
    """Return the one number that differs between `names`, as 2 and 10 for t2 and t10, or None."""
    # Names that differ in their words, as day7 and week2 do, may count in different units.
    if len({normalize_name(NUMBER_IN_NAME.sub("#", name)).replace(" ", "") for name in names}) > 1:
        return None
    numbers = [NUMBER_IN_NAME.findall(name.replace(",", ".")) for name in names]
    # A set, since a name may hold its number twice, as "2012 [YR2012]" does.
    varying = {tuple(index) for index in np.array(numbers, float).T if len(set(index)) > 1}
    if len(varying) != 1 or len(set(grid := varying.pop())) < len(names):
        return None
    return np.array(grid)


def _validate_shape(table: Table, source: ColumnSpec) -> None:
    for name in source.columns:
        if name in (table.id, table.count) and source.role != "cluster":
            key = "id" if name == table.id else "count"
            raise table.build_error(
                name, f"this is the table's `{key}`, so it cannot be a variable."
            )
    if source.at and table.times is None:
        raise InputError(f"`at` needs a table with `time`, and {source.table!r} has none.")
    is_multicolumn = len(source.columns) > 1
    if is_multicolumn and source.kind in ("scalar", "category"):
        raise InputError(f"a {source.kind} is one column, not {format_names(source.columns)}.")
    if source.grid and not (is_multicolumn and source.kind == "curve"):
        raise InputError("`grid` is only for a curve whose points are columns.")


def _has_two_values(table: Table, source: ColumnSpec) -> bool:
    name, *others = source.columns
    return not others and len(np.unique(table.get_numbers(name, source.coding).present)) == 2


def _build_presentation(table: Table, source: ColumnSpec, kind: Kind) -> Presentation:
    """Add the file's label and unit, and resolve the reference to a level's name."""
    name, declared = source.columns[0], source.presentation
    if declared.per and kind != "scalar":
        raise table.build_error(name, f"`per` is for a scalar, but this is a {kind}.")
    if source.kind == "survival":
        unit = declared.unit or table.metadata.units.get(name)
        events = read_events(table, source.columns[1], source).levels
        return replace(declared, unit=unit, event_values=events)
    if source.role or len(source.columns) > 1:
        units = {table.metadata.units.get(column) for column in source.columns}
        return replace(declared, unit=declared.unit or units.pop()) if len(units) == 1 else declared
    column, reference = _read_column(table, name, source), declared.reference
    if reference is not None:
        level_indices = column.values[table.match_values(name, [reference], source.coding) >= 0]
        if np.isnan(level_indices).all():
            hint = format_suggestion(reference, column.levels)
            raise table.build_error(name, f"no row has the `reference` {reference!r}. {hint}")
        reference = column.levels[int(np.nanmin(level_indices))]
    level_order = column.levels if column.has_order and not _is_ordinal(table, source) else ()
    label = table.metadata.variable_labels.get(name)
    if not (label or reference or level_order or column.unit or column.type == "date"):
        return declared
    return replace(
        declared,
        label=declared.label or label,
        unit=declared.unit or column.unit or ("days" if column.type == "date" else None),
        reference=reference,
        level_order=level_order,
        is_date=column.type == "date",
    )


def _is_ordinal(table: Table, source: ColumnSpec) -> bool:
    """Return whether `levels`, or an ordered categorical with every value, orders a category."""
    name = source.columns[0]
    if source.levels or name not in table.metadata.ordinal_columns or name == table.cluster:
        return bool(source.levels)
    is_unranked = table.match_values(name, table.metadata.categories[name], source.coding) < 0
    return bool(np.isnan(_read_column(table, name, source).values[is_unranked]).all())


def _convert_duration(table: Table, name: str, column: Column, source: ColumnSpec) -> Column:
    """Convert a typed duration from hours to the variable's `unit`, if it declares one."""
    unit = source.presentation.unit
    if unit is None or table.metadata.units.get(name) != "hours":
        return column
    for pattern, hours in HOURS_PER_UNIT.items():
        if re.fullmatch(pattern, normalize_name(unit)):
            return replace(column, values=column.values / hours)
    raise table.build_error(
        name,
        f"it holds durations, so its `unit` cannot be {unit!r}. Use seconds, minutes, hours, days,"
        " weeks, months or years.",
    )


def _diagnose_curve(visits: Measurements) -> str | None:
    is_new = (np.diff(visits.subjects, prepend=-1) > 0) | (np.diff(visits.times, prepend=0) != 0)
    time_counts = np.unique(visits.subjects[is_new], return_counts=True)[1]
    if (repeated := int((time_counts > 1).sum())) < MIN_REPEATED:
        return (
            f"a curve needs {MIN_REPEATED} or more subjects with values at two or more times, and"
            f" this has {repeated}. For one value per subject, declare it under `variables` with"
            " `at: first` or `at: last`."
        )
    if np.ptp(visits.values) == 0 and time_counts.min() < len(np.unique(visits.times)):
        return "it has the same value in every row, so there is no curve to recover."
    return None


def _load_column(table: Table, source: ColumnSpec) -> LoadedValues:
    name = source.columns[0]
    column = _read_column(table, name, source)
    is_category = column.type == "text"
    if source.kind == "curve" and (table.times is None or source.at):
        raise table.build_error(
            name, "a curve needs several columns, or a table's `time` and no `at`."
        )
    if table.times is not None and not source.at:
        may_be_curve = not (source.kind or is_category or np.isin(column.present, (0, 1)).all())
        if source.kind == "curve" or (may_be_curve and _is_time_varying(table, column)):
            rows = np.flatnonzero(~np.isnan(column.values + table.times))
            return _build_curve(table.subject_of_row[rows], table.times[rows], column.values[rows])
    values = _reduce_to_subjects(table, name, column, source)
    observed = np.flatnonzero(~np.isnan(values))
    if not is_category:
        return "scalar", observed, values[observed]
    levels = pd.CategoricalDtype(pd.Index(column.levels), ordered=_is_ordinal(table, source))
    labels = pd.Categorical.from_codes(values[observed].astype(int), dtype=levels)
    return "category", observed, pd.Series(labels)


def _load_columns(table: Table, source: ColumnSpec) -> LoadedValues:
    columns = [
        _reduce_to_subjects(table, name, _read_column(table, name, source), source)
        for name in source.columns
    ]
    values = np.column_stack(columns)
    if source.kind != "curve":
        observed = np.flatnonzero(~np.isnan(values).any(axis=1))
        return "vector", observed, pd.DataFrame(values[observed], columns=list(source.columns))
    grid = np.array(source.grid) if source.grid else parse_grid(source.columns)
    if grid is None or len(set(grid)) != len(columns) or len(grid) != len(columns):
        raise InputError(
            f"the columns {format_names(source.columns)} need one time each. Let their names"
            f" differ by one number only, or give `grid` {len(columns)} different times."
        )
    order = np.argsort(grid)
    subjects, points = np.nonzero(~np.isnan(values[:, order]))
    return _build_curve(subjects, grid[order][points], values[subjects, order[points]])


def _load_survival(table: Table, source: ColumnSpec) -> LoadedValues:
    time, event = source.columns
    follow_up = _convert_duration(table, time, read_follow_up(table, time, source), source)
    times = _reduce_to_subjects(table, time, follow_up, source)
    events = _reduce_to_subjects(table, event, read_events(table, event, source), source)
    observed = np.flatnonzero(~np.isnan(times + events))
    return "survival", observed, Survival(times[observed], events[observed])


def _build_curve(subjects: Ints, times: Floats, values: Floats) -> LoadedValues:
    order = np.lexsort((values, times, subjects))
    return "curve", np.unique(subjects), Measurements(subjects[order], times[order], values[order])


def _read_column(table: Table, name: str, source: ColumnSpec) -> Column:
    presentation = source.presentation
    if source.role:
        return _convert_duration(table, name, read_design(table, name, source), source)
    if source.levels:
        return table.get_ordinal(name, source.levels, source.coding)
    if source.kind == "category" or not (
        source.kind or presentation.logged or len(source.columns) > 1
    ):
        if name != table.cluster:
            column = table.get_column(name, source.coding, as_labels=source.kind == "category")
            return _convert_duration(table, name, column, source) if column.unit else column
        # A cluster's name may be a subject's id, so it is replaced.
        column = table.get_column(name, source.coding, as_labels=True)
        return Column(
            "text", column.values, tuple(f"group {i + 1}" for i in range(len(column.levels)))
        )
    column = _convert_duration(table, name, table.get_numbers(name, source.coding), source)
    if presentation.is_count:
        invalid = (column.values < 0) | (column.values % 1 > 0)
        table.validate_rows(name, invalid, "but a count is a whole number, 0 or more.")
    if not presentation.logged:
        return column
    if column.type == "date":
        raise table.build_error(name, "`transform: log` is not for dates.")
    cause = "which has no logarithm. Correct it, list it under `missing`, or remove `transform`."
    table.validate_rows(name, column.values <= 0, cause)
    return replace(column, values=np.log(column.values))


def _is_time_varying(table: Table, column: Column) -> bool:
    """Return whether `column` varies between visits, or else between untimed rows."""
    assert table.times is not None
    at_visits = np.where(np.isnan(table.times), np.nan, column.values)
    values = column.values if np.isnan(at_visits).all() else at_visits
    return is_varying_within(values, table.subject_of_row)


def _reduce_to_subjects(table: Table, name: str, column: Column, source: ColumnSpec) -> Floats:
    """Return each subject's value: its only one, or that of its first or last observed visit."""
    if table.times is not None and source.at is None and _is_time_varying(table, column):
        if source.role in table.design:
            cause = f"it varies within a subject, but with `time`, `{source.role}` is per subject."
            raise table.build_error(name, cause)
        remedy = "`at: first` or `at: last`"
        if column.type != "text" and len(source.columns) == 1 and not source.role:
            remedy += ", or set `kind: curve`"
        cause = "it varies within a subject. Under `variables`, say which visit to take with"
        raise table.build_error(name, f"{cause} {remedy}.")
    return table.reduce_to_subjects(column.values, last=source.at == "last")
