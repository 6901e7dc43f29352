"""Dividing a run into parts. A part is what has one snapshot: all chosen targets, or one space of a site."""

import json
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from crawler.errors import RequestError, SettingsError
from crawler.model import ListedSpace, Node, Space
from crawler.result import Problem, SpaceNote
from crawler.settings import Settings
from crawler.settings.sections import CrawlSettings
from crawler.sinks.protocol import Store
from crawler.sources.protocol import Source
from crawler.state.records import ALL_TARGET, crawl_target, page_target, space_target
from crawler.state.snapshot import Snapshot
from crawler.sync.access import is_open
from crawler.sync.build.caches import UserNames
from crawler.sync.discover.explorer import Explorer
from crawler.sync.discover.inventory import Targets
from crawler.sync.history import HistoryRecorder
from crawler.sync.memory import Memory, Values
from crawler.sync.report import Reporter
from crawler.sync.results import Totals
from crawler.sync.scope import Scope
from crawler.sync.targets import (
    Request,
    address_of,
    find_in,
    require_something_read,
    resolve_exclusions,
    resolve_targets,
    superseded,
    unreadable,
)
from crawler.sync.trees import ancestors
from crawler.tasks import compute, together

if TYPE_CHECKING:
    from crawler.sync.discover.recall import RecalledSource


class Run(Struct, frozen=True):
    """What the stages of a run share. Each part has a copy, with its own request, settings and reporter."""

    source: Source
    request: Request
    settings: Settings
    reporter: Reporter
    users: UserNames
    history: HistoryRecorder | None = None
    recalled: "RecalledSource | None" = None
    """Set where only some pages are asked. It then stands in for the source until pages are built."""

    @property
    def surveyed(self) -> Source:
        return self.recalled or self.source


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
    values: Values = {}
    """What its targets remember."""
    has_every_target: bool = True


async def choose_parts(
    run: Run, store: Store, memory: Memory, scope: Scope, totals: Totals
) -> list[list[Part]]:
    """The parts, in groups that are synced one after another."""
    totals.remembered = memory.applied
    if not store.whole_site:
        return [[part] for part in await _by_settings(run, store, memory, scope, totals)]
    if run.request.seeds:
        raise SettingsError(
            "A whole-site folder holds spaces, and cannot hold a link crawl. "
            "Unset CRAWLER_SEEDS, or choose another folder with --output."
        )
    run.source.expect_many_spaces()
    await _resolve_exclusions(run, memory)
    if run.request.targets:
        parts = await _named_spaces(run, store, memory)
    else:
        parts = await _all_spaces(run, store, memory, scope, totals)
    if run.recalled:
        parts = await _narrowed(parts, run.recalled, store, scope, totals)
    asked_for = {part.space.id for part in parts if part.space and part.duty == "sync"}
    if store.publishes and (asked_for or not run.recalled):
        parts = await _open_spaces(run, parts, store, memory, totals)
    scope.passed_over += sorted(asked_for - {p.space.id for p in parts if p.space})
    if run.recalled and not any(part.duty == "sync" for part in parts) and not totals.has_changes:
        return []
    if run.recalled and store.style(None).standalone:
        parts = [part for part in parts if part.duty == "sync"]
    due = {part.space.id for part in parts if part.space and part.duty == "sync"}
    held = {part.space.id for part in parts if part.space}

    def takes_moved_pages(space: Space) -> bool:
        if store.style(None).standalone:
            return space.id in due
        crawl = memory.settings({**memory.held([space_target(space.id)]), **memory.given}).crawl
        return not is_excluded(space, crawl) and (space.id in held or not store.publishes)

    def finished(part: Part) -> Part:
        request = replace(part.run.request, targets=(), takes_moved_pages=takes_moved_pages)
        return replace(part, run=replace(part.run, request=request))

    return [list(map(finished, parts))]


def is_excluded(space: Space, crawl: CrawlSettings) -> bool:
    keys = [key.casefold() for key in (space.key, space.alias) if key]
    return any(fnmatchcase(key, pattern.casefold()) for key in keys for pattern in crawl.exclude_spaces)


