"""The rate limit, on a loop whose clock jumps instead of waiting."""

import asyncio
import selectors
from bisect import bisect_left
from itertools import count

import pytest

from crawler.sources.confluence.transport.pace import Pace


class JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        # Real timers are a little late, too.
        self.now += timeout + 0.001 if timeout else 0
        return []


class JumpingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.clock = JumpingSelector()
        super().__init__(self.clock)

    def time(self):
        return self.clock.now


def departures(rpm, seconds, answer=lambda pace, sent_at: None):
    """When 16 busy workers get to send, and what they are told of throttling."""
    times, throttles = [], []

    async def work(pace):
        while (sent_at := await pace.turn(retry=False)) < seconds:
            times.append(sent_at)
            await asyncio.sleep(0.08)
            if rate := answer(pace, sent_at):
                throttles.append(rate)

    async def main():
        pace = Pace(rpm, 16)
        await asyncio.gather(*(work(pace) for _ in range(16)))

    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        runner.run(main())
    return times, throttles


def between(times, start, end):
    return bisect_left(times, end) - bisect_left(times, start)


@pytest.mark.parametrize("rpm", [1, 30, 199, 200, 1200, 3000])
def test_no_minute_goes_over_and_little_is_left_unused(rpm):
    times, _ = departures(rpm, 120)
    assert max(between(times, start, start + 60) for start in times) <= rpm + rpm / 60
    assert len(times) >= 0.95 * 2 * rpm


def test_a_pause_holds_every_worker_and_is_told_once():
    def answer(pace, sent_at):
        return sent_at == 0 and pace.push_back(5, sent_at=sent_at, slow_down=True)

    times, throttles = departures(1200, 10, answer)
    assert between(times, 0, 0.001) > 1
    assert between(times, 0.09, 5.08) == 0
    assert throttles == [840]


def test_the_rate_drops_while_the_site_pushes_back_and_recovers_afterwards():
    def answer(pace, sent_at):
        if sent_at < 20:
            pace.push_back(0.01, sent_at=sent_at, slow_down=True)

    times, _ = departures(1200, 60, answer)
    assert between(times, 10, 20) < 20
    assert between(times, 50, 60) >= 195


def test_stray_refusals_cost_little():
    answers = count(1)

    def answer(pace, sent_at):
        if next(answers) % 50 == 0:
            pace.push_back(0.01, sent_at=sent_at, slow_down=True)

    times, _ = departures(1200, 60, answer)
    assert len(times) >= 0.9 * 1200


def test_a_pause_for_a_server_error_leaves_the_rate_alone():
    _, throttles = departures(1200, 5, lambda pace, at: pace.push_back(1, sent_at=at, slow_down=False))
    assert set(throttles) == {1200}


def test_a_retry_passes_the_queue():
    order = []

    async def send(pace, name):
        await pace.turn(retry=name == "retry")
        order.append(name)

    async def main():
        pace = Pace(60, 16)
        await asyncio.gather(*(send(pace, name) for name in [*"abcde", "retry"]))

    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        runner.run(main())
    assert order.index("retry") <= 2
