"""The study's results as Markdown tables, as the manual shows them."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from givenz.study.presentation import get_method_title, get_suite_title, is_high

# The results' columns that are shown: their headings and formats.
MEASURES = {
    "rejected_5": ("rejected", ".3f"),
    "coverage": ("coverage", ".3f"),
    "width": ("width", ".2f"),
    "median_angle": ("median angle", ".1f"),
    "tail": ("share of p ≤ 0.001", ".4f"),
    "after_holm": ("after Holm's rule", ".3f"),
}
INTERVALS = ("coverage", "odds_ratio", "share")
# A longer table of single figures is set in three blocks, side by side.
MAX_UNFOLDED_ROWS = 9


def format_tables(results: pd.DataFrame) -> str:
    blocks = []
    for suite, cells in results.groupby("suite", sort=False):
        blocks.append(f"## {get_suite_title(str(suite))}")
        for part in _split_suite(cells):
            blocks += [_format_caption(part), _format_table(part)]
    return "\n\n".join(blocks) + "\n"


def _split_suite(cells: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Split a suite into tables: by size if it has variants, or else into nulls and effects."""
    if not cells["variant"].any():
        yield from (part for _, part in cells.groupby("null", sort=False))
    elif _has_several_sizes(cells):
        yield from (part for _, part in cells.groupby("n"))
    else:
        yield cells


def _has_several_sizes(cells: pd.DataFrame) -> bool:
    return bool(cells.groupby("scenario")["n"].nunique().max() > 1)


def _format_caption(cells: pd.DataFrame) -> str:
    methods = cells.groupby("method", sort=False)["runs"]
    runs = [" or ".join(f"{r:,}" for r in each.unique()) for _, each in methods]
    facts = [f"Seed {cells['seed'].iloc[0]}"]
    if cells["n"].nunique() == 1:
        facts.append(f"n = {cells['n'].iloc[0]:,}")
    if len(runs) > 1:
        facts.append(" / ".join(get_method_title(m).lower() for m in cells["method"].unique()))
    facts.append(f"{runs[0] if len(set(runs)) == 1 else ' / '.join(runs)} runs a cell")
    return "; ".join(facts) + "."


def _format_table(cells: pd.DataFrame) -> str:
    """Format a table with one row per scenario, and all methods' rates in one cell."""
    has_variants, has_sizes = cells["variant"].any(), cells["n"].nunique() > 1
    by_size = _has_several_sizes(cells) and not has_variants
    rows, columns = [], []
    for name, variant, n in cells[["scenario", "variant", "n"]].fillna("").to_numpy():
        stem = name.removesuffix(f"_{variant}")
        rows.append(f"`{stem}`" + (f", n = {n:,}" if has_sizes and not by_size else ""))
        columns.append(f"n = {n:,}" if by_size else variant or ("null" if has_variants else ""))
    cells = cells.assign(row=rows, column=columns, high=is_high(cells))
    hidden = "rejected_5" if cells["suite"].iloc[0] in INTERVALS else None
    measures = [m for m in MEASURES if m != hidden and cells[m].notna().any()]
    figures = {}
    for measure in measures:
        for column, some in cells.dropna(subset=measure).groupby("column", sort=False):
            heading = MEASURES[measure][0] if len(measures) > 1 or not column else ""
            figures[" ".join(filter(None, [str(column), heading]))] = _format_measure(some, measure)
    names = list(dict.fromkeys(rows))
    table = pd.DataFrame(figures).reindex([*names, "mean"] if len(names) > 2 else names)
    corner = "scenario" if has_variants or hidden else "null" if cells["null"].all() else "effect"
    body = table.fillna("").reset_index().to_numpy().tolist()
    return _format_grid([corner, *table.columns], body)


def _format_measure(cells: pd.DataFrame, measure: str) -> dict[str, str]:
    """Format `measure` for each row, and for the mean of each method."""
    style = MEASURES[measure][1]
    marks = np.where(cells["high"] & (measure == "rejected_5"), "**", "")
    texts = [f"{mark}{v:{style}}{mark}" for v, mark in zip(cells[measure], marks, strict=True)]
    rows = cells.assign(text=texts).groupby("row")["text"]
    means = cells.groupby("method", sort=False)[measure].mean()
    figures = {str(row): " / ".join(each) for row, each in rows}
    return figures | {"mean": " / ".join(f"{mean:{style}}" for mean in means)}


def _format_grid(header: list[str], rows: list[list[str]]) -> str:
    if len(header) == 2 and len(rows) > MAX_UNFOLDED_ROWS and "/" not in rows[0][1]:
        height = -(-len(rows) // 3)
        rows = rows + [["", ""]] * (3 * height - len(rows))
        header, rows = header * 3, [list(chain(*rows[i::height])) for i in range(height)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
