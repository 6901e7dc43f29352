"""Macros and lists that only a whole export can answer, and what makes their pages stale."""

import re

import pytest

from crawler import export_space
from crawler.errors import SettingsError
from tests.scenarios.harness import both_flavours, in_memory, settings_for
from tests.simulator import bodies


def body(export, page):
    return export.text(page).partition(f"# {page.title}\n")[2].strip()


def listed(export, page):
    return re.findall(r"- \[([^]]+)\]", body(export, page))


@pytest.fixture(autouse=True)
def space(wiki):
    return wiki.add_space("ENG")


@both_flavours
async def test_the_latest_pages_and_posts_follow_the_site(wiki, export):
    recent = wiki.add_page("Recent", bodies.macro("recently-updated", max="2", types="-news"))
    news = wiki.add_page("News", bodies.macro("blog-posts", labels="-draft"))
    first, second = wiki.add_page("First"), wiki.add_page("Second")
    for title, labels in (("Old post", []), ("New post", []), ("Unready", ["draft"])):
        wiki.add_blogpost(title, labels=labels)
    await export()
    assert listed(export, recent) == ["Second", "First"]
    assert listed(export, news) == ["New post", "Old post"]
    assert export.linked_files(recent) == [export.path(second), export.path(first)]
    wiki.edit(first, "Again.")
    assert {change.id for change in (await export()).changes} == {first.id, recent.id}
    assert listed(export, recent) == ["First", "Second"]
    await export.assert_settled()


async def test_labels_and_authors_follow_the_site(wiki, export):
    ada, bob = wiki.add_user("Ada"), wiki.add_user("Bob")
    macros = [bodies.macro("listlabels"), bodies.macro("contributors", scope="children")]
    team = wiki.add_page("Team", macros, author=ada)
    child = wiki.add_page("Child", parent=team, author=ada, labels=["howto"])
    await export()
    assert body(export, team).startswith("- howto\n  - [Child](")
    wiki.edit(child, "Mine now.", author=bob)
    await export()
    assert "\n@Ada, @Bob " in body(export, team)
    await export.assert_as_fresh()


@in_memory
async def test_children_show_excerpts_but_not_those_of_restricted_pages(wiki, export):
    parent = wiki.add_page("Parent", bodies.children(excerptType="simple"))
    wiki.add_page("Open", bodies.macro("excerpt", "For all."), parent=parent)
    wiki.restrict(wiki.add_page("Closed", bodies.macro("excerpt", "For few."), parent=parent))
    await export()
    assert "): For all." in body(export, parent)
    assert "For few" not in body(export, parent)
    assert "some excerpts are not in this export" in body(export, parent)


@in_memory
async def test_a_page_with_no_children_shows_nothing_until_it_has_one(wiki, export):
    leaf = wiki.add_page("Leaf", bodies.children())
    await export()
    assert body(export, leaf) == ""
    wiki.add_page("Child", parent=leaf)
    await export()
    assert listed(export, leaf) == ["Child"]


@in_memory
async def test_children_that_are_not_exported_leave_a_note(wiki, site, export):
    parent = wiki.add_page("Parent", bodies.children())
    wiki.add_page("Child", parent=parent)
    await export(confluence={"space": []}, seeds=[site.page_url(parent)])
    assert body(export, parent) == "*(children macro: no child pages in this export)*"


@in_memory
async def test_a_page_can_include_its_own_excerpt(wiki, export):
    twice = [
        bodies.macro("multiexcerpt", "Once.", MultiExcerptName="a"),
        bodies.macro("multiexcerpt-include", MultiExcerptName="a"),
    ]
    page = wiki.add_page("Page", twice)
    await export()
    assert body(export, page) == "Once.\n\nOnce."
    await export.assert_settled()


@pytest.mark.parametrize("flavour", ["datacenter"])
async def test_a_squeezed_fragment_leads_to_the_heading_of_another_page(wiki, export):
    wiki.add_page("Set up", bodies.heading("First steps"))
    linker = wiki.add_page("Linker", bodies.url("{site}/display/ENG/Set+up#Setup-Firststeps", "go"))
    await export()
    assert body(export, linker).endswith(".md#first-steps)")
    await export.assert_settled()


@in_memory
async def test_a_file_that_the_body_never_shows_is_listed(wiki, export):
    page = wiki.add_page("Page")
    wiki.edit(page, bodies.image(wiki.attach(page, "shown.png")))
    wiki.attach(page, "notes.txt")
    await export()
    assert listed(export, page) == ["notes.txt"]
    assert all(path.is_file() for path in export.linked_files(page))
    await export.assert_settled()


@in_memory
async def test_the_settings_for_macros_and_jira_render_pages_again(wiki, site, export):
    page = wiki.add_page(
        "Page", [bodies.macro("team-tip", "Hi."), bodies.macro("jira", key="A-1", server="Ours")]
    )
    await export()
    assert body(export, page) == "Hi.\n\nA-1"
    settings = settings_for(site, confluence={"jira_url": "https://jira.example"})
    await export_space(None, export.root, settings=settings)
    assert body(export, page) == "Hi.\n\n[A-1](https://jira.example/browse/A-1)"
    settings.markdown.macros = "team-tip=tip"
    await export_space(None, export.root, settings=settings)
    assert body(export, page).startswith("> [!TIP]\n> Hi.")
    settings.markdown.macros = "team-tip=tipp"
    with pytest.raises(SettingsError, match="Did you mean 'tip'"):
        await export_space(None, export.root, settings=settings)
