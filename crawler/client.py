"""`Confluence` and the public functions. Here a run is wired to a folder, to a stream, or to one page."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    nullcontext,
)
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar
from weakref import WeakValueDictionary

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from crawler.errors import CrawlerError, SettingsError, StateError
from crawler.events import EventHandler
from crawler.history import check_repository, open_history
from crawler.items import Item, Page, SpaceInfo
from crawler.result import ExportResult
from crawler.runs import Targets, open_run, refuse_output_in_backup
from crawler.settings import Settings, given_settings
from crawler.sinks.stream.iterator import Channel, PageStream
from crawler.sources.confluence import Connection
from crawler.sources.protocol import Source
from crawler.sync.discover.copies import agree_on_site
from crawler.sync.parts import Run
from crawler.sync.run import sync, sync_one_page
from crawler.sync.targets import Request, is_url, read_page_ids, read_page_request, site_url
from crawler.tasks import as_guest, compute_over, holding, task_group

if TYPE_CHECKING:
    from crawler.sinks.folder.opening import OpenFolder
    from crawler.sinks.folder.store import FolderStore
    from crawler.sinks.stream.state import StreamState

__all__ = ["Confluence", "export_space", "fetch_page", "stream_pages"]

T = TypeVar("T")
_OWN_STATE = "Give each site a state of its own."


class Confluence:
    """One session, one sign-in and one rate limit for many calls: `async with Confluence() as site`.

    Calls may run at once, and those on one folder or state wait their turn. No call learns anything of
    the content from another. `on_event` hears of every call that is not given its own.
    """

    def __init__(self, settings: Settings | None = None, on_event: EventHandler | None = None) -> None:
        self._given = settings
        self._on_event = on_event
        self._opened: Settings | None = None
        self._connection: Connection | None = None
        self._turns: WeakValueDictionary[str, _Turn] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        """Reads the settings. The first call signs in, so a service can start while the site is down."""
        settings = await as_guest(self._read_settings)
        if self._connection:
            raise CrawlerError("A Confluence client can be opened once. Share it, or make another.")
        self._opened, self._connection = settings, Connection(settings)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._opened = None
        if self._connection:
            with anyio.CancelScope(shield=True):
                await as_guest(self._connection.__aexit__)

    async def export_space(
        self,
        targets: Targets | None = None,
        output_dir: str | os.PathLike[str] | None = None,
        *,
        only: Iterable[str | int] | None = None,
        on_event: EventHandler | None = None,
    ) -> ExportResult:
        """As the function `export_space`."""
        ids = read_page_ids(only)

        async def export() -> tuple[ExportResult, list[Path]]:
            settings = await self._settings()
            root = settings.output.dir if output_dir is None else _path(output_dir, "output_dir", "wiki/")
            await turn.enter_async_context(self._turn_at(root))
            await run_sync(_check_output, root, targets, settings)
            from crawler.sinks.folder.changes import write_report
            from crawler.sinks.folder.opening import folder_to_export_to

            async with (
                self._open_run(targets, settings, folder_to_export_to(root, settings), on_event, ids) as (
                    run,
                    (folder, warnings),
                ),
                open_history(root, run.source, settings, run.reporter) as history,
            ):
                source, state = run.source, folder.state
                for warning in warnings:
                    run.reporter.folder_warning(warning)
                held = await compute_over(len(state.pages), lambda: state.snapshot().known_spaces())
                state.site = await agree_on_site(source, state.site, held, str(folder.disk.root))
                store = await run_sync(_store_in, folder, run, settings)
                result = await sync(replace(run, history=history), store)
                if result.dry_run:
                    return result, []
                await write_report(folder.disk, result)
            return result, store.unreported

        # The turn outlasts the run, or the next call could report the same changes again.
        async with AsyncExitStack() as turn:
            result, unreported = await as_guest(export)
            from crawler.sinks.folder.changes import mark_reported

            await mark_reported(unreported)
        return result

    def stream_pages(
        self,
        targets: Targets | None = None,
        *,
        state: str | os.PathLike[str] | None = None,
        only: Iterable[str | int] | None = None,
        on_event: EventHandler | None = None,
    ) -> PageStream:
        """As the function `stream_pages`."""
        ids = read_page_ids(only)

        async def stream(channel: Channel) -> None:
            settings = _for_readers(await self._settings())
            path = None if state is None else _path(state, "state", "index.state")
            if ids is not None and path is None:
                raise SettingsError("`only` needs a `state`. For one page with no state, call fetch_page.")
            opening = holding(partial(_open_state, path, dry_run=settings.crawl.dry_run))
            async with (
                self._turn_at(path, channel.entered_by) if path else nullcontext(),
                self._open_run(targets, settings, opening, on_event, ids) as (run, held),
                task_group() as downloads,
            ):
                from crawler.sinks.stream.pages import Downloads, PageMaker
                from crawler.sinks.stream.sink import Delivery, StreamStore

                await _bind(held, run.source)
                channel.opened.set()
                maker = PageMaker(run.source.site, Downloads(run.source.download, downloads).chunks)
                async with Delivery(channel.give, held, channel.drain) as delivery:
                    whole_site = not (run.request.targets or run.request.seeds)
                    store = StreamStore(
                        delivery, maker, whole_site=whole_site, everything=settings.crawl.mode == "full"
                    )
                    result = await sync(run, store)
                channel.finish(result)
                await anyio.sleep_forever()  # Attachments can be read until the consumer leaves.

        return PageStream(stream)

    async def fetch_page(self, url_or_id: str | int, *, on_event: EventHandler | None = None) -> Page:
        """As the function `fetch_page`."""
        items: list[Item] = []

        async def keep(item: Item) -> bool:
            items.append(item)
            return True

        async def fetch() -> Page:
            settings = _for_readers(await self._settings())
            request = read_page_request(url_or_id, settings)
            no_state = holding(partial(_open_state, None, dry_run=False))
            async with self._open_run(request, settings, no_state, on_event) as (run, nothing):
                from crawler.sinks.stream.pages import PageMaker
                from crawler.sinks.stream.sink import Delivery, StreamStore

                store = StreamStore(
                    Delivery(keep, nothing), PageMaker(run.source.site), whole_site=False, everything=True
                )
                async with store.open(None, run.reporter.folder_warning) as sink:
                    await sync_one_page(run, sink)
            return [item for item in items if isinstance(item, Page)][-1]

        return await as_guest(fetch)

    async def spaces(self) -> list[SpaceInfo]:
        """Every space that the account sees, by key."""

        async def ask() -> list[SpaceInfo]:
            async with self._site() as source:
                return [
                    SpaceInfo(each.space.id, each.space.key, each.space.name, each.type, each.status)
                    for each in await source.spaces()
                ]

        return await as_guest(ask)

    async def groups(self, user_id: str) -> list[str]:
        """A user's groups at this moment, for `readers.allows`. An unknown user is a `RequestError` (404)."""
        if not isinstance(user_id, str) or not user_id.strip():
            raise SettingsError("Name the user by their account id on Cloud, or user key on Data Center.")

        async def ask() -> list[str]:
            async with self._site() as source:
                return await source.groups(user_id)

        return await as_guest(ask)

    async def _read_settings(self) -> Settings:
        return await run_sync(Settings) if self._given is None else given_settings(self._given)

    async def _settings(self) -> Settings:
        if self._opened is None:
            raise CrawlerError(
                f"This Confluence client is {'closed' if self._connection else 'not open'}. "
                "Make each call inside `async with Confluence(...) as site`."
            )
        return self._opened

    def _open_run(
        self,
        targets: Targets | Request | None,
        settings: Settings,
        destination: AbstractAsyncContextManager[T],
        on_event: EventHandler | None = None,
        only: frozenset[str] | None = None,
    ) -> AbstractAsyncContextManager[tuple[Run, T]]:
        handler = self._on_event if on_event is None else on_event
        # A `Request` is for one page, or for none.
        lists_pages = not isinstance(targets, Request)
        sign_in = partial(self._connection.source, lists_pages=lists_pages) if self._connection else None
        return open_run(targets, settings, destination, handler, sign_in, only=only)

    @asynccontextmanager
    async def _site(self) -> AsyncIterator[Source]:
        settings = await self._settings()
        request = Request(site_url([*filter(is_url, settings.confluence.space)], settings))
        async with self._open_run(request, settings, nullcontext()) as (run, _):
            yield run.source

    @asynccontextmanager
    async def _turn_at(self, path: Path, caller: object = None) -> AsyncIterator[None]:
        """Wait until no other call uses a folder or state. `caller` is the task that enters a stream."""
        if not self._connection:  # It serves one call.
            yield
            return
        turn = self._turns.setdefault(os.path.normcase(await run_sync(os.path.realpath, path)), _Turn())
        if caller is not None and caller is turn.holder:
            raise StateError(f"This task has a stream open on {path} already. Leave its block first.")
        async with turn.lock:
            await self._settings()  # It may have been closed meanwhile.
            turn.holder = caller
            try:
                yield
            finally:
                turn.holder = None


