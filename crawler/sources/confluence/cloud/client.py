"""The client for Confluence Cloud."""

import math
import re
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from crawler.errors import RequestError
from crawler.model import (
    Attachment,
    Author,
    Body,
    BodyFormat,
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
from crawler.sources.confluence.batches import (
    Answers,
    BodilessError,
    gone,
    may_be_too_large,
    worth_another_way,
)
from crawler.sources.confluence.cloud import rows
from crawler.sources.confluence.cloud.comments import CommentWalk
from crawler.sources.confluence.cloud.lists import CloudLists
from crawler.sources.confluence.cloud.single_pages import CloudFinder
from crawler.sources.confluence.cloud.versions import VERSIONS_WITH_BODIES, CloudVersions
from crawler.sources.confluence.paging import Pager
from crawler.sources.confluence.replies import SAFE_ID, Row, number, required_id, text
from crawler.sources.confluence.routes import route
from crawler.sources.confluence.transport import Transport, download
from crawler.sources.protocol import OnError, Receiver, T, give_up, is_default_group
from crawler.tasks import batched, together

LIMIT = 250
DEEPEST = 10
BLANK_LIVE_DOC = (
    "Confluence sent this live doc blank, but its previous version has text. "
    "If it is not blank in Confluence, edit it there and run again."
)


class CloudClient(BaseClient):
    cloud = True
    batch_size = 100

    def __init__(self, transport: Transport, settings: Settings, site: str) -> None:
        super().__init__(transport, settings, site)
        self.bulk_lists = CloudLists(transport, settings.crawl.body_format)
        self.page_finder = CloudFinder(transport, settings.crawl.body_format)
        self._versions = CloudVersions(transport, settings.crawl.body_format)
        self._group_names: dict[str, str] = {}
        self._archived: dict[str, list[Node]] = {}
        self._authors: dict[str, Author | None] = {}

    async def space_by_id(self, space_id: str) -> Space:
        with refusal_ends_run(f"look up the space with the id {space_id}"):
            return rows.space(await self._transport.get("space", f"/api/v2/spaces/{space_id}"))

    async def described(self, space: Space) -> ListedSpace:
        path = f"/api/v2/spaces/{space.id}?description-format=plain"
        return listed_space(rows.space, "current", await self._transport.get("space", path))

    async def listing(self, space: Space, *, blogposts: bool, archived: bool) -> list[Node]:
        # Archived pages come in the same batches, so counting them needs no list of its own.
        pagers = [self._lister(space, "page", content.EXISTING)]
        if blogposts:
            pagers.append(self._lister(space, "blogpost", ("current",)))
        with refusal_ends_run(f"list the pages of {space.key!r}"):
            found = [node for nodes in await together(Pager.by_cursor, pagers) for node in nodes]
        if archived:
            return found
        self._archived[space.id] = [node for node in found if node.status != "current"]
        return [node for node in found if node.status == "current"]

    async def unlisted(self, space: Space, *, blogposts: bool, archived: bool) -> list[Node]:
        found = self._archived.pop(space.id, []) if archived else []
        if blogposts:
            with suppress(RequestError):
                found += await self._lister(space, "blogpost", ("current",)).by_cursor(brief=True)
        return found

    async def nodes(self, ids: Collection[str], on_error: OnError = give_up) -> list[Node]:
        found: list[Node] = []
        errors: dict[str, RequestError] = {}

        async def fetch(kind: Kind, batch: Sequence[str]) -> list[Row]:
            try:
                return await self._by_id("listing", kind, batch)
            except RequestError as error:
                errors.update(dict.fromkeys(batch, error))
                return []

        # Cloud answers 400 to a batch with an id that no page can have.
        missing = [node_id for node_id in dict.fromkeys(ids) if re.fullmatch("[0-9]{1,18}", node_id)]
        for kind in content.BODY_KINDS:
            batches = await together(partial(fetch, kind), batched(missing, LIMIT))
            nodes = {node.id: node for batch in batches for node in map(partial(rows.page, kind, ""), batch)}
            found += nodes.values()
            missing = [node_id for node_id in missing if node_id not in nodes]
        if missing:
            await self.confirm_identity()
        for node_id in missing:
            if node_id in errors:
                on_error(node_id, errors[node_id])
        return found

    async def has_default_group(self, groups: Collection[str]) -> bool:
        """Permissions give only a group's id. Most spaces share the default group, so it is soon known."""
        names = self._group_names
        for group in sorted(groups, key=lambda group: (group not in names, group)):
            if group not in names:
                try:
                    row = await self._transport.get("groups", route("/rest/api/group/by-id", {"id": group}))
                except RequestError as error:
                    if error.status != 404:
                        raise
                    row = {}
                names[group] = text(row, "name")
            if is_default_group(names[group], self.site):
                return True
        return False

    async def container(self, node_id: str, kind: Kind) -> Node | None:
        try:
            row = await self._transport.get("tree", f"/api/v2/{kind}s/{node_id}")
        except RequestError as error:
            if error.status != 404:
                raise
            await self.confirm_identity()
            return None
        return rows.container(kind, row) if content.exists(row) else None

    async def containers_below(self, root: Node) -> dict[str, Kind]:
        found: dict[str, Kind] = {}
        level: list[tuple[str, Kind]] = [] if root.kind == "blogpost" else [(root.id, root.kind)]
        while level:
            lists = await together(self._descendants, level)
            level = []
            for node_id, kind, depth in (entry for entries in lists for entry in entries):
                if depth == DEEPEST and node_id not in found:
                    level.append((node_id, kind))
                found[node_id] = kind
        return {node_id: kind for node_id, kind in found.items() if kind in content.CONTAINER_KINDS}

    async def bodies(self, nodes: Sequence[Node]) -> Answers:
        """A body is sent only "if available", and can fail or come blank in one format and not the other."""
        chosen = self._settings.crawl.body_format
        answers = await self._in_batches(partial(self._bodies, chosen), nodes)
        doubtful = [node for node in nodes if _is_doubtful(answers[node.id])]
        others = await self._in_batches(
            partial(self._bodies, "storage" if chosen == "adf" else "adf"), doubtful
        )

        async def settle(node: Node) -> None:
            answer = answers[node.id] = _better(answers[node.id], others[node.id])
            if isinstance(answer, Fetched) and answer.node.live and _is_blank(answer.body):
                answers[node.id] = await self._blank_live_doc(answer)

        await together(settle, doubtful)
        return answers

    async def labels(self, node: Node) -> tuple[str, ...]:
        return await self._labels(f"/api/v2/{node.kind}s/{node.id}/labels?limit={LIMIT}")

    async def attachments(self, node: Node) -> list[Attachment]:
        path = f"/api/v2/{node.kind}s/{node.id}/attachments?limit={LIMIT}"
        return await self._files(path, partial(rows.attachment, node.id))

    async def comments(self, node: Node, guide: CommentGuide | None = None) -> list[Comment]:
        return await CommentWalk(self._transport, node, self._settings.crawl.body_format).run(guide)

    async def user_names(self, ids: Collection[str]) -> dict[str, str]:
        return {user: author.name for user, author in (await self.authors(ids)).items()}

    async def authors(self, ids: Collection[str]) -> dict[str, Author]:
        size = LIMIT
        while batch := sorted({user for user in ids if user and user not in self._authors})[:size]:
            pager = Pager(self._transport, "users", "/api/v2/users-bulk", dict, key="accountId")
            size = len(batch) // 4
            try:
                users = await pager.first_batch({"accountIds": batch}, brief=size > 0)
            except RequestError as error:
                if size and may_be_too_large(error):
                    continue
                raise
            size = len(batch)
            self._authors.update(dict.fromkeys(batch))
            for user in users:
                if name := text(user, "displayName") or text(user, "publicName"):
                    self._authors[text(user, "accountId")] = Author(name, text(user, "email"))
        return {user: author for user in ids if (author := self._authors.get(user))}

    def versions(self, node: Node, since: Version | None = None) -> AsyncIterator[Version]:
        return self._versions.of(node, since)

    def requests_for_history(self, node: Node) -> int:
        return math.ceil(node.version / VERSIONS_WITH_BODIES) if node.version > 1 else 0

    async def old_version(self, node: Node, version: Version) -> Version:
        return await self._versions.one(node, version)

    async def download(self, attachment: Attachment, receive: Receiver[T]) -> T:
        link = attachment.link or rows.download_route(attachment.page_id, attachment.id)
        link = of_version(link, attachment)
        return await download(self._transport, link, attachment, receive)

    async def render_macro(self, node: Node, macro_id: str, storage: str = "") -> str:
        # The id is an author's text, and must not lead to another route.
        if not SAFE_ID.fullmatch(macro_id):
            raise RequestError("the macro has no id")
        path = f"/rest/api/content/{node.id}/history/{node.version}/macro/id/{macro_id}/convert/export_view"
        return text(await self._transport.get("macros", path, brief=True), "value")

    def _trash_route(self, space: Space, kind: Kind) -> str:
        return f"/api/v2/spaces/{space.id}/{kind}s?status=trashed&sort=id&limit={LIMIT}"

    async def _spaces_by_key(self, key: str) -> list[Space]:
        path = route("/api/v2/spaces", {"keys": key})
        return await Pager(self._transport, "space", path, rows.space).first_batch()

    async def _spaces_with_status(self, status: str) -> list[ListedSpace]:
        path = f"/api/v2/spaces?status={status}&limit={LIMIT}"
        read = partial(listed_space, rows.space, status)
        return await Pager(self._transport, "space", path, read).by_cursor()

    async def _sample(self, space: Space) -> list[Node]:
        return await self._lister(space, "page", ("current",)).first_batch()

    def _lister(self, space: Space, kind: Kind, statuses: tuple[str, ...]) -> Pager[Node]:
        def read(row: Row) -> Node | None:
            node = rows.page(kind, space.id, row)
            return node if node.space_id == space.id and node.status in statuses else None

        # An edit during the run cannot move a page in a list that is sorted by id.
        path = f"/api/v2/spaces/{space.id}/{kind}s?status={','.join(statuses)}&sort=id&limit={LIMIT}"
        return Pager(self._transport, "listing", path, read)

    async def _by_id(
        self, request_kind: str, kind: Kind, ids: Sequence[str], body_format: BodyFormat | None = None
    ) -> list[Row]:
        wanted = set(ids)

        def read(row: Row) -> Row | None:
            return row if text(row, "id") in wanted and content.exists(row) else None

        path = f"/api/v2/{kind}s?id={','.join(ids)}&limit={LIMIT}"
        if body_format:
            path += f"&body-format={rows.FORMAT_NAMES[body_format]}"
        pager = Pager(self._transport, request_kind, path, read)
        return await pager.by_cursor(enough=len(wanted), brief=body_format is not None and len(ids) > 1)

    async def _bodies(self, body_format: BodyFormat, nodes: Sequence[Node]) -> Answers:
        kind = nodes[0].kind
        space_ids = {node.id: node.space_id for node in nodes}
        answers: Answers = {}
        for row in await self._by_id("bodies", kind, list(space_ids), body_format):
            space_id = space_ids[text(row, "id")]
            node, body = rows.page(kind, space_id, row), rows.body(row, body_format)
            if node.space_id != space_id:
                continue
            if node.live and not (body and body.text.strip()):
                # Cloud can send nothing for a live doc that has text. One that was never edited has none.
                is_edited = (number(row, "version", "ncsStepVersion") or 1) > 1
                body = None if is_edited else Body("", body_format)
            answers[node.id] = BodilessError() if body is None else Fetched(node, body)
        if missing := space_ids.keys() - answers.keys():
            await self.confirm_identity()
            answers.update((node_id, gone()) for node_id in missing)
        return answers

    async def _blank_live_doc(self, blank: Fetched) -> Fetched:
        if blank.node.version > 1:
            with suppress(RequestError):
                before = await self._versions.one(blank.node, Version(blank.node.version - 1, "", ""))
                if before.body and not _is_blank(before.body):
                    return replace(blank, warning=BLANK_LIVE_DOC)
        return blank

    async def _descendants(self, top: tuple[str, Kind]) -> list[tuple[str, Kind, int | None]]:
        def read(row: Row) -> tuple[str, Kind, int | None] | None:
            kind = content.KINDS.get(text(row, "type"))
            return kind and (required_id(row), kind, number(row, "depth"))

        node_id, kind = top
        path = f"/api/v2/{kind}s/{node_id}/descendants?depth={DEEPEST}&limit={LIMIT}"
        return await Pager(self._transport, "tree", path, read).by_cursor()


def _is_blank(body: Body) -> bool:
    return bool(rows.EMPTY_ADF.fullmatch(body.text)) if body.format == "adf" else not body.text.strip()


def _is_doubtful(answer: Fetched | RequestError) -> bool:
    """Whether the other format may have what this one lacks."""
    if isinstance(answer, RequestError):
        return answer.status != 404 and worth_another_way(answer)
    return _is_blank(answer.body)


def _better(first: Fetched | RequestError, second: Fetched | RequestError) -> Fetched | RequestError:
    """A blank body stands only if neither format failed, since a failure may hide the page's text."""
    failures = [each for each in (second, first) if not isinstance(each, Fetched | BodilessError)]
    if isinstance(second, Fetched) and not _is_blank(second.body):
        return replace(second, fallback_format=bool(failures))
    # An empty string is a storage body, but no ADF document.
    blanks = [
        each
        for each in (first, second)
        if isinstance(each, Fetched) and (each.body.text.strip() or each.body.format == "storage")
    ]
    return failures[0] if failures else blanks[0] if blanks else BodilessError()
