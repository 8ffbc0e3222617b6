"""Overlong text and control characters in users' names."""

import base64
import re
from xml.etree import ElementTree

import givenz
from givenz.report.html import render_report


def test_long_labels_are_shortened_in_the_report_and_complete_in_the_csv(project):
    word, words = "w" * 3000, "many words " * 300
    frame = project.write_data().assign(x=[word, words] * 40).rename(columns={"z": word})
    results = givenz.analyze(
        frame, response="y", predictor="x", given=word, variables={"y": {"label": words}}
    )
    html = re.sub(r'src="data:[^"]*"', "", render_report(results))
    assert not re.search(r"w{121}|(many words ){12}", html)
    assert results.to_frame()["given"][0] == word


def test_control_characters_reach_neither_the_console_nor_the_figures(project):
    hostile = "a\x1b[2J\x07\x9b\u202eb"
    frame = project.write_data().assign(x=[hostile, "c"] * 40)
    frame.assign(**{hostile: 1}).to_csv(project.directory / "data.csv", index=False)
    project.write_config(title=hostile, variables={"y": {"label": f"{hostile}\nforged line"}})
    outputs = [project.run(command="check"), project.run()]
    project.write_config(tests={hostile: {"response": "y", "predictor": "unknown"}})
    outputs += [project.run(status=2), (project.reports / "report.html").read_text("utf-8")]
    for text in outputs:
        assert r"\x9b\u202e" in text
        assert not re.search("[\x1b\x07\x9b\u202e]|^forged", text, re.MULTILINE)
    for figure in re.findall(r'base64,([^"]*)', outputs[-1]):
        assert ElementTree.fromstring(base64.b64decode(figure)).tag.endswith("svg")
