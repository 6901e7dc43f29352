"""Keeping what someone changed in the folder, before the export replaces or removes it."""

import os
import re
import shutil
from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property

from crawler.clock import now
from crawler.errors import FileError
from crawler.names import fold
from crawler.sinks.folder.changes import keep_warning
from crawler.sinks.folder.disk import Disk, explained
from crawler.sinks.folder.journal import FileEntry, PageWritten
from crawler.sinks.folder.page_file import opening
from crawler.sinks.folder.strays import is_kept_source

_EXPORT_TIME = re.compile(rb"^crawled_at: .*$", re.MULTILINE)


class Edits:
    """Blocking. What it has to say waits in `messages`, since it runs in worker threads."""

    def __init__(self, disk: Disk, owned: Mapping[str, str], *, rebuild: bool, dry_run: bool) -> None:
        self._disk = disk
        self._owned = owned
        self._rebuild = rebuild
        self._dry_run = dry_run
        self._run = now().replace(":", "")
        self._messages: deque[str] = deque()

    def messages(self) -> Iterator[str]:
        while self._messages:
            yield self._messages.popleft()

    def before_replacing(self, entry: FileEntry, content: bytes | None = None) -> None:
        """For a path at which there is a file. Raises `FileError` if that is someone else's."""
        path = entry.path
        found = self._disk.sha256(path)
        if found == entry.sha256:
            return
        if owned := (path if path in self._owned else self._other_spelling(path)):
            # What was taken over from confluence2md has no hash to tell by.
            if self._owned[owned] not in ("", found):
                self._keep(path, "was edited here, and now follows the site again")
        elif isinstance(entry, PageWritten) and (old := self._page_of(entry)):
            if _EXPORT_TIME.sub(b"", old, 1) != _EXPORT_TIME.sub(b"", content or b"", 1):
                self._keep(path, "is not in metadata.json, and now follows the site again")
        elif is_kept_source(self._disk, path):
            self._keep(path, "is not in metadata.json, and now follows the site again")
        elif self._rebuild:
            self._keep(path, "is not in metadata.json, and --rebuild replaces it")
        else:
            raise FileError(
                f"{path} is in the way, and metadata.json does not name it. "
                "Move it, or let --rebuild replace it."
            )

    def before_removing(self, path: str) -> None:
        expected = self._owned[path]
        if expected and self._disk.exists(path) and self._disk.sha256(path) != expected:
            self._keep(path, "was edited here, and has now moved or left the export")

    def set_aside(self, path: str, why: str) -> None:
        self._keep(path, why, "stale")
        if not self._dry_run:
            self._disk.remove(path)

    def _keep(self, path: str, why: str, directory: str = "edits") -> None:
        copy = self._disk.state_file(f"{directory}/{self._run}/{path.removeprefix('../')}")
        while os.path.lexists(copy):
            copy = copy.with_name(f"_{copy.name}")
        if self._dry_run:
            self._messages.append(f"A real run would keep a copy in {copy} and say: {path} {why}.")
            return
        with explained(path, FileError):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._disk.locate(path), copy)
            message = f"{path} {why}. Its old content is kept in {copy}"
            keep_warning(self._disk, message)
        self._messages.append(message)

    def _page_of(self, entry: PageWritten) -> bytes | None:
        """A run that was killed, in a checkout that kept its files but not its journal, leaves such files."""
        start = opening(entry.record.id)
        return self._disk.read(entry.path) if self._disk.read(entry.path, len(start)) == start else None

    @cached_property
    def _owned_by_fold(self) -> dict[str, str]:
        return {fold(path): path for path in tuple(self._owned)}

    def _other_spelling(self, path: str) -> str | None:
        other = self._owned_by_fold.get(fold(path))
        return other if other and self._disk.same_file(path, other) else None


def keep_staged(disk: Disk, path: str, content: bytes) -> str | None:
    """Keep an edit that only Git's index has. Returns the warning, or None if there is a copy already."""
    edits = disk.state_file("edits")
    if any((run / path).is_file() and (run / path).read_bytes() == content for run in edits.glob("*")):
        return None
    copy = edits / f"{now().replace(':', '')}-staged" / path
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(content)
    message = f"{path} was edited in Git's index, and now follows the site again. The edit is kept in {copy}"
    keep_warning(disk, message)
    return message
