"""One run of the command: signals, and every ending turned into a line and an exit code."""

import asyncio
import gc
import json
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import Any, Self

from crawler.cli.arguments import Invocation
from crawler.cli.output import logger, logging_for, show
from crawler.errors import CrawlerError
from crawler.result import REPORT_VERSION

# A batch of bodies makes thousands of short-lived objects and no cycle. Python's default is 700.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
_GRACE_SECONDS = 1.5
_NO_PLUGINS = "PYDANTIC_DISABLE_PLUGINS"


def run(invocation: Invocation) -> int:
    with logging_for(invocation), Interrupts(partial(_report_signal, invocation)) as interrupts:
        try:
            # Imported with the signal handlers in place: this is most of the start-up time.
            with _importing():
                module = invocation.command if invocation.command in ("convert", "detach") else "commands"
                command = getattr(import_module(f"crawler.cli.{module}"), invocation.command)
            return interrupts.run(partial(command, invocation))
        except CrawlerError as error:
            details = [*getattr(error, "__notes__", ()), *_frames(invocation, error.__cause__)]
            return _report(invocation, error.exit_code, str(error), details)
        except Exception as error:
            message = f"Unexpected {type(error).__name__}; please report this with the output of --verbose"
            return _report(invocation, CrawlerError.exit_code, message, _frames(invocation, error))


@contextmanager
def _importing() -> Iterator[None]:
    # What imports create lives as long as the process, so searching it for garbage only costs time.
    gc.disable()
    # pydantic would search every installed package for plugins, and show them the credentials.
    is_ours = _NO_PLUGINS not in os.environ
    os.environ.setdefault(_NO_PLUGINS, "__all__")
    try:
        yield
    finally:
        if is_ours:
            del os.environ[_NO_PLUGINS]
        gc.freeze()
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
        gc.enable()


def _frames(invocation: Invocation, error: BaseException | None) -> list[str]:
    """For --verbose: where a bug struck. Its message is left out, as it may hold a signed URL."""
    if error is None or not invocation.verbose:
        return []
    return "".join(traceback.format_tb(error.__traceback__)).splitlines()


def _report_signal(invocation: Invocation, exit_code: int) -> None:
    resumes = invocation.command == "export" or invocation.state
    outlook = "; the next run resumes where this one stopped" if resumes else ""
    _report(invocation, exit_code, ("Interrupted" if exit_code == 130 else "Terminated") + outlook)


def _report(invocation: Invocation, exit_code: int, message: str, details: Sequence[str] = ()) -> int:
    logger.error("%s", message, extra={"details": details, "fields": {"exit_code": exit_code}})
    if invocation.as_json:
        report = {
            "report_version": REPORT_VERSION,
            "complete": False,
            "error": message,
            "exit_code": exit_code,
        }
        show(sys.stdout, json.dumps(report))
    return exit_code


class Interrupts:
    """On SIGINT or SIGTERM, cancels the work and ends the process within two seconds whatever the work does.

    Calls `announce` with the exit code once a signal has stopped the run.
    """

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
