"""Detect undeclared dependence among the rows.

Dependence harms the test only if both sides share it. So a column is flagged if the rows that it
pairs are correlated in Y's residuals and in X's, each adjusted for the other. A recoding or a
consequence of one side, or a file that is sorted by it, shows in that side alone.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from givenz.arrays import ROUNDING, TINY, Floats, Ints, center
from givenz.dataset.design import SamplingDesign
from givenz.dataset.limits import MIN_SERIES_ROWS
from givenz.dataset.sample import Sample
from givenz.dataset.scaling import standardize
from givenz.nuisance.features.coordinates import compute_normal_scores, compute_pc_scores
from givenz.nuisance.predictor import PredictorFit
from givenz.nuisance.response import ResponseFit
from givenz.nuisance.term_selection.context import CLIP_STD

# With fewer groups, or a smaller effective number of them, a real effect shifts the scores, and no
# evidence could survive the flips.
MIN_GROUPS, MIN_EFFECTIVE_GROUPS = 10, 8
# Tuned on real tables and designs: the smallest inflation of the scores' variance, and the
# familywise level at which each side's correlation must be significant.
MIN_INFLATION, ALPHA = 1.3, 0.02
# A resource cap on each side's principal components.
DIRECTION_COUNT = 3


@dataclass(frozen=True, eq=False)
class DependenceCandidate:
    """A column, and the design that declaring it would give."""

    column: str
    kind: Literal["cluster", "order"]
    design: SamplingDesign

    @property
    def pair_count(self) -> int:
        """The number of pairs of rows that are neighbours or share a cluster."""
        if self.kind == "order":
            return self.design.n - 1
        sizes = self.design.cluster_units.sizes
        return int(sizes @ (sizes - 1)) // 2

    def compute_correlation(self, values: Floats) -> float:
        """Return the mean product over those pairs, for standardized values (k, n)."""
        if self.design.lag_pairs is not None:
            earlier, later = self.design.lag_pairs
            return float(np.vdot(values[:, earlier], values[:, later])) / self.pair_count
        sums = self.design.cluster_units.sum(values)
        return float(np.vdot(sums, sums) - np.vdot(values, values)) / (2 * self.pair_count)

    def compute_inflation(self, correlation: float) -> float:
        """Return the design effect for scores with this correlation."""
        if self.kind == "order":
            return (1 + correlation) / max(1 - correlation, ROUNDING)
        return 1 + 2 * self.pair_count / self.design.n * correlation


def find_dependence(
    sample: Sample,
    y: ResponseFit,
    x: PredictorFit,
    groups: Mapping[str, Ints],
    orders: Mapping[str, Floats],
) -> DependenceCandidate | None:
    """Return the significant candidate with the largest design effect, if there is one.

    `groups` and `orders` follow the input's rows, with -1 and NaN for missing values.
    """
    if not (candidates := list(_iter_candidates(sample, groups, orders))):
        return None
    response = compute_pc_scores(center(y.residuals.weighted), DIRECTION_COUNT)
    predictor = compute_pc_scores(center(x.residuals), DIRECTION_COUNT)
    y_powers = compute_normal_scores(y.points[0]) ** np.arange(1, DIRECTION_COUNT + 1)[:, None]
    x_shapes = x.smoother.residuals(x.shape[: 2 * DIRECTION_COUNT])
    sides = _residualize(response, predictor, x_shapes), _residualize(predictor, response, y_powers)
    threshold, best, largest = -ndtri(ALPHA / len(candidates)), None, MIN_INFLATION
    for candidate in candidates:
        in_y, in_x = map(candidate.compute_correlation, sides)
        is_significant = min(in_y, in_x) * candidate.pair_count**0.5 > threshold
        if is_significant and (inflation := candidate.compute_inflation(in_y * in_x)) > largest:
            best, largest = candidate, inflation
    return best


def _iter_candidates(
    sample: Sample, groups: Mapping[str, Ints], orders: Mapping[str, Floats]
) -> Iterator[DependenceCandidate]:
    design, n = sample.design, sample.n
    for column, codes in groups.items():
        codes = codes[sample.positions]
        clusters = pd.factorize(np.where(codes < 0, -1 - np.arange(n), codes))[0].astype(np.int64)
        sizes = np.bincount(clusters)
        if MIN_GROUPS <= len(sizes) < n and n**2 / (sizes @ sizes) >= MIN_EFFECTIVE_GROUPS:
            yield DependenceCandidate(column, "cluster", replace(design, clusters=clusters))
    for column, values in orders.items() if n >= MIN_SERIES_ROWS else ():
        sequence = np.argsort(values[sample.positions], kind="stable")
        yield DependenceCandidate(column, "order", replace(design, sequence=sequence))


def _residualize(values: Floats, *regressors: Floats) -> Floats:
    """Return standardized and winsorized least-squares residuals."""
    design = center(np.vstack(regressors))
    design /= np.linalg.norm(design, axis=1, keepdims=True) + TINY
    fitted = np.linalg.lstsq(design @ design.T, design @ values.T, rcond=1e-6)[0].T @ design
    return standardize(standardize(values - fitted).clip(-CLIP_STD, CLIP_STD))
