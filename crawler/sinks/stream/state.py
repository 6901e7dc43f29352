"""What a stream remembers between runs, in one SQLite file that is also its lock. Blocking.

An item is written down as delivered before the consumer sees it, so the run always reads what it has done.
The table `unconfirmed` says what to fall back on, and the next opening does so unless `confirm` came first.
"""

import os
import shutil
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
from msgspec import Struct
from msgspec.json import decode, encode
from msgspec.structs import replace

from crawler.errors import StateError
from crawler.model import Space
from crawler.state.records import ContainerRecord, PageRecord, WithheldRecord
from crawler.state.snapshot import Snapshot, shown_settings

T = TypeVar("T")
FORMAT_VERSION = 2
CHANGED_AT = "changed_at"
"""The note of when the last run that delivered anything began."""
REMEMBERED = "remembered"
_APPLICATION_ID = int.from_bytes(b"CCrS", "big")
_SMALLEST_PAGE = 512
# `digests` has one for each name in `Page.changed`, of what the consumer is known to hold.
_PAGE_COLUMNS = "id TEXT PRIMARY KEY, space_id TEXT, record BLOB, digests BLOB"
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE pages ({_PAGE_COLUMNS});
    CREATE TABLE unconfirmed ({_PAGE_COLUMNS});
    CREATE INDEX pages_by_space ON pages (space_id);
    CREATE TABLE spaces (id TEXT PRIMARY KEY, space BLOB, containers BLOB, withheld BLOB);
    CREATE TABLE notes (key TEXT PRIMARY KEY, value BLOB);
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
_RECORD = msgspec.json.Decoder(PageRecord)


class SpaceEntry(Struct, tag="space"):
    """What is remembered of a space besides its pages."""

    id: str
    space: Space | None = None
    containers: dict[str, ContainerRecord] = {}
    withheld: dict[str, WithheldRecord] = {}


def in_doubt(record: PageRecord) -> PageRecord:
    """A record that no page matches, so that the next run yields the page or its removal."""
    return replace(record, sha256="", sync=replace(record.sync, inputs=""))


