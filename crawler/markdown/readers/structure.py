"""What every reader builds alike: well-formed lists, tables and panels, images, and signs for colours."""

import colorsys
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from functools import lru_cache
from typing import cast, get_args
from urllib.parse import unquote_plus

from crawler.markdown import tree
from crawler.markdown.readers.emoji import emoji_of_image
from crawler.markdown.resolver import FileRef, PageRef
from crawler.markdown.tree import (
    MERMAID_VIEWER,
    Callout,
    Cell,
    CodeBlock,
    Group,
    Item,
    ItemList,
    Macro,
    Media,
    Node,
    Numbering,
    PanelType,
    Row,
    Size,
    Span,
    Table,
    Target,
    Text,
)

_PANEL_TYPES: Mapping[str, PanelType] = {
    **{name: name for name in get_args(PanelType)},
    "information": "info",
    "hint": "tip",
    "caution": "warning",
    "danger": "error",
    "problem": "error",
}
_MERMAID = re.compile(
    r"\s*+(?:---(?s:.*?)\n---\s*+)?(?:%%.*+\s*+)*+"
    r"(?:graph (?:TB|TD|BT|RL|LR)|flowchart|[a-z]++Diagram|[a-zA-Z]++-beta|C4[A-Z][a-z]++|gitGraph"
    r"|quadrantChart|gantt|pie|journey|mindmap|timeline|kanban|zenuml)(?![\w(.]| *=)"
)
_JIRA_SEARCH = re.compile(r"/issues/?\?(?:[^#]{0,500}&)?jql=([^&#]+)")
_DAY_MS = 86_400_000
COLUMN_PIXELS = 760
"""The width of Confluence's text, of which a percentage is taken."""
LINE_PIXELS = 24
THUMBNAIL_PIXELS = 300
FILLS_COLUMN = 600
_LENGTH = re.compile(r"\s*([0-9]{1,5}(?:\.[0-9]*)?)\s*(px|%|r?em|pt)?\s*")
_UNIT_PIXELS = {"%": COLUMN_PIXELS / 100, "em": 16, "rem": 16, "pt": 4 / 3}
RED, ORANGE, YELLOW, GREEN, BLUE, PURPLE = tuple(tree.SIGNS)
_TRAFFIC_LIGHTS = frozenset({RED, ORANGE, YELLOW, GREEN})
_BY_NAME = {
    "red": RED,
    "pink": RED,
    "orange": ORANGE,
    "yellow": YELLOW,
    "green": GREEN,
    "lime": GREEN,
    "blue": BLUE,
    "teal": BLUE,
    "purple": PURPLE,
    "magenta": PURPLE,
}
_UP_TO_HUE = ((20, RED), (40, ORANGE), (70, YELLOW), (170, GREEN), (245, BLUE), (335, PURPLE), (361, RED))
_NAME = re.compile("|".join(_BY_NAME))
_HEX = re.compile(r"(?:#|^(?=[0-9a-f]{6}$))([0-9a-f]{6}|[0-9a-f]{3}\b)")
_RGB = re.compile(r"rgba?\(\s*([0-9]{1,3})[, ]+([0-9]{1,3})[, ]+([0-9]{1,3})")
_SHAPES = re.compile("[●⬤■◼█▇]")


def panel_type(name: str) -> PanelType:
    return _PANEL_TYPES.get(name.lower(), "custom")


def callout(
    panel: PanelType, children: Sequence[Node], title: str = "", icon: str = "", name: str = ""
) -> Callout:
    if icon and title:
        title = f"{icon} {title}"
    elif icon:
        children = tree.led_by([Text(f"{icon} ")], children)
    return Callout(children, title, panel, name)


def card(url: str, title: str = "", query: str = "") -> Node:
    """A link that shows what it leads to. One to a Jira search showed a table, and now shows its query."""
    if not (query or title) and (search := _JIRA_SEARCH.search(url)):
        query = unquote_plus(search[1])
    if query:
        return Macro(name="jira", params={"jqlquery": query, "cardurl": url})
    return tree.Reference(title, target=Target(url))


def day_of(stamp: str) -> str:
    """The day of a time since 1970. Any other text stays."""
    try:
        moment = int(float(stamp))
        # Confluence writes milliseconds; other producers write seconds.
        if abs(moment) < 10**11 and moment % _DAY_MS:
            moment *= 1000
        return (date(1970, 1, 1) + timedelta(milliseconds=moment)).isoformat()
    except (ValueError, OverflowError):
        return stamp


