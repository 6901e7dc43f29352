"""From the index's rows to the model."""

import hashlib
import mimetypes
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from sqlite3 import Row
from typing import NamedTuple

from crawler.errors import RequestError
from crawler.model import NO_NAMES, Attachment, Audience, Body, Comment, ListedSpace, Node, Space, Version
from crawler.sources.archive.descriptor import Descriptor
from crawler.sources.archive.index import HTML, STORAGE, WIKI_MARKUP, is_adf

CLOUD_ATTACHMENT_PREFIX = "att"
_LONG_AGO = "1970-01-01T00:00:00Z"


class Person(NamedTuple):
    id: str
    """As the site's API would give it."""
    name: str
    """Empty if the export has only an id."""
    email: str


class People:
    """An export refers to its users by key, by account id or by login."""

    def __init__(self, index: sqlite3.Connection) -> None:
        self._index = index
        self._known: dict[str, Person] = {"": Person("", "", "")}

    def __getitem__(self, reference: str | None) -> Person:
        reference = reference or ""
        if reference not in self._known:
            person = self._known[reference] = self._look_up(reference)
            self._known.setdefault(person.id, person)
        return self._known[reference]

    def _look_up(self, reference: str) -> Person:
        key, account, login, email = self._index.execute(
            "SELECT key, account, login, email FROM user WHERE key = :ref OR account = :ref OR login = :ref "
            "ORDER BY key = :ref DESC",
            {"ref": reference},
        ).fetchone() or (None, None, reference, None)
        login = login or ""
        name, profile_email = self._index.execute(
            "SELECT name, email FROM profile WHERE login = ?", (login,)
        ).fetchone() or (None, None)
        # Cloud has put the account id in place of most logins, and a deleted user's login is the key.
        name = (name or "").strip()
        shown = name or ("" if login in (key, account) else login)
        return Person(
            id=account or key or _id_for_login(login),
            name=name if " " in name else _without_domain(shown),
            email=email or profile_email or (login if "@" in login else ""),
        )


def _without_domain(login: str) -> str:
    return login.partition("@")[0].rpartition("\\")[2] or login


def _id_for_login(login: str) -> str:
    """Early versions have no keys. Ids are published with the pages, which an e-mail address must not be."""
    if "@" not in login:
        return login
    return f"{_without_domain(login)}-{hashlib.sha256(login.lower().encode()).hexdigest()[:8]}"


