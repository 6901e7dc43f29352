"""What is made from a backup is what the site would have given."""

import subprocess

import pytest

from crawler import export_space, stream_pages
from crawler.sinks.folder.profiles import PROFILES
from tests.scenarios.harness import both_flavours, handbook, in_memory
from tests.scenarios.histories import FILTERS
from tests.scenarios.kept.conftest import Backup, offline, texts
from tests.simulator import Group, bodies
from tests.sources.archive.test_corpus import ARCHIVES, EXPECTED


def varied(wiki, *, cloud=True):
    """The handbook, with something for each filter to leave out, and pages below and links to those."""
    home = handbook(wiki)
    board = wiki.add_page("Board", "Salaries.", parent=home)
    wiki.restrict(board, [Group("board")])
    minutes = wiki.add_page("Minutes", parent=board)
    draft = wiki.add_page(
        "Draft", parent=wiki.add_folder("Desk", parent=home) if cloud else home, labels=["draft"]
    )
    wiki.add_page("Under the draft", bodies.mention(wiki.add_user("Only Mentioned")), parent=draft)
    wiki.archive(old := wiki.add_page("Old", parent=home))
    wiki.add_page(
        "Links", list(map(bodies.link, [board, minutes, draft, old, wiki.find("Launch")])), parent=home
    )
    if cloud:
        wiki.add_page("On the board", parent=wiki.add_whiteboard("Sketch", parent=home))
    return home


@in_memory
async def test_in_every_profile(wiki, backup):
    varied(wiki)
    assert (await backup(archived=True)).complete
    for profile in PROFILES:
        await backup.assert_like_the_site(profile=profile, output={"names": "titles", "redirects": True})
    await backup.assert_streams_like_the_site()


@in_memory
async def test_with_every_filter_whether_or_not_the_backup_had_it(wiki, site, backup):
    varied(wiki)
    await backup(archived=True)
    for number, options in enumerate([*FILTERS, {"exclude_pages": [wiki.find("Draft").id]}]):
        narrow = Backup(site, backup.root.with_name(f"narrow-{number}"))
        await narrow(**options)
        await backup.assert_like_the_site(into=(fresh := backup.beside()), **options)
        items = await backup.assert_streams_like_the_site(**options)
        assert (await narrow.convert(made := backup.beside(), **options)).complete
        assert texts(made.root) == texts(fresh.root), options
        assert await narrow.items(**options) == items, options


@both_flavours
async def test_a_backup_of_a_subtree_knows_what_lies_above_and_beside_it(wiki, site, backup):
    varied(wiki, cloud=site.cloud)
    wiki.edit(minutes := wiki.find("Minutes"), bodies.link(wiki.find("Guide")))
    await backup([site.page_url(minutes)])
    await backup.assert_like_the_site([minutes.id])
    await backup.assert_streams_like_the_site([minutes.id])
    assert (await backup.items()).keys() == {minutes.id}
    assert not backup.mentions("Snippet")


@in_memory
async def test_a_whole_site_from_a_fresh_clone(wiki, site, backup, tmp_path):
    varied(wiki)
    runbook = wiki.add_page("Runbook", bodies.link(wiki.find("Guide")), space=wiki.add_space("OPS"))
    wiki.attach(runbook, "lines.txt", b"one\r\ntwo\n")
    wiki.add_page("Payroll", space=(closed := wiki.add_space("HR")))
    closed.readers = [Group("hr")]
    wiki.add_page("Notes", space=wiki.add_space("~ada"))
    wiki.add_space("EMPTY")
    await backup(all_spaces=True)
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "core.autocrlf=true"]
    for words in ("init -q", "add -A", "commit -qm Backup", f"clone -q . {tmp_path / 'clone'}"):
        subprocess.run([*git, *words.split()], cwd=backup.root, check=True, capture_output=True)
    clone = Backup(site, tmp_path / "clone")
    before = sorted(clone.root.rglob("*"))
    for profile in ("tree", "mkdocs"):
        await clone.assert_like_the_site(all_spaces=True, profile=profile)
    await clone.assert_like_the_site(["ENG", "OPS"], profile="mkdocs")
    await clone.assert_streams_like_the_site(all_spaces=True)
    assert sorted(clone.root.rglob("*")) == before


@pytest.mark.skipif(not ARCHIVES.is_dir(), reason="needs the shared corpus")
@pytest.mark.parametrize("name", EXPECTED)
async def test_a_real_export_zip(name, tmp_path):
    async def made_from(path, **options):
        root = tmp_path / f"from-{path.stem}"
        result = await export_space(path, root, settings=offline(**options))
        async with stream_pages(path, settings=offline()) as items:
            return texts(root), result.failures, len(result.warnings), {i.id: i async for i in items}

    backup = tmp_path / "backup"
    await export_space(ARCHIVES / name, backup, settings=offline(keep_sources=True, archived=True))
    options = {"profile": "mkdocs", "open_spaces": ["*"]}
    assert await made_from(backup, **options) == await made_from(ARCHIVES / name, **options)
