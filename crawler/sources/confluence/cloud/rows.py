"""From the rows of Cloud's v2 API to the model."""

import re
from sys import intern

from crawler.model import Attachment, Body, BodyFormat, Comment, Kind, Node, Space
from crawler.sources.confluence.content import KINDS, exists, status
from crawler.sources.confluence.replies import Row, dig, moment, number, optional_id, required_id, text

EMPTY_ADF = re.compile(r"\s*(\{[^{}\[\]]*(\[\s*\][^{}\[\]]*)?\}\s*)?")
FORMAT_NAMES: dict[BodyFormat, str] = {"adf": "atlas_doc_format", "storage": "storage"}


def space(row: Row) -> Space:
    key, alias = text(row, "key"), text(row, "currentActiveAlias")
    return Space(
        id=required_id(row),
        key=key,
        name=text(row, "name") or key,
        alias="" if alias == key else alias,
        homepage_id=optional_id(row, "homepageId"),
    )


def page(kind: Kind, space_id: str, row: Row) -> Node:
    """`space_id` stands in if the row names none. Ids that many pages repeat are held once."""
    parent_id, parent_kind = _parent(row)
    return Node(
        id=required_id(row),
        kind=kind,
        title=text(row, "title"),
        space_id=intern(optional_id(row, "spaceId") or space_id),
        parent_id=parent_id and intern(parent_id),
        parent_kind=parent_kind,
        position=number(row, "position"),
        status=status(row),
        version=number(row, "version", "number") or 0,
        live=row.get("subtype") == "live",
        created_at=moment(row, "createdAt"),
        created_by=intern(text(row, "authorId")),
        modified_at=moment(row, "version", "createdAt"),
        modified_by=intern(text(row, "version", "authorId")),
        version_message=text(row, "version", "message"),
    )


def container(kind: Kind, row: Row) -> Node:
    """Only what search can say too, so that a folder is the same node whichever way it came."""
    place = (*_parent(row), number(row, "position"))
    return Node(required_id(row), kind, text(row, "title"), text(row, "spaceId"), *place, status(row))


def _parent(row: Row) -> tuple[str | None, Kind | None]:
    parent_id = optional_id(row, "parentId")
    return parent_id, KINDS.get(text(row, "parentType"), "page") if parent_id else None


def body(row: Row, body_format: BodyFormat) -> Body | None:
    value = dig(row, "body", FORMAT_NAMES[body_format], "value")
    return Body(value, body_format) if isinstance(value, str) else None


def owner_id(row: Row) -> str:
    """The page or blog post that a file or comment is on, if the row names one."""
    return text(row, "pageId") or text(row, "blogPostId")


def belongs_to(page_id: str, row: Row) -> bool:
    """Cloud can ignore a filter without a word, and answer with rows from the whole site."""
    return exists(row) and owner_id(row) in (page_id, "")


def attachment(page_id: str, row: Row) -> Attachment | None:
    if not belongs_to(page_id, row):
        return None
    attachment_id = required_id(row)
    archived = status(row) == "archived"
    return Attachment(
        id=attachment_id,
        page_id=page_id,
        name=text(row, "title"),
        media_type=text(row, "mediaType"),
        size=max(number(row, "fileSize") or 0, 0),
        version=number(row, "version", "number") or 0,
        file_id=text(row, "fileId"),
        link=f"{download_route(page_id, attachment_id)}?status=archived" if archived else "",
        modified_at=moment(row, "version", "createdAt"),
    )


def download_route(page_id: str, attachment_id: str) -> str:
    """The link that a row gives refuses API tokens."""
    return f"/rest/api/content/{page_id}/child/attachment/{attachment_id}/download"


def comment(row: Row, body_format: BodyFormat, *, parent_id: str | None, inline: bool) -> Comment:
    """With the author and time of the latest version, which is all that a row has."""
    starts_inline_thread = inline and parent_id is None
    properties = row.get("properties")
    quote = text(properties, "inlineOriginalSelection") or text(properties, "inline-original-selection")
    return Comment(
        id=required_id(row),
        parent_id=parent_id,
        version=number(row, "version", "number") or 0,
        author_id=text(row, "version", "authorId"),
        created_at=moment(row, "version", "createdAt"),
        body=body(row, body_format) or body(row, "storage") or Body("", "storage"),
        inline=inline,
        quote=quote if starts_inline_thread else "",
        resolved=parent_id is None and row.get("resolutionStatus") == "resolved",
        modified_at=moment(row, "version", "createdAt"),
    )
