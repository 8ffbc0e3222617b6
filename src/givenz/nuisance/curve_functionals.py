"""Nonlinear functionals of a control curve: its summaries, occupation times and point values."""

import numpy as np

from givenz.arrays import Floats, cap_feature_count
from givenz.curves.sampled import Curves
from givenz.dataset.scaling import standardize
from givenz.nuisance.smoother.axes import Axis, compute_cosines, compute_matern_spectra
from givenz.nuisance.smoother.basis import SmoothTerm

# The cosines of the occupation term, in the curve's value and in time.
VALUE_COSINES, TIME_COSINES = 8, 4
# Resource caps on the point values that term selection tries: their number, and that times n.
MAX_POINTS, MAX_POINT_VALUES = 64, 1_000_000
# Tuned on the traits of random curves: the cosines in each summary.
SUMMARY_COSINES = 5


def build_summary_term(name: str, curves: Curves) -> SmoothTerm:
    """Return smooth functions of the maximum, minimum, peak time, spread and total variation."""
    values = _standardize_jointly(curves)
    summaries = (
        values.max(axis=1),
        values.min(axis=1),
        values.round(9).argmax(axis=1) * 1.0,
        np.sqrt((values - (values @ curves.weights)[:, None]) ** 2 @ curves.weights),
        abs(np.diff(values)).sum(axis=1),
    )
    axes = [Axis(name, standardize(summary.round(9))) for summary in summaries]
    count = cap_feature_count(SUMMARY_COSINES, 8 * len(curves))
    blocks = [np.vstack([axis.values, axis.compute_basis(count)]) for axis in axes]
    frequency = np.concatenate([np.arange(len(block), dtype=float) for block in blocks])
    indicators = np.repeat(np.eye(len(axes)), [len(block) for block in blocks], axis=1)
    priors = indicators * compute_matern_spectra(frequency)[1]
    return SmoothTerm.build(f"summaries of {name}", np.vstack(blocks), *priors)


def build_occupation_term(name: str, curves: Curves) -> SmoothTerm:
    """Return the integral of a smooth g(t, Z(t)), such as the time spent above a threshold."""
    values = _standardize_jointly(curves)
    # This maps standard units about uniformly into (0, pi).
    angle = (np.pi * (0.5 + 0.5 * values / np.sqrt(values**2 + 2))).astype(np.float32).T
    in_time = np.insert(compute_cosines(np.cumsum(curves.weights), TIME_COSINES - 1), 0, 1, axis=0)
    count = cap_feature_count(VALUE_COSINES, 2 * TIME_COSINES * len(curves))
    blocks = [in_time * curves.weights @ np.cos(k * angle) for k in range(1, count + 1)]
    priors = np.tile([np.eye(TIME_COSINES)[0], np.ones(TIME_COSINES)], count)
    return SmoothTerm.build(f"levels reached by {name}", np.vstack(blocks), *priors)


def build_point_axes(name: str, curves: Curves) -> list[Axis]:
    """Return the curve's values at equally spaced grid points."""
    count = min(len(curves.grid), MAX_POINT_VALUES // len(curves), MAX_POINTS)
    times = np.linspace(0, len(curves.grid) - 1, count).round().astype(int)
    return [Axis(f"{name} at {curves.grid[t]:g}", standardize(curves.values[:, t])) for t in times]


def _standardize_jointly(curves: Curves) -> Floats:
    """Put all values on one scale, so that each curve keeps its shape."""
    return standardize(curves.values.ravel()).reshape(curves.values.shape)
