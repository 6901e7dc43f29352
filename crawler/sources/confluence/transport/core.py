"""Requests to the site: bounded, paced, counted and retried, with a check of the sign-in when one fails."""

import asyncio
import logging
import re
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import TypeVar

from yarl import URL

from crawler.clock import in_utc
from crawler.errors import AuthError, CrawlerError, RequestError, SettingsError, SiteError
from crawler.settings import Settings
from crawler.sources.confluence.replies import (
    Batch,
    MalformedError,
    Row,
    decode_array,
    decode_batch,
    decode_row,
    text,
)
from crawler.sources.confluence.transport.failures import (
    HOURLY_QUOTA,
    LARGEST_LIMIT,
    QUOTA_SPENT,
    TIME_OUTS,
    LimitError,
    LoginPageError,
    MovedError,
    TooSlowError,
    TransientError,
    describe_status,
    http_time,
    retry_after,
    speaks_of_throttling,
)
from crawler.sources.confluence.transport.pace import IDENTITY, Attempt, BatchLimit, BatchSize, Pace, Retries
from crawler.sources.confluence.transport.wire import Response, Wire, read_all, read_start

T = TypeVar("T")
OnThrottle = Callable[[float, int], None]
"""Is told the seconds of each pause that the site asks for, and the rate that follows it."""

REDIRECTS = (301, 302, 303, 307, 308)
BRIEF_ATTEMPTS = 2
# Cloud answers a bad token with 404 on one API and 403 on the other.
REFUSALS = (401, 403, 404)
CHECK_EVERY = 32
BASIC_DISABLED = re.compile(r"\bbasic\b.*\b(disabled|not (allowed|enabled))", re.IGNORECASE)

log = logging.getLogger(__name__)


