"""Content keys, and the versions of the code and libraries that a result depends on."""

import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

PACKAGE = Path(__file__).parent
LIBRARIES = (
    *("givenz", "numpy", "scipy", "pandas", "pyarrow", "statsmodels"),
    *("pyreadstat", "python-calamine", "openpyxl", "pydantic", "pyyaml", "webencodings"),
    *("matplotlib", "jinja2", "weasyprint", "snakemake"),
)
CORE_CODE = ("curves", "dataset", "families", "nuisance", "hypothesis_tests", "effects", "results")
ANALYSIS_CODE = (*CORE_CODE, "io", "published", "analysis", "pipeline")


def compute_digest(*parts: object) -> str:
    """Return a key for plain data. Other objects count by their repr."""
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()[:24]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def get_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES} | {"python": platform.python_version()}


@cache
def compute_code_version(*packages: str) -> str:
    """Return a key for the top-level modules, these subpackages, and the libraries' versions."""
    files = [*PACKAGE.glob("*.py"), *(f for name in packages for f in (PACKAGE / name).rglob("*"))]
    sources = sorted(file for file in files if file.suffix in (".py", ".html", ".css"))
    return compute_digest(get_versions(), [hash_file(file) for file in sources])


def describe_software() -> dict[str, str]:
    """Return the versions that the provenance records."""
    return get_versions() | {"givenz code": compute_code_version(*ANALYSIS_CODE)[:12]}
