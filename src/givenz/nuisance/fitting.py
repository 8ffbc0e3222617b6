"""Fit any family on the controls by penalized IRLS, under the sampling design."""

from dataclasses import dataclass, replace

from givenz.arrays import Floats, center
from givenz.dataset.design import SamplingDesign
from givenz.families.base import Family, WorkingResponse
from givenz.nuisance.controls import Controls
from givenz.nuisance.smoother.basis import Basis
from givenz.nuisance.smoother.gls import GLSWeights, combine_weights
from givenz.nuisance.smoother.ridge import Smoother, fit_reml
from givenz.nuisance.term_selection.forward_selection import select_terms
from givenz.nuisance.variance_model import estimate_precision
from givenz.nuisance.whitening import fit_whitening

# A resource cap. IRLS takes two to four steps, unless the controls nearly determine the response.
MAX_IRLS_STEPS = 6
# The largest change of a row's linear predictor in one step, since IRLS can overshoot.
MAX_STEP = 2.0
# IRLS stops when another step would change the fit by less than this chi-square.
TOLERANCE = 1.0


@dataclass(frozen=True, eq=False)
class Fit:
    """A working response, and its smoother under GLS weights that may whiten the rows.

    weights: the rows' weights before the family's precision.
    models_variance: whether to estimate the precision of a response without a link.
    """

    family: Family
    controls: Controls
    design: SamplingDesign
    weights: Floats | None
    working: WorkingResponse
    smoother: Smoother
    models_variance: bool

    @property
    def dispersion(self) -> float | None:
        return _compute_dispersion(self.working, self.design)

    @property
    def unwhitened(self) -> Smoother:
        """The smoother for the rows as they are."""
        gls = self.smoother.gls
        return self.smoother.reweight(GLSWeights(gls.weights)) if gls.whitening else self.smoother

    @property
    def fitted(self) -> Floats:
        """The linear predictor (q, n)."""
        return self.working.targets - self.unwhitened.residuals(self.working.targets)

    def add_selected_terms(self, count: int | None = None, threshold_offset: float = 0) -> Fit:
        """Refit with the terms that forward selection finds for the first `count` targets."""
        targets, dispersion = self.working.targets, self.dispersion
        smoother = select_terms(
            self.controls, self.smoother, targets, targets[:count], dispersion, threshold_offset
        )
        return self if smoother is self.smoother else replace(self, smoother=smoother).iterate()

    def iterate(self) -> Fit:
        """Update the working response until it converges."""
        fit = self
        for _ in range(MAX_IRLS_STEPS):
            # IRLS on whitened rows can diverge, since their weights depend on the response.
            has_link = fit.working.predictor is not None
            current = replace(fit, smoother=fit.unwhitened) if has_link else fit
            if (working := current._update_working_response()) is None:
                break
            fit = current.refit(working)
        return fit

    def refit(self, working: WorkingResponse) -> Fit:
        smoother, design, targets = self.smoother, self.design, working.targets
        weights = smoother.gls.weights
        if working is not self.working:
            weights = combine_weights(working.precision, self.weights)
        residuals = targets if design.is_independent else smoother.residuals(targets)
        gls = fit_whitening(residuals, weights, design, self.controls.variable)
        dispersion = _compute_dispersion(working, design)
        smoother = fit_reml(smoother.basis.reweight(gls), targets, smoother.variances, dispersion)
        return replace(self, working=working, smoother=smoother)

    def _update_working_response(self) -> WorkingResponse | None:
        """Return the next working response, or None if the current one is final."""
        targets, precision, _, predictor = self.working
        if predictor is not None and precision is not None:
            step = (targets - self.smoother.residuals(targets))[0] - predictor
            # The linearization's error is step^2 / 2, and this is its chi-square.
            if precision @ (step**2) ** 2 / 4 >= TOLERANCE:
                return self.family.build_working_response(
                    predictor + step.clip(-MAX_STEP, MAX_STEP)
                )
        elif self.models_variance and precision is None:
            precision = estimate_precision(targets, self.smoother, self.controls)
            return None if precision is None else WorkingResponse(targets, precision)
        return None


def fit_family(
    family: Family,
    controls: Controls,
    design: SamplingDesign,
    basis: Basis,
    models_variance: bool = False,
) -> Fit:
    """Fit on `basis`, whose row weights are multiplied by the family's precision."""
    working = family.build_working_response()
    targets, weights = working.targets, combine_weights(working.precision, basis.gls.weights)
    residuals = targets if design.is_independent else center(targets)
    gls = fit_whitening(residuals, weights, design, controls.variable)
    smoother = fit_reml(basis.reweight(gls), targets, None, _compute_dispersion(working, design))
    fit = Fit(family, controls, design, basis.gls.weights, working, smoother, models_variance)
    # The first whitening mistook the controls' effects for dependence.
    if gls.whitening is not None and working.predictor is None:
        fit = fit.refit(working)
    return fit.iterate()


def _compute_dispersion(working: WorkingResponse, design: SamplingDesign) -> float | None:
    """Return a known dispersion on the GLS scale, where precisions and weights have mean 1."""
    if working.dispersion is None or working.precision is None:
        return None
    design_effect = design.n / (design.effective_size or design.n)
    return design_effect * working.dispersion / float(working.precision.mean())
