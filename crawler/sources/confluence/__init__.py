"""Everything that talks to Confluence. Requests go out here, and the model comes back."""

from crawler.sources.confluence.connection import Connection, connect

__all__ = ["Connection", "connect"]
