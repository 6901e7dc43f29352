"""Where a run and its consumer meet. One item or batch is under way at a time, so nothing piles up."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import anyio

from crawler.errors import CrawlerError, SettingsError
from crawler.items import Item
from crawler.result import ExportResult, Problem
from crawler.tasks import as_guest

_NOT_OPEN = "The stream is not open. Read it inside `async with stream_pages(...) as items`."
_UNFINISHED = ExportResult("", failures=(Problem("page", "The stream has not been read to its end."),))


class Channel:
    """The run gives and the consumer takes, one caller at a time on each side."""

    def __init__(self) -> None:
        self.opened = asyncio.Event()
        self.entered_by: asyncio.Task[object] | None = None
        self.result: ExportResult | None = None
        self.error: CrawlerError | None = None
        self._waiting: list[Item] = []
        self._wanted = 1
        self._is_held = False
        """The consumer has taken items, and has not asked again."""
        self._is_draining = False
        self._for_run = asyncio.Event()
        self._for_consumer = asyncio.Event()

    async def give(self, item: Item) -> bool:
        """Returns when the consumer wants more: True if all is delivered, False while a batch fills."""
        self._waiting.append(item)
        await self._until_wanted()
        return not self._waiting

    async def drain(self) -> None:
        """Hands over a batch that is not full, and returns once it is delivered."""
        self._is_draining = True
        try:
            await self._until_wanted()
        finally:
            self._is_draining = False

    def finish(self, result: ExportResult) -> None:
        self.result = result
        self._for_consumer.set()

    def fail(self, error: CrawlerError) -> None:
        self.error, self._waiting = error, []
        self.opened.set()
        self._for_consumer.set()

    async def take(self, count: int) -> list[Item]:
        """Cancelled, it takes nothing."""
        self._wanted, self._is_held = count, False
        self._for_run.set()
        while not self._is_ready():
            if self.result:
                raise StopAsyncIteration
            if self.error:
                raise self.error
            self._for_consumer.clear()
            await self._for_consumer.wait()
        taken, self._waiting, self._is_held = self._waiting[:count], self._waiting[count:], True
        return taken

    def _is_ready(self) -> bool:
        return len(self._waiting) >= (1 if self._is_draining else self._wanted)

    async def _until_wanted(self) -> None:
        while self._is_held or self._is_ready():
            self._for_consumer.set()
            self._for_run.clear()
            await self._for_run.wait()


@dataclass(frozen=True)
class _Batches(AsyncIterator[list[Item]]):
    """No generator, which a timeout would end, and which would leave a task behind when abandoned."""

    take: Callable[[], Awaitable[list[Item]]]

    async def __anext__(self) -> list[Item]:
        return await self.take()


class PageStream:
    """What `stream_pages` returns: enter it with `async with`, then read it with `async for`.

    The run has a task of its own, and no task group spans the consumer's block. So any task may enter, read
    or leave, and the consumer's exceptions pass through as they are.
    """

    def __init__(self, run: Callable[[Channel], Awaitable[None]]) -> None:
        """`run` sets `opened`, gives the items, finishes, and then stays until it is cancelled."""
        self._run = run
        self._channel = Channel()
        self._reading = asyncio.Lock()
        self._task: asyncio.Task[None] | None = None

    @property
    def result(self) -> ExportResult:
        """Until the stream has been read to its end, it says only that it is not complete."""
        return self._channel.result or _UNFINISHED

    async def __aenter__(self) -> Self:
        if self._task:
            raise CrawlerError("A stream can be opened once. Call stream_pages again for another run.")
        self._channel.entered_by = asyncio.current_task()
        self._scope = anyio.CancelScope()
        self._task = asyncio.create_task(self._serve(), name="crawler stream")
        try:
            await self._channel.opened.wait()
            if self._channel.error:
                raise self._channel.error
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        """Waits for the run's clean-up, however often the caller is cancelled meanwhile."""
        self._scope.cancel()
        cancellation = None
        with anyio.CancelScope(shield=True):
            while self._task and not self._task.done():
                try:
                    await asyncio.wait([self._task])
                except asyncio.CancelledError as error:
                    cancellation = error
        if cancellation:
            raise cancellation

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        return (await self._take(1))[0]

    def batches(self, size: int) -> AsyncIterator[list[Item]]:
        """The items in lists of `size`, but for the last. Each is delivered once the next is asked for."""
        if not isinstance(size, int) or size < 1:
            raise SettingsError(f"The size of a batch must be a whole number from 1 up, not {size!r}.")
        return _Batches(partial(self._take, size))

    async def _take(self, count: int) -> list[Item]:
        if self._task is None:
            raise CrawlerError(_NOT_OPEN)
        async with self._reading:
            return await self._channel.take(count)

    async def _serve(self) -> None:
        ending = CrawlerError(_NOT_OPEN)
        try:
            with self._scope:
                await as_guest(lambda: self._run(self._channel))
        except CrawlerError as error:
            ending = error
        finally:
            self._channel.fail(ending)
