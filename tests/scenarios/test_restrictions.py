"""New text never comes with old readers, whatever search says and whenever the page is locked."""

import pytest

from crawler import fetch_page
from crawler.items import Page
from tests.scenarios.harness import Follower, pad, settings_for
from tests.simulator import Group, bodies, faults

STAFF, BOARD = Group("staff"), Group("board")
WRITINGS = {
    "edit": lambda wiki, page, word: wiki.edit(page, word),
    "comment": lambda wiki, page, word: wiki.comment(page, word),
    "file": lambda wiki, page, word: wiki.attach(page, f"{word}.txt", word),
    "child": lambda wiki, page, word: wiki.add_page(word, parent=page),
    "rename": lambda wiki, page, word: wiki.rename(page, word),
}


@pytest.fixture
def follow(site, tmp_path):
    return Follower(site, tmp_path / "index.state")


@pytest.fixture
def page(wiki):
    """Below a parent, and shown by an open page. There are enough others for search to be used."""
    top = wiki.add_page("Top")
    page = wiki.add_page("Page", parent=wiki.add_page("Parent", parent=top))
    wiki.edit(top, [bodies.children(all="true"), bodies.include(page)])
    wiki.permit(top.space, [STAFF])
    pad(wiki, 6)
    return page


def lets_in(site, item, *groups):
    return item.readers.allows("someone", [group.id if site.cloud else group.name for group in groups])


def words_of(item):
    if not isinstance(item, Page):
        return getattr(item, "title", "")
    parts = [*(each.markdown for each in item.comments), *(each.name for each in item.attachments)]
    return " ".join([item.title, *item.ancestors, *item.labels, item.markdown, *parts])


async def items_of(follow, **options):
    """Also those that a later item of the same run replaces."""
    async with follow.open(**options) as items:
        found = [item async for item in items]
    for item in found:
        follow.store(item)
    follow.result = items.result
    return found


def assert_only_the_board_is_told(site, items):
    told = [item for item in items if "Secret" in words_of(item)]
    assert told and not any(lets_in(site, item, STAFF) for item in told)
    assert all(lets_in(site, item, STAFF, BOARD) for item in told)


def lock_and_write_before(site, route, page, locked, writing):
    def change():
        with site.wiki.just_now():
            site.wiki.restrict(site.wiki.find(locked), [BOARD])
            WRITINGS[writing](site.wiki, page, "Secret")

    site.inject(faults.before(change), route, times=1)


DURING_A_RUN = [
    ("cloud", "pages", "Page", "edit", True),
    ("cloud", "pages", "Parent", "edit", False),
    ("cloud", "bulk-comments", "Parent", "comment", True),
    ("cloud", "attachments", "Page", "file", False),
    ("datacenter", "pages", "Parent", "edit", True),
]


@pytest.mark.parametrize(("flavour", "route", "locked", "writing", "survey"), DURING_A_RUN)
async def test_what_is_written_after_a_lock_during_a_run_has_the_new_readers(
    site, follow, page, route, locked, writing, survey
):
    lock_and_write_before(site, route, page, locked, writing)
    assert_only_the_board_is_told(site, await items_of(follow, survey=survey))
    await follow.assert_as_fresh()


@pytest.mark.parametrize(("flavour", "route", "locked", "writing", "survey"), DURING_A_RUN)
async def test_what_is_written_after_a_lock_during_a_run_stays_out_of_a_folder(
    site, export, page, route, locked, writing, survey
):
    lock_and_write_before(site, route, page, locked, writing)
    result = await export(exclude_restricted=True, survey=survey)
    assert result.complete and export.mentions("Secret") == [] and page.id not in export.pages
    assert result.counts.pages_left_out == (2 if locked == "Parent" else 1)
    await export.assert_as_fresh(exclude_restricted=True)


@pytest.mark.parametrize("writing", WRITINGS)
async def test_what_is_written_after_a_lock_that_search_lacks_has_the_new_readers(
    wiki, site, follow, page, writing
):
    await follow()
    site.search.freeze(wiki)
    wiki.restrict(wiki.find("Parent"), [BOARD])
    WRITINGS[writing](wiki, page, "Secret")
    assert_only_the_board_is_told(site, await items_of(follow))
    assert await follow() == {}
    assert not lets_in(site, await fetch_page(page.id, settings_for(site)), STAFF)


