"""Complete cases across variables, with every dropped subject counted."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from givenz.arrays import Ints, Mask
from givenz.io.variables import LoadedVariable, Values

# Heuristic: if a larger share of the rows have a unique label, such rows are ordinary data.
MAX_SINGLETON_SHARE = 0.1


@dataclass(frozen=True)
class CompleteCases:
    """rows: per variable, which of its values to use. dropped: subjects lost, by first reason."""

    rows: dict[str, Ints]
    dropped: dict[str, int]
    available: int

    @property
    def n(self) -> int:
        return self.available - sum(self.dropped.values())

    def rename_variable(self, old: str, new: str) -> CompleteCases:
        """Return these cases with variable `old` replaced by `new`, which has the same subjects."""
        rows = {new if name == old else name: indices for name, indices in self.rows.items()}
        reason = {format_missing_reason(old): format_missing_reason(new)} if self.dropped else {}
        dropped = {reason.get(key, key): count for key, count in self.dropped.items()}
        return CompleteCases(rows, dropped, self.available)

    @property
    def losses(self) -> str:
        return "".join(f"; {count:,} dropped: {reason}" for reason, count in self.dropped.items())


def align_subjects(
    variables: Mapping[str, LoadedVariable],
) -> tuple[dict[str, Ints], dict[str, Ints]]:
    """Return each subject's index in each table, and among each variable's values.

    The subjects are the union over all tables. An absent subject has the index -1.
    """
    tables = {variable.table: variable.subjects for variable in variables.values()}
    all_subjects = reduce(pd.Index.union, tables.values())
    in_table = {name: np.arange(len(all_subjects)) for name in tables}
    if len(tables) > 1:
        in_table = {name: subjects.get_indexer(all_subjects) for name, subjects in tables.items()}
    rows = {}
    for name, variable in variables.items():
        # The last element stays -1, for the subjects that the table lacks.
        row_of_subject = np.full(len(variable.subjects) + 1, -1)
        row_of_subject[variable.observed_indices] = np.arange(len(variable.observed_indices))
        rows[name] = row_of_subject[in_table[variable.table]]
    return in_table, rows


def find_complete_cases(variables: Mapping[str, LoadedVariable]) -> CompleteCases:
    """Join the variables' tables on their ids, and keep the subjects that have every variable."""
    in_table, rows = align_subjects(variables)
    keep_mask = np.ones(len(next(iter(rows.values()))), bool)
    dropped = {}

    def drop(drop_mask: Mask, reason: str) -> None:
        if count := int((keep_mask & drop_mask).sum()):
            dropped[reason] = count
            keep_mask[drop_mask] = False

    for name, positions in in_table.items():
        drop(positions < 0, f"id not found in table {name}")
    for name, positions in rows.items():
        drop(positions < 0, format_missing_reason(name))
    for name, variable in variables.items():
        if variable.role in ("weights", "exposure") and keep_mask.any():
            drop(variable.numbers[rows[name]] == 0, f"{name} is zero")
    categories = [name for name, variable in variables.items() if variable.kind == "category"]
    if len(categories) > 1 and keep_mask.any():
        # Such a row, often a note in the file, would by itself link the two variables.
        codes = (variables[name].labels.codes[rows[name]] for name in categories)
        singletons = [_is_singleton(column, keep_mask) for column in codes]
        drop(
            np.sum(singletons, axis=0) > 1, "its labels in two or more variables occur nowhere else"
        )
    rows = {name: indices[keep_mask] for name, indices in rows.items()}
    return CompleteCases(rows, dropped, len(keep_mask))


def select_cases(
    variables: Mapping[str, LoadedVariable], cases: CompleteCases
) -> dict[str, Values]:
    """Return each variable's values for `cases`. Curves must have been recovered."""
    return {name: variable.take(cases.rows[name]) for name, variable in variables.items()}


def format_missing_reason(name: str) -> str:
    """Return the reason under which subjects without this variable are counted."""
    return f"{name} is missing"


def _is_singleton(codes: Ints, keep_mask: Mask) -> Mask:
    """Mark the rows in `keep_mask` whose label is unique, unless such rows are common."""
    counts = np.bincount(codes[keep_mask], minlength=int(codes.max()) + 1)
    singletons = keep_mask & (counts[codes] == 1)
    return singletons & (singletons.sum() <= MAX_SINGLETON_SHARE * keep_mask.sum())
