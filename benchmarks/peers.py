"""What givenz is timed against. Each takes the table that givenz gets."""

import numpy as np
lazy from statsmodels.discrete.discrete_model import Logit
lazy from statsmodels.regression.linear_model import OLS

from benchmarks.features import RESAMPLES, split_roles
from givenz.study.simulation import methods


def to_arrays(frame):
    return [part.to_numpy() for part in split_roles(frame)]


def run_dcor(frame):
    return methods.run_dcor(*to_arrays(frame), np.random.default_rng(0), RESAMPLES)


def run_kci(frame):
    return methods.run_kci(*to_arrays(frame), np.random.default_rng(0))


def run_rcit(frame):
    return methods.run_rcit(*to_arrays(frame), np.random.default_rng(0))


def run_ols_loop(frame):
    y, x, z = to_arrays(frame)
    controls = np.c_[np.ones(len(y)), z]
    return [OLS(y[:, 0], np.c_[column, controls]).fit().pvalues[0] for column in x.T]


def run_direct_loop(frame):
    """Algorithm 1 in plain NumPy, with the residuals' products computed once and no GCV search."""
    (y, x, z), rng = to_arrays(frame), np.random.default_rng(0)
    distances = ((z[:, None] - z) ** 2).sum(2)
    weights = np.exp(-distances / np.median(distances))
    residuals = y - weights @ y / weights.sum(1, keepdims=True)
    products = residuals @ residuals.T

    def compute_statistic(x):
        points = np.c_[x, z]
        inner = 1 + points @ points.T
        lengths = np.sqrt(inner.diagonal())
        return np.sum(products * np.arcsin((inner / np.outer(lengths, lengths)).clip(-1, 1)))

    return np.mean(
        np.array([compute_statistic(rng.permutation(x)) for _ in range(RESAMPLES)])
        >= compute_statistic(x)
    )


def compute_dense_v2(frame):
    """V^2 from all pairs of rows, once, a thousand rows at a time."""
    z, cells = (
        frame["z_0"].to_numpy(),
        np.eye(4)[2 * frame["y_0"].cat.codes + frame["x_0"].cat.codes],
    )
    z = z / (2 * z.std(ddof=1) * len(z) ** (-1 / 3))
    weights = (0.75 * np.maximum(1 - (part[:, None] - z) ** 2, 0) for part in np.array_split(z, 15))
    tables = np.vstack([part @ cells for part in weights]).reshape(-1, 2, 2)
    expected = tables.sum(2, keepdims=True) * tables.sum(1, keepdims=True)
    expected /= tables.sum((1, 2), keepdims=True)
    return np.sum((tables - expected)[expected > 0] ** 2 / expected[expected > 0]) / len(z) / 0.6


def run_logistic(frame):
    y = frame["y_0"].cat.codes.to_numpy()
    design = np.c_[np.ones(len(y)), frame["z_0"], frame["x_0"].cat.codes]
    return 2 * (Logit(y, design).fit(disp=0).llf - Logit(y, design[:, :2]).fit(disp=0).llf)
