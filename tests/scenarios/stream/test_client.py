"""One client for many calls."""

import asyncio

import pytest

from crawler import Confluence, CrawlerError, Settings, export_space, fetch_page, stream_pages
from crawler.errors import AuthError, PageNotFoundError, RequestError, SettingsError, StateError
from crawler.events import PageDone
from tests.scenarios.harness import both_flavours, in_memory, pad, settings_for
from tests.simulator import Group

STAFF = Group("staff")


@pytest.fixture
def home(wiki):
    return wiki.content[wiki.add_space("ENG", "Engineering", home="Home").home_id]


@pytest.fixture
async def client(home, site):
    async with Confluence(settings_for(site)) as client:
        yield client


async def titles(stream):
    async with stream as items:
        return [item.title async for item in items]


@both_flavours
async def test_calls_share_one_sign_in_and_nothing_that_decides_who_may_read(wiki, site, home, client):
    page, clerk = wiki.add_page("Plans", parent=home), wiki.add_user("Clerk", groups=[STAFF])
    user_id = clerk.account_id if site.cloud else clerk.key
    wiki.permit(home.space, [STAFF])

    async def may_read():
        fetched, groups = await asyncio.gather(client.fetch_page(page.id), client.groups(user_id))
        return fetched.readers.allows(user_id, groups)

    assert await may_read()
    wiki.restrict(home, [Group("board")])
    assert not await may_read()
    wiki.restrict(home, [STAFF])
    assert await may_read()
    wiki.permit(home.space, [Group("board")])
    assert not await may_read()
    assert site.count("user") == 1


@both_flavours
async def test_it_lists_spaces_and_outlives_calls_that_fail(home, client):
    with pytest.raises(PageNotFoundError):
        await client.fetch_page(404)
    with pytest.raises(RequestError) as unknown:
        await client.groups("no-one")
    assert unknown.value.status == 404
    with pytest.raises(SettingsError, match="account id"):
        await client.groups("")
    [space] = await client.spaces()
    assert (space.id, space.key, space.name, space.type) == (home.space.id, "ENG", "Engineering", "global")


@pytest.mark.parametrize("is_public", [False, True])
@both_flavours
async def test_an_expired_token_is_no_missing_page_nor_a_smaller_space_and_its_renewal_is_used(
    wiki, site, home, tmp_path, is_public
):
    site.access.anonymous = is_public
    wiki.restrict(page := wiki.add_page("Plans"), [STAFF])
    (token_file := tmp_path / "token").write_text(site.access.token)
    async with Confluence(settings_for(site, confluence={"token": None, "token_file": token_file})) as client:
        before = await client.fetch_page(page.id)
        site.access.token = "renewed-token"
        with pytest.raises(AuthError):
            await client.fetch_page(page.id)
        token_file.write_text("renewed-token")
        assert await client.fetch_page(page.id) == before
        site.access.token = "yet-another-token"
        with pytest.raises(AuthError):
            await client.export_space("ENG", tmp_path / "wiki")


@in_memory
async def test_calls_on_one_folder_or_state_wait_their_turn(wiki, client, tmp_path):
    pad(wiki, 2)
    (tmp_path / "link").symlink_to(tmp_path)
    places = [tmp_path, tmp_path / "link", tmp_path]
    results = await asyncio.gather(*(client.export_space("ENG", each / "wiki") for each in places))
    assert sorted(len(result.changes) for result in results) == [0, 0, 3]
    streams = [titles(client.stream_pages("ENG", state=each / "state")) for each in places]
    assert sorted(map(len, await asyncio.gather(*streams))) == [0, 0, 3]


@in_memory
async def test_an_open_stream_holds_up_only_its_own_state_and_never_its_own_task(home, client, tmp_path):
    def stream(name):
        return titles(client.stream_pages("ENG", state=tmp_path / name))

    async with client.stream_pages("ENG", state=tmp_path / "held"):
        impatient, patient = asyncio.create_task(stream("held")), asyncio.create_task(stream("held"))
        assert await stream("another") == ["Home"]
        with pytest.raises(StateError, match="Leave its block"):
            await stream("held")
        impatient.cancel()
        await asyncio.wait([impatient])
        assert not patient.done()
    assert await patient == ["Home"]


async def test_outside_its_block_every_call_says_so_even_one_that_had_begun(wiki, site, home, tmp_path):
    client, arrived = Confluence(settings_for(site)), asyncio.Event()

    async def never_answer(call, answer):
        arrived.set()
        await asyncio.Event().wait()

    def calls():
        stream = titles(client.stream_pages("ENG", state=tmp_path / "state"))
        export = client.export_space("ENG", tmp_path / "wiki")
        return asyncio.gather(
            stream,
            export,
            client.fetch_page(home.id),
            client.spaces(),
            client.groups("u"),
            return_exceptions=True,
        )

    assert all("not open" in str(error) for error in await calls())
    async with client:
        await client.spaces()
        site.inject(never_answer)
        begun = [calls(), calls()]
        await arrived.wait()
    for error in [*await begun[0], *await begun[1], *await calls()]:
        assert type(error) is CrawlerError and "is closed" in str(error)
    with pytest.raises(CrawlerError, match="opened once"):
        await client.__aenter__()


async def test_every_call_tells_its_own_handler_or_else_the_clients(site, home):
    settings, shared, own = settings_for(site), [], []
    async with Confluence(settings, shared.append) as client:
        await client.fetch_page(home.id)
        await titles(client.stream_pages(on_event=own.append))
    await fetch_page(home.id, settings, on_event=own.append)
    await titles(stream_pages(settings=settings, on_event=own.append))
    assert [sum(isinstance(event, PageDone) for event in heard) for heard in (shared, own)] == [1, 3]


async def test_only_takes_page_ids_and_needs_somewhere_to_remember_the_rest(tmp_path):
    for wrong in (["ENG"], [True], [-1], [0], [None], [1.5], b"12", ["9" * 5000], ["1 OR 2"]):
        with pytest.raises(SettingsError, match="takes page ids"):
            await export_space("ENG", tmp_path, only=wrong)
    with pytest.raises(SettingsError, match="needs a `state`"):
        await titles(stream_pages("ENG", only=[1], settings=Settings()))
