"""A two-way table's counts, its odds ratios, and its association along a control."""

import numpy as np

from givenz.arrays import Floats, Ints, center
from givenz.dataset.ordering import compute_dense_ranks
from givenz.dataset.sample import Sample
from givenz.dataset.variables import Category
from givenz.effects.contrasts import Contrasts
from givenz.effects.quantiles import round_quantiles
from givenz.hypothesis_tests.contingency.blocks import get_table_sides, tabulate
from givenz.nuisance.features.coordinates import compute_mid_ranks
from givenz.nuisance.smoother.ridge import Smoother
from givenz.results.description import Band, CrossTable, Effect, Interval

# Heuristic: k windows need k^2 times WINDOW_ROWS rows, and a figure shows at most MAX_WINDOWS.
WINDOW_ROWS, MAX_WINDOWS = 49, 8
# A resource cap on the cells of a table whose association is estimated along a control.
MAX_LOCAL_CELLS = 400


def describe_table(
    sample: Sample, px: Smoother, odds: tuple[Contrasts, Effect, Effect] | None
) -> CrossTable:
    """Return the table with its levels in alphabetical order, whatever the references are.

    odds: for a 2-by-2 table, the logistic fit, and the crude and the adjusted odds ratio.
    """
    sides = get_table_sides(sample)
    rows, columns = (tuple(sorted(side.levels)) for side in sides)
    order = (sorted(range(len(side.levels)), key=side.levels.__getitem__) for side in sides)
    counts = tabulate(*sides, np.zeros(sample.n, np.int64))[0][np.ix_(*order)]
    crude = adjusted = local = None
    name, at, window = _build_windows(sample)
    if odds is not None:
        fit, *effects = odds
        sign = 1 if (fit.family.label == rows[1]) == (fit.terms.reference == columns[0]) else -1
        crude, adjusted = (_to_table_order(effect, sign) for effect in effects)
        local = _estimate_local_log_odds(fit, name, at, window, sign) if len(at) > 1 else None
    elif len(at) > 1 and counts.size <= MAX_LOCAL_CELLS:
        local = Band(name, at, *_estimate_cramers_v(sides, window, px))
    return CrossTable(rows, columns, counts, crude, adjusted, local)


def _to_table_order(effect: Effect, sign: int) -> Interval:
    with np.errstate(divide="ignore"):
        estimate, *limits = (np.array([effect.estimate, effect.low, effect.high]) ** sign).tolist()
    return Interval(estimate, *limits[::sign])


def _estimate_local_log_odds(
    fit: Contrasts, name: str, at: Floats, window: Ints, sign: int
) -> Band | None:
    """Return the log odds ratio in each window that has no zero cell."""
    estimate, masks = fit.estimate, window == np.arange(len(at))[:, None]
    cell = 4 * window + 2 * (fit.terms.values[0] > 0) + (fit.family.values > 0)
    is_full = np.bincount(cell, minlength=4 * len(at)).reshape(-1, 4).all(axis=1)
    if (count := is_full.sum()) < 2:
        return None
    # The other windows share one term, so that their rows do not distort the controls' fit.
    masks = masks if is_full.all() else np.vstack([masks[is_full], masks[~is_full].any(axis=0)])
    local = estimate.model.estimate(masks * center(fit.terms.values), masks * estimate.instruments)
    theta, margin = sign * local.theta[:count], local.sandwich.margins[:count]
    return (
        Band(name, at[is_full], theta, theta - margin, theta + margin)
        if local.fit.converged
        else None
    )


def _build_windows(sample: Sample) -> tuple[str, Floats, Ints]:
    """Return the first numeric control's name, its windows' rounded medians, and row windows."""
    for name, values in sample.z.numbers.items():
        count = int(np.clip(np.sqrt(sample.n / WINDOW_ROWS), 2, MAX_WINDOWS))
        window = compute_dense_ranks((compute_mid_ranks(values) * count).astype(int))
        fractions = np.bincount(window) / sample.n
        return name, round_quantiles(values, tuple(np.cumsum(fractions) - fractions / 2)), window
    return "", np.zeros(0), np.zeros(0, np.int64)


def _estimate_cramers_v(sides: tuple[Category, Category], window: Ints, px: Smoother) -> Floats:
    """Return per window the bias-corrected Cramer's V of the residuals, and rough limits."""
    residuals = [px.residuals(1.0 * (c.codes == np.arange(len(c.levels))[:, None])) for c in sides]
    bands = []
    for mask in window == np.arange(window.max() + 1)[:, None]:
        a, b = (
            values[:, mask] / np.sqrt(np.bincount(side.codes[mask], None, len(values)) + 1)[:, None]
            for values, side in zip(residuals, sides, strict=True)
        )
        norm, noise = np.linalg.norm(a @ b.T), np.sqrt((a**2).sum(axis=0) @ (b**2).sum(axis=0))
        estimate = np.sqrt(max(norm**2 - noise**2, 0))
        bands.append([estimate, estimate - noise, norm + noise])
    return np.asarray(np.clip(np.transpose(bands) / np.sqrt(min(map(len, residuals)) - 1), 0, 1))
