"""The export's tree: who is under whom, and in which order."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set

from msgspec import Struct, field
from msgspec.structs import replace

from crawler.markdown import Options
from crawler.model import Node, Space
from crawler.names import fold
from crawler.settings.sections import CrawlSettings
from crawler.sinks.protocol import Layout, SpaceTree, Surroundings
from crawler.sources.protocol import Facts
from crawler.state.digests import title_keys
from crawler.state.records import FileRecord
from crawler.state.snapshot import Snapshot
from crawler.sync.discover.inventory import Inventory, Targets
from crawler.sync.lookups.open_spaces import OpenSpaces
from crawler.sync.lookups.site_index import OtherSpaces
from crawler.sync.select import Member, Selection, select
from crawler.sync.trees import ancestors


class PageTree:
    """Each member hangs under its nearest exported ancestor. Folders that hold nothing are dropped."""

    def __init__(self, members: dict[str, Member], seen: Mapping[str, Node], previous: Snapshot) -> None:
        self.parents = {
            key: parent
            for key, member in members.items()
            if (parent := _nearest_ancestor(member, members, seen, previous))
        }
        self._cut_cycles()
        self.members = self._without_empty_folders(members)
        self.children: dict[str, list[Member]] = {}
        self.roots: dict[str, list[Member]] = {}
        """By space id."""
        self.posts: dict[str, list[Member]] = {}
        """By space id, newest first."""
        for key, member in self.members.items():
            if key in self.parents:
                self.children.setdefault(self.parents[key], []).append(member)
            else:
                top = self.posts if member.node.kind == "blogpost" else self.roots
                top.setdefault(member.space.id, []).append(member)
        for siblings in (*self.children.values(), *self.roots.values()):
            siblings.sort(key=_sibling_order)
        for posts in self.posts.values():
            posts.sort(key=lambda post: (post.node.created_at, len(post.id), post.id), reverse=True)
        by_id = {member.space.id: member.space for member in self.members.values()}
        self.spaces: list[Space] = sorted(by_id.values(), key=lambda space: (space.key, space.id))

    def walk(
        self, tops: Sequence[Member], levels: int | None = None, shows: Callable[[str], bool] | None = None
    ) -> Iterator[tuple[Member, int]]:
        """In reading order, with each member's depth. One that `shows` refuses hides those below it."""
        stack = [(member, 0) for member in reversed(tops)]
        while stack:
            member, depth = stack.pop()
            if shows and not shows(member.id):
                continue
            yield member, depth
            if (levels is None or depth + 1 < levels) and (children := self.children.get(member.node.id)):
                stack.extend((child, depth + 1) for child in reversed(children))

    def pages(self) -> Iterator[Member]:
        """Every page and blog post, in reading order."""
        tops = [top for group in (self.roots, self.posts) for tops in group.values() for top in tops]
        return (member for member, _ in self.walk(tops) if member.node.has_body)

    def lineage(self, node_id: str) -> Iterator[str]:
        """The ids above a member, nearest first."""
        while node_id in self.parents:
            yield (node_id := self.parents[node_id])

    def _cut_cycles(self) -> None:
        """Parents from this run's listing and from an earlier run's can contradict each other."""
        rooted: set[str] = set()
        for key in list(self.parents):
            chain = {key}
            while (parent := self.parents.get(key)) and parent not in rooted:
                if parent in chain:
                    del self.parents[key]
                else:
                    chain.add(key := parent)
            rooted |= chain

    def _without_empty_folders(self, members: dict[str, Member]) -> dict[str, Member]:
        empty = {key for key, member in members.items() if member.node.kind == "folder"}
        filled: set[str] = set()
        for key in members.keys() - empty if empty else ():
            for above in self.lineage(key):
                if above in filled:
                    break
                filled.add(above)
        empty -= filled
        return {key: member for key, member in members.items() if key not in empty} if empty else members


def _nearest_ancestor(
    member: Member, members: Mapping[str, Member], seen: Mapping[str, Node], previous: Snapshot
) -> str | None:
    if member.node.parent_id in members:
        return member.node.parent_id
    if member.role != "targeted":
        record = previous.record(member.id)
        return record.listed_under if record and record.listed_under in members else None
    return next((node.id for node in ancestors(member.node, seen) if node.id in members), None)


