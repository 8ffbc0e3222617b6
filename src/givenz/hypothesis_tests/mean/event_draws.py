"""The views' null distribution for two labels when few events carry the score.

Sign flips take their variance from the observed scores, which an effect on a few rows inflates.
Independent events have a known variance, so they are drawn from the fitted model instead.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from givenz.arrays import TINY, Floats, sum_squares
from givenz.dataset.sample import Sample
from givenz.hypothesis_tests.calibration.resampling import Resampler, to_normal_scores
from givenz.hypothesis_tests.mean import views
from givenz.hypothesis_tests.result import SampleSummary
from givenz.nuisance.predictor import PredictorFit
from givenz.nuisance.response import ResponseFit

# Derived: the linear score's excess kurtosis is about one over the number of events that carry it.
# With more events than this, an effect that is just detectable inflates the flips by under 15%.
MAX_EVENTS = 40
# Resource caps: the rows with the largest features are drawn one by one, and the sum of the others
# from its normal limit; and the draws that estimate each view's moments.
DRAWN_ROWS, PILOT_DRAWS = 512, 1_000


def has_few_events(y: ResponseFit, x: PredictorFit) -> bool:
    """Decide from X and the fitted risks alone."""
    if y.risks is None:
        return False
    variances, squares = y.risks * (1 - y.risks), sum_squares(x.residuals)
    cumulant = squares**2 @ (variances * (1 - 6 * variances))
    return bool(MAX_EVENTS * cumulant > (squares @ variances) ** 2)


@dataclass(frozen=True, eq=False)
class EventDraws(Resampler):
    """Each view's statistic is its squared total score, less the rows' own squared scores.

    features (k, m), risks (m): of the drawn rows. root: of the other rows' covariance (k, k).
    view_masks: shape (views, k). scale: makes the statistics averages over pairs of rows.
    """

    features: Floats
    risks: Floats
    root: Floats
    view_masks: Floats
    scale: float

    @classmethod
    def from_fits(cls, method: str, sample: Sample, y: ResponseFit, x: PredictorFit) -> Self:
        residuals, risks, stack = y.residuals, y.risks, views.build_pmdad_views(x, y)
        assert risks is not None and residuals.dispersion is not None
        blocks = stack.split(stack.matrix)
        if (trend := views.build_trend_view(sample, x)) is not None:
            blocks[views.TREND] = trend
        features, totals = residuals.compute_totals(np.vstack([*blocks.values()]), overwrite=True)
        masks = np.repeat(np.eye(len(blocks)), [len(block) for block in blocks.values()], axis=1)
        own = masks @ (features**2 @ residuals.corrected[0] ** 2)
        scale = 1 / (sample.n * (sample.n - 1))
        # From here on, a feature multiplies the event less its risk.
        features = features * (
            residuals.dispersion / residuals.smoother.gls.scale(np.ones(sample.n))
        )
        sizes = (masks / (masks @ np.vecdot(features, features) + TINY)[:, None]).sum(axis=0)
        drawn, others = np.split(np.argsort(-(sizes @ features**2), kind="stable"), [DRAWN_ROWS])
        scaled = features[:, others] * np.sqrt(risks * (1 - risks))[others]
        values, vectors = np.linalg.eigh(scaled @ scaled.T)
        return cls(
            method,
            SampleSummary.from_sample(sample),
            {name: views.get_prior(name, sample.design) for name in blocks},
            scale * (masks @ totals[:, 0] ** 2 - own),
            features[:, drawn],
            risks[drawn],
            (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T,
            masks,
            scale,
        )

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        errors = (rng.random((size, len(self.risks))) < self.risks) - self.risks
        totals = errors @ self.features.T + rng.normal(size=(size, len(self.root))) @ self.root
        own = errors**2 @ (self.view_masks @ self.features**2).T
        own += self.view_masks @ np.vecdot(self.root, self.root)
        return np.asarray(self.scale * (totals**2 @ self.view_masks.T - own))

    def standardize(self, statistics: Floats) -> Floats:
        return to_normal_scores(statistics, *self._moments)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        pilot = self.draw(np.random.default_rng(0), PILOT_DRAWS)
        std = pilot.std(axis=0) + TINY
        return std, np.mean((pilot / std) ** 3, axis=0)
