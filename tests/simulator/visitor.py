"""A bare HTTP client for the simulator's own tests."""

from contextlib import asynccontextmanager
from typing import NamedTuple
from urllib.parse import quote, urlencode

import aiohttp
from yarl import URL

from . import Simulator


class Answer(NamedTuple):
    status: int
    headers: object
    body: object


class Visitor:
    def __init__(self, site, session):
        self.site, self.session = site, session
        self.headers = {"Authorization": aiohttp.encode_basic_auth("exporter@example.com", site.access.token)}

    async def get(self, target, send=None, **query):
        """`target` is a URL, or a path below the site's context path. With `send` it is a POST."""
        url = target if "://" in target else self.site.url + target
        if query:
            url += "?" + urlencode(
                {key.replace("_", "-"): value for key, value in query.items()}, quote_via=quote
            )
        async with self.session.request(
            "POST" if send else "GET",
            URL(url, encoded=True),
            json=send,
            headers=self.headers,
            allow_redirects=False,
        ) as response:
            is_json = response.content_type == "application/json"
            return Answer(
                response.status, response.headers, await (response.json() if is_json else response.read())
            )

    async def follow(self, body):
        link = body["_links"]["next"]
        return (await self.get((self.site.origin if "/api/v2/" in link else self.site.url) + link)).body

    async def batches(self, path, **query):
        found = [(await self.get(path, **query)).body]
        while "next" in found[-1]["_links"]:
            found.append(await self.follow(found[-1]))
        return [body["results"] for body in found]

    async def rows(self, path, **query):
        return [row for batch in await self.batches(path, **query) for row in batch]

    async def titles(self, path, **query):
        return [row["title"] for row in await self.rows(path, **query)]


@asynccontextmanager
async def visit(wiki, flavour="cloud", *, trust=True, **options):
    async with (
        Simulator(wiki, flavour, **options) as site,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust)) as session,
    ):
        yield Visitor(site, session)
