"""Files of ours that the manifest no longer names, since it was lost, are pointed out and never deleted."""

import pytest

from crawler.api import verify
from tests.scenarios.harness import in_memory

pytestmark = in_memory


@pytest.fixture(params=["flat", "mkdocs"])
async def stale(request, wiki, export):
    """The paths that went stale in ENG before the manifest was lost, and the options to export with."""
    options = {"exclude_restricted": True, "profile": request.param}
    restricted, renamed, deleted, _ = map(wiki.add_page, ("Secret", "Old name", "Deleted", "Same"))
    wiki.attach(restricted, "secret.txt")
    wiki.add_page("Runbook", space=wiki.add_space("OPS"))
    await export(["ENG", "OPS"], **options)
    paths = {export.pages[page.id]["local_path"] for page in (restricted, renamed, deleted)}
    paths.add(export.pages[restricted.id]["files"][0]["path"])
    wiki.restrict(restricted)
    wiki.rename(renamed, "New name")
    wiki.delete(deleted)
    (export.root / "metadata.json").unlink()
    (export.root / "notes_2024.md").write_text("---\ntitle: Mine\n---\n")
    return paths, options


async def test_strays_are_named_by_the_export_and_by_verify(export, stale):
    paths, options = stale
    result = await export(["ENG", "OPS"], **options)
    said = " ".join(warning.message for warning in result.warnings if warning.kind == "folder")
    assert any(path in said for path in paths) and "--rebuild" in said and "notes_2024" not in said
    assert set((await verify(export.root)).strays) == paths <= export.files.keys()


@pytest.mark.parametrize("after_a_plain_run", [False, True])
async def test_a_rebuild_sets_aside_only_what_its_targets_prove_stale(export, stale, after_a_plain_run):
    paths, options = stale
    before = export.files
    if after_a_plain_run:
        await export("ENG", **options)
    await export("ENG", rebuild=True, **options)
    assert before.keys() - export.files.keys() == paths
    aside = [path.read_bytes() for path in export.root.glob(".crawler/**/*") if path.is_file()]
    assert all(before[path] in aside for path in paths)
    assert [path for path in (await verify(export.root)).strays if "runbook" not in path] == []
    await export("OPS", **options)
    assert not (await verify(export.root)).strays
