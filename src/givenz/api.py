"""The public tests."""

from collections.abc import Callable, Hashable, Mapping
from typing import Literal, TypedDict, Unpack, overload

import numpy as np

from givenz import engine
from givenz.arrays import Data, Seed
from givenz.dataset.variables import format_label
from givenz.errors import InputError, UntestableError
from givenz.hypothesis_tests.calibration.resampling import RESAMPLES, validate_resamples
from givenz.hypothesis_tests.result import Result
from givenz.results.description import Description, EffectSettings, Population
from givenz.threads import one_blas_thread
lazy from givenz import published
lazy from givenz.hypothesis_tests.screen.candidates import (
    LARGE_SCREEN_SIZE,
    Screen,
    read_candidates,
)

PARAMETERS = {
    "variables": """y, x, given
        The response, the predictor and the controls. Each is an array, Series, DataFrame or
        Curves, or a list or dict of these; y may be a Survival. Text, booleans and pandas
        categoricals are categories, and an ordered categorical is also tested for a trend.""",
    "design": """cluster
        Labels. Rows that share one may depend on each other.
    sampling_strata
        A survey's strata, within each of which the `cluster` labels are read.
    order
        Numbers or dates along which the rows are a series; with `cluster`, one for each cluster.
    weights
        Sampling weights, on any scale. Rows of weight zero are left out.
    exposure
        The time or number at risk behind each count in y.
    randomized
        Whether x was assigned at random, within the levels of the categorical controls if the
        randomization was stratified. The test is then that of the effect in `describe`.""",
    "resampling": """resamples
        The draws from the null distribution; 999 by default.
    rng
        A seed or a NumPy generator; fresh entropy by default.
    max_resamples
        Go on up to this many draws while the p-value is small or borderline.""",
    "result": """Result
        The p-value, each view's statistic and null distribution, and the rows that were used.""",
    "raises": """InputError
        If the data are malformed or past a limit.
    UntestableError
        If there are too few rows, events or clusters, or a side is constant or a function of the
        controls.""",
    "calibration": """calibration
        "published" runs Bian & Zhang's Algorithm 1 instead. It takes the options of the function
        of this name in `givenz.published`, and no design.""",
}


class Design(TypedDict, total=False):
    """The keywords that say how the rows were sampled."""

    cluster: Data
    sampling_strata: Data
    order: Data
    weights: Data
    exposure: Data
    randomized: bool


class Options(Design, total=False):
    """The keywords of a calibrated test of the mean."""

    resamples: int | None
    rng: Seed
    max_resamples: int | None


def _format_docstring[Function: Callable[..., object]](function: Function) -> Function:
    function.__doc__ = (function.__doc__ or "").format(**PARAMETERS)
    return function


@overload
def pmdad(
    y: Data,
    x: Data,
    given: Data = None,
    *,
    calibration: Literal["calibrated"] = ...,
    **options: Unpack[Options],
) -> Result: ...
@overload
def pmdad(
    y: Data, x: Data, given: Data = None, *, calibration: Literal["published"], **options: Data
) -> published.PermutationTest: ...
@_format_docstring
def pmdad(
    y: Data, x: Data, given: Data = None, *, calibration: str = "calibrated", **options: Data
) -> Result | published.PermutationTest:
    """Test H0: E(Y | X, Z) = E(Y | Z) by the partial martingale difference-angle divergence.

    Parameters
    ----------
    {variables}
    {design}
    {resampling}
    {calibration}

    Returns
    -------
    {result}
        With calibration="published", a `givenz.published.PermutationTest`.

    Raises
    ------
    {raises}

    Examples
    --------
    >>> import numpy as np, givenz
    >>> z, noise_x, noise_y = np.random.default_rng(0).normal(size=(3, 300))
    >>> x = z**2 + noise_x
    >>> givenz.pmdad(z**2 + noise_y, x, rng=0).pvalue
    0.001
    >>> givenz.pmdad(z**2 + noise_y, x, given=z, rng=0).pvalue > 0.05
    True
    """
    if calibration == "calibrated":
        return _run_calibrated(engine.ConditionalTest.build_pmdad_resampler, y, x, given, **options)
    return published.pmdad(y, x, given, **_validate_published_options(calibration, options))


