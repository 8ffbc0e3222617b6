"""Recovery of curves from visits, with diagnostics of the fit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from givenz.arrays import Floats, Ints
from givenz.curves import pace
from givenz.curves.likelihood import fit_likelihood
from givenz.curves.model import compute_posterior
from givenz.curves.sampled import Curves
from givenz.curves.schedule import compute_coverage, compute_schedule_scores
from givenz.curves.visits import Visits, read_visits
from givenz.errors import InputError
from givenz.threads import one_blas_thread

Method = Literal["likelihood", "pace"]

FITS = {"likelihood": fit_likelihood, "pace": pace.fit_pace}
# As in R's fdapace.
GRID_POINTS = 51
# The sizes of the diagnostics, and the complete curves that are sampled for the components.
COMPONENTS, EXAMPLES, DESIGN_SUBJECTS, COMPONENT_SUBJECTS = 3, 6, 100, 500
# Chosen: only subjects with two or more visits separate the covariance from the noise.
MIN_REPEATED = 5
# The normal distribution's two-sided 95% point.
Z_95 = 1.96
# The likelihood model is fitted on at most this many subjects, then applied to all.
FITTED_SUBJECTS = 5_000
# When this share of a common grid was measured, only its missing points are imputed.
MIN_FILLED_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class Subject:
    """One subject's visits, and the fitted curve with pointwise 95% limits on the grid."""

    times: Floats
    values: Floats
    fitted: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Recovery:
    """Recovered curves and their diagnostics, in the data's units. Only `curves` holds ids.

    method: "likelihood", "pace", or "none" for complete curves, which pass through unchanged.
    visits: each subject's number of visits. design: the visit times of up to 100 subjects.
    components: up to three eigenfunctions (rows) of unit L2 norm, with their eigenvalues and
    their shares of the variance.
    variance_recovered: the share of the true curves' variance that the visits determine.
    heldout_rmse: the error in predicting a visit from the subject's other visits, with the
    population's mean and covariance held fixed. baseline_rmse: that of the mean curve alone.
    shrinkage: the weight, in subjects, given to a stationary covariance.
    """

    curves: Curves
    method: str
    visits: Ints
    design: tuple[Floats, ...]
    mean: Floats
    components: Floats
    eigenvalues: Floats
    shares: Floats
    examples: tuple[Subject, ...]
    variance_recovered: float = 1.0
    heldout_rmse: float | None = None
    baseline_rmse: float | None = None
    noise_sd: float | None = None
    basis_size: int | None = None
    shrinkage: float | None = None


def recover_curves(
    ids: ArrayLike, times: ArrayLike, values: ArrayLike, *, method: Method = "likelihood"
) -> Curves:
    """Recover one curve per subject from sparse or noisy visits.

    Parameters
    ----------
    ids, times, values : array_like of shape (visits,)
        Each visit's subject, time and measurement, in any order and without missing values.
        Values of one subject at equal times are averaged.
    method : {"likelihood", "pace"}, default "likelihood"
        A spline mixed model, or the PACE method of Yao, Mueller & Wang (2005).

    Returns
    -------
    Curves
        In the order of the sorted ids. Complete curves on a common grid are returned unchanged.

    Examples
    --------
    >>> import numpy as np
    >>> import givenz
    >>> rng = np.random.default_rng(0)
    >>> ids, times = np.arange(40).repeat(4), rng.random(160)
    >>> values = rng.normal(size=40)[ids] * times + rng.normal(0, 0.1, 160)
    >>> givenz.recover_curves(ids, times, values).values.shape
    (40, 51)
    """
    return recover(ids, times, values, method).curves


@one_blas_thread
def recover(
    ids: ArrayLike, times: ArrayLike, values: ArrayLike, method: Method = "likelihood"
) -> Recovery:
    """Recover curves as `recover_curves` does, with diagnostics of the fit.

    Parameters
    ----------
    ids, times, values, method
        As for `recover_curves`.

    Returns
    -------
    Recovery
        The `curves`, with their mean, principal components and prediction errors.

    Examples
    --------
    >>> from givenz.curves.recovery import recover
    >>> fit = recover(["a", "a", "b", "b"], [0, 1, 0, 1], [1, 2, 3, 6])
    >>> fit.method, fit.mean
    ('none', array([2., 4.]))
    """
    if method not in FITS:
        raise InputError(f"Unknown recovery method {method!r}; use 'likelihood' or 'pace'.")
    labels, visits = read_visits(ids, times, values)
    distinct = np.unique(visits.times)
    if (visits.counts < len(distinct)).any():
        return _recover_sparse(labels, visits, distinct, method)
    curves = Curves(visits.values.reshape(len(visits), -1), distinct, labels)
    mean = curves.values.mean(0)
    sample = curves.values[visits.select_subjects(COMPONENT_SUBJECTS)] - mean
    return Recovery(
        curves,
        "none",
        visits.counts,
        (distinct,) * min(len(visits), DESIGN_SUBJECTS),
        mean,
        *_compute_components(sample.T / np.sqrt(len(sample)), curves),
        tuple(
            Subject(distinct, v, v, v, v) for v in curves.values[visits.select_subjects(EXAMPLES)]
        ),
    )


