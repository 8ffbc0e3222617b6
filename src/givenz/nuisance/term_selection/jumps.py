"""The search for jumps along one axis. A tree misses those that a trend dominates."""

from collections.abc import Iterator

import numpy as np

from givenz.arrays import DECIMALS
from givenz.nuisance.smoother.axes import Axis
from givenz.nuisance.smoother.basis import SmoothTerm
from givenz.nuisance.term_selection.context import SelectionContext

# A resource cap on one round's jumps.
MAX_JUMPS = 6
# Tuned on the real tables: the margin above the null maximum of sqrt(n) positions per axis.
MARGIN = 9


def find_jumps(context: SelectionContext, axes: tuple[Axis, ...] = ()) -> Iterator[SmoothTerm]:
    """Yield steps at the peaks of the residuals' CUSUM, along `axes` or else the context's."""
    searched, peaks = [axis for axis in axes or context.axes if axis.distinct_count > 2], []
    for axis in searched:
        cusum = context.main_scores[axis.order].cumsum()[:-1]
        sizes = (abs(cusum) * axis.increases).round(DECIMALS)
        # Each segment between two changes of sign has one peak.
        is_positive = cusum > 0
        edges = [0, *((is_positive[1:] != is_positive[:-1]).nonzero()[0] + 1).tolist(), len(cusum)]
        heights = np.maximum.reduceat(sizes, edges[:-1])
        for k in (-heights).argsort(kind="stable")[:MAX_JUMPS].tolist():
            peaks.append((heights.item(k), axis, edges[k], sizes[edges[k] : edges[k + 1]]))
    steps = [
        axis.values <= axis.values[axis.order[start + segment.argmax()]]
        for height, axis, start, segment in sorted(peaks, key=lambda peak: -peak[0])[:MAX_JUMPS]
        if height
    ]
    threshold = context.compute_threshold(len(searched) * context.n**0.5, MARGIN)
    return context.select_masks("jumps", steps, threshold)
