import pytest

from crawler.errors import RequestError
from crawler.model import CommentRow
from crawler.sources.confluence.survey import lists as spool
from crawler.sources.confluence.survey.lists import Demand
from tests.simulator import Caps, faults
from tests.sources.confluence.helpers import serving

cloud_only = pytest.mark.parametrize("flavour", ["cloud"])
datacenter_only = pytest.mark.parametrize("flavour", ["datacenter"])


@pytest.fixture
def wiki(wiki, home):
    """Threads of both kinds and an edited comment, beside a space that is not wanted."""
    question = wiki.comment(home, "Why?")
    wiki.reply(wiki.reply(question, "Because."), "Thanks.")
    wiki.edit(question, "But why?", author=wiki.add_user("Editor"))
    wiki.resolve(remark := wiki.comment(home, "Typo.", quote="Home"))
    wiki.reply(remark, "Fixed.")
    wiki.attach(post := wiki.add_blogpost("News"), "photo.jpg")
    wiki.reply(wiki.comment(post))
    add_foreign(wiki, 1)
    return wiki


def add_foreign(wiki, count):
    page = wiki.add_page("Pay", space=wiki.space("HR") or wiki.add_space("HR"))
    for number in range(count):
        wiki.attach(page, f"Secret {number}.xlsx")
        wiki.reply(wiki.comment(page, "Secret."), "Secret.")


async def expecting(client, nodes, *, new=0, discussed=1):
    space = await client.space("ENG")
    await client.bulk_lists.expect(Demand(space, tuple(node.id for node in nodes.values()), new, discussed))
    return client.bulk_lists, space


def by_id(items):
    return {item.id: item for item in items}


@pytest.mark.parametrize(
    ("flavour", "fault", "in_memory"),
    [
        ("cloud", "none", False),
        ("cloud", "newest_first", True),
        ("cloud", "replies_name_page", True),
        ("datacenter", "none", False),
        ("datacenter", "ignores_space", True),
    ],
)
async def test_the_lists_say_what_the_pages_say_and_keep_nothing_foreign(
    wiki, flavour, fault, in_memory, monkeypatch
):
    if not in_memory:
        monkeypatch.setattr(spool, "MOST_BYTES_IN_MEMORY", 0)
    async with serving(wiki, flavour, caps=Caps.of(3)) as (site, client, nodes):
        setattr(site.lists, fault, True)
        lists, space = await expecting(client, nodes)
        files, comments = await lists.files(space), await lists.comments(space)
        assert files.keys() == comments.rows.keys() == by_id(nodes.values()).keys()
        assert comments.with_replies == {False, True}
        for node in nodes.values():
            assert files[node.id] == await client.attachments(node)
            assert by_id(await lists.texts(node, comments.rows[node.id])) == by_id(
                await client.comments(node)
            )
        foreign = wiki.find("Pay")
        assert (
            await lists.texts(foreign, [CommentRow(wiki.comments(foreign)[0].id, 1, None, False, False)])
            is None
        )


async def test_no_text_is_asked_for_when_no_page_needs_it(wiki, flavour):
    async with serving(wiki, flavour) as (site, client, nodes):
        lists, space = await expecting(client, nodes, discussed=0)
        rows = (await lists.comments(space)).rows[nodes["Home"].id]
        assert len(rows) == 5 and await lists.texts(nodes["Home"], rows) is None
        assert not any("body" in call.target for call in site.calls("bulk-comments"))


async def test_a_list_without_a_reply_does_not_claim_to_hold_them(wiki, flavour):
    async with serving(wiki, flavour) as (site, client, nodes):
        site.lists.omit_replies = True
        lists, space = await expecting(client, nodes)
        assert (await lists.comments(space)).with_replies == set()


@cloud_only
async def test_one_reading_serves_every_expected_space(wiki, flavour):
    async with serving(wiki, flavour) as (site, client, nodes):
        lists, space = await expecting(client, nodes)
        other = await client.space("HR")
        await lists.expect(Demand(other, (wiki.find("Pay").id,), 0, 0))
        assert [len(await lists.files(each)) for each in (space, other, space)] == [2, 1, 2]
        assert site.count("bulk-files") == 1


@cloud_only
@pytest.mark.parametrize(("counted", "new", "batches"), [(True, 0, 1), (False, 500, 3), (True, 500, 21)])
async def test_a_list_that_is_mostly_foreign_is_read_only_where_that_is_known_to_pay(
    wiki, flavour, counted, new, batches
):
    add_foreign(wiki, 100)
    async with serving(wiki, flavour, caps=Caps.of(5)) as (site, client, nodes):
        site.search.refused = None if counted else 404
        lists, space = await expecting(client, nodes, new=new)
        if counted and new:
            assert len(await lists.files(space)) == 2
        else:
            with pytest.raises(RequestError, match="outside the export"):
                await lists.files(space)
        assert batches <= site.count("bulk-files") <= batches + 1


@datacenter_only
async def test_the_listing_stands_in_for_the_list_of_files_unless_it_cuts_them_short(wiki, flavour, home):
    for number in range(30):
        wiki.attach(home, f"{number}.txt")
    wiki.set_labels(wiki.find("News"), "news")
    async with serving(wiki, flavour) as (site, client, nodes):
        lists, space = await expecting(client, nodes)
        assert await lists.files(space) == {
            home.id: None,
            nodes["News"].id: await client.attachments(nodes["News"]),
        }
        assert lists.nodes(space)[nodes["News"].id].labels == ("news",)
        assert site.count("bulk-files") == 0


@datacenter_only
async def test_a_list_that_fails_space_after_space_is_left_alone(wiki, flavour):
    others = [wiki.add_space(key) for key in "ABC"]
    async with serving(wiki, flavour) as (site, client, _):
        site.inject(faults.status(403), "bulk-comments")
        for space in [await client.space(other.key) for other in others]:
            await client.bulk_lists.expect(Demand(space, (), 0, 0))
            with pytest.raises(RequestError, match="403"):
                await client.bulk_lists.comments(space)
        assert site.count("bulk-comments") == 2
