"""Answering the renderer, through recorded lookups only, and noting what must be fetched first."""

import re
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import quote, urljoin

from msgspec import Struct, field, json
from msgspec.structs import replace

from crawler.addresses import Address, file_url, page_url, parse_address, title_url
from crawler.markdown.resolver import (
    Branch,
    FileInfo,
    FileRef,
    Link,
    Newest,
    OfflineResolver,
    PageInfo,
    PageRef,
    Source,
)
from crawler.model import Fetched
from crawler.state.digests import body_digest, title_key
from crawler.sync.lookups import recording as lookups
from crawler.sync.lookups.recording import Dependencies
from crawler.sync.lookups.view import (
    FileTarget,
    LinkTarget,
    PageFiles,
    file_infos,
    file_subject,
    fragment_subject,
    list_subject,
)

_WITHHELD_TITLE = "Restricted page"
# What relative links are read against when the site's URL is not known. It is never written.
_HAS_SCHEME = re.compile(r"[^/?#]*://")
_UNKNOWN_SITE = "https://unknown.invalid"
_USUAL_CONTEXTS = (f"{_UNKNOWN_SITE}/wiki", f"{_UNKNOWN_SITE}/confluence")


class HostPage(Struct, frozen=True):
    """The page being written. What it shows of itself needs no lookup."""

    info: PageInfo
    path: str
    guards: tuple[str, ...]
    files: PageFiles
    href: Callable[..., str]
    """As `Dialect.href`."""


class Needs(Struct):
    """What one rendering of a page used, and what it lacked."""

    dependencies: Dependencies
    linked: dict[str, None] = field(default_factory=dict)
    missing_files: list[str] = field(default_factory=list)
    lacks_a_body: bool = False
    wanted_bodies: set[str] = field(default_factory=set)
    users: set[str] = field(default_factory=set)
    wanted_users: set[str] = field(default_factory=set)
    """Those of the `users` whose names were not known."""
    file_owners: set[str] = field(default_factory=set)
    """The other pages whose files it used."""
    lacking_files: set[str] = field(default_factory=set)
    """The pages that lack a file which the text names."""
    other_spaces: dict[str, bool] = field(default_factory=dict)
    """By key: those whose text it would include, and whether each was taken to be open."""


