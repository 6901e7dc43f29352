"""Where links lead: to pages, files, and the headings and anchors of a page."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from urllib.parse import quote, unquote

from msgspec import Struct

from crawler.markdown import tree
from crawler.markdown.characters import well_formed
from crawler.markdown.dialect import Dialect
from crawler.markdown.resolver import FileRef, Link, PageRef, Resolver
from crawler.markdown.tidying import single_spaced
from crawler.markdown.tree import Anchor, Href, Image, Media, Node, Target, Text, plain_text

# Cloud numbers a repeated heading "Notes.1". After a digit, it is more likely part of "Version 2.1".
_REPEAT = re.compile(r"(.*[^0-9])\.([1-9][0-9]?)")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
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


class Place(Struct):
    """A heading, as links and tables of contents see it."""

    level: int
    """As its author chose it."""
    heading: tree.Heading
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


def _after_any_title(anchor: str) -> Iterator[str]:
    """The same for a title that the page no longer has. "Old-steps" is only a heading's name on Cloud."""
    for dash in () if " " in anchor else islice(re.finditer("-", anchor[:300]), 10):
        title, rest = anchor[: dash.start()], anchor[dash.end() :]
        if not rest[:1].islower() or not title[1:].islower():
            yield rest


def _loose(name: str) -> str:
    """Without case, accents, spaces and punctuation."""
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKD", name.casefold()))


class Fragments:
    """Finds the place on a page that a link means, however it is spelt."""

    def __init__(self, entries: str) -> None:
        """`entries` are those of `Outline.entries`."""
        pairs = [entry.rpartition("#")[::2] for entry in entries.split("\n")[::-1]]  # earlier places win
        self._all = {fragment for _, fragment in pairs}
        self._by_name = {name: fragment for name, fragment in pairs if name}
        self._loosely = {_loose(name or fragment): fragment for name, fragment in pairs}
        self._loosely.pop("", None)

    def find(self, anchor: str, guess: str, title: str) -> str:
        """Empty if there is none. `guess` is the fragment that the anchor alone suggests."""
        if exact := self._by_name.get(anchor) or (guess if guess in self._all else ""):
            return exact
        rest = after_title(anchor, title)
        for name in (anchor, *(_after_any_title(anchor) if rest is None else [rest])):
            if found := self._by_name.get(name) or self._loosely.get(_loose(name)):
                return found
        return ""


class Outline:
    def __init__(self, dialect: Dialect) -> None:
        self.places: list[Place] = []
        self.title: Place | None = None
        self._dialect = dialect
        self._anchors: dict[str, str] = {}

    def anchor(self, name: str) -> str:
        """Records an anchor macro, and returns its id: the one that a link from another page arrives at."""
        fragment = fragment_of(name, self._dialect)
        if self._dialect.block_ids:
            fragment = "^" + (re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or f"a{len(self._anchors)}")
        return self._anchors.setdefault(name, fragment)

    def close(self, *, linked: bool) -> None:
        """Names the headings. They need no names in a body that nothing can be `linked` to."""
        places = [self.title, *self.places] if self.title else self.places
        for place in places:
            if len(place.heading.children) > 2:  # its anchor, and several runs of text
                place.heading.children = single_spaced(place.heading.children)
            place.text = plain_text(place.heading.children).strip()
        if not linked and all(self._dialect.names_heading(place.text) for place in places):
            return
        taken: dict[str, int] = {}
        # Headings in cells are written as bold text, so they must not shift the numbers of the others.
        for place in sorted(places, key=attrgetter("in_cell")):
            place.fragment = self._distinct(self._dialect.slug(place.text), taken)
            if not self._dialect.names_heading(place.text):
                place.anchor.text = place.fragment

    def entries(self, *, written: bool = True) -> str:
        """A line for each fragment of the page; `name#fragment` if Confluence's name for it is another word.

        A heading in a cell has its id `written` only if its own page links to it. Records keep these.
        """
        named = list(self._anchors.items())
        for name, place in self.site_anchors():
            if not (written and place.in_cell and not place.anchor.text):
                named += [(each, place.fragment) for each in (name, *place.aliases)]
        lines = (
            fragment if name.lower() == fragment or _loose(name) == _loose(fragment) else f"{name}#{fragment}"
            for name, fragment in named
            if fragment
        )
        return well_formed("\n".join([line.replace("\n", " ") for line in lines]))

    def site_anchors(self, space: str = "-") -> Iterator[tuple[str, Place]]:
        """Each heading with Confluence's name for it. Cloud puts a dash for a space, Data Center nothing."""
        seen: dict[str, int] = {}
        for place in self.places:
            name = tree.words_of(place.heading.children).replace(" ", space)
            seen[name] = repeats = seen.get(name, -1) + 1
            yield f"{name}.{repeats}" if repeats else name, place

    def _distinct(self, slug: str, taken: dict[str, int]) -> str:
        fragment = slug
        while fragment in taken and self._dialect.repeat_separator:
            taken[slug] += 1
            fragment = f"{slug}{self._dialect.repeat_separator}{taken[slug]}"
        taken.setdefault(fragment, 0)
        return fragment if slug else ""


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


