"""Renders a whole file: a page, its front matter, or the index."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib import import_module
from itertools import pairwise
from types import ModuleType
from typing import Literal
from urllib.parse import quote

from msgspec import Struct

from crawler.markdown.characters import printable, well_formed
from crawler.markdown.dialect import GITHUB, Dialect
from crawler.markdown.expansion import DEFAULT_OPTIONS, Expansion, MacroFunction, Options
from crawler.markdown.links import Outline
from crawler.markdown.readers import parse
from crawler.markdown.resolver import Branch, OfflineResolver, PageRef, Resolver
from crawler.markdown.tree import Document, Heading, Macro, Node, Text, link_list, words_of
from crawler.markdown.writers.blocks import write_blocks
from crawler.model import Body, Comment

# What YAML does not allow in a file, or reads as a line break.
_NEEDS_ESCAPE = re.compile('["\\\\\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]')
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


class Part(Struct, frozen=True):
    """A heading and what follows it up to the next; or what comes before the first."""

    headings: tuple[str, ...]
    """Those above it, outermost first, and then its own."""
    markdown: str
    anchor: str
    """Confluence's own for the heading, percent-encoded; empty if there is none."""


class Rendered(Struct, frozen=True):
    text: str
    unknown_macros: Counter[str]
    """By name; unknown nodes and elements too."""
    unresolved_links: list[str]
    """What each link named."""
    unreadable_comments: list[str] = []
    each_comment: list[tuple[Comment, str]] = []
    """In reading order and in place of `text`, where comments stand alone."""
    properties: dict[str, str] = {}
    fragments: str = ""
    """What links can lead to, as `Fragments` wants it."""
    parts: list[Part] = []
    """The text again, split at its headings, where a page stands alone."""
    rendered_macros: int = 0
    """How many it shows as the site rendered them."""
    unrendered_macros: Mapping[str, int] = {}


def to_markdown(
    body: str,
    format: Literal["adf", "storage", "html"] = "adf",
    *,
    macros: Mapping[str, str] | None = None,
    jira_url: str | None = None,
) -> str:
    """Converts one body, in ADF JSON, storage format or rendered HTML, to GitHub's Markdown, offline.

    A file is written as `attachment://{name or media id}`. `macros` and `jira_url` are the settings of those
    names. Raises ConversionError if the body cannot be read.
    """
    options = site_options(macros, jira_url)
    return render_page(parse(Body(body, format)), None, OfflineResolver(), GITHUB, options).text


def render_page(
    document: Document,
    title: str | None,
    resolver: Resolver,
    dialect: Dialect,
    options: Options = DEFAULT_OPTIONS,
) -> Rendered:
    """With None for a title, the body stands alone."""
    expansion = Expansion(resolver, dialect, options, convert_macro)
    blocks = expansion.blocks(document.nodes)
    if title is not None:
        title = " ".join(printable(title).split()) or "Untitled"
        blocks = (
            expansion.under_title(blocks, title)
            if dialect.title_heading and not options.standalone
            else blocks
        )
    expansion.close(title or "", blocks)
    if options.list_files:
        blocks += _other_files(
            resolver, expansion.links.files, 0 if options.standalone else options.size_limit
        )
    parts = (
        list(_parts(blocks, expansion.outline, title or "", dialect, options)) if options.standalone else []
    )
    text = "\n".join(part.markdown for part in parts) if parts else _text(blocks, dialect)
    return Rendered(
        text,
        expansion.unknown,
        expansion.links.unresolved,
        properties=expansion.properties,
        parts=parts,
        fragments=expansion.outline.entries() if title else "",
        rendered_macros=expansion.rendered,
        unrendered_macros=expansion.unrendered,
    )


def finished(blocks: Sequence[Node], expansion: Expansion, dialect: Dialect) -> Rendered:
    return Rendered(_text(blocks, dialect), expansion.unknown, expansion.links.unresolved)


def _text(blocks: Sequence[Node], dialect: Dialect) -> str:
    text = write_blocks(blocks, dialect)
    return text and f"{text}\n"


