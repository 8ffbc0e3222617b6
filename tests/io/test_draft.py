"""`givenz init --from` drafts a config that passes `givenz check`."""

import numpy as np
import pandas as pd
import pytest
import yaml

from givenz.cli import main
from givenz.pipeline.runner import BUNDLE


@pytest.fixture
def run_draft(tmp_path):
    def run_draft(file, *options):
        assert main(["init", str(tmp_path / "new"), "--from", str(file), *options]) == 0
        assert main(["check", str(tmp_path / "new")]) == 0
        return yaml.safe_load((tmp_path / "new" / "config.yaml").read_text())

    return run_draft


def test_visits(run_draft):
    table = run_draft(BUNDLE / "data" / "content.csv")["tables"]["data"]
    assert (table["id"], table["time"]) == ("id", "age_days")


def test_visits_whose_id_has_another_name(run_draft, tmp_path):
    visits = pd.read_csv(BUNDLE / "data" / "content.csv").rename(columns={"id": "infant"})
    visits.drop_duplicates(["infant", "age_days"]).to_csv(tmp_path / "a.csv", index=False)
    table = run_draft(tmp_path / "a.csv")["tables"]["data"]
    assert (table["id"], table["time"]) == ("infant", "age_days")


def test_table_of_counts(run_draft, tmp_path, capsys):
    survey = pd.read_csv(BUNDLE / "data" / "whickham.csv")
    survey.value_counts(["outcome", "smoker"]).reset_index().to_csv(
        tmp_path / "a.csv", index_label="row"
    )
    config = run_draft(tmp_path / "a.csv")
    assert (config["tables"]["data"]["count"], config["tests"]["first"]["response"]) == (
        "count",
        "outcome",
    )
    assert "Test first: 1,314 complete rows" in capsys.readouterr().out


def test_spectra(run_draft):
    variables = run_draft(BUNDLE / "data" / "tecator.csv")["variables"]
    assert variables == {"absorbance": {"columns": "absorbance_*", "kind": "curve"}}


def test_special_characters_in_names_are_quoted(run_draft, tmp_path, capsys):
    names = ["no", "a: [b] #c", "1e3", *(str(wavelength) for wavelength in range(850, 862, 2))]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 9)), columns=names)
    with pd.ExcelWriter(tmp_path / "lab.xlsx") as writer:
        frame[:2].to_excel(writer, sheet_name="Old", index=False)
        frame.to_excel(writer, sheet_name="New", index=False)
    config = run_draft(tmp_path / "lab.xlsx", "--sheet", "New")
    assert config["variables"]["curve"]["columns"] == names[3:]
    assert "Test first: 20 complete rows" in capsys.readouterr().out


def test_draft_ignores_measured_counts_ambiguous_names_and_constants(run_draft, tmp_path):
    plots = {"year": 2020, "count": [3, 9, 4, 1, 8] * 4, "spray": list("ab") * 10}
    plots["child"] = ["yes"] * 10 + ["no"] * 10
    pd.DataFrame(plots).to_csv(tmp_path / "a.csv", index=False)
    config = run_draft(tmp_path / "a.csv")
    assert list(config["tables"]["data"]) == ["path"]
    assert config["tests"]["first"]["response"] == "count"


def test_repeated_id_without_times_is_drafted_as_the_cluster(run_draft, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["x", "y"])
    frame.assign(patient=np.arange(40) // 2).to_csv(tmp_path / "a.csv", index=False)
    assert run_draft(tmp_path / "a.csv")["tables"]["data"]["cluster"] == "patient"


def test_design_hints_are_comments(run_draft, tmp_path, capsys):
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=60), "futime": rng.random(60), "status": [0, 1] * 30}
    columns |= {"hospital": np.arange(60) // 4, "person_weight": rng.random(60)}
    columns["day"] = rng.permutation(pd.date_range("2024-01-01", periods=60))
    pd.DataFrame(columns).sample(frac=1, random_state=0).to_csv(tmp_path / "a.csv", index=False)
    assert list(run_draft(tmp_path / "a.csv")["tables"]["data"]) == ["path"]
    for text in (capsys.readouterr().out, (tmp_path / "new" / "config.yaml").read_text()):
        for hint in ("cluster: hospital", "weights: person_weight", "order: day"):
            assert hint in text
        assert "{kind: survival, time: futime, event: status}" in text


def test_ordinary_table_gets_no_hints(run_draft, tmp_path, capsys):
    rng = np.random.default_rng(0)
    columns = {"weight": rng.normal(70, 9, 60), "age": np.arange(60) // 3, "site": list("ab") * 30}
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    run_draft(tmp_path / "a.csv")
    assert "Consider" not in capsys.readouterr().out


def test_parquet_directory(run_draft, tmp_path, capsys):
    survey = pd.read_csv(BUNDLE / "data" / "whickham.csv")
    survey.to_parquet(tmp_path / "survey", partition_cols=["smoker"])
    run_draft(tmp_path / "survey")
    assert "Test first: 1,314 complete rows" in capsys.readouterr().out


def test_numbered_columns_alone_are_not_one_curve(run_draft, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 6))).add_prefix("V")
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert run_draft(tmp_path / "a.csv")["tests"]["first"]["predictor"] == "V1"


def test_guess_that_leaves_no_variables_is_skipped(run_draft, tmp_path):
    columns = {"pair": np.arange(30) // 2, "time": np.arange(30) * 7 % 31}
    frame = pd.DataFrame(columns | {"treated": [0, 1] * 15})
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert "time" not in run_draft(tmp_path / "a.csv")["tables"]["data"]
