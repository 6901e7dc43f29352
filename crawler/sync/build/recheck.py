"""Asking who may read a page once its new content has been fetched, and before any of that is passed on."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import anyio
from msgspec.structs import replace

from crawler.errors import RequestError
from crawler.model import Attachment, Comment, Fetched, Node
from crawler.settings.sections import CrawlSettings
from crawler.sources.protocol import Hints, Known, Source, Unreadable
from crawler.state.digests import body_digest, comments_digest, digest, is_recorded
from crawler.state.records import PageRecord
from crawler.sync.access import Novelty, ask_chains, ask_spaces, must_confirm
from crawler.sync.outcomes import Outcomes
from crawler.sync.report import Reporter
from crawler.sync.select import revise
from crawler.sync.trees import children_by_parent, subtree


def _saved_at(file: Attachment, record: PageRecord | None) -> str:
    is_saved = record and any(each.id == file.id and is_recorded(file, each) for each in record.files)
    return record.crawled_at if record and is_saved else ""


class Recheck:
    """Text is never paired with readers that are older than it.

    What it learns goes into the site map at once, and the repair rounds bring other pages in line.
    """

    def __init__(
        self, source: Source, outcomes: Outcomes, hints: Hints, crawl: CrawlSettings, reporter: Reporter
    ) -> None:
        site_map = outcomes.site_map
        self._source = source
        self._previous = previous = outcomes.previous
        self._records = previous.pages
        if crawl.keep_sources:  # Until a page's source is kept, nothing has vouched for its readers.
            self._previous = replace(previous, pages={k: p for k, p in previous.pages.items() if p.source})
        self._members = site_map.tree.members
        self._selection = site_map.selection
        self._tree = site_map.selection.access
        self._crawl = crawl
        self._reporter = reporter
        self._is_on = must_confirm(source, crawl, standalone=self._tree.spaces is not None)
        pages = (m.node for m in self._members.values() if m.role == "targeted" and m.node.has_body)
        self._novelty = Novelty(pages if self._is_on else (), self._previous)
        self._covered: set[tuple[str, object]] = set()
        """Pages, each with content of its own that it was asked after."""
        self._read_first = hints if hints.read_first else Hints()
        self._failures: dict[str, str] = {}
        self._waiting: dict[str, Node] = {}
        self._lock = anyio.Lock()

    async def after_bodies(self, answers: Mapping[str, Fetched | RequestError]) -> None:
        fetched = (each for each in answers.values() if self._is_on and isinstance(each, Fetched))
        await self._cover([(f.node, (f.node.version, body_digest(f))) for f in fetched if self._is_new(f)])

    async def after_comments(self, page: Node, comments: Sequence[Comment]) -> None:
        if self._is_on and comments and self._read_first.asked_comments.get(page.id) != Known(comments):
            record, state = self._previous.pages.get(page.id), comments_digest(comments)
            times = (comment.modified_at for comment in comments)
            if record.sync.comments != state if record else self._novelty.is_recent(page, times):
                await self._cover([(page, state)])

    async def after_files(self, page: Node, files: Sequence[Attachment]) -> None:
        early = self._read_first.asked_files.get(page.id)
        if self._is_on and not (early and {*files} <= {*early.value}):
            known = {file.id: file for file in self._previous.files(page.id)}
            new = [file for file in files if file.id not in known or not is_recorded(file, known[file.id])]
            # A file that is known only from its record is no newer than that.
            record = self._records.get(page.id)
            times = (file.modified_at or _saved_at(file, record) for file in new)
            if new and (page.id in self._previous.pages or self._novelty.is_recent(page, times)):
                await self._cover([(page, digest(new))])

    def is_withheld(self, page_id: str) -> bool:
        return page_id in self._selection.banned_ids

    def doubt(self, page_id: str) -> RequestError | None:
        """Why a page's new content must not be used, where only pages that are proven open may be."""
        if self._crawl.exclude_restricted and page_id in self._failures:
            return RequestError(f"Not written, since it may be restricted: {self._failures[page_id]}")
        return None

    async def confirm(self, pages: Collection[Node]) -> None:
        """Ask these pages, members or not, and their ancestors. The selection's `access` then has them."""
        self._waiting.update((page.id, page) for page in pages)
        # Those who wait meanwhile share the next round, and so the answers of their common ancestors.
        async with self._lock:
            waiting, self._waiting = list(self._waiting.values()), {}
            if waiting:
                await self._ask(waiting)

    def _is_new(self, fetched: Fetched) -> bool:
        page, record = fetched.node, self._previous.pages.get(fetched.node.id)
        member = self._members.get(page.id)
        if member is None or (member.node.version, member.node.parent_id) != (page.version, page.parent_id):
            return True
        if page.live and not (record and record.sync.body == body_digest(fetched)):
            return True
        return self._novelty.has_new_version(page)

    async def _cover(self, contents: Iterable[tuple[Node, object]]) -> None:
        if due := {
            (page.id, state): page for page, state in contents if (page.id, state) not in self._covered
        }:
            await self.confirm(due.values())
            self._covered.update(key for key in due if key[0] not in self._failures)

    async def _ask(self, pages: Sequence[Node]) -> None:
        """A lifted restriction opens nothing below it before that, too, has been asked."""
        members = self._members
        asked: dict[str, Node] = {}
        affected: set[str] = set()
        while pages:
            asked.update((page.id, page) for page in pages)
            affected |= await self._learn(pages)
            pages = [members[key].node for key in sorted(affected - asked.keys()) if self._has_widened(key)]
        for key in affected:
            members[key] = revise(members[key], self._selection)
        for page in asked.values():
            # A parent that cannot be seen is no failed request, but proves as little.
            unknown = self._tree.of(page).mark == "unknown" and self._tree.why_unknown(page)
            if cause := self._failures.get(page.id) or unknown:
                self._failures[page.id] = cause
                if not self._crawl.exclude_restricted:
                    self._reporter.warn("readers", f"It allows no one: {cause}", page)

    def _has_widened(self, key: str) -> bool:
        if (before := self._selection.surroundings.get(key)) is None:
            return False
        old, new = before.readers, self._tree.surroundings(self._members[key].node).readers
        return old.space != new.space or not {*old.restrictions} <= {*new.restrictions}

    async def _learn(self, pages: Sequence[Node]) -> set[str]:
        """Returns the members whose access may be other than it was."""
        tree, members = self._tree, self._members
        found, failures = await ask_chains(self._source, pages, tree, self._crawl)
        told = {key for key, answer in (tree.spaces or {}).items() if isinstance(answer, Known)}
        spaces = {members[page.id].space for page in pages if page.id in members and page.space_id in told}
        readers = await ask_spaces(self._source, spaces)
        for page in pages:
            if isinstance(answer := readers.get(page.space_id), Unreadable):
                found.restrictions[page.id] = answer
                failures[page.id] = answer.cause
            self._failures.pop(page.id, None)
        known = {key: answer for key, answer in readers.items() if isinstance(answer, Known)}
        self._failures.update(failures)
        changed = tree.learn(replace(found, space_readers=known))
        children = children_by_parent(tree.nodes.values() if changed else ())
        return {node.id for top in changed for node in subtree(top, children)} & members.keys()
