"""The function that each rule calls.

Rules import this module and none of those below it. Python then lets one thread load the libraries
while the others wait; threads that imported different modules could meet one half initialized.
"""

import pkgutil
from datetime import datetime
from pathlib import Path

from givenz.analysis.aggregate import aggregate
from givenz.analysis.changes import add_history
from givenz.analysis.published import run_published, select_bandwidth
from givenz.analysis.screening import examine_columns, look_at_columns, select_shortlist
from givenz.analysis.testing import fit_response, run_tests
from givenz.analysis.variables import recover_curves
from givenz.io.table import Table
from givenz.pipeline import history
from givenz.pipeline.plan import Page, Tables
from givenz.report import outputs
from givenz.report.pdf import Pdf, PdfRenderer
from givenz.results.model import AnalysisResults, Results

# Lazy, so that a cluster's nodes do not load Matplotlib.
lazy from givenz.report.html import render_report

__all__ = [
    "aggregate",
    "examine_columns",
    "fit_response",
    "look_at_columns",
    "recover_curves",
    "run_published",
    "run_tests",
    "select_bandwidth",
    "select_shortlist",
]


def ingest(reader: str, table: Table, *args: object) -> object:
    """Call the function with the qualified name `reader`."""
    return pkgutil.resolve_name(reader)(table, *args)


def compare(
    reports: Path, analysis: AnalysisResults, key: str, history_hashes: list[str]
) -> Results:
    """`history_hashes` only ties the job's key to the history in `reports`."""
    return add_history(analysis, key, history.read_records(reports))


def tabulate(results: Results) -> Tables:
    return outputs.render_tables(results)


def render_html(results: Results) -> Page:
    return Page(render_report(results).encode(), datetime.fromisoformat(results.run.date))


def render_pdf(renderer: PdfRenderer, page: Page, tables: Tables) -> Pdf:
    """This waits for `tables`, so that all else can be published if no PDF can be made."""
    return renderer.render(page.html, page.date)
