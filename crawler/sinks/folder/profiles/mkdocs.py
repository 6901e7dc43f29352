"""A site for Zensical or MkDocs: our settings in one file, which the user's `mkdocs.yml` inherits."""

import html
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote

from crawler.markdown import MKDOCS, MKDOCS_EXTENSIONS, yaml_string
from crawler.sinks.folder.layouts import NestedLayout
from crawler.sinks.folder.profiles.base import (
    Contents,
    FrontMatter,
    Profile,
    ReadFile,
    TreeItem,
    bundled_files,
)
from crawler.sinks.folder.redirects import page_address, portable, redirect_pages, refresh_tag
from crawler.state.records import PageRecord

_GENERATED = "mkdocs.generated"
_DETACHED = "mkdocs-theme"
_INHERITED = "mkdocs.base.yml"
# Every page holds the sidebar, so with the whole tree in it a site grows as the square of its pages.
_MAX_PAGES_IN_SIDEBAR = 500
_HTML_MARKUP = re.compile(r"<|&(?=#?\w+;)")
_FRONT_PAGE = "---\nsearch:\n  exclude: true\n---\n\n"
_INHERIT = re.compile(rf"""^INHERIT: *["']?(?:\./)?{_GENERATED}\.yml.*\n?""", re.MULTILINE)
_ABOUT_EXPORTS = re.compile(r"^# (?:Yours to change|If you add `hooks`|Rewritten by every).*\n", re.MULTILINE)
# A key at the top of a YAML file, with the comments above it and all that is indented below.
_SETTING = re.compile(r"""^(?:#.*\n)*["']?(\w+)["']? *:.*\n?(?:[ \t\r-].*\n?|\n)*""", re.MULTILINE)

_STARTER = f"""\
# Yours to change: no export rewrites this file. What you set here overrides the inherited one.
# If you add `hooks`, list {_GENERATED}/hooks.py among them.
INHERIT: {_GENERATED}.yml
"""
_SETTINGS = """\
# Rewritten by every export. Put your own settings in mkdocs.yml.
site_name: {title}
# For MkDocs.
hooks:
  - {generated}/hooks.py
theme:
  name: mkdocs
  # For Zensical, which then takes its own theme.
  custom_dir: {generated}/zensical
  features: [{features}]
  sidebar: true
  # These two would load files from other hosts.
  highlightjs: false
  font: false
# Manifests are not for readers.
exclude_docs: |
  /*/metadata.json
  /*/redirects.json
# The lists of all pages.
not_in_nav: |
  /index.md
  /*/index.md
# As a mapping, which the user's own merges with.
markdown_extensions:
{extensions}
extra:
  status:
    archived: Archived
  # For the hooks.
  confluence_export:
    markdown_extensions: [{extension_list}]
    features: [{features}]
nav:
"""


