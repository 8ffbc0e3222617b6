"""Starting Snakemake in this process, with a progress bar in place of its output.

Jobs report back through their logs, which works from other machines too.
"""

import io
import math
import signal
import sys
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, nullcontext, redirect_stderr, suppress
from pathlib import Path

lazy from tqdm import tqdm

from givenz import environment
from givenz.atomic import write_atomically
from givenz.errors import GivenzError, InputError
from givenz.pipeline.cache import CACHE, OWNER_ONLY
from givenz.versions import PACKAGE
lazy from givenz.pipeline import memory, snakemake_internals

# An editable install keeps a frozen copy of the bundle elsewhere, so look beside this file.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]
ON_SLURM = ["--profile", str(BUNDLE / "profiles" / "slurm")]
LOGS = CACHE / "logs"
# A job that fails leaves its message beside its log, under one of these suffixes.
INPUT_ERROR_SUFFIX, FAILURE_SUFFIX = ".invalid", ".failed"
# The share of the memory that jobs may claim together.
MEMORY_SHARE = 0.8
PROGRESS_DELAY_SECONDS = 0.2


class WorkflowError(RuntimeError):
    """A job failed for a reason other than the config or the data."""


@contextmanager
def log_job(log: str, label: str) -> Iterator[None]:
    """Write a job's log, and leave any error's message for `run_snakemake` to raise."""
    start, outcome, file = time.monotonic(), "done", Path(log)
    texts = {}
    try:
        yield
    except Exception as error:
        outcome = traceback.format_exc()
        if isinstance(error, GivenzError):
            texts[file.with_suffix(INPUT_ERROR_SUFFIX)] = f"{label}: {error}"
        elif isinstance(error, WorkflowError | OSError):
            texts[file.with_suffix(FAILURE_SUFFIX)] = f"{label}: {error}"
        else:
            texts[file.with_suffix(FAILURE_SUFFIX)] = (
                f"{label}: unexpected {error!r}. See {file.absolute()}"
            )
        raise
    finally:
        texts[file] = f"{label}, {time.monotonic() - start:.2f} s: {outcome}\n"
        with suppress(OSError):  # A full disk must not hide the error that it caused.
            encoded = {path: text.encode(errors="replace") for path, text in texts.items()}
            write_atomically(encoded, sync=False, mode=OWNER_ONLY)


def run_snakemake(
    snakefile: str, directory: Path, config: Mapping[str, str], arguments: Sequence[str] = ()
) -> list[Path]:
    """Run a bundled Snakefile in `directory`, and return the logs of the jobs that ran.

    Snakemake's own output is shown, and its own log kept, only if `arguments` are passed on.
    """
    command = [
        *("--snakefile", str(BUNDLE / snakefile)),
        *("--workflow-profile", str(BUNDLE / "profiles" / "default")),
        *("--nolock", *arguments),
        # Last, so that it replaces a --config among `arguments`, which the plan already holds.
        *("--config", *(f"{key}={value}" for key, value in config.items())),
    ]
    snakemake_logs = directory / ".snakemake" / "log"
    before = _stat_files(directory / LOGS) | _stat_files(snakemake_logs)
    captured = io.StringIO()
    with (
        chdir(directory),
        _propagate_signals(),
        nullcontext() if arguments else _show_progress_bar(captured),
    ):
        succeeded = _call_snakemake(command)
    written = sorted(file for file, _ in _stat_files(directory / LOGS).items() - before.items())
    if not succeeded:
        raise _build_error(written, captured.getvalue())
    if not arguments:
        for file in _stat_files(snakemake_logs).keys() - before.keys():
            file.unlink()
    return [file for file in written if file.suffix == ".log"]


def _stat_files(directory: Path) -> dict[Path, tuple[int, int]]:
    """Return what tells each file from one that replaces it."""
    states = {file: file.lstat() for file in directory.rglob("*.*")}
    return {file: (state.st_ino, state.st_mtime_ns) for file, state in states.items()}


def _build_error(written: list[Path], captured: str) -> Exception:
    for suffix, kind in ((INPUT_ERROR_SUFFIX, InputError), (FAILURE_SUFFIX, WorkflowError)):
        for file in written:
            if file.suffix == suffix:
                return kind(file.read_text("utf-8"))
    return WorkflowError("\n".join(["Snakemake stopped.", *captured.splitlines()[-15:]]))


def _call_snakemake(command: list[str]) -> bool:

    limit = ["--resources", f"mem_mb={int(MEMORY_SHARE * memory.get_usable_bytes() / 1e6)}"]
    try:
        # A profile that was meant for other workflows could send this one to a cluster.
        with environment.set_variable("SNAKEMAKE_PROFILE", None):
            return snakemake_internals.run(command, local_arguments=limit)
    except snakemake_internals.USAGE_ERRORS as error:
        raise WorkflowError(f"Snakemake stopped: {error}") from None
    except SystemExit as stop:
        return not stop.code


@contextmanager
def _propagate_signals() -> Iterator[None]:
    """Snakemake takes a signal for one more failure, so raise it again once that has cleaned up."""
    received = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    previous = {
        number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        with suppress(KeyboardInterrupt), snakemake_internals.keep_termination_handler():
            yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt(received[0])


@contextmanager
def _show_progress_bar(captured: io.StringIO) -> Iterator[None]:
    """Show a bar on a terminal, and send Snakemake's output to `captured`."""
    is_redirected = not sys.stderr.isatty()
    bar = tqdm(
        unit="step",
        delay=PROGRESS_DELAY_SECONDS,
        maxinterval=math.inf,
        leave=False,
        disable=is_redirected,
    )

    def show(done: int, total: int) -> None:
        bar.total = total
        bar.update(done - bar.n)

    with bar, snakemake_internals.report_progress(show), redirect_stderr(captured):
        yield