class Transport:
    """The requests of one call, such as an export. Calls may share a `Pace`, and nothing that can fail.

    A route is a path with its query, already quoted, below `base`. A kind is the name it is counted by.
    """

    def __init__(
        self, wire: Wire, pace: Pace, settings: Settings, site: URL, on_throttle: OnThrottle
    ) -> None:
        self.requests: Counter[str] = Counter()
        self.stated_base = ""
        """What the site calls itself in its replies. It is only for reading links: no request goes there."""
        self.server_time = ""
        """When the first reply left, by the site's clock."""
        self._clock_offset = 0.0
        self.identity = Identity(wire, self.current_user)
        self.batch_sizes: defaultdict[str, BatchSize] = defaultdict(BatchSize)
        """What this site has managed, for each sort of list."""
        self._wire = wire
        self._site = site
        self._retry = settings.retry
        self._retries = Retries(settings.retry)
        self._pace = pace
        self._on_throttle = on_throttle
        self.point_at(str(site.origin()))

    def point_at(self, base: str) -> None:
        """Send routes to this address, on the site or its gateway."""
        self.base = base
        self._origins = {_origin(self._site), _origin(URL(base))}

    def is_own(self, url: URL) -> bool:
        return _origin(url) in self._origins

    def server_now(self) -> float:
        """The site's clock as a Unix time, once `server_time` is known."""
        return time.monotonic() + self._clock_offset

    async def get(self, kind: str, route: str, *, payload: object = None, brief: bool = False) -> Row:
        """A payload makes it a POST, for a route that only reads."""
        return await self._call(kind, route, decode_row, payload, brief=brief)

    async def array(self, kind: str, route: str) -> list[Row]:
        """A list that comes whole. Gives up early, as the one route of this kind refuses with 500."""
        return await self._call(kind, route, decode_array, brief=True)

    async def batch(
        self,
        kind: str,
        route: str,
        *,
        payload: object = None,
        brief: bool = False,
        limit: BatchLimit | None = None,
    ) -> Batch:
        """One part of a list. `brief` gives up early, for a caller that has a better plan than waiting."""
        return await self._call(kind, route, decode_batch, payload, brief=brief, limit=limit)

    async def current_user(self) -> Row:
        # This takes no slot: it runs in that of the request whose failure it is to explain.
        return await self.probe("/rest/api/user/current")

    async def probe(self, route: str, *, signed_in: bool = True) -> Row:
        """Like `get`, but a failure is taken at its word."""
        url = URL(self.base + route, encoded=True)
        return await self._retries.run(
            IDENTITY,
            lambda retry: self._exchange(IDENTITY, url, decode_row, retry=retry, signed_in=signed_in),
        )

    async def persist(self, kind: str, attempt: Attempt[T]) -> T:
        """Run `attempt` until it succeeds or the attempts are spent, and then find out what is to blame."""
        while True:
            renewals = self.identity.renewals
            try:
                return await self._retries.run(kind, attempt)
            except RequestError as error:
                failure = error
            await self.identity.examine(kind, failure)
            if failure.status not in REFUSALS or self.identity.renewals == renewals:
                raise failure

    async def send(
        self,
        kind: str,
        url: URL,
        *,
        retry: bool,
        file: bool = False,
        signed_in: bool = True,
        payload: object = None,
    ) -> Response:
        """One request. The response is a success or a redirect, and the caller releases it."""
        own = self.is_own(url)
        sent_at = None
        if own:
            sent_at = await self._pace.turn(retry=retry)
            self.requests[kind] += 1
        response = await self._wire.send(url, signed_in=own and signed_in, file=file, payload=payload)
        if own and not self.server_time and (date := http_time(response.headers.get("Date", ""))) > 0:
            self.server_time = in_utc(datetime.fromtimestamp(date, UTC))
            self._clock_offset = date - time.monotonic()
        if own and log.isEnabledFor(logging.DEBUG):
            # A download may be redirected to a signed address on the site itself.
            log.debug("%s: HTTP %d %s", kind, response.status, "" if file else url.raw_path)
        success = response.status == 200 if file else response.status < 300
        if success or (response.status in REDIRECTS and "Location" in response.headers):
            return response
        try:
            raise await self._failure(response, url, sent_at, signed_url=file)
        finally:
            response.release()

    async def _call(
        self,
        kind: str,
        route: str,
        decode: Callable[[bytes], T],
        payload: object = None,
        *,
        brief: bool = False,
        limit: BatchLimit | None = None,
    ) -> T:
        attempts = min(BRIEF_ATTEMPTS, self._retry.max_attempts) if brief else self._retry.max_attempts

        async def attempt(retry: bool) -> T:
            while True:
                url = URL(self.base + (limit.applied_to(route) if limit else route), encoded=True)
                try:
                    return await self._exchange(kind, url, decode, retry=retry, payload=payload)
                except RequestError as failure:
                    if isinstance(failure, TransientError) and failure.status != 429:
                        failure.attempts = failure.attempts or attempts
                    if not (limit and limit.lower(failure, attempts)):
                        raise

        # The slot is kept between attempts, so a failing site is sent less and not more.
        async with self._pace.slots:
            return await self.persist(kind, attempt)

    async def _exchange(
        self,
        kind: str,
        url: URL,
        decode: Callable[[bytes], T],
        *,
        retry: bool,
        signed_in: bool = True,
        payload: object = None,
    ) -> T:
        response = await self.send(kind, url, retry=retry, signed_in=signed_in, payload=payload)
        try:
            if response.status in REDIRECTS:
                raise self._redirection(url, response.headers["Location"])
            body = await read_all(response)
        finally:
            response.release()
        try:
            reply = decode(body)
        except MalformedError:
            if body.lstrip().startswith(b"<") or response.content_type == "text/html":
                raise LoginPageError("JSON") from None
            raise TransientError("the reply was cut short or is not JSON") from None
        self.identity.answers += 1
        if not self.stated_base:
            self.stated_base = (
                text(reply.links, "base") if isinstance(reply, Batch) else text(reply, "_links", "base")
            )
        return reply

    def _redirection(self, url: URL, location: str) -> RequestError:
        """The API never redirects, so this is a way to sign in, or else the site's new address."""
        try:
            target = URL(location)
        except ValueError:
            return LoginPageError("JSON")
        if target.host and target.scheme and target.path == url.path and not self.is_own(target):
            return MovedError(target.origin())
        return LoginPageError("JSON")

    async def _failure(
        self, response: Response, url: URL, sent_at: float | None, *, signed_url: bool
    ) -> RequestError:
        status = response.status
        # Data Center's limiter puts a wait on every reply, and itself refuses only with 429.
        is_routine = status != 429 and "X-RateLimit-FillRate" in response.headers
        wait = 0 if is_routine else retry_after(response.headers.get("Retry-After", ""))
        secrets = self._wire.secrets
        if signed_url:
            secrets += [*url.query.values(), *url.raw_query_string.replace("&", "=").split("=")]
        body = await read_start(response)
        message = describe_status(status, body, url, secrets)
        # Some Data Centers throttle with 403.
        throttled = status == 429 or (status == 403 and speaks_of_throttling(body))
        transient = throttled or status == 408 or (status >= 500 and status != 501)
        quota_spent = status == 429 and HOURLY_QUOTA.search(response.headers.get("RateLimit-Reason", ""))
        if quota_spent:
            message = "HTTP 429: the hourly quota of this OAuth app is spent; an API token has none"
        if transient and wait > self._retry.max_wait_seconds:
            raise SiteError(
                f"Confluence asks for a wait of {wait:.0f} s (Retry-After), over the ceiling of "
                f"{self._retry.max_wait_seconds:g} s. Try later, or raise CRAWLER_RETRY_MAX_WAIT_SECONDS."
                + (f" {QUOTA_SPENT}" if quota_spent else "")
            )
        if sent_at is not None and (throttled or (transient and wait > 0)):
            pause = wait or min(self._retry.initial_backoff_ms / 1000, self._retry.max_wait_seconds)
            if rate := self._pace.push_back(pause, sent_at=sent_at, slow_down=throttled):
                if quota_spent:
                    log.warning("%s Waiting %.0f s.", QUOTA_SPENT, pause)
                self._on_throttle(pause, rate)
        if status in TIME_OUTS:
            return TooSlowError(message, status=status, wait=wait)
        if transient:
            return TransientError(message, status=429 if throttled else status, wait=wait)
        if sent_at is None and status in (401, 403):
            # The media host's token is short-lived, and starting again brings a new one.
            return TransientError(message, status=status, attempts=BRIEF_ATTEMPTS)
        if status == 400 and (largest := LARGEST_LIMIT.search(body)):
            return LimitError(message, int(largest[1]))
        return RequestError(message, status=status)


