"""An analysis' settings: their keys, their defaults, and messages for invalid ones."""

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema

from givenz.errors import InputError
from givenz.io.names import format_suggestion
from givenz.io.specs import (
    ONE_OR_MANY,
    Names,
    Range,
    RecoveryMethod,
    Spec,
    TableSpec,
    VariableSpec,
    is_column_name,
    resolve_where_labels,
)
from givenz.results.description import Population

METHOD_OPTIONS = {
    "pmdad_published": {"bandwidth", "basis", "basis_size", "exponent"},
    "pmdd_published": set(),
    "kernel_chi2": {"bandwidth"},
    "single_index": {"estimator"},
}
TABLE_METHODS = ("kernel_chi2", "single_index")


class MethodSpec(Spec):
    """A method as published: its name alone, or `method` with options."""

    method: Literal["pmdad_published", "pmdd_published", "kernel_chi2", "single_index"]
    bandwidth: float | None = Field(None, gt=0)
    basis: Literal["spline", "fourier"] | None = None
    basis_size: int | None = Field(None, ge=1)
    exponent: float | None = Field(None, gt=0)
    estimator: Literal["sls", "sml", "ade", "sir"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _parse_name(cls, value: object) -> object:
        return {"method": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _validate_options(self) -> Self:
        if unknown := sorted(self.options.keys() - METHOD_OPTIONS[self.method]):
            raise ValueError(f"{self.method} has no option `{unknown[0]}`")
        return self

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that the config sets for the method."""
        return self.model_dump(exclude={"method"}, exclude_none=True)


class TestSpec(Spec):
    response: Names = Field(min_length=1)
    predictor: Names = ()
    each: Names = ()
    given: Names = ()
    exposure: str | None = None
    randomized: bool = False
    population: Population | None = None
    negligible: float | None = Field(None, gt=0)
    methods: Annotated[tuple[MethodSpec, ...], ONE_OR_MANY] = ()

    @model_validator(mode="after")
    def _validate_predictor(self) -> Self:
        if bool(self.predictor) == bool(self.each):
            raise ValueError("give either `predictor` or `each`")
        return self


class Config(Spec):
    title: str = "Conditional dependence tests"
    alpha: float = Field(0.05, gt=0, lt=1)
    seed: int = Field(0, ge=0)
    resamples: int | None = Field(None, ge=19, le=1_000_000)
    adjust: Literal["holm", "fdr", "none"] = "holm"
    recovery: RecoveryMethod = "likelihood"
    reports: Annotated[str, AfterValidator(os.path.expanduser)] = "reports"
    show_rows: bool = False
    tables: dict[str, TableSpec] = Field(min_length=1)
    variables: dict[str, VariableSpec] = Field(default_factory=dict)
    tests: dict[str, TestSpec] = Field(min_length=1)

    @model_validator(mode="after")
    def _move_visit_levels_to_tables(self) -> Self:
        """A table has to know its named visits before any variable can be read from it."""
        moved = set()
        for entry, variable in self.variables.items():
            for name, table in self.tables.items():
                is_time = table.time and is_column_name(variable.column or entry, name, table.time)
                if (
                    is_time
                    and variable.levels
                    and not variable.at
                    and variable.table in (None, name)
                ):
                    self.tables[name] = table.model_copy(update={"levels": variable.levels})
                    moved.add(entry)
        for entry in moved:
            del self.variables[entry]
        return self

    @model_validator(mode="after")
    def _resolve_where_labels(self) -> Self:
        for name, table in self.tables.items():
            self.tables[name] = resolve_where_labels(name, table, self.variables)
        return self


SECTIONS: dict[str, type[Spec]] = {
    "tables": TableSpec,
    "variables": VariableSpec,
    "tests": TestSpec,
}
# Replacements for those of pydantic's messages that speak of Python's types.
TYPE_MESSAGES = {
    "model_type": "expected keys with values, as in {key: value}",
    "dict_type": "expected keys with values, as in {key: value}",
    "tuple_type": "expected a list, as in [a, b]",
    "too_short": "needs at least one valid entry",
}
# For keys that mean different things in other tools.
KEY_ADVICE = {
    "strata": (
        "For a survey's strata, set the table's `sampling_strata`. To compare rows within strata,"
        " list the column under `given`."
    )
}


class ConfigError(InputError):
    """All problems of a config and its data, each listed once."""

    def __init__(self, problems: list[str]) -> None:
        problems = list(dict.fromkeys(problems))
        lines = [f"{len(problems)} problems:", *(f"  - {text}" for text in problems)]
        super().__init__(problems[0] if len(problems) == 1 else "\n".join(lines))

    def __reduce__(self) -> tuple[type[Self], tuple[list[str]]]:
        return type(self), ([str(self)],)


def parse_config(settings: Mapping[str, object], prefix: str = "") -> tuple[Config, list[str]]:
    """Return the config without its invalid entries, and a message after `prefix` for each.

    Raises ConfigError if nothing usable remains.
    """
    raw = normalize_settings(settings)
    try:
        return Config.model_validate(raw), []
    except ValidationError as error:
        errors = error.errors()
    problems = [prefix + _format_error(details) for details in errors]
    # Going on without the invalid entries lets one run report the data's problems too.
    for details in errors:
        match details["loc"]:
            case ("tests", test, *_):
                raw["tests"].pop(test, None)
            case (key,):
                raw.pop(str(key), None)
    try:
        return Config.model_validate(raw), problems
    except ValidationError:
        raise ConfigError(problems) from None


def normalize_settings(value: object, parent_key: object = None) -> Any:
    """Convert Python values to the form of a config file: mappings, lists and text.

    A key with the value None is as good as absent, unless it names a column or a value.
    """
    if isinstance(value, Mapping):
        return {
            normalize_settings(key): None if item is None else normalize_settings(item, key)
            for key, item in value.items()
            if item is not None or parent_key in ("where", "recode", "labels")
        }
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [normalize_settings(item) for item in value]
    return str(value).lower() if isinstance(value, bool) else str(value)


def build_config_schema() -> dict[str, Any]:
    """Return the JSON schema of a config file, for editors."""
    return Config.model_json_schema(schema_generator=_ConfigSchemaGenerator)


class _ConfigSchemaGenerator(GenerateJsonSchema):
    """Describes the YAML that users write, which validators convert before pydantic sees it."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {"type": ["string", "number", "boolean"]}

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        converted = super().function_before_schema(schema)
        match converted:
            case {"items": {"prefixItems": [_, value]}}:
                return {"type": "object", "additionalProperties": value}
            case {"items": item}:
                if "MethodSpec" in item.get("$ref", ""):
                    item = {"anyOf": [item, {"enum": list(METHOD_OPTIONS)}]}
                return {"anyOf": [converted | {"items": item}, item]}
        return converted


def _format_error(details: ErrorDetails) -> str:
    location = details["loc"]
    if location[:1] == ("tables",) and location[2:3] == ("where",):
        location = location[:3] + location[6:]  # Drops the positions that pydantic adds.
    *parents, key = map(str, location)
    within = ".".join(parents) + ": " if parents else ""
    if details["type"] == "extra_forbidden":
        inner: dict[str, type[Spec]] = {"methods": MethodSpec, "where": Range}
        block = (
            inner[parents[2]] if len(parents) > 2 else SECTIONS[parents[0]] if parents else Config
        )
        advice = KEY_ADVICE.get(key) or format_suggestion(key, block.model_fields)
        return f"{within}unknown key {key!r}. {advice}"
    if details["type"] == "missing":
        return f"{within}`{key}` is missing."
    message = TYPE_MESSAGES.get(details["type"]) or details["msg"].removeprefix("Value error, ")
    actual = f", not {details['input']!r}" if isinstance(details["input"], str) else ""
    return f"{'.'.join([*parents, key])}: {message[0].lower()}{message[1:]}{actual}."
