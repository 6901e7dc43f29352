"""One page of Confluence Data Center."""

from functools import partial

from crawler.model import Kind, Node, PageDetails, Space
from crawler.sources.confluence import content
from crawler.sources.confluence.datacenter import rows
from crawler.sources.confluence.datacenter.lookup import ContentById
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import required_id
from crawler.sources.confluence.routes import route
from crawler.sources.confluence.single_pages import BaseFinder
from crawler.sources.confluence.transport import Transport


class DataCenterFinder(BaseFinder):
    cloud = False

    def __init__(self, transport: Transport, lookup: ContentById, reader: rows.Reader) -> None:
        super().__init__(transport)
        self._lookup = lookup
        self._reader = reader
        self._ancestors: dict[str, list[tuple[str, Kind]]] = {}

    async def details(self, page_id: str) -> PageDetails | None:
        row = await self._lookup.one(
            "bodies", f"body.storage,metadata.labels,{rows.PAGE_EXPANSIONS}", page_id
        )
        if row is None or (node := self._reader.page(row)) is None:
            return None
        if node.parent_id:
            self._ancestors[node.id] = [(required_id(each), "page") for each in row["ancestors"]]
        return PageDetails(node, rows.body(row), content.embedded_labels(row))

    async def _ancestor_ids(self, node: Node) -> list[tuple[str, Kind]]:
        return self._ancestors.get(node.id, [])

    async def _with_title(self, space: Space, kind: Kind, title: str) -> list[Node]:
        query = {"spaceKey": space.key, "type": kind, "title": title, "expand": rows.PAGE_EXPANSIONS}
        read = partial(self._reader.page, space_id=space.id)
        return await Pager(self._transport, "listing", route("/rest/api/content", query), read).first_batch()
