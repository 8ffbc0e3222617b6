"""A column's codes and their labels, from the file and from the config."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from givenz.arrays import Ints
from givenz.io.columns.column import factorize, format_cells, is_text
from givenz.io.names import clean_text, normalize_name
from givenz.io.specs import Pairs

# A code in the form in which its spellings are equal, such as 1 and 1.0, or "Low" and "low".
type Key = str | float


def normalize_label(label: str, match_case: bool) -> str:
    """Return the form in which two spellings of one label are equal."""
    return clean_text(label) if match_case else normalize_name(label).rstrip(".")


class Codebook:
    """Names and orders a column's codes, and matches the config's values against them.

    labels: by code, the name that readers see, followed by the other names that refer to it.
    has_order: whether the file or the config gives the levels an order for display.
    """

    def __init__(
        self,
        file_labels: Mapping[str, str],
        config_labels: Pairs,
        order: Sequence[str],
        match_case: bool,
        decimal: str,
    ) -> None:
        self.match_case, self._decimal = match_case, decimal
        self.has_order = bool(file_labels or config_labels or order)
        counts = Counter(map(self.normalize, file_labels.values()))
        self.labels: dict[Key, list[str]] = {}
        for code, label in file_labels.items():
            is_shared = counts[self.normalize(label)] > 1
            self.labels[self.normalize(code)] = [f"{label} ({code})" if is_shared else label, label]
        ranked = [key for value in order for key in self.find_codes(value)]
        for key, label in [(k, label) for v, label in config_labels for k in self.find_codes(v)]:
            self.labels[key] = [label, *self.labels.get(key, ())]
            ranked.append(key)
        self._ranks = {key: rank for rank, key in enumerate(dict.fromkeys(ranked))}

    def normalize(self, text: str) -> Key:
        if text[:1] != "0" or not text.isdecimal() or text == "0":  # 007 is not 7.
            with suppress(ValueError):
                if math.isfinite(number := float(text.replace(self._decimal, "."))):
                    return number
        return normalize_label(text, self.match_case)

    def find_codes(self, value: str) -> list[Key]:
        """Return the codes that `value` refers to. A code takes precedence over a label."""
        if (key := self.normalize(value)) in self.labels:
            return [key]
        codes = [code for code, names in self.labels.items() if key in map(self.normalize, names)]
        return codes if isinstance(key, str) and codes else [key, *codes]

    def get_label(self, code: str) -> str | None:
        return self.labels.get(self.normalize(code), [None])[0] if self.labels else None

    def get_rank(self, code: str) -> tuple[float, float]:
        """Return the sort key of `code`: its index in the stated order, and then its number."""
        key = self.normalize(code) if self.has_order else ""
        return self._ranks.get(key, math.inf), key if isinstance(key, float) else math.inf

    def match_cells(self, cells: pa.Array, values: Sequence[str]) -> Ints:
        """Return each cell's index in `values`, which are codes or labels, or -1 if it has none."""
        indices = {key: i for i, value in enumerate(values) for key in self.find_codes(value)}
        # 1.1 and 1.10 are one number, but may be two labels.
        exact = {value: index for index, value in enumerate(values)}
        codes, distinct = factorize(cells)
        matches = [exact.get(cell, indices.get(self.normalize(cell), -1)) for cell in distinct]
        return np.array([*matches, -1])[codes]

    def recode(self, cells: pa.Array, pairs: Pairs) -> pa.Array:
        """Replace the cells that match the first value of a pair by the second, all at once."""
        indices = self.match_cells(cells, [old for old, _ in pairs])
        # A label stands for its code.
        keys = [self.find_codes(new)[0] for _, new in pairs]
        if is_text(cells) or pa.types.is_temporal(cells.type) or str in map(type, keys):
            texts = [self._format_code(key, new) for key, (_, new) in zip(keys, pairs, strict=True)]
            cells, replacements = format_cells(cells), pa.array(texts)
        else:
            cells, replacements = cells.cast(pa.float64(), safe=False), pa.array(keys)
        return pc.if_else(indices >= 0, replacements.take(indices.clip(min=0)), cells)

    def _format_code(self, key: Key, spelling: str) -> str:
        if isinstance(key, float):
            return f"{key:.15g}".replace(".", self._decimal)
        return key if key in self.labels else spelling


@cache
def build_empty_codebook(match_case: bool, decimal: str) -> Codebook:
    """Return the codebook that all columns without labels share."""
    return Codebook({}, (), (), match_case, decimal)
