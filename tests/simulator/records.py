"""What a wiki holds. Records name each other by id, so that a shallow copy is a snapshot."""

import hashlib
import random
import uuid
from dataclasses import dataclass
from typing import NamedTuple

CHUNK = 64 * 1024


@dataclass(slots=True, eq=False)
class User:
    name: str
    account_id: str
    key: str
    username: str
    listed: bool = True
    """False: looking the user up finds nobody."""
    groups: tuple = ()
    """Besides the group that every account is in."""


class Edit(NamedTuple):
    author: User
    time: float


@dataclass(slots=True, eq=False)
class Space:
    id: str
    key: str
    name: str
    alias: str
    created: Edit
    home_id: str | None = None
    readers: list | None = None
    """Who may view it; by default the group that every account is in."""
    type: str = "global"
    """Data Center calls every type but "personal" "global"."""
    status: str = "current"
    description: str = ""
    closed: bool = False
    """The account may not read its content."""
    listed: bool = True


@dataclass(slots=True, eq=False, kw_only=True)
class Record:
    id: str
    type: str
    title: str
    space: Space
    edits: tuple[Edit, ...]
    status: str = "current"

    @property
    def version(self):
        return len(self.edits)

    @property
    def number(self):
        """The id as an integer."""
        return int(self.id.removeprefix("att"))

    def __repr__(self):
        return f"<{self.type} {self.id} {self.title!r}>"


@dataclass(slots=True, eq=False, kw_only=True, repr=False)
class Node(Record):
    """A page, blog post, folder, whiteboard, database or embed."""

    parent_id: str | None = None
    position: int | None = None
    body: object = None
    live: bool = False
    live_edits: int = 0
    labels: tuple[str, ...] = ()
    restricted: str | list | None = None
    """Who the node's own view restriction names: some "user", some "group", these, or None."""
    url: str | None = None


@dataclass(slots=True, eq=False, kw_only=True, repr=False)
class Comment(Record):
    page_id: str
    parent_id: str | None
    body: object
    inline: bool
    quote: str | None
    resolution: str = "open"


class Upload(NamedTuple):
    """One version of a file: the bytes given, or `size` bytes made up from the file id when asked for."""

    file_id: str
    size: int
    given: bytes | None = None

    @classmethod
    def of(cls, content, seed, file_id=None):
        file_id = file_id or str(uuid.UUID(bytes=hashlib.sha256(seed.encode()).digest()[:16], version=4))
        if isinstance(content, int):
            return cls(file_id, content)
        given = content.encode() if isinstance(content, str) else content
        return cls(file_id, len(given), given)

    def chunks(self):
        if self.given is not None:
            yield self.given
            return
        block = random.Random(self.file_id).randbytes(min(self.size, CHUNK))
        for start in range(0, self.size, CHUNK):
            yield block[: self.size - start]


@dataclass(slots=True, eq=False, kw_only=True, repr=False)
class Attachment(Record):
    page_id: str
    media_type: str
    uploads: tuple[Upload, ...]
    claimed_size: int | None = None
    lost: bool = False
    """Data Center lists it, but its disk lacks it."""

    @property
    def file_id(self):
        return self.uploads[-1].file_id

    @property
    def size(self):
        """As listings give it, which `claimed_size` makes a lie."""
        return self.uploads[-1].size if self.claimed_size is None else self.claimed_size

    @property
    def data(self):
        return b"".join(self.uploads[-1].chunks())
