"""The files of an export, in a zip or in its unpacked folder, and the limits within which they are read.

Nothing is unpacked, and nothing is written. docs/export-zips.md states the limits.
"""

import gzip
import io
import os
import posixpath
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from crawler.errors import SettingsError
from crawler.sources.archive import FORMS

MIB = 1024 * 1024

MAX_RECORD_BYTES = 64 * MIB
"""One XML object, CSV row or HTML file. Confluence itself takes pages of 5 MB."""
MAX_RECORD_ELEMENTS = 1_000_000
MAX_RATIO = 200
"""Unpacked size to packed size. Real exports stay under 40."""
ANY_RATIO_TABLE_BYTES = 100 * MIB
ANY_RATIO_FILE_BYTES = 1024 * MIB
"""Up to these sizes, the ratio is not looked at."""

READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error)
ADVICE = "In Confluence, export the space or the site as XML, CSV or HTML."

_ENCRYPTED = 0x1
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_GZIP = b"\x1f\x8b"
_BUFFER_BYTES = 256 * 1024


class UnreadableError(SettingsError):
    """Its message goes on from the export's name: "... is encrypted"."""


def inflates_too_far(size: int, packed_size: int, any_ratio_bytes: int) -> bool:
    return size > max(any_ratio_bytes, MAX_RATIO * packed_size)


def record_too_large(name: str) -> UnreadableError:
    return UnreadableError(
        f"has a record in {name} past the limit of {MAX_RECORD_BYTES // MIB} MB or "
        f"{MAX_RECORD_ELEMENTS:,} elements. Confluence writes none that is so large: export the space again."
    )


class Member(NamedTuple):
    name: str
    """From the export's top, with forward slashes."""
    size: int
    packed_size: int


class Container(ABC):
    def __init__(self, names: Collection[str], on_progress: Callable[[int, int], None]) -> None:
        self._top, main_file = _only_export(names)
        self.form = FORMS[main_file]
        self._on_progress = on_progress
        self._done = self._total = 0

    @abstractmethod
    def members(self, folder: str = "", *, deep: bool = True) -> Iterator[Member]:
        """The files in a folder, whose name ends in a slash, and with `deep` those below it."""

    @abstractmethod
    def open(self, name: str) -> IO[bytes]: ...

    @abstractmethod
    def checksum(self, name: str) -> int:
        """The CRC-32 of a file, which a zip has at hand."""

    @cached_property
    def top_files(self) -> dict[str, Member]:
        """By name, less the `.gz` that Cloud adds whether or not it has packed a file."""
        return {member.name.removesuffix(".gz"): member for member in self.members(deep=False)}

    def expect(self, members: Iterable[Member | None]) -> None:
        """Count these towards the total of the progress, before they are read with `text`."""
        self._total += sum(member.size for member in members if member)

    @contextmanager
    def text(self, member: Member) -> Iterator[IO[str]]:
        """Unpacked within the limits while it is read."""
        _check_size(member, member.size)
        with ExitStack() as stack:
            stream = _observed(stack.enter_context(self.open(member.name)), self._advance)
            if stream.peek(len(_GZIP)).startswith(_GZIP):
                unpacked = stack.enter_context(gzip.GzipFile(fileobj=stream))
                stream = _observed(unpacked, lambda _: _check_size(member, unpacked.tell()))
            yield stack.enter_context(io.TextIOWrapper(stream, "utf-8-sig", errors="replace", newline=""))

    def _advance(self, size: int) -> None:
        self._done += size
        self._on_progress(self._done, self._total)


@contextmanager
def open_container(path: Path, on_progress: Callable[[int, int], None]) -> Iterator[Container]:
    if path.is_dir():
        yield _Folder(path, on_progress)
        return
    if not path.is_file():
        raise UnreadableError(
            "is not a regular file. Save the export as one."
            if path.exists()
            else "does not exist. Give the path of a Confluence export, or the whole URL of a page."
        )
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise _not_a_zip(path) from None
    with archive:
        yield _Zip(archive, on_progress)


