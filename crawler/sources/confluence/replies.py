"""Reading JSON replies, tolerantly: what is absent or of another type reads as empty."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from crawler.clock import in_utc
from crawler.errors import RequestError

T = TypeVar("T")
Row = dict[str, Any]

SAFE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
UTC_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?Z", re.ASCII)
# An escaped backslash and a whole pair match first, so that the group catches only a lone surrogate.
ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


class MalformedError(RequestError):
    pass


class PagingError(RequestError):
    """The list's links lead nowhere, so what was read may be a part of it."""


class Batch(msgspec.Struct):
    """One part of a list. Rows are decoded one at a time, so that a large reply does not hold the loop."""

    results: list[msgspec.Raw]
    links: Any = msgspec.field(default=None, name="_links")
    next_cursor: Any = msgspec.field(default=None, name="nextCursor")
    total: Any = msgspec.field(default=None, name="totalCount")
    total_size: Any = msgspec.field(default=None, name="totalSize")

    @property
    def next_link(self) -> str:
        return text(self.links, "next")


ROW_DECODER = msgspec.json.Decoder(Row)
ARRAY_DECODER = msgspec.json.Decoder(list[Row])
BATCH_DECODER = msgspec.json.Decoder(Batch)


def decode_row(data: bytes | msgspec.Raw) -> Row:
    return _decode(ROW_DECODER, data)


def decode_array(data: bytes) -> list[Row]:
    return _decode(ARRAY_DECODER, data)


def decode_batch(data: bytes) -> Batch:
    return _decode(BATCH_DECODER, data)


def _decode(decoder: msgspec.json.Decoder[T], data: bytes | msgspec.Raw) -> T:
    try:
        try:
            return decoder.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # One damaged character in a title must not cost the whole reply.
            source = bytes(data).decode("utf-8-sig", errors="replace")
            return decoder.decode(ESCAPES.sub(lambda match: "\ufffd" if match[1] else match[0], source))
    except (msgspec.ValidationError, RecursionError) as error:
        raise RequestError(f"the reply has an unexpected shape ({error})") from None
    except msgspec.DecodeError:
        raise MalformedError("the reply is not JSON") from None


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return value


def text(row: Any, key: str, inner: str = "", *path: str) -> str:
    # `dig` is written out here and in `number`, as they run dozens of times a page.
    value = row.get(key) if type(row) is dict else None
    if inner:
        value = value.get(inner) if type(value) is dict else None
        value = dig(value, *path) if path else value
    if type(value) is str:
        return value
    return str(value) if type(value) is int else ""


def number(row: Any, *path: str) -> int | None:
    value = row
    for key in path:
        value = value.get(key) if type(value) is dict else None
    if value is None or type(value) is int:
        return value
    return int(value) if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,19}", value) else None


def flag(row: Any, *path: str) -> bool | None:
    value = dig(row, *path)
    return value if isinstance(value, bool) else None


def optional_id(row: Any, key: str, inner: str = "") -> str | None:
    """Ids end up in file names and routes, so one that could change their meaning is an error."""
    value = text(row, key, inner)
    if value and not SAFE_ID.fullmatch(value):
        raise RequestError(f"the reply has an id that is not safe to use: {value[:40]!a}")
    return value or None


def required_id(row: Any, key: str = "id") -> str:
    if type(row) is dict and type(value := row.get(key)) is str and SAFE_ID.fullmatch(value):
        return value  # as nearly all are
    if value := optional_id(row, key):
        return value
    raise RequestError(f"the reply has a row without its {key}")


def moment(row: Any, key: str, inner: str = "") -> str:
    """A time in UTC, from ISO 8601 or epoch milliseconds."""
    value = text(row, key, inner)
    return value and _as_utc(value)


@lru_cache(maxsize=4)  # a row often gives one time twice
def _as_utc(value: str) -> str:
    if match := UTC_TIME.fullmatch(value):
        return match[1] + "Z"
    try:
        time = (
            datetime.fromtimestamp(int(value) / 1000, UTC)
            if value.isdigit()
            else datetime.fromisoformat(value)
        )
        return in_utc(time)
    except (ValueError, OverflowError, OSError):
        return ""
