"""SIGINT and SIGTERM: cancel the work, and be gone within two seconds whatever it does."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Self

_GRACE_SECONDS = 1.5


class Interrupts:
    """Calls `announce` with the exit code once a signal has stopped the run."""

    def __init__(self, announce: Callable[[int], None]) -> None:
        self._announce = announce
        self._announcing = threading.Lock()
        self._exit_code = 0
        self._task: asyncio.Task[int] | None = None
        # True for a signal, False for the end. A SimpleQueue is safe to fill from a signal handler.
        self._alarms: SimpleQueue[bool] = SimpleQueue()

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, name="interrupts", daemon=True).start()
        self._previous = {
            number: signal.signal(number, self._stop) for number in (signal.SIGINT, signal.SIGTERM)
        }
        return self

    def __exit__(self, *_: object) -> None:
        # After a signal the watch goes on, since Python waits for stray threads before it exits.
        if self._exit_code:
            return
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        self._alarms.put(False)

    def run(self, work: Callable[[], Coroutine[Any, Any, int]]) -> int:
        """The exit code of `work`, or that of the signal which cancelled it."""
        try:
            return asyncio.run(self._cancellable(work))
        except BaseException:
            if not self._exit_code:
                raise
            self._announce_once()
            return self._exit_code

    async def _cancellable(self, work: Callable[[], Coroutine[Any, Any, int]]) -> int:
        self._task = asyncio.current_task()
        if self._exit_code:
            raise asyncio.CancelledError
        return await work()

    def _stop(self, number: int, _: object) -> None:
        if not self._exit_code:
            self._exit_code = 128 + number
            if self._task and not self._task.done():
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        self._alarms.put(True)

    def _watch(self) -> None:
        """Ends the process on a second signal, or when the first has no effect in time."""
        if not self._alarms.get():
            return
        with suppress(Empty):
            self._alarms.get(timeout=_GRACE_SECONDS)
        # Safe at any moment: the folder is built to survive SIGKILL.
        try:
            self._announce_once()
        finally:
            os._exit(self._exit_code)

    def _announce_once(self) -> None:
        if self._announcing.acquire(blocking=False):
            self._announce(self._exit_code)