@overload
def pmdd(
    y: Data,
    x: Data,
    given: Data = None,
    *,
    calibration: Literal["calibrated"] = ...,
    **options: Unpack[Options],
) -> Result: ...
@overload
def pmdd(
    y: Data, x: Data, given: Data = None, *, calibration: Literal["published"], **options: Data
) -> published.PermutationTest: ...
@_format_docstring
def pmdd(
    y: Data, x: Data, given: Data = None, *, calibration: str = "calibrated", **options: Data
) -> Result | published.PermutationTest:
    """Run the test of `pmdad` with one view, the partial martingale difference divergence.

    Parameters
    ----------
    {variables}
    {design}
    {resampling}
    {calibration}

    Returns
    -------
    {result}
        With calibration="published", a `givenz.published.PermutationTest`.

    Raises
    ------
    {raises}

    Examples
    --------
    >>> import numpy as np, givenz
    >>> z, x, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> givenz.pmdd(z + x + noise, x, given=z, rng=0)
    <Result of pmdd: p <= 0.001; 200 rows>
    """
    if calibration == "calibrated":
        return _run_calibrated(engine.ConditionalTest.build_pmdd_resampler, y, x, given, **options)
    return published.pmdd(y, x, given, **_validate_published_options(calibration, options))


@one_blas_thread
def _run_calibrated(
    test: Callable[[engine.ConditionalTest], engine.Resampler],
    y: Data,
    x: Data,
    given: Data,
    *,
    resamples: int | None = None,
    rng: Seed = None,
    max_resamples: int | None = None,
    as_table: bool = False,
    **options: Data,
) -> Result:
    resamples = RESAMPLES if resamples is None else resamples
    validate_resamples(resamples, max_resamples)
    sample = engine.prepare_sample(y, x, given, as_table=as_table, **_drop_unset(options))
    test = engine.ConditionalTest.build_primary_resampler if sample.is_randomized else test
    return engine.calibrate(test(engine.ConditionalTest(sample)), resamples, rng, max_resamples)


def _drop_unset(options: Mapping[str, Data]) -> dict[str, Data]:
    return {name: value for name, value in options.items() if value is not None}


def _validate_published_options(calibration: str, options: dict[str, Data]) -> dict[str, Data]:
    if calibration != "published":
        raise InputError(f'calibration must be "calibrated" or "published"; got {calibration!r}.')
    given = _drop_unset(options)
    for name in given.keys() & {"max_resamples", *Design.__annotations__}:
        raise InputError(f"{name} applies to the calibrated test only.")
    return given


@_format_docstring
def contingency(r: Data, s: Data, given: Data = None, **options: Unpack[Options]) -> Result:
    """Test whether two categories are independent, given the controls.

    Parameters
    ----------
    r, s
        One column each. Numbers count as labels.
    given
        The controls, as for `pmdad`.
    {design}
    {resampling}

    Returns
    -------
    {result}

    Raises
    ------
    {raises}

    Examples
    --------
    >>> import numpy as np, givenz
    >>> rng = np.random.default_rng(0)
    >>> site, exposed = rng.choice(["A", "B", "C"], 400), rng.random(400) < 0.5
    >>> ill = rng.random(400) < np.where(exposed, 0.6, 0.2)
    >>> givenz.contingency(ill, exposed, given=site, rng=0)
    <Result of contingency: p <= 0.001; 400 rows>
    """
    return _run_calibrated(
        engine.ConditionalTest.build_primary_resampler, r, s, given, as_table=True, **options
    )


