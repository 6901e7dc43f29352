"""Parameters that several macros share."""

import base64
import re
import zlib
from collections.abc import Callable
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from crawler.markdown.resolver import FileRef, PageRef, Resolver
from crawler.markdown.tree import Macro

SECRET = re.compile(
    r"secret|token|passw|pwd|credential|auth(?!or)|hook|signature|^sig$|^http|request|^os_username$"
    r"|(?<!space)(?<!issue)(?<!project)key"
)
"""Finds the name of a parameter, of a macro or of a URL, whose value must not be shown."""

_KEY_AND_TITLE = re.compile(r"(~[^:\s]+|[A-Za-z0-9]+):(\S.*)?")
_PATTERN_PART = re.compile(r"\.\*|\\\W|.", re.DOTALL)
_MAX_INFLATED_BYTES = 2_000_000
_WILDCARDS = {".*": "*", ".": "?"}


def page_parameter(macro: Macro, resolver: Resolver, *names: str) -> PageRef:
    """The page that a parameter names, or else the one being read. ADF spells it `Title` or `KEY:Title`."""
    for name in names:
        if isinstance(ref := macro.refs.get(name), PageRef):
            return ref
    title = macro.get(*names)
    if not title:
        return PageRef()
    whole = PageRef(title=title, space_key=macro.get("spacekey", "space") or None)
    parts = _KEY_AND_TITLE.fullmatch(title)
    if parts is None or ((link := resolver.page(whole)) and link.local):
        return whole
    return PageRef(title=parts[2], space_key=parts[1])


def file_parameter(macro: Macro, resolver: Resolver, *names: str) -> FileRef | None:
    ref = next((ref for name in names if isinstance(ref := macro.refs.get(name), FileRef)), None)
    if ref and ref.page != PageRef():
        return ref
    name = ref.name if ref else macro.get(*names)
    owner = macro.get("pageid")
    return (
        FileRef(name, page=PageRef(id=owner) if owner else page_parameter(macro, resolver, "page"))
        if name
        else None
    )


def without_secrets(url: str) -> str:
    """A macro can hold a password in an address that its reader never saw. Empty if it is no address."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    pairs = [pair for pair in parts.query.split("&") if not SECRET.search(pair.partition("=")[0].lower())]
    cleaned = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="&".join(pairs))
    return url if cleaned == parts else cleaned.geturl()


def inflated(data: str, *, raw: bool) -> str:
    """Text that was deflated, `raw` or under zlib's header, and put in base64. Empty for anything else."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS if raw else zlib.MAX_WBITS)
    try:
        text = inflater.decompress(base64.b64decode(data + "=="), _MAX_INFLATED_BYTES).decode()
    except (ValueError, zlib.error):
        return ""
    return text if inflater.eof else ""


def name_filter(patterns: str, separators: str) -> Callable[[str], bool] | None:
    """A test for regular expressions made of text, `.` and `.*`; None if there are none, or any uses more.

    A page's own expression is never run, because it could take for ever.
    """
    globs = []
    for pattern in filter(None, map(str.strip, re.split(f"[{separators}]", patterns))):
        parts = _PATTERN_PART.findall(pattern.removeprefix("^").removesuffix("$"))
        if len(parts) > 200 or any(part in "\\[](){}+*?" for part in parts if len(part) == 1):
            return None
        globs.append(
            "".join(_WILDCARDS.get(part) or re.sub(r"[*?\[]", r"[\g<0>]", part[-1]) for part in parts)
        )
    return (lambda name: any(fnmatchcase(name, glob) for glob in globs)) if 0 < len(globs) <= 50 else None
