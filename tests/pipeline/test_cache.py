"""The cache trusts only its own files, and keeps only those in use."""

import os
import pickle
import shutil
import stat

import pytest

from givenz.cli import main
from givenz.pipeline import cache
from givenz.pipeline.project import Project, prune_cache


class Trap:
    """Creates a directory when it is unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    monkeypatch.delenv(cache.SECRET_VARIABLE)
    monkeypatch.setattr(cache, "user_state_path", lambda name: tmp_path / "state" / name)
    return tmp_path / "state"


@pytest.mark.parametrize("command", ["run", "clean", "snakemake"])
def test_a_foreign_cache_is_never_loaded(project, tmp_path, monkeypatch, command):
    project.compute()
    expected = project.read_outputs()["results.csv"]
    with monkeypatch.context() as sender:
        sender.setenv(cache.SECRET_VARIABLE, "the sender's")
        for file in project.stat_cache():
            cache.CachedFile(file.parent.name, file.stem).save(
                Trap(tmp_path / "ran"), project.directory
            )
    (project.directory / ".givenz" / "plan" / ("0" * 24)).write_bytes(
        pickle.dumps(Trap(tmp_path / "ran"))
    )
    if command == "snakemake":
        project.run_snakemake()
    else:
        assert main([command, str(project.config)]) == 0
    assert not (tmp_path / "ran").exists()
    assert not (project.directory / ".givenz" / "plan" / ("0" * 24)).exists()
    assert project.read_outputs()["results.csv"] == expected
    assert command == "clean" or project.read_outputs()["report.pdf"].startswith(b"%PDF")


def test_damaged_files_are_computed_again(project):
    assert main(["run", str(project.config)]) == 0
    outputs = project.read_outputs()
    plan = project.build_plan()
    for file in project.stat_cache():
        if file.parent.name in ("ingest", "run_tests", "aggregate", "compare", "render_pdf"):
            file.write_bytes(file.read_bytes()[:-100])
    # Sound content under the wrong name.
    shutil.copy(project.directory / plan.tables.path, project.directory / plan.html.path)
    assert main(["run", str(project.config)]) == 0
    assert project.read_outputs() == outputs


def test_secret_is_private_and_persistent(own_home):
    first = cache.get_secret()
    del os.environ[cache.SECRET_VARIABLE]
    assert cache.get_secret() == first
    assert len(first) == 64
    assert stat.S_IMODE((own_home / "givenz" / "secret").stat().st_mode) == 0o600


def test_a_home_that_cannot_be_written_stops_no_run(own_home, project, capsys):
    own_home.write_text("not a folder")
    assert project.compute().questions[0].verdict == "evidence"
    assert capsys.readouterr().err.count(f"set {cache.SECRET_VARIABLE}") == 1


def test_pruning_keeps_latest_runs_and_unknown_files(project):
    project.compute()
    retained, first = project.stat_cache(), project.config
    project.config = project.directory / "other.yaml"
    for seed in (1, 2, 3):
        project.write_config(seed=seed, reports="other")
        project.compute()
    (stranger := project.directory / ".givenz" / "notes.txt").write_text("mine")
    prune_cache(project.directory)
    assert retained.items() <= project.stat_cache().items()
    assert project.list_steps_since(retained).count("run_tests") == 1
    assert len(Project.from_file(first).clean()) == 7
    assert project.stat_cache() == retained
    assert stranger.exists()


def test_cache_is_readable_only_by_its_owner(project):
    (project.directory / ".givenz").mkdir(mode=0o755)
    project.run(umask=0o022)
    assert stat.S_IMODE((project.directory / ".givenz").stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in project.stat_cache()} == {0o600}
    assert stat.S_IMODE((project.reports / "report.pdf").stat().st_mode) == 0o644
