"""results.csv, by test, predictor and method; and effects.csv, by contrast and measure."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace

lazy import pandas as pd

from givenz.errors import InputError
from givenz.results.hypotheses import Hypothesis, MethodResult, ScreenedOutCandidates, Verdict
from givenz.results.model import Results
from givenz.results.published import IndexAssumption, NotRun, PublishedResult, SingleIndex

EFFECT_COLUMNS = (
    *("test", "predictor", "measure", "level", "reference", "per"),
    *("estimate", "low", "high", "crude", "outcome", "standard_error", "population"),
)


@dataclass(frozen=True, kw_only=True)
class ResultRow:
    """The file's columns, in order."""

    test: str
    response: str
    predictor: str
    given: str
    method: str
    primary: bool = False
    n: int
    statistic: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    verdict: str | None = None
    resamples: int | None = None
    effect_measure: str | None = None
    effect: float | None = None
    effect_low: float | None = None
    effect_high: float | None = None
    note: str | None = None


def format_csv(results: Results, name: str) -> str:
    """Return the text of results.csv or effects.csv, for the `name` "results" or "effects"."""
    columns, rows = _tabulate(results, name)
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_format_cell, row) for row in rows)
    return text.getvalue()


def build_frame(results: Results, name: str) -> pd.DataFrame:
    columns, rows = _tabulate(results, name)
    cells = [[math.nan if value in (None, "") else value for value in row] for row in rows]
    return pd.DataFrame(cells, columns=list(columns))


def _tabulate(results: Results, name: str) -> tuple[Sequence[str], Iterable[Iterable[object]]]:
    """Return the columns and the rows. A screen's settled candidates follow its other ones."""
    tests = {test: i for i, test in enumerate(dict.fromkeys(q.test for q in results.questions))}
    parts: list[Hypothesis | ScreenedOutCandidates] = [*results.questions, *results.settled]
    parts.sort(key=lambda part: tests[part.test])
    if name == "effects":
        return EFFECT_COLUMNS, (row for part in parts for row in _iter_effect_rows(part))
    if name != "results":
        raise InputError(f'name must be "results" or "effects"; got {name!r}.')
    return [column.name for column in fields(ResultRow)], (
        vars(row).values()
        for part in parts
        for row in (_iter_rows(part) if isinstance(part, Hypothesis) else _iter_settled_rows(part))
    )


def _iter_effect_rows(part: Hypothesis | ScreenedOutCandidates) -> Iterator[list[object]]:
    if isinstance(part, Hypothesis):
        by_predictor = {" + ".join(part.predictor): part.effect.contrasts if part.effect else []}
    else:
        by_predictor = {candidate.predictor: candidate.contrasts for candidate in part.candidates}
    for predictor, contrasts in by_predictor.items():
        for contrast in contrasts:
            cells = dict(vars(contrast), test=part.test, predictor=predictor)
            cells["low"], cells["high"] = contrast.limits
            if contrast.estimate is None and contrast.sign > 0:
                cells["estimate"] = math.inf
            yield [cells[column] for column in EFFECT_COLUMNS]


def _iter_settled_rows(screen: ScreenedOutCandidates) -> Iterator[ResultRow]:
    response, given = " + ".join(screen.response), " + ".join(screen.given)
    for candidate in screen.candidates:
        yield ResultRow(
            test=screen.test,
            response=response,
            predictor=candidate.predictor,
            given=given,
            method="pmdad",
            primary=True,
            n=candidate.n,
            statistic=candidate.statistic,
            p_value=candidate.p_value,
            p_adjusted=candidate.p_adjusted,
            verdict=Verdict.NO_EVIDENCE.value,
            resamples=candidate.resamples,
        )


def _iter_rows(question: Hypothesis) -> Iterator[ResultRow]:
    blank = ResultRow(
        test=question.test,
        response=" + ".join(question.response),
        predictor=" + ".join(question.predictor),
        given=" + ".join(question.given),
        method=question.method,
        n=question.n,
    )
    primary, *baselines = [_with_test(blank, row) for row in question.rows] or [blank]
    yield _with_verdict(primary, question)
    yield from baselines
    for row in question.published:
        yield _with_test(blank, row)
        if isinstance(row, SingleIndex) and row.assumption:
            yield _with_test(blank, row.assumption)


def _with_test(
    row: ResultRow, result: MethodResult | PublishedResult | IndexAssumption
) -> ResultRow:
    if isinstance(result, NotRun):
        return replace(row, method=result.method, note=result.reason)
    return replace(
        row,
        method=result.method,
        n=result.n,
        statistic=result.statistic,
        p_value=result.p_value,
        resamples=result.resamples,
    )


def _with_verdict(row: ResultRow, question: Hypothesis) -> ResultRow:
    if (effect := question.effect) and (size := effect.odds_ratio or effect.share):
        row = replace(
            row,
            effect_measure="odds_ratio" if effect.odds_ratio else "share",
            effect=size.estimate,
            effect_low=size.low,
            effect_high=size.high,
        )
    return replace(
        row,
        primary=True,
        p_adjusted=question.p_adjusted,
        verdict=question.verdict.value,
        note=question.reason,
    )


def _format_cell(value: object) -> object:
    """Write booleans in lower case, and keep a spreadsheet from running a name as a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
