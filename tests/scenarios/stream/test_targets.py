"""A stream takes what an export takes: a whole site, an export zip, seeds."""

import os

import pytest

from crawler import CrawlerError, Settings, stream_pages
from crawler.clock import now
from crawler.items import Failed, Page, Removed
from tests.scenarios.harness import both_flavours, handbook, in_memory, pad
from tests.simulator import Group, bodies
from tests.simulator.export_zip import write_export

ALL = {"all_spaces": True}


@pytest.fixture
def spaces(wiki):
    return [wiki.add_space(key, home=f"{key} home") for key in ("ENG", "OPS", "~ada")]


async def test_a_whole_site_comes_without_the_excluded_spaces(wiki, follow, spaces, monkeypatch):
    # Every run notes when it listed the site, so the state keeps its bytes only while both clocks stand.
    there, here = wiki.now(), now()
    monkeypatch.setattr(wiki, "now", lambda: there)
    monkeypatch.setattr("crawler.sync.scope.now", lambda: here)
    eng, ops, _ = spaces
    runbook = wiki.add_page("Runbook", "Pull the lever.", space=ops, labels=["howto"])
    lists = [bodies.macro("contentbylabel", labels="howto"), bodies.macro("recently-updated", spaces="*")]
    host = wiki.add_page("Host", [bodies.include(runbook), *lists], space=eng)
    pages = await follow(**ALL, exclude_spaces=["~*"])
    assert pages.keys() == {eng.home_id, ops.home_id, runbook.id, host.id}
    assert not any(words in pages[host.id].markdown for words in ("lever", "- [Runbook", "OPS home"))
    assert follow.result.complete

    before = follow.state.read_bytes()
    assert await follow(**ALL, exclude_spaces=["~*"]) == {}
    assert (follow.state.read_bytes(), os.listdir()) == (before, ["index.state"])
    wiki.edit(runbook, "Push it.")
    assert (await follow("OPS")).keys() == {runbook.id}
    assert await follow(**ALL) == {}
    assert {page.space_key for page in (await follow(**ALL, exclude_spaces=[])).values()} == {"~ada"}
    await follow.assert_as_fresh(**ALL)


@pytest.mark.parametrize("targets", [None, ["ENG", "OPS"]])
@in_memory
async def test_a_page_that_moves_to_another_space_is_not_lost(wiki, follow, spaces, targets):
    page = wiki.add_page("Wanderer", space=spaces[0])
    await follow(targets, **ALL)
    for space in (spaces[1], spaces[0]):
        wiki.move(page, parent=wiki.content[space.home_id])
        await follow(targets, **ALL)
        assert follow.pages[page.id].space_key == space.key
        assert await follow(targets, **ALL) == {}


@pytest.mark.parametrize("targets", [None, ["ENG", "OPS"]])
async def test_the_pages_of_a_closed_space_allow_no_one_until_it_opens(wiki, follow, spaces, targets):
    ops = spaces[1]
    await follow.prepare(targets, **ALL)
    wiki.close_space(ops)
    [failed] = (await follow(targets, **ALL)).values()
    assert (type(failed), failed.id, failed.readers.space) == (Failed, ops.home_id, None)
    assert await follow(targets and ["ENG"], **ALL, exclude_spaces=["OPS"]) == {}
    wiki.reopen_space(ops)
    assert [type(item) for item in (await follow(targets, **ALL, exclude_spaces=[])).values()] == [Page]


async def test_the_pages_below_a_target_that_is_gone_allow_no_one(wiki, site, follow):
    top = wiki.add_page("Top")
    leaf = wiki.add_page("Leaf", parent=top)
    url = site.page_url(top)
    await follow.prepare(url)
    wiki.trash(top)
    assert {key: type(item) for key, item in (await follow(url)).items()} == {top.id: Failed, leaf.id: Failed}


async def test_seeds_bring_the_pages_that_they_link_to(wiki, site, follow):
    top = wiki.add_page("Top", space=wiki.add_space("OPS"))
    wiki.restrict(top, [board := Group("board")])
    far = wiki.add_page("Far", parent=wiki.add_folder("Folder", parent=top))
    seed = wiki.add_page("Seed", bodies.link(far), space=wiki.add_space("DOC"))
    wiki.add_page("Unlinked", space=far.space)
    options = {"seeds": [site.page_url(seed)], "max_depth": 1, "confluence": {"space": []}}
    assert (await follow(**options)).keys() == {seed.id, far.id}
    page = follow.pages[far.id]
    assert (page.ancestors, [each.groups for each in page.readers.restrictions]) == (
        ("Top", "Folder"),
        [{board.id}],
    )
    wiki.edit(seed, "No link.")
    assert (await follow(**options))[far.id] == Removed(far.id)


@in_memory
async def test_filters_remove_what_they_come_to_exclude(wiki, follow):
    draft, closed, below, kept = pad(wiki, 4)
    wiki.set_labels(draft, "draft")
    wiki.restrict(closed)
    for name in ("film.mp4", "notes.txt"):
        wiki.attach(kept, name)
    await follow()
    filters = {"exclude_labels": ["draft"], "exclude_restricted": True, "exclude_pages": [below.id]}
    *removed, page = (await follow(**filters, attachments={"exclude_types": ["mp4"]})).values()
    assert set(removed) == {Removed(each.id) for each in (draft, closed, below)}
    assert [file.name for file in page.attachments] == ["notes.txt"]


@both_flavours
async def test_an_export_zip_is_streamed_offline_and_the_site_carries_on(wiki, site, follow, tmp_path):
    handbook(wiki)
    guide, path = wiki.find("Guide"), tmp_path / "export.zip"
    wiki.restrict(guide, [Group("board")])
    write_export(wiki, path, site=site.url)
    async with stream_pages(path, state=follow.state, settings=Settings()) as items:
        pages = {item.id: item async for item in items}
        assert [chunk async for chunk in pages[guide.id].attachments[0].chunks()] == [b"first logo"]
    assert (pages.keys(), site.count()) == ({page.id for page in wiki.pages()}, 0)
    assert (len(pages[guide.id].readers.restrictions), len(pages[guide.id].comments)) == (1, 4)
    assert "(attachment://logo.png)" in pages[guide.id].markdown
    assert "Guide" not in pages[guide.parent_id].markdown

    wiki.delete(gone := wiki.find("Linker"))
    assert (await follow())[gone.id] == Removed(gone.id)
    assert await follow() == {}
    await follow.assert_as_fresh()
    wiki.edit(guide, "Newer.")
    await follow()
    with pytest.raises(CrawlerError, match="older"):
        await follow(path)
