"""From an HTML export, a file for each page and an `index.html` with the tree, to the index's records.

The files are read twice: for what each page is, and then for its text, whose links need to know all pages.
Each part is found by its classes and ids, since the words around it can be in any language.
"""

import hashlib
import posixpath
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.addresses import MADE_UP_IDS, origin, parse_address
from crawler.errors import ConversionError
from crawler.markdown.links import after_title
from crawler.markdown.readers.rendered import FILE_NAME, FILE_OWNER, PAGE_ID, SECTIONS, parse_html, words
from crawler.sources.archive.container import (
    ADVICE,
    MAX_RECORD_BYTES,
    Container,
    Member,
    UnreadableError,
    record_too_large,
)
from crawler.sources.archive.descriptor import Descriptor
from crawler.sources.archive.html_dates import split_at_date
from crawler.sources.archive.index import HTML, Record, add_records, file_record

_INDEX = "index.html"
_ID_IN_NAME = re.compile(r"(?:.*_)?([1-9][0-9]{0,18})", re.DOTALL)
_ATTACHMENT = re.compile(r"attachments/(thumbnails/)?([0-9]+)/([0-9]{1,19})(?:\.[^/]*)?")
_MEDIA_TYPE = re.compile(r"\(([\w.+-]+/[\w.+-]+)")
_KEY_AND_NAME = re.compile(r"(\S+) \((.*)\)", re.DOTALL)
_KEY = re.compile(r"[^\s/\\]{1,255}")
_NOT_A_FILE = re.compile(r"[/#?]|[a-zA-Z][\w+.-]*:")
_SITE_LINK = re.compile(r"(https?://[^?#]+?)/(?:spaces|display|pages)/")
_THEME = ("images/icons/", "styles/")


class _Place(NamedTuple):
    title: str
    parent: str
    """The name of its file, or empty."""
    position: int


def read(container: Container, index: sqlite3.Connection) -> Descriptor:
    return _Export(container, index).read()


def _made_up_id(*names: str) -> str:
    number = int.from_bytes(hashlib.blake2b(repr(names).encode(), digest_size=8).digest())
    return str(MADE_UP_IDS[number % len(MADE_UP_IDS)])


def _href(link: LexborNode | None) -> str:
    return link.attrs.sget("href").strip() if link else ""


def _section(document: LexborHTMLParser, name: str) -> LexborNode | None:
    return next((each for each in document.css(SECTIONS) if each.css_first(f"#{name}")), None)


