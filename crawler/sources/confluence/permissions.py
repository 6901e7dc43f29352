"""Trying each kind of request that an export makes, on a sample of one space."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from crawler.errors import RequestError
from crawler.model import Attachment, CommentGuide, Node, Space, Version
from crawler.result import Check
from crawler.settings import Settings
from crawler.sources.confluence import content
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.survey.search import owner_id, search_route
from crawler.sources.confluence.transport import Transport

if TYPE_CHECKING:
    from crawler.sources.confluence.base import BaseClient

T = TypeVar("T")

PAGES_TO_TRY = 10


class PermissionCheck:
    """What the settings leave out of the export is not tried."""

    def __init__(self, client: "BaseClient", transport: Transport, settings: Settings, space: Space) -> None:
        self._client = client
        self._transport = transport
        self._settings = settings
        self._space = space
        self._checks: list[Check] = []

    async def run(self, sample: Callable[[Space], Awaitable[list[Node]]]) -> list[Check]:
        pages = await self._try("list pages", sample(self._space))
        pages_with_files = await self._try("search", self._search()) if self._settings.crawl.survey else None
        if not pages:
            self._untested("read pages, files and comments", "there is no page to try")
            return self._checks
        page = pages[0]
        if author := page.modified_by or page.created_by:
            await self._try("read user names", self._client.user_names([author]))
        else:
            self._untested("read user names", "the page names no author")
        await self._try("read pages", self._body(page))
        await self._try("read labels", self._client.labels(page))
        await self._try("read restrictions", self._client.restriction(page))
        if self._settings.crawl.comments:
            roots_only = CommentGuide(footer=True, inline=True, answered=frozenset())
            await self._try("read comments", self._client.comments(page, roots_only))
        if self._settings.crawl.history:
            await self._try_history(pages)
        if self._client.cloud:
            await self._try_tree(pages)
        attachment = await self._try("list attachments", self._find_file(pages, pages_with_files or []))
        if self._settings.attachments.download and attachment:
            await self._try("download attachments", self._client.download(attachment, _first_chunk))
        elif self._settings.attachments.download:
            self._untested("download attachments", "no file was found to try")
        return self._checks

    async def _try_history(self, pages: list[Node]) -> None:
        if page := min((node for node in pages if node.version > 1), key=lambda n: n.version, default=None):
            await self._try("read history", self._client.old_version(page, Version(page.version - 1, "", "")))
        else:
            self._untested("read history", "no edited page was found to try")

    async def _try_tree(self, pages: list[Node]) -> None:
        # The sample's newest page is the likeliest to have little below it.
        await self._try("read the tree", self._client.containers_below(pages[-1]))
        parents = {node.parent_kind: node.parent_id for node in pages}
        for kind in content.CONTAINER_KINDS:
            if parent_id := parents.get(kind):
                await self._try(f"read {kind}s", self._client.container(parent_id, kind))

    async def _try(self, name: str, request: Awaitable[T]) -> T | None:
        try:
            result = await request
        except RequestError as error:
            self._checks.append(Check(name, "refused" if error.refused else "failed", str(error)))
            return None
        self._checks.append(Check(name, "ok"))
        return result

    def _untested(self, name: str, reason: str) -> None:
        self._checks.append(Check(name, "untested", reason))

    async def _search(self) -> list[str]:
        route = search_route(self._space, "type = attachment", "container", limit=1)
        return await Pager(self._transport, "survey", route, owner_id).first_batch()

    async def _body(self, page: Node) -> None:
        answer = (await self._client.bodies([page]))[page.id]
        if isinstance(answer, RequestError):
            raise answer

    async def _find_file(self, pages: list[Node], pages_with_files: list[str]) -> Attachment | None:
        for page in [*await self._client.nodes(pages_with_files), *pages[:PAGES_TO_TRY]]:
            if attachments := await self._client.attachments(page):
                return min(attachments, key=lambda attachment: attachment.size)
        return None


async def _first_chunk(chunks: AsyncIterator[bytes]) -> None:
    await anext(chunks, None)
