"""A run's provenance, and how it differs from the run before."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue

from givenz.results.base import Real, Record
from givenz.results.hypotheses import Contrast, Verdict


def _validate_iso_date(text: str) -> str:
    datetime.fromisoformat(text)
    return text


class Settings(Record):
    alpha: Real
    seed: int
    adjust: Literal["holm", "fdr", "none"]
    resamples: int
    max_resamples: int | None


class DataFile(Record):
    """A table as it was read. `encoding` is for text files; `settings` are the config's."""

    file: str
    sha256: str
    rows: int
    subjects: int
    dropped: dict[str, int]
    merged_labels: dict[str, int]
    settings: dict[str, JsonValue]
    encoding: str | None = None


class Run(Record):
    """`analysis` is a hash of the data, the config, the code and the libraries."""

    number: int = Field(ge=1)
    date: Annotated[str, AfterValidator(_validate_iso_date)]
    analysis: str


class ChangedVerdict(Record):
    test: str
    predictor: list[str]
    before: Verdict
    after: Verdict


class ShrunkTable(Record):
    """A table that has lost over 5% of its rows, with their numbers."""

    table: str
    before: int
    after: int


class ShrunkTest(Record):
    """A test that has lost over 5% of its rows, beyond what its tables lost."""

    test: str
    predictor: list[str]
    before: int
    after: int


class ReversedEffect(Record):
    """An effect that has changed its sign, with evidence in both runs."""

    test: str
    predictor: list[str]
    before: Contrast
    after: Contrast


class Redefinition(ChangedVerdict):
    """A hypothesis whose `parts` were edited, so that its two verdicts are not comparable."""

    parts: list[str]


class ChangedTable(Record):
    before: DataFile | None
    after: DataFile


class ChangedValue(Record):
    before: int | float | str | None
    after: int | float | str | None


class Changes(Record):
    """How a run differs from the one before. A question is named by its test and predictors."""

    since: Run
    verdicts: list[ChangedVerdict]
    shrunk: list[ShrunkTable] = []
    shrunk_tests: list[ShrunkTest] = []
    reversed: list[ReversedEffect] = []
    added: list[tuple[str, ...]]
    removed: list[tuple[str, ...]]
    redefined: list[tuple[str, ...]]
    redefinitions: list[Redefinition] = []
    tables: dict[str, ChangedTable]
    settings: dict[str, ChangedValue]
    versions: dict[str, ChangedValue]

    @property
    def are_alarming(self) -> bool:
        return bool(self.verdicts or self.shrunk or self.shrunk_tests or self.reversed)
