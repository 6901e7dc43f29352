"""One HTTP exchange: connections, proxies, cookies, and who is shown the credentials."""

from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from http.cookies import CookieError
from typing import Self
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
import anyio
import anyio.to_thread
from yarl import URL

from crawler.errors import CrawlerError, SettingsError
from crawler.sources.confluence.transport.access import Access, load_access
from crawler.sources.confluence.transport.failures import NETWORK_ERRORS, network_failure
from crawler.version import __version__

Response = aiohttp.ClientResponse

LONGEST_HEADER = 65536
ERROR_BYTES = 8192
OLD_SECRETS = 500
CLOSED = "The connection to Confluence is closed. Make each call inside its `async with` block."
# An API reply may take this many times as long as it may stay silent. A file may take any time.
WHOLE_REPLY_TIMEOUTS = 3


class Wire:
    """Raises `TransientError` for whatever the network does.

    It is always raised outside the `except` block: a chained aiohttp error would carry the credentials along.
    A copy shares the connections, and renews its credentials by itself.
    """

    def __init__(self, access: Access, timeout: float) -> None:
        self.access = access
        # Slow files must not hold up the API, so each has its own connections.
        self._api = _session(access, timeout, WHOLE_REPLY_TIMEOUTS * timeout, {"Accept": "application/json"})
        self._files = _session(access, timeout, None, {"Accept-Encoding": "identity"})
        self._cookies = _Cookies()
        self._proxy = lru_cache(maxsize=64)(self._find_proxy)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            try:
                await self._api.close()
            finally:
                await self._files.close()

    @property
    def secrets(self) -> list[str]:
        """What must be blanked in any text that a server sends back."""
        return [*self.access.secrets, *self._cookies.values()]

    async def renew_credentials(self) -> bool:
        """Read the files of secrets again, and say whether they hold new ones."""
        if not self.access.renewable:
            return False
        try:
            fresh = await anyio.to_thread.run_sync(load_access, self.access.settings)
        except SettingsError:
            return False
        if fresh.headers == self.access.headers:
            return False
        self.access = replace(fresh, secrets=[*fresh.secrets, *self.secrets[:OLD_SECRETS]])
        self._cookies = _Cookies()
        return True

    async def send(self, url: URL, *, signed_in: bool, file: bool, payload: object = None) -> Response:
        """The response with its body unread; the caller releases it. A payload makes it a POST."""
        if self._api.closed:
            raise CrawlerError(CLOSED)
        try:
            response = await (self._files if file else self._api).request(
                "GET" if payload is None else "POST",
                url,
                json=payload,
                headers=self._cookies.added_to(self.access.headers, url) if signed_in else None,
                proxy=self._proxy(url.scheme, url.host_port_subcomponent),
                allow_redirects=False,
            )
        except NETWORK_ERRORS as error:
            failure = network_failure(error, url)
        else:
            if signed_in:
                self._cookies.keep(response)
            return response
        raise failure

    def _find_proxy(self, scheme: str, host: str | None) -> str | None:
        proxy = self.access.proxies.get(scheme)
        if proxy is None or proxy_bypass_environment(host, self.access.proxies):
            return None
        if not proxy.startswith(("http://", "https://")):
            raise SettingsError(f"Only HTTP proxies are supported. Name one in {scheme.upper()}_PROXY.")
        return proxy


async def read_all(response: Response) -> bytes:
    try:
        return await response.read()
    except NETWORK_ERRORS as error:
        failure = network_failure(error, response.url)
    raise failure


async def read_start(response: Response) -> bytes:
    """As much of an error's body as is worth quoting."""
    try:
        return await response.content.read(ERROR_BYTES)
    except NETWORK_ERRORS:
        return b""


async def read_chunks(response: Response) -> AsyncGenerator[bytes]:
    try:
        while chunk := await response.content.readany():
            yield chunk
    except NETWORK_ERRORS as error:
        failure = network_failure(error, response.url)
    else:
        return
    raise failure


def _session(
    access: Access, timeout: float, total: float | None, headers: dict[str, str]
) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # Callers bound the requests in flight. A second queue here would count towards the time-out.
        connector=aiohttp.TCPConnector(limit=0, ssl=access.tls or True),
        timeout=aiohttp.ClientTimeout(total=total, connect=timeout, sock_read=timeout),
        headers={"User-Agent": f"confluence-crawler/{__version__}", **headers},
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=(_send_once,),
        max_line_size=LONGEST_HEADER,
        max_field_size=LONGEST_HEADER,
    )


async def _send_once(request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType) -> Response:
    """aiohttp sends a dropped GET again, unseen by the rate limit, unless the error is not one of its own."""
    try:
        return await handler(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        failure = network_failure(error, request.url)
    raise failure


class _Cookies:
    """The cookies that a site sets. A cluster's load balancer uses one to keep a client on one node.

    There is a jar for each origin, as one jar would share a cookie with other ports and subdomains.
    """

    def __init__(self) -> None:
        self._jars: dict[URL, aiohttp.CookieJar] = {}

    def keep(self, response: aiohttp.ClientResponse) -> None:
        if "Set-Cookie" in response.headers:
            origin = response.url.origin()
            if origin not in self._jars:
                # `unsafe` admits a site that is named by its IP address.
                self._jars[origin] = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
            for cookie in response.cookies.values():
                # The jar would drop the quotes of a value that came in them.
                with suppress(CookieError):
                    cookie.set(cookie.key, cookie.coded_value, cookie.coded_value)
            self._jars[origin].update_cookies(response.cookies, response.url)

    def added_to(self, headers: Mapping[str, str], url: URL) -> Mapping[str, str]:
        """The user's own cookies stay as they were given: a site may offer an anonymous session instead."""
        jar = self._jars.get(url.origin()) if self._jars else None
        if jar is None:
            return headers
        merged = {"Cookie" if name.lower() == "cookie" else name: value for name, value in headers.items()}
        pairs = [given] if (given := merged.get("Cookie", "")) else []
        taken = {pair.partition("=")[0].strip() for pair in given.split(";")}
        if "Authorization" in headers:
            # Data Center ends the session of a request with a token as soon as it has answered.
            taken.add("JSESSIONID")
        offered = jar.filter_cookies(url)
        pairs += [f"{name}={cookie.coded_value}" for name, cookie in offered.items() if name not in taken]
        if pairs:
            merged["Cookie"] = "; ".join(pairs)
        return merged

    def values(self) -> Iterator[str]:
        return (cookie.value.strip('"') for jar in self._jars.values() for cookie in jar)
