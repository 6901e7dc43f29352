"""The demo and some hostile pages, as each generator builds them and as a browser shows them."""

import asyncio
import json
import re
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from playwright.async_api import expect

from tests.scenarios.harness import Exporter
from tests.simulator import Simulator
from tests.sites.browser import CHROMIUM, browsing
from tests.sites.checks import missing_words, page_paths, words_by_page
from tests.sites.generators import PROFILE_OF, Html, build, built_file, detach
from tests.sites.showcase import CODE, COMPUTED, MARK, SCRIPT, TITLE, showcase

in_a_browser = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
SIDEBARS = {"mkdocs": "#page-tree", "docusaurus": "nav.menu"}
# Each is built once, in one process.
STAGES = [
    pytest.param((generator, stage), id=(name := f"{generator}-{stage}"), marks=pytest.mark.xdist_group(name))
    for generator in PROFILE_OF
    for stage in ("exported", "detached")
]


def edit_by_hand(root, generator):
    """As the guide says: one page is added, one is edited, and one is removed."""
    (root / "docs/track/gallery/by-hand.md").write_text("# By hand\n\nSee [the gallery](index.md).\n")
    if generator == "docusaurus":
        (root / "docs/track/new").mkdir()
        (root / "docs/track/new/index.md").write_text("---\nsidebar_position: 2\n---\n\n# Second\n")
    with (root / "docs/track/release-checklist.md").open("a") as page:
        page.write("\nEdited by hand.\n")
    (root / "docs/track/gallery/obsolete.md").unlink()
    for page in root.glob("docs/**/*.md"):
        page.write_bytes(re.sub(rb"(?m)^.*obsolete\.md.*\n", b"", page.read_bytes()))
    if generator != "docusaurus":
        settings = (root / "mkdocs.yml").read_text().replace("Obsolete", "By hand")
        (root / "mkdocs.yml").write_text(settings.replace("obsolete.md", "by-hand.md"))


@pytest.fixture(scope="module", params=STAGES)
def built(request, tmp_path_factory):
    (generator, stage), wiki = request.param, showcase()
    obsolete = wiki.add_page("Obsolete", parent=wiki.find("Gallery"))
    plain, root = tmp_path_factory.mktemp("plain"), tmp_path_factory.mktemp(generator)

    async def export():
        options = {"body_format": "storage", "exclude_restricted": False}
        output = {"names": "titles", "redirects": True}
        async with Simulator(wiki, "cloud") as site:
            await Exporter(site, plain)(**options)
            assert (
                await Exporter(site, root)(profile=PROFILE_OF[generator], output=output, **options)
            ).complete

    asyncio.run(export())
    paths = page_paths(root)
    if stage == "detached":
        detach(root)
        edit_by_hand(root, generator)
        del paths[obsolete.id]
    site = build(root, generator)

    def file(title):
        return built_file(site, paths[wiki.find(title).id])

    def address(title):
        return quote(f"/{file(title).parent.relative_to(site).as_posix()}/")

    return SimpleNamespace(**locals())


def test_every_page_has_all_its_words(built):
    words = {key: found - {"Obsolete"} for key, found in words_by_page(built.plain).items()}
    assert missing_words(built.site, built.paths, words) == {}
    lines = Html(built.file(TITLE).read_text()).text
    assert all(line in lines for line in CODE.splitlines())


def test_a_detached_page_shows_its_edit(built):
    is_edited = "Edited by hand." in built.file("Release checklist").read_text()
    assert is_edited == (built.stage == "detached")


def test_no_hostile_text_became_code(built):
    for path in built.site.rglob("*.html"):
        html = Html(path.read_text())
        assert COMPUTED not in html.text and not any(MARK in script for script in html.scripts), path
        assert ("img", "x") not in [(tag, attributes.get("src")) for tag, attributes in html.tags], path
    files = [path for path in built.site.rglob("*") if path.is_file() and path.stat().st_size < 500]
    endings = sorted(path.suffix for path in files if SCRIPT.encode() in path.read_bytes())
    assert endings == [".json", ".png", *[".txt"] * 6]
    assert not list(built.site.rglob("metadata*.json"))


