"""`convert`: one saved body to Markdown. Apart from the other commands, as it needs no HTTP client."""

import io
import json
import sys
from pathlib import Path
from typing import Literal

from crawler.cli.arguments import Invocation
from crawler.cli.output import print_document
from crawler.errors import ConversionError, SettingsError
from crawler.markdown import to_markdown


async def convert(invocation: Invocation) -> int:
    [name] = invocation.operands
    shown_as = "standard input" if name == "-" else name
    try:
        body = _read(name)
    except OSError as error:
        raise SettingsError(
            f"Cannot read {shown_as}: {error.strerror}. Give a file, or - for a pipe."
        ) from None
    except UnicodeError:
        raise ConversionError(
            f"Cannot convert {shown_as}: it is not Unicode text; save it as UTF-8"
        ) from None
    body_format = invocation.body_format or _likely_format(name, body)
    try:
        markdown = to_markdown(body, body_format)
    except ConversionError as error:
        raise ConversionError(f"Cannot convert {shown_as} as --format {body_format}: {error}") from None
    print_document(invocation, {"markdown": markdown}, markdown)
    return 0


def _likely_format(name: str, body: str) -> Literal["adf", "storage", "html"]:
    start = body.lstrip()[:20].lower()
    if start.startswith("{"):
        return "adf"
    is_whole_page = start.startswith(("<!doctype html", "<html")) and "<ac:structured-macro" not in body
    return "html" if is_whole_page or (name.endswith((".html", ".htm")) and "<ac:" not in body) else "storage"


def _read(name: str) -> str:
    if name == "-" and sys.stdin is None:
        raise SettingsError("Standard input is closed. Give a file, or pipe a body in.")
    data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    # As Windows saves it, a file has a byte order mark and CRLF, and may be UTF-16.
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
