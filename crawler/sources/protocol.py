"""What a run asks of the place where pages come from, and the shapes of the answers."""

import logging
from abc import abstractmethod
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence, Set
from typing import Any, Generic, Literal, Protocol, TypeVar
from urllib.parse import urlsplit

from msgspec import Struct, field

from crawler.errors import RequestError
from crawler.model import (
    Attachment,
    AttachmentRow,
    Audience,
    Author,
    Comment,
    CommentRow,
    Fetched,
    Kind,
    ListedSpace,
    Node,
    PageDetails,
    Space,
    Value,
    Version,
)
from crawler.result import Check
from crawler.settings import Settings
from crawler.settings.sections import CrawlSettings
from crawler.state.snapshot import Snapshot
from crawler.tasks import for_each

T = TypeVar("T")
Receiver = Callable[[AsyncIterator[bytes]], Awaitable[T]]
OnError = Callable[[str, RequestError], None]
FileRows = Sequence[Attachment | AttachmentRow]
CommentRows = Sequence[CommentRow]
Origin = Literal["page", "list", "search"]
"""The page and the bulk lists answer from the database. Search answers from an index, which lags."""

log = logging.getLogger("crawler.export")


class Known(Value, Generic[T], frozen=True):
    """A fact about a page says where it came from, so "not asked" is never read as "there are none"."""

    value: T
    origin: Origin = "page"


class Unreadable(Value, frozen=True):
    cause: str
    refused: bool = False
    is_failure: bool = True
    """False where the source does not tell such a thing, so that asking again would not help."""
    files: Sequence[Attachment] = ()
    """Those that a list of files gave before it failed."""


class UntoldError(RequestError):
    """The source does not tell this to this account, and nothing has gone wrong."""


class SomeFilesError(RequestError):
    """A page's list of files failed after it had given these."""

    def __init__(self, cause: RequestError, files: Sequence[Attachment]) -> None:
        super().__init__(str(cause), status=cause.status)
        self.files = files


class NotRequested(Value, frozen=True):
    pass


NOT_REQUESTED = NotRequested()
Answer = Known[T] | Unreadable
Fact = Known[T] | Unreadable | NotRequested


async def from_page(request: Awaitable[T]) -> Answer[T]:
    try:
        return Known(await request, "page")
    except RequestError as error:
        files = error.files if isinstance(error, SomeFilesError) else ()
        return Unreadable(str(error), error.refused, not isinstance(error, UntoldError), files)


async def ask_each(
    name: str, ask: Callable[[Node], Awaitable[T]], nodes: Sequence[Node], crawl: CrawlSettings
) -> dict[str, Answer[T]]:
    """Each node's own answer, by id. `name` says in the log what is asked."""
    answers: dict[str, Answer[T]] = {}

    async def ask_page(node: Node) -> None:
        answers[node.id] = await from_page(ask(node))
        if len(answers) % 1000 == 0 and len(answers) < len(nodes):
            log.info("Read the %s of %d of %d pages", name, len(answers), len(nodes))

    if nodes:
        log.info("Pages to ask for their %s: %d", name, len(nodes))
    await for_each(nodes, ask_page, crawl.concurrency)
    return answers


def is_default_group(name: str, cloud_site: str = "") -> bool:
    """By its name. Cloud adds the site's own name, the first part of its host."""
    site_name = (urlsplit(cloud_site).hostname or "").partition(".")[0]
    return name.casefold() in ("confluence-users", f"confluence-users-{site_name}".rstrip("-"))


def give_up(node_id: str, error: RequestError) -> None:
    raise RequestError(f"Could not look up the page {node_id}: {error}.", status=error.status) from None


