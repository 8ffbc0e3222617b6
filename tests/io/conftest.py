import pyreadstat
import pytest

from givenz.io.resolve import Resolver
from givenz.io.specs import TableSpec, VariableSpec
from givenz.io.table import read_table
from givenz.io.variables import load_variable


@pytest.fixture
def read():
    """Read a table from text or bytes."""

    def read(content, path="file.csv", **settings):
        content = content.encode() if isinstance(content, str) else content
        return read_table(content, TableSpec(path=path, **settings))

    return read


@pytest.fixture
def declare():
    """Load a column of a table as the entry of `variables` with these keys."""

    def load_entry(table, name, **keys):
        resolver = Resolver({"t": table}, {name: VariableSpec(**keys)})
        return load_variable(table, resolver.resolve_declared(name))

    return load_entry


@pytest.fixture
def save_and_read(tmp_path, read):
    """Write a frame as a Stata, SPSS or SAS file, and read it."""

    def save_and_read(suffix, frame, settings=None, **options):
        write = getattr(pyreadstat, {"xpt": "write_xport"}.get(suffix, f"write_{suffix}"))
        write(frame, str(file := tmp_path / f"a.{suffix}"), **options)
        return read(file.read_bytes(), file.name, **settings or {})

    return save_and_read
