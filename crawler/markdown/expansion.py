"""Replaces macros and references with what they stand for, and leaves a tree that the writers know."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from crawler.errors import ConversionError
from crawler.markdown import tree
from crawler.markdown.characters import printable
from crawler.markdown.dialect import Dialect
from crawler.markdown.links import Links, Outline, Place, refused_address
from crawler.markdown.readers import parse
from crawler.markdown.resolver import Resolver, Source
from crawler.markdown.tidying import LONGEST_PUNCTUATION, NO_BREAK, tidy_line, tidy_panel
from crawler.markdown.tree import NO_WIDTH, Anchor, Inline, Item, Macro, Node, Paragraph, Target, Text
from crawler.model import Value

MacroFunction = Callable[[Macro, "Expansion"], Sequence[Node]]
"""Returns the nodes that stand for a macro. They are expanded in their turn."""

_BUDGET = 10_000_000
"""Roughly how many characters macros may add to one page."""
_INLINE = frozenset({Text, tree.Image, Anchor, tree.Math})
_FIRST_EAST_ASIAN = "\u2e80"
TOO_MUCH = "this page already includes too much"


class Options(Value, frozen=True):
    """What can be chosen about a rendering, besides its dialect."""

    macros: Mapping[str, str] = {}
    """By a macro's name in lower case: the known macro to read it as, or `drop`, or `body`."""
    jira_url: str = ""
    """Without a final slash."""
    list_files: bool = False
    """Whether the saved attachments that the body never shows are listed under it."""
    size_limit: int = 0
    """That list also names the files that are not saved for being larger than this. 0 is no limit."""
    includes_as_links: bool = False
    """For an old version of a page, which today's text of other pages would falsify."""
    standalone: bool = False
    """For a program: the body has no title over it, and each comment is a text of its own."""
    cloud: bool = False
    """Whether the site is Cloud, whose anchors are not Data Center's."""
    render_macros: frozenset[str] = frozenset()
    """The names of those that the site is to render, or `unknown` for all that would leave a note."""
    rendered: Callable[[str, Macro], str | None] | None = None
    """Gives the site's HTML for a page's id and its macro: empty if it has none, None until it is asked."""


DEFAULT_OPTIONS = Options()


class NotBorrowed(Exception):
    """Says why another page's content is not shown, in words that fit a note."""


