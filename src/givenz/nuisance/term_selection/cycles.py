"""The search for a cycle along one control, such as the week or the year along a date."""

from collections.abc import Iterator

import numpy as np
from scipy.fft import rfft

from givenz.arrays import Floats, cap_feature_count
from givenz.nuisance.smoother.axes import Axis
from givenz.nuisance.smoother.basis import SmoothTerm
from givenz.nuisance.term_selection.context import (
    BIAS_DIVISOR,
    SelectionContext,
    compute_null_maximum,
)

# The frequencies searched, in cycles over a control's range.
MIN_FREQUENCY, MAX_FREQUENCY = 3, 4_096
# The bins per cycle of the highest frequency, and the frequencies per unit.
OVERSAMPLING = 4
# Tuned on weeks and seasons along dates: the margin above the null maximum, and the bounds on the
# n^(1/3) harmonics.
MARGIN, HARMONIC_RANGE = 8, (3, 12)


def find_cycles(context: SelectionContext) -> Iterator[SmoothTerm]:
    return find_cycles_along(context.axes, context.directions[0])


def find_cycles_along(
    axes: tuple[Axis, ...], scores: Floats, threshold_factor: float = 1
) -> Iterator[SmoothTerm]:
    """Yield terms for each axis's highest significant periodogram peak. `scores` has unit norm."""
    max_frequency = min(1 << len(scores).bit_length(), MAX_FREQUENCY)
    bin_count, first = OVERSAMPLING * max_frequency, OVERSAMPLING * MIN_FREQUENCY
    threshold = threshold_factor * (compute_null_maximum(max_frequency * len(axes)) + MARGIN)
    # With more rows, a narrowly missed cycle does less harm, and a needless one costs more.
    threshold += len(scores) ** 0.5 / BIAS_DIVISOR
    if not (searched := [axis for axis in axes if axis.distinct_count >= 4 * MIN_FREQUENCY]):
        return
    binned = np.empty((len(searched), size := OVERSAMPLING * bin_count), np.float32)
    for sums, axis in zip(binned, searched, strict=True):
        # Rows outside the range wrap around, which keeps their phase. The shift keeps round values
        # off the bins' edges.
        bins = np.floor(axis.unit_values * bin_count + 0.123).astype(np.int64) & (size - 1)
        sums[:] = np.bincount(bins, scores, size)
    for axis, power in zip(searched, 2 * abs(rfft(binned)[:, : bin_count + 2]) ** 2, strict=True):
        peak = first + int(power[first:-1].argmax())
        before, height, after = power[peak - 1 : peak + 2].tolist()
        if height > max(threshold, before, after):
            vertex = round(peak + (after - before) / (4 * height - 2 * before - 2 * after), 3)
            yield from _build_terms(axis, vertex / OVERSAMPLING, [a for a in axes if a is not axis])


def _build_terms(axis: Axis, frequency: float, others: list[Axis]) -> Iterator[SmoothTerm]:
    """Yield the harmonics, their drift (which also corrects the frequency), and modulations."""
    n, name, position = len(axis.values), f"cycle in {axis.name}", axis.unit_values
    orders = np.arange(1.0, cap_feature_count(np.clip(n**0.33, *HARMONIC_RANGE), 4 * n) + 1)
    phase = 2 * np.pi * frequency * np.outer(orders, position)
    waves, prior = np.vstack([np.cos(phase), np.sin(phase)]), np.tile(orders**-2.0, 2)
    yield SmoothTerm.build(name, waves, prior, key=(0, frequency))
    yield SmoothTerm.build(name, waves * (position.clip(-1, 2) - 0.5), prior, key=(1, frequency))
    if others:
        products = waves[:: len(orders), None] * [other.values for other in others]
        priors = np.tile(np.eye(len(others)), 2)
        yield SmoothTerm.build(name, products.reshape(-1, n), *priors, key=(2, frequency))
