import asyncio
import random

import pytest

from crawler.api import verify
from crawler.events import PageDone
from crawler.model import Node, Space
from crawler.names import fold, is_device_name
from crawler.sinks.folder.profiles import PROFILES
from crawler.sinks.protocol import SpaceTree
from crawler.state.snapshot import Snapshot
from tests.scenarios.harness import in_memory
from tests.simulator import bodies

TITLES = {"names": "titles"}


@pytest.fixture
def home(wiki):
    return wiki.content[wiki.add_space("ENG", "Engineering", home="Engineering Home").home_id]


def paths(export, *pages):
    return [export.pages[page.id]["local_path"] for page in pages]


@in_memory
async def test_a_folder_moves_to_titles_and_back_without_a_download(wiki, site, export, home):
    parent = wiki.add_page("Architecture", parent=home)
    memo = wiki.add_page("設計メモ", parent=parent)
    child = wiki.add_page(
        "Set up", [bodies.link(memo), bodies.image(wiki.attach(memo, "a.png"))], parent=parent
    )
    post = wiki.add_blogpost("Launch")
    await export(profile="tree")
    expected = {
        "tree": "eng/index eng/architecture/index eng/architecture/set-up eng/architecture/設計メモ "
        "eng/blog/launch",
        "obsidian": "eng/eng eng/architecture/architecture eng/architecture/set-up",
        "flat": "engineering-home architecture set-up 設計メモ launch",
    }
    for profile, names in expected.items():
        await export(profile=profile, output=TITLES)
        wanted = [f"{name}.md" for name in names.split()]
        assert paths(export, home, parent, child, memo, post)[: len(wanted)] == wanted
        assert site.count("download") == 0
        assert [path.is_file() for path in export.linked_files(child)] == [True, True]
    await export.assert_as_fresh(output=TITLES)
    await export.assert_settled()
    await export(output={"names": "ids"})
    await export.assert_as_fresh()


@in_memory
async def test_a_page_keeps_its_name_and_a_freed_name_waits_for_the_next_run(wiki, export, home):
    parent = wiki.add_page("Parent", parent=home)
    older, holder = wiki.add_page("Older", parent=parent), wiki.add_page("Set up", parent=parent)
    await export(profile="tree", output=TITLES)
    wiki.rename(older, "Set-up")
    newcomer = wiki.add_page("older", parent=parent)
    await export()
    assert paths(export, holder, older, newcomer) == [
        f"eng/parent/{name}.md" for name in ("set-up", "set-up-2", "older-2")
    ]
    late = wiki.add_page("Older?", parent=parent)
    wiki.rename(parent, "Renamed")
    wiki.add_page("Child", parent=holder)
    await export()
    assert paths(export, holder, older, newcomer, late) == [
        f"eng/renamed/{name}.md" for name in ("set-up/index", "set-up-2", "older-2", "older")
    ]
    await export.assert_settled()


@in_memory
async def test_a_confluence_folder_keeps_its_directory(wiki, export, home):
    older = wiki.add_page("Older", parent=home)
    inner = wiki.add_page(
        "Inner", parent=wiki.add_folder("Deep", parent=wiki.add_folder("Notes", parent=home))
    )
    await export(profile="tree", output=TITLES)
    wiki.rename(older, "Notes")
    await export()
    assert paths(export, inner, older) == ["eng/notes/deep/inner.md", "eng/notes-2.md"]
    await export.assert_settled()


@in_memory
async def test_names_hold_across_an_interrupted_run(wiki, export, home):
    first = wiki.add_page("Alpha", parent=home)
    await export(profile="tree", output=TITLES)
    wiki.rename(first, "Beta")

    def interrupt(event):
        if isinstance(event, PageDone):
            raise asyncio.CancelledError

    export.on_event = interrupt
    with pytest.raises(asyncio.CancelledError):
        await export()
    export.on_event = None
    assert (export.root / "eng/alpha.md").exists() and (export.root / "eng/beta.md").exists()
    newcomers = [wiki.add_page(title, parent=home) for title in ("Alpha", "Beta?")]
    await export()
    assert paths(export, first, *newcomers) == ["eng/beta.md", "eng/alpha-2.md", "eng/beta-2.md"]
    assert not (export.root / "eng/alpha.md").exists()


@in_memory
async def test_without_a_manifest_names_are_kept_and_leftovers_are_found(wiki, export, home):
    older, holder, gone = (wiki.add_page(title, parent=home) for title in ("Older", "Set up", "Gone: 設計"))
    await export(profile="tree", output=TITLES)
    wiki.rename(older, "Set-up")
    await export()
    (export.root / "eng/my-copy.md").write_text(export.text(holder), encoding="utf-8")
    (export.root / "eng/mine.md").write_text("My own notes.")
    (export.root / "metadata.json").unlink()
    wiki.delete(gone)
    namesake = wiki.add_page("Mine", parent=home)
    assert (await export(profile="tree", output=TITLES)).complete
    assert paths(export, holder, older, namesake) == ["eng/set-up.md", "eng/set-up-2.md", "eng/mine-2.md"]
    assert (await verify(export.root)).strays == ("eng/gone-設計.md",)


@pytest.mark.parametrize("profile", PROFILES)
def test_any_titles_give_legal_distinct_short_paths(profile):
    layout, chance = PROFILES[profile].with_options("titles", redirects=False).layout, random.Random(1)
    titles = [
        "Index",
        "Blog",
        "attachments",
        "CON",
        "eng",
        "a",
        "A?",
        "a 2",
        "ß",
        "SS",
        "é",
        "e\u0301",
        "..",
        "設" * 255,
    ]
    nodes = [Node(str(number), "page", chance.choice(titles), "1") for number in range(600)]
    children = {}
    for number, node in enumerate(nodes[40:], 40):
        children.setdefault(str(chance.choice([0, number - 1, number - 1, number // 2])), []).append(node)
    trees = [
        SpaceTree(Space("1", "ENG", "", homepage_id="0"), nodes[:20], nodes[20:30]),
        SpaceTree(Space("2", "~eng", "", homepage_id="30"), nodes[30:40], []),
    ]
    found = list(layout.paths(trees, children, Snapshot()).values())
    urls = [fold(path.removesuffix(".md").removesuffix("/index")) for path in (*found, layout.index)]
    assert len(set(urls)) == len(nodes) + 1 and max(map(len, found)) <= 200
    parts = {part for path in found for part in path.split("/")}
    assert all(len(part.encode()) <= 255 and not is_device_name(part.removesuffix(".md")) for part in parts)
    assert not any("eng/attachments/" in path[:21] for path in found)
    posts = sum(path.startswith(f"{layout.root}eng/blog/") for path in found)
    assert profile in ("flat", "azure-wiki") or posts >= 10
