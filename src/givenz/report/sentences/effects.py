"""Which way, and how much."""

from collections.abc import Iterator
from typing import cast

from givenz.report.sentences import names
from givenz.report.sentences.caveats import find_matching
from givenz.report.sentences.contrasts import ContrastText, select_strongest
from givenz.report.wording import DASH, format_count, format_number, format_percent, quote
from givenz.results.base import Numbers
from givenz.results.curves import CurveSummary
from givenz.results.description import Effect, EffectFigure, Interval, Measure
from givenz.results.formatting import join_names
from givenz.results.hypotheses import Contrast, Hypothesis, Verdict

# Chosen for legibility: the contrasts that one sentence holds.
MAX_CONTRASTS = 3
RATES = {"hazard_ratio": "At any time, the rate of events", "rate_ratio": "The rate"}


def describe_effect(question: Hypothesis) -> str:
    """The signed effect if there is one, or else the share."""
    contrasts = question.contrasts
    if not contrasts:
        return describe_share(question) or _explain_missing_effect(question)
    if len({contrast.outcome for contrast in contrasts}) > 1:
        text = _describe_outcomes(question, contrasts)
    elif len(contrasts) > 1:
        text = _describe_levels(question, contrasts)
    else:
        text = _describe_single(ContrastText(question, contrasts[0]))
    if any(contrast.separated for contrast in contrasts):
        text += (
            " Where a group has no events, or only events, the data bound the ratio on one side"
            " only."
        )
    return f"{text} {_describe_population(question)}".strip()


def _describe_population(question: Hypothesis) -> str:
    """Whose average the effect is. Without controls, or under randomization, it is everyone's."""
    effect, rows = question.effect, f"{question.unit}s"
    assert effect is not None
    if effect.staggered_along:
        return (
            f"The change came at different values of {question.get_label(effect.staggered_along)},"
            f" so this is the average over the {rows} after it, against those not yet changed."
        )
    if question.randomized or not question.given:
        return ""
    populations = {contrast.population for contrast in effect.contrasts}
    subject = "The absolute difference" if effect.contrasts[0].is_ratio else "The adjusted figure"
    unmatched = effect.overlap.unmatched if effect.overlap else 0
    if "exposed" in populations:
        text = f"{subject} is the average over the {rows} at the compared level"
    elif "all" in populations:
        text = f"{subject} is the average over all {rows}"
    elif "overlap" in populations:
        text = f"{subject} describes the {rows} that could have had either level"
    else:
        return ""
    if question.has_poor_overlap and unmatched:
        text += f"; {unmatched:,} of the {question.n:,} have almost no counterpart to compare with"
    return f"{text}."


def _explain_missing_effect(question: Hypothesis) -> str:
    if question.effect and question.effect.withheld:
        return "No effect is given, since it would rest on fewer than five rows."
    return "A curve, a vector or a category of many levels has no single effect to state."


def _describe_single(fmt: ContrastText) -> str:
    question, contrast = fmt.question, fmt.contrast
    if fmt.is_quoted_as_ratio:
        text = (
            f"{_format_subject(fmt)}, {fmt.format_comparison()}, is {fmt.estimate} (95% interval"
            f" {fmt.limits})"
        )
    else:
        text = (
            f"{_format_subject(fmt)} is {fmt.format_change(contrast.estimate)}"
            f" {fmt.format_comparison('than for')} (95% interval {fmt.range})"
        )
    return (
        f"{text}{names.format_controls(question)}.{_describe_absolute(fmt)}{_describe_crude([fmt])}"
    )


def _format_subject(fmt: ContrastText) -> str:
    match fmt.contrast.measure:
        case "hazard_ratio":
            return "The hazard ratio"
        case "odds_ratio" | "rate_ratio":
            return f"The {fmt.measure} of {fmt.outcome}"
        case "risk_difference":
            return f"The share with {fmt.outcome}"
        case "ratio":
            return f"The geometric mean of {fmt.outcome}"
    return f"The mean of {fmt.outcome}"


def _describe_absolute(fmt: ContrastText) -> str:
    """A ratio, for those who do not think in ratios."""
    question, contrast = fmt.question, fmt.contrast
    if question.effect and (others := question.effect.contrasts[1:]):
        return f" In absolute terms, its probability is {ContrastText(question, others[0]).phrase}."
    has_evidence = question.verdict == Verdict.EVIDENCE and contrast.sign
    if contrast.measure in RATES and has_evidence and not contrast.separated:
        return f" {RATES[contrast.measure]} is thus {fmt.format_change(contrast.estimate)}."
    return ""


def _describe_crude(texts: list[ContrastText]) -> str:
    first = texts[0]
    if not first.question.given or all(fmt.contrast.crude is None for fmt in texts):
        return ""
    noun = first.measure if first.is_quoted_as_ratio else "figure"
    figures = join_names(fmt.format_in_prose(fmt.contrast.crude) for fmt in texts)
    return f" The crude {noun}{'s are' if texts[1:] else ' is'} {figures}."


def _describe_levels(question: Hypothesis, contrasts: list[Contrast]) -> str:
    texts = [
        ContrastText(question, contrast) for contrast in select_strongest(contrasts, MAX_CONTRASTS)
    ]
    subject = _format_subject(texts[0])
    each = join_names(f"{fmt.phrase} for {quote(fmt.contrast.level)}" for fmt in texts)
    return (
        f"Against {question.predictor_label} {quote(contrasts[0].reference)}, {subject[0].lower()}"
        f"{subject[1:]} is {each}{names.format_controls(question)} (95% intervals)."
        f"{_describe_crude(texts)}{_describe_selection(len(texts), len(contrasts))}"
    )


