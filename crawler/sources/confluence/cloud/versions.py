"""Page history on Cloud, whose list of versions can bring their bodies."""

from collections.abc import AsyncIterator
from contextlib import suppress

from crawler.errors import RequestError
from crawler.model import Body, BodyFormat, Node, Version
from crawler.sources.confluence.batches import BodilessError
from crawler.sources.confluence.cloud import rows
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import Row, dig, moment, number, text
from crawler.sources.confluence.transport import TooSlowError, Transport
from crawler.sources.confluence.versions import UNLISTABLE, is_older, one_by_one

_LIMIT = 250
VERSIONS_WITH_BODIES = 50
# Beyond the versions that the numbers say are new: the last known one, and some that a renumbering hides.
_SPARE_ROWS = 5


class CloudVersions:
    def __init__(self, transport: Transport, body_format: BodyFormat) -> None:
        self._transport = transport
        self._format = body_format

    async def of(self, node: Node, since: Version | None) -> AsyncIterator[Version]:
        seen: set[int] = set()
        # One body that the site cannot convert fails its whole batch, so each way asks for less.
        ways = (
            self._listed(node, since, self._format),
            self._listed(node, since, None),
            one_by_one(self.one, node, since),
        )
        for way in ways:
            try:
                async for version in way:
                    if version.number not in seen:
                        seen.add(version.number)
                        yield version
                return
            except RequestError as error:
                bodies_too_slow = way is ways[0] and isinstance(error, TooSlowError)
                if error.status not in UNLISTABLE and not bodies_too_slow:
                    raise

    async def one(self, node: Node, version: Version) -> Version:
        if self._format == "adf":
            with suppress(BodilessError):
                try:
                    return await self._one(node, version.number, "adf")
                except RequestError as error:
                    if error.status != 500:
                        raise
        return await self._one(node, version.number, "storage")

    async def _one(self, node: Node, wanted: int, body_format: BodyFormat) -> Version:
        query = f"version={wanted}&body-format={rows.FORMAT_NAMES[body_format]}"
        page = await self._transport.get("history", f"/api/v2/{node.kind}s/{node.id}?{query}")
        version = _version(page.get("version"), page, body_format)
        if version.number != wanted:
            raise RequestError("the site sent another version in its place", status=404)
        if version.body is None:
            raise BodilessError
        return version

    async def _listed(
        self, node: Node, since: Version | None, body_format: BodyFormat | None
    ) -> AsyncIterator[Version]:
        most = VERSIONS_WITH_BODIES if body_format else _LIMIT
        limit = min(max(node.version - since.number, 0) + _SPARE_ROWS, most) if since else most
        path = f"/api/v2/{node.kind}s/{node.id}/versions?sort=-modified-date&limit={limit}"
        if body_format:
            path += f"&body-format={rows.FORMAT_NAMES[body_format]}"

        def read(row: Row) -> Version:
            return _version(row, dig(row, node.kind) or dig(row, "page"), self._format)

        pager = Pager(self._transport, "history", path, read, key="number")
        async for batch in pager.batches():
            for version in batch:
                yield version
            # The newest must have come, since Cloud can ignore the order without a word.
            if batch and str(node.version) in pager.seen and is_older(batch[-1], since):
                return


def _version(row: object, page: object, body_format: BodyFormat) -> Version:
    return Version(
        number=number(row, "number") or 0,
        created_at=moment(row, "createdAt"),
        author_id=text(row, "authorId"),
        message=text(row, "message"),
        title=text(page, "title"),
        body=_body(page, body_format),
    )


def _body(page: object, body_format: BodyFormat) -> Body | None:
    """ADF can come as an empty string for a version that has a storage body."""
    body = rows.body(page, body_format) if isinstance(page, dict) else None
    return None if body and body_format == "adf" and not body.text.strip() else body
