"""The concurrent model: a curve's value at t as a function of the control curves at t."""

from dataclasses import replace

import numpy as np
from numpy.polynomial.legendre import legvander

from givenz.arrays import ROUNDING, Floats, center, iter_slices
from givenz.curves.sampled import Curves
from givenz.dataset.variables import Variable
from givenz.nuisance.degeneracy import is_degenerate, raise_degenerate

KNOT_QUANTILES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
# Tuned on the panel's curves: the polynomial degree of the spline's drift in t, and the penalties,
# relative to a column's sum of squares, on its constant part and (times n) on its drift.
DRIFT_DEGREE, CONSTANT_PENALTY, DRIFT_PENALTY = 3, 1e-7, 0.3
# A resource cap on the rows from which the knots are computed.
KNOT_ROWS = 500


def _has_common_domain(a: Curves, b: Curves) -> bool:
    """Whether the grids overlap on at least half of the shorter one's range."""
    overlap = min(a.grid[-1], b.grid[-1]) - max(a.grid[0], b.grid[0])
    return bool(overlap >= min(np.ptp(a.grid), np.ptp(b.grid)) / 2)


def select_concurrent_curves(variable: Variable, curves: Curves) -> dict[str, Curves]:
    return {name: c for name, c in variable.curves.items() if _has_common_domain(c, curves)}


def interpolate(curves: Curves, times: Floats) -> Floats:
    """Interpolate linearly, with constant extrapolation: shape (times, n)."""
    position = np.interp(times, curves.grid, np.arange(len(curves.grid)))
    index = np.minimum(position.astype(int), len(curves.grid) - 2)
    fraction, values = (position - index)[:, None], curves.values.T
    return np.asarray(values[index] * (1 - fraction) + values[index + 1] * fraction)


def remove_concurrent_effects(
    targets: Floats, times: Floats, controls: dict[str, Curves], weights: Floats | None
) -> Floats:
    """Subtract from targets (times, k, n) a spline in each control(t) that drifts with t."""
    targets, n = center(targets), targets.shape[2]
    if not (values := [interpolate(control, times) for control in controls.values()]):
        return targets
    values = [(v - v.mean()) / (v.std() or 1) for v in values]
    knots = [np.quantile(v[:, :KNOT_ROWS], KNOT_QUANTILES) for v in values]
    spans = list(iter_slices(len(times), 2 * n))

    def build_block(span: slice) -> Floats:
        return np.hstack([_build_splines(v[span], k) for v, k in zip(values, knots, strict=True)])

    grams, crosses = [], []
    for span in spans:
        block = build_block(span)
        weighted = block if weights is None else block * weights
        grams.append(weighted @ block.mT)
        crosses.append(weighted @ targets[span].mT)
    drift = legvander(2 * (times - times[0]) / np.ptp(times) - 1, DRIFT_DEGREE)
    gram = np.tensordot(drift[:, :, None] * drift[:, None], np.vstack(grams), (0, 0))
    gram = gram.transpose(0, 2, 1, 3).reshape(2 * (gram.shape[0] * gram.shape[2],))
    cross = np.tensordot(drift, np.vstack(crosses), (0, 0))
    by_degree = [CONSTANT_PENALTY, *DRIFT_DEGREE * [DRIFT_PENALTY / n]]
    penalty = np.repeat(by_degree, cross.shape[1]) * gram.diagonal() + 1_000 * ROUNDING
    solution = np.linalg.solve(gram + np.diag(penalty), cross.reshape(len(gram), -1))
    coefficients = np.tensordot(drift, solution.reshape(cross.shape), 1)
    for span in spans:
        targets[span] -= coefficients[span].mT @ (block if len(spans) == 1 else build_block(span))
    return targets


def residualize_curves(
    variable: Variable, controls: Variable, role: str, weights: Floats | None
) -> tuple[Variable, float]:
    """Remove concurrent effects from each curve. Also return the mean fraction of variance left."""
    parts, fractions = dict(variable.parts), dict.fromkeys(variable.parts, 1.0)
    for name, curves in variable.curves.items():
        if sources := select_concurrent_curves(controls, curves):
            values, grid = center(np.ascontiguousarray(curves.values.T)), curves.grid
            residuals = remove_concurrent_effects(values[:, None], grid, sources, weights)[:, 0]
            z = np.stack([center(interpolate(c, grid)) for c in sources.values()], axis=1)
            slopes = np.linalg.pinv(z @ z.mT, hermitian=True) @ (z @ values[:, :, None])
            if is_degenerate(residuals, values - (slopes.mT @ z)[:, 0], values):
                raise_degenerate(role, sources)
            parts[name] = replace(curves, values=residuals.T)
            before, after = (curves.weights @ (v**2).sum(axis=1) for v in (values, residuals))
            fractions[name] = after / before
    return Variable(parts), float(np.mean(list(fractions.values())))


def _build_splines(values: Floats, knots: Floats) -> Floats:
    """Return quadratic splines of values (times, n), centered at each time: (times, k, n)."""
    splines = np.empty((len(values), len(knots) + 2, values.shape[1]))
    splines[:, 0], splines[:, 1] = values, values**2
    # Each hinge opens away from the center, which keeps the splines far from collinear.
    signs = np.where(knots < 0, -1.0, 1.0)[:, None]
    splines[:, 2:] = np.maximum(signs * (values[:, None] - knots[:, None]), 0) ** 2
    splines -= splines.mean(axis=2, keepdims=True)
    return splines
