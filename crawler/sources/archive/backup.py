"""A folder that keeps its sources, as a source.

Its manifests go into the index, and answer for the tree. A page's own file is read only when it is asked for,
and is believed only if it has the hash that the manifest names.
"""

import hashlib
import sqlite3
from collections.abc import AsyncGenerator, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, aclosing, closing
from pathlib import Path
from typing import IO

import msgspec
from anyio import from_thread, to_thread
from msgspec import Struct
from msgspec.structs import replace

from crawler.errors import FolderError, RequestError, SettingsError
from crawler.model import (
    NO_NAMES,
    Attachment,
    Audience,
    Author,
    Body,
    Comment,
    CommentGuide,
    Fetched,
    ListedSpace,
    Node,
    Omission,
    Space,
    Version,
)
from crawler.sources.archive.index import FINISH, create_index, explained_index
from crawler.sources.archive.source import IndexedSource, chunks_of
from crawler.sources.protocol import Receiver, SomeFilesError, T, UntoldError
from crawler.state.kept import (
    BackupPart,
    KeptComment,
    KeptPage,
    KeptSpace,
    decode_page,
    page_path,
    space_path,
)
from crawler.state.records import FileRecord, space_target

_TABLES = """
    CREATE TABLE kept (id PRIMARY KEY, entry, comments);
    CREATE TABLE person (id PRIMARY KEY, name, as_of);
    CREATE TABLE macro (page, id, markup, html, PRIMARY KEY (page, id, markup));
"""
# A name is kept with each page as it was then, so the latest counts.
_ADD_PERSON = """
    INSERT INTO person VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET name = excluded.name, as_of = excluded.as_of WHERE excluded.as_of > as_of
"""


class _Entry(Struct, array_like=True):
    """What a manifest says of a node."""

    node: Node
    restriction: Audience | None
    labels: tuple[str, ...] = ()
    files: tuple[FileRecord, ...] = ()
    source: str = ""
    unread: tuple[str, ...] = ()
    written_at: str = ""


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(_Entry).decode


