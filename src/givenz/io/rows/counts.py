"""Frequency tables."""

import numpy as np
import pandas as pd

from givenz.dataset.limits import MAX_ROWS
from givenz.io.columns.column import factorize
from givenz.io.columns.sheet import Sheet
from givenz.io.rows.ids import find_id_columns

WEIGHTS_REMEDY = "If these are sampling weights, name the column as `weights`, not as `count`."
# Heuristic: a frequency table lists each combination once, except for a few merged labels.
MAX_DUPLICATE_SHARE = 0.1


def expand_counts(sheet: Sheet, name: str) -> None:
    """Repeat each row by its count in column `name`."""
    column = sheet.get_numbers(name)
    counts = column.values
    invalid = ~((counts >= 0) & (counts % 1 == 0)) | (column.type == "date")
    sheet.validate_rows(name, invalid, f"which is no whole count. {WEIGHTS_REMEDY}")
    skipped = {name, *find_id_columns(sheet), *sheet.metadata.index_columns}
    others = pd.DataFrame({k: factorize(c)[0] for k, c in sheet.cells.items() if k not in skipped})
    repeats = int(others.duplicated().sum())
    if repeats > MAX_DUPLICATE_SHARE * len(counts) and not sheet.spec.independent_rows:
        raise sheet.build_error(
            name,
            f"{repeats:,} of {len(counts):,} rows repeat an earlier one in all else, which a table"
            f" of frequencies does not do. {WEIGHTS_REMEDY} If each row does stand for that many"
            " subjects, set `independent_rows: true`.",
        )
    if not 0 < counts.sum() <= MAX_ROWS:
        raise sheet.build_error(
            name, f"the counts must add up to between 1 and {MAX_ROWS:,}. {WEIGHTS_REMEDY}"
        )
    sheet.take_rows(np.repeat(np.arange(len(counts)), counts.astype(int)))
