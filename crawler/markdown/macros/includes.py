"""Macros that show content from another page."""

from collections.abc import Callable, Iterator, Sequence

from crawler.errors import ConversionError
from crawler.markdown import tree
from crawler.markdown.expansion import Expansion
from crawler.markdown.macros.navigation import outside
from crawler.markdown.macros.parameters import page_parameter
from crawler.markdown.reading import parse
from crawler.markdown.resolver import PageRef, Source
from crawler.markdown.tree import Macro, Node, Target

_PAGE_PARAMETERS = ("", "0", "page", "pagetitle", "title")
_COST_OF_ASKING = 2000


class NotBorrowed(Exception):
    """Says why, in words that fit a note."""


def read_source(source: Source, expansion: Expansion) -> Sequence[Node]:
    if not expansion.afford(len(source.body.text) // 20):
        raise NotBorrowed("this page already includes too much")
    try:
        return parse(source.body).nodes
    except ConversionError:
        raise NotBorrowed("it could not be read") from None


def borrowed(nodes: Sequence[Node], source: Source, part: str, expansion: Expansion) -> Node:
    """Nodes of another page, to be expanded as that page would. `part` names them, to tell a cycle."""
    key = f"{source.page_id}/{part}"
    if key in expansion.borrowing:
        raise NotBorrowed("it would include itself")
    if expansion.depth + tree.depth_of(nodes) > tree.MAX_DEPTH // 2:
        raise NotBorrowed("it is nested too deeply")
    if not expansion.afford(sum(len(node.text) + 10 for node in tree.walk(nodes))):
        raise NotBorrowed("this page already includes too much")
    return Node("borrowed", nodes, key, attrs={"source": source})


def macros_in(nodes: Sequence[Node], name: str) -> Iterator[Macro]:
    calls = (node.attrs["macro"] for node in tree.walk(nodes) if node.kind == "macro")
    return (macro for macro in calls if macro.name == name)


def include(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    return _include(macro, expansion, "page", lambda nodes: [Node("group", nodes)])


def excerpt_include(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    name = macro.get("name")

    def excerpt(nodes: Sequence[Node]) -> Sequence[Node]:
        for found in macros_in(nodes, "excerpt"):
            if name in ("", found.get("name")):
                return [found.node()]
        raise NotBorrowed("it has no such excerpt")

    return _include(macro, expansion, f"excerpt {name}", excerpt)


def _include(
    macro: Macro, expansion: Expansion, part: str, select: Callable[[Sequence[Node]], Sequence[Node]]
) -> Sequence[Node]:
    page = page_parameter(macro, expansion.resolver, *_PAGE_PARAMETERS)
    try:
        if not expansion.afford(_COST_OF_ASKING):
            raise NotBorrowed("this page already includes too much")
        source = expansion.resolver.source(page) if page != PageRef() else None
        if source is None:
            return outside("content of", page, macro, expansion)
        if part == "page" and source.page_id == expansion.page_id:
            raise NotBorrowed("it would include itself")
        return [borrowed(select(read_source(source, expansion)), source, part, expansion), *macro.body]
    except NotBorrowed as reason:
        link = Node("reference", (), "", tree.ITALIC, Target(page))
        words = [tree.text("(", tree.ITALIC), link, tree.text(f" is not included: {reason})", tree.ITALIC)]
        return [tree.paragraph(*words), *macro.body]
