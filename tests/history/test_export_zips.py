"""History from Confluence's own exports, and carrying it on from the site."""

import json
import zipfile
from itertools import takewhile

import pytest

from crawler import Settings, export_space
from tests.history.repositories import (
    EXPORTER,
    Repository,
    add_line,
    both_flavours,
    in_order_of_time,
    interleaved,
)
from tests.scenarios.test_export_zips import offline

__all__ = ["offline"]


async def test_the_real_history_of_an_export_zip(shared, tmp_path):
    archive, repository = shared / "corpus/archives/server-5.3-space.zip", Repository(tmp_path / "export")
    settings = Settings(crawl={"history": True})

    result = await export_space(archive, repository.folder, settings=settings)

    *versions, last = repository.log()
    assert (len(versions), len(set(repository.versions())), result.warnings) == (218, 218, ())
    assert [commit.time for commit in versions] == sorted(commit.time for commit in versions)
    for record in json.loads((repository.folder / "metadata.json").read_bytes())["pages"].values():
        blame = repository.blame(record["local_path"])
        body = takewhile(lambda line: line not in ("## Attachments", "## Comments"), blame)
        assert EXPORTER not in {blame[line] for line in body}
    repository.assert_sound()
    await export_space(archive, repository.folder, settings=settings)
    assert repository.log()[-1] == last


@both_flavours
async def test_the_site_carries_on_from_a_zip(wiki, site, export, offline, repository, people):
    one, _ = interleaved(wiki)
    await offline(history=True)
    before, writers = repository.log(), repository.blame(export.path(one))
    add_line(wiki, one, author=people[0])
    add_line(wiki, one, author=people[1])

    await export(history=True)

    assert repository.log()[: len(before)] == before
    assert (repository.versions(), site.count("versions")) == (in_order_of_time(wiki), 1)
    assert repository.blame(export.path(one)) == writers | {"Line 4.": "Ann", "Line 5.": "Bo"}
    assert len({commit.address for commit in repository.log() if commit.version}) == 3
    repository.assert_sound()


@pytest.mark.parametrize("whole_site", [False, True])
async def test_a_newer_zip_with_no_change_makes_no_commit(wiki, offline, repository, whole_site):
    wiki.add_page("Guide")
    await offline(offline.zip(whole_site=whole_site), history=True)
    before = repository.log()
    await offline(offline.zip(whole_site=whole_site), history=True)
    assert repository.log() == before


def in_zone(path, abbreviation):
    """The same stamps, which are then read as those of another zone."""
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(path.with_stem("shifted"), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b" UTC ", f" {abbreviation} ".encode()))
    return new.filename


@pytest.mark.parametrize("zone", ["GMT+05:30", "GMT-06:00"])
async def test_a_zip_whose_times_are_in_the_wrong_zone_doubles_nothing(
    wiki, export, offline, repository, zone
):
    one, _ = interleaved(wiki)
    await offline(in_zone(offline.zip(), zone), history=True)
    assert repository.log()[0].time != one.edits[0].time
    add_line(wiki, one)
    add_line(wiki, one)

    await export(history=True)
    await offline(in_zone(offline.zip(), zone), history=True, mode="full")

    assert repository.versions() == in_order_of_time(wiki)


async def test_an_html_export_invents_no_date_and_no_edit(shared, tmp_path):
    archive, repository = shared / "cases/early-html-export", Repository(tmp_path / "export")

    await export_space(archive, repository.folder, settings=Settings(crawl={"history": True}))

    assert all(each.time and not each.message.startswith("Edit") for each in repository.log())
    repository.assert_sound()
