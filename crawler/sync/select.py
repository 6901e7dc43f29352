"""The third stage: which pages the export holds after this run, which it leaves out and why. Pure."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from crawler.model import Node, Space, Value
from crawler.result import Problem
from crawler.settings.sections import CrawlSettings
from crawler.sinks.protocol import Surroundings
from crawler.sources.protocol import NOT_REQUESTED, Facts, Known, Unreadable
from crawler.state.digests import title_keys
from crawler.state.records import PageRecord, Restriction, WithheldRecord, is_crawled, is_seed
from crawler.state.snapshot import Record, Snapshot
from crawler.sync.access import AccessTree, recorded_guards
from crawler.sync.deletion_guard import Verdict, guard_deletion
from crawler.sync.discover.explorer import is_listable
from crawler.sync.discover.inventory import Inventory
from crawler.sync.trees import ancestors

Role = Literal["targeted", "retained", "pinned"]
"""
targeted: inside this run's targets.
retained: brought by another run. It is built again only to keep its links and its style right.
pinned:   stays exactly as it is, and lends no text to other pages.
"""


class Member(Value, frozen=True):
    """A page, or another place in the tree, that the export holds after this run."""

    node: Node
    space: Space
    targets: tuple[str, ...]
    """The targets, of this run or earlier ones, that want it."""
    role: Role = "targeted"
    labels: tuple[str, ...] = ()
    labels_unread: bool = False
    restriction: Restriction = ""
    guards: tuple[str, ...] = ()
    """The nodes from the root down, itself included, that have or may have a view restriction."""
    readers_unread: bool = False
    link_depth: int = 0
    earlier_options: str = ""
    """For another run's page, a digest of that run's settings. They chose its files and comments."""
    awaits_own_run: bool = False
    """It is pinned only because its own target leaves restricted pages out, which this run does not check."""

    @property
    def lends_text(self) -> bool:
        return self.role != "pinned" or self.awaits_own_run

    @property
    def id(self) -> str:
        return self.node.id

    @property
    def is_seed(self) -> bool:
        return is_seed(self.node.id, self.targets, self.link_depth)


class Selection(Struct, frozen=True):
    """Only `revise` changes it, when a restriction turns out to be other than it was observed."""

    members: dict[str, Member]
    access: AccessTree
    left_out: dict[str, str] = field(default_factory=dict)
    """By page inside the targets: the setting that excludes it."""
    all_left_out: dict[str, dict[str, str]] = field(default_factory=dict)
    """As the manifest has it: with those of other runs, by space, and without the `withheld`."""
    withheld: dict[str, WithheldRecord] = field(default_factory=dict)
    """What this run or an earlier one left out because it is, or may be, restricted."""
    excludes_restricted: bool = False
    banned_ids: set[str] = field(default_factory=set)
    """The pages that this run found to be restricted, and whose text must leave the export."""
    surroundings: dict[str, Surroundings] = field(default_factory=dict)
    """Of each targeted member, where pages go to their own readers."""
    untitled: Set[str] = frozenset()
    """The nodes that the last run left out and this one would take. They must be asked for first."""
    vanished: Set[str] = frozenset()
    """The pages that would go, and that the deletion guard keeps. Who may read them is not known."""
    refusals: Sequence[str] = ()
    """Why the guard keeps them."""
    failures: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()


def holds_text_of(record: Record, page_ids: Set[str]) -> bool:
    """Whether a page, as it was last written, includes one of these."""
    return bool(page_ids) and isinstance(record, PageRecord) and not page_ids.isdisjoint(included_ids(record))


def included_ids(record: PageRecord) -> tuple[str, ...]:
    return tuple(lookup[5:] for lookup in record.sync.questions if lookup.startswith("body:"))


def select(inventory: Inventory, facts: Facts, previous: Snapshot, crawl: CrawlSettings) -> Selection:
    return _Selector(inventory, facts, previous, crawl).selection()


def revise(member: Member, selection: Selection) -> Member:
    """The member as the selection's `access` has it by now. The rest of the selection follows."""
    node, tree = member.node, selection.access
    mark, guards, *_ = tree.of(node)
    if member.role != "targeted":
        return replace(member, role="pinned") if mark else member
    if selection.excludes_restricted and mark == "unknown":
        return member
    if selection.excludes_restricted and mark:
        selection.banned_ids.add(node.id)
        if node.has_body:
            selection.left_out[node.id] = "CRAWLER_EXCLUDE_RESTRICTED"
            selection.withheld[node.id] = _withheld(node, member.space, member.targets)
    if tree.spaces is not None:
        selection.surroundings[node.id] = tree.surroundings(node)
    restriction = member.restriction if mark == "unknown" else mark
    return replace(
        member, restriction=restriction, guards=guards, readers_unread=bool(tree.why_unknown(node))
    )


