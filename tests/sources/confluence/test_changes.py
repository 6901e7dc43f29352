"""Finding what changed on the whole site."""

import pytest

from crawler.clock import now
from crawler.errors import RequestError
from tests.simulator import Caps, Simulator, faults
from tests.sources.confluence.helpers import client_of

DAY = 86400


async def changes(site, since, budget=50):
    site.clear_log()
    async with client_of(site) as client:
        return await client.changes(since, budget=budget)


async def test_changes_are_found_from_a_quarter_of_an_hour_before_the_mark(wiki, home, flavour):
    thread, file = wiki.reply(wiki.comment(home)), wiki.find("notes.txt")
    wiki.clock_shift = -DAY  # Our own clock must play no part.
    with wiki.just_now():
        wiki.add_page("Too early")
        wiki.clock_shift += 600
        post = wiki.add_blogpost("In the overlap", space=wiki.add_space("OPS"))
        wiki.clock_shift += 600
        async with Simulator(wiki, flavour, caps=Caps.of(2)) as site:
            async with client_of(site) as client:
                mark = client.server_time
            wiki.clock_shift += 1800
            wiki.edit(home, "New.")
            wiki.replace_file(file, b"New")
            reply, inline = wiki.reply(thread), wiki.comment(post, quote="News")
            if site.cloud:
                site.search.hide(reply)
            found = await changes(site, mark)
    assert {key: (page.space_id, page.version) for key, page in found.pages.items()} == {
        home.id: (home.space.id, 2),
        post.id: (post.space.id, 1),
    }
    assert found.files == {home.id: {file.id if site.cloud else str(file.number): 2}}
    assert found.comments == {home.id: {reply.id: 1}, post.id: {inline.id: 1}}
    assert mark < found.mark < now()


async def test_no_change_takes_a_few_requests_and_cloud_shows_the_trash(wiki, home, flavour):
    pages = [wiki.add_page(f"Page {number}") for number in range(8)]
    wiki.trash(pages[0])
    async with Simulator(wiki, flavour, caps=Caps.of(2)) as site:
        found = await changes(site, now())
        assert (found.pages, found.files, found.comments) == ({}, {}, {})
        assert (found.trashed, site.count()) == (({pages[0].id}, 8) if site.cloud else (set(), 3))


async def test_it_says_why_it_cannot_tell(wiki):
    with wiki.just_now():
        for number in range(20):
            wiki.add_page(f"Page {number}")
    async with Simulator(wiki) as site:
        site.inject(faults.rewrite(lambda call, body: body["results"].reverse()), "listing", times=1)
        with pytest.raises(RequestError, match="out of order"):
            await changes(site, now())
        site.inject(faults.status(403), "bulk-comments", times=1)
        with pytest.raises(RequestError, match="403"):
            await changes(site, now())
        site.caps = Caps.of(2)
        with pytest.raises(RequestError, match="over 6 requests"):
            await changes(site, now(), budget=6)
        assert site.count("search", "listing") == 6
