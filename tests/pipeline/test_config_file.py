"""YAML as people write it."""

import pytest

from givenz.errors import InputError

TEST = "tests: {main: {response: y, predictor: x}}\n"


def test_merge_keys_copy_a_test_and_can_be_overridden(project):
    project.config.write_text(
        "tables: {data: {path: data.csv}}\n"
        "tests:\n  main: &main {response: y, predictor: x, given: [z]}\n"
        "  other: {<<: *main, predictor: noise}\n"
    )
    other = project.compute().questions[1]
    assert (other.response, other.predictor, other.given) == (["y"], ["noise"], ["z"])


@pytest.mark.parametrize("null", ["null", "~", ""])
def test_null_condition_is_not_ignored(project, null):
    project.config.write_text(f"tables: {{data: {{path: data.csv, where: {{z: {null}}}}}}}\n{TEST}")
    with pytest.raises(InputError, match="where"):
        project.compute()


def test_null_setting_is_absent_and_quoted_null_is_text(project):
    project.write_data().rename(columns={"x": "null"}).to_csv(project.directory / "data.csv")
    project.config.write_text(
        'seed: null\ntables: {data: {path: data.csv}}\ntests: {a: {response: y, predictor: "null"}}'
    )
    assert project.compute().questions[0].predictor == ["null"]


@pytest.mark.parametrize("path", [r"C:\Users\data.csv", r"files\data.csv", r"raw\new.csv"])
def test_windows_path_in_double_quotes_gets_advice_that_works(project, path):
    config = "tables: {data: {path: PATH}}\n" + TEST
    project.config.write_text(config.replace("PATH", f'"{path}"'))
    with pytest.raises(InputError, match=r"line 1: .* in single quotes, or with forward slashes"):
        project.compute()
    for quoted in (f"'{path}'", '"' + path.replace("\\", "/") + '"'):
        (file := project.directory / quoted[1:-1]).parent.mkdir(parents=True, exist_ok=True)
        project.write_data().to_csv(file, index=False)
        project.config.write_text(config.replace("PATH", quoted))
        assert project.compute().questions[0].n == 80


@pytest.mark.parametrize(
    "text",
    ["tables:\n\tdata: {path: data.csv}\n", "seed:\xa01\ntables: {data: {path: data.csv}}\n"],
)
def test_tab_or_no_break_space_gets_advice_that_works(project, text):
    project.write_data()
    project.config.write_text(text + TEST)
    with pytest.raises(InputError, match="by plain spaces"):
        project.compute()
    project.config.write_text(text.replace("\t", " ").replace("\xa0", " ") + TEST)
    assert project.compute().questions[0].n == 80
