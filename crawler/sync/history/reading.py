"""Reading a page's new versions from the source into the sink's keeping."""

from msgspec import Struct
from msgspec.structs import replace

from crawler.errors import ConversionError
from crawler.events import VersionRead
from crawler.model import Node, Version
from crawler.sinks.history.protocol import HistorySink, LastVersion
from crawler.sources.protocol import History, Source
from crawler.state.records import PageRecord
from crawler.sync.history.cached_source import CachedHistory
from crawler.sync.history.old_bodies import LostVersionError, OldBodies
from crawler.sync.history.rendering import PastRenderer
from crawler.sync.history.timeline import current_version, is_later, new_numbers, with_times
from crawler.sync.report import Reporter


class ChangedPage(Struct, frozen=True):
    node: Node
    """As its file has it."""
    record: PageRecord
    last: LastVersion | None
    renderer: PastRenderer


class NewVersion(Struct, gc=False):
    page_id: str
    version: Version
    """Without its body."""
    due: str = ""
    unread: ChangedPage | None = None
    """Its page, while the body is still to be fetched."""
    text: int | None = None
    """Where the sink keeps its Markdown. The current version has none: that is the page's file."""
    lost: bool = False


class VersionReader:
    """Its methods raise `RequestError` for an outage."""

    def __init__(self, source: Source, sink: HistorySink, reporter: Reporter) -> None:
        self._requests = source.requests
        self._source: History = source if source.is_copy else CachedHistory(source, sink.cache)
        self._bodies = OldBodies(self._source)
        self._sink = sink
        self._reporter = reporter

    async def new_versions(self, page: ChangedPage) -> list[NewVersion]:
        """Oldest first. None at all if the source does not have the page."""
        node, current = page.node, current_version(page.node)
        listed = await self._list(page) if node.version > 1 else {node.version: NewVersion(node.id, current)}
        if not listed:
            return []
        if (own := listed.get(node.version)) and own.version.created_at == current.created_at:
            current = replace(current, message=own.version.message)
        numbers = new_numbers([entry.version for entry in listed.values()], current, page.last)
        old = [listed[number] for number in sorted(listed) if number in numbers]
        for entry in old:
            if entry.unread and not entry.version.created_at:
                await self.fetch_body(entry)  # It may bring the time.
        entries = [*(entry for entry in old if not entry.lost), NewVersion(node.id, current)]
        start = page.last.created_at if page.last else node.created_at
        for entry, timed in zip(entries, with_times([each.version for each in entries], start), strict=True):
            entry.due, entry.version = timed
        self._announce(entries[-1])
        return entries

    async def fetch_body(self, entry: NewVersion) -> None:
        page, listed = entry.unread, entry.version
        assert page
        try:
            whole = await self._bodies.fetch(page.node, listed)
        except LostVersionError as error:
            self._lose(entry, page, error)
        else:
            version = replace(listed, title=whole.title or listed.title) if listed.created_at else whole
            await self._keep(entry, page, replace(version, body=whole.body))

    async def _list(self, page: ChangedPage) -> dict[int, NewVersion]:
        """A body that comes with the list is rendered at once, so that a page's versions never pile up."""
        listed = {}
        async for version in self._source.versions(page.node, page.last):
            entry = NewVersion(page.node.id, replace(version, body=None), unread=page)
            listed[version.number] = entry
            may_be_new = is_later(version, page.last) or not version.created_at
            if version.body and may_be_new and version.number < page.node.version:
                await self._keep(entry, page, version)
        return listed

    async def _keep(self, entry: NewVersion, page: ChangedPage, version: Version) -> None:
        assert version.body
        same_title = version.title in ("", page.node.title)
        entry.version = replace(version, body=None, title=page.node.title if same_title else version.title)
        try:
            text = await page.renderer.render(page.record, entry.version.title, version.body)
        except ConversionError as error:
            self._lose(entry, page, error)
        else:
            entry.text, entry.unread = await self._sink.keep(text), None
            self._announce(entry)

    def _lose(self, entry: NewVersion, page: ChangedPage, cause: Exception) -> None:
        entry.lost, entry.unread = True, None
        message = f"Version {entry.version.number} is left out of the history for good: {cause}"
        self._reporter.warn("history", message, page.node)

    def _announce(self, entry: NewVersion) -> None:
        self._reporter.emit(VersionRead(entry.page_id, entry.version.number, self._requests.total()))