class ContainerHints(Struct, frozen=True):
    """The nodes without a body that a space probably has. Any of it may be out of date."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    nodes: Mapping[str, Node] = field(default_factory=dict)
    """Those of them whose title and place are known too."""
    covers_space: bool = False
    """If not, the tree must be walked to find the others."""


class Questions(Struct, frozen=True):
    """The nodes whose labels, and whose own view restrictions, a run needs."""

    labels: Sequence[Node]
    restrictions: Sequence[Node]
    asked_later: Set[str] = frozenset()
    """The pages that will be asked for their restriction anyway, so that an older answer will do for now."""
    is_sample: bool = False
    """For `validate`: a page that would have to be asked by itself may go without an answer."""


class Facts(Struct, frozen=True):
    """What `observe` returns. A node that a mapping lacks was not asked about."""

    labels: Mapping[str, Answer[tuple[str, ...]]] = field(default_factory=dict)
    restrictions: dict[str, Answer[Audience]] = field(default_factory=dict)
    """Whom the node's own view restriction names; no one if it has none."""
    space_readers: Mapping[str, Answer[Audience]] | None = None
    """By space id. The run adds them if each page goes to its own readers."""
    moved: Mapping[str, Node] = field(default_factory=dict)
    """The run adds the nodes that it has found in another place than discovery did."""
    confirmed: Set[str] = frozenset()
    """The pages that were asked with their ancestors, after their labels were read."""
    memo: Any = None
    """The source's own, for when it is handed these facts again. It can be pickled."""


class Hints(Struct):
    """What `contents` returns, all by page id. Only a page's own answer proves that something is gone."""

    files: dict[str, Sequence[Attachment]] = field(default_factory=dict)
    """With all that a download needs."""
    probable_files: dict[str, FileRows] = field(default_factory=dict)
    """Enough only to tell whether they have changed."""
    comments: dict[str, CommentRows] = field(default_factory=dict)
    asked_files: dict[str, Known[list[Attachment]]] = field(default_factory=dict)
    asked_comments: dict[str, Known[list[Comment]]] = field(default_factory=dict)
    """The answers of pages that were asked on the way, so that none is asked twice."""
    bodies: dict[str, Fetched | RequestError] = field(default_factory=dict)
    read_first: bool = False
    """Whether those answers and bodies were read before their pages were asked who may read them."""
    as_recorded: set[str] = field(default_factory=set)
    """The pages whose content the run takes on trust from their records."""
    survey: Literal["used", "partly used", "not used"] = "not used"
    survey_note: str = ""
    """These two go into the result."""

    def file_rows(self, page_id: str) -> FileRows | None:
        return self.files.get(page_id, self.probable_files.get(page_id))

    async def read_comments(self, node: Node) -> list[Comment] | None:
        """The page's `comments` in full, if there is a cheaper way than `Source.comments`."""
        return None


class SamplePart(Struct):
    """One space of a whole site, or all the targets of another run."""

    pages: Sequence[Node]
    facts: Facts
    hints: Hints = field(default_factory=Hints)


class SampleRun(Struct):
    """The first stages of an export, on all of it or on the first few spaces of a whole site."""

    wants_file: Callable[[Attachment | AttachmentRow], bool]
    parts: list[SamplePart] = field(default_factory=list)
    spaces_not_tried: int = 0
    requests: Counter[str] = field(default_factory=Counter)
    """Those that it sent, by kind. The export will send them too."""

    @property
    def pages(self) -> int:
        return sum(len(part.pages) for part in self.parts)


class ChangedPage(Value, frozen=True):
    space_id: str
    version: int


class Changes(Struct):
    """What `changes` returns. It overlaps what was known before, so compare the versions. 0 is unknown."""

    mark: str
    """The site's time before it was asked: the next `since`."""
    pages: dict[str, ChangedPage] = field(default_factory=dict)
    """Pages and blog posts, by id."""
    files: dict[str, dict[str, int]] = field(default_factory=dict)
    comments: dict[str, dict[str, int]] = field(default_factory=dict)
    """These two have, by page id, the version of each changed item by its id."""
    trashed: set[str] = field(default_factory=set)
    """Some of the pages that are in the trash, not all of them newly."""


