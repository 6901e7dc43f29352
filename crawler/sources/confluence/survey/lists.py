"""Reading files and comments from bulk lists: what Cloud and Data Center do alike."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, TypeVar

import anyio
from msgspec import msgpack

from crawler.errors import RequestError
from crawler.model import Attachment, Comment, CommentRow, Node, NodeRow, Space, Value
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import Batch, Row
from crawler.sources.confluence.survey import search
from crawler.sources.confluence.transport import Transport
from crawler.tasks import compute_over

if TYPE_CHECKING:
    from sqlite3 import Connection

T = TypeVar("T")
RowType = Literal["attachment", "comment"]

FAILURES_BEFORE_GIVING_UP = 2
# Requests that a list may spend on rows that nobody wants, for each wanted page.
WASTE_PER_PAGE = 0.01
WASTE_PER_NEW_PAGE = 0.1
# The further requests for each page that it takes to read a list of comments with their text.
TEXT_COST_PER_PAGE = 0.004

TOO_LONG = "it is long, and mostly about pages outside the export"
FILE = msgpack.Decoder(Attachment)

MOST_BYTES_IN_MEMORY = 2_000_000
SCHEMA = """
    PRAGMA journal_mode = OFF; PRAGMA cache_size = -500;
    CREATE TABLE rows (key, value); CREATE INDEX keys ON rows (key)
"""


class TooLongError(RequestError):
    """A bulk list works, but holds too much of what is not wanted."""


class Demand(Value, frozen=True):
    """What a run wants of one space's bulk lists, by which the source judges how to read them."""

    space: Space
    page_ids: tuple[str, ...]
    new: int
    """How many of the pages no earlier run has."""
    discussed: float
    """About how many of them will be written with comments."""


class ListedComments(Value, frozen=True):
    rows: dict[str, list[CommentRow]]
    """By page id."""
    with_replies: frozenset[bool]
    """The values of `inline` for which the lists held a reply. For the others they may leave replies out."""


class Spool:
    """Where the rows of a long list wait: in memory while they are few, then in a temporary database."""

    def __init__(self) -> None:
        self._unsaved: dict[str, list[bytes]] = {}
        self._unsaved_bytes = 0
        self._spilled = False
        self._failure = ""
        self._database: Connection | None = None
        self._lock = anyio.Lock(fast_acquire=True)

    def add(self, key: str, value: bytes) -> None:
        # A copy, as the encoder's buffer is larger than what it holds.
        self._unsaved.setdefault(key, []).append(bytes(memoryview(value)))
        self._unsaved_bytes += len(value)

    async def relieve_memory(self) -> None:
        async with self._lock:
            # Only opening the database is dear.
            if self._unsaved_bytes > MOST_BYTES_IN_MEMORY / (10 if self._spilled else 1):
                unsaved, self._unsaved, self._unsaved_bytes = self._unsaved, {}, 0
                self._spilled = True
                rows = ((key, value) for key, values in unsaved.items() for value in values)
                with suppress(RequestError):  # Whoever reads is told.
                    await self._use(
                        lambda base: base.executemany("INSERT INTO rows VALUES (?, ?)", rows).close()
                    )

    async def get(self, key: str) -> list[bytes]:
        """In the order in which they were added; `RequestError` if any value, of any key, was lost."""
        query = "SELECT value FROM rows WHERE key = ? ORDER BY rowid"
        async with self._lock:
            saved = (
                await self._use(lambda base: base.execute(query, [key]).fetchall()) if self._spilled else []
            )
            return [*(value for (value,) in saved), *self._unsaved.get(key, ())]

    async def aclose(self) -> None:
        self._unsaved = {}
        if self._database:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self._database.close)

    async def _use(self, work: Callable[["Connection"], T]) -> T:
        return await anyio.to_thread.run_sync(self._use_in_thread, work)

    def _use_in_thread(self, work: Callable[["Connection"], T]) -> T:
        import sqlite3

        if not self._failure:
            try:
                if self._database is None:
                    # SQLite deletes a database without a name by itself, also when the process is killed.
                    self._database = sqlite3.connect("", check_same_thread=False)
                    self._database.executescript(SCHEMA)
                with self._database:
                    return work(self._database)
            except sqlite3.Error as error:
                self._failure = f"its rows cannot be kept in the temporary folder ({error})"
        raise RequestError(self._failure)


