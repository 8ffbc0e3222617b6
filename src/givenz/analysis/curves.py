"""From a recovery, which holds every subject's curve, to what may be published of it."""

from dataclasses import dataclass

import numpy as np

from givenz.analysis.binning import group_neighbours, mask_small_counts
from givenz.analysis.rounding import compute_std, has_dominant_rows, is_dominated, round_means
from givenz.arrays import Floats, Ints
from givenz.curves.recovery import GRID_POINTS, Recovery
from givenz.io.variables import LoadedVariable
from givenz.results.base import MIN_CELL_SIZE, Numbers
from givenz.results.curves import Attendance, CurveSummary, VisitCounts
from givenz.results.description import Band

# Chosen for legible figures.
GROUPS, PERIODS = 5, 20
# A component is close to the curves of two subjects who make up more than this share of its
# variance.
MAX_COMPONENT_SHARE = 0.5


@dataclass(frozen=True)
class CurveData:
    """A curve before and after recovery. calendar: its `axis` holds dates."""

    visits: LoadedVariable
    recovered: LoadedVariable
    axis: str
    calendar: bool


def summarize_curve(data: CurveData, show_rows: bool) -> CurveSummary:
    visits, recovery = data.visits.measurements, data.recovered.recovery
    assert recovery is not None
    curves, is_complete = recovery.curves, recovery.method == "none"
    # Each time at which a subject was seen, once, by subject and then by time.
    is_new = (np.diff(visits.subjects, prepend=-1) > 0) | (np.diff(visits.times, prepend=0) != 0)
    subjects, times = visits.subjects[is_new], visits.times[is_new]
    grid = curves.grid if show_rows else _choose_public_grid(curves.grid, subjects, times)

    def interpolate(function: Floats) -> Floats:
        return np.asarray(np.interp(grid, curves.grid, function))

    values, std = curves.values, compute_std(curves.values)

    def publish_mean(function: Floats, subject_count: int) -> Floats:
        return round_means(interpolate(function), 0 if show_rows else std, subject_count)

    groups = group_neighbours(values @ curves.weights, GROUPS)
    groups = [rows for rows in groups if show_rows or not is_dominated(values[rows], std)]
    scores = (values - recovery.mean) * curves.weights @ recovery.components.T
    keep = [show_rows or not has_dominant_rows(s**2, MAX_COMPONENT_SHARE) for s in scores.T]
    # The later components are orthogonal to a withheld one, and so would show its shape.
    keep = np.logical_and.accumulate(keep).tolist()
    summaries = {
        "axis": data.axis,
        "calendar": data.calendar,
        "subjects": len(recovery.visits),
        "visits": _summarize_visit_counts(recovery, show_rows),
        "grid": grid,
        "mean": publish_mean(recovery.mean, len(values)),
        "components": [interpolate(function) for function in recovery.components[keep]],
        "eigenvalues": recovery.eigenvalues[keep],
        "shares": recovery.shares[keep],
        "groups": [publish_mean(values[rows].mean(axis=0), len(rows)) for rows in groups],
        "attendance": None if is_complete else _count_attendance(grid, subjects, times),
        "design": recovery.design if show_rows and not is_complete else [],
        "examples": recovery.examples if show_rows else [],
    }
    return CurveSummary.model_validate(vars(recovery) | summaries)


def interpolate_band(band: Band[Numbers], curve: CurveSummary) -> Band[Numbers] | None:
    """Move `band` to the curve's published grid: its own points may be single subjects' visits."""
    times = np.array(band.at, float)
    at = [time for time in curve.grid if times[0] <= time <= times[-1]]
    estimate, low, high = (
        np.interp(at, times, np.array(values, float)).tolist()
        for values in (band.estimate, band.low, band.high)
    )
    return Band(band.axis, [*at], estimate, low, high) if at else None


def _choose_public_grid(grid: Floats, subjects: Ints, times: Floats) -> Floats:
    """Return the points that five subjects share, if most are such. Or else even steps from the
    mean of the five earliest first visits to that of the five latest last visits.
    """
    distinct, seen = np.unique(times, return_counts=True)
    shared = grid[np.isin(grid, distinct[seen >= MIN_CELL_SIZE])]
    if len(shared) > max(len(grid) / 2, 1):
        return shared
    starts = np.flatnonzero(np.diff(subjects, prepend=-1))
    first, last = np.sort(times[starts]), np.sort(np.maximum.reduceat(times, starts))
    return np.linspace(first[:MIN_CELL_SIZE].mean(), last[-MIN_CELL_SIZE:].mean(), GRID_POINTS)


def _summarize_visit_counts(recovery: Recovery, show_rows: bool) -> VisitCounts:
    counts = recovery.visits
    minimum, maximum = (
        int(end) if show_rows or (counts == end).sum() >= MIN_CELL_SIZE else None
        for end in (counts.min(), counts.max())
    )
    low, median, high = np.quantile(counts, [0.25, 0.5, 0.75])
    return VisitCounts(least=minimum, median=median, most=maximum, quartiles=(low, high))


def _count_attendance(grid: Floats, subjects: Ints, times: Floats) -> Attendance:
    edges = np.linspace(grid[0], grid[-1], PERIODS + 1)
    periods = np.unique(subjects * PERIODS + np.searchsorted(edges[1:-1], times)) % PERIODS
    return Attendance(
        edges=edges.tolist(), subjects=mask_small_counts(np.bincount(periods, None, PERIODS))
    )
