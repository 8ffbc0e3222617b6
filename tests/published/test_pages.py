"""The examples in the pages on curves and on the published methods run, and say what they claim."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_page(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S):
        exec(code, names)
    return names


def test_curves_page(monkeypatch):
    names = run_page("curves.md", monkeypatch)
    assert names["bmi"].values.shape == (197, 51)
    assert names["fit"].heldout_rmse < names["fit"].baseline_rmse / 2


def test_published_page(monkeypatch):
    names = run_page("published.md", monkeypatch)
    assert names["angle"].pvalue < 0.05 < 0.95 < names["distance"].pvalue
    assert names["crude"].pvalue < 0.01 < names["kernel"].pvalue
