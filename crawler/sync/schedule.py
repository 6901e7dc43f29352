"""The order in which the parts of a run are mapped and built, and what they learn of each other.

Every space of a whole site is mapped first, and kept packed beside a small index for links. They are then
built one at a time, so that only one space's records are in memory. Last, a space is gone over again if a
page that it shows has turned out otherwise than the index said, or if a page that left it has arrived.
"""

import pickle
import zlib
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from crawler.errors import AuthError, CrawlerError, FolderError, RequestError
from crawler.events import SitePlanned, SpaceDone, SpaceListed
from crawler.hrefs import from_top
from crawler.items import Failed, Readers
from crawler.model import Space
from crawler.result import Problem, SpaceNote
from crawler.sinks.protocol import Store, Style
from crawler.sources.protocol import Facts
from crawler.state.records import CRAWL_TARGET, FileRecord, page_target
from crawler.state.snapshot import Snapshot
from crawler.sync.commit import listings
from crawler.sync.file_filter import skip_reason
from crawler.sync.lookups.open_spaces import OpenSpaces
from crawler.sync.lookups.recording import prepare_replay
from crawler.sync.lookups.site_index import OtherSpaces, SiteIndex
from crawler.sync.memory import Memory
from crawler.sync.outcomes import Outcomes
from crawler.sync.parts import Part, Run
from crawler.sync.place import SiteMap, recorded_map
from crawler.sync.plan import make_plan
from crawler.sync.results import Totals
from crawler.sync.targets import page_options, require_something_read, unreadable
from crawler.tasks import compute, compute_over

Mapper = Callable[[Run, Snapshot, Style], Awaitable[tuple[SiteMap, Facts]]]


class MappedPart(Struct, frozen=True):
    run: Run
    space: Space | None
    site_map: SiteMap
    facts: Facts
    directory: str = ""
    """Leads from the top of the export to the part's own paths."""
    progress: tuple[int, int] | None = None
    """For a space that the run syncs: its pages, and how many of them are new or have a new version."""


class _PackedSpace(Struct, frozen=True):
    run: Run
    space: Space
    packed: bytes
    """Its site map and facts, which take a twentieth of their size like this."""
    size: int
    progress: tuple[int, int]

    def unpacked(self) -> tuple[SiteMap, Facts]:
        site_map, facts = pickle.loads(zlib.decompress(self.packed))
        return site_map, facts


