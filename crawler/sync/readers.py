"""Who may read each page, for a sink whose pages stand alone. What is unknown allows no one."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from msgspec.structs import astuple, replace

from crawler.errors import RequestError
from crawler.items import Readers
from crawler.model import ANONYMOUS, Audience, Node, Space
from crawler.settings import Settings
from crawler.sinks.protocol import Surroundings
from crawler.sources.protocol import Answer, Known, Source, from_page
from crawler.state.digests import digest
from crawler.state.snapshot import Snapshot
from crawler.sync.report import Reporter
from crawler.sync.select import Member, Selection
from crawler.sync.trees import ancestors
from crawler.tasks import compute, for_each, together

Restrictions = Mapping[str, Answer[Audience]]


async def add_readers(
    source: Source,
    selection: Selection,
    nodes: Mapping[str, Node],
    restrictions: Restrictions,
    previous: Snapshot,
    settings: Settings,
    reporter: Reporter,
) -> tuple[Selection, dict[str, Surroundings]]:
    """Another run's page has no surroundings and is pinned, as its readers were not read."""
    members = selection.members
    spaces = list({member.space for member in members.values() if member.role == "targeted"})
    anonymous = source.anonymous

    async def readers_of(space: Space) -> Audience | None:
        return Audience(classes=frozenset([ANONYMOUS])) if anonymous else await _ask(source, space, reporter)

    by_space = dict(zip((space.id for space in spaces), await together(readers_of, spaces), strict=True))
    tree = _Tree(nodes, None if anonymous else restrictions, by_space)
    if unsure := await compute(tree.unsure, members.values(), previous):
        confirmed = dict(restrictions)

        async def confirm(node: Node) -> None:
            confirmed[node.id] = await from_page(source.restriction(node))

        await for_each(unsure, confirm, settings.crawl.concurrency)
        tree = _Tree(nodes, confirmed, by_space)

    def placed() -> tuple[Selection, dict[str, Surroundings]]:
        guarded, surroundings = {}, {}
        for key, member in members.items():
            if member.role == "targeted":
                guards, surroundings[key] = tree.around(member)
                guarded[key] = member if guards == member.guards else replace(member, guards=guards)
            else:
                guarded[key] = replace(member, role="pinned")
        return replace(selection, members=guarded), surroundings

    return await compute(placed)


async def _ask(source: Source, space: Space, reporter: Reporter) -> Audience | None:
    try:
        return await source.space_readers(space)
    except RequestError as error:
        message = f"Who may read the space {space.key} is not known, so its pages allow no one: {error}"
        reporter.warn("restrictions", message)
        return None


class _Chain(NamedTuple):
    """From the root down to one node."""

    titles: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()
    restrictions: tuple[Audience | None, ...] = ()
    """One for each guard."""


class _Tree:
    def __init__(
        self, nodes: Mapping[str, Node], own: Restrictions | None, by_space: Mapping[str, Audience | None]
    ) -> None:
        """Without `own` nothing is restricted, as an anonymous reader has seen it."""
        self._nodes = nodes
        self._own = own
        self._by_space = by_space
        self._parents: dict[str, _Chain] = {}
        # Siblings share one value, and a list of a thousand readers is sorted once.
        self._shared: dict[tuple[str, _Chain], Surroundings] = {}
        self._digest = cache(_digest)

    def around(self, member: Member) -> tuple[tuple[str, ...], Surroundings]:
        """Its guards, among which is every node whose restriction is unknown, and its surroundings."""
        above = self._above(member.node)
        chain = self._with(above, member.node)._replace(titles=above.titles)
        if (key := (member.space.id, chain)) not in self._shared:
            space = self._by_space[member.space.id]
            self._shared[key] = Surroundings(
                ancestors=chain.titles,
                readers=Readers(space, chain.restrictions),
                digest=digest((chain.titles, self._digest(space))),
                restrictions_digest=digest(list(map(self._digest, chain.restrictions))),
            )
        return chain.guards, self._shared[key]

    def unsure(self, members: Iterable[Member], previous: Snapshot) -> list[Node]:
        """Where only search says that readers have changed. An index that lags would bring old ones back."""
        suspects: set[str] = set()
        for member in members:
            if member.role == "targeted" and (record := previous.pages.get(member.id)):
                guards, now = self.around(member)
                if now.restrictions_digest != record.sync.restrictions:
                    suspects.update(guards, record.sync.guards)
        facts = ((key, (self._own or {}).get(key)) for key in sorted(suspects))
        return [self._nodes[key] for key, fact in facts if isinstance(fact, Known) and fact.may_lag]

    def _above(self, node: Node) -> _Chain:
        unresolved = [node]
        for ancestor in ancestors(node, self._nodes):
            if chain := self._parents.get(ancestor.id):
                break
            unresolved.append(ancestor)
        else:
            unseen = unresolved[-1].parent_id if self._own is not None else None
            chain = _Chain((), (unseen,), (None,)) if unseen else _Chain()
        for ancestor in reversed(unresolved[1:]):
            self._parents[ancestor.id] = chain = self._with(chain, ancestor)
        return chain

    def _with(self, above: _Chain, node: Node) -> _Chain:
        titles = (*above.titles, node.title)
        fact = None if self._own is None else self._own.get(node.id)
        named = fact.value if isinstance(fact, Known) else None
        if self._own is None or (named is not None and not named):
            return above._replace(titles=titles)
        return _Chain(titles, (*above.guards, node.id), (*above.restrictions, named))


def _digest(audience: Audience | None) -> str:
    return "" if audience is None else digest(list(map(sorted, astuple(audience))))
