"""A source that answers from the last run, except about the pages that it is told to ask.

The stages treat its restrictions like those of a search index that lags: good enough to narrow readers, and
never to widen them or to vouch for new text. So a run over it is as safe as one over a listing.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from crawler.errors import RequestError
from crawler.model import (
    NO_NAMES,
    Attachment,
    AttachmentRow,
    Audience,
    Comment,
    Fetched,
    Kind,
    ListedSpace,
    Node,
    Space,
)
from crawler.settings.sections import CrawlSettings
from crawler.sinks.protocol import Store
from crawler.sources.protocol import (
    Answer,
    Changes,
    Facts,
    Hints,
    Known,
    OnError,
    Questions,
    Receiver,
    Source,
    T,
    Unreadable,
    UntoldError,
    ask_each,
    from_page,
    give_up,
)
from crawler.state.outline import Outline
from crawler.state.records import PageRecord
from crawler.state.snapshot import Snapshot
from crawler.sync.access import AccessTree, ask_chains, must_confirm
from crawler.sync.discover.explorer import is_listable
from crawler.sync.discover.inventory import Inventory
from crawler.sync.trees import children_by_parent, subtree
from crawler.tasks import compute, for_each


class RecalledSource(Source):
    """For the stages up to `contents`. Pages are built from the site itself."""

    def __init__(self, site: Source, store: Store, outlines: Mapping[str, Outline]) -> None:
        self.site, self.requests, self.batch_size = site.site, site.requests, site.batch_size
        self.cloud, self.anonymous = site.cloud, site.anonymous
        self.outlines = outlines
        self.touched: set[str] = set()
        """The spaces in which an asked page lies, or lay."""
        self.found_changes: Changes | None = None
        """If given, a page that has no comments or no files is asked for them only where this shows some."""
        self._site, self._store = site, store
        self._spaces = {space.id: space for space in (*store.spaces, *(o.space for o in outlines.values()))}
        self._asked: dict[str, Node | RequestError | None] = {}
        self._nodes: dict[str, Node] = {}
        self._records: dict[str, PageRecord] = {}
        self._opened: set[str] = set()
        self._ahead = Hints(read_first=True)
        self._labels: dict[str, Answer[tuple[str, ...]]] = {}
        self._confirmed = Facts()

    # Choosing what to ask

    def spaces_of(self, ids: Collection[str]) -> dict[str, list[str]]:
        """By id: the spaces in which the last run saw a node. One that has moved can be in two."""
        found: dict[str, list[str]] = {}
        wanted = set(ids)
        for space_id, each in self.outlines.items() if wanted else ():
            for group in (each.recorded, each.others, each.unlisted, each.retry):
                for key in wanted.intersection(group):
                    found.setdefault(key, []).append(space_id)
        return found

    async def last_seen(self, node_id: str, space_ids: Iterable[str]) -> PageRecord | Node | None:
        for space_id in space_ids:
            await self._open(space_id)
        node = self._nodes.get(node_id)
        return self._records.get(node_id) or node

    async def ask(self, ids: Collection[str]) -> None:
        """Look these pages up, and those below any that has left its place in a way that takes them along."""
        while ids := set(ids) - self._asked.keys():
            places = self.spaces_of(ids)
            for space_id in {key for keys in places.values() for key in keys} | await self._unoutlined(ids):
                self.touched.add(space_id)
                await self._open(space_id)
            await self._look_up(ids)
            left = [old for key in ids if (old := self._nodes.get(key)) and self._has_left(old)]
            children = children_by_parent(self._nodes.values() if left else ())
            ids = {node.id for top in left for node in subtree(top, children)}

    def unplaced(self) -> dict[str, RequestError]:
        """The asked pages that no run has seen and whose look-up failed. No part will speak of them."""
        errors = {key: answer for key, answer in self._asked.items() if isinstance(answer, RequestError)}
        return {key: errors[key] for key in sorted(errors.keys() - self.spaces_of(errors).keys())}

    async def _unoutlined(self, ids: Collection[str]) -> set[str]:
        """The held spaces without an outline that have one of these pages."""
        found = set()
        for space in self._store.spaces:
            if space.id not in self.outlines:
                held = (await self._previous(space)).pages
                found |= {held[key].space_id for key in ids if key in held} & self._spaces.keys()
        return found

    async def _look_up(self, ids: Collection[str]) -> None:
        self._asked.update(dict.fromkeys(ids))
        folders = {key: old.kind for key in ids if (old := self._nodes.get(key)) and not old.has_body}
        found = await self._site.nodes(sorted({*ids} - folders.keys()), self._asked.__setitem__)
        for key, kind in folders.items():
            try:
                found += filter(None, [await self._site.container(key, kind)])
            except RequestError as error:
                self._asked[key] = error
        self._asked.update((node.id, node) for node in found)
        self.touched.update(node.space_id for node in found)

    def _has_left(self, old: Node) -> bool:
        new = self._asked[old.id]
        return new is None or (
            isinstance(new, Node) and (new.space_id, new.status) != (old.space_id, old.status)
        )

    async def _previous(self, space: Space) -> Snapshot:
        return await self._store.previous(space if self._store.whole_site else None)

    async def _open(self, space_id: str) -> None:
        if space_id in self._opened or (outline := self.outlines.get(space_id)) is None:
            return
        self._opened.add(space_id)
        is_held = not self._store.whole_site or any(each.id == space_id for each in self._store.spaces)
        previous = await self._previous(outline.space) if is_held else Snapshot()

        def recall() -> None:
            for record in filter(None, map(previous.record, outline.recorded)):
                self._nodes[record.id] = record.node()
                if isinstance(record, PageRecord):
                    self._records[record.id] = record
            self._nodes.update(outline.unlisted | outline.others)

        await compute(recall)

    async def unsettled(self, space_id: str) -> set[str]:
        """What must be asked before a space is as its outline says: failures, and records that are gone."""
        await self._open(space_id)
        outline = self.outlines.get(space_id)
        return outline.retry | ({*outline.recorded} - self._nodes.keys()) if outline else set()

    def qualified(self, inventory: Inventory) -> Inventory:
        """What no run has listed may have any page, so a link to an unknown one is not called dead."""
        listed = {key for key, outline in self.outlines.items() if outline.is_listed}
        listings = {key: listing for key, listing in inventory.listings.items() if key in listed}
        return replace(inventory, listings=listings, is_recalled=True)

    # As a source

    @property
    def aliases(self) -> tuple[str, ...]:
        return self._site.aliases or next((o.aliases for o in self.outlines.values() if o.aliases), ())

    async def confirm_identity(self) -> None:
        await self._site.confirm_identity()

    async def spaces(self) -> list[ListedSpace]:
        for space_id in sorted(self.touched):
            await self.space_by_id(space_id)
        return [ListedSpace(space) for space in sorted(self._spaces.values(), key=lambda space: space.key)]

    async def space(self, key: str) -> Space:
        known = next((space for space in self._spaces.values() if space.has_key(key)), None)
        return known or await self._site.space(key)

    async def space_by_id(self, space_id: str) -> Space:
        if space_id not in self._spaces:
            self._spaces[space_id] = await self._site.space_by_id(space_id)
        return self._spaces[space_id]

    async def space_readers(self, space: Space) -> Audience:
        outline = None if space.id in self.touched else self.outlines.get(space.id)
        if outline is None or outline.viewers is None or outline.retry:
            return await self._site.space_readers(space)
        if isinstance(outline.viewers, str):
            raise UntoldError(outline.viewers)
        return outline.viewers

    async def listing(self, space: Space, *, blogposts: bool, archived: bool) -> list[Node]:
        crawl = CrawlSettings(blogposts=blogposts, archived=archived)
        return [node for node in await self._pages_of(space) if is_listable(node, crawl)]

    async def unlisted(self, space: Space, *, blogposts: bool, archived: bool) -> list[Node]:
        pages = await self._pages_of(space)
        return [
            n for n in pages if (blogposts and n.kind == "blogpost") or (archived and n.status != "current")
        ]

    async def _pages_of(self, space: Space) -> list[Node]:
        await self._open(space.id)
        known = {**self._nodes, **self._asked}.values()
        return [n for n in known if isinstance(n, Node) and n.space_id == space.id and n.has_body]

    async def nodes(self, ids: Collection[str], on_error: OnError = give_up) -> list[Node]:
        found = await self._known(ids)
        for key, answer in found.items():
            if isinstance(answer, RequestError):
                on_error(key, answer)
        return [answer for answer in found.values() if isinstance(answer, Node)]

    async def container(self, node_id: str, kind: Kind) -> Node | None:
        if node_id not in self._asked and node_id not in self._nodes:
            self._nodes[node_id] = Node(node_id, kind, "", "")
            await self._look_up([node_id])
            del self._nodes[node_id]
        if isinstance(answer := (await self._known([node_id]))[node_id], RequestError):
            raise answer
        return answer

    async def _known(self, ids: Collection[str]) -> dict[str, Node | RequestError | None]:
        for space_ids in self.spaces_of({*ids} - self._nodes.keys() - self._asked.keys()).values():
            for space_id in space_ids:
                await self._open(space_id)
        await self._look_up({*ids} - self._nodes.keys() - self._asked.keys())
        return {key: self._asked[key] if key in self._asked else self._nodes[key] for key in ids}

    async def trashed(self, space: Space, ids: Collection[str]) -> set[str]:
        return await self._site.trashed(space, ids)

    async def observe(self, wanted: Questions, previous: Snapshot, crawl: CrawlSettings) -> Facts:
        """An asked page's content is read first, so that one round of questions vouches for all of it."""
        site, done = self._site, self._confirmed
        pages = [node for node in wanted.labels if node.id in self._asked and node.id not in self._labels]
        await for_each(pages, lambda node: self._read_ahead(node, crawl), crawl.concurrency)
        labels = {node.id: self._labels.get(node.id) or self._last_labels(node) for node in wanted.labels}
        nodes = {node.id: node for node in wanted.restrictions}
        restrictions = {key: fact for key, node in nodes.items() if (fact := self._last_restriction(node))}
        restrictions.update((key, fact) for key, fact in done.restrictions.items() if key in nodes)
        if pages and nodes and must_confirm(site, crawl, standalone=self._store.style(None).standalone):
            tree = await compute(AccessTree, nodes, Facts(restrictions=dict(restrictions)), previous)
            found, failures = await ask_chains(site, pages, tree, crawl)
            answers = found.restrictions | {key: Unreadable(cause) for key, cause in failures.items()}
            restrictions.update(answers)
            self._confirmed = done = Facts(
                restrictions=done.restrictions | answers,
                moved={**done.moved, **found.moved},
                confirmed={*done.confirmed, *(node.id for node in pages)},
            )
        unknown = [node for key, node in nodes.items() if key not in restrictions]
        restrictions.update(await ask_each("restrictions", site.restriction, unknown, crawl))
        return Facts(labels, restrictions, moved=done.moved, confirmed=done.confirmed)

    async def _read_ahead(self, node: Node, crawl: CrawlSettings) -> None:
        site, ahead, changes = self._site, self._ahead, self.found_changes
        assert site.page_finder
        answer = await from_page(site.page_finder.details(node.id))
        details = answer.value if isinstance(answer, Known) else None
        if details and details.body and details.node.space_id == node.space_id:
            ahead.bodies[node.id] = Fetched(details.node, details.body)
        known = Known(details.labels) if details and details.labels is not None else None
        self._labels[node.id] = known or await from_page(site.labels(node))
        record = self._records.get(node.id)
        is_quiet = changes and record and not record.sync.pending and record.space_id == node.space_id
        if is_quiet and changes and record and not record.files and node.id not in changes.files:
            ahead.probable_files[node.id] = ()
        elif isinstance(files := await from_page(site.attachments(node)), Known):
            ahead.asked_files[node.id] = files
        if is_quiet and changes and record and not record.comment_count and node.id not in changes.comments:
            ahead.comments[node.id] = ()
        elif crawl.comments and isinstance(comments := await from_page(site.comments(node)), Known):
            ahead.asked_comments[node.id] = comments

    def _last_labels(self, node: Node) -> Answer[tuple[str, ...]]:
        if record := self._records.get(node.id):
            return Known(record.labels, "search")
        outline = self.outlines.get(node.space_id)
        return Known(outline.labels.get(node.id, ()) if outline else (), "search")

    def _last_restriction(self, node: Node) -> Answer[Audience] | None:
        outline = self.outlines.get(node.space_id)
        if outline is None or node.id in self._asked or node.id in outline.unasked:
            return None
        named = outline.restrictions.get(node.id, NO_NAMES)
        return Unreadable(named) if isinstance(named, str) else Known(named, "search")

    async def contents(
        self, facts: Facts, pages: Sequence[Node], previous: Snapshot, crawl: CrawlSettings
    ) -> Hints:
        ahead, hints = self._ahead, Hints(read_first=True)
        for key in (node.id for node in pages):
            if key in self._asked:
                for name in ("bodies", "probable_files", "comments", "asked_files", "asked_comments"):
                    if key in getattr(ahead, name):
                        getattr(hints, name)[key] = getattr(ahead, name).pop(key)
            elif record := previous.pages.get(key):
                hints.as_recorded.add(key)
                hints.probable_files[key] = [
                    AttachmentRow(file.id, file.name, file.version) for file in previous.files(key)
                ]
                if not record.comment_count:
                    hints.comments[key] = ()
        return hints

    async def bodies(self, nodes: Sequence[Node]) -> dict[str, Fetched | RequestError]:
        return await self._site.bodies(nodes)

    async def labels(self, node: Node) -> tuple[str, ...]:
        return await self._site.labels(node)

    async def restriction(self, node: Node) -> Audience:
        return await self._site.restriction(node)

    async def attachments(self, node: Node) -> list[Attachment]:
        return await self._site.attachments(node)

    async def comments(self, node: Node) -> list[Comment]:
        return await self._site.comments(node)

    async def user_names(self, ids: Collection[str]) -> dict[str, str]:
        return await self._site.user_names(ids)

    async def download(self, attachment: Attachment, receive: Receiver[T]) -> T:
        return await self._site.download(attachment, receive)
