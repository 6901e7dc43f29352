import json
import os
import shutil
from itertools import count
from pathlib import Path

import pytest
import yaml

from crawler.sinks.folder.disk import Disk
from tests.scenarios.harness import files_in, in_memory
from tests.simulator import bodies
from tests.sites.azure_rules import assert_follows_the_rules

SITE = Path("site")


@pytest.fixture
def export(site, run, monkeypatch):
    monkeypatch.setenv("CRAWLER_OUTPUT_NAMES", "titles")
    monkeypatch.setenv("CRAWLER_OPEN_SPACES", "*")

    def export(profile="mkdocs", *more):
        outcome = run("-o", "site", "--profile", profile, *more)
        assert outcome.code == 0, outcome

    return export


@pytest.fixture
def detach(run):
    return lambda *more: run("detach", "-o", "site", *more)


def everything(root=SITE):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_dry_run_lists_all_that_is_left_and_changes_nothing(wiki, site, export, detach, monkeypatch):
    home = wiki.find("Home")
    wiki.restrict(secret := wiki.add_page("Salaries", parent=home))
    wiki.archive(old := wiki.add_page("Old plan", parent=home))
    draft = wiki.add_page("Draft", parent=home, labels=["draft"])
    wiki.add_whiteboard("Sketch", parent=home)
    dead = bodies.raw(storage='<p><ac:link><ri:page ri:content-title="Gone"/></ac:link></p>')
    wiki.add_page("Dead end", dead, parent=home)
    wiki.add_page("Odd", [bodies.macro("chess_board"), bodies.link(draft, "see")], parent=home)
    for name, value in {
        "EXCLUDE_RESTRICTED": "true",
        "EXCLUDE_LABELS": "draft",
        "ATTACHMENTS_EXCLUDE_TYPES": "txt",
        "BODY_FORMAT": "storage",
    }.items():
        monkeypatch.setenv(f"CRAWLER_{name}", value)
    export()
    before = everything()
    site.clear_log()

    outcome = detach("--dry-run")
    found = json.loads(detach("--dry-run", "--json").out)["leftovers"]

    assert (outcome.code, outcome.err, site.count()) == (0, "", 0) and everything() == before
    listed = {(each["kind"], each["path"], each["detail"].rpartition("/")[2]) for each in found}
    assert listed >= {
        ("site_link", "docs/eng/home/odd.md", f"viewpage.action?pageId={draft.id}"),
        ("unresolved_link", "docs/eng/home/dead-end.md", "Gone"),
        ("skipped_file", "docs/eng/home/guide/index.md", "plan.txt"),
        ("note", "docs/eng/home/odd.md", "chess_board macro: not exported"),
        ("withheld", "", f"viewpage.action?pageId={secret.id}"),
        ("archived", "", f"viewpage.action?pageId={old.id}"),
        ("excluded", "", f"viewpage.action?pageId={draft.id} (CRAWLER_EXCLUDE_LABELS)"),
    }
    assert all(each["detail"] in outcome.out for each in found) and 'whiteboard "Sketch"' in outcome.out
    assert "Salaries" not in outcome.out and not any(b"Salaries" in each for each in before.values())

    (SITE / "docs/eng/home/odd.md").write_text("Mended.")
    outcome = detach()
    assert outcome.code == 0 and "dead-end.md: Gone" in outcome.out and "odd.md" not in outcome.out


@in_memory
def test_the_list_follows_the_site_and_keeps_other_targets(wiki, export, detach):
    wiki.add_page("Runbook", space=(ops := wiki.add_space("OPS")))
    wiki.archive(old := wiki.add_page("Old plan", space=ops))
    for key in ("OPS", "ENG"):
        export("tree", "-s", key)
    assert "Archived pages that were left out (1)" in detach("--dry-run").out
    wiki.delete(old)
    export("tree", "-s", "OPS")
    assert detach("--dry-run").out.startswith("Nothing here needs Confluence")


