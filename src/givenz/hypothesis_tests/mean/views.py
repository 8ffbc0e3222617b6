"""The views: sets of features of (X, Z), residualized on Z, that are scored against Y."""

from typing import NamedTuple

import numpy as np

from givenz.arrays import ROUNDING, Floats, cap_feature_count
from givenz.curves.sampled import Curves
from givenz.dataset.design import SamplingDesign
from givenz.dataset.sample import Sample
from givenz.dataset.scaling import standardize
from givenz.nuisance import concurrent_model
from givenz.nuisance.features import kernels
from givenz.nuisance.features.blocks import FeatureStack, LazyFeatures, stack_features
from givenz.nuisance.features.coordinates import compute_pc_scores
from givenz.nuisance.predictor import PredictorFit
from givenz.nuisance.response import ResponseFit
from givenz.nuisance.smoother.ridge import get_working_dtype

PMDAD, SHAPE, ADJUSTED_SHAPE = "pMDAD", "shape of X", "shape of adjusted X"
LINEAR, UNWEIGHTED_LINEAR, TREND = "line in X", "line in X, rows alike", "trend"
INTERACTION, CONCURRENT = "X with the controls", "X at the same time"
# Tuned on the real tables and the panel: each view's weight in the combination, if it is not 1.
PRIORS = {LINEAR: 3.0, SHAPE: 1.5, ADJUSTED_SHAPE: 0.7, INTERACTION: 0.7, TREND: 6.0}
# Tuned on the designs: up to FEW_UNITS independent units, the linear view's weight is multiplied.
FEW_UNITS, FEW_UNITS_FACTOR = 64, 3.0
# Tuned on the panel: the ridges that flatten the views' spectra (None for no flattening), and the
# relative eigenvalue below which a direction is dropped.
RIDGE, MIN_EIGENVALUE = 0.05, 1e-3
RIDGES = {
    PMDAD: None,
    LINEAR: RIDGE,
    SHAPE: RIDGE,
    ADJUSTED_SHAPE: RIDGE,
    INTERACTION: 0.3,
    UNWEIGHTED_LINEAR: RIDGE,
}
# Above this dimension, the first view is nearly linear already.
MAX_LINEAR_DIMENSION = 8
# Resource caps: X's directions in the interaction view; and the concurrent view's times, its
# landmarks, and the rows from which those are computed.
INTERACTION_DIRECTIONS, TIME_COUNT, LANDMARK_COUNT, LANDMARK_ROWS = 6, 24, 9, 500


class ConcurrentView(NamedTuple):
    """features: (times, k, n). response: (times, n), less the controls' concurrent effects."""

    features: Floats
    times: Floats
    response: Floats


def get_prior(view: str, design: SamplingDesign) -> float:
    """Return a view's weight. Few rows, clusters or runs can show little but a linear effect."""
    has_few_units = design.independent_units.count <= FEW_UNITS
    return PRIORS.get(view, 1.0) * (FEW_UNITS_FACTOR if has_few_units and view == LINEAR else 1)


def build_pmdd_view(x: PredictorFit, y: ResponseFit) -> Floats:
    features = _build_joint_features(kernels.compute_energy, x, y)
    matrix = stack_features([features], x.smoother.basis.n, x.smoother.working_dtype)
    return flatten_spectrum(x.smoother.residuals(matrix, overwrite=True), None)


def build_pmdad_views(x: PredictorFit, y: ResponseFit) -> FeatureStack:
    n, joint = x.smoother.basis.n, _build_joint_features(kernels.compute_angle, x, y)
    parts = {PMDAD: joint, SHAPE: LazyFeatures.from_array(x.shape)}
    if y.controls.axes:
        adjusted = standardize(x.residuals)
        parts[ADJUSTED_SHAPE] = kernels.build_features(adjusted)
        parts[INTERACTION] = _build_interaction_features(adjusted, y.modifiers)
    raw = FeatureStack.from_parts(parts, n, x.smoother.working_dtype)
    views = raw.split(x.smoother.residuals(raw.matrix, overwrite=True))
    if len(x.points) <= MAX_LINEAR_DIMENSION:
        views[LINEAR] = x.residuals
        if y.precision is not None:
            # For an effect that is largest where the noise is.
            views[UNWEIGHTED_LINEAR] = x.residuals / y.precision
    flat = {k: _flatten_lazily(views[k], ridge) for k, ridge in RIDGES.items() if k in views}
    return FeatureStack.from_parts(flat, n, get_working_dtype(x.smoother, y.smoother), raw.matrix)


