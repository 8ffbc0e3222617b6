"""Drafting a commented config from a user's file."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from givenz.dataset.limits import MIN_ROWS
from givenz.errors import InputError
from givenz.io.columns.column import Column
from givenz.io.hints import guess_count_column, guess_design_columns, guess_survival_columns
from givenz.io.names import match_names, normalize_name
from givenz.io.rows.ids import find_first_duplicate, find_id_columns
from givenz.io.specs import TableSpec
from givenz.io.summary import ColumnSummary, summarize_column
from givenz.io.table import Table, read_table
from givenz.io.variables import NUMBER_IN_NAME, parse_grid

TIME_NAME = re.compile(r"time|date|day|week|month|year|visit|wave|age|hour|minute|occasion")
# Heuristic: fewer numbered columns than this are more often items than a curve.
MIN_CURVE_POINTS = 5
# Heuristic: where subjects have fewer visits than this, a repeated id is a cluster.
MIN_MEAN_VISITS = 1.2
CONDITIONS = {
    "count": "each row stands for that many subjects",
    "cluster": "rows that share it may depend on each other",
    "order": "the rows are a series",
    "weights": "these are sampling weights",
}


def draft_config(content: bytes, spec: TableSpec, title: str) -> str:
    table, keys, advice = _infer_table(content, spec)
    columns = [summarize_column(table, name) for name in table.names]
    curves = _find_wide_curves(columns)
    in_curves = {name for names in curves.values() for name in names}
    if len(curves) + sum(bool(c.kind) and c.name not in in_curves for c in columns) < 2:
        curves, in_curves = {}, set()  # A test needs two variables.
    single = [column for column in columns if column.name not in in_curves]
    names = [column.name for column in single if column.kind] + list(curves)
    names += ["RESPONSE", "PREDICTOR"][len(names) :]
    settings = spec.model_dump(exclude_defaults=True) | keys
    lines = [
        "# A draft. Edit the test at the end, then run `givenz check` and `givenz run`.",
        f"title: {_quote(title)}",
        "",
        "tables:",
        "  data:",
        *(f"    {key}: {_quote(value)}" for key, value in settings.items()),
        *(f"    # {line}" for line in advice),
        *(f"    # {line}" for line in format_design_hints(table)),
        "",
        "# How the columns were read:",
        *(f"#   {column.name}: {column.text}" for column in single),
        "",
        "# Only for what a column's name cannot say.",
        "variables:",
    ]
    if survival := format_survival_hint(table):
        lines.append(f"  # {survival}")
    for name, members in curves.items():
        selector = _format_selector(members, list(table.names))
        lines += [
            f"  # {len(members)} numbered columns. If they have no order, use `kind: vector`.",
            f"  {_quote(name)}: {{columns: {selector}, kind: curve}}",
        ]
    for column in single:
        if column.looks_like_codes:
            lines.append(
                f"  # {_quote(column.name)}: {{kind: category}}  # if its values are codes"
            )
        elif "at: first" in column.text:
            lines.append(f"  # {_quote(column.name)}: {{at: first}}  # it varies within a subject")
    lines += [
        "",
        "# Does the predictor still matter for the response, once `given` is accounted for?",
        "# These names are only the first usable columns: put your own question here.",
        "tests:",
        "  first:",
        f"    response: {_quote(names[0])}",
        f"    predictor: {_quote(names[1])}",
        f"    given: [{', '.join(map(_quote, names[2:3]))}]",
    ]
    return "\n".join(lines) + "\n"


def format_design_hints(table: Table) -> list[str]:
    """Return config lines for the design keys that the table may need."""
    hints = guess_design_columns(table).items()
    return [f"{key}: {_quote(name)}  # if {CONDITIONS[key]}" for key, name in hints]


def format_survival_hint(table: Table) -> str | None:
    """Return an entry of `variables` for a likely survival time, or None."""
    if not (pair := guess_survival_columns(table)):
        return None
    time, event = map(_quote, pair)
    return (
        f"survival: {{kind: survival, time: {time}, event: {event}}}"
        "  # if follow-up can end without the event"
    )


def _infer_table(content: bytes, spec: TableSpec) -> tuple[Table, dict[str, str], list[str]]:
    """Return the table, keys and comments of the first candidate that keeps all rows usable."""
    lenient = {"independent_rows": True, "ignore_file_weights": True}
    plain = read_table(content, spec.model_copy(update=lenient))
    weights = {"weights": name} if (name := plain.metadata.weight_column) else {}
    for keys, advice in _generate_candidates(plain):
        keys = keys if "count" in keys else keys | weights
        with suppress(InputError):
            table = read_table(content, spec.model_copy(update=keys))
            usable = (name for name in table.names if summarize_column(table, name).kind)
            if table.dropped == plain.dropped and len(list(islice(usable, 2))) == 2:
                return table, keys, advice
    return (
        plain,
        weights,
        ["If a subject has several rows, set `cluster`, or `id` and `time`, here."],
    )


def _generate_candidates(table: Table) -> Iterator[tuple[dict[str, str], list[str]]]:
    """Yield the table keys that the columns suggest, each with comments for the draft."""
    columns = {name: column for name in table.names if (column := table.get_valid_column(name))}
    if count := guess_count_column(table):
        yield {"count": count}, ["`count` is a guess: each row stands for that many subjects."]
    named = find_id_columns(table)
    repeating = [name for name in named if find_first_duplicate(table, name)]
    if named and not repeating:
        yield {"id": named[0]}, []
        return
    times = [
        name
        for name, column in columns.items()
        if column.type == "date"
        or (column.type == "number" and TIME_NAME.search(normalize_name(name)))
    ]
    visits = [
        (visit_count, columns[time].type == "date", subject, time)
        for time in times
        for subject in repeating or columns
        if (visit_count := _count_visits(table, subject, columns[time], is_named=bool(repeating)))
    ]
    if visits:
        _, is_date, subject, time = max(visits, key=lambda guess: guess[:2])
        keys = {"id": subject, "time": time} | ({"time_from": "first_visit"} if is_date else {})
        yield keys, ["`id` and `time` are guesses: check them."]
    if repeating:
        advice = f"{repeating[0]} repeats. For a curve per subject, set `id` and `time` instead."
        yield {"cluster": repeating[0]}, [advice]


def _count_visits(table: Table, subject: str, time: Column, is_named: bool) -> int:
    """Return the number of visits if `subject` and `time` can be the id and the time, or 0."""
    ids = table.get_column(subject, as_labels=True)
    visits, subjects = len(np.unique(ids.values + 1j * time.values)), len(ids.levels)
    if is_named:
        return visits if visits >= MIN_MEAN_VISITS * subjects else 0
    # Without an id-like name, require one row per visit and contiguous rows per subject.
    runs = np.count_nonzero(np.diff(ids.values)) + 1
    is_panel = visits == len(ids.values) >= 2 * subjects and runs == subjects >= MIN_ROWS
    return visits if is_panel else 0


def _find_wide_curves(columns: list[ColumnSummary]) -> dict[str, list[str]]:
    """Return the groups of numeric columns whose names differ by one number only."""
    families = defaultdict(list)
    for column in columns:
        if column.kind == "scalar":
            families[NUMBER_IN_NAME.sub("#", column.name)].append(column.name)
    used_names = {normalize_name(column.name) for column in columns}
    curves = {}
    for stem, names in families.items():
        if len(names) >= MIN_CURVE_POINTS and parse_grid(tuple(names)) is not None:
            name = stem.split("#")[0].strip(" _.-") or "curve"
            while normalize_name(name) in used_names:
                name += "_curve"
            used_names.add(normalize_name(name))
            curves[name] = names
    return curves


def _format_selector(members: list[str], names: list[str]) -> str:
    """Return a pattern that matches exactly `members` among `names`, or else their list."""
    pattern = re.sub(r"\*+", "*", NUMBER_IN_NAME.sub("*", members[0]))
    if match_names(pattern, names) == members:
        return _quote(pattern)
    return f"[{', '.join(map(_quote, members))}]"


def _quote(text: object) -> str:
    plain = re.fullmatch(r"[A-Za-z_][\w./-]*", str(text), re.ASCII) and text != "null"
    return str(text) if plain else json.dumps(text, ensure_ascii=False)
