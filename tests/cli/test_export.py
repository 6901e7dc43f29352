"""An export through the command: targets, the summary, the report, logs and exit codes."""

import json
from pathlib import Path

import pytest

from tests.scenarios.harness import in_memory
from tests.simulator import FLAVOURS, bodies, faults


def titles(folder="output"):
    pages = json.loads(Path(folder, "metadata.json").read_text("utf-8"))["pages"]
    return sorted(page["title"] for page in pages.values())


def test_the_summary_of_a_first_run_and_of_a_second(site, run):
    code, out, _ = run()
    assert code == 0
    assert out.startswith("Exported 3 pages, 2 files and 2 comments to ")
    assert "3 pages added, 2 files added" in out
    assert f"Requests     {site.count()} in " in out
    assert "The export is complete." in out
    assert "Changes      none" in run().out


def test_a_url_alone_names_the_site_and_replaces_the_configured_space(wiki, site, run, monkeypatch):
    monkeypatch.delenv("CONFLUENCE_URL")
    assert run(site.page_url(wiki.find("Guide")), "-o", "wiki").code == 0
    assert titles("wiki") == ["Guide", "Notes"]


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_a_number_is_a_page_unless_a_space_has_that_key(wiki, site, run):
    guide, notes = wiki.find("Guide"), wiki.find("Notes")
    numbered = wiki.add_space(notes.id, home="Numbered")
    assert run("validate", guide.id).code == run(guide.id).code == run(notes.id, "-o", "other").code == 0
    assert (titles(), titles("other")) == (["Guide", "Notes"], ["Numbered"])
    code, _, err = run("999")
    assert code == 2 and "the id 999" in err and "no space with the key '999'" in err
    # What is gone fails alone, and nothing else of that number takes its place.
    wiki.delete_space(numbered)
    wiki.delete(guide)
    assert run(guide.id).code == run(notes.id, "-o", "other").code == 4
    assert (titles(), titles("other")) == (["Guide", "Notes"], ["Numbered"])


@in_memory
def test_spaces_add_up(wiki, site, run):
    for key in ("NO", "007", "OPS"):
        wiki.add_space(key, home=f"Home of {key}")
    assert run("--space", "NO,007", "--space", "OPS").code == 0
    assert titles() == ["Home of 007", "Home of NO", "Home of OPS"]


@in_memory
def test_a_flag_outranks_a_variable_and_an_absent_flag_does_not(site, run, monkeypatch):
    monkeypatch.setenv("CRAWLER_DRY_RUN", "true")
    Path(".env").write_text("CRAWLER_MODE=updates\n")
    report = json.loads(run("--mode", "full", "--json").out)
    assert (report["mode"], report["dry_run"]) == ("full", True)


def test_confluence2mds_config_and_flags(wiki, site, run, monkeypatch):
    for name in site.env():
        monkeypatch.delenv(name)
    seed = wiki.add_page("Seed", [bodies.link(wiki.find("Notes"))])
    Path("config.yaml").write_text(f"""
        confluence: {{username: {site.access.username}, token: {site.access.token}}}
        crawl: {{seeds: ["{site.page_url(seed)}"], max_depth: 1, queue_size: 10000}}
        output: {{dir: ./docs}}
        post_crawl_hook: {{command: []}}
    """)
    assert run("validate", "--config", "config.yaml").code == 0
    assert run("--mode", "full", "--config", "config.yaml").code == 0
    assert titles("docs") == ["Notes", "Seed"]


@in_memory
def test_a_dry_run_lists_changes_and_writes_nothing(wiki, site, run):
    assert "3 pages added" in run("--dry-run").out
    assert not list(Path().iterdir())
    run()
    notes = wiki.find("Notes")
    wiki.rename(notes, "Minutes")
    assert f"moved    notes_{notes.id}.md -> minutes_{notes.id}.md" in run("--dry-run").out
    assert "Notes" in titles()


@in_memory
def test_json_is_the_saved_report(site, run):
    assert json.loads(run("--json").out) == json.loads(Path("output/.crawler/report.json").read_bytes())


def test_a_failed_page_is_named_and_exits_4(wiki, site, run):
    site.break_body(notes := wiki.find("Notes"))
    code, out, _ = run()
    assert code == 4
    assert f'Missing:\n  page {notes.id} "Notes": ' in out
    assert "not complete.\nRun the same command again" in out


@pytest.mark.parametrize(("flags", "exit_code"), [([], 0), (["--strict"], 4)])
def test_a_missing_file_fails_only_a_strict_run(site, run, flags, exit_code):
    site.inject(faults.status(404), "download", times=1)
    code, out, err = run(*flags)
    assert code == exit_code
    assert "Warnings     attachment (1)" in out
    assert "not complete" in out
    assert "warning: page " in err


@in_memory
def test_a_skip_by_setting_passes_a_strict_run(site, run, monkeypatch):
    monkeypatch.setenv("CRAWLER_ATTACHMENTS_EXCLUDE_TYPES", "image/*")
    code, out, _ = run("--strict")
    assert code == 0
    assert "Skipped      1 file" in out


def test_every_download_refused_exits_3(site, run):
    site.inject(faults.status(403), "download")
    code, out, _ = run()
    assert code == 3
    assert "refused every request for downloads" in out


def test_quiet_leaves_only_the_summary(site, run):
    _, out, err = run("--quiet")
    assert "complete" in out
    assert err == ""


def test_verbose_json_logs_name_every_page_and_no_secret(site, run):
    err = run("--verbose", "--log-format", "json").err
    entries = [json.loads(line) for line in err.splitlines()]
    assert sorted(entry["data"]["title"] for entry in entries if entry.get("event") == "PageDone") == titles()
    assert site.access.token not in err
    assert site.signature not in err


def test_throttling_is_said_in_plain_words(site, run):
    site.inject(faults.status(429, retry_after=0), "download", times=1)
    assert "Confluence is throttling" in run().err


def test_twice_quiet_prints_nothing_while_all_is_well(site, run):
    for command in ([], [], ["validate"], ["verify"]):
        assert run(*command, "-qq") == (0, "", "")
    assert json.loads(run("-qq", "--json").out)["complete"]
