"""Detect duplicated rows that random ties cannot explain."""

import numpy as np

from givenz.arrays import ROUNDING, Floats, Ints
from givenz.dataset.ordering import compute_joint_keys, iter_columns
from givenz.dataset.variables import Variable

# Tuned on rounded and zero-inflated data. A row is rare if it expects under RARE_COUNT duplicates.
# Rare rows are deduplicated if EXCESS_FACTOR times more of them repeat than expected, and a single
# row if its repeats have a probability below MIN_PROBABILITY. EXCESS_MARGIN holds the probability
# of dropping a genuine tie near 1%.
RARE_COUNT, EXCESS_FACTOR, MIN_PROBABILITY, EXCESS_MARGIN = 0.25, 10, 1e-4, 0.9


def select_distinct_rows(keys: Ints, roles: list[Variable]) -> Ints:
    """Return row indices in key order, keeping one row of each improbable group of equal rows.

    A distinct row expects about n odds(one role ties) odds(the others tie) / 2 duplicates, at the
    role that maximizes this. Odds are used because only partial ties can be counted. From the
    rarest rows up, duplicates are dropped while EXCESS_FACTOR times more rows have them than
    expected. Repeats at common values therefore stay.
    """
    counts = np.bincount(keys)
    representative = np.empty(distinct := len(counts), np.int64)
    representative[keys] = np.arange(len(keys))
    if distinct == len(keys):
        return representative
    order = np.argsort(keys)
    if not any(role.numbers or role.curves for role in roles):
        return order
    distinct_parts = (role.take(representative).parts.values() for role in roles if role.parts)
    role_keys = [compute_joint_keys(iter_columns(parts), distinct) for parts in distinct_parts]
    expected = np.zeros(distinct)
    for index, role_key in enumerate(role_keys):
        others = compute_joint_keys(role_keys[:index] + role_keys[index + 1 :], distinct)
        # If the first role nearly determines the others, its neighbours tie far more often.
        floor = float(np.mean(others[1:] == others[:-1])) if index == 0 and distinct > 1 else 0.0
        odds = _compute_tie_odds(role_key, counts, 0) * _compute_tie_odds(others, counts, floor)
        expected = np.maximum(expected, len(keys) * odds / 2)
    rare = np.flatnonzero(expected < RARE_COUNT)
    rare = rare[np.argsort(expected[rare], kind="stable")]
    thresholds = EXCESS_FACTOR * np.cumsum(expected[rare]) + EXCESS_MARGIN
    probability = distinct * np.minimum(expected, 1) ** (counts - 1)
    is_duplicated = (expected < RARE_COUNT) & (probability < MIN_PROBABILITY)
    if len(in_excess := np.flatnonzero(np.cumsum(counts[rare] > 1) > thresholds)):
        is_duplicated[rare[: in_excess[-1] + 1]] = True
    return order.compress(~is_duplicated[keys[order]] | (representative[keys[order]] == order))


def _compute_tie_odds(values: Ints, counts: Ints, floor: float) -> Floats:
    """Return, per distinct row, the odds that another row has its value.

    A value that no other distinct row has gets the Good-Turing estimate, or the median row's.
    """
    multiplicity = np.bincount(values)
    shared = np.where(multiplicity > 1, np.bincount(values, counts) - 1, 0) / counts.sum()
    unseen = (2 * np.sum(multiplicity == 2) + 1) / (np.sum(multiplicity == 1) + 1)
    unseen = max(unseen, np.median(multiplicity[values]) - 1) / len(counts)
    probability = np.maximum(shared[values], max(unseen, floor)).clip(max=1 - ROUNDING)
    return np.asarray(probability / (1 - probability))
