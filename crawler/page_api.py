"""Pages as values: the stream and the single page. Here they are wired to the pipeline."""

import os
from functools import partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from crawler.errors import SettingsError, StateError
from crawler.events import EventHandler
from crawler.items import Failed, Item, Page, Readers
from crawler.origin import IN_THE_CLEAR, Targets, open_origin
from crawler.result import ExportResult
from crawler.settings import Settings, given_settings
from crawler.sinks.folder.opening import holding
from crawler.sinks.stream.iterator import Channel, PageStream
from crawler.sinks.stream.pages import Downloads, PageMaker
from crawler.sinks.stream.sink import Delivery
from crawler.sinks.stream.state import StreamState, open_state
from crawler.sinks.stream.whole_site import StreamSite
from crawler.sources.confluence import connect
from crawler.sources.protocol import Source
from crawler.sync.discover.copies import agree_on_site
from crawler.sync.pipeline import Pipeline
from crawler.sync.report import Reporter
from crawler.sync.single_page import build_single_page, read_page_request
from crawler.sync.site.run import sync_site
from crawler.sync.targets import Request
from crawler.sync.unread_targets import unread_spaces
from crawler.tasks import as_guest, task_group

__all__ = ["fetch_page", "stream_pages"]

_OWN_STATE = "Give each site a state of its own."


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

    async def run(channel: Channel) -> None:
        chosen, reporter = await run_sync(given_settings, settings), Reporter(None)
        opening = partial(open_state, _state_path(state), dry_run=chosen.crawl.dry_run)
        async with (
            open_origin(targets, chosen, reporter) as origin,
            holding(opening) as state_file,
            origin.source as source,
            task_group() as downloads,
        ):
            await _bind(state_file, source)
            channel.opened.set()
            maker = PageMaker(source.site, Downloads(source.download, downloads).chunks)
            async with Delivery(channel.give, state_file, channel.drain) as delivery:
                result = await _deliver(source, delivery, maker, origin.request, chosen, reporter)
            channel.finish(reporter.finished(result, source.requests))
            await anyio.sleep_forever()  # Attachments can be read until the consumer leaves.

    return PageStream(run)


async def fetch_page(url_or_id: str | int, settings: Settings | None = None) -> Page:
    """One page or blog post, as a stream would yield it. No space is listed, and no file is written."""
    return await read_page(url_or_id, settings, on_event=None)


async def read_page(target: str | int, settings: Settings | None, on_event: EventHandler | None) -> Page:
    async def read() -> Page:
        chosen, reporter = await run_sync(given_settings, settings), Reporter(on_event)
        request = read_page_request(target, chosen)
        if request.in_the_clear:
            reporter.warn("connection", IN_THE_CLEAR)
        items: list[Item] = []

        async def keep(item: Item) -> bool:
            items.append(item)
            return True

        async with (
            holding(partial(open_state, None, dry_run=False)) as nothing,
            connect(chosen, request.url, on_throttle=reporter.throttled) as source,
        ):
            sink = await StreamSite(Delivery(keep, nothing), PageMaker(source.site), everything=True).sink(())
            await build_single_page(source, source.page_finder, request.targets[0], sink, chosen, reporter)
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


async def _deliver(
    source: Source,
    delivery: Delivery,
    maker: PageMaker,
    request: Request,
    settings: Settings,
    reporter: Reporter,
) -> ExportResult:
    site = StreamSite(delivery, maker, everything=settings.crawl.mode == "full")
    if request.targets or request.seeds:
        sink = await site.sink(delivery.state.space_ids)
        result = await Pipeline(source, settings, reporter).run(request, sink)
    else:
        result = await sync_site(source, site, request, settings, reporter)
    # Who may read the pages of a space that was closed or deleted is no longer known.
    unseen = (space for space in site.spaces if space.id not in delivery.read_space_ids)
    for space in unread_spaces(unseen, reporter.failures.values(), request, source.site, settings.crawl):
        message = f"Its space, {space.key}, could not be read."
        for record in (await delivery.held([space.id])).pages.values():
            await delivery.failure(Failed(record.id, record.title, message, Readers(None)), record)
    return result
