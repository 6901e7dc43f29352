"""Reads ADF. Nothing is validated: whatever text a document holds is kept."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import MappingProxyType

import msgspec

from crawler.errors import ConversionError
from crawler.markdown import tree
from crawler.markdown.readers import structure
from crawler.markdown.readers.emoji import emoji_text
from crawler.markdown.readers.structure import coloured_shape, swatch
from crawler.markdown.resolver import FileRef, PageRef
from crawler.markdown.tree import Cell, Group, Item, Macro, Media, Node, Paragraph, Span, Target, Text

Attrs = Mapping[str, object]
_NO_ATTRS: Attrs = MappingProxyType({})
_FILE_NAME = re.compile(r"\.\w{1,8}$")
Reader = Callable[[Attrs, list[Node]], Node]

_STYLES = {
    "strong": tree.BOLD,
    "em": tree.ITALIC,
    "strike": tree.STRIKE,
    "underline": tree.UNDERLINE,
    "code": tree.CODE,
}
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)
_MACRO_PARAMETERS = ("config", "guestParams", "macroparams", "macroParams")
_DEEPEST = tree.MAX_DEPTH + 1
"""The depth of a paragraph in as many containers as are allowed, and the document."""
_ONE_CELL = {"colspan": 1, "rowspan": 1}
_SYNCED_FROM = re.compile(r"confluence-[a-z]+/(?P<pageid>[0-9]+)/(?P<name>.+)")


def read_adf(source: str) -> list[Node]:
    root = _decode(source)
    if not isinstance(root, dict) or not (root.keys() & {"type", "content"}):
        raise ConversionError("the body is JSON but not an ADF document; pass the value of atlas_doc_format")
    return _read([root], 0)


def _decode(source: str) -> object:
    try:
        with suppress(ValueError):
            return msgspec.json.decode(source)
        # Slower, but it takes the raw control characters and lone surrogates that some bodies hold.
        return json.loads(
            _ESCAPES.sub(lambda match: "\ufffd" if match[1] else match[0], source), strict=False
        )
    except RecursionError:
        raise tree.too_deep() from None
    except ValueError as error:
        raise ConversionError(f"the body is not valid ADF JSON ({error}); try storage format") from None


def _read(content: object, depth: int) -> list[Node]:
    if depth > _DEEPEST + 1:
        raise tree.too_deep()
    nodes: list[Node] = []
    for raw in content if type(content) is list else [content]:
        if type(raw) is not dict:
            if isinstance(raw, list):
                nodes += _read(raw, depth + 1)
            elif isinstance(raw, str):
                nodes.append(Text(raw))
            continue
        kind = raw.get("type")
        if kind == "text" and type(value := raw.get("text")) is str:
            node: Node = Text(value)
        else:
            inner = raw.get("content")
            if kind == "paragraph" and inner:
                nodes.append(Paragraph(_plain_text(inner, depth) or _read(inner, depth + 1)))
                continue
            attrs = _mapping(raw, "attrs") if "attrs" in raw else _NO_ATTRS
            inner = inner or ("parameters" in attrs and _embedded(attrs))
            children = _read(inner, depth + 1) if inner else []
            if "text" in raw:
                children.insert(0, Text(_string(raw, "text")))
            kind = kind if type(kind) is str else "doc"
            node = _READERS[kind](attrs, children) if kind in _READERS else adf_node(kind, attrs, children)
        if "marks" in raw:
            _mark(node, raw["marks"])
        nodes.append(node)
    return nodes


def _plain_text(content: object, depth: int) -> list[Node] | None:
    """A short cut for most paragraphs, which hold one text with no marks."""
    if type(content) is list and len(content) == 1 and type(only := content[0]) is dict and len(only) == 2:
        text = only.get("text")
        return (
            [Text(text)] if type(text) is str and only.get("type") == "text" and depth <= _DEEPEST else None
        )
    return None


def adf_node(kind: str, attrs: Attrs, children: list[Node]) -> Node:
    if reader := _READERS.get(kind):
        return reader(attrs, children)
    label = [Text(value) for name in ("title", "text") if (value := _string(attrs, name))]
    return tree.Unknown([*label[:1], *children] if children else label[-1:], name=kind)


def _embedded(attrs: Attrs) -> object:
    """The document that a migration extension carries in its parameters."""
    parameters = _mapping(attrs, "parameters")
    inner = parameters.get("nestedContent") or parameters.get("adf")
    if isinstance(inner, str):
        try:
            inner = _decode(inner)
        except ConversionError:
            return [{"type": "codeBlock", "content": inner}]
    return inner.get("content") if isinstance(inner, dict) and inner.get("type") == "doc" else inner


def _mark(node: Node, marks: object) -> None:
    if type(node) in (Group, Paragraph) and node.children:  # a figure, or a macro on a line of its own
        node = node.children[0]
    if not isinstance(node, Span) or not isinstance(marks, list):
        return
    for mark in marks:
        kind = _string(mark, "type") if isinstance(mark, dict) else ""
        if kind in _STYLES:
            node.style |= _STYLES[kind]
        elif kind == "subsup":
            node.style |= tree.SUBSCRIPT if _mapping(mark, "attrs").get("type") == "sub" else tree.SUPERSCRIPT
        elif kind == "textColor":
            node.text = coloured_shape(node.text, _string(_mapping(mark, "attrs"), "color"))
        elif kind == "backgroundColor":
            node.text = swatch(node.text, _string(_mapping(mark, "attrs"), "color"))
        elif kind == "link":
            attrs = _mapping(mark, "attrs")
            href = _string(attrs, "href", "url")
            if href and not (isinstance(node, tree.Reference) and node.target.to == href):
                node.link = Target(href, "", _string(attrs, "title"))


def _container(kind: Callable[[list[Node]], Node]) -> Reader:
    return lambda _, children: kind(children)


def _leaf(read: Callable[[Attrs], Node]) -> Reader:
    """The reader of a node that should have no content, and keeps any that it has."""
    return lambda attrs, children: Group([read(attrs), *children]) if children else read(attrs)


def _heading(attrs: Attrs, children: list[Node]) -> Node:
    return tree.Heading(children, min(tree.whole_number(attrs.get("level")) or 1, 6))


def _code(attrs: Attrs, children: list[Node]) -> Node:
    block = tree.CodeBlock(tree.plain_text(children), _string(attrs, "language"))
    return structure.code_with_links(block, children)


def _ordered_list(attrs: Attrs, children: list[Node]) -> Node:
    start = tree.whole_number(attrs.get("order"))
    return structure.list_of(children, 1 if start is None else start)


def _decision(attrs: Attrs, children: list[Node]) -> Node:
    label = Text("Undecided:" if attrs.get("state") == "UNDECIDED" else "Decision:", tree.BOLD)
    return Item(tree.led_by([label, Text(" ")], children))


def _cell(*, header: bool) -> Reader:
    def read(attrs: Attrs, children: list[Node]) -> Node:
        if not attrs or attrs == _ONE_CELL:
            return Cell(children, header)
        return structure.cell_of(children, attrs, header=header, colour=_string(attrs, "background"))

    return read


def _table(attrs: Attrs, children: list[Node]) -> Node:
    if attrs.get("isNumberColumnEnabled") is True:
        rows = [row for row in children if isinstance(row, tree.Row)]
        headed = bool(rows) and all(cell.header for cell in rows[0].children)
        for number, row in enumerate(rows, 0 if headed else 1):
            row.children = [Cell([Text(str(number or ""))], header=not number), *row.children]
    return structure.table_of(children)


def _panel(attrs: Attrs, children: list[Node]) -> Node:
    icon = emoji_text(*(_string(attrs, name) for name in ("panelIconText", "panelIconId", "panelIcon")))
    return structure.callout(structure.panel_type(_string(attrs, "panelType")), children, icon=icon)


def _status(attrs: Attrs) -> Node:
    colour = _string(attrs, "color").replace("neutral", "")
    return Macro(name="status", params={"title": _string(attrs, "text"), "colour": colour})


def _files(_: Attrs, children: list[Node]) -> Node:
    return Group([tree.paragraph(child) for child in children])


def _synced_block(attrs: Attrs, children: list[Node]) -> Node:
    return Macro(name="synced-block", params={"name": _string(attrs, "resourceId")}, body=children)


def _synced_copy(attrs: Attrs, children: list[Node]) -> Node:
    """It holds no text, and names the block that it repeats. One from Jira names no page."""
    if source := _SYNCED_FROM.fullmatch(_string(attrs, "resourceId")):
        return Macro(name="synced-block-copy", params=source.groupdict(), body=children)
    return tree.Unknown(children, name="syncBlock")


def _under_tab_titles(frames: list[Node], tabs: list[object]) -> list[Node]:
    titles = (_string(tab, "title") if isinstance(tab, dict) else "" for tab in tabs)
    return [tree.Tab([each], next(titles, "")) if type(each) is Group else each for each in frames]


def _extension(attrs: Attrs, children: list[Node]) -> Node:
    # A Forge app's key is "{app}/{environment}/static/{macro}".
    name = _string(attrs, "extensionKey").rpartition("/static/")[2] or "extension"
    parameters = _mapping(attrs, "parameters")
    if name in ("legacy-content", "nested-table") and children:
        return Group(children)
    if name == "inline-external-image":
        return _inline_media(parameters, fits_line=False)
    if isinstance(tabs := parameters.get("tabs"), list):
        children = _under_tab_titles(children, tabs)
    given = {key: value for place in _MACRO_PARAMETERS for key, value in _mapping(parameters, place).items()}
    params = {key.lower(): _parameter(given, key) for key in given}
    source = params.pop("__bodycontent", "")
    if name == "legacy-content":
        source = _string(parameters, "cxhtml")
    # An editor's placeholder lists the parameters after a bar.
    fallback, _, listed = _string(attrs, "text").partition(" | ")
    if name == "jira" and not params and re.fullmatch(r"\w+-[0-9]+", listed):
        params["key"] = listed
    inline = params.get("atlassian-macro-output-type") == "INLINE"
    metadata = _mapping(parameters, "macroMetadata")
    # A Forge app's macro has only the id of its node.
    key = (
        _string(_mapping(metadata, "macroId"), "value")
        or _string(attrs, "localId")
        or _string(parameters, "localId")
    )
    return Macro(source, name=name, params=params, body=children, inline=inline, fallback=fallback, id=key)


def _parameter(given: Attrs, key: str) -> str:
    """A Forge app's list becomes the JSON that other apps store."""
    if isinstance(value := given[key], list):
        with suppress(RecursionError):
            return json.dumps(value)
    return _string(_mapping(given, key), "value") or _string(given, key)


