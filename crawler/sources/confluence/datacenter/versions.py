"""Page history on Data Center: a list that its spec does not name, and one request for each old body."""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from crawler.errors import RequestError
from crawler.model import Node, Version
from crawler.sources.confluence.batches import BodilessError
from crawler.sources.confluence.datacenter import rows
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import dig, moment, number, text
from crawler.sources.confluence.transport import Transport
from crawler.sources.confluence.versions import UNLISTABLE, one_by_one

_LIMIT = 200
_LIST_ROOTS = ("/rest/experimental", "/rest/api")


class DataCenterVersions:
    def __init__(self, transport: Transport, reader: rows.Reader) -> None:
        self._transport = transport
        self._reader = reader
        self._root: str | None = None
        """Where a list has been had. Releases differ in that."""

    async def of(self, node: Node, since: Version | None) -> AsyncIterator[Version]:
        if listed := await self._listed(node):
            for version in listed:
                yield version
        else:
            async for version in one_by_one(self.one, node, since):
                yield version

    async def one(self, node: Node, version: Version) -> Version:
        query = f"status=historical&version={version.number}&expand=body.storage,version"
        page = await self._transport.get("history", f"/rest/api/content/{node.id}?{query}")
        found, body = self._version(page.get("version")), rows.body(page)
        if found.number != version.number:
            raise RequestError("the site sent another version in its place", status=404)
        if body is None:
            raise BodilessError
        return replace(found, title=text(page, "title"), body=body)

    async def _listed(self, node: Node) -> list[Version]:
        def read(row: object) -> Version | None:
            """The page may have been edited since it was exported, and those versions must not count."""
            version = self._version(row)
            return version if version.number <= node.version else None

        for root in (self._root,) if self._root else _LIST_ROOTS:
            path = f"{root}/content/{node.id}/version?limit={_LIMIT}"
            try:
                pager = Pager(self._transport, "history", path, read, key="number")
                listed = await pager.by_offset(enough=node.version)
            except RequestError as error:
                if error.status not in UNLISTABLE:
                    raise
            else:
                self._root = root
                return listed
        return []

    def _version(self, row: object) -> Version:
        author = self._reader.user(dig(row, "by"))
        return Version(number(row, "number") or 0, moment(row, "when"), author, text(row, "message"))
