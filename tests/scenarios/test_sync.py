import pytest

from crawler.events import PageDone
from crawler.sync import plan
from tests.scenarios.harness import UNFILTERED, both_flavours, handbook, in_memory
from tests.simulator import bodies, faults


def comment(wiki, words):
    return next(each for each in wiki.all("comment") if each.body == words)


CHANGES = {
    "page edited": lambda w: w.edit(w.find("Guide"), "Rewritten."),
    "page added": lambda w: w.add_page("New", parent=w.find("Home")),
    "page deleted": lambda w: w.delete(w.find("Guide")),
    "page trashed": lambda w: w.trash(w.find("Snippet")),
    "page archived": lambda w: w.archive(w.find("Guide")),
    "page moved": lambda w: w.move(w.find("Guide"), w.find("Snippet")),
    "page reordered": lambda w: w.move(w.find("Snippet"), w.find("Home"), position=1),
    "page renamed": lambda w: w.rename(w.find("Guide"), "Manual"),
    "page restricted": lambda w: w.restrict(w.find("Guide")),
    "label added": lambda w: w.set_labels(w.find("Snippet"), "howto"),
    "label removed": lambda w: w.set_labels(w.find("Guide")),
    "included page edited": lambda w: w.edit(w.find("Snippet"), "Other words."),
    "first comment added": lambda w: w.comment(w.find("Snippet"), "First."),
    "comment added": lambda w: w.comment(w.find("Guide"), "Another."),
    "comment answered": lambda w: w.reply(comment(w, "It is."), "Thanks."),
    "comment edited": lambda w: w.edit(comment(w, "It is."), "It was."),
    "comment resolved": lambda w: w.resolve(comment(w, "Say more here.")),
    "comment deleted": lambda w: w.delete(comment(w, "It is.")),
    "last comment deleted": lambda w: w.delete(comment(w, "Well done.")),
    "file added": lambda w: w.attach(w.find("Guide"), "more.txt"),
    "file replaced": lambda w: w.replace_file(w.find("logo.png"), b"other logo"),
    "file renamed": lambda w: w.rename(w.find("logo.png"), "mark.png"),
    "file deleted": lambda w: w.delete(w.find("notes.txt")),
}


# Any other change fetches one page. A move changes paths only in the tree profile.
MOST_FETCHED = {
    **dict.fromkeys(["page added", "page restricted", "label removed", "included page edited"], 2),
    **dict.fromkeys(["page trashed", "label added"], 3),
    **dict.fromkeys(["page deleted", "page archived"], 4),
    "page renamed": 5,
    "page moved": 6,
}


# Data Center has the tree profile, so it takes changes to the tree. test_bulk_lists.py gives it the rest.
ON_DATA_CENTER = ["page deleted", "page archived", "page moved", "page renamed", "last comment deleted"]


@pytest.mark.parametrize(
    ("flavour", "change"),
    [*(("cloud", each) for each in CHANGES), *(("datacenter", each) for each in ON_DATA_CENTER)],
)
async def test_each_change_reaches_the_files_at_the_cost_of_a_few_requests(
    wiki, site, export, flavour, change
):
    profile = "flat" if flavour == "cloud" else "tree"
    handbook(wiki)
    await export.prepare(profile=profile)
    before = export.files
    CHANGES[change](wiki)
    result = await export(profile=profile)
    assert result.complete and result.survey == "used" and export.files != before
    assert site.count("download") == (change in ("file added", "file replaced"))
    fetched = sum(isinstance(event, PageDone) for event in export.events)
    assert fetched <= MOST_FETCHED.get(change, 1)
    await export.assert_as_fresh(profile=profile)
    await export.assert_settled(profile=profile)
    # Whichever pages the audit draws. Asking every page would take over 55.
    assert max(result.total_requests - fetched, site.count()) <= 36


@pytest.mark.parametrize("survey", [True, False])
@both_flavours
async def test_a_run_with_no_change_fetches_no_page_and_writes_nothing(wiki, site, export, survey):
    handbook(wiki)
    await export(survey=survey)
    result = await export.assert_settled(survey=survey)
    assert not {"bodies", "download"} & result.requests.keys()
    assert result.counts.pages == 11


async def test_a_live_doc_is_compared_by_its_body(wiki, export):
    live = wiki.add_page("Live", "Before.", live=True)
    includer = wiki.add_page("Includer", bodies.include(live))
    await export()
    await export.assert_settled()
    wiki.edit_live(live, "After.")
    await export()
    assert "After." in export.text(live) and "After." in export.text(includer)
    await export.assert_settled()


