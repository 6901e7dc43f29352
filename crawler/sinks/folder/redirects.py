"""The addresses that pages and files had on Confluence: as `redirects.json`, and as pages that redirect."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from urllib.parse import quote, quote_plus, unquote, urlsplit

from crawler.addresses import file_url, page_url, tiny_url
from crawler.hrefs import from_top
from crawler.model import Space
from crawler.names import MAX_NAME_BYTES, fold, is_device_name
from crawler.state.records import UNSET_TIME, PageRecord

REDIRECTS = "redirects.json"
# Addresses are written for a base URL, and a site may lie at the top of its host, or be unknown.
_ANY_ORIGIN = "https://site"
# A post's address holds the day in the server's time zone, which the API does not tell.
_UTC_OFFSETS = (timedelta(0), timedelta(hours=-12), timedelta(hours=14))
_NOT_A_FOLDER = re.compile(r"/(?:[./]|index\.html/)|[\x00-\x1f\\]", re.IGNORECASE)
_NOT_ON_WINDOWS = re.compile(r'[<>:"|?*]|[. ]/')
_MAX_PORTABLE_PATH = 190


def encode_redirects(addresses: Mapping[str, str]) -> str:
    return json.dumps(addresses, ensure_ascii=False, indent=2) + "\n"


def old_addresses(
    site: str, spaces: Iterable[Space], pages: Iterable[PageRecord], prefix: str = ""
) -> dict[str, str]:
    """The path for each address. `prefix` leads from the export folder to where the records' paths start."""
    base = _ANY_ORIGIN + urlsplit(site).path
    by_id = {space.id: space for space in spaces}
    # An archived page may share its title with a current one, which then has the address.
    ordered = sorted(pages, key=lambda page: (page.status != "current", len(page.id), page.id))
    paths: dict[str, str] = {}
    for page in ordered:
        space = by_id.get(page.space_id) or Space(page.space_id, page.space_key, "")
        for address in _addresses(base, space, page):
            paths.setdefault(address, prefix + page.local_path)
        paths.update(
            {file_url(base, page.id, f.name): from_top(prefix, f.path) for f in page.files if f.path}
        )
    for page in (page for page in ordered if page.type == "blogpost"):
        for day in _days(page)[1:]:
            address = f"{base}/display/{quote(page.space_key, safe='@')}/{day}/{_encoded(page.title)}"
            paths.setdefault(address, prefix + page.local_path)
    return {address.removeprefix(_ANY_ORIGIN): path for address, path in paths.items()}


def page_address(path: str) -> str:
    """Where a site shows the page that has this path among its sources."""
    return quote(re.sub(r"(/index)?\.md$", "/", path))


def refresh_tag(url: str) -> str:
    """`url` is encoded."""
    return f'<meta http-equiv="refresh" content="0; url={url}">'


def redirect_pages(addresses: Mapping[str, str], root: str, front_page: str = "") -> dict[str, str]:
    """For each address of a page that has no query: its file in a built site, and the HTML of that.

    The site is built from the directory `root`, and shows the page at the path `front_page` at its top.
    """
    targets = {
        address: path.removeprefix(root) for address, path in addresses.items() if path.endswith(".md")
    }
    taken = {unquote(page_address(path)) for path in targets.values()}
    if front_page and targets:  # for whoever works out a page's address from its path
        taken.discard(unquote(own := page_address(front_page)))
        targets[f"/{own.rstrip('/')}"] = front_page
    pages = {}
    for address, path in targets.items():
        directory = f"{unquote(address)}/"
        if "?" in address or _NOT_A_FOLDER.search(directory) or directory[1:] in taken:
            continue
        url = "../" * address.count("/") + ("" if path == front_page else page_address(path))
        pages[f"{directory[1:]}index.html"] = (
            f'<!doctype html><meta charset="utf-8"><title>Moved</title>{refresh_tag(url)}'
            f'<meta name="robots" content="noindex"><a href="{url}">This page has moved.</a>\n'
        )
    return pages


def portable(paths: Iterable[str]) -> list[str]:
    """Those of the paths that Windows, macOS and Linux can all hold, side by side."""
    kept: dict[str, str] = {}
    for path in paths:
        names = fold(path).split("/")
        is_legal = not any(
            is_device_name(n.partition(".")[0]) or len(n.encode()) > MAX_NAME_BYTES for n in names
        )
        if is_legal and len(path) <= _MAX_PORTABLE_PATH and not _NOT_ON_WINDOWS.search(path):
            kept.setdefault(fold(path), path)
    return list(kept.values())


def _addresses(base: str, space: Space, page: PageRecord) -> Iterator[str]:
    yield page_url(base, page.id)
    if tiny := tiny_url(base, page.id):
        yield tiny
    # Confluence leaves `~` as it is in some places and encodes it in others.
    titles = dict.fromkeys((_encoded(page.title), quote_plus(page.title)))
    for name in dict.fromkeys(filter(None, (space.key, space.alias))):
        key = quote(name, safe="@")
        if page.type == "blogpost":
            for day in _days(page)[:1]:
                yield from _by_id_and_title(f"{base}/spaces/{key}/blog/{day}/{page.id}", titles)
                yield from (f"{base}/display/{key}/{day}/{title}" for title in titles)
            continue
        yield from _by_id_and_title(f"{base}/spaces/{key}/pages/{page.id}", titles)
        yield from (f"{base}/display/{key}/{title}" for title in titles)
        yield f"{base}/pages/viewpage.action?spaceKey={key}&title={_encoded(page.title)}"
        if page.id == space.homepage_id:
            yield from (f"{base}/display/{key}", f"{base}/spaces/{key}", f"{base}/spaces/{key}/overview")


def _by_id_and_title(address: str, titles: Iterable[str]) -> Iterator[str]:
    yield address
    yield from (f"{address}/{title}" for title in titles)


def _encoded(title: str) -> str:
    """As Java encodes a form's field."""
    return quote_plus(title, safe="*").replace("~", "%7E")


def _days(post: PageRecord) -> list[str]:
    """The day in UTC comes first."""
    if post.created_at == UNSET_TIME:
        return []
    posted = datetime.fromisoformat(post.created_at)
    return list(dict.fromkeys(f"{posted + offset:%Y/%m/%d}" for offset in _UTC_OFFSETS))
