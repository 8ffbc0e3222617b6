"""Validating a config against its tables, and expanding its tests into single hypotheses."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from givenz.analysis.config import TABLE_METHODS, Config, ConfigError, TestSpec
from givenz.analysis.validation import validate_data, validate_exposure, validate_keys
from givenz.analysis.variables import Variables
from givenz.errors import GivenzError, InputError
from givenz.io.join import CompleteCases, find_complete_cases
from givenz.io.names import format_names, normalize_name
from givenz.io.resolve import Resolver
from givenz.io.specs import ColumnSpec, DesignKey, Visit
from givenz.io.table import Table
from givenz.io.variables import LoadedVariable, load_variable

type ColumnSpecs = dict[str, ColumnSpec]
type Design = dict[DesignKey, ColumnSpec]


@dataclass(frozen=True)
class PlannedHypothesis:
    """Does the predictor add to the response, given the controls?

    design: by the engine's keyword, the columns that say how the rows were sampled.
    cases: the subjects that have all of `specs` and `design_specs`, under those names.
    reason: why a screen's candidate cannot be tested, if validation alone shows that.
    """

    test: str
    response: ColumnSpecs
    predictor: ColumnSpecs
    given: ColumnSpecs
    design: Design
    cases: CompleteCases
    is_table: bool
    reason: str | None = None

    @property
    def specs(self) -> ColumnSpecs:
        return self.response | self.predictor | self.given

    @property
    def design_specs(self) -> ColumnSpecs:
        """The design, under names that no variable has. Each spec's `role` is its keyword."""
        return _name_design(self.design)


