"""docs/migrate.md, run as written. `make sites` builds the site."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulator import bodies

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/migrate.md").read_text(encoding="utf-8")
BACK_UP, TRY, _, LIST, DETACH, REDIRECT = re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)


@pytest.mark.parametrize("profile", ["mkdocs", "docusaurus", "azure-wiki"])
def test_from_a_backup_to_a_detached_site(wiki, site, run, monkeypatch, profile):
    def follow(block):
        for line in block.replace("mkdocs", profile).splitlines():
            variables, command, arguments = line.removeprefix("export ").partition("confluence-crawler")
            with monkeypatch.context() as one_command:
                for pair in variables.split():
                    (one_command if command else monkeypatch).setenv(*pair.split("="))
                outcome = run(*shlex.split(arguments)) if command else None
        assert outcome.code == 0, outcome
        return outcome.out

    def holds(folder, words):
        return any(words in path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())

    runbook = wiki.add_page("Runbook", bodies.macro("chess_board"), space=wiki.add_space("OPS"))
    wiki.restrict(wiki.add_page("Salaries"))
    wiki.archive(wiki.add_page("Old plan"))
    monkeypatch.delenv("CONFLUENCE_SPACE")

    follow(BACK_UP)
    site.clear_log()
    follow(TRY)
    listed = follow(LIST)
    assert site.count() == 0
    assert all(part in listed for part in ("chess_board macro", "withheld (1)", "left out (1)"))

    wiki.edit(runbook, "Pull the lever.")
    for step in (BACK_UP, TRY):
        follow(step)
    assert "chess_board" not in follow(DETACH)
    assert (
        holds("wiki", b"Pull the lever.") and holds("backup", b"Salaries") and not holds("wiki", b"Salaries")
    )

    _, example, folder, *_ = shlex.split(REDIRECT)
    nginx_map = subprocess.check_output([sys.executable, ROOT / example, folder], text=True)
    assert profile == "azure-wiki" or f'"pageId={runbook.id}" /ops/runbook/;' in nginx_map

    refused = run("detach", "-o", "backup")
    assert refused.code == 2 and "backup" in refused.err and Path("backup/metadata.json").exists()
