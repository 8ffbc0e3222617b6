"""The examples in the public docstrings give the output that they show."""

import doctest
from importlib import import_module

import pytest


@pytest.mark.parametrize(
    "module",
    ["means.bandwidth", "means.divergences", "tables.index", "tables.kernel", "tables.pearson"],
)
def test_examples(module):
    results = doctest.testmod(import_module(f"givenz.published.{module}"))
    assert results.attempted > 0
    assert results.failed == 0
