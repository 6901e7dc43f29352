"""A few whole-space sweeps of search, kept as small rows."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TypeVar

from crawler.clock import now
from crawler.errors import RequestError
from crawler.model import AttachmentRow, CommentRow, Kind, Node, NodeRow, Space
from crawler.sources.confluence import content
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.readers import embedded_restriction
from crawler.sources.confluence.replies import Row, dig, flag, number, optional_id, required_id, text
from crawler.sources.confluence.routes import route
from crawler.sources.confluence.transport import Transport

T = TypeVar("T")

RESTRICTIONS = "restrictions.read.restrictions.user,restrictions.read.restrictions.group"
NODE_EXPANSIONS = f"version,metadata.labels,childTypes.attachment,childTypes.comment,{RESTRICTIONS}"

# Search has been seen to lag by a minute; clocks differ too.
_INDEX_LAG = timedelta(minutes=5)


def search_route(space: Space, condition: str, expand: str, *, limit: int = 250) -> str:
    key = space.key.replace("\\", "\\\\").replace('"', '\\"')
    # Without a fixed order, rows of equal rank move between batches.
    cql = f'space = "{key}" AND {condition} ORDER BY created'
    return route("/rest/api/content/search", {"cql": cql, "expand": expand, "limit": limit})


async def count(transport: Transport, content_type: str, *, archived_spaces: bool = True) -> int:
    """No list says how long it is, but search estimates the site's rows; 0 if it does not."""
    cql = "type in (page, blogpost)" if content_type == "page" else f"type = {content_type}"
    query = {
        "cql": cql,
        "includeArchivedSpaces": str(archived_spaces).lower(),
        "excerpt": "none",
        "limit": "1",
    }
    try:
        batch = await transport.batch("survey", route("/rest/api/search", query), brief=True)
    except RequestError:
        return 0
    return number(batch.total_size) or 0


def owner_id(row: Row) -> str | None:
    """The page or blog post that a file or comment is on; None if it is on something else."""
    if text(row, "container", "type") not in ("", *content.BODY_KINDS):
        return None
    link = text(row, "_expandable", "container")
    if page_id := optional_id(row, "container", "id") or link.partition("/rest/api/content/")[2]:
        return page_id
    raise RequestError("its rows do not say which page they belong to")


class Sweeps:
    def __init__(self, transport: Transport, space: Space, *, cloud: bool) -> None:
        self._transport = transport
        self._space = space
        self._cloud = cloud

    async def nodes(self) -> dict[str, NodeRow]:
        try:
            rows = await self._nodes(content.KINDS if self._cloud else content.BODY_KINDS, NODE_EXPANSIONS)
        except RequestError as error:
            if not self._cloud or error.refused:
                raise
            # A folder that search lacks is asked for by id, so a search that knows none will do.
            rows = await self._nodes(content.BODY_KINDS, NODE_EXPANSIONS)
        if any(row.kind in content.CONTAINER_KINDS for row in rows):
            # A sweep of their own, as ancestors would multiply the size of every page's row.
            with suppress(RequestError):
                rows += await self._nodes(content.CONTAINER_KINDS, f"ancestors,{RESTRICTIONS}")
        return {row.id: row for row in rows}

    async def files(self) -> dict[str, list[AttachmentRow]]:
        return await self._by_page("attachment", "version", self._attachment_row)

    async def comments(self) -> dict[str, list[CommentRow]]:
        loose = await self._by_page("comment", content.COMMENT_EXPANSIONS, content.loose_comment)
        threads = {}
        while loose:
            page_id, comments = loose.popitem()
            threads[page_id] = content.threaded(comments)
            if len(threads) % 500 == 0:
                await asyncio.sleep(0)
        return threads

    async def _nodes(self, kinds: Iterable[str], expand: str) -> list[NodeRow]:
        return await self._sweep(f"type in ({', '.join(kinds)})", expand, self._node_row)

    async def _by_page(self, kind: str, expand: str, read: Callable[[Row], T]) -> dict[str, list[T]]:
        found: dict[str, list[T]] = {}
        await self._sweep(
            f"type = {kind}", f"container,{expand}", partial(_file_under_page, found, kind, read)
        )
        return found

    async def _sweep(self, condition: str, expand: str, read: Callable[[Row], T | None]) -> list[T]:
        pager = Pager(self._transport, "survey", search_route(self._space, condition, expand), read)
        return await pager.all(cloud=self._cloud)

    def _node_row(self, row: Row) -> NodeRow | None:
        return node_row(row, self._space.id, cloud=self._cloud)

    def _attachment_row(self, row: Row) -> AttachmentRow:
        attachment_id = required_id(row)
        if self._cloud and attachment_id.isdigit():
            attachment_id = f"att{attachment_id}"  # As a page's own list has it.
        size, file_id = max(number(row, "extensions", "fileSize") or 0, 0), text(row, "extensions", "fileId")
        return AttachmentRow(
            attachment_id, text(row, "title"), number(row, "version", "number"), size, file_id
        )


def _file_under_page(found: dict[str, list[T]], kind: str, read: Callable[[Row], T], row: Row) -> None:
    if text(row, "type") in (kind, "") and content.exists(row) and (page_id := owner_id(row)):
        found.setdefault(page_id, []).append(read(row))


def node_row(row: Row, space_id: str, *, cloud: bool) -> NodeRow | None:
    """What an expanded row of the `rest/api` routes says of a page or folder."""
    kind = content.KINDS.get(text(row, "type"))
    if kind is None or not content.exists(row):
        return None
    return NodeRow(
        id=required_id(row),
        kind=kind,
        version=number(row, "version", "number"),
        labels=content.embedded_labels(row),
        has_comments=flag(row, "childTypes", "comment", "value"),
        has_attachments=flag(row, "childTypes", "attachment", "value"),
        container=_container(row, kind, space_id) if kind in content.CONTAINER_KINDS else None,
        restriction=embedded_restriction(dig(row, "restrictions", "read"), cloud=cloud),
    )


def _container(row: Row, kind: Kind, space_id: str) -> Node | None:
    title, position = text(row, "title"), content.position(row)
    if not title or position is None or not isinstance(row.get("ancestors"), list):
        return None
    return Node(required_id(row), kind, title, space_id, *content.parent(row), position, content.status(row))


def up_to_date(rows: Mapping[str, NodeRow], nodes: Iterable[Node]) -> dict[str, NodeRow]:
    """Search's rows for these nodes, less the pages that it has in an older version or were just edited."""
    earliest, latest = now(-_INDEX_LAG), now(_INDEX_LAG)

    def is_behind(row: NodeRow, node: Node) -> bool:
        return row.version not in (None, node.version) or earliest < node.modified_at < latest

    return {
        node.id: row
        for node in nodes
        if (row := rows.get(node.id))
        and node.status == "current"
        and not (node.has_body and is_behind(row, node))
    }
