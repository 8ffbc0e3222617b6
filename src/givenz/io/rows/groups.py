"""Columns whose values belong to a group of rows, such as a subject's visits."""

import numpy as np
import pandas as pd
import pyarrow as pa

from givenz.arrays import Floats, Ints
from givenz.io.columns.column import factorize


def encode_groups(cells: pa.Array) -> Floats:
    """Return a code for each distinct value, and NaN for a missing one."""
    codes = factorize(cells)[0]
    return np.where(codes < 0, np.nan, codes)


def is_varying_within(values: Floats, groups: Ints | Floats) -> bool:
    """Return whether any group has two different values. NaN values and groups are ignored."""
    by_group = pd.Series(values).groupby(groups)
    return bool((by_group.max() > by_group.min()).any())
