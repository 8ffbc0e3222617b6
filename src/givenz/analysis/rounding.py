"""Rounding and dominance rules, so that no sum or difference of summaries gives a row's value."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from givenz.arrays import Floats, Ints
from givenz.results.description import Band, Effect, EffectFigure

# Derived: the total of n rounded values is then uncertain by 0.75 standard deviations either way,
# and the difference of two totals is within a quarter of one about three times in ten.
STEP_FACTOR = 1.5
# The (2, 90) dominance rule of statistical disclosure control.
DOMINANT_ROWS, DOMINANT_SHARE = 2, 0.9


def round_mean(
    value: float, scale: float, row_count: int, rounding: Callable[[float], int] = round
) -> float:
    """Round `value` to a step that hides a change of `scale` in one of `row_count` rows."""
    if not (math.isfinite(value) and 0 < (minimum := STEP_FACTOR * scale / row_count) < math.inf):
        return value
    power = 10.0 ** math.floor(math.log10(minimum))
    step = math.ceil(minimum / power) * power
    return rounding(value / step) * step


def round_means(values: Floats, scale: float, row_count: int) -> Floats:
    return np.array([round_mean(value, scale, row_count) for value in values.tolist()])


def compute_std(values: Floats) -> float:
    """Return the standard deviation over the first axis, as a root mean square over a second."""
    return math.sqrt(np.var(values, axis=0, ddof=1).mean())


def is_dominated(values: Floats, std: float) -> bool:
    """Whether one or two rows make up nearly all deviation from the median of `values`.

    A deviation that rounding hides, given the variable's `std`, reveals nothing.
    """
    squares = (values - np.median(values, axis=0)).reshape(len(values), -1) ** 2
    deviations = np.sqrt(squares.mean(axis=1))
    is_large = float(deviations.max()) > STEP_FACTOR * std
    return is_large and has_dominant_rows(deviations, DOMINANT_SHARE)


def has_dominant_rows(contributions: Floats, share: float) -> bool:
    return bool(np.sort(contributions)[-DOMINANT_ROWS:].sum() > share * contributions.sum())


class LevelMeans:
    """Rounds the estimates that are sums of a response's `values` over the `rows` of levels."""

    def __init__(self, values: Floats, rows: Mapping[Any, Ints]) -> None:
        self._counts = {level: len(indices) for level, indices in rows.items()}
        groups = {level: values[indices] for level, indices in rows.items()}
        # Within levels, so that a large effect does not make its own rounding coarse.
        self._std = compute_std(np.concatenate([g - g.mean(axis=0) for g in groups.values()]))
        self.dominated = {k for k, group in groups.items() if is_dominated(group, self._std)}

    def round_effect(self, effect: Effect, is_crude: bool) -> Effect:
        """Round `crude`, and the estimate too if `is_crude` says that there are no controls."""
        levels = effect.level, effect.reference
        values = [effect.crude] * 3, [effect.estimate, effect.low, effect.high]
        # Rounding the other way may be needed to keep the interval on its side of no effect.
        for rounding in (round, math.floor, math.ceil):
            intervals = self._round(np.array(values).T, [levels] * 2, effect.is_ratio, rounding)
            (crude, *_), (estimate, low, high) = intervals.T.tolist()
            rounded = replace(effect, estimate=estimate, low=low, high=high) if is_crude else effect
            if rounded.sign == effect.sign:
                break
        return replace(rounded, crude=math.nan if self.dominated & {*levels} else crude)

    def round_band(self, band: Band, figure: EffectFigure, name: str) -> Band:
        """Round the line `name` of `figure`. Even adjusted means add up to the response's total."""
        levels: list[tuple[str | None, ...]] = [(level,) for level in figure.levels]
        levels = levels or [(name, figure.reference)] * len(band.at)
        is_logged = figure.quantity in ("geometric mean", "ratio")
        values = self._round(np.array([band.estimate, band.low, band.high]), levels, is_logged)
        return Band(band.axis, band.at, *values)

    def _round(
        self,
        intervals: Floats,
        levels: Sequence[tuple[Any, ...]],
        is_logged: bool,
        rounding: Callable[[float], int] = round,
    ) -> Floats:
        """Round the estimates in the first row, and move the limits in the other two with them."""
        values = np.log(intervals) if is_logged else intervals
        counts = [min(self._counts[level] for level in compared) for compared in levels]
        rounded = [
            round_mean(v, self._std, n, rounding)
            for v, n in zip(values[0].tolist(), counts, strict=True)
        ]
        values = values - values[0] + rounded
        return np.asarray(np.exp(values) if is_logged else values)
