"""The share of variance that X explains, and the diagnostics of both nuisance fits."""

from collections import defaultdict

import numpy as np

from givenz.arrays import TINY, Floats, center
from givenz.dataset.design import SamplingDesign, has_cluster_control
from givenz.dataset.sample import Sample
from givenz.dataset.variables import Category, Part, Variable
from givenz.effects.figure import build_band
from givenz.effects.model.penalized import solve
from givenz.families.multivariate import MultivariateGaussian
from givenz.hypothesis_tests.mean import views
from givenz.hypothesis_tests.result import compute_t_quantile
from givenz.nuisance.features.coordinates import compute_pc_scores, encode_part
from givenz.nuisance.fitting import fit_family
from givenz.nuisance.predictor import PredictorFit
from givenz.nuisance.response import ResponseFit
from givenz.nuisance.smoother.basis import Basis, SmoothTerm
from givenz.nuisance.smoother.gls import GLSWeights
from givenz.nuisance.smoother.ridge import Smoother, fit_reml
from givenz.results.description import Adjustment, Band, Description, Interval

# The limits of the report's figures and tables.
PLOTTED_ROWS, PLOTTED_CONTROLS, LISTED_TERMS = 1_000, 4, 8
# Heuristic: a term with fewer degrees of freedom is not listed.
MIN_LISTED_DF = 0.5
# A resource cap: clusters and runs are held out in this many folds.
FOLD_COUNT = 16
# Numerical: the concurrent regression's ridge, relative to its mean diagonal.
CONCURRENT_RIDGE = 1e-3


def describe_share(sample: Sample, y: ResponseFit, x: PredictorFit) -> Description:
    """Return the parts of a description that every response and predictor have."""
    share = along_time = None
    if sample.family.has_unequal_exposure:
        residuals = np.asarray(y.residuals.weighted[0, :PLOTTED_ROWS], float)
        response = Adjustment(None, _list_terms(y.smoother), residuals)
    else:
        # The test's precision weights are no part of an effect.
        null = _fit(sample, y, y.basis.reweight(GLSWeights(sample.design.weights)), y.points)
        share, along_time = _estimate_shares(sample, y, x, null)
        response = _describe_adjustment(sample.design, sample.y, null, y)
    predictor = _describe_adjustment(sample.design, sample.x, x.reml_smoother, x)
    names = sorted(sample.z.parts, key=lambda name: name in sample.schedules)[:PLOTTED_CONTROLS]
    controls = {name: _get_plotted_values(sample.z.parts[name]) for name in names}
    schedules = tuple(name for name in names if name in sample.schedules)
    return Description(share, response, predictor, controls, along_time, None, schedules)


def extend_with_views(null: Smoother, y: ResponseFit, x: PredictorFit) -> Basis:
    """Return the basis of the response's fit, with one more term for each view."""
    stack = views.build_pmdad_views(x, y)
    terms = [SmoothTerm.build(*view) for view in stack.split(stack.matrix).items()]
    return null.basis.extend(terms, only_controls=False)


def compute_held_out_errors(sample: Sample, smoother: Smoother, targets: Floats) -> Floats:
    """Return each row's errors (q, n) from a fit without it and the rows that it depends on.

    A cluster whose level is a term of the smoother cannot be predicted, so it stays in.
    """
    design, active = sample.design, smoother.active
    is_within_clusters = design.sequence is None and has_cluster_control(design.clusters, sample.z)
    if design.is_independent or (is_within_clusters and design.strata is None):
        return smoother.compute_loo_errors(targets)
    targets = smoother.matrix.absorb(targets)
    folds = design.independent_units.codes % FOLD_COUNT
    weights = smoother.gls.apply_precision(np.ones(design.n))
    system = smoother.basis.gram[active][:, active] + np.diag(1 / smoother.prior)
    cross, errors = smoother.matrix.multiply(targets * weights).T, np.empty(targets.shape)
    for rows in (np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)):
        block = np.vstack([run[:, rows] for run in smoother.matrix.runs])
        scaled = block * (root := np.sqrt(weights[rows]))
        coefficients = solve(
            system - scaled @ scaled.T, cross - scaled @ (targets[:, rows] * root).T
        )
        errors[:, rows] = targets[:, rows] - coefficients.T @ block
    return errors


