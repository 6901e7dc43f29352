"""What `stream_pages` yields, and `fetch_page` and `spaces` return.

Times are UTC, `YYYY-MM-DDTHH:MM:SSZ`, or empty when unknown. A user is an account id on Cloud and a user key
on Data Center; a group is an id on Cloud and a name on Data Center.
"""

from collections.abc import AsyncGenerator, Callable, Collection, Iterable
from dataclasses import InitVar, astuple, dataclass, field
from typing import Any, Literal

import msgspec

from crawler.errors import CrawlerError
from crawler.model import ANONYMOUS, Audience

__all__ = [
    "Attachment",
    "Audience",
    "Comment",
    "Failed",
    "Item",
    "Page",
    "Readers",
    "Removed",
    "Section",
    "SpaceInfo",
]

_EVERYTHING = frozenset({"text", "comments", "attachments", "labels", "place", "readers"})


@dataclass(frozen=True, slots=True)
class Readers:
    """Who may read a page. None stands for what could not be read, and allows no one."""

    space: Audience | None
    restrictions: tuple[Audience | None, ...] = ()
    """The view restrictions of the page and of everything above it, from the root down."""

    def allows(self, user_id: str | None, groups: Iterable[str] = (), *, licensed: bool = True) -> bool:
        """Whether the space and every restriction let in this user, or with None an anonymous visitor.

        Pass `licensed=False` for a guest. To count someone into another class, such as
        `all-product-admins`, name it among their groups.
        """
        memberships = {groups} if isinstance(groups, str) else set(groups)
        classes = {ANONYMOUS, *memberships}
        if user_id:
            classes.add("authenticated-users")
        if user_id and licensed:
            classes.add("all-licensed-users")
        return all(_admits(each, user_id, memberships, classes) for each in (self.space, *self.restrictions))

    def to_dict(self) -> dict[str, Any]:
        return _plain(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Readers":
        """The inverse of `to_dict`, for a program that stores readers and asks `allows` later."""
        return msgspec.convert(data, cls)


def _admits(
    audience: Audience | None, user_id: str | None, groups: Collection[str], classes: Collection[str]
) -> bool:
    return audience is not None and (
        user_id in audience.users
        or not audience.groups.isdisjoint(groups)
        or not audience.classes.isdisjoint(classes)
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Comment:
    id: str
    parent_id: str | None
    """The comment that this one answers."""
    author: str
    """The display name, or the id where the name is not known."""
    author_id: str
    created_at: str
    inline: bool
    quote: str
    """The text that an inline thread was started on."""
    resolved: bool
    """Set on the first comment of a thread only."""
    markdown: str


Download = Callable[[], AsyncGenerator[bytes, None]]


@dataclass(frozen=True)
class Attachment:
    id: str
    name: str
    size: int
    """In bytes, as listed; 0 when the site does not say."""
    media_type: str
    version: int
    url: str
    # No field, so that an attachment can be compared, pickled and written as JSON.
    download: InitVar[Download | None] = None

    def __post_init__(self, download: Download | None) -> None:
        vars(self)["_download"] = download

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), astuple(self)

    def chunks(self) -> AsyncGenerator[bytes, None]:
        """Download the file, while its stream is open. The chunks end normally only if all of it came."""
        download: Download | None = vars(self)["_download"]
        if download is None:
            raise CrawlerError(f"{self.name!r} can be downloaded only inside `async with stream_pages(...)`.")
        return download()


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    """A heading and what follows it up to the next heading, or what comes before the first."""

    headings: tuple[str, ...]
    """Those above it, outermost first, and then its own."""
    markdown: str
    url: str
    """The page's, with Confluence's own anchor for the heading."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Page:
    id: str
    type: Literal["page", "blogpost"]
    title: str
    space_key: str
    url: str
    version: int
    status: str
    """`current` or `archived`."""
    parent_id: str | None
    ancestors: tuple[str, ...]
    """Titles, root first."""
    labels: tuple[str, ...]
    created_at: str
    created_by: str
    """The display name, or the id where the name is not known."""
    created_by_id: str
    last_modified_at: str
    last_modified_by: str
    last_modified_by_id: str
    markdown: str
    """The body, with no front matter and no comments. Links and images point at the site."""
    comments: tuple[Comment, ...]
    """In reading order: each is followed by its replies."""
    attachments: tuple[Attachment, ...]
    readers: Readers
    incomplete: tuple[str, ...] = ()
    """Which of `labels`, `attachments`, `comments` and `includes` could not be read in full."""
    sections: tuple[Section, ...] = ()
    """The body split at its headings. Joined by line feeds, they are `markdown` again."""
    properties: dict[str, str] = field(default_factory=dict, hash=False)
    """Its page properties, as text by name."""
    changed: frozenset[str] = field(default=_EVERYTHING, compare=False)
    """Which of `text`, `comments`, `attachments`, `labels`, `place` and `readers` differ from the page's last
    delivery. All of them if it is new, or if the state cannot tell what the consumer holds."""

    def to_dict(self) -> dict[str, Any]:
        """In types that JSON has."""
        return _plain(self)


@dataclass(frozen=True, slots=True)
class Removed:
    """A page that an earlier run delivered, and that is gone, has left its target, or is now filtered out."""

    id: str
    space_key: str = field(default="", compare=False)
    """Of the space in which it was last delivered."""


@dataclass(frozen=True, slots=True)
class Failed:
    """A page that could not be read. The next run tries it again."""

    id: str
    title: str
    message: str
    readers: Readers
    """Who may read it now. A copy from an earlier run may include text that has since been restricted."""


Item = Page | Removed | Failed


@dataclass(frozen=True, slots=True)
class SpaceInfo:
    id: str
    key: str
    name: str
    type: str
    """`global` or `personal`, and on Cloud also `collaboration`, `knowledge_base` and others."""
    status: str
    """`current` or `archived`."""


def _plain(value: object) -> dict[str, Any]:
    plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(value, order="deterministic"))
    return plain