class _Export:
    def __init__(self, container: Container, index: sqlite3.Connection) -> None:
        self._container = container
        self._index = index
        self._files = {name: each for name, each in container.top_files.items() if name.endswith(".html")}
        if _INDEX not in self._files:
            raise UnreadableError(f"is not a Confluence export: its {_INDEX} is no regular file. {ADVICE}")
        self._pages = sorted(self._files.keys() - {_INDEX})
        self._ids: dict[str, str] = {}
        """By the name of a page's file."""
        self._owners: dict[str, str] = {}
        """By the id that Confluence has for a page. An early export shows it only in attachments' paths."""
        self._places: dict[str, _Place] = {}
        self._key = self._name = self._home = self._written = ""
        self._stated_sites: Counter[str] = Counter()
        self._linked_sites: Counter[str] = Counter()
        self._titles: set[str] = set()
        self._cloud = False

    def read(self) -> Descriptor:
        self._container.expect([*self._files.values(), *(self._files[name] for name in self._pages)])
        self._read_index(self._parsed(_INDEX))
        self._index.executescript(
            "CREATE INDEX file_by_name ON file (name); CREATE INDEX named ON content (owner, title)"
        )
        add_records(self._index, self._stored_files())
        crumbs = {name: self._read_facts(name) for name in self._pages}
        if not self._ids:
            raise UnreadableError(f"is not a Confluence export: none of its HTML files is a page. {ADVICE}")
        for name, page_id in self._ids.items():
            self._index.execute(
                "UPDATE content SET parent = ? WHERE id = ?", (self._parent(name, crumbs[name]), page_id)
            )
            add_records(self._index, self._texts(name, page_id))
        space = {"id": _made_up_id(self._key), "key": self._key, "name": self._name}
        home = {"home": self._ids[self._home]} if self._home in self._ids else {}
        add_records(self._index, [("space", space | home)])
        site = next(
            (url for url, _ in self._stated_sites.most_common() if origin(url) and "@" not in url), ""
        )
        return Descriptor(
            export_type="space",
            space_key=self._key,
            cloud=self._cloud,
            written=self._written,
            is_rendered=True,
            site=site,
            aliases=() if site else tuple(sorted(self._linked_sites)),
            unread=tuple(sorted({*self._places, *self._pages} - self._ids.keys())),
        )

    def _parsed(self, name: str) -> LexborHTMLParser:
        with self._container.text(self._files[name]) as stream:
            text = stream.read(MAX_RECORD_BYTES + 1)
        if len(text) > MAX_RECORD_BYTES:
            raise record_too_large(name)
        try:
            return parse_html(text)
        except ConversionError:  # it is named among those that were not read
            return parse_html("")

    def _file_name(self, href: str) -> str:
        """Some escapes are part of the name on disk, and early exports escape those a second time."""
        name = href.partition("#")[0]
        return name if name in self._files else unquote(name)

    def _read_index(self, document: LexborHTMLParser) -> None:
        if document.css_first("td.pagebody") and not document.css_first("#main-content"):
            raise UnreadableError(
                "is an HTML export in the table layout of Confluence 4 and earlier, which is not read. "
                "In Confluence, export the space as XML."
            )
        details = [words(row.css("td, th")[-1]) for row in document.css("#main-content tr:has(td)")]
        in_title = _KEY_AND_NAME.fullmatch(words(document.css_first("title")))
        if len(details) < 2 or not document.css_first(".pageSection"):
            raise UnreadableError(
                f"is not a Confluence export: Confluence did not write its {_INDEX}. {ADVICE}"
            )
        self._name = details[1]
        # An edited export can have any words for its key.
        self._key = in_title[1] if in_title else details[0]
        self._key = self._key if _KEY.fullmatch(self._key) else re.sub(r"\W", "", self._key)[:255] or "SPACE"
        self._written = split_at_date(words(document.css_first("#footer")))[1]
        names: dict[int, str] = {}
        for item in document.css(".pageSection:not(#main-content) li"):
            above = item.parent
            while above and above.mem_id not in names:
                above = above.parent
            parent = names[above.mem_id] if above else ""
            children = [*item.iter()]
            link = next((each for each in children if each.tag == "a"), None)
            name = self._file_name(_href(link))
            names[item.mem_id] = name or parent
            if name and name not in self._places:
                self._places[name] = _Place(words(link), parent, len(self._places))
                if any("home_page" in each.attrs.sget("src") for each in children):
                    self._home = name

    def _stored_files(self) -> Iterator[Record]:
        for member in self._container.members():
            numbered = _ATTACHMENT.fullmatch(member.name)
            is_shown = "/" in member.name and not member.name.startswith((*_THEME, "."))
            if is_shown and not (numbered and numbered[1]):
                yield file_record(member, self._attachment_id(member.name), "0")

    def _attachment_id(self, path: str) -> str:
        """A thumbnail has that of its file."""
        return numbered[3] if (numbered := _ATTACHMENT.fullmatch(path)) else _made_up_id(self._key, path)

    def _page_id(self, name: str, title: str = "") -> str:
        """An early export names a file by its title alone, which can end in a number."""
        stem = name.removesuffix(".html")
        numbered = None if unquote_plus(stem) == title else _ID_IN_NAME.fullmatch(stem)
        return numbered[1] if numbered else _made_up_id(self._key, name)

    def _read_facts(self, name: str) -> list[str]:
        """Records a page and its attachments, and returns the files of its ancestors."""
        document = self._parsed(name)
        heading = document.css_first("#title-text")
        has_body = document.css_first("#main-content") is not None
        if not (has_body or (heading and document.css_first("#footer"))):
            return []
        crumbs, place = document.css("#breadcrumbs a"), self._places.get(name)
        title = words(heading or document.css_first("title"))
        for space_name in (self._name, *map(words, crumbs[:1])):
            if title.startswith(prefix := f"{space_name} : "):
                title = title.removeprefix(prefix)
                break
        else:
            title = place.title if place else title
        page_id = self._page_id(name, title)
        while page_id in self._owners:  # a copy of a page's file must not take its place
            page_id = _made_up_id(page_id, name)
        self._ids[name] = self._owners[page_id] = page_id
        self._titles.add(title)
        self._written = max(self._written, split_at_date(words(document.css_first("#footer")))[1])
        row = {"id": page_id, "title": title, "space": _made_up_id(self._key), "version": "0"}
        # Cloud exports a folder as a page with no place for a body.
        row["kind"] = "page" if has_body else "folder"
        row |= {"position": str(place.position)} if place else {}
        add_records(self._index, [("content", row | _byline(document.css_first(".page-metadata")))])
        add_records(self._index, self._listed_files(document, page_id))
        return [self._file_name(_href(link)) for link in crumbs]

    def _listed_files(self, document: LexborHTMLParser, page_id: str) -> Iterator[Record]:
        """The versions of a file are listed under one name. The page shows the current one, which is last."""
        section = _section(document, "attachments")
        links = section.css("a[href]") if section else []
        shown = {each.attrs.sget("data-linked-resource-id") for each in document.css(f"[{FILE_NAME}]")}
        current: dict[str, LexborNode] = {}
        for link in sorted(links, key=lambda link: self._attachment_id(_href(link)) in shown):
            current[link.text().strip()] = link
        for name, link in current.items():
            if numbered := _ATTACHMENT.fullmatch(_href(link)):
                self._owners.setdefault(numbered[2], page_id)
            media_type = _MEDIA_TYPE.search((link.next and link.next.text_content) or "")
            yield from self._attachment(_href(link), name, page_id, media_type[1] if media_type else "")

    def _stored(self, path: str) -> Member | None:
        query = "SELECT name, size, packed_size FROM file WHERE name IN (?, ?)"
        row = self._index.execute(query, (path, unquote(path))).fetchone()
        return row and Member(*row)

    def _attachment(self, path: str, name: str, page_id: str, media_type: str = "") -> Iterator[Record]:
        stored = self._stored(path)
        file_id = self._attachment_id(stored.name if stored else path)
        row = {"id": file_id, "kind": "attachment", "title": name, "version": "0", "owner": page_id}
        yield "content", row | ({"media_type": media_type} if media_type else {})
        if stored:  # with no version, only its bytes tell that it has changed
            checksum = f"crc32-{self._container.checksum(stored.name):08x}"
            yield "property", {"content": file_id, "name": "FILESTORE_ID", "value": checksum}

    def _parent(self, name: str, crumbs: list[str]) -> str | None:
        """The nearest ancestor that the export has. The tree in the index can lack pages."""
        above = name
        while above in self._places and (above := self._places[above].parent):
            if above in self._ids:
                return self._ids[above]
        return next(
            (self._ids[each] for each in reversed(crumbs) if each in self._ids and each != name), None
        )

    def _texts(self, name: str, page_id: str) -> Iterator[Record]:
        document = self._parsed(name)
        if (body := document.css_first("#main-content")) is None:
            return
        title = self._index.execute("SELECT title FROM content WHERE id = ?", (page_id,)).fetchone()[0]
        comments = _section(document, "comments")
        for part in filter(None, (body, comments)):
            self._point_links(part, page_id, title)
        for anchor in comments.css("a[name^=comment-]") if comments else ():
            yield from _comment(anchor, page_id)
        for furniture in document.css(f"{SECTIONS}, #footer"):
            furniture.decompose(recursive=False)
        # One end tag too many, as an HTML macro can hold, leaves the rest of the text beside the body.
        parts = [body.inner_html or ""]
        while body := body.next:
            parts.append(body.html or "")
        yield "body", {"content": page_id, "type": HTML, "text": "".join(parts).strip()}

    def _point_links(self, part: LexborNode, page_id: str, title: str) -> None:
        """Says on each link and image which page or file it means, as Confluence does on some."""
        for node in part.css("a[href], img[src], .confluence-anchor-link[id]"):
            attrs = node.attrs
            if site := attrs.sget("data-base-url"):
                self._stated_sites[site.rstrip("/")] += 1
            self._cloud = self._cloud or "data-account-id" in attrs or "data-media-id" in attrs
            url = (attrs.sget("href") or attrs.sget("data-image-src") or attrs.sget("src")).strip()
            if not url:
                if name := after_title(attrs.sget("id"), title):
                    attrs["id"] = name
            elif not _NOT_A_FILE.match(url):
                self._point_inside(node, url, page_id)
            elif site_link := _SITE_LINK.match(url):
                self._note_site(site_link[1], url)

    def _point_inside(self, node: LexborNode, url: str, page_id: str) -> None:
        attrs, path = node.attrs, re.split("[?#]", url)[0]
        if node.tag == "a" and path.endswith(".html") and "/" not in path:
            name = self._home if path == _INDEX else self._file_name(path)
            attrs[PAGE_ID] = self._ids.get(name) or self._page_id(name)
            attrs["href"] = url.partition("#")[2]
        elif file := self._shown_file(path, attrs.sget(FILE_NAME) or attrs.sget("data-filename"), page_id):
            attrs[FILE_NAME], attrs[FILE_OWNER] = file
            attrs["data-linked-resource-type"] = "attachment"
        elif path.startswith(("attachments/", "download/")):
            attrs[FILE_NAME] = attrs.sget(FILE_NAME) or unquote(posixpath.basename(path))
        elif url.startswith("null/"):  # Confluence failed to put its own address there
            attrs["href" if node.tag == "a" else "src"] = url.removeprefix("null")
        elif url.startswith("$") and "href" in attrs:  # a variable that its template left unfilled
            del attrs["href"]

    def _shown_file(self, path: str, name: str, page_id: str) -> tuple[str, str] | None:
        """The name of a file and its page. One that no page lists goes to the first that shows it."""
        stored = self._stored(path)
        query = "SELECT title, owner FROM content WHERE id = ? AND kind = 'attachment'"
        if row := self._index.execute(
            query, (self._attachment_id(stored.name if stored else path),)
        ).fetchone():
            return row["title"], row["owner"]
        if stored is None:
            return None
        name = name or posixpath.basename(stored.name)
        query = "SELECT file.name FROM content JOIN file ON attachment = id WHERE owner = ? AND title = ?"
        if namesake := self._index.execute(query, (page_id, name)).fetchone():
            if self._container.checksum(namesake["name"]) == self._container.checksum(stored.name):
                return name, page_id
            name = f"{self._attachment_id(stored.name)}-{name}"
        add_records(self._index, self._attachment(path, name, page_id))
        return name, page_id

    def _note_site(self, site: str, url: str) -> None:
        """A link that names a page of this export shows where its site is."""
        if (address := parse_address(url, site)) and address.space_key in (None, self._key):
            is_here = address.id in self._owners or (address.space_key and address.title in self._titles)
            self._linked_sites.update([site] if is_here else [])


