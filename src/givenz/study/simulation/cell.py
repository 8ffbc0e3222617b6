"""One cell of the study: a method on a scenario at one size.

python -m givenz.study.simulation.cell SCENARIO N METHOD RUNS SEED OUTPUT
"""

import json
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median

import numpy as np

from givenz.atomic import write_atomically
from givenz.errors import UntestableError
from givenz.study import scenarios
from givenz.study.scenarios.base import index_by_name
from givenz.study.scenarios.decisions import DECISIONS
from givenz.study.simulation import bian_zhang, geenens, sparse
from givenz.study.simulation.methods import METHODS

_PAPERS = [*bian_zhang.SCENARIOS, *geenens.SCENARIOS]
SCENARIOS = index_by_name(scenarios.SCENARIOS.values(), DECISIONS, _PAPERS, sparse.SCENARIOS)
PUBLISHED = bian_zhang.PUBLISHED | geenens.PUBLISHED
# The measures besides the p-value: their columns in the results, and their averages over runs.
AVERAGES: dict[str, tuple[str, Callable[[list[float]], float]]] = {
    "angle": ("median_angle", median),
    "covered": ("coverage", fmean),
    "width": ("width", median),
    "tail": ("tail", fmean),
    "after_holm": ("after_holm", fmean),
}


def simulate(scenario: str, n: int, method: str, runs: int, seed: int) -> dict[str, float]:
    """Return the rejection rates at 5% and 1%. An untestable run counts as no rejection.

    A run's data depend on the seed, scenario, size and run alone, so all methods see the same.
    """
    outcomes = []
    for run in range(runs):
        rng = np.random.default_rng([seed, zlib.crc32(scenario.encode()), n, run])
        try:
            y, x, z = SCENARIOS[scenario].sample(rng, n)
            outcomes.append(METHODS[method](y, x, z, rng))
        except UntestableError:
            continue
    pvalues = np.array([outcome["pvalue"] for outcome in outcomes])
    summary: dict[str, float] = {
        "rejected_5": np.sum(pvalues <= 0.05) / runs,
        "rejected_1": np.sum(pvalues <= 0.01) / runs,
        "untestable": (runs - np.isfinite(pvalues).sum()) / runs,
    }
    for measure, (column, average) in AVERAGES.items():
        if values := [outcome[measure] for outcome in outcomes if measure in outcome]:
            summary[column] = average(values)
    return summary


if __name__ == "__main__":
    scenario, n, method, runs, seed, output = sys.argv[1:]
    summary = simulate(scenario, int(n), method, int(runs), int(seed))
    write_atomically({Path(output): json.dumps(summary).encode()})
