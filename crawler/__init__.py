"""Export Confluence spaces to Markdown."""

from importlib import import_module
from typing import TYPE_CHECKING

from crawler.errors import CrawlerError
from crawler.result import ExportResult
from crawler.version import __version__

if TYPE_CHECKING:
    from crawler.client import Confluence, export_space, fetch_page, stream_pages
    from crawler.markdown import to_markdown
    from crawler.settings import Settings

__all__ = [
    "Confluence",
    "CrawlerError",
    "ExportResult",
    "Settings",
    "__version__",
    "export_space",
    "fetch_page",
    "stream_pages",
    "to_markdown",
]

# Loaded on first use: aiohttp and pydantic would otherwise cost `--help` half a second.
_HOMES = {
    "Confluence": "crawler.client",
    "Settings": "crawler.settings",
    "export_space": "crawler.client",
    "fetch_page": "crawler.client",
    "stream_pages": "crawler.client",
    "to_markdown": "crawler.markdown",
}


# Hidden from type checkers, which would otherwise accept any name at all.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
