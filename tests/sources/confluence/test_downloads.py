import asyncio

import pytest
from aiohttp import web

from crawler.errors import RequestError
from tests.simulator import Reply, Wiki, faults
from tests.sources.confluence.helpers import collect, first_file, serving


def wiki_with(name, content, **details):
    wiki = Wiki()
    wiki.attach(wiki.add_page("Home"), name, content, **details)
    return wiki


def sending(content, **how):
    async def action(call, answer):
        return Reply(chunks=[content], length=len(content), **how)

    return action


def redirect_to(location):
    async def action(call, answer):
        return Reply.redirect(location)

    return action


@pytest.mark.parametrize(("way", "counted"), [("media", 1), ("direct", 1), ("relative", 2)])
async def test_only_hops_to_the_site_are_counted_and_signed_in(flavour, way, counted):
    wiki = wiki_with("a b#(1)%2F é.bin", 300_000)
    async with serving(wiki, flavour) as (site, client, nodes):
        site.quirks.download = way
        assert await first_file(client, nodes["Home"]) == wiki.all("attachment")[0].data
    assert client.requests["download"] == counted
    assert site.leaked_credentials == []


@pytest.mark.parametrize(("name", "content"), [("empty.txt", b""), ("login.html", b"<html>Log in</html>")])
async def test_an_empty_file_and_a_web_page_are_files(flavour, name, content):
    async with serving(wiki_with(name, content), flavour) as (_, client, nodes):
        assert await first_file(client, nodes["Home"]) == content


async def test_a_signed_address_is_fetched_byte_for_byte(wiki):
    target = "/a%2Fb/%7E/../c?sig=%2F%3A%40%2C+%2B%3d&empty=&" + "x" * 4000
    async with serving(wiki) as (site, client, nodes):
        site.inject(redirect_to(site.media_origin + target), "download")
        with pytest.raises(RequestError, match="HTTP 404: Page Not Found"):
            await first_file(client, nodes["Home"])
    assert [call.target for call in site.log if call.host == "media"] == [target]


@pytest.mark.parametrize("fault", [faults.cut(), faults.reset(), faults.status(503), faults.status(403)])
async def test_a_retry_starts_again_at_the_site(wiki, fault):
    async with serving(wiki) as (site, client, nodes):
        site.inject(fault, "media", times=1)
        assert await first_file(client, nodes["Home"]) == b"Some notes"
    assert site.count("download") == 2


@pytest.mark.parametrize("claimed", [0, 30])
@pytest.mark.parametrize(("sized", "downloads"), [(True, 1), (False, 2)])
async def test_a_file_of_another_size_than_listed_is_delivered(claimed, sized, downloads):
    wiki = wiki_with("a.html", b"<html>Text</html>", claimed_size=claimed)
    async with serving(wiki, retry={"max_attempts": 1}) as (site, client, nodes):
        if not sized:
            site.inject(faults.unsized(), "download", "media")
        assert await first_file(client, nodes["Home"]) == b"<html>Text</html>"
    assert site.count("download") == downloads


async def test_without_a_content_length_a_file_needs_its_listed_size_or_two_equal_attempts(wiki):
    async with serving(wiki, "datacenter", retry={"max_attempts": 2}) as (site, client, nodes):
        for content in (b"Some", b"Same", b"Some no", b"Some"):
            site.inject(sending(content, sized=False), "download", times=1)
        site.inject(faults.unsized(), "download")
        with pytest.raises(RequestError, match=r"7 bytes came.* 10, and attempts differ"):
            await first_file(client, nodes["Home"])
        assert await first_file(client, nodes["Home"]) == b"Some notes"
    assert site.count("download") == 3 + 2


@pytest.mark.parametrize("claimed", [0, 30])
@pytest.mark.parametrize("media_type", ["text/html", "application/octet-stream"])
async def test_a_login_page_is_not_taken_for_a_web_page_of_the_wrong_size(claimed, media_type):
    form = b'\n<!DOCTYPE html><form><input type="password"></form>'
    async with serving(wiki_with("a.html", 10, claimed_size=claimed), "datacenter") as (site, client, nodes):
        site.inject(sending(form, headers={"Content-Type": media_type}), "download")
        with pytest.raises(RequestError, match="login page"):
            await first_file(client, nodes["Home"])


async def test_a_compressed_transfer_is_unpacked(wiki):
    async def compress(call, answer):
        response = web.Response(body=b"Some notes")
        response.enable_compression(web.ContentCoding.gzip)
        return response

    async with serving(wiki) as (site, client, nodes):
        site.inject(compress, "media")
        assert await first_file(client, nodes["Home"]) == b"Some notes"


@pytest.mark.parametrize("name", ["a.pdf", "a.html"])
async def test_a_login_page_is_not_a_file_even_when_no_size_is_listed(name):
    async with serving(wiki_with(name, 10, claimed_size=0), "datacenter") as (site, client, nodes):
        site.inject(redirect_to("/login.action"), "download")
        with pytest.raises(RequestError, match="login page") as caught:
            await first_file(client, nodes["Home"])
    assert caught.value.refused


@pytest.mark.parametrize(
    ("location", "problem"),
    [("download", "redirected 6 times"), ("mailto:a@example.com", "not a web"), ("http://[", "not a web")],
)
async def test_a_redirect_that_leads_to_no_file_is_an_error(wiki, location, problem):
    async with serving(wiki) as (site, client, nodes):
        site.inject(redirect_to(location), "download")
        with pytest.raises(RequestError, match=problem):
            await first_file(client, nodes["Home"])


async def test_what_the_receiver_raises_passes_through(wiki):
    async def full_disk(chunks):
        await anext(chunks)
        raise OSError("No space left on device")

    async with serving(wiki) as (site, client, nodes):
        with pytest.raises(OSError, match="No space"):
            await client.download(*await client.attachments(nodes["Home"]), full_disk)
    assert site.count("download") == 1


async def test_a_file_in_transit_does_not_hold_up_the_api(wiki):
    async with serving(wiki, crawl={"concurrency": 1}) as (_, client, nodes):

        async def ask_meanwhile(chunks):
            return await asyncio.wait_for(client.labels(nodes["Home"]), 10), await collect(chunks)

        assert await client.download(*await client.attachments(nodes["Home"]), ask_meanwhile) == (
            (),
            b"Some notes",
        )
