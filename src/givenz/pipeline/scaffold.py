"""What `givenz init` writes."""

import os
from pathlib import Path

from pydantic import ValidationError

from givenz.atomic import write_atomically
from givenz.errors import InputError
from givenz.io.specs import TableSpec
from givenz.io.storage import read_table_bytes
from givenz.pipeline.runner import BUNDLE
lazy from givenz.io.draft import draft_config

EXAMPLE = (
    "config.yaml",
    "data/README.md",
    "data/content.csv",
    "data/gbsg.csv",
    "data/nlschools.csv",
    "data/tecator.csv",
    "data/whickham.csv",
)


def write_example(directory: Path) -> None:
    _write_new({directory / name: (BUNDLE / name).read_bytes() for name in EXAMPLE})


def write_draft(directory: Path, file: Path, settings: dict[str, str]) -> None:

    try:
        content = read_table_bytes(file)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}.") from None
    path = str(file) if file.is_absolute() else os.path.relpath(file.resolve(), directory.resolve())
    try:
        spec = TableSpec.model_validate({"path": path, **settings})
    except ValidationError as error:
        messages = (f"{details['loc'][0]}: {details['msg']}" for details in error.errors())
        raise InputError("; ".join(messages)) from None
    title = file.name.split(".")[0]
    _write_new({directory / "config.yaml": draft_config(content, spec, title).encode()})


def _write_new(files: dict[Path, bytes]) -> None:
    for path in files:
        if os.path.lexists(path):
            raise InputError(f"{path} exists already, so nothing was written.")
    write_atomically(files)
