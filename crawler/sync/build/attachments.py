"""Bringing one page's attachments in the sink in line with the source."""

import asyncio
import posixpath
import re
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Sequence
from contextlib import aclosing
from typing import NamedTuple

import anyio
from msgspec.structs import replace

from crawler.errors import FileError, RequestError
from crawler.events import FileDone
from crawler.model import Attachment, Node
from crawler.names import AS_TEXT, attachment_name, fold
from crawler.result import FileResult
from crawler.settings import Settings
from crawler.sinks.protocol import Sink
from crawler.sources.protocol import Receiver, Source, Unreadable
from crawler.state.records import FileRecord
from crawler.sync.build.recheck import Recheck
from crawler.sync.file_filter import file_result, lacks_a_download, size_limit, skip_reason
from crawler.sync.observe import ContentReader
from crawler.sync.outcomes import Outcomes
from crawler.sync.report import Reporter
from crawler.sync.select import Member
from crawler.tasks import compute_over, for_each

_Keeper = Receiver[FileRecord]
_FEW_FILES = 8


class WantedFile(NamedTuple):
    attachment: Attachment
    previous: FileRecord | None
    path: str


class _OverLimitError(Exception):
    pass


class AttachmentSync:
    def __init__(
        self,
        source: Source,
        sink: Sink,
        contents: ContentReader,
        recheck: Recheck,
        outcomes: Outcomes,
        due: Collection[str],
        settings: Settings,
        reporter: Reporter,
    ) -> None:
        self._source = source
        self._sink = sink
        self._contents = contents
        self._recheck = recheck
        self._outcomes = outcomes
        self._settings = settings.attachments
        self._full = settings.crawl.mode == "full"
        self._reporter = reporter
        self._pool = anyio.Semaphore(self._settings.concurrency, fast_acquire=True)
        self._due = set(due)
        self._running: dict[str, asyncio.Event] = {}
        copied = {space.id for space in sink.previous.spaces if space.exported_at}
        self._from_copy = set() if source.is_copy else copied
        """The spaces that the site is read for the first time since a copy of it was."""
        self._damaged = set(sink.previous.damaged_paths)

    def is_due(self, page_id: str) -> bool:
        """Whether the page's files may still change in this run."""
        return page_id in self._due

    def may_have_more(self, member: Member) -> bool:
        """Whether only a hint says which files the page has, so that asking it could find another."""
        is_fixed = member.role == "pinned" or bool(member.earlier_options)
        return not is_fixed and not self._contents.files_confirmed(member.id)

    async def sync(self, member: Member, *, ask_page: bool = False) -> None:
        """One task per page, shared by the page's own worker and by pages that show its files."""
        while running := self._running.get(member.id):
            await running.wait()
        if not (self.is_due(member.id) or (ask_page and self.may_have_more(member))):
            return
        self._running[member.id] = asyncio.Event()
        try:
            if member.earlier_options:
                await self._follow_layout(member.node)
            else:
                await self._follow_source(member.node, ask_page)
            self._due.discard(member.id)
            self._contents.drop_files(member.id)
        finally:
            self._running.pop(member.id).set()

    async def _follow_layout(self, node: Node) -> None:
        """Another run's page keeps the files it has; only a change of layout moves them."""
        files = list(self._outcomes.files(node.id))
        was_unread = self._outcomes.files_unread(node.id)
        for index, file in enumerate(files):
            moved = replace(file, path=self._sink.style.layout.attachments + _given_name(file))
            if self._is_intact(file):
                try:
                    files[index] = await self._sink.move_file(node.id, file.path, moved)
                except FileError as error:
                    self._reporter.warn("folder", str(error), node)
        self._outcomes.note_files(node.id, tuple(files), unread=was_unread)

    async def _follow_source(self, node: Node, ask_page: bool) -> None:
        recorded = self._outcomes.files(node.id)
        needs_bytes = lacks_a_download(node.id, self._sink.previous, self._settings)
        listed = await self._contents.files(
            node, ask_page=ask_page, for_download=needs_bytes or (self._full and bool(recorded))
        )
        if isinstance(listed, Unreadable):
            if listed.refused:
                failed_before = self._outcomes.files_unread(node.id)
                self._reporter.count_attempt("downloads", refused=True, failed_before=failed_before)
            extent = "not all" if listed.files else "not"
            self._reporter.warn("attachment", f"Its files were {extent} listed: {listed.cause}", node)
        is_whole = not isinstance(listed, Unreadable)
        found = listed.files if isinstance(listed, Unreadable) else listed.value
        await self._recheck.after_files(node, found)
        if self._recheck.is_withheld(node.id) or self._recheck.doubt(node.id):
            return
        if not (found or recorded):  # as for most pages
            self._outcomes.note_files(node.id, (), unread=not is_whole)
            return
        directory = self._sink.style.layout.attachments
        wanted = await compute_over(len(found), name_files, found, recorded, directory, is_whole=is_whole)
        files: dict[str, FileRecord] = {}

        async def bring(file: WantedFile) -> None:
            if record := await self._bring(node, *file):
                files[file.attachment.id] = record

        await for_each(wanted, bring, self._tasks_for(len(wanted)))
        held = [files[file.attachment.id] for file in wanted if file.attachment.id in files]
        if not is_whole:
            # A list that broke off does not show that a file is gone.
            renewed = {previous.path or previous.id for _, previous, _ in wanted if previous}
            held += [file for file in recorded if (file.path or file.id) not in renewed]
        self._outcomes.note_files(node.id, tuple(held), unread=not is_whole)

    def _tasks_for(self, files: int) -> int:
        """No more than the pool has places, so that a page of 5,000 files leaves room for the others."""
        # While other pages keep the pool full, more tasks for a few files would only stand in its queue.
        return 1 if files <= _FEW_FILES and not self._pool.value else self._settings.concurrency

    async def _bring(
        self, node: Node, attachment: Attachment, previous: FileRecord | None, path: str
    ) -> FileRecord | None:
        """None for a file that was deleted since it was listed."""
        a = attachment
        file = FileRecord(a.id, a.name, a.media_type, a.size, a.version, a.file_id)
        if previous and a.file_id not in ("", previous.file_id) and node.space_id in self._from_copy:
            # Nothing promises that an export's media id is the site's, so a difference proves nothing.
            previous = replace(previous, file_id="")
        same = previous if previous and _has_same_bytes(previous, attachment) else None
        if same:
            file = replace(file, size=same.size, listed_size=same.listed_size, exceeds=same.exceeds)
            file = replace(file, file_id=a.file_id or same.file_id)
        if reason := skip_reason(file, self._settings):
            if file != previous:
                self._announce(file_result(node.id, file, reason))
            return file
        try:
            if same and self._is_intact(same) and not self._full:
                file = replace(file, path=path, sha256=same.sha256)
                return await self._sink.move_file(node.id, same.path, file)
            for old in self._outcomes.site_map.files_elsewhere.get(node.id, ()):
                if old.id == a.id and _has_same_bytes(old, attachment) and not self._full:
                    copy = replace(file.as_received(old.size, old.sha256), path=path)
                    if copied := await self._sink.copy_file(node.id, old.path, copy):
                        return copied
            expected = replace(file, path=path, exceeds=0, sha256=same.sha256 if same else "")
            return await self._save(attachment, expected)
        except _OverLimitError:
            file = replace(file, exceeds=size_limit(self._settings))
            self._announce(file_result(node.id, file, skip_reason(file, self._settings)))
            return file
        except (RequestError, FileError) as error:
            if getattr(error, "status", None) == 404 and await self._contents.is_deleted(node, attachment):
                return None
            refused = isinstance(error, RequestError) and error.refused
            self._reporter.count_attempt("downloads", refused=refused, failed_before=previous == file)
            self._reporter.warn("attachment", f"{a.name} was not saved: {error}", node)
            self._announce(file_result(node.id, file, error=str(error)))
            # The copy at hand stays, under its old version, so that the next run tries again.
            return previous if previous and self._has_copy(previous) else file

    async def _save(self, attachment: Attachment, file: FileRecord) -> FileRecord:
        async def download(keep: _Keeper) -> FileRecord:
            async def receive(chunks: AsyncIterator[bytes]) -> FileRecord:
                async with aclosing(_capped(chunks, size_limit(self._settings))) as bounded:
                    return await keep(bounded)

            async with self._pool:
                saved = await self._source.download(attachment, receive)
            self._reporter.count_attempt("downloads")
            self._outcomes.downloads += 1
            self._outcomes.downloaded_bytes += saved.size
            self._announce(file_result(attachment.page_id, saved))
            return saved

        saved = await self._sink.save_file(attachment.page_id, file, download)
        self._damaged.discard(saved.path)
        return saved

    def _is_intact(self, file: FileRecord) -> bool:
        return bool(file.sha256) and file.path not in self._damaged

    def _has_copy(self, file: FileRecord) -> bool:
        """confluence2md recorded neither a version nor a hash."""
        return self._is_intact(file) or (bool(file.path) and not (file.version or file.file_id))

    def _announce(self, result: FileResult) -> None:
        self._reporter.emit(FileDone(result, self._source.requests.total()))


