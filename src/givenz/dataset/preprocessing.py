"""Put the controls in canonical form: with visit schedules, without redundant parts, and sorted."""

from dataclasses import replace

import numpy as np

from givenz.arrays import Floats, center
from givenz.curves.sampled import Curves
from givenz.dataset.scaling import is_rounding_error, standardize
from givenz.dataset.variables import Category, Part, Variable

# Heuristic: a schedule's column is kept if the earlier ones leave this fraction of its variance.
MIN_SCHEDULE_VARIANCE = 0.01


def add_schedules(z: Variable, others: list[Variable], n: int) -> tuple[Variable, dict[str, str]]:
    """Append the recovered curves' visit schedules to z, less nearly collinear columns.

    Also returns the name of each new column's curve.
    """
    parts, curve_names = dict(z.parts), {}
    orthonormal = np.zeros((0, n))
    for name, curves in (item for variable in (z, *others) for item in variable.curves.items()):
        columns = () if curves.schedule is None else np.reshape(curves.schedule, (n, -1)).T
        for number, column in enumerate(columns, 1):
            residual = standardize(column) / np.sqrt(n)
            residual -= orthonormal.T @ (orthonormal @ residual)
            if residual @ residual > MIN_SCHEDULE_VARIANCE:
                label = f"visit schedule of {name} ({number})"
                parts[label], curve_names[label] = np.ascontiguousarray(column, float), name
                orthonormal = np.vstack([orthonormal, residual / np.linalg.norm(residual)])
    return replace(z, parts=parts), curve_names


def is_constant(part: Part) -> bool:
    if isinstance(part, Category):
        return len(part.levels) == 1
    values = part.values if isinstance(part, Curves) else part
    return bool(is_rounding_error(values.min(axis=0), values.max(axis=0)).all())


def drop_redundant_parts(variable: Variable) -> Variable:
    """Drop constant parts and affine duplicates. A number with two values becomes a category."""
    parts = {k: _encode_binary(part) for k, part in variable.parts.items() if not is_constant(part)}
    if len(parts) > 1:
        probe = np.random.default_rng(0).random(len(next(iter(parts.values()))))
        first_names: dict[tuple[type, float], str] = {}
        for name, part in parts.items():
            first_names.setdefault(_compute_fingerprint(part, probe), name)
        parts = {name: parts[name] for name in first_names.values()}
    return replace(variable, parts=parts)


def sort_controls(z: Variable) -> Variable:
    """Sort the parts by their distributions, so that the caller's order has no effect."""

    def compute_key(item: tuple[str, Part]) -> tuple[int, float]:
        part = item[1]
        if isinstance(part, Category):
            return 2, float(np.sum(np.bincount(part.codes) ** 2))
        return isinstance(part, Curves), round(float(abs(_scale_to_unit_range(part)).mean()), 9)

    return Variable(dict(sorted(z.parts.items(), key=compute_key))) if len(z.parts) > 1 else z


def _encode_binary(part: Part) -> Part:
    if isinstance(part, np.ndarray):
        low, high = part.min(), part.max()
        if ((part == low) | (part == high)).all():
            return Category((part == high).astype(np.int64), (f"{low:g}", f"{high:g}"))
    return part


def _compute_fingerprint(part: Part, probe: Floats) -> tuple[type, float]:
    """Return a random projection that is invariant to units and labels."""
    if isinstance(part, Category):
        return Category, round(float(np.sqrt(np.bincount(part.codes, probe)).sum()), 9)
    return type(part), round(float(np.linalg.norm(probe @ _scale_to_unit_range(part))), 7)


def _scale_to_unit_range(part: Floats | Curves) -> Floats:
    values = center((part.values if isinstance(part, Curves) else part).T).T
    return np.asarray(values / abs(values).max())
