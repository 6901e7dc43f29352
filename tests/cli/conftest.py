import subprocess
import sys
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from crawler.cli import main
from tests.scenarios.memory import MemorySite
from tests.simulator import Simulator, Wiki


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def wiki():
    wiki = Wiki()
    guide = wiki.add_page("Guide", parent=wiki.add_page("Home"))
    wiki.add_page("Notes", parent=guide)
    wiki.attach(guide, "plan.txt", "The plan.")
    wiki.attach(guide, "logo.png", b"not really")
    wiki.reply(wiki.comment(guide))
    return wiki


@pytest.fixture
def flavour():
    return "cloud"


@pytest.fixture
def site(wiki, flavour, monkeypatch):
    """A running simulator, or for the flavour "memory" its stand-in, and an environment that names it."""
    with MemorySite(wiki).connected() if flavour == "memory" else Simulator(wiki, flavour) as site:
        quick = {"CRAWLER_RATE_LIMIT_RPM": "600000", "CRAWLER_RETRY_INITIAL_BACKOFF_MS": "1"}
        for name, value in (site.env() | quick).items():
            monkeypatch.setenv(name, value)
        yield site


@pytest.fixture
def run(capfd):
    """The command, in this process."""
    return lambda *arguments: Outcome(main(arguments), *capfd.readouterr())


@pytest.fixture
def start():
    """The command, as a process of its own."""
    with ExitStack() as running:

        def start(*arguments, python=(), **streams):
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
            process = subprocess.Popen([sys.executable, *python, "-m", "crawler", *arguments], **streams)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        yield start