async def _capped(chunks: AsyncIterator[bytes], limit: int) -> AsyncGenerator[bytes, None]:
    received = 0
    async for chunk in chunks:
        if limit and (received := received + len(chunk)) > limit:
            raise _OverLimitError
        yield chunk


def _has_same_bytes(file: FileRecord, attachment: Attachment) -> bool:
    """A rename can raise the version, and a version can get new bytes. The size and the media id tell."""
    has_both_ids = bool(file.file_id and attachment.file_id)
    if not file.has_size(attachment.size) or (has_both_ids and file.file_id != attachment.file_id):
        return False
    return file.version == attachment.version or (has_both_ids and file.name != attachment.name)


def name_files(
    listed: Sequence[Attachment], recorded: Sequence[FileRecord], directory: str, *, is_whole: bool = True
) -> list[WantedFile]:
    """In the order of their ids. A name once given is kept, also by a file that a partial list lacks."""
    listed = sorted({file.id: file for file in listed}.values(), key=lambda file: (len(file.id), file.id))
    # Some versions of the API put `att` before an id, and Confluence's own exports never do.
    by_number = {file.id.removeprefix("att"): file for file in recorded}
    known = {a.id: file for a in listed if (file := by_number.get(a.id.removeprefix("att")))}
    taken_over = {file.name: file for file in recorded if not (file.version or file.file_id)}
    for new in listed if taken_over else ():
        if new.id not in known and (theirs := taken_over.pop(_confluence2md_name(new.name), None)):
            known[new.id] = replace(theirs, id=new.id, name=new.name)
    names = {a.id: _given_name(known[a.id]) for a in listed if a.id in known and known[a.id].path}
    taken = {fold(name) for name in names.values()}
    if not is_whole:
        taken.update(fold(posixpath.basename(file.path)) for file in recorded)
    for attachment in listed:
        if attachment.id in names and known[attachment.id].name == attachment.name:
            continue
        own = fold(names.get(attachment.id, ""))
        # Its old name is free for itself, but stays closed to others until its file has left it.
        taken.discard(own)
        names[attachment.id] = attachment_name(attachment.page_id, attachment.id, attachment.name, taken)
        taken.update((own, fold(names[attachment.id])))
    return [WantedFile(file, known.get(file.id), directory + names[file.id]) for file in listed]


def _given_name(file: FileRecord) -> str:
    """Without the ending that a publishing profile may have added."""
    return posixpath.basename(file.path).removesuffix(AS_TEXT)


def _confluence2md_name(original: str) -> str:
    """The `name` that a taken-over file's record has, for an attachment of this name."""
    return re.sub(r"[\x00-\x1f\x7f]", "", re.sub(r"[ /\\]", "_", original)).strip(".") or "attachment"
