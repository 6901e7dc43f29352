"""The tree that both formats are read into.

The writers know the inline nodes and the blocks. Expansion replaces the rest, most of which depend on the
world outside the document. A document's nodes are never changed, so it can be rendered again.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, Literal

from msgspec import Struct
from msgspec.structs import replace

from crawler.errors import ConversionError
from crawler.markdown.resolver import Branch, FileRef, PageRef, Source
from crawler.model import Value

MAX_DEPTH = 200
"""How many containers may enclose a paragraph. Every recursive walk spends at most four frames on each."""
MAX_INDENT = 24
"""Deeper lines are listed at this depth, because parsers give up on lists that nest without end."""

BOLD, ITALIC, STRIKE, UNDERLINE, SUBSCRIPT, SUPERSCRIPT, CODE = (1 << bit for bit in range(7))

MERMAID_VIEWER = "mermaid-diagram"
"""The macro with which Cloud draws one of the page's code blocks."""

SIGNS = "🔴🟠🟡🟢🔵🟣"
"""What stands for a colour."""
NO_WIDTH = "\u200b\u200c\u200d\u2060\ufeff"
_UNSEEN = re.compile(rf"[\s{NO_WIDTH}]*+")

Numbering = Literal["1", "a", "A", "i", "I"]
PanelType = Literal["info", "note", "tip", "success", "warning", "error", "custom"]


class Target(Value, frozen=True):
    """What a document links to: a URL, a page or a file."""

    to: str | PageRef | FileRef
    anchor: str = ""
    tooltip: str = ""


class Href(Struct, gc=False):
    """Where a link leads. One to a heading of the page being written is set once all headings are known."""

    url: str
    tooltip: str = ""
    local: bool = False


class Size(Value, frozen=True):
    """The side of an image that its author fixed."""

    side: Literal["width", "height"]
    pixels: int


class Span(Struct, gc=False):
    """What can stand in a line of text, with the styles and the link around it."""

    text: str = ""
    style: int = 0
    link: Target | Href | None = None


class Inline(Span):
    children: ClassVar[Sequence[Node]] = ()


class Text(Inline):
    """A line feed in it is a line break."""


class Image(Inline):
    """Its text is the alternative text."""

    src: str = ""
    size: Size | None = None


class Anchor(Inline):
    """Its text is its name."""


class Math(Inline):
    pass


class Container(Struct, gc=False):
    children: Sequence[Node] = ()


class Paragraph(Container):
    pass


class Heading(Container):
    level: int = 1


class Quote(Container):
    pass


class Callout(Container):
    title: str = ""
    panel: PanelType = "custom"
    """After expansion, `custom` is the dialect's plain note."""
    name: str = ""
    """What its author knew this kind of panel as. It stands in for a title."""


class Expand(Container):
    title: str = ""


class Item(Container):
    checked: bool | None = None
    """None unless it is a task."""
    marked: bool = True
    """False, until its list is built, for one that shows no bullet or number."""


class ItemList(Container):
    children: Sequence[Item] = ()
    start: int | None = None
    """None for bullets."""
    numbering: Numbering = "1"


class Cell(Container):
    header: bool = False
    colspan: int = 1
    rowspan: int = 1
    colour: str = ""
    """The sign of its background's colour."""


class Row(Container):
    children: Sequence[Cell] = ()


class Table(Container):
    children: Sequence[Row] = ()


class Rule(Container):
    pass


class Verbatim(Struct, gc=False):
    text: str
    children: ClassVar[Sequence[Node]] = ()


class CodeBlock(Verbatim):
    language: str = ""


class Formula(Verbatim):
    pass


# The kinds from here on are those that expansion replaces.


class Reference(Span, kw_only=True):
    """A link that shows the title of what it leads to, unless it has a text."""

    target: Target
    children: ClassVar[Sequence[Node]] = ()


class Media(Span, kw_only=True):
    """A file or an external image."""

    target: Target
    shown: bool = True
    """Whether the page displays it rather than offers it."""
    size: Size | None = None
    children: ClassVar[Sequence[Node]] = ()


class Mention(Span, kw_only=True):
    user_id: str
    children: ClassVar[Sequence[Node]] = ()


class Macro(Span, kw_only=True):
    """A macro call. Its text is its plain-text body."""

    name: str
    params: Mapping[str, str] = {}
    """Their names are in lower case, and the unnamed one is `""`."""
    refs: Mapping[str, PageRef | FileRef] = {}
    """The parameters that storage format gives as a page or a file."""
    body: Sequence[Node] = ()
    inline: bool = False
    """Whether it is part of a sentence."""
    fallback: str = ""
    """What ADF says to show where the macro cannot run."""
    id: str | None = None
    """None unless the page's own source holds it as a macro."""
    markup: Callable[[], str] | None = None
    """Gives its storage format. With this or its id, the site can be asked to render it."""

    @property
    def children(self) -> Sequence[Node]:
        return self.body

    def get(self, *names: str) -> str:
        """The first of these parameters that has a value."""
        for name in names:
            if value := self.params.get(name, "").strip():
                return value
        return ""

    def flag(self, *names: str) -> bool:
        return self.get(*names).lower() == "true"

    def number(self, *names: str) -> int | None:
        """A positive number; Confluence reads 0 as no limit."""
        return whole_number(self.get(*names)) or None


class Group(Container):
    """Blocks that only stand together, such as a column of a layout."""


class Tab(Container):
    title: str = ""


class Unknown(Container, kw_only=True):
    name: str


class Borrowed(Container, kw_only=True):
    """Nodes of another page, to be expanded as that page would."""

    source: Source
    key: str
    """Names the page and the part of it, to tell a cycle."""


