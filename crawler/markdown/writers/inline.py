"""Writes the inside of a paragraph, a heading or a cell."""

import re
import string
import unicodedata
from collections.abc import Sequence
from html import escape
from itertools import groupby, pairwise
from operator import attrgetter
from typing import cast

from msgspec.structs import replace

from crawler.markdown import tree
from crawler.markdown.dialect import Dialect
from crawler.markdown.tree import Anchor, Href, Image, Inline, Math, Node, Text
from crawler.markdown.writers.escaping import (
    Escaper,
    code_span,
    destination,
    dollar_math,
    encoded,
    escape_line_start,
    is_autolink,
    plain_line,
)

TAGS = {
    tree.BOLD: "strong",
    tree.ITALIC: "em",
    tree.STRIKE: "del",
    tree.UNDERLINE: "ins",
    tree.SUBSCRIPT: "sub",
    tree.SUPERSCRIPT: "sup",
}
_DELIMITERS = {tree.BOLD: "**", tree.ITALIC: "*", tree.STRIKE: "~~"}
_STARS = tree.BOLD | tree.ITALIC
_LINE_END = re.compile(r"\r\n?|[\v\f]")
_HTML_START = re.compile(r"<[A-Za-z/!?]|&#")
_DEFINITION = re.compile(r"\[(?:\\.|[^\\\[\]])*+\]:", re.DOTALL)
_BOX_OR_ALERT = re.compile(r"\[(?:[ xX]\](?!\()|!\w+\](?!\())")
_LOOK = attrgetter("__class__", "style", "link")
_LINK = attrgetter("link")

Atom = tuple[int, str]
"""Finished Markdown, and the styles that have yet to go around it."""


def write_paragraph(nodes: Sequence[Node], dialect: Dialect) -> str:
    if (text := plain_line(nodes, dialect)) and text[0].isalpha():
        return text
    text = _Line(_inline(nodes), dialect, in_cell=False).text if text is None else text
    if "\n" in text:
        lines = [escape_line_start(line.strip(" \t"), dialect) for line in text.split("\n")]
        # An empty line would end the paragraph.
        text = lines[0] + "".join(
            dialect.line_break + line if line else dialect.break_tag for line in lines[1:]
        )
    else:
        text = escape_line_start(text, dialect)
    if text.startswith("[") and (_DEFINITION.match(text) or _BOX_OR_ALERT.match(text)):
        linked = next((node.link for node in _inline(nodes) if not tree.is_blank(node)), None)
        return ("<span></span>" if linked else "\\") + text
    if text.startswith("<img ") and text.partition("\n")[0].endswith(">  "):
        return f"<span></span>{text}"  # alone on its line, a tag would make HTML of the lines after it
    if dialect.jsx and text[:1] == "<" and text[-1] == ">" and tree.plain_text(nodes).strip():
        return f"<p>{text}</p>"  # MDX makes no paragraph of tags alone
    return text


def write_line(nodes: Sequence[Node], dialect: Dialect, *, in_cell: bool = False) -> str:
    if (text := plain_line(nodes, dialect)) is not None:
        return text
    text = _Line(_inline(nodes), dialect, in_cell=in_cell).text
    return dialect.break_tag.join(line.strip(" \t") for line in text.split("\n")) if "\n" in text else text


def anchor_tag(name: str) -> str:
    return f'<a id="{escape(name)}"></a>' if name else ""


def image_tag(image: Image) -> str:
    size = f' {image.size.side}="{image.size.pixels}"' if image.size else ""
    alt = escape(" ".join(image.text.split())).replace("|", "&#124;")
    return f'<img src="{encoded(image.src)}" alt="{alt}"{size}>'


def _inline(nodes: Sequence[Node]) -> Sequence[Text | Image | Anchor | Math]:
    """Expansion leaves nothing else in a paragraph or a heading."""
    return cast("Sequence[Text | Image | Anchor | Math]", nodes)


