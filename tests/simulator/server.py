"""The servers: a site, its media host and, on Cloud, the gateway."""

import asyncio
import socket
import threading
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from email.utils import formatdate
from functools import lru_cache, partial
from weakref import WeakSet

from aiohttp import web

from . import cloud, common_routes, datacenter, gate
from .bulk import BulkLists
from .exchange import Call, Refusal, Reply
from .faults import Fault, Hangup
from .options import Access, Caps, Quirks, SearchIndex

FLAVOURS = ("cloud", "datacenter")
CLOUD_ID = "5d0c1e7a-41b2-4c6f-9a38-0e7f2b6d94c1"
GATEWAY_PREFIX = f"/ex/confluence/{CLOUD_ID}"
REPRESENTATIONS = {"adf": "atlas_doc_format", "storage": "storage"}


class _Listener(socket.socket):
    """Knows its connections from the first moment. The loop and aiohttp learn of each some turns later."""

    def __init__(self):
        super().__init__()
        self.bind(("127.0.0.1", 0))
        self._accepted = WeakSet()

    def accept(self):
        connection, address = super().accept()
        self._accepted.add(connection)
        return connection, address

    async def hang_up(self, handler):
        asyncio.get_running_loop().remove_reader(self.fileno())
        for connection in self._accepted:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        async with asyncio.timeout(10):
            while any(connection.fileno() >= 0 for connection in self._accepted):
                for connection in handler.connections:
                    if connection.transport:
                        connection.transport.abort()
                await asyncio.sleep(0)


