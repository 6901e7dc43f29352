"""What a profile decides. The defaults here give a folder of plain GitHub Markdown."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol, Self

from msgspec import Struct, field
from msgspec.structs import replace

from crawler.hrefs import rebased
from crawler.markdown import GITHUB, Branch, Dialect, render_index
from crawler.model import Space
from crawler.names import AS_TEXT
from crawler.sinks.folder.active_files import has_active_ending
from crawler.sinks.folder.layouts import FlatLayout
from crawler.sinks.protocol import Listing
from crawler.state.records import PageRecord

FrontMatter = Mapping[str, str | int | bool | Sequence[str] | None]

# Generators and their themes recurse over the navigation.
_MAX_DEPTH = 12


class TreeItem(Struct):
    """An entry of a site's navigation. A folder has no `href`, and a whiteboard's leads to Confluence."""

    title: str
    href: str | None = None
    children: list["TreeItem"] = field(default_factory=list)


class Contents(Struct, frozen=True):
    """All that a folder holds, for the files that are made from the whole of it."""

    title: str
    listings: Sequence[Listing]
    """One for each space. A local `href` is encoded, and starts from the layout's index."""
    addresses: Mapping[str, str] = {}
    """If redirects were asked for: the path that each of Confluence's addresses leads to."""
    directories: Mapping[Space, str] = {}
    """At the root of a whole site: the directory of each space, in the order of the index."""

    @property
    def home(self) -> str | None:
        """The `href` of the home page, if the folder holds just one space."""
        is_alone = len(self.listings) == 1 and self.listings[0].starts_at_home
        return self.listings[0].pages[0].href if is_alone else None

    def tree(self) -> list[TreeItem]:
        """The navigation of a site. Personal spaces come last."""
        ordered = sorted(
            self.listings, key=lambda each: (each.space.key[:1] == "~", each.space.name.casefold())
        )
        return [item for listing in ordered for item in _space_items(listing, is_alone=len(ordered) == 1)]


class ReadFile(Protocol):
    def __call__(self, path: str, *, if_unedited: bool = False) -> str | None:
        """The text of a file in the folder; None if there is no such file."""


class Profile(Struct, frozen=True):
    name: str
    layout: FlatLayout
    dialect: Dialect = GITHUB
    publishes: bool = False
    """Whether the folder is made to be shown to people who may not have had access in Confluence."""
    lists_every_page: bool = False
    """Whether `own_files` needs the tree of every space at the root of a whole site."""
    starters: Mapping[str, str] = field(default_factory=dict)
    """Files that are written if absent and then belong to the user, by path."""
    git_ignore: str = ""
    """The .gitignore for a folder that has none."""
    theme_directories: tuple[str, str] = ("", "")
    """Where its templates lie while exports rewrite them, and once the folder is detached."""
    redirects: bool = False
    largest_page: int | None = None
    largest_attachment: int | None = None
    """In bytes, if the destination has a limit."""

    def front_matter(self, record: PageRecord) -> FrontMatter:
        """Keys to add to the usual ones, or to replace. An empty value leaves its key out."""
        return {}

    def attachment_path(self, path: str) -> str:
        """Where a file lies whose content has not been looked at."""
        return path + AS_TEXT if self.publishes and has_active_ending(path) else path

    def own_files(self, contents: Contents) -> Mapping[str, str]:
        """More files that every run keeps up to date, by path.

        In a whole site this is asked for the root, and for each space with `layout.above` set.
        """
        return {}

    def detached_files(self, read: ReadFile) -> Iterator[tuple[str, str | None]]:
        """What `detach` writes, or with None removes. It may stop after any of them, and ask again."""
        return iter(())

    def shows_title(self, path: str, text: str, title: str) -> bool:
        """Whether the page's reader finds its title without front matter. `text` is what follows that."""
        return text.startswith((f"# {title}\n", f"# {title}\r\n"))

    def too_large(
        self, pages: Iterable[PageRecord], size_of: Callable[[str], int]
    ) -> Iterator[tuple[PageRecord, str]]:
        """A sentence about each file that is past the destination's limit, with its page."""
        for page in pages if self.largest_page else ():
            sizes = [(page.local_path, size_of(page.local_path), self.largest_page)]
            sizes += [(file.path, file.size, self.largest_attachment) for file in page.files if file.path]
            for path, size, limit in sizes:
                if limit and size > limit:
                    yield page, f"{path} is larger than the {limit >> 20} MB that {self.name} allows."

    @property
    def names(self) -> str:
        """As the manifest has it."""
        return "titles" if self.layout.by_title else ""

    def for_one_space(self, directory: str) -> Self:
        """The profile of one space of a whole site. What the site has once stays at its root."""
        return replace(
            self, layout=replace(self.layout, root="", above=directory), starters={}, git_ignore=""
        )

    def with_options(self, names: str, *, redirects: bool) -> Self:
        return replace(self, layout=replace(self.layout, by_title=names == "titles"), redirects=redirects)

    def index_texts(self, listings: Sequence[Listing], addresses: Mapping[str, str] = {}) -> dict[str, str]:
        """The list of all pages, and the profile's own files, by path."""
        index, is_one_space = self.layout.index, len(listings) == 1

        def linked(branches: Sequence[Branch]) -> list[Branch]:
            return [replace(branch, href=rebased(branch.href, start=index)) for branch in branches]

        listings = [each._replace(pages=linked(each.pages), posts=linked(each.posts)) for each in listings]
        sections = []
        for each in listings:
            headings = ("Pages", "Blog") if is_one_space else (each.space.name, f"{each.space.name}: blog")
            sections += [pair for pair in zip(headings, (each.pages, each.posts), strict=True) if pair[1]]
        title = listings[0].space.name if is_one_space else "Confluence export"
        return self.with_own_files(
            render_index(title, sections, self.dialect), Contents(title, listings, addresses)
        )

    def with_own_files(self, index: str, contents: Contents) -> dict[str, str]:
        """The text of the index, and the profile's own files, by path."""
        return {self.layout.index: index, **self.own_files(contents)}


@cache
def bundled_files(profile: str) -> Mapping[str, str]:
    """The texts under `files/<profile>/` in this package, by path."""
    top = Path(__file__).with_name("files") / profile
    paths = (path for path in sorted(top.rglob("*.*")) if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(top).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def _space_items(listing: Listing, *, is_alone: bool) -> list[TreeItem]:
    """As in Confluence's sidebar, the home page stands for the space and its children come first."""
    name, items = listing.space.name, _nested(listing.pages)
    items.append(TreeItem("Blog", children=_nested(listing.posts)))
    if not (listing.starts_at_home or items[0].title == name):
        return items if is_alone else [TreeItem(name, children=items)]
    home, *others = items
    if is_alone:
        return [TreeItem(home.title, home.href), *home.children, *others]
    return [TreeItem(name, home.href, [*home.children, *others])]


def _nested(branches: Sequence[Branch]) -> list[TreeItem]:
    levels: list[list[TreeItem]] = [[]]
    for branch in branches:
        depth = min(branch.depth, _MAX_DEPTH - 1)
        item = TreeItem(f"{branch.title} ({branch.note})" if branch.note else branch.title, branch.href)
        levels[depth].append(item)
        levels[depth + 1 :] = [item.children]
    return levels[0]
