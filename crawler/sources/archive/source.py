"""A run's questions, answered from the index.

A query takes microseconds, far less than a trip to a thread, so it runs on the loop. Long answers are read
in slices, with a turn for other tasks between them.
"""

import sqlite3
from abc import abstractmethod
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import IO

from anyio import to_thread
from anyio.lowlevel import checkpoint
from msgspec.structs import replace

from crawler.errors import RequestError, SettingsError
from crawler.model import (
    Attachment,
    Audience,
    Author,
    Body,
    Comment,
    CommentGuide,
    Fetched,
    Kind,
    ListedSpace,
    Node,
    Space,
    Version,
)
from crawler.sources.archive import rows
from crawler.sources.archive.container import (
    ANY_RATIO_FILE_BYTES,
    MAX_RATIO,
    READ_ERRORS,
    Container,
    inflates_too_far,
)
from crawler.sources.archive.descriptor import Descriptor
from crawler.sources.protocol import OnError, Receiver, Source, T, UntoldError, give_up, is_default_group
from crawler.tasks import batched

_SLICE = 250
_CHUNK_BYTES = 256 * 1024
_KEYS_SHOWN = 10
_DELETED_USERS = "deleted-users"
"""A class that no reader is in. It keeps a restriction in force whose users the export has lost."""
_UNNAMED = "anonymous-or-deleted-users"
"""Nor is any in this one: an export writes a deleted user's space permission just as an anonymous one."""
_NODES = "SELECT *, (SELECT kind FROM node p WHERE p.id = node.parent) AS parent_kind FROM node"
_STORED = "FROM file WHERE attachment = live.id AND file.version = ifnull(live.version, 1)"


async def chunks_of(file: IO[bytes], size: int) -> AsyncIterator[bytes]:
    read = partial(file.read, _CHUNK_BYTES)
    while chunk := await to_thread.run_sync(read) if size > _CHUNK_BYTES else read():
        yield chunk


class IndexedSource(Source):
    """The spaces and their trees, which every kind of copy has in the index."""

    name = "export"
    batch_size = 25
    is_copy = True
    whole_site = False

    def __init__(self, index: sqlite3.Connection, spaces: Sequence[ListedSpace]) -> None:
        self.requests: Counter[str] = Counter()
        self._index = index
        self._listed = {listed.space.id: listed for listed in spaces}
        self._spaces = {listed.space.id: listed.space for listed in spaces}

    @property
    def own_targets(self) -> list[str]:
        """What to export if the user names nothing."""
        return [space.key for space in self._spaces.values()]

    async def confirm_identity(self) -> None:
        """Nobody is signed in."""

    async def spaces(self) -> list[ListedSpace]:
        return list(self._listed.values())

    async def described(self, space: Space) -> ListedSpace:
        return self._listed[space.id]

    async def space(self, key: str) -> Space:
        spaces = self._spaces.values()
        if matches := [space for space in spaces if space.key.casefold() == key.casefold()]:
            return min(matches, key=lambda space: space.key != key)
        keys = [space.key for space in spaces]
        more = f" and {len(keys) - _KEYS_SHOWN:,} more" if len(keys) > _KEYS_SHOWN else ""
        raise SettingsError(
            f"The {self.name} has no space with the key {key!r}. "
            f"It holds {', '.join(keys[:_KEYS_SHOWN])}{more}."
        )

    async def space_by_id(self, space_id: str) -> Space:
        if space_id not in self._spaces:
            raise RequestError(f"The {self.name} has no space with the id {space_id}.", status=404)
        return self._spaces[space_id]

    async def listing(self, space: Space, *, blogposts: bool, archived: bool) -> list[Node]:
        nodes = [self._node_of(row) async for row in self._sliced(f"{_NODES} WHERE space = ?", space.id)]
        return [
            node
            for node in nodes
            if node.has_body
            and (blogposts or node.kind != "blogpost")
            and (archived or node.status == "current")
        ]

    async def unlisted(self, space: Space, *, blogposts: bool, archived: bool) -> list[Node]:
        query = f"{_NODES} WHERE space = ? AND (kind = 'blogpost' OR kind = 'page' AND status = 'archived')"
        nodes = [self._node_of(row) async for row in self._sliced(query, space.id)]
        return [node for node in nodes if (blogposts if node.kind == "blogpost" else archived)]

    async def nodes(self, ids: Collection[str], on_error: OnError = give_up) -> list[Node]:
        found = []
        for count, node_id in enumerate(dict.fromkeys(ids), 1):
            if (node := self._node(node_id)) and node.has_body:
                found.append(node)
            if count % _SLICE == 0:
                await checkpoint()
        return found

    async def lacks(self, pages: Mapping[str, str]) -> set[str]:
        lacking = set()
        for some in batched(list(pages), _SLICE):
            query = f"SELECT id FROM content WHERE id IN ({','.join('?' * len(some))})"
            lacking |= set(some) - {row["id"] for row in self._index.execute(query, some)}
            await checkpoint()
        return lacking

    async def container(self, node_id: str, kind: Kind) -> Node | None:
        node = self._node(node_id)
        return node if node and not node.has_body else None

    async def containers_below(self, root: Node) -> dict[str, Kind]:
        query = """
            WITH RECURSIVE below (id, kind) AS (
                SELECT id, kind FROM node WHERE parent = ?
                UNION SELECT node.id, node.kind FROM below JOIN node ON node.parent = below.id
            ) SELECT * FROM below
        """
        below = self._sliced(query, root.id)
        return {row["id"]: row["kind"] async for row in below if row["kind"] not in ("page", "blogpost")}

    async def user_names(self, ids: Collection[str]) -> dict[str, str]:
        return {user_id: author.name for user_id, author in (await self.authors(ids)).items()}

    @abstractmethod
    def _node_of(self, row: sqlite3.Row) -> Node: ...

    async def _sliced(self, query: str, *values: str) -> AsyncIterator[sqlite3.Row]:
        cursor = self._index.execute(query, values)
        while True:
            some = cursor.fetchmany(_SLICE)
            for row in some:
                yield row
            if len(some) < _SLICE:
                return
            await checkpoint()

    def _node(self, node_id: str) -> Node | None:
        row = self._index.execute(f"{_NODES} WHERE id = ?", (node_id,)).fetchone()
        return self._node_of(row) if row else None


