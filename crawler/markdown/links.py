"""Turns what a document links to into where the link leads."""

import re
from collections.abc import Callable
from urllib.parse import quote, unquote

from crawler.markdown import tree
from crawler.markdown.dialect import Dialect
from crawler.markdown.outline import Outline, after_title, fragment_of, with_fragment
from crawler.markdown.resolver import FileRef, Link, PageRef, Resolver
from crawler.markdown.tree import Href, Node, Target

_SAFE_SCHEMES = frozenset(
    {
        "http",
        "https",
        "mailto",
        "tel",
        "sms",
        "ftp",
        "ftps",
        "sftp",
        "ssh",
        "git",
        "smb",
        "irc",
        "ircs",
        "xmpp",
    }
    | {"callto", "sip", "skype", "slack", "msteams", "zoommtg"}
)
_SCHEME = re.compile(r"([^/?#:]*):")
_IGNORED_BY_BROWSERS = re.compile(r"[\x00-\x1f\x7f]")
_DATA_IMAGE = re.compile(r"data:image/[\w.+-]+[;,]", re.IGNORECASE)
_IMAGE_TYPES = frozenset({"png", "jpg", "jpeg", "jfif", "gif", "svg", "webp", "bmp", "avif", "apng", "ico"})
_EXTENSION = re.compile(r"\.([a-z][a-z0-9]{1,6}|7z)$", re.IGNORECASE)


def name_of(target: Target) -> str:
    """What a link names, in the document's own terms."""
    to = target.to
    if isinstance(to, str):
        return to
    if isinstance(to, FileRef):
        return to.name or to.media_id or "unknown attachment"
    return to.title or to.space_key or (f"page {to.id}" if to.id else target.anchor or "this page")


class Links:
    """The links of one rendering."""

    def __init__(self, dialect: Dialect, outline: Outline) -> None:
        self.unresolved: list[str] = []
        self.inward: list[tuple[Href, str]] = []
        """Links to the page being written, with their anchors."""
        self._dialect = dialect
        self._outline = outline

    def follow(self, target: Target, resolver: Resolver) -> tuple[Href | None, str]:
        """Where a link leads, if anywhere, and the best title for it."""
        if isinstance(target.to, str) and target.to.startswith("#"):
            target = Target(PageRef(), unquote(target.to[1:]), target.tooltip)
        link = self._ask(target, resolver)
        if link is None:
            return None, name_of(target)
        anchor = target.anchor or link.anchor or ""
        href = Href(link.href, target.tooltip, link.local)
        if not link.href:
            href.url = with_fragment("", fragment_of(anchor, self._dialect))
            self.inward.append((href, anchor))
            return href, target.anchor or link.title or name_of(target)
        if anchor and not isinstance(target.to, FileRef):
            href.url = self._to_anchor(link, anchor, target)
        return href, link.title or (link.href if isinstance(target.to, str) else name_of(target))

    def media(self, node: Node, resolver: Resolver) -> Node:
        """An image, a link to a file that is not one, or the name of a file that is not there."""
        target: Target = node.attrs["target"]
        to = target.to
        embedded = isinstance(to, str) and _DATA_IMAGE.match(to)
        link = Link(str(to)) if embedded else self._ask(target, resolver)
        around = self.follow(node.link, resolver)[0] if isinstance(node.link, Target) else None
        if link is None or not link.href:
            label = node.text or (name_of(target) if isinstance(to, FileRef) else "image")
            return tree.text(f"(missing: {label})", tree.ITALIC, around)
        name = link.title or (to.name if isinstance(to, FileRef) else None) or ""
        extension = _EXTENSION.search(name)
        if node.attrs["shown"] and (not extension or extension[1].lower() in _IMAGE_TYPES):
            return Node("image", (), node.text or name, 0, around, {"src": link.href})
        return tree.text(node.text or name or name_of(target), node.style, Href(link.href, local=link.local))

    def close(self, title: str) -> None:
        """Points the inward links at the page's real headings."""
        for href, anchor in self.inward:
            if found := self._outline.find(anchor or title, title):
                href.url = found
            elif anchor:
                self.unresolved.append(f"#{anchor}")

    def _ask(self, target: Target, resolver: Resolver) -> Link | None:
        to = target.to
        if isinstance(to, PageRef):
            link = resolver.page(to)
        elif isinstance(to, FileRef):
            link = resolver.file(to) if to.name or to.media_id else None
        else:
            link = _if_safe(_IGNORED_BY_BROWSERS.sub("", to).strip(), resolver.url)
        if link is None:
            self.unresolved.append(name_of(target)[:500])
        return link

    def _to_anchor(self, link: Link, anchor: str, target: Target) -> str:
        if not link.local:
            cloud_anchor = quote(re.sub(r"\s", "-", anchor.strip()))
            return link.href if "#" in link.href else f"{link.href}#{cloud_anchor}"
        if isinstance(target.to, str) and _is_squeezed(anchor, link.title or "", target.to):
            self.unresolved.append(target.to)
            return link.href
        return with_fragment(link.href, fragment_of(anchor, self._dialect))


def _if_safe(url: str, resolve: Callable[[str], Link]) -> Link | None:
    scheme = _SCHEME.match(url)
    return resolve(url) if url and (not scheme or scheme[1].lower() in _SAFE_SCHEMES) else None


def _is_squeezed(anchor: str, title: str, url: str) -> bool:
    """On Cloud, "Setup-steps" on the page "Setup" is just a heading that starts with the title."""
    rest = after_title(anchor, title)
    if rest is None:
        return False
    spelt_as_cloud_would = anchor.casefold().startswith(title.casefold().replace(" ", "-"))
    return not (spelt_as_cloud_would and (" " in title or "/wiki/" in url))
