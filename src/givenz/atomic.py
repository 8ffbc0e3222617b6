"""Writes that either complete or leave no trace."""

import os
import uuid
from collections.abc import Mapping
from functools import partial
from pathlib import Path


def write_atomically(files: Mapping[Path, bytes], *, sync: bool = True, mode: int = 0o666) -> None:
    """Replace `files`, in order. None is touched until all of the new content is written.

    sync: wait for the disk, so that the files also survive a power failure.
    mode: the files' permissions, before the umask.
    """
    temporary = {path: path.with_name(f".{uuid.uuid4().hex}.tmp") for path in files}
    try:
        for path, temporary_path in temporary.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(temporary_path, "wb", opener=partial(os.open, mode=mode)) as file:
                file.write(files[path])
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
        for path, temporary_path in temporary.items():
            temporary_path.replace(path)
    finally:
        for temporary_path in temporary.values():
            temporary_path.unlink(missing_ok=True)
