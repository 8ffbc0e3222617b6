"""Does X still matter for Y once Z is accounted for?"""

# Lazy, so that a run with nothing to compute imports no numerical library.
lazy from givenz.api import contingency, describe, pmdad, pmdd, screen
lazy from givenz.curves.recovery import recover_curves
lazy from givenz.curves.sampled import Curves
lazy from givenz.dataset.survival import Survival
lazy from givenz.errors import GivenzError, InputError, UntestableError
lazy from givenz.frame_api import analyze
lazy from givenz.hypothesis_tests.calibration.multiplicity import adjust
lazy from givenz.hypothesis_tests.result import Result
lazy from givenz.published import chi_square, kernel_chi2, single_index
lazy from givenz.results.description import Description, Effect

__all__ = [
    "Curves",
    "Description",
    "Effect",
    "GivenzError",
    "InputError",
    "Result",
    "Survival",
    "UntestableError",
    "adjust",
    "analyze",
    "chi_square",
    "contingency",
    "describe",
    "kernel_chi2",
    "pmdad",
    "pmdd",
    "recover_curves",
    "screen",
    "single_index",
]
