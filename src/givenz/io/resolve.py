"""Resolution of the names and patterns in a config to columns."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from givenz.errors import InputError
from givenz.io.names import format_names, format_suggestion, is_pattern, match_names
from givenz.io.specs import ColumnSpec, VariableSpec, is_column_name
from givenz.io.table import Table


@dataclass(frozen=True)
class Resolver:
    tables: Mapping[str, Table]
    variables: Mapping[str, VariableSpec]

    def resolve(self, name: str, near: str | None = None) -> dict[str, ColumnSpec]:
        """Resolve a name or a pattern. A pattern matches only tables that can join table `near`."""
        declared = {key: self.resolve_declared(key) for key in match_names(name, self.variables)}
        if declared and not is_pattern(name):
            return declared
        columns = self._find_columns(name)
        if not is_pattern(name) or any(column == name for _, column in columns):
            return {name: self._get_column_spec(*self._require_unique(name, columns))}
        declared_columns = {(spec.table, c) for spec in declared.values() for c in spec.columns}
        matches = declared
        for table, column in columns:
            if (table, column) not in declared_columns and column not in self.tables[table].keys:
                label = f"{table}.{column}" if len(self._find_columns(column)) > 1 else column
                matches.setdefault(label, self._get_column_spec(table, column))
        matches = {k: s for k, s in matches.items() if self.can_join(s.table, near or s.table)}
        if not matches:
            raise InputError(f"no column or variable matches {name!r}.")
        return matches

    def resolve_declared(self, name: str) -> ColumnSpec:
        """Resolve the entry `name` of `variables`."""
        spec = self.variables[name]
        if spec.table is not None and spec.table not in self.tables:
            raise InputError(
                f"no table {spec.table!r}. {format_suggestion(spec.table, self.tables)}"
            )
        if spec.column is not None and spec.columns:
            raise InputError("give `column` or `columns`, not both.")
        pairs = []
        survival = tuple(filter(None, (spec.time, spec.event)))
        for query in survival or spec.columns or (spec.column or name,):
            matches = self._find_columns(query, spec.table)
            if is_pattern(query) and matches:
                pairs += [pair for pair in matches if pair[1] not in self.tables[pair[0]].keys]
            else:
                pairs.append(self._require_unique(query, matches))
        tables = list(dict.fromkeys(table for table, _ in pairs))
        if len(tables) != 1:
            raise InputError(
                f"its columns must be in one table; set `table` ({format_names(tables)})."
            )
        columns = tuple(dict.fromkeys(column for _, column in pairs))
        if survival and len(columns) != 2:
            raise InputError("`time` and `event` must be two different columns.")
        return ColumnSpec.from_variable(tables[0], columns, spec)

    def can_join(self, first: str, second: str) -> bool:
        return first == second or all(self.tables[name].id for name in (first, second))

    def _get_column_spec(self, table: str, column: str) -> ColumnSpec:
        return self._specs_by_column.get((table, column)) or ColumnSpec(table, (column,))

    @cached_property
    def _specs_by_column(self) -> dict[tuple[str, str], ColumnSpec]:
        """The entries named after a column, which apply however a test refers to that column."""
        entries = {}
        for name in self.variables:
            with suppress(InputError):
                spec = self.resolve_declared(name)
                column, *others = spec.columns
                if is_column_name(name, spec.table, column) and not (others or spec.at):
                    entries[spec.table, column] = spec
        return entries

    def _find_columns(self, query: str, table_name: str | None = None) -> list[tuple[str, str]]:
        """Return the (table, column) pairs that match `query`, as `column` or `table.column`."""
        tables = [name for name in self.tables if table_name in (None, name)]
        return [(t, c) for t in tables for c in match_names(query, self.tables[t].names)] or [
            (t, c)
            for t in tables
            if query.startswith(f"{t}.")
            for c in match_names(query.removeprefix(f"{t}."), self.tables[t].names)
        ]

    def _require_unique(self, query: str, matches: list[tuple[str, str]]) -> tuple[str, str]:
        if len(matches) > 1:
            options = format_names(f"{table}.{column}" for table, column in matches)
            raise InputError(f"{query!r} is ambiguous. Write one of {options}.")
        if not matches:
            for table in self.tables.values():
                if match_names(query, table.metadata.unsupported_columns):
                    table.find(query)  # Raises the specific error.
            known = [*self.variables, *(c for table in self.tables.values() for c in table.names)]
            files = ", ".join(table.spec.path for table in self.tables.values())
            hint = format_suggestion(query, [name for name in known if name != query])
            raise InputError(f"no column {query!r} in {files}. {hint}")
        return matches[0]
