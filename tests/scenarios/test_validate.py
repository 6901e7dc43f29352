"""`validate` accepts, refuses and counts what the export does."""

import re

import pytest

from crawler import CrawlerError
from crawler.api import validate
from tests.scenarios.changes import forecast
from tests.scenarios.harness import both_flavours, pad, settings_for
from tests.simulator import faults, standard_space


@pytest.mark.parametrize("scope", [{}, {"all_spaces": True, "confluence": {"space": []}}])
async def test_an_excluded_page_may_be_named_under_an_alias(wiki, site, export, scope):
    page, *_ = pad(wiki, 3)
    confluence = {"aliases": ["https://old.example/wiki"], **scope.get("confluence", {})}
    url = f"https://old.example/wiki/spaces/ENG/pages/{page.id}"
    options = scope | {"confluence": confluence, "exclude_pages": [url]}
    details, *_ = await forecast(site, **options)
    assert details["size"] == "2 pages" and (await export(**options)).counts.pages == 2


@both_flavours
async def test_the_estimate_includes_the_history(wiki, site, export):
    for number, page in enumerate(pad(wiki, 24)):
        for edit in range(number % 4):
            wiki.edit(page, f"Edit {edit}")
    details, first, _ = await forecast(site, history=True)
    assert "read history" in details
    assert first == pytest.approx((await export(history=True)).total_requests, rel=0.1)


async def test_a_refused_history_is_named(wiki, site):
    wiki.edit(wiki.add_page("Page"), "Edited.")
    site.inject(faults.status(403), when=lambda call: "version" in call.query)
    checks = await validate(settings=settings_for(site, history=True))
    assert [check.name for check in checks if check.outcome == "refused"] == ["read history"]


async def test_history_needs_git_as_in_the_export(wiki, site, export, monkeypatch):
    wiki.add_page("Page")
    monkeypatch.setenv("PATH", "")
    for run in (export(history=True), validate(settings=settings_for(site, history=True))):
        with pytest.raises(CrawlerError, match="needs Git"):
            await run


async def test_an_oauth_token_is_told_its_points(site, export):
    site.wiki, points = standard_space(200, one_line=True), []
    assert "OAuth quota" not in (await forecast(site))[0]
    site.access.username = None
    details, *_ = await forecast(site)
    estimates = re.match(r"about ([\d,]+) points, and ([\d,]+) with", details["OAuth quota"]).groups()

    def charge(call, body):
        points.append(len(body.get("results", ())) * (2 if call.route == "users" else 1))

    site.inject(faults.rewrite(charge))
    for estimate in estimates:
        points.clear()
        await export()
        assert int(estimate.replace(",", "")) == pytest.approx(site.count() + sum(points), rel=0.1)


async def test_it_applies_what_the_folder_remembers(wiki, site, export):
    left_out = wiki.add_page("Old plans")
    for number in range(3):
        wiki.add_page(f"Plan {number}", parent=left_out)
    wiki.add_page("Guide")
    await export(exclude_pages=[left_out.id])
    checks = await validate(settings=settings_for(site, output={"dir": export.root}))
    details = {check.name: check.detail for check in checks}
    assert "CRAWLER_EXCLUDE_PAGES" in details["remembered"] and details["size"].startswith("1 page")
