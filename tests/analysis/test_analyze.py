"""`analyze` gives the command's results, and rejects the same inputs."""

import doctest
import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import yaml

import givenz
from givenz import frame_api
from givenz.analysis.config import build_config_schema
from givenz.results import Results

DOCS = Path(__file__).parents[2] / "docs"
MAIN = {"response": "y", "predictor": "x", "given": ["z"]}


def test_example_gives_the_same_files_as_the_command(example, tmp_path):
    config = yaml.safe_load(example.config.read_text())
    frames = {k: pd.read_csv(example.directory / v["path"]) for k, v in config["tables"].items()}
    results = givenz.analyze(frames, **config)
    results.write_report(tmp_path / "out")
    for name in ("results", "effects"):
        file = example.reports / f"{name}.csv"
        assert (tmp_path / "out" / file.name).read_bytes() == file.read_bytes()
        pd.testing.assert_frame_equal(results.to_frame(name), pd.read_csv(file))
    assert (tmp_path / "out" / "report.pdf").read_bytes().startswith(b"%PDF")
    assert Results.read(tmp_path / "out" / "results.json") == results


def test_large_screen_gives_the_same_results_as_the_command(project):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(80, 200))).add_prefix("g")
    project.write_data().join(noise).to_csv(project.directory / "data.csv", index=False)
    project.write_config(tests={"main": {"response": "y", "each": "*", "given": "z"}})
    expected = project.compute()
    actual = givenz.analyze(
        pd.read_csv(project.directory / "data.csv"), response="y", each="*", given="z"
    )
    assert actual.settled[0].candidates
    pd.testing.assert_frame_equal(actual.to_frame(), expected.to_frame())


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_polars_and_arrow_give_the_same_results_as_pandas(project, convert):
    frame = project.write_data().assign(site=np.arange(80) // 4, arm=["a", "b"] * 40)
    keys = MAIN | {"given": ["z", "arm"], "cluster": "site", "alpha": 0.1}
    expected, actual = (givenz.analyze(data, **keys) for data in (frame, convert(frame)))
    assert (actual.questions[0].sampling.clusters, actual.settings.alpha) == (20, 0.1)
    assert actual.to_frame().equals(expected.to_frame())


@pytest.mark.parametrize(
    ("columns", "table", "test"),
    [
        ({"y": 1}, {}, {}),
        ({"z": [1, 2, 3, *[np.nan] * 77]}, {}, {}),
        ({"site": np.arange(80) % 4}, {"cluster": "site"}, {}),
        ({"id": np.arange(80) // 2}, {}, {}),
        ({"years": 1 + np.arange(80)}, {}, {"exposure": "years"}),
        ({"y": [1] * 5 + [0] * 75, "years": 1 + np.arange(80)}, {}, {"exposure": "years"}),
        ({"x": [f"label {i % 52}" for i in range(80)]}, {}, {}),
        ({}, {}, {"predictor": "nois"}),
        ({}, {}, {"methods": "kernel_chi2"}),
    ],
)
def test_invalid_input_raises_the_commands_message(project, columns, table, test):
    frame = project.write_data().assign(**columns)
    frame.to_csv(project.directory / "data.csv", index=False)
    config = {"tables": {"data": {"path": "data.csv", **table}}, "tests": {"main": MAIN | test}}
    project.write_config(**config)
    with pytest.raises(givenz.InputError) as from_file:
        project.compute()
    with pytest.raises(givenz.InputError) as from_frame:
        givenz.analyze(frame, **config)
    # A file's row numbers count its header.
    expected, actual = (
        re.sub(r"rows? \d+( and \d+)?", "", str(e.value)) for e in (from_file, from_frame)
    )
    assert actual == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (MAIN | {"clustr": "z"}, "unknown key 'clustr'. Did you mean 'cluster'"),
        (MAIN | {"tests": {"other": MAIN}}, "inside each test"),
        (MAIN | {"alpha": 5}, "alpha: input should be less than 1"),
        ({"predictor": "x"}, "`response` is missing"),
    ],
)
def test_invalid_keywords_raise_input_error(project, keys, message):
    with pytest.raises(givenz.InputError, match=message):
        givenz.analyze(project.write_data(), **keys)


def test_results_print_their_answers_and_display_the_report(project):
    results = givenz.analyze(project.write_data(), **MAIN, title='"<b>')
    assert "Does x add information about y, given z?\n  Evidence" in repr(results) == str(results)
    assert results._repr_html_().count("<") == 2


def test_write_report_keeps_files_that_it_did_not_write(project, tmp_path):
    results = givenz.analyze(project.write_data(), **MAIN)
    (tmp_path / "results.csv").write_text("mine")
    project.compute()
    for directory in (tmp_path, project.reports):
        before = (directory / "results.csv").read_bytes()
        with pytest.raises(givenz.InputError, match="another folder"):
            results.write_report(directory)
        assert (directory / "results.csv").read_bytes() == before


def test_analyze_loads_no_workflow_or_report_library():
    code = (
        "import sys, givenz, pandas as pd, numpy as np;"
        "frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=['y', 'x']);"
        "print(givenz.analyze(frame, response='y', predictor='x').to_frame().shape);"
        "print({'snakemake', 'matplotlib', 'weasyprint'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(2, 17)\nset()\n"


def test_documented_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(frame_api) == (0, 6)
    namespace = {}
    for code in re.findall(r"```python\n(.*?)```", (DOCS / "analyze.md").read_text(), re.DOTALL):
        exec(code, namespace)
    assert (tmp_path / "out" / "report.pdf").exists()


def test_published_config_schema_is_current_and_accepts_the_manuals_configs():
    """To renew it: python -m givenz.pipeline.config_file > docs/config.schema.json"""
    schema = json.loads((DOCS / "config.schema.json").read_bytes())
    assert schema == build_config_schema()
    manual = "".join((DOCS / page).read_text("utf-8") for page in ("config.md", "recipes.md"))
    for text in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL):
        jsonschema.validate(config := yaml.safe_load(text), schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid(config | {"alhpa": 0.1})
