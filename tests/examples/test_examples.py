"""Every example runs against the simulator."""

import asyncio
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from crawler import Settings
from tests.simulator import Group, Simulator, Wiki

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


def test_progress_is_counted_for_each_space_of_a_whole_site(wiki, example, monkeypatch):
    monkeypatch.setenv("CRAWLER_ALL_SPACES", "true")
    steps = re.findall(r"\[\d+/\d+\]|Finished .*", example("follow_progress.py"))
    assert steps == ["[1/2]", "[2/2]", "Finished 'ENG'", "[1/1]", "Finished 'OPS'"]


def test_the_langchain_loader_fills_a_vector_store(wiki, example):
    # Imported here, as it takes a second that the other tests need not wait for.
    from langchain_core.indexing import InMemoryRecordManager, index
    from langchain_core.vectorstores import InMemoryVectorStore

    class NoEmbedding:
        def embed_documents(self, texts):
            return [[0.0] for _ in texts]

    birds, staff = wiki.find("Birds"), Group("staff")
    wiki.permit(birds.space, [staff])
    module = runpy.run_path(str(EXAMPLES / "langchain_loader.py"))
    loader = module["ConfluenceLoader"]("ENG")
    store, records = InMemoryVectorStore(NoEmbedding()), InMemoryRecordManager("wiki")
    assert index(loader, records, store, cleanup="full", key_encoder="sha256")["num_added"] == 2
    wiki.delete(wiki.find("Fish"))
    assert index(loader, records, store, cleanup="full", key_encoder="sha256")["num_deleted"] == 1

    [document] = asyncio.run(loader.aload())
    assert (document.id, document.page_content) == (birds.id, "Herons wade.\n")
    assert [module["may_read"](document, "someone", groups) for groups in ([staff.id], [])] == [True, False]
    assert example("langchain_loader.py", "ENG").startswith(f"{birds.id} 13 http")


def test_the_git_export_commits_each_edit_and_pushes_once_there_is_an_upstream(wiki, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("PYTHON", sys.executable)

    def git(*arguments):
        return subprocess.check_output(["git", *arguments], text=True).splitlines()

    def night():
        command = ["sh", EXAMPLES / "export_to_git.sh", "my wiki"]
        done = subprocess.run(command, capture_output=True, check=False)
        return done.returncode, done.stdout + done.stderr

    doomed = [wiki.add_page(f"Page {number}", space=wiki.space("ENG")) for number in range(10)]
    assert night() == (0, b"")
    git("init", "--quiet", "--bare", "remote.git")
    git("-C", "my wiki", "remote", "add", "origin", "../remote.git")
    git("-C", "my wiki", "push", "--quiet", "--set-upstream", "origin", "HEAD")
    for message in ("Add trout", "Add pike"):
        wiki.edit(wiki.find("Fish"), message, message=message)
    for page in (wiki.find("Birds"), *doomed):
        wiki.delete(page)
    assert night()[0] == 1  # The deletion guard.

    rest = "Update the export from Confluence"
    log = git("-C", "remote.git", "log", "--reverse", "--format=%s")
    assert log[:2] + log[-4:] == ["Create Birds", "Create Fish", rest, "Add trout", "Add pike", rest]
    assert git("-C", "my wiki", "status", "--porcelain") == []


def test_the_env_sample_loads_and_its_comments_show_the_defaults(tmp_path):
    sample = EXAMPLES / ".env.example"
    uncommented = tmp_path / ".env"
    uncommented.write_text(sample.read_text().replace("#CRAWLER_", "CRAWLER_"))
    settings = Settings.load(env_file=uncommented)
    assert (settings.confluence.space, settings.notes) == (["ENG"], ())
    assert settings.model_dump() == Settings.load(env_file=sample).model_dump()
