"""Versions that the site cannot give, outages, and kills."""

import asyncio
import shutil
import sys
from contextlib import suppress

import pytest

from crawler.errors import SiteError
from tests.history.repositories import EXPORTER, add_line, both_flavours, in_order_of_time, interleaved
from tests.simulator import faults, process_environment

datacenter_only = pytest.mark.parametrize("flavour", ["datacenter"])


@pytest.fixture
def flavour():
    return "cloud"


@both_flavours
async def test_a_version_that_is_gone_is_skipped_at_once(wiki, export, repository):
    one, _ = interleaved(wiki)
    wiki.past.of(one, 1).fails = 404

    result = await export(history=True)

    assert [(each.kind, each.page_id, each.message[:9]) for each in result.warnings] == [
        ("history", one.id, "Version 1")
    ]
    assert not result.failures
    assert repository.versions() == in_order_of_time(wiki)[1:]


@both_flavours
async def test_a_version_that_fails_once_comes_with_the_next_run(wiki, export, repository, people):
    one, two = interleaved(wiki, versions=1)
    for author in people:
        add_line(wiki, one, author=author)
    wiki.past.of(one, 2).fails = 500

    result = await export(history=True)

    assert [(each.kind, each.page_id) for each in result.failures] == [("history", one.id)]
    assert repository.versions() == [(one.id, 1), (two.id, 1)]
    repository.assert_sound()
    wiki.past.of(one, 2).fails = None
    assert (await export(history=True)).complete
    assert repository.versions() == in_order_of_time(wiki)
    assert list(repository.blame(export.path(one)).values())[2:] == ["Ann", "Bo", "Cy"]


@datacenter_only
async def test_a_version_is_given_up_in_the_third_run_with_only_the_log_to_tell(wiki, export, repository):
    (page,) = interleaved(wiki, pages=1, versions=2)
    wiki.past.of(page, 1).fails = 500
    for _ in range(2):
        assert not (await export(history=True)).complete
        shutil.rmtree(export.root / ".crawler")

    result = await export(history=True)

    assert not result.failures and "Version 1 is left out" in result.warnings[0].message
    assert repository.versions() == [(page.id, 2)]
    repository.assert_sound()


@pytest.mark.parametrize(
    ("flavour", "route", "status"), [("cloud", "versions", 403), ("datacenter", "version", 502)]
)
async def test_a_page_whose_versions_fail_is_named_and_holds_up_no_other(
    wiki, site, export, repository, route, status
):
    one, two = interleaved(wiki)
    site.inject(faults.status(status), route, when=lambda call: call.id == one.id)
    await export(history=True)
    wiki.comment(two)

    result = await export(history=True)

    assert [(each.page_id, each.title) for each in result.failures] == [(one.id, "Page 1")]
    assert repository.versions() == [(two.id, number) for number in (1, 2, 3)]
    assert "Confluence-Unread" not in repository("log")
    repository.assert_sound()
    site.heal()
    await export(history=True)
    assert repository.versions()[3:] == [(one.id, number) for number in (1, 2, 3)]
    assert EXPORTER not in repository.blame(export.path(one)).values()


async def test_bodies_that_make_a_list_time_out_are_fetched_one_by_one(wiki, site, export, repository):
    interleaved(wiki, pages=1)
    site.inject(faults.status(504), "versions", when=lambda call: "body-format" in call.query)
    assert (await export(history=True)).complete
    assert repository.versions() == in_order_of_time(wiki)


@both_flavours
async def test_a_version_without_a_date_follows_the_one_before(wiki, export, repository):
    (page,) = interleaved(wiki, pages=1, versions=4)
    for number in (2, 4):
        wiki.past.of(page, number).dated = False
    await export(history=True)
    await export(history=True)
    add_line(wiki, page)

    await export(history=True)

    first, _, third, _, fifth = (edit.time for edit in page.edits)
    assert [each.time for each in repository.log() if each.version] == [
        first,
        first + 1,
        third,
        third + 1,
        fifth,
    ]


@datacenter_only
@pytest.mark.parametrize("status", [404, 503])
async def test_an_outage_stops_the_history_before_the_version_that_it_hit(
    wiki, site, export, repository, status
):
    one, _ = interleaved(wiki, versions=4)
    site.inject(faults.status(status), "version", after=3)

    result = await export(history=True, concurrency=1)

    assert [failure.kind for failure in result.failures] == ["history"] and not result.warnings
    assert [commit.version for commit in repository.log()] == ["1", "1", "2"]
    site.heal()
    assert (await export(history=True)).complete
    assert (repository.versions(), site.count("version")) == (in_order_of_time(wiki), 3)
    assert EXPORTER not in repository.blame(export.path(one)).values()
    repository.assert_sound()


