"""When a request may leave, when it is tried again, and how many rows it asks for."""

import asyncio
import logging
import random
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Generator
from typing import Any, TypeVar

import backoff
from aiolimiter import AsyncLimiter

from crawler.errors import RequestError
from crawler.settings.sections import RetrySettings
from crawler.sources.confluence.transport.failures import (
    SERVER_ERRORS,
    LimitError,
    TooSlowError,
    TransientError,
)

# These two balance where one request in fifteen is refused, so a stray 429 costs little.
CUT_PER_REFUSAL = 0.7
RECOVERY_PER_REQUEST = 1.025
DEEPEST_CUT = 1 / 4
SLOWEST_SHARE = 1 / 64
RECOVERY_SECONDS = 20
# For how many batches a smaller size holds. One failure may be chance; more are a limit.
AFTER_ONE_FAILURE = 10
AFTER_SEVERAL = 100
# An offset walk needs one row to overlap, and one to advance.
SMALLEST_BATCH = 2
LIMIT = re.compile(r"(?<=[?&]limit=)[0-9]+")

T = TypeVar("T")
Attempt = Callable[[bool], Awaitable[T]]
"""Called with whether this is a retry."""

LONGEST_BACKOFF = 60.0
SHORTEST_THROTTLED_WAIT = 0.001
IDENTITY = "identity"
"""The kind of the requests that ask who we are."""

log = logging.getLogger(__name__)


class Pace:
    """One bucket holds the ceiling. Each 429 lowers the rate, and it climbs back with use and time."""

    def __init__(self, rpm: int, concurrency: int) -> None:
        self.slots = asyncio.Semaphore(concurrency)
        """One for each API request in flight."""
        # A burst of 1% absorbs the timer's lateness. It comes off the steady rate, so no minute goes over.
        burst = rpm // 100
        self._bucket = (
            AsyncLimiter(burst, 60 * burst / (rpm - burst)) if burst > 1 else AsyncLimiter(1, 60 / rpm)
        )
        self._now = asyncio.get_running_loop().time
        self._ceiling = self._rpm = self._floor = float(rpm)
        self._paused_until = self._slowed_at = self._next_turn = float("-inf")
        self._newcomers = asyncio.Lock()
        self._turnstile = asyncio.Lock()

    async def turn(self, *, retry: bool) -> float:
        """Wait until a request may leave, and return that time."""
        # Retries pass the queue, or the same requests would be last, and refused, after every pause.
        if retry:
            return await self._pass_turnstile()
        async with self._newcomers:
            return await self._pass_turnstile()

    def push_back(self, seconds: float, *, sent_at: float, slow_down: bool) -> int | None:
        """Pause every worker for a request that the site turned away. Returns the new rate, if it is news."""
        now = self._now()
        # Requests that were in flight together report one overload, which is told once and cuts only so deep.
        news = sent_at > self._slowed_at
        if news:
            self._slowed_at = now
            self._floor = max(self._rpm * DEEPEST_CUT, self._ceiling * SLOWEST_SHARE, 1)
        if slow_down:
            self._rpm = max(self._rpm * CUT_PER_REFUSAL, self._floor)
        much_longer = now + seconds > self._paused_until + 1
        self._paused_until = max(self._paused_until, now + seconds)
        return round(self._rpm) if news or much_longer else None

    async def _pass_turnstile(self) -> float:
        async with self._turnstile:
            while True:
                if (wait := max(self._paused_until, self._next_turn) - self._now()) > 0:
                    await asyncio.sleep(wait)
                await self._bucket.acquire()
                # A pause may have begun, or grown, during either wait.
                if (now := self._now()) >= self._paused_until:
                    break
            if self._rpm < self._ceiling:
                # A low rate has few requests to recover by, so calm alone raises it too: slowly at first.
                regained = self._ceiling * ((now - self._paused_until) / RECOVERY_SECONDS) ** 2
                self._rpm = min(self._ceiling, max(self._rpm * RECOVERY_PER_REQUEST, regained))
                self._next_turn = now + 60 / self._rpm
            return now