def _sibling_order(member: Member) -> tuple[object, ...]:
    """Confluence's: by position, and by title where nobody has set one."""
    node = member.node
    is_home = node.id == member.space.homepage_id
    return (
        not is_home,
        node.position is None,
        node.position or 0,
        node.title.casefold(),
        len(node.id),
        node.id,
    )


class SiteMap(Struct, frozen=True):
    site: str
    targets: Targets
    selection: Selection
    tree: PageTree
    paths: Mapping[str, str]
    """Where each page belongs."""
    unexported: Mapping[str, Mapping[str, str]]
    """For each listed space, by folded key: the ids of its other pages, by title key."""
    aliases: tuple[str, ...] = ()
    """Other base URLs under which pages link to the site."""
    other_spaces: OtherSpaces | None = None
    """If this is one space of a whole site."""
    open_spaces: OpenSpaces | None = None
    """None where no text may leave its space."""
    files_elsewhere: Mapping[str, Sequence[FileRecord]] = field(default_factory=dict)
    """By page that comes from another space of a whole site: its files there, from the top of the export."""
    excluded_roots: Set[str] = frozenset()
    """The ids that `exclude_pages` names."""
    other_options: Mapping[str, Options] = field(default_factory=dict)
    """By target of another run: how its pages are converted."""
    listed_ids: Collection[str] = ()
    """The spaces of which the source gave every page."""
    unlisted: Mapping[str, Node] = field(default_factory=dict)
    """As in the inventory."""
    seen_spaces: Mapping[str, Space] = field(default_factory=dict)
    """By id."""
    is_single_page: bool = False
    """It holds one page with those that it includes, and no space was listed."""

    @property
    def members(self) -> Mapping[str, Member]:
        return self.tree.members

    def targeted_pages(self) -> list[Node]:
        return [m.node for m in self.members.values() if m.role == "targeted" and m.node.has_body]

    @property
    def surroundings(self) -> Mapping[str, Surroundings]:
        return self.selection.surroundings


def place(selection: Selection, inventory: Inventory, previous: Snapshot, layout: Layout) -> SiteMap:
    tree = PageTree(selection.members, inventory.nodes, previous)
    paths = _paths(tree, previous, layout)
    unexported = _unexported(inventory, tree)
    found = SiteMap(inventory.site, inventory.targets, selection, tree, paths, unexported, inventory.aliases)
    return replace(
        found,
        excluded_roots=inventory.excluded_roots,
        listed_ids=set(inventory.listings),
        unlisted=inventory.unlisted,
        seen_spaces=inventory.spaces,
    )


def _paths(tree: PageTree, previous: Snapshot, layout: Layout) -> dict[str, str]:
    def nodes(members: Iterable[Member]) -> list[Node]:
        return [member.node for member in members]

    trees = [
        SpaceTree(s, nodes(tree.roots.get(s.id, ())), nodes(tree.posts.get(s.id, ()))) for s in tree.spaces
    ]
    paths = layout.paths(trees, {key: nodes(below) for key, below in tree.children.items()}, previous)
    for key, path in paths.items():
        # The record's own string, where it is equal, spares a large export a second copy.
        record = previous.pages.get(key)
        if record and (record.local_path == path or tree.members[key].role == "pinned"):
            paths[key] = record.local_path
    return paths


def _unexported(inventory: Inventory, tree: PageTree) -> dict[str, dict[str, str]]:
    by_space = {}
    for space_id, listing in inventory.listings.items():
        space = inventory.spaces[space_id]
        others = (node for node in listing.values() if node.id not in tree.members)
        ids = {key: node.id for node in others for key in title_keys(space, node)}
        by_space.update({fold(key): ids for key in (space.key, space.alias) if key})
    return by_space


def recorded_map(
    site: str,
    previous: Snapshot,
    layout: Layout,
    crawl: CrawlSettings,
    *,
    pinned: bool,
    narrow: Callable[[Selection], Selection] = lambda selection: selection,
) -> SiteMap:
    """With `pinned` every page is where it lies now; without, where the layout would put it."""
    inventory = Inventory(site)
    # With no source, no page could be proven unrestricted.
    selection = select(inventory, Facts(), previous, crawl.model_copy(update={"exclude_restricted": False}))
    members = selection.members
    if pinned:
        members = {key: replace(member, role="pinned") for key, member in members.items()}
    selection = replace(selection, members=members)
    return place(narrow(selection), inventory, previous, layout)
