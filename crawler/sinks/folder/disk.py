"""Blocking file operations that stay inside the export folder. They run in worker threads."""

import errno
import hashlib
import io
import itertools
import os
import re
import shutil
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from anyio.from_thread import check_cancelled

from crawler.errors import FileError, FolderError
from crawler.hrefs import from_top

STATE_DIRECTORY = ".crawler"
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT)
# A manifest must not reach Git's files or ours. Azure's wiki has the only hidden names that an export needs.
_HIDDEN_OR_EMPTY_PART = re.compile(r"(?:\A(?!\.attachments/)|[/\\])(?!\.order\Z)(?:[./\\]|\Z)")
_SHARED_ATTACHMENTS = "../.attachments/"


def sha256(content: bytes | bytearray) -> str:
    return hashlib.sha256(content).hexdigest()


class explained:
    """Turns an OSError into ours. A full disk ends the run, whichever file met it.

    A class, as each file passes it three times and `contextmanager` costs several times as much.
    """

    def __init__(self, path: object, error_type: type[FolderError] = FolderError) -> None:
        self._path = path
        self._error_type = error_type

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not isinstance(error, OSError):
            return
        if error.errno in _OUT_OF_SPACE:
            raise FolderError(
                f"The disk is full: cannot write {self._path}. "
                "Free some space and run again; the export resumes."
            ) from None
        raise self._error_type(
            f"Cannot write or read {self._path}: {error.strerror}. "
            "Check its permissions, or choose another folder with --output (CRAWLER_OUTPUT_DIR)."
        ) from None


class Disk:
    """Paths are relative to the folder, with `/`."""

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        self._prefix = os.path.join(self.root, "")
        self._inside: set[str] = set()
        self._made: set[str] = set()
        self._serial = itertools.count()
        self.prefix = ""
        """Leads from the export folder to `root`, which in a whole-site folder is a space's directory."""
        self.top = self
        self._state_prefix = ""

    def part(self, prefix: str, state_prefix: str) -> "Disk":
        """The directory at `prefix`, with its state below this folder's."""
        part = Disk(Path(self.locate(f"{prefix}any")).parent)
        part.prefix, part.top, part._state_prefix = prefix, self, state_prefix
        return part

    def locate(self, path: str) -> str:
        """The place of a file that the manifest names or the export writes."""
        if self.prefix and path.startswith(_SHARED_ATTACHMENTS):
            return self.top.locate(from_top(self.prefix, path))
        if _HIDDEN_OR_EMPTY_PART.search(path) or "\0" in path:
            raise self._escape(path)
        return self._place(path)

    def _place(self, path: str) -> str:
        directory = path.rpartition("/")[0]
        if directory not in self._inside:
            self._require_inside(directory, path)
            self._inside.add(directory)
        full = os.path.join(self._prefix, path) if ":" in path else self._prefix + path  # as in C:name
        if not full.startswith(self._prefix):
            raise self._escape(path)
        if os.path.islink(full):
            self._require_inside(path, path)
        return full

    def state_file(self, name: str) -> Path:
        return Path(self.top._place(f"{STATE_DIRECTORY}/{self._state_prefix}{name}"))

    def write_state_file(self, name: str, chunks: Iterable[bytes]) -> None:
        target = self.state_file(name)
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.staged(chunks) as temporary:
            os.replace(temporary, target)

    def write_own_file(self, name: str, chunks: Iterable[bytes], *, durable: bool = False) -> None:
        """For a file whose name no manifest chose, such as the manifest itself."""
        target = self.root / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.staged(chunks, durable=durable) as temporary:
            self.copy_mode(str(target), temporary)
            os.replace(temporary, target)

    def write_if_absent(self, name: str, content: bytes) -> None:
        if not os.path.lexists(self.root / name):
            self.write_own_file(name, [content])

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.locate(path))

    def same_file(self, path: str, other: str | None) -> bool:
        """On macOS and Windows, two spellings can be one file."""
        try:
            return other is not None and os.path.samefile(self.locate(path), self.locate(other))
        except OSError:
            return False

    @staticmethod
    def copy_mode(old: str, new: str) -> None:
        """Someone may have closed a file to others, and its successor must not open it again."""
        with suppress(FileNotFoundError, NotADirectoryError):
            shutil.copymode(old, new)

    def sha256(self, path: str) -> str | None:
        try:
            with open(self.locate(path), "rb", buffering=0) as file:
                digest = hashlib.sha256()
                while chunk := file.read(1 << 16):
                    check_cancelled()
                    digest.update(chunk)
                return digest.hexdigest()
        except OSError:
            return None

    def size(self, path: str) -> int:
        try:
            return os.path.getsize(self.locate(path))
        except OSError:
            return 0

    def read(self, path: str, limit: int = -1) -> bytes | None:
        try:
            with open(self.locate(path), "rb") as file:
                return file.read(limit)
        except OSError:
            return None

    def clear_temporary_files(self) -> None:
        directory = self.state_file("tmp")
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(exist_ok=True)

    def temporary_name(self) -> str:
        return f"{self.top._prefix}{STATE_DIRECTORY}/tmp/{next(self.top._serial)}"

    @contextmanager
    def staged(self, chunks: Iterable[bytes], *, durable: bool = False) -> Iterator[str]:
        """A whole temporary file, ready to be renamed; it is removed if it was not."""
        name = self.temporary_name()
        try:
            # With the buffer's size given, Python does not ask whether the file is a terminal.
            with open(name, "wb", buffering=io.DEFAULT_BUFFER_SIZE) as file:
                file.writelines(chunks)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            yield name
        except BaseException:
            discard(name)
            raise

    def rename(self, source: str, target: str) -> None:
        """Both are places, as `locate` gives them."""
        directory = os.path.dirname(target)
        if directory not in self._made:
            os.makedirs(directory, exist_ok=True)
            self._made.add(directory)
        os.replace(source, target)

    def remove(self, path: str) -> None:
        """Remove a file, and the directories that this leaves empty."""
        if self.prefix and path.startswith(_SHARED_ATTACHMENTS):
            self.top.remove(from_top(self.prefix, path))
            return
        with explained(path, FileError), suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(self.locate(path))
        with suppress(OSError):
            while path := path.rpartition("/")[0]:
                os.rmdir(self._prefix + path)

    def _require_inside(self, path: str, named: str) -> None:
        if not f"{os.path.realpath(os.path.join(self._prefix, path))}{os.sep}".startswith(self._prefix):
            raise self._escape(named)

    def _escape(self, path: str) -> FolderError:
        return FolderError(
            f"Refusing the path {path!r}: it is hidden, or leads outside {self.root}. "
            "Remove the symbolic link on its way, or correct metadata.json."
        )


