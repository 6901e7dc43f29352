"""A file's way from the site, through redirects, to whoever stores it."""

import hashlib
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import TypeVar
from urllib.parse import urljoin

from yarl import URL

from crawler.errors import RequestError
from crawler.model import Attachment
from crawler.sources.confluence.routes import requote
from crawler.sources.confluence.transport.core import Transport
from crawler.sources.confluence.transport.failures import LoginPageError, TransientError
from crawler.sources.confluence.transport.wire import Response, read_chunks, read_start
from crawler.sources.protocol import Receiver

T = TypeVar("T")

MOST_HOPS = 6
INSPECTED_BYTES = 65536
SIGN_IN_PAGE = re.compile(
    rb"(?is)\A\W*?<(?:!doctype html|html|head|body|form).*?(?:password|saml|(?:log|sign)[ -]?(?:in|on)\b)"
)


class UnconfirmedError(TransientError):
    """A file came that may or may not be whole."""


async def download(transport: Transport, link: str, attachment: Attachment, receive: Receiver[T]) -> T:
    """`link` is a route, or a whole URL."""
    start = _resolve(transport.base, transport.base + link if link.startswith("/") else link)
    doubtful: set[bytes] = set()

    async def attempt(retry: bool) -> T:
        if not doubtful:
            # The second opinion is no retry, so it is asked for at once and whatever the settings allow.
            with suppress(UnconfirmedError):
                return await fetch(retry)
        return await fetch(True)

    async def fetch(retry: bool) -> T:
        # A signed address soon expires, so each attempt starts at the site.
        url = start
        for _ in range(MOST_HOPS):
            response = await transport.send("download", url, retry=retry, file=True)
            try:
                if response.status == 200:
                    if _is_login_page(response, attachment, redirected=url is not start):
                        raise LoginPageError("the file")
                    async with aclosing(_whole(response, attachment.size, doubtful)) as chunks:
                        return await receive(chunks)
                await read_start(response)  # Only a connection that is read to its end is used again.
            finally:
                response.release()
            url = _resolve(str(url), _with_prefix(transport, url, response.headers["Location"]))
            if url.path.endswith("/attachmentnotfound.action") and "/attachments/" not in url.path:
                raise RequestError(
                    "the file is missing on the server, which lists it but has lost its content"
                )
        raise RequestError(f"the download was redirected {MOST_HOPS} times without reaching a file")

    return await transport.persist("download", attempt)


def _with_prefix(transport: Transport, source: URL, location: str) -> str:
    """Cloud does not know that it is behind a gateway, and leaves the prefix out of its links."""
    if location.startswith("/wiki/") and transport.base.endswith("/wiki") and transport.is_own(source):
        return transport.base.removesuffix("/wiki") + location
    return location


def _resolve(source: str, location: str) -> URL:
    """The address byte for byte: quoting it afresh would break a signature."""
    with suppress(ValueError):
        location = requote(location)
        absolute = location.startswith(("https://", "http://"))
        url = URL(location if absolute else urljoin(source, location), encoded=True)
        if url.scheme in ("http", "https") and url.raw_host and url.port:
            return url.with_user(None) if url.raw_user else url
    raise RequestError("the site gave a download address that is not a web address")


def _is_login_page(response: Response, attachment: Attachment, *, redirected: bool) -> bool:
    if response.content_type != "text/html" or "Content-Disposition" in response.headers:
        return False
    if attachment.size and response.content_length == attachment.size:
        return False
    return "html" not in attachment.media_type or (redirected and "login" in response.url.path.lower())


async def _whole(response: Response, listed_size: int, doubtful: set[bytes]) -> AsyncGenerator[bytes]:
    """The listed size can be wrong. aiohttp checks `Content-Length`; a body without one can be cut unseen.

    Such a body needs the listed size, or the digest of an earlier attempt, which `doubtful` collects.
    """
    received, start = 0, b""
    digest = hashlib.sha256() if response.content_length is None else None
    async with aclosing(read_chunks(response)) as chunks:
        async for chunk in chunks:
            received += len(chunk)
            start += chunk[: INSPECTED_BYTES - len(start)]
            if digest:
                digest.update(chunk)
            yield chunk
    if received == listed_size:
        return
    if "Content-Disposition" not in response.headers and SIGN_IN_PAGE.match(start):
        raise LoginPageError("the file")
    if digest and digest.digest() not in doubtful:
        doubtful.add(digest.digest())
        raise UnconfirmedError(
            f"{received} bytes came, but the site lists the file with {listed_size}, and attempts differ"
        )
