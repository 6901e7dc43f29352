"""A page or a file is fetched again when it has gone stale, and only then."""

import sys

import pytest

from crawler.sync.build import caches
from tests.scenarios.harness import handbook, in_memory, pad
from tests.simulator import bodies, faults
from tests.simulator.records import Upload


@pytest.mark.parametrize(
    ("flavour", "content"),
    [("cloud", "The longer plan."), ("cloud", "Our plan."), ("datacenter", "The longer plan.")],
)
async def test_new_bytes_under_the_same_version_number_are_downloaded(wiki, site, export, content):
    file = wiki.attach(pad(wiki)[0], "plan.txt", "The plan.")
    await export.prepare()
    file.uploads = (Upload.of(content, "restored from a backup"),)
    wiki.changed()
    [change] = [change for change in (await export()).changes if change.kind == "attachment"]
    assert (export.root / change.path).read_text() == content
    await export.assert_settled()
    assert site.count("download") == 0


LISTS = {
    "pagetree": bodies.macro("pagetree"),
    "children": bodies.children(page="Home"),
    "by label": bodies.macro("contentbylabel", labels="howto", sort="title"),
}


@pytest.mark.parametrize("kind", LISTS)
@in_memory
async def test_an_edit_fetches_no_page_that_only_lists_the_edited_one(wiki, export, kind):
    home = wiki.content[wiki.add_space(home="Home").home_id]
    edited, other, *_ = pad(wiki, 8, body=LISTS[kind], parent=home, labels=["howto"])
    await export()
    assert export.path(edited) in export.linked_files(other)
    wiki.edit(edited, ["New text.", LISTS[kind]])
    await export()
    assert export.events[0].pages == 1


@in_memory
async def test_a_list_that_is_sorted_by_date_follows_an_edit(wiki, export):
    home = wiki.add_page("Home", bodies.children(sort="modified"))
    first, second = pad(wiki, 2, parent=home)
    await export()
    before = export.linked_files(home)
    wiki.edit(first, "New text.")
    await export()
    assert export.linked_files(home) == before[::-1] and export.path(second) in before


@in_memory
async def test_a_release_that_renders_the_same_fetches_and_writes_nothing(wiki, export, monkeypatch):
    handbook(wiki)
    await export()
    for name, module in list(sys.modules.items()):
        if name.startswith("crawler") and "__version__" in vars(module):
            monkeypatch.setattr(module, "__version__", "99.0")
    await export.assert_settled()
    assert export.events[0].pages == 0


@pytest.mark.parametrize("lists", ["refused", "without replies"])
async def test_a_reply_arrives_though_search_shows_none_at_all(wiki, site, export, lists):
    """Too few pages have a reply for a sample of them to notice."""
    comments = [wiki.comment(page) for page in pad(wiki, 40)]
    for comment in comments[7::20]:
        wiki.reply(comment, "A rare reply.")
    site.search.omit_replies = site.lists.omit_replies = True
    site.lists.refused = 404 if lists == "refused" else None
    assert (await export()).complete
    assert len(export.mentions("A rare reply.")) == 2


async def test_a_repair_that_makes_another_page_stale_is_followed_by_another(wiki, site, export):
    target = wiki.add_page("Target")
    linker = wiki.add_page("Linker", [bodies.link(target), bodies.macro("excerpt", "Old excerpt.")])
    quoter = wiki.add_page("Quoter", bodies.macro("excerpt-include", **{"": "Linker"}))
    await export.prepare()
    # The target fails late, so its new path is taken back after the linker has used it.
    wiki.rename(target, "Blocked")
    (export.root / f"blocked_{target.id}.md").write_text("In the way.")
    site.inject(faults.delay(0.2), "comments", when=lambda call: target.id in call.path)

    def edit_once_written(event):
        if getattr(event, "page_id", None) == linker.id:
            wiki.edit(linker, [bodies.link(target), bodies.macro("excerpt", "New excerpt.")])

    export.on_event = edit_once_written
    assert [failure.page_id for failure in (await export()).failures] == [target.id]
    assert export.linked_files(linker) == [export.path(target)]
    assert "New excerpt." in export.text(linker) and "New excerpt." in export.text(quoter)


@pytest.mark.parametrize("profile", ["flat", "mkdocs"])
async def test_pages_that_the_listing_shows_below_each_other_are_all_exported(wiki, site, export, profile):
    """A listing that is read while pages move can hold a cycle."""
    first = wiki.add_page("First")
    last = wiki.add_page("Last", bodies.children(all="true"), parent=wiki.add_page("Second", parent=first))

    def close_the_cycle(call, reply):
        for row in reply["results"]:
            if row["id"] == first.id:
                row.update(parentId=last.id, parentType="page")

    site.inject(faults.rewrite(close_the_cycle), "listing")
    assert (await export(profile=profile, exclude_restricted=False)).complete
    index = next(text for name, text in export.files.items() if name in ("index.md", "docs/index.md"))
    assert len(export.pages) == 3 and all(title in index for title in (b"First", b"Second", b"Last"))


async def test_includes_are_whole_though_their_pages_do_not_fit_in_memory_together(wiki, export, monkeypatch):
    monkeypatch.setattr(caches, "_CACHED_CHARACTERS", 200)
    sources = [wiki.add_page(f"Source {size}", f"Words of {size}. " * size) for size in (1, 2, 3, 30)]
    hosts = pad(wiki, 3, body=list(map(bodies.include, sources)))
    assert (await export()).complete
    assert all(source.body.strip() in export.text(host) for host in hosts for source in sources)
