"""The Python examples of the manual run, and their assertions hold."""

import doctest
import re
from pathlib import Path

import pytest

import givenz

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/architecture.md"])
def test_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


@pytest.mark.parametrize(
    "name", ["pmdad", "pmdd", "contingency", "describe", "screen", "adjust", "Survival", "Result"]
)
def test_docstring_examples_run(name):
    (example,) = doctest.DocTestFinder(recurse=False).find(getattr(givenz, name), globs={})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
