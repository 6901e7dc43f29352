"""The addresses and times that rows of both APIs carry."""

import base64
import zlib
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from urllib.parse import quote, quote_plus

SERVER_ZONE = timezone(timedelta(hours=1))


@lru_cache(4096)
def timestamp(seconds, *, cloud=True):
    """Cloud answers in UTC, Data Center in its server's zone."""
    moment = datetime.fromtimestamp(seconds, UTC if cloud else SERVER_ZONE)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def label_id(name):
    return str(zlib.crc32(name.encode(errors="replace")))


def tiny_link(node):
    return _tiny_link(node.number)


@lru_cache(4096)
def _tiny_link(number):
    code = base64.b64encode(number.to_bytes(8, "little")).decode().rstrip("=").rstrip("A")
    return "/x/" + code.replace("/", "-").replace("+", "_")


@lru_cache(4096)
def _in_path(title):
    return quote_plus(title, errors="replace")


def web_link(record, *, cloud=True):
    if record.type == "attachment":
        preview = quote(f"/{record.page_id}/{record.number}/{record.title}", safe="", errors="replace")
        return f"/pages/viewpageattachments.action?pageId={record.page_id}&preview={preview}"
    if record.type == "comment":
        return f"/pages/viewpage.action?pageId={record.page_id}&focusedCommentId={record.id}"
    key, title = record.space.alias, _in_path(record.title)
    if record.type == "blogpost":
        day = timestamp(record.edits[0].time)[:10].replace("-", "/")
        return f"/spaces/{key}/blog/{day}/{record.id}/{title}" if cloud else f"/display/{key}/{day}/{title}"
    if record.type == "page":
        return (
            f"/spaces/{key}/pages/{record.id}/{title}"
            if cloud
            else f"/pages/viewpage.action?pageId={record.id}"
        )
    return f"/spaces/{key}/{record.type}/{record.id}"


def download_link(file):
    name = quote(file.title, safe="", errors="replace")
    modified = int(file.edits[-1].time * 1000)
    query = f"version={file.version}&modificationDate={modified}&api=v2"
    return f"/download/attachments/{file.page_id}/{name}?{query}"
