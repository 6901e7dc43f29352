"""Reading the URLs that people copy and that pages link to, and writing them as Confluence does."""

import base64
import re
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address
from typing import get_args
from urllib.parse import SplitResult, parse_qsl, quote, quote_plus, unquote, unquote_plus, urlsplit

from msgspec.structs import replace

from crawler.model import Kind, Node, Value

MADE_UP_IDS = range(9 * 10**15, 2**53)
"""For pages that have no id in an HTML export: far above Confluence's own, yet exact as JSON numbers."""

_DEFAULT_PORTS = {"http": 80, "https": 443}
_DAY = r"(?P<day>\d{4}/\d\d/\d\d)"
_MOBILE_VIEW = "/plugins/servlet/mobile"
_ROUTES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?:/spaces/(?P<key>[^/]+))?/pages/(?:edit(?:-v2)?/)?(?P<id>\d+)(?:/.*)?",
        rf"/display/(?P<key>[^/]+)/(?:pages|blog/{_DAY})/(?P<id>\d+)(?:/.*)?",
        rf"/spaces/(?P<key>[^/]+)/blog/(?:{_DAY}/|edit(?:-v2)?/)?(?P<id>\d+)(?:/(?!\d\d(?:/\d\d)?$).*)?",
        r"/spaces/(?P<key>[^/]+)/(?P<kind>folder|whiteboard|database|embed)/(?P<id>\d+)(?:/.*)?",
        r"(?!/display/|/download/)(?:/spaces/[^/]+)?(?:/\w+)+\.action",
        r"/spaces/(?P<key>[^/]+)(?:/overview|(?P<section>/.+))?",
        rf"/display/(?P<key>[^/]+)(?:/(?:{_DAY}/)?(?P<title>.+))?",
        r"/download/(?:attachments|thumbnails)/(?P<id>\d+)/(?P<file>.+)",
        r"/download/(?:attachments|thumbnails)/embedded-page/(?P<key>[^/]+)/(?P<holder>.+)/(?P<file>[^/]+)",
        r"/rest/api/content/(?P<id>\d+)/child/attachment/(?P<attachment>\w+)/download",
        r"/x/(?P<tiny>[\w-]{1,11})",
        _MOBILE_VIEW,
    )
]
_KINDS: dict[str | None, Kind] = {kind: kind for kind in get_args(Kind)}
_PAGE_ACTIONS = (
    *("viewpage", "releaseview", "viewpageattachments", "tinyurl", "viewspace"),
    *("editpage", "editblogpost", "resumedraft"),
)
# Confluence swaps `-` and `_` the other way round from URL-safe base64.
_TINY_CHARACTERS = b"_-"
_SESSION = re.compile(r";jsessionid=[^/]*", re.IGNORECASE)
_COMMENT = re.compile(r"comment-[0-9]{4,}")
_PREVIEW = re.compile(r"/(\d+)/\w+/(.+)", re.ASCII)


class Address(Value, frozen=True):
    """What a URL names. With only `space_key`, a space."""

    id: str | None = None
    kind: Kind = "page"
    space_key: str | None = None
    title: str | None = None
    posting_day: str | None = None
    file_name: str | None = None
    attachment_id: str | None = None
    anchor: str | None = None
    side_view: bool = False
    """A view other than the content, such as a page's history or a space's settings."""


def origin(url: str) -> str | None:
    """Scheme, host and port in one spelling; None unless `url` is an absolute http(s) URL."""
    parts = _split(url)
    return f"{parts.scheme}://{_authority(parts.scheme, parts.netloc)}" if parts else None