@_format_docstring
def describe(
    y: Data,
    x: Data,
    given: Data = None,
    *,
    reference: str | float | None = None,
    response_reference: str | float | None = None,
    per: float | None = None,
    logged_response: bool = False,
    logged_predictor: bool = False,
    count: bool = False,
    brief: bool = False,
    population: Population | None = None,
    **design: Unpack[Design],
) -> Description:
    """Estimate the effect of x on y given the controls, with its shape and diagnostics.

    Parameters
    ----------
    {variables}
    reference
        The level of x that the others are compared with; by default the first.
    response_reference
        The level of a binary y that is not the event; by default the first.
    per
        The step of a numeric x, 1 by default; for a logged x a factor, 2 by default.
    logged_response, logged_predictor
        Whether y or x holds natural logarithms. The effect is then a ratio, or is per factor.
    count
        Whether y is a count, so that the effect is a rate ratio even without an exposure.
    brief
        Leave out the figure, the bend, the modifier, the regression and the robustness value.
    population
        Whose average a difference between levels is: "all", "exposed" (the rows at the compared
        level) or "overlap". By default "all", unless the levels overlap poorly.
    {design}

    Returns
    -------
    Description
        The effects with their 95% intervals and standard errors, the share of variance, the
        figure's data, and the checks.

    Raises
    ------
    {raises}

    Examples
    --------
    >>> import numpy as np, givenz
    >>> z, noise_x, noise_y = np.random.default_rng(0).normal(size=(3, 2000))
    >>> x = z + noise_x
    >>> (effect,) = givenz.describe(2 * x + 4 * z + noise_y, x, given=z).effects
    >>> effect.measure, round(effect.estimate), round(effect.crude)
    ('slope', 2, 4)
    """
    references = (None if v is None else format_label(v) for v in (reference, response_reference))
    level, response_level = references
    settings = EffectSettings(
        level, response_level, per, logged_response, logged_predictor, count, brief, population
    )
    sample = engine.prepare_sample(y, x, given, **_drop_unset(design))
    return engine.ConditionalTest(sample).describe(settings)


@_format_docstring
def screen(
    y: Data,
    candidates: Data,
    given: Data = None,
    *,
    resamples: int = RESAMPLES,
    rng: Seed = None,
    max_resamples: int | None = None,
    workers: int | None = None,
    **design: Unpack[Design],
) -> dict[Hashable, Result | UntestableError]:
    """Test each candidate on one shared fit of y; `givenz.adjust` adjusts the p-values.

    With an integer rng and fewer than 200 candidates, each result equals that of a separate call.
    A larger screen first tests its numeric candidates in batches, and runs the full test on those
    with small p-values.

    Parameters
    ----------
    y, given
        The response and the controls, as for `pmdad`.
    candidates
        A frame, a dict of variables, or an array with one in each column.
    {design}
    {resampling}
    workers
        The number of processes, which changes no result. By default one per core, if that pays.

    Returns
    -------
    dict
        By candidate, in the order given, a Result or the UntestableError that says why there is
        none. An array's candidates are named by their column index.

    Examples
    --------
    >>> import numpy as np, givenz
    >>> z, dose, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> results = givenz.screen(z + dose + noise, dict(dose=dose, copy=2 * z), given=z, rng=0)
    >>> results["dose"].pvalue, type(results["copy"]).__name__
    (0.001, 'UntestableError')
    """
    validate_resamples(resamples, max_resamples)
    if workers is not None and workers < 1:
        raise InputError(f"workers must be 1 or more; got {workers}.")
    columns = read_candidates(candidates)
    # One seed serves all candidates.
    seed = rng if isinstance(rng, int | np.integer) else np.random.default_rng(rng).integers(2**63)
    settings = resamples, int(seed), max_resamples, len(columns.keys()) >= LARGE_SCREEN_SIZE
    return Screen(y, given, _drop_unset(design), *settings).run(columns, workers)
