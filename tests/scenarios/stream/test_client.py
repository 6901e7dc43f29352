"""One client for many calls."""

import asyncio

import pytest

from crawler import Confluence
from tests.scenarios.harness import in_memory, pad, settings_for


@pytest.fixture
async def client(wiki, site):
    wiki.add_space("ENG", "Engineering", home="Home")
    async with Confluence(settings_for(site)) as client:
        yield client


async def titles(stream):
    async with stream as items:
        return [item.title async for item in items]


@in_memory
async def test_calls_on_one_folder_or_state_wait_their_turn(wiki, client, tmp_path):
    pad(wiki, 2)
    (tmp_path / "link").symlink_to(tmp_path)
    places = [tmp_path, tmp_path / "link", tmp_path]
    results = await asyncio.gather(*(client.export_space("ENG", each / "wiki") for each in places))
    assert sorted(len(result.changes) for result in results) == [0, 0, 3]
    streams = [titles(client.stream_pages("ENG", state=each / "state")) for each in places]
    assert sorted(map(len, await asyncio.gather(*streams))) == [0, 0, 3]
