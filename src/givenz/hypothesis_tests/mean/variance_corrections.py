"""Corrections for the cases in which sign flips understate a statistic's variance."""

import numpy as np

from givenz.arrays import TINY, Floats, sum_squares
from givenz.nuisance.residuals import ROBUST_POWER, Residuals

# Tuned on skewed noise and the real tables. The skewness correction applies in full from this
# skewness of the noise, and from this squared correlation of the features with their squares.
FULL_NOISE_SKEWNESS, FULL_FEATURE_SKEWNESS = 0.3, 0.5
# Derived: a statistic is centered by its flip variance. At the 5% level, scaling about that center
# by 1 + 1.35 (c - 1) is equivalent to a variance that is c times larger.
CENTERING_FACTOR = 1.35
MAX_CORRELATION = 0.999


def compute_skewness_inflation(features: Floats, residuals: Residuals, squares: Floats) -> Floats:
    """Return the factor on a view's null distribution, for skewed noise in a small group.

    Flips are exact for symmetric noise. But a group that happens to contain no event, or nothing
    from a long tail, looks both shifted and noiseless. So the null moves towards the variance that
    the noise of all rows would give, at the noise level where the features are large.

    features: shape (..., k, n). squares: the quadratic form's sum of squares, with shape (...).
    """
    gram, norms = (features @ features.mT).astype(float), _sum_products(features, features)
    frobenius, fourth = (gram**2).sum(axis=(-2, -1)), np.vecdot(norms, norms)
    expected = (frobenius - fourth) * (1 - 1 / residuals.units.count)
    if residuals.dispersion is not None and residuals.whitening is None:
        expected *= residuals.dispersion**2
    else:
        levels, mean_product = residuals.noise_levels
        expected *= mean_product
        if residuals.dispersion is None:
            local_level = (norms @ levels) / (norms.sum(axis=-1) * levels.mean() + TINY)
            expected *= np.maximum(local_level, 1) ** (2 / ROBUST_POWER)
    shortfall = np.maximum(expected / (squares + TINY), 1) ** 0.5
    third = np.vecdot(features, norms[..., None, :].astype(features.dtype)).astype(float)
    skewness = np.vecdot(third, third) * norms.sum(axis=-1) / (fourth * frobenius + TINY)
    power = np.minimum(skewness / FULL_FEATURE_SKEWNESS, 1)
    power *= min(residuals.skewness / FULL_NOISE_SKEWNESS, 1) ** 2
    return np.asarray(1 + CENTERING_FACTOR * (shortfall**power - 1))


def compute_autocorrelation_inflation(features: Floats, residuals: Residuals) -> Floats:
    """Return the ratio of a series' long-run variance to its runs' variance, for AR(1) scores."""
    design, values = residuals.design, residuals.values
    if design.lag_pairs is None or not design.uses_runs:
        return np.ones(features.shape[:-2])
    earlier, later = design.lag_pairs
    lagged = [_sum_products(v.take(earlier, -1), v.take(later, -1)) for v in (features, values)]
    variance = _sum_products(features, features) @ sum_squares(values)
    rho = np.clip(lagged[0] @ lagged[1] / (variance + TINY), 0, MAX_CORRELATION)
    length = design.n / residuals.units.count
    return np.asarray(1 / (1 - 2 * rho * (1 - rho**length) / (length * (1 - rho**2))))


def _sum_products(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("...ki,...ki->...i", a, b), float)
