"""Confluence's own exports and whole-site folders."""

import time

import pytest

from crawler.api import verify
from crawler.errors import SettingsError
from tests.scenarios.test_export_zips import ZipExporter
from tests.scenarios.whole_site.conftest import SiteExporter


class SiteZipExporter(ZipExporter, SiteExporter):
    def zip(self, wiki=None, **details):
        return super().zip(wiki, **{"whole_site": "space" not in details, **details})


@pytest.fixture
def offline(site, export):
    """Into the same folder as `export`."""
    return SiteZipExporter(site, export.root)


def changed(result):
    return {(change.action, change.id) for change in result.changes}


@pytest.mark.parametrize(("flavour", "profile"), [("cloud", "flat"), ("datacenter", "mkdocs")])
async def test_a_site_export_gives_the_folder_that_all_gives(company, site, offline, profile):
    result = await offline(confluence={"url": site.url}, output={"profile": profile})
    assert result.complete and not result.warnings and site.count() == 0
    assert [note.key for note in result.spaces] == ["ENG", "OPS", "~ada"]
    await offline.assert_as_fresh(output={"profile": profile}, body_format="storage")


async def test_a_newer_site_export_updates_the_folder_and_an_older_is_refused(wiki, company, offline):
    await offline(older := offline.zip())
    wiki.rename(company.runbook, "Playbook")
    wiki.trash(company.mine)
    result = await offline()
    assert changed(result) == {
        ("moved", company.runbook.id),
        ("changed", company.guide.id),
        ("removed", company.mine.id),
    }
    assert offline.path(company.runbook) in offline.linked_files(company.guide)
    before = offline.files
    with pytest.raises(SettingsError, match="older than the folder"):
        await offline(older)
    assert offline.files == before


async def test_a_key_updates_one_space_and_the_links_to_it(wiki, company, offline):
    await offline()
    wiki.rename(company.runbook, "Playbook")
    wiki.edit(company.mine, "Later words.")
    result = await offline([offline.zip(), "OPS"])
    assert changed(result) == {("moved", company.runbook.id), ("changed", company.guide.id)}
    assert offline.path(company.runbook) in offline.linked_files(company.guide) and not result.warnings


async def test_a_space_export_updates_its_space_and_names_the_links_that_it_cannot(wiki, company, offline):
    await offline()
    wiki.rename(company.runbook, "Playbook")
    result = await offline(offline.zip(space=company.ops))
    assert changed(result) == {("moved", company.runbook.id)} and not result.failures
    assert ['of ENG, such as "Guide"' in warning.message for warning in result.warnings] == [True]
    assert offline.path(company.guide) in offline.linked_files(company.runbook)
    assert not (await offline(offline.zip(space=company.eng))).warnings
    assert offline.path(company.runbook) in offline.linked_files(company.guide)
    assert (await verify(offline.root)).damage == {}


async def test_a_space_that_a_site_export_lacks_is_named_and_kept(wiki, company, offline):
    await offline()
    wiki.spaces.remove(company.mine.space)
    result = await offline(allow_mass_delete=True)
    assert result.complete and not result.changes and offline.path(company.mine).exists()
    assert ["forget ~ada" in warning.message for warning in result.warnings] == [True]


async def test_all_lays_space_exports_out_as_a_site(company, offline):
    eng, ops = offline.zip(space=company.eng), offline.zip(space=company.ops)
    await offline(eng, all_spaces=True)
    await offline(ops)
    await offline(eng)
    assert offline.path(company.guide).parent == offline.root / "eng"
    assert offline.path(company.guide) in offline.linked_files(company.runbook)
    assert offline.path(company.runbook) in offline.linked_files(company.guide)


async def test_excluded_spaces_stay_out(company, offline):
    await offline(exclude_spaces=["~*"])
    assert company.mine.id not in offline.pages and company.runbook.id in offline.pages


async def test_a_folder_of_chosen_spaces_is_not_laid_out_anew(company, offline):
    await offline([path := offline.zip(), "OPS"])
    assert offline.path(company.runbook).parent == offline.root
    with pytest.raises(SettingsError, match="name its spaces with --space"):
        await offline(path)


@pytest.mark.parametrize("first", [None, "OPS"], ids=["all", "one space first"])
async def test_the_site_carries_on_with_no_download(company, site, export, offline, first):
    await offline(offline.zip(file_ids=False, at=time.time()))
    if first:
        await export(first)
    result = await export()
    assert result.complete and not site.calls("download")
    await export.assert_as_fresh()
    assert not (await export()).changes
