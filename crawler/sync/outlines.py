"""Writing down how each space was seen, which is what a run over a `RecalledSource` starts from."""

from collections.abc import Collection

from msgspec.structs import replace

from crawler.model import NO_NAMES, Node, Omission, Space, by_space
from crawler.settings import Settings
from crawler.sinks.protocol import Store
from crawler.sources.protocol import Facts, Known, Source
from crawler.state.digests import digest, title_keys
from crawler.state.outline import OUTLINE, Outline
from crawler.state.snapshot import Snapshot
from crawler.sync.outcomes import Outcomes
from crawler.sync.place import SiteMap
from crawler.sync.plan import options_digest
from crawler.sync.results import held_counts
from crawler.sync.trees import with_ancestors
from crawler.tasks import compute_over


def settings_digest(settings: Settings, source: Source, store: Store) -> str:
    """Of all that a run must share with the last in order to take its word for the rest of a space."""
    crawl = settings.crawl
    chosen = (crawl.archived, crawl.blogposts, sorted(crawl.exclude_labels), crawl.exclude_restricted)
    kept = (crawl.keep_sources, crawl.history, source.anonymous)
    return digest((options_digest(settings, settings.confluence.aliases), chosen, kept, store.shape))


async def note_intent(store: Store, site_map: SiteMap, previous: Snapshot, ids: Collection[str]) -> None:
    """Before these pages are changed, so that whatever run comes after an interruption asks for them."""
    nodes = [member.node if (member := site_map.members.get(k)) else previous.pages[k].node() for k in ids]
    for space_id, own in by_space(nodes).items():
        if outline := await store.note(OUTLINE, space_id, Outline):
            retry = outline.retry | {node.id for node in own}
            await store.keep_note(OUTLINE, space_id, replace(outline, retry=retry), at_once=True)


async def note_outlines(
    store: Store, source: Source, outcomes: Outcomes, snapshot: Snapshot, facts: Facts, settings: Settings
) -> None:
    site_map = outcomes.site_map
    nodes = site_map.selection.access.nodes
    seen = await compute_over(len(nodes), by_space, nodes.values())
    for space, keys in site_map.targets.by_space(site_map.seen_spaces).items():
        old, outline = await store.note(OUTLINE, space.id, Outline), None
        if not source.is_copy:
            own = seen.get(space.id, [])
            outline = await compute_over(
                len(nodes) + len(snapshot.pages),
                _outline,
                space,
                own,
                outcomes,
                snapshot,
                facts,
                old or Outline(space),
            )
            outline.settings |= dict.fromkeys(keys, settings_digest(settings, source, store))
            outline.aliases = source.aliases
        if outline != old:
            await store.keep_note(OUTLINE, space.id, outline)


def _outline(
    space: Space, seen: Collection[Node], outcomes: Outcomes, snapshot: Snapshot, facts: Facts, old: Outline
) -> Outline:
    site_map = outcomes.site_map
    selection, nodes = site_map.selection, site_map.selection.access.nodes
    outline = Outline(space, dict(old.settings), space.id in site_map.listed_ids or old.is_listed)
    members = (n for n in seen if n.id in selection.members and n.id not in selection.banned_ids)
    shown = {node.id for node in with_ancestors(members, nodes)}
    were_asked = {*old.recorded, *old.others} - old.unasked
    for node in sorted(with_ancestors((n for n in seen if n.has_body or n.id in shown), nodes), key=_id):
        key, record = node.id, snapshot.record(node.id)
        if record and _place(record.node()) == _place(
            outcomes.node(key) if key in site_map.members else node
        ):
            outline.recorded.append(key)
        else:
            outline.others[key] = node if key in shown else _untitled(node, space)
        if fact := selection.access.restrictions.get(key):
            named = fact.value if isinstance(fact, Known) else fact.cause
        else:
            named = old.restrictions.get(key, NO_NAMES)
            outline.unasked.update(() if key in were_asked else [key])
        if named:
            outline.restrictions[key] = named
        if isinstance(labels := facts.labels.get(key), Known):
            if selection.left_out.get(key) == "CRAWLER_EXCLUDE_LABELS":
                outline.labels[key] = labels.value
        elif key in old.labels:
            outline.labels[key] = old.labels[key]
    if viewers := (selection.access.spaces or {}).get(space.id):
        untold = None if isinstance(viewers, Known) or viewers.is_failure else viewers.cause
        outline.viewers = viewers.value if isinstance(viewers, Known) else untold
    unlisted = (node for node in site_map.unlisted.values() if node.space_id == space.id)
    is_whole = any(each.id == space.id for each in site_map.targets.spaces)
    earlier = {} if is_whole else {key: node for key, node in old.unlisted.items() if key not in nodes}
    outline.unlisted = earlier | {node.id: _untitled(node, space) for node in unlisted}
    pages = [page for page in snapshot.pages.values() if page.space_id == space.id]
    failed = {*outcomes.failed, *(problem.page_id or "" for problem in selection.failures)}
    outline.retry = failed & {node.id for node in seen}
    outline.retry.update(
        page.id
        for page in pages
        if page.id in failed
        or (page.id not in nodes or nodes[page.id].space_id != space.id)
        or (page.sync.pending and site_map.members[page.id].role == "targeted")
    )
    outline.counts = held_counts(page for page in pages if site_map.members[page.id].role == "targeted")
    return outline


def _id(node: Node) -> str:
    return node.id


def _place(node: Node) -> tuple[object, ...]:
    return node.space_id, node.parent_id, node.position, node.title, node.version, node.status


def _untitled(node: Node, space: Space) -> Node:
    omission = Omission("", title_keys(space, node))
    place = (node.space_id, node.parent_id, node.parent_kind, node.position)
    return Node(node.id, node.kind, "", *place, node.status, node.version, omission=omission)
