"""A body in, a document out."""

from collections.abc import Sequence

from crawler.errors import ConversionError
from crawler.markdown.characters import well_formed
from crawler.markdown.readers.adf import read_adf
from crawler.markdown.tree import Document, Macro, Node
from crawler.model import Body

MAX_BYTES = 50 * 1024 * 1024


def parse(body: Body) -> Document:
    """Raises ConversionError for ADF that is not JSON, and for a body that is too deep or too large."""
    if body.format not in ("adf", "storage", "html"):
        raise ConversionError(f"unknown body format {body.format!r}; use 'adf', 'storage' or 'html'")
    if not isinstance(body.text, str):
        raise ConversionError(f"the body is of type {type(body.text).__name__}; pass it as a string")
    if len(body.text) > MAX_BYTES or len(body.text.encode(errors="surrogatepass")) > MAX_BYTES:
        raise ConversionError("the body is larger than 50 MB; split the page in Confluence")
    source = well_formed(body.text).removeprefix("\ufeff")
    if not source or source.isspace():
        return Document(())
    if body.format == "adf":
        nodes = read_adf(source)
    elif body.format == "html":
        from crawler.markdown.readers.rendered import read_html

        nodes = read_html(source)
    else:
        from crawler.markdown.readers.storage import read_storage  # most exports from Cloud never need it

        nodes = read_storage(source)
    return Document(nodes, _macro_names(nodes))


def _macro_names(nodes: Sequence[Node]) -> frozenset[str]:
    everything = list(nodes)
    for node in everything:  # it grows as it is read, which takes a third of the time of `walk`
        everything += node.children
    return frozenset([node.name.lower() for node in everything if type(node) is Macro])
