"""Pearson's chi-square test, which ignores the covariates."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.stats import chi2_contingency

from givenz.arrays import Data
from givenz.errors import InputError
from givenz.published.inputs import read_table

MAX_CELLS = 10_000_000


@dataclass(frozen=True)
class ChiSquare:
    """smallest_expected: the minimum expected count. Below about 5, the p-value is inexact."""

    statistic: float
    pvalue: float
    n: int
    degrees_of_freedom: int
    smallest_expected: float


def chi_square(r: Data, s: Data, *, correction: bool = False) -> ChiSquare:
    """Test two categories for independence by Pearson's chi-square.

    Parameters
    ----------
    r, s : array_like
        The two categories, with one label per row.
    correction : bool, default False
        Whether to apply Yates' correction, which needs a 2-by-2 table.

    Returns
    -------
    ChiSquare
        The `statistic`, `pvalue`, `degrees_of_freedom` and `smallest_expected` count.

    Examples
    --------
    >>> import givenz
    >>> exposed = ["yes"] * 20 + ["no"] * 20
    >>> ill = ["yes"] * 15 + ["no"] * 20 + ["yes"] * 5
    >>> result = givenz.chi_square(ill, exposed)
    >>> result.statistic, round(result.pvalue, 4)
    (10.0, 0.0016)
    """
    table = read_table(r, s, None, "chi_square")
    (rows, columns), n = table.shape, len(table.r)
    if rows * columns > MAX_CELLS:
        raise InputError(f"A table of {rows:,} by {columns:,} is past {MAX_CELLS:,} cells.")
    if correction and table.shape != (2, 2):
        raise InputError(f"Yates' correction is for 2-by-2 tables; got {rows} by {columns}.")
    counts = np.bincount(table.cells, minlength=rows * columns).reshape(table.shape)
    statistic, pvalue, dof, expected = chi2_contingency(counts, correction)
    return ChiSquare(float(statistic), float(pvalue), n, int(dof), float(expected.min()))
