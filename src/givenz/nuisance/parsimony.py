"""Fall back on main effects where flexibility can remove no bias and finds nothing.

A smoother with many terms spends degrees of freedom even on a straight line. That is the price of
the test's level if X follows the controls, and a plain loss of power if it does not.
"""

import numpy as np

from givenz.arrays import TINY, Floats
from givenz.dataset.sample import Sample
from givenz.nuisance.predictor import PredictorFit, fit_predictor
from givenz.nuisance.response import ResponseFit, fit_response
from givenz.nuisance.smoother.basis import TermKind
from givenz.nuisance.smoother.ridge import Smoother, fit_reml

# Measured on linear truths: the chi-square in leave-one-out error that a flexible fit gains by
# chance about one time in ten, and its largest value per row; and the same for main effects.
NULL_GAIN, NULL_GAIN_PER_ROW, LINEAR_NULL_GAIN = 20.0, 0.3, 3.0


def simplify_fits(
    sample: Sample, y: ResponseFit, x: PredictorFit
) -> tuple[ResponseFit, PredictorFit]:
    """Return main-effects fits if X does not follow Z and Y is linear in it; else `y` and `x`."""
    threshold = min(NULL_GAIN, NULL_GAIN_PER_ROW * sample.n)
    # A curve's concurrent effects are removed beforehand, so X would only seem not to follow it.
    if sample.z.curves or not (y.controls.axes and x.noise and y.noise):
        return y, x
    if not sample.is_randomized and not (
        sample.design.is_independent and _is_unrelated(x.reml_smoother, x.points, threshold)
    ):
        return y, x
    if (
        _compute_gain(y.smoother, _fit_terms(y.smoother, y.targets, TermKind.LINEAR), y.targets)
        > threshold
    ):
        return y, x
    linear = fit_response(sample, is_linear=True)
    return linear, fit_predictor(sample, linear)


def _is_unrelated(smoother: Smoother, points: Floats, threshold: float) -> bool:
    mean = _fit_terms(smoother, points)
    if _compute_gain(smoother, mean, points) > threshold:
        return False
    return (
        _compute_gain(_fit_terms(smoother, points, TermKind.LINEAR), mean, points)
        <= LINEAR_NULL_GAIN
    )


def _fit_terms(smoother: Smoother, targets: Floats, *kinds: TermKind) -> Smoother:
    """Refit on the smoother's intercept and its terms of these kinds."""
    basis = smoother.basis
    keep_mask = np.any([basis.is_kind(kind) for kind in (TermKind.INTERCEPT, *kinds)], axis=0)
    return fit_reml(basis.restrict(keep_mask), targets)


def _compute_gain(larger: Smoother, smaller: Smoother, targets: Floats) -> float:
    """Return the chi-square by which `larger` has the lower leave-one-out error."""
    after, before = (
        np.sum(s.gls.scale(s.compute_loo_errors(targets)) ** 2) + TINY for s in (larger, smaller)
    )
    return float(larger.basis.n * np.log(before / after))
