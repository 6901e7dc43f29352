"""Building pages: body batches, a bounded queue and page workers, until no page is stale."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct, structs

from crawler.errors import ConversionError, FileError, RequestError
from crawler.events import PageDone, Planned
from crawler.markdown import parse
from crawler.model import Comment, Fetched, Node
from crawler.settings import Settings
from crawler.sinks.protocol import Sink
from crawler.sources.protocol import NOT_REQUESTED, Fact, Known, NotRequested, Source, Unreadable
from crawler.state.digests import body_digest, version_tag
from crawler.state.records import SyncState
from crawler.state.snapshot import Snapshot
from crawler.sync.build.attachments import AttachmentSync
from crawler.sync.build.caches import BodyCache, UserNames
from crawler.sync.build.drafting import Drafter, convert
from crawler.sync.build.kept import kept_page
from crawler.sync.build.recheck import Recheck
from crawler.sync.build.records import KeptComments, built_page
from crawler.sync.lookups.view import ExportView
from crawler.sync.observe import ContentReader
from crawler.sync.outcomes import Outcomes
from crawler.sync.place import SiteMap
from crawler.sync.plan import Plan, inputs_digest, options_digest, stale_pages
from crawler.sync.report import Reporter
from crawler.sync.select import Member
from crawler.sync.targets import page_options
from crawler.tasks import RunCancelledError, batched, compute_over, for_each, task_group

# Only pages that are edited as fast as they are fetched need more than two or three.
_MOST_REPAIR_ROUNDS = 8


Outcome = Literal["written", "unchanged", "failed"]
Job = tuple[Member, Fetched | RequestError]
_BATCHES_IN_FLIGHT = 3
# The batches themselves hold bodies enough to keep the workers busy.
_WAITING_JOBS = 8


class PageWorkers(Struct, frozen=True):
    source: Source
    sink: Sink
    contents: ContentReader
    recheck: Recheck
    drafter: Drafter
    outcomes: Outcomes
    options: str
    """The digest of this run's options."""
    settings: Settings
    reporter: Reporter

    async def build(
        self, members: Sequence[Member], *, if_edited: Collection[str] = (), announce: bool
    ) -> None:
        """Build these pages; those in `if_edited` only if their body turns out to have changed."""
        source, settings = self.source, self.settings
        self.drafter.bodies.clear()
        jobs: asyncio.Queue[Job | None] = asyncio.Queue(_WAITING_JOBS)
        finished = 0

        async def fetch(batch: Sequence[Member]) -> None:
            answers = await self.drafter.bodies.fetch([member.node for member in batch])
            for member in batch:
                await jobs.put((member, answers.pop(member.id)))

        async def work() -> None:
            nonlocal finished
            while job := await jobs.get():
                member, answer = job
                outcome = await self._attempt(member, answer, if_edited=member.id in if_edited)
                if announce:
                    path = self.outcomes.link_path(member.id) or None
                    requests = source.requests.total()
                    self.reporter.emit(PageDone(member.id, member.node.title, outcome, path, requests))
                finished += 1
            jobs.put_nowait(None)  # The next worker must hear of the end, too.

        # Enough to keep every request slot busy while some pages wait for their downloads.
        workers = min(2 * settings.crawl.concurrency + settings.attachments.concurrency, len(members))
        async with task_group() as group:
            for _ in range(workers):
                group.start_soon(work)
            await for_each(batched(members, source.batch_size), fetch, _BATCHES_IN_FLIGHT)
            await jobs.put(None)
        # A task that is cancelled on its own ends in silence, and its page must not pass for done.
        if finished < len(members):
            raise RunCancelledError

    async def _attempt(self, member: Member, answer: Fetched | RequestError, *, if_edited: bool) -> Outcome:
        record = self.outcomes.record(member.id)
        if self.recheck.is_withheld(member.id):
            return "unchanged"
        try:
            if isinstance(answer, RequestError):
                raise answer
            if answer.warning:
                self.reporter.warn("page", answer.warning, member.node)
            arrived = (answer.node.version, body_digest(answer))
            if if_edited and record and arrived == (record.version, record.sync.body):
                return "unchanged"
            return await self._build_page(member, answer)
        except (RequestError, ConversionError, FileError) as error:
            self.outcomes.failed.add(member.id)
            if is_gone := answer is error and getattr(error, "status", None) == 404:
                self.outcomes.gone.add(member.id)
            # That another run's page is gone is for that run to find.
            if member.role == "targeted" or not is_gone:
                self.reporter.fail(member.id, member.node.title, str(error))
            return "failed"

    async def _build_page(self, member: Member, fetched: Fetched) -> Outcome:
        outcomes = self.outcomes
        node, body = outcomes.note_body(fetched), body_digest(fetched)
        answer = await self._sync_files_and_read_comments(member, node)
        comments = await self._comments_to_show(node, answer)
        shown = [] if isinstance(comments, KeptComments) else comments
        # Parsed only now, as a tree is many times its text, and dozens of pages wait for their files.
        document = await convert(len(fetched.body.text), lambda: parse(fetched.body))
        members, draft = outcomes.site_map.members, None
        # What a page may show depends on its readers, and those may be corrected while it is drafted.
        while draft is None or member is not members[node.id]:
            if self.recheck.is_withheld(node.id):
                return "unchanged"
            if doubt := self.recheck.doubt(node.id):
                raise doubt
            member = members[node.id]
            draft = await self.drafter.draft(member, node, fetched, document, shown)
        for comment_id in draft.comments.unreadable_comments:
            self.reporter.warn("comments", f"The text of comment {comment_id} cannot be read", node)
        inputs = inputs_digest(member, node, body, outcomes.site_map, self.sink.style)
        digests = SyncState(inputs=inputs, options=member.earlier_options or self.options, body=body)
        if isinstance(answer, Known):
            tags = sorted(version_tag(comment.id, comment.version) for comment in answer.value)
            digests = structs.replace(digests, comment_versions=" ".join(tags))
        users, record, source = self.drafter.users, outcomes.record(node.id), None
        if (record and record.source) if member.earlier_options else self.settings.crawl.keep_sources:
            read = answer.value if isinstance(answer, Known) else None
            source = await kept_page(member, node, fetched, read, draft, users)
        page = built_page(member, node, draft, comments, digests, outcomes, users.names)
        stored = await self.sink.put_page(structs.replace(page, source=source))
        outcomes.note_stored(stored)
        return "written" if stored.changed else "unchanged"

    async def _sync_files_and_read_comments(self, member: Member, node: Node) -> Fact[list[Comment]]:
        """Side by side, unless there are no comments to wait for: that spares most pages a task."""
        attachments = self.drafter.attachments
        if self.contents.expects_no_comments(node.id):
            await attachments.sync(member)
            return await self._read_comments(member, node)
        async with task_group() as group:
            group.start_soon(attachments.sync, member)
            answer = await self._read_comments(member, node)
        if attachments.is_due(node.id):
            raise RunCancelledError
        return answer

    async def _read_comments(self, member: Member, node: Node) -> Fact[list[Comment]]:
        record = self.outcomes.record(node.id)
        has_some = record is not None and bool(record.comment_count or "comments" in record.sync.pending)
        # Another run's page keeps the comments that it has, whatever this run's settings say.
        if not (has_some if member.earlier_options else self.settings.crawl.comments):
            return NOT_REQUESTED
        answer = await self.contents.comments(node)
        if isinstance(answer, Known):
            await self.recheck.after_comments(node, answer.value)
        return answer

    async def _comments_to_show(
        self, node: Node, answer: Fact[list[Comment]]
    ) -> list[Comment] | KeptComments:
        self.reporter.withdraw("comments", node.id)
        if isinstance(answer, NotRequested):
            return []
        if isinstance(answer, Unreadable):
            kept = await self._kept_comments(node.id, answer.cause)
            self.reporter.warn("comments", f"Its comments were not read: {answer.cause}", node)
            return kept
        for comment in answer.value:
            if comment.author_error:
                message = f"Comment {comment.id} shows its last editor as its author: {comment.author_error}"
                self.reporter.warn("comments", message, node)
        return answer.value

    async def _kept_comments(self, page_id: str, cause: str) -> KeptComments:
        record = self.outcomes.record(page_id)
        if record is None or not record.comment_count:
            return KeptComments(digest=record.sync.comments if record else "")
        try:
            section = await self.sink.comment_section(record)
        except FileError:
            message = f"Left as it is, since its comments were not read and would be lost: {cause}"
            raise RequestError(message) from None
        if section is None:
            return KeptComments()
        return KeptComments(section, record.comment_count, record.sync.comments, record.sync.replies)


