"""A run on a whole site, in two passes, so that only one space's records are in memory at a time.

Pass one maps every space and keeps a small index for links. Pass two builds them, one after another.
"""

import pickle
import zlib
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from crawler.errors import AuthError, CrawlerError, DeletionGuardError, FolderError, RequestError
from crawler.events import SitePlanned, SpaceDone, SpaceListed
from crawler.model import Node, Space
from crawler.result import ExportResult, LeftOut, Problem, SpaceNote
from crawler.settings import Settings
from crawler.sinks.protocol import SiteSink
from crawler.sources.protocol import Facts, Source
from crawler.state.snapshot import Snapshot
from crawler.sync.commit import listings
from crawler.sync.discover.explorer import Explorer
from crawler.sync.history import HistoryRecorder
from crawler.sync.lookups.site_index import IndexedPage, OtherSpaces, SiteIndex, indexed
from crawler.sync.outcomes import Outcomes
from crawler.sync.pipeline import Pipeline
from crawler.sync.place import SiteMap, recorded_map
from crawler.sync.plan import make_plan
from crawler.sync.report import Reporter
from crawler.sync.site.choice import choose_spaces
from crawler.sync.site.merging import after_mending, merged
from crawler.sync.targets import Request, resolve_exclusions, unreadable
from crawler.tasks import compute


class _MappedSpace(Struct, frozen=True):
    space: Space
    packed: bytes
    """Its site map and facts, which take a twentieth of their size like this."""
    pages: int
    expected: int
    """How many of its pages are new, or have a new version."""
    reporter: Reporter


async def sync_site(
    source: Source,
    sink: SiteSink,
    request: Request,
    settings: Settings,
    reporter: Reporter,
    history: HistoryRecorder | None = None,
) -> ExportResult:
    """The deletion guard stops only its own space, and its error is raised once the others are exported."""
    # Once, as an address with a title would otherwise list its space again for every other.
    excluded_ids = await resolve_exclusions(
        settings.crawl.exclude_pages,
        (*settings.confluence.aliases, *source.aliases),
        Explorer(source, settings.crawl),
    )
    crawl = settings.crawl.model_copy(update={"exclude_pages": sorted(excluded_ids)})
    settings = settings.model_copy(update={"crawl": crawl})
    source.expect_many_spaces()
    pipeline = Pipeline(source, settings, reporter, history)
    run = _SiteRun(source, sink, pipeline, settings, reporter)
    result = await pipeline.commit_history(await run.run(request))
    if run.refusal:
        raise DeletionGuardError(f"{run.refusal} {_rest_of_run(run.refusal, reporter)}")
    return result


def _rest_of_run(refusal: str, reporter: Reporter) -> str:
    """No summary follows an error, and one emptied space must not hide the others' trouble every night."""
    problems = (*reporter.failures.values(), *(each for each in reporter.warnings if each.leaves_gap))
    others = [problem for problem in problems if problem.message != refusal]
    if not others:
        return "Other spaces were exported."
    first = f"page {others[0].page_id}: " * bool(others[0].page_id) + others[0].message
    return f"Other spaces were exported, with further problems ({len(others):,}). The first: {first}"


