"""When the next request may leave: the rate limit, and the site's requests to slow down."""

import asyncio
from collections.abc import Callable

from aiolimiter import AsyncLimiter

SLOWEST_SHARE = 1 / 64
RECOVERY_PER_REQUEST = 1.02
RECOVERY_SECONDS = 60


class Pace:
    """One bucket holds the ceiling. After a 429 the rate is halved, and it climbs back with use and time."""

    def __init__(self, rpm: int, on_throttle: Callable[[float, int], None]) -> None:
        # A burst of 1% absorbs the timer's lateness. It comes off the steady rate, so no minute goes over.
        burst = rpm // 100
        self._bucket = (
            AsyncLimiter(burst, 60 * burst / (rpm - burst)) if burst > 1 else AsyncLimiter(1, 60 / rpm)
        )
        self._on_throttle = on_throttle
        self._now = asyncio.get_running_loop().time
        self._ceiling = self._rpm = float(rpm)
        self._paused_until = self._slowed_at = self._last_turn = self._next_turn = float("-inf")
        self._newcomers = asyncio.Lock()
        self._turnstile = asyncio.Lock()

    async def turn(self, *, retry: bool) -> float:
        """Wait until a request may leave, and return that time."""
        # Retries pass the queue, or the same requests would be last, and refused, after every pause.
        if retry:
            return await self._pass_turnstile()
        async with self._newcomers:
            return await self._pass_turnstile()

    def push_back(self, seconds: float, *, sent_at: float, slow_down: bool) -> None:
        """Pause every worker for a request that the site turned away."""
        now = self._now()
        # Requests that were in flight together report the same overload, which counts once.
        news = sent_at > self._slowed_at
        if news:
            self._slowed_at = now
            if slow_down:
                self._rpm = max(self._rpm / 2, self._ceiling * SLOWEST_SHARE, 1)
        much_longer = now + seconds > self._paused_until + 1
        self._paused_until = max(self._paused_until, now + seconds)
        if news or much_longer:
            self._on_throttle(seconds, round(self._rpm))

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
                calm = now - max(self._last_turn, self._paused_until)
                regained = self._ceiling * calm / RECOVERY_SECONDS
                self._rpm = min(self._ceiling, self._rpm * RECOVERY_PER_REQUEST + regained)
                self._next_turn = now + 60 / self._rpm
            self._last_turn = now
            return now
