"""The results of the methods as published."""

from typing import Literal

from givenz.results.base import Number, Numbers, Probability, Real, Record
from givenz.results.plots import Histogram


class NotRun(Record):
    """A published method that does not apply."""

    method: str
    reason: str


class PublishedTest(Record):
    """`options` are those that the method was called with."""

    n: int
    statistic: Number
    p_value: Probability
    resamples: int | None = None
    null: Histogram | None = None
    options: dict[str, int | float | str] = {}


class BandwidthSearch(Record):
    bandwidth: Real
    candidates: list[Real]
    gcv: Numbers


class Divergence(PublishedTest):
    method: Literal["pmdad_published", "pmdd_published"]
    bandwidth: Number
    search: BandwidthSearch | None


class ChiSquare(PublishedTest):
    method: Literal["chi_square"] = "chi_square"
    degrees_of_freedom: int
    smallest_expected: Real


class KernelTest(PublishedTest):
    """`probabilities` (a column for each of `cells`) and `pointwise` are given `at` a covariate."""

    method: Literal["kernel_chi2"] = "kernel_chi2"
    resampled_statistic: Number
    z: Number
    asymptotic_pvalue: Number
    degrees_of_freedom: int
    bandwidth: Real
    covariates: list[str]
    cells: list[str]
    at: list[Real]
    probabilities: list[Numbers]
    pointwise: Numbers


class IndexAssumption(PublishedTest):
    method: Literal["single_index_assumption"] = "single_index_assumption"
    quadruple_statistic: Number
    asymptotic_pvalue: Number


class SingleIndex(PublishedTest):
    """The coefficient at position `reference` is fixed. `links` are given `at` the index."""

    method: Literal["single_index"] = "single_index"
    estimator: str
    names: list[str]
    coefficients: Numbers
    standard_errors: Numbers
    reference: int
    at: list[Real]
    links: list[Numbers]
    test: KernelTest
    assumption: IndexAssumption | None


type PublishedResult = NotRun | Divergence | ChiSquare | KernelTest | SingleIndex