class _SiteRun:
    def __init__(
        self, source: Source, sink: SiteSink, pipeline: Pipeline, settings: Settings, reporter: Reporter
    ) -> None:
        self.refusal = ""
        """What the deletion guard said of the first space that it stopped."""
        self._source = source
        self._sink = sink
        self._settings = settings
        self._reporter = reporter
        self._pipeline = pipeline
        self._index = SiteIndex()
        self._held_ids = {space.id for space in sink.spaces}
        self._results: dict[str, ExportResult] = {}

    async def run(self, request: Request) -> ExportResult:
        sink, crawl = self._sink, self._settings.crawl
        choice = await choose_spaces(self._source, request, sink.spaces, crawl)
        self._reporter.report(failures=choice.failures, warnings=choice.warnings)
        await sink.assign_directories(choice.requests)
        mapped = await self._map_all(choice.requests)
        due = [each.space for each in mapped]
        failed = [s for s in choice.requests if s.id in self._held_ids and s.id not in self._index.spaces]
        for space in choice.others:
            await self._index_as_recorded(space, pinned=False)
        for space in (*choice.untouched, *failed):
            await self._index_as_recorded(space, pinned=True)
        await sink.begin(due)
        await self._build_all(mapped)
        for space in (*choice.others, *(space for space in due if space.id in self._index.outdated)):
            await self._mend_links(space, replace(request, targets=()))
        empty = ExportResult(
            sink.location,
            crawl.mode,
            crawl.dry_run,
            changes=await sink.commit(had_failures=bool(self._reporter.failures)),
            spaces=(
                *(SpaceNote(s.key, s.name, "exported") for s in due),
                *map(self._exclusion_note, choice.excluded),
            ),
            left_out=(LeftOut("CRAWLER_EXCLUDE_SPACES", "space", len(choice.excluded)),)
            if choice.excluded
            else (),
        )
        return await compute(merged, empty, list(self._results.values()))

    def _exclusion_note(self, space: Space) -> SpaceNote:
        return SpaceNote(
            space.key, space.name, "excluded, but held" if space.id in self._held_ids else "excluded"
        )

    async def _map_all(self, requests: dict[Space, Request]) -> list[_MappedSpace]:
        """The run's one audit falls on the first space, so each run starts at another.

        A first run starts where building does, so that what the audit finds there counts for all spaces.
        """
        spaces = list(requests)
        start = self._sink.run_number % len(spaces) if spaces and self._held_ids else 0
        mapped: dict[Space, _MappedSpace] = {}
        errors: list[CrawlerError] = []
        for number, space in enumerate((*spaces[start:], *spaces[:start]), 1):
            try:
                mapped[space] = await self._map(space, requests[space])
            except (AuthError, RequestError, DeletionGuardError, FolderError) as error:
                await self._source.confirm_identity()
                errors.append(error)
                self._reporter.report(failures=[self._failure(space, error)])
            self._reporter.emit(SpaceListed(space.key, number, len(spaces), self._source.requests.total()))
        # If no space at all can be read, the fault lies with the token or the site.
        if len(errors) > 1 and not mapped and not self.refusal:
            raise errors[0]
        return [mapped[space] for space in spaces if space in mapped]

    def _failure(self, space: Space, error: CrawlerError) -> Problem:
        if isinstance(error, DeletionGuardError | FolderError):
            message = f"The space {space.key} is left as it is. {error}"
            if isinstance(error, DeletionGuardError):
                self.refusal = self.refusal or message
            return Problem("space", message)
        if space.id in self._held_ids:
            return unreadable(space, space.key, error)
        advice = "To leave it out, add it to CRAWLER_EXCLUDE_SPACES."
        return Problem("space", f"The space {space.key} was not read. {error} {advice}")

    async def _map(self, space: Space, request: Request) -> _MappedSpace:
        previous, reporter = await self._sink.previous(space), self._reporter.for_a_part()
        pipeline = self._pipeline.reporting_to(reporter)
        site_map, facts = await pipeline.map_out(request, previous, self._sink.style(space))

        def pack() -> _MappedSpace:
            self._add_to_index(space, Outcomes(site_map, previous), is_due=True)
            pages = [m.node for m in site_map.members.values() if m.role == "targeted" and m.node.has_body]
            packed = zlib.compress(pickle.dumps((site_map, facts), pickle.HIGHEST_PROTOCOL), 1)
            is_full = self._settings.crawl.mode == "full"
            expected = sum(is_full or _has_new_version(node, previous) for node in pages)
            return _MappedSpace(space, packed, len(pages), expected, reporter)

        return await compute(pack)

    async def _index_as_recorded(self, space: Space, *, pinned: bool) -> None:
        """A space that is not pinned follows a change of layout, when its links are mended."""
        try:
            previous = await self._sink.previous(space)
        except FolderError as error:
            self._reporter.report(failures=[self._failure(space, error)])
            return
        site_map = await compute(self._recorded_map, space, previous, pinned=pinned)
        outcomes = Outcomes(site_map, previous)
        await compute(self._add_to_index, space, outcomes, is_due=False)
        await compute(self._sink.note_listings, space, listings(outcomes))

    def _recorded_map(self, space: Space, previous: Snapshot, *, pinned: bool) -> SiteMap:
        layout, crawl = self._sink.style(space).layout, self._settings.crawl
        return recorded_map(self._source.site, previous, layout, crawl, pinned=pinned)

    def _add_to_index(self, space: Space, outcomes: Outcomes, *, is_due: bool) -> None:
        withheld = outcomes.site_map.selection.withheld
        self._index.add(
            space,
            self._sink.directory(space).split("/")[-2],
            _indexed_pages(outcomes),
            withheld,
            is_due=is_due,
        )

    async def _build_all(self, mapped: list[_MappedSpace]) -> None:
        reporter, requests = self._reporter, self._source.requests
        pages, expected = sum(each.pages for each in mapped), sum(each.expected for each in mapped)
        reporter.emit(SitePlanned(len(mapped), pages, expected, requests.total()))
        mapped.reverse()
        while mapped:
            each = mapped.pop()
            site_map, facts = await compute(_unpacked, each.packed)
            await self._build(each.space, site_map, facts, each.reporter)
            reporter.emit(SpaceDone(each.space.key, each.pages, each.expected, requests.total()))

    async def _build(self, space: Space, site_map: SiteMap, facts: Facts, reporter: Reporter) -> None:
        site_map = replace(site_map, other_spaces=OtherSpaces(self._index, space.id))
        async with self._sink.open(space, reporter.folder_warning) as sink:
            result, outcomes = await self._pipeline.reporting_to(reporter).carry_out(
                site_map, facts, sink, self._sink.directory(space)
            )
        await compute(self._index.update, space.id, _indexed_pages(outcomes))
        await compute(self._sink.note_listings, space, listings(outcomes))
        self._reporter.absorb(reporter)
        if first := self._results.get(space.id):
            result = after_mending(first, result, filter(None, map(outcomes.record, outcomes.written)))
        self._results[space.id] = result

    async def _mend_links(self, space: Space, no_targets: Request) -> None:
        """Build again the pages of a space that show what has changed in others."""
        if space.id not in self._index.spaces:
            return
        previous, style = await self._sink.previous(space), self._sink.style(space)
        site_map = await compute(self._recorded_map, space, previous, pinned=False)
        site_map = replace(site_map, other_spaces=OtherSpaces(self._index, space.id))
        if not (await compute(make_plan, site_map, previous, style, self._settings)).reasons:
            return
        reporter = self._reporter.for_a_part(with_progress=False)
        site_map, facts = await self._pipeline.reporting_to(reporter).map_out(no_targets, previous, style)
        await self._build(space, site_map, facts, reporter)


def _indexed_pages(outcomes: Outcomes) -> Iterator[tuple[Node, IndexedPage]]:
    for key, member in outcomes.site_map.members.items():
        if member.node.has_body:
            node = outcomes.node(key)
            yield node, indexed(node, outcomes.link_path(key), member.labels, outcomes.files(key))


def _has_new_version(node: Node, previous: Snapshot) -> bool:
    record = previous.pages.get(node.id)
    return record is None or record.version != node.version


def _unpacked(packed: bytes) -> tuple[SiteMap, Facts]:
    site_map, facts = pickle.loads(zlib.decompress(packed))
    return site_map, facts
