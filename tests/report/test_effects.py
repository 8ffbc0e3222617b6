"""Effects from a file to the report and to effects.csv."""

import numpy as np
import pandas as pd
import pytest

from givenz.errors import InputError
from givenz.report.console import format_answers

N = 400
MAIN = {"response": "y", "predictor": "x", "given": ["z"]}
Z, X, NOISE = np.random.default_rng(0).normal(size=(3, N))


def run(project, columns, test=MAIN, table=None, **config):
    pd.DataFrame(columns).to_csv(project.directory / "data.csv", index=False)
    tables = {"data": {"path": "data.csv"} | (table or {})}
    project.write_config(tables=tables, tests={"main": test}, **config)
    return project.compute(html=True)


def read_effects(project):
    return pd.read_csv(project.reports / "effects.csv")


def read_html(project):
    return " ".join((project.reports / "report.html").read_text("utf-8").split())


def write_table(*counts):
    """For each of two sites: unexposed without and with the event, then exposed likewise."""
    cells = [(z, x, y) for z in "ab" for x in ("never", "smoker") for y in ("control", "case")]
    return pd.DataFrame(cells, columns=["z", "x", "y"]).assign(n=counts)


def test_the_reference_sets_the_direction(project):
    counts, ratios = write_table(40, 20, 20, 40, 30, 15, 15, 30), []
    for variables in ({}, {"y": {"reference": "control"}}, {"x": {"reference": "smoker"}}):
        effect = run(project, counts, table={"count": "n"}, variables=variables).questions[0].effect
        ratios.append((effect.odds_ratio.estimate, effect.crude_odds_ratio.estimate))
        assert pd.read_csv(project.reports / "results.csv")["effect"][0] == ratios[-1][0]
    assert np.ravel(ratios) == pytest.approx([0.25, 0.25, 4, 4, 4, 4], rel=0.03)
    assert list(read_effects(project)["measure"]) == ["odds_ratio", "risk_difference"]
    assert list(read_effects(project).loc[0, ["level", "reference"]]) == ["never", "smoker"]


@pytest.mark.parametrize(("reference", "estimate"), [("control", 0), ("case", np.inf)])
def test_an_empty_cell_is_explained(project, reference, estimate):
    counts, variables = write_table(20, 30, 10, 0, 15, 35, 8, 0), {"y": {"reference": reference}}
    results = run(project, counts, table={"count": "n"}, variables=variables)
    first = read_effects(project).iloc[0]
    assert first["estimate"] == estimate
    assert 0.05 < (1 / first["low"] if estimate else first["high"]) < 0.3
    assert "bound the ratio on one side only" in format_answers(results, [])
    assert results.questions[0].table.counts[0] == [65, 0]


def test_units_steps_and_logarithms(project):
    columns = {"y": np.exp(0.02 * 10 * X + Z / 5 + NOISE / 20), "x": 100 + 10 * X, "z": Z}
    variables = {
        "y": {"transform": "log", "label": "<b>pay</b>", "unit": "$"},
        "x": {"per": 5, "unit": "$/h"},
    }
    results = run(project, columns, variables=variables)
    first = read_effects(project).iloc[0]
    assert (first["measure"], first["per"]) == ("ratio", 5)
    assert first["estimate"] == pytest.approx(np.exp(0.1), abs=0.005)
    assert "% higher per 5 $/h of x" in format_answers(results, [])
    assert "<b>pay" not in read_html(project)
    assert "Usual linear regression" in read_html(project)
    assert "something unmeasured would have to explain" in read_html(project)


@pytest.mark.parametrize(
    ("y", "margin", "verdict", "text"),
    [
        (NOISE, 0.3, "negligible", "There is no evidence of a link, and"),
        (NOISE + 0.3 * X, 0.6, "negligible", "There is evidence of a link, but"),
        (NOISE, 0.01, "no evidence", "do not show that the effect is negligible"),
        (NOISE + X**2, 5, "evidence", "seems to bend"),
        (NOISE + X * Z, 5, "evidence", "seems to change with z"),
    ],
)
def test_negligible(project, y, margin, verdict, text):
    results = run(project, {"y": y + Z, "x": X, "z": Z}, MAIN | {"negligible": margin})
    assert results.questions[0].verdict == verdict
    assert text in format_answers(results, [])


def test_a_rare_level_has_no_contrast_and_is_no_reference(project):
    arm = np.r_[["Aaron"], np.resize(["=low", "high"], N - 1)]
    run(project, {"y": NOISE + (arm == "high"), "x": arm, "z": Z}, MAIN | {"negligible": 9})
    assert read_effects(project)[["level", "reference"]].to_numpy().tolist() == [["high", "'=low"]]
    assert project.verdicts == ["evidence"]
    assert not any(b"Aaron" in content for content in project.read_outputs().values())


def test_the_rows_are_described_with_the_dropped_beside_them(project):
    z = pd.Series(Z).mask(np.arange(N) < 30)
    frame = pd.DataFrame({"y": NOISE, "x": X > 0, "z": z, "w": pd.Series(Z[::-1])[20:-3]})
    results = run(project, frame, MAIN | {"given": ["w", "z"]})
    profile, retained = results.questions[0].profile, frame.dropna()
    assert [group.rows for group in profile.groups] == [
        367,
        sum(~retained["x"]),
        sum(retained["x"]),
        33,
    ]
    used, _, exposed, dropped = profile.variables["y"].summaries
    groups = retained["y"], retained["y"][retained["x"]], frame["y"].drop(retained.index)
    for summary, values in zip((used, exposed, dropped), groups, strict=True):
        # Rounding moves a mean by at most 1.5 standard deviations over the row count.
        tolerance = 1.5 * max(values.std(), retained["y"].std()) / len(values)
        assert summary.mean == pytest.approx(values.mean(), abs=tolerance)
    assert used.sd == pytest.approx(retained["y"].std(), rel=0.03)
    # Only three dropped rows have z.
    assert profile.variables["z"].summaries[-1] is None
    assert "lost to z (30 missing, of which 10 lack nothing else) and w (23" in read_html(project)


def test_a_screen_gives_directions(project):
    columns = {"y": X - Z + NOISE, "x": X, "z": Z, "none": NOISE[::-1]}
    results = run(project, columns, {"response": "y", "each": "*"})
    assert "x (higher)" in format_answers(results, [])
    assert "z (lower)" in format_answers(results, [])
    assert list(read_effects(project)["predictor"]) == ["x", "z", "none"]
    assert "At a glance" in read_html(project)


def test_the_methods_name_only_what_ran(project):
    run(project, write_table(40, 20, 20, 40, 30, 15, 15, 30), table={"count": "n"})
    methods = read_html(project).split('id="methods"')[1].split("</section>")[0]
    assert "permutation within blocks" in methods
    assert not any(word in methods for word in ("pMDAD", "cluster", "Curves", "Holm", "hazard"))


def test_a_users_own_effects_file_is_not_replaced(project):
    project.compute()
    (project.reports / "effects.csv").write_text("mine")
    with pytest.raises(InputError, match=r"effects\.csv would be replaced"):
        project.compute()
