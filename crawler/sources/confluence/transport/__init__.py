"""HTTP: credentials, the rate limit, retries and error translation. Nothing else touches aiohttp."""

from crawler.sources.confluence.transport.access import load_access
from crawler.sources.confluence.transport.core import OnThrottle, Transport
from crawler.sources.confluence.transport.download import download
from crawler.sources.confluence.transport.failures import (
    SERVER_ERRORS,
    LoginPageError,
    MovedError,
    TooSlowError,
    TransientError,
)
from crawler.sources.confluence.transport.pace import LIMIT, BatchLimit, BatchSize, Pace
from crawler.sources.confluence.transport.wire import CLOSED, Wire

__all__ = [
    "CLOSED",
    "LIMIT",
    "SERVER_ERRORS",
    "BatchLimit",
    "BatchSize",
    "LoginPageError",
    "MovedError",
    "OnThrottle",
    "Pace",
    "TooSlowError",
    "TransientError",
    "Transport",
    "Wire",
    "download",
    "load_access",
]
