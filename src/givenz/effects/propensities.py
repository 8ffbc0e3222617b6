"""Each row's probability of each level of the predictor, and how well the levels overlap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from givenz.arrays import Floats
from givenz.dataset.sample import Sample
from givenz.effects.model_terms import Terms
from givenz.families.binomial import Binomial
from givenz.nuisance.fitting import fit_family
from givenz.nuisance.predictor import PredictorFit
from givenz.nuisance.response import ResponseFit
from givenz.nuisance.smoother.gls import GLSWeights
from givenz.results.description import Overlap, Population

# Heuristic: a row has no counterpart at a level that is this much rarer among rows like it than
# among all rows. A propensity is floored at MIN_RELATIVE_PROPENSITY of the level's share.
RARE_FRACTION, MIN_RELATIVE_PROPENSITY = 0.1, 0.02


@dataclass(frozen=True, eq=False)
class Propensities:
    """`indicators` and `values` have shape (levels, n), with the reference first."""

    sample: Sample
    terms: Terms
    y: ResponseFit
    x: PredictorFit

    @cached_property
    def indicators(self) -> Floats:
        return np.vstack([1 - self.terms.values.sum(axis=0), self.terms.values])

    @cached_property
    def values(self) -> Floats:
        design = self.sample.design
        basis, rows = self.x.smoother.basis.reweight(GLSWeights(design.weights)), []
        for indicator in self.indicators[len(self.indicators) == 2 :]:
            family = Binomial(indicator, design.row_weights)
            fit = fit_family(family, self.y.controls, design, basis)
            rows.append(family.invert_link(fit.fitted[0])[0])
        values = np.array(rows if len(rows) > 1 else [1 - rows[0], rows[0]])
        values = np.maximum(values / values.sum(axis=0), MIN_RELATIVE_PROPENSITY * self._shares)
        return np.asarray(values)

    @cached_property
    def overlap(self) -> Overlap:
        """Compare the standard errors of the two averages, as if the noise were constant."""
        variances, weights = 1 / self.values[0] + 1 / self.values[1:], self.sample.design.weights
        costs = np.average(variances, 1, weights) * np.average(1 / variances, 1, weights)
        is_unmatched = (self.values < RARE_FRACTION * self._shares).any(axis=0)
        return Overlap(float(costs.max() ** 0.5), int(is_unmatched.sum()))

    def compute_tilt(self, population: Population, level: int) -> tuple[Floats, Floats]:
        """Return each row's weight in the population, and the expectation of that given Z."""
        reference, exposed = self.values[0], self.values[level]
        if population == "exposed":
            return self.indicators[level], exposed
        tilt = reference * exposed / (reference + exposed)
        return (tilt, tilt) if population == "overlap" else (np.ones_like(tilt),) * 2

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(np.average(self.indicators, 1, self.sample.design.weights, keepdims=True))
