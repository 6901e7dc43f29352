"""Finding the site from any of its URLs, and signing in."""

import pytest

from crawler.errors import AuthError, SettingsError, SiteError
from tests.simulator import SCOPES, Access, Caps, Reply, Simulator, faults
from tests.sources.confluence.helpers import client_at, client_of, everything_said_by, first_file, listing


async def refusal(kind, connection):
    with pytest.raises(kind) as caught:
        async with connection:
            pass
    return caught.value


@pytest.mark.parametrize(
    ("flavour", "context", "path", "requests"),
    [
        ("cloud", "/wiki", "", 1),
        ("cloud", "/wiki", "/wiki/", 1),
        ("cloud", "/wiki", "/wiki/spaces/ENG/pages/12/A+page?focusedCommentId=3#top", 1),
        ("cloud", "/wiki", "/wiki/x/AgAg", 1),
        ("cloud", "/wiki", "/wiki/something/new", 2),
        ("datacenter", "", "", 2),
        ("datacenter", "", "/display/ENG/wiki", 1),
        ("datacenter", "", "/pages/viewpage.action?pageId=12", 1),
        ("datacenter", "/wiki", "", 1),
        ("datacenter", "/wiki", "/wiki/display/ENG", 1),
        ("datacenter", "/confluence", "", 3),
        ("datacenter", "/tools/docs", "/tools/docs", 1),
        ("datacenter", "/tools/docs", "/tools/docs/dashboard.action", 1),
        ("datacenter", "/pages", "/pages/display/ENG", 3),
    ],
)
async def test_any_url_of_the_site_will_do(wiki, flavour, context, path, requests):
    async with (
        Simulator(wiki, flavour, context_path=context) as site,
        client_of(site, site.origin + path) as client,
    ):
        assert (client.site, site.count()) == (site.url, requests)
        (page,) = await listing(client, wiki)
        body = (await client.bodies([page]))[page.id].body
        assert body.format == ("adf" if site.cloud else "storage")
        assert client.requests.total() == site.count()


async def test_a_forced_flavour_is_not_detected(wiki):
    async with Simulator(wiki, "datacenter") as site:
        async with client_of(site, confluence={"flavour": "datacenter"}):
            assert site.count() == 1
        error = await refusal(SiteError, client_of(site, confluence={"flavour": "cloud"}))
    assert "Found no Confluence API" in str(error)


@pytest.mark.parametrize("public", [False, True])
@pytest.mark.parametrize("bare", [False, True])
async def test_a_wrong_token_is_refused_even_where_the_public_may_read(wiki, flavour, public, bare):
    async with Simulator(wiki, flavour, access=Access(anonymous=public)) as site:
        url = site.origin if bare else site.url
        error = await refusal(AuthError, client_of(site, url, confluence={"token": "wrong-token"}))
    assert site.count("user") == 1
    assert "CONFLUENCE_TOKEN" in str(error)
    assert "wrong-token" not in everything_said_by(error)


async def test_anonymous_export_sends_no_token(wiki, flavour):
    wiki.restrict(wiki.add_page("Private"))
    async with (
        Simulator(wiki, flavour, context_path="/wiki", access=Access(anonymous=True)) as site,
        client_of(site, confluence={"anonymous": True}) as client,
    ):
        assert [node.title for node in await listing(client, wiki)] == ["Home"]
        await client.confirm_identity()


async def test_an_anonymous_export_may_pass_a_gate_but_not_be_signed_in_by_it(wiki, flavour):
    async with Simulator(wiki, flavour, access=Access(anonymous=True, headers={"X-User": "ada"})) as site:
        async with client_of(site, confluence={"anonymous": True, "headers": {"X-Gate": "open"}}):
            pass
        signed_in = client_of(site, confluence={"anonymous": True, "headers": {"X-User": "ada"}})
        assert "CONFLUENCE_HEADERS" in str(await refusal(SettingsError, signed_in))


async def test_anonymous_export_of_a_closed_site_says_so(wiki, flavour):
    async with Simulator(wiki, flavour) as site:
        error = await refusal(AuthError, client_of(site, confluence={"anonymous": True}))
    assert "CONFLUENCE_ANONYMOUS" in str(error)


@pytest.mark.parametrize(
    ("access", "confluence"),
    [
        (Access(username=None, token="personal-token"), {"token": "personal-token"}),
        (Access(token=None, cookie="JSESSIONID=abc; sso=def"), {"cookie": "JSESSIONID=abc; sso=def"}),
        (Access(token=None, cookie="a=b"), {"cookie": "Cookie: a=b"}),
        (Access(token=None, headers={"X-Sso": "ticket"}), {"headers": {"X-Sso": "ticket"}}),
    ],
)
async def test_other_credentials_reach_the_site_but_not_the_media_host(wiki, access, confluence):
    async with (
        Simulator(wiki, "datacenter", access=access) as site,
        client_at(site.url, confluence=confluence) as client,
    ):
        site.quirks.download = "media"
        assert await first_file(client, *await listing(client, wiki)) == b"Some notes"
    assert site.count("download") == len(site.calls("media")) == 1
    assert site.leaked_credentials == []


@pytest.mark.parametrize(("setting", "secret"), [("token_file", "t0ken"), ("cookie_file", "session=abc")])
async def test_a_secret_comes_from_a_file_as_an_editor_saved_it(wiki, tmp_path, setting, secret):
    (tmp_path / "secret").write_bytes(f"\ufeff{secret}\r\n".encode())
    access = Access(username=None, token="t0ken", cookie="session=abc")
    async with (
        Simulator(wiki, "datacenter", access=access) as site,
        client_at(site.url, confluence={setting: tmp_path / "secret"}) as client,
    ):
        assert len(await listing(client, wiki)) == 1


