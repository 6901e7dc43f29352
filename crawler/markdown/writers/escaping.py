"""Keeps text from being read as markup, with as few escapes as will do."""

import re
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import quote

from crawler.markdown import tree
from crawler.markdown.dialect import Dialect

_SUSPECTS = bytes(byte in b"\\`*_~<&[]$#=%^|{\r\v\f" for byte in range(256))
"""1 for each character that could be markup. A table of bytes is faster than a search."""
_BARE_URL = re.compile(r"((?:(?:https?|ftp)://|www\.)[^ \t\n]*)", re.IGNORECASE)
_AUTOLINK = re.compile(r"(?:https?|ftp)://(?:(?!&#|&\w+;)[^\s<>\\|`\x00-\x1f\x7f])+", re.IGNORECASE)
_MORE_WORDS = re.compile(r" +\S")
_CLOSING_DOLLAR = re.compile(r"\S\$(?![0-9A-Za-z])")
_URL_SYNTAX = re.compile(r"""[\s\x00-\x1f\x7f<>\\`|"]""")
_ENTITY_START = re.compile(r"&(?=#|\w+;)")
_BACKTICKS = re.compile("`+")
_NO_TAG = re.compile(r"[^A-Za-z/!?]")
_PAIRS_WITH = {"*": tree.BOLD | tree.ITALIC, "~": tree.STRIKE, "`": tree.CODE, "_": 0}
_ENTITIES = {"<": "&lt;", "&": "&amp;"}


def plain_line(nodes: Sequence[tree.Node], dialect: Dialect) -> str | None:
    """A short cut for most paragraphs and cells: one line of text, or one link, with nothing to escape."""
    if len(nodes) != 1 or type(only := nodes[0]) is not tree.Text or only.style:
        return None
    text, link = only.text, only.link
    if dialect.markup_in_prose or "\n" in text or "://" in text or "www." in text:
        return None
    if 1 in text.encode("ascii", "ignore").translate(_SUSPECTS):
        return None
    text = text.strip()
    return f"[{text}]({destination(link.url, link.tooltip)})" if text and type(link) is tree.Href else text


class Escaper:
    """Escapes the runs of text in one paragraph, heading or cell."""

    def __init__(self, dialect: Dialect, whole: str, styles: int) -> None:
        """`whole` is all its text, and `styles` all the styles in it."""
        self._dialect = dialect
        self._whole = whole
        self._styles = styles
        self._suspect = dialect.markup_in_prose or 1 in whole.encode("ascii", "ignore").translate(_SUSPECTS)
        self._has_urls = dialect.gfm and ("://" in whole or "www." in whole.lower())
        self.changes_nothing = not (self._suspect or self._has_urls)

    def text(self, run: str, *, last: bool = False) -> str:
        if not self._has_urls:
            return self._escape(run) if self._suspect else run
        parts = _BARE_URL.split(run)
        for index, part in enumerate(parts):
            if index % 2 == 0:
                parts[index] = self._escape(part)
            else:
                after = parts[index + 1] + "x" * (index + 2 < len(parts))
                parts[index] = self._bare_url(
                    part, bool(_MORE_WORDS.match(after)) or (last and not after.strip())
                )
        return "".join(parts)

    def label(self, run: str) -> str:
        """The text of a link or an image."""
        if not self._suspect:
            return run
        pieces = re.split(r"([\[\]])", run)
        label = "".join(f"\\{part}" if index % 2 else self._escape(part) for index, part in enumerate(pieces))
        # Python-Markdown reads "[a\]:" as a link definition, in spite of the backslash.
        return label if self._dialect.gfm else label.replace("]:", "]&#58;")

    def autolink(self, url: str) -> str:
        return f"[{self.label(url)}]({destination(url)})" if self._dialect.jsx else f"<{url}>"

    def _escape(self, run: str) -> str:
        return self._dialect.markup.sub(self._replacement, run)

    def _bare_url(self, url: str, ends_cleanly: bool) -> str:
        """GFM takes a URL as it stands up to the next space, with any escape or markup that touches it."""
        escaped = self._escape(url)
        if ends_cleanly and escaped == url:
            return url
        if (url[-1].isalnum() or url[-1] in "/=") and _AUTOLINK.fullmatch(url):
            return self.autolink(url)
        return re.sub(r"(?i):(?=//)|(?<=www)\.", r"\\\g<0>", escaped)

    def _replacement(self, match: re.Match[str]) -> str:
        start, end = match.span()
        if self._is_harmless(match.string[start - 1 : start], match[0], match.string[end : end + 1]):
            return match[0]
        return literal(match[0][0], self._dialect) * (end - start)

    def _is_harmless(self, preceding: str, found: str, following: str) -> bool:
        """Whether a delimiter has nothing to pair up with."""
        if found in "<$" and self._dialect.jsx:
            return False
        if found == "<":  # neither a tag nor an e-mail address
            return bool(_NO_TAG.match(following)) and not self._counts["@"]
        if found == "$":
            return not self._styles & tree.CODE and not self._has_closing_dollar
        if found == "~" and self._styles and not (following.isalnum() and preceding.isalnum()):
            return False  # GFM looks past a tilde to see what touches a star
        return found in _PAIRS_WITH and self._counts[found] == 1 and not self._styles & _PAIRS_WITH[found]

    @cached_property
    def _counts(self) -> dict[str, int]:
        return {character: self._whole.count(character) for character in (*_PAIRS_WITH, "@")}

    @cached_property
    def _has_closing_dollar(self) -> bool:
        return _CLOSING_DOLLAR.search(self._whole, self._whole.find("$")) is not None