def _withheld(node: Node, space: Space, targets: tuple[str, ...]) -> WithheldRecord:
    return WithheldRecord(space.id, targets, title_keys(space, node), node.parent_id or "")


class _Selector:
    def __init__(self, inventory: Inventory, facts: Facts, previous: Snapshot, crawl: CrawlSettings) -> None:
        self._inventory = inventory
        self._facts = facts
        self._previous = previous
        self._crawl = crawl
        self._target_keys = inventory.targets.keys
        self._unwanted_labels = {label.casefold() for label in crawl.exclude_labels}
        self._spaces = {space.id: space for space in previous.spaces} | dict(inventory.spaces)
        self._access = AccessTree(inventory.nodes, facts, previous)
        self._surroundings: dict[str, Surroundings] = {}
        self._unknown_readers: Counter[str] = Counter()
        """How many pages allow no one, by cause."""
        self._restriction_errors = [f.cause for f in facts.restrictions.values() if isinstance(f, Unreadable)]
        self._members: dict[str, Member] = {}
        self._left_out: dict[str, str] = {}
        self._withheld: dict[str, WithheldRecord] = {}
        self._banned: set[str] = set()
        self._missing: set[str] = set()
        self._untitled: set[str] = set()
        self._undecided: dict[str, Problem] = {}
        """The pages that a setting may exclude, if only the site would say."""
        self._warnings: list[Problem] = []

    def selection(self) -> Selection:
        inventory = self._inventory
        for key in inventory.wanted_by:
            self._consider(inventory.nodes[key])
        for key, record in self._previous.records().items():
            if key not in self._members and key not in self._left_out and (member := self._kept(record)):
                self._members[key] = member
        verdict = self._guard_deletion()
        left_out = {
            key: "CRAWLER_BLOGPOSTS" if node.kind == "blogpost" else "CRAWLER_ARCHIVED"
            for key, node in inventory.unlisted.items()
            if key not in self._members
        }
        left_out |= {key: why for key, why in self._left_out.items() if inventory.nodes[key].has_body}
        return Selection(
            members=self._members,
            access=self._access,
            surroundings=self._surroundings,
            left_out=left_out,
            all_left_out=self._all_left_out(left_out),
            withheld=dict(sorted(self._all_withheld())),
            excludes_restricted=self._crawl.exclude_restricted,
            banned_ids=self._banned,
            untitled=self._untitled,
            vanished=verdict.held_back,
            refusals=verdict.refusals,
            failures=[*self._undecided.values(), *self._discovery_failures()],
            warnings=[*self._all_warnings(), *verdict.warnings],
        )

    def _guard_deletion(self) -> Verdict:
        """Make members of the pages that the guard keeps, and of the folders above them."""
        previous, banned = self._previous, self._banned
        going = [page for key, page in previous.pages.items() if key not in self._members]
        records = previous.records() if going else {}
        tree = (
            {key: record.node() for key, record in records.items()} | dict(self._inventory.nodes)
            if going
            else {}
        )

        def above(page_id: str) -> list[str]:
            return [node.id for node in ancestors(tree[page_id], tree)]

        going = [p for p in going if banned.isdisjoint([p.id, *above(p.id)]) and not holds_text_of(p, banned)]
        hides = self._crawl.exclude_restricted and self._access.spaces is None
        verdict = guard_deletion(going, self._inventory, previous, self._crawl, hides_restricted=hides)
        folders = {key for page in verdict.held_back for key in above(page) if key in previous.containers}
        for key in (verdict.held_back | folders) - self._members.keys():
            self._members[key] = self._as_recorded(records[key], "pinned")
            self._left_out.pop(key, None)
        return verdict

    def _consider(self, node: Node) -> None:
        """Make a member of a wanted node, unless a setting excludes it."""
        restriction, guards, *_ = self._access.of(node)
        labels, record = self._facts.labels.get(node.id, NOT_REQUESTED), self._previous.record(node.id)
        withhold = self._crawl.exclude_restricted and bool(restriction)
        if withhold and node.has_body:
            self._withheld[node.id] = _withheld(node, self._spaces[node.space_id], self._targets(node))
        if withhold and restriction != "unknown":
            self._banned.add(node.id)
            self._left_out[node.id] = "CRAWLER_EXCLUDE_RESTRICTED"
        elif node.id in self._inventory.excluded_ids:
            self._left_out[node.id] = "CRAWLER_EXCLUDE_PAGES"
        elif withhold and not node.omission:
            message = f"Not written, since it may be restricted: {self._access.why_unknown(node)}"
            self._undecided[node.id] = Problem("page", message, node.id)
        elif isinstance(labels, Known) and self._has_unwanted(labels.value):
            self._left_out[node.id] = "CRAWLER_EXCLUDE_LABELS"
        elif node.omission and self._inventory.is_recalled:
            self._untitled.add(node.id)
        elif node.omission:
            self._miss(node, node.omission.setting, record)
        elif isinstance(labels, Unreadable) and self._unwanted_labels:
            message = f"Not written, since a label may exclude it: {labels.cause}"
            self._undecided[node.id] = Problem("page", message, node.id, node.title)
        else:
            if isinstance(labels, Unreadable):
                message = f"Its labels were not read: {labels.cause}"
                self._warnings.append(Problem("labels", message, node.id, node.title))
            page, cause = record if isinstance(record, PageRecord) else None, None
            if self._access.spaces is not None:
                self._surroundings[node.id] = self._access.surroundings(node)
                if node.has_body and (cause := self._access.why_unknown(node)):
                    self._unknown_readers[cause] += 1
            self._members[node.id] = Member(
                node,
                self._spaces[node.space_id],
                self._targets(node),
                labels=labels.value if isinstance(labels, Known) else page.labels if page else (),
                labels_unread=isinstance(labels, Unreadable),
                restriction=restriction if restriction != "unknown" else record.restriction if record else "",
                guards=guards,
                readers_unread=bool(cause),
                link_depth=self._inventory.link_depths.get(node.id, page.depth if page else 0),
            )

    def _miss(self, node: Node, setting: str, record: Record | None) -> None:
        """The source is a backup that knows of the node, and does not hold it. It is not deleted."""
        stays = record is not None and not (setting and self._crawl.allow_mass_delete)
        cause = f"where {setting} left it out" if setting else "which could not read it"
        message = f"Missing from the backup, {cause}."
        if stays:
            self._missing.add(node.id)
            message += " Kept as it is; --allow-mass-delete removes it." if setting else " Kept as it is."
        problem = Problem("page", message, node.id, record.title if record else None)
        # A stream's consumer must hear that it no longer knows who may read the page.
        if node.has_body and (not setting or (stays and self._access.spaces is not None)):
            self._undecided[node.id] = problem
        elif node.has_body:
            self._warnings.append(problem)

    def _has_unwanted(self, labels: tuple[str, ...]) -> bool:
        return any(label.casefold() in self._unwanted_labels for label in labels)

    def _targets(self, node: Node) -> tuple[str, ...]:
        own = self._inventory.wanted_by[node.id]
        others = self._other_targets(self._previous.record(node.id) or self._previous.withheld.get(node.id))
        return tuple(sorted({*others, *own})) if others or len(own) > 1 else own

    def _other_targets(self, record: Record | WithheldRecord | None) -> tuple[str, ...]:
        return tuple(key for key in record.targets if key not in self._target_keys) if record else ()

    def _kept(self, record: Record) -> Member | None:
        """Other runs' pages stay. One inside the targets stays only if it has moved into another's."""
        inventory = self._inventory
        node = inventory.nodes.get(record.id)
        is_inside = record.id in inventory.previously_inside
        is_unknown = is_inside and not node and record.id in inventory.failed_look_ups
        is_absent = record.id in inventory.absent_ids or record.id in self._missing
        if is_unknown or is_absent or record.id in self._undecided:
            return None if holds_text_of(record, self._banned) else self._as_recorded(record, "pinned")
        unreached = is_crawled(record.targets) and not inventory.all_links_followed
        if not is_inside or (node is None and unreached):
            return self._as_recorded(record, "retained")
        if node is None or (node.has_body and not is_listable(node, self._crawl)):
            return None
        if record.id in inventory.moved and not holds_text_of(record, self._banned):
            return self._as_recorded(record, "pinned", inventory.moved[record.id])
        if unreached or inventory.unread_containers:
            return self._as_recorded(record, "retained")
        others = self._other_targets(record)
        return self._as_recorded(record, "retained", others) if others else None

    def _as_recorded(self, record: Record, role: Role, targets: tuple[str, ...] | None = None) -> Member:
        seen = self._inventory.nodes.get(record.id)
        node = record.node() if record.space_id else seen or record.node()
        key = record.space_key if isinstance(record, PageRecord) else record.space_id
        space = self._spaces.get(node.space_id) or Space(node.space_id, key, key)
        if not isinstance(record, PageRecord):
            return Member(node, space, targets or record.targets, "retained", restriction=record.restriction)
        # Who may read another run's page was not asked.
        role = role if self._access.spaces is None else "pinned"
        may_be_restricted = self._crawl.exclude_restricted and (
            seen is None or bool(self._access.of(seen).mark)
        )
        awaits = role == "retained" and not self._inventory.stricter_targets.isdisjoint(record.targets)
        return Member(
            node,
            space,
            targets or record.targets,
            "pinned" if awaits or may_be_restricted or space.is_superseded or not node.space_id else role,
            labels=record.labels,
            labels_unread="labels" in record.sync.pending or not record.space_id,
            restriction=record.restriction,
            guards=recorded_guards(record, self._previous),
            link_depth=record.depth,
            earlier_options=record.sync.options,
            awaits_own_run=awaits,
        )

    def _all_withheld(self) -> Iterator[tuple[str, WithheldRecord]]:
        """This run speaks for its own targets; what others have withheld stays so."""
        inventory = self._inventory
        whole = {space.id for space in inventory.targets.spaces}
        yield from (item for item in self._withheld.items() if item[0] not in self._members)
        for key, record in self._previous.withheld.items():
            if key in inventory.absent_ids or (
                key not in inventory.wanted_by
                and record.space_id not in whole
                and self._other_targets(record)
            ):
                yield key, record

    def _all_left_out(self, left_out: dict[str, str]) -> dict[str, dict[str, str]]:
        inventory = self._inventory
        whole = {space.id for space in inventory.targets.spaces}
        pages = [
            (space_id, key, why)
            for space_id, of_space in self._previous.left_out.items()
            for key, why in of_space.items()
            if space_id not in whole and key not in left_out
        ]
        for key, why in left_out.items():
            pages.append(((inventory.unlisted.get(key) or inventory.nodes[key]).space_id, key, why))
        by_space: dict[str, dict[str, str]] = {}
        for space_id, key, why in sorted(pages):
            if key not in self._members and key not in self._withheld:
                by_space.setdefault(space_id, {})[key] = why
        return by_space

    def _places_matter(self) -> bool:
        return bool(self._inventory.targets.roots or self._crawl.exclude_pages or self._crawl.follow_children)

    def _discovery_failures(self) -> Iterator[Problem]:
        inventory = self._inventory
        for key, cause in inventory.failed_look_ups.items():
            if key not in inventory.nodes:
                record = self._previous.record(key)
                message = f"{'Kept as it is' if record else 'Not written'}, since its look-up failed: {cause}"
                yield Problem("page", message, key, record.title if record else None)
        for key, cause in inventory.unread_containers.items():
            if key not in inventory.nodes and self._places_matter():
                yield Problem("page", f"This folder's place is unknown, and so is its pages': {cause}", key)

    def _all_warnings(self) -> Iterator[Problem]:
        yield from self._warnings
        for key, answer in (self._access.spaces or {}).items():
            if isinstance(answer, Unreadable) and not answer.is_failure:
                message = (
                    f"Who may read the space {self._spaces[key].key} is not known, so its pages allow no one"
                )
                yield Problem("restrictions", f"{message}: {answer.cause}")
        for cause, count in self._unknown_readers.items():
            yield Problem(
                "readers", f"{count:,} of the pages allow no one, since their readers are not known: {cause}"
            )
        if self._restriction_errors and self._access.spaces is None and not self._crawl.exclude_restricted:
            yield Problem(
                "restrictions",
                f"The view restrictions of {len(self._restriction_errors)} of the pages were not read, "
                f"so a page that includes one of them may only link to it: {self._restriction_errors[0]}",
            )
        for key, cause in self._inventory.unread_containers.items():
            if key in self._inventory.nodes or not self._places_matter():
                yield Problem("tree", f"The folder or other parent {key} was not read: {cause}")
