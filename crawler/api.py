"""What only the command offers: `detach`, `forget`, `spaces`, `validate` and `verify`."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from anyio.to_thread import run_sync

from crawler.history import check_repository
from crawler.model import ListedSpace
from crawler.result import Check, Detachment, ExportResult, Verification
from crawler.runs import IN_THE_CLEAR, Targets, open_run, split_targets
from crawler.settings import Settings
from crawler.sinks.folder.disk import Disk, explained
from crawler.sinks.folder.manifest import read_manifest
from crawler.sinks.folder.opening import locked_folder, remembered_profile
from crawler.sinks.folder.profiles import chosen_profile, profile_named
from crawler.sinks.folder.store import folder_store
from crawler.sinks.folder.verification import is_export, require_export, verify_export
from crawler.state.records import Manifest, page_target, space_target
from crawler.state.snapshot import Snapshot
from crawler.sync.discover.explorer import Explorer
from crawler.sync.memory import Memory
from crawler.sync.parts import is_excluded
from crawler.sync.report import Reporter
from crawler.sync.targets import Request, is_url, read_targets, resolve_targets, site_url
from crawler.tasks import as_guest


async def forget(targets: str | Sequence[str], *, settings: Settings) -> ExportResult:
    """Take targets and their files out of the export folder, offline."""
    from crawler.sync.forget import forget_targets

    async def take_out() -> ExportResult:
        reporter = Reporter(None)
        await run_sync(require_export, settings.output.dir)
        async with locked_folder(settings.output.dir, settings) as folder:
            site, profile = folder.state.site, await run_sync(remembered_profile, folder)
            store = await run_sync(
                partial(
                    folder_store, folder, site, profile, settings, reporter.folder_warning, whole_site=False
                )
            )
            # The changes stay unreported, so that a program which follows the exports learns of them too.
            return await forget_targets(read_targets(targets), site, store, settings, reporter)

    return await as_guest(take_out)


async def list_spaces(url: str | None = None, *, settings: Settings) -> list[ListedSpace]:
    """Every space that the account sees, by key. `url` is any address on the site, or an export's path."""

    async def ask() -> list[ListedSpace]:
        if path := (await run_sync(split_targets, url, settings))[0]:
            where: Path | Request = path
        else:
            where = Request(
                site_url([url] if url else [*filter(is_url, settings.confluence.space)], settings)
            )
        async with open_run(where, settings, nullcontext()) as (run, _):
            return await run.source.spaces()

    return await as_guest(ask)


async def validate(targets: Targets | None = None, *, settings: Settings) -> list[Check]:
    """Sign in, try each permission that the export needs, and forecast its cost. Writes nothing."""
    from crawler.sync.sample_run import sample_run

    async def check() -> list[Check]:
        await run_sync(check_repository, settings.output.dir, settings)
        async with open_run(targets, settings, nullcontext()) as (run, _):
            source, request, is_site = run.source, run.request, not run.source.is_copy
            checks = [Check("sign in", "ok", source.site) if is_site else Check("read the export", "ok")]
            if request.in_the_clear:
                checks.append(Check("encryption", "untested", IN_THE_CLEAR))
            memory = await run_sync(_memory_of_output, settings, request.whole_site)
            explorer = Explorer(source, settings.crawl)
            found = await resolve_targets(request, explorer, Snapshot(), run.reporter, with_listings=False)
            ids = [*(s.id for s in found.spaces), *(node.space_id for node in (*found.roots, *found.seeds))]
            keys = [*(page_target(root.id) for root in found.roots[:1]), *map(space_target, ids[:1])]
            applied, spaces = memory.settings(memory.values(keys)), None
            if memory.applied:
                checks.append(Check("remembered", "ok", ", ".join(memory.applied)))
            if not ids:
                spaces = [
                    each for each in await source.spaces() if not is_excluded(each.space, applied.crawl)
                ]
                checks.append(Check("list spaces", "ok", f"{len(spaces):,} to export; the first is tried"))
                ids = [each.space.id for each in spaces[:1]]
            for space_id in dict.fromkeys(ids):
                space = await explorer.space_by_id(space_id)
                checks.append(Check(f"space {space.key}", "ok", space.name))
                checks.extend(await source.check_permissions(space))
            can_list = all(check.outcome == "ok" for check in checks if check.name == "list pages")
            if is_site and can_list:
                checks.extend(await sample_run(source, request, applied, spaces))
            return checks

    return await as_guest(check)


def _memory_of_output(settings: Settings, whole_site: bool) -> Memory:
    """Blocking. It takes no lock, since an export may be running."""
    with explained(settings.output.dir):
        held = read_manifest(settings.output.dir) if is_export(Disk(settings.output.dir)) else None
    held = held or Manifest()
    publishes = chosen_profile(settings, profile_named(held.profile)).publishes
    is_site_folder = whole_site or held.directories is not None
    return Memory(held.remembered or {}, settings, publishes=publishes, is_site_folder=is_site_folder)


async def detach(*, settings: Settings, on_listed: Callable[[Detachment], None]) -> Detachment:
    """Make the folder an ordinary docs repository, offline. `on_listed` is called before any change."""
    from crawler.sinks.folder.detaching import detach_folder

    return await as_guest(lambda: run_sync(detach_folder, settings.output.dir, settings.crawl, on_listed))


async def verify(output_dir: str | os.PathLike[str]) -> Verification:
    """Check every file that the manifest names against its hash, offline."""
    return await as_guest(lambda: run_sync(verify_export, Path(output_dir)))
