"""Whether a run may write to its output directory."""

import os
from contextlib import suppress
from pathlib import Path

from givenz.analysis.config import parse_config
from givenz.errors import InputError
from givenz.pipeline import history
from givenz.pipeline.config_file import read_settings
from givenz.report.outputs import OWNER_FILE, validate_overwrite


def validate_output_directory(reports: Path, config_file: Path) -> None:
    """Reject a damaged history, and a directory with the user's own files or another config's."""
    validate_owner(reports, config_file)
    has_history = bool(history.read_records(reports))
    validate_overwrite(reports, has_history, "set `reports` to another folder")


def validate_owner(reports: Path, config_file: Path) -> None:
    """A config that was renamed, or that now writes elsewhere, no longer owns `reports`."""
    try:
        relative_path = os.fsdecode((reports / OWNER_FILE).read_bytes())
        owner = Path(os.path.normpath(reports.resolve() / relative_path))
        if not owner.is_file() or owner.samefile(config_file):
            return
    except OSError, ValueError:
        return
    with suppress(InputError):  # A config with a typo still owns its reports.
        config, _ = parse_config(read_settings(owner))
        if (owner.parent / config.reports).resolve() != reports.resolve():
            return
    raise InputError(
        f"{reports} holds the reports of {owner}. Set `reports` in {config_file.name} to another"
        " folder."
    )


def build_owner_file(reports: Path, config_file: Path) -> dict[Path, bytes]:
    """A config may be a link, and its paths start from where the link is."""
    config = config_file.parent.resolve() / config_file.name
    return {reports / OWNER_FILE: os.fsencode(os.path.relpath(config, reports.resolve()))}
