"""Scale variables to comparable coordinates, as feature matrices (k, n)."""

import numpy as np
from scipy.special import ndtri

from givenz.arrays import ROUNDING, Floats, Ints, cap_feature_count, center
from givenz.curves.sampled import Curves
from givenz.dataset.scaling import standardize
from givenz.dataset.variables import Category, Part, Variable
from givenz.nuisance.features.blocks import LazyFeatures, stack_features

# Resource caps: a category's indicators, the coordinates of X or Y, and the rows that fix the sign
# of a principal component.
MAX_INDICATORS, MAX_COORDINATES, SIGN_ROWS = 64, 256, 5_000


def encode_levels(category: Category, max_count: int) -> Floats:
    """Return indicators of the first `max_count` levels. A binary category needs only one."""
    count = 1 if len(category.levels) == 2 else min(max_count, len(category.levels))
    return np.equal.outer(np.arange(count), category.codes).astype(float)


def encode_part(part: Part) -> Floats:
    """Return one part's coordinates, with a mean squared norm of 1. A curve has the L2 norm."""
    if isinstance(part, Curves):
        values = center(np.ascontiguousarray(part.values.T))
        return standardize(values * part.weights[:, None] ** 0.5)
    if not isinstance(part, Category):
        return standardize(part[None])
    if len(part.levels) <= (max_count := cap_feature_count(MAX_INDICATORS, 2 * len(part))):
        return standardize(encode_levels(part, max_count))
    # A random projection of the indicators separates all levels in few coordinates.
    projection = np.random.default_rng(0).normal(size=(max_count, len(part.levels)))
    return standardize(projection[:, part.codes])


def encode_variable(variable: Variable) -> Floats:
    """Return the coordinates of all parts, equally weighted, with a mean squared norm of 1."""
    blocks = [encode_part(part) for part in variable.parts.values()]
    return np.asarray(np.vstack(blocks) / np.sqrt(len(blocks)))


def compute_pc_scores(
    features: Floats, count: int | None = None, overwrite: bool = False
) -> Floats:
    """Return up to `count` nonzero principal component scores of centered features."""
    n = features.shape[1]
    is_wide = len(features) > n
    values, vectors = np.linalg.eigh(features.T @ features if is_wide else features @ features.T)
    indices = np.flatnonzero(values > ROUNDING / 10 * values[-1])[::-1][:count]
    if not len(indices):
        return np.zeros((1, n))
    vectors = vectors[:, indices].T
    if is_wide:
        scores = vectors * np.sqrt(values[indices, None])
    else:
        product = LazyFeatures.from_product(vectors, features)
        scores = stack_features([product], n, features.dtype, features if overwrite else None)
    # An eigenvector's sign is arbitrary, so the data fix it.
    leading = scores[:, :SIGN_ROWS]
    scores *= np.where(np.vecdot(leading, abs(leading)) < 0, -1.0, 1.0)[:, None]
    return np.asarray(scores)


def reduce_dimension(points: Floats) -> Floats:
    """Keep at most MAX_COORDINATES. Unlike a control, Y or X can safely lose minor directions."""
    return compute_pc_scores(points, MAX_COORDINATES) if len(points) > MAX_COORDINATES else points


def compute_mid_ranks(values: Floats, order: Ints | None = None) -> Floats:
    """Return mid-ranks scaled into (0, 1). `order` is `argsort(values)`, if it is at hand."""
    n, order = len(values), np.argsort(values) if order is None else order
    ordered = values[order]
    edges = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]).nonzero()[0]
    ranks = np.empty(n)
    ranks[order] = ((edges[:-1] + edges[1:]) / (2 * n)).repeat(edges[1:] - edges[:-1])
    return ranks


def compute_normal_scores(values: Floats) -> Floats:
    return np.asarray(ndtri(compute_mid_ranks(values)))
