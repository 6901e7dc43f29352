"""Data Center's lists come whole, or not at all, whatever their batches and links say."""

import random

import pytest

from crawler.errors import RequestError
from crawler.sources.confluence import paging
from tests.simulator import Caps, Wiki, faults
from tests.sources.confluence.helpers import listing, serving

QUIRKS = ["", "silent_caps wrong_start", "endless_next", "silent_caps wrong_start endless_next"]


@pytest.fixture
def wiki():
    wiki = Wiki()
    home = wiki.add_page("Home", labels=[f"label-{number:02}" for number in range(22)])
    for number in range(22):
        wiki.add_page(f"Page {number}")
        wiki.attach(home, f"{number}.txt")
        wiki.comment(home)
    return wiki


def data_center(wiki):
    return serving(wiki, "datacenter", caps=Caps.of(5))


def without_scan(site, quirks=""):
    for quirk in ["no_scan", *quirks.split()]:
        setattr(site.quirks, quirk, True)


def ids(items):
    return sorted(item.id for item in items)


def by_offset(call):
    return "/scan" not in call.path


def starting_at(*starts):
    return lambda call: by_offset(call) and call.number("start", 0) in starts


async def pages(client, wiki):
    return ids(await listing(client, wiki, blogposts=False))


async def test_a_healthy_list_costs_one_request_a_batch_and_batches_overlap_by_a_row(wiki):
    async with data_center(wiki) as (site, client, nodes):
        assert len(await client.comments(nodes["Home"])) == 22
        assert await client.comments(nodes["Page 0"]) == []
    assert [call.number("start", 0) for call in site.calls()] == [0, 4, 8, 12, 16, 20, 0]


@pytest.mark.parametrize("quirks", QUIRKS)
@pytest.mark.parametrize(("start", "times"), [(0, 1), (0, 2), (4, 1), (4, None), (16, 1)])
async def test_a_batch_that_comes_empty_by_mistake_loses_no_row(wiki, quirks, start, times):
    home = wiki.find("Home")
    async with data_center(wiki) as (site, client, nodes):
        without_scan(site, quirks)
        injected = [
            site.inject(faults.emptied(), route, when=starting_at(start), times=times)
            for route in ("listing", "comments", "attachments", "labels")
        ]
        assert await pages(client, wiki) == ids(wiki.pages())
        assert ids(await client.comments(nodes["Home"])) == ids(wiki.comments(home))
        assert len(await client.attachments(nodes["Home"])) == 22
        assert await client.labels(nodes["Home"]) == home.labels
    assert all(fault.hits for fault in injected)


@pytest.mark.parametrize("quirks", QUIRKS)
async def test_rows_hidden_after_paging_cost_no_other_row(wiki, quirks):
    everything, rng = wiki.pages(), random.Random(1)
    runs = [everything[:12], everything[5:14], everything[6:22], everything[10:]]
    async with data_center(wiki) as (site, client, _):
        for hidden in (*runs, *(rng.sample(everything, count) for count in (3, 8, 12, 16))):
            site.heal()
            without_scan(site, quirks)
            site.inject(faults.hidden_after_paging(hidden), "listing")
            assert await pages(client, wiki) == sorted({*ids(everything)} - {*ids(hidden)})


@pytest.mark.parametrize("quirks", QUIRKS)
@pytest.mark.parametrize(("batches", "deleted"), [(1, 1), (1, 5), (3, 2), (3, 12), (5, 3)])
async def test_a_deletion_between_two_batches_costs_no_other_row(wiki, quirks, batches, deleted):
    files = list(wiki.all("attachment"))
    async with data_center(wiki) as (site, client, nodes):
        without_scan(site, quirks)
        site.inject(faults.before(lambda: [*map(wiki.delete, files[:deleted])]), after=batches, times=1)
        found = await client.attachments(nodes["Home"])
    assert [file.name for file in found] == [file.title for file in files]


@pytest.mark.parametrize("status", [403, 404, 500, 504])
async def test_a_scan_that_fails_gives_way_to_offsets(wiki, status):
    async with data_center(wiki) as (site, client, _):
        site.inject(faults.status(status), when=lambda call: not by_offset(call))
        assert await pages(client, wiki) == ids(wiki.pages())


async def test_the_scan_goes_on_through_hidden_rows(wiki):
    everything = wiki.pages()
    async with data_center(wiki) as (site, client, _):
        site.inject(faults.hidden_after_paging(everything[:20]), "listing")
        assert await pages(client, wiki) == ids(everything[20:])
    assert site.count("listing") == 5


@pytest.mark.parametrize("quirks", QUIRKS)
async def test_a_sweep_loses_no_comment(wiki, quirks):
    home = wiki.find("Home")
    comments = list(wiki.comments(home))

    def second_batch(call):
        return "type = comment" in call.query["cql"] and call.number("start", 0) == 4

    async with data_center(wiki) as (site, client, _):
        without_scan(site, quirks)
        space = await client.space("ENG")
        site.inject(faults.emptied(), "search", when=second_batch, times=1)
        assert ids((await client.search_comments(space))[home.id]) == ids(comments)
        site.inject(faults.hidden_after_paging(comments[6:16]), "search")
        found = (await client.search_comments(space))[home.id]
    assert ids(found) == ids(comments[:6] + comments[16:])


async def test_links_that_never_end_cost_a_few_requests(wiki):
    async with data_center(wiki) as (site, client, nodes):
        site.quirks.endless_next = True
        assert len(await client.comments(nodes["Home"])) == 22
        assert site.count() == 6 + 3
        site.heal()
        site.clear_log()
        site.inject(faults.endless_empty_batches(), "comments")
        assert len(await client.comments(nodes["Home"])) == 22
        assert site.count() <= 6 + 14
        assert await client.comments(nodes["Page 0"]) == []


async def test_a_refused_look_past_the_end_leaves_the_links_to_decide(wiki):
    comments = list(wiki.comments(wiki.find("Home")))
    async with data_center(wiki) as (site, client, nodes):
        refusal = site.inject(faults.status(400), when=lambda call: call.number("start", 0) > 100)
        site.inject(faults.hidden_after_paging(comments[5:20]), "comments")
        assert ids(await client.comments(nodes["Home"])) == ids(comments[:5] + comments[20:])
    assert refusal.hits == 1


async def test_batches_that_stay_empty_where_rows_were_are_an_error(wiki):
    async with data_center(wiki) as (site, client, _):
        without_scan(site)
        site.inject(faults.emptied(), "listing", when=starting_at(*range(1, 10)))
        with pytest.raises(RequestError, match="empty batches where the list has rows"):
            await pages(client, wiki)


async def test_a_server_that_ignores_the_offset_is_an_error_if_it_counts_more_rows(wiki):
    first = []

    def repeat_the_first(call, reply):
        first[:] = first or reply["results"]
        reply.update(results=first, totalCount=22, _links={"next": call.link(start=5)})

    async with data_center(wiki) as (site, client, nodes):
        site.inject(faults.rewrite(repeat_the_first), "comments")
        with pytest.raises(RequestError, match="counts 22 rows, but sends only 5"):
            await client.comments(nodes["Home"])


async def test_links_that_lead_on_and_on_to_nothing_are_an_error(wiki, monkeypatch):
    monkeypatch.setattr(paging, "MOST_IDLE_BY_OFFSET", 100)
    async with data_center(wiki) as (site, client, nodes):
        site.inject(faults.endless_empty_batches(), when=lambda call: call.number("start", 0) < 100_000)
        with pytest.raises(RequestError, match="nothing new"):
            await client.comments(nodes["Home"])
