"""A page leaves a space's directory only when the run knows where it went."""

import pytest

from tests.scenarios.harness import in_memory
from tests.simulator import faults

WORDS = "Pull the lever."


@pytest.fixture
async def moved(wiki, export, company):
    """The runbook, which has a file, has left OPS for ENG since the last run."""
    await export.prepare()
    wiki.move(company.runbook, company.guide)
    return company.runbook


def copies(export):
    """The directories that have the page, and those that have its file."""
    files = export.files
    pages = [name for name in files if WORDS.encode() in files[name]]
    return [name[:3] for name in pages], [name[:3] for name in files if files[name] == b"the map"]


async def test_its_file_moves_without_a_download(site, export, moved):
    site.inject(faults.status(500), "download")
    assert (await export()).complete and copies(export) == (["eng"], ["eng"])


async def test_it_stays_while_its_body_fails(site, export, moved):
    site.break_body(moved)
    assert not (await export()).complete
    assert copies(export)[0] == ["ops"] and "ops" in copies(export)[1]
    site.heal()
    assert (await export()).complete and copies(export) == (["eng"], ["eng"])


async def test_it_stays_while_a_new_version_of_its_file_fails(wiki, site, export, company, moved):
    wiki.replace_file(company.diagram, b"a newer map")
    site.inject(faults.status(500), "download")
    assert not (await export()).complete and copies(export)[1]
    site.heal()
    await export()
    await export.assert_as_fresh()


@in_memory
async def test_it_stays_while_only_its_old_space_is_synced(export, moved):
    await export("OPS")
    assert copies(export) == (["ops"], ["ops"])
    await export()
    await export.assert_as_fresh()


@pytest.mark.parametrize("requests", range(2, 22, 4))
async def test_it_is_not_lost_if_it_moves_during_the_run(wiki, site, export, company, requests):
    await export.prepare()
    site.inject(faults.before(lambda: wiki.move(company.runbook, company.guide)), after=requests, times=1)
    await export()
    assert all(copies(export))
    await export()
    await export.assert_as_fresh()


async def test_its_old_copy_goes_if_it_was_restricted_on_the_way(wiki, export, company):
    await export.prepare(exclude_restricted=True)
    wiki.move(company.runbook, company.guide)
    wiki.restrict(company.runbook)
    await export("ENG")
    assert copies(export) == ([], [])
