"""A body in, a document out."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from crawler.errors import ConversionError
from crawler.markdown.characters import well_formed
from crawler.markdown.tree import MERMAID_VIEWER, Document, Macro, Node, Text
from crawler.model import Body

MAX_BYTES = 50 * 1024 * 1024
_OTHER_FILES = re.compile(
    r"(?P<word>(?:[\w-]+: .*\n)*?(?i:MIME-Version: *1\.0\s*\n(?:.+\n)*?Content-Type: *multipart/related))"
    r"|(?P<pdf>%PDF-[0-9])|(?P<zip>PK\x03\x04)"
)
_NAMES: dict[str | None, str] = {"word": "a Word export", "pdf": "a PDF file", "zip": "a zip file"}
_ADVICE = "save the page with View Storage Format, or export its space as HTML or XML"


def parse(body: Body) -> Document:
    """Raises ConversionError for ADF that is not JSON, and for a body that is too deep or too large."""
    if body.format not in ("adf", "storage", "html"):
        raise ConversionError(f"unknown body format {body.format!r}; use 'adf', 'storage' or 'html'")
    if not isinstance(body.text, str):
        raise ConversionError(f"the body is of type {type(body.text).__name__}; pass it as a string")
    if len(body.text) > MAX_BYTES // 4 and len(body.text.encode(errors="surrogatepass")) > MAX_BYTES:
        raise ConversionError("the body is larger than 50 MB; split the page in Confluence")
    source = well_formed(body.text).removeprefix("\ufeff")
    if not source or source.isspace():
        return Document(())
    if other := _OTHER_FILES.match(source, 0, 2000):
        raise ConversionError(f"it is {_NAMES[other.lastgroup]}, not a page's body; {_ADVICE}")
    nodes = _reader(body.format)(source)
    macros = _macro_names(nodes)
    if MERMAID_VIEWER in macros:
        from crawler.markdown.readers.structure import attach_mermaid_sources

        attach_mermaid_sources(nodes)
    return Document(nodes, macros)


@cache
def _reader(body_format: str) -> Callable[[str], list[Node]]:
    """Imported on first use: most runs need one, and a run with no change needs none."""
    if body_format == "adf":
        from crawler.markdown.readers.adf import read_adf as read
    elif body_format == "html":
        from crawler.markdown.readers.rendered import read_html as read
    else:
        from crawler.markdown.readers.storage import read_storage as read
    return read


def _macro_names(nodes: Sequence[Node]) -> frozenset[str]:
    everything, names = list(nodes), set()
    for node in everything:  # it grows as it is read, which takes a third of the time of `walk`
        if type(node) is not Text:
            everything += node.children
            if type(node) is Macro:
                names.add(node.name.lower())
    return frozenset(names)
