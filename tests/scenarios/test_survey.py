"""Where a site has no bulk lists, search hints at which pages to ask."""

import pytest

from tests.scenarios.harness import both_flavours, handbook, pad
from tests.simulator import bodies, faults


@pytest.fixture(autouse=True)
def without_lists(site):
    site.lists.refused = 404
    site.lists.omit_expansions = {"children", "restrictions"}


def busy_space(wiki, fillers=12):
    handbook(wiki, fillers)
    for page in pad(wiki, 8, labels=["busy"]):
        wiki.attach(page, "data.csv")
        wiki.reply(wiki.comment(page))
    wiki.restrict(wiki.find("Guide"))


EXPANSIONS = [
    "metadata.labels",
    "childTypes",
    "version",
    "container",
    "ancestors",
    "extensions",
    "restrictions",
]
FAULTS = {
    "none": {},
    "refused": {"refused": 403},
    "failing": {"refused": 500},
    "short batches": {"short_batches": True},
    "empty batches": {"empty_batches": True},
    "bare next link": {"bare_next": True},
    "no replies": {"omit_replies": True},
    **{f"no {name}": {"omit_expansions": {name}} for name in EXPANSIONS},
}


# Data Center's own lists leave search little to do.
@pytest.mark.parametrize(
    ("flavour", "fault"), [*(("cloud", each) for each in FAULTS), ("datacenter", "refused")]
)
async def test_a_faulty_search_still_gives_what_the_site_holds(wiki, site, export, fault):
    busy_space(wiki, 4)  # These faults strike every page alike.
    site.caps.search = 7
    vars(site.search).update(FAULTS[fault])
    assert (await export()).complete
    await export.assert_as_fresh()
    wiki.reply(wiki.all("comment")[0], "Late.")
    wiki.set_labels(wiki.find("Snippet"), "late")
    wiki.replace_file(wiki.find("notes.txt"), "late")
    await export()
    await export.assert_as_fresh()


async def test_without_the_survey_nothing_is_searched(wiki, site, export):
    handbook(wiki, 12)
    assert (await export(survey=False)).survey == "not used"
    assert site.count("search") == 0


async def test_a_few_pages_are_asked_rather_than_surveyed(wiki, site, export):
    pad(wiki, 40)
    result = await export(site.page_url(wiki.add_page("Alone")))
    assert site.count("search") == 0 and "fewer requests" in result.survey_note


@both_flavours
async def test_a_page_that_search_lacks_is_asked(wiki, site, export):
    handbook(wiki, 12)
    guide = wiki.find("Guide")
    site.search.hide(guide, *wiki.attachments(guide), *wiki.comments(guide))
    await export()
    await export.assert_as_fresh()


async def test_a_page_whose_flags_contradict_its_rows_is_asked(wiki, site, export):
    busy_space(wiki)
    site.search.hide(*wiki.attachments(wiki.find("Guide")), *wiki.comments(wiki.find("Guide")))
    await export()
    await export.assert_as_fresh()


async def test_a_file_that_the_text_shows_is_found_though_search_lacks_it(wiki, site, export):
    busy_space(wiki)
    site.search.hide(wiki.find("logo.png"))
    await export()
    await export.assert_as_fresh()


@both_flavours
async def test_search_removes_nothing(wiki, site, export):
    busy_space(wiki)
    await export()
    site.search.hide(wiki.find("notes.txt"), *wiki.all("comment")[2:4])
    await export.assert_settled()


async def test_a_lagging_index_does_not_undo_what_the_page_said(wiki, site, export):
    handbook(wiki, 12)
    site.search.freeze(wiki, child_types=True)
    wiki.set_labels(wiki.find("Guide"), "other")
    wiki.delete(wiki.find("notes.txt"))
    await export(survey=False)
    await export.assert_settled()


async def test_a_page_edited_minutes_ago_is_asked(wiki, site, export):
    busy_space(wiki)
    await export()
    with wiki.just_now():
        wiki.edit(wiki.find("Guide"), ["Fresh.", bodies.image(wiki.find("logo.png"))])
    site.search.hide(wiki.attach(wiki.find("Guide"), "unindexed.txt"))
    await export()
    await export.assert_as_fresh()


@both_flavours
async def test_the_audit_drops_a_survey_that_is_often_wrong(wiki, site, export):
    for page in pad(wiki, 20):
        wiki.attach(page, "indexed.txt")
        site.search.hide(wiki.attach(page, "unindexed.txt"))
    result = await export()
    assert result.survey == "partly used" and "files of 4 of 4" in result.survey_note
    await export.assert_as_fresh()


async def test_the_audit_asks_other_pages_each_run(wiki, site, export):
    pad(wiki, 60)
    await export()
    samples = []
    for _ in range(2):
        await export()
        samples.append({call.id for call in site.calls("attachments")})
    assert len(samples[0]) == len(samples[1]) == 2 and samples[0] != samples[1]


async def test_what_slips_through_arrives_when_the_index_catches_up(wiki, site, export):
    busy_space(wiki)
    await export()
    site.search.freeze(wiki)
    wiki.reply(wiki.all("comment")[0], "Unindexed.")
    wiki.attach(wiki.find("Guide"), "unindexed.txt")
    assert (await export()).complete
    site.search.catch_up()
    await export()
    await export.assert_as_fresh()


async def test_a_failed_sweep_leaves_the_others_in_use(wiki, site, export):
    busy_space(wiki)
    site.inject(faults.status(500), "search", when=lambda call: "attachment" in call.query["cql"])
    assert (await export()).survey == "partly used"
    await export.assert_as_fresh()


async def test_a_sweep_that_finds_nothing_is_not_taken_at_its_word(wiki, site, export):
    page = pad(wiki, 40)[17]
    site.search.hide(wiki.comment(page), wiki.attach(page, "a.txt"))
    site.search.omit_expansions = {"childTypes"}
    result = await export()
    assert (result.counts.comments, result.counts.attachments) == (1, 1)
