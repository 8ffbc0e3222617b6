"""The mixed model's likelihood, score and Fisher information, from per-subject Gram matrices."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from givenz.arrays import Floats, Ints

# The candidate penalties for the mean, from nearly unpenalized to nearly linear.
MEAN_PENALTIES = np.logspace(-4, 8, 49)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The model at one covariance S and noise. For a subject, V = B S B' + noise I.

    log_likelihood: marginal, with the mean's coefficients integrated out.
    precision: B'V^-1 B per subject. scores: B'V^-1 r per subject, r being the residuals.
    cross: the sum of B'V^-2 B, which links S to the noise.
    """

    mean: Floats
    covariance: Floats
    log_likelihood: float
    precision: Floats
    scores: Floats
    cross: Floats
    noise_score: float
    noise_information: float


def evaluate_model(grams: Floats, visits: int, covariance: Floats, noise: float) -> Evaluation:
    """Evaluate the model from each subject's [B y]'[B y], with solves of size K by K."""
    gram, moment, squares = grams[:, :-1, :-1], grams[:, :-1, -1], grams[:, -1, -1]
    subjects, size = moment.shape
    system = (gram.reshape(-1, size) @ covariance).reshape(gram.shape) + noise * np.eye(size)
    inverse = np.linalg.inv(system)
    solved = inverse @ grams[:, :-1]
    precision = solved[..., :-1]
    mean, mean_cost = _smooth_mean(precision.sum(0), solved[..., -1].sum(0))
    scores = solved[..., -1] - precision @ mean
    fitted = mean + scores @ covariance
    misfit = squares.sum() - (fitted * (2 * moment - (gram @ fitted[..., None])[..., 0])).sum()
    residual_df = visits - subjects * size
    log_det = np.linalg.slogdet(system)[1].sum() + residual_df * np.log(noise)
    quadratic = misfit / noise + ((scores @ covariance) * scores).sum()
    trace = residual_df / noise + np.einsum("iaa->", inverse)
    return Evaluation(
        mean=mean,
        covariance=covariance,
        log_likelihood=-(log_det + quadratic + mean_cost) / 2,
        precision=precision,
        scores=scores,
        cross=(inverse @ precision).sum(0),
        noise_score=(misfit / noise**2 - trace) / 2,
        noise_information=(residual_df / noise**2 + np.einsum("iab,iba->", inverse, inverse)) / 2,
    )


def compute_score_and_information(at: Evaluation, root: Floats) -> tuple[Floats, Floats]:
    """Return the score and information of (pack(D), noise), for a change of root D root'.

    With W = B'V^-1 B and u = B'V^-1 r, the score along D is the sum of (u'Du - tr WD) / 2, and
    the information between D and E is the sum of tr(W D W E) / 2.
    """
    precision, scores = root.T @ at.precision @ root, at.scores @ root
    rows, columns, scale, position = _index_triangle(len(root))
    flat = precision[:, rows, columns]
    products = flat.T @ flat
    by_row, by_column = position[rows], position[columns]
    pairs = (
        products[by_row[:, rows], by_column[:, columns]]
        + products[by_row[:, columns], by_column[:, rows]]
    )
    cross = pack(root.T @ at.cross @ root) / 2
    information = np.empty((len(rows) + 1, len(rows) + 1))
    information[:-1, :-1] = pairs * np.outer(scale, scale) / 4
    information[-1] = information[:, -1] = np.r_[cross, at.noise_information]
    return np.r_[pack(scores.T @ scores - precision.sum(0)) / 2, at.noise_score], information


def pack(matrices: Floats) -> Floats:
    """Vectorize symmetric matrices, such that pack(A) . pack(B) = tr(AB)."""
    rows, columns, scale, _ = _index_triangle(matrices.shape[-1])
    return matrices[..., rows, columns] * scale


def unpack(vector: Floats, size: int) -> Floats:
    _, _, scale, position = _index_triangle(size)
    return (vector / scale)[position]


def select_ridge(eigenvalues: Floats, signal: Floats, ridges: Floats) -> tuple[float, Floats]:
    """Return the ridge of highest marginal likelihood, and the shrunken estimate.

    signal_j ~ N(strengths_j b_j, strengths_j) independently, with the prior b_j ~ N(0, 1 / ridge).
    """
    total = eigenvalues + ridges[:, None]
    best = np.argmax((signal**2 / total - np.log(total / ridges[:, None])).sum(1))
    return float(ridges[best]), signal / total[best]


def _smooth_mean(information: Floats, signal: Floats) -> tuple[Floats, float]:
    """Return the penalised GLS mean, and what its prior adds to -2 log likelihood.

    The prior is a wide one on level and slope, and an integrated random walk beyond them.
    """
    size = len(signal)
    position = np.linspace(-1, 1, size)
    linear_basis = 10 * np.c_[np.ones(size), position]
    curvature_basis = np.linalg.pinv(np.diff(np.eye(size), 2, axis=0)) / size**1.5
    keep = np.linalg.inv(np.eye(2) + linear_basis.T @ information @ linear_basis)
    absorb = np.eye(size) - information @ linear_basis @ keep @ linear_basis.T
    eigenvalues, axes = np.linalg.eigh(curvature_basis.T @ absorb @ information @ curvature_basis)
    eigenvalues = eigenvalues.clip(min=0)
    projected = axes.T @ curvature_basis.T @ absorb @ signal
    ridge, rough = select_ridge(eigenvalues, projected, MEAN_PENALTIES)
    curved = curvature_basis @ axes @ rough
    straight = keep @ linear_basis.T @ (signal - information @ curved)
    log_determinant = np.log1p(eigenvalues / ridge).sum() - np.linalg.slogdet(keep)[1]
    penalty = ridge * rough @ rough + straight @ straight + log_determinant
    return curved + linear_basis @ straight, penalty


@cache
def _index_triangle(size: int) -> tuple[Ints, Ints, Floats, Ints]:
    """Return the upper triangle's rows, columns and norms, and each entry's index in it."""
    rows, columns = np.triu_indices(size)
    position = np.empty((size, size), np.int64)
    position[rows, columns] = position[columns, rows] = np.arange(len(rows))
    return rows, columns, np.where(rows == columns, 1, np.sqrt(2)), position