class Links:
    """The links of one rendering."""

    def __init__(self, dialect: Dialect, outline: Outline) -> None:
        self.unresolved: list[str] = []
        self.inward: list[tuple[Href, str]] = []
        """Links to the page being written, with their anchors."""
        self.files: set[str] = set()
        """Where the links that may be to files lead."""
        self._dialect = dialect
        self._outline = outline

    def follow(self, target: Target, resolver: Resolver) -> tuple[Href | None, str]:
        """Where a link leads, if anywhere, and the best title for it."""
        if isinstance(target.to, str) and target.to.startswith("#"):
            target = Target(PageRef(), unquote(target.to[1:]), target.tooltip)
        link = self._ask(target, resolver)
        if link is None or not (link.href or link.local):
            return None, (link and link.title) or name_of(target)
        anchor = well_formed(target.anchor or link.anchor or "")
        href = Href(link.href, target.tooltip, link.local)
        if not link.href:
            self.inward.append((href, anchor))
            return href, target.anchor or link.title or name_of(target)
        if anchor and not isinstance(target.to, FileRef):
            href.url = self._with_anchor(link, anchor, target, resolver)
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
        is_disarmed = link.local and link.href.endswith(".txt")  # a site saves an unsafe picture as text
        if node.shown and not is_disarmed and (not extension or extension[1].lower() in _IMAGE_TYPES):
            return Image(node.text or name, src=link.href, size=node.size)
        return Text(node.text or name or name_of(target), node.style, Href(link.href, local=link.local))

    def close(self, title: str, blocks: Sequence[Node], others: str) -> None:
        """Points links within the page at its places, or at `others`. One that finds none becomes text."""
        if not self.inward:
            return
        fragments = Fragments(f"{others}\n{self._outline.entries(written=False)}")
        places = {place.fragment: place for place in self._outline.places if place.in_cell}
        top = self._outline.title
        top_fragment = top.fragment if top and self._dialect.names_heading(top.text) else ""
        for href, anchor in self.inward:
            if found := fragments.find(anchor or title, fragment_of(anchor, self._dialect), title):
                href.url = places[found].href() if found in places else with_fragment("", found)
            elif _means_top(anchor, title):
                href.url = with_fragment("", top_fragment)
            else:
                self.unresolved.append(f"#{anchor}")
        if not all(href.url for href, _ in self.inward):
            for node in tree.walk(blocks):
                if isinstance(node, tree.Inline) and type(node.link) is Href and not node.link.url:
                    node.link = None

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

    def _with_anchor(self, link: Link, anchor: str, target: Target, resolver: Resolver) -> str:
        """The link to a place on another page, or to the page alone if it has no such place."""
        if not link.local:
            return (
                link.href if "#" in link.href else link.href + "#" + quote(re.sub(r"\s", "-", anchor.strip()))
            )
        url, title = target.to if isinstance(target.to, str) else "", link.title or ""
        guess = "" if _is_squeezed(anchor, title, url) else fragment_of(anchor, self._dialect)
        if found := resolver.fragment(link.page_id, anchor, guess) if link.page_id else guess:
            return with_fragment(link.href, found)
        if not _means_top(anchor, title):
            self.unresolved.append(url or f"{title}#{anchor}")
        return link.href


def _means_top(anchor: str, title: str) -> bool:
    name = after_title(anchor, title) or anchor
    return not name or name.lower() == "top" or _loose(name) == (_loose(title) or None)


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
