"""A screen's first stage: many numeric candidates at once, with the full test's statistic.

It omits what is costly and specific to a candidate: term selection, a REML fit, and the kernel on
(X, Z). Each candidate picks one of a few smoothers that depend only on Y and Z. A candidate's
missing rows still count in the fit of Y, and its features are zero there.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtri
lazy from scipy.stats import rankdata

from givenz.arrays import TINY, Floats, Ints, Mask, Singles, center
from givenz.dataset.sample import Sample
from givenz.hypothesis_tests.calibration.resampling import build_results, to_normal_scores
from givenz.hypothesis_tests.mean import views
from givenz.hypothesis_tests.mean.sign_flips import draw_signs
from givenz.hypothesis_tests.mean.statistics import LowRankForms
from givenz.hypothesis_tests.result import Result, SampleSummary
from givenz.nuisance.features import kernels
from givenz.nuisance.features.coordinates import compute_pc_scores
from givenz.nuisance.predictor import UNDERSMOOTHING, build_predictor_smoother
from givenz.nuisance.response import ResponseFit
from givenz.nuisance.smoother.ridge import Smoother, get_working_dtype

# The smoothers' total prior variances on top of the response's, relative to the noise variance.
VARIANCE_GRID = (0.03, 0.3, 3.0, 30.0)
# A candidate whose relative prediction error is below this may be a function of the controls, which
# only the full test can tell.
MIN_RESIDUAL_STD = 0.2
# Chosen for speed: a shape view's features, the size of their lookup table, and its half-width.
SHAPE_COUNT, TABLE_SIZE, TABLE_LIMIT = 3, 1_024, 6.0
# The Besag-Clifford rule: a candidate stops at INITIAL_DRAWS if EXCEEDANCES of them reach it.
INITIAL_DRAWS, EXCEEDANCES = 99, 20
# Heuristic, checked on missingness that depends on the controls: the EM steps for a candidate's
# values, and then for its features.
VALUE_EM_STEPS, FEATURE_EM_STEPS = 8, 2
# Derived: missing rows may inflate the flips' variance by this fraction, at under 0.01 of power.
MAX_INFLATION = 0.02


@dataclass(frozen=True, eq=False)
class Batch:
    """sample: has any one of the candidates as its predictor. fit: of its response."""

    sample: Sample
    fit: ResponseFit
    resamples: int
    seed: int

    def test(self, values: Floats) -> dict[int, Result]:
        """Test non-constant candidates (c, n), with NaN where missing. Return results by index.

        Omits candidates that may be functions of the controls, or whose missingness follows Y.
        """
        features, missing_mask = _standardize_each(self.impute(values)), np.isnan(values)
        grid_indices, errors = self.select_smoothers(features)
        inflation = self._compute_inflation(missing_mask)
        is_valid = (errors > MIN_RESIDUAL_STD) & (inflation <= MAX_INFLATION)
        results, missing_counts = {}, missing_mask.sum(axis=1).tolist()
        for grid_index in np.unique(grid_indices[is_valid]):
            indices = np.flatnonzero((grid_indices == grid_index) & is_valid)
            smoother = self.smoothers[grid_index]
            forms = self._build_forms(features[indices], missing_mask[indices], smoother)
            for index, result in zip(indices.tolist(), self._calibrate(forms), strict=True):
                count = missing_counts[index]
                results[index] = replace(result, n=result.n - count) if count else result
        return results

    def impute(self, values: Floats) -> Floats:
        """Replace each NaN by the controls' prediction from the candidate's other rows."""
        if not (missing_mask := np.isnan(values)).any():
            return values
        filled = np.where(missing_mask, np.nanmean(values, axis=1, keepdims=True), values)
        smoother = self.smoothers[len(VARIANCE_GRID) // 2]
        return _run_em(filled, missing_mask, smoother, VALUE_EM_STEPS)

    def select_smoothers(self, features: Floats) -> tuple[Ints, Floats]:
        """Return each standardized candidate's best index into `smoothers`, and its LOO error."""
        errors = np.array([s.compute_loo_errors(features).std(axis=1) for s in self.smoothers])
        return errors.argmin(axis=0), errors.min(axis=0)

    @cached_property
    def smoothers(self) -> list[Smoother]:
        basis, py = self.fit.basis, self.fit.smoother
        base = py.undersmooth_terms(UNDERSMOOTHING**0.5).variances
        count = max(len(base), 1)
        return [build_predictor_smoother(basis, base + v / count, py) for v in VARIANCE_GRID]

    def _compute_inflation(self, missing_mask: Mask) -> Floats:
        """Return the squared mean of Y's residuals on a candidate's rows, over their variance."""
        values = self.fit.residuals.values
        means = (missing_mask @ center(values).T) / (~missing_mask).sum(axis=1, keepdims=True)
        return np.asarray(np.vecdot(means, means) * values.shape[1] / np.vdot(values, values))

    def _build_forms(self, x: Floats, missing_mask: Mask, px: Smoother) -> dict[str, LowRankForms]:
        fit, dtype = self.fit, get_working_dtype(px, self.fit.smoother)
        linear = _standardize_each(_residualize(x[:, None], missing_mask, px)[:, 0])[:, None]
        features = {views.LINEAR: linear, views.SHAPE: _lookup_shapes(_compute_normal_scores(x))}
        if fit.precision is not None:
            features[views.UNWEIGHTED_LINEAR] = linear / fit.precision
        if fit.controls.axes:
            features[views.ADJUSTED_SHAPE] = _lookup_shapes(linear[:, 0] / kernels.INPUT_SCALE)
            features[views.INTERACTION] = linear * fit.modifiers
        forms = {}
        for name, view in features.items():
            view = view.astype(dtype, copy=False)
            if name not in (views.LINEAR, views.UNWEIGHTED_LINEAR):
                view = _residualize(view, missing_mask, px)
                view = views.flatten_spectrum(view, views.RIDGES[name])
            forms[name] = LowRankForms.from_features(view, fit.residuals)
        return forms

    def _calibrate(self, forms: dict[str, LowRankForms]) -> list[Result]:
        indices = np.arange(len(forms[views.LINEAR].observed))
        results = self._resample(forms, indices, min(INITIAL_DRAWS, self.resamples))
        indices = np.flatnonzero([r.pvalue * INITIAL_DRAWS < EXCEEDANCES for r in results])
        if len(indices) and self.resamples > INITIAL_DRAWS:
            refined = self._resample(forms, indices, self.resamples)
            for index, result in zip(indices, refined, strict=True):
                results[index] = result
        return results

    def _resample(self, forms: dict[str, LowRankForms], indices: Ints, size: int) -> list[Result]:
        priors = {name: views.get_prior(name, self.sample.design) for name in forms}
        # The full test's first view is close to the linear one, which therefore takes its weight.
        priors[views.LINEAR] += views.get_prior(views.PMDAD, self.sample.design)
        statistics = np.empty((len(forms), len(indices), 1 + size))
        scores = np.empty((len(indices), 1 + size, len(forms)))
        for k, (form, values) in enumerate(zip(forms.values(), statistics, strict=True)):
            values[:, 0] = form.observed[indices]
            values[:, 1:] = form.evaluate(self._signs[:size], indices)
            moments = form.std[indices, None], form.skewness[indices, None]
            scores[..., k] = to_normal_scores(values, *moments)
        summary = SampleSummary.from_sample(self.sample)
        return build_results("pmdad", summary, priors, statistics, scores, INITIAL_DRAWS)

    @cached_property
    def _signs(self) -> Singles:
        rng = np.random.default_rng(self.seed)
        return draw_signs(rng, self.resamples, self.fit.residuals.units.count)


