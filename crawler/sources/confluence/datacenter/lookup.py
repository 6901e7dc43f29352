"""Fetching content by id, in as few requests as this server allows."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from crawler.errors import RequestError
from crawler.model import Kind, Node, Space
from crawler.sources.confluence import content
from crawler.sources.confluence.datacenter.rows import without_far_ancestors
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import Row, number, required_id, text
from crawler.sources.confluence.routes import Query, route
from crawler.sources.confluence.transport import Transport
from crawler.sources.protocol import OnError
from crawler.tasks import together

WIDEST_WINDOW = 50
IDS_A_BATCH = 200
# Fewer pages than this are not worth the listing of ids, however small the space.
FEWEST_WANTED = 10
MOST_IN_VAIN = 10


class UnaskedRowError(RequestError):
    """The server ignored the ids, and is listing the whole site."""


class ContentById:
    """Batches only save requests. What they lack is left to `one`, which alone says that a page is gone."""

    def __init__(self, transport: Transport, *, may_search: bool) -> None:
        self._transport = transport
        self._takes_ids = True
        self._may_search = may_search
        self._windows: dict[tuple[str, Kind, str], _Windows] = {}

    def add_listing(self, space: Space, kind: Kind, status: str, length: int) -> None:
        """Note a listing that bodies can be read from, should nothing better work."""
        query = {"spaceKey": space.key, "type": kind, "status": status}
        self._windows[space.id, kind, status] = _Windows(self._transport, query, length)

    async def batch(self, kind: str, ids: Sequence[str], query: Query, *, brief: bool = False) -> list[Row]:
        if self._takes_ids and len(ids) > 1:
            try:
                return await self._only(kind, "/rest/api/content", {"ids": ids, **query}, ids, brief)
            except RequestError as error:
                if not isinstance(error, UnaskedRowError) and error.status not in (400, 404):
                    raise
                # A 404 may be about one page. The others are about the route.
                self._takes_ids = self._takes_ids and error.status == 404
        return []

    async def listed(self, nodes: Sequence[Node], expand: str) -> list[Row]:
        """A batch of nodes of one kind, whose versions are known."""
        ids = [node.id for node in nodes]
        query: dict[str, str | list[str]] = {"type": nodes[0].kind, "expand": expand}
        if any(node.status == "archived" for node in nodes):
            query["status"] = list(content.EXISTING)
        rows = await self.batch("bodies", ids, query, brief=True)
        if self._may_search and len(missing := _lacking(nodes, rows)) > 1:
            rows += await self._searched(missing, expand)
        by_listing: dict[tuple[str, Kind, str], set[str]] = {}
        for node in _lacking(nodes, rows):
            by_listing.setdefault((node.space_id, node.kind, node.status), set()).add(node.id)
        for listing, wanted in by_listing.items():
            if len(wanted) > 1 and listing in self._windows:
                rows += await self._windows[listing].rows(wanted, expand)
        return rows

    async def one(self, kind: str, expand: str, node_id: str) -> Row | None:
        path = f"/rest/api/content/{node_id}?expand={expand}"
        # A server that has no archive answers 400 to that status.
        for address, absent in ((path, (404,)), (f"{path}&status=archived", (400, 404))):
            try:
                return await self._transport.get(kind, address)
            except RequestError as error:
                if error.status not in absent:
                    raise
        await self._transport.identity.confirm()
        return None

    async def all(self, kind: str, ids: Sequence[str], expand: str, on_error: OnError) -> list[Row]:
        async def alone(node_id: str) -> Row | None:
            try:
                return await self.one(kind, expand, node_id)
            except RequestError as error:
                on_error(node_id, error)
                return None

        try:
            rows = await self.batch(kind, ids, {"expand": expand})
        except RequestError:
            rows = []  # One page may be to blame.
        found = {text(row, "id") for row in rows}
        rest = await together(alone, [node_id for node_id in ids if node_id not in found])
        return rows + [row for row in rest if row]

    async def _searched(self, nodes: Sequence[Node], expand: str) -> list[Row]:
        """Search is believed only where it has the version that the listing saw."""
        versions = {node.id: node.version for node in nodes}
        query = {"cql": f"id in ({','.join(versions)}) ORDER BY created", "expand": expand}
        try:
            rows = await self._only("bodies", "/rest/api/content/search", query, list(versions), brief=True)
        except RequestError as error:
            if not isinstance(error, UnaskedRowError) and error.status not in (400, 401, 403, 404):
                raise
            self._may_search = False
            return []
        return [row for row in rows if number(row, "version", "number") == versions[text(row, "id")]]

    async def _only(self, kind: str, path: str, query: Query, ids: Sequence[str], brief: bool) -> list[Row]:
        def read(row: Row) -> Row:
            if text(row, "id") not in ids:
                raise UnaskedRowError("the site sent pages that were not asked for")
            return without_far_ancestors(row)

        pager = Pager(self._transport, kind, route(path, {**query, "limit": len(ids)}), read)
        return await pager.by_offset(enough=len(ids), brief=brief)


def _lacking(nodes: Sequence[Node], rows: Sequence[Row]) -> list[Node]:
    found = {text(row, "id") for row in rows}
    return [node for node in nodes if node.id not in found]


class _Windows:
    """Bodies from a server that cannot send them by id: stretches of one listing, with bodies.

    It keeps each page's offset, and no body.
    """

    def __init__(self, transport: Transport, query: Query, length: int) -> None:
        self._transport = transport
        self._query = query
        self._offsets: Mapping[str, int] | None = None
        self._listing = asyncio.Lock()
        # The offsets are read once asking page by page would have cost more than they do.
        self._wanted_until_worthwhile = FEWEST_WANTED + 2 * length // IDS_A_BATCH
        # Requests saved, less those that brought nothing: the offsets are off if the listing hides rows.
        self._credit = MOST_IN_VAIN

    async def rows(self, ids: Collection[str], expand: str) -> list[Row]:
        """The rows of those pages that lie near another. The rest are cheaper to ask for alone."""
        self._wanted_until_worthwhile -= len(ids)
        if self._wanted_until_worthwhile > 0:
            return []
        offsets = await self._read_offsets()
        ahead = sorted(offsets[page_id] for page_id in ids if page_id in offsets)
        found: dict[str, Row] = {}
        while ahead and self._credit > 0:
            near = [offset for offset in ahead if offset < ahead[0] + WIDEST_WINDOW]
            covered = length = near[-1] - near[0] + 1
            if len(near) > 1:
                before = len(found)
                covered = await self._read_window(near[0], length, expand, ids, found) or length
                self._credit += len(found) - before - 1
            ahead = [offset for offset in ahead if offset >= near[0] + covered]
        return list(found.values())

    async def _read_window(
        self, start: int, length: int, expand: str, ids: Collection[str], found: dict[str, Row]
    ) -> int:
        """Add the wanted rows to `found`, and say how many rows came: the server may cap the batch."""
        path = route("/rest/api/content", {**self._query, "expand": expand, "start": start, "limit": length})
        pager = Pager(self._transport, "bodies", path, partial(_if_wanted, ids))
        try:
            found.update((text(row, "id"), row) for row in await pager.first_batch(brief=True))
        except RequestError as error:
            # A page that nobody asked for may be what broke the window.
            if error.status == 429:
                raise
        return len(pager.seen)

    async def _read_offsets(self) -> Mapping[str, int]:
        """A listing of its own, since the scan's order need not be this route's."""
        async with self._listing:
            if self._offsets is None:
                path = route("/rest/api/content", {**self._query, "expand": "version", "limit": IDS_A_BATCH})
                try:
                    ids = await Pager(self._transport, "bodies", path, required_id).by_offset()
                except RequestError:
                    ids = []
                self._offsets = {page_id: offset for offset, page_id in enumerate(ids)}
            return self._offsets


def _if_wanted(ids: Collection[str], row: Row) -> Row | None:
    return row if text(row, "id") in ids else None
