"""The task shapes that an export is built from."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import ParamSpec, TypeVar

import anyio
from anyio.abc import TaskGroup

from crawler.errors import CrawlerError

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")
# Enough to fill the default request slots, while a page with thousands of comments starts no more tasks.
_SIDE_BY_SIDE = 16
FEW = 100


class RunCancelledError(Exception):
    """Ends every task of a run, and reaches its host as a cancellation."""


@asynccontextmanager
async def task_group() -> AsyncIterator[TaskGroup]:
    """A task group that raises its first error plain."""
    try:
        async with anyio.create_task_group() as group:
            yield group
        return
    except ExceptionGroup as errors:
        leaves = list(_leaves(errors))
    # A closed stream or the like is only an echo of the error that closed it.
    raise next((error for error in leaves if isinstance(error, CrawlerError)), leaves[0])


def _leaves(error: Exception) -> Iterator[Exception]:
    if isinstance(error, ExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error


async def for_each(items: Collection[T], work: Callable[[T], Awaitable[object]], workers: int) -> None:
    """Run `work` on every item, with at most `workers` at once."""
    remaining = iter(items)

    async def worker() -> None:
        for number, item in enumerate(remaining):
            # Work that never waits must not hold the loop. Most workers have one item, and need no pause.
            if number:
                await asyncio.sleep(0)
            await work(item)

    if min(workers, len(items)) <= 1:
        return await worker()
    async with task_group() as group:
        for _ in range(min(workers, len(items)) - 1):
            group.start_soon(worker)
        await worker()
    return None


async def together(work: Callable[[T], Awaitable[R]], items: Sequence[T]) -> list[R]:
    """The results of `work`, in the order of `items`."""
    if len(items) < 2:
        return [await work(item) for item in items]
    results: dict[int, R] = {}

    async def keep(index: int) -> None:
        results[index] = await work(items[index])

    await for_each(range(len(items)), keep, _SIDE_BY_SIDE)
    return [results[index] for index in range(len(items))]


def batched(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


async def compute(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run pure work off the loop. It touches no file, so a cancelled export need not wait for it."""
    return await anyio.to_thread.run_sync(partial(function, *args, **kwargs), abandon_on_cancel=True)


async def compute_over(count: int, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """As `compute`, for work on `count` pages or rows. A few cost less than waking a thread."""
    return function(*args, **kwargs) if count <= FEW else await compute(function, *args, **kwargs)


@asynccontextmanager
async def holding(acquire: Callable[[ExitStack], T]) -> AsyncIterator[T]:
    """Acquire blocking resources in a worker thread, and release them there however the block ends."""
    held = ExitStack()
    try:
        yield await anyio.to_thread.run_sync(acquire, held)
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(held.close)


async def as_guest(work: Callable[[], Awaitable[T]]) -> T:
    """Run `work` so that its host sees only a result, a `CrawlerError` or its own cancellation.

    The work gets a task of its own because anyio's shields do not stop a native `Task.cancel()`. That now
    hits the host's task, which cancels the work by scope and waits for its clean-up.
    """
    results: list[T] = []

    async def run() -> None:
        results.append(await work())

    try:
        async with task_group() as group:
            group.start_soon(run)
    except RunCancelledError:
        pass
    except CrawlerError:
        raise
    except Exception as error:
        raise CrawlerError(
            f"Unexpected {type(error).__name__}; the folder is safe, and the next run resumes. "
            "Please report this."
        ) from error
    if not results:
        raise asyncio.CancelledError
    return results[0]
