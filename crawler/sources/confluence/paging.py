"""Reading a list to its end, by cursor or by offset. Each row is handed on once."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import quote

from yarl import URL

from crawler.errors import RequestError
from crawler.sources.confluence.replies import Batch, PagingError, Row, decode_row, number, text
from crawler.sources.confluence.routes import parameters, requote
from crawler.sources.confluence.transport import LIMIT, BatchLimit, Transport

T = TypeVar("T")

API_PATH = re.compile(r"/(?:api/v2|rest/api)/.*")
BYTES_PER_TURN = 100_000
MOST_IDLE_BY_CURSOR = 100
MOST_IDLE_BY_OFFSET = 1000
BEYOND_ANY_LIST = 1_000_000
SECOND_LOOKS = 3
# How many batches past the last new row to look, where the links never end.
BLIND_BATCHES = 5
EMPTY_BATCHES = "the site sends empty batches where the list has rows"


class Pager(Generic[T]):
    """Collects what `read` makes of each row of one list. A row that it turns into None is left out.

    A batch that the site cannot manage is asked for again with a lower `limit`. `brief` gives up early on any
    other failure. `enough` is for a list by ids, and says how many there are.
    """

    def __init__(
        self,
        transport: Transport,
        kind: str,
        route: str,
        read: Callable[[Row], T | None],
        *,
        key: str = "id",
        before_batch: Callable[[], None] = lambda: None,
    ) -> None:
        self._transport = transport
        self._kind = kind
        self._route = route
        self._read = read
        self._key = key
        self._before_batch = before_batch
        self.seen: set[str] = set()
        self.items: list[T] = []
        """What has been read so far."""
        most = int(match[0]) if (match := LIMIT.search(route)) else 0
        self.limit = BatchLimit(transport.batch_sizes[_sort_of(route)], most)
        """Its `most` is 0 if the route has no limit."""

    async def first_batch(self, payload: object = None, *, brief: bool = False) -> list[T]:
        """With `brief`, it fails rather than shrinks."""
        self.limit.may_fall = not brief
        await self.take(await self._fetch(self._route, brief, payload))
        return self.items

    async def all(self, *, cloud: bool, brief: bool = False) -> list[T]:
        """For a list that Cloud pages by cursor, and Data Center by offset."""
        return await (self.by_cursor(brief=brief) if cloud else self.by_offset(brief=brief))

    async def by_cursor(self, *, enough: int | None = None, brief: bool = False) -> list[T]:
        async for _ in self._follow_links(enough, brief):
            pass
        return self.items

    async def batches(self, *, brief: bool = False) -> AsyncIterator[list[T]]:
        """By cursor, for a list that is too large to hold or need not be read to its end."""
        async for _ in self._follow_links(None, brief):
            items, self.items = self.items, []
            yield items

    async def _follow_links(self, enough: int | None, brief: bool) -> AsyncIterator[None]:
        """Pauses after each batch. It goes on also through batches that bring nothing new."""
        self._expect(enough, brief)
        route = self._route
        followed = {route}
        idle = 0
        while True:
            batch = await self._fetch(route, brief)
            idle = 0 if await self.take(batch) else idle + 1
            link = batch.next_link or _cursor_link(batch)
            del batch  # The reply is not kept while the caller works.
            yield
            if not link or len(self.items) == enough:
                return
            route = self._follow(link)
            cursor = parameters(route.partition("?")[2]).get("cursor", route)
            if cursor in followed:
                raise PagingError("the site repeated a paging cursor, so the list cannot be read to its end")
            if idle > MOST_IDLE_BY_CURSOR:
                raise PagingError("the site offers more and more batches with nothing new in them")
            followed.add(cursor)

    async def by_offset(
        self, *, thorough: bool = False, enough: int | None = None, brief: bool = False
    ) -> list[T]:
        """For Data Center. `thorough` asks on where no link is offered."""
        self._expect(enough, brief)
        walk = _OffsetWalk(self, brief=brief)
        await walk.run(thorough=thorough, satisfied=lambda: len(self.items) == enough)
        return self.items

    async def batch_at(self, start: int, *, brief: bool, halve: bool = True) -> Batch:
        route = f"{self._route}&start={start}" if start else self._route
        if halve:
            return await self._fetch(route, brief)
        return await self._transport.batch(self._kind, self.limit.applied_to(route), brief=brief)

    def keys(self, batch: Batch) -> Iterator[str]:
        return (self._key_of(decode_row(raw)) for raw in batch.results)

    async def take(self, batch: Batch) -> bool:
        """Whether the batch had a row that we had not seen."""
        known = len(self.seen)
        decoded = 0
        for raw in batch.results:
            row = decode_row(raw)
            if (key := self._key_of(row)) not in self.seen:
                self.seen.add(key)
                if (item := self._read(row)) is not None:
                    self.items.append(item)
            decoded += len(raw)
            if decoded > BYTES_PER_TURN:
                decoded = 0
                await asyncio.sleep(0)
        return len(self.seen) > known

    def _key_of(self, row: Row) -> str:
        return text(row, self._key) or repr(row)

    def _expect(self, enough: int | None, brief: bool) -> None:
        if enough:
            self.limit.most = min(self.limit.most, enough)
            # Such a caller halves its ids instead, which also finds a page that is to blame.
            self.limit.may_fall = not brief

    async def _fetch(self, route: str, brief: bool, payload: object = None) -> Batch:
        self._before_batch()
        if not self.limit.most:
            return await self._transport.batch(self._kind, route, payload=payload, brief=brief)
        self.limit.begin()
        try:
            batch = await self._transport.batch(self._kind, route, brief=brief, limit=self.limit)
        except RequestError:
            self.limit.failed()
            raise
        self.limit.succeeded(has_more=bool(batch.next_link or batch.next_cursor))
        return batch

    def _follow(self, link: str) -> str:
        """The route for a next link. Links come with or without `/wiki`, and lack a gateway's prefix."""
        try:
            url = URL(requote(link), encoded=True)
            foreign = url.absolute and not self._transport.is_own(url)
        except ValueError:
            foreign = True
        if foreign:
            raise PagingError(
                "the site's link to the next batch leads to another origin, and was not followed"
            )
        path, _, query = self._route.partition("?")
        if match := API_PATH.search(url.raw_path):
            path = match[0]
        # A link can leave out parameters that the next batch needs as much as the first.
        offered = parameters(url.raw_query_string)
        missing = [pair for pair in query.split("&") if pair.partition("=")[0] not in offered]
        return f"{path}?{'&'.join(filter(None, [url.raw_query_string, *missing]))}"