class ArchiveSource(IndexedSource):
    """One of Confluence's own exports."""

    def __init__(self, index: sqlite3.Connection, files: Container, said: Descriptor) -> None:
        self.site = said.site
        """Only an HTML export may say where its site is. Whoever knows better may set it."""
        self.said = said
        self.knows_restrictions = not said.is_rendered
        self.cloud = said.cloud
        self.whole_site = said.export_type == "all"
        self._files = files
        self._people = rows.People(index)
        self._reader = rows.Reader(said, self._people)
        query = """
            SELECT *, (SELECT text FROM body WHERE content = description) AS about FROM space ORDER BY key
        """
        super().__init__(index, [self._reader.listed_space(row) for row in index.execute(query)])

    @property
    def aliases(self) -> tuple[str, ...]:
        return tuple(url for url in (self.said.site, *self.said.aliases) if url and url != self.site)

    async def bodies(self, nodes: Sequence[Node]) -> dict[str, Fetched | RequestError]:
        await checkpoint()
        return {node.id: self._fetched(node) for node in nodes}

    async def labels(self, node: Node) -> tuple[str, ...]:
        """Those of the namespace `my` are one person's own."""
        query = """
            SELECT DISTINCT name FROM labelling JOIN label ON label.id = labelling.label
            WHERE content = ? AND name IS NOT NULL AND namespace IS NOT 'my'
        """
        return tuple(sorted(name for (name,) in self._index.execute(query, (node.id,))))

    async def restriction(self, node: Node) -> Audience:
        query = """
            SELECT user, group_id, group_name, ? FROM permission
            WHERE restriction IN (SELECT id FROM restriction WHERE content = ? AND type = 'View')
        """
        return self._reader.audience(self._index.execute(query, (_DELETED_USERS, node.id)).fetchall())

    async def space_readers(self, space: Space) -> Audience:
        if not self._index.execute("SELECT 1 FROM space_permission WHERE space = ?", (space.id,)).fetchone():
            raise UntoldError("the export does not hold the space's permissions")
        query = """
            SELECT user, group_id, group_name, ifnull(everyone, ?) FROM space_permission
            WHERE space = ? AND type = 'VIEWSPACE' AND ifnull(active, 'true') IN ('true', 't')
        """
        return self._reader.audience(self._index.execute(query, (_UNNAMED, space.id)).fetchall())

    async def has_default_group(self, groups: Collection[str]) -> bool:
        query = "SELECT DISTINCT group_id, group_name FROM space_permission WHERE group_name IS NOT NULL"
        return any(
            (group_id in groups or name in groups) and is_default_group(name, self.site if self.cloud else "")
            for group_id, name in self._index.execute(query)
        )

    async def attachments(self, node: Node) -> list[Attachment]:
        query = f"SELECT *, (SELECT size {_STORED}) AS stored_size FROM live WHERE owner = ? AND kind = ?"
        found = self._sliced(query, node.id, "attachment")
        return [self._reader.attachment(row, self._properties(row["id"])) async for row in found]

    async def comments(self, node: Node, guide: CommentGuide | None = None) -> list[Comment]:
        query = """
            WITH RECURSIVE thread (id) AS (
                SELECT id FROM live WHERE owner = ? AND kind = 'comment'
                UNION SELECT live.id FROM thread JOIN live ON parent = thread.id AND kind = 'comment'
            ) SELECT content.* FROM thread CROSS JOIN content USING (id)
        """
        found = [
            (row, self._properties(row["id"]), self._body(row["id"]))
            async for row in self._sliced(query, node.id)
        ]
        return list(self._reader.comments(found))

    async def download(self, attachment: Attachment, receive: Receiver[T]) -> T:
        stored = self._index.execute(
            "SELECT name, size, packed_size FROM file WHERE attachment = ? AND version = ?",
            (attachment.id.removeprefix(rows.CLOUD_ATTACHMENT_PREFIX), attachment.version),
        ).fetchone()
        if stored is None:
            raise RequestError("the export lists the file, but does not hold it", status=404)
        name, size, packed_size = stored
        if inflates_too_far(size, packed_size, ANY_RATIO_FILE_BYTES):
            raise RequestError(f"it unpacks to more than the limit of {MAX_RATIO} times its size")
        async with aclosing(self._chunks(name, size)) as chunks:
            return await receive(chunks)

    async def versions(self, node: Node, since: Version | None = None) -> AsyncIterator[Version]:
        query = """
            SELECT * FROM content WHERE id = :id OR original = :id AND status IS NOT 'draft'
            ORDER BY version, original IS NOT NULL
        """
        last = None
        for row in self._index.execute(query, {"id": node.id}).fetchall():
            if (version := self._reader.version(row)).number != last:
                last = version.number
                yield version

    async def old_version(self, node: Node, version: Version) -> Version:
        query = """
            SELECT id FROM content WHERE (id = :id OR original = :id AND status IS NOT 'draft')
            AND ifnull(version, 1) = :number ORDER BY original IS NOT NULL
        """
        await checkpoint()
        row = self._index.execute(query, {"id": node.id, "number": version.number}).fetchone()
        if row is None or (row["id"] != node.id and not self._body_rows(row["id"])):
            raise RequestError("the export does not hold the text of that version", status=404)
        return replace(version, body=self._body(row["id"]))

    async def authors(self, ids: Collection[str]) -> dict[str, Author]:
        people = {user_id: self._people[user_id] for user_id in ids}
        return {user_id: Author(each.name, each.email) for user_id, each in people.items() if each.name}

    def _node_of(self, row: sqlite3.Row) -> Node:
        return self._reader.node(row)

    def _fetched(self, asked: Node) -> Fetched | RequestError:
        row = self._index.execute("SELECT version FROM node WHERE id = ?", (asked.id,)).fetchone()
        if (node := asked if row and row["version"] == asked.version else self._node(asked.id)) is None:
            return RequestError("the export does not hold the page")
        try:
            return Fetched(node, self._body(node.id))
        except RequestError as error:
            return error

    def _body_rows(self, content_id: str) -> list[sqlite3.Row]:
        query = """
            SELECT type, text FROM body WHERE content = :id UNION ALL
            SELECT 'ADF', adf.text FROM content LEFT JOIN adf ON adf.id = adf_body
            WHERE content.id = :id AND adf_body IS NOT NULL
        """
        return self._index.execute(query, {"id": content_id}).fetchall()

    def _body(self, content_id: str) -> Body:
        return rows.body(self._body_rows(content_id))

    def _properties(self, content_id: str) -> dict[str, str]:
        query = "SELECT name, value FROM property WHERE content = ? AND value IS NOT NULL"
        return dict(self._index.execute(query, (content_id,)).fetchall())

    async def _chunks(self, name: str, size: int) -> AsyncGenerator[bytes]:
        try:
            with self._files.open(name) as file:
                async for chunk in chunks_of(file, size):
                    yield chunk
        except READ_ERRORS as error:
            raise RequestError(f"the export's copy of it cannot be read ({error})") from None
