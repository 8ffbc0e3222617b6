"""One contrast's numbers and names, in the reader's units."""

import math
from dataclasses import dataclass, replace

from givenz.report.sentences import names
from givenz.report.wording import DASH, format_number, format_to_precision, quote
from givenz.results.base import Number
from givenz.results.description import Interval
from givenz.results.hypotheses import Contrast, Hypothesis

MEASURES = {
    "slope": "slope",
    "difference": "difference",
    "ratio": "ratio of geometric means",
    "odds_ratio": "odds ratio",
    "risk_difference": "risk difference",
    "rate_ratio": "rate ratio",
    "hazard_ratio": "hazard ratio",
}
POINTS = "percentage points"


@dataclass(frozen=True)
class ContrastText:
    question: Hypothesis
    contrast: Contrast

    def with_interval(self, interval: Interval[Number]) -> ContrastText:
        """The same contrast with other numbers."""
        return ContrastText(self.question, replace(self.contrast, **vars(interval)))

    @property
    def measure(self) -> str:
        return MEASURES[self.contrast.measure]

    @property
    def is_quoted_as_ratio(self) -> bool:
        """A ratio of means reads better as a percentage."""
        return self.contrast.is_ratio and self.contrast.measure != "ratio"

    @property
    def unit(self) -> str | None:
        if self.contrast.is_ratio:
            return None
        unit = self.question.variables[self.question.response[0]].unit
        return POINTS if self.contrast.measure == "risk_difference" or unit == "%" else unit

    @property
    def outcome(self) -> str:
        response, level = self.question.response_label, self.contrast.outcome
        return response if level is None else f"{response} {quote(level)}"

    @property
    def levels(self) -> str:
        """What is compared, without the predictor's name."""
        contrast = self.contrast
        if contrast.level is None:
            return f"per {format_step(self.question, contrast.per)}"
        return f"{quote(contrast.level)} against {quote(contrast.reference)}"

    def format_comparison(self, word: str = "against") -> str:
        contrast, predictor = self.contrast, self.question.predictor_label
        if contrast.level is None:
            return f"{self.levels} of {predictor}"
        return f"for {predictor} {quote(contrast.level)} {word} {quote(contrast.reference)}"

    def format_value(self, value: float | None) -> str:
        """One number on this contrast's scale, as precise as its interval warrants."""
        if value is None:
            return DASH
        if math.isinf(value):
            return "infinity" if value > 0 else "-infinity"
        low, high = self.contrast.limits
        if self.contrast.is_ratio:
            if not 0.1 <= value < 10:
                return format_number(float(f"{value:.2g}") if value < 1 else value)
            return format_to_precision(value, min((high - low) / 2, 0.5), min_decimals=2)
        scale = 100 if self.contrast.measure == "risk_difference" else 1
        return format_to_precision(scale * value, scale * (high - low) / 2)

    @property
    def estimate(self) -> str:
        if self.contrast.estimate is None:
            return "infinite" if self.contrast.sign > 0 else "not estimable"
        return self.format_value(self.contrast.estimate)

    @property
    def limits(self) -> str:
        return " to ".join(map(self.format_value, self.contrast.limits))

    @property
    def short(self) -> str:
        return f"{self.estimate} ({self.limits})"

    def format_magnitude(self, value: float | None, with_unit: bool = True) -> str:
        """How far this is from no effect, unsigned: a ratio's as a percentage."""
        if value is None or math.isinf(value):
            return "any amount"
        if not self.contrast.is_ratio:
            return names.append_unit(
                self.format_value(abs(value)), self.unit if with_unit else None
            )
        low, high = self.contrast.limits
        return f"{format_to_precision(100 * abs(value - 1), min(500 * (high - low), 50))}%"

    def format_change(self, value: float | None, with_unit: bool = True) -> str:
        """Such as "1.95 $/h lower"."""
        if value is None:
            return "not estimable"
        direction = "lower" if value < self.contrast.is_ratio else "higher"
        return f"{self.format_magnitude(value, with_unit)} {direction}"

    @property
    def range(self) -> str:
        """The interval that goes with `change`."""
        limits, sign = self.contrast.limits, self.contrast.sign
        if sign:
            return " to ".join(
                self.format_magnitude(limit, with_unit=False) for limit in limits[::sign]
            )
        return " to ".join(self.format_change(limit, with_unit=False) for limit in limits)

    def format_in_prose(self, value: float | None) -> str:
        return self.format_value(value) if self.is_quoted_as_ratio else self.format_change(value)

    @property
    def phrase(self) -> str:
        """The estimate with its interval, to follow "is"."""
        if self.is_quoted_as_ratio or self.contrast.estimate is None:
            return self.short
        return f"{self.format_change(self.contrast.estimate)} ({self.range})"


def format_step(question: Hypothesis, per: float | None) -> str:
    """The step of a numeric predictor, to follow "per"."""
    origin, size = question.variables[question.predictor[0]], per or 1
    if origin.logged:
        return "doubling" if size == 2 else f"{size:g}-fold rise"
    amount = f"{size:,.10g}"
    if origin.unit == "%":
        return "percentage point" if size == 1 else f"{amount} {POINTS}"
    if size != 1:
        return f"{amount} {origin.unit or 'units'}"
    singular = {f"{unit}s": unit for unit in ("year", "month", "week", "day", "hour", "point")}
    return singular.get(origin.unit or "", origin.unit) or "unit"


def select_strongest(contrasts: list[Contrast], max_count: int) -> list[Contrast]:
    """In their own order."""
    selected = sorted(range(len(contrasts)), key=lambda i: -contrasts[i].strength)[:max_count]
    return [contrasts[i] for i in sorted(selected)]
