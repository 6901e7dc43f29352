import os

import pytest

from tests.history.repositories import Repository
from tests.scenarios.conftest import export, site, wiki

__all__ = ["export", "site", "wiki"]
# Each spares Git a process or a wait for the disk.
THRIFTY = {"fastimport.unpackLimit": "0", "maintenance.auto": "false", "core.fsync": "none"}


@pytest.fixture
def flavour():
    """Git's side is the same for every source. A test of the site's side names its flavours."""
    return "memory"


@pytest.fixture(autouse=True)
def git_without_settings(monkeypatch, tmp_path):
    """No identity, and no repository but those that the test makes."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.setenv("GIT_TEMPLATE_DIR", "")
    monkeypatch.setenv("GIT_CONFIG_COUNT", str(len(THRIFTY)))
    for number, (name, value) in enumerate(THRIFTY.items()):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{number}", name)
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{number}", value)


@pytest.fixture
def repository(export):
    return Repository(export.root)


@pytest.fixture
def people(wiki):
    return [wiki.add_user(name) for name in ("Ann", "Bo", "Cy")]
