"""Kernels, and Nystrom features F for which F'F approximates the kernel matrix."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from givenz.arrays import Floats, cap_feature_count, center, sum_squares
from givenz.nuisance.features.blocks import LazyFeatures, stack_features
from givenz.nuisance.features.coordinates import compute_pc_scores

type Kernel = Callable[[Floats, Floats], Floats]

# Tuned on the panel: normal scores are multiplied by this before a kernel, for more flexibility.
INPUT_SCALE = 1.5
# Numerical: the margin that keeps arcsin and sqrt from amplifying rounding error; the distance
# below which two landmarks coincide; and the smallest Cholesky pivot, relative to the trace.
MARGIN, MIN_DISTANCE, MIN_PIVOT = 1e-9, 1e-4, 1e-8
# Tuned on the panel, against run time: a view's landmarks per dimension, and their caps in few and
# in many dimensions.
LANDMARKS_PER_DIMENSION, DEFAULT_LANDMARKS, MAX_LANDMARKS = 8, 64, 128
# Tuned on the panel: above this dimension, each landmark blends two rows.
MAX_UNBLENDED_DIMENSION = 8


def compute_angle(a: Floats, b: Floats) -> Floats:
    """arcsin((1 + a'b) / sqrt((1 + |a|^2) (1 + |b|^2))): Bian & Zhang (2026), equation 2.4."""
    cosine = ((1 - MARGIN) * _project_to_sphere(a).T) @ _project_to_sphere(b)
    return np.asarray(np.arcsin(cosine, out=cosine))


def compute_energy(a: Floats, b: Floats) -> Floats:
    """|a| + |b| - |a - b|, which after centering is pMDD's negative distance."""
    norms = np.sqrt(sum_squares(a))[:, None] + np.sqrt(sum_squares(b))
    return np.asarray(norms - _compute_distances(a, b))


def compute_matern(a: Floats, b: Floats) -> Floats:
    """(1 + d) exp(-d) at distance d."""
    values = _compute_distances(a, b)
    decay = np.exp(-values)
    values += 1
    values *= decay
    return values


def _project_to_sphere(points: Floats) -> Floats:
    lifted = np.empty((len(points) + 1, points.shape[1]))
    lifted[-1] = 1 / np.sqrt(1 + sum_squares(points))
    np.multiply(points, lifted[-1], out=lifted[:-1])
    return lifted


def _compute_squared_distances(a: Floats, b: Floats) -> Floats:
    squares = (-2 * a).T @ b
    squares += sum_squares(a)[:, None] + MARGIN
    squares += sum_squares(b)
    return np.asarray(squares)


def _compute_distances(a: Floats, b: Floats) -> Floats:
    squares = _compute_squared_distances(a, b)
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def select_landmarks(points: Floats, count: int) -> Floats:
    """Select up to `count` distinct points that cover the data, by farthest-first traversal."""
    pool = points[:, : 4 * count]
    if points.shape[1] <= count:
        return pool.copy()
    # Rare categories and tails may be absent from the leading rows.
    extremes = [*points.argmax(axis=1), *points.argmin(axis=1)] if len(points) <= count else []
    pool = np.hstack([pool, points[:, np.asarray(extremes, int)]])
    # Single precision, so that rounding error cannot break a tie between distances.
    squares = _compute_squared_distances(pool, pool).astype(np.float32)
    nearest, selected = squares[0].copy(), [0]
    while len(selected) < count and nearest.item(index := int(nearest.argmax())) > MIN_DISTANCE**2:
        selected.append(index)
        np.minimum(nearest, squares[index], out=nearest)
    return pool[:, selected]


def select_view_landmarks(points: Floats) -> Floats:
    """Select 10 to 128 landmarks for a view, more in higher dimensions.

    In high dimensions a row is near only itself, so its own landmark would act as a diagonal term,
    which Px would spread over the other rows. Blending two rows avoids that.
    """
    dimension, n = points.shape
    cap = min(max(dimension + 2 * LANDMARKS_PER_DIMENSION, DEFAULT_LANDMARKS), MAX_LANDMARKS)
    count = cap_feature_count(min(2 + LANDMARKS_PER_DIMENSION * dimension, cap), n)
    landmarks = select_landmarks(points, count)
    if dimension <= MAX_UNBLENDED_DIMENSION:
        return landmarks
    return np.asarray((landmarks + np.roll(landmarks, 1, axis=1)) / np.sqrt(2))


def compute_whitener(kernel: Kernel, landmarks: Floats) -> Floats:
    """Return W, by pivoted Cholesky, such that W kernel(landmarks, points) are Nystrom features."""
    gram = np.asarray(kernel(landmarks, landmarks), np.float64)
    lower, pivots, rank, _ = lapack.dpstrf(gram, tol=MIN_PIVOT * float(gram.trace()), lower=True)
    matrix = np.zeros((rank, len(gram)))
    matrix[:, pivots[:rank] - 1] = np.tril(lapack.dtrtri(lower[:rank, :rank], lower=True)[0])
    return matrix


def build_features(
    points: Floats, kernel: Kernel = compute_angle, landmarks: Floats | None = None
) -> LazyFeatures:
    """Return Nystrom features; by default the angle's, at a view's landmarks."""
    landmarks = select_view_landmarks(points) if landmarks is None else landmarks
    whitener = compute_whitener(kernel, landmarks)
    return LazyFeatures(len(whitener), lambda rows: whitener @ kernel(landmarks, points[:, rows]))


def compute_kernel_pcs(features: LazyFeatures, n: int, count: int | None = None) -> Floats:
    """Return up to `count` principal component scores of Nystrom features."""
    centered = center(stack_features([features], n), overwrite=True)
    return compute_pc_scores(centered, count, overwrite=count is None)
