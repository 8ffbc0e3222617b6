"""One small figure as embedded SVG, in the report's style."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from givenz.report.sentences.names import format_date
from givenz.report.wording import escape_control_characters
from givenz.results.base import Numbers
from givenz.results.curves import CurveSummary
from givenz.results.formatting import truncate_middle

INK, BLUE, ORANGE, GREEN, GREY = "#1f2933", "#1d5c96", "#c2570c", "#2f7d5b", "#9aa5b1"
PALETTE = (BLUE, ORANGE, GREEN, "#7b4fa3", "#a3324f", "#5c6773")
STYLE = {
    "font.size": 8,
    "font.family": "DejaVu Sans",
    # Names come from users' files: a dollar sign in one is not the start of a formula.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "givenz",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "legend.fontsize": 7,
}
# In inches. A large figure shows an effect, and is still legible on a phone.
SMALL, LARGE = (2.6, 1.85), (4.4, 2.5)
# Matplotlib's settings are global, and jobs run in threads.
_lock = threading.Lock()


@dataclass(frozen=True)
class RenderedFigure:
    source: str
    caption: str
    size: Literal["small", "large", "wide"]


def format_label(text: str, width: int) -> str:
    return truncate_middle(escape_control_characters(" ".join(text.split())), width)


def compute_left_margin(labels: list[str]) -> float:
    """The left margin that these tick labels need, in inches."""
    return 0.25 + 0.064 * max(map(len, labels))


def render_figure(
    draw: Callable[[Axes], object],
    caption: str,
    x: str,
    y: str = "",
    size: tuple[float, float] = SMALL,
    left: float = 0.58,
) -> RenderedFigure:
    """Call `draw` on fresh axes. `size` and the `left` margin are in inches."""
    width, height = size
    with _lock, matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        # The reader's fonts draw the text, so a glyph that this font lacks is no loss.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size)
        # Fixed margins: a layout engine would draw everything twice.
        axes = figure.add_axes(
            (left / width, 0.42 / height, 1 - (left + 0.14) / width, 1 - 0.58 / height)
        )
        for axis, text in ((axes.xaxis, x), (axes.yaxis, y)):
            axis.set_major_locator(MaxNLocator(4 if size == SMALL else 6, steps=[1, 2, 5, 10]))
            axis.set_label_text(
                format_label(
                    text,
                    int((12 if size == SMALL else 15) * (width if axis is axes.xaxis else height))
                    + 2,
                )
            )
        draw(axes)
        svg = io.BytesIO()
        figure.savefig(
            svg,
            format="svg",
            dpi=200,
            metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")),
        )
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return RenderedFigure(
        source, caption, "small" if size == SMALL else "large" if width == LARGE[0] else "wide"
    )


def render_time_figure(
    draw: Callable[[Axes], None],
    caption: str,
    curve: CurveSummary,
    y: str,
    size: tuple[float, float] = SMALL,
) -> RenderedFigure:
    """A picture along a curve's time, which may be days since 1970, shown as dates."""

    def draw_with_dates(axes: Axes) -> None:
        draw(axes)
        if curve.calendar:
            mark_dates(axes)

    return render_figure(draw_with_dates, caption, curve.axis, y, size)


def mark_dates(axes: Axes) -> None:
    axes.set_xticks(np.interp([0.15, 0.5, 0.85], [0, 1], axes.get_xlim()))
    axes.xaxis.set_major_formatter(lambda days, _: format_date(days))


def draw_band(
    axes: Axes,
    at: Sequence[float | None],
    estimate: Numbers,
    low: Numbers,
    high: Numbers,
    colour: str = BLUE,
    label: str | None = None,
) -> None:
    x, y, y_low, y_high = np.array([at, estimate, low, high], float)
    axes.fill_between(x, y_low, y_high, color=colour, alpha=0.18, lw=0)
    axes.plot(x, y, color=colour, label=label)
