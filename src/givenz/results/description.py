"""The estimates that `describe` returns and results.json stores. docs/effects.md defines each.

The type parameter is the type of the numbers. `describe` returns floats and arrays, which may hold
NaN or infinity. A stored record holds the same classes with `Number` and `Numbers`: rounded, and
None where a value is not finite.
"""

import math
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from pydantic import ConfigDict, Field

from givenz.errors import InputError
from givenz.results.base import Probability, Real
from givenz.results.formatting import format_interval, format_pvalue, format_table

# Not a lazy import, which the dataclasses would resolve: a stored record opens without NumPy.
if TYPE_CHECKING:
    from givenz.arrays import Floats, Ints

type Measure = Literal[
    "slope", "difference", "ratio", "odds_ratio", "risk_difference", "rate_ratio", "hazard_ratio"
]
type Quantity = Literal[
    "mean", "geometric mean", "risk", "rate", "survival", "slope", "difference", "ratio"
]
type Population = Literal["all", "exposed", "overlap"]
type BaselineName = Literal[
    "linear", "logistic", "conditional logistic", "Poisson", "Cox", "stratified Cox"
]
# The measures that are 1 where X has no effect. The others are 0.
RATIOS = ("ratio", "odds_ratio", "rate_ratio", "hazard_ratio")
# Chosen: the factor on the standard error that an average over all rows is worth.
MAX_OVERLAP_COST = 1.5
MAX_EFFECTS_IN_REPR = 4
NULL_BY_DEFAULT = Field(validate_default=True, json_schema_extra={"default": None})


class Storable:
    """A dataclass whose numbers are validated when it becomes a field of a `Record`."""

    __pydantic_config__ = ConfigDict(
        revalidate_instances="always", serialize_by_alias=True, validate_by_name=True
    )


@dataclass(frozen=True)
class EffectSettings:
    """How an effect is stated. None of this changes a test.

    reference: the predictor's level that the others are compared with.
    response_reference: the level of a binary response that is not the event.
        Both default to the first level: alphabetically, or of an ordered category.
    per: the step of a numeric predictor, 1 by default; for a logged one a factor, 2 by default.
    logged_response, logged_predictor: the values are natural logarithms already, and the effect is
        to be stated on the scale that they had before.
    count: the response is a count, so the effect is a rate ratio even without an exposure.
    brief: leave out the figure, the bend, the modifier, the regression and the robustness value.
    population: whose average a difference between levels is; by default "all" if the levels
        overlap well, and otherwise "overlap".
    level_order: the order in which the levels of an unordered predictor are listed.
    """

    reference: str | None = None
    response_reference: str | None = None
    per: float | None = None
    logged_response: bool = False
    logged_predictor: bool = False
    count: bool = False
    brief: bool = False
    population: Population | None = None
    level_order: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        minimum = 1 if self.logged_predictor else 0
        if self.per is not None and not minimum < self.per < math.inf:
            kind = "a factor" if self.logged_predictor else "a number"
            raise InputError(f"per must be {kind} above {minimum}; got {self.per!r}.")
        if self.population not in (None, *get_args(Population.__value__)):
            names = '"all", "exposed" or "overlap"'
            raise InputError(f"population must be {names}; got {self.population!r}.")
        if self.count and self.logged_response:
            raise InputError("A response is either a count or logged, not both.")


@dataclass(frozen=True)
class Interval[T: float | None = float](Storable):
    """An estimate with its 95% confidence interval. A limit of None is infinite."""

    estimate: T
    low: T
    high: T

    def __str__(self) -> str:
        return format_interval(self.estimate, self.low, self.high)


@dataclass(frozen=True)
class Band[Values = Floats](Storable):
    """An estimate along an axis, with pointwise 95% confidence limits."""

    axis: str
    at: Values
    estimate: Values
    low: Values
    high: Values


