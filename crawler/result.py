"""What a run reports. `ExportResult.to_dict()` is the JSON report."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

REPORT_VERSION = 1

ProblemKind = Literal[
    "page",
    "attachment",
    "comments",
    "labels",
    "include",
    "restrictions",
    "readers",
    "users",
    "tree",
    "folder",
    "connection",
    "space",
    "history",
    "settings",
]


@dataclass(frozen=True, slots=True)
class Problem:
    """A failure or a warning, with its page (if it has one) and its cause."""

    kind: ProblemKind
    message: str
    page_id: str | None = None
    title: str | None = None

    @property
    def leaves_gap(self) -> bool:
        """Whether something in scope is missing from the export because of it."""
        return self.kind in ("page", "space", "attachment", "comments", "labels", "include", "readers")


@dataclass(frozen=True, slots=True)
class Change:
    """A page or an attachment whose file differs after the run. A moved file's content may differ too."""

    action: Literal["added", "changed", "moved", "removed"]
    kind: Literal["page", "attachment"]
    id: str
    path: str
    old_path: str | None = None


@dataclass(frozen=True, slots=True)
class FileResult:
    """The outcome of one attempt to save an attachment."""

    page_id: str
    attachment_id: str
    original_name: str
    saved_name: str | None = None
    size: int = 0
    skipped: bool = False
    """Left out by a setting, which `reason` names."""
    reason: str | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class PageNote:
    """A page, or another entry of the tree, that the report points out."""

    id: str
    title: str
    note: str


@dataclass(frozen=True, slots=True)
class SpaceNote:
    key: str
    name: str
    note: Literal["exported", "excluded", "excluded, but held", "not open"]


@dataclass(frozen=True, slots=True)
class LeftOut:
    """How much one setting keeps out of the export."""

    setting: str
    kind: Literal["space", "page", "attachment", "comment"]
    count: int | None
    """None for comments, which are then not asked for."""


@dataclass(frozen=True, slots=True)
class Counts:
    """`pages`, `attachments` and `comments` are what the folder holds for this run's targets."""

    pages: int = 0
    attachments: int = 0
    comments: int = 0
    pages_written: int = 0
    pages_left_out: int = 0
    attachments_downloaded: int = 0
    attachments_skipped: int = 0
    bytes_downloaded: int = 0
    versions_committed: int = 0
    pages_with_rendered_macros: int = 0


@dataclass(frozen=True, slots=True)
class ExportResult:
    output_dir: str
    mode: str = "updates"
    dry_run: bool = False
    counts: Counts = Counts()
    changes: tuple[Change, ...] = ()
    failures: tuple[Problem, ...] = ()
    """Pages that were not written, and spaces that were not read."""
    warnings: tuple[Problem, ...] = ()
    skipped_files: tuple[FileResult, ...] = ()
    restricted: tuple[PageNote, ...] = ()
    """Exported pages with a view restriction; the note is `own` or `inherited`."""
    not_exported: tuple[PageNote, ...] = ()
    """Whiteboards, databases and embeds, whose content is not exported; the note is the kind."""
    unresolved_links: tuple[PageNote, ...] = ()
    """The note is what the link named."""
    unknown_macros: dict[str, int] = field(default_factory=dict)
    survey: Literal["used", "partly used", "not used"] = "not used"
    survey_note: str = ""
    """Why pages were asked one by one."""
    requests: dict[str, int] = field(default_factory=dict)
    """Requests to the site by kind, retries included."""
    seconds: float = 0.0
    refused: tuple[str, ...] = ()
    """`downloads` or `comments`, when the site refused every such request."""
    spaces: tuple[SpaceNote, ...] = ()
    """Of a whole-site export. One that could not be read is among the failures."""
    left_out: tuple[LeftOut, ...] = ()
    site_links: tuple[PageNote, ...] = ()
    """Links that still lead to Confluence; the note is the address."""
    unrendered_macros: dict[str, int] = field(default_factory=dict)
    """By name: includes that left a note, and macros that the site was to render and did not."""
    remembered: tuple[str, ...] = ()
    """The settings that applied because an earlier run was given them, each as `NAME=value`."""
    mode_note: str = ""
    """Why a run that was to be `recent` listed everything."""

    @property
    def complete(self) -> bool:
        """Whether nothing in scope is missing. What a setting leaves out is not in scope."""
        return not self.failures and not any(warning.leaves_gap for warning in self.warnings)

    @property
    def total_requests(self) -> int:
        return sum(self.requests.values())

    def to_dict(self) -> dict[str, Any]:
        return {**dict(self.report_items()), **asdict(self)}

    def report_items(self) -> Iterator[tuple[str, Any]]:
        """The report's keys with their values, which are not copied."""
        yield "report_version", REPORT_VERSION
        for name in ("complete", "total_requests", *(each.name for each in fields(self))):
            yield name, getattr(self, name)


@dataclass(frozen=True, slots=True)
class Check:
    """One thing that `validate` tried."""

    name: str
    outcome: Literal["ok", "note", "refused", "failed", "untested"]
    """A `note` names a fault of the site that the export works round."""
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Verification:
    """What `verify` found."""

    checked: int
    damage: dict[str, str]
    """By path: what is wrong with the file."""
    interrupted: bool = False
    """The last run did not finish; its journal was read with the manifest."""
    strays: tuple[str, ...] = ()
    """Files that an export wrote, but that the manifest does not name."""


LeftoverKind = Literal[
    "site_link",
    "unresolved_link",
    "skipped_file",
    "note",
    "too_large",
    "failed",
    "not_exported",
    "withheld",
    "archived",
    "excluded",
]


@dataclass(frozen=True, slots=True)
class Leftover:
    """Something that an export still needs Confluence for, or has left out."""

    kind: LeftoverKind
    detail: str
    page_id: str
    path: str = ""
    """The page's file, if it has one."""


@dataclass(frozen=True, slots=True)
class Detachment:
    """What `detach` found."""

    output_dir: str
    dry_run: bool
    already_detached: bool
    leftovers: tuple[Leftover, ...]
    copies: tuple[str, ...]
    """The directories in which exports have set aside files that someone edited."""
