"""Following links: to the pages that a crawl reaches from its seeds, and to those that one page shows."""

from collections.abc import Sequence
from urllib.parse import urljoin

from crawler.addresses import Address, parse_address
from crawler.errors import ConversionError, RequestError, SettingsError
from crawler.markdown import GITHUB, Options, parse, render_page
from crawler.markdown.resolver import FileRef, Link, OfflineResolver, PageRef
from crawler.model import Body, Node
from crawler.settings.sections import CrawlSettings
from crawler.sources.protocol import Source
from crawler.sync.discover.explorer import ContainerFinder, Explorer, is_listable
from crawler.sync.report import Reporter, log
from crawler.sync.trees import children_by_parent
from crawler.tasks import batched, compute, for_each


class LinkCrawl:
    def __init__(
        self,
        source: Source,
        explorer: Explorer,
        containers: ContainerFinder,
        crawl: CrawlSettings,
        reporter: Reporter,
    ) -> None:
        self.depths: dict[str, int] = {}
        """The pages reached, and the containers on the way to their children."""
        self.passed_over: set[Node] = set()
        """The archived pages and blog posts that it reached, and that the settings leave out."""
        self.complete = True
        """False if some page's links could not be read, so that an absence proves nothing."""
        self._source = source
        self._explorer = explorer
        self._containers = containers
        self._crawl = crawl
        self._reporter = reporter
        self._followed: set[Address] = set()

    async def follow(self, seeds: Sequence[Node], aliases: Sequence[str]) -> None:
        crawl = self._crawl
        level, depth = list({seed.id: seed for seed in seeds}.values()), 0
        while level:
            log.info("Pages at link depth %d: %d", depth, len(level))
            self.depths.update((node.id, depth) for node in level)
            for space_id in sorted({node.space_id for node in level}):
                await self._explorer.listing(space_id)
            if depth == crawl.max_depth:
                return
            reached = await self._linked(level, aliases)
            if crawl.follow_children:
                reached += await self._children(level, depth)
            self.passed_over.update(n for n in reached if n.has_body and not is_listable(n, crawl))
            level = list(
                {n.id: n for n in reached if n.id not in self.depths and is_listable(n, crawl)}.values()
            )
            depth += 1

    async def _linked(self, level: list[Node], aliases: Sequence[str]) -> list[Node]:
        source, explorer = self._source, self._explorer
        addresses: set[Address] = set()

        async def read(batch: Sequence[Node]) -> None:
            answers = await source.bodies(batch)
            for node in batch:
                answer = answers[node.id]
                try:
                    if isinstance(answer, RequestError):
                        raise answer
                    key = explorer.spaces[node.space_id].key
                    addresses.update(await compute(linked_pages, answer.body, source.site, aliases, key))
                except (RequestError, ConversionError) as error:
                    self.complete = False
                    self._reporter.fail(node.id, node.title, f"Its links were not followed: {error}")

        pages = [node for node in level if node.has_body]
        await for_each(batched(pages, source.batch_size), read, self._crawl.concurrency)
        addresses -= self._followed
        self._followed |= addresses
        await explorer.look_up({address.id for address in addresses if address.id})
        self.complete = self.complete and not explorer.failed_look_ups
        return [node for address in addresses if (node := await self._find(address))]

    async def _find(self, address: Address) -> Node | None:
        try:
            return await self._explorer.find(address)
        except SettingsError:
            # A link into a space that is gone, or closed to us.
            return None

    async def _children(self, level: list[Node], depth: int) -> list[Node]:
        """A folder costs no hop: its pages count as children of the page above it."""
        await self._containers.complete()
        children = children_by_parent(self._explorer.nodes.values())
        pages, parents = [], list(level)
        while parents:
            for child in children.get(parents.pop().id, ()):
                if child.has_body:
                    pages.append(child)
                elif child.id not in self.depths:
                    self.depths[child.id] = depth + 1
                    parents.append(child)
        return pages


class _LinkFinder(OfflineResolver):
    def __init__(self, site: str, aliases: Sequence[str], space_key: str) -> None:
        self.found: dict[Address, str] = {}
        """Each with a made-up title, by which the Markdown tells whether it shows the real one."""
        self._site = site
        self._aliases = aliases
        self._space_key = space_key

    def url(self, url: str) -> Link:
        try:
            address = parse_address(urljoin(f"{self._site}/", url), self._site, self._aliases)
        except ValueError:
            address = None
        if address and address.kind in ("page", "blogpost") and not address.side_view:
            ref = PageRef(address.id, address.title, address.space_key, address.kind == "blogpost")
            return Link(url, self._note(ref))
        return super().url(url)

    def page(self, ref: PageRef) -> Link | None:
        title = self._note(ref)
        return Link(self._site, title) if title else super().page(ref)

    def _note(self, ref: PageRef) -> str | None:
        if ref.id:
            address = Address(id=ref.id)
        elif ref.title:
            key = ref.space_key or self._space_key
            address = Address(kind="blogpost" if ref.blogpost else "page", space_key=key, title=ref.title)
        else:
            return None
        return self.found.setdefault(address, f"TitleOfLink{len(self.found)}x")


class _LenderFinder(OfflineResolver):
    def __init__(self) -> None:
        self.found: set[PageRef] = set()

    def file(self, ref: FileRef) -> Link:
        self.found.add(ref.page)
        return super().file(ref)

    def _note(self, *refs: object, **_: object) -> None:
        self.found.update(ref for ref in refs if isinstance(ref, PageRef))

    files = source = _note


def borrowed_from(body: Body, options: Options) -> set[PageRef]:
    """The pages whose text or files the body shows."""
    finder = _LenderFinder()
    render_page(parse(body), "", finder, GITHUB, options)
    return finder.found - {PageRef()}


def linked_pages(body: Body, site: str, aliases: Sequence[str], space_key: str) -> set[Address]:
    finder = _LinkFinder(site, aliases, space_key)
    render_page(parse(body), "", finder, GITHUB)
    return set(finder.found)


def linked_by_title(body: Body, site: str, aliases: Sequence[str], space_key: str) -> set[PageRef]:
    """The pages whose title the body shows, because a link to them has no words of its own."""
    finder = _LinkFinder(site, aliases, space_key)
    text = render_page(parse(body), "", finder, GITHUB).text
    shown = (address for address, title in finder.found.items() if title in text)
    return {PageRef(each.id, each.title, each.space_key, each.kind == "blogpost") for each in shown}
