"""The five output files, and the check that writing them destroys nothing."""

import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from givenz.atomic import write_atomically
from givenz.errors import InputError
from givenz.report import table
from givenz.report.pdf import PdfRenderer
from givenz.results.model import Results
lazy from givenz.report.html import render_report

OUTPUT_FILES = ("results.json", "results.csv", "effects.csv", "report.html", "report.pdf")
# Holds the path from a pipeline's output directory to the config that writes there.
OWNER_FILE = ".config"


def render_tables(results: Results) -> dict[str, bytes]:
    return {
        "results.json": results.model_dump_json().encode(),
        "results.csv": table.format_csv(results, "results").encode(),
        "effects.csv": table.format_csv(results, "effects").encode(),
    }


def write_report(results: Results, directory: Path) -> None:
    """Write all outputs. If no PDF can be made, write the others and raise PdfUnavailableError."""
    remedy = "write the report to another folder"
    if (directory / OWNER_FILE).exists():
        raise InputError(f"{directory} holds the reports of a config: {remedy}.")
    validate_overwrite(directory, False, remedy)
    html = render_report(results).encode()
    files = {directory / k: v for k, v in (render_tables(results) | {"report.html": html}).items()}
    try:
        pdf = PdfRenderer().render(html, datetime.fromisoformat(results.run.date))
    except RuntimeError:
        write_without_pdf(files, directory)
        raise
    write_atomically(files | {directory / "report.pdf": pdf.content})


def write_without_pdf(files: dict[Path, bytes], directory: Path) -> None:
    """Write `files`, and rename an older PDF, so that it is not taken for theirs."""
    write_atomically(files)
    if files and (pdf := directory / "report.pdf").exists():
        pdf.replace(pdf.with_name("report.previous.pdf"))


def validate_overwrite(directory: Path, has_history: bool, remedy: str) -> None:
    """Raise InputError if an output would replace a file that givenz did not write."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is not a folder. Move it, or {remedy}.")
    is_ours = has_history
    with suppress(OSError, ValueError, KeyError, TypeError):
        is_ours = (
            is_ours or "givenz" in json.loads((directory / "results.json").read_bytes())["versions"]
        )
    header = ",".join(table.EFFECT_COLUMNS[:3]).encode()
    for file in filter(Path.exists, (directory / name for name in OUTPUT_FILES)):
        # Release 0.1.0 wrote no effects.csv, so its other files do not vouch for that one.
        if not is_ours or (file.name == "effects.csv" and not file.read_bytes().startswith(header)):
            raise InputError(
                f"{file} would be replaced, and givenz has no record of writing it. Move it, or"
                f" {remedy}."
            )
