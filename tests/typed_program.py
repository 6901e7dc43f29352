"""A user's program, which `make lint` checks with strict mypy. It is never run.

Each `type: ignore` marks a mistake that must be reported: mypy fails on one that it does not need.
"""

from pathlib import Path
from typing import assert_type

import crawler
from crawler import Confluence, ExportResult, Settings, export_space, fetch_page, stream_pages
from crawler.errors import PageNotFoundError, SettingsError
from crawler.events import Event
from crawler.items import Failed, Item, Page, Removed, SpaceInfo


async def one_client(events: list[Event], ids: list[int]) -> None:
    settings = Settings(confluence={"url": "https://example.atlassian.net"}, crawl={"mode": "recent"})
    async with Confluence(settings, on_event=events.append) as site:
        assert_type(await site.export_space("ENG", Path("wiki"), only=ids), ExportResult)
        assert_type(await site.spaces(), list[SpaceInfo])
        page = await site.fetch_page(98305)
        assert_type(page.readers.allows("someone", await site.groups("someone")), bool)
        assert_type([(s.headings, s.url) for s in page.sections], list[tuple[tuple[str, ...], str]])
        assert_type(page.properties.get("Status"), str | None)
        async with site.stream_pages(["ENG", "OPS"], state="index.state", only={page.id}) as items:
            async for batch in items.batches(64):
                assert_type(batch, list[Item])
        assert_type(items.result, ExportResult)


async def the_functions(events: list[Event]) -> SettingsError | None:
    await export_space("ENG", "wiki/", only=["98305"], settings=Settings.load(), on_event=events.append)
    async with stream_pages(state=Path("index.state"), on_event=events.append) as items:
        async for item in items:
            if isinstance(item, Page):
                assert_type(item.changed, frozenset[str])
                assert_type([chunk async for chunk in item.attachments[0].chunks()], list[bytes])
            elif isinstance(item, Removed):
                assert_type(item.space_key, str)
            else:
                assert_type(item, Failed)
    try:
        assert_type(await fetch_page("98305", on_event=events.append), Page)
    except PageNotFoundError as error:
        return error
    return None


def mistakes() -> None:
    from crawler import Page  # type: ignore[attr-defined]

    print(Page, crawler.fetch_pag)  # type: ignore[attr-defined]
    Settings(crawl={"concurency": 4})  # type: ignore[arg-type]
    Settings.load(crawl={"concurrency": "many"})  # type: ignore[arg-type]
    Settings(crawls={"concurrency": 4})  # type: ignore[call-arg]
    Confluence({"crawl": {"concurrency": 4}})  # type: ignore[arg-type]
