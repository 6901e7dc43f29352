"""An export folder as a store: one sink for chosen targets, or one for each space of a whole site."""

import random
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote

from anyio.to_thread import run_sync
from msgspec import DecodeError, structs
from msgspec.json import decode, encode
from msgspec.structs import replace

from crawler.errors import FolderError, SettingsError
from crawler.hrefs import rebased
from crawler.markdown import Branch, render_index
from crawler.model import Space
from crawler.result import Change
from crawler.settings import Settings
from crawler.sinks.folder.changes import (
    located,
    moved_with_directory,
    read_unreported,
    warnings_file,
    write_unreported,
)
from crawler.sinks.folder.disk import Disk, explained
from crawler.sinks.folder.journal import Journal
from crawler.sinks.folder.manifest import MANIFEST, encode_manifest, with_remembered
from crawler.sinks.folder.memory import keep_copy, of_older_folder, recovered
from crawler.sinks.folder.opening import (
    OpenFolder,
    open_folder,
    read_state,
    refuse_part_of_site,
    reopen_folder,
    require_same_site,
)
from crawler.sinks.folder.profiles import Contents, Profile, profile_named
from crawler.sinks.folder.redirects import REDIRECTS
from crawler.sinks.folder.sink import FolderSink, folder_sink, previous_of, style_of
from crawler.sinks.folder.space_directories import lying_spaces, move_directory, new_directory, space_disk
from crawler.sinks.folder.verification import is_export
from crawler.sinks.protocol import CommitInput, Listing, Sink, Store, Style
from crawler.state.records import SITE_FORMAT_VERSION, Remembered
from crawler.state.snapshot import Snapshot
from crawler.tasks import compute, holding

T = TypeVar("T")
_RUN_NUMBER = "run-number"
_NOTES = "notes"


def _note_name(kind: str, key: str) -> str:
    return f"{_NOTES}/{kind}-{quote(key, safe='')}"


def _read_note(path: Path, form: type[T]) -> T | None:
    with suppress(OSError, DecodeError, UnicodeError):
        return decode(path.read_bytes(), type=form)
    return None


def _is_site_folder(folder: OpenFolder, *, wanted: bool) -> bool:
    """Whether a run treats the folder as a whole site's. The two kinds are never mixed. Blocking."""
    state, root = folder.state, folder.disk.root
    refuse_part_of_site(root, state.manifest)
    if state.manifest.directories is not None:
        return True
    if not state.pages and not state.generated:
        return wanted or any(lying_spaces(folder.disk))
    if wanted:
        raise SettingsError(
            f"{root} holds an export of chosen targets, and a whole site is laid out differently. "
            "Choose a new folder with --output (CRAWLER_OUTPUT_DIR), and delete this one afterwards. "
            "To go on with this one, name its spaces with --space, and leave out --all."
        )
    return False