def _alone(read: Reader) -> Reader:
    """The reader of a node that takes a paragraph of its own."""
    return lambda attrs, children: tree.paragraph(read(attrs, children))


def _block_extension(attrs: Attrs, children: list[Node]) -> Node:
    node = _extension(attrs, children)
    return node if children and not (isinstance(node, Macro) and node.inline) else tree.paragraph(node)


def _string(attrs: Attrs, *names: str) -> str:
    """The first of these attributes that has a value. One of the wrong type counts as absent."""
    for name in names:
        value = attrs.get(name)
        if isinstance(value, (str, int, float)) and value != "":
            return str(value)
    return ""


def _mapping(attrs: Attrs, name: str) -> Attrs:
    value = attrs.get(name)
    return value if isinstance(value, dict) else _NO_ATTRS


def _media(attrs: Attrs) -> Media | Text:
    """Its size is that of its file until `_figure` has said how it is shown."""
    alt, width = _string(attrs, "alt"), structure.pixels(attrs.get("width"))
    size = tree.Size("width", width) if width else None
    if url := _string(attrs, "url", "src"):
        return structure.image(url, alt, size)
    name = _string(attrs, "__fileName").replace("UNKNOWN_ATTACHMENT", "")
    owner = re.fullmatch(r"contentId-([0-9]+)", _string(attrs, "collection"))
    file = FileRef(
        name=name or (alt if _FILE_NAME.search(alt) else None),
        media_id=_string(attrs, "id").replace("UNKNOWN_MEDIA_ID", "") or None,
        page=PageRef(id=owner[1] if owner else None),
    )
    return Media(alt, target=Target(file), shown=attrs.get("type") == "image", size=size)


