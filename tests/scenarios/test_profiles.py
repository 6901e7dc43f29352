import asyncio

import pytest

from crawler.events import PageDone
from tests.scenarios.harness import handbook, in_memory
from tests.simulator import bodies

pytestmark = in_memory


async def test_an_export_moves_from_profile_to_profile_without_a_download(wiki, site, export):
    handbook(wiki)
    await export()
    for profile in ("tree", "mkdocs", "obsidian", "flat"):
        await export(profile=profile)
        assert site.count("download") == 0
        assert all(path.is_file() for page in wiki.pages() for path in export.linked_files(page))
        assert all(any(path.iterdir()) for path in export.root.glob("[!.]*/**/"))
        await export.assert_as_fresh(profile=profile)
        await export.assert_settled(profile=profile)


@pytest.mark.parametrize("profile", ["tree", "mkdocs", "obsidian"])
async def test_a_folder_keeps_its_profile_until_another_is_given(wiki, export, profile):
    home = wiki.add_page("Home")
    await export(profile=profile)
    await export.assert_settled()
    wiki.attach(wiki.add_page("New", parent=home), "plan.txt")
    await export()
    await export.assert_as_fresh(profile=profile)
    await export(profile="flat")
    await export.assert_as_fresh()


async def test_a_first_run_that_was_cancelled_leaves_its_profile(wiki, export):
    handbook(wiki)
    task = asyncio.create_task(export(profile="obsidian"))
    export.on_event = lambda event: isinstance(event, PageDone) and task.cancel()
    await asyncio.wait([task])
    export.on_event = None
    await export()
    await export.assert_as_fresh(profile="obsidian")


async def test_a_parent_is_its_folders_index_file(wiki, export):
    home = handbook(wiki)
    guide, includer, post = map(wiki.find, ("Guide", "Includer", "Launch"))
    await export(profile="tree")
    assert [export.pages[page.id]["local_path"] for page in (guide, includer, post)] == [
        f"eng/home_{home.id}/guide_{guide.id}/index.md",
        f"eng/home_{home.id}/guide_{guide.id}/includer_{includer.id}.md",
        f"eng/blog/launch_{post.id}.md",
    ]


@pytest.mark.parametrize("profile", ["flat", "tree", "mkdocs", "obsidian"])
async def test_paths_stay_short_at_any_depth(wiki, export, profile):
    page = top = wiki.add_page("Top", space=wiki.add_space("CON"))
    for depth in range(40):
        page = wiki.add_page(
            f"{depth} " + "long title " * 22, bodies.link(top), parent=page, id=str(10**18 + depth)
        )
    wiki.attach(page, "n" * 250 + ".txt")
    await export(profile=profile)
    assert max(map(len, export.files)) <= 200 and not any("con/" in path for path in export.files)
    link, file = export.linked_files(page)
    assert link == export.path(top) and file.is_file()


async def test_a_vault_has_aliases_tags_and_folder_notes(wiki, export):
    page = wiki.add_page("Q&A: [draft]", bodies.panel("info", "Mind this."), labels=["how.to", "2026"])
    wiki.add_page("Child", parent=page)
    await export(profile="obsidian")
    assert export.front_matter(page)["aliases"] == ["Q&A: [draft]"]
    assert export.front_matter(page)["tags"] == ["_2026", "how-to"]
    assert export.path(page).stem == export.path(page).parent.name
    assert "> [!" in export.text(page)
