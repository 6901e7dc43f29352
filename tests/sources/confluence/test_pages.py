"""Spaces, listings, the tree and bodies."""

import pytest

from crawler.errors import RequestError, SettingsError
from tests.simulator import Caps, Wiki, bodies, faults
from tests.sources.confluence.helpers import listing, serving


@pytest.fixture
def wiki():
    wiki = Wiki()
    home = wiki.add_page("Home")
    for number in range(10):
        wiki.add_page(f"Page {number}", parent=home)
    wiki.add_blogpost("News")
    wiki.archive(wiki.add_page("Archived"))
    wiki.trash(wiki.add_page("Trashed"))
    wiki.add_page("Elsewhere", space=wiki.add_space("OPS", "Operations", alias="RUN"))
    return wiki


def ids(items):
    return sorted(item.id for item in items)


def current(wiki):
    return ids(page for page in wiki.pages() if page.space is wiki.spaces[0])


async def test_a_space_is_found_by_key_in_any_case_and_by_id(wiki, flavour):
    wiki.add_space("~me@example.com")
    async with serving(wiki, flavour) as (_, client, _):
        space = await client.space("ops")
        assert (space.key, space.name) == ("OPS", "Operations")
        assert await client.space_by_id(space.id) == space
        assert (await client.space("~me@example.com")).id == wiki.spaces[2].id
        with pytest.raises(SettingsError, match=r"no space with the key 'operations'.*has the key 'OPS'"):
            await client.space("operations")


async def test_a_renamed_space_is_found_by_its_alias(wiki):
    async with serving(wiki) as (_, client, _):
        space = await client.space("RUN")
    assert (space.key, space.alias) == ("OPS", "RUN")


async def test_the_listing_holds_what_was_asked_for(wiki, flavour):
    async with serving(wiki, flavour, caps=Caps.of(4)) as (_, client, nodes):
        assert ids(await listing(client, wiki)) == current(wiki)
        assert len(await listing(client, wiki, blogposts=False)) == 11
    assert (nodes["Archived"].status, nodes["News"].kind, len(nodes)) == ("archived", "blogpost", 13)
    assert (nodes["Home"].parent_id, nodes["Page 3"].parent_id) == (None, nodes["Home"].id)


@pytest.mark.parametrize(
    "quirks",
    [
        "next_cursor_only",
        "endless_next",
        "no_scan",
        "no_scan silent_caps wrong_start",
        "no_scan endless_next",
    ],
)
async def test_data_center_paging_survives_its_faults(wiki, quirks):
    for number in range(9):
        wiki.attach(wiki.find("Home"), f"{number}.txt")
    async with serving(wiki, "datacenter", caps=Caps.of(4)) as (site, client, nodes):
        for quirk in quirks.split():
            setattr(site.quirks, quirk, True)
        assert ids(await listing(client, wiki)) == current(wiki)
        assert len(await client.attachments(nodes["Home"])) == 9
    assert site.count("search") == 0


@pytest.mark.parametrize(
    ("fault", "problem"), [(faults.repeated_cursor(), "repeated"), (faults.foreign_next(), "another origin")]
)
async def test_a_listing_that_cannot_be_read_to_its_end_is_an_error(wiki, fault, problem):
    async with serving(wiki, caps=Caps.of(4)) as (site, client, _):
        site.inject(fault, "listing")
        with pytest.raises(RequestError, match=problem):
            await listing(client, wiki)
    assert site.log == site.calls()


async def test_a_node_is_the_same_however_it_is_fetched(wiki, flavour):
    async with serving(wiki, flavour, caps=Caps.of(4)) as (_, client, nodes):
        listed = list(nodes.values())
        fetched = await client.bodies(listed)
        by_id = await client.nodes([*ids(listed), wiki.find("Trashed").id, "999", "../user"])
    assert [fetched[node.id].node for node in listed] == listed
    assert set(by_id) == set(listed)
    assert "Text of Archived" in fetched[nodes["Archived"].id].body.text


async def test_a_page_that_went_since_the_listing_is_a_404(wiki, flavour):
    async with serving(wiki, flavour) as (_, client, nodes):
        wiki.trash(wiki.find("Page 1"))
        wiki.delete(wiki.find("Page 2"))
        wiki.move(wiki.find("Page 3"), space=wiki.spaces[1])
        answers = await client.bodies(list(nodes.values()))
    errors = {key: answer.status for key, answer in answers.items() if isinstance(answer, RequestError)}
    assert errors == {nodes[f"Page {number}"].id: 404 for number in (1, 2, 3)}


async def test_a_404_for_a_whole_batch_does_not_say_that_pages_are_gone(wiki):
    async with serving(wiki) as (site, client, nodes):
        site.inject(faults.status(404), "pages")
        answers = await client.bodies([nodes["Home"], nodes["Page 1"]])
    assert [answer.status for answer in answers.values()] == [None, None]


async def test_one_bad_page_does_not_cost_its_batch(wiki, flavour):
    async with serving(wiki, flavour) as (site, client, nodes):
        site.break_body(wiki.find("Page 4"))
        answers = await client.bodies(list(nodes.values()))
    assert [key for key, answer in answers.items() if isinstance(answer, RequestError)] == [
        nodes["Page 4"].id
    ]
    assert len(answers) == 13
    assert site.count("pages", "page") <= 25