class FolderStore(Store):
    """A folder of chosen targets."""

    whole_site = False

    def __init__(
        self, root: OpenFolder, site: str, profile: Profile, settings: Settings, warn: Callable[[str], None]
    ) -> None:
        """Blocking."""
        require_same_site(root.disk.root, root.state.site, site)
        self.location = str(root.disk.root)
        self.spaces = root.state.manifest.spaces
        self.shape = f"{profile.name} {profile.names} {profile.redirects}"
        self.publishes = profile.publishes
        was_public = profile_named(root.state.profile).publishes or not root.state.profile
        self.is_unvetted = profile.publishes and not was_public
        self.unreported = [warnings_file(root.disk)]
        """What to hand to `mark_reported`, once the caller is sure to get the result."""
        self._root, self._disk = root, root.disk
        self._site = site
        self._profile = profile
        self._settings = settings
        self._warn = warn
        self._unopened: FolderSink | None = None
        self._is_root_used = False

    async def remembered(self) -> Remembered:
        disk, state, settings = self._disk, self._root.state, self._settings
        if state.remembered is not None:
            return state.remembered
        if not (state.pages or state.generated or state.is_site_root):
            return await run_sync(partial(recovered, disk, rebuild=settings.crawl.rebuild))
        self.is_older, self.is_unvetted = True, self.publishes
        return await run_sync(
            partial(of_older_folder, disk, self._snapshots(), settings, publishes=self.publishes)
        )

    async def remember(self, remembered: Remembered) -> None:
        self._root.state.remembered = dict(remembered)
        if not self._settings.crawl.dry_run:
            await run_sync(keep_copy, self._disk, remembered)

    async def note(self, kind: str, key: str, form: type[T]) -> T | None:
        return await run_sync(lambda: _read_note(self._disk.state_file(_note_name(kind, key)), form))

    async def notes(self, kind: str, form: type[T]) -> dict[str, T]:
        def read() -> dict[str, T]:
            paths = self._disk.state_file(_NOTES).glob(f"{kind}-*")
            found = ((path.name.removeprefix(f"{kind}-"), _read_note(path, form)) for path in paths)
            return {unquote(key): note for key, note in found if note is not None}

        return await run_sync(read)

    async def keep_note(self, kind: str, key: str, value: object, *, at_once: bool = False) -> None:
        def write() -> None:
            if value is None:
                self._disk.state_file(_note_name(kind, key)).unlink(missing_ok=True)
            else:
                self._disk.write_state_file(_note_name(kind, key), [encode(value)])

        if not self._settings.crawl.dry_run:
            with explained(self._disk.root):
                await run_sync(write)

    def forget_settings(self, targets: Set[str]) -> None:
        if held := self._root.state.remembered:
            self._root.state.remembered = {key: held[key] for key in held if key not in targets}

    def style(self, space: Space | None) -> Style:
        return style_of(self._profile, self._site)

    async def previous(self, space: Space | None) -> Snapshot:
        return (await self._root_sink()).previous

    @asynccontextmanager
    async def open(self, space: Space | None, warn: Callable[[str], None]) -> AsyncIterator[Sink]:
        sink, self._unopened = await self._root_sink(), None
        yield sink
        self.unreported += sink.unreported

    def _snapshots(self) -> Iterator[Snapshot]:
        """Blocking."""
        yield self._root.state.snapshot()

    async def _root_sink(self) -> FolderSink:
        def make() -> FolderSink:
            if self._is_root_used:
                self._root = reopen_folder(self._root, self._settings.crawl)
            self._is_root_used = True
            return folder_sink(self._root, self._site, self._profile, self._settings, self._warn)

        self._unopened = self._unopened or await run_sync(make)
        return self._unopened


def folder_store(
    root: OpenFolder,
    site: str,
    profile: Profile,
    settings: Settings,
    warn: Callable[[str], None],
    *,
    whole_site: bool,
) -> FolderStore:
    """Blocking. `whole_site` decides only for a new folder."""
    kind = SiteFolder if _is_site_folder(root, wanted=whole_site) else FolderStore
    return kind(root, site, profile, settings, warn)


