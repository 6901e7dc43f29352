"""Bodies from a Data Center that can neither list nor search by id."""

from contextlib import asynccontextmanager

import pytest

from crawler import export_space
from crawler.errors import RequestError
from tests.scenarios.harness import settings_for
from tests.simulator import Simulator, Wiki, faults
from tests.sources.confluence.helpers import serving


@pytest.fixture
def wiki():
    wiki = Wiki()
    for number in range(120):
        wiki.add_page(f"Page {number}")
    return wiki


def refuse_ids(site):
    site.inject(faults.status(400), "pages")
    site.inject(faults.status(400), "search", when=lambda call: call.query["cql"].startswith("id in"))


@asynccontextmanager
async def serving_no_ids(wiki):
    async with serving(wiki, "datacenter") as (site, client, nodes):
        refuse_ids(site)
        yield site, client, list(nodes.values())


def windows(site):
    return [call for call in site.calls("listing") if "body" in call.query["expand"]]


async def failures(client, wanted):
    """The errors by title, having checked that every other page came with its own body."""
    answers = await client.bodies(wanted)
    errors = {node.title: answers[node.id] for node in wanted if isinstance(answers[node.id], RequestError)}
    for node in wanted:
        if node.title not in errors:
            assert (answers[node.id].node, answers[node.id].body.text) == (
                node,
                f"<p>Text of {node.title}.</p>",
            )
    return errors


@pytest.mark.parametrize(("cap", "requests"), [(50, 3), (10, 12)])
async def test_many_bodies_come_from_the_listing(wiki, cap, requests):
    async with serving_no_ids(wiki) as (site, client, nodes):
        site.caps.datacenter_bodies = cap
        assert await failures(client, nodes) == {}
    assert (len(windows(site)), site.count("page")) == (requests, 0)


async def test_a_few_bodies_are_asked_for_alone(wiki):
    async with serving_no_ids(wiki) as (site, client, nodes):
        assert await failures(client, nodes[:5]) == {}
    assert (site.count("listing"), site.count("page")) == (0, 5)


async def test_a_page_far_from_the_others_is_asked_for_alone(wiki):
    async with serving_no_ids(wiki) as (site, client, nodes):
        assert await failures(client, [*nodes[10:40:2], nodes[100]]) == {}
    assert [(call.query["start"], call.query["limit"]) for call in windows(site)] == [("10", "29")]
    assert site.count("page") == 1


async def test_a_listing_that_shifts_costs_no_page(wiki):
    async with serving_no_ids(wiki) as (_, client, nodes):
        assert await failures(client, nodes[:50]) == {}
        for title in ("Page 3", "Page 4", "Page 60"):
            wiki.delete(wiki.find(title))
        errors = await failures(client, nodes[50:100])
    assert {title: error.status for title, error in errors.items()} == {"Page 60": 404}


async def test_a_bad_page_in_a_window_costs_only_itself(wiki):
    async with serving_no_ids(wiki) as (site, client, nodes):
        site.break_body(wiki.find("Page 7"))
        assert (await failures(client, nodes)).keys() == {"Page 7"}
    assert site.count("page") < 60


async def test_windows_that_bring_nothing_are_given_up(wiki):
    async with serving_no_ids(wiki) as (site, client, nodes):
        site.inject(faults.emptied(), "listing", when=lambda call: "body" in call.query["expand"])
        for start in range(0, 120, 4):
            assert await failures(client, nodes[start : start + 4]) == {}
    assert len(windows(site)) == 10


async def test_an_export_takes_its_bodies_from_the_listing(wiki, tmp_path):
    async with Simulator(wiki, "datacenter") as site:
        refuse_ids(site)
        result = await export_space("ENG", tmp_path, settings=settings_for(site))
    assert result.complete and result.counts.pages == 120
    assert site.count("page") == 0 and len(windows(site)) <= 5
