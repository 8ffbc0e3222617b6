"""The figures that check a test, and that stand in where an effect has none of its own."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from givenz.report.figures.drawing import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SMALL,
    RenderedFigure,
    draw_band,
    format_label,
    mark_dates,
    render_figure,
    render_time_figure,
)
from givenz.report.wording import format_number, quote
from givenz.results.base import Numbers
from givenz.results.curves import CurveSummary
from givenz.results.description import Band
from givenz.results.hypotheses import Hypothesis
from givenz.results.plots import Counts, Histogram, Plots, Trend


def draw_diagnostic_figures(
    question: Hypothesis, plots: Plots, curves: dict[str, CurveSummary]
) -> list[RenderedFigure]:
    """All but the one that the test's own page shows."""
    figures = [_draw_null_distribution(plots.null, plots.view)]
    if plots.local and question.table:
        figures.append(_draw_local_association(question, question.table, plots.local))
    if not (plots.effect or question.contrasts):
        figures += (
            draw_association_figures(question, plots, curves, SMALL)[1:] if plots.along_time else []
        )
    elif plots.along_time or plots.adjusted:
        figures += draw_association_figures(question, plots, curves, SMALL)[:1]
    return figures + [_draw_residuals(question, plots, t) for t in plots.by_control if t.at]


def draw_association_figures(
    question: Hypothesis, plots: Plots, curves: dict[str, CurveSummary], size: tuple[float, float]
) -> list[RenderedFigure]:
    """The link without units, the more telling figure first."""
    figures = []
    if plots.along_time:
        curve = next(curves[name] for name in question.response if name in curves)
        figures.append(_draw_share_along_time(question, plots.along_time, curve, size))
    if plots.by_predictor and plots.by_predictor.at and not question.table:
        figures.append(_draw_partial_residuals(question, plots, plots.by_predictor, size))
    return figures


def _draw_partial_residuals(
    question: Hypothesis, plots: Plots, trend: Trend, size: tuple[float, float]
) -> RenderedFigure:
    caption = f"The test looks for a slope or a bend here. {_describe_markers(trend)}"
    kinds = [question.variables[name].kind for name in question.response + question.predictor]
    if kinds != ["scalar", "scalar"]:
        caption += " Each axis is a variable's main direction."
    adjusted = "adjusted " if question.given else ""
    return render_figure(
        lambda axes: _draw_trend(axes, trend, plots.adjusted.get("predictor"), plots),
        caption,
        adjusted + question.predictor_label,
        adjusted + question.response_label,
        size,
    )


def _draw_null_distribution(null: Histogram, view: str) -> RenderedFigure:
    low, high, observed = null.edges[0], null.edges[-1], null.observed
    off_scale = observed > high + 2 * (high - low)

    def draw(axes: Axes) -> None:
        axes.stairs(null.counts, null.edges, fill=True, color=GREY)
        axes.set_ylim(0, 1.2 * max(null.counts))
        if off_scale:
            note = f"observed: {format_number(observed)} \N{RIGHTWARDS ARROW}"
            axes.text(1, 0.92, note, transform=axes.transAxes, ha="right", color=ORANGE)
            return
        axes.axvline(observed, color=ORANGE)
        side = "right" if observed > (low + high) / 2 else "left"
        axes.text(observed, 1.1 * max(null.counts), " observed ", ha=side, color=ORANGE)

    where = ", far off the scale" if off_scale else ""
    caption = (
        f"What chance alone gives (grey), and what was observed{where}. Deciding view: {view}."
    )
    return render_figure(draw, caption, "test statistic", "resamples")


def _draw_zero_band(axes: Axes, band: Band[Numbers]) -> None:
    draw_band(axes, band.at, band.estimate, band.low, band.high)
    axes.axhline(0, color=INK, linestyle=":", linewidth=0.8)


def _draw_local_association(
    question: Hypothesis, table: Counts, band: Band[Numbers]
) -> RenderedFigure:
    control = question.get_label(band.axis)
    caption = f"The association among rows with similar {control}, with pointwise 95% limits."
    two_by_two = (
        len(table.response_levels) == len(table.predictor_levels) == 2 and not table.rare_levels
    )
    if two_by_two:
        caption += (
            f" It is of {quote(table.response_levels[1])}, for {quote(table.predictor_levels[1])}"
            f" against {quote(table.predictor_levels[0])}."
        )
    return render_figure(
        lambda axes: _draw_zero_band(axes, band),
        f"{caption} The dotted line marks no association.",
        question.get_axis_label(band.axis),
        "log odds ratio" if two_by_two else "Cram\u00e9r's V",
    )


def _draw_share_along_time(
    question: Hypothesis, band: Band[Numbers], curve: CurveSummary, size: tuple[float, float]
) -> RenderedFigure:
    response, predictor = question.response_label, question.predictor_label

    def draw(axes: Axes) -> None:
        _draw_zero_band(axes, band)
        axes.set_ylim(max(axes.get_ylim()[0], -0.25), min(axes.get_ylim()[1], 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    caption = f"Where along the {response} curve {predictor} matters, with pointwise 95% limits."
    return render_time_figure(draw, caption, curve, "share explained", size)


def _draw_residuals(question: Hypothesis, plots: Plots, trend: Trend) -> RenderedFigure:
    name, response = trend.axis, question.response_label
    origin = question.variables.get(name)
    kind = origin.kind if origin else ""

    def draw(axes: Axes) -> None:
        _draw_trend(axes, trend, None if trend.levels else plots.controls.get(name), plots)
        if trend.levels:
            axes.set_xticks(
                trend.at, [format_label(k, 32 // len(trend.levels)) for k in trend.levels]
            )
            axes.set_xlim(-0.5, len(trend.levels) - 0.5)
        elif origin and origin.is_date:
            mark_dates(axes)

    axis = question.get_axis_label(name)
    if origin and origin.logged:
        axis = f"log of {axis}"
    part = {"category": "the levels of ", "curve": "the main direction of "}.get(kind, "")
    control = question.get_label(name)
    caption = f"What is left of {response}, against {part}{control}. It should be flat."
    return render_figure(draw, f"{caption} {_describe_markers(trend)}", axis, "what is left")


def _describe_markers(trend: Trend) -> str:
    return f"Means of {min(trend.rows):,} or more rows, with 95% limits."


def _draw_trend(axes: Axes, trend: Trend, rows: list[float] | None, plots: Plots) -> None:
    """The groups' means, over the single rows if the results hold those."""
    if rows:
        # Vector markers would make the PDF several times slower.
        y = plots.adjusted["response"]
        axes.plot(rows, y, "o", markersize=2.5, alpha=0.4, markeredgewidth=0, rasterized=True)
    estimate, low, high = np.array([trend.estimate, trend.low, trend.high], float)
    colour = ORANGE if rows else BLUE
    axes.axhline(0, color=INK, linestyle=":", linewidth=0.8)
    # One broken line draws faster than a line for each group.
    bars = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
    axes.plot(np.repeat(trend.at, 3), bars, color=colour, linewidth=0.8, alpha=0.6)
    axes.plot(
        trend.at,
        estimate,
        "o" if trend.levels else "o-",
        color=colour,
        markersize=2.5,
        linewidth=0.9,
    )
