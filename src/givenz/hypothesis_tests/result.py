"""The results of the tests, and the confidence level of every interval."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri, stdtrit

from givenz.arrays import Floats
from givenz.dataset.sample import Sample
from givenz.results.formatting import format_pvalue, format_table

CONFIDENCE_LEVEL = 0.95
TAIL_PROBABILITY = (1 - CONFIDENCE_LEVEL) / 2
Z95 = float(ndtri(1 - TAIL_PROBABILITY))


def compute_t_quantile(df: Floats | float) -> Floats:
    """Return the t quantile of a two-sided interval at CONFIDENCE_LEVEL."""
    return np.asarray(stdtrit(df, 1 - TAIL_PROBABILITY))


@dataclass(frozen=True, eq=False, slots=True)
class ComponentTest:
    """One view's test. Its p-value is not adjusted for the other views."""

    name: str
    statistic: float
    null_distribution: Floats = field(repr=False)
    pvalue: float


@dataclass(frozen=True, eq=False)
class SampleSummary:
    """The rows and controls that a test used.

    n counts the rows used, and copies the exact copies of a row that were left out.
    controls names the controls that were used, visit schedules included.
    absorbed names those that are fixed effects or matched sets.
    schedules names the curves whose visit schedule is a control.
    clusters, events and effective_size (Kish's, under sampling weights) are None unless they apply.
    """

    n: int
    copies: int
    controls: tuple[str, ...]
    schedules: tuple[str, ...]
    clusters: int | None
    is_series: bool
    events: int | None
    effective_size: float | None
    absorbed: tuple[str, ...]

    @staticmethod
    def from_sample(sample: Sample) -> SampleSummary:
        design = sample.design
        return SampleSummary(
            sample.n,
            sample.copies,
            tuple(sample.z.parts),
            tuple(dict.fromkeys(sample.schedules.values())),
            design.cluster_count,
            design.sequence is not None,
            sample.family.event_count,
            design.effective_size,
            sample.absorbed,
        )


@dataclass(frozen=True, eq=False)
class Result(SampleSummary):
    """The outcome of a resampling test.

    Attributes
    ----------
    method
        "pmdad", "pmdd", "contingency", or "wald" for a randomized predictor.
    pvalue
        For all views together.
    resamples
        The number of draws from the null distribution; 0 if the p-value needs none.
    views, deciding_view
        Each view's `name`, `statistic`, `null_distribution` and unadjusted `pvalue`; and the view
        with the largest normal score.
    n, copies
        The rows used, and the exact copies of a row that were left out.
    controls, absorbed, schedules
        The controls used; those that are fixed effects or matched sets; and the curves whose visit
        schedule is among the controls.
    clusters, is_series, events, effective_size
        The design. A count is None if it does not apply. The effective size is Kish's.

    Examples
    --------
    >>> import numpy as np, givenz
    >>> z, x, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> result = givenz.pmdad(z + x + noise, x, given=z, rng=0)
    >>> result
    <Result of pmdad: p <= 0.001; 200 rows>
    >>> result.pvalue, result.resamples, result.controls
    (0.001, 999, ('given',))
    """

    method: str
    pvalue: float
    resamples: int
    views: tuple[ComponentTest, ...]
    deciding_view: ComponentTest

    @property
    def statistic(self) -> float:
        """The first view's estimate."""
        return self.views[0].statistic

    @property
    def null_distribution(self) -> Floats:
        """The resampled values of `statistic`."""
        return self.views[0].null_distribution

    @property
    def monte_carlo_error(self) -> float:
        """The standard error that resampling leaves in the p-value."""
        return float((self.pvalue * (1 - self.pvalue) / (self.resamples or np.inf)) ** 0.5)

    def __repr__(self) -> str:
        pvalue = format_pvalue(self.pvalue, self.resamples)
        return f"<Result of {self.method}: {pvalue}; {self._format_counts()}>"

    def summary(self) -> str:
        """Return the outcome, the row counts and each view's p-value as text."""
        table = [("view", "statistic", "by itself")]
        for view in self.views:
            name = view.name + (" (deciding)" if view is self.deciding_view else "")
            pvalue = format_pvalue(view.pvalue, self.resamples and len(view.null_distribution))
            table.append((name, f"{view.statistic:.4g}", pvalue))
        pvalue = format_pvalue(self.pvalue, self.resamples)
        outcome = f"{self.method}: {pvalue}"
        outcome += f", from {self.resamples:,} resamples" if self.resamples else ""
        controls = f"given {', '.join(self.controls) or 'no controls'}"
        return "\n".join([outcome, self._format_counts(), controls, "", *format_table(table)])

    def _format_counts(self) -> str:
        counts = {
            "rows in a series" if self.is_series else "rows": self.n,
            "clusters": self.clusters,
            "events": self.events,
            "effective rows": self.effective_size,
            "copies left out": self.copies or None,
        }
        return ", ".join(f"{v:,.0f} {name}" for name, v in counts.items() if v is not None)
