"""Walking up and down among nodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from crawler.model import Node


def children_by_parent(nodes: Iterable[Node]) -> Mapping[str, list[Node]]:
    children = defaultdict(list)
    for node in nodes:
        if node.parent_id:
            children[node.parent_id].append(node)
    return children


def subtree(root: Node, children: Mapping[str, list[Node]]) -> Iterator[Node]:
    stack, seen = [root], {root.id}
    while stack:
        yield (node := stack.pop())
        below = [child for child in children.get(node.id, ()) if child.id not in seen]
        seen.update(child.id for child in below)
        stack.extend(below)


def ancestors(node: Node, nodes: Mapping[str, Node]) -> Iterator[Node]:
    """Nearest first. A listing read while pages move can hold a cycle."""
    seen = {node.id}
    while (parent := nodes.get(node.parent_id or "")) and parent.id not in seen:
        seen.add(parent.id)
        yield (node := parent)


def with_ancestors(some: Iterable[Node], nodes: Mapping[str, Node]) -> list[Node]:
    found = {node.id: node for node in some}
    for node in list(found.values()):
        while (parent := nodes.get(node.parent_id or "")) and parent.id not in found:
            found[parent.id] = node = parent
    return list(found.values())
