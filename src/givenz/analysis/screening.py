"""A large screen in two stages: a p-value for every column, then details for a shortlist."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from givenz.analysis.dependence import DependenceSearch
from givenz.analysis.provenance import add_column_to_spec
from givenz.analysis.suppression import SmallCellSuppressor, choose_response_settings
from givenz.analysis.testing import TestOptions, TestOutcome, TestSummary, describe_hypothesis
from givenz.analysis.variables import HypothesisData
from givenz.arrays import Floats
from givenz.effects.one_step_effects import estimate_one_step_effects
from givenz.engine import ConditionalTest
from givenz.errors import UntestableError
from givenz.hypothesis_tests.calibration.multiplicity import adjust
from givenz.hypothesis_tests.result import Result
from givenz.hypothesis_tests.screen.batch import Batch
from givenz.hypothesis_tests.screen.candidates import MAX_MISSING_FRACTION, Screen, iter_batches
from givenz.io.variables import ColumnBlock
from givenz.results.base import LISTED_CANDIDATES, round_significant
from givenz.results.description import Effect
from givenz.results.hypotheses import HypothesisResult, HypothesisSpec
from givenz.results.runs import Settings

# A brief description; that with a search for undeclared dependence; or all that a test gets.
type Detail = Literal["brief", "diagnosed", "full"]
type Shortlist = dict[tuple[str, str], Detail]
type FirstStage = dict[str, FirstStageResult | UntestableError]
type SecondStage = dict[str, tuple[HypothesisSpec, TestOutcome]]


@dataclass(frozen=True)
class FirstStageResult:
    """effects: one-step estimates, if the batched test screened the column out.
    summary: set if the column may be shortlisted.
    brief: its description, if it had the full test and is unlikely to need a longer one.
    """

    n: int
    statistic: float
    pvalue: float
    resamples: int
    effects: list[Effect] | None
    summary: TestSummary | None
    brief: HypothesisResult | None


def look_at_columns(
    shared: HypothesisData, columns: ColumnBlock, options: TestOptions, max_evidence_pvalue: float
) -> FirstStage:
    """Run the first stage on `columns`. No p-value above `max_evidence_pvalue` can be evidence."""
    results: dict[str, Result] = {}
    errors: dict[str, UntestableError] = {}
    effects: dict[str, list[Effect]] = {}
    briefs: dict[str, HypothesisResult] = {}
    for group, values in _group_by_complete_rows(shared, columns):
        y, x, z = group.arrays
        draws = options.resamples, options.seed, options.max_resamples
        screen, fit = Screen(y, z or None, group.design_keywords, *draws, is_large=True), None
        if batch := screen.build_batch(*next(iter(x.items())), None):
            screened_out, fit = screen.run_first_stage(batch, values), batch.fit
            results |= {str(name): result for name, result in screened_out.items()}
            effects |= _estimate_effects(
                batch, group, {name: values[name] for name in screened_out}, options.show_rows
            )
        for name in (str(name) for name in values if name not in results):
            data = shared.with_predictor({name: columns.get_variable(name)})
            try:
                test = ConditionalTest(data.prepare_sample(), fit)
                result = results[name] = screen.calibrate(test.build_primary_resampler())
            except UntestableError as error:
                errors[name] = error
                continue
            fit = fit or (test.shareable_response if test.blocks is None else None)
            # Described now, while its fits are in memory, unless it stands out in this block.
            if result.pvalue > max_evidence_pvalue / len(columns.names):
                summary = TestSummary.from_result(result)
                briefs[name] = _describe(test, data, summary, {}, "brief", options)
    pvalues = sorted(result.pvalue for result in results.values())
    threshold = round_significant(max([max_evidence_pvalue, *pvalues[:LISTED_CANDIDATES]]))

    def summarize(name: str) -> FirstStageResult:
        r = results[name]
        may_be_shortlisted = name not in effects or round_significant(r.pvalue) <= threshold
        summary = TestSummary.from_result(r) if may_be_shortlisted else None
        return FirstStageResult(
            r.n, r.statistic, r.pvalue, r.resamples, effects.get(name), summary, briefs.get(name)
        )

    return {name: errors.get(name) or summarize(name) for name in columns.names}


def select_shortlist(
    blocks: list[tuple[str, FirstStage]], others: list[list[TestOutcome]], settings: Settings
) -> Shortlist:
    """Choose, by test and name, the columns that become hypotheses of their own.

    `others` are the run's remaining outcomes, which count in the multiplicity adjustment.
    """
    results = {
        (test, name): result
        for test, block in blocks
        for name, result in block.items()
        if isinstance(result, FirstStageResult)
    }
    pvalues = [result.pvalue for result in results.values()]
    pvalues += [o.pvalue for outcomes in others for o in outcomes if o.pvalue is not None]
    pairs = zip(results.items(), adjust(pvalues, settings.adjust).tolist(), strict=False)
    shortlist: Shortlist = {}
    ranks = Counter[str]()
    for (key, result), p_adjusted in sorted(pairs, key=lambda pair: pair[0][1].pvalue):
        ranks[key[0]] += 1
        is_listed = ranks[key[0]] <= LISTED_CANDIDATES
        if round_significant(p_adjusted) <= settings.alpha:
            shortlist[key] = "full" if is_listed else "diagnosed"
        elif is_listed or result.effects is None:
            shortlist[key] = "full" if ranks[key[0]] == 1 else "brief"
    return shortlist


def examine_columns(
    shared: HypothesisData,
    columns: ColumnBlock,
    options: TestOptions,
    first_stage: FirstStage,
    shortlist: Shortlist,
    search: DependenceSearch,
    shared_spec: HypothesisSpec,
) -> SecondStage:
    """Describe the shortlisted and the untestable columns. Each keeps its first-stage p-value."""
    outcomes, fit = {}, None
    for name, first in first_stage.items():
        detail = shortlist.get((shared_spec.test, name))
        if isinstance(first, FirstStageResult) and not detail:
            continue
        data = shared.with_predictor({name: columns.get_variable(name)})
        spec = add_column_to_spec(shared_spec, name, columns, data.cases)
        if isinstance(first, UntestableError):
            outcomes[name] = spec, TestOutcome.from_reason(first)
            continue
        assert detail and first.summary
        test, result = ConditionalTest(data.prepare_sample(), fit), first.brief
        if detail != "brief" or result is None:
            result = _describe(test, data, first.summary, search, detail, options)
            fit = test.shareable_response
        outcomes[name] = spec, TestOutcome(result, first.pvalue, test.sample.copies)
    return outcomes


def _describe(
    test: ConditionalTest,
    data: HypothesisData,
    summary: TestSummary,
    search: DependenceSearch,
    detail: Detail,
    options: TestOptions,
) -> HypothesisResult:
    return describe_hypothesis(
        test,
        data,
        summary,
        {} if detail == "brief" else search,
        is_brief=detail != "full",
        has_figures=detail == "full",
        show_rows=options.show_rows,
    )


def _group_by_complete_rows(
    shared: HypothesisData, columns: ColumnBlock
) -> Iterator[tuple[HypothesisData, dict[Hashable, Floats]]]:
    """Yield data with a placeholder predictor, and the values on its cases of a group of columns.

    Columns with few missing values share the rows that any column has. The others are grouped by
    their pattern of missing values.
    """
    missing, groups = np.isnan(columns.values), defaultdict(list)
    unmeasured = missing.all(axis=0)
    missing[missing[:, ~unmeasured].mean(axis=1) <= MAX_MISSING_FRACTION] = unmeasured
    for index, pattern in enumerate(np.packbits(missing, axis=1)):
        groups[pattern.tobytes()].append(index)
    for indices in groups.values():
        names = [columns.names[index] for index in indices]
        first, observed = columns.get_variable(names[0]), np.flatnonzero(~missing[indices[0]])
        filled = np.nan_to_num(
            columns.values[indices[0], observed], nan=float(first.numbers.mean())
        )
        placeholder = replace(first, observed_indices=observed, values=filled)
        data = shared.with_predictor({names[0]: placeholder})
        values = columns.values[indices][:, observed[data.cases.rows[names[0]]]]
        yield data, dict(zip(names, values, strict=True))


def _estimate_effects(
    batch: Batch, data: HypothesisData, columns: dict[Hashable, Floats], show_rows: bool
) -> dict[str, list[Effect]]:
    """Return one-step effects, except where a ratio may be infinite and needs a fit of its own."""
    if not (parts := list(iter_batches(batch, columns))):
        return {}
    names = [str(name) for part_names, _ in parts for name in part_names]
    values = np.vstack([part for _, part in parts])
    suppressor = SmallCellSuppressor(batch.sample, show_rows)
    estimates = estimate_one_step_effects(batch, names, values, choose_response_settings(data))
    return {
        name: suppressor.filter_candidate_effects(effects, column)
        for name, effects, column in zip(names, estimates, values, strict=True)
        if not any(math.isnan(effect.crude) for effect in effects)
    }
