"""The files at the root of a whole-site folder: the index of spaces, and what the profile adds. Pure."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from crawler.hrefs import rebased
from crawler.markdown import Branch, render_index
from crawler.model import Space
from crawler.sinks.folder.profiles import Contents, Profile
from crawler.sinks.protocol import Listing

_TITLE = "Confluence export"


def root_texts(
    profile: Profile, directories: Mapping[Space, str], listings: Sequence[Listing]
) -> dict[str, str]:
    """By path."""
    sections: dict[str, list[Branch]] = {"Spaces": [], "Personal spaces": []}
    for space in sorted(directories, key=lambda space: (space.name.casefold(), space.key)):
        heading = "Personal spaces" if space.key.startswith("~") else "Spaces"
        sections[heading].append(Branch(0, space.name, f"{directories[space]}/index.md", space.key))
    index = render_index(_TITLE, [section for section in sections.items() if section[1]], profile.dialect)
    return {profile.layout.index: index, **profile.own_files(Contents(_TITLE, listings))}


def below(listing: Listing, directory: str) -> Listing:
    """With links that start at the index of spaces."""

    def linked(branches: Sequence[Branch]) -> list[Branch]:
        return [
            replace(branch, href=rebased(branch.href, start="", prefix=f"{directory}/"))
            for branch in branches
        ]

    return listing._replace(pages=linked(listing.pages), posts=linked(listing.posts))