class ConfigValidator:
    """Loads all that a config names, and goes on past each problem so as to list them all.

    load_table: returns the table of a name. problems: those that are already known.
    """

    def __init__(
        self, config: Config, load_table: Callable[[str], Table | None], problems: list[str]
    ) -> None:
        self.config, self.problems = config, list(problems)
        self.tables: dict[str, Table] = {}
        self.variables: dict[ColumnSpec, LoadedVariable] = {}
        self.declared: ColumnSpecs = {}
        self.hypotheses: list[PlannedHypothesis] = []
        for name in config.tables:
            with self._record_problems(""):
                if table := load_table(name):
                    self.tables[name] = table
        # A name that is not found may well be in a table that could not be read.
        self._has_all_tables = len(self.tables) == len(config.tables)
        self._resolver = Resolver(self.tables, config.variables)
        for name in config.variables:
            with self._record_problems(f"variables.{name}: ", self._has_all_tables):
                self.declared[name] = self._resolver.resolve_declared(name)
                self._try_load({name: self.declared[name]}, f"variables.{name}: ")
        for name, test in config.tests.items():
            if roles := self._resolve_roles(test, f"tests.{name}: "):
                with self._record_problems(f"tests.{name}: "):
                    self._expand_hypotheses(name, *roles)

    def raise_problems(self) -> None:
        if self.problems:
            raise ConfigError(self.problems)

    @contextmanager
    def _record_problems(self, prefix: str, is_certain: bool = True) -> Iterator[None]:
        try:
            yield
        except GivenzError as error:
            if is_certain and not any(problem.endswith(str(error)) for problem in self.problems):
                self.problems.append(f"{prefix}{error}")

    def _load(self, specs: ColumnSpecs) -> Variables:
        for spec in specs.values():
            if spec not in self.variables:
                self.variables[spec] = load_variable(self.tables[spec.table], spec)
        return {name: self.variables[spec] for name, spec in specs.items()}

    def _try_load(self, specs: ColumnSpecs, prefix: str) -> bool:
        for name, spec in specs.items():
            with self._record_problems(prefix):
                self._load({name: spec})
        return all(spec in self.variables for spec in specs.values())

    def _resolve_roles(self, test: TestSpec, prefix: str) -> list[ColumnSpecs] | None:
        """Return the response, the exposure, the controls and the predictors, if all load."""
        roles: list[ColumnSpecs] = []
        is_complete = True
        exposure = (test.exposure,) if test.exposure else ()
        for names in (test.response, exposure, test.given, test.predictor or test.each):
            earlier = {name: spec for role in roles for name, spec in role.items()}
            first_table = next((spec.table for spec in earlier.values()), None)
            roles.append({})
            for name in names:
                specs = {}
                with self._record_problems(prefix, self._has_all_tables):
                    specs = self._resolver.resolve(name, first_table)
                if len(specs) > 1:
                    # A pattern matches no survival time, nor what has another role in the test.
                    used = _list_columns(earlier)
                    specs = {
                        key: spec
                        for key, spec in specs.items()
                        if spec.kind != "survival" and not _list_columns({key: spec}) & used
                    }
                    if not specs:
                        self.problems.append(f"{prefix}all that matches {name!r} is in use.")
                if names is exposure:
                    specs = {
                        k: replace(s, kind="scalar", role="exposure") for k, s in specs.items()
                    }
                is_complete &= bool(specs) and self._try_load(specs, prefix)
                roles[-1] |= specs
        return roles if is_complete else None

    def _expand_hypotheses(
        self,
        name: str,
        response: ColumnSpecs,
        exposure: ColumnSpecs,
        given: ColumnSpecs,
        predictors: ColumnSpecs,
    ) -> None:
        test = self.config.tests[name]
        validate_keys(test, self._load(response), self._load(predictors))
        validate_exposure(self._load(response), self._load(exposure))

        def plan(predictor: ColumnSpecs) -> PlannedHypothesis:
            design = self._collect_design(response | predictor | given, exposure)
            return self._plan_hypothesis(name, response, predictor, given, design)

        if not test.each:
            self.hypotheses.append(plan(predictors))
            return
        # One sparse or constant candidate must not stop a screen, but what they share must.
        plan({})
        used = _list_columns(response | given | exposure)
        validated: dict[tuple[str, bytes] | None, PlannedHypothesis] = {}
        for candidate, spec in predictors.items():
            key = self._compute_rows_key(spec, used)
            if key in validated and (same := self._try_reuse(validated[key], candidate, spec)):
                self.hypotheses.append(same)
                continue
            with self._record_problems(f"tests.{name}: "):
                self.hypotheses.append(hypothesis := plan({candidate: spec}))
                if key and not hypothesis.reason:
                    validated[key] = hypothesis

    def _compute_rows_key(
        self, spec: ColumnSpec, used: set[tuple[str, str]]
    ) -> tuple[str, bytes] | None:
        """Return the table and the observed subjects of a scalar whose column has no other role."""
        variable, column = self.variables[spec], spec.columns[0]
        is_design = column in self.tables[spec.table].design.values()
        if variable.kind != "scalar" or (spec.table, column) in used or is_design:
            return None
        return spec.table, variable.observed_indices.tobytes()

    def _try_reuse(
        self, other: PlannedHypothesis, name: str, spec: ColumnSpec
    ) -> PlannedHypothesis | None:
        """A scalar with the same subjects as a valid one is valid too, unless it is constant."""
        (other_name,) = other.predictor
        values = self.variables[spec].numbers[other.cases.rows[other_name]]
        if values.min() == values.max():
            return None
        cases = other.cases.rename_variable(other_name, name)
        return replace(other, predictor={name: spec}, cases=cases)

    def _collect_design(self, specs: ColumnSpecs, exposure: ColumnSpecs) -> Design:
        """Combine what the tables of these variables declare with the test's exposure."""
        design: Design = {spec.role: spec for spec in exposure.values() if spec.role}
        for table in dict.fromkeys(spec.table for spec in (specs | exposure).values()):
            for key, column in self.tables[table].design.items():
                first = design.setdefault(key, ColumnSpec(table, (column,), "scalar", role=key))
                if normalize_name(first.columns[0]) != normalize_name(column):
                    raise InputError(
                        f"the tables {format_names([first.table, table])} set `{key}` to different"
                        " columns. A test can have only one."
                    )
        return design

    def _plan_hypothesis(
        self,
        name: str,
        response: ColumnSpecs,
        predictor: ColumnSpecs,
        given: ColumnSpecs,
        design: Design,
    ) -> PlannedHypothesis:
        test, specs = self.config.tests[name], response | predictor | given | _name_design(design)
        if _locate_values(response) & _locate_values(predictor | given):
            raise InputError("the response cannot also be the predictor or a control.")
        if _locate_values(response | predictor) & _locate_values(specs, "cluster"):
            raise InputError("the `cluster` can be a control, but not the response or predictor.")
        tables = list(dict.fromkeys(spec.table for spec in specs.values()))
        if not all(self._resolver.can_join(tables[0], table) for table in tables):
            raise InputError(
                f"the tables {format_names(tables)} can be joined only if each has an `id`, with"
                " one row per subject or a `time`."
            )
        variables = self._load(specs)
        cases = find_complete_cases(variables)
        is_table = [variables[key].kind for key in (*response, *predictor)] == ["category"] * 2
        hypothesis = PlannedHypothesis(name, response, predictor, given, design, cases, is_table)
        try:
            validate_data(variables, cases, response, predictor, given)
        except GivenzError as error:
            if test.each and predictor:
                return replace(hypothesis, reason=error.cause[0].upper() + error.cause[1:])
            raise self._locate_error(error, hypothesis) from None
        for method in test.methods:
            if method.method in TABLE_METHODS and predictor and not is_table:
                raise InputError(
                    f"{method.method} needs one category as response and one as predictor."
                    " Declare numeric codes under `variables` with `kind: category`."
                )
        return hypothesis

    def _locate_error(self, error: GivenzError, hypothesis: PlannedHypothesis) -> InputError:
        """Add the file and column at fault, or else how the rows were lost."""
        specs = hypothesis.specs | hypothesis.design_specs
        by_name = {str(key): spec for key, spec in hypothesis.design.items()} | specs
        if spec := by_name.get(error.variable or ""):
            column = spec.columns[-1 if spec.kind == "survival" else 0]
            return self.tables[spec.table].build_error(column, error.cause)
        message = f"{error.cause[:-1]}{hypothesis.cases.losses}."
        # A failed join mostly comes from 7 against 007 or P7.
        first_ids = {
            variable.table: variable.subjects[0] for variable in self._load(specs).values()
        }
        if len(first_ids) > 1:
            examples = ", ".join(f"{subject!r} in {table}" for table, subject in first_ids.items())
            message += f" Ids are matched as text, and look like {examples}."
        return InputError(message)


def _name_design(design: Design) -> ColumnSpecs:
    return {f"{spec.columns[0]} (the {key})": spec for key, spec in design.items()}


def _list_columns(specs: ColumnSpecs) -> set[tuple[str, str]]:
    return {(spec.table, column) for spec in specs.values() for column in spec.columns}


def _locate_values(
    specs: ColumnSpecs, role: DesignKey | None = None
) -> set[tuple[str, tuple[str, ...], Visit | None]]:
    """Return where the values are, however they are read. A survival time has two locations."""
    return {
        (spec.table, columns, spec.at)
        for spec in specs.values()
        if spec.role == role
        for columns in (zip(spec.columns) if spec.kind == "survival" else [spec.columns])
    }
