"""What keeping the sources costs, and what happens when they are missing, damaged or must go."""

import json

import pytest

from crawler.api import verify
from crawler.errors import SettingsError
from crawler.items import Failed
from tests.scenarios.harness import UNFILTERED, both_flavours, handbook, in_memory, pad
from tests.scenarios.histories import SEEDS, History
from tests.scenarios.kept.conftest import Backup
from tests.simulator import FLAVOURS, Group, bodies, faults
from tests.simulator.permissions import EVERY_ACCOUNT


@both_flavours
async def test_they_cost_no_request_for_a_page_that_is_open_and_unchanged(wiki, site, backup):
    home = handbook(wiki)
    wiki.restrict(wiki.find("Includer"), [Group("board")])
    pad(wiki, 100, parent=home)
    plain, costs = backup.beside(), []
    for export in (plain, backup):
        costs.append([(await export()).total_requests, (await export.assert_settled()).total_requests])
    assert all(kept <= without + 12 for without, kept in zip(*costs, strict=True)), costs


@in_memory
async def test_turning_them_on_later_downloads_nothing_and_is_remembered(wiki, backup):
    handbook(wiki)
    await backup(keep_sources=False)
    assert (await backup()).counts.attachments_downloaded == 0
    wiki.edit(wiki.find("Snippet"), "Other words.")
    await backup.beside(backup.root.name)()
    assert "Other words." in backup.source(wiki.find("Snippet")).read_text()
    await backup.assert_like_the_site()
    await backup(keep_sources=False)
    assert not list(backup.root.glob("sources/*"))


@in_memory
async def test_a_page_that_is_removed_or_withheld_takes_its_source_with_it(wiki, backup):
    handbook(wiki)
    gone, locked = wiki.add_page("Gone", "Old words."), wiki.add_page("Locked", "Secret words.")
    await backup(exclude_restricted=True)
    assert len(backup.mentions("Old words.")) == len(backup.mentions("Secret words.")) == 2
    wiki.delete(gone)
    wiki.restrict(locked)
    await backup()
    assert backup.mentions("Old words.") == backup.mentions("Secret words.") == []


@in_memory
@pytest.mark.parametrize("harm", ["edited", "deleted"])
async def test_a_damaged_source_fails_its_page_alone_until_the_next_night(wiki, backup, harm):
    handbook(wiki)
    page = wiki.find("Linker")
    count, path = (await backup()).counts.pages, backup.source(page)
    path.unlink() if harm == "deleted" else path.write_bytes(path.read_bytes().replace(b"guide", b"guile"))
    assert list((await verify(backup.root)).damage) == [f"sources/{page.id}.txt"]
    result = await backup.convert(backup.beside())
    [failure] = result.failures
    assert (failure.page_id, result.counts.pages) == (page.id, count - 1) and path.name in failure.message
    await backup()
    await backup.assert_like_the_site()


@in_memory
async def test_what_the_backup_left_out_is_missing_and_never_deleted(wiki, backup, tmp_path):
    handbook(wiki)
    guide, made, state = wiki.find("Guide"), backup.beside(), tmp_path / "index.state"
    await backup()
    await backup.convert(made)
    await backup.items(state=state)
    await backup(exclude_labels=["howto"])
    result = await backup.convert(made)
    assert guide.id in made.pages and not result.complete
    assert any("Missing from the backup" in each.message for each in (*result.failures, *result.warnings))
    assert isinstance((await backup.items(state=state))[guide.id], Failed)


@in_memory
async def test_a_folder_without_sources_an_output_inside_it_and_a_published_one_are_refused(wiki, backup):
    handbook(wiki)
    await backup(keep_sources=False)
    with pytest.raises(SettingsError, match="CRAWLER_KEEP_SOURCES=true"):
        await backup.convert(backup.beside())
    await backup()
    for root in (backup.root, backup.root / "site"):
        with pytest.raises(SettingsError, match="inside the backup"):
            await backup.convert(Backup(backup.site, root))
    with pytest.raises(SettingsError, match="published"):
        await backup.beside()(profile="mkdocs", keep_sources=True)


@both_flavours
async def test_rendered_macros_are_kept_and_used_only_by_a_run_that_asks(wiki, backup):
    wiki.add_page("Chart", bodies.macro("chess_board"))
    await backup(render_macros=["unknown"])
    await backup.assert_like_the_site(render_macros=["unknown"])
    await backup.assert_like_the_site()


@pytest.mark.parametrize(("seed", "flavour"), [(seed, FLAVOURS[seed % 2]) for seed in SEEDS[::3]])
async def test_after_any_history_the_backup_gives_what_the_site_does(wiki, site, backup, seed):
    history = History(site, backup, seed)
    # The simulator lets a body follow a file of another space without a new version.
    wiki.delete(*wiki.attachments(wiki.find("Runbook")))
    await backup(["ENG", "OPS"])
    await history.unfold([["ENG"], ["OPS"], ["ENG", "OPS"]], profiles=["flat", "tree", "obsidian"])
    everything = UNFILTERED | {"archived": True, "allow_mass_delete": True}
    assert (await backup(["ENG", "OPS"], **everything)).complete
    await backup.assert_settled(["ENG", "OPS"])
    await backup.assert_like_the_site(["ENG", "OPS"], **history.last_options())
    await backup.assert_streams_like_the_site(["ENG", "OPS"])


async def test_an_edited_page_keeps_its_kept_comments_while_they_cannot_be_read(wiki, site, backup):
    wiki.comment(page := wiki.add_page("Guide"), "Still true.", author=wiki.add_user("Reviewer"))
    await backup()
    wiki.edit(page, "Rewritten.")
    site.inject(faults.status(500), "comments", "bulk-comments")
    assert not (await backup()).complete
    await backup.convert(made := backup.beside())
    assert all(words in made.text(page) for words in ("Rewritten.", "Still true.", "Reviewer"))


async def test_readers_that_cannot_be_read_are_kept_as_unknown(wiki, site, backup):
    page = wiki.add_page("Guide")
    site.inject(faults.status(500), "restriction")
    assert "readers" in {warning.kind for warning in (await backup()).warnings}
    assert not (await backup.items())[page.id].readers.allows("someone", [EVERY_ACCOUNT.id])


async def test_equal_facts_give_the_same_space_file_whoever_tells_them(wiki, backup):
    handbook(wiki)
    await backup(exclude_labels=["howto"])
    await (told_directly := backup.beside()).prepare(keep_sources=True, exclude_labels=["howto"])
    ours, theirs = (
        json.loads(next(e.root.glob("sources/space-*")).read_bytes()) for e in (backup, told_directly)
    )
    assert ours["others"] == theirs["others"] != {}
    assert (ours["type"], ours["status"]) == (theirs["type"], theirs["status"]) == ("global", "current")
