"""From a hypothesis' test and its adjusted p-value to its verdict."""

from givenz.analysis.testing import TestOutcome
from givenz.results.base import round_significant
from givenz.results.hypotheses import Hypothesis, HypothesisResult, HypothesisSpec, Verdict


def decide_hypothesis(
    spec: HypothesisSpec, outcome: TestOutcome, p_adjusted: float | None, alpha: float
) -> Hypothesis:
    """`p_adjusted` is None if the hypothesis cannot be tested."""
    fields = {**dict(spec), **dict(outcome.result), "p_value": outcome.pvalue}
    if outcome.copies:
        fields["dropped"] = spec.dropped | {"exact copy of another row": outcome.copies}
    if p_adjusted is None:
        fields["n"], verdict = spec.available - sum(spec.dropped.values()), Verdict.UNTESTABLE
    else:
        is_significant = round_significant(p_adjusted) <= alpha
        verdict = _choose_verdict(outcome.result, is_significant, alpha, spec.negligible)
    return Hypothesis(**fields, p_adjusted=p_adjusted, verdict=verdict)


def _choose_verdict(
    result: HypothesisResult, is_significant: bool, alpha: float, margin: float | None
) -> Verdict:
    if margin is not None and _is_negligible(result, is_significant, alpha, margin):
        return Verdict.NEGLIGIBLE
    if not is_significant:
        return Verdict.NO_EVIDENCE
    is_robust = result.suspicion is None or result.suspicion.p_value <= alpha
    return Verdict.EVIDENCE if is_robust else Verdict.UNCLEAR


def _is_negligible(
    result: HypothesisResult, is_significant: bool, alpha: float, margin: float
) -> bool:
    """Whether the contrasts describe the whole effect, and all lie within `margin`.

    A significant test that no contrast reflects points to another effect, which they do not bound.
    """
    contrasts = result.contrasts
    if not contrasts or (result.effect and result.effect.withheld) or result.suspicion:
        return False
    if result.has_bend(alpha) or result.has_modifier(alpha) or result.has_poor_overlap:
        return False
    if is_significant and not any(contrast.sign for contrast in contrasts):
        return False
    return all(contrast.is_within(margin) for contrast in contrasts)
