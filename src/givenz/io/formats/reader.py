"""Dispatch from a file's suffix to its reader."""

import csv
import gzip
import zlib
from pathlib import PurePath

import pyarrow as pa
import python_calamine
lazy from pyarrow import parquet

from givenz.errors import InputError
from givenz.io.formats import arrow, statistical, text, workbook
from givenz.io.formats.raw import RawTable
from givenz.io.specs import TableSpec

UNSUPPORTED_SUFFIXES = {".rds", ".rda", ".rdata", ".json", ".zip"}
PARQUET_SUFFIXES, PARQUET_MAGIC = {".parquet", ".pq"}, b"PAR1"
READ_ERRORS = (
    OSError,
    EOFError,
    zlib.error,
    csv.Error,
    pa.ArrowException,
    python_calamine.CalamineError,
)


def read_file(content: bytes, spec: TableSpec) -> RawTable:
    """Read `content` in the format that the suffix of `spec.path` indicates."""
    name = spec.path.lower()
    suffix = PurePath(name.removesuffix(".gz")).suffix
    if suffix in UNSUPPORTED_SUFFIXES:
        raise InputError(f"{suffix} files are not read. Export to CSV, Excel or Parquet.")
    if spec.sheet is not None and suffix not in workbook.SUFFIXES:
        raise InputError("`sheet` is set, but this is not an Excel file.")
    try:
        if name.endswith(".gz"):
            content = gzip.decompress(content)
        if not content.strip():
            raise InputError("the file is empty.")
        if suffix in workbook.SUFFIXES:
            return workbook.read_workbook(content, spec, suffix)
        # A directory of Parquet files may have any name.
        is_parquet = suffix in PARQUET_SUFFIXES or content[:4] == content[-4:] == PARQUET_MAGIC
        if not is_parquet and suffix not in statistical.READERS:
            return text.read_text(content, spec, suffix)
        if spec.first_data_row is not None:
            raise InputError("`first_data_row` is only for text files and workbooks.")
        if is_parquet:
            return arrow.read_arrow(parquet.read_table(pa.BufferReader(content)))
        return statistical.read_statistical(content, spec, suffix)
    except READ_ERRORS as error:
        raise InputError(f"the file is damaged, or not what its name says ({error}).") from None
