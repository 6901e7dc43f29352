"""Rendering a page until the renderer lacks nothing: other pages' bodies and files, then names."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec import Struct

from crawler.errors import ConversionError, CrawlerError, RequestError
from crawler.markdown import (
    Dialect,
    Document,
    Options,
    Rendered,
    may_list_pages,
    render_comments,
    render_page,
)
from crawler.model import Comment, Fetched, Node
from crawler.sync.build.attachments import AttachmentSync
from crawler.sync.build.caches import BodyCache, UserNames
from crawler.sync.build.resolver import HostPage, Needs, PageResolver, SinglePageResolver, StandaloneResolver
from crawler.sync.lookups.recording import Dependencies
from crawler.sync.lookups.view import ExportView, PageFiles, page_info
from crawler.sync.outcomes import Outcomes
from crawler.sync.report import Reporter
from crawler.sync.select import Member, holds_text_of
from crawler.tasks import compute, together

T = TypeVar("T")
# About 10 ms of work. Below it, a thread would cost more than it spares the loop.
_INLINE_CHARACTERS = 100_000
ROW_CHARACTERS = 300


class Draft(Struct, frozen=True):
    page: Rendered
    comments: Rendered
    needs: Needs
    used_fallback_format: bool


async def convert(characters: int, work: Callable[[], T]) -> T:
    """Run a conversion, off the loop if it is long. A fault in it fails its page, not the export."""
    try:
        return work() if characters < _INLINE_CHARACTERS else await compute(work)
    except CrawlerError:
        raise
    except Exception as error:
        raise ConversionError(f"Converting it raised {type(error).__name__}. Please report this.") from error


class Drafter(Struct, frozen=True):
    outcomes: Outcomes
    view: ExportView
    dialect: Dialect
    options: Options
    bodies: BodyCache
    attachments: AttachmentSync
    users: UserNames
    reporter: Reporter

    async def draft(
        self, member: Member, node: Node, fetched: Fetched, document: Document, comments: Sequence[Comment]
    ) -> Draft:
        site_map, info = self.outcomes.site_map, page_info(member, node, "")
        bodies: dict[str, Fetched | None] = {node.id: fetched}
        record = self.outcomes.record(node.id)
        standalone = SinglePageResolver if site_map.is_single_page else StandaloneResolver
        resolver_type = standalone if self.options.standalone else PageResolver

        def render() -> Draft:
            needs = Needs(Dependencies(self.view.shown_in(member), record.sync.questions if record else ()))
            files = PageFiles(self.outcomes.files(node.id))
            host = HostPage(info, site_map.paths[node.id], member.guards, files)
            resolver = resolver_type(
                site_map.site, host, info, bodies, self.users.names, needs, site_map.aliases
            )
            page = render_page(document, node.title, resolver, self.dialect, self.options)
            used_fallback = any(body.fallback_format for body in bodies.values() if body)
            threads = render_comments(comments, resolver, self.dialect, self.options, page.fragments)
            return Draft(page, threads, needs, used_fallback)

        def size() -> int:
            texts = [*(each.body.text for each in bodies.values() if each), *(c.body.text for c in comments)]
            listed = len(site_map.members) if may_list_pages(document, self.options) else 0
            rows = len(comments) + len(self.outcomes.files(node.id)) + listed
            return sum(map(len, texts)) + rows * ROW_CHARACTERS

        self.reporter.withdraw("include", node.id)
        draft = await convert(size(), render)
        while await self._sync_files(draft.needs) | await self._fetch_bodies(node, draft.needs, bodies):
            draft = await convert(size(), render)
        await self.users.learn({node.created_by, node.modified_by, *draft.needs.wanted_users})
        if any(user_id in self.users.names for user_id in draft.needs.wanted_users):
            draft = await convert(size(), render)
        return draft

    async def _sync_files(self, needs: Needs) -> bool:
        """Whether any page's files had to be brought up to date."""
        members, attachments = self.outcomes.site_map.members, self.attachments

        def is_unsure(page_id: str) -> bool:
            lacks_one = page_id in needs.lacking_files and attachments.may_have_more(members[page_id])
            return attachments.is_due(page_id) or lacks_one

        async def sync(page_id: str) -> None:
            await attachments.sync(members[page_id], ask_page=not attachments.is_due(page_id))

        owners = sorted(key for key in needs.file_owners | needs.lacking_files if key in members)
        return bool(
            await together(sync, [key for key in owners if members[key].node.has_body and is_unsure(key)])
        )

    async def _fetch_bodies(self, node: Node, needs: Needs, bodies: dict[str, Fetched | None]) -> bool:
        if not needs.wanted_bodies:
            return False
        members, record = self.outcomes.site_map.members, self.outcomes.record(node.id)
        answers = await self.bodies.get([members[page_id].node for page_id in sorted(needs.wanted_bodies)])
        for page_id, answer in answers.items():
            bodies[page_id] = answer if isinstance(answer, Fetched) else None
            if isinstance(answer, Fetched):
                if answer.node.version >= self.outcomes.node(page_id).version:
                    self.outcomes.note_body(answer)
                continue
            message = f"The page {page_id}, which it includes, was not read: {answer}"
            if record and holds_text_of(record, {page_id}) and "include" not in record.sync.pending:
                # The old file has that content, and a failure must remove nothing.
                raise RequestError(message)
            self.reporter.warn("include", message, node)
        return True