class SiteFolder(FolderStore):
    """A folder like the one above for each space, under one small manifest."""

    whole_site = True

    def __init__(
        self, root: OpenFolder, site: str, profile: Profile, settings: Settings, warn: Callable[[str], None]
    ) -> None:
        super().__init__(root, site, profile, settings, warn)
        self._names = dict(root.state.manifest.directories or {})
        self._spaces = {space.id: space for space in root.state.manifest.spaces if space.id in self._names}
        for name, manifest in () if root.state.is_site_root else lying_spaces(root.disk):
            space = manifest.spaces[0]
            self._names[space.id], self._spaces[space.id] = name, space
        self._taken = set(self._names.values())
        self._listings: dict[str, list[Listing]] = {}
        self.spaces = tuple(self._spaces.values())
        self.run_number = self._count_run()

    def directory(self, space: Space) -> str:
        return f"{self._profile.layout.root}{self._names[space.id]}/"

    def style(self, space: Space | None) -> Style:
        return style_of(self._space_profile(space) if space else self._profile, self._site)

    async def assign_directories(self, spaces: Iterable[Space]) -> None:
        def assign() -> None:
            # Of the keys ADA and ~ada, the shared space gets the plain name.
            for space in sorted(spaces, key=lambda space: (space.key.startswith("~"), space.key)):
                if space.id not in self._names:
                    self._names[space.id] = new_directory(self._disk, space, self._taken)
                    self._taken.add(self._names[space.id])

        with explained(self._disk.root):
            await run_sync(assign)

    async def previous(self, space: Space | None) -> Snapshot:
        assert space

        def read() -> Snapshot:
            disk = self._space_disk(space)
            state = read_state(disk, Journal(disk), self._settings.crawl)
            return previous_of(disk, state, self._site, self._profile)

        return await run_sync(read)

    async def begin(self, spaces: Sequence[Space]) -> None:
        new_ids = [space.id for space in spaces if space.id not in self._spaces]
        for space in spaces:
            # The date of a newer zip is kept in the space's own manifest, and only if it brought a change.
            if space.id not in self._spaces or not space.is_later_copy_of(self._spaces[space.id]):
                self._spaces[space.id] = space
        await run_sync(self._record_spaces, new_ids)
        if not self._settings.crawl.dry_run:
            await run_sync(self._follow_profile)

    @asynccontextmanager
    async def open(self, space: Space | None, warn: Callable[[str], None]) -> AsyncIterator[Sink]:
        assert space
        async with holding(partial(self._open, space, warn)) as sink:
            yield sink
            self.unreported += sink.unreported

    def note_listings(self, space: Space, listings: Iterable[Listing]) -> None:
        if self._profile.lists_every_page:
            self._listings[space.id] = [below(listing, self._names[space.id]) for listing in listings]

    async def finish(self, *, had_failures: bool) -> tuple[Change, ...]:
        if not self._settings.crawl.dry_run:
            await run_sync(self._drop_unreached)
        spaces = self._sorted_spaces()
        listings = [listing for space in spaces for listing in self._listings.get(space.id, ())]
        contents = Contents(_TITLE, listings, await run_sync(self._old_addresses, spaces))
        texts = await compute(root_texts, self._profile, {s: self._names[s.id] for s in spaces}, contents)
        sink = await self._root_sink()
        changes = await sink.commit_with(
            CommitInput(Snapshot(spaces), (), had_failures, frozenset(), ()), texts
        )
        self.unreported += sink.unreported
        return changes

    async def remove(self, space: Space) -> tuple[Change, ...]:
        """Take a space out with all its files. The next export reports that too."""
        async with holding(partial(self._open, space, self._warn)) as sink:
            changes = await sink.commit(CommitInput(Snapshot(), (), False, frozenset(), ()))
        if not self._settings.crawl.dry_run:
            await run_sync(self._remove_directory, space, changes)
        del self._spaces[space.id]
        await run_sync(self._record_spaces, ())
        return changes

    def _old_addresses(self, spaces: Iterable[Space]) -> dict[str, str]:
        """Those of all spaces, if the root has a use for them."""
        addresses = {}
        for space in spaces if self._profile.redirects and self._profile.lists_every_page else ():
            # A damaged file is reported and written again when its space is synced.
            with suppress(DecodeError):
                addresses.update(decode(self._space_disk(space).read(REDIRECTS) or b"", type=dict[str, str]))
        return addresses

    def _snapshots(self) -> Iterator[Snapshot]:
        for disk in map(self._space_disk, self.spaces):
            # A space that cannot be read fails when its turn comes.
            with suppress(FolderError):
                yield read_state(disk, Journal(disk), self._settings.crawl).snapshot()

    def _open(self, space: Space, warn: Callable[[str], None], held: ExitStack) -> FolderSink:
        disk = self._space_disk(space)
        folder = open_folder(disk, self._settings.crawl, held)
        # The root's manifest speaks for the site, should that have moved.
        folder.state.site = self._site
        folder.state.manifest.format_version, folder.state.manifest.part_of_site = SITE_FORMAT_VERSION, True
        profile, settings = self._space_profile(space), self._settings
        return folder_sink(folder, self._site, profile, settings, lambda text: warn(located(disk, text)))

    def _space_profile(self, space: Space) -> Profile:
        return self._profile.for_one_space(self.directory(space))

    def _space_disk(self, space: Space) -> Disk:
        with explained(self._disk.root):
            return space_disk(self._disk, space.id, self._names[space.id], self._profile.layout.root)

    def _sorted_spaces(self) -> tuple[Space, ...]:
        return tuple(sorted(self._spaces.values(), key=lambda space: (space.key, space.id)))

    def _record_spaces(self, new_ids: Sequence[str]) -> None:
        """Before any space is written, so that an interrupted run finds each where it was put."""
        state, spaces = self._root.state, self._sorted_spaces()
        manifest = structs.replace(
            state.manifest,
            format_version=max(state.manifest.format_version, SITE_FORMAT_VERSION),
            site=self._site,
            profile=self._profile.name,
            names=self._profile.names,
            redirects=self._profile.redirects,
            spaces=spaces,
            directories={space.id: self._names[space.id] for space in spaces},
            unfinished=(*state.manifest.unfinished, *new_ids),
        )
        manifest = with_remembered(manifest, state.remembered, self._profile)
        if manifest != state.manifest and not self._settings.crawl.dry_run:
            with explained(self._disk.root / MANIFEST):
                self._disk.write_own_file(MANIFEST, encode_manifest(manifest), durable=True)
        state.manifest = manifest

    def _drop_unreached(self) -> None:
        """An interrupted run may have recorded spaces of which nothing was written, then or since."""
        for space_id in self._root.state.manifest.unfinished:
            if space_id in self._spaces and not is_export(self._space_disk(self._spaces[space_id])):
                del self._spaces[space_id]
        self._record_spaces(())

    def _follow_profile(self) -> None:
        """MkDocs wants the spaces in `docs/`, and the other profiles at the top."""
        for space in self._spaces.values():
            disk, place = self._space_disk(space), self.directory(space)
            if disk.prefix == place:
                continue
            with suppress(FolderError), explained(disk.root):
                pages = read_state(disk, Journal(disk), self._settings.crawl).manifest.pages
                write_unreported(disk, moved_with_directory(pages, disk.prefix, place, read_unreported(disk)))
            move_directory(self._disk, disk.prefix, place)

    def _remove_directory(self, space: Space, changes: Sequence[Change]) -> None:
        disk = self._space_disk(space)
        with explained(disk.root):
            write_unreported(self._disk, [*read_unreported(self._disk), *changes])
            generated = read_state(disk, Journal(disk), self._settings.crawl).generated
            write_unreported(disk, ())
            for path in (*generated, MANIFEST):
                self._disk.remove(disk.prefix + path)

    def _count_run(self) -> int:
        number = random.SystemRandom().randrange(1 << 30)
        with suppress(OSError, ValueError):
            number = int(self._disk.state_file(_RUN_NUMBER).read_bytes()) + 1
        if not self._settings.crawl.dry_run:
            with explained(self._disk.root):
                self._disk.write_state_file(_RUN_NUMBER, [b"%d" % number])
        return number


_TITLE = "Confluence export"


def root_texts(profile: Profile, directories: Mapping[Space, str], contents: Contents) -> dict[str, str]:
    """By path."""
    sections: dict[str, list[Branch]] = {"Spaces": [], "Personal spaces": []}
    ordered = sorted(directories, key=lambda space: (space.key[:1] == "~", space.name.casefold(), space.key))
    for space in ordered:
        heading = "Personal spaces" if space.key.startswith("~") else "Spaces"
        sections[heading].append(Branch(0, space.name, f"{directories[space]}/index.md", space.key))
    index = render_index(_TITLE, [section for section in sections.items() if section[1]], profile.dialect)
    return profile.with_own_files(index, replace(contents, directories={s: directories[s] for s in ordered}))


def below(listing: Listing, directory: str) -> Listing:
    """With links that start at the index of spaces."""

    def linked(branches: Sequence[Branch]) -> list[Branch]:
        return [
            replace(branch, href=rebased(branch.href, start="", prefix=f"{directory}/"))
            for branch in branches
        ]

    return listing._replace(pages=linked(listing.pages), posts=linked(listing.posts))
