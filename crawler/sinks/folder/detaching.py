"""Making an export an ordinary docs repository. Blocking.

The mark that keeps exports out comes first and the manifests go last. Each step between can be repeated.
"""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from crawler.errors import FolderError, SettingsError
from crawler.markdown import front_matter
from crawler.result import Detachment
from crawler.settings.sections import CrawlSettings
from crawler.sinks.folder.disk import STATE_DIRECTORY, Disk, explained
from crawler.sinks.folder.edits import Edits
from crawler.sinks.folder.journal import Journal
from crawler.sinks.folder.leftovers import leftovers
from crawler.sinks.folder.manifest import MANIFEST, read_manifest
from crawler.sinks.folder.opening import DETACHED, lock_folder, refuse_part_of_site
from crawler.sinks.folder.profiles import GIT_ATTRIBUTES, Profile, profile_named
from crawler.sinks.folder.space_directories import space_disk
from crawler.sinks.folder.strays import visible_files
from crawler.sinks.folder.verification import require_export
from crawler.state.records import Manifest, PageRecord

Part = tuple[Disk, Manifest]

_MARK = b"These pages came from Confluence and are now edited here. While this file exists, no export runs.\n"
_FRONT_MATTER = re.compile(r"(?s)\ufeff?---(\r?\n)(.*?\n)---(?:\r?\n|\Z)(?:\r?\n)?")
_ENTRY = re.compile(r"(\w*).*\n(?:[ \t-].*\n)*")
_PAGE_ID = re.compile(r"""^page_id: *["']?([\w-]+)""", re.MULTILINE)
_EXPORTERS_KEY = re.compile(
    r"page_id|(?:source|canonical)_url|space_key|is_seed|crawled_at|(?:created|last_modified)_(?:at|by)"
    r"|confluence_parent_id|comment_count|comments_fetch_error|attachments|type|version|restricted|properties"
)
_COPIES = ("edits", "stale")


def detach_folder(root: Path, crawl: CrawlSettings, on_listed: Callable[[Detachment], None]) -> Detachment:
    """`on_listed` is called before anything changes."""
    with explained(root):
        if not (root / DETACHED).exists():
            require_export(root)
        with ExitStack() as held:
            disk = lock_folder(root, crawl, held, even_if_detached=True)
            parts = _read_parts(disk)
            profile = profile_named(parts[0][1].profile if parts else "")
            _require_room(disk, profile)
            if not crawl.dry_run and any(page.source for _, each in parts for page in each.pages.values()):
                raise SettingsError(
                    f"{root} is a backup, and its sources could not be read without its manifest. "
                    f"Make a site from it, with `{root}/ --profile mkdocs -o wiki`, and detach that."
                )
            found = tuple(each for part in parts for each in leftovers(*part, profile))
            result = Detachment(str(disk.root), crawl.dry_run, not parts, found, _copies(disk))
            on_listed(result)
            if crawl.dry_run:
                return result
            if parts:
                _detach(parts, profile)
        _remove_state(disk)
        return replace(result, copies=_copies(disk))


def _read_parts(disk: Disk) -> list[Part]:
    """The top of the folder, and then each space if it holds a whole site. Empty once it is detached."""
    top = read_manifest(disk.root)
    refuse_part_of_site(disk.root, top or Manifest())
    root = profile_named(top.profile if top else "").layout.root
    spaces = ((top and top.directories) or {}).items()
    disks = [disk, *(space_disk(disk, space_id, name, root) for space_id, name in spaces)]
    manifests = [top, *(read_manifest(each.root) for each in disks[1:])]
    is_whole = top and not top.unfinished and all(manifests)
    if not (disk.root / DETACHED).exists() and (not is_whole or any(Journal(each).read() for each in disks)):
        raise SettingsError(f"The last export to {disk.root} did not finish. Run it again, and then detach.")
    return [(each, manifest) for each, manifest in zip(disks, manifests, strict=True) if manifest]


def _require_room(disk: Disk, profile: Profile) -> None:
    old, new = profile.theme_directories
    if old and disk.exists(old) and disk.exists(new):
        raise FolderError(
            f"{disk.root / new} is in the way of {old}, which gets that name. Move it elsewhere."
        )


