"""The kept sources in a folder, for its own next run and as the input of another. Blocking."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from crawler.errors import FolderError, SettingsError
from crawler.sinks.folder.disk import Disk, explained, sha256
from crawler.sinks.folder.journal import FolderState, Journal, with_newer_source
from crawler.sinks.folder.manifest import MANIFEST, DamagedManifestError, read_manifest
from crawler.sinks.folder.profiles import profile_named
from crawler.sinks.folder.space_directories import space_disk
from crawler.sinks.folder.verification import is_export
from crawler.state import kept
from crawler.state.kept import BackupPart, KeptPage, KeptSpace
from crawler.state.records import Manifest, PageRecord
from crawler.state.snapshot import Snapshot


def kept_spaces(disk: Disk, state: FolderState) -> dict[str, KeptSpace]:
    """By id, less those whose file is damaged."""
    spaces = {}
    for path, expected in state.generated.items():
        if kept.PATH.fullmatch(path) and sha256(content := disk.read(path) or b"") == expected:
            try:
                space = kept.decode_space(content)
            except ValueError as error:
                raise FolderError(f"{disk.root / path}: {error}. Upgrade confluence-crawler.") from None
            spaces[space.space.id] = space
    # A run that was interrupted has written text, but not who may read it.
    for key, page in state.pages.items() if spaces else ():
        committed = state.manifest.pages.get(key)
        if page.source != (committed.source if committed else "") and page.space_id in spaces:
            spaces[page.space_id].restrictions[key] = None
    return spaces


def with_earlier_comments(disk: Disk, page: KeptPage, old: PageRecord) -> KeptPage:
    """For a page whose comments were not read this time."""
    if sha256(content := disk.read(kept.page_path(old.id)) or b"") != old.source:
        return page
    earlier = kept.decode_page(content)
    return replace(
        page, comments=earlier.comments, people=dict(sorted((earlier.people | page.people).items()))
    )


def with_saved_sources(snapshot: Snapshot, state: FolderState) -> Snapshot:
    """A page can fail after its source has been written."""
    newer = {
        key: with_newer_source(page, saved.source)
        for key, page in snapshot.pages.items()
        if page.source and (saved := state.pages.get(key)) and saved.source != page.source
    }
    return replace(snapshot, pages={**snapshot.pages, **newer}) if newer else snapshot


def space_texts(snapshot: Snapshot) -> dict[str, str]:
    return {kept.space_path(key): kept.encode_space(space).decode() for key, space in snapshot.kept.items()}


def is_backup(path: Path) -> bool:
    """Whether it is a folder that this program wrote, which may or may not keep its sources."""
    with suppress(OSError, FolderError):
        return path.is_dir() and is_export(Disk(path))
    return False


def read_backup(root: Path) -> tuple[bool, Iterator[BackupPart]]:
    """Whether it holds a whole site, and its parts. They are read one at a time, and nothing is written."""
    disk = Disk(root)
    top = _state(disk)
    if (directories := top.manifest.directories) is None:
        return False, iter([_part(disk, top, top.manifest)])
    above = profile_named(top.manifest.profile).layout.root

    def parts() -> Iterator[BackupPart]:
        for space in top.manifest.spaces:
            part = space_disk(disk, space.id, directories[space.id], above)
            if is_export(part) or space.id not in top.manifest.unfinished:
                yield _part(part, _state(part), replace(top.manifest, spaces=(space,)))

    return True, parts()


def _state(disk: Disk) -> FolderState:
    with explained(disk.root):
        try:
            if is_export(disk):
                return FolderState(read_manifest(disk.root) or Manifest(), Journal(disk).read())
        except DamagedManifestError:
            pass
    raise SettingsError(
        f"{disk.root / MANIFEST} is missing or damaged, and the backup cannot be read without it. "
        "Restore it, with `git restore` if the backup is in Git."
    )


def _part(disk: Disk, state: FolderState, top: Manifest) -> BackupPart:
    snapshot, found = state.snapshot(), kept_spaces(disk, state)
    spaces = {}
    for space in (*top.spaces, *(each.space for each in found.values()), *snapshot.known_spaces()):
        dated = replace(space, exported_at=space.exported_at or snapshot.changed_at)
        spaces[space.id] = replace(found.get(space.id) or KeptSpace(space), space=dated)
    for key, record in snapshot.records().items():
        if record.space_id in spaces and record.space_id not in found:
            spaces[record.space_id].restrictions[key] = None
    site, failed = top.site or state.site, frozenset(snapshot.failed_ids)
    return BackupPart(site, disk.prefix, spaces, snapshot.pages, snapshot.containers, failed, disk.locate)
