"""Small projects, and the real command to run on them."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from filelock import FileLock

from givenz.pipeline import project as pipeline
from givenz.pipeline import steps
from givenz.pipeline.plan import Page
from givenz.pipeline.publish import publish
from givenz.pipeline.runner import BUNDLE
from givenz.report.pdf import Pdf

COMMAND = str(Path(sys.executable).with_name("givenz"))
OUTPUTS = ("results.csv", "effects.csv", "results.json", "report.html", "report.pdf")


class Project:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.config = self.directory / "config.yaml"
        self.reports = self.directory / "reports"

    def write_data(self, effect=1.0, seed=0, n=80):
        """y and x both follow z; y also follows x, by `effect`; noise follows z alone."""
        z, x, y, noise = np.random.default_rng(seed).normal(size=(4, n))
        frame = pd.DataFrame({"y": z + effect * x + y / 2, "x": z + x, "noise": z + noise, "z": z})
        frame.to_csv(self.directory / "data.csv", index=False)
        return frame

    def write_config(self, **changes):
        config = {
            "tables": {"data": {"path": "data.csv"}},
            "tests": {"main": {"response": "y", "predictor": "x", "given": ["z"]}},
        }
        self.config.write_text(yaml.safe_dump(config | changes, sort_keys=False))

    def start(self, *arguments, env=None, command="run", **options):
        return subprocess.Popen(
            [COMMAND, command, str(self.config), *arguments],
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        output, _ = process.communicate()
        assert process.returncode == status, output
        assert "Traceback" not in output
        return output

    def run_snakemake(self, *arguments):
        command = [Path(COMMAND).with_name("snakemake"), "--configfile", self.config]
        subprocess.run([*command, *(arguments or ["--cores", "all"])], cwd=BUNDLE, check=True)

    def build_plan(self):
        return pipeline.Project.from_file(self.config).build_plan()

    def compute(self, html=False):
        """Run the plan's jobs in this process, without a PDF, and by default without HTML."""
        plan = self.build_plan()
        replaced = {
            "compare": partial(steps.compare, self.directory / plan.reports),
            "render_html": steps.render_html if html else lambda results: Page(b"", None),
            "render_pdf": lambda page, tables: Pdf(b"", ""),
        }
        for job in plan.graph.jobs.values():
            if not job.output.verify(self.directory):
                job.run(
                    replaced.get(job.output.step) or getattr(steps, job.output.step), self.directory
                )
        publish(plan, self.directory)
        return plan.results.load(self.directory)

    @property
    def results(self):
        return json.loads((self.reports / "results.json").read_text())

    @property
    def verdicts(self):
        return [question["verdict"] for question in self.results["questions"]]

    def read_outputs(self):
        return {name: (self.reports / name).read_bytes() for name in OUTPUTS}

    def stat_cache(self):
        """Each job's file, with the time at which it was written."""
        files = (self.directory / ".givenz").glob("*/*.*")
        return {file: file.stat().st_mtime_ns for file in files if file.suffix != ".log"}

    def list_steps_since(self, before):
        return sorted(file.parent.name for file, _ in self.stat_cache().items() - before.items())


@pytest.fixture(scope="session", autouse=True)
def cache_secret():
    """Keeps the tests out of the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIVENZ_CACHE_SECRET", "for the tests")
        yield


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "my {study} 1")
    project.write_data()
    project.write_config()
    return project


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The shipped example after one run, shared by all the test processes. Do not change it."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with FileLock(shared / "example.lock"):
        project = Project(shared / "example")
        if not project.config.exists():
            subprocess.run([COMMAND, "init", project.directory], check=True)
            project.run()
    return project
