"""Working out from the tree which view restrictions hold for a page."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from crawler.model import Audience, Node
from crawler.sources.protocol import NOT_REQUESTED, Answer, Known, Unreadable
from crawler.state.records import PageRecord, Restriction
from crawler.state.snapshot import Record, Snapshot
from crawler.sync.trees import ancestors


class Access(NamedTuple):
    restriction: Restriction | Literal["unknown"] = ""
    """`unknown` when none is in sight, but the node or an ancestor could not be read."""
    guards: tuple[str, ...] = ()


class Restrictions:
    def __init__(
        self, nodes: Mapping[str, Node], own: Mapping[str, Answer[Audience]], previous: Snapshot
    ) -> None:
        self._nodes = nodes
        self._own = own
        self._previous = previous
        self._known: dict[str, Access] = {}

    def access(self, node: Node) -> Access:
        unresolved = [node]
        for ancestor in ancestors(node, self._nodes):
            if above := self._known.get(ancestor.id):
                break
            unresolved.append(ancestor)
        else:
            above = self._above_the_known_tree(unresolved[-1])
        for each in reversed(unresolved):
            self._known[each.id] = above = self._below(above, each)
        return above

    def recorded_guards(self, record: Record) -> tuple[str, ...]:
        if isinstance(record, PageRecord) and (record.sync.guards or not record.restriction):
            return record.sync.guards
        # The first release recorded only that a page is restricted, and not by whom.
        guards, seen = [], set()
        while record.restriction and record.id not in seen:
            seen.add(record.id)
            if record.restriction == "own":
                guards.append(record.id)
            if (parent := self._previous.record(record.parent_id or "")) is None:
                break
            record = parent
        if record.restriction == "inherited":
            guards.append(record.parent_id or record.id)
        return tuple(reversed(guards))

    def _above_the_known_tree(self, top: Node) -> Access:
        if not (top.parent_id and self._own):
            return Access()
        record = self._previous.record(top.id)
        guards = self.recorded_guards(record) if record else (top.parent_id,)
        return Access("unknown", tuple(guard for guard in guards if guard != top.id))

    def _below(self, above: Access, node: Node) -> Access:
        own = self._own.get(node.id, NOT_REQUESTED)
        if isinstance(own, Known) and own.value:
            return Access("own", (*above.guards, node.id))
        is_inherited = above.restriction in ("own", "inherited")
        if isinstance(own, Unreadable):
            record = self._previous.record(node.id)
            is_guard = record is None or node.id in self.recorded_guards(record)
            guards = (*above.guards, node.id) if is_guard else above.guards
            return Access("inherited" if is_inherited else "unknown", guards)
        return Access("inherited", above.guards) if above.restriction == "own" else above
