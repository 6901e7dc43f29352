"""Confluence's own export, a zip or its unpacked folder, as a source.

The module of its form reads it once into a temporary SQLite file (`index`), from which `source` answers.
Attachments stay in the `container` until they are asked for. All of these are imported only when an export
is opened, so that a run against a site does not pay for them.
"""

import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from anyio import from_thread, to_thread

if TYPE_CHECKING:
    from crawler.sources.archive.source import ArchiveSource

FORMS = {
    "entities.xml": "xml_form",
    "content.csv.gz": "csv_form",
    "content.csv": "csv_form",
    "index.html": "html_form",
}
"""The file by which each form is known, and the module that reads it; the first that is found counts.

Such a module has `read(container, index)`, which adds its records to the index and returns a `Descriptor`.
"""

_PROGRESS_STEPS = 200
_PATH = re.compile(r"(\.{0,2}[/\\]|[A-Za-z]:[/\\]).*|.*\.zip", re.IGNORECASE | re.DOTALL)
_KEY = re.compile(r"~[^/\\]+|\w+")
_ZIP = b"PK\3\4"


def names_an_export(target: str, *, has_site: bool) -> bool:
    """Blocking. Beside a site, a word stays a space key unless an export has that name."""
    if "://" in target:
        return False
    if _PATH.fullmatch(target):
        return True
    if not os.path.exists(target):
        return False
    return not _KEY.fullmatch(target) or _looks_like_export(Path(target), has_site=has_site)


def _looks_like_export(path: Path, *, has_site: bool) -> bool:
    if not os.path.isdir(path):
        return not has_site or _starts_like_a_zip(path)
    # An HTML export unpacks to a folder that is named by its space's key.
    names = FORMS.keys() - {"index.html"} if has_site else FORMS.keys()
    return any(os.path.exists(path / name) or any(path.glob(f"*/{name}")) for name in names)


def _starts_like_a_zip(path: Path) -> bool:
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return file.read(len(_ZIP)) == _ZIP
    return False


@asynccontextmanager
async def open_archive(
    path: Path, on_progress: Callable[[int, int], None] | None = None
) -> AsyncIterator["ArchiveSource"]:
    """Read the whole export, so that one that cannot be used is refused before anything is written.

    `on_progress` is given the bytes read so far, and their total.
    """
    from crawler.sources.archive.index import explained_index, read_export
    from crawler.sources.archive.source import ArchiveSource

    told = -1

    def progress(done: int, total: int) -> None:
        nonlocal told
        from_thread.check_cancelled()
        if on_progress and (step := done * _PROGRESS_STEPS // max(total, 1)) > told:
            told = step
            from_thread.run_sync(on_progress, done, total)

    with ExitStack() as stack:
        with explained_index(path):
            source = await to_thread.run_sync(lambda: ArchiveSource(*read_export(path, stack, progress)))
        yield source
