"""One hypothesis: what it asks, what its tests gave, and its verdict."""

import math
from collections.abc import Iterable
from enum import StrEnum
from typing import Literal

from pydantic.dataclasses import dataclass

from givenz.io.specs import DesignKey, Kind, Visit
from givenz.results.base import Number, Probability, Real, Record
from givenz.results.description import (
    Bend,
    Effect,
    Interval,
    Modifier,
    Overlap,
    Population,
    Regression,
    Robustness,
)
from givenz.results.formatting import join_names, truncate_middle
from givenz.results.plots import Counts, Plots, Profile
from givenz.results.published import PublishedResult

type Contrast = Effect[Number]


class Verdict(StrEnum):
    EVIDENCE = "evidence"
    NO_EVIDENCE = "no evidence"
    UNCLEAR = "unclear"
    NEGLIGIBLE = "negligible"
    UNTESTABLE = "cannot be tested"


class VariableInfo(Record):
    """Where a variable comes from, and how to speak of it. Format 1 did not record its columns.

    logged: it was tested as its logarithm; `unit` is that of the values before.
    is_date: its values are days since 1970.
    event_values: of a survival time, the statuses that count as the event.
    """

    kind: Kind
    table: str
    at: Visit | None
    columns: list[str] | None = None
    label: str | None = None
    unit: str | None = None
    logged: bool = False
    is_date: bool = False
    event_values: list[str] = []


class HypothesisDefinition(Record):
    """What a question asks.

    design: the columns that say how the rows were sampled.
    spelling: a hash of the config's words for the question.
    qualifiers: a hash of those among them that choose its rows or recode its values, if any.
    """

    test: str
    response: list[str]
    predictor: list[str]
    given: list[str]
    variables: dict[str, VariableInfo] = {}
    design: dict[DesignKey, str] = {}
    negligible: Real | None = None
    randomized: bool = False
    population: Population | None = None
    spelling: str | None = None
    qualifiers: str | None = None

    @property
    def identity(self) -> tuple[str, ...]:
        """The key that matches a hypothesis across runs."""
        return (self.test, *self.predictor)

    @property
    def response_label(self) -> str:
        return self.join_labels(self.response)

    @property
    def predictor_label(self) -> str:
        return self.join_labels(self.predictor)

    def join_labels(self, names: Iterable[str], max_count: int = 6) -> str:
        return join_names(map(self.get_label, names), max_count)

    def get_label(self, name: str) -> str:
        """Return the variable's name for readers."""
        if not (info := self.variables.get(name)):
            return name
        return truncate_middle(
            info.label or (f"{name} at the {info.at} visit" if info.at else name)
        )

    def get_axis_label(self, name: str) -> str:
        info, label = self.variables.get(name), self.get_label(name)
        return (
            f"{label} ({truncate_middle(info.unit)})"
            if info and info.unit and not info.is_date
            else label
        )


class HypothesisSpec(HypothesisDefinition):
    """A question before any test. Of the `available` rows or subjects, some were `dropped`."""

    screen: bool
    method: str
    unit: Literal["row", "subject"]
    available: int
    dropped: dict[str, int]


class ViewResult(Record):
    name: str
    statistic: Number
    p_value: Probability


class MethodResult(Record):
    """`statistic` is the first view's. The `deciding_view` is the one with the most evidence."""

    method: str
    n: int
    statistic: Number
    p_value: Probability
    resamples: int
    monte_carlo_error: Real
    views: list[ViewResult]
    deciding_view: str | None = None


class EffectSummary(Record):
    """The odds ratios are those of a 2-by-2 table. A survival time or a rate has no `share`.

    withheld: how many contrasts are left out, since fewer than five rows have their level.
    overlap, staggered_along: as in `Description`.
    """

    share: Interval[Real] | None
    odds_ratio: Interval[Number] | None
    crude_odds_ratio: Interval[Number] | None
    contrasts: list[Contrast] = []
    withheld: int = 0
    overlap: Overlap | None = None
    staggered_along: str | None = None

    @property
    def leading(self) -> list[Contrast]:
        """The contrasts by the first measure. Those by a second one restate them."""
        return [c for c in self.contrasts if c.measure == self.contrasts[0].measure]