async def build(
    source: Source,
    sink: Sink,
    site_map: SiteMap,
    plan: Plan,
    contents: ContentReader,
    users: UserNames,
    settings: Settings,
    reporter: Reporter,
) -> Outcomes:
    outcomes = Outcomes(site_map, sink.previous)
    plan = plan.adding(await _newly_named(plan.keep, sink.previous, users), "names")
    due, kept = plan.build, plan.keep
    # A live doc's body changes within one version, so each is fetched and compared.
    live = [site_map.members[node.id] for node in kept if node.live and not contents.is_as_recorded(node.id)]
    nodes = [member.node for member in due]
    files = None
    if settings.attachments.download:
        files = await compute_over(len(nodes), contents.expected_downloads, nodes)
    reporter.emit(Planned(len(due) + len(live), len(kept) - len(live), files, source.requests.total()))
    if not (due or live):
        return outcomes

    def prepare() -> tuple[set[str], ExportView, Recheck]:
        recheck = Recheck(source, outcomes, contents.hints, settings.crawl, reporter)
        return contents.expected_authors(nodes), ExportView(outcomes), recheck

    authors, view, recheck = await compute_over(outcomes.size, prepare)
    users.expect(authors)
    attachments = AttachmentSync(source, sink, contents, recheck, outcomes, plan.reasons, settings, reporter)
    options = structs.replace(
        page_options(settings),
        list_files=True,
        standalone=sink.style.standalone,
        cloud=source.cloud,
    )
    bodies = BodyCache(source, recheck, contents.hints.bodies)
    drafter = Drafter(
        source, outcomes, view, sink.style.dialect, options, bodies, attachments, users, reporter
    )
    digest = options_digest(settings, site_map.aliases)
    workers = PageWorkers(source, sink, contents, recheck, drafter, outcomes, digest, settings, reporter)
    await workers.build([*live, *due], if_edited={member.id for member in live}, announce=True)
    await _repair(workers, plan)
    return outcomes


