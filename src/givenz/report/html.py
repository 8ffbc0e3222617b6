"""The report as one self-contained HTML file."""

import re
from collections import defaultdict
from html import escape

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from givenz.report import wording
from givenz.report.figures.curves import draw_curve_figures
from givenz.report.figures.diagnostics import draw_diagnostic_figures
from givenz.report.figures.drawing import RenderedFigure
from givenz.report.figures.effects import draw_effect_figure
from givenz.report.figures.overviews import draw_history, draw_ranking
from givenz.report.figures.published import draw_published_figures
from givenz.report.forest import build_forest_plot
from givenz.report.outline import Section, build_sections
from givenz.report.sentences import answers, caveats, effects, methods, names, notices, rows
from givenz.report.sentences.contrasts import ContrastText
from givenz.results.formatting import join_names, truncate_middle
from givenz.results.hypotheses import Hypothesis, Verdict
from givenz.results.model import Results

MAX_PLOTTED_HISTORIES = 6


def build_environment() -> Environment:
    """Templates that extend base.html get the report's style, and escape all text."""
    templates = Environment(
        loader=PackageLoader("givenz.report"),
        autoescape=True,
        finalize=_sanitize_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "p": wording.format_p_value,
        "number": wording.format_number,
        "percent": wording.format_percent,
        "joined": join_names,
        "counted": wording.format_count,
        "truncated": truncate_middle,
        "commas": "{:,}".format,
    }
    return templates


def _sanitize_text(value: object) -> object:
    """Shorten overlong words in what a template prints, and spell out control characters."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    text = " ".join(map(truncate_middle, re.split(r"[ \t\r\n]", value)))
    return wording.escape_control_characters(text)


def render_report(results: Results) -> str:
    templates, outline = build_environment(), build_sections(results)
    modules = answers, caveats, effects, methods, names, notices, rows, wording
    figures = (
        draw_effect_figure,
        draw_diagnostic_figures,
        draw_published_figures,
        draw_ranking,
        draw_curve_figures,
    )
    for helper in (*modules, *figures, Verdict, ContrastText):
        templates.globals[helper.__name__.rpartition(".")[2]] = helper
    return templates.get_template("report.html").render(
        **dict(results),
        results=results,
        sections=outline,
        panels=build_forest_plot(outline),
        listed=(listed := _select_history_rows(results, outline)),
        unlisted=sum(section.size for section in outline) - len(listed),
        verdict_changes=_group_verdict_changes(results),
        draw_history=lambda: _draw_history(results),
    )


def render_inline_frame(results: Results) -> str:
    """Return the report for a notebook, in a frame that keeps its style apart from the page's."""
    style = "width: 100%; height: 80vh; border: 0; background: white"
    return (
        f'<iframe title="Report" style="{style}" srcdoc="{escape(render_report(results))}'
        '"></iframe>'
    )


def _select_history_rows(results: Results, outline: list[Section]) -> list[Hypothesis]:
    """Most candidates of a screen stay at 1, and would fill pages of the history."""
    shown = {id(question) for section in outline for question in section.listed}
    return [
        question
        for question in results.questions
        if id(question) in shown
        and (not question.screen or any(p.p_adjusted != 1 for p in question.history))
    ]


def _group_verdict_changes(results: Results) -> dict[tuple[Verdict, Verdict], list[str]]:
    """The questions whose verdict changed, by the verdicts before and after."""
    changes = defaultdict(list)
    for change in results.changes.verdicts if results.changes else ():
        changes[change.before, change.after].append(
            f"{change.test}: {join_names(change.predictor)}"
        )
    return changes


def _draw_history(results: Results) -> RenderedFigure:
    """The paths whose verdict has moved come first, then single tests, then the strongest."""
    ranked = sorted(
        results.questions,
        key=lambda question: (
            len({point.verdict for point in question.history}) == 1,
            question.screen,
            question.p_value or 2,
        ),
    )
    return draw_history(ranked[:MAX_PLOTTED_HISTORIES], results.settings.alpha)
