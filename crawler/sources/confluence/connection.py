"""From a URL to a client: finding the site's API, its flavour and, if need be, its gateway."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from copy import copy
from dataclasses import dataclass
from typing import Self

import anyio.to_thread
from yarl import URL

from crawler.addresses import is_loopback, leads_to_site
from crawler.errors import AuthError, CrawlerError, RequestError, SettingsError, SiteError
from crawler.settings import Settings
from crawler.settings.sections import ConfluenceSettings
from crawler.sources.confluence.base import BaseClient
from crawler.sources.confluence.replies import SAFE_ID, Row, text
from crawler.sources.confluence.transport import (
    CLOSED,
    LoginPageError,
    MovedError,
    OnThrottle,
    Pace,
    TransientError,
    Transport,
    Wire,
    load_access,
)

# The first segment of Confluence's own paths. Whatever comes before one is the context path.
OWN_PATH = re.compile(
    r"/(?:spaces|display|pages|x|l|rest|api/v2|download|people|users|label|plugins|home|search|admin|[^/]*\.action)"
    r"(?=/|$)"
)
GATEWAY = "https://api.atlassian.com"
# A public site takes expired credentials for none, so a later call asks again who we are.
SIGN_IN_TRUSTED_SECONDS = 300
USER_FIELDS = {"type", "accountId", "userKey", "username"}

log = logging.getLogger(__name__)


@asynccontextmanager
async def connect(
    settings: Settings, url: str, *, on_throttle: OnThrottle, gateway: str = GATEWAY
) -> AsyncIterator[BaseClient]:
    """A `Connection` that is used for one call."""
    async with (
        Connection(settings, gateway=gateway) as connection,
        connection.source(settings, url, on_throttle=on_throttle) as client,
    ):
        yield client


@dataclass
class _SignIn:
    """Where a site's API was found."""

    url: str
    site: str
    base: str
    cloud: bool
    trusted_until: float = 0


class Connection:
    """What many calls share, at once or over days: HTTP connections, the sign-in and the rate limit.

    Whatever a call learns of the content, and whatever fails in it, ends with that call.
    """

    def __init__(self, settings: Settings, *, gateway: str = GATEWAY) -> None:
        self._settings = settings
        self._gateway = gateway
        self._origins: dict[URL, tuple[Wire, Pace]] = {}
        self._sign_ins: list[_SignIn] = []
        self._lock = asyncio.Lock()
        self._last_failure: tuple[str, CrawlerError] | None = None
        self._wires = AsyncExitStack()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        await self._wires.aclose()

    @asynccontextmanager
    async def source(
        self, settings: Settings, url: str, *, on_throttle: OnThrottle, lists_pages: bool = False
    ) -> AsyncIterator[BaseClient]:
        """A signed-in client for one call, on the site that `url` is on. It counts its own requests.

        A call that `lists_pages` always asks who we are: the public part of a list would pass for all of it.
        """
        failure_before = self._last_failure
        async with self._lock:
            # A few wrong passwords lock an account, so calls that waited together share one refusal.
            if (last := self._last_failure) and last is not failure_before and last[0] == url:
                raise copy(last[1])
            try:
                transport, sign_in = await self._sign_in(settings, url, on_throttle)
            except CrawlerError as error:
                self._last_failure = url, copy(error)
                raise
        client = _client(transport, settings, sign_in.site, cloud=sign_in.cloud)
        try:
            async with aclosing(client.bulk_lists):
                if lists_pages and not transport.identity.checked:
                    await client.confirm_identity()
                yield client
        except AuthError:
            sign_in.trusted_until = 0
            raise

    async def _sign_in(
        self, settings: Settings, url: str, on_throttle: OnThrottle
    ) -> tuple[Transport, _SignIn]:
        address = web_address(url, "CONFLUENCE_URL")
        wire, pace = await self._open(address)
        if await wire.renew_credentials():
            for each in self._sign_ins:
                each.trusted_until = 0
        # With a copy, a later call's new token cannot vouch for what this one was told as no one.
        transport = Transport(copy(wire), pace, settings, address, on_throttle)
        known = next((s for s in self._sign_ins if s.url == url or leads_to_site(url, s.site)), None)
        if known is None:
            discovery = _Discovery(transport, wire.access.settings, address, self._gateway)
            cloud = await discovery.is_cloud(await discovery.sign_in())
            log.info("Connected to Confluence %s at %s", "Cloud" if cloud else "Data Center", transport.base)
            self._sign_ins.append(known := _SignIn(url, discovery.site(cloud=cloud), transport.base, cloud))
        else:
            transport.point_at(known.base)
            transport.identity.was_accepted = True
            if time.time() < known.trusted_until:
                return transport, known
            await transport.identity.confirm()
        known.trusted_until = time.time() + SIGN_IN_TRUSTED_SECONDS
        return transport, known

    async def _open(self, address: URL) -> tuple[Wire, Pace]:
        settings, origin = self._settings, address.origin()
        if origin not in self._origins:
            access = await anyio.to_thread.run_sync(load_access, settings.confluence.for_site(str(address)))
            if not self._closed:
                wire = await self._wires.enter_async_context(Wire(access, settings.retry.timeout_seconds))
                self._origins[origin] = wire, Pace(settings.crawl.rate_limit_rpm, settings.crawl.concurrency)
        if self._closed:
            raise CrawlerError(CLOSED)
        return self._origins[origin]


