"""Writing to the export folder: whole files only, each in the journal before it is in place."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from functools import partial

import aiofiles
import anyio
from anyio.from_thread import check_cancelled
from anyio.lowlevel import checkpoint_if_cancelled
from anyio.to_thread import run_sync

from crawler.errors import FileError
from crawler.names import fold
from crawler.sinks.folder.disk import Disk, IntactFiles, discard, explained, sha256
from crawler.sinks.folder.edits import Edits
from crawler.sinks.folder.journal import FileEntry, FileSaved, FolderState, Journal, Retiring
from crawler.sinks.folder.manifest import MANIFEST, encode_manifest
from crawler.state.records import FileRecord, Manifest

# Too short for anyone to notice, and long enough for the other workers to bring their jobs.
_GATHERING_SECONDS = 0.003


# A download that ends within this is written in one step; opening a stream for it would take four.
_FIRST_WRITE_BYTES = 64 * 1024


class FolderWriter:
    def __init__(
        self, disk: Disk, journal: Journal, state: FolderState, intact: IntactFiles, edits: Edits
    ) -> None:
        self._disk = disk
        self._journal = journal
        self._state = state
        self._intact = intact
        self._edits = edits
        self._batcher = Batcher()

    async def write(self, entry: FileEntry, content: bytes | None) -> None:
        """Without `content` the file is right already, and only its record is new."""

        def write() -> None:
            if content is None:
                self._journal.append(entry)
                return
            with explained(entry.path, FileError), self._disk.staged([content]) as temporary:
                self._place(entry, temporary, content)

        await self._batcher.run(write)
        self._state.apply(entry)

    async def save_file(self, page_id: str, record: FileRecord, chunks: AsyncIterator[bytes]) -> FileRecord:
        """Save to `record.path`. An error from `chunks` passes through, and leaves nothing."""
        start = bytearray()
        async for chunk in chunks:
            start += chunk
            if len(start) > _FIRST_WRITE_BYTES:
                return await self._stream(page_id, record, start, chunks)
        entry = FileSaved(page_id, record.as_received(len(start), sha256(start)))
        await self.write(entry, bytes(start))
        return entry.record

    async def move(self, entry: FileSaved, old_path: str) -> None:
        await run_sync(lambda: self._place(entry, self._disk.locate(old_path)))
        self._state.apply(entry)

    async def copy(self, entry: FileSaved, old_path: str) -> bool:
        """From a path that starts at the top of the export. False if that file is not as it was written."""

        def copy() -> bool:
            top = self._disk.top
            if top.sha256(old_path) != entry.sha256:
                return False
            with explained(entry.path, FileError), self._disk.staged(()) as temporary:
                shutil.copy(top.locate(old_path), temporary)
                self._place(entry, temporary)
            return True

        if is_copied := await run_sync(copy):
            self._state.apply(entry)
        return is_copied

    def commit(self, manifest: Manifest, named: Collection[str], retired: Collection[str]) -> list[str]:
        """Write the manifest if it differs, then remove the `retired` paths. Blocking.

        Returns why any of them would not go.
        """
        if retired:
            leaving = self._state.pages.keys() - manifest.pages.keys()
            self._journal.append(Retiring(list(leaving), list(retired)))
        if manifest != self._state.manifest:
            self._disk.write_own_file(MANIFEST, encode_manifest(manifest), durable=True)
        stuck = self._remove(retired, named) if retired else {}
        self._journal.remove()
        if stuck:
            self._journal.append(Retiring([], list(stuck)))
        self._intact.save()
        return list(stuck.values())

    async def _stream(
        self, page_id: str, record: FileRecord, start: bytearray, chunks: AsyncIterator[bytes]
    ) -> FileRecord:
        temporary = self._disk.temporary_name()
        digest, size = hashlib.sha256(start), len(start)
        try:
            with anyio.CancelScope(shield=True), explained(record.path, FileError):
                file = await aiofiles.open(temporary, "wb")
            try:
                with explained(record.path, FileError):
                    await file.write(start)
                async for chunk in chunks:
                    digest.update(chunk)
                    size += len(chunk)
                    with explained(record.path, FileError):
                        await file.write(chunk)
            finally:
                with anyio.CancelScope(shield=True), explained(record.path, FileError):
                    await file.close()
            entry = FileSaved(page_id, record.as_received(size, digest.hexdigest()))
            await run_sync(self._place, entry, temporary)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await run_sync(discard, temporary)
            raise
        self._state.apply(entry)
        return entry.record

    def _place(self, entry: FileEntry, source: str, content: bytes | None = None) -> None:
        path, disk = entry.path, self._disk
        target = disk.locate(path)
        is_taken = os.path.lexists(target)
        if is_taken:
            self._edits.before_replacing(entry, content)
        with explained(path, FileError):
            if predecessor := path if is_taken else self._state.earlier_path(entry):
                disk.copy_mode(disk.locate(predecessor), source)
            self._journal.append(entry, partial(disk.rename, source, target))
        self._intact.note(target, entry.sha256)

    def _remove(self, retired: Collection[str], named: Collection[str]) -> Mapping[str, str]:
        spellings = {fold(path): path for path in named}
        stuck = {}
        for path in sorted(retired):
            check_cancelled()
            try:
                if not self._disk.same_file(path, spellings.get(fold(path))):
                    self._disk.remove(path)
            except FileError as error:
                stuck[path] = str(error)
        return stuck


class _Batch:
    def __init__(self) -> None:
        self.jobs: list[Callable[[], None]] = []
        self.errors: dict[int, BaseException] = {}
        self.done = asyncio.Event()

    def run(self) -> None:
        for number, job in enumerate(self.jobs):
            try:
                job()
            except Exception as error:
                self.errors[number] = error


class Batcher:
    """A batch gathers jobs for a moment, and until the one before is done. A job in it is not cancelled."""

    def __init__(self) -> None:
        self._forming: _Batch | None = None
        self._turn = asyncio.Lock()

    async def run(self, job: Callable[[], None]) -> None:
        if self._forming is None:
            await checkpoint_if_cancelled()
        batch = self._forming = self._forming or _Batch()
        number = len(batch.jobs)
        batch.jobs.append(job)
        if number:
            await batch.done.wait()
        else:
            # The first caller sees the batch through, so that no job outlives a cancelled run.
            with anyio.CancelScope(shield=True):
                await self._lead(batch)
        if number in batch.errors:
            raise batch.errors.pop(number)

    async def _lead(self, batch: _Batch) -> None:
        try:
            await asyncio.sleep(_GATHERING_SECONDS)
            async with self._turn:
                self._forming = None
                await run_sync(batch.run)
        except BaseException as error:  # no thread could be started, say
            batch.errors = dict.fromkeys(range(len(batch.jobs)), error)
            raise
        finally:
            batch.done.set()