def _with_values(run: Run, memory: Memory, values: Values, **request: object) -> Run:
    settings = memory.settings(values)
    return replace(
        run, settings=settings, request=replace(run.request, aliases=settings.confluence.aliases, **request)
    )


# Chosen targets


async def _by_settings(run: Run, store: Store, memory: Memory, scope: Scope, totals: Totals) -> list[Part]:
    """One part, unless the targets remember different settings. The strictest then goes last."""
    targets, seeds = run.request.targets, run.request.seeds
    named = [(target, False) for target in targets] + [(seed, True) for seed in seeds[:1]]
    places: dict[tuple[str, bool], Sequence[str]] = dict.fromkeys(named, ())
    if any(memory.by_target.values()) or store.is_unvetted or run.recalled:
        explorer = Explorer(run.surveyed, run.settings.crawl)
        places = {each: await _place_of(*each, run, explorer, store, memory) for each in named}
    if recalled := run.recalled:
        wanted, touched = {place[-1] for place in places.values()}, set(map(space_target, recalled.touched))
        # Only as a target can a page that stands alone be built again, to follow a page of another space.
        quiet = set() if wanted & touched and store.style(None).standalone else wanted - touched
        places = {each: place for each, place in places.items() if place[-1] not in quiet}
        for key, outline in recalled.outlines.items():
            totals.add_counts(outline.counts if space_target(key) in quiet else {})
    own = {place[0]: place for place in places.values() if place}
    groups: dict[str, tuple[Values, list[tuple[str, bool]]]] = {}
    for each, place in places.items():
        # Where two targets of a run overlap, the outer one decides.
        values = memory.values(next((own[key] for key in reversed(place) if key in own), ()))
        groups.setdefault(json.dumps(values), (values, []))[1].append(each)
    if store.is_unvetted:
        others = (await store.previous(None)).pages.values()
        _require_vetted(
            store, memory, (p.targets for p in others if p.restriction and own.keys().isdisjoint(p.targets))
        )
    careful = {
        key for key, each in memory.by_target.items() if memory.settings(each).crawl.exclude_restricted
    }

    async def part(values: Values, group: Sequence[tuple[str, bool]]) -> Part:
        chosen = _with_values(
            run,
            memory,
            values,
            targets=[target for target, is_seed in group if not is_seed],
            seeds=seeds if any(is_seed for _, is_seed in group) else (),
            stricter_targets=frozenset(() if memory.settings(values).crawl.exclude_restricted else careful),
            # A consumer must not go on serving a page under the readers of a space that it has left.
            takes_moved_pages=(lambda space: False) if store.style(None).standalone else None,
        )
        if recalled:
            keys: dict[Space, list[str]] = {}
            for place in map(places.__getitem__, group):
                keys.setdefault(await recalled.space_by_id(place[-1].partition(":")[2]), []).append(place[0])
            chosen = chosen if await scope.recalls(keys, chosen.settings) else replace(chosen, recalled=None)
        return Part(chosen, values=values, has_every_target=len(groups) == 1)

    parts = [await part(*group) for group in groups.values()]
    return sorted(parts, key=lambda each: each.run.settings.crawl.exclude_restricted)


async def _place_of(
    target: str, is_seed: bool, run: Run, explorer: Explorer, store: Store, memory: Memory
) -> list[str]:
    """What the records call a target, and then everything that it lies in. One that is held costs nothing."""
    address, held = address_of(target, run.source.site, run.request.aliases), Snapshot(tuple(store.spaces))
    if not (found := find_in(held, address)):
        held = await store.previous(None)
        found = await compute(find_in, held, address)
    if isinstance(found, Space) and not is_seed:
        return [space_target(found.id)]
    tree: Mapping[str, Node]
    if found and not isinstance(found, Space):
        node, tree = found.node(), await compute(lambda: {k: r.node() for k, r in held.records().items()})
    else:
        request = replace(run.request, targets=[target][is_seed:], seeds=[target][:is_seed])
        new = await resolve_targets(request, explorer, Snapshot(), run.reporter, with_listings=False)
        if new.spaces:
            return [space_target(new.spaces[0].id)]
        [node], tree = (*new.roots, *new.seeds), explorer.nodes
        if any(key.startswith(page_target("")) for key in memory.by_target):
            await explorer.add_ancestors({})
    if is_seed:
        return [crawl_target(node.id)]
    return [*(page_target(each.id) for each in (node, *ancestors(node, tree))), space_target(node.space_id)]


