"""Who may read a page or a space. Marks, exclusions, includes and readers all come from one walk of the tree.

What is unknown allows no one.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import timedelta
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Literal, NamedTuple

from msgspec.structs import astuple

from crawler.clock import now
from crawler.errors import RequestError
from crawler.items import Readers
from crawler.model import ANONYMOUS, TOO_MANY_NAMES, Audience, ListedSpace, Node, Space, by_space
from crawler.settings.sections import CrawlSettings
from crawler.sinks.protocol import Surroundings
from crawler.sources.protocol import Answer, Facts, Known, Origin, Source, Unreadable, UntoldError, from_page
from crawler.state.digests import digest
from crawler.state.records import PageRecord, Restriction
from crawler.state.snapshot import Record, Snapshot
from crawler.sync.trees import ancestors, with_ancestors
from crawler.tasks import for_each, together

_EVERYONE = frozenset({ANONYMOUS, "authenticated-users", "all-licensed-users"})
_SETTLED_AFTER = timedelta(days=1)
"""By then, whatever a source knows of a page's restrictions is taken to be no older than its content."""


class PageAccess(NamedTuple):
    """What the tree above a node, and the node itself, mean for who may read it."""

    mark: Restriction | Literal["unknown"] = ""
    """`unknown` when no restriction is in sight, but the node or an ancestor could not be read."""
    guards: tuple[str, ...] = ()
    """The nodes from the root down, itself included, that have or may have a view restriction."""
    audiences: tuple[Audience | None, ...] = ()
    """Whom each guard lets in; None where that is not known."""
    titles: tuple[str, ...] = ()
    """Of its ancestors. Only a page that goes to its own readers has them."""


