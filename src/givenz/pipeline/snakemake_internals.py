"""All that givenz needs from Snakemake and that has no documented interface.

Check this file when Snakemake is upgraded. `snakemake.api` is documented, but takes neither
profiles nor the arguments that a user passes on.
"""

import logging
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake.cli import args_to_api, get_argument_parser, parse_args, parse_config, parse_cores
from snakemake.exceptions import CliException, WorkflowError
from snakemake.logging import logger
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake.workflow import Workflow

USAGE_ERRORS = (CliException, WorkflowError)


def run(arguments: list[str], local_arguments: list[str]) -> bool:
    """Run `snakemake` in this process. `local_arguments` apply unless jobs are submitted."""
    parser, args = parse_args([*local_arguments, *arguments])
    if args.executor in (None, "local", "dryrun", "touch"):
        args.cores = args.cores or args.jobs or parse_cores("all")
        # No option lifts this limit, whose timers slow many jobs and delay the exit by 1 s.
        args.max_jobs_per_timespan = None
    else:
        parser, args = parse_args(arguments)
    return bool(args_to_api(args, parser))


@contextmanager
def report_progress(show: Callable[[int, int], None]) -> Iterator[None]:
    """Have `show` called with the numbers of finished jobs and of all jobs."""

    def handle_record(record: logging.LogRecord) -> bool:
        event = vars(record)
        if event.get("event") == "progress":
            show(event["done"], event["total"])
        return True

    logger.addFilter(handle_record)
    try:
        yield
    finally:
        logger.removeFilter(handle_record)


@contextmanager
def keep_termination_handler() -> Iterator[None]:
    """Have the scheduler install the current SIGTERM handler, in place of its own."""
    original = JobScheduler.exit_gracefully
    JobScheduler.exit_gracefully = staticmethod(signal.getsignal(signal.SIGTERM))  # type: ignore[arg-type]
    try:
        yield
    finally:
        JobScheduler.exit_gracefully = original


@dataclass(frozen=True)
class Invocation:
    """overrides: the values of --config. config_file: the last --configfile, or config.yaml.
    snakefile: the main one. module_prefix: None unless the rules are imported as a module.
    is_main_process: this process schedules the jobs.
    """

    overrides: dict[str, Any]
    config_file: Path
    snakefile: Path
    module_prefix: str | None
    is_main_process: bool


def inspect_invocation(workflow: Workflow) -> Invocation:
    modifier = workflow.modifier
    return Invocation(
        dict(workflow.config_settings.config or {}),
        Path((workflow.overwrite_configfiles or ["config.yaml"])[-1]),
        Path(workflow.main_snakefile),
        None if modifier.is_main_snakefile() else modifier.path_modifier.prefix or "",
        workflow.is_main_process,
    )


def parse_overrides(arguments: Sequence[str]) -> dict[str, Any]:
    """Return the values of --config among Snakemake's `arguments`."""
    known, _ = get_argument_parser().parse_known_args(list(arguments))
    return dict(parse_config(known.config))
