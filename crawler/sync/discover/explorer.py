"""Asking a source about its spaces and their trees, each thing once."""

from collections.abc import Collection, Iterable, Mapping

from crawler.addresses import Address
from crawler.errors import RequestError
from crawler.model import Kind, Node, Space
from crawler.settings.sections import CrawlSettings
from crawler.sources.protocol import ContainerHints, Source, give_up
from crawler.state.digests import title_key, title_keys
from crawler.state.records import ContainerRecord
from crawler.sync.report import Reporter, log
from crawler.tasks import for_each


def is_listable(node: Node, crawl: CrawlSettings) -> bool:
    """Whether, with these settings, the listing of its space should have this node."""
    return (node.status == "current" or crawl.archived) and (
        node.kind == "page" or (node.kind == "blogpost" and crawl.blogposts)
    )


def best_match(named: Iterable[Node], address: Address) -> Node | None:
    """Among the pages that have an address's title, in any case."""
    day = (address.posting_day or "").replace("/", "-")
    return min(
        named,
        key=lambda n: (not n.created_at.startswith(day), n.title != address.title, n.status != "current"),
        default=None,
    )


class Explorer:
    """What it has learnt becomes the `Inventory`, which describes the fields."""

    def __init__(self, source: Source, crawl: CrawlSettings) -> None:
        self.site = source.site
        self.spaces: dict[str, Space] = {}
        self.nodes: dict[str, Node] = {}
        self.listings: dict[str, dict[str, Node]] = {}
        self.unread_containers: dict[str, str] = {}
        self.failed_look_ups: dict[str, str] = {}
        self.container_hints: dict[str, ContainerHints] = {}
        self.confirm_identity = source.confirm_identity
        self.containers_below = source.containers_below
        self._source = source
        self._crawl = crawl
        self._asked: set[str] = set()

    async def space(self, key: str) -> Space:
        known = (space for space in self.spaces.values() if space.has_key(key))
        space = next(known, None) or await self._source.space(key)
        return self.spaces.setdefault(space.id, space)

    async def space_by_id(self, space_id: str) -> Space:
        if space_id not in self.spaces:
            self.spaces[space_id] = await self._source.space_by_id(space_id)
        return self.spaces[space_id]

    async def listing(self, space_id: str) -> Mapping[str, Node]:
        if space_id not in self.listings:
            space = await self.space_by_id(space_id)
            log.info("Listing the space %s", space.key)
            nodes = await self._source.listing(
                space, blogposts=self._crawl.blogposts, archived=self._crawl.archived
            )
            self.listings[space_id] = {node.id: node for node in nodes}
            self.nodes.update(self.listings[space_id])
        return self.listings[space_id]

    async def ask_for_containers(self, space_id: str, *, wanted: int, unknown_parents: int = 0) -> None:
        """Take the source's hints at the folders of a listed space, of which so many pages are wanted."""
        self.container_hints[space_id] = await self._source.container_hints(
            self.spaces[space_id],
            listed=len(self.listings[space_id]),
            wanted=wanted,
            unknown_parents=unknown_parents,
        )

    async def look_up(self, ids: Collection[str], *, needed: bool = False) -> None:
        """Ask by id for pages not seen yet. One that its space's listing skipped joins that listing.

        A failure costs only its page, unless the run cannot do without what is `needed`.
        """

        def note(node_id: str, error: RequestError) -> None:
            self.failed_look_ups[node_id] = str(error)

        if unknown := sorted(set(ids) - self.nodes.keys() - self._asked):
            self._asked.update(unknown)
            for node in await self._source.nodes(unknown, give_up if needed else note):
                self.nodes[node.id] = node
                if node.space_id in self.listings and is_listable(node, self._crawl):
                    self.listings[node.space_id][node.id] = node

    async def find(self, address: Address) -> Node | None:
        if address.id and address.kind not in ("page", "blogpost"):
            container = await self._source.container(address.id, address.kind)
            return container and self.nodes.setdefault(container.id, container)
        if address.id:
            await self.look_up([address.id], needed=True)
            return self.nodes.get(address.id)
        space = await self.space(address.space_key) if address.space_key else None
        if space is None:
            return None
        nodes = await self.listing(space.id)
        if not address.title:
            return nodes.get(space.homepage_id or "")
        key = title_key(space.key, address.title, blogpost=address.kind == "blogpost")
        named = [node for node in nodes.values() if key in title_keys(space, node)]
        return best_match(named, address)

    def unknown_parents(self, nodes: Iterable[Node]) -> dict[str, Kind]:
        return {
            node.parent_id: node.parent_kind or "page"
            for node in nodes
            if node.parent_id and node.parent_id not in self.nodes
        }

    async def add_containers(self, wanted: Mapping[str, Kind], fallback: Mapping[str, Node]) -> None:
        """Ask for each container by id. One that cannot be read stands as `fallback` has it."""

        async def fetch(node_id: str) -> None:
            try:
                node = await self._source.container(node_id, wanted[node_id])
                if node is None and node_id in parents:
                    raise RequestError("the site does not find it, yet lists pages below it", status=404)
            except RequestError as error:
                self.unread_containers[node_id] = str(error)
                node = fallback.get(node_id)
            if node:
                self.nodes[node_id] = node
            else:
                self.nodes.pop(node_id, None)

        ids = sorted(wanted.keys() - self._asked)
        listed = self.nodes.values() if ids else ()
        parents = {node.parent_id for node in listed if node.has_body and node.status == "current"}
        self._asked.update(ids)
        await for_each(ids, fetch, self._crawl.concurrency)

    async def add_ancestors(self, fallback: Mapping[str, Node]) -> None:
        """Climb until every known node's parent is known, or has been asked for."""
        while missing := {
            node_id: kind
            for node_id, kind in self.unknown_parents(self.nodes.values()).items()
            if node_id not in self._asked
        }:
            await self.add_containers(
                {key: kind for key, kind in missing.items() if kind != "page"}, fallback
            )
            await self.look_up([key for key, kind in missing.items() if kind == "page"], needed=True)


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
