"""How each curve was measured and recovered."""

from typing import Literal

from givenz.results.base import Number, Numbers, Real, Record


class VisitCounts(Record):
    """Visits per subject. `least` and `most` need five subjects who share them, or `show_rows`."""

    least: int | None
    median: Real
    most: int | None
    quartiles: tuple[Real, Real] | None = None


class SubjectCurve(Record):
    """One subject's visits, and the fitted curve with pointwise 95% limits."""

    times: list[Real]
    values: list[Real]
    fitted: Numbers
    low: Numbers
    high: Numbers


class Attendance(Record):
    """How many subjects were seen between each two `edges`. A missing count is below five."""

    edges: list[Real]
    subjects: list[int | None]


class CurveSummary(Record):
    """How a curve was measured and recovered. Functions of time are given on `grid`.

    calendar: times are days since 1970.
    groups: the mean curves of up to five groups of subjects, from the lowest level to the highest.
    design, examples: single subjects' visit times and curves, only with `show_rows`.
    """

    method: Literal["likelihood", "pace", "none"]
    axis: str
    calendar: bool
    subjects: int
    visits: VisitCounts
    grid: list[Real]
    mean: Numbers
    components: list[Numbers]
    eigenvalues: Numbers
    shares: Numbers
    groups: list[Numbers] = []
    attendance: Attendance | None = None
    design: list[list[Real]] = []
    examples: list[SubjectCurve] = []
    variance_recovered: Number
    heldout_rmse: Number
    baseline_rmse: Number
    noise_sd: Number
    basis_size: int | None
    shrinkage: Number
