"""What `metadata.json` says, field for field. docs/output.md describes the format."""

from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from crawler.model import Kind, Node, Space, Value

FORMAT_VERSION = 1
SITE_FORMAT_VERSION = 2
"""Of a whole-site folder, and of each space in it."""
REMEMBERING_FORMAT_VERSION = 3
"""Of a folder that a release which knows nothing of `remembered` would harm."""
UNSET_TIME = "0001-01-01T00:00:00Z"
CRAWL_TARGET = "crawl"
"""Claims the pages that confluence2md wrote, until a crawl of ours has a say on them."""

ALL_TARGET = "all"
LOST_TARGETS = "lost"
"""Stands for the targets whose settings were lost with a manifest."""
EXCLUDE_RESTRICTED, ARCHIVED = "CRAWLER_EXCLUDE_RESTRICTED", "CRAWLER_ARCHIVED"

Restriction = Literal["", "own", "inherited"]
Remembered = dict[str, dict[str, Any]]
"""By target: the settings that choose or shape its content, by the name of their variable."""


def space_target(space_id: str) -> str:
    return f"space:{space_id}"


def page_target(page_id: str) -> str:
    return f"page:{page_id}"


def crawl_target(first_seed_id: str) -> str:
    return f"{CRAWL_TARGET}:{first_seed_id}"


def is_crawled(targets: tuple[str, ...]) -> bool:
    return any(target.startswith(CRAWL_TARGET) for target in targets)


def is_seed(node_id: str, targets: tuple[str, ...], link_depth: int) -> bool:
    """Whether the page itself was a target, or the start of a link crawl."""
    return page_target(node_id) in targets or (link_depth == 0 and is_crawled(targets))


class FileRecord(Value, frozen=True, omit_defaults=True):
    id: str
    name: str
    media_type: str
    size: int
    version: int
    file_id: str = ""
    path: str = ""
    """Empty when the file is not saved."""
    sha256: str = ""
    exceeds: int = 0
    """The size limit at which its download was broken off."""
    listed_size: int = 0
    """The size that the site lists, if that is not the size of what it sent."""

    def has_size(self, listed: int) -> bool:
        return listed in (0, self.size, self.listed_size)

    def as_received(self, size: int, sha256: str) -> "FileRecord":
        listed = self.listed_size or self.size
        return replace(self, size=size, sha256=sha256, listed_size=0 if listed == size else listed)


class SyncState(Value, frozen=True, omit_defaults=True):
    """What the next run needs to decide whether the page is still right."""

    inputs: str = ""
    """A digest of the page's own facts, and of the settings that hold for the whole folder."""
    options: str = ""
    """A digest of the renderer and the other settings of the last run whose targets took the page in."""
    questions: tuple[str, ...] = ()
    """The lookups by which rendering learnt of other pages."""
    answers: str = ""
    fragments: str | None = None
    """The headings and anchors that links can lead to, a line each; None if they are not known."""
    comments: str = ""
    """A digest of the comments' ids, versions and states; empty if they were never read."""
    comment_versions: str = ""
    """Each comment's id and version, by which a `recent` run tells a new one from one that it has."""
    replies: int = 0
    comment_bytes: int = 0
    """The length of the comments section, which ends the file."""
    body: str = ""
    """A digest of a live doc's body."""
    pending: tuple[str, ...] = ()
    """What was not read: `labels`, `files`, `comments`, `include`, `readers`, `macros` or `format`."""
    unnamed: tuple[str, ...] = ()
    """Users shown by id because their lookup failed."""
    guards: tuple[str, ...] = ()
    """The nodes from the root down, the page included, that have or may have a view restriction."""
    restrictions: str = ""
    space_readers: str = ""
    """In a stream, digests of whom those restrictions name, and of who may view the space."""


