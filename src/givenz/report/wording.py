"""Numbers and lists as a reader expects them."""

import math
import re

from givenz.results.base import round_significant
from givenz.results.formatting import truncate_middle

DASH, LESS_EQUAL = "\N{EN DASH}", "\N{LESS-THAN OR EQUAL TO}"
# Past this many, an exponent is easier to read.
MAX_DECIMALS = 7
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_p_value(p: float | None) -> str:
    if p is None:
        return DASH
    if p < 1e-6:
        return "<0.000001"
    # Two digits could put a value near the usual threshold on its wrong side.
    return f"{p:.3f}" if 0.01 <= p < 0.1 else f"{p:.2f}" if p >= 0.1 else _format_significant(p, 2)


def is_at_floor(p: float | None, *resamples: int | None) -> bool:
    """No resample reached the statistic, so the p-value is only a bound.

    resamples: those drawn, and any cap. Splitting gives true estimates between the two floors.
    """
    return p is not None and any(
        round_significant(p) == round_significant(1 / (n + 1)) for n in resamples if n
    )


def format_p_cell(p: float | None, is_bound: bool) -> str:
    """For a table's cell."""
    text = format_p_value(p)
    return f"{LESS_EQUAL}\N{NO-BREAK SPACE}{text}" if is_bound and text[0] != "<" else text


def format_p_clause(p: float | None, is_bound: bool = False) -> str:
    """For a sentence. Far out, a p-value from a normal approximation is only known to be small."""
    if p is not None and p < 1e-4 and not is_bound:
        return "p < 0.0001"
    text = format_p_value(p)
    return f"p < {text[1:]}" if text[0] == "<" else f"p {LESS_EQUAL if is_bound else '='} {text}"


def quote(level: object) -> str:
    return f"\u201c{truncate_middle(str(level))}\u201d"


def format_to_precision(value: float, margin: float, min_decimals: int = 0) -> str:
    """With the decimals that show two digits of its margin of error."""
    if not 0 < margin < math.inf:
        return format_number(value)
    decimals = max(min_decimals, 1 - math.floor(math.log10(margin)))
    if decimals > MAX_DECIMALS or abs(value) >= 1e12:
        return f"{value:.3g}"
    return f"{value:z,.{decimals}f}"


def format_number(value: float | None) -> str:
    if value is None:
        return DASH
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:.3g}"


def format_percent(share: float | None) -> str:
    if share is None:
        return DASH
    share = min(max(share, 0), 1)
    if 0 < share < 0.001:
        return _format_significant(100 * share, 1) + "%" if share >= 1e-5 else "0.001%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def format_standard_error(value: float) -> str:
    return _format_significant(value, 1)


def _format_significant(value: float, digits: int) -> str:
    """Significant digits without an exponent."""
    return f"{float(f'{value:.{digits}g}'):.12f}".rstrip("0").rstrip(".")


def escape_control_characters(text: str) -> str:
    """Spell out the characters that would drive a terminal, reorder text or break an SVG file."""
    return CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)
