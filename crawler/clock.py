"""The time, as the export writes it."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from time import time as seconds_now


def now(offset: timedelta = timedelta()) -> str:
    return _at(int(seconds_now() + offset.total_seconds()))


@lru_cache(maxsize=1)  # Hundreds of pages are written in one second, and share its text.
def _at(second: int) -> str:
    return in_utc(datetime.fromtimestamp(second, UTC))


def in_utc(time: datetime) -> str:
    """A time that names no zone is taken to be in UTC."""
    return (time.astimezone(UTC) if time.tzinfo else time).isoformat()[:19] + "Z"
