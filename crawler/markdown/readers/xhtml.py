"""A forgiving reader of storage format's markup.

An XML parser refuses `&nbsp;`, undeclared prefixes and the ill-formed bodies of old sites, and changes the
line ends in CDATA; an HTML parser does not know CDATA. This one accepts anything, and expands no declared
entity.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping
from html import escape, unescape
from html.entities import html5
from types import MappingProxyType

from msgspec import Struct

from crawler.markdown.tree import MAX_DEPTH, too_deep

_MARKUP = re.compile(
    r"""<(?:
        (?:(li|td|th)><)? p> ([^<]++) </p> (?(1)</\1>)
      | (/?[A-Za-z][\w:.-]*+) ( /? | \s(?:[^<>"']++|"[^"]*+"|'[^']*+')*+ | \s[^<>]*+ ) >
      | !\[CDATA\[ ((?:[^\]]++|\](?!\]>))*+) (?:\]\]>|\Z)
      | !--(?:(?!<!--).)*?--> | \?[^<>]*+> | ![A-Z][^<>]*+ (?:>(?:\s*+\]>)?)?
    )""",
    re.VERBOSE | re.DOTALL,
)
"""The first choice is a short cut for the commonest markup: a paragraph of text, also in an item or cell."""
_ATTRIBUTE = re.compile(r"""(?<!\S)([\w:.-]++)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"']+)))?""")
_ENTITY = re.compile(r"&(?:#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|(\w{1,32}));")
_TWO_HALVES = re.compile(
    r"&#(?:5[56][0-9]{3}|xd[89ab][0-9a-f]{2});&#(?:5[67][0-9]{3}|xd[c-f][0-9a-f]{2});", re.I
)
_NO_ATTRS: Mapping[str, str] = MappingProxyType({})
_VOID = frozenset({"br", "hr", "img", "col", "wbr", "input", "meta", "link"})
_CLOSED_BY = {
    "p": {"p", "li", "td", "th", "tr"},
    "li": {"li"},
    "td": {"td", "th", "tr"},
    "th": {"td", "th", "tr"},
    "tr": {"tr"},
    "ac:parameter": {"ac:parameter", "ac:rich-text-body", "ac:plain-text-body"},
}
"""The start tags that close an element whose end tag was left out."""


class Element(Struct, gc=False):
    tag: str
    attrs: Mapping[str, str]
    children: list[Element | str]

    def get(self, name: str) -> str:
        return self.attrs.get(name, "")

    def elements(self) -> Iterator[Element]:
        return (child for child in self.children if isinstance(child, Element))

    def find(self, *tags: str) -> Element | None:
        for child in self.children:
            if isinstance(child, Element) and child.tag in tags:
                return child
        return None

    def descendants(self) -> Iterator[Element | str]:
        stack = self.children[::-1]
        while stack:
            yield (child := stack.pop())
            if isinstance(child, Element):
                stack += child.children[::-1]

    def keep_line_ends(self) -> None:
        """Turns the line feeds of its own text into `<br>`, so that they outlast the folding of spaces."""
        children: list[Element | str] = []
        for child in self.children:
            first, *others = child.split("\n") if isinstance(child, str) else [child]
            children.append(first)
            for line in others:
                children += [Element("br", _NO_ATTRS, []), line]
        self.children = children

    def markup(self) -> str:
        """As well-formed storage format."""
        if self.tag == "#cdata":
            return f"<![CDATA[{self.text()}]]>"
        attrs = "".join(f' {name}="{escape(value)}"' for name, value in self.attrs.items())
        inside = "".join(
            [escape(c, quote=False) if isinstance(c, str) else c.markup() for c in self.children]
        )
        return f"<{self.tag}{attrs}>{inside}</{self.tag}>" if inside else f"<{self.tag}{attrs} />"

    def text(self) -> str:
        """All the text inside, exactly."""
        if len(self.children) == 1 and isinstance(self.children[0], str):
            return self.children[0]
        return "".join(c if isinstance(c, str) else "\n" * (c.tag == "br") for c in self.descendants())


def parse_xhtml(source: str, known_tags: Container[str]) -> Element:
    parts = _MARKUP.split(source)
    names = set(parts[3::6])
    simple = {name for name in names if name in known_tags and name not in _VOID}
    top = root = Element("", _NO_ATTRS, [decoded(parts[0])])
    stack = [root]
    for holder, words, name, rest, cdata, tail in zip(*(parts[n::6] for n in range(1, 7)), strict=True):
        if words:
            element = Element("p", _NO_ATTRS, [decoded(words) if "&" in words else words])
            if holder:
                element = Element(holder, _NO_ATTRS, [element])
            while element.tag in _CLOSED_BY.get(top.tag, ()):
                stack.pop()
                top = stack[-1]
            if len(stack) + bool(holder) > MAX_DEPTH + 1:
                raise too_deep()
            top.children.append(element)
        elif (
            name in simple
            and not rest
            and name not in _CLOSED_BY.get(top.tag, ())
            and len(stack) <= MAX_DEPTH
        ):
            element = Element(name, _NO_ATTRS, [])  # a short cut for most other start tags
            top.children.append(element)
            stack.append(top := element)
        elif name is None:
            if cdata is not None:
                top.children.append(Element("#cdata", _NO_ATTRS, [cdata]))
        elif name[0] == "/":
            if name[1:] == top.tag:
                stack.pop()
            else:
                _close(stack, name[1:].lower())
            top = stack[-1]
        else:
            tag = name.lower()
            empty = tag in _VOID or (rest and rest[-1] == "/")
            if tag in known_tags or empty or ":" in tag or f"/{name}" in names:
                while tag in _CLOSED_BY.get(top.tag, ()):
                    stack.pop()
                    top = stack[-1]
                element = Element(tag, _attributes(rest) if rest else _NO_ATTRS, [])
                top.children.append(element)
                if not empty:
                    stack.append(top := element)
                    if len(stack) > MAX_DEPTH + 2:  # the root and the paragraph
                        raise too_deep()
            else:
                tail = f"<{name}{rest}>{tail}"  # never a tag, but text such as List<String>
        if tail:
            top.children.append(decoded(tail) if "&" in tail else tail)
    return root


def _close(stack: list[Element], tag: str) -> None:
    for index in range(len(stack) - 1, 0, -1):
        if stack[index].tag == tag:
            del stack[index:]
            return


def _attributes(source: str) -> dict[str, str]:
    attrs = {name.lower(): a or b or c for name, a, b, c in _ATTRIBUTE.findall(source)}
    return {name: decoded(value) for name, value in attrs.items()} if "&" in source else attrs


def decoded(source: str) -> str:
    """With its entities replaced. Java writes an emoji as two, one for each half of its UTF-16."""
    if "&" not in source:
        return source
    if "&#" in source:
        source = _TWO_HALVES.sub(_as_one_entity, source)
    return _ENTITY.sub(
        lambda match: html5.get(f"{match[1]};", match[0]) if match[1] else unescape(match[0]), source
    )


def _as_one_entity(match: re.Match[str]) -> str:
    high, low = (
        int(half[1:], 16) if half[0] == "x" else int(half) for half in match[0].lower()[2:-1].split(";&#")
    )
    if 0xD800 <= high < 0xDC00 <= low < 0xE000:
        return f"&#{0x10000 + (high - 0xD800) * 0x400 + low - 0xDC00};"
    return match[0]
