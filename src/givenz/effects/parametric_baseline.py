"""The usual regression on main effects. statsmodels is imported only when it runs."""

import warnings
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import qr
from scipy.special import chdtrc, fdtrc
lazy from statsmodels.stats.sandwich_covariance import S_hac_simple

from givenz.arrays import ROUNDING, Floats, Mask, center
from givenz.curves.sampled import Curves
from givenz.dataset.design import ResamplingUnits, SamplingDesign
from givenz.dataset.sample import Sample
from givenz.dataset.scaling import standardize
from givenz.dataset.variables import Category, Variable
from givenz.effects.contrasts import Contrasts, build_effect
from givenz.effects.model.penalized import Profile, Ridge, maximize
from givenz.effects.model_terms import Terms
from givenz.families.base import Derivatives, ScalarFamily
from givenz.families.strata import Strata
from givenz.hypothesis_tests.result import Z95, compute_t_quantile
from givenz.nuisance.smoother.basis import build_intercept
from givenz.nuisance.smoother.matrix import AbsorbedBasisMatrix
from givenz.results.description import Effect, Regression

type ErrorType = Literal["model-based", "robust", "clustered", "Newey-West"]

# Resource caps: a few seconds in statsmodels.
MAX_COLUMNS, MAX_VALUES = 300, 3_000_000
# Measured on null data: a level in fewer units than this, and in under a third of all, makes a
# sandwich reject too often; and with fewer events than MIN_EVENTS, so does a model-based Wald test.
MIN_LEVEL_UNITS, MIN_EVENTS = 20, 3
# Numerical: a column is collinear if the others leave less than this fraction of its norm.
RANK_TOLERANCE = 1e-7
# Lazarus, Lewis, Stock and Watson's (2018) rule: the Newey-West lags are this times sqrt(n).
LAG_SCALE = 1.3


class BaselineError(Exception):
    """The regression cannot be run. The message is a clause that says why."""


class BaselineFit(NamedTuple):
    """bread: the inverse information. features: those whose scores it applies to."""

    theta: Floats
    bread: Floats
    features: Floats
    derivatives: Derivatives


def fit_baseline(sample: Sample, fits: list[Contrasts], effects: tuple[Effect, ...]) -> Regression:
    """Estimate the leading contrasts of `effects` by the usual regression."""
    _validate_baseline(sample, fits)
    family, terms, count = fits[0].family, fits[0].terms, len(fits[0].terms.levels)
    features, design = terms.values, sample.design
    rare_levels = _find_rare_levels(terms, design.independent_units)
    if is_rare := len(rare_levels) > 0:
        if not design.is_independent or design.weights is not None:
            raise BaselineError("a value of the predictor is too rare for the design's errors")
        if not family.is_linear and min(map(family.count_informative, rare_levels)) < MIN_EVENTS:
            raise BaselineError("a rare value of the predictor has too few events or non-events")
    if parts := [p for p in sample.smoothed_controls.parts.values() if not isinstance(p, Curves)]:
        controls = center(np.vstack([encode_main_effects(part) for part in parts]))
        if design.strata is not None:
            controls = design.strata.demean(controls, None)
            controls = controls[controls.std(axis=1) > RANK_TOLERANCE]
        features = np.vstack([features, controls[_select_independent(controls)]])
    if not _select_independent(center(features)).all():
        raise BaselineError("the controls' main effects fix a level of the predictor")
    if family.has_intercept and not sample.absorbed:
        features = np.vstack([features, np.ones(sample.n)])
    # Importing statsmodels turns its warnings back on, so they are recorded as well as ignored.
    with warnings.catch_warnings(record=True, action="ignore"), np.errstate(all="ignore"):
        try:
            theta, covariance, errors, df = _fit(family, features, count, design, is_rare)
            eigenvalues = np.linalg.eigvalsh(covariance)
        except ValueError, ArithmeticError:
            raise BaselineError("it did not converge") from None
    if not eigenvalues[0] > ROUNDING * eigenvalues[-1]:
        raise BaselineError("too few rows or clusters are left to estimate its errors")
    wald = theta @ np.linalg.solve(covariance, theta)
    quantile = Z95 if df is None else float(compute_t_quantile(df))
    baseline = tuple(
        replace(build_effect(family, terms, k, theta[k], quantile * se, se), crude=effects[k].crude)
        for k, se in enumerate(np.sqrt(covariance.diagonal()))
    )
    pvalue = chdtrc(count, wald) if df is None else fdtrc(count, df, wald / count)
    return Regression(family.baseline_name, errors, baseline, float(pvalue))


def count_main_effects(z: Variable) -> int:
    return len(z.numbers) + sum(len(category.levels) - 1 for category in z.categories.values())