class Schedule:
    def __init__(self, run: Run, store: Store, memory: Memory, map_part: Mapper) -> None:
        self._memory = memory
        self._source, self._reporter = run.source, run.reporter
        self._store = store
        self._map_part = map_part
        self._held = {space.id: space for space in store.spaces}
        self._index = SiteIndex()
        self._open_spaces = None if store.style(None).standalone else OpenSpaces(run.source, memory.crawl_in)
        self._only_part: MappedPart | None = None
        self._to_build: deque[_PackedSpace] = deque()
        self._to_review: deque[tuple[Part, Space]] = deque()

    async def map_all(self, parts: Sequence[Part], totals: Totals) -> None:
        store = self._store
        if not store.whole_site:
            self._only_part = await self._map_targets(*parts)
            return
        spaces = [(part, part.space) for part in parts if part.space]
        due = [(part, space) for part, space in spaces if part.duty == "sync"]
        await store.assign_directories(space for _, space in due)
        mapped = await self._map_spaces(due)
        for part, space in spaces:
            if space.id in mapped:
                self._to_build.append(mapped[space.id])
                self._to_review.append((part, space))
            elif space.id in self._held:
                await self._index_as_held(replace(part, duty="lost") if part.duty == "sync" else part, space)
        await store.remember(self._memory.by_target)
        await store.begin([space for _, space in self._to_review])
        totals.spaces += (SpaceNote(each.space.key, each.space.name, "exported") for each in self._to_build)
        pages, expected = (sum(each.progress[n] for each in self._to_build) for n in (0, 1))
        self._reporter.emit(SitePlanned(len(mapped), pages, expected, self._source.requests.total()))

    async def next(self) -> MappedPart | None:
        """The part to build now. None once every part is settled."""
        if part := self._only_part:
            self._only_part = None
            return part
        if self._to_build:
            each = self._to_build.popleft()
            site_map, facts = await compute_over(each.size, each.unpacked)
            site_map = replace(site_map, files_elsewhere=await self._files_elsewhere(site_map))
            return replace(self._in_site(each.run, each.space, site_map, facts), progress=each.progress)
        while self._to_review:
            if part := await self._review(*self._to_review.popleft()):
                return part
        self._index = SiteIndex()  # The result can use its memory.
        return None

    async def done(self, part: MappedPart, outcomes: Outcomes) -> None:
        if (space := part.space) is None:
            return
        size = outcomes.size
        await compute_over(size, self._index.update, space.id, outcomes)
        await compute_over(size, self._store.note_listings, space, listings(outcomes))
        self._index.arrived.update(
            key for key in self._index.old_spaces if _is_whole(key, outcomes, part.run)
        )
        if part.progress:
            self._reporter.emit(SpaceDone(space.key, *part.progress, self._source.requests.total()))

    async def _map_targets(self, part: Part) -> MappedPart:
        run, store = replace(part.run, reporter=self._reporter.for_a_part()), self._store
        site_map, facts = await self._map_part(run, await store.previous(None), store.style(None))
        keys, memory = site_map.targets.keys - {CRAWL_TARGET}, self._memory
        if not keys and part.has_every_target:
            require_something_read(list(site_map.targets.unread.values()), store)
        inside = [
            *(m.id for m in site_map.members.values() if m.role == "targeted"),
            *site_map.selection.left_out,
        ]
        # An id outlasts a rename, and an address does not.
        values = {**part.values, "CRAWLER_EXCLUDE_PAGES": sorted(site_map.excluded_roots)}
        memory.note(keys, values, inside=map(page_target, inside))
        await store.remember(memory.by_target)
        await store.begin(())
        others = {key: page_options(memory.settings(each)) for key, each in memory.by_target.items()}
        return MappedPart(
            run, None, replace(site_map, other_options=others, open_spaces=self._open_spaces), facts
        )

    async def _map_spaces(self, due: Sequence[tuple[Part, Space]]) -> dict[str, _PackedSpace]:
        """The source checks its shortcuts on the first space, so each run starts at another.

        A first run starts where building does, so that what the check finds there counts for all spaces.
        """
        start = self._store.run_number % len(due) if due and self._held else 0
        mapped: dict[str, _PackedSpace] = {}
        errors: list[CrawlerError] = []
        for number, (part, space) in enumerate((*due[start:], *due[:start]), 1):
            try:
                mapped[space.id] = await self._map_space(part, space)
            except (AuthError, RequestError, FolderError) as error:
                await self._source.confirm_identity()
                errors.append(error)
                self._reporter.report(failures=[self._failure(space, error)])
            self._reporter.emit(SpaceListed(space.key, number, len(due), self._source.requests.total()))
        if len(errors) > 1 and not mapped:
            require_something_read(errors, self._store)
        return mapped

    async def _map_space(self, part: Part, space: Space) -> _PackedSpace:
        run, previous = (
            replace(part.run, reporter=self._reporter.for_a_part()),
            await self._store.previous(space),
        )
        site_map, facts = await self._map_part(run, previous, self._store.style(space))
        outcomes = Outcomes(site_map, previous)

        def pack() -> _PackedSpace:
            self._index.add(space, self._store.directory(space), outcomes, is_due=True)
            pages, is_full = site_map.targeted_pages(), run.settings.crawl.mode == "full"
            records = map(previous.pages.get, (node.id for node in pages))
            new = sum(is_full or not r or r.version != n.version for n, r in zip(pages, records, strict=True))
            packed = zlib.compress(pickle.dumps((site_map, facts), pickle.HIGHEST_PROTOCOL), 1)
            return _PackedSpace(run, space, packed, outcomes.size, (len(pages), new))

        return await compute_over(outcomes.size, pack)

    async def _index_as_held(self, part: Part, space: Space) -> None:
        try:
            previous = await self._store.previous(space)
        except FolderError as error:
            self._reporter.report(failures=[self._failure(space, error)])
            return

        def index() -> None:
            outcomes = Outcomes(self._recorded_map(part, space, previous), previous)
            self._index.add(space, self._store.directory(space), outcomes, is_due=False)
            self._store.note_listings(space, listings(outcomes))

        await compute(index)
        self._to_review.append((part, space))

    async def _review(self, part: Part, space: Space) -> MappedPart | None:
        """A space again, if it holds pages that belong elsewhere now, or shows what has changed in others."""
        index, style = self._index, self._store.style(space)
        leaving = index.leaving(space.id)
        if style.standalone:
            await self._fail_unread_pages(part, space, leaving)
        gone = {key for key in leaving if key in index.arrived or key in index.left_out}
        is_renamed = space.is_superseded and space != self._held[space.id]
        may_be_stale = part.duty == "mend" or (part.duty == "sync" and space.id in index.outdated)
        if not (gone or is_renamed or may_be_stale):
            return None
        previous = await self._store.previous(space)
        staying = replace(previous, pages={k: page for k, page in previous.pages.items() if k not in gone})
        request = replace(part.run.request, spaces=(), roots=())
        run = replace(part.run, request=request, reporter=self._reporter.for_a_part(with_progress=False))
        mapped = self._in_site(run, space, await compute(self._recorded_map, part, space, staying), Facts())
        await prepare_replay(mapped.site_map, previous, may_assume=bool(run.recalled))
        plan = await compute(make_plan, mapped.site_map, previous, style, run.settings)
        if plan.reasons and not style.standalone:
            return self._in_site(run, space, *await self._map_part(run, staying, style))
        return mapped if plan.remove or is_renamed else None

    async def _fail_unread_pages(self, part: Part, space: Space, leaving: set[str]) -> None:
        """A page's readers are no longer known if its space is lost, or if it has not reached its new one."""
        index = self._index
        unsettled = {key for key in leaving if key not in index.arrived and key not in index.left_out}
        if part.duty == "lost" or unsettled:
            async with self._store.open(space, self._reporter.folder_warning) as sink:
                cause = f"Its space, {space.key}," if part.duty == "lost" else "Its present place"
                pages = (p for p in sink.previous.pages.values() if part.duty == "lost" or p.id in unsettled)
                await sink.fail_pages(
                    [
                        Failed(page.id, page.title, f"{cause} could not be read.", Readers(None))
                        for page in pages
                    ]
                )

    async def _files_elsewhere(self, site_map: SiteMap) -> dict[str, tuple[FileRecord, ...]]:
        """The saved files of the pages that come from other spaces, with paths from the top of the export."""
        coming: dict[str, list[str]] = {}
        for key, space_ids in self._index.old_spaces.items():
            if (member := site_map.members.get(key)) and member.role == "targeted":
                for space_id in space_ids:
                    coming.setdefault(space_id, []).append(key)
        files = {}
        for space_id, keys in coming.items():
            space = self._index.spaces[space_id]
            previous, directory = await self._store.previous(space), self._store.directory(space)
            for key in keys:
                files[key] = tuple(
                    replace(f, path=from_top(directory, f.path)) for f in previous.files(key) if f.path
                )
        return files

    def _recorded_map(self, part: Part, space: Space, previous: Snapshot) -> SiteMap:
        """A space that is not pinned follows a change of layout."""
        style = self._store.style(space)
        if space.is_superseded:
            previous = replace(previous, spaces=(space,))
        pinned = part.duty in ("keep", "lost") or style.standalone
        return recorded_map(self._source.site, previous, style.layout, part.run.settings.crawl, pinned=pinned)

    def _in_site(self, run: Run, space: Space, site_map: SiteMap, facts: Facts) -> MappedPart:
        site_map = replace(
            site_map, other_spaces=OtherSpaces(self._index, space.id), open_spaces=self._open_spaces
        )
        return MappedPart(run, space, site_map, facts, self._store.directory(space))

    def _failure(self, space: Space, error: CrawlerError) -> Problem:
        if isinstance(error, FolderError):
            return Problem("space", f"The space {space.key} is left as it is. {error}")
        if space.id in self._held:
            return unreadable(space, space.key, error)
        advice = "To leave it out, add it to CRAWLER_EXCLUDE_SPACES."
        return Problem("space", f"The space {space.key} was not read. {error} {advice}")


def _is_whole(page_id: str, outcomes: Outcomes, run: Run) -> bool:
    """Whether a part now has a page with all that the settings take of it."""
    member, record = outcomes.site_map.members.get(page_id), outcomes.record(page_id)
    if not (member and record) or member.role != "targeted" or page_id in outcomes.failed:
        return False
    is_read = not {"files", "comments"}.intersection(record.sync.pending)
    return is_read and all(file.path or skip_reason(file, run.settings.attachments) for file in record.files)