@dataclass
class _Turn:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    holder: object = None


class _OneCall(Confluence):
    """Needs no `async with`: its call connects by itself, and so has closed everything when it returns."""

    async def _settings(self) -> Settings:
        return await self._read_settings()


async def export_space(
    targets: Targets | None = None,
    output_dir: str | os.PathLike[str] | None = None,
    *,
    only: Iterable[str | int] | None = None,
    settings: Settings | None = None,
    on_event: EventHandler | None = None,
) -> ExportResult:
    """Export spaces (by key or URL) or pages with their descendants (by URL) into a folder.

    A target can also be the path of one of Confluence's own exports, which is read in place of the site.
    With `only`, just the pages with those ids are brought up to date, and what depends on them.
    What is not given comes from `settings`, and those from the environment. `on_event` is called on the loop.
    Pages that fail are in the result; what ends the run is raised as a `CrawlerError`.
    """
    return await _OneCall(settings, on_event).export_space(targets, output_dir, only=only)


def stream_pages(
    targets: Targets | None = None,
    *,
    state: str | os.PathLike[str] | None = None,
    only: Iterable[str | int] | None = None,
    settings: Settings | None = None,
    on_event: EventHandler | None = None,
) -> PageStream:
    """The pages that `export_space` would write, as items: `async with stream_pages(...) as items`.

    With the file `state`, only what has changed since the last run comes, and a `Removed` for what went.
    An item counts as delivered once the next is asked for.
    """
    return _OneCall(settings, on_event).stream_pages(targets, state=state, only=only)