def _client(transport: Transport, settings: Settings, site: str, *, cloud: bool) -> BaseClient:
    """A run imports only the one that it needs."""
    if cloud:
        from crawler.sources.confluence.cloud import CloudClient

        return CloudClient(transport, settings, site)
    from crawler.sources.confluence.datacenter import DataCenterClient

    return DataCenterClient(transport, settings, site)


class _Discovery:
    def __init__(self, transport: Transport, settings: ConfluenceSettings, url: URL, gateway: str) -> None:
        self._transport = transport
        self._settings = settings
        self._url = url
        self._gateway = gateway.rstrip("/")
        self._failures: list[RequestError] = []
        self._direct = False

    async def sign_in(self) -> Row:
        """Point the transport at the API, and return who the site says we are."""
        settings = self._settings
        if settings.api_url:
            api_url = web_address(settings.api_url, "CONFLUENCE_API_URL")
            user = await self._first_to_answer(likely_bases(api_url, settings.flavour))
        elif settings.auth_mode == "scoped":
            user = await self._first_to_answer([await self._required_gateway()])
        else:
            user = await self._first_to_answer(likely_bases(self._url, settings.flavour))
            self._direct = user is not None
            if self._token_may_be_for_gateway(user) and (base := await self._gateway_base()):
                self._failures.clear()
                self._direct = False
                user = await self._first_to_answer([base])
        if user is None:
            raise self._why_not()
        self._transport.identity.accept(user)
        return user

    async def is_cloud(self, user: Row) -> bool:
        if self._settings.flavour != "auto":
            return self._settings.flavour == "cloud"
        if user.get("accountId"):
            return True
        if user.get("userKey") or not self._transport.base.endswith("/wiki"):
            return False
        # An anonymous user looks the same on both, but only Cloud has the v2 API.
        try:
            return "results" in await self._transport.probe("/api/v2/spaces?limit=1")
        except TransientError as failure:
            raise self._transport.identity.verdict_on(failure) from None
        except RequestError:
            return "accountType" in user or is_atlassian_hosted(self._url)

    def site(self, *, cloud: bool) -> str:
        if self._direct:
            return self._transport.base
        return likely_bases(self._url, "cloud" if cloud else "datacenter")[0]

    async def _first_to_answer(self, bases: list[str]) -> Row | None:
        for base in bases:
            self._transport.point_at(base)
            try:
                user = await self._transport.current_user()
            except RequestError as failure:
                self._failures.append(failure)
                # A few wrong passwords lock an account, so only a guessed address is not taken at its word.
                refused = _is_plain_refusal(failure) and f"{self._url}/".startswith(f"{base}/")
                if refused or isinstance(failure, TransientError | MovedError):
                    break
            else:
                if USER_FIELDS & user.keys():
                    return user
        return None

    def _why_not(self) -> CrawlerError:
        """The most telling of the failures: a wrong base says 404, whatever the credentials."""
        variable = "CONFLUENCE_API_URL" if self._settings.api_url else "CONFLUENCE_URL"
        last = self._failures[-1] if self._failures else None
        if isinstance(last, MovedError):
            return SettingsError(f"Credentials do not follow a redirect, and {last}. Put that in {variable}.")
        telling = [
            *filter(_is_plain_refusal, self._failures),
            *(
                failure
                for failure in reversed(self._failures)
                if isinstance(failure, TransientError | LoginPageError)
            ),
        ]
        if telling:
            return self._transport.identity.verdict_on(telling[0])
        cause = f" ({self._failures[0]})" if self._failures else ""
        return SiteError(
            f"Found no Confluence API at {URL(self._transport.base).origin()}{cause}. "
            f"Check {variable}; the address of any page will do."
        )

    def _token_may_be_for_gateway(self, user: Row | None) -> bool:
        """A site answers a scoped token with 401, and a bearer token with 403 or as it answers no one."""
        settings = self._settings
        if user is not None:
            turned_away = not settings.username and user.get("type") == "anonymous"
        elif settings.username:
            turned_away = any(failure.status == 401 for failure in filter(_is_plain_refusal, self._failures))
        else:
            turned_away = any(failure.refused for failure in self._failures)
        return (
            turned_away
            and settings.auth_mode == "auto"
            and settings.flavour != "datacenter"
            and bool(settings.token or settings.token_file)
            and not settings.anonymous
            and self._could_be_hosted()
        )

    def _could_be_hosted(self) -> bool:
        """Credentials for a local or unencrypted site must never travel to Atlassian."""
        return self._url.scheme == "https" and not is_loopback(str(self._url))

    async def _required_gateway(self) -> str:
        if not self._could_be_hosted() and not is_loopback(self._gateway):
            raise SettingsError(
                "CONFLUENCE_AUTH_MODE=scoped is for a Cloud site on HTTPS. Else set CONFLUENCE_API_URL."
            )
        if base := await self._gateway_base():
            return base
        raise SettingsError(f"{self._url.origin()} does not give its cloud id. Set CONFLUENCE_CLOUD_ID.")

    async def _gateway_base(self) -> str | None:
        cloud_id = self._settings.cloud_id
        if not cloud_id:
            self._transport.point_at(str(self._url.origin()))
            try:
                cloud_id = text(await self._transport.probe("/_edge/tenant_info", signed_in=False), "cloudId")
            except RequestError as failure:
                log.debug("The site gives no cloud id: %s", failure)
                return None
        return f"{self._gateway}/ex/confluence/{cloud_id}/wiki" if SAFE_ID.fullmatch(cloud_id) else None


