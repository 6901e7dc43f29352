"""Opening an export folder: the lock, the manifest, the journal, and a look at the files."""

import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import anyio
import filelock
from anyio.to_thread import run_sync
from msgspec import Struct

from crawler.errors import CrawlerError, DeletionGuardError, FolderError, SettingsError
from crawler.names import slug
from crawler.settings import Settings
from crawler.settings.sections import CrawlSettings
from crawler.sinks.folder.changes import kept_warnings, write_report, write_unfinished_report
from crawler.sinks.folder.disk import Disk, IntactFiles, explained
from crawler.sinks.folder.journal import FolderState, Journal
from crawler.sinks.folder.manifest import MANIFEST, DamagedManifestError, read_manifest
from crawler.sinks.folder.profiles import ROOTS, Profile, profile_named
from crawler.sinks.folder.space_directories import lying_spaces
from crawler.state.records import Manifest
from crawler.tasks import holding

DETACHED = ".detached"
_FRONT_MATTER_BYTES = 65536


class OpenFolder(Struct, frozen=True):
    disk: Disk
    journal: Journal
    state: FolderState
    intact: IntactFiles


@asynccontextmanager
async def locked_folder(root: Path, settings: Settings) -> AsyncIterator[OpenFolder]:
    async with (
        holding(partial(lock_folder, root, settings.crawl)) as disk,
        holding(partial(open_root, disk, settings.crawl)) as folder,
    ):
        yield folder


@asynccontextmanager
async def folder_to_export_to(root: Path, settings: Settings) -> AsyncIterator[tuple[OpenFolder, list[str]]]:
    """With the warnings that no run has returned. However the run ends, the report is not the last run's."""

    def report(disk: Disk, error: str) -> None:
        if not settings.crawl.dry_run:
            write_unfinished_report(disk, error)

    def lock(held: ExitStack) -> tuple[Disk, ExitStack]:
        report(disk := lock_folder(root, settings.crawl, held), "The run has not finished.")
        return disk, held

    async with holding(lock) as (disk, held):
        try:
            yield await run_sync(lambda: (open_root(disk, settings.crawl, held), list(kept_warnings(disk))))
        except DeletionGuardError as error:
            await write_report(disk, error.result)
            raise
        except CrawlerError as error:
            with anyio.CancelScope(shield=True), suppress(FolderError):
                await run_sync(report, disk, str(error))
            raise


def lock_folder(root: Path, crawl: CrawlSettings, held: ExitStack, *, even_if_detached: bool = False) -> Disk:
    """Blocking. A dry run creates nothing, and so takes no lock."""
    with explained(root):
        disk = Disk(root)
        if not even_if_detached:
            refuse_detached(disk.root)
        if crawl.dry_run:
            return disk
        lock_file = disk.state_file("lock")
        if not lock_file.parent.exists():
            # A folder that is refused is left as it was found.
            with suppress(DamagedManifestError):
                refuse_part_of_site(disk.root, read_manifest(disk.root) or Manifest())
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        # The system's own lock, which ends with the process however that ends.
        lock = filelock.FileLock(lock_file, blocking=False, thread_local=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise FolderError(
                f"Another export is running in {disk.root} and holds its lock. "
                "Wait for it to end, or choose another folder with --output."
            ) from None
        held.callback(lock.release)
        disk.state_file(".gitignore").write_bytes(b"*\n")
        disk.clear_temporary_files()
    return disk


def open_root(disk: Disk, crawl: CrawlSettings, held: ExitStack) -> OpenFolder:
    """Blocking. Where a whole site's own manifest is lost, a space's tells its site and its profile."""
    folder = open_folder(disk, crawl, held)
    state = folder.state
    if not (state.is_site_root or state.pages or state.generated):
        with explained(disk.root):
            found = next(lying_spaces(disk), None)
        if found:
            _, part = found
            state.site, state.profile = part.site, part.profile
            state.names, state.redirects = part.names, part.redirects
    return folder


def open_folder(disk: Disk, crawl: CrawlSettings, held: ExitStack) -> OpenFolder:
    """Blocking."""
    held.callback((journal := Journal(disk)).close)
    return _read_folder(disk, journal, crawl)


def reopen_folder(folder: OpenFolder, crawl: CrawlSettings) -> OpenFolder:
    """Blocking. As a commit has left it."""
    folder.journal.close()
    again = _read_folder(folder.disk, folder.journal, crawl)
    again.state.site = folder.state.site
    return again


def _read_folder(disk: Disk, journal: Journal, crawl: CrawlSettings) -> OpenFolder:
    intact = IntactFiles(disk)
    state = read_state(disk, journal, crawl)
    with explained(disk.root):
        state.damaged = intact.damaged(state.expected())
    return OpenFolder(disk, journal, state, intact)


def read_state(disk: Disk, journal: Journal, crawl: CrawlSettings) -> FolderState:
    """Blocking."""
    with explained(disk.root):
        try:
            manifest = read_manifest(disk.root)
        except DamagedManifestError:
            if not crawl.rebuild:
                raise
            manifest = None
            if not crawl.dry_run:
                set_manifest_aside(disk)
        return FolderState(manifest or Manifest(), journal.read())


def set_manifest_aside(disk: Disk) -> None:
    copy = disk.state_file("metadata.damaged.json")
    copy.parent.mkdir(parents=True, exist_ok=True)
    os.replace(disk.root / MANIFEST, copy)


def refuse_detached(root: Path) -> None:
    """Blocking."""
    if (root / DETACHED).exists():
        raise SettingsError(
            f"{root} was detached: its pages are edited there now, and it is no longer an export. "
            "Choose another folder with --output (CRAWLER_OUTPUT_DIR)."
        )


def refuse_part_of_site(root: Path, manifest: Manifest) -> None:
    """Blocking."""
    if manifest.part_of_site:
        raise SettingsError(
            f"{root} holds one space of a whole-site folder. Name that folder with --output, "
            "and the space with --space."
        )
    above = None
    if f"{root.name}/" in ROOTS and not manifest.site:
        with suppress(FolderError, OSError):
            above = read_manifest(root.parent)
    if (
        above
        and above.directories is not None
        and profile_named(above.profile).layout.root == f"{root.name}/"
    ):
        raise SettingsError(
            f"{root} is a part of the whole-site folder {root.parent}. Name that with --output."
        )


def require_same_site(root: Path, held: str, site: str) -> None:
    if held and held.casefold() != site.casefold():
        raise SettingsError(
            f"{root} holds an export of {held}, not of {site}. "
            "Choose another folder with --output (CRAWLER_OUTPUT_DIR)."
        )


def remembered_profile(folder: OpenFolder) -> Profile:
    """Blocking. The default for a new folder."""
    profile = profile_named(_profile_name(folder))
    return profile.with_options(folder.state.names, redirects=folder.state.redirects)


def _profile_name(folder: OpenFolder) -> str:
    """The first release's journal does not name the profile, but its pages show it."""
    page = next(iter(folder.state.pages.values()), None)
    if folder.state.profile or page is None:
        return folder.state.profile
    if "/" not in page.local_path:
        return "flat"
    if page.local_path.startswith(f"docs/{slug(page.space_key, 40)}"):
        return "mkdocs"
    head = (folder.disk.read(page.local_path, _FRONT_MATTER_BYTES) or b"").partition(b"\n---\n")[0]
    return "obsidian" if b"\naliases:" in head else "tree"
