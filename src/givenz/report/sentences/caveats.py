"""What qualifies an effect: a bend, a control that it changes along, the usual regression, and
what was not measured.
"""

import math
from collections.abc import Iterable

from givenz.report.sentences import names
from givenz.report.sentences.contrasts import ContrastText, select_strongest
from givenz.report.wording import format_p_clause, format_percent, quote
from givenz.results.base import Number
from givenz.results.description import Modifier, Regression
from givenz.results.formatting import join_names
from givenz.results.hypotheses import Contrast, Hypothesis, Verdict

# Chosen for legibility: the groups of a control that one sentence holds.
MAX_GROUPS = 4
# Chosen: p-values on both sides of alpha, but within this factor of it, do not disagree.
BORDERLINE_FACTOR = 2


def describe_shape(question: Hypothesis, alpha: float) -> list[str]:
    """Why the average effect is not the whole story, if it is not."""
    sentences = [_describe_bend(question, alpha), _describe_modifier(question, alpha)]
    is_unsigned = question.contrasts and not any(c.sign for c in question.contrasts)
    if not any(sentences) and is_unsigned and question.verdict == Verdict.EVIDENCE:
        sentences.append(
            "The levels differ among themselves, though none differs clearly from the reference."
            if len({contrast.level for contrast in question.contrasts}) > 1
            else "The interval allows for no link, but it is for an average: the test also finds"
            " links that hold only in part of the data, or change direction."
        )
    return list(filter(None, sentences))


def _describe_bend(question: Hypothesis, alpha: float) -> str:
    if not (question.bend and question.has_bend(alpha) and question.contrasts):
        return ""
    bend, key = question.bend, question.predictor[0]
    averages = "these are only averages" if question.contrasts[1:] else "that is only an average"
    text = f"The link seems to bend ({format_p_clause(bend.p_value)}), so {averages}."
    if not (own := [c for c in question.contrasts if bend.outcome in (None, c.outcome)]):
        return text
    fmt = ContrastText(question, own[0])
    low, middle, high = (names.format_value(question, key, value) for value in bend.at)
    return (
        f"{text} From {question.get_axis_label(key)} {low} to {middle}, {_format_subject(fmt)} is"
        f" {fmt.with_interval(bend.below).phrase} {fmt.levels}; from {middle} to {high}, it is"
        f" {fmt.with_interval(bend.above).phrase}."
    )


def _format_subject(fmt: ContrastText) -> str:
    if fmt.is_quoted_as_ratio:
        return f"the {fmt.measure}"
    return f"the share with {fmt.outcome}" if fmt.contrast.outcome else fmt.outcome


def _describe_modifier(question: Hypothesis, alpha: float) -> str:
    if not (question.modifier and question.has_modifier(alpha) and question.contrasts):
        return ""
    modifier = question.modifier
    control = question.get_label(modifier.control)
    text = f"The link seems to change with {control} ({format_p_clause(modifier.p_value)})"
    (lead,) = select_strongest(question.contrasts, 1)
    groups = [
        (_format_group(question, modifier, key), ContrastText(question, contrast))
        for key, contrasts in modifier.groups.items()
        if (contrast := find_matching(lead, contrasts)) and contrast.estimate is not None
    ]
    if len(groups) < 2:
        return f"{text}."
    if len(groups) > MAX_GROUPS:
        ranked = sorted(groups, key=lambda group: group[1].contrast.estimate or 0)
        groups, text = [ranked[0], ranked[-1]], f"{text}, and at its extremes"
    fmt = ContrastText(question, lead)
    which = f"{fmt.format_comparison()}, " if question.contrasts[1:] else ""
    each = join_names(f"{inside.phrase} where {group}" for group, inside in groups)
    return f"{text}: {which}{_format_subject(fmt)} is {each}."


def _format_group(question: Hypothesis, modifier: Modifier[Number], key: str) -> str:
    control = question.get_label(modifier.control)
    if modifier.split is None:
        return f"{control} is {quote(key)}"
    origin = question.variables.get(modifier.control)
    is_logged = origin is not None and origin.logged
    at = float(f"{math.exp(modifier.split):.2g}") if is_logged else modifier.split
    split = names.format_value(question, modifier.control, at)
    return f"{control} is {'up to' if key == 'low' else 'above'} {split}"


def find_matching(contrast: Contrast, others: Iterable[Contrast]) -> Contrast | None:
    return next((other for other in others if other.comparison == contrast.comparison), None)


def describe_disagreement(question: Hypothesis, alpha: float) -> str:
    """What differs between the usual regression and our answer, if anything does."""
    usual, adjusted = question.regression, question.p_value
    if usual is None or usual.p_value is None or adjusted is None:
        return ""
    lead = f"The usual {usual.model} regression"
    straight = "it takes the controls to act in straight lines, and without interactions"
    if question.effect and question.effect.staggered_along:
        straight = "it also takes rows that have already changed as controls for later changes"
    if adjusted <= alpha and usual.p_value > BORDERLINE_FACTOR * alpha:
        cause = "it looks only for one constant effect"
        if question.given:
            cause += ", and takes the controls to act in straight lines"
        if question.has_bend(alpha):
            cause = "it fits a straight line to a link that bends"
        return f"{lead} finds no link ({format_p_clause(usual.p_value)}): {cause}."
    if usual.p_value <= alpha and adjusted > BORDERLINE_FACTOR * alpha:
        assumed = "one constant effect"
        if question.given:
            assumed += " and straight lines in the controls"
        return (
            f"{lead} does find a link ({format_p_clause(usual.p_value)}): it assumes {assumed}, so"
            " it is more sensitive where that is right, and can mislead where it is not."
        )
    if not (apart := _find_outside_interval(question, usual)):
        return ""
    if (
        question.effect
        and question.effect.overlap
        and question.contrasts[0].population != "overlap"
    ):
        straight += ", and the effect to be the same for everyone"
    fmt = ContrastText(question, apart)
    which = f" {fmt.format_comparison()}" if question.contrasts[1:] else ""
    cause = straight if question.given else "it weighs the rows in another way"
    return (
        f"{lead} gives {fmt.format_in_prose(apart.estimate)}{which}, outside our interval: {cause}."
    )


def _find_outside_interval(question: Hypothesis, usual: Regression[Number]) -> Contrast | None:
    for adjusted in question.contrasts:
        baseline, (low, high) = find_matching(adjusted, usual.contrasts), adjusted.limits
        if (
            baseline
            and baseline.estimate
            and not (adjusted.separated or low <= baseline.estimate <= high)
        ):
            return baseline
    return None


def describe_robustness(question: Hypothesis) -> str:
    """Only for an effect whose sign is clear, since no other is there to be removed."""
    result = question.robustness
    if not (
        question.verdict == Verdict.EVIDENCE and result and result.value and result.value_to_limit
    ):
        return ""
    x, y = question.predictor_label, question.response_label
    which = f" for {quote(result.level)}" if question.contrasts[1:] and result.level else ""
    text = (
        f"To account for this link{which}, something unmeasured would have to explain"
        f" {format_percent(result.value)} of the remaining variation in both {x} and {y}; with"
        f" {format_percent(result.value_to_limit)}, the interval would reach no link."
    )
    if result.control:
        text += (
            f" The strongest measured control, {question.get_label(result.control)}, explains"
            f" {format_percent(result.with_predictor)} of {x} and"
            f" {format_percent(result.with_response)} of {y}."
        )
    return text
