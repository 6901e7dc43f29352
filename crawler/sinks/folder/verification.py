"""Checking a folder against its manifests, offline. Blocking."""

from pathlib import Path

from anyio.from_thread import check_cancelled

from crawler.errors import SettingsError
from crawler.hrefs import from_top
from crawler.result import Verification
from crawler.sinks.folder.disk import Disk, explained
from crawler.sinks.folder.journal import FolderState, Journal
from crawler.sinks.folder.manifest import MANIFEST, DamagedManifestError, read_manifest
from crawler.sinks.folder.opening import refuse_detached
from crawler.sinks.folder.profiles import profile_named
from crawler.sinks.folder.space_directories import space_disk
from crawler.sinks.folder.strays import find_strays
from crawler.state.records import Manifest


def is_export(disk: Disk) -> bool:
    return (disk.root / MANIFEST).exists() or bool(Journal(disk).read())


def require_export(root: Path) -> None:
    with explained(root):
        refuse_detached(root)
        if not is_export(Disk(root)):
            raise SettingsError(
                f"{root} has no {MANIFEST}. Name an export folder with --output (CRAWLER_OUTPUT_DIR)."
            )


def verify_folder(disk: Disk) -> Verification:
    """Runs in a worker thread."""
    with explained(disk.root):
        entries = Journal(disk).read()
        try:
            state = FolderState(read_manifest(disk.root) or Manifest(), entries)
        except DamagedManifestError as error:
            return Verification(checked=1, damage={MANIFEST: str(error)})
    expected, damage = state.expected(), {}
    for path, sha256 in sorted(expected.items()):
        check_cancelled()
        found = disk.sha256(path)
        if found is None:
            damage[path] = "missing or unreadable"
        # What was taken over from confluence2md, and not fetched since, has no hash.
        elif sha256 and found != sha256:
            damage[path] = "differs from its hash"
    strays = [] if state.is_site_root else find_strays(disk, state.site, state.owned, state.known_ids())
    return Verification(len(expected), damage, bool(entries), tuple(stray.path for stray in strays))


def verify_export(root: Path) -> Verification:
    require_export(root)
    with explained(root):
        disk = Disk(root)
        found = verify_folder(disk)
        manifest = None if MANIFEST in found.damage else read_manifest(disk.root)
        if manifest is None or manifest.directories is None:
            return found
        checked, damage, strays = found.checked, found.damage, list(found.strays)
        interrupted = found.interrupted or bool(manifest.unfinished)
        for space_id, name in manifest.directories.items():
            part = space_disk(disk, space_id, name, profile_named(manifest.profile).layout.root)
            if is_export(part):
                found = verify_folder(part)
                checked, interrupted = checked + found.checked, interrupted or found.interrupted
                damage.update((from_top(part.prefix, path), fault) for path, fault in found.damage.items())
                strays += (part.prefix + path for path in found.strays)
            elif space_id not in manifest.unfinished:
                damage[part.prefix + MANIFEST] = "missing or unreadable"
    return Verification(checked, damage, interrupted, tuple(strays))
