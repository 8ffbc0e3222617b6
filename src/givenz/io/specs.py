"""The config models for tables and variables."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainSerializer,
    Tag,
    field_validator,
    model_validator,
)

from givenz.io.names import normalize_name

type Kind = Literal["scalar", "vector", "curve", "category", "survival"]
type Visit = Literal["first", "last"]
type RecoveryMethod = Literal["likelihood", "pace"]
# The engine's keywords for the sampling design.
type DesignKey = Literal["cluster", "sampling_strata", "order", "weights", "exposure"]

ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])
type Names = Annotated[tuple[str, ...], ONE_OR_MANY]


class Spec(BaseModel):
    """A block of the config."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Range(Spec):
    """Inclusive limits: numbers, or dates in ISO form."""

    min: str | None = None
    max: str | None = None

    @model_validator(mode="after")
    def _validate_limits(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both")
        return self


type Condition = Annotated[
    Annotated[Range, Tag("range")] | Annotated[Names, Field(min_length=1), Tag("values")],
    Discriminator(lambda value: "range" if isinstance(value, dict | Range) else "values"),
]


def _to_pairs(where: object) -> object:
    if not isinstance(where, dict):
        raise ValueError("expected columns with values, as in {arm: [A, B], age: {min: 18}}")
    for name, condition in where.items():
        if not condition or (isinstance(condition, list) and not all(condition)):
            raise ValueError(
                f"{name!r} has an empty value. List the values to keep, or give `min` or `max`;"
                " either drops the rows where it is missing. To keep every row, remove it"
            )
    return tuple(where.items())


def _to_mapping(where: tuple[tuple[str, Condition], ...]) -> dict[str, object]:
    return {k: v.model_dump(exclude_none=True) if isinstance(v, Range) else [*v] for k, v in where}


# A mapping in the config, and pairs here, so that a spec can be hashed.
type Conditions = Annotated[
    tuple[tuple[str, Condition], ...], BeforeValidator(_to_pairs), PlainSerializer(_to_mapping)
]


def _to_text_pairs(mapping: object) -> object:
    if not isinstance(mapping, dict):
        raise ValueError("expected values with what each becomes, as in {88: 0} or {1: active}")
    for key, value in mapping.items():
        if value in (None, ""):
            raise ValueError(f"{key!r} has an empty value. To drop it, list it under `missing`")
    return tuple(mapping.items())


type Pairs = tuple[tuple[str, str], ...]
type TextMapping = Annotated[
    Pairs,
    BeforeValidator(_to_text_pairs, json_schema_input_type=dict[str, str]),
    PlainSerializer(lambda pairs: dict(pairs)),
]


class TableSpec(Spec):
    path: str
    id: str | None = None
    time: str | None = None
    time_from: Literal["zero", "first_visit"] = "zero"
    levels: Names = ()
    count: str | None = None
    cluster: str | None = None
    sampling_strata: str | None = None
    order: str | None = None
    weights: str | None = None
    where: Conditions = ()
    independent_rows: bool = False
    ignore_file_weights: bool = False
    sheet: str | None = None
    header_row: int | None = None
    first_data_row: int | None = None
    separator: Literal[",", ";", "|", "tab", "space"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    date_format: str | None = None
    missing: Names = ()
    not_missing: Names = ()
    match_case: bool = False

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError, ValueError:
            raise ValueError("`encoding` needs a name such as utf-8 or windows-1252") from None
        return name

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        if self.time and not self.id:
            raise ValueError("`time` needs `id`, to tell whose visits the rows are")
        if self.time_from == "first_visit" and not self.time:
            raise ValueError("`time_from` needs `time`")
        if self.levels and not self.time:
            raise ValueError("a table's `levels` name its visits, so they need `time`")
        for key in ("id", "order", "weights"):
            if self.count and getattr(self, key):
                raise ValueError(
                    f"a row with a `count` stands for several subjects, so it has no `{key}`"
                )
        if self.order and self.time:
            raise ValueError(
                "`order` with `time` is not supported. For a series of rows per subject, use"
                " `order` with `cluster`"
            )
        _validate_levels(self.levels)
        return self

    def file(self, directory: Path) -> Path:
        return directory / Path(self.path).expanduser()


# The keys of a variable that are only for some kinds. Without a `kind`, the first is implied.
KINDS_OF_KEY = {
    "time": ("survival",),
    "event": ("survival",),
    "censored": ("survival",),
    "levels": ("category", "survival"),
    "labels": ("category", "survival"),
    "reference": ("category",),
    "per": (None, "scalar", "count"),
    "transform": (None, "scalar", "vector", "curve"),
}


class VariableSpec(Spec):
    table: str | None = None
    column: str | None = None
    columns: Names = ()
    kind: Kind | Literal["count"] | None = None
    at: Visit | None = None
    grid: tuple[float, ...] | None = None
    recovery: RecoveryMethod | None = None
    missing: Names = ()
    recode: TextMapping = ()
    labels: TextMapping = ()
    levels: Names = ()
    reference: str | None = None
    time: str | None = None
    event: str | None = None
    censored: Names = ()
    transform: Literal["log"] | None = None
    label: str | None = None
    unit: str | None = None
    per: float | None = Field(None, gt=0)

    @property
    def implied_kind(self) -> Kind | Literal["count"] | None:
        if self.kind is None and (self.time or self.event):
            return "survival"
        return self.kind or ("category" if self.levels or self.labels or self.reference else None)

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        kind = self.implied_kind
        for key, kinds in KINDS_OF_KEY.items():
            if getattr(self, key) and kind not in kinds:
                raise ValueError(f"`{key}` is only for `kind: {' or '.join(filter(None, kinds))}`")
        if self.transform and self.per is not None and self.per <= 1:
            raise ValueError("with `transform: log`, `per` is a factor above 1, such as 2 or 10")
        if kind == "survival" and (self.column or self.columns or not (self.time and self.event)):
            raise ValueError("`kind: survival` needs `time` and `event`, in place of `column`")
        if len({normalize_name(label) for _, label in self.labels}) < len(self.labels):
            raise ValueError("`labels` gives two values one name. To merge them, use `recode`")
        _validate_levels(self.levels)
        return self


def _validate_levels(levels: tuple[str, ...]) -> None:
    if len(set(levels)) < len(levels):
        raise ValueError("`levels` lists a value twice")


def is_column_name(entry: str, table: str, column: str) -> bool:
    """Return whether the `entry` of `variables` is named after this column."""
    return normalize_name(entry) in (normalize_name(column), normalize_name(f"{table}.{column}"))


def resolve_where_labels(
    name: str, table: TableSpec, variables: Mapping[str, VariableSpec]
) -> TableSpec:
    """Return the table `name`, with the config's `labels` in `where` replaced by their codes."""
    conditions = []
    for column, condition in table.where:
        codes = {
            normalize_name(label): code
            for entry, spec in variables.items()
            if spec.table in (None, name) and is_column_name(spec.column or entry, name, column)
            for code, label in spec.labels
        }
        if not isinstance(condition, Range):
            condition = tuple(
                value if value in codes.values() else codes.get(normalize_name(value), value)
                for value in condition
            )
        conditions.append((column, condition))
    return table.model_copy(update={"where": tuple(conditions)})


@dataclass(frozen=True)
class Coding:
    """A variable's changes to the cells of its column: first `missing`, then `recode` and `labels`.

    sentinels: further missing codes, which apply only where they lie far from the other values.
    """

    missing: tuple[str, ...] = ()
    recode: Pairs = ()
    labels: Pairs = ()
    sentinels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Presentation:
    """Display attributes of a variable. None of them changes a p-value.

    label: the config's, or else the file's. unit: that of the values before any logarithm.
    per: the step that a slope is stated for. reference: a level, spelled as in the values.
    logged: the values are natural logarithms. is_count: `kind: count` was declared.
    is_date: the values are days since 1970.
    level_order: a category's levels, if the file or `labels` orders them for display only. The
    first that a test's rows have is then the default `reference`.
    event_values: of a survival variable, the statuses that count as the event.
    """

    label: str | None = None
    unit: str | None = None
    per: float | None = None
    reference: str | None = None
    logged: bool = False
    is_count: bool = False
    is_date: bool = False
    level_order: tuple[str, ...] = ()
    event_values: tuple[str, ...] = ()


@dataclass(frozen=True)
class ColumnSpec:
    """The columns of a variable and how to read them, with names spelled as in the file.

    columns: for a survival time, the time and then the event.
    role: set if the variable is part of the design.
    """

    table: str
    columns: tuple[str, ...]
    kind: Kind | None = None
    at: Visit | None = None
    grid: tuple[float, ...] | None = None
    recovery: RecoveryMethod | None = None
    missing: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    censored: tuple[str, ...] = ()
    presentation: Presentation = Presentation()
    role: DesignKey | None = None
    recode: Pairs = ()
    labels: Pairs = ()

    @property
    def coding(self) -> Coding:
        return Coding(self.missing, self.recode, self.labels)

    @classmethod
    def from_variable(cls, table: str, columns: tuple[str, ...], spec: VariableSpec) -> ColumnSpec:
        kind = spec.implied_kind
        logged, is_count = spec.transform == "log", kind == "count"
        return cls(
            table,
            columns,
            "scalar" if kind == "count" else kind,
            spec.at,
            spec.grid,
            spec.recovery,
            spec.missing,
            spec.levels,
            spec.censored,
            Presentation(spec.label, spec.unit, spec.per, spec.reference, logged, is_count),
            recode=spec.recode,
            labels=spec.labels,
        )
