"""The search service, from an edit in Confluence to what a person finds."""

import asyncio
import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

from aiohttp.test_utils import TestClient, TestServer

from tests.simulator import Group, Simulator, Wiki, bodies

EXAMPLE = Path(__file__).parents[2] / "examples" / "search_index.py"


async def test_the_service_follows_polls_and_webhooks_and_shows_each_person_their_own(tmp_path, monkeypatch):
    wiki, staff = Wiki(), Group("staff")
    birds = wiki.add_page("Birds", ["They fly.", bodies.heading("Waders"), "Herons wade."])
    fish = wiki.add_page("Fish", "Salmon leap.")
    keeper, clerk = (wiki.add_user(name, groups=[staff]) for name in ("Keeper", "Clerk"))
    guest = wiki.add_user("Guest")
    wiki.permit(birds.space, [staff])
    monkeypatch.chdir(tmp_path)

    async def search(words, user=clerk):
        query = {"q": words, "user": user.account_id} if user else {"q": words}
        return await (await http.get("/search", params=query, headers={"X-Secret": "front"})).json()

    async def notify(body, secret="hook"):
        return (await http.post("/webhook", json=body, headers={"X-Secret": secret})).status

    async def until_found(words, count):
        async with asyncio.timeout(60):
            while len(await search(words)) != count:
                await asyncio.sleep(0.05)

    async with Simulator(wiki) as site:
        for name, value in (site.env() | {"CRAWLER_RATE_LIMIT_RPM": "600000"}).items():
            monkeypatch.setenv(name, value)
        service = runpy.run_path(str(EXAMPLE))["Service"]("hook", "front")
        async with TestClient(TestServer(service.app)) as http:
            await until_found("herons", 1)
            [hit] = await search("herons")
            assert hit["heading"] == "Birds > Waders"
            assert birds.id in hit["url"] and hit["url"].endswith("Waders")
            assert await search("herons", guest) == await search("herons", None) == []
            assert await search('NOT "') == []
            stranger = await http.get("/search?q=herons&user=stranger", headers={"X-Secret": "front"})
            assert stranger.status == 502
            assert (await http.get("/search?q=herons", headers={"X-Secret": "hook"})).status == 403
            assert await notify({"page": {"id": birds.id}}, "front") == 403
            assert await notify({"page": {"id": "../1"}}) == await notify({"page": {"id": 0}}) == 400
            assert await notify([]) == 400

            # New readers cause no new indexing, so this mark survives them.
            with closing(sqlite3.connect("index.sqlite")) as index, index:
                index.execute("UPDATE chunks SET heading = 'marked'")
            wiki.restrict(birds, [keeper])
            wiki.delete(fish)
            assert [await notify({"page": {"id": int(page.id)}}) for page in (birds, fish)] == [202, 202]
            await until_found("herons", 0)
            await until_found("salmon", 0)
            assert [hit["heading"] for hit in await search("herons", keeper)] == ["marked"]

            with wiki.just_now():
                wiki.add_page("Moss", "Grows in shade.")
            site.clear_log()
            await service.sync()
            assert site.count() <= 22
            assert len(await search("shade")) == 1
