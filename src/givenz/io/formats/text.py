"""Delimited text: CSV and TSV."""

import codecs
import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import webencodings

from givenz.arrays import Ints
from givenz.errors import InputError
from givenz.io.formats.header import HEADER_SEARCH_ROWS, has_row_names, locate_header
from givenz.io.formats.raw import Metadata, RawTable
from givenz.io.names import ENCODING_REMEDY, INVALID_MARK
from givenz.io.specs import TableSpec

SEPARATORS = {",": ",", ";": ";", "|": "|", "tab": "\t", "space": " "}
# Resource caps: what is searched for the header and the separator, and the longest row.
HEADER_SEARCH_CHARACTERS, SNIFFED_LINES, BLOCK_BYTES = 4_000_000, 25, 1 << 26
NUMBER_OR_ID = re.compile(r"\S*\d\S*")
UNDECODABLE = f"\ufffd{INVALID_MARK}"
OPEN_QUOTE = 'opens a quote (") that takes in the rows below it. Remove the quote, or close it.'

codecs.register_error("givenz.mark", lambda error: (UNDECODABLE, getattr(error, "end", 0)))


def read_text(content: bytes, spec: TableSpec, suffix: str) -> RawTable:
    """Split delimited text into columns of text."""
    # With a wrong separator, a whole line of a wide table is one field.
    csv.field_size_limit(max(csv.field_size_limit(), HEADER_SEARCH_CHARACTERS))
    text, encoding = _decode(content, spec.encoding or "utf-8")
    row_count = HEADER_SEARCH_ROWS + (spec.header_row or 0)
    lines = list(islice(io.StringIO(text[:HEADER_SEARCH_CHARACTERS], newline=None), 4 * row_count))
    if len(lines) > 2 and len(text) > HEADER_SEARCH_CHARACTERS and not lines[-1].endswith("\n"):
        lines.pop()  # The last line is truncated.
    table_lines = lines[max((spec.header_row or 0) - 1, 0) :] or lines
    separator = SEPARATORS.get(spec.separator or "") or _detect_separator(table_lines, suffix)
    top = list(islice(csv.reader(lines, delimiter=separator), row_count))
    if max(map(len, top), default=0) < 2:
        raise InputError('found only one column. Set `separator` to ",", ";", "|", tab or space.')
    header, start = locate_header(top, spec)
    names = ["", *top[header]] if has_row_names(top, header) else top[header]
    # Some exports end each row of data, but not the header, with a separator.
    lengths = Counter(len(row) for row in top[start:] if not "".join(row[len(names) :]))
    if lengths:
        names += [""] * (lengths.most_common(1)[0][0] - len(names))

    ending = "" if text.endswith(("\n", "\r")) else "\n"
    table, invalid_rows = _parse_rows(text + ending, separator, len(names))
    for row in invalid_rows:
        if row.number > start and row.text.strip(f" \t\x1a{separator}"):
            if row.text.count('"') % 2 and len(row.text.splitlines()) > 1:
                raise InputError(f"row {row.number} {OPEN_QUOTE}")
            raise InputError(
                f"row {row.number} has {row.actual_columns} fields, but the header (row"
                f" {header + 1}) has {len(names)}. Correct that row, or set `separator`,"
                " `header_row` or `first_data_row`."
            )
    total = table.num_rows + len(invalid_rows)
    rows = np.delete(np.arange(total), [row.number - 1 for row in invalid_rows]) + 1
    # With a row for each line, no cell holds a line break.
    is_plain = '"' not in text or total == max(text.count("\n"), text.count("\r")) + len(ending)
    offset = int(np.searchsorted(rows, start + 1))
    table, rows = table.slice(offset), rows[offset:]
    if not is_plain:
        _validate_quotes(table, rows, separator)
    cause = f"which is not {encoding} text. {ENCODING_REMEDY}" if UNDECODABLE in text else None
    metadata = Metadata(separator, encoding, invalid_cause=cause)
    return RawTable.from_columns(names, table.columns, rows, metadata)


def _decode(content: bytes, name: str) -> tuple[str, str]:
    """Return the text and its encoding: that of the byte-order mark, or else `name`.

    Bytes that are invalid in it become UNDECODABLE, and are an error only in a used column.
    The encoding is not detected, since a table has too few words to identify a code page.
    """
    stated = webencodings.Encoding(name, codecs.lookup(name))
    text, encoding = webencodings.decode(content, stated, errors="givenz.mark")
    return text.replace("\0", ""), encoding.name


def _detect_separator(lines: list[str], suffix: str) -> str:
    lines = [line for line in lines if line.strip()]
    top = ([line for line in lines if not line.startswith("#")] or lines)[:SNIFFED_LINES]
    # Fields hold commas far more often than tabs.
    if suffix != ".csv" and sum("\t" in line for line in top) > len(top) / 2:
        return "\t"

    def count_consistent_rows(separator: str) -> int:
        widths = Counter(len(row) for row in csv.reader(top, delimiter=separator) if len(row) > 1)
        return max(widths.values(), default=0)

    # The comma loses a tie, since it is also a decimal mark. csv.Sniffer prefers it, and fails on
    # title rows.
    return max("\t;|,", key=count_consistent_rows)


def _parse_rows(
    text: str, separator: str, width: int
) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
    """Return the rows that have `width` fields, and the invalid rows."""
    invalid_rows = []

    def skip_row(row: pyarrow.csv.InvalidRow) -> str:
        invalid_rows.append(row)
        return "skip"

    keys = [str(i) for i in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode()),
        # With threads, invalid rows are reported without their numbers.
        pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=skip_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
    )
    return table, invalid_rows


def _validate_quotes(table: pa.Table, rows: Ints, separator: str) -> None:
    """Raise `InputError` if an unbalanced quote has merged several rows into one cell."""
    is_multiline = np.zeros(len(rows), bool)
    for column in table.columns:
        if pc.any(has_break := pc.match_substring_regex(column, r"[\r\n]")).as_py():
            is_wide = pc.count_substring(column, separator).to_numpy() >= table.num_columns - 1
            is_multiline |= has_break.to_numpy() & is_wide
    for number, record in zip(
        rows[is_multiline], table.filter(is_multiline).to_pylist(), strict=True
    ):
        # Other cells' separators are within quotes of their own.
        cells = [
            c if re.search(r"[\r\n]", c) else c.replace(separator, "") for c in record.values()
        ]
        lines = [line.split(separator) for line in separator.join(cells).splitlines() if line]
        if _is_row_sequence(lines, table.num_columns):
            raise InputError(f"row {number} {OPEN_QUOTE}")


def _is_row_sequence(lines: list[list[str]], width: int) -> bool:
    """Return whether `lines` are rows, with `width` fields and numbers at the same indices."""

    def find_numeric_fields(fields: list[str]) -> set[int]:
        return {i for i, field in enumerate(fields) if NUMBER_OR_ID.fullmatch(field.strip())}

    first, *later = lines
    numeric_fields = find_numeric_fields(first)
    full = [find_numeric_fields(line) for line in later if len(line) >= width]
    similar_count = sum(not numeric_fields or bool(numeric_fields & fields) for fields in full)
    return len(first) >= width and similar_count > len(later) / 2
