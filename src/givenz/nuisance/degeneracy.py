"""Detect a variable that is a function of the controls, and so cannot be tested.

Such a variable's residuals are all fitting error, which no resampling can calibrate. The leading
rows are in random order, so counts along them show what pure noise would give.
"""

from collections.abc import Iterable
from typing import NoReturn

import numpy as np
lazy from scipy.interpolate import RBFInterpolator

from givenz.arrays import ROUNDING, Floats, Ints, Mask, center
from givenz.dataset.design import SamplingDesign
from givenz.dataset.sample import SHUFFLED_ROWS
from givenz.dataset.variables import Variable
from givenz.errors import UntestableError
from givenz.nuisance.controls import MAX_UNPOOLED, MIN_ADAPTIVE_ROWS, Controls, build_controls
from givenz.nuisance.features.coordinates import compute_pc_scores
from givenz.nuisance.smoother.basis import Basis
from givenz.nuisance.smoother.ridge import Smoother, fit_reml

# A control's name, its values, and the row order that sorts them.
type Path = tuple[str, Floats, Ints]

# Tuned on noise-free functions, relative to a linear fit's absolute errors: below the first, one
# variable is degenerate; below the second, a pair of them is.
MIN_NOISE, MIN_JOINT_NOISE = 0.02, 0.1
# Heuristic: an interpolant beats the smoother if its errors are this fraction of the smoother's.
INTERPOLANT_RATIO = 0.7
# Degeneracy is certain if noise would have changed value this many times where the variable did
# not: within ties, and along a control.
CERTAIN_CHANGES, CERTAIN_PATH_CHANGES = 20, 60
# Derived: if all values come in pairs, half of the steps along the control are ties.
MIN_TIE_FRACTION = 0.45
# Resource caps: the axes checked, the rows interpolated, and the rows used to name the controls.
MAX_CHECKED_AXES, INTERPOLATED_ROWS, NAMING_ROWS = 24, 1_000, 2_000
# Heuristic: the changes of value that one degree of freedom explains; the fraction of steps that
# change in a continuous variable; the interpolant's folds; and the factor by which the error may
# grow when an unneeded control is dropped.
CHANGES_PER_DF, CONTINUOUS_FRACTION, FOLD_COUNT, MAX_ERROR_GROWTH = 3, 0.9, 5, 1.5


def raise_degenerate(role: str, controls: Iterable[str], remedy: str = "") -> NoReturn:
    raise UntestableError(
        f"The {role} is a function of the controls ({', '.join(controls)}): they leave nothing of"
        f" it to test.{remedy}"
    )


def require_residual_variation(has_variation: bool) -> None:
    """Raise if X or Y looks like a function of the controls, though that is not certain."""
    if not has_variation:
        raise UntestableError(
            "The controls seem to fix the predictor or the response: nothing is left to test."
        )


def is_degenerate(residuals: Floats, linear_residuals: Floats, values: Floats) -> bool:
    """Whether a linear fit leaves only rounding error, or a flexible fit almost none of that."""
    is_exact = np.vdot(linear_residuals, linear_residuals) <= ROUNDING * np.vdot(values, values)
    return bool(is_exact or abs(residuals).sum() < MIN_NOISE * abs(linear_residuals).sum())


def measure_noise(
    points: Floats,
    residuals: Floats,
    smoother: Smoother,
    controls: Controls,
    design: SamplingDesign,
    role: str,
) -> float:
    """Return the size of the smoother's `residuals`, relative to those of a linear fit.

    Raises UntestableError for a certain function of the controls, and returns 0 for a likely one.
    """
    z, n = controls.points, points.shape[1]
    absorbed: tuple[str, ...] = ()
    within, regressors = points, z
    if design.strata is not None:
        absorbed = design.strata.names
        within, regressors = (design.strata.demean(values, None) for values in (points, z))
        if is_degenerate(within, within, points):
            raise_degenerate(role, absorbed)
    if not len(z):
        return 1.0
    for name, category in controls.variable.categories.items():
        if _is_constant_in_ties(points, category.codes, np.argsort(category.codes)):
            raise_degenerate(role, [name])
    fitted = np.zeros_like(points)
    if len(z) < n / 2:
        gram, cross = regressors @ regressors.T, regressors @ within.T
        fitted = np.linalg.lstsq(gram, cross, rcond=ROUNDING)[0].T @ regressors
    linear_residuals = within - fitted
    if is_degenerate(linear_residuals, linear_residuals, points):
        raise_degenerate(role, [*absorbed, *_find_determining_controls(within, controls.variable)])
    # A cluster's rows repeat each other, which would look like smoothness, so each counts once.
    rows = slice(None) if design.clusters is None else np.sort(design.cluster_units.first_rows)
    axes = [axis for axis in controls.axes[:MAX_CHECKED_AXES] if axis.distinct_count > 2]
    paths = [(axis.name, axis.values, axis.order) for axis in axes]
    index = fitted[(fitted**2).sum(axis=1).argmax()]
    if 1 < len(z) < n / 10 and index @ index > ROUNDING:
        paths.append((", ".join(controls.variable.parts), index, np.argsort(index)))
    if design.clusters is not None:
        paths = [(name, values[rows], np.argsort(values[rows])) for name, values, _ in paths]
    is_noisy = len(points) > MAX_CHECKED_AXES or is_noisy_along(points[:, rows], paths, role)
    noise = float(abs(residuals).sum() / abs(linear_residuals).sum())
    if noise < 2 * MIN_JOINT_NOISE:
        # A smoother can interpolate noise, but cannot predict it.
        errors = smoother.compute_loo_errors(points)
        noise = float(abs(errors).sum() / abs(linear_residuals).sum())
        threshold = min(noise * INTERPOLANT_RATIO, MIN_JOINT_NOISE)
        if noise < MIN_NOISE or _is_smooth(linear_residuals[:, rows], z[:, rows], threshold):
            # With few rows or few events, a flexible fit can be perfect by chance.
            explained = CHANGES_PER_DF * smoother.degrees_of_freedom.sum()
            if _estimate_random_changes(points) - explained >= CERTAIN_CHANGES:
                names = _find_determining_controls(within, controls.variable)
                raise_degenerate(role, [*absorbed, *names])
            return 0.0
    return noise if is_noisy else 0.0


