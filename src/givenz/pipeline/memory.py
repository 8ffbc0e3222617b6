"""How much memory this process may use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def get_usable_bytes(root: Path = Path("/")) -> int:
    """Return the machine's memory, or less if a container or a cluster's job has a limit."""
    return min([int(psutil.virtual_memory().total), *_read_cgroup_limits(root)])


def _read_cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the limits of this process's group and its parents, which psutil does not read."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            # In a container only the top level is mounted. No limit is spelled "max".
            with suppress(OSError, ValueError):
                yield int((root / "sys/fs/cgroup" / controllers / level / file).read_text())
