"""Text crosses from one space to another only if its own space is open."""

import pytest

from crawler import Settings
from crawler.api import forget
from tests.scenarios.harness import Exporter, both_flavours, in_memory
from tests.simulator import Group, bodies, faults


@pytest.fixture
def host(wiki, company):
    return wiki.add_page("Digest", bodies.include(company.runbook), space=company.eng)


@both_flavours
async def test_the_text_of_an_open_space_is_included_and_follows_its_edits(wiki, export, company, host):
    assert (await export()).unrendered_macros == {}
    assert "Pull the lever." in export.text(host)
    await export.assert_settled()
    for words, scope in [("Push.", {}), ("Turn.", {"only": [company.runbook.id]})]:
        wiki.edit(company.runbook, words)
        await export(**scope)
        assert words in export.text(host)
    await export.assert_as_fresh()


@pytest.mark.parametrize("close", ["space", "page"])
async def test_the_text_goes_when_its_readers_narrow_and_the_note_is_counted(
    wiki, export, company, host, close
):
    await export.prepare()
    wiki.permit(company.ops, [Group("board")]) if close == "space" else wiki.restrict(company.runbook)
    assert (await export()).unrendered_macros == {"include": 1}
    assert "Pull the lever." not in export.text(host)
    await export.assert_settled()


async def test_a_webhook_takes_no_new_text_from_a_space_that_has_closed(wiki, export, company, host):
    await export.prepare()
    wiki.permit(company.ops, [Group("board")])
    wiki.edit(company.runbook, "The secret.")
    await export(only=[company.runbook.id])
    assert "The secret." not in export.text(host)


@in_memory
async def test_a_space_can_be_declared_open(wiki, export, company, host):
    wiki.permit(company.ops, [Group("board")])
    await export(open_spaces=["OPS"])
    assert "Pull the lever." in export.text(host)


async def test_permissions_that_fail_leave_a_note_and_an_incomplete_export(site, export, host):
    site.inject(faults.status(500), "permissions")
    assert not (await export()).complete and "Pull the lever." not in export.text(host)
    site.heal()
    assert (await export()).complete and "Pull the lever." in export.text(host)


@in_memory
async def test_a_chosen_space_counts_as_open_but_a_chosen_page_does_not_open_its_space(
    wiki, site, company, host, tmp_path
):
    wiki.permit(company.ops, [Group("board")])
    for name, target, is_shown in [("a", "OPS", True), ("b", site.page_url(company.runbook), False)]:
        export = Exporter(site, tmp_path / name)
        await export(["ENG", target])
        assert ("Pull the lever." in export.text(host)) == is_shown


@in_memory
async def test_the_text_goes_when_its_space_is_forgotten(site, host, tmp_path):
    export = Exporter(site, tmp_path / "chosen")
    await export(["ENG", "OPS"])
    assert "Pull the lever." in export.text(host)
    await forget(["OPS"], settings=Settings(output={"dir": export.root}))
    await export(["ENG"])
    assert export.mentions("Pull the lever.") == []
