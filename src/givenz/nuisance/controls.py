"""The controls as axes, and the terms that every smoother starts from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from givenz.arrays import Floats, cap_feature_count, center
from givenz.dataset import limits
from givenz.dataset.design import ResamplingUnits
from givenz.dataset.ordering import compute_joint_keys, iter_columns
from givenz.dataset.scaling import compute_std, standardize
from givenz.dataset.variables import Category, Variable
from givenz.nuisance import curve_functionals
from givenz.nuisance.features import kernels
from givenz.nuisance.features.coordinates import (
    compute_pc_scores,
    encode_levels,
    encode_part,
    encode_variable,
)
from givenz.nuisance.smoother.axes import Axis, compute_cosines, compute_matern_spectra
from givenz.nuisance.smoother.basis import SmoothTerm, TermKind, build_intercept

# A resource cap on the numeric controls that get terms of their own.
MAX_UNPOOLED = 12
# Tuned on the real tables, against run time. One control has COSINE_SCALE n^0.27 cosines, within
# COSINE_RANGE, and several controls share that budget. The joint kernel has JOINT_SCALE n^0.45
# landmarks, at most MAX_JOINT_SIZE, and can be refined up to MAX_REFINED_DIMENSION. The categories'
# joint cells need MIN_CELL_ROWS rows each.
COSINE_SCALE, COSINE_RANGE = 5, (6, 40)
JOINT_SCALE, MAX_JOINT_SIZE, MAX_REFINED_DIMENSION, MIN_CELL_ROWS = 3, 64, 4, 10
# Tuned on textbook data. With fewer rows, term selection or a variance model singles out the rows
# with an extreme X, and so absorbs its effect.
MIN_ADAPTIVE_ROWS = 50
# Resource caps: the axes of one category and of one curve; the pooled squares of a curve and of
# many numbers; and the pooled cosines per control and in total.
CATEGORY_AXES, CURVE_AXES, CURVE_SQUARES, POOLED_SQUARES = 4, 3, 24, 128
POOLED_COSINES, POOLED_COSINE_RANGE = 8, (160, 1_000)
# A resource cap on the levels with which a table's many strata are described.
MAX_MERGED_LEVELS = 500
# Measured: grouping rows with equal controls pays from this many rows, and this many per cell.
MIN_TIED_ROWS, MIN_ROWS_PER_TIE = 2_000, 2
LEVEL_PREFIX = "levels of "


@dataclass(frozen=True, eq=False)
class Controls:
    """The controls, prepared for smoothing.

    points: the scaled coordinates of Z. terms: those that need no selection.
    pooled_axes: the axes without a linear and a smooth term of their own.
    cosine_count: the size of one axis's smooth term.
    is_linear: there are only main effects, and no term is to be selected.
    """

    variable: Variable
    axes: tuple[Axis, ...]
    points: Floats
    terms: tuple[SmoothTerm, ...]
    pooled_axes: tuple[Axis, ...]
    cosine_count: int
    is_linear: bool = False

    def keep_main_effects(self) -> Controls:
        terms = (t for t in self.terms if t.kind in (TermKind.INTERCEPT, TermKind.LINEAR))
        return replace(self, terms=tuple(terms), is_linear=True)

    @property
    def cells(self) -> ResamplingUnits | None:
        """The groups of rows with equal controls, if they are large enough to save time."""
        z, n = self.variable, self.points.shape[1]
        max_count = n / MIN_ROWS_PER_TIE
        if n < MIN_TIED_ROWS or z.curves or any(a.distinct_count > max_count for a in self.axes):
            return None
        cells = ResamplingUnits(compute_joint_keys(iter_columns(z.parts.values()), n))
        return cells if cells.count <= max_count else None


def build_controls(z: Variable, n: int) -> Controls:
    numbers = [Axis(name, standardize(values)) for name, values in z.numbers.items()]
    axes, terms, point_axes = list(numbers), [build_intercept(n)], []
    for name, category in z.categories.items():
        terms.append(_build_level_term(name, category))
        indicators = encode_levels(category, cap_feature_count(CATEGORY_AXES, 8 * n))
        axes += [Axis(name, standardize(indicator)) for indicator in indicators]
    for name, curves in z.curves.items():
        scores = compute_pc_scores(points := encode_part(curves))
        terms += [
            _build_linear_term(name, scores),
            _build_pooled_term(f"squares of {name}", points**2, CURVE_SQUARES),
            curve_functionals.build_summary_term(name, curves),
            curve_functionals.build_occupation_term(name, curves),
        ]
        for number, score in enumerate(scores[:CURVE_AXES], 1):
            axes.append(Axis(f"{name}, score {number}", standardize(score)))
        point_axes += curve_functionals.build_point_axes(name, curves)
    count = max(len(numbers), 1)
    size = cap_feature_count(np.clip(COSINE_SCALE * n**0.27, *COSINE_RANGE) / count**0.45, n)
    size = max(min(size, limits.MAX_BASIS_VALUES // (2 * n * count)), COSINE_RANGE[0])
    terms += _iter_numeric_terms(numbers, size, n)
    points = encode_variable(z) if z.parts else np.zeros((0, n))
    if len(z.parts) > 1 or z.curves:
        terms += _iter_interaction_terms(z, axes, points)
    first_pooled = len(numbers) if len(numbers) <= MAX_UNPOOLED else 0
    pooled = [axis for axis in axes[first_pooled:] if axis.distinct_count > 2] + point_axes
    return Controls(z, tuple(axes), points, tuple(terms), tuple(pooled), size)


def merge_rare_levels(z: Variable, n: int) -> Variable:
    """Merge each category's rarest levels, if the controls exceed the smoother's width limit."""
    if limits.is_within_width_limit(z, n):
        return z
    last = min(limits.compute_max_control_width(n), MAX_MERGED_LEVELS) // len(z.categories) - 1
    merged = {k: Category.from_values(np.minimum(c.codes, last)) for k, c in z.categories.items()}
    return Variable({**merged})


def _build_level_term(name: str, category: Category) -> SmoothTerm:
    n, count = len(category), len(category.levels)
    functions = np.zeros((count, n), np.float32)
    functions[category.codes, np.arange(n)] = 1
    # The second prior lets a rare level lie far from the others.
    priors = np.array([np.ones(count), n / np.bincount(category.codes) / count])
    return SmoothTerm(LEVEL_PREFIX + name, functions, priors, TermKind.LINEAR)


def _build_linear_term(name: str, scores: Floats) -> SmoothTerm:
    """Use every principal component, since a truncated control would leave confounding."""
    std = compute_std(scores)
    priors = std**2, std, std**0
    return SmoothTerm.build(f"line in {name}", scores / std[:, None], *priors, kind=TermKind.LINEAR)


def _build_pooled_term(name: str, functions: Floats, max_count: int) -> SmoothTerm:
    if len(functions) > min(max_count, functions.shape[1]):
        functions = compute_pc_scores(center(functions), max_count)
    return SmoothTerm.build(name, functions)


def _iter_numeric_terms(axes: list[Axis], cosine_count: int, n: int) -> Iterator[SmoothTerm]:
    """Yield terms for each numeric control, or pooled terms if there are over MAX_UNPOOLED."""
    for axis in axes if len(axes) <= MAX_UNPOOLED else ():
        yield axis.build_linear_term(TermKind.LINEAR if len(axes) == 1 else TermKind.SMOOTH)
        yield SmoothTerm.build(f"curve in {axis.name}", axis.values[None] ** 2)
        yield axis.build_smooth_term(cosine_count)
    if len(axes) > 1:
        values = np.array([axis.values for axis in axes])
        yield _build_linear_term("the numeric controls", compute_pc_scores(values))
    if len(axes) <= MAX_UNPOOLED:
        return
    square_count = cap_feature_count(POOLED_SQUARES, n)
    yield _build_pooled_term("squares of the controls", values**2, square_count)
    low, high = POOLED_COSINE_RANGE
    total = cap_feature_count(np.clip(n // 3, min(n, low), high), n)
    if (count := min(POOLED_COSINES, total // len(axes))) >= 3:
        cosines = np.vstack([compute_cosines(axis.position, count, np.float32) for axis in axes])
        priors = [*compute_matern_spectra(np.arange(1.0, count + 1)), *np.eye(count)[1:]]
        yield SmoothTerm.build("curves in the controls", cosines, *np.tile(priors, len(axes)))


def _iter_interaction_terms(z: Variable, axes: list[Axis], points: Floats) -> Iterator[SmoothTerm]:
    n = points.shape[1]
    if len(axes) <= MAX_UNPOOLED:
        pairs = [(a, b) for a, b in combinations(axes, 2) if a.name != b.name]
        if products := [a.values * b.values for a, b in pairs[: cap_feature_count(len(pairs), n)]]:
            name = "products of the controls"
            yield SmoothTerm.build(name, np.array(products), kind=TermKind.JOINT)
    if len(z.categories) > 1:
        cells = compute_joint_keys((c.codes for c in z.categories.values()), n)
        if cells.max() < cap_feature_count(min(n / MIN_CELL_ROWS, MAX_JOINT_SIZE), n):
            yield _build_level_term("the categories jointly", Category.from_values(cells))
    if len(z.numbers) <= MAX_UNPOOLED:
        positions = {axis.name: axis.position for axis in axes[: len(z.numbers)]}
        points = encode_variable(Variable(z.parts | positions))
    count = cap_feature_count(min(n / 4, JOINT_SCALE * n**0.45, MAX_JOINT_SIZE), n)
    yield _build_joint_term(kernels.INPUT_SCALE * points, count)


def _build_joint_term(points: Floats, count: int) -> SmoothTerm:
    landmarks = kernels.select_landmarks(points, count)
    features = kernels.build_features(points, kernels.compute_matern, landmarks)
    scores = kernels.compute_kernel_pcs(features, points.shape[1])
    scores /= (std := compute_std(scores))[:, None]
    priors = std**2, std**4, std**0
    term = SmoothTerm.build("all controls jointly", scores, *priors, kind=TermKind.JOINT, key=count)
    can_refine = len(points) <= MAX_REFINED_DIMENSION
    return term.with_refinement(partial(_build_joint_term, points)) if can_refine else term
