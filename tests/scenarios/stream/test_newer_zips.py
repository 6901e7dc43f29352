"""A stream that follows one export zip after another."""

import pytest

from crawler.items import Removed
from tests.scenarios.harness import handbook
from tests.scenarios.test_export_zips import ZipExporter
from tests.simulator.permissions import Group

USERS = ["confluence-users"]


@pytest.fixture
def new_zip(site, tmp_path):
    return ZipExporter(site, tmp_path / "unused").zip


@pytest.mark.parametrize("whole_site", [False, True])
async def test_new_readers_and_the_trash_are_delivered(wiki, follow, new_zip, whole_site):
    page, trashed = wiki.add_page("Plans"), wiki.add_page("Old")
    below = wiki.add_page("Details", parent=page)
    assert (await follow(new_zip(whole_site=whole_site)))[below.id].readers.allows("bo", USERS)
    wiki.restrict(page, [Group("board")])
    wiki.trash(trashed)
    items = await follow(new_zip(whole_site=whole_site))
    assert items.keys() == {page.id, below.id, trashed.id} and items[trashed.id] == Removed(trashed.id)
    assert items[below.id].readers.allows("ann", [*USERS, "board"])
    assert not items[below.id].readers.allows("bo", USERS)


async def test_a_page_whose_parent_the_zip_lacks_allows_no_one(wiki, follow, new_zip):
    wiki.restrict(page := wiki.add_page("Plans"), [Group("board")])
    below = wiki.add_page("Details", parent=page)
    await follow(new_zip())
    await follow(new_zip(only=[below]))
    assert page.id in follow.pages and not follow.pages[below.id].readers.allows("bo", USERS)


@pytest.mark.parametrize("whole_site", [False, True])
async def test_a_space_that_a_zip_lacks_is_kept(wiki, follow, new_zip, whole_site):
    eng = handbook(wiki).space
    wiki.add_page("Runbook", space=(ops := wiki.add_space("OPS")))
    await follow(new_zip(whole_site=True))
    wiki.spaces.remove(eng)
    assert await follow(new_zip(space=ops, whole_site=whole_site)) == {}
    assert ["ENG is kept" in warning.message for warning in follow.result.warnings] == [True] * whole_site
