"""Collecting what went wrong, and telling `on_event` as it happens."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import replace

from crawler.errors import CrawlerError
from crawler.events import Event, EventHandler, PageDone, Planned, Throttled, Warned
from crawler.model import Node
from crawler.result import ExportResult, Problem, ProblemKind
from crawler.tasks import RunCancelledError

log = logging.getLogger("crawler.export")


class Reporter:
    def __init__(self, on_event: EventHandler | None) -> None:
        self.failures: dict[str, Problem] = {}
        self.refusals: list[str] = []
        """Those of the deletion guard, in all parts."""
        self._on_event = on_event
        self._whole: Reporter | None = None
        self._with_progress = True
        self._started = time.monotonic()
        self._warnings: dict[tuple[ProblemKind, str | None], dict[str, Problem]] = {}
        self._attempts: Counter[str] = Counter()
        self._refusals: Counter[str] = Counter()
        self._newly_refused: set[str] = set()

    @property
    def warnings(self) -> list[Problem]:
        return [problem for group in self._warnings.values() for problem in group.values()]

    def for_a_part(self, *, with_progress: bool = True) -> "Reporter":
        """For one part of the run. It holds that part's problems, and passes each on to this one."""
        part = copy(self)
        part.failures, part._warnings, part._whole, part._with_progress = {}, {}, self, with_progress
        return part

    def finished(self, result: ExportResult, requests: Counter[str] | None = None) -> ExportResult:
        """The result with what went wrong on the way, and what the run took."""
        held = {"downloads": result.counts.attachments, "comments": result.counts.comments}
        all_refused = (kind for kind, count in self._refusals.items() if count == self._attempts[kind])
        return replace(
            result,
            failures=tuple(self.failures.values()),
            warnings=tuple(self.warnings),
            requests=dict(requests.most_common() if requests else ()),
            seconds=round(time.monotonic() - self._started, 3),
            # A quiet night that only retries a few closed items says nothing against the credentials.
            refused=tuple(sorted(k for k in all_refused if k in self._newly_refused or not held[k])),
        )

    def emit(self, event: Event) -> None:
        if self._on_event is None or (not self._with_progress and isinstance(event, Planned | PageDone)):
            return
        try:
            self._on_event(event)
        except asyncio.CancelledError:
            # Raised as it is, it would end this one task in silence and let the others finish.
            raise RunCancelledError from None
        except Exception as error:
            raise CrawlerError(f"The on_event callback raised {type(error).__name__}: {error}") from error

    def throttled(self, seconds: float, rate_rpm: int) -> None:
        self.emit(Throttled(seconds, rate_rpm))

    def warn(self, kind: ProblemKind, message: str, node: Node | None = None) -> None:
        self.report(
            warnings=[Problem(kind, message, node.id, node.title) if node else Problem(kind, message)]
        )

    def folder_warning(self, message: str) -> None:
        self.warn("folder", message)

    def fail(self, page_id: str, title: str | None, message: str) -> None:
        self.report(failures=[Problem("page", message, page_id, title)])

    def refuse_deletion(self, messages: Iterable[str], *, dry_run: bool) -> None:
        for message in messages:
            if dry_run:
                self.folder_warning(message)
            else:
                self.refusals.append(message)
                self.report(failures=[Problem("space", message)])

    def report(self, *, failures: Iterable[Problem] = (), warnings: Iterable[Problem] = ()) -> None:
        for problem in failures:
            self.failures[problem.page_id or problem.message] = problem
            self._whole.report(failures=[problem]) if self._whole else self.emit(Warned(problem))
        for problem in warnings:
            group = self._warnings.setdefault((problem.kind, problem.page_id), {})
            if problem.message not in group:
                group[problem.message] = problem
                self._whole.report(warnings=[problem]) if self._whole else self.emit(Warned(problem))

    def withdraw(self, kind: ProblemKind, page_id: str) -> None:
        """Forget a page's warnings of one kind, before that part of it is tried again."""
        self._warnings.pop((kind, page_id), None)
        if self._whole:
            self._whole.withdraw(kind, page_id)

    def count_attempt(self, kind: str, *, refused: bool = False, failed_before: bool = False) -> None:
        """Keep count, to tell a credential that may fetch none of a kind from a few closed items."""
        self._attempts[kind] += 1
        if refused:
            self._refusals[kind] += 1
            if not failed_before:
                self._newly_refused.add(kind)
