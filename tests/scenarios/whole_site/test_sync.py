import asyncio
import shutil
import zlib
from threading import get_ident

import pytest

from crawler.api import forget, verify
from crawler.cli.progress import Tally
from crawler.errors import AuthError, DeletionGuardError, SettingsError
from crawler.events import SitePlanned, SpaceDone
from tests.scenarios.harness import both_flavours, in_memory, pad, settings_for
from tests.simulator import bodies, faults


@both_flavours
async def test_links_follow_a_rename_and_a_move_to_another_space(wiki, export, company):
    await export.prepare()
    wiki.rename(company.runbook, "Playbook")
    await export()
    assert export.linked_files(company.guide)[0].name.startswith("playbook_")
    old_path = export.pages[company.runbook.id]["local_path"]
    wiki.add_page("Stays", space=company.ops)
    wiki.move(company.runbook, company.mine, space=company.mine.space)
    changes = [change for change in (await export()).changes if change.id == company.runbook.id]
    assert [(change.action, change.old_path) for change in changes] == [("moved", old_path)]
    assert all(path.is_file() and "ada" in path.parts for path in export.linked_files(company.guide))
    await export.assert_as_fresh()


@in_memory
async def test_one_space_is_synced_alone_and_the_links_to_it_follow(wiki, site, export, company):
    await export()
    wiki.rename(company.runbook, "Playbook")
    wiki.edit(company.mine, "Not yet.")
    result = await export("OPS")
    assert result.counts.pages == 1 and "Not yet." not in export.text(company.mine)
    assert export.linked_files(company.guide)[0] == export.path(company.runbook)
    assert {change.id for change in result.changes} == {company.runbook.id, company.guide.id}
    await export.assert_settled("ENG")


@in_memory
async def test_a_new_space_arrives_and_an_excluded_one_stays(wiki, export, company):
    await export()
    new = wiki.add_page("Fresh", space=wiki.add_space("NEW"))
    wiki.add_page("Scratch", space=wiki.add_space("TMP"))
    wiki.edit(company.mine, "Not this.")
    result = await export(exclude_spaces="~*,tmp")
    assert result.complete and export.text(new) and "Not this." not in export.text(company.mine)
    notes = {space.key: space.note for space in result.spaces}
    assert (notes["TMP"], notes["~ada"]) == ("excluded", "excluded, but held")
    assert not (export.root / "tmp").exists()


@pytest.mark.parametrize(("flavour", "is_listed"), [("cloud", True), ("datacenter", False)])
async def test_a_space_that_cannot_be_read_fails_alone_until_it_is_forgotten(
    wiki, site, export, company, is_listed
):
    await export.prepare()
    runbook = export.path(company.runbook)
    wiki.close_space(company.ops, listed=is_listed)
    wiki.edit(company.mine, "Later.")
    [failure] = (await export()).failures
    assert failure.kind == "space" and "forget OPS" in failure.message
    assert "Later." in export.text(company.mine) and export.linked_files(company.guide)[0] == runbook
    settings = settings_for(site, output={"dir": export.root})
    with pytest.raises(SettingsError, match="holds no space"):
        await forget("NOPE", settings=settings)
    await forget("ops", settings=settings)
    assert not (export.root / "ops").exists() and "ops/" not in (export.root / "index.md").read_text()
    result = await export(exclude_spaces="OPS")
    assert result.complete and ("removed", company.runbook.id) in {(c.action, c.id) for c in result.changes}
    await export.assert_as_fresh(exclude_spaces="OPS")


async def test_a_token_that_may_list_no_space_is_refused(site, export, company):
    site.inject(faults.status(403), "listing")
    with pytest.raises(AuthError):
        await export()


@in_memory
async def test_the_deletion_guard_stops_only_its_own_space(wiki, export, company):
    await export()
    wiki.delete(company.runbook)
    wiki.edit(company.mine, "Later.")
    with pytest.raises(DeletionGuardError, match="OPS"):
        await export()
    assert export.text(company.runbook) and "Later." in export.text(company.mine)
    changed = {change.id for change in (await export(allow_mass_delete=True)).changes}
    assert changed >= {company.runbook.id, company.mine.id}
    await export.assert_as_fresh()


async def test_no_link_leads_to_a_page_of_a_later_space_that_failed(site, export, company):
    site.break_body(company.runbook, "adf", "storage")
    assert [failure.page_id for failure in (await export()).failures] == [company.runbook.id]
    assert export.linked_files(company.guide) == []
    site.heal()
    await export()
    await export.assert_as_fresh()


async def test_a_restricted_title_does_not_show_in_another_space(wiki, export, company):
    secret = wiki.add_page("Classified", space=company.ops)
    wiki.add_page("Pointer", bodies.include(secret), space=company.eng)
    await export.prepare(exclude_restricted=True)
    wiki.restrict(secret)
    await export("OPS", exclude_restricted=True)
    await export.assert_settled(exclude_restricted=True)
    assert export.mentions("lassified") == []


