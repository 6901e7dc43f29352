"""Cloud's bulk lists. They cover the whole site, and take no filter."""

from collections.abc import Iterable

from msgspec import msgpack

from crawler.model import BodyFormat, Comment, CommentRow, Node, Space
from crawler.sources.confluence.cloud import rows
from crawler.sources.confluence.cloud.comments import CommentWalk, collection
from crawler.sources.confluence.content import exists
from crawler.sources.confluence.replies import Row, text
from crawler.sources.confluence.survey.lists import BaseLists, Reading
from crawler.sources.confluence.transport import Transport

# In this order no edit moves a row, and a reply follows the comment that it answers.
QUERY = "sort=created-date&limit=250"
COMMENT_ROW = msgpack.Decoder(tuple[str, CommentRow])


class CloudLists(BaseLists):
    requests_per_discussion = 3

    def __init__(self, transport: Transport, body_format: BodyFormat) -> None:
        super().__init__(transport)
        self._format = body_format

    def _listed_with(self, space: Space) -> Iterable[str]:
        return self._demands

    async def _read_files(self, space: Space, reading: Reading) -> None:
        def read(row: Row) -> None:
            page_id = rows.owner_id(row)
            if page_id in reading.space_of and (file := rows.attachment(page_id, row)):
                reading.keep(page_id, file)

        await reading.pager(f"/api/v2/attachments?{QUERY}", read).by_cursor(brief=True)

    async def _read_comments(self, space: Space, reading: Reading) -> None:
        with_text = self._text_pays(reading)
        query = f"{QUERY}&body-format={rows.FORMAT_NAMES[self._format]}" if with_text else QUERY
        for inline in (False, True):
            sorter = _CommentSorter(reading, self._format, inline=inline)
            await reading.pager(f"/api/v2/{collection(inline)}?{query}", sorter.read).by_cursor(brief=True)
            if sorter.saw_reply:
                self._with_replies.add(inline)

    def _threads(self, saved: list[bytes]) -> dict[str, list[CommentRow]]:
        found: dict[str, list[CommentRow]] = {}
        for page_id, row in map(COMMENT_ROW.decode, saved):
            found.setdefault(page_id, []).append(row)
        return found

    async def _completed(self, node: Node, listed: list[tuple[Comment, CommentRow]]) -> list[Comment]:
        walk = CommentWalk(self._transport, node, self._format)
        return await walk.with_first_authors([comment for comment, _ in listed])


class _CommentSorter:
    """Finds each comment's page. A reply may name only its parent, and may come before it."""

    def __init__(self, reading: Reading, body_format: BodyFormat, *, inline: bool) -> None:
        self.saw_reply = False
        self._reading = reading
        self._format = body_format
        self._inline = inline
        self._pages: dict[str, str] = {}
        """By comment id; empty for a page that is not wanted."""
        self._early: dict[str, list[tuple[Comment, CommentRow]]] = {}
        """Replies by the id of a parent that has not come yet."""

    def read(self, row: Row) -> None:
        page_id, parent_id = rows.owner_id(row), text(row, "parentCommentId")
        self.saw_reply |= bool(parent_id)
        if not exists(row):
            page_id = ""
        elif parent_id and not page_id:
            if parent_id not in self._pages:
                self._early.setdefault(parent_id, []).append(self._decoded(row))
                return
            page_id = self._pages[parent_id]
        if page_id in self._reading.space_of:
            self._reading.keep_comment(page_id, *self._decoded(row))
        else:
            page_id = ""
        placed = [text(row, "id")]
        for comment_id in placed:
            self._pages[comment_id] = page_id
            for reply, reply_row in self._early.pop(comment_id, ()):
                placed.append(reply.id)
                if page_id:
                    self._reading.keep_comment(page_id, reply, reply_row)

    def _decoded(self, row: Row) -> tuple[Comment, CommentRow]:
        parent_id = text(row, "parentCommentId") or None
        comment = rows.comment(row, self._format, parent_id=parent_id, inline=self._inline)
        resolved = comment.resolved if parent_id or "resolutionStatus" in row else None
        partial = not comment.version or (self._inline and resolved is None)
        return comment, CommentRow(
            comment.id, comment.version, parent_id, self._inline, resolved, partial, comment.author_id
        )
