"""`validate` and `verify`."""

import json
from pathlib import Path

from tests.simulator import SCOPES, faults, standard_site, standard_space


def test_validate_writes_nothing(site, run):
    code, out, _ = run("validate")
    assert code == 0
    assert out.endswith("Ready to export.\n")
    assert not list(Path().iterdir())


def test_validate_says_what_is_wrong_and_which_way_the_export_will_go(site, run, monkeypatch):
    site.wiki = wiki = standard_space(40, one_line=True)
    monkeypatch.setenv("CONFLUENCE_SPACE", "STD")
    site.inject(faults.status(404), "bulk-comments")
    site.search.hide(*wiki.all("attachment"))
    code, out, _ = run("validate")
    assert code == 0 and out.endswith("Ready to export.\n")
    assert "ok       files in the bulk list: right for the 4 pages asked" in out
    assert "note     files in search: wrong for 2 of the 4 pages asked" in out
    assert "the bulk list of comments was not read: HTTP 404" in out
    assert "files will come from the bulk lists; comments will come from the pages that search points" in out
    assert "40 pages, and about 40 files to download" in out


def test_validate_does_not_read_all_the_lists_of_a_large_site(site, run):
    site.wiki, site.caps.rows = standard_site(40, 10, one_line=True), 10
    _, out, _ = run("validate", "--all")
    assert "untested files in the bulk list: too long" in out and "slower way" not in out
    assert "files and comments will come from the bulk lists" in out and "about 400 pages" in out
    assert site.count("bulk-files") < 5


def test_validate_follows_no_links(wiki, site, run, monkeypatch):
    monkeypatch.delenv("CONFLUENCE_SPACE")
    monkeypatch.setenv("CRAWLER_SEEDS", site.page_url(wiki.find("Home")))
    code, out, _ = run("validate")
    assert code == 0 and "untested estimate: the size of a link crawl" in out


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