def _origin(url: URL) -> tuple[str, str, int | None]:
    return url.scheme, (url.raw_host or "").lower(), url.port


class Identity:
    """Tells a request that failed from credentials that expired, or from a site that is gone."""

    def __init__(self, wire: Wire, ask: Callable[[], Awaitable[Row]]) -> None:
        self._wire = wire
        self._ask = ask
        self._lock = asyncio.Lock()
        self._checks_begun = 0
        self._last_check_ended = 0
        self._verdict: CrawlerError | None = None
        self._failures: Counter[tuple[str, int | None]] = Counter()
        self.was_accepted = False
        self.checked = False
        """Whether the site has said in this call who we are."""
        self.renewals = 0
        """How often expired credentials were replaced from their file."""
        self.answers = 0
        """How many requests the site has answered well."""

    def accept(self, user: Row) -> None:
        """A public site treats bad credentials as none, and would give us its public pages only."""
        access, is_anonymous = self._wire.access, user.get("type") == "anonymous"
        if is_anonymous and not access.settings.anonymous:
            raise AuthError(
                f"Confluence did not accept the credentials, and sees us as anonymous. {access.advice}"
            )
        # An anonymous run reads no restrictions, so it would pass restricted pages off as public.
        passes_a_gate = access.settings.headers or access.settings.client_cert
        if access.settings.anonymous and passes_a_gate and not is_anonymous:
            raise SettingsError(
                "CONFLUENCE_ANONYMOUS is set, but CONFLUENCE_HEADERS or CONFLUENCE_CLIENT_CERT signs us in, "
                "so the site would also show what is not public. Unset one or the other."
            )
        self.was_accepted = self.checked = True

    def verdict_on(self, failure: RequestError) -> CrawlerError:
        """What it means that the site would not say who we are."""
        if failure.status == 429:
            return SiteError(
                f"Confluence keeps throttling this account ({failure}). "
                "Try later, lower CRAWLER_RATE_LIMIT_RPM, or raise CRAWLER_RETRY_MAX_WAIT_SECONDS."
            )
        if failure.status not in REFUSALS:
            return SiteError(
                f"Confluence does not answer: {failure}. Check CONFLUENCE_URL, or try again later."
            )
        if isinstance(failure, LoginPageError):
            return AuthError(
                f"Not signed in: {failure}. {self._advice_on(failure)} "
                "A site behind single sign-on may need CONFLUENCE_COOKIE or CONFLUENCE_HEADERS."
            )
        return AuthError(f"Confluence did not accept the credentials ({failure}). {self._advice_on(failure)}")

    def _advice_on(self, failure: RequestError) -> str:
        access = self._wire.access
        if access.settings.username and BASIC_DISABLED.search(str(failure)):
            return (
                "Unset the user name and use a personal access token: "
                "remove CONFLUENCE_USERNAME, and put the token in CONFLUENCE_TOKEN."
            )
        if self.was_accepted and not access.settings.anonymous:
            return f"The sign-in worked earlier in this run, so it has expired. {access.advice_on_expiry}"
        return access.advice

    async def confirm(self) -> None:
        """Callers share one request, provided that it began after they called."""
        await self._rely_on_check(self._checks_begun + 1)

    async def _rely_on_check(self, number: int) -> None:
        """Raise the verdict of the check with this number, or of a later one."""
        async with self._lock:
            if self._last_check_ended < number and not isinstance(self._verdict, AuthError):
                self._checks_begun += 1
                self._verdict = await self._check()
                self._last_check_ended = self._checks_begun
            if self._verdict:
                raise type(self._verdict)(*self._verdict.args)

    async def examine(self, kind: str, failure: RequestError) -> None:
        """Raise `AuthError` or `SiteError` if the failure is not its item's own."""
        if failure.status not in REFUSALS and not isinstance(failure, TransientError):
            return
        # A failure that has proved harmless is checked ever less often: the 1st, 2nd, 4th ... time.
        self._failures[kind, failure.status] += 1
        times = self._failures[kind, failure.status]
        due = self._verdict or times.bit_count() == 1 or times % CHECK_EVERY == 0
        # Were the credentials renewed only later, this failure would pass for the truth about its item.
        due = due or (self._wire.access.renewable and failure.status in (401, 404))
        answers = self.answers
        try:
            await self._rely_on_check(self._checks_begun + 1 if due else self._checks_begun)
        except SiteError:
            if self.answers == answers:
                raise

    async def _check(self, *, may_renew: bool = True) -> CrawlerError | None:
        """Only refused credentials are renewed. Those taken for no one's may have cost us pages unseen."""
        try:
            self.accept(await self._ask())
        except RequestError as failure:
            if may_renew and failure.status in REFUSALS and await self._wire.renew_credentials():
                self.renewals += 1
                return await self._check(may_renew=False)
            return self.verdict_on(failure)
        except AuthError as refusal:
            return refusal
        return None
