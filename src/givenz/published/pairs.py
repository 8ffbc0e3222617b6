"""Pairwise distances, and the row limit of the methods that need them."""

import numpy as np
lazy from scipy.spatial.distance import pdist, squareform

from givenz.arrays import Floats
from givenz.errors import InputError

MAX_ROWS = 5_000


def validate_row_count(n: int, method: str) -> None:
    if n > MAX_ROWS:
        raise InputError(
            f"{method} compares every pair of rows, and takes at most {MAX_ROWS:,}; got {n:,}."
            " Use the default method, or a sample of the rows."
        )


def compute_squared_distances(points: Floats) -> Floats:
    """Return |p_i - p_j|^2 for all rows, from differences, so that ties give an exact zero."""
    return np.asarray(squareform(pdist(points, "sqeuclidean")))
