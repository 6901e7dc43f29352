"""Writes nodes as plain HTML, for where Markdown would not be read."""

import re
from collections.abc import Mapping, Sequence
from html import escape

from crawler.markdown import tree
from crawler.markdown.tree import Callout, Cell, Expand, Href, Inline, Item, ItemList, Node, Paragraph, Row
from crawler.markdown.writers.inline import TAGS, anchor_tag, image_tag

_LINE_END = re.compile(r"\r\n?|\n")
_TAGS: Mapping[type[Node], str] = {
    Paragraph: "p",
    tree.Quote: "blockquote",
    Callout: "blockquote",
    Expand: "details",
    Item: "li",
    Row: "tr",
    tree.Table: "table",
}


def box(item: Item) -> str:
    """A task's box as text, for where there are no task lists."""
    return {True: "☑ ", False: "☐ ", None: ""}[item.checked]


def tag_of(node: Node) -> tuple[str, str]:
    """A container's tag name and attributes."""
    if isinstance(node, Cell):
        return "th" if node.header else "td", _unless_one(colspan=node.colspan, rowspan=node.rowspan)
    if isinstance(node, ItemList):
        return (
            ("ul", "") if node.start is None else ("ol", _unless_one(type=node.numbering, start=node.start))
        )
    return f"h{node.level}" if isinstance(node, tree.Heading) else _TAGS[type(node)], ""


def _unless_one(**attributes: int | str) -> str:
    return "".join(f' {name}="{value}"' for name, value in attributes.items() if str(value) != "1")


def html_text(text: str) -> str:
    # Python-Markdown replaces its marker for a table of contents even inside HTML.
    return _LINE_END.sub("<br>", escape(text, quote=False)).replace("[TOC]", "&#91;TOC]")


def write_html(nodes: Sequence[Node]) -> str:
    """Has no empty line, which would end the HTML block."""
    parts = []
    for node in nodes:
        if isinstance(node, Inline):
            parts.append(_inline(node))
        elif isinstance(node, tree.Verbatim):
            parts.append(f"<pre><code>{_LINE_END.sub('&#10;', escape(node.text, quote=False))}</code></pre>")
        elif isinstance(node, tree.Rule):
            parts.append("<hr>")
        elif not tree.is_blank(node):
            tag, attributes = tag_of(node)
            children = node.children
            if isinstance(node, Cell | Item) and len(children) == 1 and isinstance(children[0], Paragraph):
                children = children[0].children
            inner = _lead(node) + write_html(children).strip()
            start = "\n" if isinstance(node, Row) else ""
            parts.append(f"{start}<{tag}{attributes}>{inner}</{tag}>")
    return "".join(parts)


def _lead(node: Node) -> str:
    if isinstance(node, Expand):
        return f"<summary>{html_text(node.title)}</summary>"
    if isinstance(node, Callout):
        return f"<p><strong>{html_text(node.title or node.name)}</strong></p>"
    return box(node) if isinstance(node, Item) else ""


def _inline(node: Inline) -> str:
    if isinstance(node, tree.Anchor):
        return anchor_tag(node.text)
    html = image_tag(node) if isinstance(node, tree.Image) else html_text(node.text)
    if isinstance(node, tree.Math) or node.style & tree.CODE:
        html = f"<code>{html}</code>"
    for style, tag in TAGS.items():
        if node.style & style and node.text.strip():
            html = f"<{tag}>{html}</{tag}>"
    if isinstance(node.link, Href):
        url = escape(" ".join(node.link.url.split()))
        # Obsidian follows a relative link in HTML only with this class.
        local = ' class="internal-link"' if node.link.local else ""
        html = f'<a href="{url}"{local}>{html}</a>'
    return html
