"""The pages that one body links to, found by rendering it for a resolver that only takes notes."""

from collections.abc import Sequence
from urllib.parse import urljoin

from crawler.addresses import Address, parse_address
from crawler.markdown import GITHUB, Options, parse, render_page
from crawler.markdown.resolver import FileRef, Link, OfflineResolver, PageRef
from crawler.model import Body


class _LinkFinder(OfflineResolver):
    def __init__(self, site: str, aliases: Sequence[str], space_key: str) -> None:
        self.found: set[Address] = set()
        self._site = site
        self._aliases = aliases
        self._space_key = space_key

    def url(self, url: str) -> Link:
        try:
            address = parse_address(urljoin(f"{self._site}/", url), self._site, self._aliases)
        except ValueError:
            address = None
        if address and address.kind in ("page", "blogpost") and not address.side_view:
            self._note(PageRef(address.id, address.title, address.space_key, address.kind == "blogpost"))
        return super().url(url)

    def page(self, ref: PageRef) -> Link | None:
        self._note(ref)
        return super().page(ref)

    def _note(self, ref: PageRef) -> None:
        if ref.id:
            self.found.add(Address(id=ref.id))
        elif ref.title:
            key = ref.space_key or self._space_key
            self.found.add(
                Address(kind="blogpost" if ref.blogpost else "page", space_key=key, title=ref.title)
            )


class _LenderFinder(OfflineResolver):
    def __init__(self) -> None:
        self.found: set[PageRef] = set()

    def file(self, ref: FileRef) -> Link:
        self.found.add(ref.page)
        return super().file(ref)

    def _note(self, *refs: object, **_: object) -> None:
        self.found.update(ref for ref in refs if isinstance(ref, PageRef))

    files = source = _note


def borrowed_from(body: Body, options: Options) -> set[PageRef]:
    """The pages whose text or files the body shows."""
    finder = _LenderFinder()
    render_page(parse(body), "", finder, GITHUB, options)
    return finder.found - {PageRef()}


def linked_pages(body: Body, site: str, aliases: Sequence[str], space_key: str) -> set[Address]:
    finder = _LinkFinder(site, aliases, space_key)
    render_page(parse(body), "", finder, GITHUB)
    return finder.found
