"""A user's table: its columns, its subjects and the times of their visits."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from givenz.arrays import Data, Floats, Ints
from givenz.errors import InputError
from givenz.io.columns.column import is_present
from givenz.io.columns.sheet import Sheet
from givenz.io.formats.arrow import read_frame
from givenz.io.formats.raw import RawTable
from givenz.io.formats.reader import read_file
from givenz.io.rows import ids, non_data, totals
from givenz.io.rows.counts import expand_counts
from givenz.io.rows.groups import encode_groups, is_varying_within
from givenz.io.rows.where import apply_where
from givenz.io.specs import DesignKey, TableSpec
from givenz.io.storage import hash_table_bytes

# Heuristic: with fewer groups, a real effect can pass for dependence within them.
MIN_GROUPS = 10
# Heuristic: with fewer repeats than this, a column is a measurement with a few chance ties.
MIN_REPEATED_SHARE = 0.05
# Heuristic: a mostly missing column, such as a cause of death, is an outcome and not a cluster.
MIN_OBSERVED_SHARE = 0.5


@dataclass(frozen=True)
class DependenceCandidates:
    """Possible sources of dependence between subjects. Each array has an entry per subject.

    groups: by column, codes from 0. A subject with no value has a code of its own.
    dates: by column, days since 1970, or NaN.
    position: the subject's rank in the file, unless the file only counts its subjects.
    """

    groups: dict[str, Ints]
    dates: dict[str, Floats]
    position: Ints | None


class Table(Sheet):
    """A sheet without its non-data rows, with each row assigned to a subject.

    id, time, count, cluster, sampling_strata, order, weights: those columns, as in the file.
    subjects: the sorted ids, or the row positions if the table has no id.
    subject_of_row: each row's position in `subjects`.
    times: each row's time; NaN in a row that holds a subject's own values.
    encoding: that of the file's text, if the format has one.
    """

    def __init__(self, raw: RawTable, spec: TableSpec) -> None:
        super().__init__(raw, spec)
        self.encoding = self.metadata.encoding
        self.id, self.time, self.count, self.cluster, self.order, self.weights = (
            None if name is None else self.find(name)
            for name in (spec.id, spec.time, spec.count, spec.cluster, spec.order, spec.weights)
        )
        self.sampling_strata = spec.sampling_strata and self.find(spec.sampling_strata)
        if self.id == self.cluster and self.time is None:
            self.id = None  # It is not unique per row, so it cannot be a join key.
        self._validate_file_weights()
        self._select_data_rows()
        self._validate_unique_subjects()
        self.subject_of_row, self.subjects = self._index_subjects()
        self.times = None if self.time is None else self._read_times(self.time)

    @property
    def design(self) -> dict[DesignKey, str]:
        """The columns of the sampling design, by key."""
        named: dict[DesignKey, str | None] = {
            "cluster": self.cluster,
            "sampling_strata": self.sampling_strata,
            "order": self.order,
            "weights": self.weights,
        }
        return {key: name for key, name in named.items() if name}

    @cached_property
    def keys(self) -> set[str | None]:
        """The id, time, index and design columns, which a pattern skips."""
        undeclared = (
            name for name in ids.find_id_columns(self) if not ids.find_first_duplicate(self, name)
        )
        declared = (self.id, self.time, self.count, *self.design.values())
        return {*declared, *undeclared, *self.metadata.index_columns}

    @property
    def identifiers(self) -> set[str | None]:
        """The columns whose values may name a subject or a cluster."""
        return {self.id, self.cluster, *ids.find_id_columns(self)}

    def find_dependence_candidates(self, used: Collection[str]) -> DependenceCandidates:
        """Search the columns that are neither `used` nor part of the design.

        A date counts even if it is used, since detrending leaves autocorrelation.
        """
        declared = (self.id, self.time, self.count, *self.design.values())
        names = [name for name in self.names if name not in declared]
        groups = {
            name: codes
            for name in names
            if name not in used and (codes := self.find_groups(name)) is not None
        }
        dates = {
            name: self.reduce_to_subjects(column.values)
            for name in names
            if (column := self.get_valid_column(name)) and column.type == "date"
        }
        first_rows = np.unique(self.subject_of_row, return_index=True)[1]
        position = None if self.count else np.argsort(np.argsort(first_rows))
        return DependenceCandidates(groups, dates, position)

    def find_groups(self, name: str) -> Ints | None:
        """Return each subject's group, if column `name` has enough groups to be a cluster."""
        codes = encode_groups(self.cells[name])
        if self.time and is_varying_within(codes, self.subject_of_row):
            return None
        codes = self.reduce_to_subjects(codes)
        known = ~np.isnan(codes)
        count = len(np.unique(codes[known]))
        if count < MIN_GROUPS or known.sum() - count < MIN_REPEATED_SHARE * len(codes):
            return None
        if known.mean() < MIN_OBSERVED_SHARE:
            return None
        return np.where(known, codes, count + np.cumsum(~known) - 1).astype(np.int64)

    def reduce_to_subjects(self, values: Floats, *, last: bool = False) -> Floats:
        """Return each subject's first or last value. Rows without a time are the fallback."""
        if self.times is None:
            result = np.empty(len(self.subjects))
            result[self.subject_of_row] = values
            return result
        times = np.nan_to_num(self.times, nan=-np.inf if last else np.inf)
        order = np.argsort(times, kind="stable")
        by_subject = pd.Series(values[order]).groupby(self.subject_of_row[order])
        return np.asarray(by_subject.last() if last else by_subject.first(), float)

    def _validate_file_weights(self) -> None:
        """A file's weight variable may hold frequencies or sampling weights, so the config says."""
        name = self.metadata.weight_column
        if name and not (self.count or self.weights or self.spec.ignore_file_weights):
            raise self.build_error(
                name,
                f"the file is weighted by it. Set `count: {name}` if each row stands for that many"
                f" subjects, `weights: {name}` if these are sampling weights, or"
                " `ignore_file_weights: true`.",
            )

    def _select_data_rows(self) -> None:
        non_data.drop_header_copies(self)
        non_data.validate_first_rows(self)
        totals.drop_totals(self)
        for name in filter(None, (self.id, self.cluster)):
            self.cells[name] = ids.normalize_ids(self.cells[name])
            ids.validate_ids(self, name)
        if self.count is not None:
            expand_counts(self, self.count)
        apply_where(self, self.id, self.time)
        if self.id is not None:
            has_id = is_present(self.cells[self.id])
            if self.time is not None and has_id.mean() <= 0.5:
                share = f"{(~has_id).sum():,} of {len(has_id):,} rows"
                raise self.build_error(self.id, f"{share} have no id. Each visit needs one.")
            self.filter_rows(has_id, f"no {self.id}")
        if self.time is not None:
            self._select_timed_rows(self.time)

    def _select_timed_rows(self, name: str) -> None:
        """Drop rows without a time, unless they fill a column that no visit fills."""
        timed = is_present(self.cells[name])
        keep_mask = timed.copy()
        for cells in self.cells.values() if timed.any() and not timed.all() else ():
            if not (has_value := is_present(cells))[timed].any():
                keep_mask |= has_value
        self.filter_rows(keep_mask, f"no {name}")

    def _index_subjects(self) -> tuple[Ints, pd.Index[str] | pd.RangeIndex]:
        if self.id is None:
            return np.arange(len(self.rows)), pd.RangeIndex(len(self.rows))
        codes, subjects = pd.factorize(self.cells[self.id].to_pandas(), sort=True)
        return codes.astype(np.int64), pd.Index(subjects, dtype=str)

    def _validate_unique_subjects(self) -> None:
        """Reject repeated subjects, whose dependent rows would inflate the type I error."""
        if not self.spec.independent_rows:
            ids.validate_single_imputation(self)
        if self.time is not None or (self.id is None and self.spec.independent_rows):
            return
        for name in [self.id] if self.id else ids.find_id_columns(self):
            if not (repeat := ids.find_first_duplicate(self, name)):
                continue
            if self.id is None and self.cluster is not None:
                clusters, subjects = (encode_groups(self.cells[n]) for n in (self.cluster, name))
                if not is_varying_within(clusters, subjects):
                    continue
            cause = (
                f"an id repeats ({repeat}), but rows must be independent. To test the rows, name"
                " this column as the table's `cluster`. To test each subject's curve, set `id`"
                " and `time`. Or keep one row per subject."
            )
            if self.id is None:
                cause += " If it is no id, set `independent_rows: true`."
            raise self.build_error(name, cause)

    def _read_times(self, name: str) -> Floats:
        if self.spec.levels:
            times = self.get_ordinal(name, self.spec.levels).values + 1
        elif (column := self.get_column(name)).type != "text":
            times = column.values
        else:
            raise self.build_error(
                name,
                f"a time must be a number or a date, not {column.levels[-1]!r}. For dates, set"
                " `date_format`. For visits with names, list them in order as this column's"
                " `levels` under `variables`.",
            )
        if self.spec.time_from == "first_visit":
            return times - pd.Series(times).groupby(self.subject_of_row).transform("min").to_numpy()
        return times


def read_table(content: bytes, spec: TableSpec) -> Table:
    """Parse the bytes of the file `spec.path`."""
    try:
        raw = read_file(content, spec)
    except InputError as error:
        raise InputError(f"{spec.path}: {error}") from None
    return Table(raw, spec)


def convert_frame(frame: Data, spec: TableSpec) -> tuple[Table, str]:
    """Convert a pandas, polars or Arrow table. Also return the SHA-256 of its content."""
    try:
        raw = read_frame(frame, spec)
    except InputError as error:
        raise InputError(f"{spec.path}: {error}") from None
    batch = pa.record_batch(raw.columns, raw.names)
    content = repr((raw.metadata, batch.schema.types, raw.names)).encode() + batch.serialize()
    return Table(raw, spec), hash_table_bytes(content)
