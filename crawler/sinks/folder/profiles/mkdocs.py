"""MkDocs' configuration: ours in one file, which the user's `mkdocs.yml` inherits, and the hooks it names."""

import html
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct, field

from crawler.markdown import MKDOCS, MKDOCS_EXTENSIONS, Branch, yaml_string
from crawler.sinks.folder.layouts import NestedLayout
from crawler.sinks.folder.profiles.base import Contents, Profile
from crawler.sinks.protocol import Listing

_GENERATED = "mkdocs.generated.yml"
_THEME = "mkdocs.generated"
_THEME_FILES = ("hooks.py", "sidebar/main.html", "sidebar/css/sidebar.css")
_MARKDOWN_ENDINGS = ("md", "markdown", "mdown", "mkdn", "mkd")
# MkDocs and its themes recurse over the navigation.
_MAX_DEPTH = 12
_PARENT_LABEL = "Overview"

_GIT_IGNORE = "# What `mkdocs build` makes.\n/site/\n"
_STARTERS = {
    "mkdocs.yml": (
        "# Yours to change: no export rewrites this file. What you set here overrides the inherited one.\n"
        f"# If you add `hooks`, list {_THEME}/hooks.py among them.\n"
        f"INHERIT: {_GENERATED}\n"
    )
}

_SETTINGS = """\
# Rewritten by every export. Put your own settings in mkdocs.yml.
site_name: {title}
hooks:
  - {theme}/hooks.py
theme:
  name: mkdocs
  sidebar: true
  # The site loads nothing from other hosts.
  highlightjs: false
  font: false
# MkDocs would build an attached Markdown file as a page, and judge its links. Manifests are not for readers.
exclude_docs: |
  /*/metadata.json
  /*/redirects.json
{excluded}
# In a whole site, the list of a space's pages is reached from the front page.
not_in_nav: /*/index.md
# As a mapping, which the user's own merges with.
markdown_extensions:
{extensions}
# For the hooks.
extra:
  confluence_export:
    markdown_extensions: [{extension_list}]
    parent_label: {parent_label}
nav:
"""


class _Item(Struct):
    title: str
    href: str | None = None
    children: list["_Item"] = field(default_factory=list)


class _MkDocs(Profile, frozen=True):
    def own_files(self, contents: Contents) -> Mapping[str, str]:
        return {} if self.layout.above else _generated(contents.title, contents.listings)


PROFILE = _MkDocs(
    "mkdocs",
    NestedLayout(root="docs/"),
    MKDOCS,
    publishes=True,
    lists_every_page=True,
    starters=_STARTERS,
    git_ignore=_GIT_IGNORE,
)


def _generated(title: str, listings: Sequence[Listing]) -> Mapping[str, str]:
    settings = _SETTINGS.format(
        title=_label(title),
        theme=_THEME,
        excluded="\n".join(
            f"  {above}/attachments/*.{ending}" for above in ("", "/*") for ending in _MARKDOWN_ENDINGS
        ),
        extensions="\n".join(f"  {name}: {{}}" for name in MKDOCS_EXTENSIONS),
        extension_list=", ".join(MKDOCS_EXTENSIONS),
        parent_label=_PARENT_LABEL,
    )
    by_name = sorted(listings, key=lambda each: (each.space.key.startswith("~"), each.space.name.casefold()))
    spaces = [_space_items(listing, is_alone=len(listings) == 1) for listing in by_name]
    items = [_Item("Contents", "index.md"), *(item for items in spaces for item in items)]
    source = Path(__file__).with_name("mkdocs_theme")
    return {
        _GENERATED: settings + "".join(_lines(items, "  ")),
        **{f"{_THEME}/{name}": (source / name).read_text(encoding="utf-8") for name in _THEME_FILES},
    }


def _space_items(listing: Listing, *, is_alone: bool) -> list[_Item]:
    """As in Confluence's sidebar, the home page stands for the space and its children come first."""
    name, items = listing.space.name, _nested(listing.pages)
    items.append(_Item("Blog", children=_nested(listing.posts)))
    if not (listing.starts_at_home or items[0].title == name):
        return items if is_alone else [_Item(name, children=items)]
    home, *others = items
    if is_alone:
        return [_Item(home.title, home.href), *home.children, *others]
    return [_Item(name, home.href, [*home.children, *others])]


def _nested(branches: Sequence[Branch]) -> list[_Item]:
    levels: list[list[_Item]] = [[]]
    for branch in branches:
        depth = min(branch.depth, _MAX_DEPTH - 1)
        item = _Item(f"{branch.title} ({branch.note})" if branch.note else branch.title, branch.href)
        levels[depth].append(item)
        levels[depth + 1 :] = [item.children]
    return levels[0]


def _lines(items: Sequence[_Item], indent: str) -> Iterator[str]:
    for item in items:
        if below := list(_lines(item.children, f"{indent}  ")):
            yield f"{indent}- {_label(item.title)}:\n"
            yield from _lines([_Item(_PARENT_LABEL, item.href)], f"{indent}  ")
            yield from below
        elif item.href:
            # MkDocs looks a path up as it is written, and does not decode it.
            place = item.href if "://" in item.href else unquote(item.href)
            yield f"{indent}- {_label(item.title)}: {yaml_string(place)}\n"


def _label(title: str) -> str:
    """Themes put a title into their HTML as it is, in attributes too."""
    return yaml_string(html.escape(title))