class _Zip(Container):
    def __init__(self, archive: zipfile.ZipFile, on_progress: Callable[[int, int], None]) -> None:
        # Some tools on Windows write backslashes.
        entries = {info.filename.replace("\\", "/").lstrip("/"): info for info in archive.infolist()}
        if any(info.flag_bits & _ENCRYPTED for info in entries.values()):
            raise UnreadableError("is encrypted. Unpack it with its password, and give the folder.")
        if any(info.compress_type not in _METHODS for info in entries.values()):
            raise UnreadableError(
                "is compressed by a method that Confluence does not use. Unpack it, and give the folder."
            )
        super().__init__(entries, on_progress)
        self._archive = archive
        self._entries = entries

    def members(self, folder: str = "", *, deep: bool = True) -> Iterator[Member]:
        start = self._top + folder
        for name, info in self._entries.items():
            if name.startswith(start) and not name.endswith("/") and (deep or "/" not in name[len(start) :]):
                yield Member(name.removeprefix(self._top), info.file_size, info.compress_size)

    def open(self, name: str) -> IO[bytes]:
        return self._archive.open(self._entries[self._top + name])

    def checksum(self, name: str) -> int:
        return self._entries[self._top + name].CRC


class _Folder(Container):
    def __init__(self, path: Path, on_progress: Callable[[int, int], None]) -> None:
        found = (each for pattern in ("*", "*/*") for each in path.glob(pattern))
        super().__init__([each.relative_to(path).as_posix() for each in found], on_progress)
        self._path = path / self._top

    def members(self, folder: str = "", *, deep: bool = True) -> Iterator[Member]:
        """A symbolic link is left out: unpacking can make one, and it could lead to any file."""
        folders = [""]
        while folders:
            here = folders.pop()
            with os.scandir(self._path / here) as entries:
                for entry in entries:
                    name = here + entry.name
                    if entry.is_dir(follow_symlinks=False):
                        if folder.startswith(f"{name}/") or (deep and name.startswith(folder)):
                            folders.append(f"{name}/")
                    elif entry.is_file(follow_symlinks=False) and name.startswith(folder):
                        size = entry.stat().st_size
                        yield Member(name, size, size)

    def open(self, name: str) -> IO[bytes]:
        return (self._path / name).open("rb")

    def checksum(self, name: str) -> int:
        crc = 0
        with self.open(name) as file:
            while chunk := file.read(_BUFFER_BYTES):
                crc = zlib.crc32(chunk, crc)
                self._advance(0)
        return crc


def _only_export(names: Collection[str]) -> tuple[str, str]:
    """The export's top and the file that tells its form. That lies at the top, or in a folder just below."""
    upper = [name for name in names if name.count("/") <= 1]
    for main in FORMS:
        tops = {name.removesuffix(main) for name in upper if posixpath.basename(name) == main}
        if len(tops) > 1 and "" not in tops:
            raise UnreadableError(f"holds {len(tops)} exports. Give the folder of one of them.")
        if tops:
            return min(tops), main
    upper = [name.lower() for name in upper]
    if any(name.endswith(".pdf") for name in upper):
        raise UnreadableError(f"is a PDF export, which lacks the pages' source. {ADVICE}")
    if any(name.endswith(".zip") for name in upper):
        raise UnreadableError("is not a Confluence export, but it holds a zip. Give that zip itself.")
    raise UnreadableError(
        f"is not a Confluence export: it has no entities.xml, content.csv or index.html. {ADVICE}"
    )


def _not_a_zip(path: Path) -> UnreadableError:
    with path.open("rb") as file:
        start = file.read(1024)
    if not start:
        return UnreadableError("is empty. Download the export again.")
    if start.startswith(b"PK"):
        return UnreadableError("is a zip that is cut short or damaged. Download or copy it again.")
    if start.startswith(b"%PDF"):
        return UnreadableError(f"is a PDF export, which lacks the pages' source. {ADVICE}")
    if path.name in FORMS:
        return UnreadableError("is only one file of an export. Give the folder that holds it, or the zip.")
    if b"<html" in start.lower():
        return UnreadableError(
            "is an HTML page and not a zip. Give the folder of an HTML export, or `convert` one page. "
            "If a download saved the sign-in page, sign in and try again."
        )
    return UnreadableError(f"is not a zip, so it is not a Confluence export. {ADVICE}")


def _check_size(member: Member, size: int) -> None:
    if inflates_too_far(size, member.packed_size, ANY_RATIO_TABLE_BYTES):
        raise UnreadableError(
            f"is past a size limit: {member.name} unpacks to more than {MAX_RATIO} times its size, "
            "as no real export does. If you trust it, unpack it and give the folder."
        )


class _Observed(io.RawIOBase):
    def __init__(self, stream: IO[bytes] | gzip.GzipFile, on_read: Callable[[int], None]) -> None:
        self._stream = stream
        self._on_read = on_read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._on_read(len(data))
        return len(data)


def _observed(stream: IO[bytes] | gzip.GzipFile, on_read: Callable[[int], None]) -> io.BufferedReader:
    return io.BufferedReader(_Observed(stream, on_read), _BUFFER_BYTES)
