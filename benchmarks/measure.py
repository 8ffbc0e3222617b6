"""Wall time and peak memory, each from a process of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).parents[1]
GIVENZ, SNAKEMAKE = ([sys.executable, "-m", module] for module in ("givenz", "snakemake"))


@dataclass(frozen=True)
class Cost:
    """megabytes: the largest process's peak, interpreter and input included.

    user: the CPU seconds outside the kernel, whose share is mostly in handing out fresh memory.
    cache: its size over that of the data file.
    """

    seconds: float
    megabytes: float
    output: str
    user: float
    cache: float | None = None

    def __str__(self):
        return f"{self.seconds:.3g} s, {self.megabytes:,.0f} MB"


def measure_command(arguments, directory=ROOT):
    start = time.perf_counter()
    with subprocess.Popen(
        arguments, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(
            f"{output}\nFailed: {' '.join(map(str, arguments))}\nPeers need the `peers` extra."
        )
    unit = 1e6 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - start, usage.ru_maxrss / unit, output, usage.ru_utime)


def measure_median(measure):
    return sorted((measure() for _ in range(3)), key=lambda cost: cost.seconds)[1]


def measure_library(name, side):
    cost = measure_command([sys.executable, "-m", "benchmarks.call", name, str(side)])
    return replace(cost, **json.loads(cost.output.splitlines()[-1]))


def measure_pair(name):
    """Ours and the peer in turn, since a machine's speed drifts: the round of the median ratio."""
    rounds = [(measure_library(name, "ours"), measure_library(name, "peer")) for _ in range(3)]
    return sorted(rounds, key=lambda pair: pair[1].seconds / pair[0].seconds)[1]


def measure_interface(interface, name, n):
    return (
        measure_library(name, n) if interface == "library" else measure_pipeline(name, n, interface)
    )


def measure_cold(arguments, directory):
    for output in (".givenz", ".snakemake", "reports"):
        shutil.rmtree(directory / output, ignore_errors=True)
    return measure_command(arguments, directory)


def measure_example():
    """Snakemake with nothing to do, the example from cold, and the example with nothing changed."""
    with tempfile.TemporaryDirectory() as name:
        idle, demo = Path(name), Path(name, "demo")
        (idle / "Snakefile").write_text("rule all:\n    input: 'Snakefile'\n")
        measure_command([*GIVENZ, "init", demo])
        return (
            measure_median(lambda: measure_command([*SNAKEMAKE, "--cores", "all"], idle)),
            measure_median(lambda: measure_cold([*GIVENZ, "run"], demo)),
            measure_median(lambda: measure_command([*GIVENZ, "run"], demo)),
        )


def measure_pipeline(name, n, interface):
    """A feature from its CSV file to the PDF, from cold."""
    with tempfile.TemporaryDirectory() as directory:
        # In a child, since a process inherits its parent's peak memory.
        measure_command([sys.executable, "-m", "benchmarks.project", name, str(n), directory])
        workflow = ["--snakefile", ROOT / "Snakefile", "--configfile", "config.yaml"]
        profile = ["--workflow-profile", ROOT / "profiles" / "default", "--cores", "all"]
        arguments = [*GIVENZ, "run"] if interface == "cli" else [*SNAKEMAKE, *workflow, *profile]
        cost = measure_command(arguments, Path(directory))
        cached = sum(file.stat().st_size for file in Path(directory, ".givenz").rglob("*.*"))
        return replace(cost, cache=cached / Path(directory, "data.csv").stat().st_size)