class Reader:
    def __init__(self, descriptor: Descriptor, people: People) -> None:
        self._utc = descriptor.utc
        self._exported_at = descriptor.utc(descriptor.written) or _LONG_AGO
        self._people = people
        self._cloud = descriptor.cloud
        self._is_rendered = descriptor.is_rendered

    def listed_space(self, row: Row) -> ListedSpace:
        name = row["name"] or row["key"]
        space = Space(row["id"], row["key"], name, homepage_id=row["home"], exported_at=self._exported_at)
        status = (row["status"] or "current").lower()
        return ListedSpace(space, row["type"] or "global", status, row["about"] or "")

    def node(self, row: Row) -> Node:
        in_tree = row["kind"] != "blogpost"
        parent_id = row["parent"] if in_tree else None
        return Node(
            id=row["id"],
            kind=row["kind"],
            title=row["title"] or "",
            space_id=row["space"],
            parent_id=parent_id,
            parent_kind=parent_id and (row["parent_kind"] or "page"),
            position=row["position"] if in_tree else None,
            status=row["status"] or "current",
            version=_version(row),
            live=self._is_rendered,
            created_at=self._utc(row["created"]),
            created_by=self._people[row["creator"]].id,
            modified_at=self._utc(row["modified"]),
            modified_by=self._people[row["modifier"]].id,
            version_message=row["message"] or "",
        )

    def version(self, row: Row) -> Version:
        return Version(
            number=_version(row),
            created_at=self._utc(row["modified"] or row["created"]),
            author_id=self._people[row["modifier"]].id,
            message=row["message"] or "",
            title=row["title"] or "",
        )

    def audience(self, grants: Sequence[Row]) -> Audience:
        """Each grant names a user, else a group by its id or only by its name, else a class of people."""
        users, groups, classes = set(), set(), set()
        for user, group_id, group_name, people in grants:
            if user:
                users.add(self._people[user].id)
            elif group_id or group_name:
                groups.add(group_id if self._cloud and group_id else group_name or group_id)
            elif people:
                classes.add(people)
        return Audience(frozenset(users), frozenset(groups), frozenset(classes)) or NO_NAMES

    def attachment(self, row: Row, properties: dict[str, str]) -> Attachment:
        name = row["title"] or ""
        listed_size = str(row["size"] or properties.get("FILESIZE"))
        stored_size = row["stored_size"]
        return Attachment(
            id=CLOUD_ATTACHMENT_PREFIX + row["id"] if self._cloud else row["id"],
            page_id=row["owner"],
            name=name,
            media_type=row["media_type"]
            or properties.get("MEDIA_TYPE")
            or mimetypes.guess_type(name)[0]
            or "application/octet-stream",
            size=stored_size if stored_size is not None else _size(listed_size),
            version=_version(row),
            file_id=properties.get("FILESTORE_ID", ""),
        )

    def comments(self, found: Sequence[tuple[Row, dict[str, str], Body]]) -> Iterator[Comment]:
        """One page's comments, each with its properties and its body. Only a thread's first has its kind."""
        parents = {row["id"]: row["parent"] for row, _, _ in found}
        inline = {row["id"] for row, properties, _ in found if _is_inline(properties)}
        replies = defaultdict(list)
        for comment_id, parent_id in parents.items():
            replies[parent_id].append(comment_id)
        # Ids are handed out in blocks, so a reply's can be lower than its parent's.
        unvisited = list(inline)
        while unvisited:
            answers = replies.pop(unvisited.pop(), [])
            inline.update(answers)
            unvisited += answers
        for row, properties, body in sorted(found, key=lambda each: (len(each[0]["id"]), each[0]["id"])):
            parent_id = row["parent"] if row["parent"] in parents else None
            starts_inline_thread = row["id"] in inline and parent_id is None
            yield Comment(
                id=row["id"],
                parent_id=parent_id,
                version=_version(row),
                author_id=self._people[row["creator"]].id,
                created_at=self._utc(row["created"]),
                body=body,
                inline=row["id"] in inline,
                quote=properties.get("inline-original-selection", "") if starts_inline_thread else "",
                resolved=parent_id is None and properties.get("status") == "resolved",
            )


def body(rows: Sequence[Row]) -> Body:
    """The best of a page's bodies. One in a form that is not known fails it, rather than leave it empty."""
    texts = {row["type"] or WIKI_MARKUP: row["text"] or "" for row in reversed(rows)}
    if HTML in texts:
        return Body(texts[HTML], "html")
    storage, markup = texts.pop(STORAGE, None), texts.pop(WIKI_MARKUP, None)
    if storage:
        return Body(storage, "storage")
    if adf := next(filter(is_adf, texts.values()), None):
        return Body(adf, "adf")
    if storage is None and markup is None and texts:
        raise RequestError(f"the export has its body only in a form that is not known (type {min(texts)})")
    return Body(_wrapped(markup) if markup and markup.strip() else "", "storage")


def _wrapped(markup: str) -> str:
    """As Confluence wraps wiki markup in a page that it could not convert."""
    data = markup.replace("]]>", "]]]]><![CDATA[>")
    return (
        '<ac:structured-macro ac:name="unmigrated-wiki-markup">'
        f"<ac:plain-text-body><![CDATA[{data}]]></ac:plain-text-body></ac:structured-macro>"
    )


def _version(row: Row) -> int:
    """0 where the export has no versions."""
    return 1 if row["version"] is None else int(row["version"])


def _is_inline(properties: dict[str, str]) -> bool:
    return properties.get("inline-comment") == "true" or "inline-original-selection" in properties


def _size(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 19 else 0
