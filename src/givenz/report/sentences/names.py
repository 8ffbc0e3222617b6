"""How variables and questions are named."""

from datetime import date, timedelta

from givenz.report.wording import format_number
from givenz.results.hypotheses import Hypothesis

NUMBER_WORDS = ("four", "five", "six", "seven", "eight", "nine")
# Chosen for legibility: the most controls that a sentence names, and a heading. The test's page has
# them all.
MAX_NAMED_CONTROLS, MAX_HEADING_CONTROLS = 3, 15


def append_unit(amount: str, unit: str | None) -> str:
    return f"{amount}{'' if unit == '%' else ' '}{unit}" if unit else amount


def format_value(question: Hypothesis, key: str, amount: float | None) -> str:
    """A value of this variable, without its unit."""
    origin = question.variables.get(key)
    if origin and origin.is_date and amount is not None:
        return format_date(amount)
    is_short = amount is not None and 1000 <= abs(amount) < 10_000
    return f"{amount:.0f}" if is_short else format_number(amount)


def format_date(days: float) -> str:
    return str(date(1970, 1, 1) + timedelta(days=round(days)))


def format_controls(question: Hypothesis) -> str:
    """A clause that names the controls, if there are any."""
    count = len(question.given)
    if count <= MAX_NAMED_CONTROLS:
        return f", with {question.join_labels(question.given)} accounted for" if count else ""
    position = count - MAX_NAMED_CONTROLS - 1
    word = NUMBER_WORDS[position] if position < len(NUMBER_WORDS) else f"{count:,}"
    return f", with the {word} controls accounted for"


def format_short_name(question: Hypothesis) -> str:
    """A short name: the test's, with the candidate's if it is a screen."""
    return f"{question.test}: {question.predictor_label}" if question.screen else question.test


def format_heading(question: Hypothesis, subject: str | None = None) -> str:
    curves = [key for key in question.given if question.variables[key].kind == "curve"]
    others = [key for key in question.given if key not in curves]
    parts = [
        f"what was measured of {question.join_labels(curves)}" if curves else "",
        question.join_labels(others, MAX_HEADING_CONTROLS)
        if len(others) <= MAX_HEADING_CONTROLS
        else f"{len(others):,} controls",
    ]
    given = ", and ".join(filter(None, parts))
    verb = "Do" if subject is None and len(question.predictor) > 1 else "Does"
    start = f"{verb} {subject or question.predictor_label}"
    if not given:
        return f"{start} carry information about {question.response_label}?"
    return f"{start} add information about {question.response_label}, given {given}?"