class BackupSource(IndexedSource):
    name = "backup"

    def __init__(self, root: Path, whole_site: bool, parts: Iterable[BackupPart], stack: ExitStack) -> None:
        """Blocking."""
        self.site, self.whole_site = "", whole_site
        self._kept: dict[str, KeptSpace] = {}
        self._parts: dict[str, BackupPart] = {}
        self._targets: set[str] = set()
        self._has_sources = False
        with explained_index(root):
            self._index = stack.enter_context(closing(create_index()))
            self._index.executescript(_TABLES)
            for part in parts:
                self._add(part)
            self._index.executescript(FINISH)
        if not self._has_sources:
            raise SettingsError(
                f"{root} holds Markdown but no sources, so nothing can be made from it. Export to it again "
                "with CRAWLER_KEEP_SOURCES=true, from the site or from one of Confluence's own exports."
            )
        kept = sorted(self._kept.values(), key=lambda each: each.space.key)
        self.cloud = any(each.cloud for each in kept)
        self.knows_restrictions = all(each.knows_restrictions for each in kept)
        super().__init__(self._index, [ListedSpace(k.space, k.type, k.status, k.description) for k in kept])

    @property
    def aliases(self) -> tuple[str, ...]:
        return tuple(sorted({url for each in self._kept.values() for url in each.aliases}))

    @property
    def own_targets(self) -> list[str]:
        return sorted(self._targets)

    async def lacks(self, pages: Mapping[str, str]) -> set[str]:
        """Of a space that it has listed, it names even the pages that it left out."""
        unsure = {key: s for key, s in pages.items() if not (s in self._kept and self._kept[s].is_listed)}
        return await super().lacks(unsure)

    async def bodies(self, nodes: Sequence[Node]) -> dict[str, Fetched | RequestError]:
        answers: dict[str, Fetched | RequestError] = {}
        for key, page in (await self._read([node.id for node in nodes])).items():
            if isinstance(page, RequestError):
                answers[key] = page
                continue
            entry = self._entry(key)
            stale = "The backup's last run could not read it, so it may be out of date."
            warning = stale if "page" in entry.unread else page.warning
            node = replace(entry.node, version_message=page.version_message)
            answers[key] = Fetched(node, Body(page.text, page.format), warning=warning)
        return answers

    async def labels(self, node: Node) -> tuple[str, ...]:
        if "labels" in (entry := self._entry(node.id)).unread:
            raise RequestError("they are missing from the backup")
        return entry.labels

    async def restriction(self, node: Node) -> Audience:
        if (audience := self._entry(node.id).restriction) is None:
            path = self._parts[node.space_id].directory + space_path(node.space_id)
            raise RequestError(f"{path} in the backup does not say, or is damaged")
        return audience or NO_NAMES

    async def space_readers(self, space: Space) -> Audience:
        if (viewers := self._kept[space.id].viewers) is None:
            raise UntoldError("the backup does not hold the space's permissions")
        return viewers

    async def has_default_group(self, groups: Collection[str]) -> bool:
        spaces = self._kept.values()
        return any(s.has_default_group and s.viewers and s.viewers.groups == set(groups) for s in spaces)

    async def attachments(self, node: Node) -> list[Attachment]:
        entry = self._entry(node.id)
        files = [
            Attachment(f.id, node.id, f.name, f.media_type, f.listed_size or f.size, f.version, f.file_id)
            for f in entry.files
        ]
        if "files" in entry.unread:
            raise SomeFilesError(RequestError("the list is missing from the backup"), files)
        return files

    async def comments(self, node: Node, guide: CommentGuide | None = None) -> list[Comment]:
        query = "SELECT comments FROM kept WHERE id = ? AND comments IS NOT NULL"
        if row := self._index.execute(query, (node.id,)).fetchone():
            comments = msgspec.msgpack.decode(row[0], type=list[KeptComment] | None)
        elif isinstance(page := (await self._read([node.id]))[node.id], RequestError):
            raise page
        else:
            comments = page.comments
        if comments is None:
            raise RequestError("they are missing from the backup")
        return list(map(_comment, comments))

    async def authors(self, ids: Collection[str]) -> dict[str, Author]:
        rows = (self._index.execute("SELECT * FROM person WHERE id = ?", (key,)).fetchone() for key in ids)
        return {row["id"]: Author(row["name"]) for row in rows if row}

    async def old_version(self, node: Node, version: Version) -> Version:
        """It has only the current one."""
        if isinstance(fetched := (await self.bodies([node]))[node.id], RequestError):
            raise fetched
        return replace(version, message=fetched.node.version_message, body=fetched.body)

    async def render_macro(self, node: Node, macro_id: str, storage: str = "") -> str:
        """The id will do, should another release spell the macro's markup otherwise."""
        query = """
            SELECT html FROM macro WHERE page = :page AND id = :id AND (markup = :markup OR id != '')
            ORDER BY markup = :markup DESC
        """
        row = self._index.execute(query, {"page": node.id, "id": macro_id, "markup": storage}).fetchone()
        if row is None:
            raise RequestError("the backup did not have the site render it", status=404)
        return str(row["html"])

    async def download(self, attachment: Attachment, receive: Receiver[T]) -> T:
        entry = self._entry(attachment.page_id)
        file = next((each for each in entry.files if each.id == attachment.id and each.path), None)
        if file is None:
            raise RequestError("it is missing from the backup", status=404)
        async with aclosing(_chunks(self._parts[entry.node.space_id], file)) as chunks:
            return await receive(chunks)

    def _node_of(self, row: sqlite3.Row) -> Node:
        node = self._entry(row["id"]).node
        return replace(node, parent_kind=node.parent_id and (row["parent_kind"] or "page"))

    def _entry(self, node_id: str) -> _Entry:
        if row := self._index.execute("SELECT entry FROM kept WHERE id = ?", (node_id,)).fetchone():
            return _decode(row[0])
        raise RequestError("it is missing from the backup", status=404)

    def _add(self, part: BackupPart) -> None:
        self.site = part.site
        for space_id, space in part.spaces.items():
            self._kept[space_id] = replace(space, restrictions={}, others={})
            self._parts[space_id] = part._replace(spaces={}, pages={}, containers={})
        for page in part.pages.values():
            self._has_sources |= bool(page.source)
            roots = [key.removeprefix("page:") for key in page.targets if key.startswith("page:")]
            if page.space_id in part.spaces:
                is_subtree = roots and space_target(page.space_id) not in page.targets
                self._targets.update(roots if is_subtree else [part.spaces[page.space_id].space.key])
            names = (
                (page.created_by_id, page.created_by_name),
                (page.last_modified_by_id, page.last_modified_by_name),
            )
            self._add_people(dict(names), page.crawled_at)
        for entry in _entries(part):
            from_thread.check_cancelled()
            node = entry.node
            # A page that has moved can be in two spaces for a while.
            rival = self._index.execute("SELECT entry FROM kept WHERE id = ?", (node.id,)).fetchone()
            if rival and _rank(_decode(rival[0])) > _rank(entry):
                continue
            self._index.execute("REPLACE INTO kept VALUES (?, ?, NULL)", (node.id, _encode(entry)))
            self._index.execute(
                "REPLACE INTO content (id, kind, status, space, parent) VALUES (?, ?, ?, ?, ?)",
                (node.id, node.kind, node.status, node.space_id, node.parent_id),
            )

    def _add_people(self, names: Mapping[str, str], as_of: str) -> None:
        self._index.executemany(_ADD_PERSON, [(key, name, as_of) for key, name in names.items() if name])

    async def _read(self, ids: Sequence[str]) -> dict[str, KeptPage | RequestError]:
        """What else their files hold goes into the index, for the questions that follow."""
        pages: dict[str, KeptPage | RequestError] = {}
        entries = {}
        for key in ids:
            try:
                entries[key] = self._entry(key)
            except RequestError as error:
                pages[key] = error
        pages |= await to_thread.run_sync(
            lambda: {key: _read_page(self._parts[e.node.space_id], e) for key, e in entries.items()}
        )
        for key, page in pages.items():
            if isinstance(page, KeptPage):
                self._add_people(page.people, entries[key].written_at)
                self._index.execute(
                    "UPDATE kept SET comments = ? WHERE id = ?", (_encode(page.comments), key)
                )
                for macro in page.macros:
                    self._index.execute(
                        "REPLACE INTO macro VALUES (?, ?, ?, ?)", msgspec.structs.astuple(macro)
                    )
        return pages


