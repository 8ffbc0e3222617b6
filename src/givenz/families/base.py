"""What the test and the effects need to know about a response type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from givenz.arrays import ROUNDING, Floats, Mask
from givenz.families.strata import Strata
lazy from givenz.results.description import BaselineName, Measure, Quantity

# Numerical: keeps exp(eta) finite during a line search.
MAX_LOG = 200.0
# Tuned on the real tables: the floor on a row's working variance, relative to the average row's.
MIN_RELATIVE_VARIANCE = 0.05
# Chosen for speed: the information is reused until some row's weight changes by this fraction.
MAX_WEIGHT_CHANGE = 0.2


class WorkingResponse(NamedTuple):
    """The weighted least-squares problem of one IRLS step.

    targets: shape (q, n). precision: each row's weight; None if all are equal.
    dispersion: the variance at precision 1, if the family fixes it.
    predictor: the linear predictor at which a link was linearized; None without a link.
    """

    targets: Floats
    precision: Floats | None = None
    dispersion: float | None = None
    predictor: Floats | None = None


class Episodes(NamedTuple):
    """Follow-up split into intervals: a Poisson response, and each episode's row and interval."""

    family: Family
    rows: NDArray[np.int32]
    intervals: NDArray[np.int8]


class Average(NamedTuple):
    """The mean response over the rows, as a function of the linear predictor.

    invert_link: maps eta to each row's mean and its derivative. weights: sum to 1.
    influence: each row's influence on the average at the observed X.
    """

    invert_link: Callable[[Floats], tuple[Floats, Floats]]
    weights: Floats
    influence: Floats


class Functions(Protocol):
    """Basis functions B (m, n). `multiply` maps F to F B'."""

    @property
    def runs(self) -> Sequence[Floats]: ...

    def multiply(self, features: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Derivatives:
    """A weighted log likelihood to second order in the linear predictor eta (n).

    weights: the diagonal of the information W: each row's variance times its sampling weight.
    """

    predictor: Floats
    log_likelihood: float
    gradient: Floats
    weights: Floats

    def apply_information(self, features: Floats) -> Floats:
        """Return F W, for features F (k, n)."""
        return features * self.weights

    def compute_scores(self, features: Floats) -> Floats:
        """Return each row's contribution to the score F gradient: shape (k, n)."""
        return features * self.gradient

    def has_similar_information(self, other: Derivatives) -> bool:
        """Whether a Gram matrix B W B' at these derivatives can be reused at `other`."""
        old, new = self.weights, other.weights
        return old is new or bool(np.allclose(new, old, MAX_WEIGHT_CHANGE, ROUNDING * old.mean()))

    def correct_gram(self, gram: Floats, basis: Functions) -> Floats:
        """Turn B diag(weights) B' into B W B'."""
        return gram


class Family:
    """A response as the test sees it. By default it is fitted by least squares and has no effects.

    events_advice: appended to the error about too few events.
    needs_conditioning: whether one intercept per small stratum would bias the other coefficients.
    """

    events_advice: ClassVar[str] = ""
    needs_conditioning: ClassVar[bool] = False

    @property
    def outcomes(self) -> Sequence[ScalarFamily]:
        """The columns that get effects. Several are Gaussian, and share their penalties."""
        return ()

    @property
    def event_count(self) -> int | None:
        """The number of events, if the test needs a minimum of them."""
        return None

    @property
    def has_unequal_exposure(self) -> bool:
        """Whether rows were observed for unequal times, so their raw values are not comparable."""
        return False

    def validate(self, name: str) -> None:
        """Raise InputError if the variable `name` has values outside the family's support."""

    def get_test_family(self, points: Floats, has_controls: bool) -> Family | None:
        """Return the family that the test fits, or None for least squares on the coordinates."""
        return None

    def stratify(self, strata: Strata) -> Family:
        """Return the family whose likelihood does not depend on the strata's intercepts."""
        return self

    def build_working_response(self, predictor: Floats | None = None) -> WorkingResponse:
        """Return the working response at this linear predictor, by default at the null model's."""
        raise NotImplementedError

    def predict_risks(self, predictor: Floats) -> Floats | None:
        """Return each row's probability of an event at eta (1, n), if events are Bernoulli."""
        return None

    def split_episodes(self, predictor: Floats) -> Episodes | None:
        """Split follow-up, if the controls' effects may change with time."""
        return None


@dataclass(frozen=True, eq=False)
class ScalarFamily(Family):
    """A response with one linear predictor eta per row, and so with an effect measure.

    weights: sampling weights. label: the level whose odds or risk is modelled.
    scale: the response's units per unit of eta.
    measure: what a coefficient estimates. quantity: what an adjusted mean is.
    is_linear: whether the log likelihood is quadratic, so that separation cannot occur.
    has_fixed_dispersion: whether model-based errors are the convention for independent rows.
    has_intercept: false if the likelihood does not identify one.
    has_adjusted_means: false if it is conditional on strata, and so has no baseline risk.
    """

    values: Floats
    weights: Floats
    label: str | None = field(default=None, kw_only=True)
    scale: float = field(default=1.0, kw_only=True)

    measure: ClassVar[Measure]
    quantity: ClassVar[Quantity]
    baseline_name: ClassVar[BaselineName]
    is_linear: ClassVar[bool] = False
    has_fixed_dispersion: ClassVar[bool] = False
    has_intercept: ClassVar[bool] = True
    has_risk_difference: ClassVar[bool] = False
    has_adjusted_means: ClassVar[bool] = True

    @property
    def outcomes(self) -> Sequence[ScalarFamily]:
        return (self,)

    @property
    def follow_up(self) -> Floats | None:
        """Each row's time at risk, if an adjusted mean is a function of time."""
        return None

    def count_informative(self, rows: Mask | slice = slice(None)) -> int:
        """Return the effective size of these rows: their number, or their events if fewer."""
        return int(np.count_nonzero(self.values[rows]))

    def stratify(self, strata: Strata) -> ScalarFamily:
        raise NotImplementedError

    def compute_derivatives(self, predictor: Floats) -> Derivatives:
        raise NotImplementedError

    def invert_link(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Return each row's mean, and its derivative in eta."""
        raise NotImplementedError

    def build_average(self, predictor: Floats, time: float) -> Average:
        weights = self.weights / self.weights.sum()
        return Average(self.invert_link, weights, weights * (self.values - weights @ self.values))

    def compute_mean_bounds(self, mean: float, margin: float) -> Floats:
        """Return an adjusted mean's confidence limits. By default, symmetric in its log odds."""
        mean = min(max(mean, ROUNDING), 1 - ROUNDING)
        return np.asarray(expit(logit(mean) + np.array([-margin, margin]) / (mean * (1 - mean))))

    def restore_units(self, means: Floats) -> Floats:
        """Convert adjusted means to the response's units."""
        return means

    def fit_baseline(self, columns: Floats) -> Any:
        """Fit the parametric regression on columns (n, k), and return statsmodels' results."""
        raise NotImplementedError

    def describe_baseline_limit(self, is_weighted: bool, is_series: bool) -> str | None:
        """Return why `fit_baseline` cannot run on these rows, or None."""
        return None


def clip_log(logs: Floats) -> Floats:
    return logs.clip(-MAX_LOG, MAX_LOG)
