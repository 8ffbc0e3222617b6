"""The one large figure of a test: its effect in real units."""

import textwrap
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from givenz.report.figures.diagnostics import draw_association_figures
from givenz.report.figures.drawing import (
    INK,
    LARGE,
    PALETTE,
    RenderedFigure,
    compute_left_margin,
    draw_band,
    format_label,
    mark_dates,
    render_figure,
    render_time_figure,
)
from givenz.report.sentences import names
from givenz.report.sentences.contrasts import ContrastText, format_step, select_strongest
from givenz.report.wording import quote
from givenz.results.base import Numbers
from givenz.results.curves import CurveSummary
from givenz.results.description import EffectFigure
from givenz.results.hypotheses import Contrast, Hypothesis
from givenz.results.plots import Plots

# Chosen for legibility: more levels than this, or longer names, are listed downwards.
MAX_HORIZONTAL_LEVELS, MAX_HORIZONTAL_CHARACTERS = 6, 56
MAX_CONTRASTS = 20


def draw_effect_figure(
    question: Hypothesis, plots: Plots, curves: dict[str, CurveSummary]
) -> list[RenderedFigure]:
    """One picture, or none."""
    if (figure := plots.effect) is None:
        if bounded := [contrast for contrast in question.contrasts if not contrast.separated]:
            return [_draw_contrasts(question, select_strongest(bounded, MAX_CONTRASTS))]
        return draw_association_figures(question, plots, curves, LARGE)[:1]
    if figure.kind == "along_time":
        return [_draw_along_time(question, figure, curves[question.response[0]])]
    draw = {
        "dose_response": _draw_dose_response,
        "levels": _draw_levels,
        "survival": _draw_survival,
    }
    return [draw[figure.kind](question, figure)]


def _draw_dose_response(question: Hypothesis, figure: EffectFigure[Numbers]) -> RenderedFigure:
    key = question.predictor[0]

    def draw(axes: Axes) -> None:
        _draw_series(axes, figure, question.response_label)
        if question.variables[key].is_date:
            mark_dates(axes)
        if question.variables[key].logged:
            _set_log_scale(axes)

    quantity = _format_quantity(question, figure)
    caption = (
        f"The {quantity} along {question.predictor_label}{names.format_controls(question)}. The"
        " band holds pointwise 95% limits."
    )
    return render_figure(
        draw, caption, question.get_axis_label(key), _format_axis_label(question, figure), LARGE
    )


def _draw_levels(question: Hypothesis, figure: EffectFigure[Numbers]) -> RenderedFigure:
    count, lines = len(figure.levels), len(figure.lines)
    across = (
        count <= MAX_HORIZONTAL_LEVELS
        and count * max(map(len, figure.levels)) <= MAX_HORIZONTAL_CHARACTERS
    )
    labels = [format_label(level, 28 if across else 22) for level in figure.levels]

    def draw(axes: Axes) -> None:
        shifts = (np.arange(lines) - (lines - 1) / 2) / (2 * lines)
        for (name, line), shift, colour in zip(figure.lines.items(), shifts, cycle(PALETTE)):
            at = np.array(line.at, float) + shift
            estimate, low, high = np.array([line.estimate, line.low, line.high], float)
            (axes.vlines if across else axes.hlines)(at, low, high, colour)
            points = (at, estimate) if across else (estimate, at)
            axes.plot(*points, "o", color=colour, markersize=4.5, label=_format_legend_entry(name))
        levels, amounts = (axes.xaxis, axes.yaxis) if across else (axes.yaxis, axes.xaxis)
        levels.set_ticks(range(count), labels)
        axes.set(**{"xlim": (-0.6, count - 0.4)} if across else {"ylim": (count - 0.4, -0.6)})
        _format_axes(axes, amounts, figure, question.response_label)

    caption = (
        f"The {_format_quantity(question, figure)} by {question.predictor_label}"
        f"{names.format_controls(question)}, with 95% intervals."
    )
    if across:
        return render_figure(
            draw, caption, question.predictor_label, _format_axis_label(question, figure), LARGE
        )
    return render_figure(
        draw,
        caption,
        _format_axis_label(question, figure),
        "",
        _compute_list_size(count),
        compute_left_margin(labels),
    )


def _draw_contrasts(question: Hypothesis, contrasts: list[Contrast]) -> RenderedFigure:
    """Where no fitted means can be drawn, the contrasts themselves."""
    first, rows = ContrastText(question, contrasts[0]), np.arange(len(contrasts))
    parts = [[c.level for c in contrasts], [c.outcome for c in contrasts]]
    varying = [part for part in parts if len(set(part)) > 1] or [[first.levels]]
    labels = [format_label(": ".join(map(str, both)), 28) for both in zip(*varying, strict=True)]

    def draw(axes: Axes) -> None:
        estimate, low, high = np.array([(c.estimate, c.low, c.high) for c in contrasts], float).T
        axes.hlines(rows, low, high)
        axes.plot(estimate, rows, "o", markersize=4.5)
        axes.axvline(int(first.contrast.is_ratio), color=INK, linestyle=":", linewidth=0.8)
        axes.set_yticks(rows, labels)
        axes.set_ylim(len(rows) - 0.4, -0.6)
        if first.contrast.is_ratio:
            _set_log_scale(axes)
        elif first.contrast.measure == "risk_difference":
            axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:z.6g}")

    compared = first.format_comparison()
    if len(set(parts[0])) > 1:
        compared = f"against {question.predictor_label} {quote(first.contrast.reference)}"
    caption = (
        f"The {first.measure} of {question.response_label} {compared}"
        f"{names.format_controls(question)}, with 95% intervals. The dotted line marks no link."
    )
    axis = f"{first.measure} ({first.unit})" if first.unit else first.measure
    return render_figure(
        draw, caption, axis, "", _compute_list_size(len(rows)), compute_left_margin(labels)
    )


