"""One request, its reply, and the table that leads from the first to the second."""

import json
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote, urlencode

import msgspec

from .bodies import View, render


def _encode(value):
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate, which only an escape can carry
        return json.dumps(value, separators=(",", ":")).encode()


@dataclass
class Reply:
    status: int = 200
    json: object = None
    headers: dict[str, str] = field(default_factory=dict)
    chunks: Iterable[bytes] = ()
    length: int = 0
    cut: bool = False
    """Hang up halfway through the body."""
    sized: bool = True
    """False sends no `Content-Length`."""
    drip: float = 0
    """The body never ends: a space follows it after each pause of so many seconds."""

    @classmethod
    def html(cls, text, status=200):
        data = f"<!DOCTYPE html><html><body>{text}</body></html>".encode()
        return cls(
            status, headers={"Content-Type": "text/html;charset=UTF-8"}, chunks=[data], length=len(data)
        )

    @classmethod
    def redirect(cls, location):
        return cls(302, headers={"Location": location})

    def payload(self):
        """The chunks to send, and their length."""
        if self.json is None:
            return self.chunks, self.length
        self.headers.setdefault("Content-Type", "application/json")
        data = _encode(self.json)
        return [data], len(data)


class Refusal(Exception):
    """Ends a request with an error in the shape of the API that was called."""

    def __init__(self, status, message=None):
        self.status, self.message = status, message


class Call:
    """A request: what handlers and faults are given, and what the log keeps."""

    def __init__(self, simulator, host, request, body):
        self.simulator = simulator
        self.time = time.monotonic()
        self.host = host
        self.method = request.method
        self.target = request.raw_path
        self.path = request.rel_url.raw_path
        self.query = request.query
        self.headers = request.headers
        self.body = body
        self.route = "unknown"
        self.params = {}
        self.local_path = self.path
        """The path after the gateway's prefix and the context path."""
        self.signed_in = False
        self.status = None

    def __repr__(self):
        return f"<{self.route}: {self.method} {self.target} -> {self.status}>"

    @property
    def id(self):
        """The id in the path, if there is one."""
        return self.params.get("id")

    @property
    def wiki(self):
        return self.visible(self.simulator.wiki)

    def visible(self, wiki):
        """What this caller may see of a wiki."""
        return wiki.readable() if self.signed_in else wiki.readable().public()

    def open_space(self, space):
        """The space, if the caller may list its content."""
        if space.closed:
            raise Refusal(403, "Not permitted to view this space")
        return space

    def values(self, name):
        """A parameter that is repeated, has commas, or both."""
        return [value for given in self.query.getall(name, ()) for value in given.split(",") if value]

    def number(self, name, default):
        value = self.query.get(name, str(default))
        if not value.isdecimal():
            raise Refusal(400, f"{name} must be a whole number")
        return int(value)

    def record(self, *kinds):
        """The item that the path names."""
        found = self.wiki.content.get(self.id)
        if found is None or (kinds and found.type not in kinds):
            raise Refusal(404)
        return found

    def link(self, *, keep=None, **changes):
        """This request's local path and query with some parameters changed. A cursor's `+` stays bare."""
        kept = [(key, value) for key, value in self.query.items() if key not in changes]
        pairs = [pair for pair in kept if keep is None or pair[0] in keep] + list(changes.items())
        encoded = (urlencode([pair], quote_via=quote, safe="+" * (pair[0] == "cursor")) for pair in pairs)
        return f"{self.local_path}?{'&'.join(encoded)}"

    def text_of(self, record, representation):
        site = self.simulator
        if representation in site.broken.get(record.id, ()):
            raise Refusal(500, "java.lang.NullPointerException")
        page_id = getattr(record, "page_id", record.id)
        view = View(site.url, record.space, page_id, site.cloud, site.wiki.content.get)
        return render(record.body, representation, view)

    def error(self, status, message=None):
        phrase = next((known.phrase for known in HTTPStatus if known == status), "Error")
        if self.local_path.startswith("/api/v2/"):
            code = phrase.upper().replace(" ", "_")
            problem = {"status": status, "code": code, "title": message or phrase, "detail": None}
            return Reply(status, {"errors": [problem]})
        return Reply(status, {"statusCode": status, "message": message or phrase, "reason": phrase})


class Route(NamedTuple):
    name: str | Callable[[Call], str]
    pattern: re.Pattern
    handler: Callable[[Call], dict | Reply]
    scope: str | None
    method: str
    public: bool


class Routes(list):
    def add(self, name, path, *, scope=None, method="GET", public=False):
        """Register a handler. `path` is a regular expression in which `<name>` stands for one segment."""
        pattern = re.compile(re.sub(r"(?<!\?P)<(\w+)>", r"(?P<\1>[^/]+)", path))

        def register(handler):
            self.append(Route(name, pattern, handler, scope, method, public))
            return handler

        return register

    def match(self, call):
        for route in self:
            if route.method == call.method and (found := route.pattern.fullmatch(call.local_path)):
                call.params = found.groupdict()
                call.route = route.name(call) if callable(route.name) else route.name
                return route
        return None
