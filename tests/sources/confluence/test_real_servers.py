"""Where real servers are known to differ from their specs."""

import json

import pytest

from crawler import Settings, export_space
from crawler.errors import RequestError, SiteError
from tests.simulator import SCOPES, Access, Caps, Simulator, bodies, faults
from tests.sources.confluence.helpers import QUICK, client_of, first_file, listing, serving


async def export(site, folder, **crawl):
    confluence = {"url": site.url, "username": site.access.username, "token": site.access.token}
    settings = Settings(confluence=confluence, crawl=QUICK["crawl"] | crawl, retry=QUICK["retry"])
    return await export_space("ENG", folder, settings=settings)


@pytest.mark.parametrize(("flavour", "status"), [("cloud", 500), ("cloud", 502), ("datacenter", 503)])
async def test_batches_shrink_after_server_errors(wiki, home, flavour, status):
    for _ in range(40):
        wiki.attach(home, f"{len(wiki.content)}.txt")
    async with serving(wiki, flavour) as (site, client, nodes):
        site.inject(faults.too_large(13, faults.status(status)), "attachments")
        assert len(await client.attachments(nodes["Home"])) == 41
        assert site.count() <= 13


async def test_names_are_asked_for_in_smaller_batches_too(wiki):
    users = [wiki.add_user(f"User {number}") for number in range(40)]
    async with serving(wiki) as (site, client, _):
        site.inject(faults.too_large(13, faults.status(502)), "users")
        assert len(await client.user_names([user.account_id for user in users])) == 40
    assert site.count("users") <= 6


async def test_a_file_that_the_disk_lacks_is_missing_on_the_server(wiki):
    wiki.attach(wiki.add_page("Page"), "report.html").lost = True
    async with serving(wiki, "datacenter") as (_, client, nodes):
        with pytest.raises(RequestError, match="missing on the server"):
            await first_file(client, nodes["Page"])


@pytest.mark.parametrize(("most", "requests"), [(50, 1), (4, 3)])
async def test_the_largest_limit_that_cloud_names_is_used(wiki, home, most, requests):
    for number in range(7):
        wiki.edit(home, f"Edit {number}")
    async with serving(wiki, caps=Caps(versions_with_bodies=most)) as (site, client, nodes):
        assert sum([bool(version.body) async for version in client.versions(nodes["Home"])]) == 8
    assert site.count() == requests


async def test_a_session_that_has_ended_is_not_sent_back(wiki):
    async with Simulator(wiki, "datacenter", access=Access(username=None)) as site:
        site.inject(faults.load_balancer("node=a; Path=/"), "spaces")
        async with client_of(site) as client:
            await listing(client, wiki)
    assert site.log[-1].headers["Cookie"] == "node=a"


async def test_data_center_8_is_exported_without_a_server_error(wiki, tmp_path):
    for number in range(30):
        wiki.attach(wiki.add_page(f"Page {number}"), "a.txt")
    wiki.comment(wiki.add_blogpost("News"))
    async with Simulator(wiki, "datacenter", release=8) as site:
        site.lists.omit_expansions = {"children"}
        result = await export(site, tmp_path)
    assert result.complete and (result.counts.attachments, result.counts.comments) == (31, 1)
    assert max(call.status for call in site.log) < 500


async def test_a_refusal_with_the_limiters_headers_is_a_refusal(wiki):
    async with serving(wiki, "datacenter", retry={"max_wait_seconds": 0.1}) as (site, client, nodes):
        site.quirks.rate_limiter = True
        site.inject(faults.status(500), "labels", times=1)
        site.inject(faults.status(403), "labels")
        with pytest.raises(RequestError) as caught:
            await client.labels(nodes["Home"])
    assert caught.value.refused and site.count("labels") == 2


@pytest.mark.parametrize("body_format", ["adf", "storage"])
async def test_a_blank_body_is_believed_only_in_both_formats(wiki, body_format, tmp_path):
    blank = '{"type":"doc","content":[],"version":1}'
    text = {"type": "paragraph", "content": [{"type": "text", "text": "Words"}]}
    wiki.add_page("New", bodies.raw(adf="", storage=""), live=True)
    wiki.add_page("Only ADF", bodies.raw(adf=json.dumps({"type": "doc", "content": [text]}), storage=""))
    wiki.edit(wiki.add_page("Emptied", live=True), bodies.raw(adf=blank, storage=""))
    async with Simulator(wiki) as site:
        result = await export(site, tmp_path, body_format=body_format)
    assert not result.failures and [each.title for each in result.warnings] == ["Emptied"]
    assert "Words" in next(tmp_path.glob("only-adf*.md")).read_text()


async def test_a_list_of_files_that_breaks_off_adds_what_it_gave_and_removes_nothing(wiki, home, tmp_path):
    files = [wiki.find("notes.txt"), *(wiki.attach(home, f"{number}.txt") for number in range(3))]
    async with Simulator(wiki, caps=Caps.of(2)) as site:
        for broken, saved in [(True, 2), (False, 4), (True, 4)]:
            site.heal()
            if broken:
                site.inject(faults.status(400), "attachments", when=lambda call: "cursor" in call.query)
            wiki.replace_file(files[0], f"{broken} {saved}")
            result = await export(site, tmp_path, survey=False)
            assert (result.complete, len(list(tmp_path.rglob("*.txt")))) == (not broken, saved)
            assert next(tmp_path.rglob("*notes.txt")).read_text() == f"{broken} {saved}"


async def test_a_spent_quota_is_named(wiki, caplog):
    async with serving(wiki) as (site, client, nodes):
        site.inject(faults.quota_spent(0.01, "conf-global-based"), "labels", times=1)
        await client.labels(nodes["Home"])
        assert "hourly quota" in caplog.text and "API token" in caplog.text
        site.inject(faults.quota_spent(7200), "labels")
        with pytest.raises(SiteError, match=r"hourly quota.*API token"):
            await client.labels(nodes["Home"])


@pytest.mark.parametrize("scope", ["read:space.permission:confluence", "read:content.metadata:confluence"])
async def test_the_scope_that_is_missing_is_named(wiki, home, scope):
    async with (
        Simulator(wiki, access=Access(scopes=SCOPES - {scope}, roles=True)) as site,
        client_of(site, confluence={"api_url": site.api_url}) as client,
    ):
        with pytest.raises(RequestError, match=scope):
            await client.space_readers(await client.space("ENG"))
            await client._transport.get("tree", f"/api/v2/pages/{home.id}/ancestors")