def is_loopback(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def parse_address(url: str, site: str, aliases: Iterable[str] = ()) -> Address | None:
    """What an absolute URL names on `site`, whose other base URLs are `aliases`; None if it names nothing."""
    if parts := _split(url):
        for path in _paths_below(parts, (site, *aliases)):
            if address := _from_path(_SESSION.sub("", path).rstrip("/"), parts):
                return address
    return None


def leads_to_site(url: str, site: str, aliases: Iterable[str] = ()) -> bool:
    """Whether or not the URL names any content there."""
    parts = _split(url)
    return parts is not None and bool(_paths_below(parts, (site, *aliases)))


def _is_made_up(page_id: str) -> bool:
    """No site knows such a page, so it has no address."""
    return len(page_id) == 16 and page_id.isdecimal() and int(page_id) in MADE_UP_IDS


def page_url(site: str, page_id: str) -> str:
    """Empty, like each address below, if it is not known where the site is."""
    is_plain = page_id.isascii() and page_id.isalnum()
    url = f"{site}/pages/viewpage.action?pageId={page_id if is_plain else quote(page_id, safe='')}"
    return url if site and not _is_made_up(page_id) else ""


def container_url(site: str, space_key: str, node: Node) -> str:
    return site and f"{site}/spaces/{quote(space_key, safe='@')}/{node.kind}/{node.id}"


def title_url(site: str, space_key: str, title: str | None, posting_day: str | None = None) -> str:
    day = posting_day and quote(posting_day)
    parts = [site, "display", quote(space_key, safe="@"), day, quote_plus(title or "")]
    return site and "/".join(filter(None, parts))


def file_url(site: str, page_id: str, name: str) -> str:
    url = f"{site}/download/attachments/{quote(page_id, safe='')}/{quote(name, safe='')}"
    return url if site and not _is_made_up(page_id) else ""


def tiny_url(site: str, page_id: str) -> str | None:
    """None for an id that is not a number of 64 bits."""
    if _is_made_up(page_id) or not (page_id.isascii() and page_id.isdecimal() and 0 < int(page_id) < 2**64):
        return None
    code = base64.b64encode(int(page_id).to_bytes(8, "little"), altchars=_TINY_CHARACTERS)
    return f"{site}/x/{code.decode().rstrip('=A')}"


def _split(url: str) -> SplitResult | None:
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return None
    return parts if _authority(parts.scheme, parts.netloc) else None


@lru_cache(maxsize=64)  # most links lead to a few hosts
def _authority(scheme: str, netloc: str) -> str:
    """Host and port in one spelling; empty unless they are those of a web address."""
    parts = SplitResult(scheme, netloc, "", "", "")
    try:
        host, port = parts.hostname, parts.port
    except ValueError:
        return ""
    if not host or scheme not in _DEFAULT_PORTS:
        return ""
    host = f"[{host}]" if ":" in host else host
    return host if port in (None, _DEFAULT_PORTS[scheme]) else f"{host}:{port}"


@lru_cache(maxsize=64)
def _authority_and_prefix(base: str) -> tuple[str, str]:
    parts = _split(base)
    return (_authority(parts.scheme, parts.netloc), parts.path.rstrip("/")) if parts else ("", "")


def _paths_below(parts: SplitResult, bases: Iterable[str]) -> list[str]:
    # The scheme is not compared: old pages keep http links to a site that has moved to https.
    own, path = _authority(parts.scheme, parts.netloc), parts.path
    return [
        path[len(prefix) :]
        for authority, prefix in map(_authority_and_prefix, bases)
        if authority == own and f"{path}/".startswith(f"{prefix}/")
    ]


def _from_path(path: str, parts: SplitResult) -> Address | None:
    for pattern in _ROUTES:
        if route := pattern.fullmatch(path):
            break
    else:
        return None
    query, fragment = dict(parse_qsl(parts.query)) if parts.query else {}, parts.fragment
    if preview := _PREVIEW.fullmatch(query.get("preview", "")):
        return Address(id=preview[1], file_name=preview[2])
    if path == _MOBILE_VIEW:
        # The fragment follows the reader from page to page; the query stays as it was on the first.
        page_id = _number(fragment.removeprefix("content/view/")) or _number(query.get("contentId"))
        return Address(id=page_id) if page_id else None
    address = _from_route(route.groupdict()) if pattern.groupindex else _from_action(path, query)
    if not (address.id or address.space_key):
        return None
    if fragment and "focusedCommentId" not in query and not _COMMENT.fullmatch(fragment):
        return replace(address, anchor=unquote(fragment))
    return address


def _from_route(found: dict[str, str | None]) -> Address:
    key, title, holder, file, tiny = map(found.get, ("key", "title", "holder", "file", "tiny"))
    default: Kind = "blogpost" if found.get("day") else "page"
    return Address(
        id=_decode_tiny(tiny) if tiny else found.get("id"),
        kind=_KINDS.get(found.get("kind"), default),
        space_key=key and unquote(key),
        title=unquote(holder) if holder else title and unquote_plus(title),
        posting_day=found.get("day"),
        file_name=file and unquote(file),
        attachment_id=found.get("attachment"),
        side_view=bool(found.get("section")),
    )


def _from_action(path: str, query: dict[str, str]) -> Address:
    page_id = query.get("pageId") or query.get("draftId") or _decode_tiny(query.get("urlIdentifier", ""))
    if path.endswith("/worddav/preview.action") and query.get("fileName"):
        return Address(id=_number(page_id), file_name=query["fileName"])
    return Address(
        id=_number(page_id),
        kind="blogpost" if "postingDay" in query else "page",
        space_key=query.get("spaceKey") or query.get("key"),
        title=query.get("title"),
        posting_day=query.get("postingDay"),
        side_view=path.rpartition("/")[2].removesuffix(".action") not in _PAGE_ACTIONS,
    )


def _number(text: str | None) -> str | None:
    return text if text and text.isascii() and text.isdigit() else None


def _decode_tiny(code: str) -> str | None:
    if not re.fullmatch(r"[\w-]{1,11}", code, re.ASCII):
        return None
    packed = base64.b64decode(code.ljust(11, "A") + "=", altchars=_TINY_CHARACTERS)
    return str(int.from_bytes(packed, "little"))