async def test_storage_stands_in_for_adf_that_fails_or_is_empty(wiki):
    blank = '{"type":"doc","content":[],"version":1}'
    wiki.add_page("No ADF", bodies.raw(adf="", storage="<p>Old</p>"))
    wiki.add_page("Empty ADF", bodies.raw(adf=blank, storage="<p>Old</p>"))
    wiki.add_page("Blank", bodies.raw(adf=blank, storage=""))
    async with serving(wiki) as (site, client, nodes):
        site.break_body(wiki.find("Page 4"), "adf")
        answers = await client.bodies(list(nodes.values()))
    stored = {answer.node.title for answer in answers.values() if answer.body.format == "storage"}
    assert stored == {"Page 4", "No ADF", "Empty ADF"}


@pytest.mark.parametrize("body_format", ["adf", "storage"])
async def test_an_empty_string_is_not_the_body_of_an_edited_live_doc(wiki, body_format):
    blank = '{"type":"doc","content":[],"version":1}'
    wiki.edit_live(wiki.add_page("Unsent", live=True), bodies.raw(adf="", storage=""))
    broken = wiki.add_page("Broken", bodies.raw(adf=blank, storage=""), live=True)
    wiki.add_page("Blank", bodies.raw(adf=blank, storage=""), live=True)
    wiki.add_page("Only storage", bodies.raw(adf="", storage="<p>Text</p>"), live=True)
    wiki.add_page("Not live", bodies.raw(adf="", storage=""))
    async with serving(wiki, crawl={"body_format": body_format}) as (site, client, nodes):
        site.break_body(broken, "adf")
        answers = await client.bodies(list(nodes.values()))
    errors = {title: answers[n.id] for title, n in nodes.items() if isinstance(answers[n.id], RequestError)}
    assert errors.keys() == {"Unsent", "Broken"}
    assert "without its body" in str(errors["Unsent"]) and errors["Unsent"].status != 404


@pytest.mark.parametrize("status", [403, 500])
async def test_a_failed_look_up_on_data_center_costs_only_its_page(wiki, status):
    async with serving(wiki, "datacenter") as (site, client, nodes):
        closed, *others = ids(nodes.values())
        site.inject(faults.status(status), when=lambda call: closed in call.target)
        errors = {}
        assert ids(await client.nodes([closed, *others, "999"], errors.__setitem__)) == others
        assert {key: error.status for key, error in errors.items()} == {closed: status}
        with pytest.raises(RequestError, match=f"look up the page {closed}: HTTP {status}"):
            await client.nodes([closed])


async def test_a_failed_look_up_on_cloud_is_not_an_absence(wiki):
    async with serving(wiki) as (site, client, nodes):
        site.inject(faults.status(500), when=lambda call: call.local_path == "/api/v2/pages")
        errors = {}
        assert await client.nodes(ids([nodes["Home"], nodes["News"]]), errors.__setitem__) == [nodes["News"]]
    assert list(errors) == [nodes["Home"].id]


async def test_the_body_format_is_a_setting(wiki):
    async with serving(wiki, crawl={"body_format": "storage"}) as (_, client, nodes):
        (answer,) = (await client.bodies([nodes["Home"]])).values()
    assert (answer.body.format, answer.body.text) == ("storage", "<p>Text of Home.</p>")


@pytest.mark.parametrize("search", ["sound", "lagging", "refused", "off"])
async def test_bodies_come_from_a_server_that_ignores_ids(wiki, search):
    async with serving(wiki, "datacenter", crawl={"survey": search != "off"}) as (site, client, _):
        site.release = 8
        site.search.refused = 403 if search == "refused" else None
        if search == "lagging":
            site.search.freeze(wiki)
        wiki.edit(wiki.find("Page 8"), "Edited.")
        wanted = (await listing(client, wiki, blogposts=False))[5:]
        answers = await client.bodies(wanted)
        assert site.count("page") == {"sound": 0, "lagging": 1}.get(search, len(wanted))
        assert set(await client.nodes(ids(wanted))) == set(wanted)
    assert [answers[node.id].node for node in wanted] == wanted
    assert site.count("search") == (search != "off")


async def test_bodies_come_in_batches_from_a_server_that_reads_only_one_id(wiki):
    def keep_first(call, reply):
        del reply["results"][1:]

    async with serving(wiki, "datacenter") as (site, client, nodes):
        site.inject(faults.rewrite(keep_first), "pages")
        wanted = [nodes[f"Page {number}"] for number in range(10)]
        assert [answer.node for answer in (await client.bodies(wanted)).values()] == wanted
    assert site.counts == {"pages": 1, "search": 1}


async def test_containers_are_found_below_the_depth_limit(wiki):
    parent = top = wiki.add_folder("Top", parent=wiki.find("Home"))
    for depth in range(23):
        parent = wiki.add_page(f"Depth {depth}", parent=parent)
    board = wiki.add_whiteboard("Board", parent=parent)
    async with serving(wiki) as (_, client, nodes):
        assert await client.containers_below(nodes["Home"]) == {top.id: "folder", board.id: "whiteboard"}
        assert (await client.container(board.id, "whiteboard")).parent_id == parent.id
        assert await client.container("999", "folder") is None


async def test_data_center_has_no_containers_to_ask_for(wiki):
    async with serving(wiki, "datacenter") as (site, client, nodes):
        assert await client.containers_below(nodes["Home"]) == {}
    assert site.count() == 0


async def test_the_site_renders_a_macro(wiki, flavour):
    wiki.rendered["m-1"] = "<p>Done</p>"
    async with serving(wiki, flavour) as (site, client, nodes):
        macro = '<ac:structured-macro ac:name="jira" ac:macro-id="m-1"/>'
        assert await client.render_macro(nodes["Home"], "m-1", macro) == "<p>Done</p>"
        with pytest.raises(RequestError):
            await client.render_macro(nodes["Home"], "../../x")
    assert site.count() == 1