def _detach(parts: Sequence[Part], profile: Profile) -> None:
    disk, top = parts[0]
    disk.write_own_file(DETACHED, [_MARK], durable=True)
    for part in parts:
        _release_pages(*part, profile)
    _release_settings(disk, top, profile)
    if _text(disk.root / ".gitattributes") == GIT_ATTRIBUTES.decode():
        (disk.root / ".gitattributes").unlink()
    for each, _ in reversed(parts):
        each.remove(MANIFEST)


def _release_pages(disk: Disk, manifest: Manifest, profile: Profile) -> None:
    """They are found by their front matter, as someone may have moved or copied one."""
    attachments = {file.path for page in manifest.pages.values() for file in page.files}
    for directory, name in visible_files(str(disk.root)):
        path = directory + name
        if name.endswith(".md") and path not in attachments and not (disk.root / path).is_symlink():
            text = _text(disk.root / path) or ""
            head = _FRONT_MATTER.match(text)
            if head and (key := _PAGE_ID.search(head[2])) and (page := manifest.pages.get(key[1])):
                _write(disk, path, _released(head, page, path, profile))


def _released(head: re.Match[str], page: PageRecord, path: str, profile: Profile) -> str:
    """With the front matter that a person would have written, and any that one has."""
    line_end, body = head[1], head.string[head.end() :]
    entries = [(match[1], match[0]) for match in _ENTRY.finditer(head[2])]
    title = str(profile.front_matter(page).get("title") or page.title)
    needless = {'status: "current"'}
    if profile.shows_title(path, body, page.title):
        needless.add(front_matter({"title": title}).split("\n")[1])
    has_tags = any(key == "tags" for key, _ in entries)
    kept = "".join(
        entry.replace("labels", "tags", 1) if key == "labels" else entry
        for key, entry in entries
        if not (_EXPORTERS_KEY.fullmatch(key) or entry.rstrip() in needless or (key == "labels" and has_tags))
    )
    # A rule at the very start would be read as front matter.
    return f"---{line_end}{kept}---{line_end * 2}{body}" if kept else line_end * body.startswith("---") + body


def _release_settings(disk: Disk, top: Manifest, profile: Profile) -> None:
    old, new = profile.theme_directories
    edits = Edits(disk, top.generated, rebuild=False, dry_run=False)

    def read(path: str, *, if_unedited: bool = False) -> str | None:
        is_wanted = not if_unedited or disk.sha256(path) == top.generated.get(path)
        return _text(Path(disk.locate(path))) if is_wanted else None

    for path, text in profile.detached_files(read):
        if text is not None:
            _write(disk, path, text)
        elif disk.exists(path):
            if path in top.generated:
                edits.before_removing(path)
            disk.remove(path)
    if old and disk.exists(old):
        os.rename(disk.locate(old), disk.locate(new))


def _text(path: Path) -> str | None:
    """Whatever someone's editor has saved is written back byte for byte."""
    return path.read_bytes().decode(errors="surrogateescape") if path.is_file() else None


def _write(disk: Disk, path: str, text: str) -> None:
    with explained(disk.root / path):
        disk.write_own_file(path, [text.encode(errors="surrogateescape")])


def _copy_directories(disk: Disk) -> list[Path]:
    state = disk.root / STATE_DIRECTORY
    return [path for name in _COPIES for path in (*state.glob(name), *state.glob(f"spaces/*/{name}"))]


def _copies(disk: Disk) -> tuple[str, ...]:
    return tuple(sorted(path.relative_to(disk.root).as_posix() for path in _copy_directories(disk)))


def _remove_state(disk: Disk) -> None:
    """All but the copies of what someone edited, which stay out of Git."""
    state, copies = disk.root / STATE_DIRECTORY, _copy_directories(disk)
    if not copies:
        shutil.rmtree(state)
    for path in sorted(state.rglob("*"), reverse=True):
        if path != state / ".gitignore" and not any(map(path.is_relative_to, copies)):
            with suppress(OSError):  # It leads to a copy.
                path.rmdir() if path.is_dir() else path.unlink()
