"""MkDocs hooks for a Confluence export. Every export rewrites its copy of this file.

A list in mkdocs.yml replaces the inherited one, so what the pages need is added here, after both are read.
"""

from __future__ import annotations

import html
import json
import re
import shutil
from contextlib import suppress
from datetime import date
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority, get_plugins
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.nav import Link, Section
from mkdocs.structure.pages import Page

_HERE = Path(__file__).parent
_SETTINGS = "confluence_export"
_ATTACHMENT = re.compile(r"(?:[^/]+/)?attachments/[^/]+")
_BOOKKEEPING = re.compile(r"[^/]+/(?:metadata|redirects)\.json")
_TASK = re.compile(r"<li>(?=\s*(?:<p>)?[☐☑])")
# An author whose name is not known is given by account id or user key.
_USER_ID = re.compile(r"[0-9a-f]{24,32}|\w+:[0-9a-f-]{36}")
# Every page holds the sidebar, so with the whole tree in it a site grows as the square of its pages.
_MAX_PAGES_IN_SIDEBAR = 500


class _Download(File):
    """An attached Markdown file, which is copied rather than built."""

    def is_documentation_page(self) -> bool:
        return False


@event_priority(100)
def on_config(config: MkDocsConfig) -> None:
    theme = config.theme
    if "sidebar" not in theme:
        # `theme: name`, written on one line, has replaced the inherited settings.
        theme.update(sidebar=True, highlightjs=False, font=False)
    _add_extensions(config)
    _add_search(config)
    if theme.name == "mkdocs" and theme.get("sidebar"):
        theme.dirs.insert(1 if theme.custom_dir else 0, str(_HERE / "sidebar"))
    if theme.name == "material":
        theme["features"] = [*(theme["features"] or ()), "navigation.indexes"]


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
        elif file.is_documentation_page() and _ATTACHMENT.fullmatch(file.src_uri):
            files.remove(file)
            place = (file.src_uri, file.src_dir, file.dest_dir, file.use_directory_urls)
            files.append(_Download(*place, inclusion=InclusionLevel.INCLUDED))
    if len(files.documentation_pages()) > _MAX_PAGES_IN_SIDEBAR:
        config.theme["features"] = [*(config.theme.get("features") or ()), "navigation.prune"]


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> None:
    if "page_id" not in page.meta:
        return
    # Themes put a title into their HTML as it is, and Material would mark every `status: current`.
    page.meta["title"] = html.escape(str(page.meta.get("title", "")))
    if page.meta.get("status") == "current":
        del page.meta["status"]
    section, label = page.parent, config.extra[_SETTINGS]["parent_label"]
    is_first = section is not None and section.children[0] is page
    if (
        section
        and is_first
        and page.title == label
        and (page.meta["title"] != label or section.title == label)
    ):
        _make_own_page(section, page, config)


def _make_own_page(section: Section, page: Page, config: MkDocsConfig) -> None:
    """A section of MkDocs is not a page, so a parent is listed first among its own children."""
    theme = config.theme
    if theme.name == "mkdocs" and theme.get("sidebar"):
        section.own_page = page  # type: ignore[attr-defined]
    elif theme.name == "material":
        # Material joins a section with the page that is named so. The page's address is fixed by now.
        page.file.name = "index"
    else:
        section.children[0] = Link(str(page.title), page.url)
    page.title = page.meta["title"]


def on_page_content(content: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """A task's box takes the place of its bullet."""
    return _TASK.sub('<li style="list-style: none">', content)


@event_priority(-100)  # After search has read the page.
def on_page_context(context: Any, page: Page, config: MkDocsConfig, nav: Any) -> None:
    editor, time = (str(page.meta.get(key, "")) for key in ("last_modified_by", "last_modified_at"))
    facts = []
    if editor and not _USER_ID.fullmatch(editor):
        facts.append(f"by {html.escape(editor)}")
    with suppress(ValueError):
        day = date.fromisoformat(time[:10])
        facts.append(f'on <time datetime="{day}">{day.day} {day:%B %Y}</time>')
    if facts and page.content:
        byline = f'<p class="last-edited"><small>Last edited {" ".join(facts)}</small></p>'
        page.content = page.content.replace("</h1>", f"</h1>\n{byline}", 1)


@event_priority(-100)  # After search has written its index.
def on_post_build(config: MkDocsConfig) -> None:
    site = Path(config.site_dir)
    if "search" in config.plugins:
        _tidy_search(site / "search" / "search_index.json")
    _keep_out_of_git(site)


def _tidy_search(path: Path) -> None:
    """MkDocs' own search lists a page again under its first heading, and escapes titles a second time."""
    index = json.loads(path.read_bytes())
    entries = index["docs"]
    if "index" not in index:  # A prebuilt one refers to every entry.
        index["docs"] = [
            entry
            for before, entry in zip([None, *entries], entries, strict=False)
            if not (before and entry["location"].startswith(f"{before['location']}#"))
        ]
    for entry in entries:
        entry["title"] = html.unescape(entry["title"] or "")
    path.write_text(json.dumps(index, separators=(",", ":")), encoding="utf-8")


def _keep_out_of_git(site: Path) -> None:
    shutil.rmtree(_HERE / "__pycache__", ignore_errors=True)
    # The folder may have had a .gitignore of its own before the export.
    rules = _HERE.parent / ".gitignore"
    is_ignored = rules.is_file() and re.search(rb"(?m)^/?site/?\r?$", rules.read_bytes())
    if site == _HERE.parent / "site" and not is_ignored:
        (site / ".gitignore").write_text("*\n", encoding="utf-8")
