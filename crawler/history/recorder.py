"""Collecting the new versions of each part of an export, and then committing them all in order of time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from anyio.to_thread import run_sync
from msgspec import Struct
from msgspec.structs import replace

from crawler.errors import AuthError, CrawlerError, FolderError, RequestError, SiteError
from crawler.history.committer import Committer, ignored, open_repository
from crawler.history.git import Repository
from crawler.history.log import LastVersion, Log, ReadyVersion
from crawler.history.store import VersionStore
from crawler.history.versions import (
    ChangedPage,
    NewVersion,
    VersionReader,
    current_version,
    earliest_time,
    is_later,
)
from crawler.markdown import Dialect, Options, may_list_pages, parse, render_page
from crawler.markdown.resolver import FileRef, Link
from crawler.model import Author, Body, Node
from crawler.result import Problem
from crawler.settings import Settings
from crawler.sinks.folder.disk import explained
from crawler.sources.protocol import Source
from crawler.state.records import PageRecord
from crawler.state.snapshot import Snapshot
from crawler.sync.build.caches import UserNames
from crawler.sync.build.drafting import ROW_CHARACTERS, convert
from crawler.sync.build.resolver import HostPage, Needs, PageResolver
from crawler.sync.lookups.recording import Dependencies
from crawler.sync.lookups.view import ExportView, PageFiles, page_info
from crawler.sync.outcomes import Outcomes
from crawler.sync.place import SiteMap
from crawler.sync.report import Reporter
from crawler.tasks import compute

T = TypeVar("T")

_OUTAGES = (RequestError, SiteError, AuthError)
_RUNS_BEFORE_GIVING_UP = 3


class GitHistory:
    def __init__(
        self, root: Path, source: Source, settings: Settings, reporter: Reporter, held: ExitStack
    ) -> None:
        """Blocking."""
        self._root = root
        self._source = source
        self._settings = settings
        self._reporter = reporter
        self._store = VersionStore(root, held)
        self._reader = VersionReader(source, self._store, reporter)
        self._collected: dict[str, int] = {}
        """The version of each changed page."""
        self._unread: set[tuple[str, int]] = set()
        self._outage: CrawlerError | None = None
        self._horizon: str | None = None
        """After an outage: from this time on, there may be versions that were not read."""

    async def collect(
        self,
        outcomes: Outcomes,
        snapshot: Snapshot,
        dialect: Dialect,
        options: Options,
        directory: str,
        users: UserNames,
    ) -> None:
        """All are rendered now, so that nothing of one space stays in memory while the next is built."""
        if not (records := await self._blocking(partial(self._changed, outcomes, snapshot, directory))):
            return
        # What an included page said at the time is not known.
        options = replace(options, includes_as_links=True)
        renderer = _PastRenderer(
            outcomes.site_map, await compute(ExportView, outcomes), dialect, options, users
        )
        histories: list[list[NewVersion]] = []

        async def list_versions(record: PageRecord) -> None:
            node, listed = record.node(), outcomes.site_map.members[record.id].node
            if listed.version == node.version:
                node = replace(node, version_message=listed.version_message)
            if node.id in self._collected:
                await self._store.withdraw(node.id)
            self._collected[node.id] = node.version
            page = ChangedPage(node, self._last_of(node.id), partial(renderer.render, record))
            histories.append(await self._list(page))

        await self._reader.for_each(records, list_versions, self._settings.crawl.concurrency)
        # The earliest first, so that all that came before an outage can be committed.
        unread = (entry for versions in histories for entry in versions if not entry.is_read)
        in_order = await compute(lambda: sorted(unread, key=lambda entry: entry.due))
        await self._reader.for_each(in_order, self._fetch_body, self._settings.crawl.concurrency)
        await self._enqueue([entry for versions in histories for entry in self._committable(versions)])

    async def commit(self) -> int:
        """After an outage, the versions beyond it and the rest of the export are left for the next run."""
        await self._store.flush()
        count, warnings = await self._blocking(self._commit)
        self._reporter.report(warnings=warnings)
        if isinstance(self._outage, RequestError):
            message = f"The history stops at a version that could not be read: {self._outage}"
            self._reporter.report(failures=[Problem("history", message)])
        elif self._outage:
            raise self._outage
        return count

    def _commit(self) -> tuple[int, list[Problem]]:
        edited_ids, count = self._store.page_ids(self._horizon), 0
        if self._outage and not edited_ids:
            return 0, []
        # The export may have taken hours, in which the user may have pulled, or begun a merge.
        repository, log = open_repository(self._root, self._at_start)
        if log.last != self._at_start[1].last:
            raise FolderError(
                f"The page history in {self._root} changed while the export ran, as by git pull. "
                "Nothing was committed; run again."
            )
        committer = Committer(repository, log, edited_ids)
        committer.rewrite()
        for versions in self._store.rounds(self._horizon) if edited_ids else ():
            count += committer.commit_versions(versions, self._store)
        if not self._outage:
            committer.finish(self._unread, after_versions=count > 0)
            self._store.delete()
        return count, committer.warnings

    @cached_property
    def _at_start(self) -> tuple[Repository, Log]:
        """The first use blocks."""
        return open_repository(self._root)

    def _changed(self, outcomes: Outcomes, snapshot: Snapshot, directory: str) -> list[PageRecord]:
        """The pages with new versions. The earliest first, to get far in an outage."""
        repository, _ = self._at_start
        changed: dict[str, tuple[str, PageRecord]] = {}
        for record in snapshot.pages.values():
            # Such a page may have been closed to the export's readers since its file was written.
            if record.id in outcomes.failed or outcomes.site_map.members[record.id].role == "pinned":
                continue
            # A space is gone over again to mend its links, and a page that moved can be in two for a while.
            if self._collected.get(record.id, -1) >= record.version:
                continue
            # An HTML export has no versions, and may have no dates. Such a page is the exporter's to commit.
            if not ((node := record.node()).version or node.modified_at):
                continue
            if is_later(current_version(node), last := self._last_of(node.id)):
                changed[directory + record.local_path] = earliest_time(node, last), record
        for path in ignored(repository, changed):
            del changed[path]
        return [record for _, record in sorted(changed.values(), key=lambda pair: pair[0])]

    def _last_of(self, page_id: str) -> LastVersion | None:
        last = self._at_start[1].last.get(page_id)
        return replace(last, zone_may_differ=True) if last and self._source.is_copy else last

    async def _list(self, page: ChangedPage) -> list[NewVersion]:
        outage = self._outage
        if outage is None or page.node.version <= 1:
            try:
                versions = await self._reader.new_versions(page)
            except _OUTAGES as error:
                outage = error
            else:
                if page.error and not versions:
                    self._hold(page.node, f"its versions could not be listed: {page.error}")
                return versions
        self._stop_at(earliest_time(page.node, page.last), outage)
        return []

    async def _fetch_body(self, entry: NewVersion) -> None:
        try:
            if self._is_reached(entry):
                await self._reader.fetch_body(entry)
        except _OUTAGES as error:
            self._stop_at(entry.due, error)

    def _committable(self, versions: Sequence[NewVersion]) -> Iterator[NewVersion]:
        """A page's versions as far as the first that a later run may yet get."""
        is_held = False
        for entry in filter(self._is_reached, versions):
            node, number, error = entry.page.node, entry.version.number, entry.error
            runs = self._at_start[1].unread[node.id, number] + 1
            if entry.is_read:
                yield from () if is_held else (entry,)
            elif error and (self._reader.is_final(error) or runs >= _RUNS_BEFORE_GIVING_UP):
                if not is_held:
                    message = f"Version {number} is left out of the history for good: {error}"
                    self._reporter.warn("history", message, node)
            else:
                self._unread.update([(node.id, number)] if error else [])
                if not is_held:
                    self._hold(node, f"version {number} could not be read: {error or entry.page.error}")
                is_held = True

    def _hold(self, node: Node, reason: str) -> None:
        problem = Problem("history", f"Its history waits for a later run, as {reason}", node.id, node.title)
        self._reporter.report(failures=[problem])

    async def _enqueue(self, versions: Sequence[NewVersion]) -> None:
        if not versions:
            return
        try:
            authors = await self._authors({entry.version.author_id for entry in versions} - {""})
        except _OUTAGES as error:
            self._stop_at(min(entry.due for entry in versions), error)
            return
        for entry in versions:
            author = authors.get(entry.version.author_id)
            page = entry.page
            ready = ReadyVersion(page.node.id, entry.version, author, self._source.is_copy, bool(page.last))
            await self._store.enqueue(ready, entry.due)

    async def _authors(self, ids: set[str]) -> dict[str, Author]:
        """A commit is for ever, so a failure that may pass stops the history rather than lose a name."""
        try:
            return await self._source.authors(ids)
        except RequestError as error:
            if error.status not in (400, 401, 403, 404):
                raise
            self._reporter.warn("users", f"Some commits name their author by id: {error}")
            return {}

    def _stop_at(self, time: str, outage: CrawlerError) -> None:
        self._outage = self._outage or outage
        self._horizon = time if self._horizon is None else min(self._horizon, time)

    def _is_reached(self, entry: NewVersion) -> bool:
        return self._horizon is None or entry.due < self._horizon

    async def _blocking(self, work: Callable[[], T]) -> T:
        with explained(self._root):
            return await run_sync(work)


