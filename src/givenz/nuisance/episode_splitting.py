"""Let the controls' effects on a hazard change with time.

Censoring may depend on X, so an early or late misfit would otherwise look like an effect of X.
Follow-up is split into episodes, and a subject's episodes flip together.
"""

from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy.sparse import csc_array

from givenz.arrays import Floats, cap_feature_count
from givenz.dataset.design import SamplingDesign
from givenz.dataset.scaling import standardize
from givenz.families.base import Episodes
from givenz.nuisance.fitting import Fit, fit_family
from givenz.nuisance.residuals import EpisodeFit, Residuals
from givenz.nuisance.smoother.basis import Basis, SmoothTerm, TermKind, build_intercept
from givenz.nuisance.smoother.gls import GLSWeights
from givenz.nuisance.smoother.ridge import UNPENALIZED, Smoother

# A resource cap on the controls with time-varying effects; the polynomial degree in time; and the
# standard deviations at which a control is clipped.
MAX_VARYING_AXES, DEGREE, CLIP_STD = 16, 3, 3.0
# Heuristic: the prior variance falls by this factor with each degree.
PRIOR_DECAY = 4.0


def refit_on_episodes(fit: Fit, residuals: Residuals) -> Residuals:
    """Update a proportional-hazards fit's residuals. Other families' are returned unchanged."""
    predictor = (fit.working.targets - residuals.unweighted)[0]
    if not fit.controls.axes or (episodes := fit.family.split_episodes(predictor)) is None:
        return residuals
    rows, weights = episodes.rows, fit.design.weights
    design = SamplingDesign(len(rows), None if weights is None else weights[rows])
    basis = Basis(_build_terms(fit, predictor, episodes), GLSWeights(design.weights))
    second = fit_family(episodes.family, fit.controls, design, basis)
    # Censoring ties X to time, so the baseline and every important term are left unpenalized.
    basis, variances = second.smoother.basis, second.smoother.variances
    is_free = (second.smoother.is_important | basis.is_kind(TermKind.LINEAR))[basis.term_of_prior]
    smoother = Smoother(basis, np.maximum(variances, UNPENALIZED * is_free))
    by_episode = Residuals.from_fit(second, smoother)
    # The working response has several values for each row, and is not needed any more.
    del episodes, second
    return _aggregate(residuals, by_episode, rows)


def _aggregate(first: Residuals, second: Residuals, rows: NDArray[np.int32]) -> Residuals:
    """Sum the second fit's residuals by row, on the scale of the first fit's."""
    assert first.dispersion is not None and second.dispersion is not None
    smoother, n, units = second.smoother, first.design.n, first.units
    root, values = first.smoother.gls.scale(np.ones(n)), second.weighted[0]
    # Weighted like the scores, which the episodes with an event dominate.
    retained = float(values @ values / np.sum((values / second.relative_std) ** 2))
    values = values * (first.dispersion / second.dispersion)
    functions = [function for term in smoother.basis.terms for function in term.functions]

    def sum_by_group(factor: Floats, groups: NDArray[np.int32], count: int) -> Floats:
        """Sum each active function times `factor` over the episodes of each group."""
        indptr = np.arange(len(groups) + 1, dtype=np.int32)
        data = factor.astype(smoother.working_dtype)
        matrix = csc_array((data, groups, indptr), (count, len(groups)))
        return np.array([matrix @ function for function in compress(functions, smoother.active)])

    scores = sum_by_group(values, units.codes.astype(np.int32)[rows], units.count)
    sums = sum_by_group(smoother.gls.apply_precision((1 / root)[rows]), rows, n)
    episode_fit = EpisodeFit(sums, scores.T @ smoother.covariance, retained)
    return replace(first, values=np.bincount(rows, values, n)[None] / root, episode_fit=episode_fit)


def _build_terms(fit: Fit, predictor: Floats, episodes: Episodes) -> list[SmoothTerm]:
    """Return a baseline per interval, and polynomials in time times each control and eta."""
    _, rows, intervals = episodes
    count = int(intervals.max()) + 1
    axes = fit.controls.axes[: cap_feature_count(MAX_VARYING_AXES, 2 * (DEGREE + 1) * len(rows))]
    in_time = legvander(np.linspace(-1, 1, count), min(DEGREE, count - 1)).T.astype(np.float32)
    degrees = np.arange(len(in_time))
    priors = 1.0 * (degrees == 0), (degrees > 0) * PRIOR_DECAY**-degrees
    baseline = np.eye(count, dtype=np.float32).take(intervals, axis=1)
    terms = [SmoothTerm.build("intervals", baseline, kind=TermKind.LINEAR)]
    for values in (standardize(predictor), *(axis.values for axis in axes)):
        products = in_time.take(intervals, axis=1)
        products *= values.clip(-CLIP_STD, CLIP_STD).astype(np.float32)[rows]
        terms.append(SmoothTerm.build("a change with time", products, *priors))
    return [build_intercept(len(rows)), *terms]
