"""Which spaces a run on a whole site takes, and what it asks of each."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from msgspec import Struct, field
from msgspec.structs import replace

from crawler.errors import SettingsError
from crawler.model import Space
from crawler.result import Problem
from crawler.settings.sections import CrawlSettings
from crawler.sources.protocol import Source
from crawler.state.snapshot import Snapshot
from crawler.sync.discover.explorer import Explorer
from crawler.sync.targets import Request, resolve_targets, unreadable


class SpaceChoice(Struct, frozen=True):
    requests: dict[Space, Request]
    """For each space that the run is to sync."""
    others: Sequence[Space] = ()
    """Held, but not asked for: only their links are kept right."""
    untouched: Sequence[Space] = ()
    """Held, but excluded or not readable: they stay exactly as they are."""
    excluded: Sequence[Space] = ()
    failures: Sequence[Problem] = field(default_factory=list)
    warnings: Sequence[Problem] = ()


async def choose_spaces(
    source: Source, request: Request, held: Sequence[Space], crawl: CrawlSettings
) -> SpaceChoice:
    if request.seeds:
        raise SettingsError(
            "A whole-site folder holds spaces, and cannot hold a link crawl. "
            "Unset CRAWLER_SEEDS, or choose another folder with --output."
        )
    if request.targets:
        return await _named_spaces(source, request, held, crawl)
    listed = [each.space for each in await source.spaces()]
    if not listed and not held:
        raise SettingsError(f"This account sees no space on {source.site}. Check its access with `spaces`.")
    listed_ids = {space.id for space in listed}
    missing = [space for space in held if space.id not in listed_ids]
    excluded = [space for space in (*listed, *missing) if is_excluded(space, crawl)]
    excluded_ids = {space.id for space in excluded}
    requests = {space: replace(request, spaces=[space]) for space in listed if space.id not in excluded_ids}
    lacking = [space for space in missing if space.id not in excluded_ids]
    if source.is_copy:
        untouched = [space for space in held if space.id in excluded_ids]
        return SpaceChoice(requests, lacking, untouched, excluded, warnings=[*map(_kept, lacking)])
    cause = SettingsError("The site no longer lists it: it was deleted, or closed to this account.")
    return SpaceChoice(
        requests,
        untouched=[space for space in held if space.id not in listed_ids or space.id in excluded_ids],
        excluded=excluded,
        failures=[unreadable(space, space.key, cause) for space in lacking],
    )


def _kept(space: Space) -> Problem:
    advice = f"If it is deleted, `forget {space.key}` removes it."
    return Problem("folder", f"The space {space.key} is kept, since this export lacks it. {advice}")


def is_excluded(space: Space, crawl: CrawlSettings) -> bool:
    keys = [key.casefold() for key in (space.key, space.alias) if key]
    return any(fnmatchcase(key, pattern.casefold()) for key in keys for pattern in crawl.exclude_spaces)


async def _named_spaces(
    source: Source, request: Request, held: Sequence[Space], crawl: CrawlSettings
) -> SpaceChoice:
    explorer = Explorer(source, crawl)
    found, failures = await resolve_targets(request, explorer, Snapshot(tuple(held)), with_listings=False)
    requests = {space: replace(request, targets=(), spaces=[space]) for space in found.spaces}
    for root in found.roots:
        space = await explorer.space_by_id(root.space_id)
        so_far = requests.get(space) or replace(request, targets=())
        requests[space] = replace(so_far, roots=[*so_far.roots, root])
    asked_ids = {space.id for space in requests}
    rest = [space for space in held if space.id not in asked_ids]

    def must_stay(space: Space) -> bool:
        return is_excluded(space, crawl) or any(map(space.has_key, request.targets))

    return SpaceChoice(
        requests,
        others=[space for space in rest if not must_stay(space)],
        untouched=[space for space in rest if must_stay(space)],
        failures=failures,
    )