class StreamState:
    """Any thread may call its methods. Each is one transaction."""

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self.name = name
        """The file's path; empty for a stream without a state."""
        self._database = database
        self._turn = threading.Lock()
        with _explained(name):
            if not _pragma(database, "user_version"):
                database.executescript(_SCHEMA)
        with self._transaction():
            if database.execute("REPLACE INTO pages SELECT * FROM unconfirmed").rowcount:
                database.execute("DELETE FROM unconfirmed")
            rows = database.execute("SELECT id, space FROM spaces ORDER BY rowid")
            self._spaces: dict[str, Space | None] = {key: decode(row, type=Space | None) for key, row in rows}
        self.site = self.note("site", str) or ""

    @property
    def spaces(self) -> tuple[Space, ...]:
        """Needs no I/O."""
        return tuple(filter(None, [*self._spaces.values()]))

    @property
    def space_ids(self) -> list[str]:
        """Also of the spaces in which every page is withheld. Needs no I/O."""
        return [*self._spaces]

    def snapshot(self, space_ids: Collection[str]) -> Snapshot:
        pages: dict[str, PageRecord] = {}
        containers: dict[str, ContainerRecord] = {}
        withheld: dict[str, WithheldRecord] = {}
        with self._transaction() as database:
            for key in space_ids:
                rows = database.execute("SELECT id, record FROM pages WHERE space_id = ?", [key])
                pages |= {page_id: _RECORD.decode(record) for page_id, record in rows}
                for row in database.execute("SELECT containers, withheld FROM spaces WHERE id = ?", [key]):
                    containers |= decode(row[0], type=dict[str, ContainerRecord])
                    withheld |= decode(row[1], type=dict[str, WithheldRecord])
        spaces = tuple(filter(None, map(self._spaces.get, space_ids)))
        return Snapshot(spaces, pages, containers, withheld, changed_at=self.note(CHANGED_AT, str) or "")

    def record(self, page_id: str) -> PageRecord | None:
        return self._value("SELECT record FROM pages WHERE id = ?", page_id, PageRecord)

    def note(self, key: str, kind: type[T]) -> T | None:
        return self._value("SELECT value FROM notes WHERE key = ?", key, kind)

    def notes(self, prefix: str, kind: type[T]) -> dict[str, T]:
        """By the rest of their keys."""
        with self._transaction() as database:
            query = "SELECT key, value FROM notes WHERE substr(key, 1, ?) = ? AND value != ?"
            rows = database.execute(query, [len(prefix), prefix, encode(None)])
            return {key.removeprefix(prefix): decode(value, type=kind) for key, value in rows}

    def set_notes(self, notes: Mapping[str, object]) -> None:
        """Keep values that msgspec can write as JSON."""
        with self._transaction() as database:
            database.executemany(
                "INSERT INTO notes VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = ?2",
                [(key, encode(value)) for key, value in notes.items()],
            )

    def bind(self, site: str) -> None:
        self.set_notes({"site": site})
        self.site = site

    def remember(self, entries: Iterable[PageRecord | SpaceEntry]) -> None:
        """What the consumer need not hear of."""
        with self._transaction():
            for entry in entries:
                self._put_space(entry) if isinstance(entry, SpaceEntry) else self._put_page(entry)

    def offer_page(self, record: PageRecord, digests: Mapping[str, str]) -> set[str]:
        """Returns the keys of the digests that the consumer is known to hold already."""
        held = self._value("SELECT digests FROM pages WHERE id = ?", record.id, dict[str, str]) or {}
        # Until it is confirmed, the consumer may hold either version. Only what they share is sure.
        same = {key: value for key, value in digests.items() if held.get(key) == value}
        with self._transaction():
            self._fall_back_on(record, same)
            self._put_page(record, digests)
        return set(same)

    def offer_removal(self, record: PageRecord) -> None:
        with self._transaction() as database:
            self._fall_back_on(record, {})
            database.execute("DELETE FROM pages WHERE id = ?", [record.id])

    def offer_failure(self, record: PageRecord) -> None:
        """The consumer may drop its copy, so the whole page must come again."""
        with self._transaction():
            self._fall_back_on(record, {})
            self._put_page(in_doubt(record), {})

    def confirm(self) -> None:
        """The consumer has everything that was offered."""
        with self._transaction() as database:
            database.execute("DELETE FROM unconfirmed")

    def load_format_1(self, file: BinaryIO) -> None:
        """It has no digests, so the next delivery of each page counts everything as changed."""
        try:
            header = decode(first := file.readline(10_000), type=_Header)
        except (ValueError, RecursionError):
            raise _not_a_state(self.name) from None
        if (header.format, header.format_version) != ("confluence-crawler stream", 1):
            raise _not_a_state(self.name)
        site, count = header.site, 0
        decoder = msgspec.json.Decoder(_SiteLine | SpaceEntry | _PageLine | _GoneLine)
        with self._transaction() as database:
            for line in (line for line in file if line.endswith(b"\n")):
                count += 1
                match decoder.decode(line):
                    case _SiteLine(url):
                        site = url
                    case _PageLine(record):
                        self._put_page(record)
                    case _GoneLine(page_id):
                        database.execute("DELETE FROM pages WHERE id = ?", [page_id])
                    case entry:
                        self._put_space(entry)
            if count < header.lines or not first.endswith(b"\n"):
                raise _damaged(self.name, "it is cut short")
        self.bind(site)
        written = datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC)
        self.set_notes({CHANGED_AT: f"{written:%Y-%m-%dT%H:%M:%SZ}"})
        self.set_notes({REMEMBERED: shown_settings(self.snapshot([key]) for key in self.space_ids)})

    def _fall_back_on(self, record: PageRecord, digests: Mapping[str, str]) -> None:
        self._database.execute(
            "INSERT INTO unconfirmed VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT (id) DO UPDATE SET space_id = ?2, record = ?3, digests = '{}'",
            (record.id, record.space_id, _encode_record(in_doubt(record)), encode(digests)),
        )

    def _put_page(self, record: PageRecord, digests: Mapping[str, str] | None = None) -> None:
        """Without `digests`, those that it has stay."""
        if record.space_id not in self._spaces:  # until its space has been read to the end
            space = Space(record.space_id, record.space_key, record.space_key)
            self._put_space(SpaceEntry(space.id, space))
        row = (record.id, record.space_id, _encode_record(record))
        self._database.execute(
            "INSERT INTO pages VALUES (?1, ?2, ?3, coalesce(?4, '{}')) ON CONFLICT (id) "
            "DO UPDATE SET space_id = ?2, record = ?3, digests = coalesce(?4, digests)",
            (*row, None if digests is None else encode(digests)),
        )

    def _put_space(self, entry: SpaceEntry) -> None:
        self._database.execute(
            "INSERT INTO spaces VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT (id) DO UPDATE SET space = ?2, containers = ?3, withheld = ?4",
            (entry.id, encode(entry.space), encode(entry.containers), encode(entry.withheld)),
        )
        self._spaces[entry.id] = entry.space

    def _value(self, query: str, key: str, kind: type[T]) -> T | None:
        with self._transaction() as database:
            row = database.execute(query, [key]).fetchone()
            return decode(row[0], type=kind) if row and row[0] != encode(None) else None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._turn, _explained(self.name), self._database:
            yield self._database


def _encode_record(record: PageRecord) -> bytes:
    """What a link names can be words of the page, and the state holds no text."""
    return encode(replace(record, unresolved_links=()))


