"""Cinelli and Hazlett's (2020) robustness value, and the measured control that benchmarks it.

For odds, rates and hazards, the sums of squares are those of the last IRLS step.
"""

from dataclasses import replace

import numpy as np

from givenz.arrays import DECIMALS, ROUNDING, TINY, Floats, Mask, center
from givenz.curves.sampled import Curves
from givenz.dataset.design import SamplingDesign
from givenz.dataset.sample import Sample
from givenz.dataset.scaling import standardize
from givenz.dataset.variables import Category, Part, Variable
from givenz.effects.contrasts import Contrasts
from givenz.effects.model.penalized import invert
from givenz.effects.model.sandwich import estimate_dispersion
from givenz.effects.parametric_baseline import MAX_COLUMNS, count_main_effects, encode_main_effects
from givenz.families.multivariate import MultivariateGaussian
from givenz.nuisance.controls import Controls, build_controls, merge_rare_levels
from givenz.nuisance.features.coordinates import compute_pc_scores, encode_part
from givenz.nuisance.fitting import fit_family
from givenz.nuisance.predictor import THRESHOLD_OFFSET, PredictorFit
from givenz.nuisance.smoother.axes import Axis
from givenz.nuisance.smoother.basis import Basis
from givenz.nuisance.smoother.gls import GLSWeights, combine_weights
from givenz.nuisance.smoother.ridge import Smoother
from givenz.results.description import Robustness

# A resource cap: the benchmark control is chosen and refitted on this many random rows.
MAX_ROWS = 5_000
# Resource caps on the functions with which a number and a curve are ranked. Each has at least two.
MAX_NUMBER_SIZE, MAX_CURVE_SIZE = 8, 20
# Numerical: makes nested categories, which repeat each other's levels, invertible.
RIDGE = 1e-9


def estimate_robustness(
    sample: Sample, fit: Contrasts, x: PredictorFit, explained: float | None
) -> Robustness | None:
    """Return the robustness of the most significant contrast; None if a ratio is 0 or infinite.

    explained: the share of X's variance that all the controls explain.
    """
    if fit.bounds:
        return None
    theta, profile, derivatives = fit.estimate.theta, fit.estimate.profile, fit.estimate.derivatives
    significance = abs(theta) / (fit.estimate.sandwich.margins + TINY)
    term, gradient = int(significance.round(DECIMALS).argmax()), derivatives.gradient
    # The dispersion counts each sampling weight twice, and a sum of squares counts it once.
    unweighting = gradient @ (gradient / fit.family.weights) / (gradient @ gradient + TINY)
    dispersion = float(estimate_dispersion(derivatives, profile) * unweighting + TINY)
    rss = dispersion * max(float(np.maximum(1 - profile.ridge.leverage, 0).sum()) - len(theta), 1)
    cohen_f = abs(theta[term]) / np.sqrt(profile.covariance[term, term] * rss)
    f_to_limit = cohen_f * max(1 - 1 / (significance[term] + TINY), 0)
    # (sqrt(f^4 + 4 f^2) - f^2) / 2, in a form that does not cancel.
    value, value_to_limit = (float(2 * f / (f + np.hypot(f, 2))) for f in (cohen_f, f_to_limit))
    robustness = Robustness(fit.terms.levels[term], value, value_to_limit, None, None, None)
    if sample.absorbed:
        return robustness
    rows = np.arange(min(sample.n, MAX_ROWS))
    z, rss = sample.z.take(rows), rss * len(rows) / sample.n
    tested = Variable(
        {name: part for name, part in z.parts.items() if name not in sample.schedules}
    )
    if (control := _find_strongest_control(tested, fit, term, rss)) is None:
        return robustness
    others = {k: part for k, part in z.parts.items() if control not in (k, sample.schedules.get(k))}
    controls = build_controls(merge_rare_levels(Variable(others), len(rows)), len(rows))
    with_x, with_y = _refit_without_control(sample.design, controls, fit, x, dispersion)
    with_x = with_x if others or explained is None else explained
    return replace(robustness, control=control, with_predictor=with_x, with_response=with_y)


