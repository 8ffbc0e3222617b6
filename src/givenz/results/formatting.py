"""Numbers and tables as plain text, for `repr` and `summary()`."""

from collections.abc import Iterable, Sequence

# The time to lay out a table grows with the square of its labels' length.
MAX_LABEL_LENGTH = 120


def format_pvalue(pvalue: float, resamples: int | None = None) -> str:
    """Format `pvalue`, as a bound if it is the smallest that `resamples` draws can give."""
    at_floor = resamples and pvalue <= 1 / (resamples + 1)
    return f"p {'<=' if at_floor else '='} {pvalue:.3g}"


def format_interval(*values: float | None) -> str:
    """Format an estimate and its two confidence limits."""
    return "{} ({} to {})".format(*("None" if v is None else f"{v:.4g}" for v in values))


def format_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return one line per row, with the columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]


def join_names(names: Iterable[str], max_count: int = 6) -> str:
    """Join as in "a, b and c". Past `max_count`, the rest are only counted."""
    items = list(names)
    if len(items) > max_count:
        items = [*items[: max_count - 1], f"{len(items) - max_count + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def truncate_middle(text: str, width: int = MAX_LABEL_LENGTH) -> str:
    """Cut out the middle, since long names often differ only at their ends."""
    if len(text) <= width:
        return text
    tail = width // 3
    return f"{text[: width - tail - 1]}\N{HORIZONTAL ELLIPSIS}{text[-tail:]}"
