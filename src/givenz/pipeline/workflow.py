"""The adapter between a plan and the Snakefile's rules."""

import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol

from snakemake.workflow import Workflow
from threadpoolctl import threadpool_limits

from givenz import environment
from givenz.atomic import write_atomically
from givenz.pipeline import project, snakemake_internals
from givenz.pipeline.cache import CACHE, CachedFile
from givenz.pipeline.plan import Plan
from givenz.pipeline.publish import find_outdated_files, publish_without_pdf
from givenz.pipeline.runner import WorkflowError, log_job
from givenz.report.outputs import OUTPUT_FILES
from givenz.report.pdf import PdfRenderer, PdfUnavailableError

# An input of the last rule, which is rewritten when the outputs are out of date.
TRIGGER_FILE = f"{CACHE.name}/outdated"


class Wildcards(Protocol):
    key: str


class Jobs:
    """The jobs of one config, whether givenz, the user or an importing workflow started Snakemake.

    workdir: where Snakemake runs. directory: the project's, which a module's `prefix` moves.
    outputs: the files that the last rule declares. `givenz run` publishes them by itself.
    """

    def __init__(self, workflow: Workflow, config: Mapping[str, Any]) -> None:
        call = snakemake_internals.inspect_invocation(workflow)
        self.renderer, self._resources = PdfRenderer(), ExitStack()
        self.workdir = self.directory = Path.cwd()
        self.outputs: list[str] = []
        self.triggers: list[str] = []
        if call.module_prefix is None and "plan" in call.overrides:
            key = call.overrides["plan"].removeprefix(project.KEY_PREFIX)
            self.plan = CachedFile[Plan]("plan", key).load(self.directory)
        else:
            self.plan = self._plan_for_snakemake(call, config)
            self.outputs = [f"{self.plan.reports}/{name}" for name in OUTPUT_FILES]
            self.triggers = [TRIGGER_FILE]
        self.reports = self.directory / self.plan.reports

    def _plan_for_snakemake(
        self, call: snakemake_internals.Invocation, config: Mapping[str, Any]
    ) -> Plan:
        if call.module_prefix is None:
            # Not `configfile:`, which would merge the example's tests into a user's.
            source = project.Project.from_file(call.config_file.absolute(), call.overrides)
            self.workdir = source.directory
        else:
            source = project.Project(config, call.snakefile, self.workdir / call.module_prefix)
        self.directory = directory = source.directory
        environment.limit_blas_threads()
        # Snakemake may have loaded NumPy already.
        self._resources.enter_context(threadpool_limits(1))
        if not call.is_main_process:
            return project.get_plan_file(source.config_file.name).load(directory)
        self._resources.enter_context(project.lock_directory(directory))
        plan, trigger = source.build_plan(), directory / TRIGGER_FILE
        # File times cannot show that the outputs come from other data, code or settings.
        if not (trigger.exists() and plan.is_computed(directory)) or find_outdated_files(
            plan, directory
        ):
            write_atomically({trigger: uuid.uuid4().bytes})
        return plan

    def start(self) -> None:
        """WeasyPrint is slow to load, so let it do that on another core while the tests run."""
        if not (self.directory / self.plan.pdf.path).exists():
            self.renderer.start()

    def finish(self) -> None:
        self.renderer.stop()
        self._resources.close()

    def list_inputs(self, *steps: str) -> Callable[[Wildcards], list[str]]:
        """Return an input function for the outputs of `steps` that a job reads."""
        return lambda wildcards: [
            file.path
            for file in self.plan.graph.jobs[wildcards.key].inputs
            if isinstance(file, CachedFile) and file.step in steps
        ]

    def get_mem_mb(self, wildcards: Wildcards) -> int:
        return self.plan.graph.jobs[wildcards.key].info.resources.mem_mb

    def get_runtime(self, wildcards: Wildcards, attempt: int) -> int:
        """A job that ran out of time is tried again with more minutes."""
        return self.plan.graph.jobs[wildcards.key].info.resources.minutes * attempt**2

    def run(self, step: Callable[..., object], key: str, log: str) -> None:
        job = self.plan.graph.jobs[key]
        with log_job(log, job.info.label):
            try:
                job.run(step, self.directory)
            except PdfUnavailableError as error:
                publish_without_pdf(self.plan, self.directory)
                message = f"{error}\nThe other outputs are in {self.plan.reports}."
                raise WorkflowError(message) from error

    def publish(self, log: str) -> None:
        with log_job(log, self.plan.reports):
            project.finish_run(self.plan, self.directory)
