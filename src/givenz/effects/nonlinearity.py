"""The bend and the modifier. Where X follows a control, each can imitate the other."""

from dataclasses import replace

import numpy as np

from givenz.arrays import Floats
from givenz.dataset.sample import Sample
from givenz.effects.contrasts import Contrasts
from givenz.effects.dose_response import DoseResponse
from givenz.effects.model.orthogonal import Estimate
from givenz.effects.modifier import ModifierSearch
from givenz.results.description import Bend, Modifier

# Each is retested given the other if the other's p-value is at most this.
RETEST_ALPHA = 0.1


def describe_nonlinearity(
    sample: Sample, fits: list[Contrasts], curves: list[DoseResponse]
) -> tuple[Bend | None, Modifier | None]:
    """Return both, each with its p-value given the other. `curves` is empty for a category."""
    linear = [fit.estimate for fit in fits]
    search = ModifierSearch.run(sample, fits, linear)
    if not curves:
        return None, search.describe() if search else None
    bend_pvalue, index = _test_bend(curves, linear)
    if search is not None and max(bend_pvalue, search.pvalue) <= RETEST_ALPHA:
        with_bend = [_extend(c.linear.estimate, c.nonlinear_terms) for c in curves]
        with_modifier = [_extend(e, search.candidate.build_products(e)) for e in linear]
        given_bend = (ModifierSearch.run(sample, fits, with_bend) or search).pvalue
        given_modifier = _test_bend(curves, with_modifier)[0]
        # The better supported of the two keeps its own p-value, so that one of them is reported.
        if given_modifier < given_bend:
            search = replace(search, pvalue=max(search.pvalue, given_bend))
        else:
            bend_pvalue = max(bend_pvalue, given_modifier)
    return curves[index].describe_bend(bend_pvalue), search.describe() if search else None


def _test_bend(curves: list[DoseResponse], estimates: list[Estimate]) -> tuple[float, int]:
    """Return Bonferroni's p-value over the outcomes' terms, and the outcome that bends most."""
    pairs = zip(curves, estimates, strict=True)
    pvalues = np.array([e.compute_score_pvalues(curve.nonlinear_terms) for curve, e in pairs])
    return min(float(pvalues.min() * pvalues.size), 1.0), int(pvalues.min(axis=1).argmin())


def _extend(estimate: Estimate, terms: Floats) -> Estimate:
    return estimate.model.estimate(np.vstack([estimate.profile.terms, terms]))
