"""What a run has done since the manifest was written, one JSON object a line, and the state that both give.

A line is written before its file is renamed into place, and both happen under one lock. So after a kill
only the last line can be untrue, and one look at the disk tells whether it is.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from crawler.sinks.folder.disk import Disk, explained
from crawler.state.kept import page_path
from crawler.state.records import FileRecord, Manifest, PageRecord, Remembered
from crawler.state.snapshot import Snapshot


class Started(Struct, tag="started"):
    site: str
    profile: str = ""
    names: str = ""
    redirects: bool = False
    remembered: Remembered | None = None


class PageWritten(Struct, tag="page"):
    record: PageRecord

    @property
    def path(self) -> str:
        return self.record.local_path

    @property
    def sha256(self) -> str:
        return self.record.sha256


class FileSaved(Struct, tag="file"):
    page_id: str
    record: FileRecord

    @property
    def path(self) -> str:
        return self.record.path

    @property
    def sha256(self) -> str:
        return self.record.sha256


class Generated(Struct, tag="generated"):
    path: str
    sha256: str


class SourceSaved(Struct, tag="source"):
    page_id: str
    sha256: str

    @property
    def path(self) -> str:
        return page_path(self.page_id)


class Retiring(Struct, tag="retiring"):
    """Written before the manifest that no longer names these, so that they are not left behind."""

    page_ids: list[str]
    paths: list[str]


FileEntry = PageWritten | FileSaved | Generated | SourceSaved
JournalEntry = Started | FileEntry | Retiring


class Journal:
    """Blocking; safe to call from several threads."""

    def __init__(self, disk: Disk) -> None:
        self.start: Callable[[], Started] | None = None
        """Gives what is written before the first entry of this run."""
        self._disk = disk
        self._path = disk.state_file("journal.jsonl")
        self._length = 0
        self._is_started = False
        self._file: BinaryIO | None = None
        self._lock = threading.Lock()

    def read(self) -> list[JournalEntry]:
        """The entries that hold. The first `append` cuts off whatever follows them."""
        self._length = 0
        if not self._path.exists():
            return []
        entries: list[JournalEntry] = []
        decoder = msgspec.json.Decoder(JournalEntry)
        last_length = 0
        with self._path.open("rb") as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    break
                try:
                    entries.append(decoder.decode(line))
                except (msgspec.DecodeError, ValueError):
                    break
                self._length += (last_length := len(line))
        last = entries[-1] if entries else None
        if isinstance(last, FileEntry) and self._disk.sha256(last.path) != last.sha256:
            entries.pop()
            self._length -= last_length
        return entries

    def append(self, entry: JournalEntry, then: Callable[[], None] | None = None) -> None:
        """Record an entry and carry it out; if `then` fails, the entry is taken back."""
        line = msgspec.json.encode(entry) + b"\n"
        with self._lock:
            if self.start and not self._is_started:
                line = msgspec.json.encode(self.start()) + b"\n" + line
            with explained(self._path):
                if self._file is None:
                    self._path.parent.mkdir(parents=True, exist_ok=True)
                    self._file = self._path.open("ab")
                    self._file.truncate(self._length)
                self._file.write(line)
                self._file.flush()
            try:
                if then:
                    then()
            except BaseException:
                self._file.truncate(self._length)
                raise
            self._length += len(line)
            self._is_started = True

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with explained(self._path):
                file.close()

    def remove(self) -> None:
        self.close()
        self._path.unlink(missing_ok=True)
        self._length, self._is_started = 0, False


def named_files(pages: Mapping[str, PageRecord], generated: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each path with its hash."""
    yield from generated.items()
    for record in pages.values():
        yield record.local_path, record.sha256
        if record.source:
            yield page_path(record.id), record.source
        for file in record.files:
            if file.path:
                yield file.path, file.sha256


def with_newer_source(record: PageRecord, sha256: str) -> PageRecord:
    """A source is written before its page. Until that follows, the record says that the page is due."""
    return replace(record, source=sha256, sync=replace(record.sync, inputs=""))


class FolderState:
    def __init__(self, manifest: Manifest, entries: Iterable[JournalEntry]) -> None:
        self.manifest = manifest
        self.site = manifest.site
        self.profile, self.names, self.redirects = manifest.profile, manifest.names, manifest.redirects
        self.remembered = manifest.remembered
        self.pages = dict(manifest.pages)
        self.generated = dict(manifest.generated)
        self.owned = dict(named_files(self.pages, self.generated))
        """Every path that we may replace or remove, with the hash of what we wrote there, if known."""
        self.damaged: set[str] = set()
        """The paths whose file is missing or is not what we wrote."""
        self._loose: dict[str, dict[str, FileRecord]] = {}
        """By page: the files saved after its record was written."""
        for entry in entries:
            self.apply(entry)

    def apply(self, entry: JournalEntry) -> None:
        match entry:
            case Started():
                self.site = self.site or entry.site
                self.remembered = self.remembered if entry.remembered is None else entry.remembered
                if entry.profile:
                    self.profile, self.names, self.redirects = entry.profile, entry.names, entry.redirects
            case PageWritten(record=page):
                self.pages[page.id] = page
                self._loose.pop(page.id, None)
            case FileSaved():
                self._loose.setdefault(entry.page_id, {})[entry.record.id] = entry.record
            case Generated():
                self.generated[entry.path] = entry.sha256
            case SourceSaved() if held := self.pages.get(entry.page_id):
                self.pages[held.id] = with_newer_source(held, entry.sha256)
            case Retiring():
                self.owned.update(dict.fromkeys(entry.paths, ""))
                for page_id in entry.page_ids:
                    self.pages.pop(page_id, None)
        if isinstance(entry, FileEntry):
            self.owned[entry.path] = entry.sha256
            self.damaged.discard(entry.path)

    def snapshot(self) -> Snapshot:
        manifest = self.manifest
        return Snapshot(
            spaces=manifest.spaces,
            pages=manifest.pages if self.pages == manifest.pages else dict(self.pages),
            containers=manifest.containers,
            withheld=manifest.withheld,
            left_out=manifest.left_out,
            failed_ids=frozenset(manifest.failed_page_ids),
            seed_ids=manifest.seed_page_ids,
            changed_at=manifest.crawl_started_at,
            damaged_paths=frozenset(self.damaged),
            newer_files={page_id: self._files_of(page_id) for page_id in self._loose},
        )

    def expected(self) -> dict[str, str]:
        """The hash that each file of the export should have."""
        hashes = dict(self.generated)
        for page_id in self.pages.keys() | self._loose.keys():
            if record := self.pages.get(page_id):
                hashes[record.local_path] = record.sha256
                if record.source:
                    hashes[page_path(page_id)] = record.source
            for file in self._files_of(page_id):
                if file.path:
                    hashes[file.path] = file.sha256
        return hashes

    @property
    def is_site_root(self) -> bool:
        """It then holds no page itself: those below it are their spaces' affair."""
        return self.manifest.directories is not None

    def known_ids(self) -> Set[str]:
        return self.pages.keys() | self.manifest.withheld.keys()

    def earlier_path(self, entry: FileEntry) -> str | None:
        """Where a page lay before."""
        record = self.pages.get(entry.record.id) if isinstance(entry, PageWritten) else None
        return record.local_path if record else None

    def _files_of(self, page_id: str) -> tuple[FileRecord, ...]:
        recorded = record.files if (record := self.pages.get(page_id)) else ()
        if not (loose := self._loose.get(page_id)):
            return recorded
        paths = {file.path for file in loose.values()}
        return (
            *(file for file in recorded if file.id not in loose and file.path not in paths),
            *loose.values(),
        )
