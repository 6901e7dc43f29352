"""Everything that talks to Confluence. Requests go out here, and the model comes back."""

from crawler.confluence.client import Client
from crawler.confluence.connection import connect

__all__ = ["Client", "connect"]
