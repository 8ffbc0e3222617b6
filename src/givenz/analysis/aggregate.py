"""All outcomes of an analysis together, adjusted for multiplicity."""

from collections import Counter
from dataclasses import dataclass, replace

from givenz.analysis.curves import CurveData, interpolate_band, summarize_curve
from givenz.analysis.screening import FirstStage, FirstStageResult, SecondStage
from givenz.analysis.testing import TestOutcome
from givenz.analysis.verdicts import decide_hypothesis
from givenz.hypothesis_tests.calibration.multiplicity import adjust
from givenz.results.curves import CurveSummary
from givenz.results.hypotheses import Hypothesis, HypothesisSpec, ScreenedOutCandidates
from givenz.results.model import AnalysisResults
from givenz.results.plots import Plots
from givenz.results.published import PublishedResult

# Resource caps: figures take most of a report's time and size.
MAX_PLOTTED_PER_SCREEN, MAX_PLOTTED_TESTS = 3, 30


@dataclass(frozen=True)
class TestedHypothesis:
    """The outcome of `spec` is `batch[index]`."""

    spec: HypothesisSpec
    batch: list[TestOutcome]
    index: int
    published: list[PublishedResult]


@dataclass(frozen=True)
class ScreenedColumns:
    """One table's columns in one large screen, by block. `spec` has no predictor."""

    spec: HypothesisSpec
    first_stage: list[FirstStage]
    second_stage: list[SecondStage]


def aggregate(
    header: AnalysisResults,
    test_names: list[str],
    tested: list[TestedHypothesis],
    screens: list[ScreenedColumns],
    curves: dict[str, CurveData],
) -> AnalysisResults:
    """Fill `header` with the verdicts, in the order of `test_names`, and the curves' summaries."""
    entries = [(t.spec, t.batch[t.index], t.published) for t in tested]
    entries += [(*pair, []) for s in screens for block in s.second_stage for pair in block.values()]
    screened_out = [_find_screened_out(screen) for screen in screens]
    pvalues = [outcome.pvalue for _, outcome, _ in entries if outcome.pvalue is not None]
    pvalues += [result.pvalue for results in screened_out for result in results.values()]
    adjusted = iter(adjust(pvalues, header.settings.adjust).tolist())
    hypotheses = [
        decide_hypothesis(
            spec, outcome, None if outcome.pvalue is None else next(adjusted), header.settings.alpha
        ).model_copy(update={"published": published})
        for spec, outcome, published in entries
    ]
    summaries = {name: summarize_curve(curve, header.show_rows) for name, curve in curves.items()}
    hypotheses = _limit_figures(hypotheses, {} if header.show_rows else summaries)
    settled = [
        ScreenedOutCandidates.model_validate(
            dict(
                screen.spec,
                candidates=[
                    vars(result)
                    | {"predictor": name, "p_value": result.pvalue, "p_adjusted": next(adjusted)}
                    | {"contrasts": result.effects or []}
                    for name, result in results.items()
                ],
            )
        )
        for screen, results in zip(screens, screened_out, strict=True)
    ]
    hypotheses.sort(key=lambda hypothesis: test_names.index(hypothesis.test))
    return header.model_copy(
        update={"questions": hypotheses, "settled": settled, "curves": summaries}
    )


def _find_screened_out(screen: ScreenedColumns) -> dict[str, FirstStageResult]:
    return {
        name: result
        for first, second in zip(screen.first_stage, screen.second_stage, strict=True)
        for name, result in first.items()
        if name not in second and isinstance(result, FirstStageResult)
    }


def _limit_figures(
    hypotheses: list[Hypothesis], curves: dict[str, CurveSummary]
) -> list[Hypothesis]:
    """Keep the figures of the strongest single tests, and of the strongest of each screen.

    Figures along a response in `curves` move to that curve's published grid.
    """
    counts, limited = Counter[str | None](), list(hypotheses)
    for index, hypothesis in sorted(enumerate(hypotheses), key=lambda pair: pair[1].evidence_rank):
        screen = hypothesis.test if hypothesis.screen else None
        counts[screen] += 1
        plots, profile = hypothesis.plots, hypothesis.profile
        if counts[screen] > (MAX_PLOTTED_PER_SCREEN if screen else MAX_PLOTTED_TESTS):
            plots, profile = None, None if screen else profile
        if plots and (curve := next(filter(None, map(curves.get, hypothesis.response)), None)):
            plots = _move_to_grid(plots, curve)
        limited[index] = hypothesis.model_copy(update={"plots": plots, "profile": profile})
    return limited


def _move_to_grid(plots: Plots, curve: CurveSummary) -> Plots:
    """The plots' own times may be single subjects' visits."""
    band = interpolate_band(plots.along_time, curve) if plots.along_time else None
    if (figure := plots.effect) and figure.kind == "along_time":
        lines = {k: moved for k, v in figure.lines.items() if (moved := interpolate_band(v, curve))}
        figure = replace(figure, lines=lines) if len(lines) == len(figure.lines) else None
    return Plots.model_validate(dict(plots, along_time=band, effect=figure))