def _compute_list_size(count: int) -> tuple[float, float]:
    """The size of a figure with this many lines down its side."""
    return LARGE[0], max(1.3, 0.7 + 0.17 * count)


def _set_log_scale(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    steps = LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,))
    axes.xaxis.set_major_locator(MaxNLocator(5) if high < 5 * low else steps)
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def _draw_survival(question: Hypothesis, figure: EffectFigure[Numbers]) -> RenderedFigure:
    def draw(axes: Axes) -> None:
        _draw_series(axes, figure, question.get_axis_label(question.predictor[0]))
        axes.set_xlim(left=0)
        axes.set_ylim(top=1)

    key = question.response[0]
    time = question.variables[key].unit or (question.variables[key].columns or ["time"])[0]
    caption = (
        f"The share still without an event, by {question.predictor_label}"
        f"{names.format_controls(question)}. The bands hold pointwise 95% limits."
    )
    return render_figure(
        draw,
        caption,
        "follow-up time" if time == "time" else f"follow-up ({time})",
        "share without an event",
        LARGE,
    )


def _draw_along_time(
    question: Hypothesis, figure: EffectFigure[Numbers], curve: CurveSummary
) -> RenderedFigure:
    predictor, is_ratio = question.predictor_label, figure.quantity == "ratio"

    def draw(axes: Axes) -> None:
        _draw_series(axes, figure, predictor)
        axes.axhline(int(is_ratio), color=INK, linestyle=":", linewidth=0.8)

    compared = f"from {predictor} {quote(figure.reference)}"
    if figure.reference is None:
        compared = f"per {format_step(question, figure.per)} of {predictor}"
    what = "ratio of" if is_ratio else "difference in"
    caption = (
        f"The {what} {question.response_label} {compared}{names.format_controls(question)}. The"
        " bands hold pointwise 95% limits, and the dotted line marks no difference."
    )
    response = (question.get_label if is_ratio else question.get_axis_label)(question.response[0])
    return render_time_figure(draw, caption, curve, f"{what} {response}", LARGE)


def _draw_series(axes: Axes, figure: EffectFigure[Numbers], legend: str) -> None:
    for (name, line), colour in zip(figure.lines.items(), cycle(PALETTE)):
        draw_band(
            axes, line.at, line.estimate, line.low, line.high, colour, _format_legend_entry(name)
        )
    _format_axes(axes, axes.yaxis, figure, legend)


def _format_legend_entry(name: str) -> str:
    """One that starts with an underscore would be left out of the legend."""
    return f" {format_label(name, 16)}"


def _format_axes(axes: Axes, amounts: Axis, figure: EffectFigure[Numbers], legend: str) -> None:
    amounts.grid(color="#e4e7eb", linewidth=0.6)
    axes.set_axisbelow(True)
    scale, sign = (
        (100, "%") if figure.quantity in ("risk", "survival") else (_choose_rate_base(figure), "")
    )
    amounts.set_major_formatter(lambda amount, _: f"{scale * amount:z,.10g}{sign}")
    if len(figure.lines) > 1 or (figure.kind == "along_time" and any(figure.lines)):
        box = axes.get_position()
        axes.set_position((box.x0, box.y0, 0.72 - box.x0, box.height))
        title = textwrap.fill(format_label(legend, 48), 18)
        axes.legend(
            title=title,
            title_fontsize=7,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            handlelength=1,
            alignment="left",
        )


def _choose_rate_base(figure: EffectFigure[Numbers]) -> int:
    """Small rates read better per thousand, or per hundred thousand."""
    max_count = max(value or 0 for line in figure.lines.values() for value in line.estimate)
    return (
        1
        if figure.quantity != "rate" or max_count >= 0.1
        else 1_000
        if max_count >= 0.001
        else 100_000
    )


def _format_quantity(question: Hypothesis, figure: EffectFigure[Numbers]) -> str:
    response = question.response_label
    if figure.quantity == "rate":
        exposure, base = question.design.get("exposure"), _choose_rate_base(figure)
        if base > 1:
            return f"{response} per {base:,} {exposure or f'{question.unit}s'}"
        return f"{response} per unit of {exposure}" if exposure else f"mean count of {response}"
    if figure.quantity != "risk":
        return f"{figure.quantity} of {response}"
    if len(figure.lines) > 1:
        return f"share with each {response}"
    outcome = next(iter(figure.lines)) or next((c.outcome for c in question.contrasts), None)
    return f"share with {response} {quote(outcome)}"


def _format_axis_label(question: Hypothesis, figure: EffectFigure[Numbers]) -> str:
    if figure.quantity in ("rate", "risk"):
        return _format_quantity(question, figure)
    return question.get_axis_label(question.response[0])
