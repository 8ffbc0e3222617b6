"""A table whose response is split into a least-squares fit and noise, and sampling from it."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import pdtrik

from givenz.arrays import Floats, Ints
from givenz.dataset.scaling import standardize
from givenz.dataset.survival import Survival
from givenz.study.scenarios.base import Rng
from givenz.study.scenarios.real.source import Source, encode_columns

# From the standardised controls to the terms of a fit; both have one in each row.
Terms = Callable[[Floats], Floats]


def build_linear(features: Floats) -> Floats:
    return features


def build_quadratic(features: Floats) -> Floats:
    varied = [len(np.unique(feature)) > 2 for feature in features]
    return np.vstack([features, features[varied].clip(-3, 3) ** 2])


def build_nonlinear(features: Floats) -> Floats:
    bounded = np.tanh(features)
    waves = [np.cos(k * feature) for feature in bounded for k in (2, 4)]
    return np.array([*bounded, *waves, *(a * b for a, b in combinations(bounded, 2))])


def build_regressors(z: pd.DataFrame, terms: Terms) -> Floats:
    """Return a column for each term of the nonconstant controls."""
    return terms(np.array([standardize(v) for v in encode_columns(z).T if np.ptp(v) > 0])).T


class Population(NamedTuple):
    """mean and noise split the standardised response. x is 0 or 1, or in standard units.

    x_residuals are standardised too. Without clusters, each row is one.
    """

    x: Floats
    x_residuals: Floats
    z: pd.DataFrame
    mean: Floats
    noise: Floats
    clusters: Ints

    def draw_clusters(self, rng: Rng, n: int) -> Ints:
        count = self.clusters.max() + 1
        return np.flatnonzero(np.isin(self.clusters, rng.choice(count, min(n, int(count)), False)))

    def draw_window(self, rng: Rng, n: int) -> Ints:
        return rng.integers(len(self.x) - n) + np.arange(n)

    def flip_residuals(self, rows: Ints, rng: Rng) -> Floats:
        """Return the residuals of `rows`, with a random sign for each cluster."""
        signs = rng.choice([-1, 1], self.clusters.max() + 1)
        return np.asarray(self.noise[rows] * signs[self.clusters[rows]])

    def draw_distant_noise(self, rows: Ints, rng: Rng) -> Floats:
        """Return the residuals of a disjoint window of the series, with one random sign."""
        far = rng.integers(len(rows), len(self.x) - len(rows))
        return np.asarray(np.roll(self.noise, far)[rows] * rng.choice([-1, 1]))

    def draw_cluster_noise(self, rows: Ints, rng: Rng) -> Floats:
        """Draw a standard normal effect per cluster, for each row."""
        clusters = self.clusters[rows]
        return np.asarray(rng.normal(size=clusters.max() + 1)[clusters])

    def get_controls(self, rows: Ints) -> pd.DataFrame:
        return self.z.iloc[rows].reset_index(drop=True)


@cache
def fit_population(source: Source, terms: Terms) -> Population:
    y, x, z, data = source.read()
    basis = np.c_[np.ones(len(y)), build_regressors(z, terms)]
    y, x = standardize(y), x if len(np.unique(x)) == 2 else standardize(x)
    mean, expected = (basis @ np.linalg.lstsq(basis, np.c_[y, x])[0]).T
    clusters = pd.factorize(data[source.cluster])[0] if source.cluster else np.arange(len(y))
    return Population(x, standardize(x - expected), z, mean, y - mean, clusters)


def draw_counts(mean: Floats, uniform: Floats, rng: Rng) -> Floats:
    """Draw overdispersed counts, at the quantiles `uniform`."""
    return np.asarray(np.ceil(pdtrik(uniform, mean * rng.gamma(2, 0.5, len(mean)))))


def compute_lifetimes(rate: Floats, uniform: Floats, span: Floats) -> Survival:
    """Return Weibull times at the quantiles `uniform`, censored at `span`."""
    time = (-2 * np.log(uniform) / rate) ** 0.7
    return Survival(np.minimum(time, span), time <= span)
