"""One direction of the controls, and the cosine series along it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from givenz.arrays import ROUNDING, Floats, FloatType, Ints, Mask, Singles, center
from givenz.dataset.ordering import compute_dense_ranks
from givenz.nuisance.features.blocks import LazyFeatures, stack_features
from givenz.nuisance.features.coordinates import compute_mid_ranks
from givenz.nuisance.smoother.basis import SmoothTerm, TermKind

# Tuned on the panel: the corner frequency of a prior spectrum, the Matern orders of a smooth and of
# a rough function, and the margin in normal scores beyond the extreme rows.
CORNER_FREQUENCY, MATERN_ORDERS, MARGIN = 2, (2.5, 0.5), 0.3
# A resource cap on the functions with which term selection probes an axis.
PROBE_COUNT = 4


def compute_cosines(position: Floats, count: int, dtype: FloatType = np.float64) -> Floats:
    """Return cos(k pi t) for k = 1 to `count` and t in [0, 1], by Chebyshev's recurrence."""

    def compute(rows: slice) -> Floats:
        cosines = np.empty((count + 1, len(position[rows])))
        cosines[0], cosines[1] = 1, np.cos(np.pi * position[rows])
        doubled = 2 * cosines[1]
        for k in range(2, count + 1):
            np.multiply(doubled, cosines[k - 1], out=cosines[k])
            cosines[k] -= cosines[k - 2]
        return cosines[1:]

    return stack_features([LazyFeatures(count, compute)], len(position), dtype)


def compute_matern_spectra(frequency: Floats, dimension: int = 1) -> list[Floats]:
    """Return the prior variances by frequency of a smooth and of a rough function."""
    base = 1 + (frequency / CORNER_FREQUENCY) ** 2
    return [base ** -(order + dimension / 2) for order in MATERN_ORDERS]


@dataclass(frozen=True, eq=False)
class Axis:
    """One standardized direction of the controls: a number, an indicator or a curve's score."""

    name: str
    values: Floats

    @cached_property
    def order(self) -> Ints:
        return np.argsort(self.values)

    @cached_property
    def ranks(self) -> Floats:
        return compute_mid_ranks(self.values, self.order)

    @cached_property
    def increases(self) -> Mask:
        """In sorted order, whether the next value is larger."""
        return np.diff(self.values[self.order]) > 0

    @cached_property
    def distinct_count(self) -> int:
        return int(self.increases.sum()) + 1

    @cached_property
    def codes(self) -> Ints:
        return compute_dense_ranks(self.values)

    @cached_property
    def unit_values(self) -> Floats:
        """The values, scaled so that all but 2% at each end lie in [0, 1]."""
        trim = len(self.values) // 50
        low, high = self.values[self.order[[trim, -1 - trim]]]
        return np.asarray((self.values - low) / ((high - low) or 1))

    @cached_property
    def position(self) -> Floats:
        """Normal scores, mapped into [0, 1] with a margin that frees the slopes at the ends."""
        scores = ndtri(self.ranks)
        return np.asarray((scores - scores.min() + MARGIN) / (np.ptp(scores) + 2 * MARGIN))

    @cached_property
    def probes(self) -> Singles:
        """PROBE_COUNT nearly orthonormal functions, padded with zeros if values are too few."""
        probes = np.zeros((PROBE_COUNT, len(self.values)), np.float32)
        cosines = center(compute_cosines(self.ranks, self.limit_degree(PROBE_COUNT)))
        norms = np.sqrt(np.vecdot(cosines, cosines) / cosines.shape[1] + ROUNDING)
        probes[: len(cosines)] = cosines / norms[:, None]
        return probes

    def limit_degree(self, count: int) -> int:
        """Limit a number of basis functions to what the distinct values can identify."""
        return min(max(self.distinct_count - 1, 1), count)

    def compute_basis(self, count: int) -> Floats:
        return compute_cosines(self.position, self.limit_degree(count), np.float32)

    def build_linear_term(self, kind: TermKind = TermKind.LINEAR) -> SmoothTerm:
        return SmoothTerm.build(f"line in {self.name}", self.values[None], kind=kind)

    def build_smooth_term(self, count: int) -> SmoothTerm:
        """Return a function of this axis alone, with a smooth and a rough prior."""
        cosines = self.compute_basis(count)
        spectra = compute_matern_spectra(np.arange(1.0, len(cosines) + 1))
        term = SmoothTerm.build(f"curve in {self.name}", cosines, *spectra, key=count)
        return term.with_refinement(self.build_smooth_term) if len(cosines) == count else term
