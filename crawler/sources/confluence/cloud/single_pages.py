"""One page of Confluence Cloud."""

from functools import partial

from crawler.errors import RequestError
from crawler.model import BodyFormat, Kind, Node, PageDetails, Space
from crawler.sources.confluence import content
from crawler.sources.confluence.cloud import rows
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import Row, dig, flag, required_id, text
from crawler.sources.confluence.routes import route
from crawler.sources.confluence.transport import Transport
from crawler.sources.protocol import PageFinder


class CloudFinder(PageFinder):
    def __init__(self, transport: Transport, body_format: BodyFormat) -> None:
        self._transport = transport
        self._body_format = body_format

    async def details(self, page_id: str) -> PageDetails | None:
        query = {"body-format": rows.FORMAT_NAMES[self._body_format], "include-labels": "true"}
        for kind in content.BODY_KINDS:
            try:
                row = await self._transport.get("bodies", route(f"/api/v2/{kind}s/{page_id}", query))
            except RequestError as error:
                if error.status != 404:
                    raise
            else:
                return self._details(kind, row) if content.exists(row) else None
        return None

    def _details(self, kind: Kind, row: Row) -> PageDetails:
        body, labels = rows.body(row, self._body_format), dig(row, "labels", "results")
        is_whole = isinstance(labels, list) and flag(row, "labels", "meta", "hasMore") is False
        return PageDetails(
            rows.page(kind, "", row),
            # A body that looks blank may only be missing in this format.
            None if body is None or rows.EMPTY_ADF.fullmatch(body.text) else body,
            content.sorted_labels(map(content.label_name, labels)) if is_whole else None,
        )

    async def ancestor_ids(self, node: Node) -> list[str]:
        def read(row: Row) -> str | None:
            return required_id(row) if text(row, "type") in ("page", "") else None

        path = f"/api/v2/{node.kind}s/{node.id}/ancestors?limit=250"
        return await Pager(self._transport, "tree", path, read).first_batch(brief=True)

    async def titled(self, space: Space, kind: Kind, title: str) -> list[Node]:
        path = route(f"/api/v2/{kind}s", {"space-id": space.id, "title": title})
        found = await Pager(
            self._transport, "listing", path, partial(rows.page, kind, space.id)
        ).first_batch()
        return [node for node in found if content.has_title(node, space, title)]
