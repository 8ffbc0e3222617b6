"""Conversion of numbers, with decimal marks, thousands separators and percent signs."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from givenz.arrays import Floats, Ints, Mask
from givenz.errors import InputError
from givenz.io.columns.column import (
    CATEGORY_REMEDY,
    SAMPLE_SIZE,
    Column,
    describe_rows,
    format_cells,
    is_present,
    is_text,
    match_regex,
)

# $5, 3 kg or <0.1: a quantity that is not a plain number.
QUANTITY = r"^[<>≤≥~$€£¥(]?\s*[-+]?[$€£¥]?\d[\d.,' ]*\s*(%|[$€£¥)]|[\pL°/²]{1,6})?$"
ZERO_PADDED = r"^0\d+$"
PERCENT = r"\s?%$"
# Heuristic: up to this many quantities, as in 5 mg and 10 mg, may be group labels.
MAX_QUANTITY_LABELS = 12
# Heuristic: the rows below a header that may hold labels or units. Survey tools write one or two.
MAX_LABEL_ROWS = 3
# Resource cap: the cells of a wide table that are searched for its decimal mark.
MAX_SAMPLED_CELLS = 200_000
TO_FLOAT = pc.CastOptions.safe(pa.float64())


@dataclass(frozen=True)
class DecimalMark:
    """A file's decimal mark: stated in the config, proven by cells, or the separator's default."""

    mark: str | None
    is_stated: bool = False
    is_proven: bool = False


def infer_decimal_mark(columns: Collection[pa.Array], separator: str | None) -> DecimalMark:
    """Return the mark that most columns prove. `separator` breaks a tie."""
    row_count = min(SAMPLE_SIZE, max(MAX_SAMPLED_CELLS // len(columns), MAX_LABEL_ROWS + 2))
    samples = [format_cells(cells.slice(0, row_count)) for cells in columns]
    default = {",": ".", None: ".", ";": ","}.get(separator)
    pooled = pa.concat_arrays(samples)
    if len(marks := find_proven_marks(pooled)) == 2:
        votes = Counter(mark for sample in samples for mark in find_proven_marks(sample))
        marks = {mark for mark in votes if votes[mark] == max(votes.values())}
    if marks:
        return DecimalMark(marks.pop() if len(marks) == 1 else default, is_proven=True)
    has_commas = match_regex(pooled, r"^[-+]?\d+,\d+$").any()
    return DecimalMark("." if default == "." and not has_commas else None)


def find_proven_marks(cells: pa.Array) -> set[str]:
    """Return each decimal mark for which some cell is a number only with that mark."""
    point, comma = (match_regex(cells, build_number_pattern(mark)) for mark in ".,")
    return {mark for mark, only in {".": point & ~comma, ",": comma & ~point}.items() if only.any()}


def build_number_pattern(decimal: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_get_group_separators(decimal)}]\d{{3}})+)"
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


def convert_numeric(cells: pa.Array, rows: Ints) -> Column:
    """Convert typed numbers to floats, which must be finite."""
    numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if (infinite := np.isinf(numbers)).any():
        raise InputError(
            f"{describe_rows(cells, rows, infinite)}, which is not a finite number. Correct it, or"
            " list it under `missing`."
        )
    return Column("number", numbers)


def coerce_numbers(cells: pa.Array, mark: str | None) -> Floats:
    """Return the cells as floats, with NaN for each that is not a number with this decimal mark."""
    if pa.types.is_temporal(cells.type):
        return np.full(len(cells), np.nan)
    if mark != "," or not is_text(cells):
        with suppress(pa.ArrowInvalid):
            return np.asarray(cells.cast(pa.float64(), safe=False))
    is_number = match_regex(cells, build_number_pattern(mark or "."))
    return np.asarray(_cast_text(pc.if_else(is_number, cells, None), mark))


def parse_plain_numbers(cells: pa.Array) -> Column | None:
    """Parse finite numbers without separators or zero padding (the fast path), or return None."""
    with suppress(pa.ArrowInvalid):
        if len(cells) > SAMPLE_SIZE:
            cells[:SAMPLE_SIZE].cast(pa.float64())  # A failing cast is slow on a long column.
        numbers = pc.cast(cells, options=TO_FLOAT).to_numpy(zero_copy_only=False)
        if np.count_nonzero(np.isfinite(numbers)) + cells.null_count < len(cells):
            return None
        is_whole = numbers == np.rint(numbers)
        if not is_whole.any() or not match_regex(cells.filter(is_whole), ZERO_PADDED).any():
            return Column("number", numbers)
    return None


def parse_numbers(
    cells: pa.Array, rows: Ints, decimal: DecimalMark, require_numbers: bool
) -> Column | None:
    """Parse numbers, or return None for labels, as zero-padded digits are by default."""
    present = is_present(cells)
    text = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
    is_percent = _is_percent_column(text)
    if is_percent:
        text = pc.replace_substring_regex(text, PERCENT, "")
    distinct = pc.unique(text).drop_null()
    marks = set() if decimal.is_stated else find_proven_marks(distinct)
    mark = marks.pop() if len(marks) == 1 else decimal.mark
    numeric = match_regex(text, build_number_pattern(mark or "."))
    if not numeric[present].all():
        _validate_labels(cells, rows, present & ~numeric)
        return None
    is_code = match_regex(distinct, ZERO_PADDED).any() and match_regex(distinct, r"^\d+$").all()
    if is_code and not require_numbers:
        return None
    if mark is None and (ambiguous := match_regex(text, r"[.,]")).any():
        raise InputError(
            f"{describe_rows(cells, rows, ambiguous)}, where the mark may be a decimal or"
            ' separate thousands. Set `decimal` to "." or ",".'
        )
    if decimal.is_proven and mark != decimal.mark and not require_numbers:
        raise InputError(
            f"{describe_rows(cells, rows, match_regex(text, f'[{mark}]'))}, but other columns have"
            " another decimal mark. Declare the column under `variables`: with `kind: category` if"
            " these are codes, or with `kind: scalar` if they are numbers."
        )
    return replace(convert_numeric(_cast_text(text, mark), rows), unit="%" if is_percent else None)


def _cast_text(text: pa.Array, mark: str | None) -> pa.Array:
    digits = pc.replace_substring_regex(text, f"[{_get_group_separators(mark or '.')}]", "")
    return pc.replace_substring(digits, ",", ".").cast(pa.float64())


def _get_group_separators(decimal: str) -> str:
    return " '\u2019" + ("," if decimal == "." else ".")


def _is_percent_column(cells: pa.Array) -> bool:
    """Return whether all numbers but 0 have a percent sign. A bare 0.5 could mean 50%."""
    bare = match_regex(cells, r"^[-+]?[\d.,]+$") & match_regex(cells, "[1-9]")
    return bool(match_regex(cells, rf"\d{PERCENT}").any() and not bare.any())


def _validate_labels(cells: pa.Array, rows: Ints, non_numeric: Mask) -> None:
    """Raise `InputError` if a column with `non_numeric` cells holds quantities, not labels."""
    labels = pc.unique(cells.filter(pa.array(non_numeric)))
    numbers = pc.count_distinct(cells).as_py() - len(labels)
    is_numeric = numbers > len(labels) or non_numeric.sum() < pc.count(cells).as_py() / 2
    quantities = len(labels) > MAX_QUANTITY_LABELS and match_regex(labels, QUANTITY).mean() > 0.9
    if not (is_numeric or quantities):
        return
    cause = (
        f"{describe_rows(cells, rows, non_numeric)}, which is not a number. Correct it, list it"
        f" under `missing`, give it a value with `recode`, {CATEGORY_REMEDY}."
    )
    if len(find_proven_marks(cells)) == 2:
        cause += " The column has two decimal marks; in a workbook, `decimal` gives that of text."
    if non_numeric[0] and not non_numeric[MAX_LABEL_ROWS:].any():
        cause += " If that row holds labels or units, set the table's `first_data_row`."
    raise InputError(cause)
