"""Withholding the estimates of levels that have so few rows that they would reveal their values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from givenz.analysis.binning import mask_small_counts, meets_min_cell_size
from givenz.analysis.rounding import LevelMeans
from givenz.analysis.variables import HypothesisData, Variables
from givenz.arrays import Floats, Ints
from givenz.dataset.sample import Sample
from givenz.dataset.variables import Category, Variable
from givenz.io.specs import Presentation
from givenz.results.base import MIN_CELL_SIZE
from givenz.results.description import (
    CrossTable,
    Description,
    Effect,
    EffectFigure,
    EffectSettings,
    Interval,
    Modifier,
)


@dataclass(frozen=True)
class SmallCellSuppressor:
    sample: Sample
    show_rows: bool

    @cached_property
    def hidden_levels(self) -> set[str]:
        return self._find_hidden_levels(self.sample.x)

    @cached_property
    def hidden_outcomes(self) -> set[str]:
        return self._find_hidden_levels(self.sample.y)

    def filter_description(self, description: Description) -> dict[str, object]:
        """Return the fields of a `HypothesisResult` that come from `description`."""
        effects, table = self.filter_effects(description.effects), description.table
        bend, regression, robustness = (
            description.bend,
            description.regression,
            description.robustness,
        )
        adjusted = crude = None
        if table and table.counts.shape == (2, 2) and effects:
            adjusted = Interval(effects[0].estimate, effects[0].low, effects[0].high)
            crude = _orient_odds_ratio(table, effects[0]) if self.sample.design.is_plain else None
        if bend and (math.isnan(bend.pvalue) or bend.outcome in self.hidden_outcomes):
            bend = None
        if robustness and robustness.level in self.hidden_levels:
            robustness = None
        if regression:
            regression = replace(regression, effects=self.filter_effects(regression.effects))
        ratios = {"crude_odds_ratio": crude, "adjusted_odds_ratio": adjusted}
        return {
            "effect": {
                "share": description.share,
                "odds_ratio": adjusted,
                "crude_odds_ratio": crude,
                "contrasts": effects,
                "withheld": len(description.effects) - len(effects),
                "overlap": description.overlap,
                "staggered_along": description.staggered_along,
            },
            "bend": bend,
            "modifier": self._filter_modifier(description.modifier),
            "regression": regression,
            "no_regression": description.no_regression,
            "robustness": robustness,
            "adjustment": {"response": description.response, "predictor": description.predictor},
            "table": self._filter_counts(table) | ratios if table else None,
        }

    def filter_effects(self, effects: Iterable[Effect]) -> tuple[Effect, ...]:
        return tuple(
            self._round_effect(effect)
            for effect in effects
            if not {effect.level, effect.reference} & self.hidden_levels
            and effect.outcome not in self.hidden_outcomes
        )

    def filter_candidate_effects(self, effects: list[Effect], values: Floats) -> list[Effect]:
        """Filter the effects of a screen's column, whose `values` are NaN where it lacks a row."""

        def is_publishable(effect: Effect) -> bool:
            levels = () if effect.level is None else (np.nanmin(values), np.nanmax(values))
            cells = [np.flatnonzero(values == level) for level in levels]
            for category in self.sample.y.categories.values():
                if effect.outcome and len(category.levels) > 2:
                    has_outcome = category.codes == category.levels.index(effect.outcome)
                    cells.append(np.flatnonzero(has_outcome & ~np.isnan(values)))
            return all(map(self._is_publishable, cells))

        effects = list(filter(is_publishable, effects))
        if any(effect.measure in ("difference", "ratio") for effect in effects):
            (y,), (effect,) = self.sample.y.numbers.values(), effects
            levels = {effect.reference: np.nanmin(values), effect.level: np.nanmax(values)}
            means = LevelMeans(y, {k: np.flatnonzero(values == v) for k, v in levels.items()})
            return (
                effects if self.show_rows else [means.round_effect(effect, not self.sample.z.parts)]
            )
        return effects

    def filter_figure(self, figure: EffectFigure | None) -> EffectFigure | None:
        if figure is None or self.hidden_levels & {*figure.levels, figure.reference}:
            return None
        hidden = self.hidden_levels | self.hidden_outcomes
        lines = {name: band for name, band in figure.lines.items() if name not in hidden}
        if (means := self._level_means) and figure.quantity != "rate":
            if means.dominated & {*figure.levels, *lines, figure.reference}:
                return None
            lines = {name: means.round_band(band, figure, name) for name, band in lines.items()}
        return replace(figure, lines=lines) if lines else None

    @cached_property
    def _level_means(self) -> LevelMeans | None:
        """Set if the effects compare means of one number or curve between levels."""
        x, y = self.sample.x, self.sample.y
        responses = [*y.numbers.values(), *(curves.values for curves in y.curves.values())]
        if self.show_rows or not x.is_category or not len(responses) == len(y.parts) == 1:
            return None
        return LevelMeans(responses[0], _group_rows(*x.categories.values()))

    def _round_effect(self, effect: Effect) -> Effect:
        if effect.measure not in ("difference", "ratio") or not (means := self._level_means):
            return effect
        return means.round_effect(effect, is_crude=not self.sample.z.parts)

    def _filter_modifier(self, modifier: Modifier | None) -> Modifier | None:
        if modifier is None or math.isnan(modifier.pvalue):
            return None
        control = self.sample.z.categories.get(modifier.control)
        rare = self._find_rare_levels(control) if control else set()
        groups = {k: self.filter_effects(v) for k, v in modifier.groups.items() if k not in rare}
        return replace(modifier, groups=groups)

    def _filter_counts(self, table: CrossTable) -> dict[str, object]:
        margins = table.counts.sum(axis=1), table.counts.sum(axis=0)
        # Two levels are named in any case, since they are what the hypothesis compares.
        rows, columns = (
            np.flatnonzero((totals >= MIN_CELL_SIZE) | self.show_rows | (len(totals) == 2))
            for totals in margins
        )
        counts = table.counts[np.ix_(rows, columns)]
        # Where no level is rare, an empty cell points to no one, and it explains an odds ratio of
        # 0.
        mask_zeros = bool(np.concatenate(margins).min() < MIN_CELL_SIZE)
        masked = [mask_small_counts(row, mask_zeros) for row in counts]
        return {
            "response_levels": [table.response_levels[row] for row in rows],
            "predictor_levels": [table.predictor_levels[column] for column in columns],
            "counts": counts.tolist() if self.show_rows else masked,
            "rare_levels": sum(table.counts.shape) - sum(counts.shape),
        }

    def _is_publishable(self, rows: Ints) -> bool:
        return self.show_rows or meets_min_cell_size(rows, self.sample.design.clusters)

    def _find_rare_levels(self, category: Category) -> set[str]:
        return {k for k, rows in _group_rows(category).items() if not self._is_publishable(rows)}

    def _find_hidden_levels(self, side: Variable) -> set[str]:
        """A binary response hides none, nor does a 2-by-2 table, which is only its four levels."""
        if not side.is_category:
            return set()
        (category,) = side.categories.values()
        responses = self.sample.y.categories.values()
        is_binary = all(len(c.levels) == 2 for c in (category, *responses))
        if is_binary and (side is self.sample.y or self.sample.is_table):
            return set()
        return self._find_rare_levels(category)


