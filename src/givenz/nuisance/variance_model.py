"""Row weights for one numeric response whose noise varies with its mean and the controls."""

import numpy as np

from givenz.arrays import TINY, Floats
from givenz.dataset.scaling import standardize
from givenz.nuisance.controls import Controls
from givenz.nuisance.smoother.axes import Axis
from givenz.nuisance.smoother.basis import Basis
from givenz.nuisance.smoother.ridge import Smoother, fit_reml

# Tuned on the real tables: the floor on a row's scale relative to the mean scale; the fraction of
# the absolute errors that is winsorized; the chi-square that the model needs; and its cosines.
MIN_SCALE, WINSORIZED_FRACTION, MIN_GAIN, COSINE_COUNT = 0.35, 0.02, 8.0, 6
# Derived: a model with a lower R^2 for the absolute errors adds about 1% to the test's precision.
MIN_R2 = 0.004


def estimate_precision(targets: Floats, smoother: Smoother, controls: Controls) -> Floats | None:
    """Return each row's inverse variance, or None if the noise is not clearly heteroscedastic.

    A row's own error never enters its weight, or skewed noise would bias the test.
    """
    errors = smoother.compute_loo_errors(targets)
    scale = np.minimum(abs(errors), np.quantile(abs(errors), 1 - WINSORIZED_FRACTION))
    scale /= scale.mean() + TINY
    terms = controls.keep_main_effects().terms
    # A linear fit's held-out mean differs from the main effects by the row's own error alone.
    if not controls.is_linear:
        mean = Axis("the mean", standardize(targets - errors)[0].round(9))
        terms += mean.build_linear_term(), mean.build_smooth_term(COSINE_COUNT)
    residuals = fit_reml(Basis(terms), scale - 1).compute_loo_errors(scale)
    gain = scale.size * (1 - np.vdot(residuals, residuals) / (np.sum((scale - 1) ** 2) + TINY))
    if gain < max(MIN_GAIN, MIN_R2 * scale.size):
        return None
    return np.asarray(np.maximum(scale - residuals, MIN_SCALE)[0] ** -2.0)
