"""The study's results.csv, report.html and tables.md."""

import json
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from givenz.atomic import write_atomically
from givenz.study.markdown import format_tables
from givenz.study.presentation import get_method_title, get_suite_title, is_high
from givenz.versions import get_versions
lazy from givenz.report.html import build_environment

COLUMNS = (
    *("suite", "scenario", "null", "n", "method", "runs", "seed", "rejected_5", "rejected_1"),
    *("untestable", "published", "median_angle", "coverage", "width", "tail", "after_holm"),
    "variant",
)


def write_report(cells: Sequence[dict[str, object]], files: Sequence[str]) -> None:
    """Write the outputs to the working directory. `files` hold the results of `cells`."""
    summaries = [json.loads(Path(file).read_bytes()) for file in files]
    results = pd.DataFrame([a | b for a, b in zip(cells, summaries, strict=True)], columns=COLUMNS)
    source = Path(__file__).with_name("study.html").read_text("utf-8")
    template = build_environment().from_string(source)
    html = template.render(
        title="Simulation study",
        seed=cells[0]["seed"],
        version=get_versions()["givenz"],
        suites=[
            _build_suite_context(str(name), rows)
            for name, rows in results.groupby("suite", sort=False)
        ],
    )
    table = results.assign(null=results["null"].map({True: "true", False: "false"}))
    text = table.to_csv(index=False, float_format="%.4g", lineterminator="\n")
    texts = {"results.csv": text, "report.html": html, "tables.md": format_tables(results)}
    write_atomically({Path(name): content.encode() for name, content in texts.items()})


def format_summary(file: Path) -> str:
    summary = summarize_methods(pd.read_csv(file))
    return summary.to_string(index=False, na_rep="-", float_format="%.3f")


def summarize_methods(results: pd.DataFrame) -> pd.DataFrame:
    """Return the worst null, mean power and mean gap to the source, by suite and method."""
    rates = results["rejected_5"]
    parts = results.assign(
        level=rates.where(results["null"]),
        power=rates.mask(results["null"]),
        gap=(rates - results["published"]).abs(),
    )
    return parts.groupby(["suite", "method"], sort=False, as_index=False).agg(
        runs=("runs", "min"),
        worst_null=("level", "max"),
        mean_power=("power", "mean"),
        mean_gap=("gap", "mean"),
    )


def _build_suite_context(name: str, results: pd.DataFrame) -> dict[str, object]:
    """Return a suite's template context: a row per scenario and size, a column per method."""
    marked = results.assign(high=is_high(results))
    rows: dict[tuple[str, int, bool], dict[str, Mapping[Hashable, object]]] = {}
    for cell in marked.to_dict("records"):
        rows.setdefault((cell["scenario"], cell["n"], cell["null"]), {})[cell["method"]] = cell
    return {
        "title": get_suite_title(name),
        "methods": [
            {"title": get_method_title(method["method"])} | method
            for method in summarize_methods(results).to_dict("records")
        ],
        "rows": rows,
    }