class History(Protocol):
    """The earlier versions of pages. The defaults are for a source that has none."""

    async def versions(self, node: Node, since: Version | None = None) -> AsyncIterator[Version]:
        """Each published version once, the current one included, in any order.

        Those that are older than `since` may be left out.
        """
        yield Version(node.version, node.modified_at, node.modified_by, node.version_message)

    async def old_version(self, node: Node, version: Version) -> Version:
        """A version that came without its body, with it; `RequestError` if there is none to be had."""
        raise RequestError("the source has no earlier versions", status=404)

    async def authors(self, ids: Collection[str]) -> dict[str, Author]:
        """By id; an unknown user is absent."""
        return {}


class Source(History, Protocol):
    """Where pages come from. A source inherits from this, and need only write the abstract methods.

    Methods raise `RequestError` for their own item, `AuthError` or `SiteError` when the run must end.
    """

    site: str
    """Where a browser finds the site, context path included and no final slash: `https://a.example/wiki`.

    A copy need not know; it is then empty.
    """
    requests: Counter[str]
    """Requests sent to the site so far, by kind."""
    batch_size: int
    """How many nodes to hand to `bodies` at once."""
    cloud: bool = False
    """Whether the site is Cloud rather than Data Center."""
    is_copy: bool = False
    """Whether it is the site as it was at one time, its spaces' `exported_at`, and maybe only a part."""
    anonymous: bool = False
    """Whether it shows only what anyone may read, so that none of its pages is restricted."""
    knows_restrictions: bool = True
    """If not, a page for which `restriction` names no one may still be restricted."""
    page_finder: "PageFinder | None" = None
    """A site has one."""

    @property
    def aliases(self) -> tuple[str, ...]:
        """Other base URLs that the site gives as its own. Known once a space has been looked up."""
        return ()

    @property
    def server_time(self) -> str:
        """When the first reply to this run left, by the site's clock; empty if that is not known."""
        return ""

    async def confirm_identity(self) -> None:
        """Ask again who we are; `AuthError` if the credentials no longer hold."""

    @abstractmethod
    async def spaces(self) -> list[ListedSpace]:
        """Every space that the account sees, of any type or status, by key; or an error: never a part."""

    @abstractmethod
    async def space(self, key: str) -> Space:
        """The space with this key or alias, in any case; `SettingsError` if there is none."""

    @abstractmethod
    async def space_by_id(self, space_id: str) -> Space:
        """The space that a node names."""

    @abstractmethod
    async def listing(self, space: Space, *, blogposts: bool, archived: bool) -> list[Node]:
        """Every page of a space, or an error: never a part."""

    async def unlisted(self, space: Space, *, blogposts: bool, archived: bool) -> list[Node]:
        """The blog posts or archived pages that the space's listing was just read without.

        They are only counted, so a list that cannot be read is no error, and adds nothing.
        """
        return []

    @abstractmethod
    async def nodes(self, ids: Collection[str], on_error: OnError = give_up) -> list[Node]:
        """Those of these pages and blog posts that are current or archived.

        `on_error` is told of each id that could not be looked up. Such a page may well exist.
        """

    async def container(self, node_id: str, kind: Kind) -> Node | None:
        """A folder, whiteboard, database or embed; None if it is gone."""
        return None

    async def containers_below(self, root: Node) -> dict[str, Kind]:
        """The nodes without a body at any depth below `root`."""
        return {}

    @abstractmethod
    async def bodies(self, nodes: Sequence[Node]) -> dict[str, Fetched | RequestError]:
        """An answer for every id: its body, or why there is none (status 404 if the page is gone)."""

    @abstractmethod
    async def labels(self, node: Node) -> tuple[str, ...]:
        """Sorted."""

    @abstractmethod
    async def restriction(self, node: Node) -> Audience:
        """Everyone whom the node's own view restriction names; no one if it has none."""

    @abstractmethod
    async def attachments(self, node: Node) -> list[Attachment]:
        """The current version of each file; `SomeFilesError` if the list breaks off."""

    @abstractmethod
    async def comments(self, node: Node) -> list[Comment]:
        """Footer and inline comments with their replies, flat."""

    @abstractmethod
    async def user_names(self, ids: Collection[str]) -> dict[str, str]:
        """Display names by id; an unknown user is absent."""

    @abstractmethod
    async def download(self, attachment: Attachment, receive: Receiver[T]) -> T:
        """Hand the file's chunks to `receive`, anew for each attempt.

        The chunks end normally only if the whole file came. What `receive` itself raises passes through.
        """

    async def lacks(self, pages: Mapping[str, str]) -> set[str]:
        """Those that a copy says nothing of, so that they may well exist. Each is given with its space."""
        return set()

    async def described(self, space: Space) -> ListedSpace:
        """With its type, its status and its description."""
        return next((each for each in await self.spaces() if each.space.id == space.id), ListedSpace(space))

    async def space_readers(self, space: Space) -> Audience:
        """Who has the permission to view the space; `UntoldError` where it does not tell."""
        raise UntoldError("the source does not say")

    async def has_default_group(self, groups: Collection[str]) -> bool:
        """Whether one of these groups, as an `Audience` names them, is the one that every user starts in."""
        return any(map(is_default_group, groups))

    async def trashed(self, space: Space, ids: Collection[str]) -> set[str]:
        """Those of these pages that are in the space's trash, as far as the source shows it."""
        return set()

    async def groups(self, user_id: str) -> list[str]:
        """The user's groups, named as an `Audience` names them; status 404 for an unknown user."""
        raise RequestError("the source does not say")

    async def changes(self, since: str, *, budget: int, comments: bool = True) -> Changes:
        """What changed on the whole site from 15 minutes before `since`, a `server_time` or a `mark`.

        `RequestError` says why it cannot tell, or not within `budget` requests. Labels, restrictions, moves,
        resolutions, live edits and most deletions do not show.
        """
        raise RequestError("the source keeps no list of changes")

    async def render_macro(self, node: Node, macro_id: str, storage: str = "") -> str:
        """One macro of a page as HTML, made with the account's rights. It may be empty, or an error box.

        Cloud needs the macro's id, and Data Center the macro itself in storage format.
        """
        raise RequestError("the source cannot render macros")

    # A source for which asking each page is costly replaces the rest. A run calls them in this order.

    def expect_many_spaces(self) -> None:
        """The run will take the spaces of a whole site, one after another."""
        return

    async def container_hints(
        self, space: Space, *, listed: int, wanted: int, unknown_parents: int = 0
    ) -> ContainerHints:
        """The folders and their like of a space that was just listed, if that is cheaper than asking by id.

        The numbers are of its pages, of those that the run is known to want, and of their unlisted parents.
        """
        return ContainerHints()

    async def observe(self, wanted: Questions, previous: Snapshot, crawl: CrawlSettings) -> Facts:
        """Labels and view restrictions, with an answer for every node that is asked about."""
        labels = await ask_each("labels", self.labels, wanted.labels, crawl)
        return Facts(labels, await ask_each("restrictions", self.restriction, wanted.restrictions, crawl))

    async def expect_pages(
        self, facts: Facts, pages: Sequence[Node], previous: Snapshot, options: str | None
    ) -> None:
        """`contents` will be asked about these pages, maybe only once other spaces have been observed.

        `options` is the digest of the settings under which a page may stay as it is; None if none may.
        """
        return

    async def contents(
        self, facts: Facts, pages: Sequence[Node], previous: Snapshot, crawl: CrawlSettings
    ) -> Hints:
        """What is known ahead of the pages' files and comments. Other pages are asked as they are built."""
        return Hints()

    async def check_permissions(self, space: Space) -> list[Check]:
        """For `validate`: try each kind of request that an export sends."""
        return []

    async def forecast(self, sample: SampleRun, settings: Settings) -> list[Check]:
        """For `validate`: which way the export will go, and what it will cost."""
        return []


class PageFinder(Protocol):
    """One page and its place, with no listing of its space. Each method may raise `RequestError`."""

    async def details(self, page_id: str) -> PageDetails | None:
        """None if there is no such page or blog post."""

    async def titled(self, space: Space, kind: Kind, title: str) -> list[Node]: ...

    async def ancestor_ids(self, node: Node) -> list[str]:
        """The pages above it, so that they can be looked up together. Call `details` first."""
