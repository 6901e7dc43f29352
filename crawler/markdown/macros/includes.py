"""Macros that show content from another page."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from crawler.markdown import tree
from crawler.markdown.expansion import TOO_MUCH, Expansion, MacroFunction, NotBorrowed
from crawler.markdown.macros.parameters import inflated, page_parameter
from crawler.markdown.macros.unknown import unconverted
from crawler.markdown.resolver import PageRef, Source
from crawler.markdown.tree import ITALIC, Macro, Node, Reference, Target, Text

EXCERPTS = {
    "excerpt": ("excerpt",),
    "table-excerpt": ("table-excerpt",),
    "shared-block": ("shared-block",),
    "synced-block": ("synced-block",),
    "multiexcerpt": (
        *("multiexcerpt", "multi-excerpt", "multiexcerpt-macro"),
        *("multiexcerpt-fast-block-macro", "multiexcerpt-fast-inline-macro"),
    ),
}
"""The macros that mark an excerpt, by the family that can include them."""

_PAGE_PARAMETERS = ("", "0", "page", "pagewithexcerpt", "pagetitle", "title")
_NAME_PARAMETERS = ("name", "multiexcerptname", "shared-block-key")
_VARIABLE = re.compile(r"\{\{([^{}]+)\}\}")
_COST_OF_ASKING = 2000

Select = Callable[[Sequence[Node]], Sequence[Node]]


def borrowed(nodes: Sequence[Node], source: Source, part: str, expansion: Expansion) -> Node:
    """`part` names the nodes, to tell a cycle. Raises NotBorrowed."""
    key = f"{source.page_id}/{part}"
    if key in expansion.borrowing:
        raise NotBorrowed("it would include itself")
    if expansion.depth + tree.depth_of(nodes) > tree.MAX_DEPTH // 2:
        raise NotBorrowed("it is nested too deeply")
    if not expansion.afford(sum(map(_cost, tree.walk(nodes)))):
        raise NotBorrowed(TOO_MUCH)
    return tree.Borrowed(nodes, source=source, key=key)


def _cost(node: Node) -> int:
    parameters = sum(map(len, node.params.values())) if isinstance(node, Macro) else 0
    return 10 + parameters + (0 if isinstance(node, tree.Container) else len(node.text))


def macros_in(nodes: Sequence[Node], names: Sequence[str], expansion: Expansion) -> Iterator[Macro]:
    for node in tree.walk(nodes):
        if isinstance(node, Macro) and expansion.options.macros.get(name := node.name.lower(), name) in names:
            yield node


def not_shown(what: str, page: PageRef, macro: Macro, expansion: Expansion) -> list[Node]:
    """A page can be in the export and still lend nothing: it, or its space, has fewer readers."""
    link = expansion.resolver.page(page)
    return outside(what, page, macro, ", not shown here" if link and link.local else ", not in this export")


def outside(what: str, page: PageRef, macro: Macro, why: str) -> list[Node]:
    """A note and a link, in place of what would come from another page."""
    link = Reference("", ITALIC, target=Target(page))
    return [
        tree.paragraph(Text(f"({macro.name} macro: {what} ", ITALIC), link, Text(f"{why})", ITALIC)),
        *macro.body,
    ]


def excerpt_of(page_id: str, expansion: Expansion) -> Sequence[Node] | None:
    """For a list of pages: a page's excerpt if it has one, or None if the page cannot be read."""
    try:
        if expansion.options.includes_as_links or not (source := _source(PageRef(id=page_id), expansion)):
            return None
        found = next(macros_in(expansion.read(source), EXCERPTS["excerpt"], expansion), None)
        return (
            [borrowed(tree.as_line(found.body) or found.body, source, "excerpt ", expansion)] if found else ()
        )
    except NotBorrowed:
        return None


def include(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    page = page_parameter(macro, expansion.resolver, *_PAGE_PARAMETERS)
    if page == PageRef():
        return unconverted(macro, expansion)
    return _include(page, "page", lambda nodes: [tree.Group(nodes)], macro, expansion)


def excerpt_include(family: str) -> MacroFunction:
    def convert(macro: Macro, expansion: Expansion) -> Sequence[Node]:
        name = macro.get(*_NAME_PARAMETERS).casefold()

        def select(nodes: Sequence[Node]) -> Sequence[Node]:
            for found in macros_in(nodes, EXCERPTS[family], expansion):
                if name in ("", found.get(*_NAME_PARAMETERS).casefold()):
                    return _filled([found], _variables(macro), expansion)
            raise NotBorrowed("it has no such excerpt")

        page = page_parameter(macro, expansion.resolver, *_PAGE_PARAMETERS)
        if page.title and not page.space_key and (space_key := macro.get("spacewithexcerpt")):
            page = replace(page, space_key=space_key)
        if page_id := macro.get("pageid"):
            page = PageRef(id=page_id)
        elif page.title == "@self":
            page = PageRef()
        elif page == PageRef() and (not name or macro.get("type") not in ("", "page", "current")):
            return unconverted(macro, expansion)
        return _include(page, f"{family} {name}", select, macro, expansion)

    return convert


def _source(page: PageRef, expansion: Expansion) -> Source | None:
    if not expansion.afford(_COST_OF_ASKING):
        raise NotBorrowed(TOO_MUCH)
    return expansion.resolver.source(page)


def _include(page: PageRef, part: str, select: Select, macro: Macro, expansion: Expansion) -> Sequence[Node]:
    if expansion.options.includes_as_links:
        return outside("content of", page, macro, why="")
    try:
        source = _source(page, expansion)
        if source is None:
            expansion.unrendered[macro.name] += 1
            return not_shown("content of", page, macro, expansion)
        if part == "page" and source.page_id == expansion.page_id:
            raise NotBorrowed("it would include itself")
        return [borrowed(select(expansion.read(source)), source, part, expansion), *macro.body]
    except NotBorrowed as reason:
        expansion.unrendered[macro.name] += 1
        link = Reference("", ITALIC, target=Target(page))
        return [
            tree.paragraph(Text("(", ITALIC), link, Text(f" is not included: {reason})", ITALIC)),
            *macro.body,
        ]


class _Variable(Struct):
    k: str
    v: str


def _variables(macro: Macro) -> dict[str, str]:
    """The values that a MultiExcerpt include gives to the excerpt's `{{names}}`."""
    try:
        pairs = msgspec.json.decode(inflated(macro.get("templatedata"), raw=False), type=list[_Variable])
    except (ValueError, RecursionError):
        return {}
    return {pair.k: pair.v for pair in pairs}


def _filled(nodes: Sequence[Node], values: Mapping[str, str], expansion: Expansion) -> Sequence[Node]:
    def value_of(match: re.Match[str]) -> str:
        value = values.get(match[1].strip(), match[0])
        if not expansion.afford(len(value)):
            raise NotBorrowed(TOO_MUCH)
        return value

    def fill(node: Node) -> Node:
        if isinstance(node, tree.Container):
            return replace(node, children=list(map(fill, node.children)))
        node = replace(node, text=_VARIABLE.sub(value_of, node.text))
        return replace(node, body=list(map(fill, node.body))) if isinstance(node, Macro) else node

    return list(map(fill, nodes)) if values else nodes