@in_memory
async def test_the_report_lists_what_changed(wiki, export):
    handbook(wiki)
    await export()
    guide, notes, post = wiki.find("Guide"), wiki.find("notes.txt"), wiki.find("Launch")
    wiki.rename(guide, "Manual")
    wiki.delete(notes)
    wiki.delete(post)
    new = wiki.add_page("New")
    changes = {(c.action, c.kind, c.path, c.old_path) for c in (await export()).changes}
    linker = wiki.find("Linker")
    assert changes >= {
        ("moved", "page", f"manual_{guide.id}.md", f"guide_{guide.id}.md"),
        ("changed", "page", f"linker_{linker.id}.md", None),
        ("added", "page", f"new_{new.id}.md", None),
        ("removed", "page", f"launch_{post.id}.md", None),
        ("removed", "attachment", f"attachments/{guide.id}_notes.txt", None),
    }
    assert not any("filler" in path for _, _, path, _ in changes)


@in_memory
async def test_files_deleted_or_altered_locally_come_back(wiki, site, export):
    handbook(wiki)
    await export()
    before = export.files
    export.path(wiki.find("Guide")).unlink()
    export.path(wiki.find("Linker")).write_text("scribbled")
    (export.root / "index.md").unlink()
    next(export.root.glob("attachments/*logo.png")).unlink()
    result = await export()
    assert export.files == before and site.count("download") == 1
    assert [change.action for change in result.changes] == ["changed"] * 3


@pytest.mark.parametrize(
    "options",
    [
        {"comments": False},
        {"blogposts": False},
        {"attachments": {"download": False}},
        {"body_format": "storage"},
    ],
)
async def test_a_changed_option_reaches_the_files_and_so_does_its_return(wiki, export, options):
    handbook(wiki)
    for each in ({}, options, UNFILTERED):
        await export(**each)
        await export.assert_as_fresh(**each)


@in_memory
async def test_a_new_renderer_renders_again_but_touches_only_what_differs(wiki, export, monkeypatch):
    handbook(wiki)
    await export()
    monkeypatch.setattr(plan, "RENDERER_VERSION", plan.RENDERER_VERSION + 1)
    result = await export()
    assert export.events[0].pages == 11 and result.changes == ()
    assert "download" not in result.requests


@in_memory
async def test_full_mode_fetches_everything_again_and_moves_no_time(wiki, site, export):
    handbook(wiki)
    await export()
    before = export.files
    next(export.root.glob("attachments/*logo.png")).write_bytes(b"same size!")
    await export(mode="full")
    assert site.count("download") == 2 and export.files == before


async def test_a_page_that_fails_keeps_its_file_and_links_lead_to_it(wiki, site, export):
    handbook(wiki)
    await export.prepare()
    guide = wiki.find("Guide")
    old_path, old_text = export.path(guide), export.text(guide)
    wiki.rename(guide, "Manual")
    site.break_body(guide)
    assert [failure.page_id for failure in (await export()).failures] == [guide.id]
    assert (export.path(guide), export.text(guide)) == (old_path, old_text)
    assert old_path in export.linked_files(wiki.find("Linker"))
    site.heal()
    await export()
    await export.assert_as_fresh()


async def test_included_content_outlives_a_source_that_fails(wiki, site, export):
    handbook(wiki)
    await export.prepare()
    snippet = wiki.find("Snippet")
    wiki.edit(snippet, "Other words.")
    site.break_body(snippet)
    assert not (await export()).complete
    assert "Shared words." in export.text(wiki.find("Includer"))
    site.heal()
    await export()
    await export.assert_as_fresh()


async def test_labels_that_cannot_be_read_are_kept(wiki, site, export):
    page = wiki.add_page("Guide", labels=["howto"])
    await export.prepare()
    site.inject(faults.status(500), "labels")
    assert [warning.kind for warning in (await export()).warnings] == ["labels"]
    assert export.front_matter(page)["labels"] == ["howto"]


@in_memory
async def test_a_dry_run_foretells_the_changes_and_writes_nothing(wiki, site, export):
    handbook(wiki)
    assert len((await export(dry_run=True)).changes) == 13
    assert not export.root.exists()
    await export()
    for change in ("page renamed", "file replaced", "file deleted", "first comment added", "page added"):
        CHANGES[change](wiki)
    before = {path: path.stat().st_mtime_ns for path in export.root.rglob("*")}
    foretold = await export(dry_run=True)
    assert {path: path.stat().st_mtime_ns for path in export.root.rglob("*")} == before
    assert site.count("download") == 0
    assert foretold.changes == (await export()).changes
