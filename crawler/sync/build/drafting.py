"""Rendering a page until the renderer lacks nothing: other pages' bodies and files, macros, then names."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from crawler.errors import ConversionError, CrawlerError, RequestError
from crawler.markdown import (
    Dialect,
    Document,
    Macro,
    Options,
    Rendered,
    may_list_pages,
    render_comments,
    render_page,
)
from crawler.model import Comment, Fetched, Node
from crawler.sources.protocol import Source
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


class MacroCall(NamedTuple):
    """One macro, as the site is asked to render it."""

    page_id: str
    macro_id: str
    storage: str


class SiteMacros:
    """The macros of one page that the site renders, each asked for once."""

    def __init__(self, source: Source) -> None:
        self.answers: dict[MacroCall, str] = {}
        """HTML, which is empty after a failure."""
        self.had_passing_failure = False
        self._source = source
        self._wanted: dict[MacroCall, None] = {}

    def html(self, page_id: str, macro: Macro) -> str | None:
        """None until it is fetched."""
        call = MacroCall(page_id, macro.id or "", macro.markup() if macro.markup else "")
        if not (call.macro_id if self._source.cloud else call.storage):
            return ""
        if call not in self.answers:
            self._wanted[call] = None
        return self.answers.get(call)

    async def fetch(self, bodies: Mapping[str, Fetched | None]) -> bool:
        """Whether any was wanted. `bodies` has the pages that hold them."""
        if not self._wanted:
            return False
        nodes = {key: body.node for key, body in bodies.items() if body}

        async def ask(call: MacroCall) -> str:
            try:
                return await self._source.render_macro(nodes[call.page_id], call.macro_id, call.storage)
            except RequestError as error:
                self.had_passing_failure |= not self._source.is_copy and (error.status or 500) >= 429
                return ""

        calls, self._wanted = list(self._wanted), {}
        self.answers.update(zip(calls, await together(ask, calls), strict=True))
        return True


class Draft(Struct, frozen=True):
    page: Rendered
    comments: Rendered
    needs: Needs
    used_fallback_format: bool
    rendered_macros: Mapping[MacroCall, str]
    may_render_more: bool
    """Whether another try might get a macro that the site failed to render."""


async def convert(characters: int, work: Callable[[], T]) -> T:
    """Run a conversion, off the loop if it is long. A fault in it fails its page, not the export."""
    try:
        return work() if characters < _INLINE_CHARACTERS else await compute(work)
    except CrawlerError:
        raise
    except Exception as error:
        raise ConversionError(f"Converting it raised {type(error).__name__}. Please report this.") from error


class Drafter(Struct, frozen=True):
    source: Source
    outcomes: Outcomes
    view: ExportView
    dialect: Dialect
    options: Options
    bodies: BodyCache
    attachments: AttachmentSync
    users: UserNames
    reporter: Reporter

    def _options_of(self, member: Member) -> Options:
        """Another run's page is converted by the rules of its own target."""
        known = self.outcomes.site_map.other_options if member.role != "targeted" else {}
        if own := next((known[key] for key in member.targets if key in known), None):
            return replace(
                self.options,
                macros=own.macros,
                jira_url=own.jira_url,
                render_macros=own.render_macros,
                size_limit=own.size_limit,
            )
        return self.options

    async def draft(
        self, member: Member, node: Node, fetched: Fetched, document: Document, comments: Sequence[Comment]
    ) -> Draft:
        site_map, info = self.outcomes.site_map, page_info(member, node, "")
        bodies: dict[str, Fetched | None] = {node.id: fetched}
        record = self.outcomes.record(node.id)
        standalone = SinglePageResolver if site_map.is_single_page else StandaloneResolver
        resolver_type = standalone if self.options.standalone else PageResolver
        macros = SiteMacros(self.source)
        plain = self._options_of(member)
        options = replace(plain, rendered=macros.html) if plain.render_macros else plain

        def render() -> Draft:
            needs = Needs(Dependencies(self.view.shown_in(member), record.sync.questions if record else ()))
            files = PageFiles(self.outcomes.files(node.id))
            host = HostPage(info, site_map.paths[node.id], member.guards, files, self.dialect.href)
            resolver = resolver_type(
                site_map.site, host, info, bodies, self.users.names, needs, site_map.aliases
            )
            page = render_page(document, node.title, resolver, self.dialect, options)
            used_fallback = any(body.fallback_format for body in bodies.values() if body)
            threads = render_comments(comments, resolver, self.dialect, plain, page.fragments)
            return Draft(page, threads, needs, used_fallback, macros.answers, macros.had_passing_failure)

        def size() -> int:
            texts = [*(each.body.text for each in bodies.values() if each), *(c.body.text for c in comments)]
            listed = len(site_map.members) if may_list_pages(document, self.options) else 0
            rows = len(comments) + len(self.outcomes.files(node.id)) + listed
            return sum(map(len, [*texts, *macros.answers.values()])) + rows * ROW_CHARACTERS

        self.reporter.withdraw("include", node.id)
        draft = await convert(size(), render)
        while (
            await self._sync_files(draft.needs)
            | await macros.fetch(bodies)
            | await self._ask_spaces(node, draft.needs)
            | await self._fetch_bodies(node, draft.needs, bodies)
        ):
            draft = await convert(size(), render)
        await self.users.learn({node.created_by, node.modified_by, *draft.needs.wanted_users})
        if any(user_id in self.users.names for user_id in draft.needs.wanted_users):
            draft = await convert(size(), render)
        return draft

    async def _sync_files(self, needs: Needs) -> bool:
        """Whether any page's files had to be brought up to date."""
        if not (needs.file_owners or needs.lacking_files):
            return False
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

    async def _ask_spaces(self, node: Node, needs: Needs) -> bool:
        """Whether a space from which it would include text has turned out otherwise than it assumed."""
        site_map = self.outcomes.site_map
        if not (needs.other_spaces and (spaces := site_map.open_spaces)):
            return False
        await spaces.ask(needs.other_spaces, site_map)
        for key in sorted(needs.other_spaces.keys() & spaces.failures.keys()):
            needs.lacks_a_body = True
            message = f"It includes a page of {key}, whose permissions were not read: {spaces.failures[key]}"
            self.reporter.warn("include", message, node)
        return any((key in spaces) != assumed for key, assumed in needs.other_spaces.items())

    async def _fetch_bodies(self, node: Node, needs: Needs, bodies: dict[str, Fetched | None]) -> bool:
        if not needs.wanted_bodies:
            return False
        site_map, record = self.outcomes.site_map, self.outcomes.record(node.id)
        members, others = site_map.members, site_map.other_spaces
        nodes = {
            key: page.node
            for key in sorted(needs.wanted_bodies)
            if (page := members.get(key) or (others.page(key) if others else None))
        }
        answers = await self.bodies.get(nodes.values())
        for page_id, answer in answers.items():
            bodies[page_id] = answer if isinstance(answer, Fetched) else None
            if isinstance(answer, Fetched):
                if page_id not in members:
                    self._note_if_closed(answer.node, nodes[page_id])
                elif answer.node.version >= self.outcomes.node(page_id).version:
                    self.outcomes.note_body(answer)
                continue
            message = f"The page {page_id}, which it includes, was not read: {answer}"
            if record and holds_text_of(record, {page_id}) and "include" not in record.sync.pending:
                # The old file has that content, and a failure must remove nothing.
                raise RequestError(message)
            self.reporter.warn("include", message, node)
        return True

    def _note_if_closed(self, fetched: Node, indexed: Node) -> None:
        """For a page of another space. Where restrictions decide, it was asked for its own with its body."""
        site_map = self.outcomes.site_map
        access = site_map.selection.access
        is_restricted = fetched.id in access.restrictions and access.of(fetched).mark
        if site_map.open_spaces and (is_restricted or fetched.space_id != indexed.space_id):
            site_map.open_spaces.closed_pages.add(fetched.id)
