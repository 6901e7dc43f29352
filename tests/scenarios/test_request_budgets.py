"""The standard space stays within its requests, whole and up to date. Tests share runs, as these are dear."""

import pytest

from tests.bench.budgets import (
    BUDGETS,
    MORE_FOR_TEN_EDITS,
    lists_are_refused,
    search_is_wrong_about_labels,
    search_knows_no_comment_and_no_file,
)
from tests.bench.wholeness import missing_from_ours
from tests.scenarios.changes import change_everything, forecast
from tests.scenarios.harness import both_flavours
from tests.simulator import Caps, faults, standard_space

SOUND = BUDGETS["alone on its site"]
USUAL_NO_CHANGE = 70


@pytest.fixture
def fifth(site):
    """A fifth of the standard space, in batches of a fifth. `make bench` has the faults at full size."""
    site.wiki, site.caps = standard_space(200, one_line=True), Caps(50, 20, 40, 10, 20, 10)


def for_a_fifth(budget):
    """What the files and the fault cost shrinks with the space, but the batches and the audit do not."""
    fixed = SOUND.first_export - 1000
    return budget._replace(
        first_export=fixed + (budget.first_export - fixed) // 5,
        no_change=budget.no_change and USUAL_NO_CHANGE + (budget.no_change - USUAL_NO_CHANGE) // 5,
    )


async def assert_within(budget, site, export):
    """Also holds `validate` to the real runs. Returns the requests by route of both runs."""
    _, first_estimate, later_estimate = await forecast(site)
    assert site.count() <= 170
    result = await export()
    first = site.counts
    assert result.complete and first.total() == result.total_requests <= budget.first_export
    assert first_estimate == pytest.approx(first.total(), rel=0.1)
    await export.assert_settled()
    assert site.count() <= (budget.no_change or USUAL_NO_CHANGE)
    assert later_estimate == pytest.approx(site.count(), rel=0.3)
    return first, site.counts


async def assert_every_change_is_seen(site, export):
    """What the first export lacked would be missing here too, or be among the changes."""
    expected = change_everything(site.wiki)
    result = await export()
    assert {change.id for change in result.changes if change.kind == "page"} >= expected
    assert len(result.changes) <= len(expected) + 5
    assert missing_from_ours(site, export.root) == {}


@both_flavours
async def test_alone_on_its_site(site, export):
    site.wiki = wiki = standard_space(1000, one_line=True)
    _, unchanged = await assert_within(SOUND, site, export)
    if not site.cloud:
        # No spec promises that the list of pages can hold their files.
        site.lists.omit_expansions = {"children"}
        await export.assert_settled()
        assert site.count() <= 2 * SOUND.no_change
        site.heal()
    # The dearest edits: too fresh for search to be believed, and to pages whose comments are needed again.
    with wiki.just_now():
        for page in [page for page in wiki.pages() if wiki.comments(page)][-10:]:
            wiki.edit(page, "Edited.")
    assert (await export()).counts.pages_written == 10
    assert site.count() <= unchanged.total() + MORE_FOR_TEN_EDITS
    await assert_every_change_is_seen(site, export)


@both_flavours
async def test_with_their_full_text_its_pages_are_whole_and_have_small_records(site, export):
    site.wiki = standard_space(40)
    assert (await export()).complete and missing_from_ours(site, export.root) == {}
    assert (export.root / "metadata.json").stat().st_size < 2000 * 40


@both_flavours
async def test_as_a_stream(site, follow, fifth):
    wiki = site.wiki
    # Data Center's listing has the restrictions, so leaving restricted pages out costs nothing there.
    options = {"exclude_restricted": not site.cloud}
    for page in wiki.pages()[20:120:10]:
        wiki.restrict(page)
    await follow(**options)
    assert follow.result.complete and site.count() <= 80  # `make bench` allows the full size 130.
    assert await follow(**options) == {} and (unchanged := site.count()) <= 35
    assert site.cloud or not site.count("restriction")
    # The dearest edits: too fresh for search, and to deep pages that share few ancestors.
    edited = wiki.pages()[120::8]
    with wiki.just_now():
        for page in edited:
            wiki.edit(page, "Edited.")
    assert len(edited) == 10 and await follow(**options) and site.count() <= unchanged + 50


async def test_search_knows_no_comment_and_no_file_and_is_wrong_about_labels(site, export, fifth):
    search_knows_no_comment_and_no_file(site)
    search_is_wrong_about_labels(site)
    first, unchanged = await assert_within(for_a_fifth(BUDGETS["search is wrong about labels"]), site, export)
    assert first["labels"] == unchanged["labels"] == 200
    assert first.total() - 200 <= for_a_fifth(SOUND).first_export
    assert not export.mentions('"wrong"')
    await assert_every_change_is_seen(site, export)


async def test_the_lists_hold_no_replies(site, export, fifth):
    site.lists.omit_replies = True
    await assert_within(for_a_fifth(BUDGETS["the lists hold no replies"]), site, export)
    await assert_every_change_is_seen(site, export)


async def test_one_list_is_refused_and_the_other_keeps_failing(site, export, fifth):
    lists_are_refused(site)
    site.inject(faults.status(500), "bulk-comments")
    await assert_within(for_a_fifth(BUDGETS["the lists keep failing"]), site, export)
    await assert_every_change_is_seen(site, export)


async def test_a_small_part_of_a_large_site(site, export):
    budget = BUDGETS["2% of a large site"]
    site.wiki = budget.build(1000, one_line=True)
    first, _ = await assert_within(budget, site, export)
    assert first["bulk-files"] + first["bulk-comments"] <= 8
    await assert_every_change_is_seen(site, export)