def test_a_page_shows_its_editor_its_labels_and_its_restriction(built):
    html = Html(built.file("Event format").read_text())
    shows_editor = "by Platform Architect" in html.text and "2023" in html.text
    assert shows_editor == (built.stage == "exported")
    assert {"design", "api"} <= {text.strip() for text in html.texts}
    assert not any("md-status" in (attributes.get("class") or "") for _, attributes in html.tags)
    assert "Restricted:" in Html(built.file("notes!").read_text()).text and "Restricted:" not in html.text


@in_a_browser
async def test_the_front_page_is_the_home_page_and_old_addresses_redirect(built):
    addresses = json.loads((built.root / "redirects.json").read_bytes())
    path = built.paths[built.wiki.find("Architecture").id]
    old = [address for address, new in addresses.items() if new == path and "?" not in address]
    async with browsing(built.site) as (tab, outside):
        for address, title in {"/": "Parcel Tracking Handbook", **dict.fromkeys(old, "Architecture")}.items():
            await tab.goto(address, wait_until="commit")
            await expect(tab.locator("h1")).to_have_text(title)
    assert len(old) == 4 and outside == []


@in_a_browser
async def test_the_sidebar_has_confluences_order(built):
    async with browsing(built.site) as (tab, _):
        await tab.goto(built.address("README"))
        links = tab.locator(SIDEBARS.get(built.generator, ".md-nav--primary")).locator("a[href]:visible")
        titles = [text.strip() for text in await links.all_inner_texts()]
    expected = ["Parcel Tracking Handbook", "Architecture", "Release checklist", "Gallery"]
    expected += [
        "8.10 Later",
        "8.2 Sooner",
        "README",
        "Notes",
        "Obsolete" if built.stage == "exported" else "By hand",
        TITLE,
    ]
    if (built.generator, built.stage) == ("docusaurus", "detached"):
        expected.insert(1, "Second")
    assert [title for title in titles if title in (*expected, "Overview")] == expected


@in_a_browser
@pytest.mark.parametrize("width", [1360, 390])
async def test_diagrams_formulas_and_images_are_drawn(built, width):
    async with browsing(built.site, width) as (tab, outside):
        await tab.goto(built.address("Gallery"))
        await expect(tab.locator("svg", has_text="Depot")).to_be_visible(timeout=30_000)
        await expect(tab.locator(".katex")).to_have_count(2)
        await expect(tab.locator("table", has_text="Owner").locator("thead")).to_be_hidden()
        for name, pixels in (("chart.png", 200), ("box.svg", 90)):
            await (image := tab.get_by_alt_text(name)).scroll_into_view_if_needed()
            await image.evaluate("image => image.decode()")
            assert (await image.bounding_box())["width"] == pixels
        assert await tab.evaluate("document.documentElement.scrollWidth") <= width
        if built.generator == "docusaurus":
            await tab.get_by_role("tab", name="Windows").click()
            await expect(tab.get_by_text("Run the installer.")).to_be_visible()
    hosts = {re.match(r"https://([^/]+)", address)[1] for address in outside}
    assert hosts == (set() if built.generator == "docusaurus" else {"cdn.jsdelivr.net"})


@in_a_browser
async def test_search_finds_a_page_and_nothing_hostile_runs(built):
    async with browsing(built.site) as (tab, _):
        await tab.goto(built.address(TITLE), wait_until="networkidle")
        await expect(tab.locator("h1")).to_have_text(TITLE)
        await tab.keyboard.press({"mkdocs": "s", "material": "s"}.get(built.generator, "Control+k"))
        for query in ("rollback", MARK):
            await tab.wait_for_timeout(1500)
            await tab.keyboard.press("Control+a")
            await tab.keyboard.type(query, delay=100)
            found = tab.locator("mark", has_text=query).or_(tab.locator("#mkdocs-search-results article"))
            await expect(found.first).to_be_attached(timeout=30_000)
        assert await tab.evaluate(f"window.{MARK}") is None
