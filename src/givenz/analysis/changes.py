"""What the history keeps of a run, and how two runs differ."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice, product
from typing import Any

from givenz.results.base import FORMAT, Record
from givenz.results.hypotheses import (
    Contrast,
    Decision,
    EffectSummary,
    HypothesisDefinition,
    PastDecision,
    Verdict,
)
from givenz.results.model import AnalysisResults, Results
from givenz.results.runs import (
    ChangedTable,
    ChangedValue,
    ChangedVerdict,
    Changes,
    DataFile,
    Redefinition,
    ReversedEffect,
    Run,
    Settings,
    ShrunkTable,
    ShrunkTest,
)

# A table or test that loses more than this share of its rows may be a half-written export.
MAX_ROW_LOSS = 0.05
# Iterative fits magnify the last bits, in which processors differ. The report shows 3 digits.
RELATIVE_TOLERANCE = 1e-4


class HypothesisRecord(Decision, HypothesisDefinition):
    effect: EffectSummary | None

    @property
    def contrasts(self) -> list[Contrast]:
        return self.effect.leading if self.effect else []


class ScreenRecord(HypothesisDefinition):
    """Screened-out candidates. answers: by name, the rows, the p-value and the adjusted one."""

    answers: dict[str, tuple[int, float, float]]

    def iter_hypotheses(self, names: Iterable[str]) -> Iterator[HypothesisRecord]:
        blank = dict(self, n=0, p_value=None, p_adjusted=None, effect=None)
        shared = HypothesisRecord.model_validate(blank | {"verdict": Verdict.NO_EVIDENCE})
        for name in names:
            decision = dict(zip(("n", "p_value", "p_adjusted"), self.answers[name], strict=True))
            yield shared.model_copy(update={**decision, "predictor": [name]})


class RunRecord(Record):
    """A file of the history. What format 1 lacks has a default, so it opens as it is."""

    format: int = FORMAT
    run: Run
    settings: Settings
    tables: dict[str, DataFile]
    versions: dict[str, str]
    questions: list[HypothesisRecord]
    settled: tuple[ScreenRecord, ...] = ()

    @classmethod
    def from_results(cls, results: AnalysisResults, run: Run) -> RunRecord:
        settled = [
            dict(s, answers={c.predictor: (c.n, c.p_value, c.p_adjusted) for c in s.candidates})
            for s in results.settled
        ]
        return cls.model_validate(dict(results, run=run, settled=settled))

    def list_hypotheses(
        self, identities: Collection[tuple[str, ...]] | None = None
    ) -> list[HypothesisRecord]:
        """Return the hypotheses, and the screened-out ones among `identities`; by default all."""
        hypotheses = list(self.questions)
        for screen in self.settled:
            names = (
                k for k in screen.answers if identities is None or (screen.test, k) in identities
            )
            hypotheses += screen.iter_hypotheses(names)
        return hypotheses


def add_history(analysis: AnalysisResults, key: str, earlier: list[RunRecord]) -> Results:
    """Add the run's number, the changes since `earlier`, and each hypothesis' past decisions.

    `key` is a hash of the data, the config, the code and the libraries.
    """
    now = datetime.now(UTC).isoformat(timespec="seconds")
    run = Run(number=earlier[-1].run.number + 1 if earlier else 1, date=now, analysis=key)
    record = RunRecord.from_results(analysis, run)
    if earlier and is_same_run(earlier[-1], record):
        *earlier, same = earlier
        run = Run(number=same.run.number, date=same.run.date, analysis=key)
        record = record.model_copy(update={"run": run})
    history, identities = defaultdict(list), {h.identity for h in analysis.questions}
    previous: dict[tuple[str, ...], HypothesisRecord] = {}
    for past in [*earlier, record]:
        for new in past.list_hypotheses(identities):
            old, previous[new.identity] = previous.get(new.identity, new), new
            details = {"contrasts": new.contrasts, "redefined": bool(_list_edits(old, new))}
            decision = PastDecision.model_validate(dict(new, run=past.run.number, **details))
            history[new.identity].append(decision)
    hypotheses = [h.model_copy(update={"history": history[h.identity]}) for h in analysis.questions]
    changes = compare_runs(earlier[-1], record) if earlier else None
    return Results.model_validate(dict(analysis, questions=hypotheses, run=run, changes=changes))


def is_same_run(before: RunRecord, after: RunRecord) -> bool:
    """Whether the two differ by no more than rounding, a title or the software's versions."""
    if before.settings != after.settings:
        return False
    if before.tables.keys() != after.tables.keys() or _compare_tables(before, after):
        return False
    # The same code on the same data can differ only through the processor.
    same_inputs = before.run.analysis == after.run.analysis
    earlier, later = before.list_hypotheses(), after.list_hypotheses()
    return len(earlier) == len(later) and all(
        (old.identity, old.n, old.verdict) == (new.identity, new.n, new.verdict)
        and not _list_differences(old, new)
        and (same_inputs or _is_close(_list_numbers(old), _list_numbers(new)))
        for old, new in zip(earlier, later, strict=True)
    )


