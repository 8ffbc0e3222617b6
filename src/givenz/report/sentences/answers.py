"""A question's answer, as page one and the console give it."""

from givenz.report.sentences import caveats, effects, names, rows
from givenz.report.sentences.contrasts import ContrastText
from givenz.report.wording import format_p_cell, format_p_clause, is_at_floor
from givenz.results.hypotheses import Hypothesis, Verdict
from givenz.results.model import Results


def write_answer(question: Hypothesis, results: Results) -> str:
    if question.effect is None:
        return str(question.reason)
    alpha, sentences = results.settings.alpha, [effects.describe_effect(question)]
    if question.verdict == Verdict.UNCLEAR and question.suspicion:
        doubt = rows.describe_dependence(question.suspicion)
        return f"{doubt} Until then, the intervals are too narrow. {sentences[0]}"
    if question.verdict == Verdict.NEGLIGIBLE:
        sentences.insert(0, _explain_negligible(question, alpha))
    if question.verdict == Verdict.EVIDENCE:
        sentences += [
            effects.describe_peak_time(question, results.curves),
            *caveats.describe_shape(question, alpha),
        ]
    if question.verdict == Verdict.NO_EVIDENCE and any(c.sign for c in question.contrasts):
        sentences.append(_explain_stricter_verdict(question, results))
    if question.negligible and question.verdict != Verdict.NEGLIGIBLE:
        sentences.append(_explain_not_negligible(question, alpha))
    return " ".join(filter(None, [*sentences, caveats.describe_disagreement(question, alpha)]))


def format_evidence(question: Hypothesis, results: Results) -> str:
    """The p-value that gave the verdict, and the rows behind it."""
    text = format_p_clause(question.p_adjusted, _is_bound(question, results))
    if (count := count_corrected(results)) > 1:
        text += f", corrected for {count:,} questions"
    return f"{text}; {rows.format_sample_size(question)}"


def count_corrected(results: Results) -> int:
    """The number of questions that the p-values allow for."""
    return 1 if results.settings.adjust == "none" else results.tested_count


def format_question_p(question: Hypothesis, results: Results, corrected: bool = False) -> str:
    return format_p_cell(
        question.p_adjusted if corrected else question.p_value, _is_bound(question, results)
    )


def _is_bound(question: Hypothesis, results: Results) -> bool:
    cap = results.settings.max_resamples
    return any(is_at_floor(row.p_value, row.resamples, cap) for row in question.rows[:1])


def _explain_stricter_verdict(question: Hypothesis, results: Results) -> str:
    allowances = {
        "the other shapes of link that were tried": not question.randomized,
        "the other comparisons": question.randomized and len(question.contrasts) > 1,
        "the other questions": count_corrected(results) > 1,
    }
    reasons = " and for ".join(text for text, applies in allowances.items() if applies)
    return (
        "The interval by itself points to a link, but the verdict is stricter: it"
        f" {f'allows for {reasons}' if reasons else f'needs p below {results.settings.alpha}'}."
    )


def _format_margin(question: Hypothesis) -> str:
    margin, fmt = question.negligible or 0, ContrastText(question, question.contrasts[0])
    if fmt.contrast.is_ratio:
        return f"a ratio from {1 / (1 + margin):.3g} to {1 + margin:.4g}"
    scale = 100 if fmt.contrast.measure == "risk_difference" else 1
    return names.append_unit(f"\u00b1{scale * margin:g}", fmt.unit)


def _explain_negligible(question: Hypothesis, alpha: float) -> str:
    is_clear = question.p_adjusted is not None and question.p_adjusted <= alpha
    start = (
        "There is evidence of a link, but" if is_clear else "There is no evidence of a link, and"
    )
    which = "every" if question.contrasts[1:] else "the whole"
    return (
        f"{start} {which} interval lies within what was set as negligible:"
        f" {_format_margin(question)}."
    )


def _explain_not_negligible(question: Hypothesis, alpha: float) -> str:
    contrasts = question.contrasts
    if not contrasts or (question.effect and question.effect.withheld):
        return "Too few rows are at some level to call the effect negligible."
    if not all(contrast.is_within(question.negligible or 0) for contrast in contrasts):
        return f"The data do not show that the effect is negligible ({_format_margin(question)})."
    if question.has_poor_overlap:
        return "The levels overlap too little to call the effect negligible for everyone."
    if question.suspicion:
        doubt = rows.describe_dependence(question.suspicion)
        return f"The interval may be too narrow to call the effect negligible. {doubt}"
    shape = [] if question.verdict == Verdict.EVIDENCE else caveats.describe_shape(question, alpha)
    text = f"The average is negligible ({_format_margin(question)}), but may not hold throughout."
    return " ".join([text, *shape])
