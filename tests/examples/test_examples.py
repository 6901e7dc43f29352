"""Every example runs against the simulator."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from crawler import Settings
from tests.simulator import Simulator, Wiki

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def wiki(tmp_path, monkeypatch):
    wiki = Wiki()
    wiki.attach(wiki.add_page("Birds", "Herons wade."), "heron.png")
    wiki.add_page("Fish", "Salmon leap.")
    wiki.add_space("OPS", home="Runbook")
    monkeypatch.chdir(tmp_path)
    with Simulator(wiki) as site:
        for name, value in (site.env() | {"CRAWLER_RATE_LIMIT_RPM": "600000"}).items():
            monkeypatch.setenv(name, value)
        yield wiki


@pytest.fixture
def example(monkeypatch, capsys):
    def example(name, *arguments, exit_code=0):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(str(EXAMPLES / name), run_name="__main__")
            sys.exit(0)
        assert ending.value.code == exit_code
        return capsys.readouterr().out

    return example


def test_embedding_goes_on_when_one_space_fails(wiki, example):
    lines = example("embed.py", "ENG", "NOPE", "OPS", exit_code=1).splitlines()
    assert sorted(lines) == ["ENG: 2 pages, 3 changes", "OPS: 1 pages, 1 changes"]
    assert Path("wiki/OPS/index.md").exists()


def test_following_progress(wiki, example):
    out = example("follow_progress.py")
    assert "[2/2] written" in out
    assert "'heron.png': saved" in out
    assert out.endswith("Complete\n")


def test_the_search_index_follows_each_kind_of_change(wiki, example):
    birds, fish = wiki.find("Birds"), wiki.find("Fish")
    example("search_index.py")
    assert example("search_index.py", "salmon") == f"fish_{fish.id}.md\n"
    wiki.delete(fish)
    wiki.rename(birds, "Waders")
    moss = wiki.add_page("Moss", "Grows slowly.")
    assert example("search_index.py") == "Pages updated: 3\n"
    wiki.edit(moss, "Grows in shade.")
    assert example("search_index.py") == "Pages updated: 1\n"
    found = [example("search_index.py", word) for word in ("salmon", "herons", "shade", "slowly", 'NOT "')]
    assert found == ["", f"waders_{birds.id}.md\n", f"moss_{moss.id}.md\n", "", ""]


def test_the_search_index_starts_from_an_existing_export(wiki, example):
    example("follow_progress.py")
    assert example("search_index.py") == "Pages updated: 2\n"


def test_the_git_export_commits_only_when_something_changed(wiki, monkeypatch):
    Path("gitconfig").write_text("[user]\nname = Export\nemail = export@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.path.abspath("gitconfig"))
    monkeypatch.setenv("PYTHON", sys.executable)

    def commits_after_a_night():
        subprocess.run(["sh", EXAMPLES / "export_to_git.sh", "wiki"], check=True)
        return int(subprocess.check_output(["git", "-C", "wiki", "rev-list", "--count", "HEAD"]))

    assert [commits_after_a_night(), commits_after_a_night()] == [1, 1]
    assert b"heron.png" in subprocess.check_output(["git", "-C", "wiki", "ls-files"])


def test_the_env_sample_loads_and_its_comments_show_the_defaults(tmp_path):
    sample = EXAMPLES / ".env.example"
    uncommented = tmp_path / ".env"
    uncommented.write_text(sample.read_text().replace("#CRAWLER_", "CRAWLER_"))
    settings = Settings.load(env_file=uncommented)
    assert (settings.confluence.space, settings.notes) == (["ENG"], ())
    assert settings.model_dump() == Settings.load(env_file=sample).model_dump()