def _entries(part: BackupPart) -> Iterator[_Entry]:
    restrictions = {key: named for each in part.spaces.values() for key, named in each.restrictions.items()}
    for space_id, space in part.spaces.items():
        for key, other in space.others.items():
            node = Node(key, other.type, other.title, space_id, other.parent_id, status=other.status)
            node = replace(node, omission=Omission(other.left_out_by, other.title_keys))
            yield _Entry(node, restrictions.get(key, NO_NAMES), other.labels)
    for key, container in part.containers.items():
        yield _Entry(container.node(), restrictions.get(key, NO_NAMES))
    for key, page in part.pages.items():
        if page.space_id in part.spaces:
            unread = (*page.sync.pending, *["page"] * (key in part.failed_ids))
            facts = (page.labels, page.files, page.source, unread, page.crawled_at)
            yield _Entry(page.node(), restrictions.get(key, NO_NAMES), *facts)


def _rank(entry: _Entry) -> tuple[bool, bool, str]:
    """In the space that a page has left, its restriction is not known."""
    return entry.restriction is not None, bool(entry.source), entry.written_at


def _comment(kept: KeptComment) -> Comment:
    return Comment(
        id=kept.id,
        parent_id=kept.parent_id,
        version=kept.version,
        author_id=kept.author_id,
        created_at=kept.created_at,
        body=Body(kept.text, kept.format),
        inline=kept.inline,
        quote=kept.quote,
        resolved=kept.resolved,
        author_error=kept.author_error,
        modified_at=kept.modified_at,
    )


def _read_page(part: BackupPart, entry: _Entry) -> KeptPage | RequestError:
    """Blocking."""
    if not entry.source:
        return RequestError("its source is missing from the backup, which was made without keeping it")
    path = page_path(entry.node.id)
    try:
        with _open(part, path) as file:
            content = file.read()
        if hashlib.sha256(content).hexdigest() != entry.source:
            raise ValueError("it was edited or is damaged")
        return decode_page(content)
    except (OSError, FolderError, ValueError) as error:
        return _unreadable(part, path, error)


async def _chunks(part: BackupPart, record: FileRecord) -> AsyncGenerator[bytes]:
    digest = hashlib.sha256()
    try:
        with _open(part, record.path) as file:
            async for chunk in chunks_of(file, record.size):
                digest.update(chunk)
                yield chunk
        if record.sha256 not in ("", digest.hexdigest()):
            raise ValueError("it was edited or is damaged")
    except (OSError, FolderError, ValueError) as error:
        raise _unreadable(part, record.path, error) from None


def _open(part: BackupPart, path: str) -> IO[bytes]:
    return open(part.locate(path), "rb")


def _unreadable(part: BackupPart, path: str, error: Exception) -> RequestError:
    cause = (error.strerror if isinstance(error, OSError) else None) or error
    return RequestError(f"{part.directory}{path} in the backup cannot be used: {cause}. Restore that file.")