def build_trend_view(sample: Sample, x: PredictorFit) -> Floats | None:
    """If either side is an ordered category, return X's scores, or else its coordinates."""
    if (scores := sample.x.trend) is not None:
        return x.smoother.residuals(standardize(scores)[None])
    return None if sample.y.trend is None else flatten_spectrum(x.residuals, RIDGE)


def build_concurrent_view(sample: Sample, x: PredictorFit) -> ConcurrentView | None:
    """Return residualized angle features of X(t), if X and Y have curves on a common domain."""
    for response in sample.y.curves.values():
        if predictors := concurrent_model.select_concurrent_curves(sample.x, response):
            break
    else:
        return None
    times, curve = interpolate_response(sample, response)
    values = concurrent_model.interpolate(next(iter(predictors.values())), times)
    values = kernels.INPUT_SCALE * (values - values.mean()) / (values.std() or 1)
    landmarks = np.quantile(values[:, :LANDMARK_ROWS], np.linspace(0.02, 0.98, LANDMARK_COUNT))
    lazy_features = kernels.build_features(values.reshape(1, -1), landmarks=landmarks[None])
    features = lazy_features.compute(slice(None)).reshape(-1, *values.shape).transpose(1, 0, 2)
    features = _remove_concurrent_controls(features, times, sample, response)
    features = x.smoother.residuals(features.transpose(1, 0, 2).reshape(-1, sample.n))
    features = flatten_spectrum(features.reshape(-1, values.size), RIDGE)
    return ConcurrentView(features.reshape(-1, *values.shape).transpose(1, 0, 2), times, curve)


def interpolate_response(sample: Sample, response: Curves) -> tuple[Floats, Floats]:
    """Return times at equal steps of the curve's integration weight, and its residuals there."""
    cumulative = np.cumsum(response.weights) - response.weights / 2
    times = np.interp((np.arange(TIME_COUNT) + 0.5) / TIME_COUNT, cumulative, response.grid)
    values = standardize(concurrent_model.interpolate(response, times))[:, None]
    return times, _remove_concurrent_controls(values, times, sample, response)[:, 0]


def flatten_spectrum(features: Floats, ridge: float | None) -> Floats:
    return np.asarray(_compute_flattening(features, ridge) @ features)


def _remove_concurrent_controls(values: Floats, times: Floats, sample: Sample, y: Curves) -> Floats:
    controls = concurrent_model.select_concurrent_curves(sample.z, y)
    return concurrent_model.remove_concurrent_effects(
        values, times, controls, sample.design.weights
    )


def _build_joint_features(kernel: kernels.Kernel, x: PredictorFit, y: ResponseFit) -> LazyFeatures:
    """Return the kernel's features at (X, Z), less their values at (fitted X, Z).

    The subtracted part is a function of Z, so the population measure is unchanged. Without it, a
    misfit of Y on Z would count as evidence for X.
    """
    points = np.vstack([x.points, y.controls.points])
    landmarks = kernels.select_view_landmarks(points)
    whitener = kernels.compute_whitener(kernel, landmarks)

    def compute(rows: slice) -> Floats:
        fitted = points[:, rows].copy()
        fitted[: len(x.points)] -= x.residuals[:, rows]
        values = kernel(landmarks, points[:, rows])
        values -= kernel(landmarks, fitted)
        return np.asarray(whitener @ values)

    return LazyFeatures(len(whitener), compute)


def _build_interaction_features(adjusted: Floats, modifiers: Floats) -> LazyFeatures:
    x = compute_pc_scores(adjusted, cap_feature_count(INTERACTION_DIRECTIONS, modifiers.size))
    size = len(x) * len(modifiers)
    return LazyFeatures(size, lambda i: (x[:, None, i] * modifiers[:, i]).reshape(size, -1))


def _flatten_lazily(features: Floats, ridge: float | None) -> LazyFeatures:
    if ridge is None and features.shape[1] < len(features) ** 2 / 2:
        # Finding the negligible directions would take longer than keeping them.
        return LazyFeatures.from_array(features)
    return LazyFeatures.from_product(_compute_flattening(features, ridge), features)


def _compute_flattening(features: Floats, ridge: float | None) -> Floats:
    """Return the matrix that maps the eigenvalues w of features (..., k, n) to w / (w + ridge).

    w is relative to the largest. Directions that are negligible in all candidates are dropped.
    """
    values, vectors = np.linalg.eigh((features @ features.mT).astype(float))
    largest = values[..., -1:]
    is_large = values >= MIN_EIGENVALUE * largest
    scale = is_large * (1 if ridge is None else (abs(values) + ridge * largest + ROUNDING) ** -0.5)
    keep_mask = is_large.reshape(-1, values.shape[-1]).any(axis=0)
    return np.asarray((vectors * scale[..., None, :])[..., keep_mask].mT, features.dtype)
