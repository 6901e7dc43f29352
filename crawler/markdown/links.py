"""Where links lead: to pages, files, and the headings and anchors of a page."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from urllib.parse import quote, unquote

from msgspec import Struct

from crawler.markdown import tree
from crawler.markdown.dialect import Dialect
from crawler.markdown.resolver import FileRef, Link, PageRef, Resolver
from crawler.markdown.tree import Anchor, Href, Image, Media, Node, Target, Text, plain_text

# Cloud numbers a repeated heading "Notes.1". After a digit, it is more likely part of "Version 2.1".
_REPEAT = re.compile(r"(.*[^0-9])\.([1-9][0-9]?)")
_SAFE_SCHEMES = frozenset(
    {"http", "https", "mailto", "tel", "sms", "ftp", "ftps", "sftp", "ssh", "git", "smb", "irc", "ircs"}
    | {"xmpp", "callto", "sip", "skype", "slack", "msteams", "zoommtg"}
)
_NOT_ADDRESSES = ("javascript:", "vbscript:", "data:")
_SCHEME = re.compile(r"([^/?#:]*):")
_IGNORED_BY_BROWSERS = re.compile(r"[\x00-\x1f\x7f]")
_DATA_IMAGE = re.compile(r"data:image/[\w.+-]+[;,]", re.IGNORECASE)
_IMAGE_TYPES = frozenset({"png", "jpg", "jpeg", "jfif", "gif", "svg", "webp", "bmp", "avif", "apng", "ico"})
_EXTENSION = re.compile(r"\.([a-z][a-z0-9]{1,6}|7z)$", re.IGNORECASE)


class Section(Struct):
    """A heading, as links and tables of contents see it."""

    level: int
    nodes: Sequence[Node]
    anchor: Anchor
    """An empty anchor in the heading, which is named if the reader would not give it an id."""
    in_cell: bool = False
    aliases: Sequence[str] = ()
    text: str = ""
    fragment: str = ""

    def href(self) -> str:
        if self.in_cell:
            self.anchor.text = self.fragment
        return with_fragment("", self.fragment)


def with_fragment(url: str, fragment: str) -> str:
    if not fragment:
        return url or "#"
    return f"{url}#{re.sub(r'[ %#?&()]', lambda match: quote(match[0]), fragment)}"


def fragment_of(anchor: str, dialect: Dialect) -> str:
    """The fragment for what Confluence calls `anchor`, on a page whose headings we do not know."""
    repeat = _REPEAT.fullmatch(anchor)
    name = repeat[1] if repeat else anchor
    if dialect.repeat_separator is None:
        return dialect.slug(name if " " in name else name.replace("-", " "))
    slug = dialect.slug(name)
    return f"{slug}{dialect.repeat_separator}{repeat[2]}" if repeat else slug


def after_title(anchor: str, title: str) -> str | None:
    """The second half of Data Center's `PageTitle-HeadingText`, if the anchor has that form."""
    wanted = _loose(title)
    for candidate in (anchor, anchor.removeprefix("id-")):
        for dash in re.finditer("-", candidate[: len(title) + 1]):
            if wanted and _loose(candidate[: dash.start()]) == wanted:
                return candidate[dash.end() :]
    return None


