"""Things that go wrong, for `Simulator.inject`.

An action is `async def action(call, answer)`. It returns a `Reply`; `answer()` gives the true one.
"""

import asyncio
import random
from collections import deque
from dataclasses import replace

from . import common_routes


class Hangup(Exception):
    """Drops the connection without a reply."""


class Fault:
    """An action, and which requests get it. `hits` counts those that did."""

    def __init__(self, action, routes, *, when=None, times=None, after=0, rate=1.0, seed=0):
        self.action, self.routes, self.when = action, routes, when
        self.times, self.after, self.rate = times, after, rate
        self.hits = 0
        self._seen = 0
        self._random = random.Random(seed)

    def strikes(self, call):
        if (self.routes and call.route not in self.routes) or (self.when and not self.when(call)):
            return False
        self._seen += 1
        if self._seen <= self.after or self.hits == self.times or self._random.random() >= self.rate:
            return False
        self.hits += 1
        return True


def status(code, *, retry_after=None, message=None, headers=None):
    async def action(call, answer):
        reply = call.error(code, message)
        reply.headers |= headers or {}
        if retry_after is not None:
            reply.headers["Retry-After"] = str(retry_after)
        return reply

    return action


def quota_spent(retry_after, reason="confluence-quota-global-based"):
    return status(429, retry_after=retry_after, headers={"RateLimit-Reason": reason})


def reset():
    """aiohttp's client itself repeats a GET once when a reused connection drops."""

    async def action(call, answer):
        raise Hangup

    return action


def _sent(**how):
    async def action(call, answer):
        return replace(answer(), **how)

    return action


def cut():
    return _sent(cut=True)


def unsized():
    return _sent(sized=False)


def drip(pause=0.01):
    """A reply that is never silent for long, and never ends."""
    return _sent(sized=False, drip=pause)


def too_large(most, failure=None):
    """A batch of more than `most` rows ends in `failure`, by default a 504."""
    failure = failure or status(504)

    async def action(call, answer):
        reply = answer()
        return await failure(call, answer) if len((reply.json or {}).get("results", ())) > most else reply

    return action


def load_balancer(cookie):
    """Sets `cookie`, which is `name=value` and any attributes, on whoever comes without it."""

    async def action(call, answer):
        reply = answer()
        if cookie.partition(";")[0] not in call.headers.get("Cookie", "").split("; "):
            reply.headers["Set-Cookie"] = cookie
        return reply

    return action


def hang():
    """No answer, until the client gives up or the simulator stops."""

    async def action(call, answer):
        await asyncio.Event().wait()

    return action


def delay(seconds):
    async def action(call, answer):
        await asyncio.sleep(seconds)
        return answer()

    return action


def login_page():
    async def action(call, answer):
        return common_routes.login(call)

    return action


def before(change):
    """Call `change()`, then answer truly: for a wiki that changes in the middle of an export."""

    async def action(call, answer):
        change()
        return answer()

    return action


def rewrite(change):
    """Let `change(call, json)` alter a successful reply in place."""

    async def action(call, answer):
        reply = answer()
        if reply.status == 200 and reply.json is not None:
            change(call, reply.json)
            reply.headers.pop("Link", None)
        return reply

    return action


def _own_link(call):
    path = call.simulator.context_path * call.local_path.startswith("/api/v2/") + call.local_path
    return path + call.target.removeprefix(call.path)


def repeated_cursor():
    """From the second batch on, the next link leads back to the batch that holds it."""

    def change(call, body):
        if "cursor" in call.query:
            body["_links"]["next"] = _own_link(call)
            if "nextCursor" in body:
                body["nextCursor"] = call.query["cursor"].replace(" ", "+")

    return rewrite(change)


def foreign_next():
    """The next link leads to the media host, whose log shows whether it was followed."""
    return rewrite(
        lambda call, body: body["_links"].update(next=call.simulator.media_origin + _own_link(call))
    )


def emptied():
    """A batch loses its rows and keeps its next link."""
    return rewrite(lambda call, body: body.update(results=[], size=0))


def hidden_after_paging(items):
    """The batch is cut first, and then loses the rows of these items, as if the caller may not see them."""
    ids = {item.id for item in items}

    def change(call, body):
        body["results"] = [row for row in body["results"] if row["id"] not in ids]
        body["size"] = len(body["results"])

    return rewrite(change)


def endless_empty_batches():
    """On Data Center there is always a next link, and past the end the batches are empty."""
    return rewrite(
        lambda call, body: body["_links"].setdefault("next", call.link(start=body["start"] + body["limit"]))
    )


def throttle(per_second, *, retry_after=1):
    """429 for every request beyond `per_second` in any second."""
    admitted = deque(maxlen=per_second)
    refuse = status(429, retry_after=retry_after)

    async def action(call, answer):
        if len(admitted) == per_second and call.time - admitted[0] < 1:
            return await refuse(call, answer)
        admitted.append(call.time)
        return answer()

    return action


def any_of(*actions, seed=0):
    choose = random.Random(seed).choice
    return lambda call, answer: choose(actions)(call, answer)


def transient(seed=0):
    """One of the failures that a retry cures."""
    return any_of(
        status(429, retry_after=0), status(500), status(502), status(503), reset(), cut(), seed=seed
    )
