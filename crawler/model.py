"""What Confluence holds, in the same shape for Cloud and Data Center.

Times are UTC, `YYYY-MM-DDTHH:MM:SSZ`, or empty when unknown. Text holds no lone surrogate. Ids are safe in a
file name. A user id is an account id on Cloud, and a user key (failing that, a user name) on Data Center.
"""

from collections.abc import Iterable
from sys import intern
from typing import Literal

from msgspec import Struct, structs

BodyFormat = Literal["adf", "storage"]
Kind = Literal["page", "blogpost", "folder", "whiteboard", "database", "embed"]


# A large export holds a million of these. They form no cycles, so the collector need not walk them.
class Value(Struct, frozen=True, gc=False):
    pass


class Space(Value, frozen=True):
    id: str
    key: str
    name: str
    alias: str = ""
    """The key that URLs show after a rename."""
    homepage_id: str | None = None
    exported_at: str = ""
    """Set if it was read from one of Confluence's own exports: when that was made."""

    def has_key(self, key: str) -> bool:
        """By its key or its alias, in any case."""
        return bool(key) and key.casefold() in (self.key.casefold(), self.alias.casefold())

    def superseded(self) -> "Space":
        """The space under a key of its own, once another space has taken its key."""
        return structs.replace(self, key=f"{self.former_key}-old-{self.id}", alias="")

    @property
    def former_key(self) -> str:
        return self.key.removesuffix(f"-old-{self.id}")

    @property
    def is_superseded(self) -> bool:
        return self.key != self.former_key

    def is_later_copy_of(self, other: "Space") -> bool:
        """The same in all but that it comes from a later export."""
        is_later = "" < other.exported_at < self.exported_at
        return is_later and structs.replace(self, exported_at=other.exported_at) == other


class ListedSpace(Value, frozen=True):
    """A space, with what the site's list of spaces adds. An export does not depend on these."""

    space: Space
    type: str = "global"
    """Also `personal`, and on Cloud `collaboration`, `knowledge_base` and others."""
    status: str = "current"
    """Or `archived`."""
    description: str = ""
    """Only `Source.described` is sure to give it."""


class Omission(Value, frozen=True):
    """What a backup knows of a page that it does not hold."""

    setting: str
    """What left it out. Empty if it could not be read."""
    title_keys: tuple[str, ...]
    """Digests in place of its title, by which links to it are recognised."""


class Node(Value, frozen=True):
    """One entry of a space's tree, or a blog post, without its body."""

    id: str
    kind: Kind
    title: str
    space_id: str
    parent_id: str | None = None
    parent_kind: Kind | None = None
    position: int | None = None
    status: str = "current"
    version: int = 0
    live: bool = False
    """Its body can change within one version: a live doc, or a page of an HTML export, whose version is 0."""
    created_at: str = ""
    created_by: str = ""
    modified_at: str = ""
    modified_by: str = ""
    version_message: str = ""
    """What the author of the current version said of the change."""
    omission: Omission | None = None

    @property
    def has_body(self) -> bool:
        return self.kind in ("page", "blogpost")


def by_space(nodes: Iterable[Node]) -> dict[str, list[Node]]:
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        groups.setdefault(node.space_id, []).append(node)
    return groups


ANONYMOUS = "anonymous-users"


class Audience(Value, frozen=True):
    """Whom a space or a view restriction lets in. A restriction that names no one is none, and is false.

    A group is an id on Cloud and a name on Data Center.
    """

    users: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    classes: frozenset[str] = frozenset()
    """Kinds of people, as Cloud names them: `ANONYMOUS`, `authenticated-users`, `all-licensed-users` ..."""

    def __bool__(self) -> bool:
        return bool(self.users or self.groups or self.classes)


NO_NAMES = Audience()
"""Shared by the many pages that have no restriction."""
TOO_MANY_NAMES = Audience(classes=frozenset(["too-many-names"]))
"""A restriction whose names the site cuts short. It holds, but whom it lets in is not known."""


class Body(Value, frozen=True):
    text: str
    format: BodyFormat | Literal["html"]


class Fetched(Value, frozen=True):
    """A body, with the node as it was in the reply that brought it."""

    node: Node
    body: Body
    fallback_format: bool = False
    """The request for the chosen format failed, so this is the other. A later run asks again."""
    warning: str = ""
    """Why the body may not be the true one."""


class PageDetails(Value, frozen=True):
    """What one request says of a page. None stands for what it left out."""

    node: Node
    body: Body | None = None
    labels: tuple[str, ...] | None = None


class Version(Value, frozen=True):
    """One saved state of a page. Deleting a version renumbers the later ones, so only its time lasts."""

    number: int
    created_at: str
    author_id: str
    message: str = ""
    """What the author said of the change."""
    title: str = ""
    """The page's title then; empty if the source does not say."""
    body: Body | None = None
    """Set where it comes with the list at no further cost."""


class Author(Value, frozen=True):
    name: str
    email: str = ""


class Attachment(Value, frozen=True):
    id: str
    page_id: str
    name: str
    media_type: str
    size: int
    """In bytes, as listed; 0 when the site does not say."""
    version: int
    file_id: str = ""
    """What ADF media nodes call it."""
    link: str = ""
    """Where to download it, relative to the site, if its id does not tell."""
    modified_at: str = ""

    def __post_init__(self) -> None:
        # Thousands of files have one type, which is then held once.
        structs.force_setattr(self, "media_type", intern(self.media_type))


class Comment(Value, frozen=True):
    id: str
    parent_id: str | None
    version: int
    author_id: str
    created_at: str
    body: Body
    inline: bool = False
    quote: str = ""
    resolved: bool = False
    """Set on the first comment of a thread only."""
    author_error: str = ""
    """Why the author and time are the last edit's, if the first version could not be read."""
    modified_at: str = ""


class CommentGuide(Value, frozen=True):
    """Where a page's comments are expected, so that a walk asks only there."""

    footer: bool
    inline: bool
    answered: frozenset[str]
    """The ids of the comments that have replies."""


class NodeRow(Value, frozen=True):
    """What search, or a listing, says of one node. None stands for what the reply left out or cut short."""

    id: str
    kind: Kind
    version: int | None = None
    labels: tuple[str, ...] | None = None
    """Sorted."""
    has_comments: bool | None = None
    has_attachments: bool | None = None
    container: Node | None = None
    """For a kind without a body, when the row gave its title, parent and position."""
    restriction: Audience | None = None
    """Whom its own view restriction names."""


class AttachmentRow(Value, frozen=True):
    id: str
    name: str
    version: int | None
    size: int = 0
    """As in `Attachment`."""
    file_id: str = ""


class CommentRow(Value, frozen=True):
    id: str
    version: int
    parent_id: str | None
    inline: bool
    resolved: bool | None
    """As in `Comment`; None if the row of a thread's first comment does not say."""
    partial: bool = False
    """The reply left out something that the fields above need, so they prove nothing."""
    author_id: str = ""
    """Where the row names one, so that names can be looked up ahead."""
