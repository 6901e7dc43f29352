"""Retries, throttling, credentials that expire, sites that vanish, and cancellation."""

import asyncio
import gc
import logging
from email.utils import formatdate

import anyio
import pytest

from crawler.errors import AuthError, RequestError, SiteError
from tests.simulator import SCOPES, Access, Simulator, faults
from tests.sources.confluence.helpers import client_of, everything_said_by, first_file, listing, serving

TRANSIENT = {
    "429": faults.status(429),
    "500": faults.status(500),
    "503": faults.status(503, retry_after=0),
    "reset": faults.reset(),
    "cut": faults.cut(),
}


@pytest.mark.parametrize("fault", TRANSIENT)
async def test_a_passing_failure_is_retried_and_every_attempt_is_counted(wiki, fault):
    async with serving(wiki) as (site, client, nodes):
        site.inject(TRANSIENT[fault], "attachments", times=4)
        assert len(await client.attachments(nodes["Home"])) == 1
    assert site.count() == client.requests["attachments"] == 5


@pytest.mark.parametrize("fault", TRANSIENT)
async def test_a_lasting_failure_is_its_items_own_after_the_last_attempt(wiki, fault):
    async with serving(wiki, retry={"max_attempts": 3, "max_wait_seconds": 0.001}) as (site, client, nodes):
        site.inject(TRANSIENT[fault], "labels")
        with pytest.raises(RequestError) as caught:
            await client.labels(nodes["Home"])
    assert site.count("labels") == 3
    assert not caught.value.refused
    assert "aiohttp" not in everything_said_by(caught.value)


THROTTLED = [faults.status(429), faults.status(403, message="Rate limit exceeded")]
WORDY = "Your request cannot be served at this time. " * 5 + "You are over the rate limit."


@pytest.mark.parametrize(
    "fault", [*THROTTLED, faults.status(403, message=WORDY)], ids=["429", "403", "wordy"]
)
async def test_throttling_uses_up_no_attempts(wiki, fault):
    async with serving(wiki, retry={"max_attempts": 2}) as (site, client, nodes):
        site.inject(fault, "labels", times=6)
        site.inject(faults.status(500), "labels", times=1)
        assert await client.labels(nodes["Home"]) == ()
    assert site.count() == 8


@pytest.mark.parametrize("fault", THROTTLED, ids=["429", "403"])
async def test_throttling_that_outlasts_the_patience_ends_the_run(wiki, fault):
    async with serving(wiki, retry={"max_attempts": 1, "max_wait_seconds": 0.1}) as (site, client, nodes):
        site.inject(fault)
        with pytest.raises(SiteError, match=r"keeps throttling.*CRAWLER_RETRY_MAX_WAIT_SECONDS"):
            await client.labels(nodes["Home"])
    assert site.calls("user")[0].time - site.calls()[0].time >= 0.1
    assert site.count("user") == 1


async def test_requests_of_one_kind_wait_out_their_patience_only_once(wiki):
    async with serving(wiki, retry={"max_attempts": 1, "max_wait_seconds": 0.05}) as (site, client, nodes):
        site.inject(faults.status(429), "labels")
        for _ in range(2):
            site.clear_log()
            with pytest.raises(RequestError, match="429"):
                await client.labels(nodes["Home"])
    assert site.count("labels") == 1


async def test_an_api_reply_may_not_drip_for_ever(wiki):
    async with serving(wiki, retry={"timeout_seconds": 0.15, "max_attempts": 1}) as (site, client, _):
        site.inject(faults.drip(), "users")
        with pytest.raises(RequestError, match="timed out"):
            await client.user_names(["somebody"])


async def test_a_time_out_is_retried(wiki):
    async with serving(wiki, retry={"timeout_seconds": 0.3}) as (site, client, nodes):
        site.inject(faults.hang(), "labels", times=1)
        assert await client.labels(nodes["Home"]) == ()
    assert site.count("labels") >= 2


async def test_throttling_is_reported_with_the_lowered_rate(wiki):
    told = []
    options = {"on_throttle": lambda *news: told.append(news), "crawl": {"rate_limit_rpm": 60_000}}
    async with serving(wiki, **options) as (site, client, nodes):
        site.inject(faults.status(500), "labels", times=1)
        site.inject(faults.status(429, retry_after=0.01), "labels", times=1)
        await client.labels(nodes["Home"])
    assert told == [(0.01, 42_000)]


@pytest.mark.parametrize("wait", ["9223372036854775807", "3601", formatdate(2**33, usegmt=True)])
async def test_a_wait_beyond_the_ceiling_ends_the_run(wiki, wait):
    async with serving(wiki) as (site, client, nodes):
        site.inject(faults.status(429, retry_after=wait))
        with pytest.raises(SiteError, match=r"ceiling of 3600 s.*CRAWLER_RETRY_MAX_WAIT_SECONDS"):
            await client.labels(nodes["Home"])
    assert site.count() == 1


async def test_requests_in_flight_are_bounded(wiki):
    async with serving(wiki, crawl={"concurrency": 3}) as (site, client, nodes):
        site.latency = 0.005
        site.inject(faults.status(404), "labels", rate=0.3)
        await asyncio.gather(*(client.labels(nodes["Home"]) for _ in range(30)), return_exceptions=True)
    assert site.peak_in_flight == 3


