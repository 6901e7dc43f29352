"""Taking targets out of an export, with no source."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from crawler.errors import SettingsError
from crawler.model import Space
from crawler.result import ExportResult
from crawler.settings import Settings
from crawler.sinks.protocol import Sink
from crawler.state.records import crawl_target, page_target, space_target
from crawler.state.snapshot import Snapshot
from crawler.sync.commit import make_ending
from crawler.sync.outcomes import Outcomes
from crawler.sync.place import recorded_map
from crawler.sync.results import describe_export
from crawler.sync.select import Member, Selection
from crawler.sync.targets import address_of, find_in, shown
from crawler.tasks import compute


async def forget_targets(targets: Sequence[str], site: str, sink: Sink, settings: Settings) -> ExportResult:
    """What another target wants stays. Links to what goes are mended by the next export."""
    previous = sink.previous
    narrow = partial(_without, targets, site, settings.confluence.aliases, previous)
    site_map = await compute(
        recorded_map, site, previous, sink.style.layout, settings.crawl, pinned=True, narrow=narrow
    )
    outcomes = Outcomes(site_map, previous)
    ending = await compute(make_ending, outcomes, had_failures=False)
    changes = await sink.commit(ending)
    return await compute(describe_export, sink.location, ending.snapshot, changes, outcomes, settings)


def _without(
    targets: Sequence[str], site: str, aliases: Sequence[str], previous: Snapshot, selection: Selection
) -> Selection:
    keys = {key for member in selection.members.values() for key in member.targets}
    dropped_keys, dropped_spaces = set(), set()
    for target in targets:
        found = find_in(previous, address_of(target, site, aliases))
        if isinstance(found, Space) and space_target(found.id) in keys:
            dropped_keys.add(space_target(found.id))
        elif isinstance(found, Space):
            # Only parts of it were ever targets.
            dropped_spaces.add(found.id)
        elif found and (own := keys & {page_target(found.id), crawl_target(found.id)}):
            dropped_keys |= own
        else:
            raise SettingsError(_not_a_target(target, previous, is_page=found is not None))

    def remaining(keys: tuple[str, ...], space_id: str) -> tuple[str, ...]:
        return () if space_id in dropped_spaces else tuple(key for key in keys if key not in dropped_keys)

    members: dict[str, Member] = {
        key: replace(member, targets=others)
        for key, member in selection.members.items()
        if (others := remaining(member.targets, member.space.id))
    }
    withheld = {key: w for key, w in selection.withheld.items() if remaining(w.targets, w.space_id)}
    return replace(selection, members=members, withheld=withheld)


def _not_a_target(target: str, previous: Snapshot, *, is_page: bool) -> str:
    if is_page:
        return (
            f"{shown(target)} is in the folder as a part of another target. "
            "To leave it out, add it to CRAWLER_EXCLUDE_PAGES."
        )
    keys = ", ".join(space.key for space in previous.spaces) or "none"
    return f"The folder holds no target {shown(target)}. Its spaces are: {keys}."
