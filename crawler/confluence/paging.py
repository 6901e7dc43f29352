"""Reading a list to its end, by cursor or by offset. Each row is handed on once."""

import asyncio
import re
from collections.abc import Callable
from typing import Generic, TypeVar
from urllib.parse import quote

from yarl import URL

from crawler.confluence.replies import Batch, Row, decode_row, number, text
from crawler.confluence.routes import parameters, requote
from crawler.confluence.transport import Transport
from crawler.errors import RequestError

T = TypeVar("T")

API_PATH = re.compile(r"/(?:api/v2|rest/api)/.*")
BYTES_PER_TURN = 100_000


class PagingError(RequestError):
    """The list's links lead nowhere, so what was read may be a part of it."""


class Pager(Generic[T]):
    """Collects what `read` makes of each row of one list. A row that it turns into None is left out."""

    def __init__(
        self, transport: Transport, kind: str, route: str, read: Callable[[Row], T | None], *, key: str = "id"
    ) -> None:
        self._transport = transport
        self._kind = kind
        self._route = route
        self._read = read
        self._key = key
        self._seen: set[str] = set()
        self._items: list[T] = []

    async def first_batch(self, payload: object = None) -> list[T]:
        await self._take(await self._transport.batch(self._kind, self._route, payload=payload))
        return self._items

    async def by_cursor(
        self, *, patience: int = 100, enough: int | None = None, brief: bool = False
    ) -> list[T]:
        """Follow the next links, through at most `patience` batches in a row that bring nothing new."""
        route = self._route
        followed = {route}
        idle = 0
        while True:
            batch = await self._transport.batch(self._kind, route, brief=brief)
            idle = 0 if await self._take(batch) else idle + 1
            link = batch.next_link or _cursor_link(batch)
            if not link or len(self._items) == enough:
                return self._items
            route = self._follow(link)
            cursor = parameters(route.partition("?")[2]).get("cursor", route)
            if cursor in followed:
                raise PagingError("the site repeated a paging cursor, so the list cannot be read to its end")
            if idle > patience:
                raise PagingError("the site offers more and more batches with nothing new in them")
            followed.add(cursor)

    async def by_offset(
        self, *, patience: int = 0, thorough: bool = False, enough: int | None = None, brief: bool = False
    ) -> list[T]:
        """Advance by the rows received: Data Center's next links can skip rows, and can go on for ever.

        Up to `patience` empty batches in a row are passed over. `thorough` asks on where no link is offered.
        """
        start = idle = 0
        while True:
            route = f"{self._route}&start={start}" if start else self._route
            batch = await self._transport.batch(self._kind, route, brief=brief)
            news = await self._take(batch)
            if len(self._items) == enough or not (batch.next_link or (thorough and news)):
                return self._items
            if news:
                start, idle = start + len(batch.results), 0
            elif batch.results or idle == patience:
                return self._items
            else:
                offered = number(parameters(batch.next_link.partition("?")[2]), "start")
                start, idle = max(start, offered or 0), idle + 1

    async def _take(self, batch: Batch) -> bool:
        """Whether the batch had a row that we had not seen."""
        known = len(self._seen)
        decoded = 0
        for raw in batch.results:
            row = decode_row(raw)
            key = text(row, self._key)
            if not key or key not in self._seen:
                self._seen.add(key)
                if (item := self._read(row)) is not None:
                    self._items.append(item)
            decoded += len(raw)
            if decoded > BYTES_PER_TURN:
                decoded = 0
                await asyncio.sleep(0)
        return len(self._seen) > known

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


def _cursor_link(batch: Batch) -> str:
    """Data Center's scan may give the cursor alone."""
    cursor = text(batch.next_cursor)
    return cursor and f"?cursor={quote(cursor, safe='')}"
