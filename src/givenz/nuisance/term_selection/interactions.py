"""Searches by score tests: for the main effects of pooled controls, and for interactions."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from givenz.arrays import DECIMALS, ROUNDING, Floats, Singles, cap_feature_count
from givenz.nuisance.features.blocks import iter_row_blocks
from givenz.nuisance.smoother.axes import Axis, compute_cosines, compute_matern_spectra
from givenz.nuisance.smoother.basis import SmoothTerm
from givenz.nuisance.term_selection.context import SelectionContext, compute_gain

# Tuned on the real tables: the margins above the null maximum for an axis and for an interaction.
AXIS_MARGIN, INTERACTION_MARGIN = 3, 1
# Resource caps: one round's main effects and its interactions of each order, and the size of a
# tensor term, which is otherwise TENSOR_SCALE n^0.4.
MAX_MAIN_EFFECTS, MAX_INTERACTIONS, TENSOR_SCALE, MAX_TENSOR_SIZE = 6, 3, 4, 48


def find_main_effects(context: SelectionContext) -> Iterator[SmoothTerm]:
    """Yield a linear and a smooth term for each significant axis that so far is only pooled."""
    if not (axes := context.controls.pooled_axes):
        return
    gains, count = context.score_axes(axes), context.controls.cosine_count
    for index in np.argsort(-gains, kind="stable")[:MAX_MAIN_EFFECTS]:
        if gains[index] > context.compute_threshold(len(axes), AXIS_MARGIN):
            yield from (axes[index].build_linear_term(), axes[index].build_smooth_term(count))


def find_interactions(context: SelectionContext) -> Iterator[SmoothTerm]:
    """Yield terms for the pairs and triples of axes whose products best match the residuals."""
    axes, n, d = context.axes, context.n, len(context.axes)
    if d < 2:
        return
    probes = np.array([axis.probes for axis in axes])
    directions, k = context.additive_directions.astype(np.float32), probes.shape[1]
    squares = _score_products(directions, probes.reshape(-1, n)).reshape(-1, d, k, d, k)
    # The sums over the first one, two and all probes of both axes.
    last = [0, 1, k - 1]
    sums = squares.cumsum(axis=2).cumsum(axis=4)[:, :, last, :, last].max(axis=1)
    counts = np.asarray(probes.any(axis=2)).cumsum(axis=1).T[last]
    pair_gains = compute_gain(sums, counts[:, :, None] * counts[:, None]).max(axis=0)
    first, triples = probes[:, 0], np.zeros((d, d, d))
    for i in range(d - 2):
        later = slice(i + 1, None)
        triples[i, later, later] = _score_products(directions * first[i], first[later]).max(axis=0)
    size = cap_feature_count(min(TENSOR_SCALE * n**0.4, MAX_TENSOR_SIZE), n)
    for m, gains in ((2, pair_gains), (3, compute_gain(triples, 1))):
        subsets = [s for s in combinations(range(d), m) if len({axes[i].name for i in s}) == m]
        threshold = context.compute_threshold(len(subsets) * len(directions), INTERACTION_MARGIN)
        threshold -= context.threshold_offset * min(100 / n, 1)
        subsets = [subset for subset in subsets if gains[subset] > threshold]
        subsets.sort(key=lambda subset: -round(gains[subset].item(), DECIMALS))
        for subset in subsets[:MAX_INTERACTIONS]:
            name, key = _identify_axes(factors := [axes[i] for i in subset])
            yield SmoothTerm.build(name, np.prod([a.values for a in factors], 0)[None], key=key)
            yield _build_tensor_term(factors, size)


def _score_products(directions: Singles, probes: Singles) -> Floats:
    """Return heteroscedasticity-robust score chi-squares: shape (directions, probes, probes)."""
    sums, variances = np.zeros((2, len(directions), len(probes), len(probes)))
    for rows in iter_row_blocks(directions.shape[1], len(directions) * len(probes)):
        products = directions[:, None, rows] * probes[:, rows]
        sums += products @ probes[:, rows].T
        variances += products**2 @ (probes[:, rows] ** 2).T
    return np.asarray(sums**2 / (variances + ROUNDING))


def _build_tensor_term(axes: list[Axis], size: int) -> SmoothTerm:
    """Return the `size` lowest-frequency products of the axes' cosines."""
    (name, key), degree = _identify_axes(axes), max(12, int(1.2 * size**0.5))
    marginals = [
        compute_cosines(axis.ranks, axis.limit_degree(degree), np.float32)
        if axis.distinct_count > 2
        else axis.values[None]
        for axis in axes
    ]
    orders = np.indices([len(marginal) for marginal in marginals]).reshape(len(axes), -1)
    frequency = np.linalg.norm(orders + 1, axis=0)
    lowest = np.argsort(frequency, kind="stable")[:size]
    functions = np.ones((len(lowest), len(axes[0].values)), np.float32)
    for function, indices in zip(functions, orders.T[lowest], strict=True):
        for marginal, index in zip(marginals, indices, strict=True):
            function *= marginal[index]
    priors = *compute_matern_spectra(frequency[lowest], len(axes)), np.ones(len(lowest))
    term = SmoothTerm.build(name, functions, *priors, key=(size, key))
    return term.with_refinement(partial(_build_tensor_term, axes)) if len(lowest) == size else term


def _identify_axes(axes: list[Axis]) -> tuple[str, tuple[int, ...]]:
    """Return a name, and a key, since the indicators of one category share its name."""
    return " by ".join(a.name for a in axes), tuple(int(a.values.argmax()) for a in axes)
