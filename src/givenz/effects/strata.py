"""Mantel and Haenszel's estimates, which are consistent however small the strata are."""

from dataclasses import replace

import numpy as np

from givenz.arrays import Ints, center
from givenz.dataset.design import ResamplingUnits
from givenz.dataset.sample import Sample
from givenz.effects.contrasts import Contrasts, with_values
from givenz.hypothesis_tests.contingency.blocks import Blocks, get_table_sides
from givenz.hypothesis_tests.result import Z95
from givenz.results.description import Effect

# An estimate, its two limits and its standard error.
type EffectValues = tuple[float, float, float, float]

# Heuristic. A model with one level per stratum is biased by about one over the strata's size.
# Relative to the standard error, that grows as the root of their number over their size. So strata
# need as many rows each as there are strata, within these bounds.
STRATUM_SIZE_RANGE = (8, 20)
# Derived: sampling that ignores the response gives a dispersion of 1 or more; matching on it, 0.
MAX_CASE_DISPERSION = 0.5


def is_matched(sample: Sample, blocks: Blocks | None) -> bool:
    """Whether the strata are too small to be modelled."""
    if blocks is None or blocks.is_ordered or not sample.z.parts:
        return False
    if sample.absorbed:
        return True
    return bool(sample.n < len(blocks.tables) * np.clip(len(blocks.tables), *STRATUM_SIZE_RANGE))


def is_case_control(sample: Sample, fit: Contrasts) -> bool:
    """Whether the sets were matched on the response, so that its risks are set by the design.

    The sets' shares of events then vary far less than chance allows, and less than X's means do.
    """
    assert sample.design.strata is not None
    values = center(np.vstack([fit.family.values, fit.terms.values]))
    sums = ResamplingUnits(sample.design.strata.codes).sum(values)
    response, *predictor = np.vecdot(sums.T, sums.T) / np.vecdot(values, values)
    return bool(response < MAX_CASE_DISPERSION and response <= min(predictor))


def estimate_from_strata(effect: Effect, sample: Sample, blocks: Blocks | None) -> Effect:
    """Re-estimate a contrast from the strata's tables where that is better, or return it as it is.

    That is every effect in matched strata, and the odds ratio of a 2-by-2 table without zeros.
    """
    if blocks is None or blocks.is_ordered:
        return effect
    response, predictor = get_table_sides(sample)
    is_two_by_two = effect.measure == "odds_ratio" and len(predictor.levels) == 2
    if not (is_matched(sample, blocks) or (is_two_by_two and not effect.separated)):
        return effect
    compared = [predictor.levels.index(str(level)) for level in (effect.level, effect.reference)]
    tables = blocks.tables[:, :, compared]
    events = tables[:, response.levels.index(str(effect.outcome))]
    tables = np.stack([events, tables.sum(axis=1) - events], axis=1)
    tables = tables[tables.sum(axis=1).all(axis=1)]
    if effect.measure == "risk_difference":
        return with_values(replace(effect, population="overlap"), *estimate_risk_difference(tables))
    values = estimate_odds_ratio(tables)
    return with_values(replace(effect, separated=not 0 < values[0] < np.inf), *values)


def estimate_odds_ratio(tables: Ints) -> EffectValues:
    """Return the common odds ratio of tables (k, 2, 2), with Robins, Breslow and Greenland's error.

    If a diagonal is empty in all tables, the finite limit is Sato's (1990).
    """
    a, b, c, d = tables.reshape(-1, 4).T.astype(float)
    total = a + b + c + d
    r, s, p = a * d / total, b * c / total, (a + d) / total
    if not (r.any() or s.any()):
        return np.nan, 0.0, np.inf, np.nan
    if not r.any():
        return 0.0, 0.0, Z95**2 * s @ (p + 1 / total) / s.sum() ** 2, np.nan
    if not s.any():
        return np.inf, 1 / estimate_odds_ratio(tables[:, ::-1])[2], np.inf, np.nan
    ratio = r.sum() / s.sum()
    error = np.sqrt((r / r.sum() + s / s.sum()) @ (p / r.sum() + (1 - p) / s.sum()) / 2)
    return ratio, ratio * np.exp(-Z95 * error), ratio * np.exp(Z95 * error), error


def estimate_risk_difference(tables: Ints) -> EffectValues:
    """Return the first row's risk in the first column less that in the second; Sato's variance."""
    if not len(tables):
        return np.nan, -1.0, 1.0, np.nan
    a, b, c, d = tables.reshape(-1, 4).T.astype(float)
    first, second, total = a + c, b + d, a + b + c + d
    weight = np.sum(first * second / total)
    estimate = np.sum((a * second - b * first) / total) / weight
    slope = (first**2 * b - second**2 * a + first * second * (second - first) / 2) / total**2
    error = np.sqrt(max(estimate * slope.sum() + np.sum((a * d + b * c) / total) / 2, 0)) / weight
    return estimate, max(estimate - Z95 * error, -1), min(estimate + Z95 * error, 1), error