def _estimate_shares(
    sample: Sample, y: ResponseFit, x: PredictorFit, null: Smoother
) -> tuple[Interval, Band | None]:
    """Compare the held-out errors of the response's smoother with and without the views."""
    basis, concurrent = extend_with_views(null, y, x), views.build_concurrent_view(sample, x)

    def compute_errors(targets: Floats, partial_residuals: Floats) -> tuple[Floats, Floats]:
        full = _fit(sample, y, basis, partial_residuals, null.variances)
        before = compute_held_out_errors(sample, null, targets)
        return before, compute_held_out_errors(sample, full, partial_residuals)

    along_time = None
    if curves := next(iter(sample.y.curves.values()), None):
        times, curve = concurrent[1:] if concurrent else views.interpolate_response(sample, curves)
        before, after = compute_errors(
            curve, _subtract_view(concurrent, y) if concurrent else curve
        )
        pairs = zip(before[:, None], after[:, None], strict=True)
        along_time = build_band("t", times, [_estimate_share(sample.design, *p) for p in pairs])
    if concurrent is None:
        before, after = compute_errors(y.points, y.points)
    return _estimate_share(sample.design, before, after), along_time


def _estimate_share(design: SamplingDesign, before: Floats, after: Floats) -> Interval:
    """Return 1 - SSE(after) / SSE(before), from errors (q, n), clipped to [0, 1].

    The interval is the delta method's on the log of the ratio, over the independent units. Near
    zero that variance vanishes faster than the error does, so both limits are widened by t^2 over
    the effective number of rows.
    """
    units, weights = design.independent_units, design.row_weights
    old, new = (units.sum(weights * errors**2).sum(axis=1) + TINY for errors in (before, after))
    log_ratio = np.log(new.sum() / old.sum())
    error = np.linalg.norm(new / new.sum() - old / old.sum())
    design_effect = max(float(np.sum(units.sum(weights * before) ** 2) / old.sum()), 1)
    quantile = compute_t_quantile(units.count - 1)
    margin = quantile * error + quantile**2 * design_effect / design.n
    values = 1 - np.exp([log_ratio, log_ratio + margin, min(log_ratio, 0) - margin])
    return Interval(*map(float, np.clip(values, 0, 1)))


def _fit(
    sample: Sample, y: ResponseFit, basis: Basis, targets: Floats, start: Floats | None = None
) -> Smoother:
    if sample.design.is_independent:
        return fit_reml(basis, targets, start)
    return fit_family(MultivariateGaussian(targets), y.controls, sample.design, basis).unwhitened


def _subtract_view(view: views.ConcurrentView, y: ResponseFit) -> Floats:
    """Subtract a regression on the concurrent features, predicting each subject from the others."""
    features, residuals = view.features, y.smoother.residuals(view.response)
    design = y.smoother.residuals(features.reshape(-1, residuals.shape[1]))
    design = design.reshape(features.shape).T
    grams, crosses = design @ design.mT, design @ residuals.T[:, :, None]
    gram = grams.sum(axis=0)
    gram += (CONCURRENT_RIDGE * gram.trace() / len(gram) + TINY) * np.eye(len(gram))
    coefficients = np.linalg.solve(gram - grams, crosses.sum(axis=0) - crosses)
    return np.asarray(view.response - (features.T.mT @ coefficients)[:, :, 0].T)


def _describe_adjustment(
    design: SamplingDesign, variable: Variable, smoother: Smoother, fit: ResponseFit | PredictorFit
) -> Adjustment:
    points, weights = fit.points, design.row_weights
    errors = smoother.compute_loo_errors(points), points - (points @ weights)[:, None] / design.n
    residual_ss, total_ss = (np.vdot(values * weights, values) for values in errors)
    explained = max(float(1 - fit.remaining_variance * residual_ss / total_ss), 0.0)
    adjusted = _compute_main_score(smoother.residuals(points), next(iter(variable.parts.values())))
    return Adjustment(explained, _list_terms(smoother), adjusted)


def _get_plotted_values(part: Part) -> Floats:
    if isinstance(part, np.ndarray):
        return part[:PLOTTED_ROWS].copy()
    return _compute_main_score(encode_part(part), part)


def _compute_main_score(points: Floats, part: Part) -> Floats:
    """Return the plotted rows' first principal score, rising with the values or the later level."""
    points = center(points[:, :PLOTTED_ROWS])
    score = compute_pc_scores(points, 1)[0]
    is_reversed = score @ points.sum(axis=0) < 0
    if isinstance(part, Category) and len(part.levels) == 2:
        is_reversed ^= part.levels[0] < part.levels[1]
    return np.asarray(-score if is_reversed else score)


def _list_terms(smoother: Smoother) -> dict[str, float]:
    """Return the degrees of freedom of the largest terms by name, without the intercept."""
    totals: dict[str, float] = defaultdict(float)
    for term, df in zip(smoother.basis.terms[1:], smoother.degrees_of_freedom[1:], strict=True):
        totals[term.name] += float(df)
    largest = sorted(totals.items(), key=lambda item: -item[1])[:LISTED_TERMS]
    return {name: df for name, df in largest if df >= MIN_LISTED_DF}
