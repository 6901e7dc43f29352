import asyncio
import json

import pytest

from crawler.api import verify
from crawler.errors import AuthError, FolderError, SettingsError
from tests.scenarios.harness import Exporter, both_flavours, handbook, in_memory, pad
from tests.simulator import Simulator, faults


def edit_manifest(export, change):
    manifest = export.manifest
    change(manifest)
    (export.root / "metadata.json").write_text(json.dumps(manifest))


@in_memory
async def test_files_that_are_not_ours_are_never_touched(wiki, export):
    page = wiki.add_page("Guide")
    wiki.attach(page, "plan.txt")
    other = wiki.add_page("Other")
    names = [
        "index.md",
        "README.md",
        ".gitattributes",
        f"attachments/{page.id}_plan.txt",
        f"other_{other.id}.md",
    ]
    (export.root / "attachments").mkdir(parents=True)
    for name in names:
        (export.root / name).write_text("mine")
    result = await export()
    assert {warning.kind for warning in result.warnings} == {"attachment", "folder"}
    assert "in the way" in result.failures[0].message
    wiki.delete(page)
    await export(mode="full")
    assert all(export.files[name] == b"mine" for name in names)


@pytest.mark.parametrize(
    "path", ["../outside.md", "{outside}", "link/outside.md", "link.md", ".git/config", "..\\x"]
)
@in_memory
async def test_a_manifest_path_that_leaves_the_folder_is_refused(wiki, export, tmp_path, path):
    page, _ = wiki.add_page("Guide"), wiki.add_page("Other")
    await export()
    outside = tmp_path / "outside.md"
    outside.write_text("mine")
    (export.root / "link").symlink_to(tmp_path)
    (export.root / "link.md").symlink_to(outside)
    edit_manifest(export, lambda m: m["pages"][page.id].update(local_path=path.format(outside=outside)))
    wiki.delete(page)
    with pytest.raises(FolderError, match="Refusing the path"):
        await export()
    assert outside.read_text() == "mine"


@in_memory
async def test_nothing_is_written_through_a_linked_directory(wiki, export, tmp_path):
    wiki.attach(wiki.add_page("Guide"), "plan.txt")
    (tmp_path / "elsewhere").mkdir()
    export.root.mkdir()
    (export.root / "attachments").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(FolderError, match="symbolic link"):
        await export()
    assert list((tmp_path / "elsewhere").iterdir()) == []


@both_flavours
async def test_a_page_that_the_listing_skips_is_not_deleted(wiki, site, export):
    skipped = pad(wiki)[3]
    await export()

    def drop(call, reply):
        reply["results"] = [row for row in reply["results"] if row["id"] != skipped.id]

    site.inject(faults.rewrite(drop), "listing")
    await export.assert_settled()


@pytest.mark.parametrize("share", [0.1, 0.4, 0.7, 0.95])
async def test_a_token_that_expires_in_mid_run_deletes_nothing(wiki, site, export, share):
    handbook(wiki)
    await export(survey=False)
    before, site.access.expires_after = export.files.keys(), int(site.count() * share * 0.8)
    wiki.delete(wiki.find("Launch"))
    wiki.rename(wiki.find("Guide"), "Manual")
    with pytest.raises(AuthError):
        await export(survey=False)
    assert export.files.keys() >= before
    assert (await verify(export.root)).damage == {}


@both_flavours
async def test_a_token_that_lapses_into_anonymous_access_deletes_nothing(wiki, site, export):
    handbook(wiki)
    wiki.restrict(wiki.find("Guide"))
    await export()
    before = export.files.keys()
    site.access.anonymous = True
    site.inject(faults.before(lambda: setattr(site.access, "token", "another")), "spaces")
    with pytest.raises(AuthError):
        await export()
    assert export.files.keys() >= before


async def test_a_second_run_on_the_folder_is_refused_at_once(wiki, site, export):
    wiki.add_page("Guide")
    hang = site.inject(faults.hang(), "listing")
    first = asyncio.create_task(export())
    while not hang.hits:
        await asyncio.sleep(0.005)
    with pytest.raises(FolderError, match="Another export"):
        await export()
    assert site.count("user") == 0
    first.cancel()
    await asyncio.wait([first])
    site.heal()
    assert (await export()).complete


@pytest.mark.parametrize(
    "damage", [b"", b'{"pages": {', b"[]", b"{}", b'{"format_version": 1, "pages": {"1": 2}}', b"\xff"]
)
@in_memory
async def test_a_damaged_manifest_is_reported_and_rebuilt_without_deleting(wiki, export, damage):
    page, gone = wiki.add_page("Guide"), wiki.add_page("Gone")
    file = wiki.attach(page, "plan.txt")
    await export()
    kept = export.path(gone)
    wiki.delete(gone)
    wiki.replace_file(file, "new")
    (export.root / "metadata.json").write_bytes(damage)
    with pytest.raises(FolderError, match="--rebuild"):
        await export()
    assert "metadata.json" in (await verify(export.root)).damage
    result = await export(rebuild=True)
    assert result.complete and {warning.kind for warning in result.warnings} == {"folder"}
    assert len(list(export.root.glob(f".crawler/stale/*/{kept.name}"))) == 1 and not kept.exists()
    assert (export.root / ".crawler/metadata.damaged.json").read_bytes() == damage


@in_memory
async def test_a_manifest_saved_by_an_editor_is_read_the_same(wiki, export):
    handbook(wiki)
    await export()
    text = json.dumps(export.manifest, indent=4).replace("\n", "\r\n")
    (export.root / "metadata.json").write_bytes(text.encode("utf-8-sig"))
    await export.assert_settled()


@in_memory
async def test_a_newer_format_is_refused_even_by_a_rebuild(wiki, export):
    wiki.add_page("Guide")
    await export()
    edit_manifest(export, lambda manifest: manifest.update(format_version=4, pages=[]))
    with pytest.raises(FolderError, match="Upgrade"):
        await export(rebuild=True)


async def test_a_folder_of_another_site_is_refused(wiki, export, flavour):
    wiki.add_page("Guide")
    await export()
    async with Simulator(wiki, flavour) as other:
        with pytest.raises(SettingsError, match="holds an export of"):
            await Exporter(other, export.root)()


async def test_verify_names_each_damaged_file(wiki, site, export):
    handbook(wiki)
    await export()
    site.clear_log()
    logo, guide = next(export.root.glob("attachments/*logo.png")), export.path(wiki.find("Guide"))
    logo.write_bytes(b"same size!")
    guide.unlink()
    found = await verify(export.root)
    assert found.damage.keys() == {f"attachments/{logo.name}", guide.name}
    assert found.checked == 14 and site.count() == 0


@in_memory
async def test_the_manifest_is_the_only_state_that_a_run_needs(wiki, export):
    handbook(wiki)
    await export()
    (export.root / ".crawler").rename(export.root.with_name("lost"))
    await export.assert_settled()
