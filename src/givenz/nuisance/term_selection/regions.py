"""The search for regions: the nodes of a regression tree on the controls."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from givenz.arrays import DECIMALS, ROUNDING, Floats, Ints, Mask
from givenz.nuisance.smoother.axes import Axis
from givenz.nuisance.smoother.basis import SmoothTerm
from givenz.nuisance.term_selection.context import SelectionContext, compute_null_maximum

# Resource caps: a split is chosen on TREE_ROWS rows, and may then move past WINDOW of them.
TREE_ROWS, WINDOW = 3_000, 30
# Tuned on the real tables: the tree's size, and the margins above the null maximum for a split and
# for a node.
MAX_DEPTH, MIN_NODE_ROWS, SPLIT_MARGIN, NODE_MARGIN = 4, 8, 7, 5
# Chosen for speed: the smoother is assumed to leave at least this fraction of a node's variance.
MIN_UNEXPLAINED = 0.005


def find_regions(context: SelectionContext) -> Iterator[SmoothTerm]:
    """Yield the tree's nodes that the smoother does not already explain."""
    axes, n, weights = context.axes, context.n, context.smoother.gls.weights
    tree = _Tree(axes, context.main_target, np.ones(n) if weights is None else weights)
    order = np.array([axis.order[axis.order < TREE_ROWS] for axis in axes])
    threshold, candidates = context.compute_threshold(len(axes), NODE_MARGIN), []
    for node in tree.iter_nodes(order, np.ones(n, bool), MAX_DEPTH):
        size = np.count_nonzero(node)
        if (context.main_scores @ node) ** 2 > threshold * MIN_UNEXPLAINED * size * (1 - size / n):
            candidates.append(node)
    return context.select_masks("regions", candidates, threshold)


@dataclass(frozen=True, eq=False)
class _Tree:
    axes: tuple[Axis, ...]
    target: Floats
    weights: Floats

    @cached_property
    def _values(self) -> Floats:
        return np.array([axis.values[:TREE_ROWS] for axis in self.axes])

    def iter_nodes(self, order: Ints, node: Mask, depth: int) -> Iterator[Mask]:
        """Yield the descendants of `node`. `order` sorts a superset of its rows along each axis."""
        if depth == 0 or np.count_nonzero(node[:TREE_ROWS]) < MIN_NODE_ROWS:
            return
        order = order[node[order]].reshape(len(self.axes), -1)
        gain, best, cut = self._split(order, self._values[np.arange(len(order))[:, None], order])
        if gain < compute_null_maximum(len(self.axes)) + SPLIT_MARGIN:
            return
        axis = self.axes[best]
        is_below = axis.values <= axis.values[self._refine_cut(axis, order[best], cut, node)]
        children = node & is_below, node & ~is_below
        yield from children[: 1 if depth == MAX_DEPTH else 2]
        for child in children:
            yield from self.iter_nodes(order, child, depth - 1)

    def _refine_cut(self, axis: Axis, rows: Ints, cut: int, node: Mask) -> int:
        """Return the last row below a cut of the sorted `rows`, refined on all rows near it."""
        if len(node) > TREE_ROWS:
            bounds = axis.values[rows[[max(cut - WINDOW, 0), min(cut + WINDOW, len(rows) - 1)]]]
            nearby = axis.order[slice(*axis.values.searchsorted(bounds, "right", axis.order))]
            if len(nearby := nearby[node[nearby]]) >= MIN_NODE_ROWS:
                gain, _, index = self._split(nearby[None], axis.values[nearby][None])
                if gain > compute_null_maximum(len(nearby)):
                    return int(nearby[index])
        return int(rows[cut])

    def _split(self, order: Ints, values: Floats) -> tuple[float, int, int]:
        """Return the best split's chi-square, its axis, and the last sorted index below it."""
        weights, target = self.weights[order], self.target[order]
        below = weights.cumsum(axis=1)
        total = below[0, -1]
        target -= target[0] @ weights[0] / total
        weights *= target
        variance = weights[0] @ target[0] / order.shape[1]
        # A split leaves at least three rows on each side.
        below, sums = below[:, 2:-3], weights.cumsum(axis=1)[:, 2:-3]
        gains = sums**2 / (below * (total - below) + ROUNDING)
        gains *= (values[:, 3:-2] > values[:, 2:-3]) * (total / (variance + ROUNDING))
        axis, cut = divmod(int(gains.round(DECIMALS).argmax()), gains.shape[1])
        return float(gains[axis, cut]), axis, cut + 2
