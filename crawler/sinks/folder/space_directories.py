"""Where each space lies in a whole-site folder. Blocking."""

import os
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from crawler.errors import FolderError
from crawler.model import Space
from crawler.names import is_device_name, slug
from crawler.sinks.folder.disk import Disk, explained
from crawler.sinks.folder.manifest import MANIFEST, DamagedManifestError, read_manifest
from crawler.sinks.folder.profiles import ROOTS
from crawler.state.records import Manifest

LONGEST_NAME = 40
# Names that MkDocs, or one of the profiles, gives a meaning at the top.
_RESERVED = ("assets", "attachments", "css", "docs", "img", "index", "js", "search", "site", "templates")


def new_directory(disk: Disk, space: Space, taken: Container[str]) -> str:
    """The key in lower case, and the id too if something else has that name."""
    name, with_id = _names(space)
    is_free = name not in taken and all(_is_free(disk.root / root / name, space.id) for root in ROOTS)
    return name if is_free else with_id


def space_disk(disk: Disk, space_id: str, name: str, root: str) -> Disk:
    """Under `root`, unless the space still lies where another profile put it."""
    found = (each for each in (root, *ROOTS) if disk.exists(f"{each}{name}/{MANIFEST}"))
    begun = (each for each in (root, *ROOTS) if disk.exists(f"{each}{name}"))
    place = next(found, None)
    if place is None and disk.state_file(f"spaces/{space_id}/journal.jsonl").exists():
        place = next(begun, None)
    return disk.part(f"{root if place is None else place}{name}/", f"spaces/{space_id}/")


def move_directory(disk: Disk, old: str, new: str) -> None:
    source, target = disk.locate(old.rstrip("/")), disk.locate(new.rstrip("/"))
    if os.path.lexists(target):
        raise FolderError(f"{target} is in the way of the space that lies in {source}. Move it elsewhere.")
    with explained(target):
        os.renames(source, target)


def lying_spaces(disk: Disk) -> Iterator[tuple[str, Manifest]]:
    """For a folder whose own manifest is lost: each space's, with the name of its directory."""
    for path in sorted(path for root in ROOTS for path in disk.root.glob(f"{root}*/{MANIFEST}")):
        manifest, name = None, path.parent.name
        with suppress(FolderError, OSError):
            manifest = read_manifest(path.parent)
        # A copy under a name of someone's own is theirs.
        if manifest and manifest.part_of_site and any(name in _names(each) for each in manifest.spaces[:1]):
            yield name, manifest


def _names(space: Space) -> tuple[str, str]:
    name = slug(space.former_key, LONGEST_NAME)
    if name in _RESERVED or is_device_name(name):
        name += "-space"
    return name, f"{name}-{space.id}"


def _is_free(place: Path, space_id: str) -> bool:
    """The space's own manifest may lie there, though the root's does not say so."""
    if os.path.islink(place) or place.is_file():
        return False
    try:
        manifest = read_manifest(place)
    except DamagedManifestError:
        return True
    except (FolderError, OSError):
        return False
    return manifest is None or (manifest.part_of_site and all(s.id == space_id for s in manifest.spaces[:1]))
