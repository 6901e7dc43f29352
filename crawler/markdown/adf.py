"""Reads ADF. Nothing is validated: a value of the wrong type counts as absent."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from typing import Any

from crawler.errors import ConversionError
from crawler.markdown import tree
from crawler.markdown.emoji import emoji_text
from crawler.markdown.resolver import FileRef, PageRef
from crawler.markdown.tree import Macro, Node, Target

Attrs = Mapping[str, Any]
Reader = Callable[[Attrs, list[Node]], Node]

_STYLES = {
    "strong": tree.BOLD,
    "em": tree.ITALIC,
    "strike": tree.STRIKE,
    "underline": tree.UNDERLINE,
    "code": tree.CODE,
}
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)
_FILE_NAME = re.compile(r"\.\w{1,8}$")
_MACRO_PARAMETERS = ("config", "guestParams", "macroparams", "macroParams")
_DAY_MS = 86_400_000


def read_adf(source: str) -> list[Node]:
    root = _decode(source)
    if not isinstance(root, dict) or not (root.keys() & {"type", "content"}):
        raise ConversionError("the body is JSON but not an ADF document; pass the value of atlas_doc_format")
    return _read([root], 0)


def _decode(source: str) -> object:
    if "\\ud" in source or "\\uD" in source:
        source = _ESCAPES.sub(lambda match: "\ufffd" if match[1] else match[0], source)  # lone surrogates
    try:
        return json.loads(source, strict=False)
    except RecursionError:
        raise tree.too_deep() from None
    except ValueError as error:
        raise ConversionError(f"the body is not valid ADF JSON ({error}); try storage format") from None


def _read(content: object, depth: int) -> list[Node]:
    if depth > tree.MAX_DEPTH + 2:  # the paragraph and its text
        raise tree.too_deep()
    nodes = []
    for raw in content if isinstance(content, list) else [content]:
        if not isinstance(raw, dict):
            if isinstance(raw, list):
                nodes += _read(raw, depth + 1)
            elif isinstance(raw, str):
                nodes.append(tree.text(raw))
            continue
        kind = raw.get("type")
        if kind == "text" and isinstance(value := raw.get("text"), str):
            node = Node("text", (), value)
        else:
            inner = raw.get("content")
            if kind == "paragraph" and inner:
                nodes.append(Node("paragraph", _read(inner, depth + 1)))
                continue
            attrs = _mapping(raw, "attrs")
            inner = inner or ("parameters" in attrs and _embedded(attrs))
            children = _read(inner, depth + 1) if inner else []
            if "text" in raw:
                children.insert(0, tree.text(_string(raw, "text")))
            node = adf_node(kind if isinstance(kind, str) else "doc", attrs, children)
        if "marks" in raw:
            _mark(node, raw["marks"])
        nodes.append(node)
    return nodes


def adf_node(kind: str, attrs: Attrs, children: list[Node]) -> Node:
    if reader := _READERS.get(kind):
        return reader(attrs, children)
    label = [tree.text(value) for name in ("title", "text") if (value := _string(attrs, name))]
    return Node("unknown", [*label[:1], *children] if children else label[-1:], kind)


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
    for mark in marks if isinstance(marks, list) else ():
        kind = _string(mark, "type") if isinstance(mark, dict) else ""
        if kind in _STYLES:
            node.style |= _STYLES[kind]
        elif kind == "subsup":
            node.style |= tree.SUBSCRIPT if _mapping(mark, "attrs").get("type") == "sub" else tree.SUPERSCRIPT
        elif kind == "link" and (href := _string(attrs := _mapping(mark, "attrs"), "href", "url")):
            figure = node.children[:1] if node.kind == "group" else ()
            for linked in figure or [node]:
                if linked.kind != "reference":
                    linked.link = Target(href, tooltip=_string(attrs, "title"))


def _string(attrs: Attrs, *names: str) -> str:
    for name in names:
        value = attrs.get(name)
        if isinstance(value, str | int | float) and value != "":
            return str(value)
    return ""


def _mapping(attrs: Attrs, name: str) -> Attrs:
    value = attrs.get(name)
    return value if isinstance(value, dict) else tree.NO_ATTRS


def _container(kind: str) -> Reader:
    return lambda _, children: Node(kind, children)


def _leaf(read: Callable[[Attrs], Node]) -> Reader:
    """The reader of a node that should have no content, and keeps any that it has."""
    return lambda attrs, children: Node("group", [read(attrs), *children]) if children else read(attrs)


def _heading(attrs: Attrs, children: list[Node]) -> Node:
    return tree.heading(min(tree.whole_number(attrs.get("level")) or 1, 6), children)


def _ordered_list(attrs: Attrs, children: list[Node]) -> Node:
    start = tree.whole_number(attrs.get("order"))
    return tree.list_of(children, 1 if start is None else start)


def _task(attrs: Attrs, children: list[Node]) -> Node:
    return Node("item", children, attrs={"checked": attrs.get("state") == "DONE"})


def _decision(attrs: Attrs, children: list[Node]) -> Node:
    label = [tree.text("Undecided:" if attrs.get("state") == "UNDECIDED" else "Decision:", tree.BOLD)]
    if children and children[0].kind == "paragraph":
        return Node("item", [tree.paragraph(*label, tree.text(" "), *children[0].children), *children[1:]])
    return Node("item", [*label, tree.text(" "), *children])


def _table(attrs: Attrs, children: list[Node]) -> Node:
    if attrs.get("isNumberColumnEnabled") is True:
        rows = [row for row in children if row.kind == "row"]
        headed = bool(rows) and all(cell.attrs.get("header") for cell in rows[0].children)
        for number, row in enumerate(rows, 0 if headed else 1):
            row.children = [tree.cell([tree.text(str(number or ""))], header=not number), *row.children]
    return tree.table_of(children)


def _panel(attrs: Attrs, children: list[Node]) -> Node:
    icon = emoji_text(*(_string(attrs, name) for name in ("panelIconText", "panelIconId", "panelIcon")))
    return tree.callout(_string(attrs, "panelType"), children, icon=icon)


def _expand(attrs: Attrs, children: list[Node]) -> Node:
    return Node("expand", children, _string(attrs, "title"))


def _media(attrs: Attrs) -> Node:
    alt = _string(attrs, "alt")
    if url := _string(attrs, "url", "src"):
        return tree.media(Target(url), alt, shown=True)
    name = _string(attrs, "__fileName").replace("UNKNOWN_ATTACHMENT", "")
    owner = re.fullmatch(r"contentId-([0-9]+)", _string(attrs, "collection"))
    file = FileRef(
        name=name or (alt if _FILE_NAME.search(alt) else None),
        media_id=_string(attrs, "id").replace("UNKNOWN_MEDIA_ID", "") or None,
        page=PageRef(id=owner[1] if owner else None),
    )
    return tree.media(Target(file), alt, shown=attrs.get("type") == "image")


def _figure(_: Attrs, children: list[Node]) -> Node:
    for child in children:
        if child.kind == "media":
            child.attrs = {**child.attrs, "shown": True}
    return Node("group", children)


def _card(attrs: Attrs) -> Node:
    data = _mapping(attrs, "data")
    title = _string(data, "name", "title")
    if url := _string(attrs, "url") or _string(data, "url", "@id"):
        return Node("reference", (), title, link=Target(url))
    if query := _string(_mapping(_mapping(attrs, "datasource"), "parameters"), "jql"):
        return Macro("jira", {"jqlquery": query}).node()
    return tree.text(title) if title else Node("unknown", (), "card")


def _application_card(attrs: Attrs) -> Node:
    url = _string(_mapping(attrs, "link"), "url") or _string(attrs, "textUrl")
    title = _string(_mapping(attrs, "title"), "text")
    lines = [tree.text(title, link=Target(url) if url else None)]
    for line in (_string(attrs, "text"), _string(_mapping(attrs, "description"), "text")):
        if line not in ("", title, url):
            lines.append(tree.text(f"\n{line}"))
    return tree.paragraph(*lines)


def _date(attrs: Attrs) -> Node:
    stamp = _string(attrs, "timestamp")
    try:
        moment = int(float(stamp))
        # Confluence writes midnight in milliseconds; other producers write seconds.
        if abs(moment) < 10**11 and moment % _DAY_MS:
            moment *= 1000
        return tree.text((date(1970, 1, 1) + timedelta(milliseconds=moment)).isoformat())
    except (ValueError, OverflowError):
        return tree.text(stamp)


def _extension(attrs: Attrs, children: list[Node]) -> Node:
    # A Forge app's key is "{app}/{environment}/static/{macro}".
    name = _string(attrs, "extensionKey").rpartition("/static/")[2] or "extension"
    parameters = _mapping(attrs, "parameters")
    if name in ("legacy-content", "nested-table") and children:
        return Node("group", children)
    if name == "inline-external-image":
        return _media(parameters)
    given = {key: value for place in _MACRO_PARAMETERS for key, value in _mapping(parameters, place).items()}
    params = {key.lower(): _string(_mapping(given, key), "value") or _string(given, key) for key in given}
    source = params.pop("__bodycontent", "")
    if name == "legacy-content":
        source = _string(parameters, "cxhtml")
    # An editor's placeholder lists the parameters after a bar.
    fallback = _string(attrs, "text").partition(" | ")[0]
    return Macro(name, params, children, source, fallback=fallback).node()


def _alone(read: Reader) -> Reader:
    """The reader of a node that takes a paragraph of its own."""
    return lambda attrs, children: tree.paragraph(read(attrs, children))


def _block_extension(attrs: Attrs, children: list[Node]) -> Node:
    node = _extension(attrs, children)
    return node if children else tree.paragraph(node)


_READERS: Mapping[str, Reader] = {
    **dict.fromkeys(
        ("doc", "text", "layoutSection", "layoutColumn", "extensionFrame", "bodiedSyncBlock"),
        _container("group"),
    ),
    **dict.fromkeys(("bulletList", "taskList", "decisionList"), lambda _, children: tree.list_of(children)),
    **dict.fromkeys(("extension", "bodiedExtension", "multiBodiedExtension"), _block_extension),
    **dict.fromkeys(("media", "mediaInline", "image"), _leaf(_media)),
    **dict.fromkeys(("blockCard", "embedCard"), _alone(_leaf(_card))),
    **dict.fromkeys(("taskItem", "blockTaskItem"), _task),
    **dict.fromkeys(("expand", "nestedExpand"), _expand),
    **dict.fromkeys(("rule", "bodiedRule"), _leaf(lambda _: Node("rule"))),
    "paragraph": _container("paragraph"),
    "heading": _heading,
    "blockquote": _container("quote"),
    "codeBlock": lambda attrs, children: tree.code(tree.plain_text(children), _string(attrs, "language")),
    "orderedList": _ordered_list,
    "listItem": _container("item"),
    "decisionItem": _decision,
    "table": _table,
    "tableRow": _container("row"),
    "tableHeader": lambda attrs, children: tree.cell(children, header=True, spans=attrs),
    "tableCell": lambda attrs, children: tree.cell(children, header=False, spans=attrs),
    "panel": _panel,
    "mediaSingle": _figure,
    "mediaGroup": lambda _, children: Node("group", [tree.paragraph(child) for child in children]),
    "caption": lambda _, children: Node("paragraph", tree.styled(children, tree.ITALIC)),
    "inlineCard": _leaf(_card),
    "applicationCard": _leaf(_application_card),
    "inlineExtension": _extension,
    "syncBlock": _alone(lambda _, children: Node("unknown", children, "syncBlock")),
    "hardBreak": _leaf(lambda _: tree.text("\n")),
    "date": _leaf(_date),
    "status": _leaf(lambda attrs: tree.text(_string(attrs, "text").strip(), tree.CODE)),
    "placeholder": _leaf(lambda attrs: tree.text(_string(attrs, "text"), tree.ITALIC)),
    "mention": _leaf(
        lambda attrs: Node("mention", (), _string(attrs, "text"), attrs={"id": _string(attrs, "id")})
    ),
    "emoji": _leaf(
        lambda attrs: tree.text(emoji_text(*(_string(attrs, n) for n in ("text", "id", "shortName"))))
    ),
}
