"""One page and its place in the tree, in few requests and with no listing of its space."""

from abc import abstractmethod

from crawler.model import Kind, Node, NodeRow, Space
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import Row, text
from crawler.sources.confluence.routes import route
from crawler.sources.confluence.survey.search import RESTRICTIONS, node_row
from crawler.sources.confluence.transport import Transport
from crawler.sources.protocol import PageFinder

_MOST_ANCESTORS = 100


class BaseFinder(PageFinder):
    cloud: bool

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def search_ancestors(self, node: Node) -> list[tuple[Node, NodeRow]]:
        chain = (await self._ancestor_ids(node))[-_MOST_ANCESTORS:]
        if not chain or chain[-1][0] != node.parent_id or len(chain) == _MOST_ANCESTORS:
            return []

        def read(row: Row) -> tuple[str, NodeRow] | None:
            found = node_row(row, node.space_id, cloud=self.cloud)
            return (text(row, "title"), found) if found else None

        cql = f"id in ({', '.join(key for key, _ in chain)})"
        path = route(
            "/rest/api/content/search", {"cql": cql, "expand": RESTRICTIONS, "limit": _MOST_ANCESTORS}
        )
        batch = await Pager(self._transport, "survey", path, read).first_batch(brief=True)
        rows = {row.id: (title, row) for title, row in batch}
        return [
            (Node(key, kind, rows[key][0], node.space_id, *parent), rows[key][1])
            for (key, kind), parent in zip(chain, [(None, None), *chain], strict=False)
            if key in rows
        ]

    async def titled(self, space: Space, kind: Kind, title: str) -> list[Node]:
        found = await self._with_title(space, kind, title)
        # A site can ignore a filter without a word.
        return [n for n in found if n.space_id == space.id and n.title.casefold() == title.casefold()]

    @abstractmethod
    async def _ancestor_ids(self, node: Node) -> list[tuple[str, Kind]]:
        """Root first, from the site's database."""

    @abstractmethod
    async def _with_title(self, space: Space, kind: Kind, title: str) -> list[Node]: ...
