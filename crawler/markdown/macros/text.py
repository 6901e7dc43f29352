"""Macros that only shape what they hold: code, panels, tabs, math, steps and roadmaps."""

import csv
import io
import re
from collections.abc import Sequence
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from crawler.markdown import tree
from crawler.markdown.characters import printable
from crawler.markdown.expansion import Expansion, MacroFunction
from crawler.markdown.macros.unknown import links_in, unconverted
from crawler.markdown.readers import structure
from crawler.markdown.readers.emoji import emoji_text
from crawler.markdown.readers.structure import sign_of
from crawler.markdown.resolver import PageRef
from crawler.markdown.tidying import NO_BREAK
from crawler.markdown.tree import CodeBlock, Item, ItemList, Macro, Node, PanelType, Target, Text, titled

_BAR = re.compile(r"(?<!\\)\|")


def content(macro: Macro, _: Expansion) -> Sequence[Node]:
    return [Text(macro.text), *macro.body] if macro.text else macro.body


def body(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    return titled("", content(macro, expansion))


def page_properties(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """Those of an included page are not this page's."""
    blocks = expansion.blocks(content(macro, expansion))
    for name, value in () if expansion.borrowing else properties_in(blocks):
        expansion.properties.setdefault(printable(name), printable(tree.words_of(value.children)))
    return titled("", [tree.Expanded(blocks)])


def properties_in(nodes: Sequence[Node]) -> list[tuple[str, tree.Cell]]:
    """In the first table, names run down the first column, unless only the first row is made of headers."""
    table = next((node for node in tree.walk(nodes) if isinstance(node, tree.Table)), tree.Table())
    rows = [row.children for row in table.children]
    across = len(rows) > 1 and all(cell.header for cell in rows[0])
    if across and not any(cell.header for cell in rows[1]) and (len(rows) == 2 or len(rows[0]) > 2):
        pairs = list(zip(rows[0], rows[1], strict=False))
    else:
        pairs = [(row[0], row[1]) for row in rows[across:] if len(row) > 1]
    return [(name, value) for key, value in pairs if (name := " ".join(tree.words_of([key]).split()))]


def coloured(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """With nothing in it, its colour is all that it shows."""
    nodes = content(macro, expansion)
    if all(map(tree.is_blank, nodes)):
        return [Text(sign_of(macro.get("color", "colour", "", "0")))]
    return titled("", nodes) if macro.name == "bgcolor" else nodes


def tab(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    return [tree.Tab(content(macro, expansion), macro.get("title", "label", "name"))]


def step(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    return titled(macro.get("title", "label", "name"), content(macro, expansion))


def control(macro: Macro, _: Expansion) -> Sequence[Node]:
    return macro.body


def variant(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """One of several texts, of which each reader saw one. The export has them all."""
    nodes = content(macro, expansion) or [Text(macro.get("content"))]
    return (tree.as_line(nodes) or nodes) if macro.name.endswith("inline") else titled("", nodes)


def code(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    if links := _links_in_place_of_text(macro, expansion):
        return titled(macro.get("title"), links)
    language = macro.get("language", "lang", "")
    block = CodeBlock(macro.text, "" if language == "none" else language)
    return titled(macro.get("title"), [block, *macro.body] if macro.text or not macro.body else macro.body)


def source(language: str) -> MacroFunction:
    def convert(macro: Macro, expansion: Expansion) -> Sequence[Node]:
        if macro.text.strip():
            return [CodeBlock(macro.text, language), *macro.body]
        return _links_in_place_of_text(macro, expansion) or unconverted(macro, expansion)

    return convert


def _links_in_place_of_text(macro: Macro, expansion: Expansion) -> list[Node]:
    """A macro with no text of its own can show a file or an address."""
    links = [] if macro.text.strip() else links_in(macro, expansion)
    return [*map(tree.paragraph, links), *macro.body] if links else []


def csv_table(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    delimiter = macro.get("delimiter").strip('"') or ","
    delimiter = {"tab": "\t", "pipe": "|", "blank": " "}.get(delimiter, delimiter)
    try:
        lines = csv.reader(
            io.StringIO(macro.text.strip(), newline=""), delimiter=delimiter, skipinitialspace=True
        )
        rows = [row for row in lines if row]
    except (csv.Error, TypeError, ValueError):  # such as a delimiter of several characters
        rows = []
    if not rows:
        return unconverted(macro, expansion)
    headed = macro.get("heading") != "0"
    table = [
        tree.Row([tree.Cell([Text(value)], headed and index == 0) for value in row])
        for index, row in enumerate(rows)
    ]
    return [tree.Table(table), *macro.body]


def wiki_markup(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """Nothing is lost, but nothing is converted either, so the report counts it."""
    expansion.unknown[macro.name] += 1
    return [CodeBlock(macro.text), *macro.body]


def panel(panel_type: PanelType | None, name: str = "") -> MacroFunction:
    """With no type of its own, the macro's `type` says which it is."""

    def convert(macro: Macro, expansion: Expansion) -> Sequence[Node]:
        icon = emoji_text(macro.get("panelicontext"), macro.get("paneliconid"), macro.get("panelicon"))
        blocks = [node for node in content(macro, expansion) if not icon or node != Text(" ")]
        kind = panel_type or structure.panel_type(macro.get("type"))
        return [structure.callout(kind, blocks, macro.get("title"), icon, name)]

    return convert


def expand(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    return [tree.Expand(content(macro, expansion), macro.get("title", ""))]


def status(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """Confluence shows the colour's name when there is no title."""
    colour = macro.get("colour", "color")
    sign = sign_of(colour)
    # In a heading, the space would become a second dash in the fragment, which links do not expect.
    gap = " " if sign and not expansion.in_heading else ""
    words = Text(macro.get("title").replace(NO_BREAK, " ") or colour.upper(), tree.CODE)
    return [Text(sign + gap), words, *macro.body] if sign else [words, *macro.body]


def anchor(macro: Macro, _: Expansion) -> Sequence[Node]:
    return [tree.Anchor(macro.get("", "0", "name")), *macro.body]


def profile(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    user = macro.get("user")
    return [tree.Mention(user_id=user), *macro.body] if user else unconverted(macro, expansion)


def messenger(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    name, service = macro.get("", "0"), macro.get("service")
    if not name:
        return unconverted(macro, expansion)
    return [Text(f"{name} ({service})" if service else name), *macro.body]


def page_date(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """The day on which the page was made or last edited, as the macro's name or its parameter asks."""
    asked = re.sub("[^a-z]", "", (macro.get("infotype", "type", "", "0") or macro.name).lower())
    here = expansion.resolver.here()
    if here is None or macro.get("page") or macro.refs:
        day = ""
    elif asked in ("created", "createddate", "creationdate"):
        day = here.created_at[:10]
    else:  # an old version's last edit is not today's
        is_edit = asked in ("modified", "modifieddate", "lastmodified", "lastupdated")
        day = here.modified_at[:10] if is_edit and not expansion.options.includes_as_links else ""
    return [Text(day), *macro.body] if day else unconverted(macro, expansion)


def timestamp(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    stamp = macro.get("time", "timestamp", "date", "")
    return [Text(structure.day_of(stamp)), *macro.body] if stamp else unconverted(macro, expansion)


def _tex(macro: Macro) -> str:
    tex = macro.text.strip() or macro.get("body", "equation", "formula", "latex")
    return unquote(tex.removeprefix("--uriencoded--")).strip() if tex.startswith("--uriencoded--") else tex


def inline_math(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    return [tree.Math(tex), *macro.body] if (tex := _tex(macro)) else unconverted(macro, expansion)


def block_math(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    return [tree.Formula(tex), *macro.body] if (tex := _tex(macro)) else unconverted(macro, expansion)


def steps(macro: Macro, _: Expansion) -> Sequence[Node]:
    children: list[Node] = []
    for block in macro.body:
        for node in block.children if isinstance(block, tree.Paragraph) and _has_step(block) else [block]:
            children.append(Item([node]) if _has_step(tree.paragraph(node)) else node)
    return [structure.list_of(children, start=1)]


def _has_step(paragraph: tree.Paragraph) -> bool:
    return any(isinstance(node, Macro) and node.name == "ui-step" for node in paragraph.children)


def task_list(macro: Macro, _: Expansion) -> Sequence[Node]:
    """The old task list keeps a table in wiki markup or, older still, one task a line."""
    columns: list[str] = []
    tasks = []
    for line in filter(None, map(str.strip, macro.text.splitlines())):
        if line.startswith("||"):
            columns = [name.strip().lower() for name in line.strip("|").split("||")]
            continue
        row = {"name": line}
        if line.startswith("|") and "name" in columns:
            cells = _BAR.split(line[1:].removesuffix("|"), maxsplit=len(columns) - 1)
            row |= dict(zip(columns, map(str.strip, cells), strict=False))
        words: list[Node] = [Text(row["name"].replace("\\|", "|"))]
        if assignee := row.get("assignee"):
            words += [Text(" "), tree.Mention(assignee, user_id="")]
        tasks.append(Item(words, checked=row.get("completed") == "T"))
    return tree.titled(macro.get("title", ""), [structure.list_of([*tasks, *macro.body])])


class _Page(Struct):
    id: str | int | None = None


class _Bar(Struct, rename="camel"):
    title: str = ""
    description: str | None = None
    start_date: str = ""
    duration: float = 0
    page_link: _Page | None = None


class _Lane(Struct):
    title: str = ""
    bars: list[_Bar] = []


class _Marker(Struct, rename="camel"):
    title: str = ""
    marker_date: str = ""


class _Timeline(Struct, rename="camel"):
    display_option: str = "MONTH"


class _Roadmap(Struct):
    lanes: list[_Lane]
    markers: list[_Marker] = []
    timeline: _Timeline | None = None


def roadmap(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """A list of lanes, each with its bars in order of their start."""
    try:
        plan = msgspec.json.decode(unquote(macro.get("source")), type=_Roadmap, strict=False)
    except (ValueError, RecursionError):
        return unconverted(macro, expansion)
    unit = "week" if plan.timeline and plan.timeline.display_option == "WEEK" else "month"
    groups = [
        (lane.title, [_bar(bar, unit) for bar in sorted(lane.bars, key=lambda bar: bar.start_date)])
        for lane in plan.lanes
    ]
    if markers := [Item([Text(f"{marker.title} ({marker.marker_date[:10]})")]) for marker in plan.markers]:
        groups.append(("Markers", markers))
    return [
        ItemList([Item([Text(title, tree.BOLD), ItemList(items)]) for title, items in groups]),
        *macro.body,
    ]


def _bar(bar: _Bar, unit: str) -> Item:
    link = Target(PageRef(id=str(bar.page_link.id))) if bar.page_link and bar.page_link.id else None
    length = f"{round(bar.duration, 1):g}"
    when = f" (from {bar.start_date[:10]}, {length} {unit}{'s' * (length != '1')})" if bar.start_date else ""
    return Item([Text(bar.title, 0, link), Text(f"{when}: {bar.description}" if bar.description else when)])