def _describe_outcomes(question: Hypothesis, contrasts: list[Contrast]) -> str:
    """The shares add up to one, so the clearest rise comes with the clearest fall."""
    rises = [contrast for contrast in contrasts if (contrast.estimate or 0) >= 0]
    falls = [contrast for contrast in contrasts if contrast not in rises]
    texts = [
        ContrastText(question, c) for side in (rises, falls) for c in select_strongest(side, 1)
    ]
    each = "; ".join(
        f"the share with {fmt.outcome} is {fmt.phrase} {fmt.format_comparison('than for')}"
        for fmt in texts
    )
    return (
        f"T{each[1:]}{names.format_controls(question)} (95% intervals).{_describe_crude(texts)}"
        f"{_describe_selection(len(texts), len(contrasts))}"
    )


def _describe_selection(count: int, total: int) -> str:
    return (
        f" These are the clearest of {format_count(total, 'comparison')}." if count < total else ""
    )


def describe_share(question: Hypothesis) -> str:
    if not (question.effect and (interval := question.effect.share)):
        return ""
    estimate, low, high = map(format_percent, (interval.estimate, interval.low, interval.high))
    verb = "explain" if len(question.predictor) > 1 else "explains"
    lead = f"In our fit, {question.predictor_label} {verb}"
    variation = f"the variation in {question.response_label}"
    if given := question.given:
        few = len(given) <= names.MAX_NAMED_CONTROLS
        variation += f" that is left after {question.join_labels(given) if few else 'the controls'}"
    if interval.low <= 0 and (question.verdict != Verdict.EVIDENCE or interval.estimate <= 0):
        return f"{lead} at most {high} of {variation} (the upper end of a 95% interval)."
    return f"{lead} {estimate} of {variation} (95% interval {low} to {high})."


def describe_peak_time(question: Hypothesis, curves: dict[str, CurveSummary]) -> str:
    """Where the effect on a curve is largest, among the times at which its sign is clear."""
    figure = question.plots.effect if question.plots else None
    if not figure or figure.kind != "along_time":
        return ""
    if not (clear := [(time, c) for time, c in _iter_pointwise_contrasts(figure) if c.sign]):
        return ""
    time, contrast = max(clear, key=lambda p: abs((p[1].estimate or 0) - p[1].is_ratio))
    fmt, curve = ContrastText(question, contrast), curves[question.response[0]]
    when = names.format_date(time) if curve.calendar else format_number(time)
    return (
        f"The link is largest at {curve.axis} {when}, where {fmt.outcome} is"
        f" {fmt.format_change(contrast.estimate)} {fmt.format_comparison('than for')} (pointwise"
        f" 95% interval {fmt.range})."
    )


def _iter_pointwise_contrasts(figure: EffectFigure[Numbers]) -> Iterator[tuple[float, Contrast]]:
    measure = cast(Measure, figure.quantity)
    for level, band in figure.lines.items():
        levels = level or None, figure.reference, figure.per
        for time, estimate, low, high in zip(
            band.at, band.estimate, band.low, band.high, strict=True
        ):
            yield time or 0, Effect("", measure, *levels, estimate, low, high, None)


def format_short_effect(question: Hypothesis) -> str:
    """For a screen's table."""
    if contrasts := select_strongest(question.contrasts, 1):
        fmt = ContrastText(question, contrasts[0])
        size = f"{fmt.measure} {fmt.short}" if fmt.is_quoted_as_ratio else fmt.phrase
        outcome = f"{quote(contrasts[0].outcome)}: " if fmt.unit and contrasts[0].outcome else ""
        return f"{outcome}{size} {'for ' if contrasts[0].level else ''}{fmt.levels}"
    if question.effect and question.effect.share:
        return f"explains {format_short_share(question.effect.share)}"
    return DASH


def format_history(question: Hypothesis, run_count: int) -> str:
    """List the strongest contrast's estimates in the latest `run_count` runs."""
    if not (strongest := select_strongest(question.contrasts, 1)):
        return DASH
    current = ContrastText(question, strongest[0])
    matches = (
        find_matching(strongest[0], past.contrasts) for past in question.history[-run_count:]
    )
    estimates = (
        ContrastText(question, match).estimate if match and match.per == strongest[0].per else DASH
        for match in matches
    )
    return f"{current.measure}, {current.levels}: {' \N{RIGHTWARDS ARROW} '.join(estimates)}"


def format_short_share(interval: Interval[float]) -> str:
    if interval.low <= 0:
        return f"at most {format_percent(interval.high)}"
    return (
        f"{format_percent(interval.estimate)} ({format_percent(interval.low)} to"
        f" {format_percent(interval.high)})"
    )


def classify_direction(question: Hypothesis, alpha: float) -> str:
    """Of the response, with more of the predictor or at the level that is compared. Empty where
    the data do not tell.
    """
    contrasts = question.contrasts
    bend = (
        question.bend if question.verdict == Verdict.EVIDENCE and question.has_bend(alpha) else None
    )
    if bend and len(contrasts) == 1:
        fmt = ContrastText(question, contrasts[0])
        contrasts = [
            *contrasts,
            fmt.with_interval(bend.below).contrast,
            fmt.with_interval(bend.above).contrast,
        ]
    signs = {contrast.sign for contrast in contrasts} - {0}
    if len(signs) > 1:
        return "mixed" if question.contrasts[1:] else "turns"
    return {1: "higher", -1: "lower"}[signs.pop()] if signs else ""


def format_direction_subject(question: Hypothesis) -> str:
    """What `direction` is the direction of."""
    if question.variables[question.response[0]].kind == "survival":
        return "the rate of events"
    outcomes = {contrast.outcome for contrast in question.contrasts} - {None}
    if len(outcomes) == 1:
        return f"the odds of {ContrastText(question, question.contrasts[0]).outcome}"
    return question.response_label
