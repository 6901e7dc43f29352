import random

import pytest

from crawler.sources.confluence.survey import audit
from tests.scenarios.harness import Exporter, Follower
from tests.scenarios.memory import MemorySite
from tests.simulator import Simulator, Wiki


@pytest.fixture(autouse=True)
def replayable_audits(request, monkeypatch):
    """Each run of a test audits other pages, but the same ones whenever the test is run."""
    seeds = random.Random(request.node.name)
    monkeypatch.setattr(audit, "new_seed", lambda: seeds.getrandbits(32))


@pytest.fixture
def wiki():
    return Wiki()


@pytest.fixture
def flavour():
    """The marks `both_flavours` and `in_memory` replace it."""
    return "cloud"


@pytest.fixture
async def site(wiki, flavour):
    if flavour == "memory":
        with MemorySite(wiki).connected() as site:
            yield site
    else:
        async with Simulator(wiki, flavour, context_path="/confluence") as site:
            yield site


@pytest.fixture
def export(site, tmp_path):
    return Exporter(site, tmp_path / "export")


@pytest.fixture
def follow(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Follower(site, tmp_path / "index.state")