@pytest.mark.parametrize("profile", ["flat", "tree", "obsidian", "mkdocs", "docusaurus", "azure-wiki"])
@pytest.mark.parametrize("whole_site", [False, True])
@in_memory
def test_nothing_of_the_exporter_is_left(wiki, run, export, detach, monkeypatch, profile, whole_site):
    wiki.set_labels(wiki.find("Guide"), "howto")
    wiki.add_page("*Starred* / odd")
    if whole_site:
        monkeypatch.delenv("CONFLUENCE_SPACE")
    export(profile, *["--all"] * whole_site)
    pages = {path: text for path, text in files_in(SITE).items() if text.startswith(b"---\npage_id")}

    assert detach().code == 0

    files, heads = files_in(SITE), []
    assert not (SITE / ".crawler").exists() and ".gitattributes" not in files
    assert not [path for path in files if "metadata" in path or "generated" in path]
    assert not [path for path, text in files.items() if b".generated" in text or b"every export" in text]
    for path, text in pages.items():
        head = files[path].removesuffix(text.partition(b"\n---\n\n")[2])
        heads.append(next(yaml.safe_load_all(head), None) or {})
        heads[-1].pop("aliases", None)
    assert sorted(filter(None, heads), key=str) == [{"tags": ["howto"]}, {"title": "*Starred* / odd"}]
    if profile == "azure-wiki":
        assert_follows_the_rules(SITE)

    for arguments in (["-s", "ENG"], ["-s", "ENG", "--rebuild"], ["--all"], ["forget", "ENG"], ["verify"]):
        outcome = run(*arguments, "-o", "site")
        assert outcome.code == 2 and "was detached" in outcome.err
    assert detach()[:2] == (0, f"{SITE.resolve()} is already detached.\n")
    assert files_in(SITE) == files and not (SITE / ".crawler").exists()


@in_memory
def test_no_edit_is_lost(wiki, export, detach):
    export()
    guide, notes = SITE / "docs/eng/home/guide/index.md", SITE / "docs/eng/home/guide/notes.md"
    guide.write_text("Set aside by the next export.")
    export()
    text = guide.read_text().replace('title: "Guide"', 'title: "Manual"\n# Mine\nicon:\n- book')
    guide.write_bytes(text.replace("\n", "\r\n").encode() + b"Caf\xe9")
    moved = notes.rename(SITE / "docs/moved.md")
    (mine := SITE / "docs/mine.md").write_text(own := "---\nversion: 2\n---\n\nMine.\n")
    (index := SITE / "docs/index.md").write_text("# Welcome\n")
    with (SITE / "mkdocs.yml").open("a") as file:
        file.write("site_name: Ours  # as agreed\ntheme: {name: material}\n")

    outcome = detach()

    assert guide.read_bytes().startswith(
        b'---\r\ntitle: "Manual"\r\n# Mine\r\nicon:\r\n- book\r\n---\r\n\r\n#'
    )
    assert guide.read_bytes().endswith(b"Caf\xe9") and moved.read_text().startswith("# Notes")
    assert (mine.read_text(), index.read_text()) == (own, "# Welcome\n")
    assert "site_name: Ours  # as agreed\n" in (settings := (SITE / "mkdocs.yml").read_text())
    assert yaml.safe_load(settings).keys() >= {"INHERIT", "nav", "hooks"}
    assert yaml.safe_load((SITE / "mkdocs.base.yml").read_text()).keys() == {"theme"}
    assert set(everything(SITE / ".crawler").values()) == {b"*\n", b"Set aside by the next export."}
    assert ".crawler/edits" in outcome.out


@pytest.mark.parametrize(("profile", "whole_site"), [("mkdocs", True), ("docusaurus", False)])
@in_memory
def test_it_can_be_stopped_at_any_step_and_run_again(run, export, detach, monkeypatch, profile, whole_site):
    if whole_site:
        monkeypatch.delenv("CONFLUENCE_SPACE")
    export(profile, *["--all"] * whole_site)
    shutil.copytree(SITE, "exported")
    detach()
    expected = everything()
    for steps in count():
        shutil.rmtree(SITE)
        shutil.copytree("exported", SITE)
        left = iter(range(steps))

        def counted(change, left=left):
            def step(path, *more, **options):
                if "lock" not in str(path) and not options and next(left, None) is None:
                    raise RuntimeError("killed")
                return change(path, *more, **options)

            return step

        with monkeypatch.context() as patch:
            for name in ("replace", "rename", "unlink"):
                patch.setattr(os, name, counted(getattr(os, name)))
            if detach().code == 0:
                break
        if files_in(SITE) != files_in(Path("exported")):
            assert run("-s", "ENG", "-o", "site").code == 2
        assert detach().code == 0 and everything() == expected
    assert steps > 6


@in_memory
def test_only_a_finished_export_is_detached(wiki, run, export, detach, monkeypatch):
    assert detach().code == 2 and not SITE.exists()
    export()
    wiki.add_page("New")
    with monkeypatch.context() as killed:
        killed.setattr(Disk, "write_own_file", None)
        assert run("-o", "site").code == 1
    before = files_in(SITE)
    outcome = detach()
    assert outcome.code == 2 and "did not finish" in outcome.err and files_in(SITE) == before