def _recover_sparse(
    labels: NDArray[np.generic], visits: Visits, distinct: Floats, method: Method
) -> Recovery:
    if np.ptp(visits.values) == 0:
        raise InputError("The values are all the same, so there are no curves to recover.")
    if (repeated := (visits.counts > 1).sum()) < MIN_REPEATED:
        raise InputError(
            f"Recovering curves needs {MIN_REPEATED} or more subjects who were seen at two or"
            f" more times; got {repeated}."
        )
    standard, centre, unit = visits.standardize(), visits.values.mean(), visits.values.std()
    should_impute = method != "pace" and visits.counts.mean() >= MIN_FILLED_SHARE * len(distinct)
    if method == "pace":
        grid, fitted = distinct[0] + np.ptp(distinct) * pace.GRID, standard
    else:
        grid = distinct if should_impute or len(distinct) <= GRID_POINTS else _build_grid(distinct)
        fitted = standard.take(standard.select_subjects(FITTED_SUBJECTS))
    if (np.diff(grid) <= 0).any():
        raise InputError("The times differ too little for their size. Subtract the first of them.")
    at = (grid - distinct[0]) / np.ptp(distinct)
    model = FITS[method](fitted)
    posterior = compute_posterior(model, standard, at)
    mean = centre + unit * model.mean(at)
    values = mean + unit * posterior.deviation
    if should_impute:
        values[visits.subject, np.searchsorted(grid, visits.times)] = visits.values
    covered = compute_coverage(standard.times, at)
    weights = Curves(values, grid, coverage=covered).weights
    schedule = compute_schedule_scores(posterior.variance, weights)
    curves = Curves(values, grid, labels, schedule, covered)
    root = model.basis(at) @ model.root
    explained = weights @ np.square(posterior.deviation).mean(0)

    def build_example(subject: int) -> Subject:
        observed = visits.take(np.array([subject]))
        margin = Z_95 * unit * posterior.variance[subject] ** 0.5
        curve = mean + unit * posterior.deviation[subject]
        return Subject(observed.times, observed.values, curve, curve - margin, curve + margin)

    sampled = visits.take(standard.select_subjects(DESIGN_SUBJECTS))
    return Recovery(
        curves,
        method,
        visits.counts,
        tuple(np.split(sampled.times, sampled.starts[1:])),
        mean,
        *_compute_components(unit * root, curves),
        tuple(map(build_example, standard.select_subjects(EXAMPLES))),
        variance_recovered=float(
            explained / (explained + weights @ posterior.variance.mean(0) or 1)
        ),
        heldout_rmse=float(unit * np.mean(posterior.heldout_errors**2) ** 0.5),
        baseline_rmse=float(unit * np.mean(posterior.centred**2) ** 0.5),
        noise_sd=float(unit * model.noise**0.5),
        basis_size=len(model.covariance),
        shrinkage=model.shrinkage,
    )


def _build_grid(distinct: Floats) -> Floats:
    """Return points halfway between equal spacing and the quantiles of the times that occur."""
    even = np.linspace(0, 1, GRID_POINTS)
    position = ((distinct - distinct[0]) / np.ptp(distinct) + np.linspace(0, 1, len(distinct))) / 2
    return np.asarray(np.interp(even, position, distinct))


def _compute_components(root: Floats, curves: Curves) -> tuple[Floats, Floats, Floats]:
    """Return the eigenfunctions, eigenvalues and variance shares of root root', in L2."""
    scale = np.sqrt(Curves(curves.values, curves.grid).weights * np.ptp(curves.grid))
    vectors, singular, _ = np.linalg.svd(root * scale[:, None], full_matrices=False)
    functions = vectors.T[:COMPONENTS] / scale
    functions *= np.where(functions @ scale**2 < 0, -1, 1)[:, None]
    eigenvalues = singular**2
    return functions, eigenvalues[:COMPONENTS], eigenvalues[:COMPONENTS] / (eigenvalues.sum() or 1)