async def fetch_page(
    url_or_id: str | int, settings: Settings | None = None, *, on_event: EventHandler | None = None
) -> Page:
    """One page or blog post, as a stream would yield it. No space is listed, and no file is written."""
    return await _OneCall(settings, on_event).fetch_page(url_or_id)


def _check_output(root: Path, targets: Targets | None, settings: Settings) -> None:
    """Blocking. It also loads the folder's code, which a stream does without."""
    import_module("crawler.sinks.folder.store")
    refuse_output_in_backup(targets, settings, root)
    check_repository(root, settings)


def _store_in(folder: "OpenFolder", run: Run, settings: Settings) -> "FolderStore":
    """Blocking."""
    from crawler.sinks.folder.opening import remembered_profile
    from crawler.sinks.folder.profiles import chosen_profile
    from crawler.sinks.folder.store import folder_store

    profile, warn = chosen_profile(settings, remembered_profile(folder)), run.reporter.folder_warning
    return folder_store(folder, run.source.site, profile, settings, warn, whole_site=run.request.whole_site)


def _for_readers(settings: Settings) -> Settings:
    if settings.crawl.render_macros:
        raise SettingsError(
            "CRAWLER_RENDER_MACROS cannot be used for a stream or a single page: the site renders with this "
            "account's rights, which a page's readers may lack. Unset it, or export to a folder."
        )
    if settings.crawl.keep_sources:  # Only a folder can.
        return settings.model_copy(
            update={"crawl": settings.crawl.model_copy(update={"keep_sources": False})}
        )
    return settings


def _path(given: object, name: str, example: str) -> Path:
    text = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    if not isinstance(text, str) or "\0" in text or not text:
        raise SettingsError(f'{name} must be a path, such as "{example}", or None.')
    return Path(text)


def _open_state(path: Path | None, held: ExitStack, *, dry_run: bool) -> "StreamState":
    """Blocking. It also loads the stream's code and SQLite, which an export to a folder does without."""
    import_module("crawler.sinks.stream.sink")
    from crawler.sinks.stream.state import open_state

    return open_state(path, held, dry_run=dry_run)


async def _bind(state: "StreamState", source: Source) -> None:
    try:
        held = await agree_on_site(source, state.site, state.spaces, f"The state {state.name}", _OWN_STATE)
    except SettingsError as error:
        raise StateError(str(error)) from None
    if held and held.casefold() != source.site.casefold():
        raise StateError(f"The state {state.name} belongs to {held}, not to {source.site}. {_OWN_STATE}")
    await run_sync(state.bind, source.site)