def _inline_media(attrs: Attrs, *, fits_line: bool) -> Node:
    """Cloud draws its own inline images as high as the line, and states the size of those it has migrated."""
    node = _media(attrs)
    stated = (structure.pixels(attrs.get("width")), structure.pixels(attrs.get("height")))
    if isinstance(node, Media):
        node.size = (
            structure.shrunk_size(0, structure.LINE_PIXELS, *stated)
            if fits_line
            else structure.shrunk_size(*stated)
        )
    return node


def _figure(attrs: Attrs, children: list[Node]) -> Node:
    unit = "px" if attrs.get("widthType") == "pixel" else "%"
    width = structure.pixels(_string(attrs, "width") + unit)
    for child in children:
        if isinstance(child, Media):
            child.shown = True
            child.size = structure.shrunk_size(width, 0, child.size.pixels if child.size else 0)
    return Group(children)


def _card(attrs: Attrs) -> Node:
    data = _mapping(attrs, "data")
    title = _string(data, "name", "title")
    url = _string(attrs, "url") or _string(data, "url", "@id")
    query = _string(_mapping(_mapping(attrs, "datasource"), "parameters"), "jql")
    if url or query:
        return structure.card(url, title, query)
    return Text(title) if title else tree.Unknown(name="card")


def _application_card(attrs: Attrs) -> Node:
    url = _string(_mapping(attrs, "link"), "url") or _string(attrs, "textUrl")
    title = _string(_mapping(attrs, "title"), "text")
    lines = [Text(title, link=Target(url) if url else None)]
    for line in (_string(attrs, "text"), _string(_mapping(attrs, "description"), "text")):
        if line not in ("", title, url):
            lines.append(Text(f"\n{line}"))
    return tree.paragraph(*lines)


