"""A service that keeps a full-text index in step with Confluence, and shows people only what they may read.

    WEBHOOK_SECRET=... SEARCH_SECRET=... python examples/search_index.py [PORT]

    POST /webhook                 {"page": {"id": 98305}}: sync that page now
    GET  /search?q=WORDS&user=ID  the best sections for that person; without `user`, for an anonymous visitor

Each route wants its own secret in the header X-Secret. Whoever has SEARCH_SECRET can search as anyone, so it
belongs to a front end that signs people in. Settings come from the environment and from .env.
"""

import asyncio
import hmac
import json
import logging
import os
import re
import sqlite3
import sys
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from aiohttp import web

from crawler import Confluence, CrawlerError, Settings
from crawler.items import Item, Page, Readers

INDEX = Path("index.sqlite")
STATE = Path("index.state")
POLL_SECONDS = 60
SCHEMA = """
    CREATE TABLE IF NOT EXISTS access (page_id TEXT PRIMARY KEY, readers TEXT);
    CREATE TABLE IF NOT EXISTS chunks (id INTEGER PRIMARY KEY, page_id TEXT, heading TEXT, url TEXT);
    CREATE INDEX IF NOT EXISTS chunks_by_page ON chunks (page_id);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(text);
"""
log = logging.getLogger("search_index")


def prepare() -> None:
    with closing(sqlite3.connect(INDEX)) as index:
        index.executescript(SCHEMA)
        if not index.execute("SELECT 1 FROM access").fetchone():
            STATE.unlink(missing_ok=True)  # An empty index needs every page.


def store(batch: list[Item]) -> None:
    """One transaction, and safe to repeat, as a batch can come twice."""
    with closing(sqlite3.connect(INDEX)) as index, index:
        for item in batch:
            if not isinstance(item, Page):
                # A page that failed goes too, since its old text may now have fewer readers. It comes again.
                index.execute("DELETE FROM access WHERE page_id = ?", [item.id])
                replace_chunks(index, item.id, [])
                continue
            index.execute("REPLACE INTO access VALUES (?, ?)", (item.id, json.dumps(item.readers.to_dict())))
            # This is the costly step where chunks are embedded, and new readers or labels do not need it.
            if item.changed & {"text", "comments"}:
                replace_chunks(index, item.id, chunks_of(item))


def chunks_of(page: Page) -> list[tuple[str, str, str]]:
    """The heading, the link and the text of each section and comment."""
    chunks = [(" > ".join([page.title, *each.headings]), each.url, each.markdown) for each in page.sections]
    comments = [(f"{page.title} > Comment", page.url, comment.markdown) for comment in page.comments]
    return (chunks or [(page.title, page.url, "")]) + comments


def replace_chunks(index: sqlite3.Connection, page_id: str, chunks: list[tuple[str, str, str]]) -> None:
    index.execute("DELETE FROM words WHERE rowid IN (SELECT id FROM chunks WHERE page_id = ?)", [page_id])
    index.execute("DELETE FROM chunks WHERE page_id = ?", [page_id])
    for heading, url, text in chunks:
        row = index.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?)", (page_id, heading, url)).lastrowid
        index.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (row, f"{heading}\n{text}"))


def find(words: list[str], user: str | None, groups: list[str]) -> list[dict[str, str]]:
    # Quoted, so that a word such as NOT or c++ is not read as query syntax.
    query = " ".join('"' + word.replace('"', '""') + '"' for word in words)
    with closing(sqlite3.connect(INDEX)) as index:
        hits = index.execute(
            "SELECT heading, url, readers FROM words JOIN chunks ON chunks.id = words.rowid "
            "JOIN access USING (page_id) WHERE words MATCH ? ORDER BY rank",
            [query],
        )
        allowed = (hit for hit in hits if Readers.from_dict(json.loads(hit[2])).allows(user, groups))
        return [{"heading": heading, "url": url} for heading, url, _ in islice(allowed, 10)]


class Service:
    def __init__(self, webhook_secret: str, search_secret: str) -> None:
        # A poll then takes a few requests at any size, and lists everything once an hour.
        self.site = Confluence(Settings.load(crawl={"mode": "recent"}))
        self.webhook_secret, self.search_secret = webhook_secret, search_secret
        self.notified: asyncio.Queue[str] = asyncio.Queue()
        self.app = web.Application()
        self.app.add_routes([web.post("/webhook", self.webhook), web.get("/search", self.search)])
        self.app.cleanup_ctx.append(self.running)

    async def running(self, _: web.Application) -> AsyncIterator[None]:
        await asyncio.to_thread(prepare)
        async with self.site:
            tasks = [asyncio.create_task(self.poll()), asyncio.create_task(self.follow_webhooks())]
            yield
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def poll(self) -> None:
        while True:
            await self.sync()
            await asyncio.sleep(POLL_SECONDS)

    async def follow_webhooks(self) -> None:
        """Those that arrive during a run share the next one."""
        while True:
            ids = [await self.notified.get()]
            ids += [self.notified.get_nowait() for _ in range(self.notified.qsize())]
            await self.sync(only=ids)

    async def sync(self, only: list[str] | None = None) -> None:
        """Runs on one state wait their turn. What one fails to store, a later poll brings."""
        try:
            async with self.site.stream_pages(state=STATE, only=only) as items:
                async for batch in items.batches(64):
                    await asyncio.to_thread(store, batch)
        except (CrawlerError, sqlite3.Error) as error:
            log.error("%s", error)
            return
        for problem in (*items.result.failures, *items.result.warnings):
            log.warning("%s", problem.message)

    async def webhook(self, request: web.Request) -> web.Response:
        """Only the id is taken from the sender. All else is asked of Confluence."""
        require(request, self.webhook_secret)
        with suppress(ValueError, LookupError, TypeError):
            page_id = str((await request.json())["page"]["id"])
            if re.fullmatch("[1-9][0-9]{0,17}", page_id):
                self.notified.put_nowait(page_id)
                return web.Response(status=202)
        raise web.HTTPBadRequest(text='Send {"page": {"id": 98305}}.')

    async def search(self, request: web.Request) -> web.Response:
        require(request, self.search_secret)
        words, user = request.query.get("q", "").replace("\0", " ").split(), request.query.get("user")
        try:
            groups = await self.site.groups(user) if user else []
        except CrawlerError as error:  # An unknown user too, who must not pass for one with no groups.
            raise web.HTTPBadGateway(text=str(error)) from None
        return web.json_response(await asyncio.to_thread(find, words, user, groups) if words else [])


def require(request: web.Request, secret: str) -> None:
    if not hmac.compare_digest(request.headers.get("X-Secret", "").encode(errors="replace"), secret.encode()):
        raise web.HTTPForbidden


if __name__ == "__main__":
    secrets = [os.environ.get(name, "") for name in ("WEBHOOK_SECRET", "SEARCH_SECRET")]
    if not all(secrets):
        sys.exit("Set WEBHOOK_SECRET and SEARCH_SECRET, each to a long random text.")
    try:
        web.run_app(Service(*secrets).app, host="127.0.0.1", port=int(sys.argv[1]) if sys.argv[1:] else 8080)
    except CrawlerError as error:
        sys.exit(str(error))