class Expansion:
    """One rendering of one page, or of its comments."""

    def __init__(
        self, resolver: Resolver, dialect: Dialect, options: Options, convert: MacroFunction
    ) -> None:
        self.resolver = resolver
        """That of the page being read, which inside an include is not the page being written."""
        self.options = options
        self.outline = Outline(dialect)
        self.links = Links(dialect, self.outline)
        self.unknown: Counter[str] = Counter()
        self.rendered = 0
        self.unrendered: Counter[str] = Counter()
        """The includes that left a note, and the macros that the site was to render and did not."""
        self.properties: dict[str, str] = {}
        self.postponed: list[Callable[[], None]] = []
        """Work that needs the whole outline."""
        self.borrowing: list[str] = []
        """What is being included, outermost first."""
        self.depth = 0
        self.in_heading = False
        self._own_resolver = resolver
        self._dialect = dialect
        self._convert = convert
        self._budget = _BUDGET
        self._cells = 0

    @property
    def page_id(self) -> str | None:
        """The page being written."""
        here = self._own_resolver.here()
        return here.id if here else None

    def blocks(self, nodes: Sequence[Node]) -> list[Node]:
        return _as_blocks(self._expand(nodes))

    def under_title(self, blocks: list[Node], title: str) -> list[Node]:
        """The blocks under a heading with the page's title, unless they open with one. No other is an h1."""
        first = next((block for block in blocks if not tree.is_blank(block)), None)
        opening = tree.plain_text([first]) if isinstance(first, tree.Heading) and first.level == 1 else ""
        has_title = " ".join(opening.split()).casefold() == title.casefold()
        below = [place.heading for place in self.outline.places if not place.in_cell][has_title:]
        if any(heading.level == 1 for heading in below):
            for heading in below:
                heading.level = min(heading.level + 1, 6)
        if has_title:
            return blocks
        self.outline.title = Place(1, tree.Heading([Text(title)]), Anchor())
        return [self.outline.title.heading, *blocks]

    def close(self, title: str, blocks: Sequence[Node], fragments: str = "") -> None:
        """Finishes the blocks. Comments are given the `fragments` of their page."""
        self.outline.close(linked=bool(title or self.postponed or self.links.inward))
        self.links.close(title, blocks, fragments)
        for work in self.postponed:
            work()
        self.postponed.clear()  # they refer to this object, and the cycle would keep the page in memory

    def afford(self, size: int) -> bool:
        """Whether a macro may add this much more to the page."""
        self._budget -= size
        return self._budget >= 0

    def read(self, source: Source) -> Sequence[Node]:
        """Another page's nodes. Raises NotBorrowed."""
        if not self.afford(len(source.body.text) // 20):
            raise NotBorrowed(TOO_MUCH)
        try:
            return parse(source.body).nodes
        except ConversionError:
            raise NotBorrowed("it could not be read") from None

    def _expand(self, nodes: Sequence[Node]) -> list[Node]:
        out: list[Node] = []
        linked: list[Node] = []
        target = None
        macro_end = -1
        last_macro = None
        self.depth += 1
        for node in nodes:
            link = getattr(node, "link", None)  # several times faster than isinstance(node, Span)
            link = link if type(link) is Target else None
            if target and link != target:
                out += self._link(linked, target)
                linked = []
            if target := link:
                linked.append(node)
            elif type(node) is Text:
                if macro_end == len(out) and last_macro and _runs_into(last_macro, out, [node]):
                    out.append(Text(" "))
                out.append(node)
            elif type(node) is Macro:
                shown = self._macro(node)
                if macro_end == len(out) and _would_touch(out, shown):
                    out.append(Text(" / " if _is_variant(node) and _is_variant(last_macro) else " "))
                elif _runs_into(node, out, shown):
                    out.append(Text(" "))
                out += shown
                macro_end, last_macro = len(out), node if shown else None
            else:
                out += _EXPANDERS[type(node)](self, node)
        if target:
            out += self._link(linked, target)
        self.depth -= 1
        return out

    def _link(self, spans: Sequence[Node], target: Target) -> list[Node]:
        """What one link encloses. If none of it can carry the link, the target follows it."""
        if tree.shows_nothing(spans):  # left over from an edit
            return [Text(tree.plain_text(spans))]
        href, title = self.links.follow(target, self.resolver)
        out: list[Node] = []
        carried = False
        for span in spans:
            if type(span) is Text:
                out.append(Text(span.text, span.style, href))
                carried = True
                continue
            for node in _EXPANDERS[type(span)](self, span):
                if isinstance(node, Inline) and not isinstance(node.link, tree.Href):
                    node = replace(node, link=href)
                    carried |= type(node) is not Anchor
                out.append(node)
        if href and not carried:
            out += [Text(" "), Text(title, 0, href)]
        elif not href and (address := refused_address(target)) not in tree.plain_text(out):
            out += [Text(" ("), Text(address, tree.CODE), Text(")")]
        return out

    def _unchanged(self, node: Node) -> Sequence[Node]:
        return (node,)

    def _paragraph(self, node: Paragraph) -> Sequence[Node]:
        for child in node.children:
            if (
                type(child) is not Text
                or child.link
                or NO_BREAK in child.text
                or (child.style and len(child.text) <= LONGEST_PUNCTUATION)
            ):
                return _as_blocks(self._expand(_in_sentence(node.children))) or [Paragraph()]
        return (node,)

    def _group(self, node: tree.Container) -> Sequence[Node]:
        return _as_blocks(self._expand(node.children)) or [Paragraph()]

    def _quote(self, node: tree.Quote) -> Sequence[Node]:
        return (tree.Quote(_as_blocks(self._expand(node.children))),)

    def _panel(self, node: tree.Callout) -> Sequence[Node]:
        return (tidy_panel(replace(node, children=_as_blocks(self._expand(node.children)))),)

    def _details(self, node: tree.Expand) -> Sequence[Node]:
        title = " ".join(node.title.split()) or "Details"
        return (tree.Expand(_as_blocks(self._expand(node.children)), title),)

    def _tab(self, node: tree.Tab) -> Sequence[Node]:
        if self._dialect.jsx and (title := " ".join(node.title.split())):
            return (tree.Tab(self.blocks(node.children), title),)
        return self.blocks(tree.titled(node.title, node.children)) or [Paragraph()]

    def _list(self, node: tree.ItemList) -> Sequence[Node]:
        """Empty items are left out. The items after one keep their numbers, in a list of their own."""
        items: list[Item] = []
        lists = [tree.ItemList(items, node.start, node.numbering)]
        self.depth += 1
        for count, item in enumerate(node.children, 1):
            if _is_plain(item):
                items.append(item)
                continue
            blocks = _as_blocks(self._expand(_in_bare_sentence(item.children)))
            if item.checked is not None or not tree.shows_nothing(blocks):
                items.append(Item(blocks, item.checked))
            elif node.start is not None:
                lists.append(tree.ItemList(items := [], node.start + count, node.numbering))
        self.depth -= 1
        return [each for each in lists if each.children] or [Paragraph()]

    def _table(self, node: tree.Table) -> Sequence[Node]:
        rows = []
        self._cells += 1
        self.depth += 2
        for row in node.children:
            cells = []
            for cell in row.children:
                cells.append(
                    cell
                    if _is_plain(cell)
                    else replace(cell, children=_as_blocks(self._expand(_in_bare_sentence(cell.children))))
                )
            rows.append(tree.Row(cells))
        self.depth -= 2
        self._cells -= 1
        return (tree.Table(rows),)

    def _heading(self, node: tree.Heading) -> Sequence[Node]:
        if self._cells or not any(map(_is_picture, node.children)):
            return self._heading_of(node.children, node.level)
        # Its images would be in every table of contents. Those before its words go above it, the rest below.
        start = next((at for at, each in enumerate(node.children) if tree.plain_text([each]).strip()), 0)
        above, below = (filter(_is_picture, part) for part in (node.children[:start], node.children[start:]))
        words = [each for each in node.children if not _is_picture(each)]
        return [*self.blocks(list(above)), *self._heading_of(words, node.level), *self.blocks(list(below))]

    def _heading_of(self, children: Sequence[Node], level: int) -> Sequence[Node]:
        aliases: list[str] = []
        if self._dialect.block_ids:  # a heading cannot have a block id, so its anchors lead to the heading
            aliases = [name for child in children if (name := _anchor_name(child))]
            children = [child for child in children if not _anchor_name(child)]
        self.in_heading = True
        blocks = _as_blocks(self._expand(_in_sentence(children)))
        self.in_heading = False
        if not blocks or type(blocks[0]) is not Paragraph or not tree.plain_text(blocks[0].children).strip():
            return blocks
        words, anchor = blocks[0].children, Anchor()
        heading = tree.Heading([anchor, *map(_on_one_line, words)], level)
        self.outline.places.append(Place(level, heading, anchor, bool(self._cells), aliases))
        return [
            tree.paragraph(anchor, *tree.styled(words, tree.BOLD)) if self._cells else heading,
            *blocks[1:],
        ]

    def _anchor(self, node: Anchor) -> Sequence[Node]:
        return (Anchor(self.outline.anchor(node.text)),)

    def _reference(self, node: tree.Reference) -> Sequence[Node]:
        if node.text:
            return self._link([Text(node.text, node.style)], node.target)
        href, title = self.links.follow(node.target, self.resolver)
        return (Text(title, node.style, href),)

    def _media(self, node: tree.Media) -> Sequence[Node]:
        return (self.links.media(node, self.resolver),)

    def _mention(self, node: tree.Mention) -> Sequence[Node]:
        user_id = node.user_id
        name = node.text.strip().removeprefix("@") or (user_id and self.resolver.user(user_id)) or user_id
        return (Text(f"@{name or 'unknown'}", node.style),)

    def _macro(self, macro: Macro) -> Sequence[Node]:
        nodes: Sequence[Node] = self._expand(self._convert(macro, self))
        if macro.inline:
            nodes = tree.as_line(nodes) or nodes
        return tree.styled(nodes, macro.style & ~tree.CODE) if macro.style else nodes

    def _unknown(self, node: tree.Unknown) -> Sequence[Node]:
        self.unknown[node.name] += 1
        inner = self._expand(node.children)
        return [tree.note(f"{node.name}: not exported")] if all(map(tree.is_blank, inner)) else inner

    def _borrowed(self, node: tree.Borrowed) -> Sequence[Node]:
        outer, self.resolver = self.resolver, node.source.resolver
        self.borrowing.append(node.key)
        nodes = self._expand(node.children)
        self.borrowing.pop()
        self.resolver = outer
        return nodes


def _is_plain(holder: Item | tree.Cell) -> bool:
    """A short cut for most items and cells, which are one paragraph of one text."""
    blocks = holder.children
    if len(blocks) == 1 and type(only := blocks[0]) is Paragraph and len(only.children) == 1:
        words = only.children[0]
        if type(words) is Text and words.link is None and NO_BREAK not in words.text:
            return words.text.lstrip()[:1] not in NO_WIDTH
    return False


def _as_blocks(nodes: list[Node]) -> list[Node]:
    """Gathers inline nodes into paragraphs."""
    kinds = set(map(type, nodes))
    if kinds.isdisjoint(_INLINE):
        return nodes
    if kinds <= _INLINE:
        return [] if tree.is_blank(paragraph := Paragraph(tidy_line(nodes))) else [paragraph]
    groups = groupby(nodes, lambda node: type(node) in _INLINE)
    return [block for _, group in groups for block in _as_blocks(list(group))]


def _in_sentence(nodes: Sequence[Node]) -> Sequence[Node]:
    """Marks the macros that have words beside them."""
    if Macro in map(type, nodes) and _has_words(nodes):
        return [replace(node, inline=True) if type(node) is Macro else node for node in nodes]
    return nodes


def _has_words(nodes: Sequence[Node]) -> bool:
    """A link or a mention counts where a space keeps it apart."""
    texts = [node.text for node in nodes if type(node) is Text]
    named = any(type(node) in (tree.Reference, tree.Mention) for node in nodes)
    return any(map(str.strip, texts)) or (named and any(texts))


def _in_bare_sentence(nodes: Sequence[Node]) -> Sequence[Node]:
    """An item or a cell need not put its text in a paragraph. A macro is then inline if words follow it."""
    if Macro not in map(type, nodes):
        return nodes
    return [
        replace(node, inline=True)
        if type(node) is Macro and type(after) is Text and after.text.strip()
        else node
        for node, after in zip(nodes, [*nodes[1:], None], strict=True)
    ]


def _would_touch(before: Sequence[Node], after: Sequence[Node]) -> bool:
    """Whether the words of two macros, such as two statuses, would run into one."""
    if not (before and after and type(before[-1]) is Text and type(after[0]) is Text):
        return False
    return bool(before[-1].text[-1:].strip() and after[0].text[:1].strip())


def _runs_into(macro: Macro, before: Sequence[Node], after: Sequence[Node]) -> bool:
    """Whether a word of the text would join one of a macro's parameters, which have no spaces around them."""
    if macro.body and not _is_variant(macro):
        return False
    if not (before and after and type(last := before[-1]) is Text and type(first := after[0]) is Text):
        return False
    edges = last.text[-1:] + first.text[:1]
    is_spaced_script = max(edges, default="") < _FIRST_EAST_ASIAN
    return len(edges) == 2 and edges.isalnum() and is_spaced_script and last.style == first.style


def _is_variant(macro: Macro | None) -> bool:
    """One of several texts, of which each reader saw one."""
    return macro is not None and "conditional" in macro.name


def _is_picture(node: Node) -> bool:
    return node.shown if type(node) is tree.Media else type(node) is Macro and node.name in ("img", "image")


def _on_one_line(node: Node) -> Node:
    """Plain spaces only, as Confluence's anchors and the reader's ids treat other white space differently."""
    if not isinstance(node, Inline) or node.text.isprintable():
        return node
    return replace(node, text=printable("".join(" " if each.isspace() else each for each in node.text)))


def _anchor_name(node: Node) -> str:
    if isinstance(node, Macro) and node.name == "anchor":
        return node.get("", "0", "name")
    return node.text if isinstance(node, Anchor) else ""


_EXPANDERS: Mapping[type[Node], Callable[[Expansion, Any], Sequence[Node]]] = {
    **dict.fromkeys(
        (Text, tree.Image, tree.Math, tree.CodeBlock, tree.Formula, tree.Rule), Expansion._unchanged
    ),
    tree.Callout: Expansion._panel,
    tree.Expand: Expansion._details,
    tree.Tab: Expansion._tab,
    # An item, a row or a cell that is met here has strayed from its list or table.
    **dict.fromkeys((tree.Group, Item, tree.Row, tree.Cell), Expansion._group),
    Paragraph: Expansion._paragraph,
    tree.Heading: Expansion._heading,
    tree.Quote: Expansion._quote,
    tree.ItemList: Expansion._list,
    tree.Table: Expansion._table,
    Anchor: Expansion._anchor,
    tree.Reference: Expansion._reference,
    tree.Media: Expansion._media,
    tree.Mention: Expansion._mention,
    Macro: Expansion._macro,
    tree.Unknown: Expansion._unknown,
    tree.Borrowed: Expansion._borrowed,
    tree.Expanded: lambda _, node: node.children,
}
