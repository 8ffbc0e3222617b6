"""The search for a function of an index: a score, a boundary or a distance in several controls.

This is one step of projection pursuit (Friedman & Stuetzle 1981), on linear terms and products.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from givenz.arrays import DECIMALS, ROUNDING, Floats, center
from givenz.nuisance.smoother.axes import Axis
from givenz.nuisance.smoother.basis import SmoothTerm, TermKind
from givenz.nuisance.term_selection.context import SelectionContext
from givenz.nuisance.term_selection.jumps import find_jumps

# Resource caps: the rows on which the index is fitted, and the products that are tried.
MAX_ROWS, MAX_PRODUCTS = 30_000, 10
# Chosen for speed: the joint terms' degrees of freedom that show that the fit is not additive.
MIN_JOINT_DF = 5
# Heuristic: a feature's smallest chi-square, the standard deviations at which a control is clipped,
# and the fewest rows in a bin.
MIN_CHI_SQUARE, CLIP_STD, MIN_BIN_ROWS = 8, 5, 8
# The link function gets more bins as the index improves, which lets a boundary sharpen.
BIN_COUNTS = np.repeat(6 * 2 ** np.arange(7), 2)
# Tuned on the development scenarios: the margin above the null maximum, and the gain required per
# fitted parameter.
MARGIN, GAIN_PER_PARAMETER = 5, 2.0
# Numerical: the ridge of a Gauss-Newton step.
DAMPING = 1e-3


def find_indices(context: SelectionContext) -> Iterator[SmoothTerm]:
    """Yield a fitted single-index function that the smoother lacks, and jumps along its index."""
    axes, smoother = context.axes, context.smoother
    joint_df = smoother.degrees_of_freedom[smoother.basis.is_kind(TermKind.JOINT)].sum()
    if sum(axis.distinct_count > 2 for axis in axes) < 2 or joint_df < MIN_JOINT_DF:
        return
    linear = center(np.clip([axis.values for axis in axes], -CLIP_STD, CLIP_STD))
    target = center(context.main_target[:MAX_ROWS])
    features = _select_features(linear, target, context.additive_directions[0, :MAX_ROWS])
    if len(features) < 2:
        return
    weights, knots, heights = _fit_index(features[:, :MAX_ROWS], linear[:, :MAX_ROWS], target)
    # Rounded, so that rows with equal features stay tied.
    index = (weights @ features).round(DECIMALS)
    fitted = np.interp(index, knots, heights)
    (gain,) = context.score_functions([fitted])
    penalty = GAIN_PER_PARAMETER * (len(knots) + len(features))
    if gain > context.compute_threshold(1, MARGIN) + penalty:
        yield SmoothTerm.build("a curve in an index", fitted[None], key=round(gain, DECIMALS))
        yield from find_jumps(context, (Axis("an index", index),))


def _select_features(linear: Floats, target: Floats, residuals: Floats) -> Floats:
    """Return the significant linear terms and products, with the products' own factors."""
    d, leading = len(linear), linear[:, : len(target)]
    strength = abs((leading * residuals) @ leading.T).round(DECIMALS)
    ranked = sorted(combinations_with_replacement(range(d), 2), key=lambda pair: -strength[pair])
    pairs = np.array(ranked[:MAX_PRODUCTS])
    design = np.vstack([leading, center(leading[pairs].prod(axis=1))])
    inverse = np.linalg.inv(_compute_damped_gram(design))
    weights = inverse @ (design @ target)
    keep_mask = weights**2 > MIN_CHI_SQUARE * np.var(target - weights @ design) * inverse.diagonal()
    pairs = pairs[keep_mask[d:]]
    keep_mask[pairs] = True
    return np.vstack([linear[keep_mask[:d]], center(linear[pairs].prod(axis=1))])


def _fit_index(features: Floats, linear: Floats, target: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit target = link(weights' features) + a linear part by alternating steps.

    Returns the weights, and the piecewise linear link's knots and heights, with the best Cp.
    """
    n, weights, fits = len(target), _regress(features, target), []
    for bins in BIN_COUNTS[n >= BIN_COUNTS * MIN_BIN_ROWS]:
        index = (weights @ features).round(DECIMALS)
        order, edges = index.argsort(), np.arange(bins + 1) * n // bins
        sizes = edges[1:] - edges[:-1]
        knots, heights = (np.add.reduceat(v[order], edges[:-1]) / sizes for v in (index, target))
        residuals = target - np.interp(index, knots, heights)
        rss = residuals @ residuals
        fits.append((rss * (1 + 2 * bins / n), (weights, knots, heights)))
        # Increments within the noise are shrunk, since they would only damp the step.
        increments, slopes = heights[1:] - heights[:-1], np.zeros(bins + 1)
        increments *= increments**2 / (increments**2 + 8 * rss * bins / n**2 + ROUNDING)
        slopes[1:-1] = increments / (knots[1:] - knots[:-1] + ROUNDING)
        jacobian = np.concatenate([slopes[knots.searchsorted(index)] * features, linear])
        in_index, in_linear = np.split(_regress(jacobian, residuals), [len(features)])
        weights, target = weights + in_index, target - in_linear @ linear
    return min(fits, key=lambda entry: entry[0])[1]


def _regress(design: Floats, values: Floats) -> Floats:
    return np.asarray(np.linalg.solve(_compute_damped_gram(design), design @ values))


def _compute_damped_gram(design: Floats) -> Floats:
    gram = design @ design.T
    gram.flat[:: len(gram) + 1] += DAMPING * gram.diagonal() + ROUNDING
    return np.asarray(gram)
