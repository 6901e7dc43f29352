"""One page on demand."""

import os

import pytest

from crawler import CrawlerError, fetch_page
from crawler.errors import RequestError, SettingsError
from tests.scenarios.harness import both_flavours, handbook, settings_for
from tests.simulator import Group, bodies, faults

BOARD = Group("board")


@pytest.fixture
def fetch(site, follow):
    async def fetch(target, **options):
        site.clear_log()
        page = await fetch_page(getattr(target, "id", target), settings_for(site, **options))
        assert all("title" in call.query for call in site.calls("listing"))
        return page

    return fetch


@both_flavours
async def test_it_is_the_page_that_a_stream_yields(wiki, site, follow, fetch):
    handbook(wiki)
    wiki.restrict(wiki.find("Guide"), [BOARD])
    follow.state = None
    streamed = await follow()
    for page in map(wiki.find, ("Guide", "Includer", "Launch")):
        assert await fetch(page) == streamed[page.id]
    assert os.listdir() == []
    with pytest.raises(CrawlerError, match="stream_pages"):
        (await fetch(wiki.find("Guide"))).attachments[0].chunks()


@pytest.mark.parametrize("depth", [0, 1, 9])
@both_flavours
async def test_a_simple_page_takes_twelve_requests_and_one_for_each_ancestor(wiki, site, fetch, depth):
    chain = [wiki.content[wiki.add_space(home="Home").home_id]]
    for level in range(depth):
        add = wiki.add_folder if level == 3 and site.cloud else wiki.add_page
        chain.append(add(f"Level {level}", parent=chain[-1]))
    wiki.restrict(chain[depth // 2], [BOARD])
    site.access.admin = False
    page = await fetch(chain[-1])
    assert site.count() <= 12 + depth
    assert page.ancestors == tuple(node.title for node in chain[:-1])
    assert len(page.readers.restrictions) == 1
    assert site.count("search") == 0


@both_flavours
async def test_every_kind_of_address_finds_it(wiki, site, fetch):
    home = wiki.content[wiki.add_space(home="Set up & go").home_id]
    for url in (site.page_url(home), f"{site.url}/display/ENG/Set+up+%26+go", f"{site.url}/display/ENG"):
        assert (await fetch(url)).id == home.id
    assert (await fetch(int(home.id))).id == home.id


async def test_includes_are_fetched_unless_they_would_reach_more_readers(wiki, fetch):
    deep = wiki.add_page("Deep", "Deep words.")
    shared = wiki.add_page("Shared", ["Shared words.", bodies.include(deep)])
    closed = wiki.add_page("Closed")
    wiki.restrict(closed, [BOARD])
    secret = wiki.add_page("Secret", "Secret words.", parent=closed)
    foreign = wiki.add_page("Foreign", "Foreign words.", space=wiki.add_space("OPS"))
    body = [bodies.include(page) for page in (shared, secret, foreign)]

    def shown(page):
        return [word for word in ("Deep", "Shared", "Secret", "Foreign") if f"{word} words" in page.markdown]

    assert shown(await fetch(wiki.add_page("Open", body))) == ["Deep", "Shared"]
    assert shown(await fetch(wiki.add_page("Inside", body, parent=closed))) == ["Deep", "Shared", "Secret"]


@pytest.mark.parametrize(
    ("flavour", "place"), [("cloud", "body"), ("datacenter", "comment"), ("datacenter", "include")]
)
async def test_a_link_without_words_is_titled_as_in_a_stream(wiki, site, fetch, place):
    wiki.restrict(vault := wiki.add_page("Vault"), [BOARD])
    closed, other, worded = wiki.add_page("Merger", parent=vault), wiki.add_page("Open"), wiki.add_page("Far")
    links = [bodies.card(closed), bodies.card(other), bodies.link(worded, "some words")]
    body = {"body": links, "comment": "Text.", "include": bodies.include(wiki.add_page("Lender", links))}
    host = wiki.add_page("Host", body[place])
    wiki.comment(host, links if place == "comment" else "No link.")
    page = await fetch(host)
    assert not any(worded.id in call.target or "Far" in call.target for call in site.log)
    text = page.markdown + page.comments[0].markdown
    assert (text.count("Restricted page"), "Merger" in text, "[Open]" in text) == (1, False, True)


@both_flavours
async def test_an_included_page_that_moves_below_a_lock_lends_no_new_text(wiki, site, fetch):
    wiki.restrict(vault := wiki.add_page("Vault"), [BOARD])
    lender = wiki.add_page("Lender")
    host = wiki.add_page("Host", bodies.include(lender))

    async def change_after(call, answer):
        reply = answer()
        wiki.move(lender, vault)
        wiki.edit(lender, "Secret")
        return reply

    site.inject(change_after, "listing", times=1)
    assert "Secret" not in (await fetch(host)).markdown


async def test_a_list_of_other_pages_is_a_note_and_not_an_empty_list(wiki, fetch):
    for macro in (bodies.children(), bodies.macro("contentbylabel", labels="a"), bodies.macro("pagetree")):
        parent = wiki.add_page(f"Parent {len(wiki.content)}", macro)
        wiki.add_page(f"Child {len(wiki.content)}", parent=parent, labels=["a"])
        markdown = (await fetch(parent)).markdown
        assert "macro" in markdown and "no child" not in markdown and "no page" not in markdown


@both_flavours
async def test_what_names_no_page_is_a_settings_error(wiki, site, fetch):
    gone = wiki.add_page("Gone")
    wiki.trash(gone)
    for target in (gone.id, "9" * 30, "ENG", "", None, f"{site.url}/display/ENG/Absent"):
        with pytest.raises(SettingsError):
            await fetch(target)


async def test_a_missing_part_is_named_and_a_missing_body_is_an_error(wiki, site, fetch):
    page = wiki.add_page("Page")
    site.inject(faults.status(500), "comments")
    site.break_body(page, "adf")
    fetched = await fetch(page)
    assert (fetched.markdown, fetched.incomplete) == ("Text of Page.\n", ("comments",))
    site.break_body(page)
    with pytest.raises(RequestError, match="500"):
        await fetch(page)


async def test_a_page_that_a_setting_leaves_out_is_not_returned(wiki, fetch):
    page = wiki.add_page("Page")
    wiki.restrict(page)
    with pytest.raises(SettingsError, match="EXCLUDE_RESTRICTED"):
        await fetch(page, exclude_restricted=True)
