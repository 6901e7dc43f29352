"""What a source document holds, found without the converter's own readers."""

import json
import re
import unicodedata
from html.entities import html5
from xml.etree import ElementTree

from tests.markdown.reader import STYLE_TAGS, Content

NOT_PROSE = {
    *("parameter", "default-parameter", "adf-attribute", "adf-fallback"),
    *("task-id", "task-uuid", "task-status"),
}
ITEMS = {"listItem", "taskItem", "blockTaskItem", "decisionItem", "li", "task"}
ONLY_TEXT = {"li", "ul", "ol", "p", "h2", "br", "strong", "em", "s", "code", "u", "sup", "a"}
LISTS = {"bulletList", "orderedList", "taskList", "ul", "ol", "task-list"}
"""An item that holds only these is there to indent them, and is not an item to its reader."""


def content_of(body, format):
    content = Content()
    if format == "adf":
        _read_adf(json.loads(body), content)
    else:
        _read_storage(_as_xml(body), set(), content)
    return content


def _is_empty(node):
    only_text = node["type"] in ("listItem", "bulletList", "orderedList", "paragraph", "heading", "text")
    return only_text and not node.get("text", "").strip() and all(map(_is_empty, node.get("content") or []))


def _read_adf(node, content):
    kind, attrs, children = node.get("type"), node.get("attrs") or {}, node.get("content") or []
    content.rows += kind == "tableRow"
    shown = {child["type"] for child in children if child.get("content") or child["type"] != "paragraph"}
    content.items += kind in ITEMS and not (kind == "listItem" and (shown <= LISTS or _is_empty(node)))
    if kind == "codeBlock":
        content.code.append("".join(child["text"] for child in children))
    if kind == "text":
        marks = {mark["type"] for mark in node.get("marks") or []}
        content.runs.append((node["text"], marks & {"strong", "em", "strike", "code"}))
    elif kind in ("status", "mention", "placeholder", "expand", "nestedExpand"):
        content.runs.append((attrs.get("text") or attrs.get("title") or "", set()))
    parameters = attrs.get("parameters") or {}
    if "nestedContent" in parameters:
        children = [parameters["nestedContent"]]
    if "adf" in parameters:
        children = [json.loads(parameters["adf"])]
    if plain := parameters.get("macroParams", {}).get("__bodyContent"):
        content.code.append(plain["value"])
    for child in children:
        _read_adf(child, content)


def _as_xml(body):
    def numeric(match):
        return "".join(f"&#{ord(c)};" for c in html5[match[1]]) if match[1] else match[0]

    body = re.sub(r"(?s)<!\[CDATA\[.*?\]\]>|&([a-zA-Z]\w*;)", numeric, body)
    return ElementTree.fromstring(f'<body xmlns:ac="ac" xmlns:ri="ri" xmlns:at="at">{body}</body>')


def _read_storage(element, styles, content):
    tag = element.tag.rpartition("}")[2]
    if tag in NOT_PROSE:
        return
    content.rows += tag == "tr"
    shown = {child.tag.rpartition("}")[2] for child in element}
    is_empty = {inner.tag for inner in element.iter()} <= ONLY_TEXT and not "".join(
        element.itertext()
    ).strip()
    content.items += tag in ITEMS and not (tag == "li" and (is_empty or (shown and shown <= LISTS)))
    if tag in ("plain-text-body", "pre"):
        for line_break in element.iter("br"):
            line_break.text = "\n"
        content.code.append("".join(element.itertext()))
        content.runs.append((content.code[-1], set()))
        return
    if "jql=" in element.get("href", "") and element.get("data-card-appearance"):
        return  # its reader saw a table of issues, and not its address
    styles = styles | {STYLE_TAGS[tag]} if tag in STYLE_TAGS else styles
    content.runs.append((element.text or "", styles))
    for child in element:
        _read_storage(child, styles, content)
        content.runs.append((child.tail or "", styles))


def promised(text, styles):
    """Stray punctuation can lose its emphasis."""
    is_punctuation = all(unicodedata.category(c)[0] == "P" for c in text)
    return styles - {"strong", "em"} if is_punctuation else styles


def losses(source, page, *, exact_code=True):
    """How a page falls short of its source. White space counts in code blocks only."""
    pieces, styles_at = [], []
    for text, styles in page.content.runs:
        pieces.append("".join(text.split()))
        styles_at += [styles] * len(pieces[-1])
    shown = "".join(pieces)
    found = []
    position = 0
    for text, styles in source.runs:
        wanted = "".join(text.split())
        styles = styles and promised(wanted, styles)
        start = shown.find(wanted, position)
        while (
            styles and start >= 0 and not all(styles <= has for has in styles_at[start : start + len(wanted)])
        ):
            start = shown.find(wanted, start + 1)
        if start < 0:
            found.append(f"text {text!r} {sorted(styles)}")
        else:
            position = start + len(wanted)
    same = (lambda code: code.removesuffix("\n")) if exact_code else str.split
    blocks = [same(code) for code in page.content.code]
    found += [
        f"code {code!r}"
        for code in source.code
        if same(code + "\n") not in blocks and code not in page.content.code
    ]
    if page.content.rows < source.rows:
        found.append("rows")
    items_in_cells = len(re.findall(r"(?m)^\u2003*(?:[•◦▪☐☑]|[0-9]+\.)(?: |$)", page.text))
    if page.content.items + items_in_cells < source.items:
        found.append("list items")
    return found