@pytest.mark.parametrize(
    ("content", "problem"),
    [(None, "cannot be read"), (b" \n", "empty"), (b"\xff\xfe", "UTF-8"), (b"hunter2\nmore", "one line")],
)
async def test_an_unusable_secret_file_is_named(tmp_path, content, problem):
    file = tmp_path / "hunter2"
    if content:
        file.write_bytes(content)
    error = await refusal(SettingsError, client_at("http://127.0.0.1:1", confluence={"token_file": file}))
    assert "CONFLUENCE_TOKEN_FILE" in str(error)
    assert problem in str(error)
    assert "hunter2" not in everything_said_by(error)


@pytest.mark.parametrize("cookie", ["abc123", "YWJjMQ=="])
async def test_a_cookie_without_its_name_is_told_the_form(cookie):
    error = await refusal(SettingsError, client_at("http://127.0.0.1:1", confluence={"cookie": cookie}))
    assert "name=value" in str(error)
    assert cookie not in everything_said_by(error)


async def test_a_site_that_has_basic_sign_in_disabled(wiki):
    async with Simulator(wiki, "datacenter", access=Access(basic_disabled=True)) as site:
        error = await refusal(AuthError, client_of(site))
    assert "Unset the user name and use a personal access token" in str(error)
    assert "expired" not in str(error)


async def test_missing_credentials_name_the_ways_to_give_them():
    error = await refusal(SettingsError, client_at("http://127.0.0.1:1"))
    assert all(f"CONFLUENCE_{name}" in str(error) for name in ("TOKEN", "USERNAME", "COOKIE", "ANONYMOUS"))


@pytest.mark.parametrize("url", ["ENG", "ftp://127.0.0.1", "http://127.0.0.1:port", "http://"])
async def test_what_is_not_a_web_address_is_a_settings_error(url):
    assert "CONFLUENCE_URL" in str(await refusal(SettingsError, client_at(url, confluence={"token": "t"})))


@pytest.mark.parametrize("redirect", [True, False])
async def test_a_login_page_is_recognised(wiki, flavour, redirect):
    async with Simulator(wiki, flavour, access=Access(login_page=True)) as site:
        if not redirect:
            site.inject(faults.login_page())
        error = await refusal(AuthError, client_of(site, confluence={"token": "wrong"}))
    assert "login page" in str(error)
    assert "CONFLUENCE_COOKIE" in str(error)


async def test_a_site_that_moved_is_not_followed(wiki):
    async def moved(call, answer):
        return Reply.redirect(call.simulator.media_origin + call.target)

    async with Simulator(wiki) as site:
        site.inject(moved)
        error = await refusal(SettingsError, client_of(site))
    assert site.media_origin in str(error)
    assert site.log == site.calls()


async def test_a_site_that_does_not_answer(wiki):
    async with Simulator(wiki) as site:
        pass
    assert "cannot connect to 127.0.0.1" in str(await refusal(SiteError, client_of(site)))


@pytest.mark.parametrize("suffix", ["", "/wiki/"])
async def test_paging_and_downloads_keep_a_gateways_prefix(wiki, suffix):
    for number in range(4):
        wiki.add_page(f"Page {number}")
    async with (
        Simulator(wiki, access=Access(scopes=SCOPES), caps=Caps.of(2)) as site,
        client_of(site, confluence={"api_url": site.api_url + suffix}) as client,
    ):
        site.quirks.download = "relative"
        nodes = await listing(client, wiki)
        rows = await client.search_nodes(await client.space("ENG"))
        assert (len(nodes), len(rows), client.site) == (5, 5, site.url)
        assert await first_file(client, nodes[0]) == b"Some notes"
    assert {call.host for call in site.log} == {"gateway"}


@pytest.mark.parametrize("access", [Access(scopes=SCOPES), Access(username=None)], ids=["scoped", "oauth"])
async def test_a_refusal_from_loopback_does_not_lead_to_the_gateway(wiki, access):
    async with Simulator(wiki, access=access) as site:
        await refusal(AuthError, client_of(site, gateway=site.gateway_origin))
    assert [(call.host, call.route) for call in site.log] == [("site", "user")]


async def test_scoped_mode_goes_straight_to_the_gateway(wiki):
    async with Simulator(wiki, access=Access(scopes=SCOPES)) as site:
        confluence = {"auth_mode": "scoped", "cloud_id": site.cloud_id}
        async with client_of(site, confluence=confluence, gateway=site.gateway_origin) as client:
            assert client.site == site.url
    assert [call.host for call in site.log] == ["gateway"]


@pytest.mark.parametrize("variable", ["CONFLUENCE_URL", "CONFLUENCE_SPACE"])
async def test_a_site_named_later_gets_no_credentials_of_another(wiki, monkeypatch, variable):
    monkeypatch.setenv(variable, "https://a.test/wiki/spaces/ENG")
    monkeypatch.setenv("CONFLUENCE_COOKIE", "session=for-a")
    monkeypatch.setenv("CONFLUENCE_HEADERS", "X-Gate: for-a")
    async with Simulator(wiki) as site, client_of(site):
        assert site.log and "for-a" not in str([call.headers for call in site.log])
