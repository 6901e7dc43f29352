"""Taking targets out of an export, with no source. Links to what goes are mended by the next export."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from crawler.errors import FolderError, SettingsError
from crawler.model import Space
from crawler.result import ExportResult
from crawler.settings import Settings
from crawler.sinks.protocol import Store
from crawler.state.outline import MARKS
from crawler.state.records import crawl_target, page_target, space_target
from crawler.state.snapshot import Snapshot
from crawler.sync.build.kept import after_forgetting
from crawler.sync.commit import commit_input, listings
from crawler.sync.outcomes import Outcomes
from crawler.sync.place import recorded_map
from crawler.sync.report import Reporter
from crawler.sync.results import Totals
from crawler.sync.select import Member, Selection
from crawler.sync.targets import address_of, find_in, shown
from crawler.tasks import compute


async def forget_targets(
    targets: Sequence[str], site: str, store: Store, settings: Settings, reporter: Reporter
) -> ExportResult:
    """What another target wants stays."""
    aliases, totals = settings.confluence.aliases, Totals(store.location, settings.crawl)
    # Of a deleted space and the new one that has its key, the key means the deleted one.
    old_keys = {space.former_key.casefold(): space.key for space in store.spaces if space.is_superseded}
    targets = [old_keys.get(target.casefold(), target) for target in targets]

    async def as_recorded(space: Space | None, *without: str) -> Outcomes:
        previous, layout = await store.previous(space), store.style(space).layout
        narrow = partial(_without, without, site, aliases, previous)
        site_map = await compute(
            recorded_map, site, previous, layout, settings.crawl, pinned=True, narrow=narrow
        )
        return Outcomes(site_map, previous)

    await store.keep_note(MARKS, "", None)
    if store.whole_site:
        going = {_held_space(target, site, aliases, store) for target in targets}
        for space in store.spaces:
            try:
                if space in going:
                    store.forget_settings({space_target(space.id)})
                    totals.add_changes(await store.remove(space))
                else:
                    await compute(store.note_listings, space, listings(await as_recorded(space)))
            except FolderError as error:
                if space in going:
                    raise
                reporter.folder_warning(f"The space {space.key} is left as it is. {error}")
    else:
        outcomes = await as_recorded(None, *targets)
        done = await compute(commit_input, outcomes, had_failures=False)
        store.forget_settings(outcomes.previous.targets() - done.snapshot.targets())
        done = replace(done, snapshot=after_forgetting(done.snapshot, outcomes.previous))
        async with store.open(None, reporter.folder_warning) as sink:
            totals.add_part(outcomes, done.snapshot, await sink.commit(done), settings)
    await store.finish(had_failures=False)
    return reporter.finished(totals.result())


def _held_space(target: str, site: str, aliases: Sequence[str], store: Store) -> Space:
    """A space that was deleted and made again is there twice, and is told apart by its directory."""
    address = address_of(target, site, aliases)
    key = "" if address.id or address.title else address.space_key or ""
    by_key = [space for space in store.spaces if space.has_key(key)]
    by_directory = [
        space for space in store.spaces if f"/{store.directory(space)}".endswith(f"/{key.lower()}/")
    ]
    if found := (by_key if len(by_key) == 1 else by_directory):
        return found[0]
    raise SettingsError(
        f"The folder holds no space {shown(target)}. On a whole-site folder, `forget` takes the key of a "
        "space, or the name of its directory; index.md lists them."
    )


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
