"""Copying a finished run's files from the cache to the output directory."""

from pathlib import Path

from givenz.atomic import write_atomically
from givenz.pipeline import history
from givenz.pipeline.output_directory import build_owner_file, validate_owner
from givenz.pipeline.plan import Plan
from givenz.report.outputs import write_without_pdf


def publish(plan: Plan, directory: Path) -> None:
    """Replace the outputs together, then add the run to the history if its results are new."""
    reports, files = directory / plan.reports, find_outdated_files(plan, directory)
    for temporary_file in (*reports.glob(".*.tmp"), *reports.glob("history/.*.tmp")):
        temporary_file.unlink()
    write_atomically(files)


def publish_without_pdf(plan: Plan, directory: Path) -> None:
    write_without_pdf(_select_changed(_collect_files(plan, directory)), directory / plan.reports)


def find_outdated_files(plan: Plan, directory: Path) -> dict[Path, bytes]:
    """Return the new content of each file that `publish` has to write."""
    reports = directory / plan.reports
    pdf = {reports / "report.pdf": plan.pdf.load(directory).content}
    records = history.build_new_files(reports, plan.results.load(directory))
    return _select_changed(_collect_files(plan, directory) | pdf) | records


def _collect_files(plan: Plan, directory: Path) -> dict[Path, bytes]:
    reports, config_file = directory / plan.reports, directory / plan.config_file
    # A config in another directory may have finished first, since it holds another lock.
    validate_owner(reports, config_file)
    files = plan.tables.load(directory) | {"report.html": plan.html.load(directory).html}
    return build_owner_file(reports, config_file) | {reports / k: v for k, v in files.items()}


def _select_changed(files: dict[Path, bytes]) -> dict[Path, bytes]:
    return {
        path: new for path, new in files.items() if not path.exists() or path.read_bytes() != new
    }
