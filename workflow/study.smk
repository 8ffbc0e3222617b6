"""The simulation study. `givenz study` writes the plan, a list of cells, and starts this.

A cell's file is named by a hash of its settings and of the code, so one that exists is up to date.
"""

import json
import sys
from pathlib import Path

from givenz.pipeline.runner import log_job
lazy from givenz.study.report import write_report

cells = {cell["key"]: cell for cell in json.loads(Path(config["plan"]).read_bytes())}


def compute_runtime(wildcards, attempt):
    """Return the limit in minutes, which grows with a cell's simulated rows and with each new attempt."""
    cell = cells[wildcards.key]
    return min(30, 2 + cell["runs"] * cell["n"] // 5_000) * attempt**2


# A process for each cell, since small simulations would only queue for the interpreter as threads.
rule simulate:
    output:
        ".givenz/simulate/{key}.json",
    log:
        ".givenz/logs/simulate/{key}.log",
    group:
        "simulate"
    threads: 1
    resources:
        mem_mb=1500,
        runtime=compute_runtime,
    params:
        python=sys.executable,
        cell=lambda wildcards: [
            cells[wildcards.key][field] for field in ("scenario", "n", "method", "runs", "seed")
        ],
    shell:
        "OMP_NUM_THREADS=1 {params.python:q} -m givenz.study.simulation.cell"
        " {params.cell:q} {output:q} 2> {log:q}"


# The reports are not declared as outputs, or Snakemake would delete them when a run fails.
rule report_study:
    input:
        expand(rules.simulate.output, key=cells),
    log:
        ".givenz/logs/report_study.log",
    default_target: True
    localrule: True
    threads: 1
    resources:
        mem_mb=500,
    run:
        with log_job(log[0], "the study's report"):
            write_report(list(cells.values()), input)
