"""Conversion of a column to a category."""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa

from givenz.io.columns.codebook import Codebook, normalize_label
from givenz.io.columns.column import Column, factorize
from givenz.io.names import clean_text, format_names

# A whole number saved as a float. In 1.000, the point may separate thousands.
ZERO_FRACTION = re.compile(r"^(-?\d+)\.00?$")


def parse_labels(cells: pa.Array, codebook: Codebook) -> Column:
    """Return a category in the order of `codebook`, or else in alphabetical order.

    Spellings of a label merge into the most frequent. Booleans and whole numbers have one spelling,
    whichever format they were stored in.
    """
    codes, distinct = factorize(cells)
    names = [codebook.get_label(value) for value in distinct]
    labels = [
        n or ZERO_FRACTION.sub(r"\1", clean_text(v)) for n, v in zip(names, distinct, strict=True)
    ]
    if any(names):
        # The label of one code must not merge with another code that has none.
        unlabelled = {label for label, name in zip(labels, names, strict=True) if not name}
        for index, name in enumerate(names):
            if name in unlabelled:
                labels[index] = f"{name} ({distinct[index]})"
    elif all(label.lower() in ("true", "false") for label in labels):
        labels = [label.capitalize() for label in labels]
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    spellings: dict[str, list[int]] = defaultdict(list)
    for code in np.argsort(-counts, kind="stable"):
        spellings[normalize_label(labels[code], codebook.match_case)].append(int(code))
    groups = [spellings[key] for key in sorted(spellings)]
    groups.sort(key=lambda group: codebook.get_rank(distinct[group[0]]))
    level_indices = np.full(len(labels) + 1, np.nan)
    for index, group in enumerate(groups):
        level_indices[group] = index
    variants = [list(dict.fromkeys(labels[code] for code in group)) for group in groups]
    merged = tuple(format_names(group) for group in variants if len(group) > 1)
    levels = tuple(group[0] for group in variants)
    return Column("text", level_indices[codes], levels, merged, has_order=codebook.has_order)