class PageRecord(Value, frozen=True, omit_defaults=True, kw_only=True):
    id: str
    title: str
    local_path: str
    version: int
    crawled_at: str
    space_key: str
    space_id: str
    type: Kind
    status: str
    labels: tuple[str, ...]
    sha256: str
    depth: int
    outgoing_links: tuple[str, ...]
    created_at: str
    last_modified_at: str
    created_by_id: str
    last_modified_by_id: str
    targets: tuple[str, ...]
    created_by_name: str = ""
    last_modified_by_name: str = ""
    parent_id: str | None = None
    listed_under: str | None = None
    """The nearest exported ancestor, when that is not the parent."""
    position: int | None = None
    restriction: Restriction = ""
    comment_count: int = 0
    comments_fetch_error: str = ""
    files: tuple[FileRecord, ...] = ()
    unknown_macros: tuple[tuple[str, int], ...] = ()
    rendered_macros: int = 0
    """How many macros it shows as the site rendered them."""
    unrendered_macros: tuple[tuple[str, int], ...] = ()
    unresolved_links: tuple[str, ...] = ()
    site_links: tuple[str, ...] = ()
    """The addresses in its file that still lead to Confluence."""
    source: str = ""
    """The hash of its file in `sources/`, if that is kept."""
    sync: SyncState = SyncState()

    def node(self) -> Node:
        return Node(
            id=self.id,
            kind=self.type,
            title=self.title,
            space_id=self.space_id,
            parent_id=self.parent_id,
            position=self.position,
            status=self.status,
            version=self.version,
            live=bool(self.sync.body),
            created_at=self.created_at.replace(UNSET_TIME, ""),
            created_by=self.created_by_id,
            modified_at=self.last_modified_at.replace(UNSET_TIME, ""),
            modified_by=self.last_modified_by_id,
        )


class ContainerRecord(Value, frozen=True, omit_defaults=True):
    """A folder, whiteboard, database or embed: a place in the tree with no file."""

    id: str
    type: Kind
    title: str
    space_id: str
    targets: tuple[str, ...]
    parent_id: str | None = None
    listed_under: str | None = None
    position: int | None = None
    restriction: Restriction = ""

    def node(self) -> Node:
        return Node(self.id, self.type, self.title, self.space_id, self.parent_id, position=self.position)


class WithheldRecord(Value, frozen=True, omit_defaults=True):
    """A page that is left out for its restriction, so that no later run shows its title."""

    space_id: str
    targets: tuple[str, ...]
    title_keys: tuple[str, ...]
    parent_id: str | None = None
    """Empty at the top of the tree. Earlier releases did not record it."""


class RunTimes(Struct, kw_only=True):
    crawl_started_at: str = UNSET_TIME
    last_completed_crawl_started_at: str = UNSET_TIME
    last_completed_crawl_completed_at: str = UNSET_TIME
    last_completed_crawl_mode: str = ""
    last_successful_crawl_started_at: str = UNSET_TIME
    last_successful_crawl_completed_at: str = UNSET_TIME
    last_successful_crawl_mode: str = ""


class Manifest(RunTimes, kw_only=True):
    format_version: int = FORMAT_VERSION
    site: str = ""
    profile: str = ""
    names: str = ""
    """Empty for the default."""
    redirects: bool = False
    remembered: Remembered | None = None
    """Earlier releases have none, nor has one space of a whole site."""
    directories: dict[str, str] | None = None
    """At the root of a whole-site folder only: the directory of each space, by its id."""
    unfinished: tuple[str, ...] = ()
    """The spaces there whose first export has begun, and may not have a manifest yet."""
    part_of_site: bool = False
    seed_page_ids: tuple[str, ...] = ()
    failed_page_ids: tuple[str, ...] = ()
    spaces: tuple[Space, ...] = ()
    generated: dict[str, str] = field(default_factory=dict)
    """The hash of each other file that the export keeps up to date, by path."""
    starters: dict[str, str] = field(default_factory=dict)
    """The first hash of each file that is written once and then belongs to the user, by path."""
    containers: dict[str, ContainerRecord] = field(default_factory=dict)
    withheld: dict[str, WithheldRecord] = field(default_factory=dict)
    left_out: dict[str, dict[str, str]] = field(default_factory=dict)
    """By space id and page id: the setting that keeps out a page which is not among the `withheld`."""
    pages: dict[str, PageRecord] = field(default_factory=dict)
