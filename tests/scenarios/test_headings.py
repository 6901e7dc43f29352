"""What an export makes of headings and page properties: checked links, sections and front matter."""

import pytest

from crawler import fetch_page
from tests.scenarios.harness import both_flavours, in_memory, settings_for
from tests.scenarios.whole_site.conftest import SiteExporter
from tests.simulator import bodies


@pytest.fixture(autouse=True)
def space(wiki):
    return wiki.add_space("ENG")


def link_to(page, anchor):
    return bodies.url(f"{{site}}/pages/viewpage.action?pageId={page.id}#{anchor}", "there")


def fragment_in(export, page):
    return export.text(page).rpartition(".md")[2].partition(")")[0]


@in_memory
async def test_a_link_follows_the_headings_of_its_target(wiki, export, flavour):
    linker = wiki.add_page("A linker")
    target = wiki.add_page("Beds", bodies.heading("Watering plan"))
    wiki.edit(linker, link_to(target, "Oldbeds-Wateringplan"))
    assert (await export()).unresolved_links == ()
    assert fragment_in(export, linker) == "#watering-plan"
    wiki.edit(target, [bodies.heading("Watering plan"), "More words."])
    assert [change.id for change in (await export()).changes] == [target.id]
    wiki.edit(target, bodies.heading("Weeding"))
    assert len((await export()).unresolved_links) == 1
    assert fragment_in(export, linker) == ""
    await export.assert_as_fresh()
    await export.assert_settled()


async def test_a_link_that_is_spelt_as_its_heading_costs_no_request(wiki, export):
    linker = wiki.add_page("A linker", "No link yet.")
    target = wiki.add_page("Beds", bodies.heading("Watering plan"))
    without = (await export()).requests
    wiki.edit(linker, link_to(target, "Watering-plan"))
    export.root = export.root.with_name("another")
    assert (await export()).requests == without
    assert fragment_in(export, linker) == "#watering-plan"


@in_memory
async def test_a_link_follows_the_headings_of_another_space(wiki, site, tmp_path, flavour):
    export = SiteExporter(site, tmp_path / "site")
    target = wiki.add_page("Beds", bodies.heading("Watering plan"), space=wiki.add_space("OPS"))
    linker = wiki.add_page("Linker", link_to(target, "Wateringplan"), space=wiki.space("ENG"))
    assert (await export()).unresolved_links == ()
    assert fragment_in(export, linker) == "#watering-plan"
    wiki.edit(target, bodies.heading("Weeding"))
    assert len((await export()).unresolved_links) == 1
    assert fragment_in(export, linker) == ""
    wiki.edit(target, bodies.heading("Watering, plan"))
    await export("OPS")
    assert fragment_in(export, linker) == "#watering-plan"
    await export.assert_as_fresh()
    await export.assert_settled()


async def test_a_synced_block_follows_its_source_and_its_restriction(wiki, export):
    def holding(words):
        text = {"type": "paragraph", "content": [{"type": "text", "text": words}]}
        return bodies.part({"type": "bodiedSyncBlock", "attrs": {"resourceId": "b"}, "content": [text]}, "")

    source = wiki.add_page("Source", holding("First words."))
    attrs = {"resourceId": f"confluence-page/{source.id}/b"}
    copy = wiki.add_page("Copy", bodies.part({"type": "syncBlock", "attrs": attrs}, ""))
    await export.prepare()
    wiki.edit(source, holding("Later words."))
    await export()
    assert "Later words." in export.text(copy)
    wiki.restrict(source)
    await export(mode="full")
    assert "words" not in export.text(copy)


async def test_properties_are_in_the_front_matter_and_on_the_page(wiki, export, site):
    details = bodies.macro(
        "details", bodies.table(["Owner: team", "Steps"], ["yes", bodies.bullets("a", "b")])
    )
    page = wiki.add_page("Service", details)
    includer = wiki.add_page("Includer", bodies.include(page))
    await export()
    expected = {"Owner: team": "yes", "Steps": "a\nb"}
    assert export.front_matter(page)["properties"] == expected
    assert "properties" not in export.front_matter(includer)
    assert (await fetch_page(page.id, settings=settings_for(site))).properties == expected


@both_flavours
async def test_sections_split_the_body_at_its_headings(wiki, site, flavour):
    folded = bodies.panel("info", bodies.heading("Why?"), "Inside.")
    blocks = ["Intro.", bodies.heading("Set up", 1), bodies.code("# no heading"), folded]
    blocks += [bodies.heading("Why?", 3), bodies.heading("Café", 2), "End."]
    page = await fetch_page(wiki.add_page("1 Guide", blocks).id, settings=settings_for(site))
    start = "#" if flavour == "cloud" else "#id-1Guide-"
    anchors = ["Set-up" if flavour == "cloud" else "Setup", "Why?.1", "Caf%C3%A9"]
    assert [each.url for each in page.sections] == [page.url, *(page.url + start + each for each in anchors)]
    assert [each.headings for each in page.sections] == [
        (),
        ("Set up",),
        ("Set up", "Why?"),
        ("Set up", "Café"),
    ]
    assert "\n".join(each.markdown for each in page.sections) == page.markdown
    assert page.sections[-1].markdown == "## Café\n\nEnd.\n"
