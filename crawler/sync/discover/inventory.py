"""What discovery returns."""

from collections.abc import Mapping, Sequence, Set

from msgspec import Struct, field

from crawler.errors import CrawlerError
from crawler.model import Node, Space
from crawler.state.records import CRAWL_TARGET, crawl_target, page_target, space_target


class Targets(Struct, frozen=True):
    """The targets of a run, as far as they could be looked up."""

    spaces: Sequence[Space] = ()
    roots: Sequence[Node] = ()
    """Pages or folders, each with its descendants."""
    seeds: Sequence[Node] = ()
    """The pages from which links are followed."""
    seed_ids: Sequence[str] = ()
    """Also of the seeds that could not be read. A link crawl is known by its first."""
    unread: Mapping[str, CrawlerError] = field(default_factory=dict)
    """The targets that the export holds and that could not be read, by what the records call them."""

    @property
    def keys(self) -> set[str]:
        """What the records call the targets that were read."""
        keys = {*(space_target(space.id) for space in self.spaces), *(page_target(n.id) for n in self.roots)}
        return keys | {CRAWL_TARGET, crawl_target(self.seed_ids[0])} if self.seed_ids else keys

    def by_space(self, spaces: Mapping[str, Space]) -> dict[Space, list[str]]:
        """Those keys, other than a link crawl's. `spaces` has the roots' spaces by id."""
        found = {space: [space_target(space.id)] for space in self.spaces}
        for root in self.roots:
            found.setdefault(spaces[root.space_id], []).append(page_target(root.id))
        return found


class Inventory(Struct, frozen=True):
    site: str
    targets: Targets = field(default_factory=Targets)
    spaces: Mapping[str, Space] = field(default_factory=dict)
    nodes: Mapping[str, Node] = field(default_factory=dict)
    """Every node seen, wanted or not."""
    listings: Mapping[str, Mapping[str, Node]] = field(default_factory=dict)
    """The pages and blog posts of each listed space. They alone decide what exists."""
    wanted_by: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By node: the targets of this run that take it in."""
    excluded_ids: Set[str] = frozenset()
    """The wanted nodes that lie in a subtree of `exclude_pages`."""
    excluded_roots: Set[str] = frozenset()
    """The ids that `exclude_pages` names."""
    stricter_targets: Set[str] = frozenset()
    """The other targets that leave restricted pages out, if this run's do not."""
    unlisted: Mapping[str, Node] = field(default_factory=dict)
    """The archived pages and blog posts inside the targets that a setting keeps off the listings."""
    previously_inside: Set[str] = frozenset()
    """What the export already holds inside the targets. Only this can be removed."""
    skipped_ids: Set[str] = frozenset()
    """Those of them that their space's listing lacked, and that were found there by id."""
    trashed_ids: Set[str] = frozenset()
    """Those of them that are known to be in the trash. That is asked only if many are gone."""
    moved: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By page that has left the targets for a place where the export will take it: the targets there."""
    absent_ids: Set[str] = frozenset()
    """What the export holds and keeps, although the source, being a copy, says nothing of it."""
    link_depths: Mapping[str, int] = field(default_factory=dict)
    all_links_followed: bool = True
    """If not, a page that the link crawl did not reach may still belong to it."""
    failed_look_ups: Mapping[str, str] = field(default_factory=dict)
    """The cause, by page. Such a page may or may not exist."""
    unread_containers: Mapping[str, str] = field(default_factory=dict)
    """The cause, by folder or other parent."""
    aliases: tuple[str, ...] = ()
    """Other base URLs under which pages link to the site."""
    is_recalled: bool = False
    """Most of it is from the last run, and a node with an `omission` is one whose title that did not keep."""
