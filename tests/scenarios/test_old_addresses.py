"""Links to the site, and `redirects.json`."""

import json
from urllib.parse import urlsplit

from crawler import fetch_page
from crawler.api import forget
from crawler.result import PageNote
from tests.scenarios.harness import Exporter, both_flavours, in_memory, settings_for
from tests.simulator import Simulator, bodies, faults
from tests.simulator.links import download_link, tiny_link, web_link


def redirects(export):
    return json.loads((export.root / "redirects.json").read_bytes())


@both_flavours
async def test_every_form_of_an_address_is_mapped_to_its_file(wiki, site, export):
    space = wiki.add_space("ENG", home="Home")
    archived = wiki.add_page("Set up: C++")
    wiki.archive(archived)
    page, post = wiki.add_page("Set up: C++"), wiki.add_blogpost("Launch day")
    file = wiki.attach(page, "a b.png")
    await export(profile="mkdocs", output={"redirects": True}, archived=True)
    found, base = redirects(export), urlsplit(site.url).path
    for item in (page, post):
        addresses = [web_link(item), web_link(item, cloud=False), tiny_link(item)]
        assert {found[base + address] for address in addresses} == {export.pages[item.id]["local_path"]}
    for address in ("/display/ENG/Set+up%3A+C%2B%2B", f"/spaces/ENG/pages/{page.id}"):
        assert found[base + address] == export.pages[page.id]["local_path"]
    assert found[f"{base}/display/ENG"] == export.pages[space.home_id]["local_path"]
    assert found[base + download_link(file).partition("?")[0]] == f"docs/attachments/{page.id}_a_b.png"


async def test_a_site_at_the_top_of_its_host_has_every_address(wiki, tmp_path):
    page = wiki.add_page("Set up")
    wiki.attach(page, "a.png")
    export = Exporter(None, tmp_path)
    async with Simulator(wiki, "datacenter", context_path="") as export.site:
        await export(output={"redirects": True})
    found = redirects(export)
    assert found[f"/pages/viewpage.action?pageId={page.id}"] == f"set-up_{page.id}.md"
    assert found[f"/download/attachments/{page.id}/a.png"] == f"attachments/{page.id}_a.png"
    assert all(address.startswith("/") for address in found)


@in_memory
async def test_the_map_follows_the_site_until_it_is_turned_off(wiki, export):
    kept, gone = wiki.add_page("Kept"), wiki.add_page("Gone")
    await export()
    assert "redirects.json" not in export.files
    assert (await export(output={"redirects": True})).counts.pages_written == 0
    wiki.rename(kept, "Renamed")
    wiki.delete(gone)
    await export()
    assert set(redirects(export).values()) == {f"renamed_{kept.id}.md"}
    await export.assert_settled()
    await export(output={"redirects": False})
    await export.assert_as_fresh()


@in_memory
async def test_a_file_is_local_by_its_pages_title(wiki, site, export):
    holder = wiki.add_page("C++ notes")
    wiki.attach(holder, "a b.png")
    paths = ["embedded-page/ENG/C++%20notes/a%20b.png?api=v2", f"{holder.id}/a+b.png"]
    page = wiki.add_page("Links", [bodies.url(f"{site.url}/download/attachments/{p}", "x") for p in paths])
    result = await export()
    assert export.linked_files(page) == [export.root / f"attachments/{holder.id}_a_b.png"] * 2
    assert result.site_links == ()


@in_memory
async def test_a_files_address_does_not_show_the_title_of_a_withheld_page(wiki, site, export):
    secret = wiki.add_page("Layoffs")
    wiki.attach(secret, "list.pdf")
    wiki.restrict(secret)
    wiki.add_page(
        "Links", bodies.url(f"{site.url}/download/attachments/embedded-page/ENG/Layoffs/list.pdf", "x")
    )
    await export(exclude_restricted=True, output={"redirects": True})
    assert export.mentions("Layoffs") == []


