"""Columns that look like part of a study's design. A hint changes no result."""

import re

import numpy as np

from givenz.dataset.limits import MIN_SERIES_ROWS
from givenz.io.columns.column import Column, factorize
from givenz.io.names import normalize_name
from givenz.io.table import Table

GROUP = (
    "school|sch|class|classroom|teacher|hospital|clinic|cent(er|re)|site|inst|institution|practice"
    "|doctor|ward|village|community|neighbou?rhood|household|hh|family|fam|litter|herd|farm|plot"
    "|block|batch|team|firm|company|country|state|county|district|cluster|psu"
)
CLUSTER_NAME = re.compile(rf"({GROUP})[ _.]?(id|no|nr|code|name)?|.+[ _.]id")
# Heuristic: "weight" alone is a body weight, unless the largest is this many times the smallest.
MAX_BODY_WEIGHT_RATIO = 40
WEIGHT_NAME = re.compile(
    r"(sampl(e|ing)|samp|survey|svy|person|per|design|final|fin|hh|household|pop|p|ip)"
    r"[ _.]?(weights?|wts?|wgt|wght)|weights|pw|wt(mec|int)\w+"
)
EVENT_NAME = re.compile(
    r"(fu|vital[ _.]?)?stat(us)?|event|dead|death|died|delta|cens(or|ored)?|cnsr"
)
FOLLOW_UP_NAME = re.compile(
    r"(fu|s|surv(ival)?|follow[ _.]?up|os)?[ _.]?(time|days|weeks|months|years)|duration"
    r"|follow[ _.]?up"
)
COUNT_NAME = re.compile(r"freq|frequency|counts?|n")
# Heuristic: a numeric column with up to this many values may be a coded category.
MAX_CODES = 12
# Heuristic: censored, the event, and one competing event.
MAX_STATUSES = 3
# Derived: a month has up to 31 / 28 times the days of another.
MAX_STEP_RATIO = 1.2


def guess_design_columns(table: Table) -> dict[str, str]:
    """Return, by table key, an undeclared column that looks like part of the design."""
    hints = {"count": count} if (count := guess_count_column(table)) else {}
    for name in table.names:
        if name in table.keys:
            continue
        if CLUSTER_NAME.fullmatch(normalize_name(name)) and _has_groups(table, name):
            hints.setdefault("cluster", name)
        elif table.count or not (column := table.get_valid_column(name)):
            continue
        elif _is_amount(column) and _is_sampling_weight(name, column):
            hints.setdefault("weights", name)
        elif table.time is None and _is_calendar(column):
            hints.setdefault("order", name)
    return {key: name for key, name in hints.items() if key not in table.design}


def guess_count_column(table: Table) -> str | None:
    """Return the column of frequencies, if the rest are categories with a row per combination."""
    if table.id or table.count or table.weights:
        return None
    named = (name for name in table.names if COUNT_NAME.fullmatch(normalize_name(name)))
    name = table.metadata.weight_column or next(named, None)
    if name is None or not (counts := table.get_valid_column(name)) or counts.type != "number":
        return None
    if not ((counts.values >= 0) & (counts.values % 1 == 0)).all():
        return None
    factors = []
    for other in table.names:
        (codes, values), column = factorize(table.cells[other]), table.get_valid_column(other)
        if other == name or (column and (np.diff(column.values) == 1).all()):
            continue  # A column that numbers the rows is no factor.
        max_levels = len(codes) / 2 if column and column.type == "text" else MAX_CODES
        if len(values) > min(max_levels, len(codes) / 2):
            return None
        factors.append(codes)
    is_table = len(factors) > 1 and np.unique(factors, axis=1).shape[1] == len(table.rows)
    return name if is_table else None


def guess_survival_columns(table: Table) -> tuple[str, str] | None:
    """Return the likely columns of follow-up times and of events, or None."""

    def find_columns(pattern: re.Pattern[str]) -> list[tuple[str, Column]]:
        names = filter(lambda name: pattern.fullmatch(normalize_name(name)), table.names)
        return [(n, c) for n in names if n not in table.keys and (c := table.get_valid_column(n))]

    times = [name for name, column in find_columns(FOLLOW_UP_NAME) if _is_amount(column)]
    events = [n for n, c in find_columns(EVENT_NAME) if 2 <= len(set(c.present)) <= MAX_STATUSES]
    return (times[0], events[0]) if times and events else None


def _has_groups(table: Table, name: str) -> bool:
    codes = table.find_groups(name)
    return codes is not None and int(codes.max()) + 1 <= len(codes) / 2


def _is_sampling_weight(name: str, column: Column) -> bool:
    if normalize_name(name) in ("weight", "wt", "wgt"):
        return bool(column.present.max() > MAX_BODY_WEIGHT_RATIO * column.present.min() > 0)
    return bool(WEIGHT_NAME.fullmatch(normalize_name(name)))


def _is_amount(column: Column) -> bool:
    values = np.unique(column.present)
    return column.type == "number" and len(values) > 2 and bool(values[0] >= 0)


def _is_calendar(column: Column) -> bool:
    """Return whether the dates are distinct and evenly spaced, unlike dates of birth."""
    if column.type != "date" or len(steps := np.diff(np.sort(column.present))) < MIN_SERIES_ROWS:
        return False
    return bool(steps.min() > 0 and np.median(steps) < MAX_STEP_RATIO * steps.min())