def attach_mermaid_sources(nodes: Sequence[Node]) -> None:
    """Cloud's Mermaid viewer draws the page's code block at its `index`, or else the next that is Mermaid.

    That block becomes the diagram. If it is folded away, it stays, and the viewer shows a copy.
    """
    blocks: list[tuple[CodeBlock | Macro, bool]] = []
    viewers: list[Macro] = []
    stack = [(node, False) for node in reversed(nodes)]
    while stack:
        node, folded = stack.pop()
        name = node.name if type(node) is Macro else ""
        if isinstance(node, CodeBlock | Macro) and name in ("", "code"):
            blocks.append((node, folded))
        elif type(node) is Macro and name == MERMAID_VIEWER and not node.text.strip():
            viewers += [] if node.get("source", "code", "data", "filename") else [node]
        folded = folded or type(node) is tree.Expand or name == "expand"
        stack += [(child, folded) for child in reversed(node.children)]
    stated = [tree.whole_number(viewer.get("index")) for viewer in viewers]
    taken = set(stated)
    diagrams = (at for at, (block, _) in enumerate(blocks) if at not in taken and _is_mermaid(block))
    drawn = set()
    for viewer, index in zip(viewers, stated, strict=True):
        at = index if index is not None and index < len(blocks) else next(diagrams, None)
        if at is None:
            continue
        block, folded = blocks[at]
        if folded and at not in drawn:
            viewer.text = block.text
        else:
            viewer.name = "span"  # which shows its body, and it has none
        if not folded and isinstance(block, Macro):
            block.params = {**block.params, "language": "mermaid"}
        elif not folded and isinstance(block, CodeBlock):
            block.language = "mermaid"
        drawn.add(at)


def _is_mermaid(block: CodeBlock | Macro) -> bool:
    language = block.get("language") if isinstance(block, Macro) else block.language
    return language.lower() == "mermaid" or _MERMAID.match(block.text) is not None


def code_with_links(block: CodeBlock, content: Sequence[Node]) -> Node:
    """A fence cannot hold links, so they follow it, but for those whose address it shows."""
    labels: dict[Target, list[str]] = {}
    previous = None
    for node in tree.walk(content):
        link = node.link if isinstance(node, Text) and isinstance(node.link, Target) else None
        if isinstance(node, Text) and link and (link == previous or link not in labels):
            labels.setdefault(link, []).append(node.text)
            previous = link
        else:
            previous = None
    links = [Text(label, 0, link) for link, runs in labels.items() if (label := "".join(runs)) != link.to]
    return Group([block, ItemList([Item([link]) for link in links])]) if links else block


def list_of(children: Iterable[Node], start: int | None = None, numbering: Numbering = "1") -> Node:
    """A list, numbered if it has a start. What stands between items joins the item before it.

    So does an item with no marker, and a bullet that holds nothing but lists, which is how an editor indents
    one. Among numbers, such an item still takes its own, so an empty one stands in its place.
    """
    items: list[Item] = []
    before: list[Node] = []
    strays: list[Node] | None = before
    skipped = 0
    for child in children:
        if type(child) is Item and child.marked and (start is not None or not _only_indents(child)):
            if skipped and start is not None:
                items += [Item()] * skipped
            items.append(child)
            strays, skipped = None, 0
            continue
        skipped += type(child) is Item
        if strays is None and not tree.is_blank(child):
            items[-1] = Item(strays := list(items[-1].children), items[-1].checked)
        if strays is not None and type(child) is Item:
            strays += child.children if _only_indents(child) else [Group(child.children)]
        elif strays is not None:
            strays.append(child)
    if all(map(tree.is_blank, before)):
        return ItemList(items, start, numbering)
    lead = [node for node in before if not tree.is_blank(node)]
    lists = [node for node in lead if isinstance(node, ItemList)]
    if start is None and len(lists) == len(lead) and all(each.start is None for each in lists):
        return ItemList([*(item for each in lists for item in each.children), *items])
    if not items and len(lead) == 1:
        return lead[0]
    return Group([*before, ItemList(items, start, numbering)])


def add_list(lists: list[Node], new: Node) -> None:
    """It joins the last one if its numbers follow on, and takes its place if that is empty."""
    last = lists[-1] if lists else None
    if type(last) is ItemList and not last.children:
        lists[-1] = new
    elif (
        type(last) is ItemList
        and type(new) is ItemList
        and last.start is not None
        and (new.start, new.numbering) == (last.start + len(last.children), last.numbering)
    ):
        cast("list[Item]", last.children).extend(new.children)  # `list_of` made it
    else:
        lists.append(new)


def _only_indents(item: Item) -> bool:
    if len(item.children) == 1:
        return type(item.children[0]) is ItemList and item.checked is None
    found = False
    for child in item.children:
        if type(child) is ItemList:
            found = True
        elif not tree.is_blank(child):
            return False
    return found and item.checked is None


def cell_of(children: Sequence[Node], attrs: Mapping[str, object], *, header: bool, colour: str) -> Cell:
    colspan, rowspan = attrs.get("colspan", 1), attrs.get("rowspan", 1)
    return Cell(children, header, _span(colspan), _span(rowspan), sign_of(colour))


