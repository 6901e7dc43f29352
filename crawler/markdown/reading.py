"""A body in, a document out."""

import re

from crawler.errors import ConversionError
from crawler.markdown.adf import read_adf
from crawler.markdown.storage import read_storage
from crawler.markdown.tree import Document
from crawler.model import Body

MAX_BYTES = 50 * 1024 * 1024
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse(body: Body) -> Document:
    """Raises ConversionError for ADF that is not JSON, and for a body that is too deep or too large."""
    if body.format not in ("adf", "storage"):
        raise ConversionError(f"unknown body format {body.format!r}; use 'adf' or 'storage'")
    if not isinstance(body.text, str):
        raise ConversionError(f"the body is of type {type(body.text).__name__}; pass it as a string")
    if len(body.text) > MAX_BYTES or len(body.text.encode(errors="surrogatepass")) > MAX_BYTES:
        raise ConversionError("the body is larger than 50 MB; split the page in Confluence")
    source = well_formed(body.text).removeprefix("\ufeff")
    if not source or source.isspace():
        return Document(())
    return Document(read_adf(source) if body.format == "adf" else read_storage(source))


def well_formed(text: str) -> str:
    """Text that can be saved as UTF-8, and that Git does not take for binary."""
    text = text.replace("\0", "\ufffd")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
