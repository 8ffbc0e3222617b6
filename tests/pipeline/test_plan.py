"""Which jobs a config gives, and when their keys change."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from givenz.analysis.resources import estimate_tests
from givenz.cli import main
from givenz.pipeline import memory
from givenz.pipeline.cache import CachedFile

MAIN = {"response": "y", "predictor": "x", "given": ["z"]}
REPORT = ["aggregate", "compare", "render_html", "render_pdf", "tabulate"]
RETEST = [*REPORT, "ingest", "run_tests"]


def get_jobs(project):
    return project.build_plan().graph.jobs


def list_new_steps(project, before):
    return sorted(task.output.step for key, task in get_jobs(project).items() if key not in before)


def add_candidates(project, count):
    frame = project.write_data()
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(frame), count)))
    frame.join(noise.add_prefix("g")).to_csv(project.directory / "data.csv", index=False)


@pytest.mark.parametrize(
    ("changes", "steps"),
    [
        ({}, []),
        ({"title": "New"}, REPORT),
        ({"seed": 1}, [*REPORT, "run_tests"]),
        ({"show_rows": True}, [*REPORT, "run_tests"]),
        ({"tests": {"main": MAIN | {"predictor": "noise"}}}, [*RETEST, "ingest"]),
        ({"tests": {"main": MAIN | {"given": []}}}, RETEST),
        ({"tests": {"main": MAIN | {"methods": "pmdd_published"}}}, [*REPORT, "run_published"]),
    ],
)
def test_an_edit_gives_new_keys_only_to_what_it_affects(project, changes, steps):
    before = get_jobs(project)
    project.write_config(**changes)
    assert list_new_steps(project, before) == sorted(steps)


def test_new_data_give_new_keys_to_everything(project):
    before = get_jobs(project)
    project.write_data(seed=1)
    assert not before.keys() & get_jobs(project).keys()


def test_every_input_is_made_by_an_earlier_job(project):
    project.write_config(tests={"main": MAIN | {"methods": "pmdad_published"}})
    made, needed = set(), set()
    for task in get_jobs(project).values():
        assert {file.path for file in task.inputs if isinstance(file, CachedFile)} <= made
        needed |= {file.path for file in task.inputs if isinstance(file, CachedFile)}
        made.add(task.output.path)
    assert made - needed == {project.build_plan().pdf.path}


def test_a_fit_is_stored_only_if_it_is_shared(project):
    for other, fits in (({"given": []}, 0), ({"predictor": "noise"}, 1)):
        project.write_config(tests={"main": MAIN, "other": MAIN | other})
        assert list_new_steps(project, {}).count("fit_response") == fits


def test_a_screen_has_one_fit_and_few_batches(project):
    add_candidates(project, 45)
    project.write_config(tests={"screen": {"response": "y", "each": "g*", "given": "z"}})
    jobs = get_jobs(project).values()
    assert Counter(job.output.step for job in jobs)["fit_response"] == 1
    labels = [job.info.label for job in jobs if job.output.step == "run_tests"]
    assert labels == [
        "screen (g0 and 19 more)",
        "screen (g20 and 19 more)",
        "screen (g40 and 4 more)",
    ]


def test_resource_requests_scale_with_job_size(project):
    add_candidates(project, 40)
    project.write_config(tests={f"t{i}": MAIN | {"predictor": f"g{i}"} for i in range(40)})
    needs = [
        task.info.resources
        for task in get_jobs(project).values()
        if task.output.step == "run_tests"
    ]
    assert [need.minutes for need in needs] == [2] * 40
    large = estimate_tests(rows=1_000_000, columns=5)
    assert large.minutes >= 10
    assert large.mem_mb >= 2000


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "1000"}),
        ("0::/job/step", {"job/memory.max": "1000", "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "1000"}),
    ],
)
def test_memory_limit_reads_cgroups(tmp_path, membership, files):
    assert memory.get_usable_bytes(tmp_path) > 10**8
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory.get_usable_bytes(tmp_path) == 1000


def test_a_container_smaller_than_a_job_still_runs_it(project, monkeypatch):
    monkeypatch.setattr(memory, "get_usable_bytes", lambda: 500_000_000)
    assert main(["run", str(project.config), "--", "--until", "aggregate"]) == 0
    assert project.list_steps_since({}).count("aggregate") == 1
    assert not project.reports.exists()
