"""The verdicts, for a terminal or a cron mail."""

import re
from collections.abc import Sequence

from givenz.report.outline import Section, build_sections
from givenz.report.sentences import answers, notices
from givenz.report.wording import LESS_EQUAL, escape_control_characters
from givenz.results.formatting import join_names
from givenz.results.model import Results
from givenz.results.runs import Changes

ASCII = str.maketrans({"\u201c": '"', "\u201d": '"', LESS_EQUAL: "<=", "\u00b1": "+/-"})


def format_answers(results: Results, alarms: Sequence[Changes] = ()) -> str:
    """`alarms` are the changes that the user has not been told of, which may span several runs."""
    latest = [results.changes] if results.changes else []
    leading = [text for since in (*alarms, *latest) for text in notices.list_alarms(since)]
    changed = [
        f'Changed: {notices.format_name(change)} went from "{change.before}" to "{change.after}".'
        for since in alarms
        for change in since.verdicts
    ]
    changed += [text for since in latest for text in notices.list_redefinitions(since)]
    lines = [*dict.fromkeys(leading), "", results.title, ""]
    for section in build_sections(results):
        lines += [*_format_section(section), ""]
    lines += [*changed, "", notices.warn_too_few_resamples(results) or ""]
    text = "\n".join(map(escape_control_characters, lines)).translate(ASCII)
    return re.sub(r"\n{3,}", "\n\n", text).strip("\n")


def format_missing_fonts(characters: str) -> str:
    named = join_names(f"{character!r} (U+{ord(character):04X})" for character in characters)
    return (
        f"No font on this machine covers {named}, so report.pdf shows boxes there. Install a font"
        " that does (on Debian, fonts-noto or fonts-noto-cjk), and run again."
    )


def _format_section(section: Section) -> tuple[str, str]:
    first, evidence = section.questions[0], ""
    if len(section.questions) == 1 and first.p_adjusted is not None:
        evidence = f" ({answers.format_evidence(first, section.results)})"
    verdict = section.verdict.capitalize()
    return f"{section.name}: {section.heading}", f"  {verdict}{evidence}. {section.finding}"