class Retries:
    """Trying again, with exponential jitter."""

    def __init__(self, settings: RetrySettings) -> None:
        self._settings = settings
        self._throttled_since: dict[str, float] = {}
        # backoff's own log line and jitter are off: the first is a warning, the second undercuts Retry-After.
        self._persist = backoff.on_exception(self._waits, TransientError, jitter=None, logger=None)(
            _next_attempt
        )

    async def run(self, kind: str, attempt: Attempt[T]) -> T:
        # Nearly every first attempt succeeds, so backoff is brought in only by a failure.
        try:
            return await self._once(kind, attempt, retry=False)
        except TransientError as failure:
            unseen = [failure]

        async def next_attempt() -> T:
            if unseen:
                raise unseen.pop()
            return await self._once(kind, attempt, retry=True)

        result: T = await self._persist(next_attempt)
        return result

    async def _once(self, kind: str, attempt: Attempt[T], *, retry: bool) -> T:
        try:
            result = await attempt(retry)
        except RequestError as failure:
            if isinstance(failure, TransientError) and failure.status == 429:
                failure.patience = self._patience_left(kind)
            else:
                self._throttled_since.pop(kind, None)
            raise
        self._throttled_since.pop(kind, None)
        return result

    def _patience_left(self, kind: str) -> float:
        """The requests of a kind share one patience, or each in its turn would wait as long again."""
        now = time.monotonic()
        since = self._throttled_since.setdefault(kind, now)
        if kind == IDENTITY:
            # It is asked to explain another kind's failure, which has done the waiting.
            since = min(self._throttled_since.values())
        return max(since + self._settings.max_wait_seconds - now, 0)

    def _waits(self) -> Generator[float, Any, None]:
        """Is sent each failure, and yields the wait after it, or ends when the attempts are spent."""
        failure: TransientError = yield 0
        settings = self._settings
        # Being throttled uses up none of the attempts that other failures get.
        made: Counter[bool] = Counter()
        while True:
            throttled = failure.status == 429
            made[throttled] += 1
            most = min(failure.attempts or settings.max_attempts, settings.max_attempts)
            if made[throttled] >= most and not failure.patience:
                return
            first = max(settings.initial_backoff_ms / 1000, SHORTEST_THROTTLED_WAIT if throttled else 0)
            longest = min(LONGEST_BACKOFF, failure.patience or settings.max_wait_seconds)
            step = min(first * 2 ** min(made[throttled] - 1, 32), longest)
            wait = max(failure.wait, step * random.uniform(0.5, 1))
            log.debug("Attempt %d failed (%s); the next is in %.1f s", made.total(), failure, wait)
            failure = yield wait


async def _next_attempt(attempt: Callable[[], Awaitable[T]]) -> T:
    return await attempt()


class BatchSize:
    """How many rows to ask for at once, on a site that cannot manage large batches.

    It remembers the size that worked. In time it tries double, or a bad minute would slow a long run.
    """

    def __init__(self) -> None:
        self._working: int | None = None
        self._holds_for = 0
        self.largest: int | None = None
        """The site's own ceiling, once it has named one."""

    def to_try(self, most: int) -> int:
        most = min(most, self.largest or most)
        if self._working is None:
            return most
        self._holds_for -= 1
        return min(most, self._working if self._holds_for >= 0 else 2 * self._working)

    def record(self, *, tried: int, worked: int) -> None:
        raised = self._working is not None and tried > self._working
        if worked < tried:
            self._holds_for = AFTER_SEVERAL if raised or worked < tried // 2 else AFTER_ONE_FAILURE
        if worked < tried or (raised and self._holds_for < 0):
            self._working = worked

    def forget(self) -> None:
        """Even the smallest batch failed, so a row or the site was to blame, and not the size."""
        self._working = None


class BatchLimit:
    """The `limit` of one list's requests. It falls when the site cannot manage it."""

    def __init__(self, size: BatchSize, most: int) -> None:
        self.most = self.rows = self._tried = most
        self.may_fall = True
        self._size = size
        self._server_errors = 0
        self._is_trial = False
        self._size_is_to_blame = False

    def begin(self) -> None:
        """Call it before each batch."""
        self.rows = self._tried = self._size.to_try(self.most) if self.may_fall else self.most
        self._server_errors, self._is_trial = 0, False

    def applied_to(self, route: str) -> str:
        return LIMIT.sub(str(min(self.rows, self._size.largest or self.rows)), route)

    def lower(self, failure: RequestError, attempts: int) -> bool:
        """Whether to ask again at once, at no cost to the `attempts` that the request has."""
        if isinstance(failure, LimitError) and failure.largest < self.rows:
            self._size.largest = self.rows = self._tried = failure.largest
            return True
        if not self.may_fall or self.rows // 2 < SMALLEST_BATCH:
            return False
        is_server_error = failure.status in SERVER_ERRORS
        if isinstance(failure, TooSlowError) or (is_server_error and self._size_is_to_blame):
            self.rows //= 2
            return True
        # Most server errors have another cause. The last attempts find out, by asking for next to nothing.
        self._server_errors += is_server_error
        if is_server_error and self._server_errors >= min(2, attempts - 1):
            self.rows, self._is_trial = SMALLEST_BATCH, True
        return False

    def succeeded(self, *, has_more: bool) -> None:
        self._size_is_to_blame = self._is_trial and has_more
        if not self._is_trial:
            self._size.record(tried=self._tried, worked=self.rows)
        elif has_more:
            self._size.record(tried=self._tried, worked=self._tried // 2)

    def failed(self) -> None:
        if self.rows < 2 * SMALLEST_BATCH:
            self._size.forget()
