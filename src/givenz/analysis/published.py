"""The methods as published. One that does not apply gives its reason, and stops nothing."""

import numpy as np
import pandas as pd

from givenz import published
from givenz.analysis.binning import compute_group_means, compute_histogram, group_neighbours
from givenz.analysis.config import MethodSpec
from givenz.analysis.variables import Arrays, HypothesisData
from givenz.errors import GivenzError
from givenz.published.tables.assumption import Assumption
from givenz.results import published as results
from givenz.results.base import MIN_CELL_SIZE


def select_bandwidth(data: HypothesisData) -> published.Bandwidth | None:
    try:
        return published.gcv_bandwidth(*data.arrays)
    except GivenzError:
        return None  # The test meets the same error, and reports it.


def run_published(
    data: HypothesisData,
    spec: MethodSpec | None,
    bandwidth: published.Bandwidth | None,
    seed: int,
    resamples: int | None,
    show_rows: bool,
) -> results.PublishedResult:
    """Run the method of `spec`, or without one the ordinary chi-square test."""
    y, x, z = data.arrays
    try:
        if spec is None:
            crude = published.chi_square(y, x)
            return results.ChiSquare.model_validate(vars(crude) | {"p_value": crude.pvalue})
        options = spec.options
        options |= {"rng": seed} | ({"resamples": resamples} if resamples else {})
        call = {"method": spec.method, "options": dict(options)}
        has_rare_cells = not show_rows and bool(_find_rare_labels(y | x))
        if spec.method == "kernel_chi2":
            fields = _collect_kernel_fields(
                published.kernel_chi2(y, x, z, **options), show_rows, has_rare_cells
            )
            return results.KernelTest.model_validate(fields | call)
        if spec.method == "single_index":
            fields = _collect_index_fields(
                published.single_index(y, x, z, **options), z, show_rows, has_rare_cells
            )
            return results.SingleIndex.model_validate(fields | call)
        if spec.method == "pmdd_published":
            test = published.pmdd(y, x, z, **options)
        else:
            options.setdefault("bandwidth", bandwidth)
            test = published.pmdad(y, x, z, **options)
        return results.Divergence.model_validate(_collect_fields(test) | call)
    except GivenzError as error:
        return results.NotRun(method=spec.method if spec else "chi_square", reason=str(error))


def _collect_fields(
    test: published.PermutationTest
    | published.KernelChiSquare
    | published.SingleIndex
    | Assumption,
) -> dict[str, object]:
    """Return a resampling test's own fields, with those that all such tests have."""
    kernel = test.test if isinstance(test, published.SingleIndex) else test
    observed = test.statistic
    if isinstance(kernel, published.KernelChiSquare):
        observed = kernel.resampled_statistic
    return vars(test) | {
        "n": test.n,
        "statistic": test.statistic,
        "p_value": test.pvalue,
        "resamples": len(test.null_distribution),
        "null": compute_histogram(test.null_distribution, observed),
    }


def _collect_kernel_fields(
    test: published.KernelChiSquare, show_rows: bool, has_rare_cells: bool
) -> dict[str, object]:
    """The test's curves are given at rows' own values, so they are averaged over five or more."""
    if show_rows:
        return _collect_fields(test)
    groups = group_neighbours(test.at, len(test.at))
    return _collect_fields(test) | {
        "at": compute_group_means(test.at, groups),
        "pointwise": compute_group_means(test.pointwise, groups),
        "cells": [] if has_rare_cells else test.cells,
        "probabilities": [] if has_rare_cells else compute_group_means(test.probabilities, groups),
    }


def _collect_index_fields(
    index: published.SingleIndex, given: Arrays, show_rows: bool, has_rare_cells: bool
) -> dict[str, object]:
    test = results.KernelTest.model_validate(
        _collect_kernel_fields(index.test, show_rows, has_rare_cells)
    )
    assumption = _collect_fields(index.assumption) if index.assumption else None
    fields = _collect_fields(index) | {"test": test, "assumption": assumption}
    if show_rows:
        return fields
    # The links reach out to the last rows, so they move to the test's averaged points.
    links = np.transpose([np.interp(test.at, index.at, link) for link in index.links.T])
    unnamed = {f"{name} = {label}": f"{name} = (rare)" for name, label in _find_rare_labels(given)}
    return fields | {
        "at": test.at,
        "links": [] if has_rare_cells else links,
        "names": [unnamed.get(name, name) for name in index.names],
    }


def _find_rare_labels(variables: Arrays) -> list[tuple[str, str]]:
    """Return each category's name with each label that fewer than five rows have."""
    return [
        (name, str(label))
        for name, values in variables.items()
        if isinstance(values, pd.Series) and values.dtype == "category"
        for label, count in values.value_counts().items()
        if count < MIN_CELL_SIZE
    ]
