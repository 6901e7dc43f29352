"""Writes an expanded tree as Markdown."""

import re
from collections.abc import Callable, Mapping, Sequence
from html import escape
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from crawler.markdown import tree
from crawler.markdown.characters import has_controls, printable_nodes, well_formed
from crawler.markdown.dialect import Dialect
from crawler.markdown.tree import (
    Anchor,
    Callout,
    Cell,
    Item,
    ItemList,
    Node,
    Numbering,
    Paragraph,
    Table,
    Text,
)
from crawler.markdown.writers.escaping import backticks, dollar_math, plain_line
from crawler.markdown.writers.html import box, html_text, tag_of, write_html
from crawler.markdown.writers.inline import write_line, write_paragraph

_NOT_IN_LANGUAGE = re.compile(r"[^\w#.+-]")
_LINE = re.compile(r"(\r\n?|\n)(?=([^\r\n])?)")
_COLONS = re.compile(":{3,}")
_NOT_FOR_CONTAINER = re.compile(r"^[ \t]*(?::::|```|~~~)|<(?!br ?/?>)(?<!<<)[A-Za-z/!?]", re.MULTILINE)
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9]")
_INTERRUPTS_PARAGRAPH = re.compile(r"(?:-|1\.) ")
_UNNAMED_ANCHOR = Anchor()
_CHECKBOXES = {True: "[x] ", False: "[ ] ", None: ""}
_BULLETS = "•◦▪"
# An em space survives after a <br>, and reads as an indent in the source too.
_INDENT = "\u2003"
_ROMAN = {"c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def write_blocks(nodes: Sequence[Node], dialect: Dialect) -> str:
    """The blocks of a whole page, with no final line feed."""
    text = _joined(_written(nodes, dialect, top=True))
    if has_controls(text):  # rare, so one search of the result beats one of every node
        text = _joined(_written(printable_nodes(nodes), dialect, top=True))
    return well_formed(text)


def _written(nodes: Sequence[Node], dialect: Dialect, *, top: bool = False) -> list[tuple[Node, str]]:
    """Each block that shows anything, with its text."""
    written: list[tuple[Node, str]] = []
    for node in nodes:
        # GitHub draws an alert only at the top level.
        if top and type(node) is Callout and dialect.callout_syntax == "alert":
            written.append((node, _alert(node, dialect)))
        elif text := _WRITERS[type(node)](node, dialect):
            written.append((node, text))
    return _for_mdx(written) if dialect.jsx else written


def _for_mdx(written: Sequence[tuple[Node, str]]) -> list[tuple[Node, str]]:
    """Neighbouring tabs become one set. Lists of a kind are kept apart without a comment, which MDX lacks."""
    out: list[tuple[Node, str]] = []
    for is_tab, group in groupby(written, lambda each: type(each[0]) is tree.Tab):
        if is_tab:
            tabs = (f'<TabItem value="{number}" {text}' for number, (_, text) in enumerate(group, 1))
            out.append((tree.Tab(), "\n".join(["<Tabs>", *tabs, "</Tabs>"])))
            continue
        for node, text in group:
            if out and _is_numbered(node) is not None and _is_numbered(node) == _is_numbered(out[-1][0]):
                out.append((Paragraph(), "<div />"))
            out.append((node, text))
    return out


def _is_numbered(node: Node) -> bool | None:
    """None for anything but a list that Markdown can count."""
    return node.start is not None if type(node) is ItemList and node.numbering == "1" else None


def _joined(written: Sequence[tuple[Node, str]]) -> str:
    parts = []
    last_list: bool | None = None
    for node, text in written:
        numbered = _is_numbered(node) if type(node) is ItemList else None
        if numbered is not None and numbered == last_list:
            parts.append("<!-- -->")  # or the two lists would become one
        parts.append(text)
        last_list = numbered
    return "\n\n".join(parts)


def _indented(text: str, prefix: str) -> str:
    """Puts a prefix before every line but the first. Code can hold any kind of line end."""
    if "\r" in text or "\n\n" in text:
        return _LINE.sub(lambda match: match[1] + (prefix if match[2] else prefix.rstrip()), text)
    return text.replace("\n", "\n" + prefix)


def _quoted(text: str) -> str:
    return "> " + _indented(text, "> ") if text else ""


def _paragraph(node: Paragraph, dialect: Dialect) -> str:
    if not dialect.block_ids:
        return write_paragraph(node.children, dialect)
    text = write_paragraph([child for child in node.children if type(child) is not Anchor], dialect)
    ids = "\n\n".join(child.text for child in node.children if type(child) is Anchor and child.text)
    return f"{text} {ids}".strip(" ")


def _heading(node: tree.Heading, dialect: Dialect) -> str:
    text = write_line([each for each in node.children if each != _UNNAMED_ANCHOR], dialect)
    bare = text.rstrip("#")
    if bare != text and not bare.endswith("\\") and (not dialect.gfm or bare[-1:] in " \t"):
        text = bare + "\\#" * (len(text) - len(bare))  # or it would be taken for a closing sequence
    if dialect.jsx and "{#" in text:
        text += "&#8203;"  # or Docusaurus would take the heading's end for its id
    return f"{'#' * node.level} {text}" if text else ""


def _fenced(source: str, language: str) -> str:
    fence = backticks(source, 3)
    language = _NOT_IN_LANGUAGE.sub("", language.strip().replace(" ", "-").replace("/", "-"))
    return f"{fence}{language}\n{source}\n{fence}" if source else f"{fence}{language}\n{fence}"


def _code(node: tree.CodeBlock, dialect: Dialect) -> str:
    fenced = _fenced(node.text, node.language)
    if dialect.jsx and "mdx-code-block" in fenced:
        # Docusaurus removes such a fence wherever it stands, and runs what was inside.
        text = _NOT_PLAIN.sub(lambda match: f"&#{ord(match[0])};", node.text)
        return f"<pre><code>{text}</code></pre>"
    if dialect.mermaid_container and node.language == "mermaid" and not _NOT_FOR_CONTAINER.search(node.text):
        return f"::: mermaid\n{node.text}\n:::"
    return _marked(fenced, "mermaid") if dialect.math == "class" and node.language == "mermaid" else fenced


def _marked(fenced: str, name: str) -> str:
    """Highlighters drop the name of a language that they do not know."""
    return f'<div class="{name}" markdown="block">\n\n{fenced}\n\n</div>'


def _formula(node: tree.Formula, dialect: Dialect) -> str:
    if dialect.math == "backticks" or dialect.jsx:
        return _code(tree.CodeBlock(node.text, "math"), dialect)
    if dialect.math == "class":
        return _marked(_fenced(node.text, "latex"), "math")
    return f"$$\n{tex}\n$$" if (tex := dollar_math(node.text)) else _fenced(node.text, "latex")


def _quote(node: tree.Quote, dialect: Dialect) -> str:
    inner = _joined(_written(node.children, dialect))
    return _quoted(inner) if _can_indent(node, dialect) else _element(node, inner, dialect)


def _callout_type(node: Callout, dialect: Dialect) -> str:
    return dialect.callouts.get(node.panel, "note")


def _under(first_line: str, written: Sequence[tuple[Node, str]]) -> str:
    """A quote that opens with a callout's marker."""
    close = first_line.endswith("]") and written and type(written[0][0]) is Paragraph
    gap = "\n" if close else "\n\n"
    return _quoted(f"{first_line}{gap}{_joined(written)}" if written else first_line)


def _title(text: str) -> Node:
    return tree.paragraph(Text(text, tree.BOLD))


def _alert(node: Callout, dialect: Dialect) -> str:
    marker = f"[!{_callout_type(node, dialect).upper()}]"
    return _under(marker, _written([_title(node.title), *node.children], dialect))


def _callout(node: Callout, dialect: Dialect) -> str:
    kind = _callout_type(node, dialect)
    if dialect.callout_syntax in ("alert", "quote"):
        names_itself = tree.plain_text(node.children[:1]).lower().startswith(f"{node.name.lower()}:")
        label = node.title or ("" if names_itself else node.name)
        return _quoted(_joined(_written([_title(label), *node.children], dialect)))
    written = _written(node.children, dialect)
    title = write_line([Text(node.title or ("" if node.name.lower() == kind else node.name))], dialect)
    if dialect.callout_syntax == "callout":
        return _under(f"[!{kind}] {title}".rstrip(), written)
    if dialect.callout_syntax == "directive":
        inner = _joined(written)
        colons = ":" * max([3, *(len(run) + 1 for run in _COLONS.findall(inner))])
        label = f"[{title}]" if title else ""
        return "\n\n".join(filter(None, (f"{colons}{kind}{label}", inner, colons)))
    if _can_indent(node, dialect):
        first_line = f'!!! {kind} "{title}"' if title else f"!!! {kind}"
        return _indented(f"{first_line}\n\n{_joined(written)}".rstrip(), "    ")
    label = f'<p class="admonition-title">{html_text(node.title or node.name)}</p>'
    return f'<div class="admonition {kind}" markdown="block">\n{label}\n\n{_joined(written)}\n\n</div>'


def _expand(node: tree.Expand, dialect: Dialect) -> str:
    written = _written(node.children, dialect)
    if not dialect.markdown_in_html:
        return _under(f"[!note]- {write_line([Text(node.title)], dialect)}", written)
    title = write_line([Text(node.title)], dialect) if dialect.jsx else html_text(node.title)
    return _element(node, _joined(written), dialect, f"\n<summary>{title}</summary>")


def _tab(node: tree.Tab, dialect: Dialect) -> str:
    """All but the start of its tag, which has its number among its neighbours."""
    return f'label="{escape(node.title)}">\n\n{_joined(_written(node.children, dialect))}\n\n</TabItem>'


def _list(node: ItemList, dialect: Dialect) -> str:
    if node.numbering != "1" or not _can_indent(node, dialect):  # Markdown counts only in figures
        return _html_list(node, dialect)
    items = []
    for index, item in enumerate(node.children):
        checkbox = _CHECKBOXES[item.checked] if dialect.task_lists != "nowhere" else box(item)
        marker = "- " if node.start is None else f"{node.start + index}. "
        indent = " " * (len(marker) if dialect.gfm else 4)
        if len(item.children) == 1 and type(only := item.children[0]) is Paragraph:  # as most are
            text = _paragraph(only, dialect)
            text = _indented(text, indent) if "\n" in text or "\r" in text else text
            items.append(marker + checkbox + text if text or checkbox else marker.rstrip())
        else:
            items.append(_item(marker, checkbox, _written(item.children, dialect), indent))
    tight = "\n".join(items)
    return "\n\n".join(items) if "\n\n" in tight else tight


def _html_list(node: ItemList, dialect: Dialect) -> str:
    if not dialect.markdown_in_html:
        return write_html([node])
    items = []
    for item in node.children:
        if node.numbering != "1" and _is_only_words(item):
            items.append(_one_line(item, dialect))
            continue
        written = _written(item.children, dialect)
        gap = "" if written and type(written[0][0]) is Paragraph else "\n\n"
        items.append(_element(item, f"{box(item)}{gap}{_joined(written)}".strip(), dialect))
    return _rows(node, items, dialect)


def _item(marker: str, checkbox: str, written: list[tuple[Node, str]], indent: str) -> str:
    if not written:
        return marker + checkbox if checkbox else marker.rstrip()
    if checkbox and type(written[0][0]) is not Paragraph:
        written.insert(0, (tree.paragraph(), "&nbsp;"))  # a box is read only before text
    first, text = written[0]
    if len(written) > 1:
        second, following = written[1]
        nests = type(first) is Paragraph and type(second) is ItemList and "\n\n" not in following
        # An image's tag can open HTML that only an empty line ends.
        tight = nests and _INTERRUPTS_PARAGRAPH.match(following) and not text.startswith("<img ")
        text = f"{text}\n{_joined(written[1:])}" if tight else _joined(written)
    if isinstance(first, (ItemList, tree.Rule)):  # on the marker's line, dashes would add up to a rule
        return marker.rstrip() + _indented(f"\n{text}", indent)
    return marker + checkbox + _indented(text, indent)


def _table(node: Table, dialect: Dialect) -> str:
    first_rows = [row.children for row in node.children[:2]]
    if _fits_pipes(node) and (
        dialect.empty_header_row or not any(first_rows) or _opens_with_header(first_rows)
    ):
        return _pipe_table(node, dialect)
    if not dialect.markdown_in_html:
        return write_html([node])
    if dialect.task_lists == "outside tables":
        dialect = replace(dialect, task_lists="nowhere")
    rows = []
    for row in node.children:
        cells = []
        for cell in row.children:
            if _is_only_words(cell):
                cells.append(_one_line(cell, dialect))
            else:
                cells.append(_element(cell, _joined(_written(cell.children, dialect)), dialect))
        rows.append(_rows(row, cells, dialect))
    return _rows(node, ["<tbody>", *rows, "</tbody>"] if dialect.jsx else rows, dialect)


def _one_line(holder: Cell | Item, dialect: Dialect) -> str:
    if not dialect.jsx:
        return write_html([holder])
    words = write_line(_flattened(holder.children), dialect)
    lead = box(holder) if type(holder) is Item else ""
    return f"{_start_tag(holder, dialect)}{lead}{words}</{tag_of(holder)[0]}>"


def _is_only_words(holder: Cell | Item) -> bool:
    """Such a cell or item fits on one line of HTML. Links stay Markdown, where other tools look for them."""
    if len(holder.children) > 1 or any(type(block) is not Paragraph for block in holder.children):
        return False
    return all(type(node) is Text and not node.link for block in holder.children for node in block.children)


def _can_indent(node: Node, dialect: Dialect) -> bool:
    """Whether a container can be written by indenting its content.

    Python-Markdown sees fences and HTML only in the first column, so their containers have to be HTML too.
    """
    if dialect.gfm:
        return True
    for inner in tree.walk([node]):
        if isinstance(inner, (tree.Verbatim, tree.Expand)) or (
            type(inner) is Table and not _fits_pipes(inner)
        ):
            return False
        if type(inner) is ItemList and inner.numbering != "1":
            return False
        if type(inner) is Item:
            kinds = [type(block) for block in inner.children if not tree.is_blank(block)]
            if kinds[:1] != [Paragraph] or not {Paragraph, ItemList}.issuperset(kinds):
                return False
    return True


def _start_tag(node: Node, dialect: Dialect) -> str:
    tag, attributes = tag_of(node)
    if dialect.jsx:
        attributes = attributes.replace("span=", "Span=")
    return f"<{tag}{attributes}>" if dialect.gfm else f'<{tag}{attributes} markdown="block">'


def _element(node: Node, markdown: str, dialect: Dialect, lead: str = "") -> str:
    """An HTML element around Markdown."""
    inner = f"\n\n{markdown}\n\n" if markdown else "\n"
    return f"{_start_tag(node, dialect)}{lead}{inner}</{tag_of(node)[0]}>"


def _rows(node: Node, elements: Sequence[str], dialect: Dialect) -> str:
    """An HTML element around other elements."""
    return "\n".join([_start_tag(node, dialect), *elements, f"</{tag_of(node)[0]}>"])


def _fits_pipes(table: Table) -> bool:
    blocks: list[Node] = []
    for row in table.children:
        for cell in row.children:
            if cell.colspan != 1 or cell.rowspan != 1:
                return False
            blocks += cell.children
    return _fits_line(blocks)


def _fits_line(blocks: Sequence[Node]) -> bool:
    for block in blocks:
        if type(block) is not Paragraph and not (
            isinstance(block, ItemList | Item) and _fits_line(block.children)
        ):
            return False
    return True


def _pipe_table(table: Table, dialect: Dialect) -> str:
    rows = [row.children for row in table.children]
    width = max(map(len, rows), default=0)
    if not width:
        return ""
    # A pipe table must have a header, and to promote a row of data would change its meaning.
    header = rows.pop(0) if _opens_with_header(rows) else ()
    titles = [write_line(_flattened(cell.children), dialect, in_cell=True) for cell in header]
    lines = [_row(titles + [""] * (width - len(titles))), _row(["---"] * width)]
    for row in rows:
        cells = []
        for cell in row:
            nodes = _flattened(cell.children)
            nodes = tree.styled(nodes, tree.BOLD) if cell.header else nodes
            cells.append(plain_line(nodes, dialect) or write_line(nodes, dialect, in_cell=True))
        lines.append(_row(cells))
    return "\n".join(lines)


def _opens_with_header(rows: Sequence[Sequence[Cell]]) -> bool:
    """Header cells, but for empty ones; or, as people also make headers, bold text throughout."""
    first, *others = rows
    filled = [column for column, cell in enumerate(first) if not tree.shows_nothing(cell.children)]
    if not any(cell.header for cell in first):
        words = [node for node in tree.walk(first) if isinstance(node, Text) and node.text.strip()]
        return len(filled) > 1 and bool(words) and all(node.style & tree.BOLD for node in words)
    if all(cell.header for cell in first):
        return True
    # A name with an empty value beside it heads its row, not the table.
    of_rows = {0, *(column for column, cell in enumerate(others[0] if others else ()) if cell.header)}
    return all(first[column].header for column in filled) and not of_rows.issuperset(filled)


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _flattened(blocks: Sequence[Node]) -> Sequence[Node]:
    if len(blocks) == 1 and type(blocks[0]) is Paragraph:
        return blocks[0].children
    nodes: list[Node] = []
    _flatten(blocks, 0, nodes)
    return nodes


def _flatten(blocks: Sequence[Node], depth: int, out: list[Node], marker: str = "") -> None:
    """Adds a line for each paragraph. `marker` opens the first, when the blocks are those of a list item."""
    blocks = [block for block in blocks if not tree.is_blank(block)]
    if marker and not (blocks and type(blocks[0]) is Paragraph):
        blocks.insert(0, tree.paragraph())
    for block in blocks:
        if not isinstance(block, ItemList):
            out += [Text("\n" + _INDENT * (depth - bool(marker)) + marker), *block.children]
            marker = ""
            continue
        start = block.start
        for index, item in enumerate(block.children):
            bullet = (
                f"{_BULLETS[depth % len(_BULLETS)]} "
                if start is None
                else f"{_numeral(start + index, block.numbering)}. "
            )
            _flatten(item.children, depth + 1, out, box(item) or bullet)


def _numeral(number: int, numbering: Numbering) -> str:
    if numbering == "1" or not 0 < number < 400:
        return str(number)
    numeral = ""
    if numbering in "iI":
        for letters, value in _ROMAN.items():
            count, number = divmod(number, value)
            numeral += letters * count
    while number:
        number, letter = divmod(number - 1, 26)
        numeral = chr(ord("a") + letter) + numeral
    return numeral.upper() if numbering.isupper() else numeral


_WRITERS: Mapping[type[Node], Callable[[Any, Dialect], str]] = {
    Paragraph: _paragraph,
    tree.Heading: _heading,
    tree.CodeBlock: _code,
    tree.Formula: _formula,
    tree.Rule: lambda *_: "---",
    tree.Quote: _quote,
    Callout: _callout,
    tree.Expand: _expand,
    tree.Tab: _tab,
    ItemList: _list,
    Table: _table,
}