@in_memory
async def test_a_heading_of_another_page_in_data_centers_form(wiki, site, export):
    target = wiki.add_page("Set up", bodies.heading("First steps"))
    page = wiki.add_page("Links", bodies.url(f"{site.url}/display/ENG/Set+up#Setup-Firststeps", "x"))
    await export()
    assert f"[x](set-up_{target.id}.md#first-steps)" in export.text(page)


@in_memory
async def test_an_alias_makes_links_local_and_only_their_pages_are_written_again(wiki, export):
    target, old = wiki.add_page("Target"), "https://old.example/confluence"
    page = wiki.add_page(
        "Links", [bodies.url(f"{old}/{path}", "x") for path in ("display/ENG/Target", "people/me")]
    )
    assert (await export()).site_links == ()
    aliases = {"aliases": [old]}
    result = await export(confluence=aliases)
    assert export.linked_files(page) == [export.path(target)] and result.counts.pages_written == 1
    assert result.site_links == (PageNote(page.id, "Links", f"{old}/people/me"),)
    await export.assert_settled(confluence=aliases)


async def test_a_link_crawl_follows_an_alias(wiki, site, export):
    target = wiki.add_page("Target")
    seed = wiki.add_page("Seed", bodies.url(f"https://old.example{tiny_link(target)}", "x"))
    confluence = {"space": [], "aliases": ["https://old.example"]}
    await export(seeds=[site.page_url(seed)], max_depth=1, confluence=confluence)
    assert export.linked_files(seed) == [export.path(target)]


async def test_a_page_can_be_named_under_an_alias(wiki, site, export):
    top, _ = wiki.add_page("Top"), wiki.add_page("Other")
    wiki.add_page("Below", parent=top)
    old, confluence = "https://old.example/docs/display/ENG", {"aliases": ["https://old.example/docs"]}
    await export(f"{old}/Top", confluence=confluence, exclude_pages=[f"{old}/Below"])
    assert list(export.pages) == [top.id]
    settings = settings_for(site, confluence=confluence, output={"dir": export.root})
    assert (await fetch_page(f"{old}/Top", settings=settings)).id == top.id
    await forget(f"{old}/Top", settings=settings)
    assert not export.pages


@both_flavours
async def test_the_sites_own_base_is_an_alias(wiki, site, export):
    def under_another_name(_, reply):
        if "_links" in reply:
            reply["_links"]["base"] = "https://wiki.example/docs"

    target = wiki.add_page("Target")
    page = wiki.add_page("Links", bodies.url(f"https://wiki.example/docs{tiny_link(target)}", "x"))
    site.inject(faults.rewrite(under_another_name))
    await export()
    assert export.linked_files(page) == [export.path(target)]
    await export.assert_settled()


@in_memory
async def test_the_report_lists_every_link_that_still_leads_to_the_site(wiki, site, export):
    linked = f"{site.url}/display/OPS/Plan+(old)?a=1&b=2"
    page = wiki.add_page("Links", [bodies.url(linked, "plan"), bodies.url("https://example.com/x", "other")])
    video = wiki.attach(page, "talk.mp4")
    wiki.comment(page, bodies.paragraph(f"See {site.url}/people/a_b, or ", bodies.file_link(video)))
    expected = [linked, f"{site.url}/people/a_b", f"{site.url}/download/attachments/{page.id}/talk.mp4"]
    for _ in range(2):
        result = await export(attachments={"exclude_types": ["mp4"]})
        assert result.site_links == tuple(PageNote(page.id, "Links", url) for url in expected)


async def test_addresses_without_an_origin_or_with_brackets(wiki, site, export):
    target, remote = wiki.add_page("Target"), f"{site.url}/display/OPS/[Draft]+Plan"
    hrefs = ["/display/ENG/Target", "/wiki/display/ENG/Target?from=https://a.example#comment-12345", remote]
    links = "".join(f'<p><a href="{href}">x</a></p>' for href in hrefs)
    page = wiki.add_page("Links", bodies.raw(storage=links))
    result = await export(body_format="storage")
    assert export.text(page).count(f"[x](target_{target.id}.md)") == 2
    assert [link.note for link in result.site_links] == [remote]
