"""Forward selection: search a smoother's residuals for structure, add terms for it, and refit.

Each side of the test is searched by itself. In a joint search, some of the many candidates would
match the part of X that drives Y, and so absorb the effect.
"""

from collections.abc import Iterator

import numpy as np

from givenz.arrays import ROUNDING, Floats
from givenz.dataset.limits import MAX_BASIS_VALUES
from givenz.nuisance.controls import MIN_ADAPTIVE_ROWS, Controls
from givenz.nuisance.features.coordinates import compute_pc_scores
from givenz.nuisance.smoother.basis import SmoothTerm, TermKind
from givenz.nuisance.smoother.ridge import Smoother, fit_reml
from givenz.nuisance.term_selection import cycles, groups, indices, interactions, jumps, regions
from givenz.nuisance.term_selection.context import SelectionContext

# Resource caps, which bound a fit's cost: the rounds of selection, and the functions that may be
# added for one side and for both sides of a test.
MAX_ROUNDS, MAX_ADDED_PER_SIDE, MAX_ADDED = 2, 250, 400
# Tuned on the panel. The selected terms may use MAX_DF_PER_ROW n degrees of freedom, and a term
# with fewer than MIN_TERM_DF is dropped again.
MAX_DF_PER_ROW, MIN_TERM_DF = 0.4, 0.3
# Chosen for speed: another round follows only if this one used MIN_ROUND_DF sqrt(n) degrees of
# freedom. A misfit biases the test in proportion to 1 / sqrt(n).
MIN_ROUND_DF = 0.4
# A resource cap on the directions of a vector or a curve that are searched.
MAX_DIRECTIONS = 4
# Chosen for speed: above this many rows, a term must use more than half its size to be refined.
REFINEMENT_ROWS = 10_000


def find_refinements(context: SelectionContext) -> Iterator[SmoothTerm]:
    """Yield larger versions of the terms that use over half of their degrees of freedom.

    The odds of used to unused ones measure the remaining misfit, whose harm falls as 1 / sqrt(n).
    """
    smoother, odds = context.smoother, max(context.n / REFINEMENT_ROWS, 1) ** 0.5
    pairs = zip(smoother.basis.terms, smoother.degrees_of_freedom, strict=True)
    latest = {pair[0].name: pair for pair in pairs}.values()
    # The most saturated come first, since the budget may not cover all.
    for term, df in sorted(latest, key=lambda pair: -pair[1] / len(pair[0].functions)):
        if term.refine and df > odds * (len(term.functions) - df):
            yield term.refine()


# In order of priority for the budget of functions.
SEARCHES = (
    interactions.find_main_effects,
    regions.find_regions,
    jumps.find_jumps,
    indices.find_indices,
    cycles.find_cycles,
    find_refinements,
    interactions.find_interactions,
    groups.find_group_effects,
)


def select_terms(
    controls: Controls,
    smoother: Smoother,
    targets: Floats,
    searched: Floats,
    dispersion: float | None,
    threshold_offset: float,
) -> Smoother:
    """Extend a fit of targets (q, n) by the terms found in `searched`, a subset of the targets."""
    n, initial_count = smoother.basis.n, len(smoother.basis.terms)
    if len(searched) > MAX_DIRECTIONS:
        searched = compute_pc_scores(searched, MAX_DIRECTIONS)
    tried = {(term.name, term.key) for term in smoother.basis.terms}
    base_size = sum(len(term.functions) for term in controls.terms)
    max_size = min(smoother.basis.size + MAX_ADDED_PER_SIDE, base_size + MAX_ADDED)
    is_adaptive = controls.axes and not controls.is_linear and n >= MIN_ADAPTIVE_ROWS
    for _ in range(MAX_ROUNDS if is_adaptive else 0):
        budget, added = min(max_size, MAX_BASIS_VALUES // n) - smoother.basis.size, []
        context = SelectionContext(controls, smoother, searched, threshold_offset)
        min_rss = ROUNDING * np.vdot(searched, searched)
        if budget <= 0 or np.vdot(context.residuals, context.residuals) <= min_rss:
            break
        proposed = [term for search in SEARCHES for term in search(context)]
        for term in sorted(proposed, key=lambda term: term.kind is not TermKind.GROUPS):
            is_within_budget = len(term.functions) <= budget or term.kind is TermKind.GROUPS
            if (term.name, term.key) not in tried and is_within_budget:
                tried.add((term.name, term.key))
                budget -= len(term.functions)
                added.append(term)
        if not added:
            break
        extended = fit_reml(smoother.basis.extend(added), targets, smoother.variances, dispersion)
        df = extended.degrees_of_freedom
        keep_mask = (df > MIN_TERM_DF) | (np.arange(len(df)) < initial_count)
        # With few residual degrees of freedom, selected terms can fit any noise.
        if df[initial_count:].sum() > MAX_DF_PER_ROW * n or not keep_mask[-len(added) :].any():
            break
        smoother = extended.restrict(keep_mask)
        if df[-len(added) :].sum() < MIN_ROUND_DF * n**0.5:
            break
    return smoother
