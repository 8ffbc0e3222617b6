"""Matching of names and labels, ignoring case and whitespace."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable

# Readers append this word joiner to text that stands for an unreadable value.
INVALID_MARK = "\u2060"
ENCODING_REMEDY = (
    "Set the table's `encoding` to the file's own: windows-1252 (Western European Excel),"
    " windows-1251, gbk, shift_jis or another."
)
INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")


def clean_text(text: str) -> str:
    """Remove redundant whitespace and invisible characters."""
    return " ".join(INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def normalize_name(text: str) -> str:
    """Return the form in which two spellings of one name are equal."""
    return unicodedata.normalize("NFKC", clean_text(text)).casefold()


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def match_names(query: str, names: Collection[str]) -> list[str]:
    """Return the exact match of `query`, or else its other spellings or its glob matches."""
    if query in names:
        return [query]
    normalized = normalize_name(query)
    spellings = [name for name in names if normalize_name(name) == normalized]
    if spellings or not is_pattern(query):
        return spellings
    # Not fnmatch: brackets are common in column names, as in "dose [mg]".
    escaped = re.escape(normalized).replace(r"\*", ".*").replace(r"\?", f".{INVALID_MARK}?")
    pattern = re.compile(escaped)
    return [name for name in names if pattern.fullmatch(normalize_name(name))]


def format_names(names: Iterable[str], max_count: int = 8) -> str:
    quoted = [repr(name) for name in names]
    listed = ", ".join(quoted[:max_count])
    return f"{listed} and {len(quoted) - max_count} more" if len(quoted) > max_count else listed


def format_suggestion(query: str, names: Collection[str]) -> str:
    """Return a sentence that suggests the name nearest to `query`, or else lists `names`."""
    if not query.isascii() and any(f"\ufffd{INVALID_MARK}" in name for name in names):
        return f"Some names in the file could not be decoded. {ENCODING_REMEDY}"
    by_normalized = {normalize_name(name): name for name in names}
    nearest = difflib.get_close_matches(normalize_name(query), by_normalized, n=1)
    return (
        f"Did you mean {by_normalized[nearest[0]]!r}?"
        if nearest
        else f"Known: {format_names(names)}."
    )