async def test_a_page_that_moves_below_a_lock_during_a_run_has_its_readers(wiki, site, follow, page):
    wiki.restrict(vault := wiki.add_folder("Vault"), [BOARD])

    def change():
        wiki.move(wiki.find("Parent"), vault)
        wiki.edit(page, "Secret")

    site.inject(faults.before(change), "pages", times=1)
    assert_only_the_board_is_told(site, await items_of(follow))


@pytest.mark.parametrize("flavour", ["cloud", "datacenter"])
async def test_a_label_that_is_newer_than_the_listing_has_the_new_readers(wiki, site, follow, page):
    wiki.restrict(vault := wiki.add_page("Vault"), [BOARD])
    wiki.edit(wiki.find("Top"), bodies.macro("listlabels"))

    def change():
        wiki.move(page, vault)
        wiki.set_labels(page, "Secret")

    site.inject(faults.before(change), "labels", times=1)
    assert_only_the_board_is_told(site, await items_of(follow, survey=False))


@pytest.mark.parametrize("flavour", ["cloud", "datacenter"])
@pytest.mark.parametrize("writing", ["none", "edit"])
async def test_a_page_that_leaves_its_space_before_its_body_is_fetched_loses_that_space_s_readers(
    wiki, site, follow, export, page, writing
):
    wiki.permit(closed := wiki.add_space("HR"), [BOARD])
    parent = wiki.find("Parent")

    def change():
        wiki.move(page, space=closed)
        if writing == "edit":
            wiki.edit(page, "Secret")

    site.inject(faults.before(change), "pages", times=1)
    items = await items_of(follow)
    assert [lets_in(site, item, STAFF) for item in items if item.id == page.id] == [False]
    assert not any("Secret" in words_of(item) or "Text of Page" in words_of(item) for item in items)
    wiki.move(page, parent)
    site.inject(faults.before(change), "pages", times=1)
    await export(profile="mkdocs", exclude_restricted=True)
    assert page.id not in export.pages and export.mentions("Secret") == export.mentions("Text of Page") == []


async def test_search_does_not_open_a_page_whose_space_is_opened(wiki, site, follow, page):
    wiki.permit(page.space, [BOARD])
    await follow()
    site.search.freeze(wiki)
    wiki.restrict(page, [BOARD])
    wiki.permit(page.space, [BOARD, STAFF])
    assert not any(
        "Text of Page" in words_of(each) and lets_in(site, each, STAFF) for each in await items_of(follow)
    )
    assert lets_in(site, follow.pages[page.parent_id], STAFF)


@pytest.mark.parametrize("opened", ["space", "Top"])
async def test_what_is_opened_during_a_run_does_not_open_a_page_that_was_just_locked(
    wiki, site, follow, page, opened
):
    top = wiki.find("Top")
    wiki.permit(page.space, [BOARD]) if opened == "space" else wiki.restrict(top, [BOARD])

    def change():
        wiki.restrict(page, [BOARD])
        wiki.permit(page.space, [STAFF])
        wiki.restrict(top, None)
        wiki.edit(top, "Open now.")

    site.inject(faults.before(change), "pages", times=1)
    items = await items_of(follow, survey=False)
    assert not any(each.id == page.id and lets_in(site, each, STAFF) for each in items)
    await follow.assert_as_fresh()


async def test_a_folder_that_leaves_its_space_during_a_run_opens_none_of_its_pages(wiki, site, export):
    wiki.restrict(vault := wiki.add_page("Vault"))
    wiki.add_page("Secret", parent=(folder := wiki.add_folder("Folder", parent=vault)))
    site.inject(faults.before(lambda: wiki.move(folder, space=wiki.add_space("HR"))), "container", times=1)
    await export(exclude_restricted=True, survey=False)
    assert export.mentions("Secret") == []


async def test_search_does_not_open_a_page_whose_parent_is_opened(wiki, site, follow, page):
    wiki.restrict(wiki.find("Parent"), [BOARD])
    await follow()
    site.search.freeze(wiki)
    wiki.restrict(page, [BOARD])
    wiki.restrict(wiki.find("Parent"), None)
    wiki.edit(wiki.find("Parent"), "Open now.")
    await follow()
    assert lets_in(site, follow.pages[page.parent_id], STAFF)
    assert not lets_in(site, follow.pages[page.id], STAFF)


