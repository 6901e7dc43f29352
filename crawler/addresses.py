"""Reading the URLs that people copy and that pages link to."""

import base64
import re
from ipaddress import ip_address
from urllib.parse import SplitResult, parse_qsl, quote, quote_plus, unquote, unquote_plus, urlsplit

from msgspec.structs import replace

from crawler.model import Kind, Node, Value

_DEFAULT_PORTS = {"http": 80, "https": 443}
_DAY = r"(?P<day>\d{4}/\d\d/\d\d)"
_ROUTES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"/spaces/(?P<key>[^/]+)/pages/(?:edit(?:-v2)?/)?(?P<id>\d+)(?:/.*)?",
        rf"/spaces/(?P<key>[^/]+)/blog/(?:{_DAY}/|edit-v2/)?(?P<id>\d+)(?:/(?!\d\d(?:/\d\d)?$).*)?",
        r"/spaces/(?P<key>[^/]+)/(?P<kind>folder|whiteboard|database|embed)/(?P<id>\d+)(?:/.*)?",
        r"(?:/spaces/[^/]+)?(?:/\w+)+\.action",
        r"/spaces/(?P<key>[^/]+)(?:/overview|(?P<section>/.+))?",
        rf"/display/(?P<key>[^/]+)(?:/(?:{_DAY}/)?(?P<title>.+))?",
        r"/download/(?:attachments|thumbnails)/(?P<id>\d+)/(?P<file>.+)",
        r"/rest/api/content/(?P<id>\d+)/child/attachment/(?P<attachment>\w+)/download",
        r"/x/(?P<tiny>[\w-]{1,11})",
    )
]
_PAGE_ACTIONS = ("viewpage", "resumedraft", "editpage", "viewpageattachments", "tinyurl", "viewspace")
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
    return f"{parts.scheme}://{_authority(parts)}" if parts else None


def is_loopback(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def parse_address(url: str, site: str) -> Address | None:
    """What an absolute URL names on `site`; None if it leads anywhere else."""
    parts, home = _split(url), urlsplit(site)
    # The scheme is not compared: old pages keep http links to a site that has moved to https.
    if not parts or _authority(parts) != _authority(home) or not parts.path.startswith(f"{home.path}/"):
        return None
    path = parts.path[len(home.path) :].rstrip("/")
    route = next(filter(None, (pattern.fullmatch(path) for pattern in _ROUTES)), None)
    if route is None:
        return None
    query = dict(parse_qsl(parts.query))
    address = _from_action(path, query) if path.endswith(".action") else _from_route(route.groupdict())
    if preview := _PREVIEW.fullmatch(query.get("preview", "")):
        return Address(id=preview[1], file_name=preview[2])
    if not (address.id or address.space_key):
        return None
    if parts.fragment and "focusedCommentId" not in query:
        return replace(address, anchor=unquote(parts.fragment))
    return address


def page_url(site: str, page_id: str) -> str:
    return f"{site}/pages/viewpage.action?pageId={quote(page_id, safe='')}"


def container_url(site: str, space_key: str, node: Node) -> str:
    return f"{site}/spaces/{quote(space_key, safe='@')}/{node.kind}/{node.id}"


def title_url(site: str, space_key: str, title: str | None, posting_day: str | None = None) -> str:
    day = posting_day and quote(posting_day)
    return "/".join(filter(None, [site, "display", quote(space_key, safe="@"), day, quote_plus(title or "")]))


def file_url(site: str, page_id: str, name: str) -> str:
    return f"{site}/download/attachments/{quote(page_id, safe='')}/{quote(name, safe='')}"


def _split(url: str) -> SplitResult | None:
    try:
        parts = urlsplit(url.strip())
        _ = parts.port
    except ValueError:
        return None
    return parts if parts.scheme in _DEFAULT_PORTS and parts.hostname else None


def _authority(parts: SplitResult) -> str:
    host = parts.hostname or ""
    host = f"[{host}]" if ":" in host else host
    return host if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f"{host}:{parts.port}"


def _from_route(found: dict[str, str | None]) -> Address:
    key, title, file, tiny = (found.get(name) for name in ("key", "title", "file", "tiny"))
    kinds: tuple[Kind, ...] = ("folder", "whiteboard", "database", "embed")
    default: Kind = "blogpost" if found.get("day") else "page"
    return Address(
        id=_decode_tiny(tiny) if tiny else found.get("id"),
        kind=next((kind for kind in kinds if kind == found.get("kind")), default),
        space_key=key and unquote(key),
        title=title and unquote_plus(title),
        posting_day=found.get("day"),
        file_name=file and unquote(file),
        attachment_id=found.get("attachment"),
        side_view=bool(found.get("section")),
    )


def _from_action(path: str, query: dict[str, str]) -> Address:
    page_id = query.get("pageId") or query.get("draftId") or _decode_tiny(query.get("urlIdentifier", ""))
    return Address(
        id=page_id if page_id and page_id.isascii() and page_id.isdigit() else None,
        kind="blogpost" if "postingDay" in query else "page",
        space_key=query.get("spaceKey") or query.get("key"),
        title=query.get("title"),
        posting_day=query.get("postingDay"),
        side_view=path.rpartition("/")[2].removesuffix(".action") not in _PAGE_ACTIONS,
    )


def _decode_tiny(code: str) -> str | None:
    if not re.fullmatch(r"[\w-]{1,11}", code, re.ASCII):
        return None
    # Confluence swaps `-` and `_` the other way round from URL-safe base64.
    packed = base64.b64decode(code.ljust(11, "A") + "=", altchars=b"_-")
    return str(int.from_bytes(packed, "little"))
