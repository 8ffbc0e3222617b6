"""A table's raw columns, each converted on first use."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from givenz.arrays import Ints, Mask
from givenz.errors import InputError
from givenz.io.columns import dates, numbers
from givenz.io.columns.codebook import Codebook, build_empty_codebook
from givenz.io.columns.column import (
    Column,
    describe_rows,
    factorize,
    format_cells,
    is_text,
    match_regex,
)
from givenz.io.columns.labels import parse_labels
from givenz.io.columns.missing import collect_markers, mask_markers
from givenz.io.columns.sentinels import resolve_sentinels
from givenz.io.formats.raw import RawTable, map_text_columns
from givenz.io.names import INVALID_MARK, format_names, format_suggestion, match_names
from givenz.io.specs import Coding, TableSpec

# Heuristic: a scale may label only its ends and its middle; a category labels nearly all values.
MIN_LABELLED_SHARE = 0.7
# The type that the caller requires. None infers it from the column.
type TargetType = Literal["labels", "numbers"] | None
PLAIN = Coding()


class Sheet:
    """Columns are converted lazily, so an invalid column raises an error only if it is used.

    cells: each column's raw values, null where missing. rows: the rows' numbers in the file.
    dropped: the number of dropped rows, by reason.
    """

    def __init__(self, raw: RawTable, spec: TableSpec) -> None:
        self.spec, self.metadata, self.rows = spec, raw.metadata, raw.rows
        self.names: Collection[str] = dict.fromkeys(raw.names).keys()
        self.dropped: dict[str, int] = {}
        self._duplicate_names = {name for name, count in Counter(raw.names).items() if count > 1}
        self._cache: dict[tuple[str, TargetType, Coding], Column] = {}
        self._time_columns = self._match_columns(spec.time, spec.order)
        self._key_columns = self._time_columns | self._match_columns(
            spec.weights, *dict(spec.where)
        )
        id_columns, markers = self._match_columns(spec.id, spec.cluster), collect_markers(spec)
        masked = map_text_columns(lambda cells: mask_markers(cells, markers), raw.columns)
        self.cells = dict(zip(raw.names, masked, strict=True))
        for name, cells in zip(raw.names, raw.columns, strict=True) if spec.missing else ():
            if name in id_columns or not is_text(cells):
                self.cells[name] = mask_markers(cells, collect_markers(spec, name in id_columns))

    def find(self, name: str) -> str:
        """Return the file's spelling of a column's name. Raise `InputError` if it is unreadable."""
        matches = match_names(name, self.names)
        if len(matches) > 1:
            raise InputError(f"{self.spec.path}: {name!r} could be any of {format_names(matches)}.")
        if not matches and match_names(name, self.metadata.unsupported_columns):
            cause = "it holds lists, records or raw bytes, which are not read."
            raise self.build_error(name, cause)
        if not matches:
            hint = format_suggestion(name, self.names)
            raise InputError(f"{self.spec.path}: no column {name!r}. {hint}")
        if matches[0] in self._duplicate_names:
            raise self.build_error(matches[0], "two columns have this name. Rename one.")
        if problem := self.metadata.invalid_cause:
            if INVALID_MARK in matches[0]:
                raise self.build_error(
                    matches[0].replace(INVALID_MARK, ""), f"it has a name {problem}"
                )
            if is_text(cells := self.cells[matches[0]]):
                self.validate_rows(matches[0], match_regex(cells, INVALID_MARK), problem)
        return matches[0]

    def get_column(self, name: str, coding: Coding = PLAIN, *, as_labels: bool = False) -> Column:
        """Return a column with its inferred type, or as a category if `as_labels` is set."""
        if as_labels or (self.spec.levels and name in self._match_columns(self.spec.time)):
            return self._get_cached(name, "labels", coding)
        return self._get_cached(name, "numbers" if name in self._time_columns else None, coding)

    def get_valid_column(self, name: str) -> Column | None:
        """Return a column with its inferred type, or None if it cannot be converted."""
        with suppress(InputError):
            return self.get_column(name)
        return None

    def get_numbers(self, name: str, coding: Coding = PLAIN) -> Column:
        """Return a column of numbers or dates."""
        column = self._get_cached(name, "numbers", coding)
        if column.type == "text":
            cause = f"numbers are needed, but it holds {format_names(column.levels, 3)}."
            raise self.build_error(name, cause)
        return column

    def get_ordinal(self, name: str, levels: tuple[str, ...], coding: Coding = PLAIN) -> Column:
        """Return a category with these `levels`, which must include every value."""
        present = ~np.isnan(self._get_cached(name, "labels", coding).values)
        indices = self.match_values(name, levels, coding)
        cause = "which is not among its `levels`. Add it there, or list it under `missing`."
        self.validate_rows(name, present & (indices < 0), cause)
        codebook = self.build_codebook(name, coding)
        labelled = tuple(codebook.get_label(level) or level for level in levels)
        names = labelled if len(set(labelled)) == len(levels) else levels
        return Column("text", np.where(present, indices, np.nan), names)

    def match_values(self, name: str, values: Sequence[str], coding: Coding = PLAIN) -> Ints:
        """Return each cell's index in `values`, which are codes or labels, or -1 if it has none."""
        codebook = self.build_codebook(name, coding)
        return codebook.match_cells(self._apply_coding(name, coding, codebook), values)

    def build_codebook(self, name: str, coding: Coding = PLAIN) -> Codebook:
        """Combine the labels and the order that the file and `coding` give to column `name`."""
        file_labels = self.metadata.value_labels.get(name, {})
        # `labels` sets the order for display, but cannot reorder an ordinal scale.
        has_order = not coding.labels or name in self.metadata.ordinal_columns
        order = self.metadata.categories.get(name, ()) if has_order else ()
        mark = (self.decimal.mark if is_text(self.cells[name]) else None) or "."
        if not (file_labels or coding.labels or order):
            return build_empty_codebook(self.spec.match_case, mark)
        return Codebook(file_labels, coding.labels, order, self.spec.match_case, mark)

    def build_error(self, column: str, cause: str) -> InputError:
        return InputError(f"{self.spec.path}, column {column!r}: {cause}")

    def validate_rows(self, name: str, invalid: Mask, cause: str) -> None:
        """Raise an `InputError` that quotes the first `invalid` cell, if there is one."""
        if invalid.any():
            location = describe_rows(self.cells[name], self.rows, invalid)
            raise self.build_error(name, f"{location}, {cause}")

    def filter_rows(self, keep_mask: Mask, reason: str) -> None:
        """Drop the rows outside `keep_mask`, and count them under `reason`, for the report."""
        if not keep_mask.any():
            raise InputError(f"{self.spec.path}: no row is left to use ({reason}).")
        if not keep_mask.all():
            self.dropped[reason] = int((~keep_mask).sum())
            self.take_rows(np.flatnonzero(keep_mask))

    def take_rows(self, indices: Ints) -> None:
        self.rows = self.rows[indices]
        self.cells = {name: cells.take(indices) for name, cells in self.cells.items()}
        self._cache.clear()

    @cached_property
    def decimal(self) -> numbers.DecimalMark:
        if self.spec.decimal:
            return numbers.DecimalMark(self.spec.decimal, is_stated=True)
        return numbers.infer_decimal_mark(self.cells.values(), self.metadata.separator)

    def _match_columns(self, *names: str | None) -> set[str]:
        return {match for name in names if name for match in match_names(name, self.names)}

    def _get_cached(self, name: str, target: TargetType, coding: Coding) -> Column:
        key = (name, target, coding)
        if key not in self._cache:
            name = self.find(name)
            try:
                self._cache[key] = self._convert(name, target, coding)
            except InputError as error:
                raise self.build_error(name, str(error)) from None
        return self._cache[key]

    def _apply_coding(self, name: str, coding: Coding, codebook: Codebook) -> pa.Array:
        """Return the cells of column `name` after `coding.missing` and `coding.recode`."""
        cells = self.cells[name]
        if coding.missing:
            cells = pc.if_else(codebook.match_cells(cells, coding.missing) >= 0, None, cells)
        if coding.recode:
            cells = mask_markers(
                codebook.recode(cells, coding.recode), collect_markers(self.spec, True)
            )
        return cells

    def _convert(self, name: str, target: TargetType, coding: Coding) -> Column:
        codebook = self.build_codebook(name, coding)
        cells = self._apply_coding(name, coding, codebook)
        observed = factorize(cells)[1] if codebook.labels else []
        labelled_count = sum(codebook.get_label(code) is not None for code in observed)
        is_labelled = labelled_count > MIN_LABELLED_SHARE * len(observed)
        if target == "labels" or (not target and (is_labelled or name in self.metadata.categories)):
            return parse_labels(cells, codebook)
        column = self._infer_column(name, cells, require_numbers=bool(target))
        if column is None:
            return parse_labels(cells, codebook)
        if column.type != "number":
            return column
        if unit := self.metadata.units.get(name):
            column = replace(column, unit=unit)
        is_key = name in self._key_columns
        return resolve_sentinels(
            column, cells, self.rows, codebook, coding.sentinels, self.spec.not_missing, is_key
        )

    def _infer_column(self, name: str, cells: pa.Array, require_numbers: bool) -> Column | None:
        """Convert to numbers or dates, or return None for labels."""
        rows, date_format = self.rows, self.spec.date_format
        if cells.null_count == len(cells):
            return Column("number", np.full(len(cells), np.nan))
        if pa.types.is_temporal(cells.type):
            return dates.convert_temporal(cells)
        is_time = name in self._time_columns
        if is_time and (times := dates.parse_packed_dates(format_cells(cells), rows, date_format)):
            return times
        if not is_text(cells):
            return numbers.convert_numeric(cells, rows)
        if self.decimal.mark == "." and (plain := numbers.parse_plain_numbers(cells)):
            return plain
        distinct = pc.unique(cells).drop_null()
        return (
            dates.parse_clock_times(cells, distinct, rows, require_numbers)
            or dates.parse_dates(cells, distinct, rows, date_format)
            or numbers.parse_numbers(cells, rows, self.decimal, require_numbers)
        )
