"""Testing and describing hypotheses that share a response, controls and a design."""

from dataclasses import dataclass, field

from givenz import engine
from givenz.analysis.binning import compute_histogram
from givenz.analysis.dependence import DependenceSearch, diagnose_dependence
from givenz.analysis.plots import build_plots
from givenz.analysis.profile import build_profile
from givenz.analysis.suppression import (
    SmallCellSuppressor,
    choose_effect_settings,
    choose_response_settings,
)
from givenz.analysis.variables import HypothesisData, Variables
from givenz.errors import UntestableError
from givenz.hypothesis_tests.calibration.resampling import calibrate_far_tail
from givenz.hypothesis_tests.result import Result, SampleSummary
from givenz.results.hypotheses import HypothesisResult, MethodResult, ViewResult
from givenz.results.plots import Histogram

# A resource cap: past this many draws, small p-values come from multilevel splitting.
MAX_PLAIN_RESAMPLES = 1_000_000


@dataclass(frozen=True)
class TestOptions:
    """The config's settings that a test depends on."""

    seed: int
    resamples: int
    max_resamples: int | None
    show_rows: bool


@dataclass(frozen=True)
class TestOutcome:
    """`pvalue` is not rounded, since rounding could move its multiple across alpha.

    A hypothesis that cannot be tested has no `pvalue`, and its `result` has the reason.
    """

    result: HypothesisResult
    pvalue: float | None = None
    copies: int = 0

    @classmethod
    def from_reason(cls, reason: object) -> TestOutcome:
        return cls(HypothesisResult(n=0, reason=str(reason)))


@dataclass(frozen=True)
class TestSummary:
    """A test's row of results, with the null distribution of its deciding view."""

    row: MethodResult
    null: Histogram

    @classmethod
    def from_result(cls, result: Result) -> TestSummary:
        view = result.deciding_view
        row = MethodResult(
            method=result.method,
            n=result.n,
            statistic=result.statistic,
            p_value=result.pvalue,
            resamples=result.resamples,
            monte_carlo_error=result.monte_carlo_error,
            views=[
                ViewResult(name=v.name, statistic=v.statistic, p_value=v.pvalue)
                for v in result.views
            ],
            deciding_view=view.name,
        )
        return cls(row, compute_histogram(view.null_distribution, view.statistic))


@dataclass(frozen=True)
class SharedFitInputs:
    """The response's fit depends on the predictor only through its visits and complete rows.

    So one `predictor` stands for all that agree in those, and stays out of the job's key.
    """

    data: HypothesisData
    rows_digest: str
    predictor_curves: Variables
    predictor: Variables = field(repr=False)


def fit_response(inputs: SharedFitInputs) -> engine.ResponseFit | None:
    """Residualize the response. None if it is untestable; each hypothesis then fits its own."""
    try:
        return engine.fit_response(inputs.data.with_predictor(inputs.predictor).prepare_sample())
    except UntestableError:
        return None


def run_tests(
    shared: HypothesisData,
    predictors: list[Variables],
    fit: engine.ResponseFit | None,
    search: DependenceSearch,
    options: TestOptions,
    *,
    detail_threshold: float,
    is_screen: bool,
    is_large: bool,
) -> list[TestOutcome]:
    """Test each of `predictors` with the other variables of `shared`.

    A p-value up to `detail_threshold` gets the search for undeclared dependence. Above it, a
    screen's candidate gets only a brief description. A large screen gets no baseline test.
    """
    use_splitting = is_large or (options.max_resamples or 0) > MAX_PLAIN_RESAMPLES
    calibrate = calibrate_far_tail if use_splitting else engine.calibrate

    def run_test(data: HypothesisData) -> TestOutcome:
        test = engine.ConditionalTest(data.prepare_sample(), fit)
        draws = options.resamples, options.seed
        resampler = test.build_primary_resampler(choose_response_settings(data))
        primary = calibrate(resampler, *draws, options.max_resamples)
        is_detailed = primary.pvalue <= detail_threshold
        result = describe_hypothesis(
            test,
            data,
            TestSummary.from_result(primary),
            search if is_detailed else {},
            is_brief=is_screen and not is_detailed,
            show_rows=options.show_rows,
        )
        if not (is_large or test.sample.is_table or data.randomized):
            baseline = engine.calibrate(test.build_pmdd_resampler(), *draws)
            result.rows.append(TestSummary.from_result(baseline).row)
        return TestOutcome(result, primary.pvalue, primary.copies)

    outcomes = []
    for predictor in predictors:
        try:
            outcomes.append(run_test(shared.with_predictor(predictor)))
        except UntestableError as error:
            outcomes.append(TestOutcome.from_reason(error))
    return outcomes


def describe_hypothesis(
    test: engine.ConditionalTest,
    data: HypothesisData,
    summary: TestSummary,
    search: DependenceSearch,
    *,
    is_brief: bool,
    has_figures: bool = True,
    show_rows: bool,
) -> HypothesisResult:
    """Estimate the effects, and keep of them and of the rows only what may be published."""
    suppressor = SmallCellSuppressor(test.sample, show_rows)
    description = test.describe(choose_effect_settings(data, suppressor, is_brief))
    sample = SampleSummary.from_sample(test.sample)
    return HypothesisResult.model_validate(
        suppressor.filter_description(description)
        | {
            "n": sample.n,
            "sampling": sample,
            "controls": sample.controls,
            "schedules": sample.schedules,
            "rows": [summary.row],
            "within_blocks": test.blocks is not None,
            "suspicion": diagnose_dependence(test, data, search),
            "profile": build_profile(data, test.sample.positions) if has_figures else None,
            "plots": build_plots(summary.row, summary.null, description, suppressor)
            if has_figures
            else None,
        }
    )
