"""Geenens' semiparametric test: the covariates act through one linear index."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from givenz.arrays import Data, Floats, Seed
from givenz.errors import InputError, UntestableError
from givenz.hypothesis_tests.calibration.resampling import validate_resamples
from givenz.published.inputs import TwoWayData, encode_indicators, read_table, validate_smoothable
from givenz.published.pairs import validate_row_count
from givenz.published.tables.assumption import Assumption, check_assumption
from givenz.published.tables.directions import ESTIMATORS, Direction
from givenz.published.tables.kernel import KernelChiSquare, run_integrated_test
from givenz.published.tables.link import evaluate_link
from givenz.threads import one_blas_thread

Estimator = Literal["sls", "sml", "ade", "sir"]

MAX_COVARIATES, MAX_VALUES, ROWS_PER_COVARIATE = 30, 20_000_000, 10
# A first coefficient below this share of the largest is too unstable to be the reference.
MIN_REFERENCE_RATIO = 0.2


@dataclass(frozen=True, eq=False)
class SingleIndex:
    """The index is the sum of coefficients times covariates, in the data's units.

    names: the covariates, with a dummy for each level of a category but its largest.
    reference: the position of the coefficient that is fixed at 1.
    links: each cell's probability (columns, as in test.cells) at the index values `at`.
    test: `kernel_chi2` on the index. It can be trusted only if `assumption` does not reject.
    With one covariate nothing is assumed, and `assumption` is None.
    """

    estimator: str
    names: tuple[str, ...]
    coefficients: Floats
    standard_errors: Floats
    reference: int
    at: Floats
    links: Floats
    test: KernelChiSquare
    assumption: Assumption | None

    @property
    def statistic(self) -> float:
        return self.test.statistic

    @property
    def pvalue(self) -> float:
        return self.test.pvalue

    @property
    def n(self) -> int:
        return self.test.n

    @property
    def resamples(self) -> int:
        return self.test.resamples

    @property
    def null_distribution(self) -> Floats:
        return self.test.null_distribution


@one_blas_thread
def single_index(
    r: Data,
    s: Data,
    given: Data,
    *,
    estimator: Estimator = "sls",
    resamples: int | None = None,
    rng: Seed = None,
) -> SingleIndex:
    """Test two categories for independence given a linear index of the covariates.

    Parameters
    ----------
    r, s : array_like
        The two categories, with one label per row.
    given : array_like or DataFrame
        The covariates, of which at least one is numeric.
    estimator : {"sls", "sml", "ade", "sir"}, default "sls"
        Semiparametric least squares or maximum likelihood, average derivatives, or sliced inverse
        regression.
    resamples : int, optional
        The resamples of the test and of the check of its assumption; by default 999.
    rng : int or Generator, optional
        The seed or generator of the resamples.

    Returns
    -------
    SingleIndex
        The `coefficients`, the kernel `test` on the index, and the test of the `assumption`.

    Examples
    --------
    >>> import numpy as np
    >>> import givenz
    >>> rng = np.random.default_rng(0)
    >>> z = rng.normal(size=(500, 2))
    >>> r, s = z @ [2, -2] + rng.logistic(size=(2, 500)) > 0
    >>> givenz.single_index(r, s, given=z, resamples=99, rng=0).coefficients.round()
    array([ 1., -1.])
    """
    if estimator not in ESTIMATORS:
        raise InputError(f"Unknown estimator {estimator!r}; use one of {', '.join(ESTIMATORS)}.")
    validate_resamples(resamples := 999 if resamples is None else resamples)
    table, generator = read_table(r, s, given, "single_index"), np.random.default_rng(rng)
    names, covariates = _build_design(table, estimator)
    cells = encode_indicators(table.cells)
    occurring, whiten = cells[:, cells.any(0)], _compute_whitening(covariates)
    white = (covariates - covariates.mean(0)) @ whiten
    if len(names) == 1:
        direction, assumption = Direction(np.ones(1), np.zeros((1, 1))), None
    else:
        direction = ESTIMATORS[estimator](occurring, white, generator)
        assumption = check_assumption(occurring, white, direction.estimate, resamples, generator)
    slopes = whiten @ direction.estimate
    strength = np.abs(slopes) * covariates.std(0)
    reference = 0 if strength[0] >= MIN_REFERENCE_RATIO * strength.max() else int(strength.argmax())
    coefficients = slopes / slopes[reference]
    # The delta method, for the ratios of the slopes to the reference's.
    gradient = (whiten - np.outer(coefficients, whiten[reference])) / slopes[reference]
    errors = np.sqrt(np.abs(np.diag(gradient @ direction.covariance @ gradient.T)))
    index = covariates @ coefficients
    at = np.linspace(np.quantile(index, 0.01), np.quantile(index, 0.99), 101)
    links = np.zeros((len(at), len(table.labels)))
    links[:, : cells.shape[1]] = evaluate_link(at / index.std(), index / index.std(), cells)
    test = run_integrated_test(table, {"index": index}, None, resamples, generator)
    return SingleIndex(
        estimator, names, coefficients, errors, reference, at, links, test, assumption
    )


def _build_design(table: TwoWayData, estimator: str) -> tuple[tuple[str, ...], Floats]:
    validate_smoothable(table, "single_index")
    numbers, categories, n = table.covariates.numbers, table.covariates.categories, len(table.r)
    size = len(numbers) + sum(len(category.levels) - 1 for category in categories.values())
    if size > MAX_COVARIATES or n * size * len(table.labels) > MAX_VALUES:
        raise InputError(
            f"single_index takes at most {MAX_COVARIATES} covariates, dummies included, and"
            f" {MAX_VALUES:,} rows times covariates times cells; got {n:,} rows, {size}"
            f" covariates and {len(table.labels)} cells."
        )
    if n < ROWS_PER_COVARIATE * size:
        raise UntestableError(
            f"Too few rows: {n}; an index needs {ROWS_PER_COVARIATE} a covariate."
        )
    if estimator == "ade":
        validate_row_count(n, "ADE")
        if categories:
            raise InputError(
                f"ADE takes continuous covariates only, not {', '.join(categories)}. Use SLS."
            )
    columns = numbers | {
        f"{name} = {level}": (category.codes == code).astype(float)
        for name, category in categories.items()
        for code, level in enumerate(category.levels[1:], 1)
    }
    return tuple(columns), np.column_stack(list(columns.values()))


def _compute_whitening(covariates: Floats) -> Floats:
    """Return the symmetric (ZCA) whitening matrix of the standardized covariates."""
    values, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(covariates.T)))
    if values[0] < 1e-10:
        raise UntestableError("The covariates are collinear, so no one index fits. Drop one.")
    return np.asarray(vectors / np.sqrt(values) @ vectors.T / covariates.std(0)[:, None])
