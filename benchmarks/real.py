"""The default test on real tables, on one thread: python -m benchmarks.real."""

import statistics
import time

import numpy as np
from threadpoolctl import threadpool_limits

import givenz
from benchmarks.markdown import print_header, print_row
from givenz.study.scenarios.real.semisynthetic import HOLDOUT, REAL
from givenz.study.simulation.baselines import run_boosted

SIZES, SAMPLES = (500, 5_000), 5


def time_call(call, *arguments, **options):
    start = time.process_time()
    call(*arguments, **options)
    return time.process_time() - start


def run_pmdad(y, x, z):
    return givenz.pmdad(y, x, z, rng=0)


def measure_medians(y, x, z, n):
    """Of our test and of boosted trees, on the same random rows with their real response."""
    times = []
    for seed in range(SAMPLES):
        rows = np.random.default_rng(seed).permutation(len(y))[:n]
        times.append(
            [time_call(call, y[rows], x[rows], z.iloc[rows]) for call in (run_pmdad, run_boosted)]
        )
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main():
    print_header(
        "table", *(f"{name}, n = {n:,}" for n in SIZES for name in ("givenz", "boosted trees"))
    )
    for name, spec in (REAL | HOLDOUT).items():
        y, x, z, _ = spec.source.read()
        times = [time for n in SIZES for time in measure_medians(y, x, z, n)]
        print_row(
            name + (f" ({len(y):,} rows)" if len(y) < SIZES[-1] else ""),
            *(f"{t:.3f} s" for t in times),
        )
    y, x, z, _ = REAL["diamonds"].source.read()
    tenth, whole = measure_medians(y, x, z, len(y) // 10)[0], time_call(run_pmdad, y, x, z)
    print(
        f"\nAll {len(y):,} diamonds take {whole:.1f} s, {whole / tenth:.1f} times a tenth of them."
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
