"""MkDocs hooks for a Confluence export.

A list in mkdocs.yml replaces the inherited one, so what the pages need is added here, after both are read.
"""

from __future__ import annotations

import html
import json
import re
import shutil
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Template
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority, get_plugins
from mkdocs.structure.files import Files
from mkdocs.structure.pages import Page

_HERE = Path(__file__).parent
_SETTINGS = "confluence_export"
_ZENSICAL = _HERE / "zensical"
_BOOKKEEPING = re.compile(r"[^/]+/(?:metadata|redirects)\.json")


@event_priority(100)
def on_config(config: MkDocsConfig) -> None:
    theme = config.theme
    if "sidebar" not in theme:
        # `theme: name`, written on one line, has replaced the inherited settings.
        theme.update(sidebar=True, highlightjs=False, font=False)
    if theme.custom_dir and Path(theme.custom_dir).resolve() == _ZENSICAL.resolve():
        theme.dirs.remove(theme.custom_dir)
    theme["features"] = [*(theme.get("features") or ()), *config.extra[_SETTINGS]["features"]]
    _add_extensions(config)
    _add_search(config)
    if theme.name == "mkdocs" and theme.get("sidebar"):
        theme.dirs.insert(int(theme.custom_dir in theme.dirs), str(_HERE / "sidebar"))


def _add_extensions(config: MkDocsConfig) -> None:
    present = {name.removeprefix("markdown.extensions.") for name in config.markdown_extensions}
    needed = config.extra[_SETTINGS]["markdown_extensions"]
    config.markdown_extensions += [name for name in needed if name not in present]
    highlighted = config.theme.get("highlightjs") or present & {"codehilite", "pymdownx.highlight"}
    if not highlighted and find_spec("pygments"):
        config.markdown_extensions.append("codehilite")
        config.mdx_configs["codehilite"] = {"css_class": "highlight", "guess_lang": False}


def _add_search(config: MkDocsConfig) -> None:
    """Unless the user has turned every plugin off."""
    listed = [name for name in config.plugins if name not in config.hooks]
    if listed and not any("search" in name for name in listed):
        name = "material/search" if config.theme.name == "material" else "search"
        plugin = get_plugins()[name].load()()
        plugin.load_config({})
        config.plugins[name] = plugin


def on_files(files: Files, config: MkDocsConfig) -> None:
    for file in list(files):
        if _BOOKKEEPING.fullmatch(file.src_uri) and file.src_dir == config.docs_dir:
            files.remove(file)


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> None:
    if "title" in page.meta:  # Some themes put it into attributes.
        page.meta["title"] = html.escape(html.unescape(str(page.meta["title"])))


@event_priority(-100)  # After search has read the page.
def on_page_context(context: Any, page: Page, config: MkDocsConfig, nav: Any) -> None:
    page.content = _page_template().render(page=page, content=page.content, tags=context.get("tags"))


@cache
def _page_template() -> Template:
    template: Template = Template((_ZENSICAL / "page.html").read_text(encoding="utf-8"))
    return template


@event_priority(-100)  # After search has written its index.
def on_post_build(config: MkDocsConfig) -> None:
    site = Path(config.site_dir)
    if "search" in config.plugins:
        _tidy_search(site / "search" / "search_index.json")
    _add_redirects(site)
    _keep_out_of_git(site)


def _tidy_search(path: Path) -> None:
    """MkDocs' own search lists a page again under its first heading, and escapes titles a second time."""
    index = json.loads(path.read_bytes())
    front_page = path.parent.with_name("index.html")
    is_redirect = front_page.exists() and b'<meta http-equiv="refresh"' in front_page.read_bytes()
    entries = [entry for entry in index["docs"] if not (is_redirect and entry["location"][:1] in ("", "#"))]
    if "index" not in index:  # A prebuilt one refers to every entry.
        index["docs"] = [
            entry
            for before, entry in zip([None, *entries], entries, strict=False)
            if not (before and entry["location"].startswith(f"{before['location']}#"))
        ]
    for entry in entries:
        entry["title"] = html.unescape(entry["title"] or "")
    path.write_text(json.dumps(index, separators=(",", ":")), encoding="utf-8")


def _add_redirects(site: Path) -> None:
    """Those that cannot lie in docs/, as not every system allows their names."""
    source = _HERE / "more_redirects.json"
    for path, text in json.loads(source.read_bytes()).items() if source.exists() else ():
        with suppress(OSError):
            (site / path).parent.mkdir(parents=True, exist_ok=True)
            with (site / path).open("x", encoding="utf-8") as file:
                file.write(text)


def _keep_out_of_git(site: Path) -> None:
    shutil.rmtree(_HERE / "__pycache__", ignore_errors=True)
    # The folder may have had a .gitignore of its own before the export.
    rules = _HERE.parent / ".gitignore"
    is_ignored = rules.is_file() and re.search(rb"(?m)^/?site/?\r?$", rules.read_bytes())
    if site == _HERE.parent / "site" and not is_ignored:
        (site / ".gitignore").write_text("*\n", encoding="utf-8")