@datacenter_only
async def test_a_site_that_goes_down_keeps_what_came_before(wiki, site, export, repository):
    one, two = interleaved(wiki)
    site.inject(faults.before(lambda: site.inject(faults.status(503))), "version", after=1, times=1)
    with pytest.raises(SiteError):
        await export(history=True, concurrency=1)
    assert repository.versions() == [(one.id, 1), (two.id, 1)]

    site.heal()
    wiki.delete(two)
    await export(history=True)
    assert repository.versions() == [(one.id, 1), (two.id, 1), (one.id, 2), (one.id, 3)]
    repository.assert_sound()


async def cancel_at(site, export, route, after):
    run = asyncio.ensure_future(export(history=True, concurrency=1))
    site.inject(faults.before(run.cancel), route, after=after, times=1)
    with suppress(asyncio.CancelledError):
        await run


@both_flavours
async def test_an_interrupted_run_asks_for_nothing_twice(wiki, site, export, repository):
    pages = interleaved(wiki, pages=3)
    await cancel_at(site, export, *(("versions", 2) if site.cloud else ("version", 4)))
    assert export.mentions("Line 1.").count("history.sqlite") == 1

    await export(history=True)

    assert (site.count("versions"), site.count("version")) == ((1, 0) if site.cloud else (0, 2))
    assert repository.versions() == in_order_of_time(wiki)
    assert repository.text(pages[0], 2).endswith("Line 1.\n\nLine 2.\n")
    assert "history.sqlite" not in export.mentions("")


async def test_a_version_deleted_after_an_interruption_is_not_committed(wiki, site, export, repository):
    one, _ = interleaved(wiki)
    wiki.past.of(one, 2).body = "The password."
    await cancel_at(site, export, "versions", 1)
    wiki.delete_version(one, 2)
    add_line(wiki, one, "Later.")

    await export(history=True)

    assert repository.versions() == in_order_of_time(wiki)
    assert "password" not in repository("log", "--patch")


async def test_damaged_answers_of_an_interrupted_run_are_asked_again(wiki, site, export, repository):
    interleaved(wiki)
    await cancel_at(site, export, "versions", 1)
    (export.root / ".crawler/history.sqlite").write_text("Not a database. " * 100)

    assert (await export(history=True)).complete
    assert repository.versions() == in_order_of_time(wiki)


async def test_a_kill_while_git_is_fed_doubles_and_loses_nothing(wiki, site, export, repository, tmp_path):
    interleaved(wiki)
    # It ends the exporter in the middle of its stream, as a kill would.
    program = """if True:
        import os, sys
        from crawler.cli import main
        from crawler.history import store
        store.VERSIONS_PER_ROUND = 2
        from crawler.history.git import Session
        commit, left = Session.commit, [3]
        def commit_or_die(self, *arguments):
            commit(self, *arguments)
            self._import.flush()
            left[0] -= 1
            left[0] or os.kill(os.getpid(), 9)
        Session.commit = commit_or_die
        sys.exit(main())
    """
    variables = process_environment(**site.env(), CRAWLER_RATE_LIMIT_RPM="600000")
    arguments = ["-c", program, "--quiet", "--history", "--output", export.root]
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, env=variables)
    assert await process.wait() == -9
    assert repository.versions() == in_order_of_time(wiki)[:2]

    await export(history=True)

    assert repository.versions() == in_order_of_time(wiki)
    assert len(repository.log()) == 7
    repository.assert_sound()


@pytest.mark.parametrize(("flavour", "route"), [("cloud", "versions"), ("datacenter", "version")])
async def test_many_old_pages_that_fail_hold_up_no_other(wiki, site, export, repository, route, monkeypatch):
    monkeypatch.setattr("crawler.history.versions._MOST_FAILED_PAGES_IN_A_ROW", 2)
    *broken, sound = interleaved(wiki, pages=5, versions=2)
    site.inject(faults.status(502), route, when=lambda call: call.id != sound.id)

    result = await export(history=True, concurrency=1)

    assert {failure.page_id for failure in result.failures} == {page.id for page in broken}
    assert repository.versions() == [(sound.id, 1), (sound.id, 2)]
    repository.assert_sound()


async def test_a_site_that_gives_no_versions_is_not_asked_for_every_page(
    wiki, site, export, repository, monkeypatch
):
    monkeypatch.setattr("crawler.history.versions._MOST_FAILED_PAGES_IN_A_ROW", 2)
    interleaved(wiki, pages=6, versions=2)
    site.inject(faults.status(502), "versions")

    result = await export(history=True, concurrency=1)

    assert len(result.failures) == 6 and len({call.id for call in site.calls("versions")}) == 3
    assert repository.files() == sorted(export.files)