class _PastResolver(PageResolver, frozen=True):
    def file(self, ref: FileRef) -> Link | None:
        """A file that an exported page no longer has is gone from the site too, so it gets no link there."""
        missing = len(self.needs.missing_files)
        link = super().file(ref)
        return link if len(self.needs.missing_files) == missing else None


class _PastRenderer(Struct, frozen=True):
    """An old version as Markdown, at its page's present path and with the export's present links."""

    site_map: SiteMap
    view: ExportView
    dialect: Dialect
    options: Options
    users: UserNames

    async def render(self, record: PageRecord, title: str, body: Body) -> bytes:
        site_map, member = self.site_map, self.site_map.members[record.id]
        info = page_info(member, record.node(), "")
        host = HostPage(info, record.local_path, member.guards, PageFiles(record.files), self.dialect.href)
        document = await convert(len(body.text), lambda: parse(body))
        size = (
            len(body.text) + may_list_pages(document, self.options) * len(site_map.members) * ROW_CHARACTERS
        )

        def draft() -> tuple[str, set[str]]:
            needs = Needs(Dependencies(self.view))
            resolver = _PastResolver(site_map.site, host, info, {}, self.users.names, needs, site_map.aliases)
            return render_page(document, title, resolver, self.dialect, self.options).text, needs.wanted_users

        text, mentioned = await convert(size, draft)
        await self.users.learn(mentioned)
        if any(user_id in self.users.names for user_id in mentioned):
            text, _ = await convert(size, draft)
        return text.encode()
