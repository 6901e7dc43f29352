import ssl

import pytest
import trustme

from tests.simulator import SCOPES, Access, Wiki
from tests.simulator.visitor import visit

ME = "/rest/api/user/current"


@pytest.fixture
def wiki():
    wiki = Wiki()
    wiki.attach(wiki.add_page("Open"), "a b.txt", "first")
    secret = wiki.add_page("Secret")
    wiki.add_page("Below the secret", parent=secret)
    wiki.restrict(secret)
    return wiki


def download_path(wiki):
    file = wiki.find("a b.txt")
    return f"/rest/api/content/{file.page_id}/child/attachment/{file.id}/download"


async def test_on_cloud_a_bad_token_is_a_404_on_v2_and_a_403_on_v1(wiki):
    async with visit(wiki) as visitor:
        visitor.site.access.token = "another"
        v2, v1 = await visitor.get("/api/v2/spaces"), await visitor.get(ME)

    assert (v2.status, v2.body["errors"][0]["title"], v1.status) == (404, "Not Found", 403)


async def test_on_an_open_site_an_expired_token_sees_only_what_is_public(wiki):
    async with visit(wiki, access=Access(anonymous=True, expires_after=1)) as visitor:
        assert await visitor.titles("/api/v2/pages") == ["Open", "Secret", "Below the secret"]
        assert await visitor.titles("/api/v2/pages") == ["Open"]
        assert (await visitor.get(ME)).body["type"] == "anonymous"


async def test_a_scoped_token_works_only_at_the_gateway_whose_links_lack_its_prefix(wiki):
    async with visit(wiki, access=Access(scopes=SCOPES)) as visitor:
        site = visitor.site
        direct = await visitor.get(ME)
        tenant = await visitor.get(f"{site.origin}/_edge/tenant_info")
        gateway = f"{site.gateway_origin}/ex/confluence/{tenant.body['cloudId']}"
        listed = await visitor.get(f"{gateway}/wiki/api/v2/pages", limit=1)

    assert (direct.status, direct.headers["Content-Type"]) == (401, "text/html;charset=UTF-8")
    assert listed.body["_links"]["next"].startswith("/wiki/api/v2/pages?")
    assert site.env()["CONFLUENCE_API_URL"] == gateway


@pytest.mark.parametrize(
    ("access", "headers"),
    [
        (Access(username=None, token="pat"), {"Authorization": "Bearer pat"}),
        (Access(cookie="session=1"), {"Cookie": "other=2; session=1"}),
        (Access(headers={"X-Sso": "yes"}), {"x-sso": "yes"}),
    ],
)
async def test_each_way_to_sign_in_to_data_center(wiki, access, headers):
    async with visit(wiki, "datacenter", access=access, context_path="/confluence") as visitor:
        for visitor.headers, status in ((headers, 200), ({}, 401)):
            assert (await visitor.get(ME)).status == status


async def test_single_sign_on_sends_a_stranger_to_a_form(wiki):
    async with visit(wiki, "datacenter", access=Access(login_page=True)) as visitor:
        visitor.headers = {}
        form = await visitor.get((await visitor.get(ME)).headers["Location"])

    assert form.status == 200
    assert b"<form" in form.body


async def test_a_signed_url_must_come_back_byte_for_byte_and_credentials_sent_to_it_are_noted(wiki):
    wiki.replace_file(wiki.find("a b.txt"), "second")
    async with visit(wiki) as visitor:
        latest = (await visitor.get(download_path(wiki))).headers["Location"]
        older = (await visitor.get(download_path(wiki), version=1)).headers["Location"]
        assert (await visitor.get(latest)).body == b"second"
        credentials, visitor.headers = visitor.headers, {}
        assert (await visitor.get(older)).body == b"first"
        assert (await visitor.get(latest.replace("%2F", "/"))).status == 401

    assert visitor.site.leaked_credentials == list(credentials.values())
    assert visitor.site.counts == {"download": 2}


async def test_a_download_can_be_direct_or_a_relative_redirect(wiki):
    async with visit(wiki) as visitor:
        visitor.site.quirks.download = "direct"
        assert (await visitor.get(download_path(wiki))).body == b"first"
        visitor.site.quirks.download = "relative"
        location = (await visitor.get(download_path(wiki))).headers["Location"]
        assert (await visitor.get(visitor.site.origin + location)).body == b"first"


@pytest.mark.parametrize(("flavour", "status"), [("cloud", 401), ("datacenter", 200)])
async def test_the_listed_download_link_works_only_on_data_center(wiki, flavour, status):
    async with visit(wiki, flavour) as visitor:
        [row] = await visitor.rows("/rest/api/content/search", cql="type = attachment")
        assert (await visitor.get(row["_links"]["download"])).status == status


async def test_it_serves_tls(wiki):
    authority = trustme.CA()
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    async with visit(wiki, tls=server, trust=client) as visitor:
        assert visitor.site.url.startswith("https://")
        assert (await visitor.get(ME)).status == 200
