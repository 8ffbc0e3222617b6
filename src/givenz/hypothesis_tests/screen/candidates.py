"""Test many candidates against one response, on one fit of it."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import batched, compress

import numpy as np
import pandas as pd
lazy import joblib

from givenz import engine
from givenz.arrays import Data, Floats
from givenz.dataset.inputs import to_pandas
from givenz.dataset.scaling import is_rounding_error
from givenz.dataset.variables import Category, Variable
from givenz.errors import InputError, UntestableError
from givenz.hypothesis_tests.calibration.resampling import calibrate_far_tail
from givenz.hypothesis_tests.contingency.blocks import can_block
from givenz.hypothesis_tests.result import Result
from givenz.hypothesis_tests.screen.batch import Batch
from givenz.threads import map_in_threads, one_blas_thread

type Outcomes = dict[Hashable, Result | UntestableError]
# A frame is not split, since thousands of Series are slow to create.
type Candidates = Mapping[Hashable, Data] | pd.DataFrame

# From this many candidates on, a screen has a batched first stage.
LARGE_SCREEN_SIZE = 200
# A candidate whose first-stage p-value is at most this gets the full test.
FULL_TEST_THRESHOLD = 0.004
# Heuristic: the fraction of the rows that a candidate may lack in the first stage.
MAX_MISSING_FRACTION = 0.3
# Measured: starting a process takes about as long as 200 small tests.
MIN_PARALLEL_TESTS = 400
# Resource caps: the values in one batch, which then stays in the processor's cache, and the
# response's coordinates.
BATCH_VALUES, MAX_RESPONSE_DIMENSION = 100_000, 8


@dataclass(frozen=True, eq=False)
class Screen:
    """What all candidates share. is_large: whether there are at least LARGE_SCREEN_SIZE."""

    y: Data
    given: Data
    design: dict[str, Data]
    resamples: int
    seed: int
    max_resamples: int | None
    is_large: bool

    def run(self, candidates: Candidates, workers: int | None) -> Outcomes:
        """Run both stages. By default, many full tests are spread over one process per core."""
        outcomes: Outcomes = {}
        columns, fit = _select_numeric(candidates) if self.is_large else {}, None
        first = next((name for name, values in columns.items() if np.ptp(values) > 0), None)
        if first is not None and (batch := self.build_batch(first, candidates[first], None)):
            outcomes |= self.run_first_stage(batch, columns)
            fit = batch.fit
        names = [name for name in candidates if name not in outcomes]
        workers = workers or (joblib.cpu_count() if len(names) >= MIN_PARALLEL_TESTS else 1)
        chunks = [names[start::workers] for start in range(min(workers, len(names)))]
        run_chunk = joblib.delayed(self.run_full_tests)
        jobs = (run_chunk({name: candidates[name] for name in chunk}, fit) for chunk in chunks)
        for chunk_outcomes in joblib.Parallel(max(len(chunks), 1))(jobs):
            outcomes |= chunk_outcomes
        return {name: outcomes[name] for name in candidates}

    def calibrate(self, resampler: engine.Resampler) -> Result:
        calibrate = calibrate_far_tail if self.is_large else engine.calibrate
        return calibrate(resampler, self.resamples, self.seed, self.max_resamples)

    @one_blas_thread
    def run_full_tests(
        self, candidates: Mapping[Hashable, Data], fit: engine.ResponseFit | None
    ) -> Outcomes:
        outcomes: Outcomes = {}
        for name, candidate in candidates.items():
            try:
                test = engine.ConditionalTest(self._prepare_sample(name, candidate), fit)
                fit = test.shareable_response if test.blocks is None else fit
                outcomes[name] = self.calibrate(test.build_primary_resampler())
            except UntestableError as error:
                outcomes[name] = error
        return outcomes

    @one_blas_thread
    def build_batch(
        self, name: Hashable, candidate: Data, fit: engine.ResponseFit | None
    ) -> Batch | None:
        """Return the first stage for numeric candidates like this one, or None if there is none."""
        try:
            test = engine.ConditionalTest(self._prepare_sample(name, candidate), fit)
            # Which rows are duplicates depends on the candidate, and a batch has no Wald test.
            if test.sample.is_randomized or test.sample.copies:
                return None
            if len(test.shareable_response.points) > MAX_RESPONSE_DIMENSION:
                return None
        except UntestableError:
            return None
        if test.shareable_response.trend is not None or not test.shareable_response.noise:
            return None
        return Batch(test.sample, test.shareable_response, self.resamples, self.seed)

    @one_blas_thread
    def run_first_stage(
        self, batch: Batch, columns: Mapping[Hashable, Floats]
    ) -> dict[Hashable, Result]:
        """Return the batched results of the candidates that need no full test."""
        threshold = max(FULL_TEST_THRESHOLD, 2 / (self.resamples + 1))

        def test_chunk(chunk: tuple[list[Hashable], Floats]) -> dict[Hashable, Result]:
            results = sorted(batch.test(chunk[1]).items())
            return {chunk[0][k]: result for k, result in results if result.pvalue > threshold}

        chunks = map_in_threads(test_chunk, iter_batches(batch, columns), True)
        return {name: result for chunk in chunks for name, result in chunk.items()}

    def _prepare_sample(self, name: Hashable, candidate: Data) -> engine.Sample:
        return engine.prepare_sample(self.y, {name: candidate}, self.given, **self.design)


def iter_batches(
    batch: Batch, columns: Mapping[Hashable, Floats]
) -> Iterator[tuple[list[Hashable], Floats]]:
    """Yield the names and values of the columns that the batch can test, in its sample's order."""
    sample = batch.sample
    # A binary candidate against a category is a table, which may have its own exact test.
    binary = Variable({"binary": Category.from_values(np.arange(sample.n) % 2)})
    excludes_binary = can_block(replace(sample, x=binary))
    for names in batched(columns, max(BATCH_VALUES // sample.n, 8), strict=False):
        values = np.array([columns[name] for name in names], float)[:, sample.positions]
        low, high = (bound.reduce(values, axis=1) for bound in (np.fmin, np.fmax))
        is_usable = np.isnan(values).mean(axis=1) <= MAX_MISSING_FRACTION
        is_usable &= ~is_rounding_error(low, high)
        if excludes_binary:
            is_usable &= ((values > low[:, None]) & (values < high[:, None])).any(axis=1)
        if is_usable.any():
            yield list(compress(names, is_usable)), values[is_usable]


def read_candidates(candidates: Data) -> Candidates:
    """Return the candidates by name. Those in a list or an array are named by their index."""
    candidates = to_pandas(candidates)
    if not isinstance(candidates, Mapping | pd.DataFrame):
        columns = candidates if isinstance(candidates, list) else np.atleast_2d(candidates.T)
        return dict(enumerate(columns))
    if len(set(names := list(candidates))) < len(names):
        raise InputError("The candidates' names must be distinct.")
    return candidates


def _select_numeric(candidates: Candidates) -> dict[Hashable, Floats]:
    """Return the finite numeric columns that are aligned with the first. The rest are validated
    one by one, in the full test.
    """
    columns: dict[Hashable, Floats] = {}
    if isinstance(candidates, pd.DataFrame):
        numeric = candidates.loc[:, np.array([*map(_is_numeric, candidates.dtypes)])]
        columns = dict(zip(numeric, numeric.to_numpy(float).T, strict=True))
    else:
        first = None
        for name, value in candidates.items():
            if (
                type(value) in (np.ndarray, pd.Series)
                and value.ndim == 1
                and _is_numeric(value.dtype)
            ):
                first = value if first is None else first
                is_alike = type(value) is type(first) and len(value) == len(first)
                if is_alike and (isinstance(value, np.ndarray) or value.index.equals(first.index)):
                    columns[name] = np.asarray(value)
    return {name: values for name, values in columns.items() if np.isfinite(values).all()}


def _is_numeric(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"
