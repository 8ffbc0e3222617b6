import pandas as pd

from givenz.study.markdown import format_tables
from givenz.study.report import COLUMNS


def render(suite, *rows):
    names = ("scenario", "variant", "null", "n", "method", "runs", "rejected_5", "coverage")
    cells = [dict(zip(names, row, strict=False), suite=suite, seed=7) for row in rows]
    return format_tables(pd.DataFrame(cells, columns=COLUMNS)).splitlines()[2:]


def test_variants_share_a_row_and_only_a_high_null_is_bold():
    assert render(
        "real",
        ("wages", "null", True, 500, "pmdad", 200, 0.08),
        ("wages", "null", True, 500, "boosted", 50, 0.12),
        ("wages_line", "line", False, 500, "pmdad", 100, 0.9),
        ("wages_line", "line", False, 500, "boosted", 50, 0.5),
    ) == [
        "Seed 7; n = 500; default / boosted trees; 200 or 100 / 50 runs a cell.",
        "",
        "| scenario | null | line |",
        "| --- | --- | --- |",
        "| `wages` | 0.080 / **0.120** | 0.900 / 0.500 |",
    ]


def test_sizes_are_columns_and_a_cell_not_run_stays_empty():
    rows = [("a", 30, 0.01), ("a", 100, 0.02), ("b", 100, 0.04), ("c", 100, 0.06)]
    assert render("panel", *((s, "", True, n, "pmdad", 99, rate) for s, n, rate in rows))[2:] == [
        "| null | n = 30 | n = 100 |",
        "| --- | --- | --- |",
        "| `a` | 0.010 | 0.020 |",
        "| `b` |  | 0.040 |",
        "| `c` |  | 0.060 |",
        "| mean | 0.010 | 0.040 |",
    ]


def test_long_table_is_folded_without_losing_a_figure():
    lines = render("panel", *((f"s{k}", "", False, 100, "pmdad", 9, k / 10) for k in range(10)))
    assert lines[4] == "| `s0` | 0.000 | `s4` | 0.400 | `s8` | 0.800 |"
    assert lines[6:] == [
        "| `s2` | 0.200 | `s6` | 0.600 | mean | 0.450 |",
        "| `s3` | 0.300 | `s7` | 0.700 |  |  |",
    ]


def test_interval_shows_its_coverage_alone():
    lines = render("share", ("large", "", False, 100, "share", 9, 1.0, 0.95))
    assert lines[2::2] == ["| scenario | coverage |", "| `large` | 0.950 |"]
