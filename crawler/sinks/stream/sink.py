"""A consumer of items as a sink."""

import dataclasses
import random
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Self, TypeVar, cast

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from crawler.clock import now
from crawler.errors import CrawlerError, FileError, StateError
from crawler.items import Failed, Item, Page, Removed
from crawler.markdown import GITHUB
from crawler.model import Node, Space
from crawler.result import Change
from crawler.sinks.protocol import BuiltPage, CommitInput, Download, Sink, SpaceTree, Store, Stored, Style
from crawler.sinks.stream.pages import PageMaker, aspect_digests, fingerprint
from crawler.sinks.stream.state import CHANGED_AT, REMEMBERED, SpaceEntry, StreamState, in_doubt
from crawler.state.digests import digest
from crawler.state.records import FileRecord, PageRecord, Remembered
from crawler.state.snapshot import Snapshot

T = TypeVar("T")


class Delivery:
    """Hands items over so that, whenever the consumer dies, the state claims no more than it has.

    Leaving it as a context manager delivers the last batch, also before an error that ends the run.
    """

    def __init__(
        self,
        give: Callable[[Item], Awaitable[bool]],
        state: StreamState,
        drain: Callable[[], Awaitable[None]] = anyio.lowlevel.checkpoint,
    ) -> None:
        """`give` and `drain` are those of a `Channel`."""
        self.state = state
        self.failed_ids: set[str] = set()
        self._started_at = now()
        self._notes: dict[str, object] = {}
        """Those that wait until the consumer has confirmed what was handed over before them."""
        self._is_unconfirmed = False
        self._give = give
        self._drain = drain
        self._turn = anyio.Lock()
        # Most pages share their readers, who may be thousands.
        self._readers_digest = lru_cache(lambda readers: digest(readers.to_dict()))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is None or (isinstance(error, CrawlerError) and not isinstance(error, StateError)):
            async with self._turn:
                await self._drain()
                await self._confirm()

    async def held(self, space_ids: Collection[str]) -> Snapshot:
        return await run_sync(self.state.snapshot, space_ids)

    async def page(self, page: Page, record: PageRecord) -> None:
        async with self._turn:
            if self.state.name:
                digests = aspect_digests(page, record, self._readers_digest(page.readers))
                same = await run_sync(self.state.offer_page, record, digests)
                page = dataclasses.replace(page, changed=page.changed - same)
            await self._hand_over(page)

    async def removal(self, record: PageRecord) -> None:
        async with self._turn:
            await self._write(self.state.offer_removal, record)
            await self._hand_over(Removed(record.id, record.space_key))

    async def failure(self, failed: Failed, record: PageRecord | None) -> None:
        if failed.id not in self.failed_ids:
            self.failed_ids.add(failed.id)
            async with self._turn:
                if record:
                    await self._write(self.state.offer_failure, record)
                await self._hand_over(failed)

    async def remember(self, entries: Iterable[PageRecord | SpaceEntry]) -> None:
        """What the consumer need not hear of. `entries` is read off the loop."""
        await self._write(self.state.remember, entries)

    async def note(self, key: str, form: type[T]) -> T | None:
        if key in self._notes:
            return cast(T | None, self._notes[key])
        return await run_sync(self.state.note, key, form)

    async def keep_note(self, key: str, value: object, *, at_once: bool) -> None:
        if key in self._notes or (self._is_unconfirmed and not at_once):
            self._notes[key] = value
        else:
            await self._write(self.state.set_notes, {key: value})

    async def _hand_over(self, item: Item) -> None:
        if started_at := self._started_at:
            self._started_at = ""
            await self._write(self.state.set_notes, {CHANGED_AT: started_at})
        self._is_unconfirmed = True
        if await self._give(item):
            await self._confirm()

    async def _confirm(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._write(self.state.confirm)
            notes, self._notes, self._is_unconfirmed = self._notes, {}, False
            if notes:
                await self._write(self.state.set_notes, notes)

    async def _write(self, method: Callable[..., None], *arguments: object) -> None:
        if self.state.name:
            await run_sync(method, *arguments)


class _ById:
    """Nothing is stored, so a page's id serves as its path."""

    attachments = ""

    def paths(
        self, trees: Sequence[SpaceTree], children: Mapping[str, Sequence[Node]], previous: Snapshot
    ) -> dict[str, str]:
        groups = [*(tree.roots for tree in trees), *(tree.posts for tree in trees), *children.values()]
        return {node.id: node.id for nodes in groups for node in nodes if node.has_body}


def stream_style(site: str) -> Style:
    return Style(f"stream {site}", _ById(), GITHUB, standalone=True)


class StreamSink(Sink):
    def __init__(
        self,
        delivery: Delivery,
        maker: PageMaker,
        previous: Snapshot,
        space_ids: Collection[str],
        *,
        everything: bool,
    ) -> None:
        """`previous` is what is held of `space_ids`. With `everything`, a page that is the same comes too."""
        self.style = stream_style(maker.site)
        self.previous = previous
        self._delivery = delivery
        self._maker = maker
        self._space_ids = space_ids
        self._everything = everything
        self._newer: dict[str, PageRecord | None] = {}
        """What this run has put in the place of the previous records; None for a removal."""
        self._changes: dict[str, Change] = {}

    async def save_file(self, page_id: str, file: FileRecord, download: Download) -> FileRecord:
        """It is only listed. The consumer downloads what it wants."""
        return replace(file, sha256="listed")

    async def move_file(self, page_id: str, old_path: str, file: FileRecord) -> FileRecord:
        return file

    async def comment_section(self, record: PageRecord) -> bytes | None:
        raise FileError("only the consumer has them")

    async def remove_pages(self, page_ids: Collection[str]) -> None:
        for page_id in sorted(page_ids):
            if record := self._held(page_id):
                await self._delivery.removal(record)
                self._newer[page_id] = None
                self._changes[page_id] = Change("removed", "page", page_id, self._maker.url(page_id))

    async def fail_pages(self, failures: Sequence[Failed]) -> None:
        for failed in failures:
            # A page that has moved may still be held in its old space.
            record = self._held(failed.id)
            await self._delivery.failure(
                failed, record or await run_sync(self._delivery.state.record, failed.id)
            )
            if record:
                self._newer[failed.id] = in_doubt(record)

    async def put_page(self, page: BuiltPage) -> Stored:
        item = self._maker.page(page)
        record, old = replace(page.record, sha256=fingerprint(item, page)), self._held(item.id)
        is_due = self._everything and item.id not in self._changes
        if changed := is_due or old is None or old.sha256 != record.sha256:
            await self._delivery.page(item, record)
            is_new = item.id not in self.previous.pages
            self._changes[item.id] = Change("added" if is_new else "changed", "page", item.id, item.url)
        elif old != record:
            await self._delivery.remember([record])
        self._newer[item.id] = record
        return Stored(record, changed)

    async def commit(self, done: CommitInput) -> tuple[Change, ...]:
        pages = done.snapshot.pages
        await self.remove_pages((self.previous.pages.keys() | self._newer.keys()) - pages.keys())
        await self._delivery.remember(self._last_entries(done.snapshot))
        return tuple(self._changes.values())

    def _held(self, page_id: str) -> PageRecord | None:
        return self._newer.get(page_id, self.previous.pages.get(page_id))

    def _last_entries(self, snapshot: Snapshot) -> Iterator[PageRecord | SpaceEntry]:
        for key, record in snapshot.pages.items():
            final = in_doubt(record) if key in self._delivery.failed_ids else record
            if final != self._held(key):
                yield final
        spaces = {space.id: space for space in snapshot.spaces}
        ids = {*self._space_ids, *spaces, *(each.space_id for each in snapshot.withheld.values())}
        entries = {key: SpaceEntry(key, spaces.get(key)) for key in sorted(ids)}
        for key, container in snapshot.containers.items():
            entries[container.space_id].containers[key] = container
        for key, withheld in snapshot.withheld.items():
            entries[withheld.space_id].withheld[key] = withheld
        yield from entries.values()


class StreamStore(Store):
    def __init__(self, delivery: Delivery, maker: PageMaker, *, whole_site: bool, everything: bool) -> None:
        self.location, self.spaces, self.whole_site = delivery.state.name, delivery.state.spaces, whole_site
        # It only chooses the space to start with, so a random one serves as well as a count.
        self.run_number = random.SystemRandom().randrange(1 << 30)
        self._delivery = delivery
        self._maker = maker
        self._everything = everything
        self._unopened: Snapshot | None = None

    async def remembered(self) -> Remembered:
        return await run_sync(self._delivery.state.note, REMEMBERED, Remembered) or {}

    async def remember(self, remembered: Remembered) -> None:
        await run_sync(self._delivery.state.set_notes, {REMEMBERED: remembered})

    async def note(self, kind: str, key: str, form: type[T]) -> T | None:
        return await self._delivery.note(f"{kind} {key}", form)

    async def notes(self, kind: str, form: type[T]) -> dict[str, T]:
        return await run_sync(self._delivery.state.notes, f"{kind} ", form)

    async def keep_note(self, kind: str, key: str, value: object, *, at_once: bool = False) -> None:
        await self._delivery.keep_note(f"{kind} {key}", value, at_once=at_once)

    def style(self, space: Space | None) -> Style:
        return stream_style(self._maker.site)

    async def previous(self, space: Space | None) -> Snapshot:
        if space:
            return await self._delivery.held([space.id])
        self._unopened = self._unopened or await self._delivery.held(self._delivery.state.space_ids)
        return self._unopened

    @asynccontextmanager
    async def open(self, space: Space | None, warn: Callable[[str], None]) -> AsyncIterator[Sink]:
        previous, self._unopened = await self.previous(space), None
        space_ids = [space.id] if space else self._delivery.state.space_ids
        yield StreamSink(self._delivery, self._maker, previous, space_ids, everything=self._everything)
