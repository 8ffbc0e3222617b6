"""The prerequisites of an install, and the libraries that the cache key covers."""

import os
import re
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

from givenz.versions import get_versions

CHECK_PREREQUISITES = Path(__file__).parents[1] / "scripts" / "check_prerequisites.py"
# These schedule, lock or display work, and cannot change a result.
UNVERSIONED_LIBRARIES = {"filelock", "joblib", "platformdirs", "psutil", "threadpoolctl", "tqdm"}


def test_every_library_that_affects_a_result_is_versioned():
    required = {re.match(r"[\w-]+", line)[0] for line in requires("givenz") if "extra" not in line}
    assert "statsmodels" in required
    assert required - UNVERSIONED_LIBRARIES <= get_versions().keys()


def test_missing_compiler_and_pango_are_reported_with_install_commands():
    code = (
        "import ctypes.util, runpy; ctypes.util.find_library = lambda name: None;"
        f" runpy.run_path({str(CHECK_PREREQUISITES)!r}, run_name='__main__')"
    )
    environment = os.environ | {"CC": "no-such-compiler"}
    process = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert process.returncode == 1
    assert re.search(rb"C compiler.*\n.*install.*\n.*Pango.*\n.*install", process.stderr)
