"""Warnings about a whole run."""

import math
from itertools import groupby

from givenz.report.sentences.contrasts import MEASURES
from givenz.report.wording import format_number, format_percent, quote
from givenz.results.formatting import join_names
from givenz.results.hypotheses import Contrast
from givenz.results.model import Results
from givenz.results.runs import ChangedVerdict, Changes, ReversedEffect, ShrunkTable, ShrunkTest

# Layout limit.
MAX_ALARMS = 8


def warn_too_few_resamples(results: Results) -> str | None:
    """A warning, if even the smallest possible p-value would not survive the adjustment."""
    settings = results.settings
    needed = (
        math.ceil((1 if settings.adjust == "none" else results.tested_count) / settings.alpha) - 1
    )
    if (settings.max_resamples or settings.resamples) >= needed:
        return None
    return (
        f"With {settings.resamples:,} resamples, even a very strong link can fail to give"
        f" evidence here. Remove `resamples` from the config, or set it well above {needed:,}."
    )


def list_alarms(changes: Changes) -> list[str]:
    """Return the changes that a verdict does not show, and that therefore lead the report."""
    alarms = [
        f"Table {table.table} has lost {_describe_loss(table)} Check that the file is complete."
        for table in changes.shrunk
    ]
    alarms += [
        f"Test {format_name(test)} has lost {_describe_loss(test)} Check for missing values."
        for test in changes.shrunk_tests
    ]
    alarms += [
        f"The effect in {format_name(effect)} has reversed, with evidence in both runs: the"
        f" {MEASURES[effect.after.measure]}{_format_levels(effect.after)} went from"
        f" {format_number(effect.before.estimate)} to {format_number(effect.after.estimate)}."
        for effect in changes.reversed
    ]
    if len(alarms) > MAX_ALARMS:
        alarms[MAX_ALARMS:] = [
            f"results.json lists {len(alarms) - MAX_ALARMS:,} more such changes."
        ]
    return alarms


def list_redefinitions(changes: Changes) -> list[str]:
    """Return one sentence for each test that was edited."""
    sentences = []
    for test, group in groupby(changes.redefinitions, lambda edit: edit.test):
        first, *others = group
        verdicts = f" Its verdict was {quote(first.before)}, and is now {quote(first.after)}."
        sentences.append(
            f"Redefined since run {changes.since.number}, so not compared with it: {test}. The edit"
            f" changed its {join_names(first.parts)}."
            + ("" if others or first.before == first.after else verdicts)
        )
    return sentences


def format_name(change: ChangedVerdict | ShrunkTest | ReversedEffect) -> str:
    return f"{change.test} ({join_names(change.predictor)})"


def _describe_loss(rows: ShrunkTable | ShrunkTest) -> str:
    loss = format_percent(1 - rows.after / rows.before)
    return f"{loss} of its rows: it has {rows.after:,}, against {rows.before:,} before."


def _format_levels(contrast: Contrast) -> str:
    return (
        f" for {quote(contrast.level)} against {quote(contrast.reference)}"
        if contrast.level
        else ""
    )
