"""Reading a page's new versions: which they are, when each is due, and whose fault a failure is."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from crawler.errors import ConversionError, RequestError
from crawler.events import VersionRead
from crawler.history.log import LastVersion
from crawler.history.store import VersionStore
from crawler.model import Body, Node, Version
from crawler.sources.protocol import Source
from crawler.sync.report import Reporter
from crawler.tasks import for_each

T = TypeVar("T")

_GONE = (404, 410)
# Each of these has spent all its retries, so a site on which nothing works must not be asked for every page.
_MOST_FAILED_PAGES_IN_A_ROW = 50
_NO_TIME = "1970-01-01T00:00:00Z"
_ZONE_STEP = timedelta(minutes=15)
_WIDEST_ZONE = timedelta(hours=14)
_Question = Literal["list", "body"]


class ChangedPage(Struct):
    node: Node
    """As its file has it."""
    last: LastVersion | None
    render: Callable[[str, Body], Awaitable[bytes]]
    """From an old title and body."""
    error: RequestError | None = None
    """Why the site gives none of its versions."""


class NewVersion(Struct, gc=False):
    page: ChangedPage
    version: Version
    """Without its body."""
    due: str = ""
    """Its place in the order of time."""
    is_read: bool = False
    error: RequestError | ConversionError | None = None
    """Why this one cannot be had, although the page's others can."""


class VersionReader:
    """Puts old versions into the store as Markdown. It raises a `RequestError` only for an outage, in which
    the site fails at what it could do a moment ago.

    The key of each answer that it keeps holds a time, as a number comes to mean another version when one is
    deleted.
    """

    def __init__(self, source: Source, store: VersionStore, reporter: Reporter) -> None:
        self._source = source
        self._store = store
        self._reporter = reporter
        self._keeps_answers = not source.is_copy
        self._worked: dict[_Question, Callable[[], Awaitable[object]]] = {}
        self._failed_in_a_row = 0
        self._hopeless: RequestError | None = None
        """After too many failures in a row, what each further page is taken to fail with."""

    async def for_each(self, items: Sequence[T], read: Callable[[T], Awaitable[None]], limit: int) -> None:
        """Oldest first. If too many fail, the rest go newest first, lest the same ones block every run."""
        put_off: list[T] = []

        async def attempt(item: T) -> None:
            if self._hopeless:
                put_off.append(item)
            else:
                await read(item)

        await for_each(items, attempt, limit)
        if put_off:
            self._hopeless = None
            await for_each(put_off[::-1], read, limit)

    async def new_versions(self, page: ChangedPage) -> list[NewVersion]:
        """Oldest first. None at all if the source does not have the page, or with the page's `error`."""
        node, current = page.node, current_version(page.node)
        if self._hopeless and node.version > 1:
            page.error = self._hopeless
            return []
        try:
            listed = await self._list(page) if node.version > 1 else {node.version: NewVersion(page, current)}
        except RequestError as error:
            await self._require_working_site("list", error)
            self._fail(page, error)
            return []
        if not listed:
            return []
        if (own := listed.get(node.version)) and own.version.created_at == current.created_at:
            current = replace(current, message=own.version.message)
        numbers = _new_numbers([entry.version for entry in listed.values()], current, page.last)
        entries = [listed[number] for number in sorted(listed) if number in numbers]
        for entry in entries:
            if not entry.version.created_at:
                await self.fetch_body(entry)  # It may bring the time.
        entries.append(NewVersion(page, current))
        times = _with_times([entry.version for entry in entries], earliest_time(node, page.last))
        for entry, timed in zip(entries, times, strict=True):
            entry.due, entry.version = timed
        self._note_read(entries[-1])
        return entries

    async def fetch_body(self, entry: NewVersion) -> None:
        entry.page.error = entry.page.error or self._hopeless
        if entry.is_read or entry.error or entry.page.error:
            return
        node, listed = entry.page.node, entry.version
        try:
            whole = await self._old_version(node, listed)
        except RequestError as error:
            await self._require_working_site("body", error)
            if await self._gives_current(node):
                entry.error = error
            else:
                self._fail(entry.page, error)
        else:
            version = replace(listed, title=whole.title or listed.title) if listed.created_at else whole
            await self._keep(entry, replace(version, body=whole.body))

    def is_final(self, error: RequestError | ConversionError) -> bool:
        """Whether a version's error would be the same in every run."""
        return isinstance(error, ConversionError) or (error.status in _GONE and "body" in self._worked)

    async def _list(self, page: ChangedPage) -> dict[int, NewVersion]:
        """A body that comes with the list is rendered at once, so that a page's versions never pile up."""
        listed = {}
        async for version in self._versions(page.node, page.last):
            entry = listed[version.number] = NewVersion(page, replace(version, body=None))
            may_be_new = is_later(version, page.last) or not version.created_at
            if version.body and may_be_new and version.number < page.node.version:
                await self._keep(entry, version)
        return listed

    async def _versions(self, node: Node, since: Version | None) -> AsyncIterator[Version]:
        start = f"{since.number} {since.created_at}" if since else "the start"
        key = f"{node.id} {node.version} {node.modified_at} back to {start}"
        listed = (await self._store.answer(key) if self._keeps_answers else None) or []
        if listed:
            for version in listed:
                yield version
            return
        async for version in self._source.versions(node, since):
            if version.body and version.number < node.version:
                await self._keep_answer(node, version)
            listed.append(replace(version, body=None))
            yield version
        # A version may lack its time because of a failure that has passed.
        if self._keeps_answers and all(version.created_at for version in listed):
            await self._store.keep_answer(key, listed)
        self._note_working("list", partial(self._list_newest, node))

    async def _list_newest(self, node: Node) -> None:
        async for _ in self._source.versions(node, current_version(node)):
            pass

    async def _old_version(self, node: Node, version: Version) -> Version:
        if self._keeps_answers and (known := await self._store.answer(_key(node, version))):
            return known[0]
        whole = await self._source.old_version(node, version)
        self._note_working("body", partial(self._source.old_version, node, version))
        await self._keep_answer(node, whole)
        return whole

    async def _keep_answer(self, node: Node, version: Version) -> None:
        if self._keeps_answers and version.created_at:
            await self._store.keep_answer(_key(node, version), [version])

    async def _keep(self, entry: NewVersion, version: Version) -> None:
        assert version.body
        node = entry.page.node
        entry.version = replace(version, body=None, title=version.title or node.title)
        try:
            text = await entry.page.render(entry.version.title, version.body)
        except ConversionError as error:
            entry.error = error
        else:
            await self._store.keep_text(node.id, version.number, text)
            self._note_read(entry)

    def _note_read(self, entry: NewVersion) -> None:
        entry.is_read = True
        self._reporter.emit(
            VersionRead(entry.page.node.id, entry.version.number, self._source.requests.total())
        )

    def _note_working(self, question: _Question, ask_again: Callable[[], Awaitable[object]]) -> None:
        self._worked[question], self._failed_in_a_row, self._hopeless = ask_again, 0, None

    async def _require_working_site(self, question: _Question, cause: RequestError) -> None:
        try:
            if ask_again := self._worked.get(question):
                await ask_again()
                self._note_working(question, ask_again)
        except RequestError:
            raise cause from None

    async def _gives_current(self, node: Node) -> bool:
        ask = partial(self._source.old_version, node, Version(node.version, "", ""))
        try:
            await ask()
        except RequestError as error:
            # That the current version is not among the old ones is an answer too.
            return error.status in _GONE
        self._note_working("body", ask)
        return True

    def _fail(self, page: ChangedPage, error: RequestError) -> None:
        self._failed_in_a_row += not (page.error or error.refused)
        if self._failed_in_a_row >= _MOST_FAILED_PAGES_IN_A_ROW:
            self._hopeless = error
        page.error = error


