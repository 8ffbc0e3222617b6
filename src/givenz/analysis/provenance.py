"""What may be published of a table and of a hypothesis, before any test has run."""

from pathlib import PurePath

from pydantic import JsonValue

from givenz.analysis.hypotheses import ConfigValidator, PlannedHypothesis
from givenz.io.join import CompleteCases
from givenz.io.specs import ColumnSpec, Range
from givenz.io.table import Table
from givenz.io.variables import ColumnBlock, LoadedVariable
from givenz.results.base import MIN_CELL_SIZE
from givenz.results.hypotheses import HypothesisSpec, VariableInfo
from givenz.results.runs import DataFile
from givenz.versions import compute_digest


def describe_table(validated: ConfigValidator, name: str, sha256: str) -> DataFile:
    table = validated.tables[name]
    categories = {
        spec.columns[0]
        for spec, variable in validated.variables.items()
        if spec.table == name and variable.kind == "category"
    }
    settings = table.spec.model_dump(mode="json", exclude={"path"}, exclude_defaults=True)
    if table.spec.where:
        settings["where"] |= _mask_conditions(table)
    return DataFile(
        file=PurePath(table.spec.path).name,
        sha256=sha256,
        rows=len(table.rows),
        subjects=len(table.subjects),
        encoding=table.encoding,
        dropped=table.dropped,
        merged_labels={
            column: len(merged)
            for column in sorted(categories)
            if (merged := table.get_column(column, as_labels=True).merged)
        },
        settings=settings,
    )


def _mask_conditions(table: Table) -> dict[str, JsonValue]:
    """Return placeholders for the lists under `where` that name ids or a rare value."""
    masked = dict[str, JsonValue]()
    for key, values in table.spec.where:
        if isinstance(values, Range):
            continue
        name = table.find(key)
        subjects = (set(table.subject_of_row[table.match_values(name, [v]) >= 0]) for v in values)
        if name in table.identifiers or min(map(len, subjects)) < MIN_CELL_SIZE:
            masked[key] = f"{len(values):,} listed, not shown"
    return masked


def describe_time_axis(table: Table, spec: ColumnSpec) -> tuple[str, bool]:
    """Return the name of a curve's time axis, and whether it holds dates."""
    if table.time is None or len(spec.columns) > 1:
        return "position along the curve", False
    is_date = table.get_column(table.time).type == "date"
    if table.spec.time_from == "first_visit":
        return f"{'days' if is_date else table.time} since first visit", False
    return table.time, is_date


def build_spec(validated: ConfigValidator, hypothesis: PlannedHypothesis) -> HypothesisSpec:
    config, specs = validated.config, hypothesis.specs
    test = config.tests[hypothesis.test]
    tables = [config.tables[spec.table] for spec in specs.values()]
    declared = [config.variables[name] for name in specs if name in config.variables]
    design = {key: spec.columns[0] for key, spec in hypothesis.design.items()}
    # The history compares the two digests below with stored ones, so their inputs keep their form.
    qualifiers = {repr(table.where) for table in tables if table.where} | {
        repr((name, spec.presentation.logged, spec.censored, spec.levels))
        for name, spec in specs.items()
        if spec.presentation.logged or spec.censored or spec.levels
    }
    qualifiers |= {repr((name, spec.recode)) for name, spec in specs.items() if spec.recode}
    keys = test.model_dump(include={"randomized", "population"}, exclude_defaults=True).items()
    method = "contingency" if hypothesis.is_table else "pmdad"
    return HypothesisSpec(
        test=hypothesis.test,
        response=list(hypothesis.response),
        predictor=list(hypothesis.predictor),
        given=list(hypothesis.given),
        variables={k: _describe_variable(s, validated.variables[s]) for k, s in specs.items()},
        design=design,
        negligible=test.negligible,
        randomized=test.randomized,
        population=test.population,
        spelling=compute_digest(
            [test.response, test.predictor, test.each, test.given, test.negligible, *keys],
            [spec.model_dump(exclude_defaults=True) for spec in declared],
            design,
            sorted(qualifiers),
        ),
        qualifiers=compute_digest(sorted(qualifiers)) if qualifiers else None,
        screen=bool(test.each),
        method="wald" if test.randomized else method,
        unit="subject" if any(table.id or table.count for table in tables) else "row",
        available=hypothesis.cases.available,
        dropped=hypothesis.cases.dropped,
    )


def remove_predictor(spec: HypothesisSpec) -> HypothesisSpec:
    shared = {name: info for name, info in spec.variables.items() if name not in spec.predictor}
    return spec.model_copy(update={"predictor": [], "variables": shared, "dropped": {}})


def add_column_to_spec(
    shared: HypothesisSpec, name: str, columns: ColumnBlock, cases: CompleteCases
) -> HypothesisSpec:
    """The inverse of `remove_predictor`, for the column `name` of a large screen."""
    spec = ColumnSpec(columns.table, (columns.sources[columns.names.index(name)],))
    variables = shared.variables | {name: _describe_variable(spec, columns.get_variable(name))}
    update = {"predictor": [name], "variables": variables, "dropped": cases.dropped}
    return shared.model_copy(update=update)


def _describe_variable(spec: ColumnSpec, variable: LoadedVariable) -> VariableInfo:
    location = {"table": spec.table, "at": spec.at, "columns": spec.columns, "kind": variable.kind}
    return VariableInfo.model_validate(vars(variable.presentation) | location)
