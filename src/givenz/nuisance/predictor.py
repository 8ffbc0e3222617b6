"""Regress the predictor on the controls.

The test's bias is the product of the two sides' fitting errors. So wherever the response depends
on the controls, this side is fitted more flexibly than prediction needs.
"""

from dataclasses import dataclass

import numpy as np

from givenz.arrays import Floats
from givenz.dataset.sample import Sample
from givenz.dataset.scaling import compute_std
from givenz.dataset.variables import Variable
from givenz.families.multivariate import MultivariateGaussian
from givenz.nuisance.concurrent_model import residualize_curves
from givenz.nuisance.controls import LEVEL_PREFIX
from givenz.nuisance.degeneracy import measure_noise
from givenz.nuisance.features import coordinates, kernels
from givenz.nuisance.fitting import fit_family
from givenz.nuisance.response import ResponseFit
from givenz.nuisance.smoother.basis import Basis, TermKind
from givenz.nuisance.smoother.ridge import MIN_VARIANCE, UNPENALIZED, Smoother

# Tuned on the real tables: the factor on the prior variances of terms that both sides depend on.
UNDERSMOOTHING = 10.0
# Tuned on the real tables: lowers the threshold for an interaction. One that is narrowly missed
# does more harm in a small sample, and one that was selected for X alone cannot absorb its effect.
THRESHOLD_OFFSET = 4.0
# Chosen for speed: shape features below this fraction of the largest do not guide the fit.
MIN_RELATIVE_STD = 0.1
# Tuned on the real tables at 100 rows: the floor on a selected term's variance, interpolated in n.
# Fewer rows cannot spare the degrees of freedom, and with more rows REML needs no floor.
SELECTED_TERM_FLOOR = (50, 100, 200), (0, 1.5, 0)
# Heuristic: the most unpenalized linear terms or levels per row.
MAX_FREE_FRACTION = 0.6


@dataclass(frozen=True, eq=False)
class PredictorFit:
    """The predictor's regression on the controls.

    points: X's scaled coordinates. shape: the angle features of its normal scores.
    reml_smoother: predicts those best. smoother: the more flexible Px. residuals: Px points.
    remaining_variance, noise: as in ResponseFit.
    """

    points: Floats
    shape: Floats
    reml_smoother: Smoother
    smoother: Smoother
    residuals: Floats
    remaining_variance: float
    noise: float


def fit_predictor(sample: Sample, response: ResponseFit) -> PredictorFit:
    """Fit X and its angle features, starting from the response's terms and weights."""
    controls, design, py = response.controls, sample.design, response.smoother
    x, remaining_variance = residualize_curves(sample.x, sample.z, "predictor", design.weights)
    points = coordinates.reduce_dimension(coordinates.encode_variable(x))
    scores = {name: coordinates.compute_normal_scores(v) for name, v in x.numbers.items()}
    ranked = coordinates.encode_variable(Variable(x.parts | scores))
    ranked *= kernels.INPUT_SCALE
    shape = kernels.compute_kernel_pcs(kernels.build_features(ranked), sample.n)
    std = compute_std(shape)
    targets = np.vstack([points, shape[: max(1, np.sum(std > MIN_RELATIVE_STD * std[0]))]])
    targets[len(points) :] /= np.linalg.norm(std)
    fit = fit_family(MultivariateGaussian(targets), controls, design, response.basis)
    reml = fit.add_selected_terms(len(points), THRESHOLD_OFFSET).unwhitened
    basis, important = reml.basis, {py.basis.terms[k].name for k in np.flatnonzero(py.is_important)}
    # Group effects are too fine for the response to show that it has them, so they always count.
    is_shared = [t.name in important or t.kind is TermKind.GROUPS for t in basis.terms]
    variances = reml.undersmooth_terms(np.where(is_shared, UNDERSMOOTHING, 1)).variances
    # At small n, REML over-shrinks selected terms, so their smoothest prior gets a floor.
    terms = basis.term_of_prior
    has_floor = (np.diff(terms, prepend=0) > 0) & (terms >= len(controls.terms))
    variances = np.maximum(variances, has_floor * np.interp(basis.n, *SELECTED_TERM_FLOOR))
    px = build_predictor_smoother(basis, variances, py)
    if sample.is_randomized:
        # Only the strata of the randomization can predict X. The effects add what Y needs.
        is_level = np.array([term.name.startswith(LEVEL_PREFIX) for term in basis.terms])
        px = Smoother(basis, np.where(is_level[terms], variances, MIN_VARIANCE / basis.n))
    residuals = px.residuals(points)
    noise = measure_noise(points, residuals, px, controls, design, "predictor")
    shape = shape.astype(px.working_dtype)
    return PredictorFit(points, shape, reml, px, residuals, remaining_variance, noise)


def build_predictor_smoother(basis: Basis, variances: Floats, py: Smoother) -> Smoother:
    """Return Px, which removes at least what Py does.

    Many weak effects each go undetected, yet add up. So linear terms and levels are unpenalized if
    they use at most a fifth of the rows, or else three fifths while leaving a hundred.
    """
    available_df = max(basis.n / 5, min(basis.n - 100, MAX_FREE_FRACTION * basis.n))
    is_free = basis.is_kind(TermKind.LINEAR) & (basis.sizes <= available_df)
    floors = UNPENALIZED * is_free[basis.term_of_prior]
    floors[: len(py.variances)] = np.maximum(floors[: len(py.variances)], py.variances)
    return Smoother(basis, np.maximum(variances, floors))
