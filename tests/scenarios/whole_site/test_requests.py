"""What a whole site costs in requests."""

import pytest

from crawler.sources.confluence.survey import lists as spool
from tests.bench.budgets import search_is_wrong_about_labels
from tests.bench.wholeness import missing_from_ours
from tests.scenarios.changes import forecast
from tests.scenarios.harness import both_flavours, pad
from tests.simulator import Caps, standard_site

# Signing in, listing the spaces, and the audit.
ONCE_A_RUN = 16


@both_flavours
async def test_each_further_space_stays_within_its_share(site, export, monkeypatch):
    """Spaces of 50 pages in batches of a tenth need as many batches as spaces of 500."""
    site.wiki, site.caps = standard_site(6, 50, one_line=True), Caps(25, 100, 20, 50, 10, 50)
    monkeypatch.setattr(spool, "MOST_BYTES_IN_MEMORY", 1000)
    assert (await export()).complete
    assert site.count("download") == 300 and site.count() - 300 <= 6 * 500 * 0.13
    assert missing_from_ours(site, export.root) == {}
    await export.assert_settled()
    assert site.count() - ONCE_A_RUN <= 6 * 500 * 0.022
    if site.cloud:
        assert sum("cursor" not in call.query for call in site.calls("bulk-files", "bulk-comments")) == 3


@both_flavours
async def test_a_small_space_costs_few_requests_and_no_remark(wiki, site, export):
    for number in range(30):
        for page in pad(wiki, number % 3, space=wiki.add_space(f"~user{number}", type="personal")):
            wiki.attach(page, "photo.png")
    wiki.reply(wiki.comment(pad(wiki, space=wiki.add_space("A"))[0]))
    wiki.archive_space(wiki.spaces[1])
    for _ in range(2):
        result = await export()
        assert (result.survey, result.survey_note) == ("used", "")
    assert site.count() <= 31 * 4 + 40


async def test_what_the_audit_finds_in_one_space_is_checked_in_the_others(site, export):
    site.wiki = wiki = standard_site(3, 30, one_line=True)
    search_is_wrong_about_labels(site)
    hidden = [wiki.attachments(page)[-1] for page in wiki.pages() if wiki.attachments(page)]
    site.lists.hide(*hidden)
    assert (await export()).counts.attachments == 90
    assert not export.mentions('"wrong"')


@both_flavours
async def test_validate_estimates_a_whole_site_from_a_few_spaces(site, export):
    site.wiki = wiki = standard_site(16, 10, one_line=True)
    for space in wiki.spaces[:4]:
        wiki.archive_space(space)
    details, first, later = await forecast(site, all_spaces=True)
    assert details["size"].startswith("about 160 pages, and about 160 files")
    assert len({call.id or call.query.get("spaceKey") for call in site.calls("listing")}) <= 11
    await export(dry_run=False)
    assert first == pytest.approx(site.count(), rel=0.15)
    await export()
    assert later == pytest.approx(site.count(), rel=0.3)