class Reading:
    """One pass over the lists of one type of row. It stops where the unwanted rows cost too much."""

    def __init__(
        self, transport: Transport, spool: Spool, row_type: RowType, demands: Sequence[Demand]
    ) -> None:
        self.space_of = {page_id: demand.space.id for demand in demands for page_id in demand.page_ids}
        self.pages_with_text_due = sum(demand.discussed for demand in demands)
        self._transport = transport
        self._spool = spool
        self._row_type = row_type
        self._new_pages = sum(demand.new for demand in demands)
        self._allowance = 2 + WASTE_PER_PAGE * len(self.space_of)
        self._estimated = False
        self._rows = self._kept = self._widest = 0

    def keep(self, page_id: str, row: object) -> None:
        self._kept += 1
        self._spool.add(f"{self._row_type}s in {self.space_of[page_id]}", msgpack.encode(row))

    def keep_comment(self, page_id: str, comment: Comment, row: object) -> None:
        """Its text is kept too, unless the row lacks something that the page would tell."""
        self.keep(page_id, (page_id, row))
        if comment.body.text and comment.created_at:
            self._spool.add(f"texts on {page_id}", msgpack.encode(comment))

    def pager(self, path: str, read: Callable[[Row], None]) -> Pager[None]:
        return _WatchedPager(self._transport, path, read, self._after_batch)

    async def _after_batch(self, batch: Batch) -> None:
        await self._spool.relieve_memory()
        self._rows += len(batch.results)
        self._widest = max(self._widest, len(batch.results), 1)
        if not (batch.next_link or batch.next_cursor):
            return
        wasted = (self._rows - self._kept) / self._widest
        if wasted > self._allowance / 4 and not self._estimated:
            self._estimated = True
            await self._weigh_the_rest()
        if wasted > self._allowance:
            raise TooLongError(TOO_LONG)

    async def _weigh_the_rest(self) -> None:
        """A first export saves much by a list, so it may spend more on one whose end is known."""
        if (length := await search.count(self._transport, self._row_type)) >= self._rows:
            self._allowance += WASTE_PER_NEW_PAGE * self._new_pages
            if (length - self._rows) / self._widest > self._allowance:
                raise TooLongError(TOO_LONG)


class _WatchedPager(Pager[None]):
    def __init__(
        self,
        transport: Transport,
        path: str,
        read: Callable[[Row], None],
        after_batch: Callable[[Batch], Awaitable[None]],
    ) -> None:
        super().__init__(transport, "lists", path, read)
        self._after_batch = after_batch

    async def take(self, batch: Batch) -> bool:
        news = await super().take(batch)
        await self._after_batch(batch)
        return news


