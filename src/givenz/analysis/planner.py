"""The steps of an analysis, in order: ingest, recover curves, residualize, test, aggregate.

`analyze` and the pipeline both run this plan, with different executors.
"""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import batched, groupby

from givenz.analysis import provenance, published, resources, screening, testing
from givenz.analysis.aggregate import ScreenedColumns, TestedHypothesis, aggregate
from givenz.analysis.curves import CurveData
from givenz.analysis.dependence import DependenceSearch
from givenz.analysis.executor import Executor
from givenz.analysis.hypotheses import ColumnSpecs, ConfigValidator, PlannedHypothesis
from givenz.analysis.resources import JobInfo, Resources
from givenz.analysis.variables import HypothesisData, Variables, recover_curves
from givenz.engine import ResponseFit
from givenz.hypothesis_tests.calibration.resampling import MAX_RESAMPLES
from givenz.hypothesis_tests.screen.candidates import LARGE_SCREEN_SIZE
from givenz.io.specs import ColumnSpec
from givenz.io.table import DependenceCandidates, Table
from givenz.io.variables import ColumnBlock, LoadedVariable, load_variable
from givenz.results.model import AnalysisResults
from givenz.results.published import PublishedResult
from givenz.results.runs import Settings
from givenz.versions import describe_software

DEFAULT_RESAMPLES = 999
# Resource caps. A batch spares the scheduler, but only separate jobs run in parallel.
BATCH_HYPOTHESES, BATCH_ROWS = 20, 20_000
BLOCK_COLUMNS, BLOCK_VALUES = 2_500, 1_000_000
# Lower bounds on `alpha` where it selects what a job computes, so that no usual value changes a
# job's key: for the search for dependence, and for the details that a large screen keeps.
DETAIL_THRESHOLD, SCREEN_DETAIL_THRESHOLD = 0.1, 0.05


def compute_max_resamples(hypothesis_count: int, alpha: float) -> int:
    """Return enough draws that 20 are expected to exceed a result at the strictest threshold.

    Rounded up to 1, 2 or 5 times a power of ten, so that one more test seldom changes it.
    """
    needed = min(max(10_000, 20 * hypothesis_count / alpha), MAX_RESAMPLES)
    power: int = 10 ** math.floor(math.log10(needed))
    return min(step * power for step in (1, 2, 5, 10) if step * power >= needed) - 1


def load_columns(table: Table, specs: ColumnSpecs) -> ColumnBlock:
    return _stack_columns({k: load_variable(table, spec) for k, spec in specs.items()}, specs)


def _stack_columns(variables: Variables, specs: ColumnSpecs) -> ColumnBlock:
    return ColumnBlock.from_variables(variables, [spec.columns[0] for spec in specs.values()])


