"""What changed on the whole site since some time, from its newest-first lists and its search."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime, timedelta

from crawler.clock import in_utc
from crawler.errors import RequestError
from crawler.sources.confluence import content
from crawler.sources.confluence.cloud import rows as cloud_rows
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import Row, moment, number, required_id, text
from crawler.sources.confluence.routes import route
from crawler.sources.confluence.survey.search import owner_id
from crawler.sources.confluence.transport import Transport
from crawler.sources.protocol import ChangedPage, Changes

# Search lags, and a change may be dated some time before it shows.
OVERLAP = timedelta(minutes=15)
# Search is given an age and not a date, so its window moves on while a request waits.
LONGEST_SEARCH_SECONDS = 300
# Most polls find little, and under OAuth every row counts against a quota.
FIRST_BATCH = 50
LATER_BATCHES = 250


class ChangeFinder:
    """Raises `RequestError`, with the reason, wherever it cannot be sure to have found everything."""

    def __init__(self, transport: Transport, since: str, budget: int) -> None:
        self._transport = transport
        self._cutoff = datetime.fromisoformat(since) - OVERLAP
        self._budget = budget
        self._last_request = transport.requests.total() + budget
        self._found = Changes("")
        self._page_of_comment: dict[str, str] = {}

    async def run(self, *, cloud: bool, comments: bool) -> Changes:
        if not self._transport.identity.checked:
            # A public site would answer expired credentials with its public changes.
            await self._transport.identity.confirm()
        self._found.mark = self._transport.server_time
        if not self._found.mark:
            raise RequestError("the site does not tell its time")
        if self._found.mark < in_utc(self._cutoff):
            raise RequestError("the site's clock has been set back")
        # Cloud's own list of files fails when it is sorted by date. Search also names a reply's page.
        types = [*(() if cloud else content.BODY_KINDS), "attachment", *(["comment"] if comments else [])]
        await self._search(types, cloud=cloud)
        if cloud:
            for kind in content.BODY_KINDS:
                await self._read_pages(kind)
            for collection in ("footer-comments", "inline-comments") if comments else ():
                await self._read_comments(collection)
            for kind in content.BODY_KINDS:
                await self._read_trash(kind)
        return self._found

    async def _search(self, types: list[str], *, cloud: bool) -> None:
        def read(row: Row) -> None:
            item_id, version, kind = (
                required_id(row),
                number(row, "version", "number") or 0,
                text(row, "type"),
            )
            if kind in content.BODY_KINDS:
                self._found.pages[item_id] = ChangedPage(text(row, "space", "id"), version)
            elif kind == "comment":
                self._note_comment(item_id, owner_id(row) or "", version)
            elif kind == "attachment" and (page_id := owner_id(row)):
                # As a page's own list has it.
                item_id = f"att{item_id}" if cloud and item_id.isdigit() else item_id
                self._found.files.setdefault(page_id, {})[item_id] = version

        # A date would be read in the account's time zone, which no route tells.
        began = time.monotonic()
        age = self._transport.server_now() - self._cutoff.timestamp()
        cql = f'type in ({", ".join(types)}) AND lastmodified >= now("-{math.ceil(age / 60) + 1}m")'
        expand = "version,container" if cloud else "version,container,space"
        query = {"cql": f"{cql} ORDER BY created", "expand": expand}
        path = route("/rest/api/content/search", {**query, "limit": LATER_BATCHES})
        pager: Pager[None] = Pager(self._transport, "changes", path, read, before_batch=self._spend)
        await pager.all(cloud=cloud, brief=True)
        if time.monotonic() - began > LONGEST_SEARCH_SECONDS:
            raise RequestError("search took too long to be trusted")

    async def _read_pages(self, kind: str) -> None:
        statuses = ",".join(content.EXISTING) if kind == "page" else "current"
        async for row in self._newest(f"/api/v2/{kind}s?status={statuses}&"):
            page = ChangedPage(text(row, "spaceId"), number(row, "version", "number") or 0)
            self._found.pages[required_id(row)] = page

    async def _read_comments(self, collection: str) -> None:
        # Oldest first, so that a reply mostly finds its parent known.
        for row in reversed([row async for row in self._newest(f"/api/v2/{collection}?")]):
            page_id = await self._page_of(collection, row)
            self._note_comment(required_id(row), page_id, number(row, "version", "number") or 0)

    async def _page_of(self, collection: str, row: Row) -> str:
        """A reply may name only its parent. Empty for a comment that is on no page, or is gone."""
        known = self._page_of_comment
        if page_id := cloud_rows.owner_id(row) or known.get(text(row, "id")):
            return page_id
        if not text(row, "parentCommentId"):
            return ""
        if (parent_id := required_id(row, "parentCommentId")) not in known:
            known[parent_id] = ""
            self._spend()
            try:
                parent = await self._transport.get("changes", f"/api/v2/{collection}/{parent_id}")
            except RequestError as error:
                if error.status != 404:
                    raise
            else:
                known[parent_id] = await self._page_of(collection, parent)
        return known[parent_id]

    def _note_comment(self, comment_id: str, page_id: str, version: int) -> None:
        self._page_of_comment[comment_id] = page_id
        if page_id:
            self._found.comments.setdefault(page_id, {})[comment_id] = version

    async def _read_trash(self, kind: str) -> None:
        """A row does not say when it was trashed, so the first batch is taken whole.

        An account that is no admin may not see the trash. What is missed here waits for a listing.
        """
        with suppress(RequestError):
            async for batch in self._batches(f"/api/v2/{kind}s?status=trashed&"):
                self._found.trashed.update(
                    text(row, "id") for row in batch if text(row, "status") == "trashed"
                )
                if batch and _modified(batch[-1]) < in_utc(self._cutoff):
                    break

    async def _newest(self, path: str) -> AsyncIterator[Row]:
        """The order is checked to the end of the last batch, as Cloud can ignore `sort` without a word."""
        cutoff, previous = in_utc(self._cutoff), ""
        async for batch in self._batches(path):
            for row in batch:
                modified = _modified(row)
                if not modified or "" < previous < modified:
                    raise RequestError("the site's list of the newest changes is out of order")
                previous = modified
                if modified >= cutoff:
                    yield row
            if "" < previous < cutoff:
                return

    async def _batches(self, path: str) -> AsyncIterator[list[Row]]:
        path += f"sort=-modified-date&limit={FIRST_BATCH}"
        pager = Pager(self._transport, "changes", path, dict, before_batch=self._spend)
        async for batch in pager.batches(brief=True):
            yield batch
            pager.limit.most = LATER_BATCHES

    def _spend(self) -> None:
        if self._transport.requests.total() >= self._last_request:
            raise RequestError(f"so much has changed that finding it would take over {self._budget} requests")


def _modified(row: Row) -> str:
    return moment(row, "version", "createdAt")
