"""What a user can ask for. Here sources, the pipeline and sinks are wired together.

What an ordinary export does not need is imported where it is used, to keep the start short.
"""

import inspect
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from anyio.to_thread import run_sync

from crawler.errors import SettingsError
from crawler.events import EventHandler
from crawler.history import check_repository, open_history
from crawler.model import ListedSpace
from crawler.origin import IN_THE_CLEAR, Targets, open_origin, split_targets
from crawler.result import Check, ExportResult, Problem, Verification
from crawler.settings import Settings, given_settings
from crawler.sinks.folder.changes import mark_reported, write_report
from crawler.sinks.folder.opening import holding, lock_folder, remembered_profile
from crawler.sinks.folder.profiles import chosen_profile
from crawler.sinks.folder.sink import FolderSink, folder_sink
from crawler.sinks.folder.store import SiteFolder, is_site_folder, open_root
from crawler.sinks.folder.verification import require_export
from crawler.sources.confluence import connect
from crawler.state.snapshot import Snapshot
from crawler.sync.discover.copies import agree_on_site
from crawler.sync.discover.explorer import Explorer
from crawler.sync.pipeline import Pipeline
from crawler.sync.report import Reporter
from crawler.sync.targets import is_url, read_targets, resolve_targets, site_url
from crawler.tasks import as_guest

__all__ = ["export_space", "forget", "list_spaces", "validate", "verify"]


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
        if inspect.iscoroutinefunction(on_event):
            raise SettingsError(
                "on_event must be a plain function. To await something, put the event on a queue."
            )
        reporter = Reporter(on_event)
        chosen = await run_sync(given_settings, settings)
        root = chosen.output.dir if output_dir is None else Path(output_dir)
        await run_sync(check_repository, root, chosen)
        async with (
            open_origin(targets, chosen, reporter) as origin,
            holding(partial(lock_folder, root, chosen.crawl)) as disk,
            holding(partial(open_root, disk, chosen.crawl)) as folder,
            origin.source as source,
            holding(partial(open_history, root, source, chosen, reporter)) as history,
        ):
            held = await run_sync(lambda: folder.state.snapshot().known_spaces())
            folder.state.site = await agree_on_site(source, folder.state.site, held, str(disk.root))
            profile = chosen_profile(chosen, await run_sync(remembered_profile, folder))
            opening = (folder, source.site, profile, chosen, reporter.folder_warning)
            sink: SiteFolder | FolderSink
            if await run_sync(partial(is_site_folder, folder, wanted=origin.whole_site)):
                from crawler.sync.site.run import sync_site

                sink = await run_sync(SiteFolder, *opening)
                result = await sync_site(source, sink, origin.request, chosen, reporter, history)
            else:
                sink = await run_sync(folder_sink, *opening)
                result = await Pipeline(source, chosen, reporter, history).run(origin.request, sink)
            result = _with_misnamed(reporter.finished(result, source.requests), chosen)
            if not result.dry_run:
                await write_report(disk, result)
        return result, sink.unreported

    result, unreported = await as_guest(export)
    await mark_reported(unreported)
    return result


def _with_misnamed(result: ExportResult, settings: Settings) -> ExportResult:
    """A line at the start scrolls away, while the export goes on without the setting."""
    notes = (Problem("settings", note) for note in settings.misnamed)
    return replace(result, warnings=(*notes, *result.warnings))


async def forget(targets: str | Sequence[str], *, settings: Settings) -> ExportResult:
    """Take targets and their files out of the export folder, offline."""
    from crawler.sync.forget import forget_targets
    from crawler.sync.site.forget import forget_spaces

    async def take_out() -> ExportResult:
        reporter, root = Reporter(None), settings.output.dir
        await run_sync(require_export, root)
        async with (
            holding(partial(lock_folder, root, settings.crawl)) as disk,
            holding(partial(open_root, disk, settings.crawl)) as folder,
        ):
            site, profile = folder.state.site, await run_sync(remembered_profile, folder)
            names, opening = read_targets(targets), (folder, site, profile, settings, reporter.folder_warning)
            if await run_sync(partial(is_site_folder, folder, wanted=False)):
                whole = await run_sync(SiteFolder, *opening)
                result = await forget_spaces(names, site, whole, settings, reporter.folder_warning)
            else:
                result = await forget_targets(names, site, await run_sync(folder_sink, *opening), settings)
            # The changes stay unreported, so that a program which follows the exports learns of them too.
            return reporter.finished(result)

    return await as_guest(take_out)


async def list_spaces(url: str | None = None, *, settings: Settings) -> list[ListedSpace]:
    """Every space that the account sees, by key. `url` is any address on the site, or an export's path."""

    async def ask() -> list[ListedSpace]:
        if path := (await run_sync(split_targets, url, settings))[0]:
            async with open_origin(path, settings, Reporter(None)) as origin, origin.source as export:
                return await export.spaces()
        site = site_url([url] if url else [*filter(is_url, settings.confluence.space)], settings)
        async with connect(settings, site, on_throttle=Reporter(None).throttled) as source:
            return await source.spaces()

    return await as_guest(ask)


async def validate(targets: Targets | None = None, *, settings: Settings) -> list[Check]:
    """Sign in, try each permission that the export needs, and forecast its cost. Writes nothing."""
    from crawler.sync.sample_run import sample_run
    from crawler.sync.site.choice import is_excluded

    async def check() -> list[Check]:
        async with open_origin(targets, settings, Reporter(None)) as origin, origin.source as source:
            request, is_site = origin.request, not source.is_copy
            checks = [Check("sign in", "ok", source.site) if is_site else Check("read the export", "ok")]
            if request.in_the_clear:
                checks.append(Check("encryption", "untested", IN_THE_CLEAR))
            explorer = Explorer(source, settings.crawl)
            found, _ = await resolve_targets(request, explorer, Snapshot(), with_listings=False)
            ids = [*(s.id for s in found.spaces), *(node.space_id for node in (*found.roots, *found.seeds))]
            spaces = None
            if not ids:
                spaces = [
                    each for each in await source.spaces() if not is_excluded(each.space, settings.crawl)
                ]
                checks.append(Check("list spaces", "ok", f"{len(spaces):,} to export; the first is tried"))
                ids = [each.space.id for each in spaces[:1]]
            for space_id in dict.fromkeys(ids):
                space = await explorer.space_by_id(space_id)
                checks.append(Check(f"space {space.key}", "ok", space.name))
                checks.extend(await source.check_permissions(space))
            can_list = all(check.outcome == "ok" for check in checks if check.name == "list pages")
            if is_site and can_list:
                checks.extend(await sample_run(source, request, settings, spaces))
            return checks

    return await as_guest(check)


async def verify(output_dir: str | os.PathLike[str]) -> Verification:
    """Check every file that the manifest names against its hash, offline."""
    from crawler.sinks.folder.verification import verify_export

    return await as_guest(lambda: run_sync(verify_export, Path(output_dir)))
