"""Turns an export's events into log lines, and on a terminal into a live display."""

import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from crawler.cli.arguments import Invocation
from crawler.cli.output import is_interactive, logger
from crawler.cli.summary import counted, described, duration, size
from crawler.events import (
    Event,
    EventHandler,
    FileDone,
    PageDone,
    Planned,
    Reading,
    SitePlanned,
    SpaceDone,
    SpaceListed,
    Throttled,
    VersionRead,
    Warned,
)

# A page that is only compared costs about this share of the requests of one that is fetched.
_COST_OF_A_CHECK = 0.02
_SECONDS_BETWEEN_LINES = 10
_RATE_WINDOW_SECONDS = 15


class SiteTally:
    """How far a run on a whole site has come.

    Only the work that is left counts, so the estimate is as fair after a resume as on a first run.
    """

    def __init__(self) -> None:
        self.listed: SpaceListed | None = None
        self.plan: SitePlanned | None = None
        self.spaces_done = self.pages_done = self._checked = self._expected = 0
        self._planned_here = 0

    def add(self, event: Event) -> None:
        match event:
            case SpaceListed():
                self.listed = event
            case SitePlanned():
                self.plan, self._expected = event, event.expected
            case Planned():
                self._planned_here = event.pages
            case PageDone():
                self.pages_done += 1
            case SpaceDone():
                self.spaces_done += 1
                self._checked += event.pages
                self._expected += self._planned_here - event.expected

    def amounts(self) -> str:
        if self.plan is None:
            return (
                f"Listed {self.listed.number:,}/{counted(self.listed.spaces, 'space')}" if self.listed else ""
            )
        spaces = f"{self.spaces_done:,}/{counted(self.plan.spaces, 'space')}"
        return f"{spaces}, {self.pages_done:,}/{counted(max(self._expected, self.pages_done), 'page')}"

    def share_done(self) -> float:
        if self.plan is None:
            return 0
        whole = max(self._expected, self.pages_done) + _COST_OF_A_CHECK * self.plan.pages
        return (self.pages_done + _COST_OF_A_CHECK * self._checked) / whole if whole else 1