def _parts(
    blocks: Sequence[Node], outline: Outline, title: str, dialect: Dialect, options: Options
) -> Iterator[Part]:
    """A heading inside a panel, a list or a table starts no part, since that would cut its container open."""
    anchors = {id(place.heading): name for name, place in outline.site_anchors("-" if options.cloud else "")}
    # Data Center puts the page's title first, and an id must begin with a letter.
    prefix = (
        "" if options.cloud else f"{'' if re.match('[A-Za-z]', title) else 'id-'}{title.replace(' ', '')}-"
    )
    starts = [at for at, block in enumerate(blocks) if type(block) is Heading]
    above: list[Heading] = []
    for start, end in pairwise([0, *starts, len(blocks)]):
        if not (text := _text(blocks[start:end], dialect)):
            continue
        if type(first := blocks[start]) is Heading:
            above = [*(heading for heading in above if heading.level < first.level), first]
        anchor = prefix + anchors[id(first)] if id(first) in anchors else ""
        path = tuple(well_formed(words_of(heading.children)) for heading in above)
        yield Part(path, text, quote(well_formed(anchor), safe="!$&'()*+,;=:@/?"))


def _other_files(resolver: Resolver, shown: set[str], size_limit: int) -> list[Node]:
    """The saved attachments to which nothing else would lead, and those that were too large to save."""
    others = []
    for file in resolver.files(PageRef()) or ():
        if file.href and "://" not in file.href:
            others += [] if file.href in shown else [Branch(0, file.name, file.href)]
        elif 0 < size_limit < file.size:
            others.append(Branch(0, file.name, file.href or None, "too large, not saved"))
    return [Heading([Text("Attachments")], 2), link_list(others)] if others else []


def render_index(title: str, sections: Sequence[tuple[str, Sequence[Branch]]], dialect: Dialect) -> str:
    nodes: list[Node] = [Heading([Text(" ".join(title.split()))], 1)]
    for name, branches in sections:
        nodes += [Heading([Text(" ".join(name.split()))], 2), link_list(branches)]
    return write_blocks(nodes, dialect) + "\n"


def yaml_string(text: str) -> str:
    """A double-quoted scalar on one line, in which printable characters stay as they are."""
    is_plain = text.isprintable() and '"' not in text and "\\" not in text
    return f'"{text if is_plain else _NEEDS_ESCAPE.sub(_escape, text)}"'


def _escape(match: re.Match[str]) -> str:
    return _SHORT_ESCAPES.get(match[0]) or f"\\u{ord(match[0]):04X}"


def front_matter(fields: Mapping[str, str | int | bool | Sequence[str] | Mapping[str, str]]) -> str:
    """The keys are ours, and are written as they are."""
    lines = ["---"]
    for key, value in fields.items():
        if isinstance(value, str):
            lines.append(f"{key}: {yaml_string(value)}")
        elif isinstance(value, int):
            lines.append(f"{key}: {str(value).lower()}")
        elif isinstance(value, Mapping):
            # A key that YAML finds by its colon can be no longer than 1,024 characters.
            entries = [(yaml_string(name), yaml_string(text)) for name, text in value.items()]
            lines.append(f"{key}:" if value else f"{key}: {{}}")
            lines += [f"  {k}: {v}" if len(k) < 1000 else f"  ? {k}\n  : {v}" for k, v in entries]
        else:
            lines.append(f"{key}:" if value else f"{key}: []")
            lines += [f"  - {yaml_string(item)}" for item in value]
    return "\n".join([*lines, "---\n"])


def convert_macro(macro: Macro, expansion: Expansion) -> Sequence[Node]:
    """The nodes that stand for any macro."""
    convert: MacroFunction = _macros().convert
    return convert(macro, expansion)


@cache
def _macros() -> ModuleType:
    """Many runs meet none, so they are imported on first use."""
    return import_module("crawler.markdown.macros")


def may_list_pages(document: Document, options: Options = DEFAULT_OPTIONS) -> bool:
    """Whether a macro in it lists or includes other pages, so that its size does not bound the work."""
    return any(options.macros.get(name, name) in _macros().LISTING for name in document.macros)


def site_options(macros: Mapping[str, str] | None = None, jira_url: str | None = None) -> Options:
    """From the settings of these names. Raises SettingsError for a macro that is read as an unknown one."""
    chosen = {name.lower(): other.lower() for name, other in sorted((macros or {}).items())}
    if chosen:
        _macros().check_rules(chosen)
    return Options(chosen, (jira_url or "").rstrip("/").removesuffix("/browse"))