class AccessTree:
    """Pure. It starts from what `observe` found, and `learn` corrects it while pages are built."""

    def __init__(self, nodes: Mapping[str, Node], facts: Facts, previous: Snapshot) -> None:
        self.nodes = {**nodes, **facts.moved} if facts.moved else nodes
        self.restrictions = facts.restrictions
        self.spaces = facts.space_readers
        """None unless each page goes to its own readers."""
        self._below: dict[str, PageAccess] = {}
        # Siblings share one value, and a list of a thousand readers is sorted once.
        self._surroundings: dict[tuple[str, PageAccess], Surroundings] = {}
        self._digests: dict[Audience | None, str] = {None: ""}
        nodes = self.nodes
        self._withheld_parents = {
            node.parent_id
            for node in nodes.values()
            if node.parent_id not in nodes and node.parent_id in previous.withheld
        }
        # In a folder, a request that fails must not rewrite every page below its node.
        self._recorded = {
            key: recorded_guards(record, previous)
            for key, fact in (self.restrictions if self.spaces is None else {}).items()
            if (isinstance(fact, Unreadable) or nodes[key].parent_id not in nodes)
            and (record := previous.record(key))
        }

    def of(self, node: Node) -> PageAccess:
        unresolved = [self.nodes.get(node.id, node)]
        for ancestor in self._ancestors_in_its_space(unresolved[0]):
            if above := self._below.get(ancestor.id):
                break
            unresolved.append(ancestor)
        else:
            above = self._above_the_known_tree(unresolved[-1])
        for ancestor in reversed(unresolved[1:]):
            mark, guards, audiences, titles = self._with_own(above, ancestor)
            titles = () if self.spaces is None else (*titles, ancestor.title)
            above = PageAccess("inherited" if mark == "own" else mark, guards, audiences, titles)
            self._below[ancestor.id] = above
        return self._with_own(above, node)

    def surroundings(self, node: Node) -> Surroundings:
        """For a page that goes to its own readers."""
        access = self.of(node)
        if (key := (node.space_id, access)) not in self._surroundings:
            answer = (self.spaces or {})[node.space_id]
            space = answer.value if isinstance(answer, Known) else None
            self._surroundings[key] = Surroundings(
                ancestors=access.titles,
                readers=Readers(space, access.audiences),
                digest=digest((access.titles, self._digest(space))),
                restrictions_digest=digest(list(map(self._digest, access.audiences))),
                space_digest=self._digest(space),
            )
        return self._surroundings[key]

    def why_unknown(self, node: Node) -> str | None:
        """Why it is not known who may read the node, if that is a failure."""
        space = (self.spaces or {}).get(node.space_id)
        if isinstance(space, Unreadable) and space.is_failure:
            return f"the permissions of the space were not read: {space.cause}"
        if None not in self.of(node).audiences and self.of(node).mark != "unknown":
            return None
        facts = [self.restrictions.get(each.id) for each in self.chain(node)]
        if TOO_MANY_NAMES in map(_audience, facts):
            return "a view restriction has more names than the site tells"
        causes = (fact.cause for fact in facts if isinstance(fact, Unreadable))
        return next(causes, "an ancestor, such as a draft, cannot be read")

    def chain(self, node: Node) -> list[Node]:
        """The node and its ancestors."""
        return with_ancestors([self.nodes.get(node.id, node)], self.nodes)

    def origins(self, node: Node) -> set[Origin]:
        """Where the restrictions of the node and its ancestors are known from."""
        facts = (self.restrictions.get(each.id) for each in self.chain(node))
        return {fact.origin for fact in facts if isinstance(fact, Known)}

    def may_widen(self, node: Node, previous: Snapshot) -> bool:
        """Whether a restriction that held for the node in the last run is gone, or names others.

        So may a space with other viewers, unless it is sure that the node was not locked just before.
        """
        if self.spaces is None:
            was_closed = node.id in previous.withheld
            return was_closed and not self.of(node).mark
        record = previous.pages.get(node.id)
        if record is None:
            return False
        viewers = self._digest(_audience(self.spaces.get(node.space_id)))
        if viewers and record.sync.space_readers not in ("", viewers) and "search" in self.origins(node):
            return True
        if not record.sync.guards:
            return False
        _, guards, audiences, _ = self.of(node)
        named = dict(zip(guards, audiences, strict=True))
        same = [self._digest(named[guard]) for guard in record.sync.guards if guard in named]
        return digest(same) != record.sync.restrictions

    def learn(self, found: Facts) -> list[Node]:
        """Take in newer answers. Returns the nodes at and below which access may be other than it was."""
        changed = {*found.moved}
        for key, fact in found.restrictions.items():
            if _audience(fact) != _audience(self.restrictions.get(key)):
                changed.add(key)
        for space_id, readers in (found.space_readers or {}).items():
            if _audience(readers) != _audience((self.spaces or {}).get(space_id)):
                changed.update(key for key, node in self.nodes.items() if node.space_id == space_id)
        self.restrictions.update(found.restrictions)
        if changed:
            self.nodes = {**self.nodes, **found.moved}
            self.spaces = self.spaces and {**self.spaces, **(found.space_readers or {})}
            self._below, self._surroundings, self._recorded = {}, {}, {}
        return [self.nodes[key] for key in changed if key in self.nodes]

    def _ancestors_in_its_space(self, node: Node) -> Iterator[Node]:
        """One that was found in another space has just moved, so what lay above it is not known."""
        return takewhile(lambda each: each.space_id in (node.space_id, ""), ancestors(node, self.nodes))

    def _above_the_known_tree(self, top: Node) -> PageAccess:
        if not (top.parent_id and self.restrictions):
            return PageAccess()
        guards = tuple(key for key in self._recorded.get(top.id, (top.parent_id,)) if key != top.id)
        is_closed = top.parent_id in self._withheld_parents
        return PageAccess("inherited" if is_closed else "unknown", guards, (None,) * len(guards))

    def _with_own(self, above: PageAccess, node: Node) -> PageAccess:
        # With no answers at all, the source shows only what anyone may read.
        named = _audience(self.restrictions.get(node.id))
        if not self.restrictions or (named is not None and not named):
            return above
        mark: Literal["own", "inherited", "unknown"] = (
            "own" if named else "inherited" if above.mark == "inherited" else "unknown"
        )
        if named is None and node.id not in self._recorded.get(node.id, (node.id,)):
            return above._replace(mark=mark)
        named = None if named == TOO_MANY_NAMES else named
        return PageAccess(mark, (*above.guards, node.id), (*above.audiences, named), above.titles)

    def _digest(self, audience: Audience | None) -> str:
        if audience is not None and audience not in self._digests:
            self._digests[audience] = digest(list(map(sorted, astuple(audience))))
        return self._digests[audience]


def _audience(fact: Answer[Audience] | None) -> Audience | None:
    return fact.value if isinstance(fact, Known) else None


def recorded_guards(record: Record, previous: Snapshot) -> tuple[str, ...]:
    if isinstance(record, PageRecord) and (record.sync.guards or not record.restriction):
        return record.sync.guards
    # A folder's record, and a page's of the first release, say only that it is restricted, and not by whom.
    guards, seen = [], set()
    while record.restriction and record.id not in seen:
        seen.add(record.id)
        if record.restriction == "own":
            guards.append(record.id)
        if (parent := previous.record(record.parent_id or "")) is None:
            break
        record = parent
    if record.restriction == "inherited":
        guards.append(record.parent_id or record.id)
    return tuple(reversed(guards))


# Asking directly


def must_confirm(source: Source, crawl: CrawlSettings, *, standalone: bool) -> bool:
    """Whether restrictions decide who gets a page's text, and can have changed since they were read."""
    decide = standalone or crawl.exclude_restricted or crawl.keep_sources
    return decide and not (source.is_copy or source.anonymous)