class Tally:
    """How far an export has come, worked out from its events alone."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self.reading: Reading | None = None
        self.plan: Planned | None = None
        self.site = SiteTally()
        self.pages = self.files = self.bytes = self.versions = self.problems = 0
        self._planned_at = self._paused_until = clock()
        self._request_counts: deque[tuple[float, int]] = deque(maxlen=_RATE_WINDOW_SECONDS)
        self._requests = self._files_tried = 0

    def add(self, event: Event) -> None:
        now = self.clock()
        self.site.add(event)
        match event:
            case Reading():
                self.reading = event if event.done < event.total else None
            case Planned():
                self.plan, self._planned_at = event, self._planned_at if self.site.plan and self.plan else now
            case PageDone():
                self.pages += 1
            case FileDone(result):
                self._files_tried += 1
                if not (result.skipped or result.error):
                    self.files += 1
                    self.bytes += result.size
            case VersionRead():
                self.versions += 1
            case Warned():
                self.problems += 1
            case Throttled(seconds):
                self._paused_until = max(self._paused_until, now + seconds)
        if not isinstance(event, Reading | Warned | Throttled):
            self._requests = event.requests
            if not self._request_counts or now - self._request_counts[-1][0] >= 1:
                self._request_counts.append((now, event.requests))

    def amounts(self) -> str:
        if self.plan is None and self.reading:
            return f"Reading the export: {size(self.reading.done)} of {size(self.reading.total)}"
        if self.plan is None:
            return self.site.amounts() or "Finding out what to export"
        files = counted(self.files, "file")
        if self.plan.files and self.plan.files >= self.files and not self.site.plan:
            files = f"{self.files:,}/{counted(self.plan.files, 'file')}"
        pages = self.site.amounts() or f"{self.pages:,}/{counted(self.plan.pages, 'page')}"
        parts = [pages, files, size(self.bytes)]
        if self.versions:
            parts.append(counted(self.versions, "version"))
        return ", ".join([*parts, counted(self.problems, "warning")] if self.problems else parts)

    def pace(self) -> str:
        """The request rate and the time left, once they are known, or why nothing moves."""
        now = self.clock()
        if now < self._paused_until:
            return f"Confluence is throttling; going on in {duration(self._paused_until - now)}"
        elapsed = now - self._planned_at
        if self.plan is None or elapsed < 1:
            return ""
        since, requests_then = self._request_counts[0]
        rate = f"{60 * (self._requests - requests_then) / max(now - since, 1):,.0f} requests/min"
        done = self.share_done()
        left = f"about {duration(elapsed * (1 - done) / done)} left" if 0 < done < 1 else ""
        return ", ".join(filter(None, (rate if self._requests else "", left)))

    def share_done(self) -> float:
        """Of pages or of downloads, whichever lags: pages without files finish early."""
        if self.site.plan:
            return self.site.share_done()
        if self.plan is None:
            return self.reading.done / self.reading.total if self.reading else 0
        pages = self.pages / self.plan.pages if self.plan.pages else 1
        if self.plan.files and pages < 1:
            return min(pages, self._files_tried / self.plan.files)
        return pages


@contextmanager
def progress_for(invocation: Invocation) -> Iterator[EventHandler | None]:
    tally = Tally()
    if invocation.quiet:
        yield None
    elif invocation.log_format == "text" and is_interactive(sys.stderr):
        with _live_display(tally):
            yield EventLog(tally, periodic=False)
    else:
        yield EventLog(tally, periodic=True)


class EventLog:
    def __init__(self, tally: Tally, *, periodic: bool) -> None:
        self._tally = tally
        self._periodic = periodic
        self._next_line = tally.clock() + _SECONDS_BETWEEN_LINES
        self._next_throttle_line = tally.clock()

    def __call__(self, event: Event) -> None:
        self._tally.add(event)
        match event:
            case SitePlanned(spaces, pages, expected):
                site = f"{counted(spaces, 'space')} with {counted(pages, 'page')}"
                _log(logging.INFO, event, f"{site}, of which {expected:,} are new or edited")
            case SpaceDone(key):
                _log(logging.DEBUG, event, f"Space {key}: done")
            case Planned(pages, unchanged):
                level = logging.DEBUG if self._tally.site.plan else logging.INFO
                _log(level, event, f"{counted(pages, 'page')} to fetch, {unchanged:,} unchanged")
            case PageDone(page_id, title, outcome):
                _log(logging.DEBUG, event, f'Page {page_id} "{title}": {outcome}')
            case FileDone(file):
                _log(
                    logging.DEBUG,
                    event,
                    f'File "{file.original_name}": {file.error or file.reason or "saved"}',
                )
            case Warned(problem):
                _log(logging.WARNING, event, described(problem))
        if self._periodic:
            self._now_and_then(event)

    def _now_and_then(self, event: Event) -> None:
        now = self._tally.clock()
        if isinstance(event, Throttled):
            # A long wait is always told, or the log would fall silent for no visible reason.
            if now >= self._next_throttle_line or event.seconds >= _SECONDS_BETWEEN_LINES:
                self._next_throttle_line = now + _SECONDS_BETWEEN_LINES
                outlook = f"waiting {duration(event.seconds)}, then {event.rate_rpm:,} requests/min"
                _log(logging.INFO, event, f"Confluence is throttling; {outlook}")
        elif now >= self._next_line:
            self._next_line = now + _SECONDS_BETWEEN_LINES
            line = ", ".join(filter(None, (self._tally.amounts(), self._tally.pace())))
            done = {"pages": self._tally.pages, "files": self._tally.files, "bytes": self._tally.bytes}
            logger.info("%s", line, extra={"fields": {"event": "Progress", "data": done}})


def _log(level: int, event: Event, message: str) -> None:
    if logger.isEnabledFor(level):
        logger.log(
            level, "%s", message, extra={"fields": {"event": type(event).__name__, "data": asdict(event)}}
        )


@contextmanager
def _live_display(tally: Tally) -> Iterator[None]:
    """While it lasts, what is written to standard error appears above it."""
    # Imported here so that a scheduled run does not pay for rich.
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    console = Console(stderr=True, soft_wrap=True)
    spinner = Spinner("line" if console.options.ascii_only else "dots", style="cyan")

    def render() -> Group:
        row = Table.grid(padding=(0, 1))
        bar = [ProgressBar(1, tally.share_done(), width=20)] if tally.plan or tally.reading else []
        row.add_row(spinner, *bar, Text(tally.amounts()))
        return Group(row, Text(f"  {tally.pace()}", style="dim"))

    with Live(console=console, get_renderable=render, transient=True, redirect_stdout=False):
        # Left visible, since a process that is killed or suspended could not bring it back.
        console.show_cursor()
        yield
