from pathlib import Path

import pandas as pd
import pytest

from givenz.curves.recovery import recover

CONTENT = Path(__file__).parents[2] / "data" / "content.csv"


# From FPCA in R's fdapace 0.6.0, with its defaults: every tenth point of the mean, and lambda.
@pytest.mark.parametrize(
    ("column", "mean", "eigenvalues"),
    [
        ("bmi", [13.586, 18.505, 18.474, 17.788, 16.668, 15.91], [1482.5, 168.9, 15.1]),
        ("height", [49.454, 63.335, 70.489, 75.89, 81.304, 86.481], [3768.8, 324.5, 92.0]),
    ],
)
def test_pace_matches_fdapace_on_the_child_growth_data(column, mean, eigenvalues):
    visits = pd.read_csv(CONTENT)
    recovery = recover(visits["id"], visits["age_days"], visits[column], "pace")
    assert recovery.basis_size == len(eigenvalues)
    assert recovery.mean[::10] == pytest.approx(mean, rel=0.002)
    assert recovery.eigenvalues == pytest.approx(eigenvalues, rel=0.02)