class _MkDocs(Profile, frozen=True):
    def front_matter(self, record: PageRecord) -> FrontMatter:
        return {
            "title": _as_html(record.title),
            # Themes show any status as an icon.
            "status": "" if record.status == "current" else record.status,
            "tags": [_as_html(label) for label in record.labels],
        }

    def with_own_files(self, index: str, contents: Contents) -> dict[str, str]:
        """The front page sends its reader on to the home page, whose own path must stay."""
        if contents.home and not self.layout.above:
            tag = refresh_tag(page_address(unquote(contents.home)))
            index = f"{_FRONT_PAGE}{index}\n{tag}\n"
        return super().with_own_files(index, contents)

    def own_files(self, contents: Contents) -> Mapping[str, str]:
        if self.layout.above:
            return {}
        pages = sum(len(each.pages) + len(each.posts) for each in contents.listings)
        features = ["navigation.indexes", "navigation.path"]
        features += ["navigation.prune"] if pages > _MAX_PAGES_IN_SIDEBAR else []
        settings = _SETTINGS.format(
            title=_label(contents.title),
            generated=_GENERATED,
            features=", ".join(features),
            extensions="\n".join(f"  {name}: {{}}" for name in MKDOCS_EXTENSIONS),
            extension_list=", ".join(MKDOCS_EXTENSIONS),
        )
        tree = contents.tree() if contents.home else [TreeItem("Contents", "index.md"), *contents.tree()]
        return {
            f"{_GENERATED}.yml": settings + "".join(_nav(tree, "  ")),
            **{f"{_GENERATED}/{name}": text for name, text in bundled_files(self.name).items()},
            **self._redirects(contents),
        }

    def detached_files(self, read: ReadFile) -> Iterator[tuple[str, str | None]]:
        own, ours = read("mkdocs.yml") or _STARTER, read(f"{_GENERATED}.yml")
        if ours and _INHERIT.search(own):
            yield from _merged(own, ours)
        elif ours and _GENERATED in own:
            yield _INHERITED, _unmarked(ours)
            yield "mkdocs.yml", _unmarked(own)
        yield f"{_GENERATED}.yml", None
        # Its list of all pages would break the build as soon as one of them is moved.
        index = read(self.layout.index, if_unedited=True) or ""
        if index.startswith(_FRONT_PAGE):
            lines = index.removeprefix(_FRONT_PAGE).splitlines()
            home = next(line for line in lines if line.startswith("- "))
            yield self.layout.index, f"{_FRONT_PAGE}{lines[0]}\n\n{home}\n\n{lines[-1]}\n"

    def _redirects(self, contents: Contents) -> dict[str, str]:
        """Zensical can only copy files. The hooks add those whose names not every system can hold."""
        pages = redirect_pages(contents.addresses, self.layout.root)
        files = {self.layout.root + path: pages.pop(path) for path in portable(list(pages))}
        if pages:
            files[f"{_GENERATED}/more_redirects.json"] = (
                json.dumps(pages, ensure_ascii=False, indent=1) + "\n"
            )
        return files


def _merged(own: str, ours: str) -> Iterator[tuple[str, str]]:
    """Our settings join the user's. Only a mapping that both have is still inherited, and so merged."""
    keys = {match[1] for match in _SETTING.finditer(own)}
    settings = {match[1]: match[0] for match in _SETTING.finditer(_unmarked(ours))}
    shared = "".join(
        settings.get(key, "") for key in ("theme", "markdown_extensions", "extra") if key in keys
    )
    if shared:
        yield _INHERITED, shared
    own = _unmarked(own if shared else _INHERIT.sub("", own)).rstrip()
    added = "".join(text for key, text in settings.items() if key not in keys)
    yield "mkdocs.yml", f"{own}\n\n{added}" if own else added


def _unmarked(settings: str) -> str:
    settings = _ABOUT_EXPORTS.sub("", settings).replace(f"{_GENERATED}.yml", _INHERITED)
    return settings.replace(f"{_GENERATED}/", f"{_DETACHED}/")


def _nav(items: Sequence[TreeItem], indent: str) -> Iterator[str]:
    """A section is not a page, so a parent is its own first child. Themes join the two if it is an index."""
    for item in items:
        below = list(_nav(item.children, f"{indent}  "))
        # MkDocs looks a path up as it is written, and does not decode it.
        place = item.href and yaml_string(item.href if "://" in item.href else unquote(item.href))
        # An index with no section of its own would be joined with the one that it lies in.
        if below or (item.href or "").endswith("/index.md"):
            yield f"{indent}- {_label(item.title)}:\n"
            yield f"{indent}  - {_label(item.title)}: {place}\n" if place else ""
            yield from below
        elif place:
            yield f"{indent}- {_label(item.title)}: {place}\n"


def _label(title: str) -> str:
    """Themes put a label into their HTML as it is, in attributes too."""
    return yaml_string(html.escape(title))


def _as_html(text: str) -> str:
    """Themes put front matter between tags as it is. Most titles stay the same."""
    return _HTML_MARKUP.sub(lambda match: html.escape(match[0]), text)


PROFILE = _MkDocs(
    "mkdocs",
    NestedLayout(root="docs/"),
    MKDOCS,
    publishes=True,
    lists_every_page=True,
    theme_directories=(_GENERATED, _DETACHED),
    starters={"mkdocs.yml": _STARTER},
    git_ignore="# What `mkdocs build` makes.\n/site/\n",
)
