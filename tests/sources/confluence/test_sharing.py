"""One connection that serves many calls."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from crawler import Settings
from crawler.errors import AuthError, CrawlerError, SiteError
from crawler.sources.confluence import Connection
from tests.simulator import Access, Simulator, faults
from tests.sources.confluence.helpers import NO_GATEWAY, QUICK


@asynccontextmanager
async def shared(site, sections=QUICK, **confluence):
    """A function that makes one call, and returns its requests and its pauses."""
    credentials = confluence or {"token": site.access.token}
    settings = Settings(confluence={"username": site.access.username, **credentials}, **sections)

    async def call():
        pauses = []
        async with connection.source(
            settings, site.url, on_throttle=lambda *told: pauses.append(told)
        ) as source:
            await source.space("ENG")
            return source.requests.total(), len(pauses)

    async with Connection(settings, gateway=NO_GATEWAY) as connection:
        yield call


async def test_calls_share_the_sign_in_and_the_limits_and_count_their_own(wiki):
    sections = QUICK | {"crawl": {"rate_limit_rpm": 6_000_000, "concurrency": 2}}
    async with Simulator(wiki, latency=0.002) as site, shared(site, sections) as call:
        site.inject(faults.status(429, retry_after=0), "spaces", after=3, times=1)
        counts = await asyncio.gather(*(call() for _ in range(8)))
    assert sorted(counts) == [(1, 0)] * 6 + [(2, 0), (2, 1)]
    assert (site.count("user"), site.peak_in_flight) == (1, 2)
    with pytest.raises(CrawlerError, match="is closed"):
        await call()


async def test_a_refused_sign_in_is_tried_once_for_all_who_wait_and_then_forgotten(wiki):
    async with Simulator(wiki) as site, shared(site) as call:
        token, site.access.token = site.access.token, "another"
        errors = await asyncio.gather(*(call() for _ in range(5)), return_exceptions=True)
        assert {type(error) for error in errors} == {AuthError} and site.count() == 1
        site.access.token = token
        assert await call() == (2, 0)


@pytest.mark.parametrize(("status", "error"), [(401, AuthError), (503, SiteError)])
async def test_a_failed_call_leaves_nothing_behind(wiki, status, error):
    async with Simulator(wiki) as site, shared(site) as call:
        await call()
        site.inject(faults.status(status))
        with pytest.raises(error):
            await call()
        site.heal()
        await call()
        assert await call() == (1, 0)


async def test_a_call_starts_with_the_renewed_token_even_where_the_old_one_is_taken_for_none(wiki, tmp_path):
    (token_file := tmp_path / "token").write_text(Access().token)
    async with (
        Simulator(wiki, "datacenter", access=Access(anonymous=True)) as site,
        shared(site, token_file=token_file) as call,
    ):
        await call()
        site.access.token = "renewed-token"
        token_file.write_text("renewed-token")
        site.clear_log()
        await call()
    assert all(each.signed_in for each in site.log)
