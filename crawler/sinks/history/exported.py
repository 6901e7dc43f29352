"""Which files are the export's, as its manifests say on the disk or in a commit."""

from collections.abc import Callable, Iterator

import msgspec
from msgspec import Struct

from crawler.sinks.folder.disk import sha256
from crawler.sinks.folder.manifest import MANIFEST
from crawler.sinks.folder.profiles import GIT_ATTRIBUTES, PROFILES
from crawler.sinks.folder.space_directories import ROOTS

ReadFile = Callable[[str], bytes | None]


class _File(Struct, gc=False):
    path: str = ""


class _Page(Struct, gc=False):
    local_path: str
    files: tuple[_File, ...] = ()


class _Manifest(Struct):
    """Only the paths, as a whole manifest takes many times the memory."""

    profile: str = ""
    pages: dict[str, _Page] = {}
    generated: dict[str, str] = {}
    starters: dict[str, str] = {}
    directories: dict[str, str] = {}


def exported_files(read: ReadFile) -> Iterator[str]:
    """A file that is written once and then belongs to the user counts only while it is as it was written."""
    if (manifest := _manifest(read, "")) is None:
        return
    yield from _named(manifest, "")
    for directory in (f"{root}{name}/" for name in manifest.directories.values() for root in ROOTS):
        if space := _manifest(read, directory):
            yield from _named(space, directory)
    first_hashes = {".gitattributes": sha256(GIT_ATTRIBUTES), **manifest.starters}
    if (profile := PROFILES.get(manifest.profile)) and profile.git_ignore:
        first_hashes[".gitignore"] = sha256(profile.git_ignore.encode())
    yield from (path for path, first_hash in first_hashes.items() if sha256(read(path) or b"") == first_hash)


def _manifest(read: ReadFile, directory: str) -> _Manifest | None:
    try:
        return msgspec.json.decode(read(directory + MANIFEST) or b"", type=_Manifest)
    except msgspec.DecodeError:
        return None


def _named(manifest: _Manifest, directory: str) -> Iterator[str]:
    yield from (directory + path for path in (MANIFEST, *manifest.generated))
    for page in manifest.pages.values():
        yield from (directory + path for path in (page.local_path, *(f.path for f in page.files)) if path)
