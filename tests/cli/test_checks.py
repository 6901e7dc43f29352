"""`validate` and `verify`."""

import json
from pathlib import Path

from tests.simulator import SCOPES, faults


def test_validate_writes_nothing(site, run):
    code, out, _ = run("validate")
    assert code == 0
    assert out.endswith("Ready to export.\n")
    assert not list(Path().iterdir())


def test_validate_names_the_missing_scope(site, run, monkeypatch):
    site.access.scopes = SCOPES - {"read:comment:confluence"}
    monkeypatch.setenv("CONFLUENCE_API_URL", site.api_url)
    code, out, _ = run("validate")
    assert code == 3
    assert "read:comment:confluence" in out


def test_validate_exits_1_when_a_check_fails(site, run):
    site.inject(faults.status(500), "attachments")
    code, out, _ = run("--json", "validate")
    assert (code, json.loads(out)["ok"]) == (1, False)


def test_verify_needs_no_site_and_its_advice_repairs_the_damage(site, run, monkeypatch):
    run("-o", "wiki")
    page = next(Path("wiki").glob("notes_*.md"))
    with monkeypatch.context() as offline:
        for name in site.env():
            offline.delenv(name)
        assert "no damage" in run("verify", "-o", "wiki").out
        page.write_text("Overwritten")
        code, out, _ = run("verify", "-o", "wiki")
        assert list(json.loads(run("verify", "-o", "wiki", "--json").out)["damage"]) == [page.name]
    assert code == 4
    assert page.name in out
    assert "--mode full" in out
    assert run("-o", "wiki", "--mode", "full").code == run("verify", "-o", "wiki").code == 0


def test_verify_of_a_folder_that_is_no_export(run):
    code, _, err = run("verify")
    assert code == 2
    assert "--output" in err