async def _newly_named(pages: Sequence[Node], previous: Snapshot, users: UserNames) -> list[str]:
    """The pages that show a user by id because a lookup failed, if it works now."""
    unnamed = {node.id: ids for node in pages if (ids := previous.pages[node.id].sync.unnamed)}
    await users.learn({user_id for ids in unnamed.values() for user_id in ids})
    return [key for key, ids in unnamed.items() if any(user_id in users.names for user_id in ids)]


async def _repair(workers: PageWorkers, plan: Plan) -> None:
    """That a page failed, or has changed meanwhile, is known only after pages that show it may be built."""
    outcomes, view = workers.outcomes, workers.drafter.view

    def find_stale() -> list[str]:
        view.refresh()
        members = (outcomes.site_map.members[member.id] for member in plan.pages)
        pages = (
            m for m in members if m.role != "pinned" and m.id not in outcomes.failed and outcomes.shows(m.id)
        )
        return list(stale_pages(pages, outcomes, view, workers.sink.style, workers.settings))

    for _ in range(_MOST_REPAIR_ROUNDS):
        if not (stale := await compute_over(outcomes.size, find_stale)):
            return
        await workers.build([outcomes.site_map.members[key] for key in stale], announce=False)
    for key in await compute_over(outcomes.size, find_stale):
        message = "It, or a page that it shows, kept changing during the export. The next run updates it."
        workers.reporter.warn("include", message, outcomes.node(key))
