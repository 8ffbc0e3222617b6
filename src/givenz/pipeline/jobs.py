"""The analysis' steps as cached jobs. Each is named by a hash of all that decides its output."""

import io
import pickle
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, cast

from givenz.analysis.resources import JobInfo
from givenz.errors import InputError
from givenz.io.specs import TableSpec
from givenz.io.storage import hash_table_bytes, read_table_bytes
from givenz.pipeline.cache import CachedFile
from givenz.versions import ANALYSIS_CODE, compute_code_version, compute_digest
lazy from givenz.io.table import Table, read_table

MAX_SUBJECT_LENGTH = 40


@dataclass(frozen=True)
class TableFile:
    """A data file, with the hash of the content that the plan was made for."""

    spec: TableSpec
    sha256: str

    def load(self, directory: Path) -> Table:
        content = read_table_bytes(self.spec.file(directory))
        if hash_table_bytes(content) != self.sha256:
            raise InputError(f"{self.spec.path} changed during the run. Run again.")
        return read_table(content, self.spec)


# Reads a table once for all of its variables.
_load_table_once = cache(TableFile.load)


@dataclass(frozen=True)
class Job:
    """arguments: the step's, pickled, so that a plan opens without the numerical libraries.
    inputs: the files whose content replaces the references among those arguments.
    """

    info: JobInfo
    arguments: bytes
    inputs: list[CachedFile[Any] | TableFile]
    output: CachedFile[Any]

    def run(self, step: Callable[..., object], directory: Path) -> None:
        """Call `step` with the loaded inputs, and store what it returns."""

        @cache
        def load_input(index: int) -> object:
            if isinstance(file := self.inputs[index], TableFile):
                return _load_table_once(file, directory)
            return file.load(directory)

        unpickler = pickle.Unpickler(io.BytesIO(self.arguments))
        unpickler.persistent_load = load_input  # type: ignore[method-assign]
        args, kwargs = unpickler.load()
        self.output.save(step(*args, **kwargs), directory)


@dataclass
class JobGraph:
    """Jobs by key, each after those whose output it reads."""

    jobs: dict[str, Job] = field(default_factory=dict)

    def add(
        self, info: JobInfo, step: str, *args: object, code: tuple[str, ...] = (), **kwargs: object
    ) -> CachedFile[Any]:
        """Add a job unless it is there. `code` names the packages it needs beyond the analysis'."""
        key = compute_digest(compute_code_version(*ANALYSIS_CODE, *code), step, args, kwargs)
        if key not in self.jobs:
            inputs: dict[Any, int] = {}

            def register_input(value: object) -> int | None:
                is_file = isinstance(value, CachedFile | TableFile)
                return inputs.setdefault(value, len(inputs)) if is_file else None

            pickler = pickle.Pickler(buffer := io.BytesIO())
            pickler.persistent_id = register_input  # type: ignore[method-assign]
            pickler.dump((args, kwargs))
            # A user's name for a test or variable becomes part of a file's name.
            subject = info.subject and re.sub(r"(?a)\W", "_", info.subject)[:MAX_SUBJECT_LENGTH]
            output = CachedFile[Any](step, key, subject)
            self.jobs[key] = Job(info, buffer.getvalue(), list(inputs), output)
        return self.jobs[key].output


@dataclass
class DeferredExecutor:
    """Turns each step into a job of `graph`, and returns a reference to its output."""

    tables: dict[str, TableFile]
    directory: Path
    graph: JobGraph = field(default_factory=JobGraph)

    def submit[T](self, info: JobInfo, step: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        return cast(T, self.graph.add(info, step.__name__, *args, **kwargs))

    def ingest[T](
        self,
        info: JobInfo,
        value: T,
        table_name: str,
        step: Callable[..., T],
        /,
        *args: Any,
        **kwargs: Any,
    ) -> T:
        """Store `value` now, while the table is open. The job runs only if that file is lost."""
        reader = f"{step.__module__}:{step.__qualname__}"
        file = self.graph.add(info, "ingest", reader, self.tables[table_name], *args, **kwargs)
        if not file.verify(self.directory):
            file.save(value, self.directory)
        return cast(T, file)
