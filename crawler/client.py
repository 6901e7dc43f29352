"""The public functions. Here a run is wired to a folder, to a stream, or to one page."""

import os
from functools import partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from crawler.errors import SettingsError, StateError
from crawler.events import EventHandler
from crawler.history import check_repository, open_history
from crawler.items import Item, Page
from crawler.result import ExportResult
from crawler.runs import Targets, folder_to_export_to, open_run
from crawler.settings import Settings, given_settings
from crawler.sinks.folder.changes import mark_reported, write_report
from crawler.sinks.folder.opening import holding, remembered_profile
from crawler.sinks.folder.profiles import chosen_profile
from crawler.sinks.folder.store import folder_store
from crawler.sinks.stream.iterator import Channel, PageStream
from crawler.sinks.stream.pages import Downloads, PageMaker
from crawler.sinks.stream.sink import Delivery, StreamStore
from crawler.sinks.stream.state import StreamState, open_state
from crawler.sources.protocol import Source
from crawler.sync.discover.copies import agree_on_site
from crawler.sync.run import sync, sync_one_page
from crawler.sync.targets import read_page_request
from crawler.tasks import as_guest, task_group

__all__ = ["export_space", "fetch_page", "stream_pages"]

_OWN_STATE = "Give each site a state of its own."


async def export_space(
    targets: Targets | None = None,
    output_dir: str | os.PathLike[str] | None = None,
    *,
    settings: Settings | None = None,
    on_event: EventHandler | None = None,
) -> ExportResult:
    """Export spaces (by key or URL) or pages with their descendants (by URL) into a folder.

    A target can also be the path of one of Confluence's own exports, which is read in place of the site.
    What is not given comes from `settings`, and those from the environment. `on_event` is called on the loop.
    Pages that fail are in the result; what ends the run is raised as a `CrawlerError`.
    """

    async def export() -> tuple[ExportResult, list[Path]]:
        chosen = await run_sync(given_settings, settings)
        root = chosen.output.dir if output_dir is None else Path(output_dir)
        await run_sync(check_repository, root, chosen)
        async with (
            open_run(targets, chosen, folder_to_export_to(root, chosen), on_event) as (
                run,
                (folder, warnings),
            ),
            holding(partial(open_history, root, run.source, chosen, run.reporter)) as history,
        ):
            source, warn = run.source, run.reporter.folder_warning
            for warning in warnings:
                warn(warning)
            held = await run_sync(lambda: folder.state.snapshot().known_spaces())
            folder.state.site = await agree_on_site(source, folder.state.site, held, str(folder.disk.root))
            profile = chosen_profile(chosen, await run_sync(remembered_profile, folder))
            store = await run_sync(
                partial(
                    folder_store,
                    folder,
                    source.site,
                    profile,
                    chosen,
                    warn,
                    whole_site=run.request.whole_site,
                )
            )
            result = await sync(replace(run, history=history), store)
            if result.dry_run:
                return result, []
            await write_report(folder.disk, result)
        return result, store.unreported

    result, unreported = await as_guest(export)
    await mark_reported(unreported)
    return result


def stream_pages(
    targets: Targets | None = None,
    *,
    state: str | os.PathLike[str] | None = None,
    settings: Settings | None = None,
) -> PageStream:
    """The pages that `export_space` would write, as items: `async with stream_pages(...) as items`.

    With the file `state`, only what has changed since the last run comes, and a `Removed` for what went.
    An item counts as delivered once the next is asked for.
    """

    async def stream(channel: Channel) -> None:
        chosen = await run_sync(given_settings, settings)
        opening = holding(partial(open_state, _state_path(state), dry_run=chosen.crawl.dry_run))
        async with open_run(targets, chosen, opening) as (run, held), task_group() as downloads:
            await _bind(held, run.source)
            channel.opened.set()
            maker = PageMaker(run.source.site, Downloads(run.source.download, downloads).chunks)
            async with Delivery(channel.give, held, channel.drain) as delivery:
                whole_site = not (run.request.targets or run.request.seeds)
                store = StreamStore(
                    delivery, maker, whole_site=whole_site, everything=chosen.crawl.mode == "full"
                )
                result = await sync(run, store)
            channel.finish(result)
            await anyio.sleep_forever()  # Attachments can be read until the consumer leaves.

    return PageStream(stream)


async def fetch_page(url_or_id: str | int, settings: Settings | None = None) -> Page:
    """One page or blog post, as a stream would yield it. No space is listed, and no file is written."""
    return await read_page(url_or_id, settings, on_event=None)


async def read_page(target: str | int, settings: Settings | None, on_event: EventHandler | None) -> Page:
    async def read() -> Page:
        chosen = await run_sync(given_settings, settings)
        items: list[Item] = []

        async def keep(item: Item) -> bool:
            items.append(item)
            return True

        no_state = holding(partial(open_state, None, dry_run=False))
        async with open_run(read_page_request(target, chosen), chosen, no_state, on_event) as (run, nothing):
            store = StreamStore(
                Delivery(keep, nothing), PageMaker(run.source.site), whole_site=False, everything=True
            )
            async with store.open(None, run.reporter.folder_warning) as sink:
                await sync_one_page(run, sink)
        return [item for item in items if isinstance(item, Page)][-1]

    return await as_guest(read)


def _state_path(state: object) -> Path | None:
    if state is None:
        return None
    if not isinstance(state, str | os.PathLike) or not os.fspath(state) or "\0" in os.fspath(state):
        raise SettingsError('state must be the path of a file, such as "index.state", or None.')
    return Path(state)


async def _bind(state: StreamState, source: Source) -> None:
    try:
        held = await agree_on_site(source, state.site, state.spaces, f"The state {state.name}", _OWN_STATE)
    except SettingsError as error:
        raise StateError(str(error)) from None
    if held and held.casefold() != source.site.casefold():
        raise StateError(f"The state {state.name} belongs to {held}, not to {source.site}. {_OWN_STATE}")
    await run_sync(state.bind, source.site)
