"""Checking a folder of either kind against its manifests, offline. Blocking."""

from pathlib import Path

from crawler.result import Verification
from crawler.sinks.folder.disk import Disk, explained
from crawler.sinks.folder.manifest import MANIFEST, read_manifest
from crawler.sinks.folder.profiles import profile_named
from crawler.sinks.folder.verification import is_export, require_export, verify_folder
from crawler.sinks.site.directories import space_disk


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
                damage.update((part.prefix + path, fault) for path, fault in found.damage.items())
                strays += (part.prefix + path for path in found.strays)
            elif space_id not in manifest.unfinished:
                damage[part.prefix + MANIFEST] = "missing or unreadable"
    return Verification(checked, damage, interrupted, tuple(strays))
