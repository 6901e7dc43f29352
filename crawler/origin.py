"""Where a run's pages come from: a site, or one of Confluence's own exports that is among the targets."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec import Struct

from crawler.errors import SettingsError
from crawler.events import Reading
from crawler.settings import Settings
from crawler.sources.archive import names_an_export, open_archive
from crawler.sources.confluence import connect
from crawler.sources.confluence.connection import likely_bases, web_address
from crawler.sources.protocol import Source
from crawler.sync.report import Reporter
from crawler.sync.targets import Request, is_url, markdown_options, read_request, read_targets, site_url

Target = str | os.PathLike[str]
Targets = Target | Sequence[Target]

IN_THE_CLEAR = (
    "The site's URL starts with http://, so credentials and pages travel unencrypted. Use https://."
)


class Origin(Struct, frozen=True):
    request: Request
    source: AbstractAsyncContextManager[Source]
    """Entering it signs in to a site. An export has been read by then."""
    whole_site: bool
    """Whether each space gets a folder of its own: `--all`, or a site export with no choice of spaces."""


@asynccontextmanager
async def open_origin(
    targets: Targets | None, settings: Settings, reporter: Reporter
) -> AsyncIterator[Origin]:
    """Raises for bad targets and an export that cannot be read, so enter it before anything is written."""
    path, others = await run_sync(split_targets, targets, settings)
    all_spaces = settings.crawl.all_spaces
    if path is None:
        request = read_request(None if targets is None else others, settings)
        if request.in_the_clear:
            reporter.warn("connection", IN_THE_CLEAR)
        yield Origin(request, connect(settings, request.url, on_throttle=reporter.throttled), all_spaces)
        return
    markdown_options(settings)  # so that a fault in them is found before the export is read
    urls = [*filter(is_url, others)]
    url = site_url(urls, settings) if urls or settings.confluence.url else ""
    async with open_archive(path, on_progress=lambda *sizes: reporter.emit(Reading(*sizes))) as archive:
        if url:
            flavour = "cloud" if archive.cloud else settings.confluence.flavour
            flavour = "datacenter" if flavour == "auto" else flavour
            archive.site = likely_bases(web_address(url, "CONFLUENCE_URL"), flavour)[0]
        whole_site = all_spaces or (archive.whole_site and not others)
        if not others and not whole_site:
            others = [listed.space.key for listed in await archive.spaces()]
        yield Origin(
            Request("", others, aliases=settings.confluence.aliases), nullcontext(archive), whole_site
        )


def split_targets(given: Targets | None, settings: Settings) -> tuple[Path | None, list[str]]:
    """Blocking. The export among the targets, if there is one, and the others."""
    targets = settings.confluence.space if given is None else given
    listed = targets if isinstance(targets, Sequence) and not isinstance(targets, str) else [targets]
    texts = read_targets([target for target in listed if not isinstance(target, os.PathLike)])
    has_site = bool(settings.confluence.url) or any("://" in text for text in texts)
    named = [text for text in texts if names_an_export(text, has_site=has_site)]
    paths = [*(Path(target) for target in listed if isinstance(target, os.PathLike)), *map(Path, named)]
    if len(paths) > 1:
        raise SettingsError(
            f"One run reads one export, and {len(paths)} are given. Run it for each, into the same folder."
        )
    return paths[0] if paths else None, [text for text in texts if text not in named]
