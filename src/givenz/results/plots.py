"""The numbers behind a hypothesis' figures and descriptive tables."""

from typing import Literal

from givenz.results.base import Number, Numbers, Real, Record
from givenz.results.description import Band, EffectFigure, Interval


class Counts(Record):
    """Response levels by predictor levels. A missing count is below five.

    rare_levels: how many levels are left out, since fewer than five rows have them.
    """

    response_levels: list[str]
    predictor_levels: list[str]
    counts: list[list[int | None]]
    rare_levels: int = 0
    crude_odds_ratio: Interval[Number] | None
    adjusted_odds_ratio: Interval[Number] | None


class Histogram(Record):
    """A null distribution, and the statistic that was observed."""

    observed: Real
    counts: list[int]
    edges: list[Real]


class Trend(Record):
    """The adjusted response's mean in groups of `rows` neighbours, at their mean on the axis.

    Along a category the groups are its `levels`, at 0, 1 and so on.
    """

    axis: str
    at: list[Real]
    estimate: Numbers
    low: Numbers
    high: Numbers
    rows: list[int]
    levels: list[str] = []


class Plots(Record):
    """The numbers behind a question's figures.

    by_predictor, by_control: the adjusted response along the adjusted predictor, and along
    each control. adjusted, controls: the single rows behind those, only with `show_rows`.
    along_time: the share explained along a curve. local: a table's association along a control.
    """

    view: str
    null: Histogram
    effect: EffectFigure[Numbers] | None = None
    by_predictor: Trend | None = None
    by_control: list[Trend] = []
    adjusted: dict[str, list[Real]] = {}
    controls: dict[str, list[Real]] = {}
    along_time: Band[Numbers] | None
    local: Band[Numbers] | None


class Group(Record):
    """The rows that were used, those of them at one `level` of the predictor, or the dropped."""

    kind: Literal["used", "level", "dropped"]
    level: str | None = None
    rows: int


class GroupSummary(Record):
    """A variable in those `rows` of a group that have it, unweighted.

    counts: by level, or the events of a survival time. A missing count is below five.
    """

    rows: int
    mean: Number = None
    sd: Number = None
    counts: list[int | None] = []


class VariableSummary(Record):
    """A variable in each group that has five rows of it.

    missing: the rows that lack it. only_missing: those of them that lack nothing else.
    unlisted: how many more levels it has, which are rare or too many.
    """

    missing: int
    only_missing: int
    levels: list[str] = []
    unlisted: int = 0
    summaries: list[GroupSummary | None] = []


class Profile(Record):
    groups: list[Group]
    variables: dict[str, VariableSummary]
