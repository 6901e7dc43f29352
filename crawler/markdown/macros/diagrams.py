"""Diagram macros."""

import base64
import zlib
from collections.abc import Sequence
from urllib.parse import unquote

from msgspec.structs import replace

from crawler.markdown import tree
from crawler.markdown.expansion import Expansion, MacroFunction
from crawler.markdown.macros.parameters import file_parameter
from crawler.markdown.tree import Macro, Node, Target

_MAX_SOURCE_BYTES = 2_000_000


def drawing(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """draw.io and Gliffy attach the diagram under its name, and a preview under that name plus `.png`."""
    file = file_parameter(macro, expansion.resolver, "diagramname", "name")
    if file is None:
        return expansion.unconverted(macro)
    title = macro.get("diagramdisplayname", "displayname") or file.name or ""
    preview = tree.media(Target(replace(file, name=f"{file.name}.png")), title, shown=True)
    link = tree.text(f"{title} (diagram source)", link=Target(file))
    return [tree.paragraph(preview), tree.paragraph(link), *macro.body]


def source(language: str) -> MacroFunction:
    def convert(macro: Macro, expansion: Expansion) -> Sequence[Node]:
        if text := macro.text if macro.text.strip() else macro.get("source"):
            return [tree.code(text, language), *macro.body]
        if expansion.afford(0) and (text := _decoded(macro)) and expansion.afford(len(text)):
            return [tree.code(text, language), *macro.body]
        if file := file_parameter(macro, expansion.resolver, "filename"):
            return [tree.paragraph(tree.text(f"{file.name} (diagram)", link=Target(file))), *macro.body]
        return expansion.unconverted(macro)

    return convert


def _decoded(macro: Macro) -> str:
    """The Cloud apps keep the source percent-encoded, then deflated, then in base64."""
    data = macro.get("data")
    if not macro.flag("compressed") and not data.replace("+", "").replace("/", "").rstrip("=").isalnum():
        return unquote(data)
    try:
        packed = base64.b64decode(data + "==")
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        inflated = inflater.decompress(packed, _MAX_SOURCE_BYTES)
        return unquote(inflated.decode()) if inflater.eof else ""
    except (ValueError, zlib.error):
        return ""
