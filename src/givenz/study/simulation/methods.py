"""The methods that the study compares. Each takes (y, x, z, rng) and returns its measures."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import numpy as np
lazy from causallearn.utils.KCI.KCI import KCI_CInd
lazy from causallearn.utils.RCIT.RCIT import RCIT
lazy from dcor.independence import partial_distance_covariance_test

import givenz
from givenz import published
from givenz.arrays import Data, Floats
from givenz.curves.sampled import Curves
from givenz.published.tables.index import Estimator
from givenz.study.scenarios.base import DesignedResponse, Rng
from givenz.study.scenarios.decisions import CHECKS
from givenz.study.simulation import baselines
from givenz.study.simulation.geenens import INDEX

Measures = dict[str, float]
Method = Callable[[Data, Data, Data, Rng], Measures]

RESAMPLES = 199
PEER_PACKAGES = {"kci": "causallearn", "rcit": "causallearn", "dcor": "dcor"}
PACKAGES = PEER_PACKAGES | {"boosted": "lightgbm"}


def _wrap_test(test: Callable[..., Any], **options: object) -> Method:
    def run_test(y: Data, x: Data, z: Data, rng: Rng) -> Measures:
        values, design = y if isinstance(y, DesignedResponse) else (y, {})
        return {"pvalue": test(values, x, given=z, rng=rng, **options, **design).pvalue}

    return run_test


def _run_kernel_chi2(r: Data, s: Data, z: Data, rng: Rng) -> Measures:
    """The slides use the normal limit."""
    return {"pvalue": published.kernel_chi2(r, s, z, resamples=19, rng=rng).asymptotic_pvalue}


def _run_single_index(estimator: Estimator, r: Data, s: Data, z: Data, rng: Rng) -> Measures:
    fit = published.single_index(r, s, z, estimator=estimator, resamples=RESAMPLES, rng=rng)
    cosine = fit.coefficients @ INDEX / np.linalg.norm(fit.coefficients) / np.linalg.norm(INDEX)
    covered = np.abs(fit.coefficients - INDEX / INDEX[fit.reference]) <= 1.96 * fit.standard_errors
    return {
        "pvalue": fit.pvalue,
        "angle": np.degrees(np.arccos(min(abs(cosine), 1))),
        "covered": np.delete(covered, fit.reference).mean(),
    }


def _run_assumption_test(r: Data, s: Data, z: Data, rng: Rng) -> Measures:
    assumption = published.single_index(r, s, z, resamples=RESAMPLES, rng=rng).assumption
    assert assumption is not None
    return {"pvalue": assumption.pvalue}


def run_kci(y: Floats, x: Floats, z: Floats, rng: Rng) -> float:
    return float(KCI_CInd().compute_pvalue(y, x, z)[0])


def run_rcit(y: Floats, x: Floats, z: Floats, rng: Rng) -> float:
    np.random.seed(rng.integers(2**32))  # noqa: NPY002 (RCIT takes no generator)
    return float(RCIT().compute_pvalue(y, x, z)[0])


def run_dcor(y: Floats, x: Floats, z: Floats, rng: Rng, resamples: int = RESAMPLES) -> float:
    result = partial_distance_covariance_test(y, x, z, num_resamples=resamples, random_state=rng)
    return float(result.pvalue)


def _wrap_peer(test: Callable[..., float]) -> Method:
    return lambda y, x, z, rng: {"pvalue": test(*map(_to_matrix, (y, x, z)), rng)}


def _wrap_baseline(test: Callable[..., float]) -> Method:
    return lambda y, x, z, rng: {"pvalue": test(y, x, z)}


def _to_matrix(variable: Data) -> Floats:
    values = np.asarray(variable.values if isinstance(variable, Curves) else variable, float)
    return values.reshape(len(values), -1)


METHODS: dict[str, Method] = {
    "pmdad": _wrap_test(givenz.pmdad, resamples=RESAMPLES),
    "contingency": _wrap_test(givenz.contingency, resamples=RESAMPLES),
    "pmdad_published": _wrap_test(published.pmdad),
    "pmdad_fourier": _wrap_test(published.pmdad, basis="fourier"),
    "pmdd_published": _wrap_test(published.pmdd),
    "kernel_chi2": _run_kernel_chi2,
    **{name: partial(_run_single_index, name) for name in get_args(Estimator)},
    "assumption": _run_assumption_test,
    **CHECKS,
    "regression": _wrap_baseline(baselines.run_regression),
    "boosted": _wrap_baseline(baselines.run_boosted),
    "standard": _wrap_baseline(baselines.run_standard),
    "kci": _wrap_peer(run_kci),
    "rcit": _wrap_peer(run_rcit),
    "dcor": _wrap_peer(run_dcor),
}
