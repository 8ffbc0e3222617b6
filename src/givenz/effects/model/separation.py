"""The finite confidence limit of a ratio that is estimated as 0 or infinity."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from givenz.arrays import Floats
from givenz.effects.model.orthogonal import Estimate
from givenz.effects.model.penalized import PenalizedFit, maximize
from givenz.hypothesis_tests.result import TAIL_PROBABILITY

# Numerical: the search doubles its step up to MAX_DOUBLINGS times, and ends within this tolerance
# on the log scale.
MAX_DOUBLINGS, TOLERANCE = 6, 1e-3


@dataclass(frozen=True, eq=False)
class ProfileLikelihoodBound:
    """A coefficient's finite limit, and all coefficients and eta (n) at that limit."""

    value: float
    theta: Floats
    predictor: Floats


def find_finite_bound(estimate: Estimate, term: int) -> ProfileLikelihoodBound | None:
    """Return the profile likelihood limit, or None if there is none or the fit did not converge.

    At infinity the separated rows have likelihood 1. So where the profile has fallen by
    -log(TAIL_PROBABILITY), the observed split has that probability: the exact one-sided limit. The
    drop is scaled by the design effect.
    """
    model, best = estimate.model, estimate.fit
    terms, direction = best.profile.terms, -np.sign(best.theta[term]) or 1.0
    scores = model.units.sum(best.derivatives.gradient[None])
    design_effect = max(np.vdot(scores, scores) / max(best.derivatives.weights.sum(), 1), 1)
    target = best.objective + np.log(TAIL_PROBABILITY) * design_effect
    start = model.ridge.update(model.drop_controls().ridge.derivatives)

    def fit_at(value: float) -> PenalizedFit:
        return maximize(model.family, np.delete(terms, term, 0), start, value * terms[term])

    def compute_deficit(value: float) -> float:
        return float(target - fit_at(value).objective)

    inside = float(best.theta[term])
    for outside in direction * (2.0 ** np.arange(MAX_DOUBLINGS) - 1) if best.converged else ():
        if compute_deficit(outside) > 0:
            if compute_deficit(inside) >= 0:
                return None
            fit = fit_at(value := brentq(compute_deficit, inside, outside, xtol=TOLERANCE))
            theta, predictor = np.insert(fit.theta, term, value), fit.derivatives.predictor
            return ProfileLikelihoodBound(value, theta, predictor) if fit.converged else None
        inside = outside
    return None