class BaseLists(ABC):
    """The files and comments of many pages at once, from the site's database.

    A list that is refused, fails or is too long raises `RequestError`.
    """

    requests_per_discussion: int
    """What it costs to ask a page that has comments for them."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._spool = Spool()
        self._demands: dict[str, Demand] = {}
        self._problems: dict[tuple[RowType, str], str] = {}
        """By space id, for each list that was read; empty where that went well."""
        self._failures: Counter[RowType] = Counter()
        self._last_failure: dict[RowType, str] = {}
        self._locks: dict[RowType, anyio.Lock] = defaultdict(anyio.Lock)
        self._with_replies: set[bool] = set()

    async def aclose(self) -> None:
        await self._spool.aclose()

    def nodes(self, space: Space) -> dict[str, NodeRow]:
        """The labels and restrictions that came with the space's listing, if any. They are given once."""
        return {}

    async def expect(self, demand: Demand) -> None:
        """Call it once for each space before its lists are read. One reading serves all expected so far."""
        self._demands[demand.space.id] = demand

    async def files(self, space: Space) -> dict[str, list[Attachment] | None]:
        """By page id. An expected page that is absent has none; None says to ask the page."""
        rows = await self._rows("attachment", space, self._read_files)
        return await compute_over(len(rows), _files_by_page, rows)

    async def comments(self, space: Space) -> ListedComments:
        """The comments of the expected pages, without their text."""
        rows = await self._rows("comment", space, self._read_comments)
        threads = await compute_over(len(rows), self._threads, rows)
        return ListedComments(threads, frozenset(self._with_replies))

    async def texts(self, node: Node, rows: Sequence[CommentRow]) -> list[Comment] | None:
        """Those comments in full, if their text came with the list."""
        try:
            saved = await self._spool.get(f"texts on {node.id}")
        except RequestError:
            return None
        found = {comment.id: comment for comment in (msgpack.decode(each, type=Comment) for each in saved)}
        if not all(row.id in found and (found[row.id].quote or not _quotes(row)) for row in rows):
            return None
        return await self._completed(node, [(found[row.id], row) for row in rows])

    def _text_pays(self, reading: Reading) -> bool:
        """Batches with text are shorter, which is a loss on a night when few pages are written."""
        saving = reading.pages_with_text_due * self.requests_per_discussion
        return saving > TEXT_COST_PER_PAGE * len(reading.space_of)

    async def _rows(
        self, row_type: RowType, space: Space, read: Callable[[Space, Reading], Awaitable[None]]
    ) -> list[bytes]:
        async with self._locks[row_type]:
            if (row_type, space.id) not in self._problems:
                unread = [key for key in self._listed_with(space) if (row_type, key) not in self._problems]
                reading = Reading(
                    self._transport, self._spool, row_type, [self._demands[key] for key in unread]
                )
                problem = await self._problem_with(row_type, lambda: read(space, reading))
                self._problems.update(((row_type, key), problem) for key in unread)
        if problem := self._problems[row_type, space.id]:
            raise (TooLongError if problem == TOO_LONG else RequestError)(problem)
        return await self._spool.get(f"{row_type}s in {space.id}")

    async def _problem_with(self, row_type: RowType, read: Callable[[], Awaitable[None]]) -> str:
        """A list that fails for one space after another is not tried for the rest."""
        if self._failures[row_type] < FAILURES_BEFORE_GIVING_UP:
            try:
                await read()
            except RequestError as error:
                self._failures[row_type] += not isinstance(error, TooLongError)
                self._last_failure[row_type] = str(error)
            else:
                self._failures[row_type] = 0
                return ""
        return self._last_failure[row_type]

    @abstractmethod
    def _listed_with(self, space: Space) -> Iterable[str]:
        """The ids of the expected spaces whose rows come in the same lists as this one's."""

    @abstractmethod
    async def _read_files(self, space: Space, reading: Reading) -> None: ...

    @abstractmethod
    async def _read_comments(self, space: Space, reading: Reading) -> None: ...

    @abstractmethod
    def _threads(self, saved: list[bytes]) -> dict[str, list[CommentRow]]:
        """By page id, from the rows that `_read_comments` kept."""

    @abstractmethod
    async def _completed(self, node: Node, listed: list[tuple[Comment, CommentRow]]) -> list[Comment]:
        """The comments as the page's own answer would give them."""


def _quotes(row: CommentRow) -> bool:
    return row.inline and not row.parent_id


def _files_by_page(saved: list[bytes]) -> dict[str, list[Attachment] | None]:
    found: dict[str, list[Attachment]] = {}
    for file in map(FILE.decode, saved):
        found.setdefault(file.page_id, []).append(file)
    # Without its version, a row cannot show that a file is unchanged.
    return {key: files if all(file.version for file in files) else None for key, files in found.items()}
