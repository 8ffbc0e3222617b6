"""Print Markdown tables of wall time and peak memory, with 999 resamples."""

import argparse
import os
import platform
from functools import partial

from benchmarks import measure
from benchmarks.comparisons import COMPARISONS
from benchmarks.features import FEATURES
from benchmarks.markdown import print_header, print_row
from benchmarks.screens import SCREENS
from benchmarks.studies import SMALL, STUDIES

INTERFACES = ("library", "cli", "snakemake")


def print_peers(names):
    print_header("work", "givenz", "peer", "peer's cost", "peer's time over ours")
    for name in names:
        if name == "example":
            idle, *runs = measure.measure_example()
            for work, ours in zip(("from cold", "unchanged"), runs, strict=True):
                ratio = f"{idle.seconds / ours.seconds:.2f}"
                print_row(f"the example, {work}", ours, "Snakemake with nothing to do", idle, ratio)
            continue
        pair = COMPARISONS[name]
        ours, peer = measure.measure_pair(name)
        ratio = f"{peer.seconds / ours.seconds:.2f}"
        print_row(f"{pair.work}, n = {pair.n:,}", ours, pair.against, peer, ratio)


def print_sizes(names, interfaces):
    print_header(
        "feature", "through", "usual n", "n / 10", "n", "10 n", "time x", "user CPU x", "memory x"
    )
    for name in names:
        default_size = FEATURES[name].default_size
        for interface in interfaces:
            small, middle, large = (
                measure.measure_interface(interface, name, n)
                for n in (default_size // 10, default_size, default_size * 10)
            )
            measures = ("seconds", "user", "megabytes")
            growth = (getattr(large, m) / getattr(middle, m) for m in measures)
            print_row(
                name,
                interface,
                f"{default_size:,}",
                small,
                middle,
                large,
                *(f"{g:.1f}" for g in growth),
            )


def print_studies(names, interfaces):
    print_header("table", "rows", *interfaces)
    for name in names:
        for n in (SMALL, len(STUDIES[name].table(0))):
            print_row(
                name,
                f"{n:,}",
                *(measure.measure_interface(interface, name, n) for interface in interfaces),
            )


def print_screens(names):
    print_header("screen", "candidates", "library", "cli", "cache over data")
    for name in names:
        screen = SCREENS[name]
        for count in (screen.default_size // 10, screen.default_size // 2, screen.default_size):
            library = measure.measure_library(name, count) if screen.run else ""
            cli = measure.measure_median(partial(measure.measure_pipeline, name, count, "cli"))
            print_row(name, f"{count:,}", library, cli, f"{cli.cache:.1f}")


def main():
    rows = [*COMPARISONS, "example"]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.epilog = "With none of --targets, --sizes, --studies and --screens, all run in full."
    parser.add_argument("--targets", nargs="*", choices=rows, help="givenz beside its peers")
    parser.add_argument(
        "--sizes", nargs="*", choices=list(FEATURES), help="features at three sizes"
    )
    parser.add_argument("--studies", nargs="*", choices=list(STUDIES), help="real tables")
    parser.add_argument("--screens", nargs="*", choices=list(SCREENS), help="large screens")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    args = parser.parse_args()
    everything = args.targets is args.sizes is args.studies is args.screens is None
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    if everything or args.targets is not None:
        print_peers(args.targets or rows)
    if everything or args.sizes is not None:
        print_sizes(args.sizes or list(FEATURES), args.through)
    if everything or args.studies is not None:
        print_studies(args.studies or list(STUDIES), args.through)
    if everything or args.screens is not None:
        print_screens(args.screens or list(SCREENS))


main()
