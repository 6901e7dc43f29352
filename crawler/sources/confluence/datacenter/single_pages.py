"""One page of Confluence Data Center."""

from functools import partial

from crawler.model import Kind, Node, PageDetails, Space
from crawler.sources.confluence import content
from crawler.sources.confluence.datacenter import rows
from crawler.sources.confluence.datacenter.lookup import ContentById
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import required_id
from crawler.sources.confluence.routes import route
from crawler.sources.confluence.transport import Transport
from crawler.sources.protocol import PageFinder


class DataCenterFinder(PageFinder):
    def __init__(self, transport: Transport, lookup: ContentById, reader: rows.Reader) -> None:
        self._transport = transport
        self._lookup = lookup
        self._reader = reader
        self._ancestors: dict[str, list[str]] = {}

    async def details(self, page_id: str) -> PageDetails | None:
        row = await self._lookup.one(
            "bodies", f"body.storage,metadata.labels,{rows.PAGE_EXPANSIONS}", page_id
        )
        if row is None or (node := self._reader.page(row)) is None:
            return None
        if node.parent_id:
            self._ancestors[node.id] = [required_id(each) for each in row["ancestors"]]
        return PageDetails(node, rows.body(row), content.embedded_labels(row))

    async def ancestor_ids(self, node: Node) -> list[str]:
        return self._ancestors.get(node.id, [])

    async def titled(self, space: Space, kind: Kind, title: str) -> list[Node]:
        query = {"spaceKey": space.key, "type": kind, "title": title, "expand": rows.PAGE_EXPANSIONS}
        read = partial(self._reader.page, space_id=space.id)
        found = await Pager(self._transport, "listing", route("/rest/api/content", query), read).first_batch()
        return [node for node in found if content.has_title(node, space, title)]
