"""Folders that the second release wrote are carried on. Their pages may be rendered anew."""

import pytest

from crawler.api import verify
from tests.history.conftest import git_without_settings
from tests.history.repositories import Repository, add_line, in_order_of_time
from tests.promises.second.story import FOLDERS, FOLDERS_WITH_HISTORY, PLAIN_FOLDERS, restored

__all__ = ["git_without_settings"]


def paths_by_id(export):
    pages = export.pages.values()
    files = {file["id"]: file["path"] for page in pages for file in page.get("files", ())}
    return {page["id"]: page["local_path"] for page in pages} | files


async def assert_carried_on(export, targets, **options):
    before = paths_by_id(export)
    assert len(before) == 6 and (await verify(export.root)).damage == {}

    result = await export(targets, **options)

    assert (result.complete, result.warnings) == (True, ())
    assert export.site.count("download", "versions", "version") == 0
    assert paths_by_id(export) == before
    guide, runbook = map(export.site.wiki.find, ("Guide", "Runbook"))
    assert export.text(guide).count("Is this current?") == 1
    logo, link = export.linked_files(guide)
    assert (logo.read_text(), link) == ("the logo", export.path(runbook))
    found = await verify(export.root)
    assert (found.damage, found.strays) == ({}, ())
    await export.assert_settled(targets, **options)


@pytest.mark.parametrize("name", PLAIN_FOLDERS)
async def test_a_folder_keeps_its_paths_and_downloads_nothing(tmp_path, name):
    async with restored(name, tmp_path) as export:
        await assert_carried_on(export, FOLDERS[name].targets)


@pytest.mark.parametrize("name", FOLDERS_WITH_HISTORY)
async def test_a_history_gains_the_new_versions_and_no_other(tmp_path, name):
    async with restored(name, tmp_path) as export:
        wiki, repository, targets = export.site.wiki, Repository(export.root), FOLDERS[name].targets
        before = repository.log()

        await assert_carried_on(export, targets, history=True)
        assert repository.versions() == in_order_of_time(wiki)
        add_line(wiki, guide := wiki.find("Guide"), "A new line.")
        await export(targets, history=True)

        assert repository.log()[: len(before)] == before
        assert repository.versions() == in_order_of_time(wiki)
        blame = repository.blame(export.path(guide))
        assert (blame["Read this first."], blame["A new line."]) == ("Reviewer", "Wiki Author")
        repository.assert_sound()