def _sort_of(route: str) -> str:
    """What lists of about the same cost a row have in common: the route but for its ids and filters."""
    path, _, query = route.partition("?")
    given = parameters(query)
    return f"{re.sub('[0-9]+', '', path)} {given.get('expand')} {given.get('body-format')}"


def _cursor_link(batch: Batch) -> str:
    """Data Center's scan may give the cursor alone."""
    cursor = str(batch.next_cursor) if type(batch.next_cursor) in (str, int) else ""
    return cursor and f"?cursor={quote(cursor, safe='')}"


class _FarSide(NamedTuple):
    """What the server sends for an offset that no list reaches."""

    endless: bool
    keys: set[str]


class _OffsetWalk:
    """Walks one of Data Center's lists by offset, without believing what its next links say.

    A link's `start` can skip rows, so it never advances further than the server has shown that it reads at
    once. Batches may overlap, repeat or be empty: some servers cut the batch, then drop what we may not see.

    A deletion moves the later rows forward, past a reader who is between two batches. So each batch is asked
    to begin with the last row of the one before, and the walk steps back if it does not.
    """

    def __init__(self, pager: Pager[Any], *, brief: bool) -> None:
        """`brief` gives up early."""
        self._pager = pager
        self._brief = brief
        self._widest = 1
        self._setbacks = 0
        self._far_side: _FarSide | None = None

    async def run(self, *, thorough: bool, satisfied: Callable[[], bool]) -> None:
        """`thorough` asks on after a batch with new rows, even if it offers no link."""
        start = last_news = idle = 0
        before = Batch([])
        while True:
            batch = await self._pager.batch_at(start, brief=self._brief)
            if len(before.results) > 1 and not self._begins_with_known_row(batch):
                start, batch = await self._step_back(start)
            if not batch.results and (batch.next_link or before.next_link):
                start, batch = await self._look_again(start, batch, after_rows=bool(before.results))
            self._widest = max(self._widest, len(batch.results))
            news = await self._pager.take(batch)
            if satisfied() or not (batch.next_link or (thorough and news)):
                return
            if news:
                last_news, idle, self._setbacks = start, 0, 0
            elif await self._is_past_the_end(batch, start - last_news):
                return
            elif (idle := idle + 1) > MOST_IDLE_BY_OFFSET:
                raise PagingError("the site offers more and more batches with nothing new in them")
            start, before = start + self._stride(batch), batch

    def _stride(self, batch: Batch) -> int:
        if batch.results:
            return max(len(batch.results) - 1, 1)
        return min(self._widest, self._pager.limit.rows or self._widest)

    def _begins_with_known_row(self, batch: Batch) -> bool:
        return next(self._pager.keys(batch), None) in self._pager.seen

    async def _step_back(self, start: int) -> tuple[int, Batch]:
        """The nearest earlier batch that joins what we have read."""
        self._setbacks += 1
        if self._setbacks > SECOND_LOOKS:
            raise PagingError(EMPTY_BATCHES)
        step = 1
        while True:
            start, step = max(start - step, 0), 2 * step
            batch = await self._pager.batch_at(start, brief=self._brief)
            if not start or self._begins_with_known_row(batch):
                return start, batch

    async def _look_again(self, start: int, empty: Batch, *, after_rows: bool) -> tuple[int, Batch]:
        """Tell a batch of hidden rows from one that came empty by mistake, by asking from one row earlier.

        `after_rows` says that we came here by counting rows, so that the last of them must come again.
        """
        earlier = max(start - 1, 0)
        for _ in range(SECOND_LOOKS if after_rows or not start else 1):
            batch = await self._pager.batch_at(earlier, brief=self._brief)
            if not self._pager.seen.issuperset(self._pager.keys(batch)):
                return earlier, batch
            if batch.results or not batch.next_link:
                return start, empty
        if after_rows:
            raise PagingError(EMPTY_BATCHES)
        return start, empty

    async def _is_past_the_end(self, batch: Batch, distance: int) -> bool:
        """For a batch with a link and nothing new, `distance` rows after the last batch that had news."""
        far_side = self._far_side = self._far_side or await self._ask_far_side()
        if not far_side.endless or far_side.keys - self._pager.seen:
            return False
        repeats = bool(far_side.keys) and far_side.keys == set(self._pager.keys(batch))
        if not repeats and distance <= BLIND_BATCHES * self._widest:
            return False
        if (number(batch.total) or 0) > len(self._pager.seen):
            raise PagingError(f"the site counts {batch.total} rows, but sends only {len(self._pager.seen)}")
        return True

    async def _ask_far_side(self) -> _FarSide:
        try:
            batch = await self._pager.batch_at(BEYOND_ANY_LIST, brief=True, halve=False)
        except RequestError:
            # Nothing speaks against the links then, so they are followed to their end.
            return _FarSide(endless=False, keys=set())
        return _FarSide(endless=bool(batch.next_link), keys=set(self._pager.keys(batch)))