def _require_vetted(store: Store, memory: Memory, restricted: Iterable[Sequence[str]]) -> None:
    """`restricted` has the targets of each restricted page that this run will not look at."""
    for targets in restricted:
        if memory.settings(memory.held(targets)).crawl.exclude_restricted:
            raise SettingsError(
                f"{store.location} would be published with restricted pages of targets that this run "
                "does not name. Run once with every target that it holds, or `forget` the others first."
            )


# A whole site


async def _resolve_exclusions(run: Run, memory: Memory) -> None:
    """Once, as an address with a title would otherwise list its space again for every other."""
    source, crawl = run.surveyed, run.settings.crawl
    if crawl.exclude_pages:
        aliases = (*run.request.aliases, *source.aliases)
        ids = await resolve_exclusions(crawl.exclude_pages, aliases, Explorer(source, crawl))
        memory.given["CRAWLER_EXCLUDE_PAGES"] = sorted(ids)


async def _narrowed(
    parts: Sequence[Part], recalled: "RecalledSource", store: Store, scope: Scope, totals: Totals
) -> list[Part]:
    """A space in which no page was asked only has its links kept right."""
    due = [part for part in parts if part.duty == "sync" and part.space and part.space.id in recalled.touched]
    # All that a page which stands alone learns of other spaces is which of their pages are withheld.
    takes_all = store.style(None).standalone and any(p.run.settings.crawl.exclude_restricted for p in due)

    async def narrowed(part: Part) -> Part:
        space, request = part.space, part.run.request
        if part.duty != "sync" or space is None:
            return part
        if takes_all or space.id in recalled.touched:
            targets = Targets(request.spaces, request.roots).by_space({space.id: space})
            can_recall = await scope.recalls(targets, part.run.settings)
            return part if can_recall else replace(part, run=replace(part.run, recalled=None))
        if outline := recalled.outlines.get(space.id):
            totals.add_counts(outline.counts)
        totals.spaces.append(SpaceNote(space.key, space.name, "exported"))
        return replace(part, duty="mend")

    return [await narrowed(part) for part in parts]


def _unnamed(run: Run, memory: Memory, space: Space, duty: Literal["mend", "keep", "lost"]) -> Part:
    """A held space that is not synced, and so takes no setting from this run."""
    return Part(_with_values(run, memory, memory.held([space_target(space.id)])), space, duty)


async def _all_spaces(run: Run, store: Store, memory: Memory, scope: Scope, totals: Totals) -> list[Part]:
    source, held = run.source, {space.id: space for space in store.spaces}
    listed = {each.space.id: each.space for each in await run.surveyed.spaces()}
    if not (listed or held or run.recalled):
        raise SettingsError(f"This account sees no space on {source.site}. Check its access with `spaces`.")
    held |= superseded(store.spaces, listed.values())
    memory.note([ALL_TARGET], memory.values(()), inside=memory.by_target)
    parts = []
    for space in (listed | held | listed).values():
        own = _with_values(run, memory, memory.values([space_target(space.id)]), spaces=[space])
        if is_excluded(space, own.settings.crawl):
            note: Literal["excluded", "excluded, but held"]
            note = "excluded, but held" if space.id in held else "excluded"
            totals.leave_out_space(SpaceNote(space.key, space.name, note), "CRAWLER_EXCLUDE_SPACES")
            scope.passed_over.append(space.id)
            parts += [_unnamed(run, memory, held[space.id], "keep")] if space.id in held else []
        elif space.id in listed:
            parts.append(Part(own, space))
        elif source.is_copy:
            advice = f"If it is deleted, `forget {space.key}` removes it."
            run.reporter.folder_warning(
                f"The space {space.key} is kept, since this export lacks it. {advice}"
            )
            parts.append(_unnamed(run, memory, space, "mend"))
        else:
            run.reporter.report(failures=[unreadable(space, space.key)])
            parts.append(_unnamed(run, memory, space, "lost"))
    return parts


