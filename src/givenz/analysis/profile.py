"""The table that describes a question's rows. It has no median, minimum or maximum, since each
is one row's value.
"""

from dataclasses import dataclass

import numpy as np

from givenz.analysis.binning import mask_small_counts, meets_min_cell_size
from givenz.analysis.rounding import compute_std, is_dominated, round_mean
from givenz.analysis.variables import HypothesisData
from givenz.arrays import Floats, Ints
from givenz.dataset.survival import Survival
from givenz.io.join import align_subjects
from givenz.io.variables import LoadedVariable
from givenz.results.plots import Group, GroupSummary, Profile, VariableSummary

# Layout limits: the levels that get a row each, and those of a predictor that get a column each.
MAX_LISTED_LEVELS, MAX_GROUP_COLUMNS = 10, 5


def build_profile(data: HypothesisData, used: Ints) -> Profile:
    """used: the positions among the complete cases of the rows that the test ran on."""
    variables = data.variables
    rows = _RowIndex.from_data(data, used)
    groups = [(Group(kind="used", rows=len(used)), rows.used), *rows.split_by_level(data.predictor)]
    if meets_min_cell_size(rows.dropped, rows.clusters):
        groups.append((Group(kind="dropped", rows=len(rows.dropped)), rows.dropped))
    missing_counts = sum(indices < 0 for indices in rows.indices.values())
    return Profile(
        groups=[group for group, _ in groups],
        variables={
            name: VariableSummary.model_validate(
                {
                    "missing": (rows.indices[name] < 0).sum(),
                    "only_missing": ((rows.indices[name] < 0) & (missing_counts == 1)).sum(),
                    **rows.describe(name, variable, [members for _, members in groups]),
                }
            )
            for name, variable in variables.items()
        },
    )


@dataclass(frozen=True)
class _RowIndex:
    """indices: by variable, the index of each subject's value, or -1. The rest index subjects."""

    indices: dict[str, Ints]
    used: Ints
    dropped: Ints
    clusters: Ints | None

    @staticmethod
    def from_data(data: HypothesisData, used: Ints) -> _RowIndex:
        indices = align_subjects(data.variables)[1]
        first = next(iter(indices))
        complete = np.isin(indices[first], data.cases.rows[first])
        codes = {
            variable.role: np.where(indices[k] < 0, -1, variable.numbers.astype(int)[indices[k]])
            for k, variable in data.design.items()
            if variable.role in ("cluster", "sampling_strata")
        }
        if (clusters := codes.get("cluster")) is not None:
            offsets = np.maximum(codes.get("sampling_strata", 0), 0) * (clusters.max() + 1)
            clusters = np.where(clusters < 0, -1, clusters + offsets)
        return _RowIndex(
            indices, np.flatnonzero(complete)[used], np.flatnonzero(~complete), clusters
        )

    def split_by_level(self, predictor: dict[str, LoadedVariable]) -> list[tuple[Group, Ints]]:
        """Return all levels or none, since the total would reveal a rare one."""
        (name, variable), *others = predictor.items()
        if others or not (coded := self._get_levels(name, variable)):
            return []
        codes, levels = coded
        members = {
            levels[code]: self.used[codes[self.used] == code]
            for code in self._find_used_codes(codes)
        }
        if len(members) > MAX_GROUP_COLUMNS or not all(map(self._is_publishable, members.values())):
            return []
        return [(Group(kind="level", level=k, rows=len(v)), v) for k, v in members.items()]

    def describe(
        self, name: str, variable: LoadedVariable, groups: list[Ints]
    ) -> dict[str, object]:
        if variable.kind in ("vector", "curve") or variable.role not in (None, "exposure"):
            return {}
        indices = self.indices[name]
        present = [members[indices[members] >= 0] for members in groups]
        publishable = [members if self._is_publishable(members) else None for members in present]
        if coded := self._get_levels(name, variable):
            return self._count(*coded, publishable)
        summaries = _summarize_numbers(
            variable, [m if m is None else indices[m] for m in publishable]
        )
        # The total would reveal a withheld level.
        if any(s is None and m is not None for s, m in zip(summaries, publishable, strict=True)):
            summaries[1:] = [None] * len(summaries[1:])
        return {"summaries": summaries}

    def _count(
        self, codes: Ints, levels: list[str], groups: list[Ints | None]
    ) -> dict[str, object]:
        present_codes, used = self._find_used_codes(codes), codes[self.used]
        common = present_codes[
            np.argsort(-np.bincount(used)[present_codes], kind="stable")[:MAX_LISTED_LEVELS]
        ]
        listed = [code for code in np.sort(common) if self._is_publishable(self.used[used == code])]
        return {
            "levels": [levels[code] for code in listed],
            "unlisted": len(present_codes) - len(listed),
            "summaries": [
                None
                if members is None
                else GroupSummary(
                    rows=len(members),
                    counts=mask_small_counts(
                        np.bincount(codes[members], minlength=len(levels))[listed], False
                    ),
                )
                for members in groups
            ],
        }

    def _get_levels(self, name: str, variable: LoadedVariable) -> tuple[Ints, list[str]] | None:
        """Return the subjects' codes and the labels, of a category or a two-valued number."""
        indices = self.indices[name]
        if variable.kind == "category":
            return variable.labels.codes[indices].astype(int), list(variable.labels.categories)
        if variable.kind != "scalar" or variable.presentation.is_date:
            return None
        values = _restore_scale(variable)
        low, high = values.min(), values.max()
        if low == high or not ((values == low) | (values == high)).all():
            return None
        return (values[indices] == high).astype(int), [f"{low:g}", f"{high:g}"]

    def _find_used_codes(self, codes: Ints) -> Ints:
        return np.flatnonzero(np.bincount(codes[self.used]))

    def _is_publishable(self, members: Ints) -> bool:
        return meets_min_cell_size(members, self.clusters)


def _summarize_numbers(
    variable: LoadedVariable, groups: list[Ints | None]
) -> list[GroupSummary | None]:
    """Return each group's rounded mean and standard deviation, unless a few rows dominate it."""
    survival = variable.values if isinstance(variable.values, Survival) else None
    values = survival.time if survival else _restore_scale(variable)
    std = compute_std(values if groups[0] is None else values[groups[0]])

    def summarize(rows: Ints | None) -> GroupSummary | None:
        if rows is None or is_dominated(group := values[rows], std):
            return None
        mean, group_std = float(group.mean()), compute_std(group)
        return GroupSummary(
            rows=len(rows),
            mean=round_mean(mean, max(std, group_std), len(rows)),
            # A row moves the sum of squares in proportion to its own deviation.
            sd=round_mean(group_std, float(abs(group - mean).max()), len(rows)),
            counts=mask_small_counts(survival.event[rows].sum(keepdims=True)) if survival else [],
        )

    return list(map(summarize, groups))


def _restore_scale(variable: LoadedVariable) -> Floats:
    return np.exp(variable.numbers) if variable.presentation.logged else variable.numbers
