"""History in a folder that holds every space."""

import pytest

from crawler.api import forget
from crawler.errors import DeletionGuardError
from tests.history.repositories import EXPORTER, Repository, add_line, in_order_of_time, on_a_site
from tests.scenarios.harness import pad, settings_for
from tests.scenarios.whole_site.conftest import SiteExporter
from tests.simulator import bodies, faults


@pytest.fixture
def export(site, tmp_path):
    return SiteExporter(site, tmp_path / "export")


@pytest.fixture
def pages(wiki, people):
    """One in each of two spaces, edited in turn. Bo wrote their links to each other."""
    guide, runbook = pages = [
        wiki.add_page(title, "By Ann.", space=wiki.add_space(key), author=people[0])
        for title, key in (("Guide", "ENG"), ("Runbook", "OPS"))
    ]
    for page, other in ((runbook, guide), (guide, runbook)):
        add_line(wiki, page, bodies.paragraph("By Bo: ", bodies.link(other, "see")), author=people[1])
    for page in pages:
        add_line(wiki, page, "By Cy.", author=people[2])
    wiki.attach(runbook, "map.png")
    return pages


def assert_whole(wiki, export, pages):
    repository = Repository(export.root)
    assert repository.versions() == in_order_of_time(wiki)
    assert repository.files() == sorted(export.files)
    for page in pages:
        blame = repository.blame(export.path(page))
        assert [blame[line] for line in blame if line.startswith("By ")] == ["Ann", "Bo", "Cy"]
    repository.assert_sound()


async def test_versions_of_all_spaces_are_in_one_order_of_time(wiki, site, export, repository, pages):
    result = await export(history=True)

    assert result.complete and result.counts.versions_committed == 6
    assert f"[see](../ops/{export.path(pages[1]).name})" in repository.text(pages[0], 2)
    assert [commit.author for commit in repository.log()[6:]] == [EXPORTER]
    assert_whole(wiki, export, pages)
    await export(history=True)
    assert (len(repository.log()), site.count("versions", "version")) == (7, 0)
    await export.assert_as_fresh()


async def test_changes_of_profile(wiki, export, pages):
    for profile, names in (("mkdocs", "ids"), ("obsidian", "titles"), ("flat", "ids")):
        await export(history=True, profile=profile, output={"names": names, "redirects": True})
        assert_whole(wiki, export, pages)


@pytest.mark.parametrize("runs", [[None], [["OPS"], ["ENG"]], [["ENG"], ["OPS"]]])
async def test_a_page_that_moves_to_another_space(wiki, export, pages, runs):
    wiki.add_page("Stays", space=wiki.space("ENG"))
    await export(history=True)
    wiki.move(pages[0], space=wiki.space("OPS"))
    add_line(wiki, pages[0])

    for targets in runs:
        await export(targets, history=True)

    assert export.path(pages[0]).parent.name == "ops"
    assert_whole(wiki, export, pages)


async def test_a_fresh_clone_goes_on(wiki, site, export, repository, pages, tmp_path):
    await export(history=True, profile="mkdocs")
    repository("clone", "--quiet", ".", tmp_path / "clone")
    clone = SiteExporter(site, tmp_path / "clone")
    await clone(history=True)
    assert Repository(clone.root).log() == repository.log()
    wiki.rename(pages[1], "Manual")

    await clone(history=True)

    assert site.count("versions") == 1
    assert_whole(wiki, clone, pages)


async def test_a_space_that_is_built_twice_has_its_versions_once(wiki, export, repository, pages):
    """The first space shows a file of the second, which it learns of only when that is built."""
    add_line(wiki, pages[0], bodies.image(wiki.attachments(pages[1])[0]))
    await export(history=True)
    assert "../ops/attachments/" in export.text(pages[0])
    assert_whole(wiki, export, pages)


@on_a_site
async def test_an_outage_in_one_space_stops_the_history_of_all(wiki, site, export, repository, pages):
    site.inject(faults.status(503), "versions", after=1)
    assert not (await export(history=True)).complete
    assert repository.versions() == in_order_of_time(wiki)[:1]

    site.heal()
    await export(history=True)

    assert_whole(wiki, export, pages)


async def test_an_excluded_space_leaves_no_version(wiki, export, repository, pages):
    await export(history=True, exclude_spaces=["OPS"])
    assert {page_id for page_id, _ in repository.versions()} == {pages[0].id}


async def test_a_forgotten_space_is_removed_by_the_next_commit(site, export, repository, pages):
    await export(history=True)
    await forget(["OPS"], settings=settings_for(site, output={"dir": export.root}))

    await export(history=True, exclude_spaces=["OPS"])

    assert "ops/" not in repository("ls-files")
    repository.assert_sound()


async def test_the_deletion_guard_holds_back_no_commit(wiki, export, repository, pages):
    doomed = pad(wiki, 11, space=wiki.space("OPS"))
    await export(history=True)
    add_line(wiki, pages[1])
    versions = in_order_of_time(wiki)
    for page in doomed:
        wiki.delete(page)

    with pytest.raises(DeletionGuardError):
        await export(history=True)

    assert repository.versions() == versions and "Page removed" not in repository.log()[-1].message
    repository.assert_sound()
    await export(history=True, allow_mass_delete=True)
    assert repository.log()[-1].message.count("Page removed: Filler") == len(doomed)
