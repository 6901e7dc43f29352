"""Versions wait in `.crawler/` for their commit, as their order in time is known only when all are listed.

The same file holds the site's answers until the history is whole, so that an interrupted run asks for nothing
twice. It lies in the folder because the system's temporary directory may lie in memory.
"""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import anyio
import msgspec
from anyio.to_thread import run_sync

from crawler.errors import FolderError
from crawler.history.log import ReadyVersion
from crawler.model import Version
from crawler.sinks.folder.disk import Disk

_SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS answers (key PRIMARY KEY, value);
    DROP TABLE IF EXISTS texts;
    DROP TABLE IF EXISTS versions;
    CREATE TABLE texts (page, number, text, UNIQUE (page, number));
    CREATE TABLE versions (page, number, due, value, UNIQUE (page, number));
"""
_DUE = "FROM versions WHERE :before IS NULL OR due < :before"
# A kill loses no more than this.
_MOST_UNSAVED = 500
_MOST_UNSAVED_BYTES = 1 << 20
# Git's memory grows with each commit of one import, and a kill loses them all.
VERSIONS_PER_ROUND = 10_000


class VersionStore:
    """The methods that are not coroutines block, and are for after `flush`."""

    def __init__(self, root: Path, held: ExitStack) -> None:
        self._path = Disk(root).state_file("history.sqlite")
        self._has_answers = os.path.exists(self._path)
        self._database: sqlite3.Connection | None = None
        self._unsaved: list[tuple[str, Sequence[object]]] = []
        self._unsaved_bytes = 0
        self._lock = anyio.Lock(fast_acquire=True)
        held.callback(self._close)

    async def answer(self, key: str) -> list[Version] | None:
        """What the site told an earlier run."""

        def read() -> list[Version] | None:
            with self._opened() as database, suppress(msgspec.DecodeError):
                for (value,) in database.execute("SELECT value FROM answers WHERE key = ?", [key]).fetchall():
                    return msgspec.msgpack.decode(value, type=list[Version])
            return None

        if not self._has_answers:
            return None
        async with self._lock:
            return await run_sync(read)

    async def keep_answer(self, key: str, versions: Sequence[Version]) -> None:
        await self._write("REPLACE INTO answers VALUES (?, ?)", key, msgspec.msgpack.encode(versions))

    async def keep_text(self, page_id: str, number: int, markdown: bytes) -> None:
        await self._write("REPLACE INTO texts VALUES (?, ?, ?)", page_id, number, markdown)

    async def enqueue(self, ready: ReadyVersion, due: str) -> None:
        row = (ready.page_id, ready.version.number, due, msgspec.msgpack.encode(ready))
        await self._write("REPLACE INTO versions VALUES (?, ?, ?, ?)", *row)

    async def withdraw(self, page_id: str) -> None:
        await self._write("DELETE FROM versions WHERE page = ?", page_id)

    async def flush(self) -> None:
        unsaved, self._unsaved, self._unsaved_bytes = self._unsaved, [], 0
        with anyio.CancelScope(shield=True):
            async with self._lock:
                await run_sync(self._save, unsaved)

    def page_ids(self, before: str | None) -> set[str]:
        """The pages that have a version due before this time, or at all."""
        if self._database is None:
            return set()
        with self._opened() as database:
            return {page for (page,) in database.execute(f"SELECT page {_DUE}", {"before": before})}

    def rounds(self, before: str | None) -> Iterator[list[ReadyVersion]]:
        """In order of time."""
        decode = msgspec.msgpack.Decoder(ReadyVersion).decode
        with self._opened() as database:
            query = f"SELECT value {_DUE} ORDER BY due, length(page), page, number"
            cursor = database.execute(query, {"before": before})
        while versions := [decode(value) for (value,) in cursor.fetchmany(VERSIONS_PER_ROUND)]:
            yield versions

    def text(self, page_id: str, number: int) -> bytes | None:
        """None for the version that the page's file shows."""
        with self._opened() as database:
            rows = database.execute("SELECT text FROM texts WHERE page = ? AND number = ?", (page_id, number))
            return next((text for (text,) in rows), None)

    def delete(self) -> None:
        self._unsaved = []
        self._close()
        for ending in ("", "-journal"):
            with suppress(OSError):
                os.unlink(f"{self._path}{ending}")

    async def _write(self, statement: str, *row: str | int | bytes) -> None:
        self._unsaved.append((statement, row))
        self._unsaved_bytes += sum(len(value) for value in row if isinstance(value, bytes))
        if len(self._unsaved) >= _MOST_UNSAVED or self._unsaved_bytes >= _MOST_UNSAVED_BYTES:
            await self.flush()

    def _save(self, writes: Sequence[tuple[str, Sequence[object]]]) -> None:
        if writes:
            with self._opened() as database, database:
                for statement, row in writes:
                    database.execute(statement, row)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            yield self._database or self._connect()
        except sqlite3.Error as error:
            raise FolderError(
                f"Old versions cannot be kept in {self._path} ({error}). "
                "Make room on the disk, or delete that file, and run again."
            ) from None

    def _connect(self) -> sqlite3.Connection:
        """Losing an earlier run's answers only costs requests, so a damaged file is replaced."""
        self._database = sqlite3.connect(self._path, check_same_thread=False)
        try:
            is_sound = self._database.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
        except sqlite3.DatabaseError:
            is_sound = False
        if not is_sound:
            self._database.close()
            os.unlink(self._path)
            self._database = sqlite3.connect(self._path, check_same_thread=False)
        self._database.executescript(_SCHEMA)
        return self._database

    def _close(self) -> None:
        with suppress(FolderError, OSError):
            self._save(self._unsaved)
        if self._database:
            self._database.close()
        self._database = None
