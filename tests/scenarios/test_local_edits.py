"""The folder follows the site, and what the user wrote in it is kept under .crawler/edits/."""

import stat
import sys

import pytest

from tests.scenarios.harness import in_memory

pytestmark = in_memory

MINE = b"My notes."


@pytest.fixture
async def exported(wiki, export):
    """A page and its attachment, which is as long as `MINE`, by their paths."""
    wiki.add_page("Other")
    page = wiki.add_page("Guide")
    wiki.attach(page, "plan.txt", "The plan.")
    await export()
    return {"page": export.path(page), "file": export.root / f"attachments/{page.id}_plan.txt"}


def kept(export):
    return {path: path.read_bytes() for path in export.root.glob(".crawler/edits/**/*") if path.is_file()}


def assert_kept_and_named(export, result, edited):
    [(copy, content)] = kept(export).items()
    [warning] = result.warnings
    assert content == MINE and warning.kind == "folder" and result.complete
    assert all(path.relative_to(export.root).as_posix() in warning.message for path in (edited, copy))


ON_THE_SITE = {
    "nothing": lambda wiki: None,
    "new versions": lambda wiki: (
        wiki.edit(wiki.find("Guide"), "New text."),
        wiki.replace_file(wiki.find("plan.txt"), "A new plan."),
    ),
    "new names": lambda wiki: (
        wiki.rename(wiki.find("Guide"), "Manual"),
        wiki.rename(wiki.find("plan.txt"), "map.txt"),
    ),
    "deleted": lambda wiki: wiki.delete(wiki.find("Guide")),
}


@pytest.mark.parametrize("change", ON_THE_SITE)
@pytest.mark.parametrize("kind", ["page", "file"])
async def test_an_edit_is_kept_and_named_and_a_dry_run_says_so(wiki, export, exported, kind, change):
    exported[kind].write_bytes(MINE)
    ON_THE_SITE[change](wiki)
    [foretold] = (await export(dry_run=True)).warnings
    assert exported[kind].name in foretold.message and kept(export) == {}
    assert_kept_and_named(export, await export(), exported[kind])
    await export.assert_as_fresh()
    assert (await export.assert_settled()).warnings == ()


@pytest.mark.parametrize("options", [{"mode": "full"}, {"profile": "mkdocs"}, {"rebuild": True}], ids=str)
@pytest.mark.parametrize("kind", ["page", "file"])
async def test_no_option_overwrites_an_edit_unseen(export, exported, kind, options):
    exported[kind].write_bytes(MINE)
    assert_kept_and_named(export, await export(**options), exported[kind])


async def test_an_edit_of_the_index_is_kept(export, exported):
    (index := export.root / "index.md").write_bytes(MINE)
    assert_kept_and_named(export, await export(), index)


async def test_a_second_edit_does_not_replace_the_first(export, exported):
    for words in (b"First.", b"Second."):
        exported["page"].write_bytes(words)
        await export()
    assert sorted(kept(export).values()) == [b"First.", b"Second."]


async def test_an_edit_made_while_the_export_runs_is_kept(wiki, export, exported):
    wiki.edit(wiki.find("Guide"), "New text.")
    export.on_event = lambda event: len(export.events) == 1 and exported["page"].write_bytes(MINE)
    assert_kept_and_named(export, await export(), exported["page"])


async def test_a_rebuild_keeps_the_users_file_that_it_replaces_and_copies_no_other(export, exported):
    (index := export.root / "index.md").write_bytes(MINE)
    (export.root / "metadata.json").write_text('{"format_version": 1, "pages": {')
    assert_kept_and_named(export, await export(rebuild=True), index)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.parametrize("change", ["new versions", "new names"])
async def test_a_file_keeps_its_mode_when_it_is_written_again(wiki, export, exported, change):
    def modes():
        paths = [export.root / name for name in export.files if not name.startswith(".")]
        return {stat.S_IMODE(path.stat().st_mode) for path in paths}

    for name in export.files:
        (export.root / name).chmod(0o600)
    ON_THE_SITE[change](wiki)
    await export()
    assert modes() == {0o600}