def _refit_without_control(
    design: SamplingDesign, others: Controls, fit: Contrasts, x: PredictorFit, dispersion: float
) -> tuple[float, float]:
    """Refit both sides on the `others`, with term selection, on their leading rows.

    Returns the dropped control's partial R2 with X, from leave-one-out errors, and with the
    response given X, adjusted for the degrees of freedom at the full model's `dispersion`.
    """
    n, estimate = others.points.shape[1], fit.estimate
    weights = design.row_weights[:n]
    if n < design.n:
        # Few of the rows in a random subsample depend on each other.
        design = SamplingDesign(n)

    def refit(targets: Floats, precision: Floats, threshold_offset: float) -> Smoother:
        basis = Basis(others.terms, GLSWeights(combine_weights(precision, None)), others.cells)
        reduced = fit_family(MultivariateGaussian(targets), others, design, basis)
        return reduced.add_selected_terms(None, threshold_offset).unwhitened

    px = refit(points := x.points[:, :n], weights, THRESHOLD_OFFSET)
    errors = x.reml_smoother.compute_loo_errors(x.points)[:, :n], px.compute_loo_errors(points)
    x_full, x_reduced = (np.vdot(values * weights, values) for values in errors)
    working = fit.family.build_working_response(predictor := estimate.derivatives.predictor)
    weights = weights if working.precision is None else weights * working.precision[:n]
    full = (working.targets - predictor)[0, :n]
    partial = (working.targets - estimate.theta @ fit.terms.values)[:, :n]
    py, terms = refit(partial, weights, 0), px.residuals(fit.terms.values[:, :n])
    reduced = py.residuals(partial)[0]
    # X takes over what it can of the dropped control's effect.
    reduced -= invert(terms * weights @ terms.T) @ (terms * weights @ reduced) @ terms
    df = py.residual_variances.sum() - len(terms)
    noise_gain = dispersion * (df - (1 - estimate.profile.leverage[:n]).sum())
    gain = max(float(weights @ (reduced**2 - full**2) - noise_gain), 0)
    return max(float(1 - x_full / x_reduced), 0), gain / (gain + dispersion * max(float(df), 1))


def _find_strongest_control(z: Variable, fit: Contrasts, term: int, rss: float) -> str | None:
    """Return the control with the largest bias bound, R2_y R2_x / (1 - R2_x), in an additive model.

    None if there is no control, or if that model would have too many columns.
    """
    if len(z.parts) < 2:
        return next(iter(z.parts), None)
    n, count = len(next(iter(z.parts.values()))), len(fit.terms.levels)
    min_size = count + 1 + count_main_effects(z) + len(z.numbers) + 2 * len(z.curves)
    if min_size > min(MAX_COLUMNS, n / 2):
        return None
    size = max(min(MAX_COLUMNS, n // 5) // len(z.parts), 2)
    blocks = [_encode_control(part, size) for part in z.parts.values()]
    control_of = np.repeat(np.arange(-1, len(blocks)), [count + 1, *map(len, blocks)])
    features = np.vstack([fit.terms.values[:, :n], np.ones(n), *blocks])
    derivatives = fit.estimate.derivatives
    gram = (features * derivatives.weights[:n]) @ features.T
    covariance = invert(gram + RIDGE * np.diag(gram.diagonal()))
    working = derivatives.weights * derivatives.predictor + derivatives.gradient
    in_y = covariance @ (features @ working[:n])
    # Row `term` of the inverse holds that term's regression on all the others.
    in_x = covariance[term] / covariance[term, term]
    reduced = covariance - np.outer(in_x, covariance[term])
    masks = control_of == np.arange(len(blocks))[:, None]
    # Both gains are in excess of what noise gives, or controls with more functions would win.
    x_variance = 1 / (n * covariance[term, term])
    x_gains = np.array([_compute_excess(in_x, reduced, m, x_variance) for m in masks])
    y_gains = np.array([_compute_excess(in_y, covariance, m, rss / n) for m in masks])
    return list(z.parts)[int(np.argmax(x_gains * y_gains / (y_gains + rss)))]


def _encode_control(part: Part, size: int) -> Floats:
    """Return a category's indicators, or up to `size` functions of a number or a curve."""
    if isinstance(part, Curves):
        return compute_pc_scores(encode_part(part), min(size, MAX_CURVE_SIZE))
    if isinstance(part, Category):
        return encode_main_effects(part)
    values = standardize(part)
    features = np.vstack([values, values**2, Axis("", values).compute_basis(MAX_NUMBER_SIZE - 2)])
    return center(features[:size])


def _compute_excess(coefficients: Floats, covariance: Floats, mask: Mask, variance: float) -> float:
    """Return the extra sum of squares of the features in `mask`, less its null expectation."""
    gain = coefficients[mask] @ invert(covariance[mask][:, mask]) @ coefficients[mask]
    return max(float(gain - mask.sum() * variance), ROUNDING * variance)
