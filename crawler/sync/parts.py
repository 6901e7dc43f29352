"""Dividing a run into parts. A part is what has one snapshot: all chosen targets, or one space of a site."""

from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from crawler.errors import SettingsError
from crawler.model import Space
from crawler.result import SpaceNote
from crawler.settings import Settings
from crawler.settings.sections import CrawlSettings
from crawler.sinks.protocol import Store
from crawler.sources.protocol import Source
from crawler.state.records import space_target
from crawler.state.snapshot import Snapshot
from crawler.sync.build.caches import UserNames
from crawler.sync.discover.explorer import Explorer
from crawler.sync.history import HistoryRecorder
from crawler.sync.report import Reporter
from crawler.sync.results import Totals
from crawler.sync.targets import (
    Request,
    require_something_read,
    resolve_exclusions,
    resolve_targets,
    superseded,
    unreadable,
)


class Run(Struct, frozen=True):
    """What the stages of a run share. Each part has a copy, with its own request and reporter."""

    source: Source
    request: Request
    settings: Settings
    reporter: Reporter
    users: UserNames
    history: HistoryRecorder | None = None


class Part(Struct, frozen=True):
    run: Run
    space: Space | None = None
    """Set in a whole site."""
    duty: Literal["sync", "mend", "keep", "lost"] = "sync"
    """
    mend: held, but not asked for. Only its links are kept right.
    keep: held, but excluded. It stays as it is.
    lost: held and asked for, but not readable. It stays as it is.
    """


async def choose_parts(run: Run, store: Store, totals: Totals) -> list[list[Part]]:
    """The parts, in groups that are synced one after another."""
    if not store.whole_site:
        # A consumer must not go on serving a page under the readers of a space that it has left.
        takes = (lambda space: False) if store.style(None).standalone else None
        return [[Part(replace(run, request=replace(run.request, takes_moved_pages=takes)))]]
    if run.request.seeds:
        raise SettingsError(
            "A whole-site folder holds spaces, and cannot hold a link crawl. "
            "Unset CRAWLER_SEEDS, or choose another folder with --output."
        )
    run.source.expect_many_spaces()
    run = await _with_exclusions_resolved(run)
    parts = await (_named_spaces(run, store) if run.request.targets else _all_spaces(run, store, totals))
    due = {part.space.id for part in parts if part.space and part.duty == "sync"}

    def takes_moved_pages(space: Space) -> bool:
        return space.id in due if store.style(None).standalone else not is_excluded(space, run.settings.crawl)

    def finished(part: Part) -> Part:
        request = replace(part.run.request, targets=(), takes_moved_pages=takes_moved_pages)
        return replace(part, run=replace(part.run, request=request))

    return [list(map(finished, parts))]


def is_excluded(space: Space, crawl: CrawlSettings) -> bool:
    keys = [key.casefold() for key in (space.key, space.alias) if key]
    return any(fnmatchcase(key, pattern.casefold()) for key in keys for pattern in crawl.exclude_spaces)


async def _with_exclusions_resolved(run: Run) -> Run:
    """Once, as an address with a title would otherwise list its space again for every other."""
    source, crawl = run.source, run.settings.crawl
    aliases = (*run.request.aliases, *source.aliases)
    ids = await resolve_exclusions(crawl.exclude_pages, aliases, Explorer(source, crawl))
    crawl = crawl.model_copy(update={"exclude_pages": sorted(ids)})
    return replace(run, settings=run.settings.model_copy(update={"crawl": crawl}))


async def _all_spaces(run: Run, store: Store, totals: Totals) -> list[Part]:
    source, crawl, held = run.source, run.settings.crawl, {space.id: space for space in store.spaces}
    listed = {each.space.id: each.space for each in await source.spaces()}
    if not listed and not held:
        raise SettingsError(f"This account sees no space on {source.site}. Check its access with `spaces`.")
    held |= superseded(store.spaces, listed.values())
    parts = []
    for space in (listed | held | listed).values():
        if is_excluded(space, crawl):
            note: Literal["excluded", "excluded, but held"]
            note = "excluded, but held" if space.id in held else "excluded"
            totals.leave_out_space(SpaceNote(space.key, space.name, note), "CRAWLER_EXCLUDE_SPACES")
            parts += [Part(run, held[space.id], "keep")] if space.id in held else []
        elif space.id in listed:
            parts.append(Part(replace(run, request=replace(run.request, spaces=[space])), space))
        elif source.is_copy:
            advice = f"If it is deleted, `forget {space.key}` removes it."
            run.reporter.folder_warning(
                f"The space {space.key} is kept, since this export lacks it. {advice}"
            )
            parts.append(Part(run, space, "mend"))
        else:
            run.reporter.report(failures=[unreadable(space, space.key)])
            parts.append(Part(run, space, "lost"))
    return parts


async def _named_spaces(run: Run, store: Store) -> list[Part]:
    explorer, request = Explorer(run.source, run.settings.crawl), run.request
    held = Snapshot(tuple(store.spaces))
    found = await resolve_targets(request, explorer, held, run.reporter, with_listings=False)
    if not found.keys:
        require_something_read(list(found.unread.values()), store)
    requests = {space: replace(request, spaces=[space]) for space in found.spaces}
    for root in found.roots:
        space = await explorer.space_by_id(root.space_id)
        so_far = requests.get(space, request)
        requests[space] = replace(so_far, roots=[*so_far.roots, root])
    parts = [Part(replace(run, request=each), space) for space, each in requests.items()]
    asked_ids = {space.id for space in requests}
    for space in (space for space in store.spaces if space.id not in asked_ids):
        if space_target(space.id) in found.unread:
            parts.append(Part(run, explorer.spaces.get(space.id, space), "lost"))
        else:
            parts.append(Part(run, space, "keep" if is_excluded(space, run.settings.crawl) else "mend"))
    return parts
