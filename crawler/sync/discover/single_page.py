"""Discovering and observing one page, with its ancestors and the pages that it shows. Lists no space."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from crawler.addresses import Address
from crawler.errors import ConversionError, PageNotFoundError, RequestError
from crawler.markdown import Options, PageRef
from crawler.model import Body, Fetched, Node, PageDetails, Space
from crawler.settings import Settings
from crawler.sources.protocol import Answer, Facts, Hints, Known, PageFinder, Source, ask_each, from_page
from crawler.sync.access import ask_spaces
from crawler.sync.build.drafting import convert
from crawler.sync.discover.explorer import Explorer, best_match
from crawler.sync.discover.inventory import Inventory
from crawler.sync.discover.link_crawl import borrowed_from, linked_by_title
from crawler.sync.report import Reporter
from crawler.sync.targets import resolve_exclusions
from crawler.sync.trees import ancestors, with_ancestors
from crawler.tasks import together

_MOST_INCLUDED = 250


class SinglePage:
    def __init__(
        self, source: Source, finder: PageFinder, settings: Settings, options: Options, reporter: Reporter
    ) -> None:
        self.hints = Hints(read_first=True)
        """So that building the page fetches nothing again."""
        self._bodies_read = self.hints.bodies
        self._source = source
        self._finder = finder
        self._settings = settings
        self._options = options
        self._reporter = reporter
        self._explorer = Explorer(source, settings.crawl)

    @property
    def _aliases(self) -> tuple[str, ...]:
        return (*self._settings.confluence.aliases, *self._source.aliases)

    async def find(self, address: Address, shown_as: str) -> PageDetails:
        details = await self._details(address) if address.kind in ("page", "blogpost") else None
        if details is None:
            raise PageNotFoundError(
                f"There is no page at {shown_as}, or this account may not see it. Check it in a browser."
            )
        self._explorer.nodes[details.node.id] = details.node
        if details.body:
            self._bodies_read[details.node.id] = Fetched(details.node, details.body)
        return details

    async def surroundings(self, details: PageDetails) -> tuple[Inventory, Facts]:
        """The page and those that it shows are the wanted nodes."""
        explorer, page = self._explorer, details.node
        space = await explorer.space_by_id(page.space_id)
        wanted = [page, *await self._shown_by(page, space)]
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
        excluded = await resolve_exclusions(self._settings.crawl.exclude_pages, self._aliases, explorer)

        def is_excluded(node: Node) -> bool:
            return any(each.id in excluded for each in (node, *ancestors(node, explorer.nodes)))

        inventory = Inventory(
            self._source.site,
            aliases=self._aliases,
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

    async def _shown_by(self, page: Node, space: Space) -> list[Node]:
        """The pages of its space whose text, files or title the page shows, directly or through another."""
        found, level = {page.id: page}, [page]
        asked: set[PageRef] = set()
        linked: set[PageRef] = set()
        bodies = await self._comment_bodies(page)
        titles_in = partial(
            linked_by_title, site=self._source.site, aliases=self._aliases, space_key=space.key
        )
        while level and len(found) < _MOST_INCLUDED:
            bodies += await self._bodies(level)
            refs = await _found_in(bodies, partial(borrowed_from, options=self._options)) - asked
            linked |= await _found_in(bodies, titles_in)
            asked |= refs
            level = [node for node in await self._named_by(refs, page, space) if node.id not in found]
            found.update((node.id, node) for node in level)
            bodies = []
        known = {PageRef(key) for key in found}
        found = {node.id: node for node in await self._named_by(linked - known, page, space)} | found
        self._explorer.nodes.update(found)
        return [node for node in found.values() if node is not page]

    async def _comment_bodies(self, page: Node) -> list[Body]:
        if self._settings.crawl.comments:
            answer = await from_page(self._source.comments(page))
            if isinstance(answer, Known):
                self.hints.asked_comments[page.id] = answer
                return [comment.body for comment in answer.value]
        return []

    async def _bodies(self, nodes: Sequence[Node]) -> list[Body]:
        missing = [node for node in nodes if node.id not in self._bodies_read]
        answers = self._bodies_read | await self._source.bodies(missing)
        for node in missing:
            # One that was edited since it was looked up may have moved too. Building asks where it lies.
            answer = answers[node.id]
            if not (isinstance(answer, Fetched) and (answer.node.version != node.version or node.live)):
                self._bodies_read[node.id] = answer
        return [each.body for node in nodes if isinstance(each := answers[node.id], Fetched)]

    async def _named_by(self, refs: Iterable[PageRef], page: Node, space: Space) -> list[Node]:
        own = [ref for ref in refs if ref.id != page.id and space.has_key(ref.space_key or space.key)]
        ids = {
            ref.id or space.homepage_id or "" for ref in own if ref.id or (ref.space_key and not ref.title)
        }

        def missed(_: str, error: RequestError) -> None:
            self._reporter.warn("include", f"A page that it shows was not looked up: {error}", page)

        async def titled(ref: PageRef) -> list[Node]:
            try:
                return await self._finder.titled(
                    space, "blogpost" if ref.blogpost else "page", ref.title or ""
                )
            except RequestError as error:
                missed("", error)
                return []

        by_title = await together(titled, [ref for ref in own if ref.title and not ref.id])
        named = [*await self._source.nodes(ids, missed), *(node for nodes in by_title for node in nodes)]
        return list({node.id: node for node in named if node.space_id == space.id}.values())


async def _found_in(bodies: Iterable[Body], find: Callable[[Body], set[PageRef]]) -> set[PageRef]:
    refs: set[PageRef] = set()
    for body in bodies:
        with suppress(ConversionError):  # Building the page says so.
            refs |= await convert(len(body.text), partial(find, body))
    return refs
