"""Taking spaces out of a whole site's export, with no source."""

from collections.abc import Callable, Sequence

from crawler.errors import FolderError, SettingsError
from crawler.model import Space
from crawler.result import Change, ExportResult
from crawler.settings import Settings
from crawler.sinks.protocol import SiteSink
from crawler.sync.commit import listings
from crawler.sync.outcomes import Outcomes
from crawler.sync.place import recorded_map
from crawler.sync.targets import address_of, shown
from crawler.tasks import compute


async def forget_spaces(
    targets: Sequence[str], site: str, sink: SiteSink, settings: Settings, warn: Callable[[str], None]
) -> ExportResult:
    crawl = settings.crawl
    going = {_held_space(target, site, settings.confluence.aliases, sink) for target in targets}
    changes: list[Change] = []
    for space in sink.spaces:
        if space in going:
            changes += await sink.remove(space)
            continue
        try:
            previous = await sink.previous(space)
        except FolderError as error:
            warn(f"The space {space.key} is left as it is. {error}")
            continue
        site_map = await compute(recorded_map, site, previous, sink.style(space).layout, crawl, pinned=True)
        await compute(sink.note_listings, space, listings(Outcomes(site_map, previous)))
    await sink.commit(had_failures=False)
    return ExportResult(sink.location, crawl.mode, crawl.dry_run, changes=tuple(changes))


def _held_space(target: str, site: str, aliases: Sequence[str], sink: SiteSink) -> Space:
    """A space that was deleted and made again is there twice, and is told apart by its directory."""
    address = address_of(target, site, aliases)
    key = "" if address.id or address.title else address.space_key or ""
    by_key = [space for space in sink.spaces if space.has_key(key)]
    by_directory = [
        space for space in sink.spaces if f"/{sink.directory(space)}".endswith(f"/{key.lower()}/")
    ]
    if found := (by_key if len(by_key) == 1 else by_directory):
        return found[0]
    raise SettingsError(
        f"The folder holds no space {shown(target)}. On a whole-site folder, `forget` takes the key of a "
        "space, or the name of its directory; index.md lists them."
    )
