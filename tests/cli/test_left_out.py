"""The summary and the report say what a setting left out, which setting was ignored, and what went."""

import json
from pathlib import Path

import pytest

from tests.scenarios.harness import in_memory
from tests.simulator import FLAVOURS, bodies, faults
from tests.simulator.export_zip import write_export

SETTINGS = {
    "CRAWLER_ARCHIVED": "false",
    "CRAWLER_ATTACHMENTS_MAX_SIZE_MB": "0.001",
    "CRAWLER_BLOGPOSTS": "false",
    "CRAWLER_COMMENTS": "false",
    "CRAWLER_EXCLUDE_LABELS": "draft",
    "CRAWLER_EXCLUDE_RESTRICTED": "true",
    "CRAWLER_ATTACHMENTS_EXCLUDE_TYPES": "mp4",
}
both_flavours = pytest.mark.parametrize("flavour", FLAVOURS)


def add_one_of_each(wiki, space):
    top = wiki.add_page("Top", space=space)
    wiki.archive(wiki.add_page("Old plan", parent=top))
    wiki.add_blogpost("Launch", space=space)
    wiki.add_page("Sketch", parent=top, labels=["draft"])
    wiki.restrict(wiki.add_page("Pay", parent=top))
    wiki.attach(top, "talk.mp4")
    wiki.attach(top, "dump.sql", 2000)


def left_out(outcome):
    entries = json.loads(outcome.out)["left_out"]
    assert len({entry["setting"] for entry in entries}) == len(entries)
    return {entry["setting"].removeprefix("CRAWLER_"): (entry["kind"], entry["count"]) for entry in entries}


@pytest.mark.parametrize(
    ("flavour", "targets"),
    [
        ("cloud", ["--all"]),
        ("datacenter", ["--all"]),
        ("cloud", ["-s", "ENG,OPS"]),
        ("cloud", ["export.zip", "-s", "ENG,OPS"]),
    ],
)
def test_each_setting_is_counted_on_a_first_run_and_on_one_with_no_change(
    wiki, site, run, monkeypatch, targets
):
    for space in (wiki.space("ENG"), wiki.add_space("OPS")):
        add_one_of_each(wiki, space)
    wiki.add_space("TMP", home="Scratch")
    if "export.zip" in targets:
        write_export(wiki, Path("export.zip"), whole_site=True)
    for name, value in SETTINGS.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CRAWLER_EXCLUDE_PAGES", wiki.find("Guide").id)
    monkeypatch.setenv("CRAWLER_EXCLUDE_SPACES", "TMP")
    expected = {
        **dict.fromkeys(
            ["ARCHIVED", "BLOGPOSTS", "EXCLUDE_LABELS", "EXCLUDE_PAGES", "EXCLUDE_RESTRICTED"], ("page", 2)
        ),
        **dict.fromkeys(["ATTACHMENTS_EXCLUDE_TYPES", "ATTACHMENTS_MAX_SIZE_MB"], ("attachment", 2)),
        "COMMENTS": ("comment", None),
        **({"EXCLUDE_SPACES": ("space", 1)} if "--all" in targets else {}),
    }
    for _ in range(2):
        assert left_out(run(*targets, "--json")) == expected
    code, out, _ = run(*targets, "--strict")
    assert code == 0 and all(out.count(f"CRAWLER_{setting}") == 1 for setting in expected)
    assert "2 archived pages: CRAWLER_ARCHIVED is off" in out and "2 files: larger than" in out
    assert run(*targets, "-qq") == (0, "", "")


@both_flavours
def test_the_settings_that_the_summary_names_bring_the_rest(wiki, site, run, monkeypatch):
    wiki.archive(wiki.find("Notes"))
    monkeypatch.setenv("CRAWLER_ATTACHMENTS_DOWNLOAD", "false")
    assert left_out(run("--json")) == {"ARCHIVED": ("page", 1), "ATTACHMENTS_DOWNLOAD": ("attachment", 2)}
    monkeypatch.setenv("CRAWLER_ATTACHMENTS_DOWNLOAD", "true")
    monkeypatch.setenv("CRAWLER_ARCHIVED", "true")
    out = run().out
    assert out.startswith("Exported 3 pages, 2 files") and "CRAWLER_" not in out


