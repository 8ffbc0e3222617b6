"""Exit with the install command for each prerequisite of `make report` that is missing.

This runs before the environment exists, and on Python versions that givenz does not support.
"""

import ctypes.util
import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

IS_MACOS = sys.platform == "darwin"
INSTALL_COMPILER = "xcode-select --install" if IS_MACOS else "sudo apt-get install gcc libc6-dev"
INSTALL_PANGO = (
    "brew install pango"
    if IS_MACOS
    else "sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0"
    " fonts-dejavu-core"
)


def find_missing_prerequisites():
    if sys.version_info < (3, 15):  # noqa: UP036
        yield "Python 3.15 or later. Install it, then run:\n  make PYTHON=python3.15"
        return
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))[0]
    if not shutil.which(compiler):
        yield f"a C compiler, for a dependency of Snakemake. Run:\n  {INSTALL_COMPILER}"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        yield "Python's C headers. Run:\n  sudo apt-get install python3.15-dev"
    if not ctypes.util.find_library("pangoft2-1.0"):
        yield f"the Pango library, for the PDF. Run:\n  {INSTALL_PANGO}"


if __name__ == "__main__":
    sys.exit("\n".join(f"givenz needs {item}" for item in find_missing_prerequisites()) or 0)