async def _named_spaces(run: Run, store: Store, memory: Memory) -> list[Part]:
    explorer = Explorer(run.surveyed, run.settings.crawl)
    held = Snapshot(tuple(store.spaces))
    found = await resolve_targets(run.request, explorer, held, run.reporter, with_listings=False)
    if not found.keys:
        require_something_read(list(found.unread.values()), store)
    roots: dict[Space, list[Node]] = {space: [] for space in found.spaces}
    for root in found.roots:
        roots.setdefault(await explorer.space_by_id(root.space_id), []).append(root)
    parts = []
    for space, own in roots.items():
        whole = [space] if space in found.spaces else []
        keys = [*(space_target(each.id) for each in whole), *(page_target(root.id) for root in own)]
        values = memory.values([keys[0], space_target(space.id)])
        memory.note(keys, values)
        parts.append(Part(_with_values(run, memory, values, spaces=whole, roots=own), space))
    asked_ids = {space.id for space in roots}
    for space in (space for space in store.spaces if space.id not in asked_ids):
        part = _unnamed(run, memory, space, "mend")
        if space_target(space.id) in found.unread:
            part = replace(part, space=explorer.spaces.get(space.id, space), duty="lost")
        elif is_excluded(space, part.run.settings.crawl) or is_excluded(space, run.settings.crawl):
            part = replace(part, duty="keep")
        parts.append(part)
    return parts


async def _open_spaces(
    run: Run, parts: Sequence[Part], store: Store, memory: Memory, totals: Totals
) -> list[Part]:
    """A site that is published takes only the spaces that everyone may view, and drops one that closes."""
    source, held = run.source, {space.id for space in store.spaces}

    async def ask(part: Part) -> bool | RequestError | None:
        assert part.space
        if part.duty == "lost" or (part.duty == "mend" and (source.is_copy or not store.is_unvetted)):
            return True
        kind = "personal" if part.space.key.startswith("~") else "global"
        try:
            return await is_open(source, ListedSpace(part.space, kind), part.run.settings.crawl)
        except RequestError as error:
            return error

    answers = [
        (part, part.space, a) for part, a in zip(parts, await together(ask, parts), strict=True) if part.space
    ]
    closed = [space for _, space, answer in answers if not answer]
    advice = "Name the spaces that everyone may read in CRAWLER_OPEN_SPACES, such as ENG,DOCS."
    if (
        store.is_older
        and "CRAWLER_OPEN_SPACES" not in memory.given
        and (old := [s.key for s in closed if s.id in held])
    ):
        raise SettingsError(
            f"An earlier release wrote {store.location}. It is published, and holds spaces that "
            f"are not known to be open to everyone: {', '.join(old[:10])}. {advice} "
            "The others are then removed; [] names none. The folder will remember that."
        )
    if not any(a is True if s.id not in held else a is not None for _, s, a in answers):
        raise SettingsError(f"No space is known to be open to everyone, so none is published. {advice}")
    kept = []
    for part, space, answer in answers:
        if isinstance(answer, RequestError):
            done = "is left as it is" if space.id in held else "is not published"
            message = f"The space {space.key} {done}, since its permissions were not read: {answer}"
            run.reporter.report(failures=[Problem("space", message)])
            kept += [_unnamed(run, memory, space, "keep")] if space.id in held else []
        elif answer:
            kept.append(part)
    for part in kept if store.is_unvetted else ():
        if part.duty != "sync":
            pages = (await store.previous(part.space)).pages.values()
            _require_vetted(store, memory, (page.targets for page in pages if page.restriction))
    for space in closed:
        totals.leave_out_space(SpaceNote(space.key, space.name, "not open"), "CRAWLER_OPEN_SPACES")
        if space.id in held:
            await source.confirm_identity()
            totals.add_changes(await store.remove(space))
            run.reporter.folder_warning(
                f"The space {space.key} is removed, since it is not open to everyone."
            )
    return kept