class _Line:
    """The Markdown of some inline nodes, with a line feed for each break."""

    def __init__(self, nodes: Sequence[Inline], dialect: Dialect, *, in_cell: bool) -> None:
        self._dialect = dialect
        self._in_cell = in_cell
        runs = _merged(nodes) if len(nodes) > 1 else nodes
        whole = "".join([run.text for run in runs])
        if "\r" in whole or "\v" in whole or "\f" in whole:
            runs = [replace(run, text=_LINE_END.sub("\n", run.text)) for run in runs]
        styles = tree.CODE if in_cell and not dialect.gfm else 0  # its backticks pair up across a row
        for run in runs:
            styles |= run.style | tree.CODE if type(run) is Math else run.style
        self._escaper = Escaper(dialect, whole, styles)
        if len(runs) == 1 and not styles and type(runs[0]) is Text and not runs[0].link:
            self.text = self._pipes(self._escaper.text(runs[0].text.strip(), last=True))
        else:
            self.text = self._styled(self._atoms(runs), 0).strip()

    def _atoms(self, runs: Sequence[Inline]) -> list[Atom]:
        atoms: list[Atom] = []
        for link, group in groupby(runs, _LINK):
            if isinstance(link, Href):
                atoms.append(self._link(list(group), link))
            else:
                for run in group:
                    atoms.append((run.style, self._leaf(run, last=run is runs[-1])))
        return atoms

    def _link(self, runs: list[Inline], link: Href) -> Atom:
        first = runs[0]
        shared = first.style & ~tree.UNDERLINE
        if len(runs) == 1:
            inner = self._leaf(first, in_link=True)
        else:
            for run in runs:
                shared &= run.style
            atoms = [(run.style & ~shared & ~tree.UNDERLINE, self._leaf(run, in_link=True)) for run in runs]
            inner = self._styled(atoms, 0)
        before, label, after = _trimmed(inner)
        bare = len(runs) == 1 and type(first) is Text and not first.style & tree.CODE and not link.tooltip
        if bare and first.text.strip() == link.url and is_autolink(link.url):
            return shared, f"{before}{self._escaper.autolink(link.url)}{after}"
        if not label:
            return 0, before
        return shared, f"{before}[{label}]({destination(link.url, link.tooltip)}){after}"

    def _leaf(self, run: Inline, *, last: bool = False, in_link: bool = False) -> str:
        if type(run) is Text and self._escaper.changes_nothing and not run.style & tree.CODE:
            return run.text
        if type(run) is Anchor:
            return anchor_tag(run.text)
        if type(run) is Image:
            return self._image(run)
        if type(run) is Math:
            return self._math(" ".join(run.text.split()))
        if run.style & tree.CODE:
            return "\n".join(self._code(line) if line else "" for line in run.text.split("\n"))
        if in_link:
            return self._pipes(self._escaper.label(run.text))
        return self._pipes(self._escaper.text(run.text, last=last and not run.style))

    def _image(self, image: Image) -> str:
        alt, size = self._escaper.label(" ".join(image.text.split())), image.size
        syntax = self._dialect.image_size if size else None
        if size and syntax == "alt" and size.side == "width":
            alt = f"{alt}|{size.pixels}"
        elif syntax in ("tag", "alt"):
            return image_tag(image)
        fragment = f"#{size.side}={size.pixels}" if size and syntax == "fragment" else ""
        if size and syntax == "suffix":
            fragment = f" ={size.pixels}x" if size.side == "width" else f" =x{size.pixels}"
        attributes = f'{{ {size.side}="{size.pixels}" }}' if size and syntax == "attributes" else ""
        return f"![{self._pipes(alt)}]({destination(image.src)}{fragment}){attributes}"

    def _code(self, source: str) -> str:
        if self._dialect.gfm:
            # MDX splits a row at a pipe that follows two backslashes.
            needs_tag = self._dialect.jsx and self._in_cell and "\\|" in source
        else:
            # Python-Markdown looks for HTML first, then for code spans, and only then splits a row.
            needs_tag = bool(_HTML_START.search(source))
        if needs_tag:
            return f"<code>{self._pipes(self._escaper.label(source))}</code>"
        return self._pipes(code_span(source)) if self._dialect.gfm else code_span(source)

    def _math(self, source: str) -> str:
        syntax = self._dialect.math
        if syntax == "dollars" and (tex := dollar_math(source)):
            if self._dialect.jsx and self._in_cell:  # it would keep the backslash that escapes a pipe
                tex = tex.replace("\\|", "\\Vert ").replace("|", "\\vert ")
            return self._pipes(f"${tex}$")
        code = self._code(source)
        if syntax == "class":
            return (
                f"{code}{{ .math }}" if code[:1] == "`" else code.replace("<code>", '<code class="math">', 1)
            )
        return f"${code}$" if syntax == "backticks" else code

    def _pipes(self, text: str) -> str:
        return text.replace("|", "\\|") if self._in_cell else text

    def _styled(self, atoms: Sequence[Atom], active: int) -> str:
        """Puts each style around the longest stretch that has it."""
        if len(atoms) == 1 and not atoms[0][0] & ~(active | tree.CODE):
            return atoms[0][1]
        pieces: list[Atom] = []
        start = 0
        while start < len(atoms):
            styles, text = atoms[start]
            styles &= ~(active | tree.CODE)
            if not styles:
                pieces.append((0, text))
                start += 1
                continue
            end = start + 1
            while end < len(atoms) and atoms[end][0] & styles:
                styles &= atoms[end][0]
                end += 1
            style = styles & -styles
            is_alone = end == start + 1 and styles == style
            before, inner, after = _trimmed(
                text if is_alone else self._styled(atoms[start:end], active | style)
            )
            pieces += [(0, before), (style, inner), (0, after)] if before or after else [(style, inner)]
            start = end
        return self._joined([piece for piece in pieces if piece[1]], active)

    def _joined(self, pieces: list[Atom], active: int) -> str:
        out: list[str] = []
        for index, (style, text) in enumerate(pieces):
            if style and self._can_delimit(pieces, index, active):
                text = f"{_DELIMITERS[style]}{text}{_DELIMITERS[style]}"
            elif style:
                text = f"<{TAGS[style]}>{text}</{TAGS[style]}>"
            elif out and text[0] == " " == out[-1][-1]:
                out[-1] = out[-1][:-1]  # a space on each side of a style's edge shows as one
            elif out and text[0] == "[" and out[-1][-1] == "!":
                out[-1] = out[-1][:-1] + "\\!"
            elif out and text[0] == "`" == out[-1][-1] and not out[-1].endswith("\\`"):
                out.append("<span></span>")  # two code spans would run together
            out.append(text)
        return "".join(out)

    def _can_delimit(self, pieces: list[Atom], index: int, active: int) -> bool:
        """Whether delimiters would be read as such here (https://spec.commonmark.org/0.31.2/#delimiter-run)."""
        style, text = pieces[index]
        if style not in _DELIMITERS or (style == tree.STRIKE and not self._dialect.gfm):
            return False
        if index and pieces[index - 1][0]:
            return False
        before = pieces[index - 1][1][-1] if index else " "
        after = pieces[index + 1][1][0] if index + 1 < len(pieces) and not pieces[index + 1][0] else " "
        if style & _STARS and active & _STARS and before != " ":
            return False  # it could close the style around it
        return (text[0].isalnum() or _is_boundary(before)) and (text[-1].isalnum() or _is_boundary(after))


def _merged(nodes: Sequence[Inline]) -> list[Inline]:
    """Joins neighbouring text that looks the same, so that escaping sees it whole."""
    runs: list[Inline] = []
    shown = [node for node in nodes if node.text or type(node) is Image]
    for before, after in pairwise(shown):
        if before.style == after.style and before.link == after.link:
            break
    else:
        return shown
    for (kind, style, link), group in groupby(shown, _LOOK):
        same = list(group)
        if kind is Text and len(same) > 1:
            same = [Text("".join([node.text for node in same]), style, link)]
        runs += same
    return runs


def _trimmed(text: str) -> tuple[str, str, str]:
    inner = text.strip()
    if len(inner) == len(text):
        return "", inner, ""
    start = len(text) - len(text.lstrip())
    return text[:start], inner, text[start + len(inner) :]


def _is_boundary(character: str) -> bool:
    if character.isascii():
        return character in " \t\n" or character in string.punctuation
    return unicodedata.category(character) in ("Zs", "Po", "Ps", "Pe", "Pi", "Pf", "Pd")