def compare_runs(before: RunRecord, after: RunRecord) -> Changes:
    earlier, later = before.list_hypotheses(), after.list_hypotheses()
    pairs = _match_hypotheses(earlier, later)
    comparable = [(old, new) for old, new in pairs if not _list_edits(old, new)]
    redefinitions = [
        Redefinition(**_identify(new), before=old.verdict, after=new.verdict, parts=parts)
        for old, new in pairs
        if (parts := _list_edits(old, new))
    ]
    shrunk = [
        ShrunkTable(table=name, before=old.rows, after=new.rows)
        for name, new in after.tables.items()
        if (old := before.tables.get(name)) and old.rows - new.rows > MAX_ROW_LOSS * old.rows
    ]
    old_identities = {old.identity for old, _ in pairs}
    new_identities = {new.identity for _, new in pairs}
    return Changes(
        since=before.run,
        verdicts=[
            ChangedVerdict(**_identify(new), before=old.verdict, after=new.verdict)
            for old, new in comparable
            if old.verdict != new.verdict
        ],
        shrunk=shrunk,
        shrunk_tests=_find_shrunk_tests(comparable, shrunk),
        reversed=[effect for pair in comparable for effect in islice(_iter_reversals(*pair), 1)],
        added=[new.identity for new in later if new.identity not in new_identities],
        removed=[old.identity for old in earlier if old.identity not in old_identities],
        redefined=[(edit.test, *edit.predictor) for edit in redefinitions],
        redefinitions=redefinitions,
        tables=_compare_tables(before, after),
        settings=_compare_values(dict(before.settings), dict(after.settings)),
        versions=_compare_values(before.versions, after.versions),
    )


def _identify(record: HypothesisRecord) -> dict[str, Any]:
    return {"test": record.test, "predictor": record.predictor}


def _find_shrunk_tests(
    pairs: list[tuple[HypothesisRecord, HypothesisRecord]], tables: list[ShrunkTable]
) -> list[ShrunkTest]:
    """Return each test's largest loss of rows, if the shrunk `tables` do not account for it."""
    retained = {table.table: table.after / table.before for table in tables}
    shrunk = {}
    for old, new in sorted(pairs, key=lambda pair: -pair[1].n / max(pair[0].n, 1)):
        expected = old.n * min(
            (retained.get(v.table, 1) for v in new.variables.values()), default=1
        )
        if expected - new.n > MAX_ROW_LOSS * old.n:
            shrunk[new.test] = ShrunkTest(**_identify(new), before=old.n, after=new.n)
    return list(shrunk.values())


def _iter_reversals(old: HypothesisRecord, new: HypothesisRecord) -> Iterator[ReversedEffect]:
    if old.verdict == new.verdict == Verdict.EVIDENCE:
        for before, after in product(old.contrasts, new.contrasts):
            # Format 2 did not record the population, which was then that of a regression.
            default = "overlap" if old.given else "all"
            is_comparable = after.population in (None, before.population or default)
            if (
                is_comparable
                and before.comparison == after.comparison
                and before.sign * after.sign < 0
            ):
                yield ReversedEffect(**_identify(new), before=before, after=after)


def _match_hypotheses(
    before: list[HypothesisRecord], after: list[HypothesisRecord]
) -> list[tuple[HypothesisRecord, HypothesisRecord]]:
    """Pair each hypothesis with its earlier version. A test's only one may have a new predictor."""
    by_identity = {hypothesis.identity: hypothesis for hypothesis in before}
    old_counts, new_counts = (Counter(h.test for h in run) for run in (before, after))
    by_test = {h.test: h for h in before if old_counts[h.test] == new_counts[h.test] == 1}
    return [
        (old, new)
        for new in after
        if (old := by_identity.get(new.identity) or by_test.get(new.test))
    ]


def _list_edits(old: HypothesisDefinition, new: HypothesisDefinition) -> list[str]:
    """New data alone can change what a pattern matches, and must not hide a changed verdict."""
    return [] if old.spelling == new.spelling else _list_differences(old, new)


def _list_differences(old: HypothesisDefinition, new: HypothesisDefinition) -> list[str]:
    """Name the parts in which two definitions differ, in words for the report."""
    differs = {
        "response": set(old.response) != set(new.response),
        "predictor": set(old.predictor) != set(new.predictor),
        "controls": set(old.given) != set(new.given),
        "design": (old.design, old.randomized) != (new.design, new.randomized),
        "population": old.population != new.population,
        "negligible margin": old.negligible != new.negligible,
        "selection of rows or coding of values": old.qualifiers != new.qualifiers,
    } | {
        f"definition of {name}": (a.kind, a.table, a.at, a.columns or b.columns)
        != (b.kind, b.table, b.at, b.columns)
        for name, a in old.variables.items()
        if (b := new.variables.get(name))
    }
    return [part for part, is_different in differs.items() if is_different]


def _compare_tables(before: RunRecord, after: RunRecord) -> dict[str, ChangedTable]:
    """The encoding is ignored: it follows from the rest, and format 1 did not record it."""
    return {
        name: ChangedTable(before=old, after=new)
        for name, new in after.tables.items()
        if not (old := before.tables.get(name))
        or old.model_dump(exclude={"encoding"}) != new.model_dump(exclude={"encoding"})
    }


def _compare_values(
    before: Mapping[str, float | str | None], after: Mapping[str, float | str | None]
) -> dict[str, ChangedValue]:
    return {
        name: ChangedValue(before=before.get(name), after=value)
        for name, value in after.items()
        if before.get(name) != value
    }


def _list_numbers(record: HypothesisRecord) -> list[object]:
    """List the values that every format version holds if it holds the estimate at all."""
    values: list[object] = [record.p_value, record.p_adjusted]
    if effect := record.effect:
        for interval in filter(None, (effect.share, *effect.contrasts)):
            values += interval.estimate, interval.low, interval.high
        values += (c.crude for c in effect.contrasts)
        values += (c.comparison for c in effect.contrasts)
    return values


def _is_close(before: list[object], after: list[object]) -> bool:
    return len(before) == len(after) and all(
        math.isclose(a, b, rel_tol=RELATIVE_TOLERANCE, abs_tol=RELATIVE_TOLERANCE**2)
        if isinstance(a, float) and isinstance(b, float)
        else a == b
        for a, b in zip(before, after, strict=True)
    )
