"""All jobs of a run: the analysis, and then the report."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from givenz.analysis.resources import JobInfo
from givenz.pipeline.cache import CachedFile
from givenz.pipeline.jobs import JobGraph
from givenz.report.pdf import Pdf
from givenz.results.model import AnalysisResults, Results

# The CSV and JSON files, by name.
type Tables = dict[str, bytes]


@dataclass(frozen=True)
class Page:
    """date: the run's, which the PDF carries too."""

    html: bytes
    date: datetime


@dataclass(frozen=True)
class Analysis:
    """The jobs up to `output`. `inputs` is a hash of the config, the data and the code."""

    inputs: str
    graph: JobGraph
    output: CachedFile[AnalysisResults]


class Plan:
    """An analysis, followed by a report on the history whose files have `history_hashes`.

    config_file and reports are relative to the project's directory.
    """

    def __init__(
        self, config_file: str, reports: str, analysis: Analysis, history_hashes: list[str]
    ) -> None:
        self.config_file, self.reports, self.analysis = config_file, reports, analysis
        self.graph = graph = JobGraph(dict(analysis.graph.jobs))
        arguments = analysis.output, analysis.output.key, history_hashes
        self.results: CachedFile[Results] = graph.add(JobInfo("the history"), "compare", *arguments)
        self.tables: CachedFile[Tables] = graph.add(
            JobInfo("the CSV files"), "tabulate", self.results, code=("report",)
        )
        self.html: CachedFile[Page] = graph.add(
            JobInfo("report.html"), "render_html", self.results, code=("report",)
        )
        self.pdf: CachedFile[Pdf] = graph.add(
            JobInfo("report.pdf"), "render_pdf", self.html, self.tables
        )

    def is_computed(self, directory: Path) -> bool:
        return all(f.verify(directory) for f in (self.results, self.tables, self.html, self.pdf))

    def discard_invalid_files(self, directory: Path) -> None:
        """Delete each damaged or foreign file that the run would read, so that it is made again."""
        if not self.is_computed(directory):
            for job in self.graph.jobs.values():
                job.output.verify(directory)
