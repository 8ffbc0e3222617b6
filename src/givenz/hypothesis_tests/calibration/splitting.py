"""Very small p-values of sign flips, by multilevel splitting (Au & Beck 2001).

A probability of one in a million is about the product of nine conditional probabilities of one in
five. Each is estimated from draws that a Markov chain keeps above the previous threshold.
"""

from collections.abc import Callable

import numpy as np

from givenz.arrays import Floats, Singles

# Measured: these settings leave about RELATIVE_ERROR at one in a million.
CHAIN_COUNT, SURVIVOR_COUNT, STEP_COUNT = 300, 60, 5
RELATIVE_ERROR = 1 / 3
# The initial fraction of signs that a proposal flips, and the acceptance rate that it adapts to.
INITIAL_FLIP_RATE, TARGET_ACCEPTANCE = 0.2, 0.35


def estimate_tail_probability(
    statistic: Callable[[Singles], Floats],
    signs: Singles,
    observed: float,
    floor: float,
    rng: np.random.Generator,
) -> float:
    """Return P(statistic >= observed), or `floor` if that is larger.

    signs: CHAIN_COUNT independent draws, from which the chains start.
    """
    values, probability, flip_rate = statistic(signs), 1.0, INITIAL_FLIP_RATE
    while probability > floor:
        threshold = np.partition(values, -SURVIVOR_COUNT - 1)[-SURVIVOR_COUNT - 1]
        survivors = np.flatnonzero(values > threshold)
        if threshold >= observed or not len(survivors):
            # One is added to the count, as in plain resampling.
            count = 1 + int(np.sum(values >= observed))
            return max(probability * count / (1 + CHAIN_COUNT), floor)
        probability *= len(survivors) / CHAIN_COUNT
        parents = np.resize(survivors, CHAIN_COUNT)
        signs, values = signs[parents], values[parents]
        for _ in range(STEP_COUNT):
            proposed = np.where(rng.random(signs.shape, np.float32) < flip_rate, -signs, signs)
            accepted = (proposed_values := statistic(proposed)) > threshold
            signs[accepted], values[accepted] = proposed[accepted], proposed_values[accepted]
            flip_rate = min(flip_rate * float(np.exp(accepted.mean() - TARGET_ACCEPTANCE)), 0.5)
    return floor