def has_enough_noise(response: float, predictor: float, controls: Controls) -> bool:
    """Whether the two sides' results of `measure_noise` allow a test.

    With several controls, a function is hard to tell from one with little noise, and the level is
    worst when both sides are such.
    """
    threshold = MIN_JOINT_NOISE if len(controls.points) > 1 else 0
    return min(response, predictor) > 0 and max(response, predictor) > threshold


def is_noisy_along(points: Floats, paths: list[Path], role: str) -> bool:
    """Whether the points change value and direction along each path about as often as noise.

    Raises UntestableError if they certainly do not. Every path is checked, since a later one may
    be certain.
    """
    random_changes, is_noisy = _estimate_random_changes(points), True
    for control, values, order in paths:
        if _is_constant_in_ties(points, values, order):
            remedy = " If both describe groups of rows, such as schools, declare those as the"
            raise_degenerate(role, [control], f"{remedy} `cluster`.")
        steps = np.diff(points.take(order, axis=1))
        counts = [(int(np.count_nonzero(_is_nonzero(steps))), random_changes)]
        if random_changes > CONTINUOUS_FRACTION * len(values):
            steps -= np.outer(points @ values / (values @ values), np.diff(values[order]))
            counts.append((_count_turning_points(steps, len(values) ** 0.5), 2 * len(values) / 3))
        for count, expected in counts:
            if expected >= CERTAIN_PATH_CHANGES and count <= min(expected**0.5, expected / 15):
                raise_degenerate(role, [control])
            is_noisy &= count > expected**0.5 or expected < 4 * count + 4
    return is_noisy


def _is_constant_in_ties(points: Floats, values: Floats | Ints, order: Ints) -> bool:
    """A few ties prove nothing, since they may be one subject that was listed twice."""
    ordered = values[order]
    tied = ordered[1:] == ordered[:-1]
    if tied.mean() < MIN_TIE_FRACTION or _is_nonzero(np.diff(points[:, order]))[tied].any():
        return False
    return bool(_estimate_random_changes(points) * tied.mean() >= CERTAIN_CHANGES)


def _find_determining_controls(points: Floats, z: Variable) -> list[str]:
    """Return the controls that backward elimination cannot drop without a clearly worse fit."""
    points = points[:, :NAMING_ROWS]
    parts = z.take(np.arange(n := points.shape[1])).parts

    def compute_error(names: list[str]) -> float:
        basis = Basis(build_controls(Variable({name: parts[name] for name in names}), n).terms)
        return float(abs(fit_reml(basis, points).compute_loo_errors(points)).mean())

    required = list(parts)
    if len(required) <= MAX_UNPOOLED:
        max_error = MAX_ERROR_GROWTH * compute_error(required) + MIN_NOISE**2
        for name in parts:
            others = [other for other in required if other != name]
            required = others if others and compute_error(others) <= max_error else required
    return required


def _is_smooth(values: Floats, z: Floats, threshold: float) -> bool:
    """Whether an interpolating spline's relative error on held-out rows is below `threshold`.

    With noise, an interpolant does worse than the smoother.
    """
    # Rows with equal controls agree whenever the variable is coarse, so each counts once.
    distinct = np.sort(np.unique(z[:, :INTERPOLATED_ROWS], axis=1, return_index=True)[1])
    if len(distinct) < MIN_ADAPTIVE_ROWS or len(z) > MAX_UNPOOLED:
        return False
    test, train = np.split(distinct, split := [len(distinct) // FOLD_COUNT])
    test_z, train_z = np.split(compute_pc_scores(center(z[:, distinct])).T, split)
    if np.linalg.matrix_rank(center(train_z.T), ROUNDING**0.5) < train_z.shape[1]:
        return False
    spline = RBFInterpolator(train_z, values.T[train], kernel="cubic", smoothing=ROUNDING**0.5)
    return bool(abs(spline(test_z) - values.T[test]).sum() < threshold * abs(values[:, test]).sum())


def _estimate_random_changes(points: Floats) -> float:
    """Return the expected changes of value between neighbours, with all rows in random order."""
    changes = _is_nonzero(np.diff(points[:, :SHUFFLED_ROWS]))
    return float(np.count_nonzero(changes) * (points.shape[1] - 1) / len(changes))


def _is_nonzero(steps: Floats) -> Mask:
    return np.asarray((abs(steps) > ROUNDING).any(axis=0))


def _count_turning_points(steps: Floats, limit: float) -> int:
    """Return the largest count over the coordinates, or the first count above `limit`."""
    count = 0
    for coordinate in steps:
        is_rising = coordinate[abs(coordinate) > ROUNDING] > 0
        if (count := max(count, int(np.count_nonzero(is_rising[1:] != is_rising[:-1])))) > limit:
            break
    return count
