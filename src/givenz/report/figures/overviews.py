"""The figures of many questions: a screen's candidates, and the p-values of earlier runs."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from givenz.report.figures.drawing import (
    BLUE,
    GREY,
    INK,
    LARGE,
    RenderedFigure,
    compute_left_margin,
    format_label,
    render_figure,
)
from givenz.report.outline import Section
from givenz.report.sentences import effects, names
from givenz.results.hypotheses import Hypothesis, Verdict

MAX_RANKED = 30
MARKERS = {"higher": "^", "lower": "v"}


def draw_ranking(section: Section) -> RenderedFigure:
    """By the share explained, which needs no units. Where there is none, by the p-value."""
    shown = [question for question in section.questions if question.effect][:MAX_RANKED]
    shares = [q.effect.share for q in shown if q.effect and q.effect.share]
    has_shares, rows = len(shares) == len(shown), np.arange(len(shown))
    colours = np.array([BLUE if q.verdict == Verdict.EVIDENCE else GREY for q in shown])
    labels = [format_label(question.predictor_label, 24) for question in shown]
    alpha = section.results.settings.alpha
    markers = np.array([MARKERS.get(effects.classify_direction(q, alpha), "o") for q in shown])

    def draw(axes: Axes) -> None:
        if has_shares:
            estimate, low, high = np.clip([(s.estimate, s.low, s.high) for s in shares], 0, 1).T
            axes.hlines(rows, low, high, colors=list(colours))
            axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        else:
            estimate = -np.log10([question.p_value or 1 for question in shown])
            axes.set_xlim(-0.1, np.ceil(estimate.max()) + 0.1)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.xaxis.set_major_formatter(lambda power, _: f"{10**-power:g}")
        for marker in np.unique(markers):
            has = markers == marker
            axes.scatter(estimate[has], rows[has], s=26, c=colours[has], marker=marker, zorder=3)
        axes.set_yticks(rows, labels)
        axes.set_ylim(len(shown) - 0.4, -0.6)

    return render_figure(
        draw,
        f"The {len(shown)} candidates with the smallest p-values, smallest first. Blue marks"
        " evidence. A triangle points the way of the effect, where that is clear."
        + (" The 95% intervals do not allow for this selection." if has_shares else ""),
        "share of the remaining variation explained" if has_shares else "p-value",
        size=(LARGE[0], 0.8 + 0.13 * len(shown)),
        left=compute_left_margin(labels),
    )


def draw_history(questions: list[Hypothesis], alpha: float) -> RenderedFigure:
    def draw(axes: Axes) -> None:
        for question in questions:
            path = {point.run: point.p_adjusted for point in question.history if point.p_adjusted}
            runs, values = list(path), list(path.values())
            name = format_label(names.format_short_name(question), 22)
            # A label that starts with an underscore would be left out of the legend.
            axes.plot(runs, np.log10(values), marker="o", markersize=3, label=f" {name}")
        axes.axhline(np.log10(alpha), color=INK, linestyle=":", linewidth=0.8)
        axes.set_ylim(min(axes.get_ylim()[0], -2.1), 0.15)
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter(lambda power, _: f"{10**power:g}")
        box = axes.get_position()
        axes.set_position((box.x0, box.y0, box.width * 0.72, box.height))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))

    caption = (
        "The p-values that gave the verdicts, by run. Below the dotted line, there is evidence."
    )
    return render_figure(draw, caption, "run", "p-value", size=(6.6, 2.1), left=0.7)