def _residualize(features: Floats, missing_mask: Mask, smoother: Smoother) -> Floats:
    """Residualize features (c, k, n), each candidate's on its observed rows."""
    flat = features.reshape(-1, features.shape[2])
    if not missing_mask.any():
        return smoother.residuals(flat).reshape(features.shape)
    missing_mask = missing_mask.repeat(features.shape[1], axis=0)
    residuals = smoother.residuals(_run_em(flat, missing_mask, smoother, FEATURE_EM_STEPS))
    return (residuals * ~missing_mask).reshape(features.shape)


def _run_em(features: Floats, missing_mask: Mask, smoother: Smoother, steps: int) -> Floats:
    for _ in range(steps):
        features = features - missing_mask * smoother.residuals(features)
    return features


def _standardize_each(features: Floats) -> Floats:
    features = center(features)
    features /= abs(features).max(axis=1, keepdims=True) + TINY
    return np.asarray(features / (features.std(axis=1, keepdims=True) + TINY))


def _compute_normal_scores(features: Floats) -> Floats:
    n = features.shape[1]
    table = ndtri((np.arange(2 * n - 1) + 1) / (2 * n))
    return _standardize_each(table[(2 * rankdata(features, axis=1) - 2).astype(np.int64)])


def _lookup_shapes(scores: Floats) -> Floats:
    """Return the leading angle features of standardized values (c, n): (c, SHAPE_COUNT, n)."""
    indices = ((scores / TABLE_LIMIT + 1) * (TABLE_SIZE / 2)).clip(0, TABLE_SIZE - 1).astype(int)
    return np.stack([feature.take(indices) for feature in _tabulate_shapes()], axis=1)


@cache
def _tabulate_shapes() -> Floats:
    """Evaluate a normal sample's principal angle features on a regular grid."""
    midpoints = (np.arange(TABLE_SIZE) + 0.5) / TABLE_SIZE
    landmarks = kernels.INPUT_SCALE * np.linspace(-2.5, 2.5, 4 * SHAPE_COUNT)[None]
    normal, grid = (
        kernels.build_features(kernels.INPUT_SCALE * v[None], landmarks=landmarks).compute(
            slice(None)
        )
        for v in (ndtri(midpoints), TABLE_LIMIT * (2 * midpoints - 1))
    )
    normal = center(normal)
    loadings = np.linalg.lstsq(normal.T, compute_pc_scores(normal, SHAPE_COUNT).T)[0]
    return np.asarray(loadings.T @ grid, np.float32)
