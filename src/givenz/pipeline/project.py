"""A config and its directory: the lock, the plan, the run, and the files that the cache keeps."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from givenz.analysis.config import parse_config
from givenz.atomic import write_atomically
from givenz.errors import InputError
from givenz.io.storage import hash_table_bytes, read_table_bytes
from givenz.pipeline import history
from givenz.pipeline.cache import CACHE, CachedFile
from givenz.pipeline.config_file import read_settings
from givenz.pipeline.jobs import DeferredExecutor, TableFile
from givenz.pipeline.output_directory import validate_output_directory
from givenz.pipeline.plan import Analysis, Plan
from givenz.pipeline.publish import publish
from givenz.pipeline.runner import LOGS, run_snakemake
from givenz.versions import ANALYSIS_CODE, compute_code_version, compute_digest

# Lazy, so that a run with nothing to compute loads no numerical library.
lazy from givenz.analysis.hypotheses import ConfigValidator
lazy from givenz.analysis.planner import Planner

# A job's file or a temporary one. Nothing else is deleted, even if the cache links to elsewhere.
CACHE_FILE_NAME = re.compile(r"(?P<stem>(\w+\.)?[0-9a-f]{24})(\.\w+)?|\.[0-9a-f]{32}\.tmp")
# `givenz study` may share the directory, and its cells take hours.
STUDY_STEP = "simulate"
# Keeps Snakemake from reading a key such as 12e3 as a number.
KEY_PREFIX = "key-"


class LockHeldError(RuntimeError):
    """Another process is working in this directory."""


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """The system releases this lock when the process dies, so it cannot go stale."""
    try:
        lock = FileLock(directory / CACHE / "lock").acquire(blocking=False)
    except Timeout:
        raise LockHeldError(f"another run is active in {directory}.") from None
    with lock:
        if not (directory / CACHE).is_symlink():
            with suppress(
                PermissionError
            ):  # It may be a colleague's; its files are private anyway.
                (directory / CACHE).chmod(0o700)
        if not (gitignore := directory / CACHE / ".gitignore").exists():
            write_atomically({gitignore: b"# The cache holds data, with subjects' ids.\n*\n"})
        yield


def get_plan_file(config_name: str) -> CachedFile[Plan]:
    """Return where the latest plan of the config with this file name is stored."""
    return CachedFile("plan", compute_digest(config_name))


class Project:
    """The `settings` that `config_file` holds. Their paths are relative to `directory`."""

    def __init__(self, settings: Mapping[str, Any], config_file: Path, directory: Path) -> None:
        self.config_file, self.directory = config_file, directory
        self.config, self._problems = parse_config(settings, f"{config_file.name}: ")
        self.reports = directory / self.config.reports

    @classmethod
    def from_file(cls, config_file: Path, overrides: Mapping[str, Any] | None = None) -> Project:
        """`overrides` are the values of Snakemake's --config."""
        settings = _merge_settings(read_settings(config_file), overrides or {})
        return cls(settings, config_file, config_file.parent)

    def validate(self) -> ConfigValidator:
        """Read all tables. The result lists the problems of the config and of the data."""
        return self._validate_tables(*self._hash_tables())

    def build_plan(self) -> Plan:
        """Validate the config and its data, plan the run, and leave only valid files to read."""
        directory, file = self.directory, get_plan_file(self.config_file.name)
        tables, problems = self._hash_tables()
        hashes = {name: table.sha256 for name, table in tables.items()}
        inputs = compute_digest(self.config, hashes, compute_code_version(*ANALYSIS_CODE))
        previous = file.load(directory) if file.verify(directory) else None
        # Validation reads every table. Content that has passed once need not be read again.
        if previous and previous.analysis.inputs == inputs and not problems:
            analysis = previous.analysis
        else:
            (validated := self._validate_tables(tables, problems)).raise_problems()
            executor = DeferredExecutor(tables, directory)
            output: Any = Planner(validated, executor).submit_analysis(hashes)
            analysis = Analysis(inputs, executor.graph, output)
        records = history.hash_records(self.reports, analysis.output.key)
        config_path = os.path.relpath(self.config_file, directory)
        plan = Plan(config_path, self.config.reports, analysis, records)
        if not previous or previous.analysis is not analysis or previous.pdf != plan.pdf:
            file.save(plan, directory)
        # A font may have been installed since.
        if plan.pdf.verify(directory) and plan.pdf.load(directory).missing_characters:
            (directory / plan.pdf.path).unlink()
        plan.discard_invalid_files(directory)
        return plan

    def run(self, plan: Plan, snakemake_arguments: Sequence[str]) -> int | None:
        """Return the number of jobs that ran, or None if the arguments asked for no report."""
        if not snakemake_arguments and plan.is_computed(self.directory):
            # Starting Snakemake would take most of this run's time.
            finish_run(plan, self.directory)
            return 0
        config = {"plan": KEY_PREFIX + get_plan_file(self.config_file.name).key}
        logs = run_snakemake("Snakefile", self.directory, config, snakemake_arguments)
        return len(logs) - 1 if self.directory / LOGS / "publish.log" in logs else None

    def clean(self) -> list[int]:
        """Delete the cached files that this config does not reach, and return their sizes."""
        sizes = _delete_unreachable([self.build_plan()], self.directory)
        shutil.rmtree(self.directory / ".snakemake" / "log", ignore_errors=True)
        return sizes

    def _hash_tables(self) -> tuple[dict[str, TableFile], list[str]]:
        """Also return the problems that show without parsing a table."""
        tables, problems = {}, list(self._problems)
        try:
            validate_output_directory(self.reports, self.config_file)
        except InputError as error:
            problems.append(str(error))
        for name, spec in self.config.tables.items():
            try:
                content = read_table_bytes(spec.file(self.directory))
                tables[name] = TableFile(spec, hash_table_bytes(content))
            except OSError as error:
                problems.append(f"tables.{name}: cannot read {spec.path}: {error.strerror}.")
        return tables, problems

    def _validate_tables(
        self, tables: dict[str, TableFile], problems: list[str]
    ) -> ConfigValidator:
        return ConfigValidator(
            self.config, lambda k: tables[k].load(self.directory) if k in tables else None, problems
        )


def finish_run(plan: Plan, directory: Path) -> None:
    publish(plan, directory)
    prune_cache(directory)


def prune_cache(directory: Path) -> None:
    """Keep only what the latest run of each config in `directory` reaches."""
    paths = (directory / CACHE / "plan").glob("[0-9a-f]" * 24 + ".pickle")
    files = [CachedFile[Plan]("plan", path.stem) for path in paths]
    plans = [file.load(directory) for file in files if file.verify(directory)]
    _delete_unreachable([p for p in plans if (directory / p.config_file).exists()], directory)


def _delete_unreachable(plans: Iterable[Plan], directory: Path) -> list[int]:
    stems = set()
    for plan in plans:
        stems.add(get_plan_file(Path(plan.config_file).name).key)
        stems.update(Path(job.output.path).stem for job in plan.graph.jobs.values())
    sizes = []
    for file in list((directory / CACHE).rglob("*")):
        name = CACHE_FILE_NAME.fullmatch(file.name)
        if (
            name
            and name["stem"] not in stems
            and file.parent.name != STUDY_STEP
            and not file.is_dir()
        ):
            sizes.append(file.lstat().st_size)
            file.unlink()
    return sizes


def _merge_settings(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, Mapping)):
        return overrides
    return base | {key: _merge_settings(base.get(key), value) for key, value in overrides.items()}