def _byline(line: LexborNode | None) -> dict[str, str]:
    """It has one date: that of the last edit, which is also the creation's if no second clause follows."""
    if line is None:
        return {}
    author, editor = words(line.css_first(".author")), words(line.css_first(".editor"))
    for person in line.css(".author, .editor"):
        person.replace_with("\u2063")
    before, stamp, after = split_at_date(words(line))
    if not author and not editor:  # early exports: "This page last changed on DATE by NAME."
        editor = after.strip().partition(" ")[2].removesuffix(".").strip()
    is_new = author and not editor and not re.search("[,，、;]|\u2063.*\\w \\w+ \\w", before)
    facts = {"creator": author, "modifier": editor or author, "modified": stamp, "created": is_new and stamp}
    return {name: value for name, value in facts.items() if value}


def _comment(anchor: LexborNode, page_id: str) -> Iterator[Record]:
    if (cell := anchor.parent) is None:
        return
    comment_id = anchor.attrs.sget("name").removeprefix("comment-")
    signatures = cell.css("div.smallfont")[-1:]
    before, stamp, _ = split_at_date(" ".join(map(words, signatures)))
    # "Posted by NAME at DATE", in which a name can have spaces.
    parts = before.split()
    author = " ".join(parts[2:-1] or parts[1:-1]) if stamp else " ".join(parts[2:3])
    for node in (anchor, *signatures):
        node.decompose(recursive=False)
    row = {"id": comment_id, "kind": "comment", "version": "0", "owner": page_id}
    yield "content", row | {name: value for name, value in (("creator", author), ("created", stamp)) if value}
    yield "body", {"content": comment_id, "type": HTML, "text": (cell.inner_html or "").strip()}
