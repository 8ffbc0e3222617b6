"""The figures that show how a curve was measured and recovered."""

import numpy as np
from matplotlib.axes import Axes

from givenz.report.figures.drawing import (
    GREY,
    INK,
    PALETTE,
    RenderedFigure,
    draw_band,
    render_time_figure,
)
from givenz.report.wording import format_percent
from givenz.results.base import Numbers
from givenz.results.curves import Attendance, CurveSummary

DASHED = "The dashed line is the mean."


def draw_curve_figures(name: str, curve: CurveSummary) -> list[RenderedFigure]:
    """Single subjects if the results hold any, or else groups of them."""
    figures = []
    if curve.design:
        figures.append(_draw_visit_times(curve))
    elif curve.attendance:
        figures.append(_draw_attendance(curve, curve.attendance))
    figures.append(_draw_subjects(name, curve) if curve.examples else _draw_groups(name, curve))
    return [*figures, _draw_components(curve)] if curve.components else figures


def _draw_visit_times(curve: CurveSummary) -> RenderedFigure:
    def draw(axes: Axes) -> None:
        visits = curve.design
        subjects = np.repeat(np.arange(len(visits)) + 1, [len(times) for times in visits])
        axes.plot(np.concatenate(visits), subjects, "o", ms=1.4, mew=0, rasterized=True)

    caption = f"The times at which {len(curve.design)} subjects were measured, one row each."
    return render_time_figure(draw, caption, curve, "subject, by visits")


def _draw_attendance(curve: CurveSummary, seen: Attendance) -> RenderedFigure:
    def draw(axes: Axes) -> None:
        axes.stairs([count or 0 for count in seen.subjects], seen.edges, fill=True, color=GREY)

    caption = "How many subjects were measured in each period. Fewer than five are not shown."
    return render_time_figure(draw, caption, curve, "subjects")


def _draw_subjects(name: str, curve: CurveSummary) -> RenderedFigure:
    def draw_fits(axes: Axes) -> None:
        for subject, colour in zip(curve.examples[::2], PALETTE, strict=False):
            draw_band(axes, curve.grid, subject.fitted, subject.low, subject.high, colour)
            axes.plot(subject.times, subject.values, "o", ms=2, mew=0, c=colour, rasterized=True)
        _draw_mean(axes, curve)

    if curve.method == "none":
        return _draw_functions(
            [subject.fitted for subject in curve.examples], "Some of the curves.", name, curve
        )
    caption = "Some subjects' measurements and recovered curves, with 95% bands."
    return render_time_figure(draw_fits, f"{caption} {DASHED}", curve, name)


def _draw_groups(name: str, curve: CurveSummary) -> RenderedFigure:
    caption = "The mean curves of groups of subjects, from the lowest to the highest."
    return _draw_functions(curve.groups, caption, name, curve)


def _draw_functions(
    functions: list[Numbers], caption: str, name: str, curve: CurveSummary
) -> RenderedFigure:
    def draw(axes: Axes) -> None:
        for function in functions:
            axes.plot(curve.grid, np.array(function, float), linewidth=0.9)
        _draw_mean(axes, curve)

    return render_time_figure(draw, f"{caption} {DASHED}", curve, name)


def _draw_mean(axes: Axes, curve: CurveSummary) -> None:
    axes.plot(curve.grid, np.array(curve.mean, float), color=INK, linestyle="--")


def _draw_components(curve: CurveSummary) -> RenderedFigure:
    def draw(axes: Axes) -> None:
        for function, share in zip(curve.components, curve.shares, strict=True):
            axes.plot(curve.grid, np.array(function, float), label=format_percent(share))
        low, high = axes.get_ylim()
        axes.set_ylim(low, high + 0.22 * (high - low))
        axes.legend(ncols=3, loc="upper center", handlelength=1, columnspacing=0.8, borderpad=0)

    caption = "The main components: how the curves differ from the mean, and their shares."
    return render_time_figure(draw, caption, curve, "component")
