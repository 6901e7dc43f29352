"""From a URL to a client: finding the site's API, its flavour and, if need be, its gateway."""

import logging
import re
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress

import anyio.to_thread
from yarl import URL

from crawler.addresses import is_loopback
from crawler.errors import CrawlerError, RequestError, SettingsError, SiteError
from crawler.settings import Settings
from crawler.settings.sections import ConfluenceSettings
from crawler.sources.confluence.base import BaseClient
from crawler.sources.confluence.replies import SAFE_ID, Row, text
from crawler.sources.confluence.transport import (
    LoginPageError,
    MovedError,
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
USER_FIELDS = {"type", "accountId", "userKey", "username"}

log = logging.getLogger(__name__)


@asynccontextmanager
async def connect(
    settings: Settings,
    url: str,
    *,
    on_throttle: Callable[[float, int], None],
    gateway: str = "https://api.atlassian.com",
) -> AsyncIterator[BaseClient]:
    """A signed-in client for the site that `url` is on.

    `on_throttle` is told the seconds of each pause that the site asks for, and the rate that follows it.
    """
    address = web_address(url, "CONFLUENCE_URL")
    confluence = settings.confluence.for_site(url)
    access = await anyio.to_thread.run_sync(load_access, confluence)
    async with Wire(access, settings.retry.timeout_seconds) as wire:
        transport = Transport(wire, settings, address, on_throttle)
        discovery = Discovery(transport, confluence, address, gateway)
        cloud = await discovery.is_cloud(await discovery.sign_in())
        site = discovery.site(cloud=cloud)
        log.info("Connected to Confluence %s at %s", "Cloud" if cloud else "Data Center", transport.base)
        client = _client(transport, settings, site, cloud=cloud)
        async with aclosing(client.bulk_lists):
            yield client


def _client(transport: Transport, settings: Settings, site: str, *, cloud: bool) -> BaseClient:
    """A run imports only the one that it needs."""
    if cloud:
        from crawler.sources.confluence.cloud import CloudClient

        return CloudClient(transport, settings, site)
    from crawler.sources.confluence.datacenter import DataCenterClient

    return DataCenterClient(transport, settings, site)


class Discovery:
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