async def test_a_file_is_downloaded_in_the_version_that_its_readers_were_asked_for(wiki, site, export):
    file = wiki.attach(page := wiki.add_page("Page"), "plan.txt", "Public")

    def change():
        wiki.restrict(page)
        wiki.replace_file(file, "Secret")

    site.inject(faults.before(change), "download", times=1)
    assert (await export(exclude_restricted=True)).complete and export.mentions("Secret") == []


async def test_new_text_whose_readers_cannot_be_asked_reaches_no_one(wiki, site, follow, export, page):
    await follow()
    await export(exclude_restricted=True)
    wiki.edit(page, "Secret")

    def fail_from_now_on():
        site.inject(faults.status(500), "restriction", when=lambda call: call.id == page.parent_id)

    site.inject(faults.before(fail_from_now_on), "pages", times=1)
    items = await items_of(follow)
    assert [(each.id, each.incomplete) for each in items if "Secret" in words_of(each)] == [
        (page.id, ("readers",))
    ]
    assert not follow.result.complete and not lets_in(site, follow.pages[page.id], STAFF)
    site.heal()
    site.inject(faults.before(fail_from_now_on), "pages", times=1)
    assert not (await export(exclude_restricted=True)).complete and export.mentions("Secret") == []
    site.heal()
    await follow()
    await follow.assert_as_fresh()


@pytest.mark.parametrize("cause", ["permissions", "draft"])
async def test_readers_that_are_not_known_make_the_result_incomplete(wiki, site, follow, cause):
    page = wiki.add_page("Page", parent=(parent := wiki.add_page("Parent")))
    if cause == "draft":
        parent.status = "draft"
        wiki.changed()
    else:
        site.inject(faults.status(503), "permissions")
    item = (await follow())[page.id]
    assert (item.incomplete, follow.result.complete) == (("readers",), False)
    assert [cause in each.message for each in follow.result.warnings] == [True]
    site.heal()
    wiki.restore(parent)
    assert ((await follow())[page.id].incomplete, follow.result.complete) == ((), True)


@pytest.mark.parametrize("flavour", ["datacenter"])
async def test_a_restriction_that_is_cut_short_holds_and_allows_no_one(wiki, site, follow, export, page):
    await export(exclude_restricted=True)
    wiki.restrict(wiki.find("Parent"), [wiki.add_user(f"User {number}") for number in range(205)])
    assert len((await follow())[page.id].readers.restrictions[0].users) == 205
    site.release = 8
    item = (await follow())[page.id]
    assert (item.readers.restrictions, item.incomplete) == ((None,), ("readers",))
    assert not follow.result.complete and "more names" in str(follow.result.warnings)
    assert (await export(exclude_restricted=True)).complete and export.mentions("Text of Page") == []


@pytest.mark.parametrize("flavour", ["datacenter"])
@pytest.mark.parametrize("others", [0, 12])
async def test_data_center_asks_no_unchanged_page_to_leave_restricted_ones_out(wiki, site, export, others):
    page, locked = wiki.add_page("Page"), wiki.add_page("Locked")
    wiki.add_page("Below", parent=locked)
    pad(wiki, others)
    wiki.restrict(locked)
    await export(exclude_restricted=True)
    wiki.edit(page, "Edited.")
    assert (await export(exclude_restricted=True)).counts.pages == 1 + others
    assert [call.id for call in site.calls("restriction")] == [page.id]


async def test_another_runs_page_that_is_locked_during_a_run_lends_no_new_text(wiki, site, export, page):
    await export([site.page_url(page)], exclude_restricted=True)
    host = wiki.add_page("Host", bodies.include(page))

    def lock_and_write():
        with wiki.just_now():
            wiki.restrict(wiki.find("Parent"), [BOARD])
            wiki.edit(page, "Secret")

    def asks_its_text(call):
        return page.id in call.values("id") and "body-format" in call.query

    fault = site.inject(faults.before(lock_and_write), "pages", when=asks_its_text, times=1)
    await export([site.page_url(host)], exclude_restricted=True)
    assert fault.hits and export.mentions("Secret") == []
