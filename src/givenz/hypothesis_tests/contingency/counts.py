"""Pearson's statistic and hypergeometric draws, for many tables at once."""

import numpy as np

from givenz.arrays import TINY, Floats, Ints


def compute_pearson_statistic(tables: Floats) -> Floats:
    """Sum (O - E)^2 / E over the first two axes, skipping cells with E = 0."""
    rows = tables.sum(1, keepdims=True)
    expected = rows * (tables.sum(0, keepdims=True) / np.maximum(rows.sum(0), TINY))
    terms = tables - expected
    terms *= terms
    terms /= np.maximum(expected, TINY, out=expected)
    return np.asarray(terms.sum((0, 1)))


def draw_without_replacement(population: Ints, size: Ints, rng: np.random.Generator) -> Ints:
    """Draw multivariate hypergeometric counts along the first axis."""
    drawn, remaining = np.empty_like(population), population.sum(0)
    for level, count in enumerate(population[:-1]):
        remaining = remaining - count
        drawn[level] = rng.hypergeometric(count, remaining, size)
        size = size - drawn[level]
    drawn[-1] = size
    return drawn
