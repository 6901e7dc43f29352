"""The client for Confluence Data Center."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from crawler.errors import RequestError
from crawler.model import (
    Attachment,
    Author,
    Comment,
    CommentGuide,
    Fetched,
    Kind,
    ListedSpace,
    Node,
    Space,
    Version,
)
from crawler.settings import Settings
from crawler.sources.confluence import content
from crawler.sources.confluence.base import BaseClient, listed_space, of_version, refusal_ends_run
from crawler.sources.confluence.batches import Answers, BodilessError, gone
from crawler.sources.confluence.datacenter import rows
from crawler.sources.confluence.datacenter.lists import LISTING_EXPANSIONS, DataCenterLists
from crawler.sources.confluence.datacenter.lookup import ContentById
from crawler.sources.confluence.datacenter.single_pages import DataCenterFinder
from crawler.sources.confluence.datacenter.versions import DataCenterVersions
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.readers import user_parameters
from crawler.sources.confluence.replies import SAFE_ID, PagingError, Row, text
from crawler.sources.confluence.routes import route
from crawler.sources.confluence.transport import Transport, download
from crawler.sources.protocol import OnError, Receiver, T, give_up
from crawler.tasks import batched, together

LIMIT = 200
BODY_EXPANSIONS = "body.storage,version,space"


class DataCenterClient(BaseClient):
    cloud = False
    batch_size = 50

    def __init__(self, transport: Transport, settings: Settings, site: str) -> None:
        super().__init__(transport, settings, site)
        self._reader = rows.Reader()
        self._lookup = ContentById(transport, may_search=settings.crawl.survey)
        self._strangers: set[str] = set()
        self._scan_failed = False
        self._has_archive = True
        self._versions = DataCenterVersions(transport, self._reader)
        self.page_finder = DataCenterFinder(transport, self._lookup, self._reader)
        self.bulk_lists: DataCenterLists = DataCenterLists(transport, self._reader)

    async def space_by_id(self, space_id: str) -> Space:
        with refusal_ends_run(f"look up the space with the id {space_id}"):
            if key := self._reader.space_keys.get(space_id):
                spaces = await self._spaces_by_key(key)
            else:
                spaces = [listed.space for listed in await self._all_spaces()]
            for space in spaces:
                if space.id == space_id:
                    return space
            raise RequestError("this account cannot see it", status=404)

    async def described(self, space: Space) -> ListedSpace:
        path = f"/rest/api/space/{quote(space.key, safe='~@')}?expand=description.plain"
        return listed_space(rows.space, "current", await self._transport.get("space", path))

    async def listing(self, space: Space, *, blogposts: bool, archived: bool) -> list[Node]:
        parts: list[tuple[Kind, str]] = [("page", "current")]
        if blogposts:
            parts.append(("blogpost", "current"))
        if archived:
            parts.append(("page", "archived"))
        with refusal_ends_run(f"list the pages of {space.key!r}"):
            lists = await together(lambda part: self._list(space, *part), parts)
        for part, nodes in zip(parts, lists, strict=True):
            self._lookup.add_listing(space, *part, len(nodes))
        return list({node.id: node for nodes in lists for node in nodes}.values())

    async def unlisted(self, space: Space, *, blogposts: bool, archived: bool) -> list[Node]:
        found: list[Node] = []
        if blogposts:
            with suppress(RequestError):
                found += await self._lister(space, "blogpost", "current", scan=False).by_offset(brief=True)
        if archived and self._has_archive:
            try:
                found += await self._lister(space, "page", "archived", scan=False).by_offset(brief=True)
            except RequestError as error:
                self._has_archive = error.status != 400
        return found

    async def nodes(self, ids: Collection[str], on_error: OnError = give_up) -> list[Node]:
        wanted = list(filter(SAFE_ID.fullmatch, dict.fromkeys(ids)))
        fetch = partial(self._lookup.all, "listing", expand=rows.PAGE_EXPANSIONS, on_error=on_error)
        batches = await together(fetch, batched(wanted, self.batch_size))
        return [node for batch in batches for row in batch if (node := self._reader.page(row))]

    async def bodies(self, nodes: Sequence[Node]) -> Answers:
        return await self._in_batches(self._bodies, nodes)

    async def labels(self, node: Node) -> tuple[str, ...]:
        return await self._labels(f"/rest/api/content/{node.id}/label?limit={LIMIT}")

    async def attachments(self, node: Node) -> list[Attachment]:
        path = f"/rest/api/content/{node.id}/child/attachment?expand=version&limit={LIMIT}"
        return await self._files(path, partial(rows.attachment, node.id))

    async def comments(self, node: Node, guide: CommentGuide | None = None) -> list[Comment]:
        """One list holds every thread at every depth, so a guide saves nothing."""

        def read(row: Row) -> tuple[Comment, content.LooseComment] | None:
            return (self._reader.comment(row), content.loose_comment(row)) if content.exists(row) else None

        expand = f"body.storage,history,{content.COMMENT_EXPANSIONS}"
        path = f"/rest/api/content/{node.id}/child/comment?depth=all&expand={expand}&limit={LIMIT}"
        found = await Pager(self._transport, "comments", path, read).by_offset()
        places = content.threaded([loose for _, loose in found])
        return [rows.in_thread(comment, place) for (comment, _), place in zip(found, places, strict=True)]

    async def user_names(self, ids: Collection[str]) -> dict[str, str]:
        names = self._reader.names
        await together(
            self._ask_name, [user for user in set(ids) - self._strangers if user and user not in names]
        )
        return {user: names[user] for user in ids if user in names}

    async def authors(self, ids: Collection[str]) -> dict[str, Author]:
        return {user: Author(name) for user, name in (await self.user_names(ids)).items()}

    def versions(self, node: Node, since: Version | None = None) -> AsyncIterator[Version]:
        return self._versions.of(node, since)

    def requests_for_history(self, node: Node) -> int:
        """The list, and each earlier body."""
        return node.version if node.version > 1 else 0

    async def old_version(self, node: Node, version: Version) -> Version:
        return await self._versions.one(node, version)

    async def download(self, attachment: Attachment, receive: Receiver[T]) -> T:
        link = (
            attachment.link or f"/download/attachments/{attachment.page_id}/{quote(attachment.name, safe='')}"
        )
        return await download(self._transport, of_version(link, attachment), attachment, receive)

    async def render_macro(self, node: Node, macro_id: str, storage: str = "") -> str:
        if not storage:
            raise RequestError("the macro is not at hand in storage format")
        payload = {"value": storage, "representation": "storage", "content": {"id": node.id}}
        path = "/rest/api/contentbody/convert/export_view"
        return text(await self._transport.get("macros", path, payload=payload, brief=True), "value")

    def _trash_route(self, space: Space, kind: Kind) -> str:
        return route(
            "/rest/api/content", {"spaceKey": space.key, "type": kind, "status": "trashed", "limit": LIMIT}
        )

    async def _spaces_by_key(self, key: str) -> list[Space]:
        path = f"/rest/api/space/{quote(key, safe='~@')}?expand=homepage"
        return [rows.space(await self._transport.get("space", path))]

    async def _spaces_with_status(self, status: str) -> list[ListedSpace]:
        path = f"/rest/api/space?status={status}&expand=homepage&limit={LIMIT}"
        read = partial(listed_space, rows.space, status)
        return await Pager(self._transport, "space", path, read).by_offset(thorough=True)

    async def _sample(self, space: Space) -> list[Node]:
        pages = await self._lister(space, "page", "current", scan=False).first_batch()
        self._reader.names.clear()  # Or the check of user names would ask for none.
        return pages

    async def _list(self, space: Space, kind: Kind, status: str) -> list[Node]:
        """By cursor if possible, as offsets slow down with depth and shift when a page is deleted."""
        try:
            return await self._lister(space, kind, status, scan=True).by_cursor(brief=self._scan_failed)
        except RequestError as error:
            if error.status == 429:
                raise
            self._scan_failed = True
        try:
            return await self._lister(space, kind, status, scan=False).by_offset(thorough=True)
        except RequestError as error:
            if status == "archived" and error.status == 400:
                return []
            raise

    def _lister(self, space: Space, kind: Kind, status: str, *, scan: bool) -> Pager[Node]:
        # Only the scan is asked for more than the pages, so that offsets remain if that is too much for it.
        rich = scan and status == "current" and self._settings.crawl.survey

        def read(row: Row) -> Node | None:
            node = self._reader.page(row, space.id)
            if scan and node and node.kind != kind:
                raise PagingError("this server's scan knows only pages")
            if not node or (node.space_id, node.kind, node.status) != (space.id, kind, status):
                return None
            if rich:
                self.bulk_lists.note(node, row)
            return node

        expand = f"{rows.PAGE_EXPANSIONS},{LISTING_EXPANSIONS}" if rich else rows.PAGE_EXPANSIONS
        query = {"spaceKey": space.key, "type": kind, "status": status, "expand": expand}
        path = route("/rest/api/content/scan" if scan else "/rest/api/content", {**query, "limit": LIMIT})
        return Pager(self._transport, "listing", path, read)

    async def _bodies(self, nodes: Sequence[Node]) -> Answers:
        batch = {text(row, "id"): row for row in await self._lookup.listed(nodes, BODY_EXPANSIONS)}
        answers = {node.id: self._answer(node, batch.get(node.id)) for node in nodes}
        rest = [node for node in nodes if isinstance(answers[node.id], RequestError)]
        answers.update(zip((node.id for node in rest), await together(self._body_alone, rest), strict=True))
        return answers

    async def _body_alone(self, node: Node) -> Fetched | RequestError:
        try:
            return self._answer(node, await self._lookup.one("bodies", BODY_EXPANSIONS, node.id))
        except RequestError as error:
            return error

    def _answer(self, listed: Node, row: Row | None) -> Fetched | RequestError:
        if row is None or not content.exists(row) or text(row, "space", "id") not in (listed.space_id, ""):
            return gone()
        body = rows.body(row)
        return BodilessError() if body is None else Fetched(self._reader.at_version(listed, row), body)

    async def _ask_name(self, user: str) -> None:
        for parameter in user_parameters(user):
            try:
                person = await self._transport.get("users", route("/rest/api/user", {parameter: user}))
            except RequestError as error:
                if error.status not in (400, 404):
                    raise
                continue
            if person.get("type") != "unknown" and (name := text(person, "displayName")):
                self._reader.names[user] = name
                return
        self._strangers.add(user)
