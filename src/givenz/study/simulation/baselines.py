"""The conventional analyses that givenz is compared with. Each returns a p-value."""

import warnings

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import ndtr
from scipy.stats import chi2
lazy from statsmodels.duration.hazard_regression import PHReg
lazy from statsmodels.genmod import families
lazy from statsmodels.genmod.generalized_linear_model import GLM
lazy from statsmodels.regression.linear_model import WLS

from givenz.api import Design
from givenz.arrays import Floats
from givenz.curves.sampled import Curves
from givenz.dataset.scaling import standardize
from givenz.dataset.survival import Survival
from givenz.study.scenarios.base import DesignedResponse
from givenz.study.scenarios.real import population
from givenz.study.scenarios.real.learners import predict_trees
from givenz.study.scenarios.real.source import encode_columns

FOLDS, COMPONENTS = 5, 3


def _build_design(x: Floats, z: pd.DataFrame, terms: population.Terms) -> Floats:
    """Return X, then the controls' terms without redundancy, then a constant."""
    controls = population.build_regressors(z, terms)
    controls = orth(controls - controls.mean(axis=0), 1e-9) * len(x) ** 0.5
    return np.asarray(np.c_[x, controls, np.ones(len(x))])


def run_regression(y: Floats, x: Floats, z: pd.DataFrame) -> float:
    """Main effects with robust errors: logistic for events, Poisson for integers, else linear."""
    family = families.Poisson() if y.dtype.kind == "i" else families.Gaussian()
    if np.isin(y, (0, 1)).all():
        family = families.Binomial()
    with warnings.catch_warnings(action="ignore"):  # Small samples may be separated.
        model = GLM(y, _build_design(standardize(x), z, population.build_linear), family)
        return float(model.fit(cov_type="HC1").pvalues[0])


def run_boosted(y: Floats, x: Floats, z: pd.DataFrame) -> float:
    """Double machine learning: test the covariance of cross-fitted residuals."""
    controls, folds = encode_columns(z), np.arange(len(y)) % FOLDS
    residuals = np.array([y, x], float)
    for fold in range(FOLDS):
        held = folds == fold
        for residual, values in zip(residuals, (y, x), strict=True):
            residual[held] -= predict_trees(
                controls[~held], values[~held], controls[held], num_leaves=8, min_data_in_leaf=10
            )
    products = residuals.prod(axis=0)
    return float(2 * ndtr(-abs(products.sum()) / products.std() / len(y) ** 0.5))


def run_standard(y: DesignedResponse | Floats, x: Floats | Curves, z: pd.DataFrame) -> float:
    """The design's usual regression, given the true terms: Cox, Poisson or least squares.

    Its errors are clustered, Newey and West's, or else robust; Cox's are the model's unless
    clustered. A curve enters by its first principal components.
    """
    values, design = y if isinstance(y, DesignedResponse) else (y, Design())
    tested = _compute_scores(x) if isinstance(x, Curves) else standardize(x)[:, None]
    columns, count = _build_design(tested, z, population.build_quadratic), tested.shape[1]
    if isinstance(values, Survival):
        # Plain Newton steps can diverge on a skewed predictor.
        cox = PHReg(values.time, columns[:, :-1], values.event)
        fit = cox.fit(groups=design.get("cluster"), method="lbfgs")
        slopes, covariance = fit.params[:count], fit.cov_params()[:count, :count]
        return float(chi2.sf(slopes @ np.linalg.solve(covariance, slopes), count))
    if "exposure" in design:
        model = GLM(values, columns, families.Poisson(), exposure=design["exposure"])
    else:
        model = WLS(values, columns, design.get("weights", 1.0))
    if "cluster" in design:
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": design["cluster"]}, use_t=True)
    elif "order" in design:
        fit = model.fit(cov_type="HAC", cov_kwds={"maxlags": int(1.3 * len(values) ** 0.5)})
    else:
        fit = model.fit(cov_type="HC1")
    return float(fit.pvalues[0])


def _compute_scores(curves: Curves) -> Floats:
    left = np.linalg.svd(curves.values - curves.values.mean(axis=0), full_matrices=False)[0]
    return np.asarray(left[:, :COMPONENTS] * len(curves) ** 0.5)
