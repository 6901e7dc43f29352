"""Files that an export wrote but that the manifest no longer names, as after it was lost. Blocking."""

import json
import os
import re
import unicodedata
from collections.abc import Collection, Container, Iterator
from typing import NamedTuple

from anyio.from_thread import check_cancelled

from crawler.names import fold, native_slug, slug
from crawler.sinks.folder.disk import Disk
from crawler.sinks.folder.journal import FolderState
from crawler.sinks.folder.layouts import TITLE_SLUG_LENGTHS, is_name_for
from crawler.sinks.folder.manifest import MANIFEST
from crawler.sinks.folder.page_file import OPENING
from crawler.sinks.folder.profiles import PROFILES
from crawler.sinks.protocol import CommitInput
from crawler.state import kept

_ATTACHMENT_DIRECTORIES = {profile.layout.attachments for profile in PROFILES.values()}
_ATTACHMENT_NAME = re.compile(r"(\d+)_.")
_OPENING_BYTES = 4096


class Stray(NamedTuple):
    path: str
    page_id: str
    space_key: str = ""
    """Of a page; an attachment or a source does not say."""


def find_strays(disk: Disk, site: str, owned: Collection[str], known_ids: Container[str]) -> list[Stray]:
    """A page is known by its front matter, and an attachment by the id of such a page or a known one."""
    pages, files, sources = [], [], []
    for directory, name in visible_files(str(disk.root)):
        if (path := directory + name) in owned:
            continue
        if directory in _ATTACHMENT_DIRECTORIES and (match := _ATTACHMENT_NAME.match(name)):
            files.append(Stray(path, match[1]))
        elif (match := kept.PATH.fullmatch(path)) and match["page"] and is_kept_source(disk, path):
            sources.append(Stray(path, match["page"]))
        elif name.endswith(".md") and (page := _as_page(disk, site, path)):
            pages.append(page)
    stray_ids = {page.page_id for page in pages}
    found = [
        *pages,
        *sources,
        *(file for file in files if file.page_id in stray_ids or file.page_id in known_ids),
    ]
    spellings = {fold(path): path for path in owned} if found else {}
    return sorted(s for s in found if not disk.same_file(s.path, spellings.get(fold(s.path))))


def is_kept_source(disk: Disk, path: str) -> bool:
    return bool(kept.PATH.fullmatch(path)) and disk.read(path, len(kept.OPENING)) == kept.OPENING


def other_pages(disk: Disk, site: str, state: FolderState) -> dict[str, str]:
    """As `Snapshot.other_paths`. A page keeps its name by this even when the manifest is lost."""
    current = {*state.generated, *(page.local_path for page in state.pages.values())}
    paths = (directory + name for directory, name in visible_files(str(disk.root)) if name.endswith(".md"))
    pages = {path: _as_page(disk, site, path) for path in paths if path not in current}
    return {path: page.page_id if page else "" for path, page in pages.items()}


def proven_stale(strays: Collection[Stray], done: CommitInput) -> set[Stray]:
    """Those of which this run has seen that they are outdated, or do not belong in the export."""
    snapshot = done.snapshot

    def is_gone(stray: Stray) -> bool:
        is_listed = stray.page_id in snapshot.pages or stray.page_id in snapshot.failed_ids
        return not is_listed and any(space.has_key(stray.space_key) for space in done.whole_spaces)

    def has_all_files(page_id: str) -> bool:
        page = snapshot.pages.get(page_id)
        return page is None or ("files" not in page.sync.pending and all(file.path for file in page.files))

    gone = {stray.page_id for stray in strays if stray.space_key and is_gone(stray)}
    decided = (stray for stray in strays if stray.page_id in gone or stray.page_id in done.decided_ids)
    return {stray for stray in decided if stray.space_key or has_all_files(stray.page_id)}


def _as_page(disk: Disk, site: str, path: str) -> Stray | None:
    if os.path.islink(disk.root / path) or "\\" in path:
        return None
    match = OPENING.match((disk.read(path, _OPENING_BYTES) or b"").decode(errors="replace"))
    # A copy that someone has saved under a name of their own is theirs.
    if match and match["url"].startswith(site) and _has_our_name(path, match):
        return Stray(path, match["id"], match["key"])
    return None


def _has_our_name(path: str, opening: re.Match[str]) -> bool:
    if f"_{opening['id']}" in path:
        return True
    directory, _, name = f"/{path.removesuffix('.md')}".rpartition("/")
    directory = directory.rpartition("/")[2]
    if name in ("index", directory) and directory.removesuffix("-space") == slug(opening["key"], len(path)):
        return True
    try:
        title = json.loads(opening["title"])
    except ValueError:
        return False
    if any(profile.shows_title(path, "", str(title)) for profile in PROFILES.values()):
        return True
    name = unicodedata.normalize("NFC", directory if name == "index" else name)
    return any(is_name_for(name, native_slug(str(title), length)) for length in TITLE_SLUG_LENGTHS)


def visible_files(root: str) -> Iterator[tuple[str, str]]:
    """Each visible file, as its directory and its name. Another export below this one is left alone."""
    for top, directories, names in os.walk(root):
        check_cancelled()
        if top != root and MANIFEST in names:
            directories.clear()
            continue
        directories[:] = [name for name in directories if _may_hold_ours(name)]
        directory = "" if top == root else f"{os.path.relpath(top, root).replace(os.sep, '/')}/"
        yield from ((directory, name) for name in names if name[0] != ".")


def _may_hold_ours(directory: str) -> bool:
    return f"{directory}/" in _ATTACHMENT_DIRECTORIES or (directory[0] != "." and directory != "node_modules")