def _loose(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


class Outline:
    def __init__(self, dialect: Dialect) -> None:
        self.sections: list[Section] = []
        self.title: Section | None = None
        self._dialect = dialect
        self._places: dict[str, Section | str] = {}
        self._anchors: dict[str, str] = {}

    def anchor(self, name: str) -> str:
        """Records an anchor macro, and returns its id: the one that a link from another page arrives at."""
        fragment = fragment_of(name, self._dialect)
        if self._dialect.block_ids:
            fragment = "^" + (re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or f"a{len(self._anchors)}")
        return self._anchors.setdefault(name, fragment)

    def close(self, *, linked: bool) -> None:
        """Names the headings. Most pages need no names, unless they are `linked` to from the page itself."""
        headings = [self.title, *self.sections] if self.title else self.sections
        for heading in headings:
            heading.text = plain_text(heading.nodes).strip()
        if not linked and all(self._dialect.names_heading(heading.text) for heading in headings):
            return
        taken: Counter[str] = Counter()
        # Headings in cells are written as bold text, so they must not shift the numbers of the others.
        for heading in sorted(headings, key=lambda heading: heading.in_cell):
            heading.fragment = self._distinct(self._dialect.slug(heading.text), taken)
            if not self._dialect.names_heading(heading.text):
                heading.anchor.text = heading.fragment
        self._index()

    def find(self, anchor: str, title: str) -> str | None:
        """The link to a place on this page."""
        rest = after_title(anchor, title) if title else anchor.partition("-")[2]
        for name in (anchor, _loose(anchor), rest, _loose(rest or "")):
            if name and (place := self._places.get(name)):
                return place.href() if isinstance(place, Section) else with_fragment("", place)
        return None

    def _distinct(self, slug: str, taken: Counter[str]) -> str:
        fragment = slug
        while fragment in taken and self._dialect.repeat_separator:
            taken[slug] += 1
            fragment = f"{slug}{self._dialect.repeat_separator}{taken[slug]}"
        taken[fragment] += 0
        return fragment if slug else ""

    def _index(self) -> None:
        named: list[tuple[str, Section | str]] = list(self._anchors.items())
        seen: Counter[str] = Counter()
        for heading in self.sections:
            name = re.sub(r"\s", "-", heading.text)
            named.append((f"{name}.{seen[name]}" if seen[name] else name, heading))
            named += [(alias, heading) for alias in heading.aliases]
            seen[name] += 1
        if self.title and self._dialect.names_heading(self.title.text):
            named.append((self.title.text, self.title))
        # Exact names win over loose ones, and earlier places over later ones.
        self._places = {_loose(name): place for name, place in reversed(named)} | dict(reversed(named))


def name_of(target: Target) -> str:
    """What a link names, in the document's own terms."""
    to = target.to
    if isinstance(to, str):
        return to
    if isinstance(to, FileRef):
        return to.name or to.media_id or "unknown attachment"
    return to.title or to.space_key or (f"page {to.id}" if to.id else target.anchor or "this page")


def refused_address(target: Target) -> str:
    """What to show of a link that cannot be made: a file share or an app's address, but never a script."""
    address = _IGNORED_BY_BROWSERS.sub("", target.to).strip() if isinstance(target.to, str) else ""
    return "" if address.lower().startswith(_NOT_ADDRESSES) else address


class _Squeezed(Struct):
    """A link to another page's heading, in Data Center's `#PageTitle-HeadingText` form."""

    href: Href
    page_id: str
    title: str
    anchor: str
    name: str


class Links:
    """The links of one rendering."""

    def __init__(self, dialect: Dialect, outline: Outline) -> None:
        self.unresolved: list[str] = []
        self.inward: list[tuple[Href, str]] = []
        """Links to the page being written, with their anchors."""
        self.files: set[str] = set()
        """Where the links that may be to files lead."""
        self._squeezed: list[_Squeezed] = []
        self._dialect = dialect
        self._outline = outline

    def follow(self, target: Target, resolver: Resolver) -> tuple[Href | None, str]:
        """Where a link leads, if anywhere, and the best title for it."""
        if isinstance(target.to, str) and target.to.startswith("#"):
            target = Target(PageRef(), unquote(target.to[1:]), target.tooltip)
        link = self._ask(target, resolver)
        if link is None or not (link.href or link.local):
            return None, (link and link.title) or name_of(target)
        anchor = target.anchor or link.anchor or ""
        href = Href(link.href, target.tooltip, link.local)
        if not link.href:
            href.url = with_fragment("", fragment_of(anchor, self._dialect))
            self.inward.append((href, anchor))
            return href, target.anchor or link.title or name_of(target)
        if anchor and not isinstance(target.to, FileRef):
            self._add_anchor(href, link, anchor, target)
        return href, link.title or (link.href if isinstance(target.to, str) else name_of(target))

    def media(self, node: Media, resolver: Resolver) -> Image | Text:
        """An image, a link to a file that is not one, or the name of a file that is not there."""
        target, to = node.target, node.target.to
        link = Link(to) if isinstance(to, str) and _DATA_IMAGE.match(to) else self._ask(target, resolver)
        if link is None or not link.href:
            names = (
                [node.text or name_of(target)]
                if isinstance(to, FileRef)
                else [node.text, refused_address(target)]
            )
            return tree.note(f"missing: {', '.join(filter(None, names)) or 'image'}")
        name = link.title or (to.name if isinstance(to, FileRef) else None) or ""
        extension = _EXTENSION.search(name)
        if node.shown and (not extension or extension[1].lower() in _IMAGE_TYPES):
            return Image(node.text or name, src=link.href, size=node.size)
        return Text(node.text or name or name_of(target), node.style, Href(link.href, local=link.local))

    def close(self, title: str, outline_of: Callable[[str, str], Outline | None]) -> None:
        """Points links at real headings. `outline_of` is given another page's id and title."""
        for href, anchor in self.inward:
            if found := self._outline.find(anchor or title, title):
                href.url = found
            elif anchor:
                self.unresolved.append(f"#{anchor}")
        pages = {link.page_id: link.title for link in self._squeezed if link.page_id}
        outlines = {page_id: outline_of(page_id, title) for page_id, title in pages.items()}
        for link in self._squeezed:
            if (outline := outlines.get(link.page_id)) and (found := outline.find(link.anchor, link.title)):
                link.href.url += found
            else:
                self.unresolved.append(link.name)

    def _ask(self, target: Target, resolver: Resolver) -> Link | None:
        to = target.to
        if isinstance(to, PageRef):
            link = resolver.page(to)
        elif isinstance(to, FileRef):
            link = resolver.file(to) if to.name or to.media_id else None
        else:
            link = _if_safe(_IGNORED_BY_BROWSERS.sub("", to).strip(), resolver.url)
        if link is None or not (link.href or link.local):
            self.unresolved.append(((link and link.title) or name_of(target))[:500])
        else:
            self.files.add(link.href)
        return link

    def _add_anchor(self, href: Href, link: Link, anchor: str, target: Target) -> None:
        url = target.to if isinstance(target.to, str) else ""
        title = link.title or ""
        if not link.local:
            href.url += "" if "#" in link.href else "#" + quote(re.sub(r"\s", "-", anchor.strip()))
        elif _is_squeezed(anchor, title, url):
            self._squeezed.append(
                _Squeezed(href, link.page_id or "", title, anchor, url or f"{title}#{anchor}")
            )
        else:
            href.url = with_fragment(link.href, fragment_of(anchor, self._dialect))


def _if_safe(url: str, resolve: Callable[[str], Link]) -> Link | None:
    scheme = _SCHEME.match(url)
    is_safe = scheme[1].lower() in _SAFE_SCHEMES if scheme else not url.startswith("\\")  # \\server\share
    return resolve(url) if url and is_safe else None


def _is_squeezed(anchor: str, title: str, url: str) -> bool:
    """On Cloud, "Setup-steps" on the page "Setup" is just a heading that starts with the title."""
    rest = after_title(anchor, title)
    if rest is None or " " in anchor:
        return False
    spelt_as_cloud_would = anchor.casefold().startswith(title.casefold().replace(" ", "-"))
    return not (spelt_as_cloud_would and (" " in title or "/wiki/" in url or not url))
