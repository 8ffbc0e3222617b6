"""The sign-flip null distribution of the views' statistics: pMDAD, and the pMDD baseline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from givenz.arrays import TINY, Floats, Singles
from givenz.dataset.sample import Sample
from givenz.hypothesis_tests.calibration.resampling import Resampler, to_normal_scores
from givenz.hypothesis_tests.calibration.splitting import CHAIN_COUNT, estimate_tail_probability
from givenz.hypothesis_tests.mean import views
from givenz.hypothesis_tests.mean.statistics import QuadraticForm, ScoreStatisticBuilder
from givenz.hypothesis_tests.result import SampleSummary
from givenz.nuisance.predictor import PredictorFit
from givenz.nuisance.response import ResponseFit

# Measured: this many draws of the signs stay in the processor's cache.
CACHED_DRAWS = 256


@dataclass(frozen=True, eq=False)
class SignFlips(Resampler):
    """matrices: shape (views, units, units). All views are evaluated on the same signs."""

    matrices: Floats

    @classmethod
    def from_forms(cls, method: str, sample: Sample, forms: dict[str, QuadraticForm]) -> SignFlips:
        priors = {name: views.get_prior(name, sample.design) for name in forms}
        observed = np.array([form.observed for form in forms.values()])
        matrices = np.array([form.matrix for form in forms.values()])
        return cls(method, SampleSummary.from_sample(sample), priors, observed, matrices)

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        sizes, units = np.diff(np.r_[0:size:CACHED_DRAWS, size]), self.matrices.shape[1]
        return np.vstack([self._evaluate(draw_signs(rng, int(k), units)) for k in sizes])

    def standardize(self, statistics: Floats) -> Floats:
        return to_normal_scores(statistics, *self._moments[:2])

    def estimate_far_tail(self, rng: np.random.Generator, floor: float) -> float | None:
        signs = draw_signs(rng, CHAIN_COUNT, self.matrices.shape[1])
        observed = float(self.combine(self.observed))
        return estimate_tail_probability(
            lambda flips: self.combine(self._evaluate(flips)), signs, observed, floor, rng
        )

    def _evaluate(self, signs: Singles) -> Floats:
        std, _, scaled = self._moments
        # The matrices are symmetric, so twice one triangle gives the same in half the time.
        values = [np.vecdot(blas.strmm(2, matrix.T, signs.T).T, signs) for matrix in scaled]
        return np.asarray(np.column_stack(values) * std)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Singles]:
        """Each view's null standard deviation and skewness, and its matrix over the former."""
        flat = self.matrices.reshape(len(self.matrices), -1)
        std = np.sqrt(2 * np.vecdot(flat, flat) + TINY)
        scaled = np.empty(self.matrices.shape, np.float32)
        np.divide(self.matrices, std[:, None, None], scaled, casting="same_kind")
        return std, np.array([8 * np.vdot(m @ m.T, m) for m in scaled], float), scaled


def draw_signs(rng: np.random.Generator, size: int, units: int) -> Singles:
    bits = np.unpackbits(rng.integers(256, size=(size, -(-units // 8)), dtype=np.uint8), axis=1)
    return (2 * bits[:, :units].view(np.int8) - 1).astype(np.float32)


def build_pmdad_forms(sample: Sample, y: ResponseFit, x: PredictorFit) -> dict[str, QuadraticForm]:
    builder = ScoreStatisticBuilder(y.residuals, x.smoother)
    forms = builder.build_all(views.build_pmdad_views(x, y))
    if (trend := views.build_trend_view(sample, x)) is not None:
        forms[views.TREND] = ScoreStatisticBuilder(y.trend or y.residuals, x.smoother).build(trend)
    if (view := views.build_concurrent_view(sample, x)) is not None:
        forms[views.CONCURRENT] = builder.build_concurrent(view.features, view.response)
    return forms


def build_pmdd_forms(y: ResponseFit, x: PredictorFit) -> dict[str, QuadraticForm]:
    builder = ScoreStatisticBuilder(y.residuals, x.smoother)
    return {"pMDD": builder.build(views.build_pmdd_view(x, y))}
