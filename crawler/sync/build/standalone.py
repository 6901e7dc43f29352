"""Resolvers for a page that stands alone: its links lead to the site. Its view hides what it may not show."""

from msgspec import structs

from crawler.addresses import file_url, page_url
from crawler.markdown.resolver import Branch, FileRef, Link, OfflineResolver, PageRef
from crawler.sync.build.resolver import PageResolver
from crawler.sync.export_view import LinkTarget


class StandaloneResolver(PageResolver, frozen=True):
    """A page's path is its id here."""

    def page(self, ref: PageRef) -> Link | None:
        if ref == PageRef() and self.reading.id == self.host.info.id:  # one of its own headings
            return Link("", self.host.info.title, True, None, self.host.info.id)
        return super().page(ref)

    def _link(self, target: LinkTarget) -> Link:
        return Link(self._href(target.path), target.title)

    def _href(self, path: str) -> str:
        return page_url(self.site, path)

    def _file_link(self, page_id: str, name: str, path: str) -> Link:
        # An export zip does not say where its site is.
        href = file_url(self.site, page_id, name)
        return Link(href, name) if href else OfflineResolver().file(FileRef(name))

    def _rebased(self, branches: list[Branch] | None) -> list[Branch] | None:
        return branches and [
            structs.replace(each, href=self._href(each.href))
            if each.href and "://" not in each.href
            else each
            for each in branches
        ]


class SinglePageResolver(StandaloneResolver, frozen=True):
    """No space was listed, so a list of pages would be wrong. A note takes its place."""

    def authors(self, ref: PageRef, depth: int | None) -> list[str] | None:
        return super().authors(ref, depth) if depth == 0 else None

    def _unlisted(self, *_: object, **__: object) -> None:
        return None

    descendants = space_tree = labelled = newest = space_labels = _unlisted
