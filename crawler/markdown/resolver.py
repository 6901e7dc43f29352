"""What the renderer asks of the world outside one document."""

from __future__ import annotations

import re
from typing import Protocol
from urllib.parse import quote

from crawler.model import Body, Value


class PageRef(Value, frozen=True):
    """A page as a document names it.

    With no field set it is the page being read; with only `space_key`, that space's home page; with a title
    and no `space_key`, a page in the same space.
    """

    id: str | None = None
    title: str | None = None
    space_key: str | None = None
    blogpost: bool = False
    posting_day: str | None = None
    """`YYYY/MM/DD`, which tells blog posts of one title apart."""


class FileRef(Value, frozen=True):
    name: str | None = None
    media_id: str | None = None
    page: PageRef = PageRef()


class Link(Value, frozen=True):
    href: str
    """Encoded if we built it. A local link has no fragment; to the page being written, it is empty."""
    title: str | None = None
    """The page's title or the file's name, when known."""
    local: bool = False
    anchor: str | None = None
    """For a local link made from a URL: its fragment as Confluence spells it, percent-decoded."""
    page_id: str | None = None
    """For a local link to a page."""


class PageInfo(Value, frozen=True):
    id: str
    title: str
    space_key: str
    href: str
    """Empty only if it is not known, as in an export from a zip."""
    blogpost: bool = False
    labels: tuple[str, ...] = ()
    created_at: str = ""
    modified_at: str = ""


class Branch(Value, frozen=True):
    """One line of a tree that is listed in reading order. A folder has no `href`."""

    depth: int
    """0 for the top level."""
    title: str
    href: str | None
    note: str = ""
    """Shown after the title, such as `whiteboard`."""
    created_at: str = ""
    modified_at: str = ""
    id: str = ""
    """Of an exported page."""


class FileInfo(Value, frozen=True):
    name: str
    href: str
    media_type: str
    size: int


class Newest(Value, frozen=True, omit_defaults=True):
    """Which pages a list of the latest ones draws on."""

    space_keys: tuple[str, ...] = ()
    """Empty for every space of the export."""
    pages: bool = True
    posts: bool = True
    labels: tuple[str, ...] = ()
    """A page needs every `+label`, no `-label`, and one of the others."""
    by_creation: bool = False
    limit: int = 1


class Source(Value, frozen=True):
    """Another page's body. Its resolver reads as that page does, and links from the page being written."""

    page_id: str
    body: Body
    resolver: Resolver


class Resolver(Protocol):
    """None means that the export does not have it. Rendering asks the same questions each time it is run.

    `modified_at` is filled in only `with_modified`, because the asker is then stale after every edit.
    """

    def here(self) -> PageInfo | None:
        """The page being read; its `href` is its address on Confluence."""

    def url(self, url: str) -> Link:
        """A local link if the URL names an exported page or file, else the URL, made absolute."""

    def page(self, ref: PageRef) -> Link | None:
        """A local link, or the address on Confluence. None for a page that does not exist."""

    def file(self, ref: FileRef) -> Link | None:
        """The saved file, or its address on Confluence."""

    def user(self, user_id: str) -> str | None:
        """The display name."""

    def files(self, ref: PageRef) -> list[FileInfo] | None:
        """A page's attachments, by name."""

    def descendants(
        self, ref: PageRef, depth: int | None, *, with_modified: bool = False
    ) -> list[Branch] | None:
        """What lies below a page, in Confluence's order, to `depth` levels or all. Empty if nothing does."""

    def space_tree(
        self, space_key: str | None, depth: int | None, *, with_modified: bool = False
    ) -> list[Branch] | None:
        """A whole space from its roots; by default this page's."""

    def parent(self) -> PageRef | None:
        """The nearest exported page above the page being read."""

    def labelled(self, label: str, *, with_modified: bool = False) -> list[PageInfo] | None:
        """The exported pages and blog posts of every space that carry a label, by title."""

    def newest(self, wanted: Newest) -> list[Branch] | None:
        """Newest first. Each one's note is the day of its last edit, or of its creation."""

    def space_labels(self, space_key: str | None) -> dict[str, list[Branch]] | None:
        """A space's exported pages by label; by default this page's space."""

    def authors(self, ref: PageRef, depth: int | None) -> list[str] | None:
        """The ids of those who made or last edited a page, and those below it to `depth` levels or all."""

    def lineage(self, page_id: str) -> tuple[str, ...]:
        """The ids above an exported page, nearest first."""

    def fragment(self, page_id: str, anchor: str, guess: str) -> str:
        """The fragment of an exported page that an anchor means: empty for none, `guess` if unknown."""

    def source(self, ref: PageRef) -> Source | None:
        """The body of an exported page."""


class OfflineResolver:
    """The resolver of a document that is converted on its own."""

    def url(self, url: str) -> Link:
        return Link(url)

    def page(self, ref: PageRef) -> Link | None:
        return Link("", local=True) if ref == PageRef() else None

    def file(self, ref: FileRef) -> Link:
        name = re.sub(r"[%#?]", lambda match: quote(match[0]), ref.name or ref.media_id or "")
        return Link(f"attachment://{name}", ref.name)

    def lineage(self, page_id: str) -> tuple[str, ...]:
        return ()

    def fragment(self, page_id: str, anchor: str, guess: str) -> str:
        return guess

    def _nothing(self, *_: object, **__: object) -> None:
        return None

    here = user = files = descendants = space_tree = parent = labelled = source = _nothing
    newest = space_labels = authors = _nothing
