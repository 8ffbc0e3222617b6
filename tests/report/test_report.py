"""The report as its readers get it."""

import base64
import csv
import os
import re
import shutil
from html import escape

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from selenium import webdriver

HOSTILE = {
    "y": "<script>alert(1)</script>",
    "x": "=SUM(A1) $\\frac{1$",
    "z": "../up {x} Длина & mg/L",
}


def extract_pdf_text(project):
    pages = PdfReader(project.reports / "report.pdf").pages
    return [" ".join(page.extract_text().split()) for page in pages]


def extract_figure_text(html):
    sources = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", html)
    return "".join(base64.b64decode(source).decode() for source in sources)


def test_page_one_and_the_contents(example):
    pages = extract_pdf_text(example)
    for phrase in (
        "Does weight add information about bmi, given what was measured of height?",
        "The crude odds ratio is 0.68",
        "Evidence",
        "This is the first run",
        "At a glance",
        "The hazard ratio, for hormone therapy “yes” against “no”, is 0.",
        "686 rows, with 299 events",
        "2,287 rows in 133 classes",
    ):
        assert phrase in pages[0]
    assert all(f"Page {i} of {len(pages)}" in page for i, page in enumerate(pages, 1))
    listed = int(re.search(r"Provenance[ .]+(\d+)", pages[0] + pages[1])[1])
    assert "Provenance Table visits" in pages[listed - 1]
    assert "Its text was read as utf-8." in pages[listed - 1]
    assert not re.search(r"no effect|\bcaus(e|al)|\bnan\b|\bNone\b", " ".join(pages))


def test_in_a_browser_at_phone_width(example, tmp_path):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver) and not os.environ.get("CI"):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    flags = ["headless", "disable-gpu", "disable-background-networking", "disable-component-update"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_experimental_option(
        "mobileEmulation", {"deviceMetrics": {"width": 360, "height": 740}}
    )
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    page = (example.reports / "report.html").as_uri()
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        chrome.get(page)
        events = [entry["message"] for entry in chrome.get_log("performance")]
        requests = " ".join(event for event in events if "Network.requestWillBeSent" in event)
        urls = set(re.findall(r'"url":"([^"]+)"', requests))
        assert {url for url in urls if not url.startswith("data:")} == {page}
        assert chrome.get_log("browser") == []
        assert chrome.execute_script("return document.documentElement.scrollWidth") <= 360
        widths = chrome.execute_script(
            "return [...document.images].map(i => i.naturalWidth && i.width)"
        )
    assert len(widths) > 20
    assert min(widths) >= 280


def test_a_character_without_a_font_is_reported(project):
    project.write_config(title="Private use: \U0010fffd")
    assert re.search(r"No font on this machine covers \S+ \(U\+10FFFD\), so", project.run())
    # The PDF is made anew by each run, until a font is installed.
    assert not project.build_plan().pdf.verify(project.directory)


def test_names_are_escaped_and_ids_are_not_published(project):
    rng = np.random.default_rng(0)
    subjects = project.write_data().rename(columns=HOSTILE)
    subjects["id"] = [f"secret{i}" for i in range(len(subjects))]
    visits = subjects[["id"]].loc[subjects.index.repeat(4)][4:]
    visits["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        rng.integers(90, size=len(visits)), "D"
    )
    visits["level"] = rng.normal(size=len(visits))
    subjects.to_csv(project.directory / "data.csv", index=False)
    visits.to_csv(project.directory / "visits.csv", index=False)
    project.write_config(
        title='</title><img src="x"> "; }',
        tables={
            "data": {"path": str(project.directory / "data.csv"), "id": "id"},
            "visits": {"path": "visits.csv", "id": "id", "time": "day"},
        },
        variables={"level": {"recovery": "pace"}},
        tests={
            "@../{a}": {
                "response": HOSTILE["y"],
                "predictor": HOSTILE["x"],
                "given": [HOSTILE["z"], "level"],
            }
        },
    )
    project.run(env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    html = (project.reports / "report.html").read_text("utf-8")
    figures, pdf = extract_figure_text(html), " ".join(extract_pdf_text(project))
    assert "<script" not in html + figures
    assert '<img src="x"' not in html
    assert escape(HOSTILE["x"]) in figures
    assert HOSTILE["y"] in pdf
    for phrase in (
        "1 (id not found in table visits)",
        "79 of 80 subjects",
        "recovered by PACE",
        "visit schedule",
    ):
        assert phrase in pdf
    with (project.reports / "results.csv").open(encoding="utf-8") as file:
        row = next(csv.DictReader(file))
    assert (row["test"], row["predictor"]) == ("'@../{a}", f"'{HOSTILE['x']}")
    records = "".join(file.read_text() for file in project.reports.rglob("*.json"))
    for private in ("secret", str(project.directory.parent)):
        assert private not in html + figures + pdf + records
