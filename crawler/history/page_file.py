"""The parts of a page's file. Only the body has authors; the rest is the exporter's. Pure."""

import re
from collections.abc import Callable
from typing import NamedTuple

from crawler.markdown import front_matter
from crawler.model import Version

_FRONT_MATTER = re.compile(rb'---\npage_id: "([^"\n]+)"\n.*?^---\n\n?', re.DOTALL | re.MULTILINE)
_FILES = b"\n\n## Attachments\n"
_FILE_LIST = re.compile(rb"\n## Attachments\n\n(?:[-*] .*attachments/.*\n)+")
_COMMENTS = b"\n\n## Comments\n"
_VERSION = re.compile(rb"^version: ([0-9]+)$", re.MULTILINE)
_LINK = re.compile(rb"(?<!\\)\[(?P<words>(?:\\.|[^\\\[\]])*+)\]\(<?(?P<href>[^\s)>#]*+)[^)]*+\)")


class PageFile(NamedTuple):
    page_id: str
    head: bytes = b""
    body: bytes = b""
    files: bytes = b""
    """The list of attachments that ends the text. An author can write one that looks the same."""
    comments: bytes = b""

    @classmethod
    def read(cls, content: bytes) -> "PageFile | None":
        """None for any other file."""
        if not (match := _FRONT_MATTER.match(content)):
            return None
        head, text = match[0], content[match.end() :]
        end = (b"\ncomment_count: " in head and text.rfind(_COMMENTS) + 1) or len(text)
        return cls(match[1].decode(errors="replace"), head, *split_files(text[:end]), text[end:])

    @property
    def content(self) -> bytes:
        return self.head + self.body + self.files + self.comments

    @property
    def version(self) -> int:
        return int(match[1]) if (match := _VERSION.search(self.head)) else 0

    def at(self, version: Version, author_name: str) -> "PageFile":
        """With the front matter of this version. All else stays, so that a diff shows the author's edit."""
        fields: dict[str, str | int] = {
            "page_id": self.page_id,
            "title": version.title,
            "last_modified_at": version.created_at,
            "last_modified_by": author_name,
            "version": version.number,
        }
        new = {line.partition(b":")[0]: line for line in _inner_lines(front_matter(fields).encode())}
        lines = [new.pop(line.partition(b":")[0], line) for line in _inner_lines(self.head)]
        return self._replace(head=b"\n".join([b"---", *lines, *new.values(), b"---\n\n"]))


def split_files(text: bytes) -> tuple[bytes, bytes]:
    start = text.rfind(_FILES) + 1
    return (text[:start], text[start:]) if start and _FILE_LIST.fullmatch(text, start) else (text, b"")


def _inner_lines(head: bytes) -> list[bytes]:
    return head.rstrip().split(b"\n")[1:-1]


def relinked(old: bytes, new: bytes, has_moved: Callable[[str], bool]) -> bytes:
    """The old body, with the new one's lines where they differ only by links whose target has moved."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    gone, come = set(before).difference(after), set(after).difference(before)
    # A link keeps its place while its words follow a title, or keeps its words while it ceases to be a link.
    forms = (b"\0", rb"\g<words>")
    by_form = {_LINK.sub(form, line): line for form in forms for line in after if line in come}

    def mended(line: bytes) -> bytes:
        hrefs = (link["href"].decode(errors="replace") for link in _LINK.finditer(line))
        if line not in gone or not any(map(has_moved, hrefs)):
            return line
        return next(filter(None, (by_form.get(_LINK.sub(form, line)) for form in forms)), line)

    return b"".join(map(mended, before))


def is_plainly_similar(old: bytes, new: bytes) -> bool:
    """Whether Git would see a rename, with room to spare: it asks for half."""
    shared = sum(map(len, set(old.splitlines(keepends=True)).intersection(new.splitlines(keepends=True))))
    return shared >= 0.7 * max(len(old), len(new))
