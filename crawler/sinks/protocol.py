"""What a run asks of the place where pages go."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Mapping, Sequence, Set
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol, TypeVar

from msgspec import Struct

from crawler.items import Comment, Failed, Readers
from crawler.markdown import Branch, Dialect, Part
from crawler.model import Node, Space
from crawler.result import Change
from crawler.state.kept import KeptPage
from crawler.state.records import FileRecord, PageRecord, Remembered
from crawler.state.snapshot import Snapshot

T = TypeVar("T")
Download = Callable[[Callable[[AsyncIterator[bytes]], Awaitable[FileRecord]]], Awaitable[FileRecord]]
"""Fetches a file, and hands its chunks to the given function, anew for each attempt."""


class SpaceTree(NamedTuple):
    space: Space
    roots: Sequence[Node]
    posts: Sequence[Node]


class Listing(NamedTuple):
    """One space's part of the index, in reading order."""

    space: Space
    pages: Sequence[Branch]
    posts: Sequence[Branch]
    starts_at_home: bool
    """The first of `pages` is the space's home page."""


class Layout(Protocol):
    """Where things belong. Pure. A directory is empty or ends in a slash."""

    @property
    def attachments(self) -> str:
        """The directory of all attachments."""

    def paths(
        self, trees: Sequence[SpaceTree], children: Mapping[str, Sequence[Node]], previous: Snapshot
    ) -> dict[str, str]:
        """The file of each page and blog post, by id. `children` has only the nodes that have some."""


class Style(Struct, frozen=True):
    """How a sink wants its pages."""

    name: str
    """Stands for all of this in a page's record: under another name, every page is built again."""
    layout: Layout
    dialect: Dialect
    standalone: bool = False
    """Each page goes to its own readers: it links to the site, and shows only what all of them may see."""


class Surroundings(Struct, frozen=True):
    """What a page that stands alone says of its place."""

    ancestors: tuple[str, ...]
    readers: Readers
    digest: str
    """Of the ancestors and the space's readers."""
    restrictions_digest: str
    space_digest: str = ""


class BuiltPage(Struct, frozen=True):
    record: PageRecord
    """Without its time and hash, which are the sink's to give."""
    text: str
    comment_section: bytes
    comments: Sequence[Comment] = ()
    """For a page that stands alone, in place of the section."""
    surroundings: Surroundings | None = None
    properties: Mapping[str, str] = {}
    parts: Sequence[Part] = ()
    """For a page that stands alone: the text again, split at its headings."""
    source: KeptPage | None = None


class Stored(NamedTuple):
    record: PageRecord
    changed: bool


class CommitInput(Struct, frozen=True):
    """What a run leaves in one sink."""

    snapshot: Snapshot
    listings: Sequence[Listing]
    """A local `href` is a path in the export, not yet encoded."""
    had_failures: bool
    decided_ids: Set[str]
    """The pages of which this run knows that they are up to date, or are to be left out."""
    whole_spaces: Sequence[Space]
    """The spaces in which this run has seen every page that belongs in the export."""


class Sink(Protocol):
    """Methods raise `FileError` for their own item, and any other `CrawlerError` when the run must end."""

    style: Style
    previous: Snapshot

    async def save_file(self, page_id: str, file: FileRecord, download: Download) -> FileRecord:
        """Keep an attachment at `file.path`, and return its record with the size and hash that it has."""

    async def move_file(self, page_id: str, old_path: str, file: FileRecord) -> FileRecord:
        """Move a saved attachment to `file.path`, or to the name that is safe here, unless it lies there."""

    async def comment_section(self, record: PageRecord) -> bytes | None:
        """The comments as they were stored; None if they are gone, `FileError` if they were altered."""

    async def put_page(self, page: BuiltPage) -> Stored:
        """Once this returns, the page survives an interruption."""

    async def commit(self, done: CommitInput) -> tuple[Change, ...]:
        """Make the snapshot the next run's start, then remove what it no longer names."""

    async def copy_file(self, page_id: str, old_path: str, file: FileRecord) -> FileRecord | None:
        """Copy an attachment from another part, if it is intact. `old_path` starts at the export's top."""
        return None

    async def remove_pages(self, page_ids: Collection[str]) -> None:
        """Pages that stand alone go before any other is built."""
        return

    async def fail_pages(self, failures: Sequence[Failed]) -> None:
        """The readers of pages that stand alone are told of each one that failed."""
        return


class Store(Protocol):
    """All of an export: a sink for its chosen targets, or one for each space of a whole site.

    `space` is None for the former. Paths in each sink start from its own directory.
    """

    location: str
    whole_site: bool
    spaces: Sequence[Space]
    """Those that it holds."""
    shape: str = ""
    """Stands for the settings that hold for all of it, such as a folder's profile."""
    run_number: int = 0
    """In a whole site, one more than in the last run."""

    publishes: bool = False
    """Whether it is made to be shown to people who may not have had access in Confluence."""
    is_unvetted: bool = False
    """Whether it publishes, and holds pages that were not chosen by the rules for publishing."""
    is_older: bool = False
    """Whether an earlier release wrote it. Known once `remembered` has returned."""

    @abstractmethod
    async def remembered(self) -> Remembered: ...

    @abstractmethod
    async def remember(self, remembered: Remembered) -> None:
        """It is stored before any page that these settings choose."""

    @abstractmethod
    async def note(self, kind: str, key: str, form: type[T]) -> T | None:
        """Notes only save requests, so one that cannot be read counts as none."""

    @abstractmethod
    async def notes(self, kind: str, form: type[T]) -> dict[str, T]:
        """By key."""

    @abstractmethod
    async def keep_note(self, kind: str, key: str, value: object, *, at_once: bool = False) -> None:
        """None removes it. Unless `at_once`, it counts only when all pages before it are delivered."""

    @abstractmethod
    def style(self, space: Space | None) -> Style: ...

    @abstractmethod
    async def previous(self, space: Space | None) -> Snapshot:
        """What it holds. Of a space, without a look at the files."""

    @abstractmethod
    def open(self, space: Space | None, warn: Callable[[str], None]) -> AbstractAsyncContextManager[Sink]: ...

    async def begin(self, spaces: Sequence[Space]) -> None:
        """Writing is about to start. A whole site holds these spaces from now on."""
        return

    async def finish(self, *, had_failures: bool) -> tuple[Change, ...]:
        """Returns the changes of spaces that were removed since the last run."""
        return ()

    def forget_settings(self, targets: Set[str]) -> None:
        """Takes effect with the next commit."""
        return

    # The rest concerns only a whole site.

    async def assign_directories(self, spaces: Iterable[Space]) -> None:
        """Call this first, for the spaces that it may not hold yet."""
        return

    def directory(self, space: Space) -> str:
        """From the top of the export, with a final slash. All spaces lie side by side."""
        return f"{space.id}/"

    def note_listings(self, space: Space, listings: Iterable[Listing]) -> None:
        """The tree of a space, should the site's own index need it. Blocking."""
        return

    async def remove(self, space: Space) -> tuple[Change, ...]:
        """Take a space out with all that it holds."""
        return ()
