"""The givenz command."""

import argparse
import gc
import io
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from givenz import environment
from givenz.errors import GivenzError
from givenz.pipeline import history, project, scaffold
from givenz.pipeline.runner import ON_SLURM, WorkflowError
from givenz.report.console import format_answers, format_missing_fonts
from givenz.report.wording import escape_control_characters
from givenz.study import command as study
from givenz.versions import get_versions
lazy from givenz.pipeline import check, snakemake_internals

FAILED, BAD_INPUT, VERDICT_CHANGED, ALREADY_RUNNING, SIGNALLED = 1, 2, 3, 75, 128
READING_SETTINGS = (
    "sheet",
    "header_row",
    "first_data_row",
    "separator",
    "decimal",
    "encoding",
    "date_format",
)


def run_console() -> int:
    """Run `main` in a process that is the command's own."""
    environment.limit_blas_threads()
    # Most objects here belong to libraries and live until the end; searching them is slow.
    gc.set_threshold(100_000, 100)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--") if "--" in words else len(words)
    args = _build_parser().parse_args(words[:split])
    args.snakemake_args = words[split + 1 :]
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Cron often runs in an ASCII locale, and names come from the user's files.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(args.command(args) or 0)
    except GivenzError as error:
        return _report_error(error, BAD_INPUT)
    except project.LockHeldError as error:
        return _report_error(error, ALREADY_RUNNING)
    except (WorkflowError, OSError) as error:
        return _report_error(error, FAILED)
    except KeyboardInterrupt as interrupt:
        number = interrupt.args[0] if interrupt.args else signal.SIGINT
        return _report_error("interrupted. The next run goes on from here.", SIGNALLED + number)


def _report_error(error: object, status: int) -> int:
    sys.stdout.flush()
    lines = f"givenz: {error}".split("\n")
    print(*map(escape_control_characters, lines), sep="\n", file=sys.stderr)
    return status


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "givenz", description="Does X still matter for Y once Z is accounted for?"
    )
    parser.add_argument("--version", action="version", version=f"givenz {get_versions()['givenz']}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="write the example, or draft a config from your file")
    init.add_argument("directory", type=Path, metavar="DIR")
    init.add_argument("--from", dest="file", type=Path, metavar="FILE", help="your data")
    for setting in READING_SETTINGS:
        init.add_argument(f"--{setting.replace('_', '-')}", help=f"the table's `{setting}`")
    init.set_defaults(command=_initialize)

    validate = commands.add_parser("check", help="list every problem, and how each column was read")
    run = commands.add_parser(
        "run",
        help="run the workflow and print the verdicts",
        epilog="Arguments after -- go to Snakemake, as in: givenz run -- --cores 4",
    )
    run.add_argument(
        "--fail-on-change",
        action="store_true",
        help="exit 3 if a verdict changed, an effect reversed or rows were lost",
    )
    run.add_argument("--slurm", action="store_true", help="submit the jobs to a Slurm cluster")
    simulate = commands.add_parser("study", help="rerun the simulations behind the methods")
    study.add_arguments(simulate)
    simulate.set_defaults(command=study.run)
    clean = commands.add_parser("clean", help="delete cached files the config no longer reaches")
    for subparser, command in ((validate, _check), (run, _run), (clean, _clean)):
        subparser.add_argument(
            "config", nargs="?", default="config.yaml", type=_resolve_config_file, metavar="CONFIG"
        )
        subparser.set_defaults(command=command)
    return parser


def _resolve_config_file(text: str) -> Path:
    return Path(text, "config.yaml") if Path(text).is_dir() else Path(text)


def _initialize(args: argparse.Namespace) -> None:
    config = args.directory / "config.yaml"
    if args.file is None:
        scaffold.write_example(args.directory)
        print(f"Wrote the example. Next: givenz run {config}")
    else:
        settings = {key: value for key in READING_SETTINGS if (value := getattr(args, key))}
        scaffold.write_draft(args.directory, args.file, settings)
        print(f"Wrote {config}. Put your question under `tests`, then: givenz check {config}")


def _check(args: argparse.Namespace) -> None:
    validated = project.Project.from_file(args.config).validate()
    for line in check.describe_inputs(validated):
        print(escape_control_characters(line))
    validated.raise_problems()
    print("No problems found.")


def _run(args: argparse.Namespace) -> int:
    arguments = (ON_SLURM if args.slurm else []) + args.snakemake_args
    overrides = snakemake_internals.parse_overrides(arguments) if args.snakemake_args else {}
    source = project.Project.from_file(args.config, overrides)
    with project.lock_directory(source.directory):
        plan = source.build_plan()
        job_count = source.run(plan, arguments)
        if job_count is None:
            return 0  # Snakemake was asked for something else, such as a dry run.
        alarms = history.find_unannounced_changes(source.reports)
        print(format_answers(plan.results.load(source.directory), alarms))
        if characters := plan.pdf.load(source.directory).missing_characters:
            print(f"\n{format_missing_fonts(characters)}")
        report = source.reports / "report.html"
        print(f"\n{job_count:,} steps computed. Report: {report} and report.pdf")
        # Only what has reached the user counts as announced.
        sys.stdout.flush()
        history.mark_announced(source.reports)
    return VERDICT_CHANGED if alarms and args.fail_on_change else 0


def _clean(args: argparse.Namespace) -> None:
    source = project.Project.from_file(args.config)
    with project.lock_directory(source.directory):
        sizes = source.clean()
    print(f"Deleted {len(sizes):,} cached files ({sum(sizes) / 1e6:,.1f} MB).")
