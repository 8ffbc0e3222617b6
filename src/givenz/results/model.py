"""The root of results.json, from which every other output is made."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator
lazy import pandas as pd

from givenz.results.base import FORMAT, Record, read_record
from givenz.results.curves import CurveSummary
from givenz.results.hypotheses import Hypothesis, ScreenedOutCandidates
from givenz.results.runs import Changes, DataFile, Run, Settings

# The one upward import: the methods below let a notebook render its results.
lazy from givenz.report import console, html, outputs, table


class AnalysisResults(Record):
    """All that follows from the config and the data, whatever earlier runs found."""

    format: int = FORMAT
    title: str
    show_rows: bool
    settings: Settings
    questions: list[Hypothesis]
    settled: list[ScreenedOutCandidates] = []
    curves: dict[str, CurveSummary]
    tables: dict[str, DataFile]
    versions: dict[str, str]

    @property
    def tested_count(self) -> int:
        """How many questions and settled candidates have a p-value."""
        settled = sum(len(screen.candidates) for screen in self.settled)
        return settled + sum(question.p_value is not None for question in self.questions)


class Results(AnalysisResults):
    """The outcome of an analysis: what `givenz.analyze` returns and results.json holds.

    Printing it gives the answers, and a notebook displays the report.
    """

    run: Run
    changes: Changes | None

    @model_validator(mode="before")
    @classmethod
    def _migrate_format_1(cls, stored: object) -> object:
        """Format 1 always held single rows. The other fields that it lacks have defaults."""
        if isinstance(stored, dict) and stored.get("format") == 1:
            return stored | {"format": FORMAT, "show_rows": True}
        return stored

    @classmethod
    def read(cls, file: Path | str) -> Self:
        """Open a results.json of this release or an earlier one.

        Parameters
        ----------
        file
            The file's path.

        Returns
        -------
        Results
        """
        return read_record(cls, Path(file))

    def to_frame(self, name: Literal["results", "effects"] = "results") -> pd.DataFrame:
        """Return results.csv or effects.csv as a data frame.

        Parameters
        ----------
        name
            "results" for a row per test, predictor and method; "effects" for one per contrast.

        Returns
        -------
        pandas.DataFrame
            The file's columns, with NaN for an empty cell. Names and levels stay text.
        """
        return table.build_frame(self, name)

    def write_report(self, output_directory: Path | str) -> None:
        """Write report.html, report.pdf, results.csv, effects.csv and results.json.

        Parameters
        ----------
        output_directory
            It is created if necessary. Files that givenz did not write are never replaced.
        """
        outputs.write_report(self, Path(output_directory))

    def __repr__(self) -> str:
        return console.format_answers(self)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return html.render_inline_frame(self)
