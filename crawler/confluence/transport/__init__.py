"""HTTP: credentials, the rate limit, retries and error translation. Nothing else touches aiohttp."""

from crawler.confluence.transport.access import load_access
from crawler.confluence.transport.core import Transport
from crawler.confluence.transport.download import download
from crawler.confluence.transport.failures import LoginPageError, MovedError, TransientError
from crawler.confluence.transport.wire import Wire

__all__ = ["LoginPageError", "MovedError", "TransientError", "Transport", "Wire", "download", "load_access"]
