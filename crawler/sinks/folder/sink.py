"""The export folder as a sink."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from crawler.clock import now
from crawler.errors import FileError
from crawler.names import AS_TEXT
from crawler.result import Change
from crawler.settings import Settings
from crawler.sinks.folder.active_files import is_harmless_svg
from crawler.sinks.folder.changes import changes_between, read_unreported, write_unreported
from crawler.sinks.folder.disk import Disk, explained, sha256
from crawler.sinks.folder.edits import Edits
from crawler.sinks.folder.journal import (
    FileEntry,
    FileSaved,
    FolderState,
    Generated,
    PageWritten,
    SourceSaved,
    Started,
    named_files,
)
from crawler.sinks.folder.kept import kept_spaces, space_texts, with_earlier_comments, with_saved_sources
from crawler.sinks.folder.manifest import MANIFEST, next_manifest, stamp_times, with_remembered
from crawler.sinks.folder.opening import OpenFolder, require_same_site
from crawler.sinks.folder.page_file import with_front_matter
from crawler.sinks.folder.profiles import GIT_ATTRIBUTES, PROFILES, Profile
from crawler.sinks.folder.redirects import REDIRECTS, encode_redirects, old_addresses
from crawler.sinks.folder.strays import find_strays, other_pages, proven_stale
from crawler.sinks.folder.writer import FolderWriter
from crawler.sinks.protocol import BuiltPage, CommitInput, Download, Sink, Stored, Style
from crawler.state.kept import KeptPage, encode_page
from crawler.state.records import FileRecord, Manifest, PageRecord
from crawler.state.snapshot import Snapshot
from crawler.tasks import compute

_MOST_STRAYS_NAMED = 50


def style_of(profile: Profile, site: str) -> Style:
    # Pages show their addresses, so all are built again once the site is known.
    return Style(profile.name if site else f"{profile.name}, no site", profile.layout, profile.dialect)


def previous_of(disk: Disk, state: FolderState, site: str, profile: Profile) -> Snapshot:
    """Blocking."""
    snapshot = replace(state.snapshot(), kept=kept_spaces(disk, state))
    if profile.layout.by_title and not state.is_site_root:
        return replace(snapshot, other_paths=other_pages(disk, site, state))
    return snapshot


class FolderSink(Sink):
    def __init__(
        self, folder: OpenFolder, site: str, profile: Profile, settings: Settings, warn: Callable[[str], None]
    ) -> None:
        self.style = style_of(profile, site)
        self.previous = previous_of(folder.disk, folder.state, site, profile)
        self.unreported: list[Path] = []
        """After the commit: what to hand to `mark_reported`, once the caller is sure to get the result."""
        self._disk, self._state = folder.disk, folder.state
        self._site = site
        self._profile = profile
        self._crawl = crawl = settings.crawl
        self._warn = warn
        self._started_at = now()
        self._edits = Edits(folder.disk, folder.state.owned, rebuild=crawl.rebuild, dry_run=crawl.dry_run)
        self._writer = FolderWriter(folder.disk, folder.journal, folder.state, folder.intact, self._edits)
        # Not through `folder`: that cycle would keep each space's records until the collector's next round.
        state = folder.state
        folder.journal.start = lambda: Started(
            site, profile.name, profile.names, profile.redirects, state.remembered
        )

    async def save_file(self, page_id: str, file: FileRecord, download: Download) -> FileRecord:
        async def keep(chunks: AsyncIterator[bytes]) -> FileRecord:
            unchecked = replace(file, path=self._profile.attachment_path(file.path))
            saved = await self._writer.save_file(page_id, unchecked, chunks)
            return await self.move_file(page_id, saved.path, replace(saved, path=file.path))

        saved = await download(keep)
        self._pass_on_messages()
        return saved

    async def move_file(self, page_id: str, old_path: str, file: FileRecord) -> FileRecord:
        path = self._profile.attachment_path(file.path)
        if path.lower().endswith(f".svg{AS_TEXT}") and await run_sync(self._is_harmless_svg, old_path):
            path = path.removesuffix(AS_TEXT)
        file = file if path == file.path else replace(file, path=path)
        if path != old_path:
            await self._move(FileSaved(page_id, file), old_path)
        return file

    async def copy_file(self, page_id: str, old_path: str, file: FileRecord) -> FileRecord | None:
        unchecked = replace(file, path=self._profile.attachment_path(file.path))
        if not await self._writer.copy(FileSaved(page_id, unchecked), old_path):
            return None
        return await self.move_file(page_id, unchecked.path, file)

    async def comment_section(self, record: PageRecord) -> bytes | None:
        content = await run_sync(self._disk.read, record.local_path)
        if content is not None and sha256(content) != record.sha256:
            raise FileError(f"{record.local_path} is not as it was written")
        return content and content[len(content) - record.sync.comment_bytes :]

    async def put_page(self, page: BuiltPage) -> Stored:
        """The export time moves only if something else in the file does."""
        if page.source:
            page = replace(
                page, record=replace(page.record, source=await self._put_source(page, page.source))
            )
        old = self._state.pages.get(page.record.id)
        record, content = with_front_matter(page, old.crawled_at if old else now(), self._site, self._profile)
        if old and record.sha256 != old.sha256:
            record, content = with_front_matter(page, now(), self._site, self._profile)
        in_place = old is not None and (old.sha256, old.local_path) == (record.sha256, record.local_path)
        in_place = in_place and record.local_path not in self._state.damaged
        if not in_place or record != old:
            await self._write(PageWritten(record), None if in_place else content)
            self._pass_on_messages()
        return Stored(record, changed=not in_place)

    async def commit(self, done: CommitInput) -> tuple[Change, ...]:
        def complete() -> tuple[CommitInput, dict[str, str]]:
            whole = replace(done, snapshot=with_saved_sources(done.snapshot, self._state))
            return whole, {**self._generated_texts(whole), **space_texts(whole.snapshot)}

        return await self.commit_with(*await compute(complete))

    async def commit_with(self, done: CommitInput, texts: Mapping[str, str]) -> tuple[Change, ...]:
        """`texts` are the index and its like, by path."""
        generated = await self._write_generated(texts)
        with explained(self._disk.root / MANIFEST):
            changes, messages = await run_sync(self._commit, done, generated)
        self._pass_on_messages()
        for message in messages:
            self._warn(message)
        return changes

    async def _write(self, entry: FileEntry, content: bytes | None) -> None:
        await self._writer.write(entry, content)

    async def _move(self, entry: FileSaved, old_path: str) -> None:
        await self._writer.move(entry, old_path)

    async def _put_source(self, page: BuiltPage, source: KeptPage) -> str:
        """Returns its hash."""
        old = self._state.pages.get(source.id)
        sync = page.record.sync
        if (
            old
            and source.comments is None
            and ("comments" in sync.pending or sync.options == old.sync.options)
        ):
            source = await run_sync(with_earlier_comments, self._disk, source, old)
        entry = SourceSaved(source.id, sha256(content := encode_page(source)))
        if not old or old.source != entry.sha256 or entry.path in self._state.damaged:
            await self._write(entry, content)
        return entry.sha256

    def _is_harmless_svg(self, path: str) -> bool:
        return is_harmless_svg(self._disk.read(path) or b"")

    def _finish(
        self, manifest: Manifest, named: set[str], retired: set[str], changes: list[Change]
    ) -> list[str]:
        """All that the commit writes. Returns its warnings."""
        if not manifest.part_of_site:
            self._disk.write_if_absent(".gitattributes", GIT_ATTRIBUTES)
            self._update_git_ignore()
        for path, text in self._profile.starters.items():
            self._disk.write_if_absent(path, text.encode())
        self.unreported = list(filter(None, [write_unreported(self._disk, changes)]))
        return self._writer.commit(manifest, named, retired)

    def _update_git_ignore(self) -> None:
        """As a starter, but the manifest names no hidden file."""
        path = self._disk.root / ".gitignore"
        if self._profile.git_ignore:
            self._disk.write_if_absent(path.name, self._profile.git_ignore.encode())
            return
        with suppress(OSError):
            if path.read_bytes() in {
                each.git_ignore.encode() for each in PROFILES.values() if each.git_ignore
            }:
                path.unlink()

    def _pass_on_messages(self) -> None:
        for message in self._edits.messages():
            self._warn(message)

    def _generated_texts(self, done: CommitInput) -> Mapping[str, str]:
        profile, snapshot = self._profile, done.snapshot
        if not profile.redirects:
            return profile.index_texts(done.listings)
        addresses = old_addresses(self._site, snapshot.spaces, snapshot.pages.values(), self._disk.prefix)
        return {**profile.index_texts(done.listings, addresses), REDIRECTS: encode_redirects(addresses)}

    async def _write_generated(self, texts: Mapping[str, str]) -> dict[str, str]:
        state = self._state
        for path, text in texts.items():
            entry = Generated(path, sha256(content := text.encode()))
            try:
                if state.generated.get(path) != entry.sha256 or path in state.damaged:
                    await self._write(entry, content)
            except FileError as error:
                self._warn(str(error))
        return {path: state.generated[path] for path in texts if path in state.generated}

    def _commit(self, done: CommitInput, generated: dict[str, str]) -> tuple[tuple[Change, ...], list[str]]:
        """Blocking."""
        state, profile = self._state, self._profile
        starters = {
            path: state.manifest.starters.get(path) or sha256(text.encode())
            for path, text in profile.starters.items()
        }
        manifest = next_manifest(state.manifest, done.snapshot, self._site, profile, generated, starters)
        manifest = with_remembered(manifest, state.remembered, profile)
        if manifest != state.manifest:
            mode = "full" if self._crawl.mode == "full" else "updates"  # the two that confluence2md knows
            stamp_times(manifest, self._started_at, mode, successful=not done.had_failures)
        named = {path for path, _ in named_files(manifest.pages, generated)}
        messages = [] if state.is_site_root else self._deal_with_strays(done)
        messages += (text for _, text in profile.too_large(manifest.pages.values(), self._disk.size))
        retired = self._retire(named, messages)
        restored = self.previous.damaged_paths - state.damaged
        changes = changes_between(
            state.manifest.pages, manifest.pages, restored, read_unreported(self._disk), self._disk.prefix
        )
        messages += self._finish(manifest, named, retired, changes)
        return tuple(changes), messages

    def _retire(self, named: set[str], messages: list[str]) -> set[str]:
        """The paths to remove. An edited file is among them only once its copy is made."""
        state, retired = self._state, set()
        for path in state.owned.keys() - named:
            try:
                self._edits.before_removing(path)
                retired.add(path)
            except FileError as error:
                messages.append(str(error))
        return retired | {
            path
            for path, first_hash in state.manifest.starters.items()
            if path not in self._profile.starters and self._disk.sha256(path) == first_hash
        }

    def _deal_with_strays(self, done: CommitInput) -> list[str]:
        known_ids = self._state.known_ids() | done.decided_ids
        strays = find_strays(self._disk, self._site, self._state.owned, known_ids)
        stale = proven_stale(strays, done) if self._crawl.rebuild else set()
        messages = []
        for stray in strays:
            try:
                if stray in stale:
                    self._edits.set_aside(stray.path, "is left from an earlier export, and is now set aside")
                else:
                    messages.append(
                        f"{stray.path} is left from an earlier export: metadata.json does not name it. "
                        "Delete it, or let --rebuild set it aside if its page is outdated."
                    )
            except FileError as error:
                messages.append(str(error))
        if (more := len(messages) - _MOST_STRAYS_NAMED) > 0:
            messages[_MOST_STRAYS_NAMED:] = [f"{more:,} more files are left like that; `verify` names them."]
        return messages


class DryRunSink(FolderSink):
    """Tells what the folder would do, and writes nothing."""

    async def save_file(self, page_id: str, file: FileRecord, download: Download) -> FileRecord:
        if not file.path.lower().endswith(".svg"):  # Most of those are harmless.
            file = replace(file, path=self._profile.attachment_path(file.path))
        await self._write(FileSaved(page_id, file), b"")
        self._pass_on_messages()
        return file

    async def _move(self, entry: FileSaved, old_path: str) -> None:
        self._state.apply(entry)

    async def copy_file(self, page_id: str, old_path: str, file: FileRecord) -> FileRecord | None:
        return await self.move_file(page_id, old_path, file)

    async def _write(self, entry: FileEntry, content: bytes | None) -> None:
        def look() -> None:
            # Without a download there is no telling whether an unnamed file is the attachment itself.
            if self._disk.exists(entry.path) and (entry.sha256 or entry.path in self._state.owned):
                self._edits.before_replacing(entry, content)

        if content is not None:
            await run_sync(look)
        self._state.apply(entry)

    def _finish(
        self, manifest: Manifest, named: set[str], retired: set[str], changes: list[Change]
    ) -> list[str]:
        return []


def folder_sink(
    folder: OpenFolder, site: str, profile: Profile, settings: Settings, warn: Callable[[str], None]
) -> FolderSink:
    require_same_site(folder.disk.root, folder.state.site, site)
    return (DryRunSink if settings.crawl.dry_run else FolderSink)(folder, site, profile, settings, warn)
