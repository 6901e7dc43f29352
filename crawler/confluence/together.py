"""Running requests side by side."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import anyio

T = TypeVar("T")
R = TypeVar("R")

# Enough to fill the default slots, while a page with thousands of comments starts no more tasks than this.
WORKERS = 16


async def together(work: Callable[[T], Awaitable[R]], items: Sequence[T]) -> list[R]:
    """The results, in the order of `items`. The first error stops the rest, and is raised bare."""
    if len(items) < 2:
        return [await work(item) for item in items]
    queue = enumerate(items)
    results: dict[int, R] = {}
    errors: list[Exception] = []

    async def worker() -> None:
        try:
            for index, item in queue:
                results[index] = await work(item)
        except Exception as error:
            errors.append(error)
            group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        for _ in range(min(WORKERS, len(items))):
            group.start_soon(worker)
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]


def slices(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
