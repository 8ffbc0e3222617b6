"""The process's environment variables, through which some libraries take their settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


def limit_blas_threads() -> None:
    """Jobs share the cores, so each gets one BLAS thread. This has to precede NumPy's import."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"


@contextmanager
def set_variable(name: str, value: str | None) -> Iterator[None]:
    """Set a variable within the context, or with `value` None remove it."""
    before = os.environ.get(name)
    _assign(name, value)
    try:
        yield
    finally:
        _assign(name, before)


def _assign(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
