"""Writes nodes as plain HTML, for where Markdown would not be read."""

import re
from collections.abc import Sequence
from html import escape

from crawler.markdown import tree
from crawler.markdown.inline import TAGS, anchor_tag
from crawler.markdown.tree import Href, Node

_LINE_END = re.compile(r"\r\n?|\n")
_TAGS = {"paragraph": "p", "quote": "blockquote", "callout": "blockquote", "expand": "details", "item": "li"}


def box(item: Node) -> str:
    """A task's box as text, for where there are no task lists."""
    return {True: "☑ ", False: "☐ ", None: ""}[item.attrs.get("checked")]


def tag_of(node: Node) -> tuple[str, str]:
    """A container's tag name and attributes."""
    if node.kind == "cell":
        spans = "".join(
            f' {name}="{node.attrs[name]}"' for name in ("colspan", "rowspan") if name in node.attrs
        )
        return "th" if node.attrs["header"] else "td", spans
    if node.kind == "list":
        start = node.attrs["start"]
        return ("ul" if start is None else "ol"), ("" if start in (None, 1) else f' start="{start}"')
    if node.kind == "heading":
        return f"h{node.attrs['level']}", ""
    return "tr" if node.kind == "row" else _TAGS.get(node.kind, node.kind), ""


def html_text(text: str) -> str:
    # Python-Markdown replaces its marker for a table of contents even inside HTML.
    return _LINE_END.sub("<br>", escape(text, quote=False)).replace("[TOC]", "&#91;TOC]")


def write_html(nodes: Sequence[Node]) -> str:
    """Has no empty line, which would end the HTML block."""
    parts = []
    for node in nodes:
        if node.kind in tree.INLINE:
            parts.append(_inline(node))
        elif node.kind in ("code", "formula"):
            parts.append(f"<pre><code>{_LINE_END.sub('&#10;', escape(node.text, quote=False))}</code></pre>")
        elif node.kind == "rule":
            parts.append("<hr>")
        elif not tree.is_blank(node):
            tag, attributes = tag_of(node)
            children = node.children
            if node.kind in ("cell", "item") and len(children) == 1 and children[0].kind == "paragraph":
                children = children[0].children
            inner = _lead(node) + write_html(children).strip()
            start = "\n" if node.kind == "row" else ""
            parts.append(f"{start}<{tag}{attributes}>{inner}</{tag}>")
    return "".join(parts)


def _lead(node: Node) -> str:
    if node.kind == "expand":
        return f"<summary>{html_text(node.text)}</summary>"
    if node.kind == "callout" and node.text:
        return f"<p><strong>{html_text(node.text)}</strong></p>"
    return box(node)


def _inline(node: Node) -> str:
    if node.kind == "anchor":
        return anchor_tag(node.text)
    if node.kind == "image":
        html = f'<img src="{_attribute(node.attrs["src"])}" alt="{_attribute(node.text)}">'
    else:
        html = html_text(node.text)
    if node.kind == "math" or node.style & tree.CODE:
        html = f"<code>{html}</code>"
    for style, tag in TAGS.items():
        if node.style & style and node.text.strip():
            html = f"<{tag}>{html}</{tag}>"
    if isinstance(node.link, Href):
        # Obsidian follows a relative link in HTML only with this class.
        local = ' class="internal-link"' if node.link.local else ""
        html = f'<a href="{_attribute(node.link.url)}"{local}>{html}</a>'
    return html


def _attribute(value: str) -> str:
    return escape(" ".join(value.split()))
