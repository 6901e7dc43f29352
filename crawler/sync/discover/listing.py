"""The first stage: listing the targets, and completing their trees."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Set

from crawler.errors import AuthError, RequestError, SettingsError
from crawler.model import Node
from crawler.settings.sections import CrawlSettings
from crawler.sources.protocol import Source
from crawler.state.records import PageRecord, crawl_target, page_target, space_target
from crawler.state.snapshot import Record, Snapshot
from crawler.sync.deletion_guard import is_suspicious
from crawler.sync.discover import copies
from crawler.sync.discover.explorer import ContainerFinder, Explorer
from crawler.sync.discover.inventory import Inventory, Targets
from crawler.sync.discover.link_crawl import LinkCrawl
from crawler.sync.report import Reporter
from crawler.sync.targets import Request, resolve_exclusions, resolve_targets
from crawler.sync.trees import ancestors, children_by_parent, subtree
from crawler.tasks import compute, compute_over


async def discover(
    source: Source,
    request: Request,
    previous: Snapshot,
    crawl: CrawlSettings,
    reporter: Reporter,
) -> Inventory:
    explorer = Explorer(source, crawl)
    targets = await resolve_targets(request, explorer, previous, reporter)
    containers = ContainerFinder(explorer, previous.containers, crawl, reporter)
    links = LinkCrawl(source, explorer, containers, crawl, reporter)
    aliases = (*request.aliases, *source.aliases)
    await links.follow(targets.seeds, aliases)
    absent = await _compare_copy(source, explorer, previous, crawl) if source.is_copy else set()
    inside, skipped = await _confirm_absences(explorer, targets, previous, absent, crawl, reporter)
    wanted_by = await _complete_trees(explorer, containers, targets, links.depths)
    excluded = await resolve_exclusions(crawl.exclude_pages, aliases, explorer)
    if crawl.exclude_restricted:
        # Other runs' pages may be written again or lend content, so they too must be proven unrestricted.
        await explorer.look_up(previous.pages.keys() - wanted_by.keys())
        await explorer.add_ancestors({})
    return Inventory(
        site=source.site,
        aliases=aliases,
        targets=targets,
        spaces=explorer.spaces,
        nodes=explorer.nodes,
        listings=explorer.listings,
        wanted_by=wanted_by,
        excluded_ids=await compute(_subtrees, excluded, explorer.nodes, wanted_by) if excluded else set(),
        excluded_roots=excluded,
        stricter_targets=request.stricter_targets,
        unlisted=await find_unlisted(source, explorer, targets, links.passed_over, crawl),
        previously_inside=inside,
        skipped_ids=skipped,
        trashed_ids=await _trashed(source, explorer, previous, inside, crawl),
        moved=await _moved(explorer, request, targets, previous, inside - wanted_by.keys()),
        absent_ids=absent - inside if crawl.allow_mass_delete else absent,
        link_depths=links.depths,
        all_links_followed=links.complete and len(targets.seeds) == len(targets.seed_ids),
        failed_look_ups=explorer.failed_look_ups,
        unread_containers=explorer.unread_containers,
    )


async def _compare_copy(
    source: Source, explorer: Explorer, previous: Snapshot, crawl: CrawlSettings
) -> set[str]:
    """Raise if the copy must not update the export, and return what it says nothing of."""
    held = {key: node for key, node in explorer.nodes.items() if not node.omission}
    size = len(held) + len(previous.pages)
    await compute_over(size, copies.require_same_pages, held, previous)
    if crawl.mode != "full":
        await compute_over(size, copies.require_no_older, explorer.spaces, held, previous)
    spaces = {page.parent_id: page.space_id for page in previous.withheld.values() if page.parent_id}
    spaces |= {
        key: each.space_id for group in (previous.records(), previous.withheld) for key, each in group.items()
    }
    absent = await source.lacks({key: spaces[key] for key in spaces.keys() - explorer.nodes.keys()})
    if absent:
        known = (explorer.nodes, explorer.spaces, absent, previous)
        explorer.nodes.update(await compute(copies.withheld_under_absent_parents, *known))
    if absent and not crawl.allow_mass_delete:
        explorer.nodes.update(await compute(copies.under_absent_parents, explorer.nodes, absent, previous))
    return absent


async def _confirm_absences(
    explorer: Explorer,
    targets: Targets,
    previous: Snapshot,
    absent: set[str],
    crawl: CrawlSettings,
    reporter: Reporter,
) -> tuple[set[str], set[str]]:
    """Ask by id for the pages that the listings lack.

    Returns what the export holds inside the targets, and which of that a listing has only skipped.
    """
    pages = previous.pages
    # confluence2md's records do not say which space a page is in.
    taken_over = [key for key, record in pages.items() if not record.space_id]
    await explorer.look_up(taken_over)
    for space_id in {explorer.nodes[key].space_id for key in taken_over if key in explorer.nodes}:
        await explorer.space_by_id(space_id)
    inside = await compute_over(
        len(previous.pages), _inside_targets, previous.records(), targets, explorer.nodes
    )
    kept = set() if crawl.allow_mass_delete else inside & absent & pages.keys()
    reporter.report(warnings=copies.kept_notices(kept, previous))
    unlisted = (inside & pages.keys()) - explorer.nodes.keys() - kept
    # Paging by offset skips a row when another is deleted meanwhile.
    await explorer.look_up(unlisted)
    return inside, {key for key in unlisted if key in explorer.listings.get(pages[key].space_id, ())}


async def _trashed(
    source: Source, explorer: Explorer, previous: Snapshot, inside: Set[str], crawl: CrawlSettings
) -> set[str]:
    gone = (inside & previous.pages.keys()) - explorer.nodes.keys() - explorer.failed_look_ups.keys()
    held = Counter(previous.pages[key].space_id for key in inside & previous.pages.keys()) if gone else {}
    trashed: set[str] = set()
    for space_id, count in held.items():
        own = [key for key in gone if previous.pages[key].space_id == space_id]
        if is_suspicious(len(own), count) and space_id in explorer.spaces and not crawl.allow_mass_delete:
            trashed |= await source.trashed(explorer.spaces[space_id], own)
    return trashed


async def _moved(
    explorer: Explorer, request: Request, targets: Targets, previous: Snapshot, unwanted: Set[str]
) -> dict[str, tuple[str, ...]]:
    """The pages that now lie where another run, or another part of this one, will write them."""
    nodes = [node for key in unwanted & previous.pages.keys() if (node := explorer.nodes.get(key))]
    if takes := request.takes_moved_pages:
        nodes = [node for node in nodes if node.space_id != previous.pages[node.id].space_id]
        taken = set()
        for space_id in {node.space_id for node in nodes}:
            try:
                is_taken = takes(await explorer.space_by_id(space_id))
            except (AuthError, RequestError, SettingsError):
                is_taken = True  # A page leaves only when the run knows where it went.
            taken |= {space_id} if is_taken else set()
        return {node.id: previous.pages[node.id].targets for node in nodes if node.space_id in taken}
    if not nodes:
        return {}
    records = previous.records()
    others = {key for record in records.values() for key in record.targets} - targets.keys
    known = {key: record.node() for key, record in records.items()} | explorer.nodes

    def new_targets(node: Node) -> set[str]:
        above = (page_target(each.id) for each in ancestors(node, known))
        return others & {space_target(node.space_id), *above}

    moved = ((node.id, new_targets(node)) for node in nodes)
    return {key: tuple(sorted(new)) for key, new in moved if not new <= {*records[key].targets}}


def _inside_targets(records: Mapping[str, Record], targets: Targets, seen: Collection[str]) -> set[str]:
    keys = targets.keys
    space_ids = {space.id for space in targets.spaces}
    root_ids = {root.id for root in targets.roots}
    nodes = {key: record.node() for key, record in records.items()} if root_ids else {}

    def is_inside(record: Record) -> bool:
        if record.space_id in space_ids or not keys.isdisjoint(record.targets):
            return True
        # confluence2md gives every page its first seed's key, so that counts only for a page that is gone.
        if isinstance(record, PageRecord) and not record.space_id and record.id not in seen:
            return any(space.has_key(record.space_key) for space in targets.spaces)
        return bool(nodes) and any(above.id in root_ids for above in ancestors(nodes[record.id], nodes))

    return {key for key, record in records.items() if is_inside(record)}


async def _complete_trees(
    explorer: Explorer,
    containers: ContainerFinder,
    targets: Targets,
    linked: Collection[str],
) -> dict[str, tuple[str, ...]]:
    """Find the folders, and return which target wants what."""
    whole = {space.id for space in targets.spaces}
    for space_id, listing in explorer.listings.items():
        parents = len(explorer.unknown_parents(listing.values()))
        await explorer.ask_for_containers(
            space_id, wanted=len(listing) * (space_id in whole), unknown_parents=parents
        )
    # How many pages a subtree has is known only once its folders are.
    await containers.complete()
    wanted = [
        explorer.nodes[key]
        for key in await compute_over(len(explorer.nodes), _wanted_by, explorer, targets, linked)
    ]
    pages = Counter(node.space_id for node in wanted if node.has_body)
    for space_id in explorer.listings:
        await explorer.ask_for_containers(space_id, wanted=pages[space_id])
    covered = {space_id for space_id, hints in explorer.container_hints.items() if hints.covers_space}
    tops = [node for node in wanted if node.space_id in whole and node.parent_id not in explorer.nodes]
    uncovered = [
        node
        for node in dict.fromkeys((*tops, *targets.roots))
        if node.kind != "blogpost" and node.space_id not in covered
    ]
    await containers.complete(walk_below=uncovered)
    return await compute_over(len(explorer.nodes), _wanted_by, explorer, targets, linked)


def _wanted_by(explorer: Explorer, targets: Targets, linked: Collection[str]) -> dict[str, tuple[str, ...]]:
    nodes = explorer.nodes
    by_space = {space.id: (space_target(space.id),) for space in targets.spaces}

    def is_listed(node: Node) -> bool:
        return not node.has_body or node.id in explorer.listings.get(node.space_id, ())

    wanted_by: dict[str, tuple[str, ...]] = {
        node.id: by_space[node.space_id]
        for node in nodes.values()
        if node.space_id in by_space and is_listed(node)
    }
    children = children_by_parent(nodes.values() if targets.roots else ())
    for root in targets.roots:
        for node in subtree(root, children):
            if node.id in nodes and (node.id == root.id or is_listed(node)):
                wanted_by[node.id] = (*wanted_by.get(node.id, ()), page_target(root.id))
    for key in linked:
        if key in nodes:
            wanted_by[key] = (*wanted_by.get(key, ()), crawl_target(targets.seed_ids[0]))
    return wanted_by


def _subtrees(root_ids: Collection[str], nodes: Mapping[str, Node], among: Collection[str]) -> set[str]:
    children = children_by_parent(nodes.values())
    roots = filter(None, map(nodes.get, root_ids))
    return {node.id for root in roots for node in subtree(root, children) if node.id in among}


async def find_unlisted(
    source: Source, explorer: Explorer, targets: Targets, linked: Iterable[Node], crawl: CrawlSettings
) -> dict[str, Node]:
    """What a setting keeps off the listings, by id. `linked` are those that a link crawl passed over."""
    whole, root_ids = {space.id for space in targets.spaces}, {root.id for root in targets.roots}
    found = list(linked)
    for space_id in sorted({*whole, *(root.space_id for root in targets.roots)}):
        # No blog post lies below a page.
        blogposts = space_id in whole and not crawl.blogposts
        nodes = await source.unlisted(
            explorer.spaces[space_id], blogposts=blogposts, archived=not crawl.archived
        )
        if nodes and space_id not in whole:
            known = explorer.nodes | {node.id: node for node in nodes}
            nodes = [node for node in nodes if any(above.id in root_ids for above in ancestors(node, known))]
        found += nodes
    return {node.id: node for node in found}
