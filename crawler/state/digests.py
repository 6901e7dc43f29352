"""Short fingerprints, by which a run tells whether something is as the last run left it.

They are part of the stored format: a change to what goes into one makes every export fetch its pages again.
"""

import hashlib
from collections.abc import Collection

import msgspec

from crawler.model import Attachment, AttachmentRow, Comment, CommentRow, Fetched, Node, Space
from crawler.names import fold
from crawler.state.records import FileRecord


def digest(value: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(value), digest_size=8).hexdigest()


_NO_COMMENTS = digest([])


def body_digest(fetched: Fetched) -> str:
    """Empty unless the page is a live doc; any other page's version tells all."""
    return digest(fetched.body.text) if fetched.node.live else ""


def comments_digest(comments: Collection[Comment | CommentRow]) -> str:
    """The resolved footer threads are a part of their own, as search may not say which they are."""
    if not comments:
        return _NO_COMMENTS
    threads = [
        (c.id, _comment_version(c), c.parent_id or "", c.inline, c.inline and bool(c.resolved))
        for c in comments
    ]
    resolved = sorted(c.id for c in comments if c.resolved and not c.inline)
    return digest(sorted(threads)) + (f"+{digest(resolved)}" if resolved else "")


def _comment_version(comment: Comment | CommentRow) -> int | str:
    """An HTML export has no versions, so there the text stands for one."""
    return (
        digest(comment.body.text) if isinstance(comment, Comment) and not comment.version else comment.version
    )


def version_tag(item_id: str, version: int) -> str:
    return f"{item_id}.{version}"


def comments_match(rows: Collection[Comment | CommentRow], known_digest: str) -> bool:
    """Whether a list shows just the comments of that digest. A resolution that it omits proves nothing."""
    if "+" in known_digest and all(row.resolved is None for row in rows if not (row.inline or row.parent_id)):
        known_digest = known_digest.partition("+")[0]
    return comments_digest(rows) == known_digest


def title_key(space_key: str, title: str, *, blogpost: bool) -> str:
    """A digest, so that nothing stored holds the title of a page that is left out."""
    return digest((fold(space_key), fold(title.strip()), blogpost))


def title_keys(space: Space, node: Node) -> tuple[str, ...]:
    if node.omission:
        return node.omission.title_keys
    keys = filter(None, (space.key, space.alias))
    return tuple(dict.fromkeys(title_key(key, node.title, blogpost=node.kind == "blogpost") for key in keys))


def same_files(listed: Collection[Attachment | AttachmentRow], recorded: Collection[FileRecord]) -> bool:
    """Whether a list shows just the recorded files. A size or `file_id` that it leaves out proves nothing."""
    if not (listed and recorded):
        return not (listed or recorded)
    by_id = {file.id: file for file in recorded}
    return by_id.keys() == {row.id for row in listed} and all(is_recorded(r, by_id[r.id]) for r in listed)


def is_recorded(row: Attachment | AttachmentRow, file: FileRecord) -> bool:
    return (
        (row.name, row.version) == (file.name, file.version)
        and file.has_size(row.size)
        and row.file_id in ("", file.file_id)
    )
