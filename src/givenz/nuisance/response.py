"""Regress the response on the controls. Every predictor on the same rows can share this fit."""

from dataclasses import dataclass, replace
from functools import cached_property

from givenz.arrays import Floats
from givenz.dataset.sample import Sample
from givenz.dataset.scaling import standardize
from givenz.families.multivariate import MultivariateGaussian
from givenz.nuisance.concurrent_model import residualize_curves
from givenz.nuisance.controls import MIN_ADAPTIVE_ROWS, Controls, build_controls, merge_rare_levels
from givenz.nuisance.degeneracy import measure_noise
from givenz.nuisance.episode_splitting import refit_on_episodes
from givenz.nuisance.features.coordinates import encode_variable, reduce_dimension
from givenz.nuisance.features.kernels import build_features, compute_kernel_pcs
from givenz.nuisance.fitting import fit_family
from givenz.nuisance.residuals import Residuals
from givenz.nuisance.smoother.basis import Basis
from givenz.nuisance.smoother.gls import GLSWeights, combine_weights
from givenz.nuisance.smoother.ridge import Smoother
from givenz.threads import one_blas_thread

# A resource cap.
MAX_MODIFIERS = 6
# Tuned on the real tables: the factor on the important terms' prior variances.
UNDERSMOOTHING = 2.0


@dataclass(frozen=True, eq=False)
class ResponseFit:
    """The response's regression on the controls.

    digest: the sample's `response_digest`. points: the response's scaled coordinates.
    remaining_variance: the fraction that the concurrent model left.
    basis: the terms, under the weights that the predictor's fit uses.
    precision: each row's, if the variance model gave one. smoother: Py.
    residuals: of the working response. trend: the same for an ordered category's scores.
    noise: see `measure_noise`. targets: the working response.
    risks: the fitted probabilities, for two labels on independent rows of equal weight.
    """

    digest: str
    controls: Controls
    points: Floats
    remaining_variance: float
    basis: Basis
    precision: Floats | None
    smoother: Smoother
    residuals: Residuals
    trend: Residuals | None
    noise: float
    targets: Floats
    risks: Floats | None

    @cached_property
    def modifiers(self) -> Floats:
        """A few low-frequency functions of the controls, along which X's effect may change."""
        z = self.controls.points
        return compute_kernel_pcs(build_features(z), z.shape[1], min(2 + len(z), MAX_MODIFIERS))


@one_blas_thread
def fit_response(sample: Sample, is_linear: bool = False) -> ResponseFit:
    """Regress the sample's response on its controls; with `is_linear`, on their main effects."""
    # A table's own test takes any number of strata. The smoother then only describes it.
    z, design = merge_rare_levels(sample.smoothed_controls, sample.n), sample.design
    controls = build_controls(z, sample.n)
    controls = controls.keep_main_effects() if is_linear else controls
    y, remaining_variance = residualize_curves(sample.y, z, "response", design.weights)
    points = reduce_dimension(encode_variable(y))
    basis = Basis(controls.terms, GLSWeights(design.weights), controls.cells, design.strata)
    family = sample.family.get_test_family(points, bool(sample.z.parts))
    family = family or MultivariateGaussian(points)
    models_variance = len(points) == 1 and design.is_independent and sample.n >= MIN_ADAPTIVE_ROWS
    if design.strata is not None:
        # Within a small stratum, the other rows' errors reveal a row's own to the variance model.
        family, models_variance = family.stratify(design.strata), False
    fit = fit_family(family, controls, design, basis, models_variance and bool(controls.axes))
    fit = fit.add_selected_terms()
    if selected := fit.smoother.basis.terms[len(controls.terms) :]:
        has_same_weights = fit.smoother.gls.weights is basis.gls.weights
        basis = fit.smoother.basis if has_same_weights else basis.extend(selected)
    smoother = fit.unwhitened.undersmooth_terms(UNDERSMOOTHING)
    has_link = fit.working.predictor is not None
    residuals, noise, trend = Residuals.from_fit(fit, smoother), 1.0, None
    if not sample.family.has_unequal_exposure:
        errors = smoother.residuals(points) if has_link else residuals.unweighted
        noise = measure_noise(points, errors, smoother, controls, design, "response")
    else:
        residuals = refit_on_episodes(fit, residuals)
    if (scores := sample.y.trend) is not None:
        trend = replace(residuals, values=residuals.residualize(standardize(scores)[None]))
    return ResponseFit(
        sample.response_digest,
        controls,
        points,
        remaining_variance,
        basis.reweight(GLSWeights(combine_weights(design.exposure, design.weights))),
        None if has_link else fit.working.precision,
        smoother,
        residuals,
        trend,
        noise,
        fit.working.targets,
        family.predict_risks(fit.working.targets - residuals.unweighted)
        if design.is_plain
        else None,
    )
