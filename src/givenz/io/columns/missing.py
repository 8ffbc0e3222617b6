"""Missing-value markers."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from givenz.io.columns.column import format_cells, is_text
from givenz.io.specs import TableSpec

MARKERS = {"", ".", "NA", "N/A", "n/a", "#N/A", "#NA", "NaN", "nan", "NULL", "null", "<NA>"}
# A spreadsheet's error cells, as text files keep them. SPSS writes #NULL! for a missing value.
MARKERS |= {"#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
MAX_DECIMALS = 8


def collect_markers(spec: TableSpec, for_ids: bool = False) -> set[str]:
    """Return a table's missing markers. Digits do not apply to ids: there may be a subject 9."""
    markers = (MARKERS | set(spec.missing)) - set(spec.not_missing) | {""}
    return {marker for marker in markers if not (for_ids and marker.isdecimal())}


def mask_markers(cells: pa.Array, markers: Collection[str]) -> pa.Array:
    """Replace the cells that equal one of `markers` by null."""
    if not (is_text(cells) or pa.types.is_temporal(cells.type)):
        numbers = []
        for marker in set(markers) - MARKERS:
            with suppress(ValueError):
                numbers.append(float(marker.replace(",", ".")))
        return pc.if_else(np.isin(cells.cast(pa.float64(), safe=False), numbers), None, cells)
    # A code such as -999 may have been saved as -999.00.
    codes = [code for code in markers if code.lstrip("-").isdecimal()]
    zeros = [f"{mark}{'0' * k}" for mark in ".," for k in range(1, MAX_DECIMALS + 1)]
    forms = {*markers, *(code + ending for code in codes for ending in zeros)}
    is_marker = pc.is_in(format_cells(cells), pa.array(sorted(forms), pa.string()))
    return pc.if_else(is_marker, None, cells)