class Simulator:
    """`async with` serves on the running loop, `with` on a thread of its own."""

    cloud_id = CLOUD_ID
    signature = common_routes.SIGNATURE
    """Part of every signed URL, for tests that look for leaks."""

    def __init__(
        self,
        wiki,
        flavour="cloud",
        *,
        context_path="",
        access=None,
        caps=None,
        latency=0.0,
        tls=None,
        release=10,
    ):
        if flavour not in FLAVOURS:
            raise ValueError(f"flavour must be one of {FLAVOURS}")
        self.wiki = wiki
        self.flavour = flavour
        self.release = release
        """Of Data Center: 10, as in its spec, or 8. That one's scan lists only pages, it ignores `ids`, has
        no route for a space's permissions, and cuts a restriction at one name more than `caps.names`."""
        self.cloud = flavour == "cloud"
        self.context_path = "/wiki" if self.cloud else context_path
        self.access = access or Access()
        self.caps = caps or Caps()
        self.quirks = Quirks()
        self.search = SearchIndex()
        self.lists = BulkLists()
        self.latency = latency
        self.keeps_log = True
        """False keeps only the counts, for a run of very many requests."""
        self.faults = []
        self.broken = {}
        self.clear_log()
        self._tls = tls
        self._origins = {}
        self._servers = []
        self._in_flight = set()

    # Addresses

    @property
    def origin(self):
        return self._origins["site"]

    @property
    def url(self):
        return self.origin + self.context_path

    @property
    def media_origin(self):
        return self._origins["media"]

    @property
    def gateway_origin(self):
        return self._origins["gateway"]

    @property
    def api_url(self):
        return self.gateway_origin + GATEWAY_PREFIX

    @property
    def needs_gateway(self):
        access = self.access
        return (
            self.cloud and access.token is not None and (access.scopes is not None or access.username is None)
        )

    def page_url(self, page):
        return f"{self.url}/spaces/{page.space.alias}/pages/{page.id}"

    def env(self):
        """The variables that export the first space."""
        access = self.access
        variables = {
            "CONFLUENCE_URL": self.url,
            "CONFLUENCE_SPACE": self.wiki.spaces[0].key if self.wiki.spaces else None,
            "CONFLUENCE_USERNAME": access.token and access.username,
            "CONFLUENCE_TOKEN": access.token,
            "CONFLUENCE_COOKIE": access.cookie,
            "CONFLUENCE_API_URL": self.api_url if self.needs_gateway else None,
        }
        return {name: value for name, value in variables.items() if value}

    # Faults

    def inject(self, action, *routes, **which):
        """Apply `action` to requests on these routes, or on all. The first fault that strikes wins.

        `when(call)` narrows them; `after` lets that many pass first; `times` ends the fault; `rate` and
        `seed` strike a random share.
        """
        self.faults.append(Fault(action, routes, **which))
        return self.faults[-1]

    def break_body(self, item, *formats):
        """Any reply that would hold this body, as "adf" or "storage" or by default either, is a 500."""
        self.broken[item.id] = {REPRESENTATIONS[name] for name in formats or REPRESENTATIONS}

    def heal(self):
        """End every fault, quirk and lag."""
        self.faults, self.broken, self.quirks, self.search = [], {}, Quirks(), SearchIndex()
        self.lists = BulkLists()

    # The log

    def clear_log(self):
        self.log = []
        self.counts = Counter()
        """Requests to the site and its gateway, by route. The media host's are only in the log."""
        self.peak_in_flight = 0

    def count(self, *routes):
        return sum(self.counts[route] for route in routes) if routes else self.counts.total()

    def calls(self, *routes):
        """The log of these routes, or of everything but the media host."""
        return [call for call in self.log if (call.route in routes if routes else call.host != "media")]

    @property
    def leaked_credentials(self):
        """The credentials that the media host was sent."""
        names = ("Authorization", "Cookie", *self.access.headers)
        sent = [call.headers for call in self.log if call.host == "media"]
        return [headers[name] for headers in sent for name in names if name in headers]

    # Starting and stopping

    async def __aenter__(self):
        for host in ("site", "media", "gateway") if self.cloud else ("site", "media"):
            listener = _Listener()
            handler = web.Server(partial(self._handle, host), access_log=None, handler_cancellation=True)
            server = await asyncio.get_running_loop().create_server(handler, sock=listener, ssl=self._tls)
            self._servers.append((server, listener, handler))
            self._origins[host] = (
                f"{'https' if self._tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
            )
        return self

    async def __aexit__(self, *error):
        for server, listener, handler in self._servers:
            await listener.hang_up(handler)
            server.close()
            await handler.shutdown(1)
        self._servers.clear()

    def __enter__(self):
        started = Future()

        async def serve():
            stop = asyncio.Event()
            try:
                await self.__aenter__()
            except OSError as error:
                return started.set_exception(error)
            started.set_result(partial(asyncio.get_running_loop().call_soon_threadsafe, stop.set))
            await stop.wait()
            return await self.__aexit__()

        self._thread = threading.Thread(target=asyncio.run, args=[serve()], name="simulator", daemon=True)
        self._thread.start()
        self._stop = started.result()
        return self

    def __exit__(self, *error):
        self._stop()
        self._thread.join()

    # Serving

    async def _handle(self, host, request):
        call = Call(self, host, request, await request.read() if request.body_exists else b"")
        route = self._route(call)
        if self.keeps_log:
            self.log.append(call)
        if host != "media":
            self.counts[call.route] += 1
            self._in_flight.add(call)
            self.peak_in_flight = max(self.peak_in_flight, len(self._in_flight))
        try:
            fault = next((fault for fault in self.faults if fault.strikes(call)), None)
            answer = partial(self._answer, call, route)
            if self.latency:
                await asyncio.sleep(self.latency)
            reply = await fault.action(call, answer) if fault else answer()
        except Hangup:
            request.transport.abort()
            return web.Response()
        finally:
            self._in_flight.discard(call)
        call.status = reply.status
        if not self.cloud and host == "site":
            datacenter.add_headers(call, reply)
        reply.headers.setdefault("Date", _date(int(self.wiki.now())))
        return await _send(request, reply) if isinstance(reply, Reply) else reply

    def _route(self, call):
        if call.host == "media":
            return common_routes.media_routes.match(call)
        if self.cloud and call.host == "site" and call.path == "/_edge/tenant_info":
            return cloud.edge_routes.match(call)
        base = (GATEWAY_PREFIX if call.host == "gateway" else "") + self.context_path
        if not call.path.startswith(f"{base}/"):
            return None
        call.local_path = call.path.removeprefix(base)
        return (cloud.routes if self.cloud else datacenter.routes).match(call)

    def _answer(self, call, route):
        if route is None:
            return Reply.html("Page Not Found", 404)
        if not route.public and (refusal := gate.turn_away(call, route)):
            return refusal
        try:
            reply = route.handler(call)
        except Refusal as refusal:
            return call.error(refusal.status, refusal.message)
        return reply if isinstance(reply, Reply) else Reply(json=reply)


@lru_cache(1)
def _date(seconds):
    return formatdate(seconds, usegmt=True)


async def _send(request, reply):
    chunks, length = reply.payload()
    if reply.json is not None and reply.sized and not reply.cut:
        return web.Response(status=reply.status, headers=reply.headers, body=chunks[0])
    response = web.StreamResponse(status=reply.status, headers=reply.headers)
    # A cut reply promises a byte even where it has none, so that the cut shows.
    response.content_length = max(length, reply.cut) if reply.sized else None
    left = length // 2 if reply.cut else length
    with suppress(ConnectionError):
        await response.prepare(request)
        for chunk in chunks:
            await response.write(chunk[:left])
            left -= len(chunk)
            if left <= 0:
                break
            await asyncio.sleep(0)
        while reply.drip:
            await asyncio.sleep(reply.drip)
            await response.write(b" ")
        if reply.cut and request.transport:
            request.transport.close()
    return response
