"""From Data Center's rows to the model."""

from sys import intern
from typing import Any

from msgspec.structs import replace

from crawler.model import Attachment, Body, Comment, CommentRow, Node, Space
from crawler.sources.confluence import content
from crawler.sources.confluence.replies import Row, dig, moment, number, optional_id, required_id, text

PAGE_EXPANSIONS = "version,history,ancestors,space"


class Reader:
    """Remembers the names that rows embed, so that few users have to be asked for."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        """By user key and by user name, as a mention may give either."""
        self.space_keys: dict[str, str] = {}
        """By id."""

    def user(self, person: Any) -> str:
        key, login = text(person, "userKey"), text(person, "username")
        if name := text(person, "displayName"):
            for user_id in filter(None, (key, login)):
                self.names[user_id] = name
        return intern(key or login)

    def page(self, row: Row, space_id: str = "") -> Node | None:
        """None for what is not a page or blog post, or no longer one. `space_id` stands in for the row's."""
        kind = content.KINDS.get(text(row, "type") or "page")
        if kind not in content.BODY_KINDS or not content.exists(row):
            return None
        space_id = intern(optional_id(row, "space", "id") or space_id)
        if key := text(row, "space", "key"):
            self.space_keys[space_id] = key
        parent_id, parent_kind = content.parent(row)
        return Node(
            id=required_id(row),
            kind=kind,
            title=text(row, "title"),
            space_id=space_id,
            parent_id=parent_id,
            parent_kind=parent_kind,
            position=content.position(row),
            status=content.status(row),
            version=number(row, "version", "number") or 0,
            created_at=moment(row, "history", "createdDate"),
            created_by=self.user(dig(row, "history", "createdBy")),
            modified_at=moment(row, "version", "when"),
            modified_by=self.user(dig(row, "version", "by")),
            version_message=text(row, "version", "message"),
        )

    def at_version(self, listed: Node, row: Row) -> Node:
        """The listed page, with the version that a later row has."""
        version = number(row, "version", "number") or 0
        if version == listed.version:
            return listed
        return replace(
            listed,
            title=text(row, "title"),
            version=version,
            modified_at=moment(row, "version", "when"),
            modified_by=self.user(dig(row, "version", "by")),
            version_message=text(row, "version", "message"),
        )

    def comment(self, row: Row) -> Comment:
        """As if it stood alone: `in_thread` adds what takes the page's other comments to know."""
        return Comment(
            id=required_id(row),
            parent_id=None,
            version=number(row, "version", "number") or 0,
            author_id=self.user(dig(row, "history", "createdBy") or dig(row, "version", "by")),
            created_at=moment(row, "history", "createdDate") or moment(row, "version", "when"),
            body=body(row) or Body("", "storage"),
            quote=text(row, "extensions", "inlineProperties", "originalSelection"),
            modified_at=moment(row, "version", "when"),
        )


def without_far_ancestors(row: Row) -> Row:
    """Only the parent is needed, and in a deep tree the rest outweigh the row."""
    if isinstance(ancestors := row.get("ancestors"), list):
        del ancestors[:-1]
    return row


def in_thread(comment: Comment, place: CommentRow) -> Comment:
    return replace(
        comment,
        parent_id=place.parent_id,
        inline=place.inline,
        resolved=bool(place.resolved),
        quote="" if place.parent_id else comment.quote,
    )


def space(row: Row) -> Space:
    key = text(row, "key")
    return Space(
        required_id(row), key, text(row, "name") or key, homepage_id=optional_id(row, "homepage", "id")
    )


def body(row: Row) -> Body | None:
    value = dig(row, "body", "storage", "value")
    return Body(value, "storage") if isinstance(value, str) else None


def attachment(page_id: str, row: Row) -> Attachment | None:
    if not content.exists(row) or text(row, "container", "id") not in (page_id, ""):
        return None
    return Attachment(
        id=required_id(row),
        page_id=page_id,
        name=text(row, "title"),
        media_type=text(row, "extensions", "mediaType") or text(row, "metadata", "mediaType"),
        size=max(number(row, "extensions", "fileSize") or 0, 0),
        version=number(row, "version", "number") or 0,
        file_id=text(row, "extensions", "fileId"),
        link=text(row, "_links", "download"),
        modified_at=moment(row, "version", "when"),
    )
