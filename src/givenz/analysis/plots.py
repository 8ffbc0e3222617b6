"""The numbers behind a hypothesis' figures, aggregated so that no single row shows."""

import numpy as np

from givenz.analysis.binning import compute_level_means, compute_trend
from givenz.analysis.rounding import compute_std, is_dominated
from givenz.analysis.suppression import SmallCellSuppressor
from givenz.arrays import Floats
from givenz.results.base import MIN_CELL_SIZE
from givenz.results.description import Band, Description
from givenz.results.hypotheses import MethodResult
from givenz.results.plots import Histogram, Plots


def build_plots(
    row: MethodResult, null: Histogram, description: Description, suppressor: SmallCellSuppressor
) -> Plots:
    sample, show_rows = suppressor.sample, suppressor.show_rows
    y, x = description.response.adjusted, description.predictor.adjusted
    clusters = None if sample.design.clusters is None else sample.design.clusters[: len(y)]
    # The visit schedules are controls too, but are plotted only if the user named no other.
    names = [name for name in description.controls if name not in description.schedules]
    controls = {name: description.controls[name] for name in names or description.schedules[:1]}
    local = description.table.local if description.table else None
    if local and not show_rows:
        # Under clusters, five neighbours may be one subject's rows.
        local = _move_off_rows(local, sample.z.numbers[local.axis]) if clusters is None else None
    return Plots.model_validate(
        {
            "view": row.deciding_view,
            "null": null,
            "effect": suppressor.filter_figure(description.figure),
            "by_predictor": compute_trend("predictor", x, y, clusters),
            "by_control": [
                compute_level_means(name, category, y, clusters)
                if (category := sample.z.categories.get(name))
                else compute_trend(name, values, y, clusters)
                for name, values in controls.items()
                if show_rows
                or name in sample.z.categories
                or not is_dominated(values, compute_std(values))
            ],
            "adjusted": {"response": y, "predictor": x} if show_rows else {},
            "controls": controls if show_rows else {},
            "along_time": description.along_time,
            "local": local,
        }
    )


def _move_off_rows(band: Band, control: Floats) -> Band | None:
    """Move each point, which is one row's value of `control`, to the mean of the five nearest.

    A point is dropped if fewer than five rows lie closer to it than to another.
    """
    nearest = np.searchsorted((band.at[1:] + band.at[:-1]) / 2, control)
    keep = np.bincount(nearest, minlength=len(band.at)) >= MIN_CELL_SIZE
    if keep.sum() < 2:
        return None
    at = [
        control[np.argpartition(abs(control - point), MIN_CELL_SIZE)[:MIN_CELL_SIZE]].mean()
        for point in band.at[keep]
    ]
    return Band(band.axis, np.array(at), band.estimate[keep], band.low[keep], band.high[keep])