def _is_plain_refusal(failure: RequestError) -> bool:
    return failure.refused and not isinstance(failure, LoginPageError)


def web_address(text: str, variable: str) -> URL:
    with suppress(ValueError):
        url = URL(text.strip())
        if url.scheme in ("http", "https") and url.host and url.port:
            return url.with_user(None)
    raise SettingsError(f"{variable} is not a web address. Write it like https://example.atlassian.net.")


def likely_bases(url: URL, flavour: str) -> list[str]:
    """The addresses that `/rest/api` may follow, the likeliest first."""
    path = url.raw_path.rstrip("/")
    # A context path may itself look like one of Confluence's paths, so every way to cut is a candidate.
    contexts = [path[: match.start()] for match in OWN_PATH.finditer(path)] + [path]
    context = contexts[0]
    wiki = match[0] if (match := re.match(r".*?/wiki(?=/|$)", path)) else f"{context}/wiki"
    if flavour == "cloud" or is_atlassian_hosted(url):
        return [f"{url.origin()}{wiki}"]
    if flavour == "datacenter":
        paths = [*contexts, wiki]
    elif not path or "/ex/confluence/" in path:
        paths = [wiki, *contexts]
    else:
        paths = [context, wiki, *contexts]
    paths += ["/".join(path.split("/")[:2]), ""] if path else ["/confluence"]
    return [f"{url.origin()}{path}" for path in dict.fromkeys(paths)]


def is_atlassian_hosted(url: URL) -> bool:
    return (url.host or "").endswith(".atlassian.net")