def choose_effect_settings(
    data: HypothesisData, suppressor: SmallCellSuppressor, is_brief: bool
) -> EffectSettings:
    x, reference = _get_presentation(data.predictor), None
    if (hidden := suppressor.hidden_levels) or x.level_order:
        # A rare reference would suppress every contrast.
        (category,) = suppressor.sample.x.categories.values()
        common = set(category.levels) - hidden
        order = category.order or x.level_order or sorted(common)
        reference = next((level for level in order if level in common), None)
    return replace(
        choose_response_settings(data),
        reference=x.reference or reference,
        per=x.per,
        logged_predictor=x.logged,
        brief=is_brief,
        population=data.population,
        level_order=x.level_order,
    )


def choose_response_settings(data: HypothesisData) -> EffectSettings:
    y = _get_presentation(data.response)
    used = (k for k in y.level_order for v in data.arrays[0].values() if k in v.cat.categories)
    return EffectSettings(
        response_reference=y.reference or next(used, None),
        logged_response=y.logged,
        count=y.is_count,
    )


def _group_rows(category: Category) -> dict[str, Ints]:
    ends = np.cumsum(np.bincount(category.codes))[:-1]
    rows = np.split(np.argsort(category.codes, kind="stable"), ends)
    return dict(zip(category.levels, rows, strict=True))


def _get_presentation(role: Variables) -> Presentation:
    first, *others = role.values()
    return Presentation() if others else first.presentation


def _orient_odds_ratio(table: CrossTable, effect: Effect) -> Interval | None:
    """Return the table's crude odds ratio, inverted if `effect` compares the other way round."""
    if not (ratio := table.crude_odds_ratio) or not table.counts.all():
        return None
    if (effect.outcome == table.response_levels[1]) != (effect.level == table.predictor_levels[1]):
        return Interval(1 / ratio.estimate, 1 / ratio.high, 1 / ratio.low)
    return ratio