@dataclass(frozen=True)
class Effect[T: float | None = float](Storable):
    """One contrast by one measure, with its 95% confidence interval: a row of effects.csv.

    predictor: the column's name; empty in files that version 0.2 wrote.
    level, reference: the two levels of a category that are compared; None for a number.
    per: the step of a number (the factor, if it is logged); None for a category.
    crude: the same estimate without the controls.
    outcome: for odds and risks, the response's level that they are of; otherwise None.
    separated: a zero cell, or a predictor that splits the events from the rest. A ratio is then 0
        or infinity with one finite limit; or NaN, from 0 to infinity, if neither level has events.
        A crude ratio can be 0, infinity or NaN by itself.
    standard_error: on the log scale for a ratio; NaN if `separated`.
    population: for a difference between levels, the rows that it is an average over: all; those at
        `level`; or the overlap, in which a row counts as far as it could have had either level.
    """

    predictor: Annotated[str, Field(default="")]
    measure: Measure
    level: str | None
    reference: str | None
    per: Real | None
    estimate: T
    low: T
    high: T
    crude: T
    outcome: str | None = None
    separated: bool = False
    standard_error: Annotated[T, NULL_BY_DEFAULT] = math.nan  # type: ignore[assignment]
    population: Population | None = None

    def __str__(self) -> str:
        return f"{self.contrast}: {format_interval(self.estimate, self.low, self.high)}"

    @property
    def contrast(self) -> str:
        """A label such as "odds ratio of yes, male against female"."""
        measure = self.measure.replace("_", " ") + (f" of {self.outcome}" if self.outcome else "")
        if self.per is not None:
            return f"{measure}, per {self.per:g} of {self.predictor}"
        return f"{measure}, {self.level} against {self.reference}"

    @property
    def comparison(self) -> tuple[str | None, ...]:
        """The key that matches the same contrast in another fit or run."""
        return self.measure, self.level, self.reference, self.outcome

    @property
    def is_ratio(self) -> bool:
        return self.measure in RATIOS

    @property
    def limits(self) -> tuple[float, float]:
        """The confidence limits, with the measure's own bounds in place of None."""
        low = (0 if self.is_ratio else -math.inf) if self.low is None else self.low
        return low, math.inf if self.high is None else self.high

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is above or below the null value, and otherwise 0."""
        low, high = self.limits
        return int(low > self.is_ratio) - int(high < self.is_ratio)

    @property
    def strength(self) -> float:
        """The distance from the null value, in half-widths of the interval."""
        low, high = self.limits
        if self.is_ratio:
            low, high = math.log(low) if low else -math.inf, math.log(high) if high else -math.inf
        return abs(low + high) / (high - low) if 0 < high - low < math.inf else abs(self.sign)

    def is_within(self, margin: float) -> bool:
        """Whether the interval lies inside the equivalence bounds that `margin` sets."""
        lower, upper = (1 / (1 + margin), 1 + margin) if self.is_ratio else (-margin, margin)
        return lower <= self.limits[0] and self.limits[1] <= upper


@dataclass(frozen=True)
class Overlap(Storable):
    """How far rows at different levels of the predictor have similar controls.

    cost: the standard error of the average over all rows, relative to that over the overlap.
    unmatched: the rows that have next to no counterpart at some level.
    """

    cost: Real
    unmatched: int

    @property
    def is_poor(self) -> bool:
        return self.cost > MAX_OVERLAP_COST


@dataclass(frozen=True)
class EffectFigure[Values = Floats](Storable):
    """The effect in real units, adjusted for the controls. No value in it is one row's own.

    kind says what each line's `at` is, and what the lines' keys are:
    - "dose_response": values of X, on its unlogged scale.
    - "levels": positions 0, 1, ... in `levels`, which has the reference first unless X is ordered.
      Both have one line, keyed ""; or one per outcome of a categorical response, keyed by it.
    - "survival": times. One line per level of X, or for a low, a middle and a high value of it,
      keyed by the level or the value.
    - "along_time": the times of a curve response. One line per contrast, keyed by its level
      (against `reference`), or "" for a slope (for a step of `per`).

    quantity: what the lines show. A rate is per unit of exposure, or per row if there is none.
    Levels of fewer than five rows are left out.
    """

    kind: Literal["dose_response", "levels", "survival", "along_time"]
    quantity: Quantity
    lines: dict[str, Band[Values]]
    levels: tuple[str, ...] = ()
    reference: str | None = None
    per: Real | None = None


@dataclass(frozen=True)
class Bend[T: float | None = float](Storable):
    """Whether a numeric predictor's effect departs from a line, on the scale of its measure.

    pvalue: for the hypothesis that the effect is linear.
    at: a low, a middle and a high value of X, rounded and on its unlogged scale.
    below, above: the effect per step between the first two, and between the last two.
    outcome: for odds and risks, the response's level that they are of, the one that bends most.
    """

    pvalue: Annotated[Probability, Field(alias="p_value")]
    at: tuple[Real, Real, Real]
    below: Interval[T]
    above: Interval[T]
    outcome: str | None = None

    @property
    def p_value(self) -> float:
        """`pvalue`, under its name in results.json."""
        return self.pvalue


@dataclass(frozen=True)
class Modifier[T: float | None = float](Storable):
    """The control along which the effect changes most clearly, on the scale of its measure.

    pvalue: for the hypothesis that it changes along none; it allows for all controls tried.
    groups: the effects by the first measure within each group of rows; their `crude` is NaN. The
        keys are the control's levels, or "low" and "high" for a number.
    split: for a number, the rounded value that "low" goes up to.
    """

    control: str
    pvalue: Annotated[Probability, Field(alias="p_value")]
    groups: dict[str, tuple[Effect[T], ...]]
    split: Real | None

    @property
    def p_value(self) -> float:
        """`pvalue`, under its name in results.json."""
        return self.pvalue


@dataclass(frozen=True)
class Regression[T: float | None = float](Storable):
    """The usual regression on main effects, from statsmodels. It gives no verdict.

    errors: the kind of standard errors. effects: the same contrasts as the description's, by the
    first measure, and with its `crude`. pvalue: Wald's, for all of them together.
    """

    model: BaselineName
    errors: str
    effects: Annotated[tuple[Effect[T], ...], Field(alias="contrasts")]
    pvalue: Annotated[T, Field(alias="p_value")]

    @property
    def contrasts(self) -> tuple[Effect[T], ...]:
        """`effects`, under its name in results.json."""
        return self.effects

    @property
    def p_value(self) -> T:
        """`pvalue`, under its name in results.json."""
        return self.pvalue


@dataclass(frozen=True)
class Robustness[T: float | None = float](Storable):
    """How strong an unmeasured confounder would have to be (Cinelli & Hazlett 2020).

    level: the contrast that this is about, the strongest one; None for a slope.
    value: one that explains this share of what is left of both X and Y could remove the effect.
    value_to_limit: the share at which the interval would reach no effect; 0 if it does already.
    control: the measured control that could confound most; None if there is none to compare with.
    with_predictor, with_response: that control's partial R2 with X, and with Y given X.
    """

    level: str | None
    value: T
    value_to_limit: T
    control: str | None
    with_predictor: T | None
    with_response: T | None


@dataclass(frozen=True, eq=False)
class CrossTable:
    """A two-way table: response levels by predictor levels.

    The odds ratios, given for 2-by-2 tables, are counts[0, 0] counts[1, 1] over
    counts[0, 1] counts[1, 0]. local is the log odds ratio (for a larger table, Cramer's V)
    along the first numeric control.
    """

    response_levels: tuple[str, ...]
    predictor_levels: tuple[str, ...]
    counts: Ints
    crude_odds_ratio: Interval | None
    adjusted_odds_ratio: Interval | None
    local: Band | None


@dataclass(frozen=True, eq=False)
class Adjustment:
    """How the controls were taken out of one side.

    explained: the out-of-sample share of variance that the controls explain; None for a survival
    time or a rate.
    components: the smoother's parts that matter, each with its degrees of freedom.
    adjusted: what is left (its main direction, if it has several columns), on the plotted rows.
    """

    explained: float | None
    components: dict[str, float]
    adjusted: Floats


@dataclass(frozen=True, eq=False)
class Description:
    """The size and shape of an effect, and the diagnostics behind it.

    share: the out-of-sample share of the response's remaining variance that X explains; None for a
        survival time or a count with unequal exposure.
    controls: up to four controls by name (a wide one by its main direction), on the plotted
        rows, which are a fixed sample of at most 1,000.
    along_time: that share along t, for a curve response.
    schedules: the keys of `controls` that are visit schedules.
    effects: by measure, then outcome, then level. The first measure leads: a binary response has
        odds ratios and then risk differences; one of three or more labels has risk differences
        for each. Empty if either side is a vector or a curve, or has too many levels.
    figure, bend, modifier, regression, robustness, overlap: None where they do not apply.
    staggered_along: the control along which a panel's units adopt the predictor at different times.
        The effect is then the average over the treated rows, against rows not yet treated.
    no_regression: why there is none, as a clause such as "a control is a curve"; None if there is
        one, or if the description is brief.
    """

    share: Interval | None
    response: Adjustment
    predictor: Adjustment
    controls: dict[str, Floats]
    along_time: Band | None
    table: CrossTable | None
    schedules: tuple[str, ...]
    effects: tuple[Effect, ...] = ()
    figure: EffectFigure | None = None
    bend: Bend | None = None
    modifier: Modifier | None = None
    regression: Regression | None = None
    no_regression: str | None = None
    robustness: Robustness | None = None
    overlap: Overlap | None = None
    staggered_along: str | None = None

    def __repr__(self) -> str:
        lines = [str(effect) for effect in self.effects[:MAX_EFFECTS_IN_REPR]]
        if len(self.effects) > MAX_EFFECTS_IN_REPR:
            lines.append(f"and {len(self.effects) - MAX_EFFECTS_IN_REPR} more effects")
        if self.share:
            lines.append(f"share: {self.share}")
        return "<Description" + "".join(f"\n  {line}" for line in lines) + ">"

    def summary(self) -> str:
        """Each effect with its 95% interval, beside the crude and the usual estimate."""
        usual = self.regression.effects if self.regression else ()
        rows = [
            (
                e.contrast,
                format_interval(e.estimate, e.low, e.high),
                f"{e.crude:.4g}",
                format_interval(u.estimate, u.low, u.high) if u else "",
            )
            for e, u in zip_longest(self.effects, usual)
        ]
        model = f"{self.regression.model} regression" if self.regression else ""
        lines = [*format_table([("effect", "adjusted", "crude", model), *rows]), ""] if rows else []
        if any(effect.separated for effect in self.effects):
            lines.append("A zero cell or a clean split makes a ratio 0 or infinite.")
        if self.share:
            lines.append(f"Share of the remaining variance: {self.share}")
        if self.bend:
            lines.append(f"A bend: {format_pvalue(self.bend.pvalue)}")
        if modifier := self.modifier:
            lines.append(f"A change along {modifier.control}: {format_pvalue(modifier.pvalue)}")
        if self.robustness:
            lines.append(f"Robustness value: {self.robustness.value:.3g}")
        if self.no_regression:
            lines.append(f"No regression: {self.no_regression}.")
        return "\n".join(lines)