class AdjustmentSummary(Record):
    """The share that the controls explain, and the degrees of freedom of the smoother's parts."""

    explained: Number
    components: dict[str, Real]


class Sampling(Record):
    """What the design amounts to on the rows used. The effective size is Kish's.

    absorbed: the controls that are fixed effects or matched sets.
    """

    clusters: int | None = None
    is_series: bool = False
    events: int | None = None
    effective_size: Real | None = None
    absorbed: list[str] = []


class DependenceDiagnostic(Record):
    """Dependence between rows that nobody declared: within the groups of a column (`cluster`), or
    along one (`order`). Without a `column`, it is along the file's own order.

    p_value: the test's, when it allows for that dependence by taking the rows as `units` units.
    """

    table: str
    column: str | None
    kind: Literal["cluster", "order"]
    units: int
    p_value: Probability


class HypothesisResult(Record):
    """What the tests of one question gave, or else the `reason` why there were none.

    rows: the method that gives the verdict, then its baseline.
    schedules: the curves whose visit schedule is among the `controls`.
    within_blocks: the test redrew a table within blocks of rows, and did not flip signs.
    no_regression: why there is no `regression`, if one was sought.
    """

    n: int
    reason: str | None = None
    sampling: Sampling = Sampling()
    suspicion: DependenceDiagnostic | None = None
    controls: list[str] = []
    schedules: list[str] = []
    rows: list[MethodResult] = []
    within_blocks: bool = False
    effect: EffectSummary | None = None
    bend: Bend[Number] | None = None
    modifier: Modifier[Number] | None = None
    regression: Regression[Number] | None = None
    no_regression: str | None = None
    robustness: Robustness[Number] | None = None
    profile: Profile | None = None
    adjustment: dict[Literal["response", "predictor"], AdjustmentSummary] = {}
    table: Counts | None = None
    plots: Plots | None = None

    @property
    def contrasts(self) -> list[Contrast]:
        return self.effect.leading if self.effect else []

    @property
    def has_poor_overlap(self) -> bool:
        return bool(self.effect and self.effect.overlap and self.effect.overlap.is_poor)

    def has_bend(self, alpha: float) -> bool:
        return self.bend is not None and self.bend.pvalue <= alpha

    def has_modifier(self, alpha: float) -> bool:
        return self.modifier is not None and self.modifier.pvalue <= alpha


class Decision(Record):
    n: int
    p_value: Probability | None
    p_adjusted: Probability | None
    verdict: Verdict


class PastDecision(Decision):
    """contrasts: by the first measure. redefined: it was edited since the run before."""

    run: int
    contrasts: list[Contrast] = []
    redefined: bool = False


class Hypothesis(Decision, HypothesisResult, HypothesisSpec):
    """One predictor of one test. `history` ends with this run."""

    published: list[PublishedResult] = []
    history: list[PastDecision] = []

    @property
    def evidence_rank(self) -> tuple[float, bool, float]:
        """A key that sorts the strongest evidence first, and what was not tested last."""
        if self.p_value is None or self.effect is None:
            return math.inf, True, 0
        if self.effect.share:
            size = self.effect.share.estimate
        else:
            size = max((contrast.strength for contrast in self.contrasts), default=0)
        return self.p_value, self.plots is None, -size


# Not a Record, since thousands of those are slow to store.
@dataclass(frozen=True)
class Candidate:
    """A column with no evidence. Its `contrasts` are by the first measure, and approximate."""

    predictor: str
    n: int
    statistic: Number
    p_value: Probability
    p_adjusted: Probability
    resamples: int
    contrasts: list[Contrast]


class ScreenedOutCandidates(HypothesisDefinition):
    """The `candidates` of a large screen that are not among the questions. `predictor` is empty."""

    candidates: list[Candidate]