class Expanded(Container):
    """Nodes that expansion must not copy, because they are filled in later."""


Node = (
    (Text | Image | Anchor | Math)
    | (Paragraph | Heading | Quote | Callout | Expand | Rule | CodeBlock | Formula)
    | (ItemList | Item | Table | Row | Cell)
    | (Reference | Media | Mention | Macro | Group | Tab | Unknown | Borrowed | Expanded)
)


class Document(Value, frozen=True):
    nodes: Sequence[Node]
    macros: frozenset[str] = frozenset()
    """The names of the macros in it, in lower case."""


def too_deep() -> ConversionError:
    return ConversionError(f"the body is nested more than {MAX_DEPTH} levels deep; flatten it in Confluence")


def whole_number(value: object) -> int | None:
    if type(value) is int and 0 <= value < 10**8:
        return value
    match = re.fullmatch(r"\s*([0-9]{1,8})(\.0*)?\s*", str(value))
    return int(match[1]) if match else None


def paragraph(*children: Node) -> Paragraph:
    return Paragraph(children)


def note(message: str) -> Text:
    """A visible remark on what is not shown."""
    return Text(f"({message})", ITALIC)


def titled(title: str, nodes: Sequence[Node]) -> list[Node]:
    """The nodes under a bold title, if there is one, and apart from the text around them."""
    return [paragraph(Text(title, BOLD)), *nodes, Paragraph()]


def as_line(nodes: Sequence[Node]) -> Sequence[Node] | None:
    """What the nodes hold, if it is one paragraph or none."""
    if all(isinstance(node, Span) for node in nodes):
        return nodes
    shown = [node for node in nodes if not is_blank(node)]
    if len(shown) == 1 and isinstance(shown[0], Paragraph):
        return shown[0].children
    return shown if all(isinstance(node, Span) for node in shown) else None


def led_by(words: Sequence[Node], nodes: Sequence[Node]) -> list[Node]:
    """The nodes, with these words at the start of their first line."""
    if nodes and isinstance(nodes[0], Paragraph):
        return [paragraph(*words, *nodes[0].children), *nodes[1:]]
    return [*words, *nodes]


def is_blank(node: Node) -> bool:
    if type(node) is Paragraph:
        for child in node.children:  # noqa: SIM110 (a generator would double the time)
            if type(child) is not Text or child.text.strip():
                return False
        return True
    return type(node) is Text and not node.text.strip()


def shows_nothing(nodes: Sequence[Node]) -> bool:
    """As `is_blank`, but also for the characters of no width that keep an item or a cell open."""
    for node in nodes:
        for each in node.children if type(node) is Paragraph else (node,):
            if type(each) is not Text or not _UNSEEN.fullmatch(each.text):
                return False
    return True


def styled(nodes: Iterable[Node], style: int) -> list[Node]:
    return [
        replace(node, style=node.style | style)
        if isinstance(node, Span) and type(node) is not Image
        else node
        for node in nodes
    ]


def walk(nodes: Sequence[Node]) -> Iterator[Node]:
    """Every node, in reading order."""
    stack = list(reversed(nodes))
    while stack:
        node = stack.pop()
        yield node
        if node.children:
            stack.extend(reversed(node.children))


def depth_of(nodes: Sequence[Node]) -> int:
    depth = 0
    while nodes := [child for node in nodes for child in node.children]:
        depth += 1
    return depth


def plain_text(nodes: Sequence[Node]) -> str:
    pieces = []
    for node in nodes:
        if isinstance(node, (Text, Math)):
            pieces.append(node.text)
        elif node.children:
            pieces.append(plain_text(node.children))
    return "".join(pieces)


def words_of(nodes: Sequence[Node]) -> str:
    """The text of expanded nodes, with a line for each paragraph, and no sign before a status."""
    if (
        len(nodes) == 2
        and type(nodes[0]) is Anchor
        and type(only := nodes[1]) is Text
        and "\n" not in only.text
    ):
        return only.text.strip()  # as most headings are
    pieces: list[str] = []
    for node in walk(nodes):
        if type(node) is Text and node.style & CODE and pieces and pieces[-1].rstrip() in set(SIGNS):
            pieces.pop()
        if isinstance(node, Text | Math):
            pieces.append(node.text)
        elif not isinstance(node, Span):
            pieces.append(f"\n{node.text}" if isinstance(node, Verbatim) else "\n")
    return "\n".join(filter(None, map(str.strip, "".join(pieces).split("\n"))))


def link_list(branches: Sequence[Branch], excerpts: Sequence[Sequence[Node]] = ()) -> ItemList:
    """A nested list of links. If there are excerpts, there is one for each branch."""
    top: list[Item] = []
    open_lists = [top]
    blocks: list[Node] | None = None
    for position, branch in enumerate(branches):
        depth = max(0, min(branch.depth, MAX_INDENT))
        if blocks is not None and depth >= len(open_lists):
            open_lists.append([])
            blocks.append(ItemList(open_lists[-1]))
        del open_lists[depth + 1 :]
        blocks = [_line(branch, excerpts[position] if excerpts else ())]
        open_lists[-1].append(Item(blocks))
    return ItemList(top)


def _line(branch: Branch, excerpt: Sequence[Node]) -> Node:
    title = Text(" ".join(branch.title.split()) or "Untitled", 0, Href(branch.href) if branch.href else None)
    words = [title, Text(f" ({branch.note})")] if branch.note else [title]
    return paragraph(*words, Text(": "), *excerpt) if excerpt else Paragraph(words)
