"""The one place that chooses a test. The Python API chains these stages; the pipeline caches them.

prepare_sample -> fit_response -> ConditionalTest.build_primary_resampler -> calibrate
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from givenz.arrays import Floats, Ints
from givenz.dataset.fixed_effects import add_strata
from givenz.dataset.sample import Sample, prepare_sample
from givenz.effects.estimator import EffectEstimator
from givenz.errors import UntestableError
from givenz.hypothesis_tests.calibration.resampling import Resampler, calibrate
from givenz.hypothesis_tests.contingency.blocks import Blocks, build_blocks
from givenz.hypothesis_tests.contingency.stratified_permutation import build_table_resampler
from givenz.hypothesis_tests.dependence_diagnostics import find_dependence
from givenz.hypothesis_tests.mean.event_draws import EventDraws, has_few_events
from givenz.hypothesis_tests.mean.sign_flips import SignFlips, build_pmdad_forms, build_pmdd_forms
from givenz.nuisance.degeneracy import has_enough_noise, require_residual_variation
from givenz.nuisance.parsimony import simplify_fits
from givenz.nuisance.predictor import PredictorFit, fit_predictor
from givenz.nuisance.response import ResponseFit, fit_response
from givenz.results.description import Description, EffectSettings
from givenz.threads import one_blas_thread

__all__ = [
    "ConditionalTest",
    "DependenceDiagnostic",
    "EffectSettings",
    "Resampler",
    "ResponseFit",
    "Sample",
    "calibrate",
    "fit_response",
    "prepare_sample",
]


@dataclass(frozen=True)
class DependenceDiagnostic:
    """A column along which the rows seem dependent, and the p-value if it is declared.

    units: the number of clusters or runs that then flip.
    """

    column: str
    kind: Literal["cluster", "order"]
    units: int
    pvalue: float


@dataclass(frozen=True, eq=False)
class ConditionalTest:
    """One hypothesis's tests and description, which share the nuisance fits.

    shared: a fit of the response, which is used if it was made for the same rows.

    The resamplers raise UntestableError if X or Y is, or looks like, a function of the controls.
    """

    sample: Sample
    shared: ResponseFit | None = None

    @one_blas_thread
    def build_primary_resampler(self, settings: EffectSettings | None = None) -> Resampler:
        """Return the stratified test if blocks can hold the controls fixed, or else pMDAD.

        For a randomized predictor, return the test of the effect that `settings` state.
        """
        if self.sample.is_randomized:
            fits, settings = self._get_testable_fits(), settings or EffectSettings()
            return EffectEstimator(self.sample, *fits, None, settings).build_test()
        if self.blocks is not None:
            return build_table_resampler(self.sample, self.blocks)
        return self.build_pmdad_resampler("contingency" if self.sample.is_table else "pmdad")

    @one_blas_thread
    def build_pmdad_resampler(self, method: str = "pmdad") -> Resampler:
        if has_few_events(*(fits := self._get_testable_fits())):
            return EventDraws.from_fits(method, self.sample, *fits)
        return SignFlips.from_forms(method, self.sample, build_pmdad_forms(self.sample, *fits))

    @one_blas_thread
    def build_pmdd_resampler(self) -> Resampler:
        forms = build_pmdd_forms(*self._get_testable_fits())
        return SignFlips.from_forms("pmdd", self.sample, forms)

    @one_blas_thread
    def describe(self, settings: EffectSettings | None = None) -> Description:
        fits, settings = (self.response, self.predictor), settings or EffectSettings()
        return EffectEstimator(self.sample, *fits, self.blocks, settings).describe()

    @one_blas_thread
    def diagnose_dependence(
        self, groups: Mapping[str, Ints], orders: Mapping[str, Floats]
    ) -> DependenceDiagnostic | None:
        """Return the column along which the rows are most dependent, if there is one.

        `groups` and `orders` follow the rows passed to `prepare_sample`; -1 and NaN are missing.
        """
        if not self.sample.design.is_independent:
            return None
        candidate = find_dependence(self.sample, self.response, self.predictor, groups, orders)
        if candidate is None:
            return None
        try:
            design = add_strata(candidate.design, self.sample.z, self.sample.family)
            declared = ConditionalTest(replace(self.sample, design=design))
            pvalue = calibrate(declared.build_primary_resampler(), rng=0).pvalue
        except UntestableError:
            pvalue = 1.0
        unit_count = candidate.design.independent_units.count
        return DependenceDiagnostic(candidate.column, candidate.kind, unit_count, pvalue)

    @cached_property
    def blocks(self) -> Blocks | None:
        return None if self.sample.is_randomized else build_blocks(self.sample)

    @cached_property
    def shareable_response(self) -> ResponseFit:
        """The flexible fit, which does not depend on the predictor."""
        if self.shared is not None and self.shared.digest == self.sample.response_digest:
            return self.shared
        return fit_response(self.sample)

    @property
    def response(self) -> ResponseFit:
        return self._fits[0]

    @property
    def predictor(self) -> PredictorFit:
        return self._fits[1]

    @cached_property
    def _fits(self) -> tuple[ResponseFit, PredictorFit]:
        y = self.shareable_response
        return simplify_fits(self.sample, y, fit_predictor(self.sample, y))

    def _get_testable_fits(self) -> tuple[ResponseFit, PredictorFit]:
        y, x = self.response, self.predictor
        require_residual_variation(has_enough_noise(y.noise, x.noise, y.controls))
        return y, x