@in_memory
async def test_an_interrupted_run_fetches_no_finished_space_again(wiki, export, company):
    def stop(event):
        if isinstance(event, SpaceDone) and event.key == "OPS":
            raise asyncio.CancelledError

    export.on_event = stop
    with pytest.raises(asyncio.CancelledError):
        await export()
    found = await verify(export.root)
    assert found.interrupted and not found.damage and not found.strays
    export.on_event = None
    result = await export()
    # The last space's page, and the one that shows a file of the space after its own.
    assert result.counts.pages_written == 2 and "download" not in result.requests
    assert len(result.changes) == len(wiki.pages()) + 1
    [plan] = [event for event in export.events if isinstance(event, SitePlanned)]
    assert (plan.spaces, plan.pages, plan.expected) == (3, len(wiki.pages()), 1)
    tally = Tally()
    for event in export.events:
        tally.add(event)
    assert tally.amounts().startswith("3/3 spaces, 2/2 pages") and tally.share_done() == 1
    await export.assert_as_fresh()


@in_memory
async def test_a_run_on_one_space_names_none_that_an_interrupted_run_never_reached(export, company):
    def stop(event):
        if isinstance(event, SitePlanned):
            raise asyncio.CancelledError

    export.on_event = stop
    with pytest.raises(asyncio.CancelledError):
        await export()
    export.on_event = None
    await export("ENG")
    assert (await verify(export.root)).damage == {} and b"ops/" not in export.files["index.md"]
    await export()
    await export.assert_as_fresh()


@in_memory
async def test_a_fresh_clone_carries_on(export, company):
    await export.prepare(profile="tree")
    shutil.rmtree(export.root / ".crawler")
    assert not {"bodies", "download"} & (await export.assert_settled()).requests.keys()


@in_memory
async def test_a_dry_run_foretells_the_changes_and_writes_nothing(wiki, export, company):
    assert len((await export(dry_run=True)).changes) == len(wiki.pages()) + 1
    assert not export.root.exists()
    await export()
    wiki.rename(company.runbook, "Playbook")
    wiki.add_page("Fresh", space=wiki.add_space("NEW"))
    before = {path: path.stat().st_mtime_ns for path in export.root.rglob("*")}
    foretold = await export(dry_run=True)
    assert {path: path.stat().st_mtime_ns for path in export.root.rglob("*")} == before
    assert foretold.changes == (await export()).changes


async def test_the_one_audit_moves_from_space_to_space(wiki, site, export):
    for key in ("A", "B", "C"):
        pad(wiki, 20, space=wiki.add_space(key))
    await export.prepare()
    audited = []
    for _ in range(3):
        await export()
        audited += {wiki.content[call.id].space.key for call in site.calls("labels")}
    assert sorted(audited) == ["A", "B", "C"]


@in_memory
async def test_a_damaged_space_does_not_stop_another_from_being_forgotten(site, export, company):
    await export()
    (export.root / "eng" / "metadata.json").write_text("{")
    [warning] = (await forget("OPS", settings=settings_for(site, output={"dir": export.root}))).warnings
    assert "ENG" in warning.message and not (export.root / "ops").exists()


async def test_an_exclusion_in_a_space_that_is_gone_names_its_setting(wiki, site, export, company):
    wiki.delete_space(company.ops)
    with pytest.raises(SettingsError, match=r"CRAWLER_EXCLUDE_PAGES: .* the page's id"):
        await export(exclude_pages=[f"{site.url}/display/OPS/Runbook"])


@in_memory
async def test_the_deletion_guard_does_not_hide_a_space_that_was_not_read(wiki, export, company):
    await export.prepare()
    wiki.delete(company.mine)
    wiki.close_space(company.ops)
    with pytest.raises(DeletionGuardError, match="~ada") as caught:
        await export()
    assert any("OPS was not read" in failure.message for failure in caught.value.result.failures)


@in_memory
async def test_changes_come_space_by_space(wiki, export):
    for key in ("A", "B"):
        wiki.attach(wiki.add_page(key, space=wiki.add_space(key)), "plan.txt")
    changes = [(change.path[0], change.kind) for change in (await export()).changes]
    assert changes == [("a", "page"), ("a", "attachment"), ("b", "page"), ("b", "attachment")]


@in_memory
async def test_a_large_space_is_packed_off_the_loop_though_little_of_it_is_exported(
    wiki, export, monkeypatch
):
    wiki.add_page("Open")
    wiki.restrict(closed := wiki.add_page("Closed"))
    pad(wiki, 120, parent=closed)
    threads, compress = [], zlib.compress
    monkeypatch.setattr(zlib, "compress", lambda *given: threads.append(get_ident()) or compress(*given))
    assert (await export(exclude_restricted=True)).counts.pages == 1
    assert threads and get_ident() not in threads
