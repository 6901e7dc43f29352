"""What an export still needs Confluence for, or has left out. Blocking."""

import re
from collections.abc import Iterator

from anyio.from_thread import check_cancelled

from crawler.addresses import container_url, page_url
from crawler.hrefs import from_top
from crawler.result import Leftover
from crawler.sinks.folder.disk import Disk, sha256
from crawler.sinks.folder.profiles import Profile
from crawler.state.records import Manifest, PageRecord

# The converter's remarks, in italics and parentheses. Read from the text, so that a mended one is gone.
_NOTE = re.compile(
    r"(?:\*|<em>)\(((?:[^\n()]{1,100} macro: |missing: |[\w\\:-]+: not exported|this comment could not)"
    r"[^\n]{0,1000}?)\)(?:\*|</em>)"
)
_ESCAPE = re.compile(r"\\(\W|_)")
_UNREAD = {
    "labels": "its labels",
    "files": "its list of attachments",
    "comments": "its comments",
    "include": "a page that it includes",
    "macros": "a macro that the site was to render",
}


def leftovers(disk: Disk, manifest: Manifest, profile: Profile) -> Iterator[Leftover]:
    """Of a folder of chosen targets, or of one space of a whole site."""
    keys = {space.id: space.key for space in manifest.spaces}

    def absent(page_id: str) -> str:
        return page_url(manifest.site, page_id) or f"page {page_id}"

    for page in sorted(manifest.pages.values(), key=lambda page: page.local_path):
        check_cancelled()
        yield from _of_page(disk, page)
    for page, sentence in profile.too_large(manifest.pages.values(), disk.size):
        yield Leftover("too_large", sentence, page.id, from_top(disk.prefix, page.local_path))
    yield from (Leftover("failed", absent(key), key) for key in manifest.failed_page_ids)
    yield from (Leftover("withheld", absent(key), key) for key in manifest.withheld)
    for key, setting in (item for of_space in manifest.left_out.values() for item in of_space.items()):
        if setting == "CRAWLER_ARCHIVED":
            yield Leftover("archived", absent(key), key)
        else:
            yield Leftover("excluded", f"{absent(key)} ({setting})", key)
    for each in manifest.containers.values():
        if each.type != "folder":
            url = container_url(manifest.site, keys.get(each.space_id, ""), each.node())
            yield Leftover("not_exported", f'{each.type} "{each.title}" {url}'.rstrip(), each.id)


def _of_page(disk: Disk, page: PageRecord) -> Iterator[Leftover]:
    content, path = disk.read(page.local_path) or b"", disk.prefix + page.local_path
    text = _ESCAPE.sub(r"\1", content.decode(errors="replace")).replace("&amp;", "&")
    is_edited = sha256(content) != page.sha256
    for url in page.site_links:
        if not is_edited or url in text:
            yield Leftover("site_link", url, page.id, path)
    yield from (Leftover("unresolved_link", name, page.id, path) for name in page.unresolved_links)
    yield from (Leftover("skipped_file", file.name, page.id, path) for file in page.files if not file.path)
    yield from (Leftover("note", note, page.id, path) for note in dict.fromkeys(_NOTE.findall(text)))
    yield from (Leftover("failed", _UNREAD[p], page.id, path) for p in page.sync.pending if p in _UNREAD)
