"""Detection of the header row and of the first data row."""

import re
from collections import Counter
from itertools import chain, compress

from givenz.errors import InputError
from givenz.io.specs import TableSpec

# Resource cap: the rows that are searched for the header.
HEADER_SEARCH_ROWS = 60
NUMBER = re.compile(r"[-+]?[\d.,]+")


def locate_header(top: list[list[str]], spec: TableSpec) -> tuple[int, int]:
    """Return the zero-based indices of the header and of the first data row.

    `top` holds the first rows of the file.
    """
    filled = [set(compress(range(len(row)), map(str.strip, row))) for row in top]
    header = _detect_header(top, filled) if spec.header_row is None else spec.header_row - 1
    if spec.header_row is spec.first_data_row is None and top[header][0].startswith("#"):
        header = _skip_comments(top, header)
    if not (0 <= header < len(top) and filled[header]):
        raise InputError(f"`header_row` is {header + 1}, but no names were found in that row.")
    start = header + 1 if spec.first_data_row is None else spec.first_data_row - 1
    if start <= header:
        raise InputError(f"`first_data_row` is {start + 1}, but the header is row {header + 1}.")
    return header, start


def has_row_names(top: list[list[str]], header: int) -> bool:
    """Return whether each row below `header` has one more field, which is a row number."""
    below = [row for row in top[header + 1 :] if row]
    return (
        len({row[0] for row in below}) == len(below) > 0
        and all(len(row) == len(top[header]) + 1 and row[0].isdigit() for row in below)
        and any(row[-1].strip() for row in below)
    )


def _skip_comments(top: list[list[str]], header: int) -> int:
    """Return the index of the row of names below a block of "#" comments, or else `header`.

    A header may itself start with "#". The first row below it then has numbers, or values that
    recur in their columns.
    """
    for index, row in enumerate(top[header:], header):
        if "".join(row).strip() and not row[0].startswith("#"):
            cells = {(column, cell) for column, cell in enumerate(row) if cell.strip()}
            recurs = any(cells.intersection(enumerate(later)) for later in top[index + 1 :])
            return header if recurs or any(map(NUMBER.fullmatch, row)) else index
    return header


def _detect_header(top: list[list[str]], filled: list[set[int]]) -> int:
    """Return the index of the first row that names all or nearly all of the columns in use."""
    counts = Counter(chain.from_iterable(filled))
    threshold = min(3, max(counts.values(), default=0) / 2)
    used = {i for i, count in counts.items() if count > threshold}
    for index, row in enumerate(filled):
        # R and pandas leave the first column unnamed; R's write.table also omits its separator.
        is_complete = used - {min(used, default=0)} <= row or len(row) >= max(3, 0.75 * len(used))
        if row and (is_complete or (len(row) > 1 and has_row_names(top, index))):
            return index
    raise InputError("no row of column names was found. Set `header_row` to its number.")
