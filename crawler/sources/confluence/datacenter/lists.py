"""Data Center's bulk lists. A space has one of comments, and its files come with the listing of its pages."""

from collections.abc import Iterable

from msgspec import Raw, msgpack

from crawler.errors import RequestError
from crawler.model import Attachment, Comment, CommentRow, Node, NodeRow, Space
from crawler.sources.confluence import content
from crawler.sources.confluence.datacenter import rows
from crawler.sources.confluence.replies import Row, dig, number, text
from crawler.sources.confluence.routes import route
from crawler.sources.confluence.survey.lists import BaseLists, Demand, Reading
from crawler.sources.confluence.survey.search import RESTRICTIONS, node_row, owner_id
from crawler.sources.confluence.transport import Transport
from crawler.tasks import compute, compute_over

LIMIT = 500
LISTING_EXPANSIONS = f"metadata.labels,children.attachment.version,{RESTRICTIONS}"
# If the listing leaves the files of more pages than this unknown, search is cheaper than asking them.
MOST_UNKNOWN = 0.02

FILES_BY_PAGE = msgpack.Decoder(dict[str, list[Attachment] | None])
LOOSE_COMMENT = msgpack.Decoder(tuple[str, content.LooseComment])


class DataCenterLists(BaseLists):
    requests_per_discussion = 1

    def __init__(self, transport: Transport, reader: rows.Reader) -> None:
        super().__init__(transport)
        self._reader = reader
        self._listed_nodes: dict[str, dict[str, NodeRow]] = {}
        self._listed_files: dict[str, dict[str, Raw]] = {}

    def note(self, node: Node, row: Row) -> None:
        """Take what a row of the listing says beyond the page itself."""
        if marks := node_row(row, node.space_id, cloud=False):
            self._listed_nodes.setdefault(node.space_id, {})[node.id] = marks
        if (files := _embedded_files(node, row)) is not None:
            self._listed_files.setdefault(node.space_id, {})[node.id] = Raw(msgpack.encode(files))

    def nodes(self, space: Space) -> dict[str, NodeRow]:
        return self._listed_nodes.pop(space.id, {})

    async def expect(self, demand: Demand) -> None:
        await super().expect(demand)
        listed = self._listed_files.pop(demand.space.id, {})
        files = await compute_over(
            len(demand.page_ids), lambda: {page_id: listed.get(page_id) for page_id in demand.page_ids}
        )
        if listed and sum(each is None for each in files.values()) <= 1 + MOST_UNKNOWN * len(files):
            self._spool.add(f"listing of {demand.space.id}", msgpack.encode(files))
            await self._spool.relieve_memory()

    async def files(self, space: Space) -> dict[str, list[Attachment] | None]:
        if saved := await self._spool.get(f"listing of {space.id}"):
            return await compute(FILES_BY_PAGE.decode, saved[-1])
        return await super().files(space)

    def _listed_with(self, space: Space) -> Iterable[str]:
        return [space.id]

    async def _read_files(self, space: Space, reading: Reading) -> None:
        raise RequestError("Data Center has none, and its list of pages lacks too many")

    async def _read_comments(self, space: Space, reading: Reading) -> None:
        def read(row: Row) -> None:
            if text(row, "type") not in ("comment", ""):
                raise RequestError("this server cannot list comments by space")
            if not (content.exists(row) and (page_id := owner_id(row)) and page_id in reading.space_of):
                return
            loose = content.loose_comment(row)
            if loose.version == 1 or dig(row, "history", "createdDate"):
                reading.keep_comment(page_id, self._reader.comment(row), loose)
            else:
                # The row names only who edited it last.
                reading.keep(page_id, (page_id, loose))
            if loose.ancestors:
                # Both kinds of thread are one type of content here.
                self._with_replies.update((False, True))

        expand = content.COMMENT_EXPANSIONS + (",body.storage,history" if self._text_pays(reading) else "")
        query = {"spaceKey": space.key, "type": "comment", "expand": f"container,{expand}"}
        path = route("/rest/api/content/scan", {**query, "limit": LIMIT})
        await reading.pager(path, read).by_cursor(brief=True)

    def _threads(self, saved: list[bytes]) -> dict[str, list[CommentRow]]:
        found: dict[str, list[content.LooseComment]] = {}
        for page_id, comment in map(LOOSE_COMMENT.decode, saved):
            found.setdefault(page_id, []).append(comment)
        return {page_id: content.threaded(comments) for page_id, comments in found.items()}

    async def _completed(self, node: Node, listed: list[tuple[Comment, CommentRow]]) -> list[Comment]:
        return [rows.in_thread(comment, place) for comment, place in listed]


def _embedded_files(node: Node, row: Row) -> list[Attachment] | None:
    """None if the list was left out or may have been cut short."""
    nested = dig(row, "children", "attachment")
    found = content.whole_list(nested) if number(nested, "limit") else None
    if found is None:
        return None
    files = [file for each in found if (file := rows.attachment(node.id, each))]
    return files if all(file.version for file in files) else None
