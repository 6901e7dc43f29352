"""Walking a page's comment threads, breadth first."""

from typing import NamedTuple

from msgspec.structs import replace

from crawler.errors import RequestError
from crawler.model import Body, BodyFormat, Comment, CommentGuide, Node
from crawler.sources.confluence.batches import worth_another_way
from crawler.sources.confluence.cloud import rows
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import Row, moment, number, text
from crawler.sources.confluence.transport import Transport
from crawler.tasks import together


class Place(NamedTuple):
    """Where comments are listed: on the page itself, or below one comment."""

    inline: bool
    parent_id: str | None = None


class CommentWalk:
    def __init__(self, transport: Transport, node: Node, body_format: BodyFormat) -> None:
        self._transport = transport
        self._node = node
        self._format = body_format

    async def run(self, guide: CommentGuide | None) -> list[Comment]:
        kinds = {False: guide is None or guide.footer, True: guide is None or guide.inline}
        level = [Place(inline) for inline, wanted in kinds.items() if wanted]
        found: dict[str, Comment] = {}
        while level:
            lists = await together(self._comments_at, level)
            new = {
                comment.id: comment for comments in lists for comment in comments if comment.id not in found
            }
            found.update(new)
            level = [
                Place(comment.inline, comment.id)
                for comment in new.values()
                if guide is None or comment.id in guide.answered
            ]
        return await self.with_first_authors(list(found.values()))

    async def with_first_authors(self, comments: list[Comment]) -> list[Comment]:
        edited = await together(self._with_first_author, [each for each in comments if each.version > 1])
        return list({comment.id: comment for comment in (*comments, *edited)}.values())

    async def _comments_at(self, place: Place) -> list[Comment]:
        try:
            comments = await self._list(place, self._format)
        except RequestError as error:
            if self._format == "storage" or error.status == 404 or not worth_another_way(error):
                raise
            return await self._list(place, "storage")
        if self._format == "storage" or all(comment.body.text for comment in comments):
            return comments
        # ADF is sent only "if available".
        stored = {comment.id: comment.body for comment in await self._list(place, "storage")}
        return [
            comment
            if comment.body.text
            else replace(comment, body=stored.get(comment.id, Body("", "storage")))
            for comment in comments
        ]

    async def _list(self, place: Place, body_format: BodyFormat) -> list[Comment]:
        def read(row: Row) -> Comment | None:
            if rows.belongs_to(self._node.id, row) and text(row, "parentCommentId") in (place.parent_id, ""):
                return rows.comment(row, body_format, parent_id=place.parent_id, inline=place.inline)
            return None

        name = collection(place.inline)
        if place.parent_id:
            kind, path = "replies", f"{name}/{place.parent_id}/children"
        else:
            kind, path = "comments", f"{self._node.kind}s/{self._node.id}/{name}"
        route = f"/api/v2/{path}?limit=100&body-format={rows.FORMAT_NAMES[body_format]}"
        if place.inline and not place.parent_id:
            # Which threads are listed by default is not documented.
            route += "&resolution-status=open,reopened,resolved,dangling"
        return await Pager(self._transport, kind, route, read).by_cursor()

    async def _with_first_author(self, comment: Comment) -> Comment:
        """A row names whoever edited the comment last; its versions say who wrote it, and when."""
        route = f"/api/v2/{collection(comment.inline)}/{comment.id}/versions?limit=250"
        try:
            versions = await Pager(self._transport, "versions", route, dict, key="number").by_cursor()
        except RequestError as error:
            return replace(comment, author_error=str(error))
        first = min(versions, key=lambda version: number(version, "number") or comment.version, default=None)
        return replace(
            comment,
            author_id=text(first, "authorId") or comment.author_id,
            created_at=moment(first, "createdAt") or comment.created_at,
        )


def collection(inline: bool) -> str:
    return "inline-comments" if inline else "footer-comments"
