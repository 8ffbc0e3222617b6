"""Searching a hypothesis' tables for undeclared dependence between rows."""

from givenz import engine
from givenz.analysis.variables import HypothesisData
from givenz.arrays import Floats, Ints
from givenz.io.table import DependenceCandidates
from givenz.results.hypotheses import DependenceDiagnostic

# By table, the columns along which its rows could depend on each other.
type DependenceSearch = dict[str, DependenceCandidates]


def diagnose_dependence(
    test: engine.ConditionalTest, data: HypothesisData, search: DependenceSearch
) -> DependenceDiagnostic | None:
    """Return the column of `search` with the clearest dependence, if there is one."""
    groups: dict[str, Ints] = {}
    orders: dict[str, Floats] = {}
    # The engine knows each column only by its index in this list.
    columns: list[tuple[str, str | None]] = []

    def register(table: str, column: str | None) -> str:
        columns.append((table, column))
        return str(len(columns) - 1)

    variable_by_table = {variable.table: name for name, variable in data.variables.items()}
    for table, candidates in search.items():
        if (name := variable_by_table.get(table)) is None:
            continue
        subjects = data.variables[name].observed_indices[data.cases.rows[name]]
        for column, codes in candidates.groups.items():
            if column not in data.predictor:
                groups[register(table, column)] = codes[subjects]
        for column, days in candidates.dates.items():
            orders[register(table, column)] = days[subjects]
        if candidates.position is not None:
            orders[register(table, None)] = candidates.position[subjects].astype(float)
    if not columns or not (result := test.diagnose_dependence(groups, orders)):
        return None
    table, name = columns[int(result.column)]
    return DependenceDiagnostic(
        table=table, column=name, kind=result.kind, units=result.units, p_value=result.pvalue
    )
