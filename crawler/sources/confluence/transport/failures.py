"""The ways a request fails, and words for them that hold no secret."""

import os
import re
import ssl
import time
from collections.abc import Iterable
from email.utils import mktime_tz, parsedate_tz

import aiohttp
from yarl import URL

from crawler.errors import RequestError

# aiohttp raises ValueError for an address or a header that it cannot send.
NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError)
EXCERPT_LENGTH = 160
SHORTEST_SECRET = 6
# The last is Cloudflare's.
TIME_OUTS = (408, 504, 524)
SERVER_ERRORS = (500, 502, 503)
LARGEST_LIMIT = re.compile(rb"max allowed: ([1-9][0-9]{0,5})")
HOURLY_QUOTA = re.compile("quota|global-based|tenant-based")
QUOTA_SPENT = (
    "The hourly quota of this OAuth app is spent. An API token has no such quota: "
    "set CONFLUENCE_USERNAME, and put one in CONFLUENCE_TOKEN."
)
THROTTLING = re.compile(r"\brate[ _-]limit|too many requests", re.IGNORECASE)
MARKUP = re.compile(r"(?is)<(script|style)\b.*?(?:</\1>|$)|<[^<>]*>")

# The first part that a path contains decides.
SCOPES = {
    "/attachment": "attachment",
    "-comments": "comment",
    "/users-bulk": "user",
    "/memberof": "user:confluence or read:group",
    "/group/": "group",
    "/macro/": "content.metadata",
    "/rest/api/": "content-details",
    "/ancestors": "content.metadata",
    "/role-assignments": "space.permission",
    "/descendants": "hierarchical-content",
    "/folders": "folder",
    "/whiteboards": "whiteboard",
    "/databases": "database",
    "/embeds": "embed",
    "/pages": "page",
    "/blogposts": "page",
    "/spaces": "space",
}


class TransientError(RequestError):
    """A failure that another attempt may not meet."""

    def __init__(
        self, message: str, *, status: int | None = None, wait: float = 0, attempts: int | None = None
    ) -> None:
        super().__init__(message, status=status)
        self.wait = wait
        """The seconds that the server asked for."""
        self.attempts = attempts
        """How many attempts it is worth, if fewer than the settings allow."""
        self.patience = 0.0
        """For how many more seconds it is worth trying, however many attempts that takes."""


class TooSlowError(TransientError):
    """The site took the request and did not finish its reply in time. It may manage a smaller one."""


class LimitError(RequestError):
    """The site refused the request's `limit`, and named the largest that it takes."""

    def __init__(self, message: str, largest: int) -> None:
        super().__init__(message, status=400)
        self.largest = largest


class LoginPageError(RequestError):
    def __init__(self, expected: str) -> None:
        super().__init__(f"the site sent a login page or another web page in place of {expected}", status=401)


class MovedError(RequestError):
    """The API itself is at another origin, to which credentials do not follow."""

    def __init__(self, origin: URL) -> None:
        super().__init__(f"the site redirects to {origin}")


def network_failure(error: Exception, url: URL) -> TransientError:
    """Our own words for `error`, since aiohttp's can quote the URL and the headers."""
    host = url.host_port_subcomponent
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", "it cannot be verified")
        advice = "name the authority that signed it in CONFLUENCE_CA_BUNDLE"
        return TransientError(f"the certificate of {host} is not trusted ({reason}); {advice}", attempts=1)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        message = f"the proxy answered HTTP {error.status} for {host}; check HTTPS_PROXY and NO_PROXY"
        return TransientError(message, attempts=1 if error.status < 500 else None)
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return TransientError("the proxy cannot be reached; check HTTPS_PROXY, HTTP_PROXY and NO_PROXY")
    if tls := next((cause for cause in (error, error.__cause__) if isinstance(cause, ssl.SSLError)), None):
        reason = getattr(tls, "reason", None) or "no handshake"
        return TransientError(f"TLS with {host} failed ({reason}); it may need CONFLUENCE_CLIENT_CERT")
    if isinstance(error, TimeoutError):
        failure = TransientError if isinstance(error, aiohttp.ConnectionTimeoutError) else TooSlowError
        return failure(f"{host} timed out")
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return TransientError(f"the name {url.host} cannot be resolved")
    if isinstance(error, aiohttp.ClientConnectorError):
        reason = os.strerror(error.errno) if error.errno else "no route"
        return TransientError(f"cannot connect to {host} ({reason})")
    if isinstance(error, aiohttp.ClientResponseError | ValueError):
        return TransientError(f"the exchange with {host} was not valid HTTP")
    return TransientError(f"{host} broke off the connection")


def speaks_of_throttling(body: bytes) -> bool:
    return bool(THROTTLING.search(MARKUP.sub(" ", body.decode(errors="replace"))))


def describe_status(status: int, body: bytes, url: URL, secrets: Iterable[str]) -> str:
    text = body.decode(errors="replace")
    if status in (401, 403) and "scope does not match" in text:
        scope = next((name for part, name in SCOPES.items() if part in url.path), None)
        return f"HTTP {status}: the token lacks " + (
            f"the scope read:{scope}:confluence" if scope else "a scope"
        )
    words = _excerpt(text, secrets)
    return f"HTTP {status}: {words}" if words else f"HTTP {status}"


def _excerpt(text: str, secrets: Iterable[str]) -> str:
    """The start of an error's body, on one line. Servers echo requests, so secrets and queries go."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "***")
    if messages := re.findall(r'"(?:message|title|detail)"\s*:\s*"((?:[^"\\]|\\.)+)"', text):
        text = "; ".join(messages)
    text = MARKUP.sub(" ", text)
    text = re.sub(r"\?\S+=\S+", "?***", text)
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= EXCERPT_LENGTH else line[:EXCERPT_LENGTH] + "..."


def retry_after(header: str) -> float:
    """The seconds that a `Retry-After` header asks for, as a number or a date; 0 if it says nothing."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return float(header)
    return max(0.0, http_time(header) - time.time())


def http_time(header: str) -> float:
    """As a Unix time; 0 if it is no date."""
    date = parsedate_tz(header)
    return mktime_tz(date) if date and date[0] < 9999 else 0.0
