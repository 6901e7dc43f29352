"""Payloads: those that real sites sent, and those that no site should."""

import json
import re
from contextlib import asynccontextmanager

import pytest
from aioresponses import aioresponses

from crawler.errors import RequestError
from crawler.model import Attachment, Node, Space
from tests.sources.confluence.helpers import client_at

SITE = "http://127.0.0.1:1/wiki"
SPACE = Space("1", "ENG", "Engineering")
PAGE = Node("10", "page", "Home", "1")


@asynccontextmanager
async def answering(*replies, flavour="cloud"):
    """A client that gets these replies in turn, whatever it asks."""
    with aioresponses() as mock:
        mock.get(f"{SITE}/rest/api/user/current", payload={"type": "known"}, repeat=True)
        async with client_at(SITE, confluence={"token": "secret", "flavour": flavour}) as client:
            for reply in replies:
                mock.get(re.compile(".*"), body=reply if isinstance(reply, bytes) else json.dumps(reply))
            yield client


def rows(*results, **links):
    return {"results": results, "_links": links}


async def listed(*replies, space=SPACE, flavour="cloud"):
    async with answering(*replies, flavour=flavour) as client:
        return await client.listing(space, blogposts=False, archived=False)


@pytest.fixture
def recorded(shared):
    def read(pattern):
        files = sorted((shared / "corpus" / "recorded").glob(f"{pattern}.json"))
        assert files
        return [json.loads(file.read_bytes())["response"]["body"] for file in files]

    return read


async def test_recorded_spaces(recorded):
    async with answering(*recorded("t2c-v2-spaces")) as client:
        assert await client.space("docs") == Space("98445", "Docs", "Documentation", homepage_id="98581")
    first, last = recorded("baton-v2-spaces-*")
    async with answering(rows(), first, rows(), last) as client:
        assert (await client.space("PM")).name == "Product Management"


async def test_recorded_cloud_pages(recorded):
    for row in recorded("qp-v2-page-*"):
        node = Node(row["id"], "page", "", row["spaceId"])
        async with answering(rows(row)) as client:
            fetched = (await client.bodies([node]))[node.id]
        assert (fetched.node.title, fetched.node.parent_id) == (row["title"], row["parentId"])
        assert json.loads(fetched.body.text)["type"] == "doc"


async def test_a_recorded_root_page(recorded):
    (node,) = await listed(rows(*recorded("t2c-v2-page-null-fields")), space=Space("458757", "docs", ""))
    assert (node.parent_id, node.parent_kind, node.version) == (None, None, 9)
    assert node.modified_at == "2025-11-19T05:44:33Z"


async def test_recorded_cloud_attachments_and_labels(recorded):
    page = Node("1507344", "page", "", "1")
    async with answering(
        *recorded("t2c-v2-page-attachments"), rows(), *recorded("t2c-v2-page-labels")
    ) as client:
        file_id, time = "b80a5250-1d45-4d43-9d6b-4715ab7f7640", "2025-11-18T20:57:17Z"
        assert await client.attachments(page) == [
            Attachment("att1441849", page.id, "test.txt", "text/plain", 14, 5, file_id, modified_at=time)
        ]
        assert (await client.labels(page))[:2] == ("aaa", "abc")


async def test_recorded_v1_attachments(recorded):
    for reply in recorded("qp-v1-attachments-*"):
        async with answering(reply, rows(), flavour="datacenter") as client:
            files = await client.attachments(PAGE)
        assert [file.name for file in files] == [row["title"] for row in reply["results"]]
        assert all(file.size and file.media_type and file.link.startswith("/") for file in files)


async def test_recorded_data_center_pages(recorded):
    (reply,) = recorded("dtc-dc-space-content")
    first, second, *rest = await listed(reply, rows(), flavour="datacenter")
    assert (first.position, second.position, second.parent_id, len(rest)) == (None, 0, None, 8)
    assert first.parent_id == reply["results"][0]["ancestors"][-1]["id"]
    async with answering(*recorded("toyota-dc-page"), flavour="datacenter") as client:
        (fetched,) = (await client.bodies([Node("1234567890", "page", "", "1")])).values()
    assert fetched.node.position is None
    assert "<h1>背景</h1>" in fetched.body.text


async def test_a_recorded_search_row_without_expansions(recorded):
    async with answering(*recorded("dapplo-v1-cql-search") * 3) as client:
        rows, files = await client.search_nodes(SPACE), await client.search_files(SPACE)
    assert (rows["950274"].labels, files) == (None, {})


@pytest.mark.parametrize(
    "reply",
    [
        [],
        {},
        {"results": None},
        rows(7),
        rows({}),
        rows({"id": "../10"}),
        rows({"id": "1", "parentId": "a/b"}),
    ],
)
async def test_a_reply_of_the_wrong_shape_is_a_request_error(reply):
    with pytest.raises(RequestError, match="the reply has"):
        await listed(reply)


async def test_json_that_breaks_off_is_asked_for_again():
    assert len(await listed(b'{"results": [{"id"', b"", rows({"id": "10"}))) == 1


async def test_damaged_characters_cost_only_themselves():
    title = rb"\ud83d \ud83d\ude00 \\ud83d \udE00 " + b"\xff"
    (node,) = await listed(b'{"results": [{"id": "10", "title": "' + title + b'"}]}')
    assert node.title == "\ufffd \U0001f600 \\ud83d \ufffd \ufffd"


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("2024-03-01T01:30:00.123+02:00", "2024-02-29T23:30:00Z"),
        (1709249400123, "2024-02-29T23:30:00Z"),
        ("yesterday", ""),
        (10**18, ""),
        (None, ""),
    ],
)
async def test_times_are_utc_or_empty(given, read):
    (node,) = await listed(rows({"id": 10, "createdAt": given, "version": "?"}))
    assert (node.id, node.created_at) == ("10", read)


async def test_rows_of_another_space_or_page_and_repeated_rows_are_dropped():
    mine = {"id": "10", "spaceId": "1"}
    nodes = await listed(
        rows(mine, {"id": "11", "spaceId": "2"}, next="?cursor=a"), rows(next="?cursor=b"), rows(mine)
    )
    assert [node.id for node in nodes] == ["10"]
    async with answering(rows({"id": "att1", "pageId": "11"})) as client:
        assert await client.attachments(PAGE) == []


async def test_empty_batches_without_end_are_an_error():
    with pytest.raises(RequestError, match="nothing new"):
        await listed(*(rows(next=f"?cursor={number}") for number in range(101)))


async def test_personal_labels_are_not_the_pages():
    labels = rows({"id": 1, "prefix": "my", "name": "favourite"}, {"id": 2, "prefix": "global", "name": "a"})
    async with answering(labels) as client:
        assert await client.labels(PAGE) == ("a",)


async def test_a_restriction_that_is_not_stated_is_not_taken_for_none():
    async with answering({"operation": "read", "restrictions": {"user": rows()}}) as client:
        with pytest.raises(RequestError, match="does not say"):
            await client.restriction(PAGE)
