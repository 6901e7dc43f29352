"""What an export holds between two runs, whatever it is stored in."""

from collections.abc import Iterable, Mapping, Set

from msgspec import Struct, field

from crawler.model import Space
from crawler.state.kept import KeptSpace
from crawler.state.records import (
    ARCHIVED,
    EXCLUDE_RESTRICTED,
    ContainerRecord,
    FileRecord,
    PageRecord,
    Remembered,
    WithheldRecord,
)

Record = PageRecord | ContainerRecord


class Snapshot(Struct, frozen=True):
    """A run starts from one, which the code calls `previous`, and ends with the next."""

    spaces: tuple[Space, ...] = ()
    pages: Mapping[str, PageRecord] = field(default_factory=dict)
    containers: Mapping[str, ContainerRecord] = field(default_factory=dict)
    withheld: Mapping[str, WithheldRecord] = field(default_factory=dict)
    kept: Mapping[str, KeptSpace] = field(default_factory=dict)
    """By id: the spaces of which sources are kept."""
    failed_ids: Set[str] = frozenset()
    seed_ids: tuple[str, ...] = ()
    damaged_paths: Set[str] = frozenset()
    """The files that are missing, or are not what was written."""
    newer_files: Mapping[str, tuple[FileRecord, ...]] = field(default_factory=dict)
    """By page: its files, if an interrupted run saved some after the page's record."""
    other_paths: Mapping[str, str] = field(default_factory=dict)
    """Markdown files that no record names, with the id of the page that each holds, or an empty one."""
    changed_at: str = ""
    """When the last run that changed anything began, if that is known."""
    left_out: Mapping[str, dict[str, str]] = field(default_factory=dict)
    """As in the manifest."""

    def record(self, node_id: str) -> Record | None:
        return self.pages.get(node_id) or self.containers.get(node_id)

    def known_spaces(self) -> list[Space]:
        """Also those of an interrupted run, which only its pages name."""
        keys = {page.space_id: page.space_key for page in self.pages.values() if page.space_id}
        of_pages = {space_id: Space(space_id, key, key) for space_id, key in keys.items()}
        return list((of_pages | {space.id: space for space in self.spaces}).values())

    def records(self) -> Mapping[str, Record]:
        return {**self.containers, **self.pages}

    def targets(self) -> set[str]:
        withheld = {key for page in self.withheld.values() for key in page.targets}
        return withheld | {key for record in self.records().values() for key in record.targets}

    def files(self, page_id: str) -> tuple[FileRecord, ...]:
        if page_id in self.newer_files:
            return self.newer_files[page_id]
        return record.files if (record := self.pages.get(page_id)) else ()

    def has_intact(self, file: FileRecord) -> bool:
        return bool(file.sha256) and file.path not in self.damaged_paths


def shown_settings(snapshots: Iterable[Snapshot]) -> Remembered:
    """For what an earlier release stored: it keeps its archived pages, and keeps out what it withheld."""
    targets, archived, withholding, showing = set[str](), set[str](), set[str](), set[str]()
    for snapshot in snapshots:
        targets |= snapshot.targets()
        for page in snapshot.pages.values():
            archived.update(page.targets if page.status == "archived" else ())
            showing.update(page.targets if page.restriction else ())
        withholding.update(key for page in snapshot.withheld.values() for key in page.targets)
    if withholding:
        withholding |= targets - showing
    found = {ARCHIVED: archived, EXCLUDE_RESTRICTED: withholding}
    return {key: {name: True for name, keys in found.items() if key in keys} for key in sorted(targets)}
