"""The `givenz study` command."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from givenz.atomic import write_atomically
from givenz.pipeline import project
from givenz.pipeline.cache import CACHE
from givenz.pipeline.runner import ON_SLURM, run_snakemake
from givenz.versions import compute_digest
lazy from givenz.study.plan import plan_cells
lazy from givenz.study.report import format_summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after -- go to Snakemake, as in: givenz study -- --cores 4"
    add = parser.add_argument
    add("--quick", action="store_true", help="at most 20 runs a cell, at the small sizes")
    add("--suite", nargs="+", default=[], help="such as real, designs, screen, panel or table1")
    add("--scenario", nargs="+", default=[], help="names or patterns, such as 'table1_*_p5'")
    add("--n", nargs="+", default=[], type=int, help="only these of the scenarios' sample sizes")
    add("--method", nargs="+", default=[], help="such as pmdad, regression or boosted")
    add("--runs", type=int, help="runs a cell, in place of each suite's own number")
    add("--seed", type=int, default=0)
    add("--folder", type=Path, default=Path("study"), help="for the results and the cache")
    add("--slurm", action="store_true", help="submit the jobs to a Slurm cluster")


def run(args: argparse.Namespace) -> int:
    """Plan the selected cells, run those that are not cached, and print a summary."""
    cells = plan_cells(
        suites=args.suite,
        scenarios=args.scenario,
        sizes=args.n,
        methods=args.method,
        runs=args.runs,
        quick=args.quick,
        seed=args.seed,
        notify=lambda message: print(message, file=sys.stderr),
    )
    directory = args.folder.absolute()
    plan = CACHE / "plans" / f"{compute_digest([cell.key for cell in cells])}.json"
    with project.lock_directory(directory):
        write_atomically({directory / plan: json.dumps([asdict(cell) for cell in cells]).encode()})
        arguments = (ON_SLURM if args.slurm else []) + args.snakemake_args
        if jobs := run_snakemake("workflow/study.smk", directory, {"plan": str(plan)}, arguments):
            print(format_summary(directory / "results.csv"))
            print(f"\n{len(jobs) - 1} cells computed. Report: {args.folder / 'report.html'}")
    return 0