class Planner:
    """Submits the steps for a validated config to `executor`."""

    def __init__(self, validated: ConfigValidator, executor: Executor) -> None:
        self.validated, self.executor = validated, executor
        self.config = config = validated.config
        self._by_test = {k: list(v) for k, v in groupby(validated.hypotheses, lambda h: h.test)}
        self._curves: dict[str, CurveData] = {}
        self._load_variable = cache(self._submit_variable)
        self._find_candidates = cache(self._submit_dependence_candidates)
        family_size = 1 if config.adjust == "none" else len(validated.hypotheses)
        resamples = config.resamples or DEFAULT_RESAMPLES
        cap = None if config.resamples else compute_max_resamples(family_size, config.alpha)
        self.options = testing.TestOptions(config.seed, resamples, cap, config.show_rows)
        self.settings = Settings.model_validate(dict(config) | vars(self.options))

    def submit_analysis(self, hashes: dict[str, str]) -> AnalysisResults:
        """`hashes` holds each table's SHA-256, for the provenance."""
        screens, others = self._split_screen_columns()
        batches = list(self._submit_tests(others))
        outcomes = {
            id(hypothesis): (results, index)
            for batch, results in batches
            for index, hypothesis in enumerate(batch)
        }
        tested = [
            TestedHypothesis(
                provenance.build_spec(self.validated, h),
                *outcomes.get(id(h), ([testing.TestOutcome.from_reason(h.reason)], 0)),
                [] if h.reason else list(self._submit_published(h)),
            )
            for h in others
        ]
        screened = self._submit_screens(screens, [results for _, results in batches])
        header = AnalysisResults(
            title=self.config.title,
            show_rows=self.config.show_rows,
            settings=self.settings,
            tables={k: provenance.describe_table(self.validated, k, v) for k, v in hashes.items()},
            versions=describe_software(),
            questions=[],
            curves={},
        )
        arguments = header, list(self._by_test), tested, screened, self._curves
        return self.executor.submit(JobInfo("all results"), aggregate, *arguments)

    def _submit_variable(self, name: str, spec: ColumnSpec) -> LoadedVariable:
        loaded = self.validated.variables[spec]
        visits = self.executor.ingest(JobInfo(name, name), loaded, spec.table, load_variable, spec)
        if loaded.kind != "curve":
            return visits
        info = JobInfo(name, name, resources.estimate_recovery(len(loaded.measurements.times)))
        method = spec.recovery or self.config.recovery
        curves = self.executor.submit(info, recover_curves, visits, method)
        axis = provenance.describe_time_axis(self.validated.tables[spec.table], spec)
        self._curves[name] = CurveData(visits, curves, *axis)
        return curves

    def _load_variables(self, specs: ColumnSpecs) -> Variables:
        return {name: self._load_variable(name, spec) for name, spec in specs.items()}

    def _load_shared(self, hypothesis: PlannedHypothesis) -> HypothesisData:
        """Return the hypothesis' variables, without its predictor."""
        roles = (
            hypothesis.response,
            dict[str, ColumnSpec](),
            hypothesis.given,
            hypothesis.design_specs,
        )
        test = self.config.tests[hypothesis.test]
        y, x, z, design = map(self._load_variables, roles)
        return HypothesisData(y, x, z, design, test.randomized, test.population)

    def _measure_size(self, hypothesis: PlannedHypothesis) -> tuple[int, int]:
        """Return the numbers of rows and of columns."""
        widths = (self.validated.variables[spec].width for spec in hypothesis.specs.values())
        return hypothesis.cases.n, sum(widths)

    def _submit_tests(
        self, hypotheses: list[PlannedHypothesis]
    ) -> Iterator[tuple[tuple[PlannedHypothesis, ...], list[testing.TestOutcome]]]:
        """Yield batches of the testable hypotheses, each with its outcomes.

        A fit is many times the size of its data, so it is a step of its own only if it is shared.
        """
        keys = [(h, self._compute_fit_key(h)) for h in hypotheses if not h.reason]
        uses, groups = Counter(key for _, key in keys), defaultdict(list)
        for hypothesis, key in keys:
            self._load_variables(hypothesis.specs)  # Lists the curves in the config's order.
            shared_key = key if key and uses[key] > 1 else None
            groups[shared_key, hypothesis.test, *hypothesis.design.values()].append(hypothesis)
        fits: dict[Hashable, ResponseFit | None] = {None: None}
        for (key, *_), group in groups.items():
            if key not in fits:
                fits[key] = self._submit_fit(group[0])
            size = max(1, min(BATCH_HYPOTHESES, BATCH_ROWS // group[0].cases.n))
            for batch in batched(group, size, strict=False):
                yield batch, self._submit_batch(batch, fits[key])

    def _compute_fit_key(self, hypothesis: PlannedHypothesis) -> Hashable:
        if hypothesis.is_table:
            return None
        curves = self._select_curves(hypothesis.predictor)
        roles = hypothesis.response, hypothesis.given, hypothesis.design_specs, curves
        return _hash_rows(hypothesis), *(tuple(role.items()) for role in roles)

    def _select_curves(self, specs: ColumnSpecs) -> ColumnSpecs:
        return {k: s for k, s in specs.items() if self.validated.variables[s].kind == "curve"}

    def _submit_fit(self, hypothesis: PlannedHypothesis) -> ResponseFit | None:
        inputs = testing.SharedFitInputs(
            self._load_shared(hypothesis),
            _hash_rows(hypothesis),
            self._load_variables(self._select_curves(hypothesis.predictor)),
            self._load_variables(hypothesis.predictor),
        )
        info = _describe_job(resources.estimate_tests(*self._measure_size(hypothesis)), hypothesis)
        return self.executor.submit(info, testing.fit_response, inputs)

    def _submit_batch(
        self, batch: tuple[PlannedHypothesis, ...], fit: ResponseFit | None
    ) -> list[testing.TestOutcome]:
        test, options = batch[0].test, self.options
        rows, columns = map(max, zip(*map(self._measure_size, batch), strict=True))
        # At worst, every test draws up to the cap.
        resamples = options.max_resamples or options.resamples
        has_margin = self.config.tests[test].negligible is not None
        return self.executor.submit(
            _describe_job(resources.estimate_tests(rows, columns, len(batch), resamples), *batch),
            testing.run_tests,
            self._load_shared(batch[0]),
            [self._load_variables(hypothesis.predictor) for hypothesis in batch],
            fit,
            self._plan_dependence_search(*batch),
            options,
            detail_threshold=1 if has_margin else max(DETAIL_THRESHOLD, self.config.alpha),
            is_screen=len(self._by_test[test]) > 1,
            is_large=len(self._by_test[test]) >= LARGE_SCREEN_SIZE,
        )

    def _split_screen_columns(
        self,
    ) -> tuple[list[list[PlannedHypothesis]], list[PlannedHypothesis]]:
        """Return the plain numeric columns of large screens, by test and table; and the rest.

        A margin, a published method or randomization needs each candidate's own fit.
        """
        screens, others = defaultdict(list), []
        for hypothesis in self.validated.hypotheses:
            test = self.config.tests[hypothesis.test]
            name, spec = next(iter(hypothesis.predictor.items()))
            if (
                len(self._by_test[hypothesis.test]) >= LARGE_SCREEN_SIZE
                and not (hypothesis.reason or test.methods or test.negligible or test.randomized)
                and self.validated.variables[spec].kind == "scalar"
                and name not in self.config.variables
                and spec == ColumnSpec(spec.table, spec.columns)
            ):
                screens[hypothesis.test, spec.table].append(hypothesis)
            else:
                others.append(hypothesis)
        return list(screens.values()), others

    def _submit_screens(
        self, screens: list[list[PlannedHypothesis]], others: list[list[testing.TestOutcome]]
    ) -> list[ScreenedColumns]:
        if not screens:
            return []
        blocks = [list(self._submit_first_stage(screen)) for screen in screens]
        by_test = [(str(info.subject), first) for own in blocks for info, _, first in own]
        shortlist = self.executor.submit(
            JobInfo("the shortlist"), screening.select_shortlist, by_test, others, self.settings
        )
        screened = []
        for (hypothesis, *_), screen_blocks in zip(screens, blocks, strict=True):
            spec = provenance.remove_predictor(provenance.build_spec(self.validated, hypothesis))
            shared, search = self._load_shared(hypothesis), self._plan_dependence_search(hypothesis)
            second_stage = [
                self.executor.submit(
                    info,
                    screening.examine_columns,
                    *(shared, columns, self.options, first, shortlist, search, spec),
                )
                for info, columns, first in screen_blocks
            ]
            screened.append(ScreenedColumns(spec, [b[2] for b in screen_blocks], second_stage))
        return screened

    def _submit_first_stage(
        self, screen: list[PlannedHypothesis]
    ) -> Iterator[tuple[JobInfo, ColumnBlock, screening.FirstStage]]:
        rows, width = screen[0].cases.available, self._measure_size(screen[0])[1]
        threshold = max(SCREEN_DETAIL_THRESHOLD, self.config.alpha)
        for block in batched(
            screen, max(1, min(BLOCK_COLUMNS, BLOCK_VALUES // rows)), strict=False
        ):
            specs = {name: spec for h in block for name, spec in h.predictor.items()}
            loaded = _stack_columns(
                {k: self.validated.variables[s] for k, s in specs.items()}, specs
            )
            # At worst every column needs the full test, which reaches the far tail in few draws.
            needs = resources.estimate_tests(rows, width, len(block), resources.FAR_TAIL_DRAWS)
            info = _describe_job(needs, *block)
            columns = self.executor.ingest(
                JobInfo(info.label, info.subject), loaded, loaded.table, load_columns, specs
            )
            arguments = self._load_shared(screen[0]), columns, self.options, threshold
            yield info, columns, self.executor.submit(info, screening.look_at_columns, *arguments)

    def _plan_dependence_search(self, *hypotheses: PlannedHypothesis) -> DependenceSearch:
        """Search the tables whose rows are taken as independent only by default."""
        return {
            spec.table: self._find_candidates(hypothesis.test, spec.table)
            for hypothesis in hypotheses
            if not hypothesis.design.keys() & {"cluster", "order"}
            for spec in hypothesis.specs.values()
            if not self.config.tables[spec.table].independent_rows
        }

    def _submit_dependence_candidates(self, test: str, name: str) -> DependenceCandidates:
        """A screen's categories are searched too, since one may group the rows for the others."""
        hypotheses, variables = self._by_test[test], self.validated.variables
        specs = [
            spec
            for hypothesis in hypotheses
            for spec in (*hypothesis.predictor.values(), *hypothesis.design.values())
            if spec.role or len(hypotheses) == 1 or variables[spec].kind != "category"
        ]
        specs += [*hypotheses[0].response.values(), *hypotheses[0].given.values()]
        used = dict.fromkeys(
            sorted(c for spec in specs if spec.table == name for c in spec.columns)
        )
        candidates = self.validated.tables[name].find_dependence_candidates(used)
        step = Table.find_dependence_candidates
        return self.executor.ingest(JobInfo(name, name), candidates, name, step, used)

    def _submit_published(self, hypothesis: PlannedHypothesis) -> Iterator[PublishedResult]:
        config, size = self.config, self._measure_size(hypothesis)
        methods = config.tests[hypothesis.test].methods
        for method in (None, *methods) if hypothesis.is_table else methods:
            data = self._load_shared(hypothesis)
            data = data.with_predictor(self._load_variables(hypothesis.predictor))
            estimate = resources.estimate_published if method else resources.estimate_tests
            info, bandwidth = _describe_job(estimate(*size), hypothesis), None
            if method and method.method == "pmdad_published" and method.bandwidth is None:
                bandwidth = self.executor.submit(info, published.select_bandwidth, data)
            arguments = data, method, bandwidth, config.seed, config.resamples, config.show_rows
            yield self.executor.submit(info, published.run_published, *arguments)


def _hash_rows(hypothesis: PlannedHypothesis) -> str:
    return hashlib.sha256(hypothesis.cases.rows[next(iter(hypothesis.response))].data).hexdigest()


def _describe_job(needs: Resources, first: PlannedHypothesis, *others: object) -> JobInfo:
    more = f" and {len(others)} more" if others else ""
    return JobInfo(f"{first.test} ({', '.join(first.predictor)}{more})", first.test, needs)
