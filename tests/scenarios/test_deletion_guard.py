"""The guard keeps pages that may only be hidden from the account, and holds back nothing else."""

import json

import pytest

from crawler.errors import DeletionGuardError
from crawler.items import Failed, Page, Removed
from tests.scenarios.harness import in_memory, pad
from tests.simulator import faults


async def refused(run, *targets, **options):
    with pytest.raises(DeletionGuardError, match="--allow-mass-delete") as caught:
        await run(*targets, **options)
    return caught.value


@in_memory
@pytest.mark.parametrize(
    ("pages", "deleted", "guarded"), [(3, 3, True), (12, 10, False), (22, 11, True), (110, 11, False)]
)
async def test_its_thresholds(wiki, export, pages, deleted, guarded):
    doomed = pad(wiki, pages)[:deleted]
    await export()
    before = export.files
    for page in doomed:
        wiki.delete(page)
    if guarded:
        foretold = await export(dry_run=True)
        assert not foretold.changes and "--allow-mass-delete" in foretold.warnings[-1].message
        await refused(export)
        assert export.files == before
    await export(allow_mass_delete=guarded)
    assert len(export.pages) == pages - deleted


@pytest.mark.parametrize(
    ("flavour", "trashed", "guarded"), [("cloud", 15, False), ("cloud", 16, True), ("datacenter", 15, False)]
)
async def test_the_trash_explains_up_to_half_of_a_space(wiki, export, trashed, guarded):
    pages = pad(wiki, 30)
    await export.prepare()
    for page in pages[:trashed]:
        wiki.trash(page)
    await (refused(export) if guarded else export())
    assert len(export.pages) == (30 if guarded else 30 - trashed)


async def test_it_holds_back_those_removals_and_nothing_else(wiki, export):
    folder = wiki.add_folder("Vault")
    hidden, (edited, trashed, *others) = pad(wiki, 12, parent=folder), pad(wiki, 20)
    await export.prepare(profile="tree")
    paths = [export.path(page) for page in hidden]
    for page in (*hidden, folder):
        wiki.delete(page)
    wiki.edit(edited, "Later.")
    wiki.trash(trashed)
    for _ in range(2):
        result = (await refused(export)).result
        assert export.pages.keys() == {page.id for page in (*hidden, edited, *others)}
        assert [export.path(page) for page in hidden] == paths and "Vault" in export.files[
            "index.md"
        ].decode()
        assert "Later." in export.text(edited) and not result.complete
        assert {warning.page_id for warning in result.warnings} == {page.id for page in hidden}
        assert json.loads((export.root / ".crawler/report.json").read_bytes())["counts"]["pages"] == 19


@in_memory
async def test_a_blog_post_does_not_vouch_for_an_empty_list_of_pages(wiki, export):
    pages = pad(wiki, 3)
    wiki.add_blogpost("News")
    await export()
    for page in pages:
        wiki.delete(page)
    assert "came back empty" in str(await refused(export))


async def test_a_listing_that_lacks_pages_which_exist_is_no_success(wiki, site, export):
    pad(wiki, 3)
    await export.prepare()
    site.inject(faults.emptied(), "listing")
    assert "came back empty" in str(await refused(export)) and len(export.pages) == 3


@in_memory
@pytest.mark.parametrize("all_spaces", [False, True])
async def test_pages_that_move_to_another_space_follow(wiki, export, all_spaces):
    pages, ops = pad(wiki, 14), wiki.add_space("OPS", home="Home")
    targets = None if all_spaces else ["ENG", "OPS"]
    await export(targets, all_spaces=all_spaces)
    for page in pages:
        wiki.move(page, space=ops)
    result = await export(targets, all_spaces=all_spaces)
    assert result.complete and "removed" not in {change.action for change in result.changes}


@in_memory
async def test_restricted_pages_go_however_many_they_are(wiki, export):
    home = wiki.add_page("Home")
    pad(wiki, 14, parent=home)
    await export.prepare(exclude_restricted=True)
    wiki.restrict(home)
    assert (await export(exclude_restricted=True)).complete and not export.pages


@in_memory
async def test_where_restricted_pages_are_left_out_those_that_vanish_go_with_a_warning(wiki, export):
    pages = pad(wiki, 30)
    await export(exclude_restricted=True)
    for page in pages[:12]:
        wiki.delete(page)
    [warning] = (await export(exclude_restricted=True)).warnings
    assert "all 12 are removed" in warning.message and len(export.pages) == 18


@pytest.mark.parametrize("targets", [None, ["ENG", "OPS"]])
@in_memory
async def test_a_stream_fails_the_pages_that_vanish_and_goes_on(wiki, follow, targets):
    locked, ops = wiki.add_page("Locked"), wiki.add_space("OPS", home="Home")
    pages = pad(wiki, 14, space=ops)
    await follow.prepare(targets, all_spaces=True)
    for page in pages:
        wiki.delete(page)
    wiki.restrict(locked)
    await refused(follow, targets, all_spaces=True)
    assert {key: type(item) for key, item in follow.last.items()} == {
        locked.id: Page,
        **{page.id: Failed for page in pages},
    }
    assert follow.pages[locked.id].readers.restrictions
    removed = await follow(targets, all_spaces=True, allow_mass_delete=True)
    assert removed == {page.id: Removed(page.id) for page in pages}
