"""One folder, several targets: what a run may and may not do to the pages of the others."""

import pytest

from crawler import api
from crawler.errors import SettingsError
from tests.scenarios.harness import both_flavours, in_memory, pad, settings_for
from tests.simulator import bodies


@pytest.mark.parametrize(
    "options",
    [{"comments": False}, {"attachments": {"download": False}}, {"attachments": {"exclude_types": ["png"]}}],
    ids=["no comments", "no files", "no images"],
)
@in_memory
async def test_a_page_rewritten_for_its_link_keeps_its_comments_and_files(wiki, site, export, options):
    top = wiki.add_page("Top")
    renamed = pad(wiki, 14, parent=top)[0]
    outside = wiki.add_page("Outside", bodies.link(renamed), labels=["kept"])
    wiki.reply(wiki.comment(outside, "Still true."), "It is.")
    wiki.attach(outside, "map.png", b"the map")
    await export()
    wiki.rename(renamed, "Renamed")
    assert (await export(site.page_url(top), **options)).complete
    assert export.path(renamed) in export.linked_files(outside)
    assert "Still true." in export.text(outside) and "It is." in export.text(outside)
    assert export.front_matter(outside)["labels"] == ["kept"] and export.mentions("the map")


@pytest.fixture
def runbook(wiki):
    """The one page of OPS, which a page of ENG links to."""
    guide = wiki.add_page("Guide")
    runbook = wiki.add_page("Runbook", "Turn it off and on.", space=wiki.add_space("OPS"))
    wiki.attach(runbook, "map.png", b"the map")
    wiki.edit(guide, bodies.link(runbook, "the other page"))
    return runbook


@pytest.mark.parametrize("flavour", ["datacenter"])
async def test_runs_on_two_spaces_do_not_undo_each_others_work(wiki, export, runbook):
    drafts = [wiki.add_page("Draft", space=space, labels=["draft"]) for space in wiki.spaces]
    wiki.edit(runbook, list(map(bodies.link, drafts)))
    for target in ("OPS", "ENG"):
        await export(target, exclude_labels=["draft"])
    for target in ("OPS", "ENG"):
        await export.assert_settled(target, exclude_labels=["draft"])
    await export.assert_as_fresh(["ENG", "OPS"], exclude_labels=["draft"])


LOSSES = {
    "deleted": lambda wiki, space: wiki.delete_space(space),
    "hidden": lambda wiki, space: wiki.close_space(space, listed=False),
    "refused": lambda wiki, space: wiki.close_space(space, listed=True),
}


@pytest.mark.parametrize("lose", LOSSES)
@both_flavours
async def test_a_space_that_cannot_be_read_stops_no_other_and_loses_nothing(
    wiki, site, export, runbook, lose
):
    await export.prepare(["ENG", "OPS"])
    before = export.text(runbook)
    LOSSES[lose](wiki, runbook.space)
    new = wiki.add_page("New")
    result = await export(["ENG", "OPS"])
    [failure] = result.failures
    assert "OPS" in failure.message and "forget" in failure.message
    assert new.id in export.pages and export.text(runbook) == before and export.mentions("the map")


@both_flavours
async def test_a_page_target_that_is_gone_stops_no_other(wiki, site, export, runbook):
    targets = ["ENG", site.page_url(runbook)]
    await export.prepare(targets)
    wiki.delete(runbook)
    new = wiki.add_page("New")
    [failure] = (await export(targets)).failures
    assert "forget" in failure.message and {new.id, runbook.id} <= export.pages.keys()


@in_memory
async def test_a_key_that_the_folder_never_held_is_a_usage_error(export, runbook):
    await export("ENG")
    with pytest.raises(SettingsError, match="NOPE"):
        await export(["ENG", "NOPE"])


async def forget(export, *targets, **options):
    export.site.clear_log()
    settings = settings_for(export.site, **options)
    settings.output.dir = export.root
    result = await api.forget(targets, settings=settings)
    assert export.site.count() == 0
    return result


@pytest.mark.parametrize("profile", ["flat", "mkdocs"])
async def test_forgetting_a_space_removes_its_files_and_the_next_run_mends_the_links(
    export, runbook, profile
):
    await export.prepare(["ENG", "OPS"], profile=profile)
    before = export.files
    foretold = await forget(export, "ops", dry_run=True)
    assert export.files == before
    result = await forget(export, "ops")
    assert result.changes == foretold.changes
    assert sorted((change.action, change.kind) for change in result.changes) == [
        ("removed", "attachment"),
        ("removed", "page"),
    ]
    assert export.mentions("Runbook") == export.mentions("the map") == []
    assert (await api.verify(export.root)).damage == {}
    await export("ENG")
    await export.assert_as_fresh("ENG", profile=profile)


async def test_forgetting_a_target_keeps_the_pages_that_another_wants(wiki, site, export, runbook):
    wiki.add_page("Rota", space=runbook.space)
    await export(["OPS", site.page_url(runbook)])
    await forget(export, "OPS")
    assert export.pages.keys() == {runbook.id}
    await forget(export, site.page_url(runbook))
    assert export.pages == {}


@in_memory
async def test_forgetting_what_the_folder_does_not_hold_changes_nothing(export, runbook):
    await export(["ENG", "OPS"])
    before = export.files
    with pytest.raises(SettingsError, match="NOPE"):
        await forget(export, "OPS", "NOPE")
    assert export.files == before


async def test_forgetting_keeps_a_local_edit(export, runbook):
    await export.prepare(["ENG", "OPS"])
    export.path(runbook).write_text("My own notes.")
    assert [warning.kind for warning in (await forget(export, "OPS")).warnings] == ["folder"]
    assert len(export.mentions("My own notes.")) == 1