def _key(node: Node, version: Version) -> str:
    return f"{node.id} {version.number} {version.created_at}"


def current_version(node: Node) -> Version:
    return Version(node.version, node.modified_at, node.modified_by, node.version_message, node.title)


def is_later(version: Version, last: LastVersion | None) -> bool:
    """Deleting a version lowers the later ones' numbers, so up to the last number only the time tells."""
    if last is None or version.number > last.number:
        return True
    return version.created_at > last.created_at and not _is_same(version, last)


def _is_same(version: Version, last: LastVersion) -> bool:
    if version.number != last.number:
        return False
    if last.zone_may_differ:
        with suppress(ValueError):
            shift = abs(datetime.fromisoformat(version.created_at) - datetime.fromisoformat(last.created_at))
            return shift <= _WIDEST_ZONE and not shift % _ZONE_STEP
    return version.created_at == last.created_at


def earliest_time(node: Node, last: Version | None) -> str:
    """No new version of the page is due before this."""
    return last.created_at if last else node.created_at


def _new_numbers(listed: Sequence[Version], current: Version, last: LastVersion | None) -> range:
    """Those of the old versions that are still to be committed."""
    times = {version.number: version.created_at for version in listed}
    end = current.number
    if current.created_at and times.get(end) != current.created_at:
        # The page may have been renumbered since its file was written.
        end = max((n for n, time in times.items() if n < end and time == current.created_at), default=end)
    if last is None:
        return range(end)
    if any(_is_same(version, last) for version in listed):
        return range(last.number + 1, end)
    after_last = (number + 1 for number, time in times.items() if time == last.created_at)
    later = (version.number for version in listed if is_later(version, last))
    return range(min(max(after_last, default=end), min(later, default=end)), end)


def _with_times(versions: Sequence[Version], start: str) -> Iterator[tuple[str, Version]]:
    """Each of a page's versions, oldest first, with when it is due.

    One without a date gets the second after the one before it. A wrong clock never changes their order.
    """
    due = ""
    for index, version in enumerate(versions):
        if not version.created_at:
            guess = _second_after(due or start) if version.number > 1 else start
            following = next((each.created_at for each in versions[index:] if each.created_at), "")
            version = replace(version, created_at=min(filter(None, (guess, following)), default=_NO_TIME))
        due = max(due, version.created_at)
        yield due, version


def _second_after(time: str) -> str:
    try:
        return f"{datetime.fromisoformat(time) + timedelta(seconds=1):%Y-%m-%dT%H:%M:%SZ}"
    except (ValueError, OverflowError):
        return time
