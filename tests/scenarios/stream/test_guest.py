"""However a consumer leaves, nothing stays behind. An unclosed socket or file would also be a warning."""

import asyncio
import os

import anyio
import pytest

from crawler import CrawlerError, stream_pages
from crawler.errors import AuthError, SettingsError
from tests.scenarios.harness import pad
from tests.simulator import Simulator


@pytest.fixture
def site(wiki, flavour):
    """On a thread, so that every task on the loop is ours."""
    for page in pad(wiki, 4):
        wiki.attach(page, "large.bin", 3_000_000)
    with Simulator(wiki, flavour) as simulator:
        yield simulator


def assert_nothing_is_left():
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert os.listdir() in ([], ["index.state"])


async def test_an_exception_passes_through_as_it_is_in_the_middle_of_a_download(follow):
    with pytest.raises(ZeroDivisionError):
        async with follow.open() as items:
            chunks = (await anext(items)).attachments[0].chunks()
            await anext(chunks)
            raise ZeroDivisionError
    assert_nothing_is_left()
    assert not items.result.complete
    with pytest.raises(CrawlerError, match="closed"):
        await anext(chunks)
    assert len(await follow()) == 4


@pytest.mark.parametrize("by_scope", [False, True])
async def test_cancelling_at_any_point_loses_no_item(follow, by_scope):
    delay_ms, cancelled = 0, 0
    while True:
        scope = anyio.CancelScope()

        async def run(scope=scope):
            with scope:
                await follow()

        task = asyncio.create_task(run())
        await asyncio.wait([task], timeout=delay_ms / 1000)
        if task.done():
            break
        while not task.done():
            scope.cancel() if by_scope else task.cancel()
            await asyncio.sleep(0.001)
        assert_nothing_is_left()
        delay_ms, cancelled = delay_ms * 1.3 + 2, cancelled + 1
    task.result()
    assert cancelled >= 3
    await follow.assert_as_fresh()


async def test_each_step_may_run_in_another_task_and_a_timeout_loses_nothing(follow):
    stream = follow.open()
    items = await asyncio.create_task(stream.__aenter__())
    ids = []
    while len(ids) < 2:
        try:
            ids.append((await asyncio.wait_for(anext(items), 0.002)).id)
        except TimeoutError:
            continue
    ids += [item.id for item in await asyncio.gather(anext(items), anext(items))]
    assert await anext(items, None) is None
    await asyncio.create_task(stream.__aexit__(None, None, None))
    assert len(set(ids)) == 4
    assert_nothing_is_left()


async def test_an_error_that_ends_the_run_is_raised_plain(site, follow):
    site.access.expires_after = 3
    with pytest.raises(AuthError):
        await follow()
    assert_nothing_is_left()


async def test_misuse_is_explained(follow):
    stream = follow.open()
    with pytest.raises(CrawlerError, match="async with"):
        await anext(stream)
    async with stream:
        with pytest.raises(CrawlerError, match="once"):
            await stream.__aenter__()
    with pytest.raises(CrawlerError, match="not open"):
        await anext(stream)
    for wrong in ({"settings": {"crawl": {}}}, {"state": 3}, {"state": ""}, {"state": "a\0b"}):
        with pytest.raises(SettingsError):
            await stream_pages("ENG", **wrong).__aenter__()
    assert_nothing_is_left()
