"""One event ends the same way in a folder, a whole site and a stream."""

import json

import pytest

from crawler.errors import DeletionGuardError, SettingsError
from crawler.items import Failed, Page
from tests.scenarios.harness import in_memory, pad
from tests.scenarios.test_export_zips import ZipExporter
from tests.scenarios.whole_site.conftest import SiteExporter
from tests.simulator import faults

ALL = {"all_spaces": True}


@in_memory
async def test_a_run_that_the_guard_stops_has_its_own_report_and_names_a_replaced_edit(wiki, site, tmp_path):
    export = SiteExporter(site, tmp_path / "site")
    guide, many = wiki.add_page("Guide"), pad(wiki, 30, space=wiki.add_space("OPS"))
    await export()
    export.path(guide).write_text("Mine.")
    for page in many[1:]:
        wiki.delete(page)
    with pytest.raises(DeletionGuardError):
        await export()
    report = json.loads((export.root / ".crawler/report.json").read_text())
    assert not report["complete"] and any("edit" in each["message"] for each in report["warnings"])
    for expected in (True, False):
        result = await export(allow_mass_delete=True)
        assert any("edit" in each.message for each in result.warnings) == expected


async def test_a_stream_of_one_space_that_is_refused_fails_each_page(wiki, site, follow):
    pages = pad(wiki, 3)
    await follow.prepare("ENG")
    site.inject(faults.status(403), "listing", "pages", "blogposts")
    assert {key: type(item) for key, item in (await follow("ENG")).items()} == {p.id: Failed for p in pages}


@pytest.mark.parametrize("targets", [None, ["ENG", "OPS"]])
@in_memory
async def test_a_space_whose_key_a_new_one_takes_is_a_lost_space(wiki, site, export, follow, targets):
    export = export if targets else SiteExporter(site, export.root)
    options = {"all_spaces": targets is None}
    wiki.add_page("Guide")
    old = wiki.add_page("Rota", space=wiki.add_space("OPS"))
    await export(targets, output={"redirects": True})
    await follow(targets, **options)
    wiki.delete_space(old.space)
    new = wiki.add_page("Rota", space=wiki.add_space("OPS"))
    result = await export(targets)
    assert [each.kind for each in result.failures] == ["space"] and {old.id, new.id} <= export.pages.keys()
    found = [json.loads(path.read_text()) for path in export.root.rglob("redirects.json")]
    [path] = [path for each in found for address, path in each.items() if address.endswith("/OPS/Rota")]
    assert new.id in path
    items = await follow(targets, **options)
    assert {key: type(item) for key, item in items.items()} == {old.id: Failed, new.id: Page}


async def test_a_stream_refuses_a_zip_that_is_older_than_what_it_delivered(wiki, site, follow, tmp_path):
    page = wiki.add_page("Plans")
    older = ZipExporter(site, tmp_path / "unused").zip()
    wiki.edit(page, "Secret now.")
    wiki.restrict(page)
    await follow("ENG")
    with pytest.raises(SettingsError, match="older"):
        await follow(older)


async def test_a_stream_warns_of_a_misnamed_setting(wiki, follow, monkeypatch):
    wiki.add_page("Plans")
    monkeypatch.setenv("CONFLUENCE_EXCLUDE_RESTRICTED", "true")
    await follow("ENG")
    assert any("CRAWLER_EXCLUDE_RESTRICTED" in each.message for each in follow.result.warnings)


@in_memory
async def test_a_dry_stream_yields_a_page_that_moved_to_an_earlier_space_and_no_removal(wiki, follow):
    guide, page = wiki.add_page("Guide"), wiki.add_page("Rota", space=wiki.add_space("OPS"))
    wiki.add_page("Stays", space=page.space)
    await follow(**ALL)
    wiki.move(page, guide)
    async with follow.open(dry_run=True, **ALL) as items:
        assert [type(item) async for item in items if item.id == page.id] == [Page]