class Novelty:
    """Tells the content that may be newer than what a run knows of its restrictions."""

    def __init__(self, pages: Iterable[Node], previous: Snapshot) -> None:
        self._previous = previous
        self._since: dict[str, str] = {}
        """For each space that is mostly read for the first time: from when on its content counts as new."""
        for space_id, own in by_space(node for node in pages if node.id not in previous.withheld).items():
            times = [record.last_modified_at for node in own if (record := previous.pages.get(node.id))]
            if 2 * len(times) < len(own):
                self._since[space_id] = min(now(-_SETTLED_AFTER), max(times, default=now()))

    def is_recent(self, page: Node, times: Iterable[str]) -> bool:
        """For a page that has no record, by the times of its content. An unknown one may be any."""
        since = self._since.get(page.space_id, "")
        return any(not time or time >= since for time in times)

    def has_new_version(self, page: Node) -> bool:
        if record := self._previous.pages.get(page.id):
            # Deleting a version renumbers the later ones.
            return (record.version, record.node().modified_at) != (page.version, page.modified_at)
        return self.is_recent(page, [page.modified_at])


async def ask_chains(
    source: Source, pages: Collection[Node], tree: AccessTree, crawl: CrawlSettings
) -> tuple[Facts, dict[str, str]]:
    """Ask the pages and everything above them where they lie now, and then whom they let in.

    Returns what was learnt, and the cause for each page about which something could not be asked.
    """
    errors: dict[str, str] = {}
    fresh = await _climb(source, pages, tree.nodes, errors, crawl)
    answers: dict[str, Answer[Audience]] = {}

    async def ask(node: Node) -> None:
        answers[node.id] = answer = await from_page(source.restriction(node))
        if isinstance(answer, Unreadable):
            errors[node.id] = answer.cause

    await for_each(
        with_ancestors((fresh[n.id] for n in pages if n.id in fresh), fresh), ask, crawl.concurrency
    )
    restrictions: dict[str, Answer[Audience]] = {}
    failures, moved = {}, {}
    for page in pages:
        chain = with_ancestors([fresh.get(page.id, page)], fresh)
        ids = [*(node.id for node in chain), chain[-1].parent_id or ""]
        if chain[0].space_id != page.space_id:
            failures[page.id] = "it has just moved to another space"
        elif cause := next((errors[key] for key in ids if key in errors), None):
            failures[page.id] = cause
        else:
            restrictions.update((node.id, answers[node.id]) for node in chain)
            for node in chain:
                if node.id not in tree.nodes or node.parent_id != tree.nodes[node.id].parent_id:
                    moved[node.id] = node
    for page in pages:
        # Only the page is put in doubt, so that one failure at the top does not close the whole space.
        if page.id in failures and None not in tree.of(page).audiences:
            restrictions[page.id] = Unreadable(failures[page.id])
    return Facts(restrictions=restrictions, moved=moved), failures


async def _climb(
    source: Source,
    pages: Collection[Node],
    known: Mapping[str, Node],
    errors: dict[str, str],
    crawl: CrawlSettings,
) -> dict[str, Node]:
    """The ancestors that they had are looked up together, so that only a move takes a further request."""
    fresh: dict[str, Node] = {}

    def note(node_id: str, error: RequestError) -> None:
        errors[node_id] = str(error)

    async def find_container(node_id: str) -> None:
        try:
            if node := await source.container(node_id, kinds[node_id]):
                fresh[node_id] = node
        except RequestError as error:
            note(node_id, error)

    kinds = {node.id: node.kind for node in with_ancestors(pages, known)}
    expected, asked = set(kinds), set[str]()
    while kinds:
        asked.update(kinds)
        with_body = {key for key, kind in kinds.items() if kind in ("page", "blogpost")}
        fresh.update((node.id, node) for node in await source.nodes(sorted(with_body), note))
        await for_each(kinds.keys() - with_body, find_container, crawl.concurrency)
        parents = ((node.parent_id, node.parent_kind) for node in fresh.values())
        kinds = {key: kind or "page" for key, kind in parents if key and key not in asked}
    for key in expected - fresh.keys():
        errors.setdefault(key, f"the site no longer finds {key}")
    return fresh


async def ask_spaces(source: Source, spaces: Collection[Space]) -> dict[str, Answer[Audience]]:
    """Who may view each, by id."""

    async def ask(space: Space) -> tuple[str, Answer[Audience]]:
        if source.anonymous:
            return space.id, Known(Audience(classes=frozenset([ANONYMOUS])))
        return space.id, await from_page(source.space_readers(space))

    return dict(await together(ask, list(spaces)))


async def is_open(source: Source, listed: ListedSpace, crawl: CrawlSettings) -> bool | None:
    """Whether everyone may view a space, as the user says or its permissions show.

    None if the source does not tell this account, which is no failure. A failure raises `RequestError`.
    """
    space = listed.space
    keys = [key.casefold() for key in (space.key, space.alias) if key]
    if any(fnmatchcase(key, pattern.casefold()) for key in keys for pattern in crawl.open_spaces):
        return True
    if listed.type == "personal":
        return False
    if source.anonymous:
        return True
    try:
        readers = await source.space_readers(space)
    except UntoldError:
        return None
    return not readers.classes.isdisjoint(_EVERYONE) or await source.has_default_group(readers.groups)