def discard(name: str) -> None:
    with suppress(OSError):
        os.unlink(name)


_NAME = "intact.bin"


class IntactFiles:
    """Remembers, as eight bytes a file, the size and times at which its hash was last right. Blocking.

    It is only a cache: without it, as in a fresh clone, every file is hashed once.
    """

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._seen = array("Q")
        self._unsaved = False

    def damaged(self, expected: dict[str, str]) -> set[str]:
        """Which of these paths lack a file with that hash."""
        stored = array("Q")
        with suppress(OSError, ValueError):
            stored.frombytes(self._disk.state_file(_NAME).read_bytes())
        known, damaged = set(stored), set()
        for path, sha256 in expected.items():
            check_cancelled()
            mark = _mark(self._disk.locate(path), sha256)
            if mark is not None and (mark in known or self._disk.sha256(path) == sha256):
                self._seen.append(mark)
                self._unsaved |= mark not in known
            else:
                damaged.add(path)
        return damaged

    def note(self, place: str, sha256: str) -> None:
        """`place` is as `Disk.locate` gives it."""
        if (mark := _mark(place, sha256)) is not None:
            self._seen.append(mark)
            self._unsaved = True

    def save(self) -> None:
        if self._unsaved:
            self._disk.write_state_file(_NAME, [self._seen.tobytes()])


def _mark(place: str, sha256: str) -> int | None:
    try:
        found = os.stat(place)
    except OSError:
        return None
    facts = f"{sha256} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns} {found.st_ino}"
    return int.from_bytes(hashlib.blake2b(facts.encode(), digest_size=8).digest())
