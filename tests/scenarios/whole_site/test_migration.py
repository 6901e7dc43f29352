"""Title names and old addresses in a whole-site folder."""

import json
from urllib.parse import urlsplit

import pytest

from crawler.result import PageNote
from tests.scenarios.harness import in_memory
from tests.simulator import bodies
from tests.simulator.links import tiny_link

pytestmark = in_memory

FOR_A_SITE = {"names": "titles", "redirects": True}


@pytest.mark.parametrize(("profile", "home"), [("tree", "eng/home.md"), ("obsidian", "eng/eng.md")])
async def test_title_names_hold_across_spaces_and_runs(wiki, site, export, company, profile, home):
    await export(profile=profile, output=FOR_A_SITE)
    assert export.pages[company.eng.home_id]["local_path"] == home
    assert export.path(company.guide) == export.root / "eng/guide.md"
    wiki.rename(company.runbook, "Index")
    await export("OPS")
    assert export.linked_files(company.guide)[0] == export.root / "ops/index-2.md"
    redirects = json.loads((export.root / "ops/redirects.json").read_bytes())
    assert redirects[urlsplit(site.url).path + tiny_link(company.runbook)] == "ops/index-2.md"
    assert all((export.root / path).is_file() for path in redirects.values())
    await export.assert_as_fresh(profile=profile, output=FOR_A_SITE)


async def test_only_links_that_leave_the_folder_are_listed(wiki, site, export, company):
    old = {"aliases": ["https://old.example"]}
    paths = ("/display/OPS/Runbook", "/download/attachments/embedded-page/OPS/Runbook/map.png", "/people/me")
    page = wiki.add_page(
        "Links", [bodies.url(f"https://old.example{p}", "x") for p in paths], space=company.eng
    )
    expected = (PageNote(page.id, "Links", "https://old.example/people/me"),)
    result = await export(confluence=old)
    assert (result.site_links, result.unresolved_links) == (expected, ())
    assert export.linked_files(page) == export.linked_files(company.guide)
    assert (await export.assert_settled(confluence=old)).site_links == expected