def encode_main_effects(part: Floats | Category) -> Floats:
    """Return a standardized number, or the indicators of all levels but one."""
    if isinstance(part, Category):
        return np.equal.outer(np.arange(1, len(part.levels)), part.codes).astype(float)
    return standardize(part)[None]


def _find_rare_levels(terms: Terms, units: ResamplingUnits) -> Mask:
    """Return the rows (levels, n) of each level that is in too few units for a sandwich.

    A level's residuals sum to zero, so the sandwich of a rare one is far too small. A number's
    only level is the rows that differ from its median.
    """
    values = terms.values
    levels = (
        values != np.median(values) if terms.number else np.vstack([values, ~values.any(0)]) > 0
    )
    unit_counts = np.count_nonzero(units.sum(levels.astype(np.float32)), axis=0)
    return np.asarray(levels[unit_counts < min(MIN_LEVEL_UNITS, units.count / 3)])


def _validate_baseline(sample: Sample, fits: list[Contrasts]) -> None:
    design, n = sample.design, sample.n
    columns = 1 + len(fits[0].terms.levels) + count_main_effects(sample.smoothed_controls)
    family_limit = fits[0].family.describe_baseline_limit(
        design.weights is not None, design.uses_runs
    )
    for applies, reason in (
        (len(fits) > 1, "the response has more than two labels"),
        (sample.z.curves, "a control is a curve"),
        (fits[0].bounds, "a zero cell leaves it without a finite estimate"),
        (columns > min(MAX_COLUMNS, n - 2), "the controls have too many columns and levels"),
        (n * columns > MAX_VALUES, "the table is too large"),
        (family_limit and not sample.absorbed, family_limit),
    ):
        if applies:
            raise BaselineError(reason)


def _fit(
    family: ScalarFamily, features: Floats, count: int, design: SamplingDesign, is_rare: bool
) -> tuple[Floats, Floats, ErrorType, int | None]:
    """Return the first `count` coefficients, their covariance, its type and degrees of freedom."""
    (k, n), strata = features.shape, design.strata
    fit = _fit_within(family, features, strata) if strata else _fit_pooled(family, features)
    theta, bread, derivatives = fit.theta[:count], fit.bread[:count], fit.derivatives
    if family.has_fixed_dispersion and design.is_plain:
        return theta, bread[:, :count], "model-based", None
    residual_df = max(n - k - (strata.df + 1 if strata else 0), 1)
    if is_rare:
        dispersion = np.sum(derivatives.gradient**2 / derivatives.weights) / residual_df
        return theta, dispersion * bread[:, :count], "model-based", residual_df
    scores = bread @ derivatives.compute_scores(fit.features)
    df = residual_df if family.is_linear else None
    if design.is_independent:
        return theta, n / residual_df * scores @ scores.T, "robust", df
    if design.uses_runs:
        lags = int(LAG_SCALE * np.sqrt(n))
        return theta, S_hac_simple(scores.T[design.sequence], lags), "Newey-West", df
    sums = design.cluster_units.sum(scores)
    factor = len(sums) / (len(sums) - 1) * (n - 1) / (n - k)
    return theta, factor * sums.T @ sums, "clustered", len(sums) - 1


def _fit_pooled(family: ScalarFamily, features: Floats) -> BaselineFit:
    results = family.fit_baseline(features.T)
    if not getattr(results, "converged", True):
        raise ArithmeticError
    derivatives = family.compute_derivatives(results.params @ features)
    return BaselineFit(results.params, results.normalized_cov_params, features, derivatives)


def _fit_within(family: ScalarFamily, features: Floats, strata: Strata) -> BaselineFit:
    """Maximize the within-strata likelihood; statsmodels would loop over the strata in Python."""
    n, penalty = features.shape[1], np.zeros(1)
    matrix = AbsorbedBasisMatrix([build_intercept(n).functions], strata, None)
    start = Ridge.build(matrix, penalty, family.compute_derivatives(np.zeros(n)))
    if not (fit := maximize(family, features, start)).converged:
        raise ArithmeticError
    profile = Profile(Ridge.build(matrix, penalty, fit.derivatives), features)
    return BaselineFit(fit.theta, profile.covariance, profile.residuals, fit.derivatives)


def _select_independent(features: Floats) -> Mask:
    """Return a maximal linearly independent subset of features (k, n), by pivoted QR."""
    upper, order = qr(features.T, mode="r", pivoting=True)
    pivots, keep_mask = abs(upper.diagonal()), np.zeros(len(features), bool)
    keep_mask[order[: np.sum(pivots > RANK_TOLERANCE * pivots.max(initial=0))]] = True
    return keep_mask
