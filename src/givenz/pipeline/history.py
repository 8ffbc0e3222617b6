"""The record of earlier runs: one file per run with new results, never changed once written."""

from itertools import pairwise
from pathlib import Path

from givenz.analysis.changes import RunRecord, compare_runs
from givenz.errors import InputError
from givenz.results.base import read_record
from givenz.results.model import Results
from givenz.results.runs import Changes
from givenz.versions import hash_file

# An empty file with this suffix stands beside a record until its changes have been printed.
UNANNOUNCED_SUFFIX = ".unannounced"


def get_record_path(reports: Path, number: int) -> Path:
    return reports / "history" / f"{number:06}.json"


def list_record_files(reports: Path) -> list[Path]:
    return sorted((reports / "history").glob("[0-9]" * 6 + ".json"))


def read_run_record(file: Path) -> RunRecord:
    record = read_record(RunRecord, file)
    if record.run.number != int(file.stem):
        raise InputError(
            f"{file} holds run {record.run.number}. Give it back its name, or move it out of the"
            " folder."
        )
    return record


def read_records(reports: Path) -> list[RunRecord]:
    return [read_run_record(file) for file in list_record_files(reports)]


def hash_records(reports: Path, analysis_key: str) -> list[str]:
    """Return what a comparison with the history depends on.

    The analysis' own record is left out, so that recording a run does not outdate its report.
    """
    files = list_record_files(reports)
    if files and read_run_record(files[-1]).run.analysis == analysis_key:
        files.pop()
    return [hash_file(file) for file in files]


def build_new_files(reports: Path, results: Results) -> dict[Path, bytes]:
    """Return the files that record this run. The marker comes first, so a crash loses no alarm."""
    path = get_record_path(reports, results.run.number)
    if path.exists():
        return {}
    is_alarming = results.changes and results.changes.are_alarming
    record = RunRecord.from_results(results, results.run).model_dump_json(indent=1)
    return ({_get_marker_path(path): b""} if is_alarming else {}) | {path: record.encode()}


def find_unannounced_changes(reports: Path) -> list[Changes]:
    """Return the alarming changes that no run has printed yet, oldest first."""
    marked = (
        compare_runs(read_run_record(before), read_run_record(after))
        for before, after in pairwise(list_record_files(reports))
        if _get_marker_path(after).exists()
    )
    return [changes for changes in marked if changes.are_alarming]


def mark_announced(reports: Path) -> None:
    for marker in (reports / "history").glob(f".*{UNANNOUNCED_SUFFIX}"):
        marker.unlink()


def _get_marker_path(record: Path) -> Path:
    return record.with_name(f".{record.stem}{UNANNOUNCED_SUFFIX}")