@both_flavours
def test_only_what_lies_inside_the_targets_counts(wiki, site, run, monkeypatch):
    guide, old = wiki.find("Guide"), wiki.add_page("Older", parent=wiki.find("Notes"))
    for page in (old, wiki.add_page("Elsewhere")):
        wiki.archive(page)
    wiki.add_blogpost("Launch")
    monkeypatch.setenv("CRAWLER_BLOGPOSTS", "false")
    assert left_out(run(site.page_url(guide), "--json")) == {"ARCHIVED": ("page", 1)}
    assert left_out(run(site.page_url(guide), site.page_url(old), "--json")) == {}


def test_a_crawl_counts_the_archived_page_that_a_link_leads_to(wiki, site, run, monkeypatch):
    notes = wiki.find("Notes")
    seed = wiki.add_page("Seed", [bodies.link(notes), bodies.children()])
    wiki.add_page("Child", parent=seed)
    wiki.archive(notes)
    monkeypatch.delenv("CONFLUENCE_SPACE")
    Path(".env").write_text(f"CRAWLER_SEEDS={site.page_url(seed)}\nCRAWLER_MAX_DEPTH=1\n")
    assert left_out(run("--json")) == {"ARCHIVED": ("page", 1)}
    assert "children macro" in Path(f"output/seed_{seed.id}.md").read_text()


@pytest.mark.parametrize(("flavour", "status"), [("datacenter", 400), ("datacenter", 500), ("cloud", 403)])
def test_a_list_that_is_only_counted_may_fail(site, run, monkeypatch, status):
    def is_only_counted(call):
        return "blogpost" in f"{call.path}{call.query.get('type')}" or call.query.get("status") == "archived"

    site.inject(faults.status(status), "listing", when=is_only_counted)
    monkeypatch.setenv("CRAWLER_BLOGPOSTS", "false")
    assert run("-qq", "--strict") == (0, "", "")


@in_memory
def test_a_misnamed_variable_is_in_the_summary_and_the_report(wiki, site, run, monkeypatch):
    wiki.restrict(wiki.find("Notes"))
    monkeypatch.setenv("CONFLUENCE_EXCLUDE_RESTRICTED", "true")
    note = (
        "CONFLUENCE_EXCLUDE_RESTRICTED is not a setting and is ignored; "
        "did you mean CRAWLER_EXCLUDE_RESTRICTED?"
    )
    code, out, _ = run("-qq")
    assert code == 0 and f"Also note:\n  {note}" in out
    [warning] = json.loads(Path("output/.crawler/report.json").read_bytes())["warnings"]
    assert (warning["kind"], warning["message"]) == ("settings", note)
    monkeypatch.setenv("CRAWLER_EXCLUDE_RESTRICTED", "true")
    assert run("-qq") == (0, "", "")


def test_another_programs_variables_do_not_break_the_silence(site, run, monkeypatch):
    monkeypatch.delenv("CONFLUENCE_SPACE")
    for name in ("CRAWLER_PORT", "CONFLUENCE_HOME", "CONFLUENCE_SPACE_KEY"):
        monkeypatch.setenv(name, "theirs")
    assert run("-s", "ENG", "-qq") == (0, "", "")


@in_memory
def test_the_first_few_removed_pages_are_named(wiki, site, run):
    pages = [wiki.add_page(f"Gone {number}") for number in range(5)]
    run()
    for page in pages:
        wiki.delete(page)
    names = ", ".join(f"gone-{number}_{pages[number].id}.md" for number in range(3))
    assert f"  Removed      {names} and 2 more\n" in run().out
    assert "Removed" not in run().out
