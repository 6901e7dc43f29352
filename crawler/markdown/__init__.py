"""Confluence documents in, Markdown out. Pure: the world outside a document is reached through a Resolver.

A body is read into a tree (`readers`), its macros and links are expanded (`expansion`, `macros`, `links`),
and the result is written in a dialect (`writers`).
"""

from crawler.markdown.comments import render_comments
from crawler.markdown.dialect import AZURE, GITHUB, MDX, MKDOCS, MKDOCS_EXTENSIONS, OBSIDIAN, Dialect
from crawler.markdown.expansion import Options
from crawler.markdown.links import Fragments
from crawler.markdown.page import (
    Part,
    Rendered,
    front_matter,
    may_list_pages,
    render_index,
    render_page,
    site_options,
    to_markdown,
    yaml_string,
)
from crawler.markdown.readers import parse
from crawler.markdown.resolver import Branch, FileInfo, FileRef, Link, PageInfo, PageRef, Resolver, Source
from crawler.markdown.tree import Document, Macro

RENDERER_VERSION = 3
"""Raise it whenever the same input gives other Markdown: exports then render their pages again."""

__all__ = [
    "AZURE",
    "GITHUB",
    "MDX",
    "MKDOCS",
    "MKDOCS_EXTENSIONS",
    "OBSIDIAN",
    "RENDERER_VERSION",
    "Branch",
    "Dialect",
    "Document",
    "FileInfo",
    "FileRef",
    "Fragments",
    "Link",
    "Macro",
    "Options",
    "PageInfo",
    "PageRef",
    "Part",
    "Rendered",
    "Resolver",
    "Source",
    "front_matter",
    "may_list_pages",
    "parse",
    "render_comments",
    "render_index",
    "render_page",
    "site_options",
    "to_markdown",
    "yaml_string",
]
