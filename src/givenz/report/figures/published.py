"""The figures of the methods as published."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from givenz.report.figures.drawing import (
    INK,
    ORANGE,
    RenderedFigure,
    format_label,
    render_figure,
)
from givenz.report.wording import format_number
from givenz.results.base import Numbers
from givenz.results.published import (
    BandwidthSearch,
    Divergence,
    KernelTest,
    PublishedResult,
    SingleIndex,
)

MAX_NAMED_CELLS = 6


def draw_published_figures(rows: list[PublishedResult]) -> list[RenderedFigure]:
    return [figure for row in rows for figure in _draw_method(row)]


def _draw_method(row: PublishedResult) -> Iterator[RenderedFigure]:
    if isinstance(row, Divergence) and row.search:
        yield _draw_gcv(row.search)
    elif isinstance(row, SingleIndex) and len(row.at) > 1:
        if row.links:
            caption = "The link functions: each cell's probability along the index."
            yield _draw_cell_probabilities(row.at, row.links, row.test.cells, "index", caption, "-")
        # With one covariate, the pointwise statistic is that of the kernel method.
        if row.assumption:
            yield _draw_pointwise_statistic(row.test, "-")
    elif isinstance(row, KernelTest) and len(row.at) > 1:
        style, axis = "-" if len(row.covariates) == 1 else ".", row.covariates[0]
        if row.probabilities:
            caption = f"Each cell's probability along {axis}, by the kernel method."
            yield _draw_cell_probabilities(
                row.at, row.probabilities, row.cells, axis, caption, style
            )
        yield _draw_pointwise_statistic(row, style)


def _draw_gcv(search: BandwidthSearch) -> RenderedFigure:
    def draw(axes: Axes) -> None:
        candidates = np.log10(search.candidates)
        axes.plot(candidates, np.array(search.gcv, float))
        axes.axvline(np.log10(search.bandwidth), color=ORANGE)
        marks = np.linspace(candidates[0], candidates[-1], 3)
        axes.set_xticks(marks, [format_number(10**mark) for mark in marks])

    at_end = search.bandwidth in (search.candidates[0], search.candidates[-1])
    caption = (
        f"Generalised cross-validation chose the bandwidth {format_number(search.bandwidth)} for"
        f" pMDAD as published{', an end of the range searched' if at_end else ''}."
    )
    return render_figure(draw, caption, "bandwidth (log scale)", "GCV")


def _draw_cell_probabilities(
    at: list[float],
    probabilities: list[Numbers],
    cells: list[str],
    axis: str,
    caption: str,
    style: str,
) -> RenderedFigure:
    def draw(axes: Axes) -> None:
        lines = axes.plot(at, np.array(probabilities, float), style, markersize=2)
        if len(cells) <= MAX_NAMED_CELLS:
            axes.set_ylim(0, axes.get_ylim()[1] * (1.1 + 0.07 * len(cells)))
            axes.set_yticks([tick for tick in axes.get_yticks()[:-1] if tick <= 1])
            labels = [format_label(cell, 14) for cell in cells]
            axes.legend(lines, labels, ncols=2, loc="upper center", handlelength=1, borderpad=0)

    return render_figure(draw, caption, axis, "probability")


def _draw_pointwise_statistic(test: KernelTest, style: str) -> RenderedFigure:
    def draw(axes: Axes) -> None:
        axes.plot(test.at, np.array(test.pointwise, float), style, markersize=2)
        axes.axhline(test.degrees_of_freedom, color=INK, linestyle=":", linewidth=0.8)

    axis = test.covariates[0]
    caption = f"The pointwise V\u00b2 along {axis}. Without a link it averages the dotted line."
    return render_figure(draw, caption, axis, "V\u00b2(x)")