_READERS: Mapping[str, Reader] = {
    **dict.fromkeys(
        ("doc", "text", "layoutSection", "layoutColumn", "extensionFrame"),
        _container(Group),
    ),
    **dict.fromkeys(("bulletList", "taskList", "decisionList"), _container(structure.list_of)),
    **dict.fromkeys(("extension", "bodiedExtension", "multiBodiedExtension"), _block_extension),
    **dict.fromkeys(("blockCard", "embedCard"), _alone(_leaf(_card))),
    **dict.fromkeys(
        ("taskItem", "blockTaskItem"), lambda attrs, children: Item(children, attrs.get("state") == "DONE")
    ),
    **dict.fromkeys(
        ("expand", "nestedExpand"), lambda attrs, children: tree.Expand(children, _string(attrs, "title"))
    ),
    **dict.fromkeys(("rule", "bodiedRule"), _leaf(lambda _: tree.Rule())),
    "paragraph": _container(Paragraph),
    "heading": _heading,
    "blockquote": _container(tree.Quote),
    "codeBlock": _code,
    "orderedList": _ordered_list,
    "listItem": _container(Item),
    "decisionItem": _decision,
    "table": _table,
    "tableRow": _container(structure.row_of),
    "tableHeader": _cell(header=True),
    "tableCell": _cell(header=False),
    "panel": _panel,
    "media": _leaf(_media),
    "mediaInline": _leaf(lambda attrs: _inline_media(attrs, fits_line=True)),
    "image": _leaf(lambda attrs: _inline_media(attrs, fits_line=False)),
    "mediaSingle": _figure,
    "mediaGroup": _files,
    "caption": lambda _, children: Paragraph(tree.styled(children, tree.ITALIC)),
    "inlineCard": _leaf(_card),
    "applicationCard": _leaf(_application_card),
    "inlineExtension": _extension,
    "syncBlock": _alone(_synced_copy),
    "bodiedSyncBlock": _synced_block,
    "hardBreak": _leaf(lambda _: Text("\n")),
    "date": _leaf(lambda attrs: Text(structure.day_of(_string(attrs, "timestamp")))),
    "status": _leaf(_status),
    "placeholder": _leaf(lambda attrs: Text(_string(attrs, "text"), tree.ITALIC)),
    "mention": _leaf(lambda attrs: tree.Mention(_string(attrs, "text"), user_id=_string(attrs, "id"))),
    "emoji": _leaf(lambda attrs: Text(emoji_text(*(_string(attrs, n) for n in ("text", "id", "shortName"))))),
}