@pytest.mark.parametrize("fault", ["reset", "503"])
async def test_a_site_that_stops_answering_ends_the_run(wiki, flavour, fault):
    async with serving(wiki, flavour) as (site, client, nodes):
        site.inject(TRANSIENT[fault])
        with pytest.raises(SiteError, match="does not answer"):
            await client.bodies([nodes["Home"]])
    assert site.count() == 10


REQUESTS = {
    "bodies": lambda client, node: client.bodies([node]),
    "nodes": lambda client, node: client.nodes([node.id]),
    "labels": lambda client, node: client.labels(node),
    "comments": lambda client, node: client.comments(node),
    "users": lambda client, node: client.user_names(["somebody"]),
    "space": lambda client, node: client.space("ENG"),
    "identity": lambda client, node: client.confirm_identity(),
}


@pytest.mark.parametrize("request_name", REQUESTS)
async def test_an_expired_token_ends_the_run(wiki, flavour, request_name):
    async with serving(wiki, flavour) as (site, client, nodes):
        site.access.token = "renewed"
        with pytest.raises(AuthError):
            await REQUESTS[request_name](client, nodes["Home"])


@pytest.mark.parametrize("request_name", ["bodies", "nodes"])
async def test_an_expired_token_on_a_public_site_is_not_a_deleted_page(wiki, home, flavour, request_name):
    wiki.restrict(home)
    async with serving(wiki, flavour, access=Access(anonymous=True)) as (site, client, nodes):
        site.access.token = "renewed"
        with pytest.raises(AuthError, match="anonymous"):
            await REQUESTS[request_name](client, nodes["Home"])


async def test_many_refusals_cost_few_identity_checks(wiki):
    async with serving(wiki) as (site, client, nodes):
        site.inject(faults.status(403), "labels")
        errors = await asyncio.gather(
            *(client.labels(nodes["Home"]) for _ in range(200)), return_exceptions=True
        )
    assert all(error.refused for error in errors)
    assert 1 <= site.count("user") <= 12


@pytest.mark.parametrize("route", ["spaces", "listing"])
async def test_a_refused_space_or_listing_is_a_matter_of_permissions(wiki, flavour, route):
    async with serving(wiki, flavour) as (site, client, _):
        site.inject(faults.status(403), route)
        with pytest.raises(AuthError, match="refused to"):
            await listing(client, wiki)


@pytest.mark.parametrize(
    ("scope", "check"),
    [
        ("page", "list pages"),
        ("attachment", "list attachments"),
        ("comment", "read comments"),
        ("user", "read user names"),
        ("folder", "read folders"),
        ("hierarchical-content", "read the tree"),
    ],
)
async def test_the_permission_check_names_a_missing_scope(wiki, scope, check):
    wiki.add_page("Filed", parent=wiki.add_folder("Folder"))
    scope = f"read:{scope}:confluence"
    async with (
        Simulator(wiki, access=Access(scopes=SCOPES - {scope})) as site,
        client_of(site, confluence={"api_url": site.api_url}) as client,
    ):
        checks = await client.check_permissions(await client.space("ENG"))
    (refused,) = [each for each in checks if each.outcome == "refused"]
    assert refused.name == check
    assert scope in refused.detail


async def test_the_permission_check_makes_each_kind_of_request(wiki, flavour):
    async with serving(wiki, flavour) as (site, client, _):
        checks = await client.check_permissions(await client.space("ENG"))
    assert {check.outcome for check in checks} == {"ok"}
    assert {"listing", "search", "labels", "restriction", "comments", "users", "download"} <= set(site.counts)


async def test_an_error_that_echoes_the_request_shows_no_secret(wiki, caplog):
    async def echo(call, answer):
        said = f"{call.headers.get('Authorization')} {call.query.get('token')} {call.target} \x1b[2J"
        return call.error(500, said)

    caplog.set_level(logging.DEBUG, "crawler")
    async with serving(wiki) as (site, client, nodes):
        secrets = [site.access.token, site.signature, "\x1b"]
        for route in ("media", "download"):
            site.inject(echo, route)
            with pytest.raises(RequestError, match="HTTP 500") as caught:
                await first_file(client, nodes["Home"])
            secrets.append(site.calls()[0].headers["Authorization"].split()[1])
            assert not [
                secret for secret in secrets if secret in everything_said_by(caught.value) + caplog.text
            ]
    assert {record.levelname for record in caplog.records} <= {"DEBUG", "INFO"}


@pytest.mark.parametrize("native", [True, False], ids=["task", "scope"])
@pytest.mark.parametrize("route", ["user", "listing", "comments", "media"])
async def test_cancelling_leaves_no_task_or_socket(wiki, route, native):
    loop, scope, before = asyncio.get_running_loop(), anyio.CancelScope(), asyncio.all_tasks()

    async def export():
        with scope:
            async with client_of(site) as client:
                (page,) = await listing(client, wiki)
                await client.comments(page)
                await first_file(client, page)

    async def cancel(call, answer):
        loop.call_soon_threadsafe(task.cancel if native else scope.cancel)
        await asyncio.Event().wait()

    with Simulator(wiki) as site:
        site.inject(cancel, route, times=1)
        task = asyncio.create_task(export())
        await asyncio.wait([task])
        assert task.cancelled() if native else scope.cancelled_caught
        assert asyncio.all_tasks() == before
        gc.collect(1)  # An open socket or session would warn here.
