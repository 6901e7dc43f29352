"""What the pages of one space may learn of a whole site's other spaces: enough for a link, and no text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from crawler.model import Kind, Node, Space, Value
from crawler.names import fold
from crawler.state.digests import title_keys
from crawler.state.records import FileRecord, WithheldRecord


class FarPage(NamedTuple):
    node: Node
    space: Space
    path: str
    labels: tuple[str, ...]


class IndexedPage(Value, frozen=True, array_like=True):
    space_id: str
    kind: Kind
    title: str
    path: str
    """In its space's directory; empty if it has no file."""
    status: str
    created_at: str
    modified_at: str
    labels: tuple[str, ...]
    parent_id: str | None
    files: tuple[tuple[str, str, str, int, str, str], ...]
    """Id, name, media type, size, media id and path."""


def indexed(node: Node, path: str, labels: tuple[str, ...], files: Sequence[FileRecord]) -> IndexedPage:
    state = (node.status, node.created_at, node.modified_at, labels, node.parent_id)
    rows = tuple((f.id, f.name, f.media_type, f.size, f.file_id, f.path) for f in files)
    return IndexedPage(node.space_id, node.kind, node.title, path, *state, rows)


class SiteIndex:
    """Every page of the site, each packed into a few hundred bytes."""

    def __init__(self) -> None:
        self.outdated: set[str] = set()
        """The spaces that were told something of a page that has turned out otherwise."""
        self.spaces: dict[str, Space] = {}
        self.directories: dict[str, str] = {}
        self.by_key: dict[str, Space] = {}
        self.by_title: dict[int, str] = {}
        """The ids, with spaces between them, by the hash of a title key: half the size of its text."""
        self.by_label: dict[str, list[str]] = defaultdict(list)
        self.withheld: set[str] = set()
        self.withheld_by_title: dict[str, str] = {}
        self._pages: dict[str, bytes] = {}
        self._decode = msgspec.msgpack.Decoder(IndexedPage).decode
        self._askers: dict[str, dict[tuple[str, bool], set[str]]] = {}
        """For each space that is still to be built: who has asked about a page, or about its files."""

    def add(
        self,
        space: Space,
        directory: str,
        pages: Iterable[tuple[Node, IndexedPage]],
        withheld: Mapping[str, WithheldRecord],
        *,
        is_due: bool,
    ) -> None:
        """Add the due spaces first: a page that has moved may still be in its old space's records."""
        self.spaces[space.id], self.directories[space.id] = space, directory
        for key in filter(None, (space.key, space.alias)):
            self.by_key.setdefault(fold(key), space)
        if is_due:
            self._askers[space.id] = {}
        for node, page in pages:
            if node.id in self._pages:
                continue
            self._pages[node.id] = _packed(page)
            for title in map(hash, title_keys(space, node)):
                known = self.by_title.get(title)
                self.by_title[title] = f"{known} {node.id}" if known else node.id
            for label in page.labels:
                self.by_label[label.casefold()].append(node.id)
        self.withheld.update(withheld)
        self.withheld_by_title.update((t, key) for key, page in withheld.items() for t in page.title_keys)

    def update(self, space_id: str, pages: Iterable[tuple[Node, IndexedPage]]) -> None:
        """With how the pages of a space have turned out."""
        askers = self._askers.pop(space_id, {})
        for node, new in pages:
            packed = _packed(new)
            if self._pages.get(node.id, packed) == packed:
                continue
            old = self._decode(self._pages[node.id])
            if old.space_id != space_id:
                continue
            self._pages[node.id] = packed
            self.outdated.update(askers.get((node.id, True), ()))
            if (old.path, old.modified_at) != (new.path, new.modified_at):
                self.outdated.update(askers.get((node.id, False), ()))

    def read(self, page_id: str, asker: str, *, for_files: bool = False) -> IndexedPage | None:
        """A page of another space than `asker`, if it has a file."""
        packed = self._pages.get(page_id)
        page = self._decode(packed) if packed else None
        if page is None or page.space_id == asker:
            return None
        if (askers := self._askers.get(page.space_id)) is not None:
            askers.setdefault((page_id, for_files), set()).add(asker)
        return page if page.path else None


class OtherSpaces:
    """The index as one space sees it. Its paths lead from that space's directory."""

    def __init__(self, index: SiteIndex, own_id: str) -> None:
        self._index = index
        self._own_id = own_id

    def page(self, page_id: str) -> FarPage | None:
        if (page := self._index.read(page_id, self._own_id)) is None:
            return None
        node = Node(
            page_id,
            page.kind,
            page.title,
            page.space_id,
            page.parent_id,
            status=page.status,
            created_at=page.created_at,
            modified_at=page.modified_at,
        )
        return FarPage(node, self._index.spaces[page.space_id], self._from_here(page, page.path), page.labels)

    def titled(self, title_key: str) -> list[str]:
        return sorted(self._index.by_title.get(hash(title_key), "").split())

    def labelled(self, label: str) -> Sequence[str]:
        return self._index.by_label.get(label, ())

    def space(self, key: str) -> Space | None:
        return self._index.by_key.get(fold(key))

    def lineage(self, page_id: str) -> Iterator[str]:
        """As far up as pages go: a folder's own place is not in the index."""
        seen = {page_id}
        while (page := self.page(page_id)) and page.node.parent_id and page.node.parent_id not in seen:
            seen.add(page_id := page.node.parent_id)
            yield page_id

    def files(self, page_id: str) -> tuple[FileRecord, ...] | None:
        page = self._index.read(page_id, self._own_id, for_files=True)
        if page is None:
            return None
        return tuple(
            FileRecord(key, name, media_type, size, 0, file_id, path and self._from_here(page, path))
            for key, name, media_type, size, file_id, path in page.files
        )

    def is_withheld(self, page_id: str) -> bool:
        return page_id in self._index.withheld

    def withheld_id(self, title_key: str) -> str | None:
        return self._index.withheld_by_title.get(title_key)

    def _from_here(self, page: IndexedPage, path: str) -> str:
        return f"../{self._index.directories[page.space_id]}/{path}"


def _packed(page: IndexedPage) -> bytes:
    # The encoder's buffer is larger than what it holds, and a million of them would show.
    return bytes(memoryview(msgspec.msgpack.encode(page)))
