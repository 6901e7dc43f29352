"""`forget`, on a folder of chosen targets."""

import json
from pathlib import Path

import pytest

from tests.scenarios.harness import files_in, in_memory

OUTPUT = Path("output")


@pytest.fixture
def runbook(wiki, site, run):
    runbook = wiki.add_page("Runbook", space=wiki.add_space("OPS"))
    wiki.attach(runbook, "map.png")
    assert run("-s", "ENG,OPS").code == 0
    return runbook


def test_the_advice_for_a_deleted_space_works_with_no_site(wiki, site, run, runbook, monkeypatch):
    wiki.delete_space(runbook.space)
    code, out, _ = run("-s", "ENG,OPS")
    assert code == 4 and "`forget OPS`" in out
    with monkeypatch.context() as offline:
        for name in site.env():
            offline.delenv(name)
        code, out, _ = run("forget", "OPS")
    assert code == 0
    assert out.startswith("Removed 1 page and 1 file from ") and f"runbook_{runbook.id}.md" in out
    assert not [name for name in files_in(OUTPUT) if "runbook" in name or "map" in name]
    assert run("-s", "ENG", "-qq") == run("verify", "-qq") == (0, "", "")


@in_memory
def test_a_dry_run_lists_what_the_report_then_has(run, runbook):
    before = files_in(OUTPUT)
    code, out, _ = run("forget", "-s", "OPS", "--dry-run")
    assert code == 0 and "would remove 1 page and 1 file" in out and files_in(OUTPUT) == before
    changes = json.loads(run("forget", "OPS", "--json").out)["changes"]
    assert len(changes) == 2 and all(f"removed  {change['path']}" in out for change in changes)


@in_memory
def test_a_mistake_removes_nothing(wiki, run, runbook):
    before = files_in(OUTPUT)
    for arguments, advice in [
        ([], "forget needs a target"),
        (["OPS", "NOPE"], "Its spaces are: ENG, OPS"),
        ([wiki.find("Notes").id], "CRAWLER_EXCLUDE_PAGES"),
        (["OPS", "-o", "elsewhere"], "--output"),
        (["OPS", "--all"], "--all"),
    ]:
        code, out, err = run("forget", *arguments)
        assert (code, out) == (2, "") and advice in err
    assert files_in(OUTPUT) == before and not Path("elsewhere").exists()


@in_memory
def test_an_edit_is_kept_and_named_even_when_quiet(run, runbook):
    (OUTPUT / f"runbook_{runbook.id}.md").write_text("My own notes.")
    code, out, _ = run("forget", "OPS", "-qq")
    [copy] = (OUTPUT / ".crawler" / "edits").rglob("*.md")
    assert code == 0 and copy.relative_to(OUTPUT).as_posix() in out and copy.read_text() == "My own notes."
