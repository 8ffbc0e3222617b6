"""The methods of Bian & Zhang (2026) and Geenens (2008), as published."""

from givenz.published.means.bandwidth import Bandwidth, gcv_bandwidth
from givenz.published.means.divergences import PermutationTest, pmdad, pmdd
from givenz.published.tables.index import SingleIndex, single_index
from givenz.published.tables.kernel import KernelChiSquare, kernel_chi2
from givenz.published.tables.pearson import ChiSquare, chi_square

__all__ = [
    "Bandwidth",
    "ChiSquare",
    "KernelChiSquare",
    "PermutationTest",
    "SingleIndex",
    "chi_square",
    "gcv_bandwidth",
    "kernel_chi2",
    "pmdad",
    "pmdd",
    "single_index",
]
