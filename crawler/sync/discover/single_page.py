"""Discovering and observing one page, with its ancestors and the pages that it includes. Lists no space."""

from collections.abc import Iterable
from contextlib import suppress

from crawler.addresses import Address
from crawler.errors import ConversionError, PageNotFoundError, RequestError
from crawler.markdown import Options, PageRef
from crawler.model import Fetched, Node, PageDetails, Space
from crawler.settings import Settings
from crawler.sources.protocol import Answer, Facts, Known, PageFinder, Source, ask_each, from_page
from crawler.sync.access import ask_spaces
from crawler.sync.build.drafting import convert
from crawler.sync.discover.explorer import Explorer, best_match
from crawler.sync.discover.inventory import Inventory
from crawler.sync.discover.link_crawl import borrowed_from
from crawler.sync.report import Reporter
from crawler.sync.targets import resolve_exclusions
from crawler.sync.trees import ancestors, with_ancestors
from crawler.tasks import together

_MOST_LENDERS = 250


class SinglePage:
    def __init__(
        self, source: Source, finder: PageFinder, settings: Settings, options: Options, reporter: Reporter
    ) -> None:
        self.bodies: dict[str, Fetched | RequestError] = {}
        """Kept, so that building the page fetches none of them again."""
        self._source = source
        self._finder = finder
        self._settings = settings
        self._options = options
        self._reporter = reporter
        self._explorer = Explorer(source, settings.crawl)

    async def find(self, address: Address, shown_as: str) -> PageDetails:
        details = await self._details(address) if address.kind in ("page", "blogpost") else None
        if details is None:
            raise PageNotFoundError(
                f"There is no page at {shown_as}, or this account may not see it. Check it in a browser."
            )
        self._explorer.nodes[details.node.id] = details.node
        if details.body:
            self.bodies[details.node.id] = Fetched(details.node, details.body)
        return details

    async def surroundings(self, details: PageDetails) -> tuple[Inventory, Facts]:
        """The page and its lenders are the wanted nodes."""
        explorer, page = self._explorer, details.node
        space = await explorer.space_by_id(page.space_id)
        lenders = await self._lenders(page, space)
        wanted = [page, *lenders]
        with suppress(RequestError):  # A parent that stays unknown lets no one in.
            if page.parent_id not in (None, space.homepage_id):
                await explorer.look_up(await self._finder.ancestor_ids(page))
        with suppress(RequestError):
            await explorer.add_ancestors({})
        guarded = [] if self._source.anonymous else with_ancestors(wanted, explorer.nodes)
        restrictions = await ask_each("restrictions", self._source.restriction, guarded, self._settings.crawl)
        labels: dict[str, Answer[tuple[str, ...]]] = {}
        if details.labels is not None:
            labels[page.id] = Known(details.labels, "page")
        for node in wanted if self._settings.crawl.exclude_labels else [page]:
            labels[node.id] = labels.get(node.id) or await from_page(self._source.labels(node))
        aliases = (*self._settings.confluence.aliases, *self._source.aliases)
        excluded = await resolve_exclusions(self._settings.crawl.exclude_pages, aliases, explorer)

        def is_excluded(node: Node) -> bool:
            return any(each.id in excluded for each in (node, *ancestors(node, explorer.nodes)))

        inventory = Inventory(
            self._source.site,
            aliases=aliases,
            spaces=explorer.spaces,
            nodes=explorer.nodes,
            wanted_by={node.id: () for node in wanted},
            excluded_ids={node.id for node in wanted if is_excluded(node)},
        )
        return inventory, Facts(labels, restrictions, await ask_spaces(self._source, [space]))

    async def _details(self, address: Address) -> PageDetails | None:
        page_id = address.id
        if page_id is None and address.space_key:
            space = await self._explorer.space(address.space_key)
            named = await self._finder.titled(space, address.kind, address.title) if address.title else []
            page = best_match(named, address)
            page_id = page.id if page else None if address.title else space.homepage_id
        if page_id is None:
            return None
        try:
            return await self._finder.details(page_id)
        except RequestError:
            # Its body may be what fails, and may still be had in another format.
            node = await self._explorer.find(Address(id=page_id))
            return PageDetails(node) if node else None

    async def _lenders(self, page: Node, space: Space) -> list[Node]:
        """The pages of its space whose text or files the page shows, directly or through one another."""
        found, level = {page.id: page}, [page]
        asked: set[PageRef] = set()
        while level and len(found) < _MOST_LENDERS:
            self.bodies |= await self._source.bodies([node for node in level if node.id not in self.bodies])
            refs = {ref for node in level for ref in await self._borrowed_by(node)} - asked
            asked |= refs
            named = await self._named_by(refs, page, space)
            level = list({n.id: n for n in named if n.id not in found and n.space_id == space.id}.values())
            found.update((node.id, node) for node in level)
            self._explorer.nodes.update(found)
        return list(found.values())[1:]

    async def _borrowed_by(self, node: Node) -> set[PageRef]:
        fetched = self.bodies[node.id]
        if isinstance(fetched, Fetched):
            with suppress(ConversionError):  # Building the page says so.
                return await convert(
                    len(fetched.body.text), lambda: borrowed_from(fetched.body, self._options)
                )
        return set()

    async def _named_by(self, refs: Iterable[PageRef], page: Node, space: Space) -> list[Node]:
        own = [ref for ref in refs if ref.id != page.id and space.has_key(ref.space_key or space.key)]
        ids = {
            ref.id or space.homepage_id or "" for ref in own if ref.id or (ref.space_key and not ref.title)
        }

        def missed(_: str, error: RequestError) -> None:
            self._reporter.warn("include", f"A page that it includes was not looked up: {error}", page)

        async def titled(ref: PageRef) -> list[Node]:
            try:
                return await self._finder.titled(
                    space, "blogpost" if ref.blogpost else "page", ref.title or ""
                )
            except RequestError as error:
                missed("", error)
                return []

        by_title = await together(titled, [ref for ref in own if ref.title and not ref.id])
        return [*await self._source.nodes(ids, missed), *(node for nodes in by_title for node in nodes)]
