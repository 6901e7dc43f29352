"""Rows of the `rest/api` routes, which Cloud's search and all of Data Center share."""

from collections.abc import Iterable
from sys import intern
from typing import Any, NamedTuple, get_args

from crawler.model import CommentRow, Kind, Node, Space
from crawler.sources.confluence.replies import Row, dig, number, optional_id, required_id, text

KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
BODY_KINDS: tuple[Kind, ...] = ("page", "blogpost")
CONTAINER_KINDS = tuple(kind for kind in KINDS.values() if kind not in BODY_KINDS)
EXISTING = ("current", "archived")
COMMENT_EXPANSIONS = "version,ancestors,extensions.inlineProperties,extensions.resolution"


def status(row: Row) -> str:
    return intern(text(row, "status") or "current")


def exists(row: Row) -> bool:
    """A trashed item still answers by id."""
    return status(row) in EXISTING


def has_title(node: Node, space: Space, title: str) -> bool:
    """A site can ignore a filter without a word."""
    return node.space_id == space.id and node.title.casefold() == title.casefold()


def trashed_id(row: Row) -> str | None:
    return text(row, "id") if status(row) == "trashed" else None


def position(row: Row) -> int | None:
    """An unordered page has the position `none`, or -1."""
    value = number(row, "extensions", "position")
    if value is None:
        value = number(row, "position")
    return None if value == -1 else value


def parent(row: Row) -> tuple[str | None, Kind | None]:
    """A page's ancestors come root first."""
    ancestors = row.get("ancestors")
    if not ancestors or not isinstance(ancestors, list):
        return None, None
    return intern(required_id(ancestors[-1])), KINDS.get(text(ancestors[-1], "type"), "page")


def label_name(row: Any) -> str | None:
    """Personal labels, such as a favourite's, belong to whoever signed in and not to the page."""
    return None if text(row, "prefix") == "my" else text(row, "name") or None


def sorted_labels(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({name for name in names if name}))


def whole_list(nested: Any) -> list[Any] | None:
    """The rows of a list inside a row; None if it was left out or may have been cut short."""
    rows = nested if isinstance(nested, list) else dig(nested, "results")
    if not isinstance(rows, list) or text(nested, "_links", "next"):
        return None
    limit = number(nested, "limit")
    return None if (limit and len(rows) >= limit) or (number(nested, "size") or 0) > len(rows) else rows


def embedded_labels(row: Row) -> tuple[str, ...] | None:
    rows = whole_list(dig(row, "metadata", "labels"))
    return None if rows is None else sorted_labels(map(label_name, rows))


class LooseComment(NamedTuple):
    """What one row says of a comment, before its thread is known. None stands for what it left out."""

    id: str
    version: int | None
    ancestors: tuple[str, ...] | None
    inline: bool | None
    resolved: bool | None


def loose_comment(row: Row) -> LooseComment:
    location = text(row, "extensions", "location")
    resolution = text(row, "extensions", "resolution", "status") or (
        location if location == "resolved" else ""
    )
    marked = bool(dig(row, "extensions", "inlineProperties"))
    ancestors = None
    if isinstance(row.get("ancestors"), list):
        comments = (item for item in row["ancestors"] if text(item, "type") in ("comment", ""))
        ancestors = tuple(filter(None, (optional_id(item, "id") for item in comments)))
    return LooseComment(
        id=required_id(row),
        version=number(row, "version", "number"),
        ancestors=ancestors,
        inline=location != "footer" if location else marked or None,
        resolved=resolution == "resolved" if resolution else None,
    )


def threaded(comments: list[LooseComment]) -> list[CommentRow]:
    """One page's comments, in the same order, each with its parent and the kind of its thread."""
    by_id = {comment.id: comment for comment in comments}
    depths = {comment.id: len(comment.ancestors or ()) for comment in comments}
    rows = []
    for comment in comments:
        chain = comment.ancestors or ()
        # The order of ancestors is not documented. The parent is the one whose own chain is longest.
        parent_id = max(
            reversed(chain), key=lambda ancestor: depths.get(ancestor, len(chain) - 1.5), default=None
        )
        root = next((by_id[ancestor] for ancestor in chain if depths.get(ancestor) == 0), comment)
        resolved = False if chain else comment.resolved
        unknown = None in (comment.version, comment.ancestors, root.inline)
        orphan = any(ancestor not in by_id for ancestor in chain)
        rows.append(
            CommentRow(
                id=comment.id,
                version=comment.version or 0,
                parent_id=parent_id,
                inline=bool(root.inline),
                resolved=resolved,
                # Not every site can resolve a footer thread.
                partial=unknown or orphan or (bool(root.inline) and resolved is None),
            )
        )
    return rows
