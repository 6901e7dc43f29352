"""What the Cloud and Data Center clients do alike."""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from crawler.addresses import leads_to_site
from crawler.errors import AuthError, RequestError, SettingsError
from crawler.model import (
    Attachment,
    AttachmentRow,
    Audience,
    Comment,
    CommentGuide,
    CommentRow,
    Kind,
    ListedSpace,
    Node,
    NodeRow,
    Space,
)
from crawler.result import Check
from crawler.settings import Settings
from crawler.settings.sections import CrawlSettings
from crawler.sources.confluence import content, readers
from crawler.sources.confluence.batches import Answers, Fetch, in_batches
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import Row, text
from crawler.sources.confluence.survey.lists import BaseLists
from crawler.sources.confluence.survey.pages import Survey
from crawler.sources.confluence.survey.search import Sweeps, count
from crawler.sources.confluence.transport import Transport
from crawler.sources.protocol import (
    Changes,
    ContainerHints,
    Facts,
    Hints,
    Questions,
    SampleRun,
    SomeFilesError,
    Source,
)
from crawler.state.snapshot import Snapshot
from crawler.tasks import together


class BaseClient(Source):
    cloud: bool
    bulk_lists: BaseLists

    def __init__(self, transport: Transport, settings: Settings, site: str) -> None:
        self.site = site
        self.requests = transport.requests
        self._transport = transport
        self._settings = settings
        self.anonymous = settings.confluence.anonymous
        self._survey = Survey(self, settings.crawl)

    @property
    def aliases(self) -> tuple[str, ...]:
        stated = self._transport.stated_base.rstrip("/")
        return (stated,) if stated and not leads_to_site(stated, self.site) else ()

    @property
    def server_time(self) -> str:
        return self._transport.server_time

    async def confirm_identity(self) -> None:
        await self._transport.identity.confirm()

    async def spaces(self) -> list[ListedSpace]:
        with refusal_ends_run("list the spaces"):
            found = await self._all_spaces()
        # A public site would answer credentials that have just expired with its public spaces.
        await self.confirm_identity()
        return found

    async def space(self, key: str) -> Space:
        with refusal_ends_run(f"look up the space {key!r}"):
            try:
                space = _with_key(await self._spaces_by_key(key), key)
            except RequestError as error:
                if error.status not in (400, 404):
                    raise
                space = None
            if space:
                return space
            # The site's own lookup may be stricter about case, or may not know the alias.
            spaces = [listed.space for listed in await self._all_spaces()]
        if space := _with_key(spaces, key):
            return space
        await self.confirm_identity()
        named = next((space for space in spaces if space.name.casefold() == key.casefold()), None)
        advice = (
            f"The space of that name has the key {named.key!r}." if named else "The key is in a page's URL."
        )
        raise SettingsError(
            f"{self.site} has no space with the key {key!r}, or this account cannot see it. "
            f"Check CONFLUENCE_SPACE or --space. {advice}"
        )

    def expect_many_spaces(self) -> None:
        self._survey.auditor.once = True

    async def container_hints(
        self, space: Space, *, listed: int, wanted: int, unknown_parents: int = 0
    ) -> ContainerHints:
        return await self._survey.container_hints(space, listed, wanted, unknown_parents)

    async def observe(self, wanted: Questions, previous: Snapshot, crawl: CrawlSettings) -> Facts:
        return await self._survey.observe(wanted, previous, crawl)

    async def expect_pages(
        self, facts: Facts, pages: Sequence[Node], previous: Snapshot, options: str | None
    ) -> None:
        await self._survey.expect_pages(facts, pages, previous, options)

    async def contents(
        self, facts: Facts, pages: Sequence[Node], previous: Snapshot, crawl: CrawlSettings
    ) -> Hints:
        return await self._survey.contents(facts, pages, previous, crawl)

    async def forecast(self, sample: SampleRun, settings: Settings) -> list[Check]:
        from crawler.sources.confluence.survey.forecast import forecast

        return await forecast(self, sample, settings)

    @abstractmethod
    async def comments(self, node: Node, guide: CommentGuide | None = None) -> list[Comment]:
        """Without a guide, every place is asked."""

    async def search_nodes(self, space: Space) -> dict[str, NodeRow]:
        return await Sweeps(self._transport, space, cloud=self.cloud).nodes()

    async def search_files(self, space: Space) -> dict[str, list[AttachmentRow]]:
        return await Sweeps(self._transport, space, cloud=self.cloud).files()

    async def search_comments(self, space: Space) -> dict[str, list[CommentRow]]:
        return await Sweeps(self._transport, space, cloud=self.cloud).comments()

    async def count(self, content_type: str, *, archived_spaces: bool = True) -> int:
        return await count(self._transport, content_type, archived_spaces=archived_spaces)

    def requests_for_comments(self, comments: int, guide: CommentGuide | None) -> int:
        if not self.cloud:
            return 1
        return 2 + comments if guide is None else guide.footer + guide.inline + len(guide.answered)

    @abstractmethod
    def requests_for_history(self, node: Node) -> int:
        """To read all earlier versions of a page."""

    async def restriction(self, node: Node) -> Audience:
        return await readers.ask_restriction(self._transport, node, cloud=self.cloud)

    async def space_readers(self, space: Space) -> Audience:
        ask = readers.ask_cloud_space if self.cloud else readers.ask_data_center_space
        return await ask(self._transport, space)

    async def trashed(self, space: Space, ids: Collection[str]) -> set[str]:
        found: set[str] = set()
        for kind in content.BODY_KINDS:
            pager = Pager(self._transport, "listing", self._trash_route(space, kind), content.trashed_id)
            with suppress(RequestError):
                found.update(await pager.all(cloud=self.cloud, brief=True))
        return found.intersection(ids)

    async def groups(self, user_id: str) -> list[str]:
        return await readers.ask_groups(self._transport, user_id, cloud=self.cloud)

    async def changes(self, since: str, *, budget: int, comments: bool = True) -> Changes:
        from crawler.sources.confluence.changes import ChangeFinder

        return await ChangeFinder(self._transport, since, budget).run(cloud=self.cloud, comments=comments)

    async def check_permissions(self, space: Space) -> list[Check]:
        from crawler.sources.confluence.permissions import PermissionCheck

        check = PermissionCheck(self, self._transport, self._settings, space)
        return await check.run(self._sample)

    async def _in_batches(self, fetch: Fetch, nodes: Sequence[Node]) -> Answers:
        return await in_batches(fetch, nodes, self.batch_size, self._transport.batch_sizes["bodies"])

    async def _labels(self, path: str) -> tuple[str, ...]:
        names = await Pager(self._transport, "labels", path, content.label_name).all(cloud=self.cloud)
        return content.sorted_labels(names)

    async def _files(self, path: str, read: Callable[[Row], Attachment | None]) -> list[Attachment]:
        pager = Pager(self._transport, "attachments", path, read)
        try:
            return await pager.all(cloud=self.cloud)
        except RequestError as error:
            raise SomeFilesError(error, pager.items) from None

    async def _all_spaces(self) -> list[ListedSpace]:
        """Each status by itself, as neither product documents which it lists by default."""
        current, archived = await together(self._spaces_with_status, ("current", "archived"))
        by_id = {listed.space.id: listed for listed in (*archived, *current)}
        return sorted(by_id.values(), key=lambda listed: listed.space.key)

    @abstractmethod
    def _trash_route(self, space: Space, kind: Kind) -> str: ...

    @abstractmethod
    async def _spaces_by_key(self, key: str) -> list[Space]: ...

    @abstractmethod
    async def _spaces_with_status(self, status: str) -> list[ListedSpace]: ...

    @abstractmethod
    async def _sample(self, space: Space) -> list[Node]:
        """The first batch of a space's pages."""


def listed_space(read: Callable[[Row], Space], status: str, row: Row) -> ListedSpace:
    """`status` is the one that was asked for, and stands in for the row's."""
    space = read(row)
    usual_type = "personal" if space.key.startswith("~") else "global"
    description = text(row, "description", "plain", "value")
    return ListedSpace(space, text(row, "type") or usual_type, text(row, "status") or status, description)


def of_version(link: str, attachment: Attachment) -> str:
    """A later version may have fewer readers than those who were found to read the listed one."""
    if not attachment.version or re.search("[?&]version=", link):
        return link
    return f"{link}{'&' if '?' in link else '?'}version={attachment.version}"


@contextmanager
def refusal_ends_run(action: str) -> Iterator[None]:
    """For the requests that no export can do without."""
    try:
        yield
    except RequestError as error:
        if error.refused or error.status == 404:
            raise AuthError(
                f"Confluence refused to {action} ({error}). Give the account, or its token, that permission."
            ) from None
        raise RequestError(f"Could not {action}: {error}.", status=error.status) from None


def _with_key(spaces: Iterable[Space], key: str) -> Space | None:
    matches = [space for space in spaces if space.has_key(key)]
    return min(matches, key=lambda space: key not in (space.key, space.alias), default=None)
