"""Finding the folders, whiteboards, databases and embeds, which no page listing has."""

from collections.abc import Collection, Mapping

from crawler.errors import RequestError
from crawler.model import Kind, Node
from crawler.settings.sections import CrawlSettings
from crawler.state.records import ContainerRecord
from crawler.sync.discover.explorer import Explorer
from crawler.sync.reporter import Reporter
from crawler.tasks import for_each


class ContainerFinder:
    def __init__(
        self,
        explorer: Explorer,
        previous: Mapping[str, ContainerRecord],
        crawl: CrawlSettings,
        reporter: Reporter,
    ) -> None:
        self._explorer = explorer
        self._previous = {key: record.node() for key, record in previous.items()}
        self._crawl = crawl
        self._reporter = reporter

    async def complete(self, *, walk_below: Collection[Node] = ()) -> None:
        """Add the containers of every listed space to the tree, walking down from `walk_below` too."""
        explorer = self._explorer
        to_ask: dict[str, Kind] = {
            node.id: node.kind
            for node in (*self._previous.values(), *explorer.nodes.values())
            if not node.has_body and node.space_id in explorer.listings
        }
        for hints in explorer.container_hints.values():
            to_ask.update(hints.kinds)
            for node in filter(self._needs_no_check, hints.nodes.values()):
                explorer.nodes.setdefault(node.id, node)
                del to_ask[node.id]

        async def walk(root: Node) -> None:
            try:
                to_ask.update(await explorer.containers_below(root))
            except RequestError as error:
                if error.status != 404:
                    message = f"Whiteboards, databases and embeds may be missing from the tree: {error}"
                    self._reporter.warn("tree", message)

        await for_each(walk_below, walk, self._crawl.concurrency)
        await explorer.add_containers(to_ask, self._previous)
        await explorer.add_ancestors(self._previous)

    def _needs_no_check(self, row: Node) -> bool:
        """A container's place decides what is in scope and what is restricted, so a move is confirmed."""
        if self._crawl.exclude_restricted:
            return False
        known = self._previous.get(row.id, row)
        return (known.title, known.parent_id, known.position) == (row.title, row.parent_id, row.position)
