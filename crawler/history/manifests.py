"""What the export's manifests say, on the disk or in Git: which files are its own, and what has happened."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct

from crawler.hrefs import from_top
from crawler.sinks.folder.disk import sha256
from crawler.sinks.folder.manifest import MANIFEST
from crawler.sinks.folder.profiles import GIT_ATTRIBUTES, PROFILES, ROOTS
from crawler.state.kept import page_path

ReadFile = Callable[[str], bytes | None]
# Each new page has a commit of its own, so a first export need not name them all again.
_MOST_ADDED_NAMED = 200


class _File(Struct, frozen=True, gc=False):
    id: str = ""
    name: str = ""
    path: str = ""
    sha256: str = ""


class _Sync(Struct, frozen=True, gc=False):
    comments: str = ""


class _Page(Struct, frozen=True, gc=False):
    local_path: str
    sha256: str = ""
    title: str = ""
    version: int = 0
    space_key: str = ""
    parent_id: str | None = None
    status: str = ""
    labels: tuple[str, ...] = ()
    restriction: str = ""
    source: str = ""
    comment_count: int = 0
    files: tuple[_File, ...] = ()
    sync: _Sync = _Sync()


class _Manifest(Struct):
    """A part of it, as a whole manifest takes many times the memory."""

    profile: str = ""
    pages: dict[str, _Page] = {}
    generated: dict[str, str] = {}
    starters: dict[str, str] = {}
    directories: dict[str, str] = {}


def exported_files(read: ReadFile) -> Iterator[tuple[str, str, str]]:
    """Each path with its hash, and with the page's id if it is a page's file. A manifest has no hash.

    A file that is written once and then belongs to the user counts only while it is as it was written.
    """
    if (top := _manifest(read(MANIFEST))) is None:
        return
    yield from _named(top, "")
    for directory in (f"{root}{name}/" for name in top.directories.values() for root in ROOTS):
        if space := _manifest(read(directory + MANIFEST)):
            yield from _named(space, directory)
    first_hashes = {".gitattributes": sha256(GIT_ATTRIBUTES), **top.starters}
    if (profile := PROFILES.get(top.profile)) and profile.git_ignore:
        first_hashes[".gitignore"] = sha256(profile.git_ignore.encode())
    yield from (
        (path, first, "") for path, first in first_hashes.items() if sha256(read(path) or b"") == first
    )


def what_happened(manifests: Iterable[tuple[bytes | None, bytes | None]]) -> Iterator[str]:
    """A line for each event, given the old and the new content of each manifest that has changed."""
    before: dict[str, _Page] = {}
    after: dict[str, _Page] = {}
    for contents in manifests:
        old, new = ((_manifest(content) or _Manifest()).pages for content in contents)
        before |= {key: page for key, page in old.items() if page != new.get(key)}
        after |= {key: page for key, page in new.items() if page != old.get(key)}
    yield from (f"Page removed: {page.title} ({key})" for key, page in before.items() if key not in after)
    added = [key for key in after if key not in before]
    if len(added) > _MOST_ADDED_NAMED:
        yield f"Pages added: {len(added):,}"
    else:
        yield from (f"Page added: {after[key].title} ({key})" for key in added)
    for key in filter(before.__contains__, after):
        yield from _page_events(before[key], after[key], f"{after[key].title} ({key})")


def _page_events(old: _Page, new: _Page, page: str) -> Iterator[str]:
    more_comments = new.comment_count - old.comment_count
    events = {
        f"Page edited: {page}, now version {new.version}": new.version > old.version,
        f"Page renamed: {page}, from {old.title}": new.title != old.title,
        f"Page moved: {page}": (new.space_key, new.parent_id) != (old.space_key, old.parent_id),
        f"Page now {new.status}: {page}": new.status != old.status,
        f"Labels changed: {page}": new.labels != old.labels,
        f"Restriction {'set' if new.restriction else 'lifted'}: {page}": new.restriction != old.restriction,
        f"Comment added: {page}": more_comments > 0,
        f"Comment removed: {page}": more_comments < 0,
        f"Comment changed: {page}": not more_comments and new.comment_count and new.sync != old.sync,
    }
    yield from (line for line, has_happened in events.items() if has_happened)
    had, has = _saved(old), _saved(new)
    for key, file in {**had, **has}.items():
        if key not in had or key not in has:
            yield f"File {'added' if key in has else 'removed'}: {file.name} ({key}) on {page}"
        elif file.sha256 != had[key].sha256:
            yield f"File replaced: {file.name} ({key}) on {page}"
        elif file.name != had[key].name:
            yield f"File renamed: {file.name} ({key}) on {page}, from {had[key].name}"


def _saved(page: _Page) -> Mapping[str, _File]:
    return {file.id: file for file in page.files if file.path}


def _manifest(content: bytes | None) -> _Manifest | None:
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(content or b"", type=_Manifest)
    return None


def _named(manifest: _Manifest, directory: str) -> Iterator[tuple[str, str, str]]:
    yield directory + MANIFEST, "", ""
    yield from ((directory + path, digest, "") for path, digest in manifest.generated.items())
    for page_id, page in manifest.pages.items():
        yield directory + page.local_path, page.sha256, page_id
        if page.source:
            yield directory + page_path(page_id), page.source, ""
        yield from ((from_top(directory, file.path), file.sha256, "") for file in page.files if file.path)