def _span(value: object) -> int:
    return 1 if value == 1 else tree.whole_number(value) or 1


def row_of(children: Iterable[Node]) -> Row:
    """Whatever is not a cell becomes one."""
    return Row(
        [c if type(c) is Cell else Cell([c]) for c in children if type(c) is Cell or not tree.is_blank(c)]
    )


def table_of(children: Iterable[Node]) -> Node:
    """Whatever is not a row goes before the table."""
    rows, strays = [], []
    for child in children:
        if isinstance(child, Row):
            rows.append(child)
        elif not tree.is_blank(child):
            strays.append(child)
    if any(cell.colour for row in rows for cell in row.children):
        add_signs(rows)
    return Group([*strays, Table(rows)]) if strays else Table(rows)


def image(to: str | PageRef | FileRef, alt: str, size: Size | None) -> Media | Text:
    emoji = emoji_of_image(to, alt) if isinstance(to, str) else ""
    return Text(emoji) if emoji else Media(alt, target=Target(to), size=size)


def pixels(length: object) -> int:
    """0 for what is not a length."""
    if isinstance(length, str) and length.isdecimal() and len(length) < 6:
        return int(length)
    match = _LENGTH.fullmatch(str(length)) if length else None
    return round(float(match[1]) * _UNIT_PIXELS.get(match[2], 1)) if match else 0


def shrunk_size(width: int, height: int, natural_width: int = 0, natural_height: int = 0) -> Size | None:
    """The size to keep: none for an image that fills the column, or is no smaller than its file."""
    if height and not width and natural_width and natural_height:
        width = max(1, round(height * natural_width / natural_height))
    shown, natural = (width, natural_width) if width else (height, natural_height)
    if not 0 < shown < FILLS_COLUMN or 0 < natural <= shown:
        return None
    return Size("width" if width else "height", shown)


def sign_of(colour: str) -> str:
    """For a name or a CSS value. White, grey and black have none: they are what plain things look like."""
    return _sign_of(colour[:200].lower()) if colour else ""


@lru_cache(maxsize=256)
def _sign_of(colour: str) -> str:
    if digits := _HEX.search(colour):
        channels = list(
            bytes.fromhex(digits[1] if len(digits[1]) == 6 else "".join(d * 2 for d in digits[1]))
        )
    elif numbers := _RGB.search(colour):
        channels = [min(int(number), 255) for number in numbers.groups()]
    else:
        return _BY_NAME[name[0]] if (name := _NAME.search(colour)) else ""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(channel / 255 for channel in channels))
    if saturation < 0.25 or not 0.15 < lightness < 0.985:
        return ""
    return next(sign for limit, sign in _UP_TO_HUE if hue * 360 < limit)


def coloured_shape(text: str, colour: str) -> str:
    """A dot that says nothing but its colour becomes that colour's sign. Any other text stays."""
    sign = sign_of(colour) if len(text) < 12 and not _SHAPES.sub("", text).strip() else ""
    return _SHAPES.sub(sign, text) if sign else text


def swatch(text: str, background: str) -> str:
    """Spaces on a colour become its sign. One or two are only what is left of a highlight."""
    return (len(text) > 2 and not text.strip("\xa0 ") and sign_of(background)) or text


def add_signs(rows: Sequence[Row]) -> None:
    """Marks the cells that hold only a colour, and those of a column that is used as traffic lights."""
    lights: defaultdict[int, set[str]] = defaultdict(set)
    for row in rows:
        for column, cell in enumerate(row.children):
            if cell.colour in _TRAFFIC_LIGHTS and not cell.header:
                lights[column].add(cell.colour)
    for row in rows:
        # One colour across a row that has words is a band, and its empty cells say nothing.
        banded = len({cell.colour for cell in row.children}) == 1 and not all(map(_is_empty, row.children))
        for column, cell in enumerate(row.children):
            if not cell.colour or (cell.header and (row is rows[0] or not column or not _is_empty(cell))):
                continue
            if _is_empty(cell):
                cell.children = cell.children if banded else [Text(cell.colour)]
            elif cell.colour in lights[column] and len(lights[column]) > 1 and not (banded and column):
                lead = [] if _opening_sign(cell) == cell.colour else [Text(f"{cell.colour} ")]
                cell.children = tree.led_by(lead, cell.children)


def _opening_sign(cell: Cell) -> str:
    """That of a status or an emoji with which the cell begins."""
    first = next((n for n in tree.walk(cell.children) if isinstance(n, Span) and not tree.is_blank(n)), None)
    if isinstance(first, Macro):
        return sign_of(first.get("colour", "color")) if first.name == "status" else ""
    return first.text.lstrip()[:1] if first else ""


def _is_empty(cell: Cell) -> bool:
    return tree.shows_nothing(cell.children)
