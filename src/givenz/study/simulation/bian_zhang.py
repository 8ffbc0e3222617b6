"""Examples 1 to 3 of Bian & Zhang (2026), with the rejection rates of their Tables 1 to 3.

Scenarios (iv) and (v) are true nulls: X multiplies noise of mean zero there.
"""

from functools import partial

import numpy as np

from givenz.study.scenarios.base import Data, Rng, Sampler, Scenario, to_curves
from givenz.study.scenarios.examples import build_example_1, build_example_2, build_example_3

GRID = np.linspace(0, 1, 201)
NULLS = ("i", "iv", "v")
METHODS = {
    "table1": ("pmdad_published", "pmdd_published"),
    "table2": ("pmdad_fourier", "pmdd_published"),
    "table3": ("pmdad_published", "pmdd_published"),
}

# Rejections in 1,000 runs: pMDAD then pMDD, for each sample size in turn.
TABLE_1 = {
    "i": {5: (41, 49, 44, 45), 15: (60, 53, 53, 47), 25: (41, 45, 57, 60),
          50: (56, 58, 50, 49), 100: (50, 50, 56, 56)},
    "ii": {5: (979, 152, 1000, 220), 15: (999, 74, 1000, 94), 25: (1000, 56, 1000, 72),
           50: (1000, 47, 1000, 49), 100: (999, 26, 1000, 43)},
    "iii": {5: (769, 105, 986, 136), 15: (855, 55, 998, 94), 25: (847, 52, 1000, 57),
            50: (779, 40, 998, 45), 100: (634, 22, 1000, 46)},
    "iv": {5: (770, 97, 1000, 99), 15: (1000, 68, 1000, 82), 25: (1000, 50, 1000, 61),
           50: (1000, 40, 1000, 48), 100: (1000, 27, 1000, 38)},
    "v": {5: (680, 173, 934, 208), 15: (742, 97, 982, 133), 25: (718, 75, 992, 94),
          50: (641, 58, 997, 78), 100: (591, 45, 999, 53)},
}  # fmt: skip
TABLE_2 = {
    "i": (46, 42, 61, 35),
    "ii": (648, 9, 979, 3),
    "iii": (659, 986, 971, 1000),
    "iv": (645, 33, 982, 30),
    "v": (642, 187, 987, 353),
}
TABLE_3 = {
    "i": (49, 47, 51, 62, 40, 47),
    "ii": (420, 744, 525, 924, 666, 983),
    "iii": (414, 80, 514, 100, 672, 140),
    "iv": (425, 58, 557, 92, 665, 132),
    "v": (434, 62, 511, 92, 686, 125),
}


def sample_cosine_series(case: str, rng: Rng, n: int) -> Data:
    """Draw Example 2, whose vectors are the coefficients of curves."""
    y, x, z = build_example_2(case)(rng, n)
    basis = np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(1, 51), GRID))
    return to_curves(y @ basis, x @ basis, z @ basis, GRID)


_ROWS: list[tuple[str, str, str, Sampler, tuple[int, ...], tuple[int, ...]]] = [
    *(
        ("table1", f"{case}_p{size}", case, build_example_1(case, size), (30, 50), counts)
        for case, rows in TABLE_1.items()
        for size, counts in rows.items()
    ),
    *(("table2", c, c, partial(sample_cosine_series, c), (10, 30), v) for c, v in TABLE_2.items()),
    *(("table3", c, c, build_example_3(c, GRID), (30, 50, 100), v) for c, v in TABLE_3.items()),
]
SCENARIOS = [
    Scenario(f"{table}_{name}", table, case in NULLS, sample, sizes, "pmdad")
    for table, name, case, sample, sizes, _ in _ROWS
]
PUBLISHED = {
    (f"{table}_{name}", n, method): counts[2 * column + offset] / 1000
    for table, name, _, _, sizes, counts in _ROWS
    for column, n in enumerate(sizes)
    for offset, method in enumerate(METHODS[table])
}