def open_state(path: Path | None, held: ExitStack, *, dry_run: bool) -> StreamState:
    """Locks the file until `held` closes. A dry run works on a private copy."""
    name = str(path or "")
    with _explained(name):
        if path is None or (dry_run and not path.exists()):
            return StreamState(_connect("", held), name)
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        if (database := _open_database(path, name, held, dry_run=dry_run)) is None:
            if dry_run:
                state = StreamState(_connect("", held), name)
                state.load_format_1(_locked(path, name, held))
                return state
            _migrate(path, name)
            return open_state(Path(name), held, dry_run=False)
        if dry_run:
            database.backup(copy := _connect("", held))
            return StreamState(copy, name)
        # A commit then waits for no disk. A power cut can undo the last few, and damages nothing.
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("PRAGMA cache_size = -256")  # In KiB. A run reads each record once.
        return StreamState(database, name)


def _connect(path: Path | str, held: ExitStack) -> sqlite3.Connection:
    """With an empty path, SQLite makes a database that no one else sees and that ends with the connection."""
    database = held.enter_context(closing(sqlite3.connect(path, timeout=0, check_same_thread=False)))
    database.execute("PRAGMA secure_delete = ON")  # or the title of a page that was withheld could linger
    return database


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])


def _open_database(path: Path, name: str, held: ExitStack, *, dry_run: bool) -> sqlite3.Connection | None:
    """None if the file is not SQLite's. Only SQLite may look: closing the file would drop its lock."""
    database = _connect(path, held)
    try:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("BEGIN" if dry_run else "BEGIN EXCLUSIVE")
        has_tables = _pragma(database, "schema_version")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
            raise
        database.close()
        return None
    if has_tables and _pragma(database, "application_id") != _APPLICATION_ID:
        raise _not_a_state(name)
    if (version := _pragma(database, "user_version")) > FORMAT_VERSION:
        raise StateError(
            f"The state {name} has format {version}, from a newer release. Upgrade confluence-crawler."
        )
    if path.stat().st_size % _SMALLEST_PAGE:
        raise _damaged(name, "it is cut short") if version else _not_a_state(name)
    database.rollback()  # The lock stays.
    return database


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise _damaged(name, "a record cannot be read") from None
    except (OSError, sqlite3.Error) as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY:
                raise _in_use(name) from None
            case sqlite3.SQLITE_NOTADB:
                raise _not_a_state(name) from None
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR:
                raise _damaged(name, str(error)) from None
        cause = getattr(error, "strerror", None) or error
        raise StateError(
            f"Cannot use the state {name}: {cause}. It must be a file that can be written."
        ) from None


def _in_use(name: str) -> StateError:
    return StateError(f"Another stream is using the state {name} and holds its lock. Wait for it to end.")


def _not_a_state(name: str) -> StateError:
    return StateError(
        f"{name} is not a stream's state, or is damaged. Name another file, or delete it to start over."
    )


def _damaged(name: str, cause: str) -> StateError:
    return StateError(
        f"The state {name} is damaged: {cause}. Restore it, or delete it together with the pages "
        "that you hold: a stream that starts over yields every page, but no removal."
    )


# Format 1 is JSON lines: a header, as many lines as that counts, and then what a run has appended.
# Of two lines on one thing the later holds. A kill may have cut the last appended line short.


class _Header(Struct):
    format: str
    format_version: int
    site: str = ""
    lines: int = 0


class _SiteLine(Struct, tag="site"):
    url: str


class _PageLine(Struct, tag="page"):
    record: PageRecord


class _GoneLine(Struct, tag="gone"):
    id: str


def _migrate(path: Path, name: str) -> None:
    """The new file is made beside the old one, and takes its place only when it is whole."""
    temporary = path.with_name(f"{path.name}.tmp-crawler")
    with ExitStack() as held:
        old = _locked(path, name, held)
        temporary.unlink(missing_ok=True)
        try:
            with ExitStack() as building:
                database = _connect(temporary, building)
                shutil.copymode(path, temporary)
                database.execute("PRAGMA journal_mode = MEMORY")
                StreamState(database, name).load_format_1(old)
            if os.name == "nt":  # It replaces no open file.
                old.close()
            os.replace(temporary, path)
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise


def _locked(path: Path, name: str, held: ExitStack) -> BinaryIO:
    """Takes the lock that the releases of format 1 respect."""
    import filelock

    file = held.enter_context(path.open("rb"))
    is_ours = filelock.lock_descriptor(file.fileno(), blocking=False)
    # Its holder may have replaced the file between our opening and our locking it.
    if not (is_ours and os.path.samestat(os.fstat(file.fileno()), path.stat())):
        raise _in_use(name)
    return file
