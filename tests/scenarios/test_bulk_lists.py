"""Files and comments come from the bulk lists, as far as those can be believed."""

import logging

import pytest

from tests.scenarios.changes import change_everything
from tests.scenarios.harness import both_flavours, handbook, pad
from tests.simulator import faults, standard_space

OWN_ANSWERS = ("attachments", "comments", "replies")
FAULTS = {
    "cloud": [{}, {"newest_first": True}, {"replies_name_page": True}],
    "datacenter": [
        {},
        {"release": 8, "omit_expansions": {"children"}},
        {"ignores_space": True, "omit_expansions": {"children", "restrictions"}},
    ],
}


@pytest.mark.parametrize(("flavour", "fault"), [(key, each) for key in FAULTS for each in FAULTS[key]])
async def test_the_lists_give_what_the_site_holds(site, export, fault):
    site.wiki = standard_space(30, one_line=True)
    site.release = fault.get("release", site.release)
    vars(site.lists).update(fault)
    assert (await export()).complete
    change_everything(site.wiki)
    await export()
    await export.assert_as_fresh()


@both_flavours
async def test_without_the_survey_each_page_lists_its_files_and_its_threads_are_walked(wiki, site, export):
    handbook(wiki, 12)
    result = await export(survey=False)
    assert (result.counts.attachments, result.counts.comments) == (2, 5)
    assert site.count("bulk-files", "bulk-comments", "search") == 0
    assert site.count("attachments") == result.counts.pages
    assert site.count("replies") == (5 if site.cloud else 0)
    await export.assert_as_fresh()


@both_flavours
async def test_a_list_removes_nothing(wiki, site, export):
    handbook(wiki, 12)
    site.lists.omit_expansions = {"children"}
    await export()
    site.lists.hide(wiki.find("notes.txt"), *wiki.all("comment")[2:])
    await export.assert_settled()


@both_flavours
async def test_an_empty_list_is_held_against_search(wiki, site, export):
    handbook(wiki, 12)
    pad(wiki, 40)
    site.lists.omit_expansions = {"children"}
    site.lists.hide(*wiki.all("attachment"), *wiki.all("comment"))
    result = await export()
    assert (result.counts.attachments, result.counts.comments) == (2, 5)


@pytest.mark.parametrize(("flavour", "lists"), [("datacenter", "empty"), ("cloud", "refused")])
async def test_where_nothing_shows_any_file_or_comment_many_pages_are_asked(wiki, site, export, lists):
    pages = pad(wiki, 45)
    site.search.freeze(wiki, child_types=True)
    added = wiki.attach(pages[7], "a.txt"), wiki.comment(pages[30])
    site.lists.omit_expansions = {"children"}
    site.lists.hide(*added)
    site.lists.refused = 404 if lists == "refused" else None
    result = await export()
    assert (result.counts.attachments, result.counts.comments) == (1, 1)


@pytest.mark.parametrize(
    ("flavour", "part"),
    [
        *(("cloud", part) for part in ("nothing", "properties")),
        *(
            ("datacenter", part)
            for part in ("nothing", "extensions.inlineProperties", "history", "ancestors")
        ),
    ],
)
async def test_a_listed_comment_that_lacks_its_quote_author_or_parent_is_asked_for(wiki, site, export, part):
    for page in pad(wiki, 12):
        wiki.reply(wiki.comment(page, quote="Filler"))
        wiki.edit(
            wiki.comment(page, author=wiki.add_user("Writer")), "Edited.", author=wiki.add_user("Editor")
        )

    def strip(call, body):
        for row in body["results"]:
            row.pop(part, None)
            row.get("extensions", {}).pop(part.partition(".")[2], None)

    site.inject(faults.rewrite(strip), "bulk-comments")
    await export()
    await export.assert_as_fresh()


async def test_a_file_that_is_deleted_after_the_list_was_read_is_no_failure(wiki, site, export):
    files = [wiki.attach(page, "a.txt") for page in pad(wiki, 30)]
    site.inject(faults.before(lambda: [*map(wiki.delete, files)]), "pages", times=1)
    result = await export()
    assert {warning.page_id for warning in result.warnings} <= {
        call.id for call in site.calls("attachments")[:4]
    }
    assert result.counts.attachments == 0


@both_flavours
async def test_nothing_of_another_space_is_kept_logged_or_written(wiki, site, export, caplog):
    handbook(wiki, 12)
    other = wiki.add_page("Payroll", "Payroll text.", space=wiki.add_space("HR"), labels=["payroll"])
    wiki.attach(other, "Payroll.xlsx")
    wiki.reply(wiki.comment(other, "Payroll remark.", quote="Payroll"), "Payroll reply.")
    wiki.comment(other, "Payroll footer.", author=wiki.add_user("Payroll clerk"))
    site.lists.newest_first = site.lists.ignores_space = True
    site.lists.omit_expansions = {"children"}
    caplog.set_level(logging.DEBUG, "crawler")
    result = await export()
    assert result.complete and site.count("bulk-comments") and (site.count("bulk-files") or not site.cloud)
    assert "payroll" not in f"{result} {export.events} {caplog.text}".lower()
    assert export.mentions("ayroll") == []
    assert other.id not in {call.id for call in site.calls(*OWN_ANSWERS)}


@pytest.mark.parametrize("has_lists", [True, False])
async def test_one_comment_that_search_lacks_costs_a_handful_of_requests(wiki, site, export, has_lists):
    pages = pad(wiki, 200)
    wiki.comment(pages[10])
    wiki.comment(pages[20])
    lacking = wiki.comment(pages[20])
    if not has_lists:
        site.lists.refused = 404
    await export(dry_run=True)
    usual = site.count()
    site.search.hide(lacking)
    assert (await export(dry_run=True)).counts.comments == 3
    assert site.count() <= usual + 5


@pytest.mark.parametrize("lists", [{"omit_replies": True}, {"refused": 404}], ids=str)
@both_flavours
async def test_replies_that_no_list_and_no_search_shows_are_found(wiki, site, export, lists):
    """On more pages than an audit asks. One reply is too few to end the trust in search."""
    starters = [wiki.comment(page) for page in pad(wiki, 40)]
    wiki.reply(starters[7])
    vars(site.lists).update(lists)
    site.search.omit_replies = True
    assert (await export()).counts.comments == 41
    wiki.reply(starters[23])
    assert (await export()).counts.comments == 42
