"""Opening a run: its targets, then the folder or state that it is given to write to, then its source."""

import inspect
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from anyio.to_thread import run_sync
from msgspec.structs import replace

from crawler.errors import SettingsError
from crawler.events import EventHandler, Reading
from crawler.settings import Settings
from crawler.sources.archive import names_an_export, open_archive
from crawler.sources.confluence import connect
from crawler.sources.confluence.connection import likely_bases, web_address
from crawler.sources.protocol import Source
from crawler.sync.build.caches import UserNames
from crawler.sync.parts import Run
from crawler.sync.report import Reporter
from crawler.sync.targets import Request, is_url, markdown_options, read_request, read_targets, site_url
from crawler.tasks import holding

if TYPE_CHECKING:
    from crawler.sources.archive.source import IndexedSource

T = TypeVar("T")
Target = str | os.PathLike[str]
Targets = Target | Sequence[Target]
Connect = Callable[..., AbstractAsyncContextManager[Source]]
"""Signs in to a site, as `connect` does."""

IN_THE_CLEAR = (
    "The site's URL starts with http://, so credentials and pages travel unencrypted. Use https://."
)


@asynccontextmanager
async def open_run(
    targets: Targets | Request | None,
    settings: Settings,
    destination: AbstractAsyncContextManager[T],
    on_event: EventHandler | None = None,
    sign_in: Connect | None = None,
    *,
    only: frozenset[str] | None = None,
) -> AsyncIterator[tuple[Run, T]]:
    """For every entry point. The targets are checked, then `destination` is entered, then it signs in."""
    if inspect.iscoroutinefunction(on_event):
        raise SettingsError(
            "on_event must be a plain function. To await something, put the event on a queue."
        )
    reporter = Reporter(on_event)
    async with (
        _choose_source(targets, settings, reporter, sign_in or connect) as (request, signing_in),
        destination as opened,
        signing_in as source,
    ):
        # A line at the start scrolls away, while the run goes on without the setting.
        for note in settings.misnamed:
            reporter.warn("settings", note)
        if only is not None:
            request, crawl = (
                replace(request, only=only),
                settings.crawl.model_copy(update={"mode": "updates"}),
            )
            settings = settings.model_copy(update={"crawl": crawl})
        yield Run(source, request, settings, reporter, UserNames(source, reporter)), opened


@asynccontextmanager
async def _choose_source(
    targets: Targets | Request | None, settings: Settings, reporter: Reporter, sign_in: Connect
) -> AsyncIterator[tuple[Request, AbstractAsyncContextManager[Source]]]:
    """A site, or the backup or Confluence's own export that is among the targets. That is read at once."""
    path, others = (
        (None, []) if isinstance(targets, Request) else await run_sync(split_targets, targets, settings)
    )
    if path is None:
        request = (
            targets
            if isinstance(targets, Request)
            else read_request(None if targets is None else others, settings)
        )
        if request.in_the_clear:
            reporter.warn("connection", IN_THE_CLEAR)
        yield request, sign_in(settings, request.url, on_throttle=reporter.throttled)
        return
    markdown_options(settings)  # so that a fault in them is found before the export is read
    urls = [*filter(is_url, others)]
    url = site_url(urls, settings) if urls or settings.confluence.url else ""
    opening: AbstractAsyncContextManager[IndexedSource]
    if from_backup := await run_sync(_is_backup, path):
        opening = holding(partial(_open_backup, path))
    else:
        opening = open_archive(path, on_progress=lambda *sizes: reporter.emit(Reading(*sizes)))
    async with opening as archive:
        if url and not (from_backup and archive.site):
            flavour = "cloud" if archive.cloud else settings.confluence.flavour
            flavour = "datacenter" if flavour == "auto" else flavour
            archive.site = likely_bases(web_address(url, "CONFLUENCE_URL"), flavour)[0]
        whole_site = settings.crawl.all_spaces or (archive.whole_site and not others)
        if not others and not whole_site:
            others = archive.own_targets
        aliases = settings.confluence.aliases
        yield Request("", others, aliases=aliases, whole_site=whole_site), nullcontext(archive)


def _is_backup(path: Path) -> bool:
    """Blocking. It loads the folder's code, which a stream from a site does without."""
    from crawler.sinks.folder.kept import is_backup

    return is_backup(path)


def _open_backup(path: Path, held: ExitStack) -> "IndexedSource":
    from crawler.sinks.folder.kept import read_backup
    from crawler.sources.archive.backup import BackupSource

    return BackupSource(path, *read_backup(path), held)


def refuse_output_in_backup(targets: Targets | None, settings: Settings, root: Path) -> None:
    """Blocking."""
    path, _ = split_targets(targets, settings)
    if path and _is_backup(path) and Path(os.path.realpath(root)).is_relative_to(os.path.realpath(path)):
        raise SettingsError(
            f"The output folder {root} is inside the backup {path}, which is the input and is only read. "
            "Choose a folder outside it with --output (CRAWLER_OUTPUT_DIR)."
        )


def split_targets(given: Targets | None, settings: Settings) -> tuple[Path | None, list[str]]:
    """Blocking. The export among the targets, if there is one, and the others."""
    targets = settings.confluence.space if given is None else given
    listed = targets if isinstance(targets, Sequence) and not isinstance(targets, str) else [targets]
    texts = read_targets([target for target in listed if not isinstance(target, os.PathLike)])
    has_site = bool(settings.confluence.url) or any("://" in text for text in texts)
    named = [text for text in texts if names_an_export(text, has_site=has_site)]
    if not (has_site or named) and all(isinstance(target, str) for target in listed):
        # Beside another source, a word is a space key even if an output folder has that name.
        named = [text for text in texts if _is_backup(Path(text))][:1]
    paths = [*(Path(target) for target in listed if isinstance(target, os.PathLike)), *map(Path, named)]
    if len(paths) > 1:
        raise SettingsError(
            f"One run reads one export, and {len(paths)} are given. Run it for each, into the same folder."
        )
    return paths[0] if paths else None, [text for text in texts if text not in named]