def literal(character: str, dialect: Dialect) -> str:
    if character in dialect.escapable:
        return f"\\{character}"
    return _ENTITIES.get(character) or f"&#{ord(character)};"


def escape_line_start(line: str, dialect: Dialect) -> str:
    if match := dialect.line_start.match(line):
        end = match.end()
        return line[: end - 1] + literal(line[end - 1], dialect) + line[end:]
    return line


def is_autolink(url: str) -> bool:
    """Whether `<url>` shows the URL, and leads to it, unchanged."""
    return _AUTOLINK.fullmatch(url) is not None


def encoded(url: str) -> str:
    """A URL that can stand between parentheses or in an attribute's quotes."""
    url = _URL_SYNTAX.sub(lambda match: quote(match[0]), url)
    return _ENTITY_START.sub("&amp;", url) if "&" in url else url


def destination(url: str, tooltip: str = "") -> str:
    """What goes between the parentheses of a link."""
    url = encoded(url)
    # Simple pairs of parentheses can stay, unless Python-Markdown would take an apostrophe for a title's.
    if ("(" in url or ")" in url) and re.search(r"[()']", re.sub(r"\([^()']*\)", "", url)):
        url = url.replace("(", "%28").replace(")", "%29")
    if not tooltip.strip():
        return url
    title = re.sub(r"""["'&<>\\`|()*_\[\]]""", lambda match: f"&#{ord(match[0])};", " ".join(tooltip.split()))
    return f'{url} "{title}"'


def backticks(source: str, at_least: int) -> str:
    """A run of backticks longer than any in the source."""
    longest = max(map(len, _BACKTICKS.findall(source))) if "`" in source else 0
    return "`" * max(at_least, longest + 1)


def code_span(source: str) -> str:
    fence = backticks(source, 1)
    padded = "`" in (source[0], source[-1]) or (source[0] == source[-1] == " " and source.strip(" "))
    return f"{fence} {source} {fence}" if padded else f"{fence}{source}{fence}"


def dollar_math(source: str) -> str | None:
    """TeX that can stand between dollars, where a reader without math sees it as Markdown."""
    lines = [line.strip() for line in re.sub("< ?", r"\\lt ", source).splitlines() if line.strip()]
    tex = "\n".join(lines)
    return None if not tex or re.search(r"[`$]|~~~|\][(:]|\\\Z", tex) else tex
