"""Characters that do not belong in a text file."""

import re
from collections.abc import Sequence
from copy import copy

from crawler.markdown.tree import (
    CODE,
    Callout,
    Container,
    Expand,
    Formula,
    Href,
    Image,
    Inline,
    Node,
    Tab,
    Text,
)

_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_HARMLESS_BYTES = bytes(b for b in range(256) if b != 0xC2 and (b > 0x7F or not _CONTROL.match(chr(b))))
_LINE_END = re.compile("\r\n?|[\v\f]")


def well_formed(text: str) -> str:
    """Text that can be saved as UTF-8, and that Git does not take for binary."""
    text = text.replace("\0", "\ufffd")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def has_controls(text: str) -> bool:
    """Sifting bytes is several times faster than a search, which only C1's lead byte then calls for."""
    sifted = text.encode(errors="surrogatepass").translate(None, _HARMLESS_BYTES)
    return bool(sifted) and _CONTROL.search(text) is not None


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey. Those that part words still do."""
    return _CONTROL.sub(lambda match: " " * match[0].isspace(), _LINE_END.sub("\n", text))


def printable_nodes(nodes: Sequence[Node]) -> list[Node]:
    """A copy in which only code has control characters."""
    copies = [copy(node) for node in nodes]
    for node in copies:
        if isinstance(node, Container):
            _clean_children(node)
        if isinstance(node, Callout | Expand | Tab):
            node.title = printable(node.title)
        if isinstance(node, Inline | Formula) and not (isinstance(node, Text) and node.style & CODE):
            node.text = printable(node.text)
        if isinstance(node, Inline) and isinstance(link := node.link, Href):
            node.link = Href(printable(link.url), printable(link.tooltip), link.local)
        if isinstance(node, Image):
            node.src = printable(node.src)
    return copies


def _clean_children(container: Container) -> None:
    container.children = printable_nodes(container.children)
