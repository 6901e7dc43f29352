"""What the files in `sources/` say, field for field. docs/kept-sources.md describes the format."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field

from crawler.model import Audience, BodyFormat, Kind, Space
from crawler.state.records import ContainerRecord, PageRecord

T = TypeVar("T")

FORMAT = 1
OPENING = b'{\n  "sources_format": '
"""How each of the files begins."""
PATH = re.compile(r"sources/(?:space-(?P<space>[\w-]+)\.json|(?P<page>[\w-]+)\.txt)")
WITHHELD = Audience(classes=frozenset(["withheld"]))
"""For a page that is left out for its restriction. No reader is in this class."""
_END_OF_HEAD = b"\n}\n"
_DIVIDER = re.compile(rb"\n--- [^\n]*, (\d{1,12}) bytes\n")


def page_path(page_id: str) -> str:
    return f"sources/{page_id}.txt"


def space_path(space_id: str) -> str:
    return f"sources/space-{space_id}.json"


def _always_written(default: str) -> str:
    """msgspec omits only the very object that is the default, so equal texts could give different files."""
    return field(default_factory=lambda: default)


class KeptComment(Struct, omit_defaults=True, kw_only=True):
    id: str
    parent_id: str | None = None
    version: int
    author_id: str
    author_error: str = ""
    created_at: str
    modified_at: str = ""
    inline: bool = False
    quote: str = ""
    resolved: bool = False
    format: BodyFormat | Literal["html"]
    text: str = ""


class KeptMacro(Struct, omit_defaults=True):
    """A macro as the site rendered it. It is of this page, or of one that this page includes."""

    page_id: str
    id: str
    markup: str
    """As it was sent to Data Center to be rendered."""
    text: str = ""


class KeptPage(Struct, omit_defaults=True, kw_only=True):
    id: str
    type: Kind
    title: str
    space_id: str
    parent_id: str | None = None
    status: str
    version: int
    version_message: str = ""
    created_at: str
    created_by: str
    modified_at: str
    modified_by: str
    labels: tuple[str, ...] = ()
    people: dict[str, str] = {}
    """Display names, by user id."""
    format: BodyFormat | Literal["html"]
    warning: str = ""
    comments: list[KeptComment] | None = None
    """None if they were not read."""
    macros: list[KeptMacro] = []
    text: str = ""


class OtherNode(Struct, omit_defaults=True):
    """A page that the folder does not hold, or a place in the tree above a page."""

    type: Kind
    left_out_by: str
    """Most often a setting. Empty for a page that could not be read."""
    parent_id: str | None = None
    status: str = _always_written("current")
    title: str = ""
    """Only if it is above a page that is kept."""
    title_keys: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()


class KeptSpace(Struct, omit_defaults=True):
    """What can change while no page's text does. A run thus brings it up to date without fetching any."""

    space: Space
    type: str = _always_written("global")
    status: str = _always_written("current")
    description: str = ""
    cloud: bool = False
    aliases: tuple[str, ...] = ()
    viewers: Audience | None = None
    has_default_group: bool = False
    knows_restrictions: bool = True
    restrictions: dict[str, Audience | None] = {}
    """Whom each node's own view restriction names, or None if that is not known. Other nodes have none."""
    is_listed: bool = False
    """Whether every page of the space is either in the folder or among the `others`."""
    others: dict[str, OtherNode] = {}


class BackupPart(NamedTuple):
    """A folder of chosen targets, or one space of a whole site, as far as a reader of its sources needs."""

    site: str
    directory: str
    spaces: Mapping[str, KeptSpace]
    """Each with the time of the backup as its `exported_at`."""
    pages: Mapping[str, PageRecord]
    containers: Mapping[str, ContainerRecord]
    failed_ids: frozenset[str]
    locate: Callable[[str], str]
    """The place on disk of a path in it; `FolderError` if that leads outside."""


def encode_space(space: KeptSpace) -> bytes:
    return _head(msgspec.to_builtins(space, order="deterministic"))


def decode_space(content: bytes) -> KeptSpace:
    return _read_head(content, KeptSpace)


def encode_page(page: KeptPage) -> bytes:
    """The facts as JSON, and then each text as it is, under a line that gives its length."""
    facts = msgspec.to_builtins(page)
    parts = [("body", facts), *((f"comment {each['id']}", each) for each in facts.get("comments", ()))]
    parts += (("rendered macro", each) for each in facts.get("macros", ()))
    texts = [(name.encode(), holder.pop("text", "").encode()) for name, holder in parts]
    return _head(facts) + b"".join(b"\n--- %s, %d bytes\n%s\n" % (n, len(text), text) for n, text in texts)


def decode_page(content: bytes) -> KeptPage:
    """`ValueError` if it is damaged."""
    position = content.index(_END_OF_HEAD) + len(_END_OF_HEAD)
    page = _read_head(content[:position], KeptPage)
    holders: list[KeptPage | KeptComment | KeptMacro] = [page, *(page.comments or ()), *page.macros]
    for holder in holders:
        if (divider := _DIVIDER.match(content, position)) is None:
            raise ValueError("a text is missing")
        position = divider.end() + int(divider[1]) + 1
        holder.text = content[divider.end() : position - 1].decode()
    return page


def _head(fields: dict[str, Any]) -> bytes:
    return msgspec.json.format(msgspec.json.encode({"sources_format": FORMAT, **fields})) + b"\n"


def _read_head(content: bytes, shape: type[T]) -> T:
    if not content.startswith(b"%s%d," % (OPENING, FORMAT)):
        raise ValueError(f"it is not in format {FORMAT}, which this release reads")
    return msgspec.json.decode(content, type=shape)
