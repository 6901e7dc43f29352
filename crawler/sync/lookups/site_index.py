"""What the pages of one space may learn of a whole site's other spaces: enough for a link or an include."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from crawler.model import Kind, Node, Space, Value
from crawler.names import fold
from crawler.state.digests import title_keys
from crawler.state.records import FileRecord

if TYPE_CHECKING:
    from crawler.sync.outcomes import Outcomes


class FarPage(NamedTuple):
    node: Node
    space: Space
    path: str
    labels: tuple[str, ...]
    lends_text: bool
    body_digest: str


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
    is_targeted: bool
    fragments: str | None
    version: int
    body_digest: str
    lends_text: bool
    """It is kept up to date, and no restriction lies on the way to it."""


def _indexed_pages(outcomes: "Outcomes") -> Iterator[tuple[Node, IndexedPage]]:
    for key, member in outcomes.site_map.members.items():
        if member.node.has_body:
            node, path = outcomes.node(key), outcomes.link_path(key)
            state = (node.status, node.created_at, node.modified_at, member.labels, node.parent_id)
            files = tuple(
                (f.id, f.name, f.media_type, f.size, f.file_id, f.path) for f in outcomes.files(key)
            )
            fragments = record.sync.fragments if (record := outcomes.record(key)) else None
            text = (node.version, outcomes.body_digest(key), member.lends_text and not member.guards)
            facts = (*state, files, member.role == "targeted", fragments, *text)
            yield node, IndexedPage(member.space.id, node.kind, node.title, path, *facts)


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
        self.old_spaces: dict[str, set[str]] = {}
        """By page: the spaces that hold it although their listing does not have it."""
        self.arrived: set[str] = set()
        """Those of these pages that are whole in their new space."""
        self.left_out: set[str] = set()
        self.withheld: set[str] = set()
        self.withheld_by_title: dict[str, str] = {}
        self._pages: dict[str, bytes] = {}
        self._decode = msgspec.msgpack.Decoder(IndexedPage).decode
        self._askers: dict[str, dict[tuple[str, bool], set[str]]] = {}
        """For each space that is still to be built: who has asked about a page, or about what it holds."""

    def add(self, space: Space, directory: str, outcomes: "Outcomes", *, is_due: bool) -> None:
        """A page that has moved is in two spaces' records. It counts where a listing has it."""
        selection = outcomes.site_map.selection
        self.spaces[space.id], self.directories[space.id] = space, directory.split("/")[-2]
        for key in filter(None, (space.key, space.alias)):
            self.by_key.setdefault(fold(key), space)
        if is_due:
            self._askers[space.id] = {}
        for node, page in _indexed_pages(outcomes):
            other = self._decode(self._pages[node.id]) if node.id in self._pages else None
            if not page.is_targeted and (other or node.id in self.left_out or is_due):
                self.old_spaces.setdefault(node.id, set()).add(space.id)
            if other and (other.is_targeted or not page.is_targeted):
                continue
            self._pages[node.id] = _packed(page)
            for title in map(hash, title_keys(space, node)):
                known = self.by_title.get(title)
                self.by_title[title] = f"{known} {node.id}" if known else node.id
            for label in {*page.labels} - {*(other.labels if other else ())}:
                self.by_label[label.casefold()].append(node.id)
        self.left_out.update(selection.left_out)
        self.withheld.update(selection.withheld)
        self.withheld_by_title.update(
            (t, k) for k, page in selection.withheld.items() for t in page.title_keys
        )

    def leaving(self, space_id: str) -> set[str]:
        """The pages that a space holds although they belong, or may belong, in another."""
        return {key for key, space_ids in self.old_spaces.items() if space_id in space_ids}

    def update(self, space_id: str, outcomes: "Outcomes") -> None:
        """With how the pages of a space have turned out."""
        askers = self._askers.pop(space_id, {})
        for node, new in _indexed_pages(outcomes):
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

    def read(self, page_id: str, asker: str, *, for_content: bool = False) -> IndexedPage | None:
        """A page of another space than `asker`, if it has a file."""
        packed = self._pages.get(page_id)
        page = self._decode(packed) if packed else None
        if page is None or page.space_id == asker or (page_id in self.left_out and not page.is_targeted):
            return None
        if (askers := self._askers.get(page.space_id)) is not None:
            askers.setdefault((page_id, for_content), set()).add(asker)
        return page if page.path else None


class OtherSpaces:
    """The index as one space sees it. Its paths lead from that space's directory."""

    def __init__(self, index: SiteIndex, own_id: str) -> None:
        self._index = index
        self._own_id = own_id
        self.size = len(index.by_title)

    def page(self, page_id: str, *, for_content: bool = False) -> FarPage | None:
        if (page := self._index.read(page_id, self._own_id, for_content=for_content)) is None:
            return None
        node = Node(
            page_id,
            page.kind,
            page.title,
            page.space_id,
            page.parent_id,
            status=page.status,
            version=page.version,
            live=bool(page.body_digest),
            created_at=page.created_at,
            modified_at=page.modified_at,
        )
        space, path = self._index.spaces[page.space_id], self._from_here(page, page.path)
        return FarPage(node, space, path, page.labels, page.lends_text, page.body_digest)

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
        page = self._index.read(page_id, self._own_id, for_content=True)
        if page is None:
            return None
        return tuple(
            FileRecord(key, name, media_type, size, 0, file_id, path and self._from_here(page, path))
            for key, name, media_type, size, file_id, path in page.files
        )

    def fragments(self, page_id: str) -> str | None:
        page = self._index.read(page_id, self._own_id, for_content=True)
        return page.fragments if page else None

    def is_withheld(self, page_id: str) -> bool:
        return page_id in self._index.withheld

    def withheld_id(self, title_key: str) -> str | None:
        return self._index.withheld_by_title.get(title_key)

    def _from_here(self, page: IndexedPage, path: str) -> str:
        return f"../{self._index.directories[page.space_id]}/{path}"


def _packed(page: IndexedPage) -> bytes:
    # The encoder's buffer is larger than what it holds, and a million of them would show.
    return bytes(memoryview(msgspec.msgpack.encode(page)))
