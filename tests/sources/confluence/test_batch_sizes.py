"""A site that is too slow for large batches is asked for smaller ones."""

import pytest

from crawler.errors import RequestError
from crawler.sources.confluence.transport.pace import BatchSize
from tests.simulator import Wiki, faults
from tests.sources.confluence.helpers import listing, serving

ROWS = 40


@pytest.fixture
def wiki():
    wiki = Wiki()
    home = wiki.add_page("Home", labels=[f"label-{number}" for number in range(ROWS)])
    for number in range(ROWS - 1):
        wiki.add_page(f"Page {number}")
        wiki.add_space(f"S{number}")
    for number in range(ROWS):
        wiki.attach(home, f"{number}.txt")
        wiki.comment(home)
    return wiki


async def searched(client, wiki, nodes):
    return await client.search_nodes(await client.space("ENG"))


async def bodies(client, wiki, nodes):
    return [answer.body for answer in (await client.bodies(list(nodes.values()))).values()]


LISTS = {
    "spaces": lambda client, wiki, nodes: client.spaces(),
    "pages": lambda client, wiki, nodes: listing(client, wiki),
    "ids": lambda client, wiki, nodes: client.nodes([node.id for node in nodes.values()]),
    "labels": lambda client, wiki, nodes: client.labels(nodes["Home"]),
    "files": lambda client, wiki, nodes: client.attachments(nodes["Home"]),
    "comments": lambda client, wiki, nodes: client.comments(nodes["Home"]),
    "search": searched,
    "bodies": bodies,
}


@pytest.mark.parametrize("name", LISTS)
async def test_every_list_halves_its_batch_and_remembers(wiki, flavour, name):
    async with serving(wiki, flavour) as (site, client, nodes):
        site.inject(faults.too_large(15))
        for is_first in (True, False):
            site.clear_log()
            assert len(await LISTS[name](client, wiki, nodes)) == ROWS
            assert any(call.status == 504 for call in site.log) == is_first


@pytest.mark.parametrize("failure", [faults.hang(), faults.drip()], ids=["silence", "drip"])
async def test_a_time_out_halves_the_batch_too(wiki, failure):
    async with serving(wiki, retry={"timeout_seconds": 0.15}) as (site, client, nodes):
        site.inject(failure, when=lambda call: call.number("limit", 0) > 125)
        assert len(await client.attachments(nodes["Home"])) == ROWS
    assert [call.number("limit", 0) for call in site.log[:2]] == [250, 125]


async def test_a_list_that_fails_at_every_size_is_an_error_and_teaches_nothing(wiki):
    async with serving(wiki, retry={"max_attempts": 2}) as (site, client, nodes):
        site.inject(faults.status(504), "attachments", times=8)
        with pytest.raises(RequestError, match="504"):
            await client.attachments(nodes["Home"])
        await client.attachments(nodes["Home"])
    limits = [call.number("limit", 0) for call in site.calls("attachments")]
    assert limits == [250, 125, 62, 31, 15, 7, 3, 3, 250]


async def test_one_page_that_is_too_slow_does_not_shrink_the_batches_of_others(wiki):
    async with serving(wiki) as (site, client, nodes):
        slow = nodes.pop("Home")
        site.inject(faults.status(504), "pages", when=lambda call: slow.id in call.values("id"))
        answers = await client.bodies([slow, *nodes.values()])
        assert [key for key, answer in answers.items() if isinstance(answer, RequestError)] == [slow.id]
        site.clear_log()
        await bodies(client, wiki, nodes)
    assert site.count() == 1


def sizes_tried(manages):
    """The size first tried for each of 200 batches. `manages(number)` is the most that works for one."""
    size, tries = BatchSize(), []
    for number in range(200):
        tries.append(worked := size.to_try(200))
        while worked > manages(number):
            worked //= 2
        size.record(tried=tries[-1], worked=worked)
    return tries


def test_a_stray_time_out_is_soon_forgotten():
    assert sizes_tried(lambda number: 100 if number == 0 else 200).count(100) == 10


def test_a_real_limit_is_seldom_tried_again():
    assert sizes_tried(lambda number: 60).count(50) == 198


def test_the_size_climbs_back_after_a_bad_minute():
    assert sizes_tried(lambda number: 3 if number < 5 else 200)[110:] == [200] * 90