class PageResolver(Struct, frozen=True):
    site: str
    host: HostPage
    reading: PageInfo
    """The host, or a page that it includes."""
    bodies: Mapping[str, Fetched | None]
    """The bodies fetched so far; None where that failed."""
    names: Mapping[str, str | None]
    needs: Needs
    aliases: tuple[str, ...] = ()
    """Other base URLs of the site."""

    def here(self) -> PageInfo:
        return replace(self.reading, href=page_url(self.site, self.reading.id))

    def url(self, url: str) -> Link:
        if url.startswith("#"):
            return Link(url)
        site = self.site or _UNKNOWN_SITE
        try:
            absolute = url if _HAS_SCHEME.match(url) else urljoin(f"{site}/", url)
        except ValueError:
            return Link(url)
        address = parse_address(absolute, site, self.aliases if self.site else self.aliases + _USUAL_CONTEXTS)
        if address is None and url.startswith("/") and (address := parse_address(site + url, site)):
            absolute = site + url  # written before the site moved under a path, such as Cloud's /wiki
        elsewhere = Link("" if absolute.startswith(_UNKNOWN_SITE) else absolute)
        if address is None or address.side_view or address.kind not in ("page", "blogpost"):
            return elsewhere
        if address.file_name or address.attachment_id:
            return self._saved_file(address) or elsewhere
        ref = PageRef(
            address.id, address.title, address.space_key, address.kind == "blogpost", address.posting_day
        )
        if target := self._linked_target(ref):
            return replace(self._link(target), anchor=address.anchor)
        # An address can spell out the title of its page.
        return self._withheld_link(ref) or elsewhere

    def page(self, ref: PageRef) -> Link | None:
        if target := self._linked_target(ref):
            return self._link(target)
        if withheld := self._withheld_link(ref):
            return withheld
        if page_id := ref.id or self._unexported_id(ref):
            return Link(page_url(self.site, page_id), ref.title)
        if page_id == "" and not ref.blogpost:
            return None
        return Link(title_url(self.site, self._space_key(ref), ref.title, ref.posting_day), ref.title)

    def file(self, ref: FileRef) -> Link | None:
        target = self._target(ref.page)
        owner = target.id if target else self._withheld_id(ref.page) or ref.page.id
        owner = owner or self._unexported_id(ref.page)
        for page_id in self._possible_owners(owner, ref):
            if file := self._find_file(page_id, ref.name if page_id == owner else None, ref.media_id):
                return self._file_link(page_id, file.name, file.path)
        if not ref.name:
            return None
        if target:
            self.needs.missing_files.append(ref.name)
        if owner:
            return Link(file_url(self.site, owner, ref.name), ref.name)
        page = self.page(ref.page)
        return page and Link(page.href and f"{page.href}?preview={quote(ref.name, safe='')}", ref.name)

    def user(self, user_id: str) -> str | None:
        self.needs.users.add(user_id)
        if user_id not in self.names:
            self.needs.wanted_users.add(user_id)
        return self.names.get(user_id)

    def files(self, ref: PageRef) -> list[FileInfo] | None:
        if (target := self._target(ref)) is None:
            return None
        files: list[FileInfo] | None
        if target.id == self.host.info.id:
            files = file_infos(self.host.files.files)
        else:
            self.needs.file_owners.add(target.id)
            files = self.needs.dependencies.ask(lookups.FILES, target.id)
        return files and [
            replace(file, href=self._file_link(target.id, file.name, file.href).href) for file in files
        ]

    def descendants(
        self, ref: PageRef, depth: int | None, *, with_modified: bool = False
    ) -> list[Branch] | None:
        if (target := self._target(ref)) is None:
            return None
        subject = list_subject(target.id, depth, with_modified)
        return self._rebased(self.needs.dependencies.ask(lookups.DESCENDANTS, subject))

    def space_tree(
        self, space_key: str | None, depth: int | None, *, with_modified: bool = False
    ) -> list[Branch] | None:
        subject = list_subject(space_key or self.reading.space_key, depth, with_modified)
        return self._rebased(self.needs.dependencies.ask(lookups.SPACE_TREE, subject))

    def parent(self) -> PageRef | None:
        page_id = self.needs.dependencies.ask(lookups.PARENT_PAGE, self.reading.id)
        return PageRef(page_id) if page_id else None

    def labelled(self, label: str, *, with_modified: bool = False) -> list[PageInfo] | None:
        subject = list_subject(label.casefold(), None, with_modified)
        pages = self.needs.dependencies.ask(lookups.LABELLED, subject)
        return [replace(page, href=self._href(page.href)) for page in pages]

    def newest(self, wanted: Newest) -> list[Branch] | None:
        return self._rebased(self.needs.dependencies.ask(lookups.NEWEST, json.encode(wanted).decode()))

    def space_labels(self, space_key: str | None) -> dict[str, list[Branch]] | None:
        pages = self.needs.dependencies.ask(lookups.SPACE_LABELS, space_key or self.reading.space_key)
        return pages and {label: self._rebased(branches) or [] for label, branches in pages.items()}

    def authors(self, ref: PageRef, depth: int | None) -> list[str] | None:
        if (target := self._target(ref)) is None:
            return None
        levels = None if depth is None else depth + 1
        return self.needs.dependencies.ask(lookups.AUTHORS, list_subject(target.id, levels, False))

    def lineage(self, page_id: str) -> tuple[str, ...]:
        return self.needs.dependencies.ask(lookups.LINEAGE, page_id)

    def fragment(self, page_id: str, anchor: str, guess: str) -> str:
        return self.needs.dependencies.ask(lookups.FRAGMENT, fragment_subject(page_id, guess, anchor))

    def source(self, ref: PageRef) -> Source | None:
        target, dependencies = self._target(ref), self.needs.dependencies
        if target is None or not self._may_include(target.id):
            return None
        if target.id not in self.bodies:
            self.needs.wanted_bodies.add(target.id)
        fetched = self.bodies.get(target.id)
        used = (fetched.node.version, body_digest(fetched)) if fetched else "unread"
        dependencies.correct(lookups.BODY, target.id, used)
        if fetched is None:
            self.needs.lacks_a_body = True
            return None
        info = dependencies.ask(lookups.INFO, target.id)
        return Source(target.id, fetched.body, replace(self, reading=info)) if info else None

    def _saved_file(self, address: Address) -> Link | None:
        owner = address.id
        if owner is None:
            refs = [
                PageRef(None, title, address.space_key, blogpost)
                for title in _plus_or_space(address.title)
                for blogpost in (False, True)
            ]
            target = next(filter(None, map(self._target, refs)), None)
            if target is None:
                # The address spells out the title of the file's page.
                return next(filter(None, map(self._withheld_link, refs)), None)
            owner = target.id
        files = (self._find_file(owner, n, address.attachment_id) for n in _plus_or_space(address.file_name))
        file = next(filter(None, files), None)
        return self._file_link(owner, file.name, file.path) if file and file.path else None

    def _may_include(self, page_id: str) -> bool:
        """Text never reaches a wider audience: every restriction on its page must hold for the host too.

        It leaves its space only if that is open to everyone.
        """
        ask = self.needs.dependencies.ask
        guards = ask(lookups.GUARDS, page_id)
        if guards is None or not set(guards) <= set(self.host.guards):
            return False
        key = ask(lookups.SPACE_OF, page_id)
        if key is None or key == self.host.info.space_key:
            return True
        self.needs.other_spaces[key] = is_open = ask(lookups.IS_OPEN, key)
        return is_open

    def _space_key(self, ref: PageRef) -> str:
        return ref.space_key or self.reading.space_key

    def _title_key(self, ref: PageRef) -> str:
        return title_key(self._space_key(ref), ref.title or "", blogpost=ref.blogpost)

    def _target(self, ref: PageRef) -> LinkTarget | None:
        ask = self.needs.dependencies.ask
        if ref.id or not (ref.title or ref.space_key):
            page_id = ref.id or self.reading.id
            if page_id == self.host.info.id:
                return LinkTarget(page_id, self.host.info.title, self.host.path)
            return ask(lookups.PAGE, page_id)
        if not ref.title:
            return ask(lookups.HOME, self._space_key(ref))
        day = (ref.posting_day or "").replace("/", "-")
        best = min(
            ask(lookups.TITLED, self._title_key(ref)),
            key=lambda each: (each.page.title != ref.title, each.day != day, not each.is_current),
            default=None,
        )
        return best.page if best else None

    def _linked_target(self, ref: PageRef) -> LinkTarget | None:
        target = self._target(ref)
        if (page_id := target.id if target else ref.id) and page_id != self.host.info.id:
            self.needs.linked[page_id] = None
        return target

    def _withheld_id(self, ref: PageRef) -> str | None:
        ask = self.needs.dependencies.ask
        if ref.id:
            return ref.id if ask(lookups.IS_WITHHELD, ref.id) else None
        return ask(lookups.WITHHELD_ID, self._title_key(ref)) if ref.title else None

    def _withheld_link(self, ref: PageRef) -> Link | None:
        page_id = self._withheld_id(ref)
        return Link(page_url(self.site, page_id), _WITHHELD_TITLE) if page_id else None

    def _unexported_id(self, ref: PageRef) -> str | None:
        if not ref.title:
            return None
        return self.needs.dependencies.unexported_id(self._space_key(ref), self._title_key(ref))

    def _possible_owners(self, owner: str | None, ref: FileRef) -> Iterator[str]:
        """A media node's `collection` can name another page than the one that holds its file."""
        if owner:
            yield owner
        if ref.media_id:
            yield self.reading.id
            if holder := self.needs.dependencies.ask(lookups.MEDIA_OWNER, ref.media_id):
                yield holder

    def _find_file(self, page_id: str, name: str | None, some_id: str | None) -> FileTarget | None:
        if page_id == self.host.info.id:
            file = self.host.files.find(some_id or "", name or "")
        else:
            self.needs.file_owners.add(page_id)
            file = self.needs.dependencies.ask(lookups.FILE, file_subject(page_id, some_id or "", name or ""))
        if file is None:
            self.needs.lacking_files.add(page_id)
        return file

    def _link(self, target: LinkTarget) -> Link:
        href = "" if target.id == self.host.info.id else self._href(target.path)
        return Link(href, target.title, True, None, target.id)

    def _href(self, path: str) -> str:
        return self.host.href(path, start=self.host.path)

    def _file_link(self, page_id: str, name: str, path: str) -> Link:
        return Link(self._href(path) if path else file_url(self.site, page_id, name), name, bool(path))

    def _rebased(self, branches: list[Branch] | None) -> list[Branch] | None:
        return branches and [
            replace(each, href=self._href(each.href)) if each.href and "://" not in each.href else each
            for each in branches
        ]


def _plus_or_space(text: str | None) -> list[str | None]:
    """In a file's address, `+` can be itself or stand for a space."""
    return [text, text.replace("+", " ")] if text and "+" in text else [text]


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


class SinglePageResolver(StandaloneResolver, frozen=True):
    """No space was listed, so a list of pages would be wrong. A note takes its place."""

    def authors(self, ref: PageRef, depth: int | None) -> list[str] | None:
        return super().authors(ref, depth) if depth == 0 else None

    def _unlisted(self, *_: object, **__: object) -> None:
        return None

    descendants = space_tree = labelled = newest = space_labels = _unlisted
