"""Collecting the new versions of each part of an export, and then committing them all in order of time."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from crawler.errors import AuthError, CrawlerError, RequestError, SiteError
from crawler.markdown import Dialect
from crawler.model import Author
from crawler.result import Problem
from crawler.settings import Settings
from crawler.sinks.history.protocol import HistorySink, LastVersion, ReadyVersion, TrackedPage
from crawler.sources.protocol import Source
from crawler.state.records import PageRecord
from crawler.state.snapshot import Snapshot
from crawler.sync.build.caches import UserNames
from crawler.sync.history.reading import ChangedPage, NewVersion, VersionReader
from crawler.sync.history.rendering import PastRenderer
from crawler.sync.history.timeline import current_version, earliest_time, is_later
from crawler.sync.lookups.view import ExportView
from crawler.sync.outcomes import Outcomes
from crawler.sync.report import Reporter
from crawler.sync.select import included_ids
from crawler.sync.targets import markdown_options
from crawler.tasks import compute, for_each

_OUTAGES = (RequestError, SiteError, AuthError)


class HistoryStage:
    def __init__(
        self, source: Source, sink: HistorySink, users: UserNames, settings: Settings, reporter: Reporter
    ) -> None:
        self._source = source
        self._is_zip = source.is_copy
        self._sink = sink
        self._users = users
        self._settings = settings
        self._reporter = reporter
        self._reader = VersionReader(source, sink, reporter)
        self._pages: dict[str, TrackedPage] = {}
        self._last: Mapping[str, LastVersion] = {}
        self._outage: CrawlerError | None = None
        self._horizon: str | None = None
        """After an outage: from this time on, there may be versions that were not read."""

    async def collect(self, outcomes: Outcomes, snapshot: Snapshot, dialect: Dialect, directory: str) -> None:
        """Hand the sink the new versions of the pages whose files now lie in `directory` of the folder.

        All are rendered now, so that nothing of one space stays in memory while the next is built.
        """
        self._last = await self._sink.last_versions()
        records = await compute(self._track, outcomes, snapshot, directory)
        ignored = await self._sink.ignored([self._pages[record.id].path for record in records])
        if not (records := [record for record in records if self._pages[record.id].path not in ignored]):
            return
        # What an included page said at the time is not known.
        options = replace(markdown_options(self._settings), includes_as_links=True)
        view = await compute(ExportView, outcomes)
        renderer = PastRenderer(outcomes.site_map, view, dialect, options, self._users)
        versions: list[NewVersion] = []

        async def list_versions(record: PageRecord) -> None:
            node, listed = record.node(), outcomes.site_map.members[record.id].node
            if listed.version == node.version:
                node = replace(node, version_message=listed.version_message)
            versions.extend(await self._list(ChangedPage(node, record, self._last_of(node.id), renderer)))

        await for_each(records, list_versions, self._settings.crawl.concurrency)
        await self._fetch_bodies(await compute(_unread_in_order, versions))
        await self._enqueue([entry for entry in versions if not entry.lost])

    async def commit(self) -> int:
        """How many versions it committed. After an outage the rest, and the last commit, are left."""
        committed = await self._sink.commit(self._pages, self._horizon)
        if isinstance(self._outage, RequestError):
            message = f"The history stops at a version that could not be read: {self._outage}"
            self._reporter.report(failures=[Problem("history", message)])
        elif self._outage:
            raise self._outage
        return committed

    def _track(self, outcomes: Outcomes, snapshot: Snapshot, directory: str) -> list[PageRecord]:
        """Note the pages, and return those with new versions. The earliest first, to get far in an outage."""
        changed = []
        for record in snapshot.pages.values():
            # Such a page may have been closed to the export's readers since its file was written.
            if record.id in outcomes.failed or outcomes.site_map.members[record.id].role == "pinned":
                continue
            # A space is gone over again to mend its links, and a page that moved can be in two for a while.
            if (known := self._pages.get(record.id)) and known.version >= record.version:
                continue
            node, path = record.node(), directory + record.local_path
            self._pages[node.id] = TrackedPage(path, node.version, included_ids(record), node.live)
            if is_later(current_version(node), last := self._last_of(node.id)):
                changed.append((earliest_time(node, last), record))
        return [record for _, record in sorted(changed, key=lambda pair: pair[0])]

    def _last_of(self, page_id: str) -> LastVersion | None:
        last = self._last.get(page_id)
        return replace(last, zone_may_differ=True) if last and self._is_zip else last

    async def _list(self, page: ChangedPage) -> list[NewVersion]:
        outage = self._outage
        if outage is None or page.node.version <= 1:
            try:
                if not (versions := await self._reader.new_versions(page)):
                    del self._pages[page.node.id]
                return versions
            except _OUTAGES as error:
                outage = error
        self._stop_at(earliest_time(page.node, page.last), outage)
        return []

    async def _fetch_bodies(self, unread: Sequence[NewVersion]) -> None:
        async def fetch(entry: NewVersion) -> None:
            try:
                if self._is_reached(entry):
                    await self._reader.fetch_body(entry)
            except _OUTAGES as error:
                self._stop_at(entry.due, error)

        await for_each(unread, fetch, self._settings.crawl.concurrency)

    async def _enqueue(self, versions: Sequence[NewVersion]) -> None:
        if not (versions := [*filter(self._is_reached, versions)]):
            return
        try:
            authors = await self._authors({entry.version.author_id for entry in versions} - {""})
        except _OUTAGES as error:
            self._stop_at(min(entry.due for entry in versions), error)
        else:
            await self._sink.enqueue(
                ReadyVersion(
                    e.page_id, e.version, e.due, authors.get(e.version.author_id), e.text, self._is_zip
                )
                for e in versions
            )

    def _stop_at(self, time: str, outage: CrawlerError) -> None:
        self._outage = self._outage or outage
        self._horizon = time if self._horizon is None else min(self._horizon, time)

    def _is_reached(self, entry: NewVersion) -> bool:
        return self._horizon is None or entry.due < self._horizon

    async def _authors(self, ids: set[str]) -> dict[str, Author]:
        """A commit is for ever, so a failure that may pass stops the history rather than lose a name."""
        try:
            return await self._source.authors(ids)
        except RequestError as error:
            if error.status not in (400, 401, 403, 404):
                raise
            self._reporter.warn("users", f"Some commits name their author by id: {error}")
            return {}


def _unread_in_order(versions: Sequence[NewVersion]) -> list[NewVersion]:
    """The earliest first, so that all that came before an outage can be committed."""
    return sorted((entry for entry in versions if entry.unread), key=lambda entry: entry.due)
