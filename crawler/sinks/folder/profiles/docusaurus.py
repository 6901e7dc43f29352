"""A Docusaurus site: our settings in one folder, which the user's `docusaurus.config.js` builds on."""

import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from crawler.markdown import MDX
from crawler.sinks.folder.layouts import NestedLayout
from crawler.sinks.folder.profiles.base import (
    Contents,
    FrontMatter,
    Profile,
    ReadFile,
    TreeItem,
    bundled_files,
)
from crawler.sinks.folder.redirects import redirect_pages
from crawler.state.records import PageRecord

_GENERATED = "docusaurus.generated"
_DETACHED = "docusaurus-theme"
_STARTER = "package.json"
# The bundler reads these in a path as its own syntax. Names that differ only so are never both given.
_BUNDLER_SYNTAX = str.maketrans("!#", "！＃")
_CONFIG = f"""\
// Yours to change: no export rewrites this file. It builds on {_GENERATED}/, which every export does.
const base = require('./{_GENERATED}/config.js');

module.exports = async () => ({{
  ...(await base()),
  url: 'https://docs.example.com',
  baseUrl: '/',
}});
"""


class _Docusaurus(Profile, frozen=True):
    def front_matter(self, record: PageRecord) -> FrontMatter:
        return {"tags": record.labels}

    def attachment_path(self, path: str) -> str:
        return super().attachment_path(path.translate(_BUNDLER_SYNTAX))

    def own_files(self, contents: Contents) -> Mapping[str, str]:
        if self.layout.above:
            return {}
        home = contents.home
        tree = contents.tree() if home else [TreeItem("Contents", "index.md"), *contents.tree()]
        site = {
            "title": contents.title,
            "home": _doc_id(home) if home else "",
            "hidden": ["index.md"] if home else [],
            "lists": [f"{name}/index" for name in contents.directories.values()],
            "tree": list(map(_sidebar_item, tree)),
            "redirects": redirect_pages(contents.addresses, self.layout.root, front_page=unquote(home or "")),
        }
        files = {
            "site.json": json.dumps(site, ensure_ascii=False, indent=1) + "\n",
            **bundled_files(self.name),
        }
        return {f"{_GENERATED}/{name}": text for name, text in files.items() if name != _STARTER}

    def detached_files(self, read: ReadFile) -> Iterator[tuple[str, str | None]]:
        for name in (f"docusaurus.config.{ending}" for ending in ("js", "cjs", "mjs", "ts")):
            if config := read(name):
                config = config.replace(_CONFIG.splitlines(keepends=True)[0], "")
                yield name, config.replace(_GENERATED, _DETACHED)
        # A site with a home page does not show the list of all pages.
        site = read(f"{_GENERATED}/site.json", if_unedited=True)
        if site and json.loads(site)["home"] and read(self.layout.index, if_unedited=True):
            yield self.layout.index, None


def _doc_id(href: str) -> str:
    return unquote(href).removesuffix(".md")


def _sidebar_item(item: TreeItem) -> dict[str, Any]:
    place = {} if not item.href else {"url": item.href} if "://" in item.href else {"id": _doc_id(item.href)}
    return {"title": item.title, **place, "children": list(map(_sidebar_item, item.children))}


PROFILE = _Docusaurus(
    "docusaurus",
    NestedLayout(root="docs/"),
    MDX,
    publishes=True,
    lists_every_page=True,
    theme_directories=(_GENERATED, _DETACHED),
    starters={"docusaurus.config.js": _CONFIG, _STARTER: bundled_files("docusaurus")[_STARTER]},
    git_ignore="# What `npm install` and `npm run build` make.\n/node_modules/\n/.docusaurus/\n/build/\n",
)
