"""A table's bytes, from a file or from a directory of Parquet files."""

import errno
import hashlib
from pathlib import Path

lazy import pyarrow as pa
lazy from pyarrow import dataset, parquet


def read_table_bytes(path: Path) -> bytes:
    """Read a file. A directory is combined into one Parquet file, with its partition keys."""
    if not path.is_dir():
        return path.read_bytes()

    try:
        table = dataset.dataset(path, format="parquet", partitioning="hive").to_table()
    except pa.ArrowException:
        table = pa.table({})
    if not table.num_columns:
        raise OSError(errno.EISDIR, "a folder must hold the Parquet files of one table only")
    parquet.write_table(table, buffer := pa.BufferOutputStream())
    return bytes(buffer.getvalue())


def hash_table_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
