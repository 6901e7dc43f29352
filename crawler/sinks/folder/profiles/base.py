"""What a profile decides. The defaults here give a folder of plain GitHub Markdown. Pure."""

from collections.abc import Mapping, Sequence
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from crawler.hrefs import rebased
from crawler.markdown import GITHUB, Branch, Dialect, render_index
from crawler.sinks.folder.layouts import FlatLayout
from crawler.sinks.protocol import Listing
from crawler.state.records import PageRecord

FrontMatter = Mapping[str, str | int | bool | Sequence[str] | None]


class Contents(Struct, frozen=True):
    """All that a folder holds, for the files that are made from the whole of it."""

    title: str
    listings: Sequence[Listing]
    """One for each space. A local `href` is encoded, and starts from the layout's index."""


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
    redirects: bool = False

    def front_matter(self, record: PageRecord) -> FrontMatter:
        """Keys to add to the usual ones, or to replace. An empty value leaves its key out."""
        return {}

    def own_files(self, contents: Contents) -> Mapping[str, str]:
        """More files that every run keeps up to date, by path.

        In a whole site this is asked for the root, and for each space with `layout.above` set.
        """
        return {}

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

    def index_texts(self, listings: Sequence[Listing]) -> dict[str, str]:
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
        return {
            index: render_index(title, sections, self.dialect),
            **self.own_files(Contents(title, listings)),
        }
