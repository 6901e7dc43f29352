"""Finding out what files and comments the pages have, from the cheapest provider that can be believed.

A bulk list is taken as data. Where there is none, search hints at which pages to ask. A page of which neither
has a claim that holds is asked itself.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence, Set
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import anyio
from msgspec import Struct, field

from crawler.errors import RequestError
from crawler.model import Attachment, AttachmentRow, Comment, CommentGuide, Node, NodeRow, Space
from crawler.sources.confluence.survey.audit import NOTHING_FOUND, Aspect, Auditor, Finding, SurveyNotes, Turn
from crawler.sources.confluence.survey.lists import TooLongError
from crawler.sources.confluence.survey.search import up_to_date
from crawler.sources.protocol import CommentRows, FileRows, Hints, Origin
from crawler.state.digests import comments_digest, comments_match
from crawler.state.snapshot import Snapshot
from crawler.tasks import compute, compute_over

if TYPE_CHECKING:
    from crawler.sources.confluence.base import BaseClient

T = TypeVar("T")
Actual = TypeVar("Actual")

_CHEAP_THREADS = 12


class SurveyedSpace(Struct, frozen=True):
    """A space of which so much is wanted that asking each page about itself would not pay."""

    space: Space
    turn: Turn
    indexed: Mapping[str, NodeRow] | None
    """The pages that search has in their present state; None if search was not asked."""


class SurveyHints(Hints, kw_only=True):
    client: "BaseClient"
    notes: SurveyNotes
    searched_comments: set[str] = field(default_factory=set)
    """The pages whose `comments` come from search, and not from a bulk list."""
    searched_replies: set[tuple[str, bool]] = field(default_factory=set)
    """The spaces, each with a value of `inline`, in which search has shown a reply."""

    async def read_comments(self, node: Node) -> list[Comment] | None:
        rows, is_listed = self.comments[node.id], node.id not in self.searched_comments
        if is_listed and (comments := await self.client.bulk_lists.texts(node, rows)):
            return comments
        comments = await self.client.comments(node, self.guide(node))
        return comments if comments_agree(rows, comments) else None

    def guide(self, node: Node) -> CommentGuide:
        """A search that shows no reply of a kind in a whole space may be leaving them out: look anyway."""
        rows = self.comments[node.id]
        hinted = rows if node.id in self.searched_comments else ()
        unproven = (row.id for row in hinted if (node.space_id, row.inline) not in self.searched_replies)
        return CommentGuide(
            footer=any(not row.inline for row in rows),
            inline=any(row.inline for row in rows),
            answered=frozenset((*(row.parent_id for row in rows if row.parent_id), *unproven)),
        )


class _Sweep(NamedTuple, Generic[T]):
    """A search for all the files, or all the comments, of a space."""

    name: str
    read: Callable[[Space], Awaitable[Mapping[str, Sequence[T]]]]
    flag: Callable[[NodeRow], bool | None]
    """Whether search's row of a page says that it has any."""
    is_whole: Callable[[Sequence[T]], bool]


class BulkReader:
    """Adds to `hints` for one space."""

    def __init__(
        self,
        source: "BaseClient",
        auditor: Auditor,
        survey: SurveyedSpace,
        nodes: Sequence[Node],
        previous: Snapshot,
        hints: SurveyHints,
    ) -> None:
        self._source = source
        self._auditor = auditor
        self._survey = survey
        # Whether a list or search has what hangs on an archived page is not known.
        self._nodes = [node for node in nodes if node.status == "current"]
        self._records = [record for node in nodes if (record := previous.pages.get(node.id))]
        # Only an earlier run that found none speaks for a list or a search that finds none.
        self._files_are_likely = not self._records or any(record.files for record in self._records)
        self._comments_are_likely = not self._records or any(record.comment_count for record in self._records)
        self._found = hints
        self._size = len(nodes) + len(survey.indexed or ())
        self._indexed = survey.indexed
        self._index_lock = anyio.Lock()
        self._files = Aspect("files", source.attachments, files_agree)
        self._comments = Aspect("comments", source.comments, comments_agree, is_long_discussion)
        self._file_sweep = _Sweep(
            "files", source.search_files, attrgetter("has_attachments"), files_are_whole
        )
        self._comment_sweep = _Sweep(
            "comments", source.search_comments, attrgetter("has_comments"), threads_are_whole
        )

    # The bulk lists

    async def list_files(self) -> None:
        listed = await self._list("files", self._source.bulk_lists.files)
        if listed is None or await self._hides_everything(listed, self._file_sweep):
            await self.search_files()
            return
        files: dict[str, Sequence[Attachment]] = await compute_over(
            self._size, self._listed, listed, self._file_sweep
        )
        unproven = not listed and self._files_are_likely and self._list_is_unproven(self._file_sweep)
        finding = await self._audit(self._files, "list", files, unproven=unproven)
        self._found.asked_files.update(finding.answers)
        self._found.files.update(files)

    async def list_comments(self) -> None:
        listed = await self._list("comments", self._source.bulk_lists.comments)
        if listed is None or await self._hides_everything(listed.rows, self._comment_sweep):
            await self.search_comments()
            return
        threads = await compute_over(self._size, self._listed, listed.rows, self._comment_sweep)
        proven, unproven = await compute_over(len(threads), split_by_proof, threads, listed.with_replies)
        if proven or not unproven:
            is_doubtful = self._comments_are_likely and self._list_is_unproven(self._comment_sweep)
            await self._audit_comments("list", proven, unproven=is_doubtful)
        if unproven:
            hints = await self._comment_hints([node for node in self._nodes if node.id in unproven])
            merged = await compute_over(len(hints), with_replies_from, hints, unproven)
            await self._audit_comments("search", merged)

    async def _list(self, aspect: str, read: Callable[[Space], Awaitable[T]]) -> T | None:
        try:
            return await read(self._survey.space)
        except RequestError as error:
            if isinstance(error, TooLongError):
                self._found.notes.long_lists.add(aspect)
            self._found.notes.note(self._survey.space, f"the bulk list of {aspect} was not read: {error}")
            return None

    def _listed(self, rows: Mapping[str, Sequence[T] | None], sweep: _Sweep[Any]) -> dict[str, Sequence[T]]:
        """A row from the database outweighs what search says of its page, but the lack of a row does not."""
        flagged = {key for key, row in (self._survey.indexed or {}).items() if sweep.flag(row)}
        found = ((node.id, rows.get(node.id, ())) for node in self._nodes)
        return {key: each for key, each in found if each is not None and (each or key not in flagged)}

    async def _hides_everything(self, rows: Mapping[str, Sequence[Any] | None], sweep: _Sweep[Any]) -> bool:
        """An empty list is also what a server may send that does not know it. Search is a second opinion."""
        if any(found is None or found for found in rows.values()):
            self._auditor.lists_with_rows.add(sweep.name)
        if not self._list_is_unproven(sweep):
            return False
        found = await self._try(f"the search for {sweep.name}", sweep.read) or {}
        if hides := any(node.id in found for node in self._nodes):
            self._found.notes.note(self._survey.space, f"the bulk list has no {sweep.name}, but search has")
        return hides

    def _list_is_unproven(self, sweep: _Sweep[Any]) -> bool:
        """Whether it has shown no row in this run, and the pages' flags do not bear that out."""
        if sweep.name in self._auditor.lists_with_rows:
            return False
        return {sweep.flag(row) for row in (self._survey.indexed or {}).values()} - {None} != {False}

    # Search

    async def search_files(self) -> None:
        found = await self._search(self._file_sweep)
        hints = await compute(self._hints, found, self._file_sweep, self._nodes)
        unproven = self._search_is_unproven(hints, self._file_sweep) and self._files_are_likely
        finding = await self._audit(self._files, "search", hints, unproven=unproven)
        self._found.asked_files.update(finding.answers)
        self._found.probable_files.update(hints)

    async def search_comments(self) -> None:
        hints = await self._comment_hints(self._nodes)
        unproven = self._search_is_unproven(hints, self._comment_sweep) and self._comments_are_likely
        await self._audit_comments("search", hints, unproven=unproven)

    async def _comment_hints(self, nodes: Sequence[Node]) -> dict[str, CommentRows]:
        found = await self._search(self._comment_sweep)
        hints = await compute(self._hints, found, self._comment_sweep, nodes)
        kinds = {row.inline for rows in (found or {}).values() for row in rows if row.parent_id}
        self._found.searched_replies.update((self._survey.space.id, inline) for inline in kinds)
        # Search that has lost all the replies that the export holds would hide a new one, too.
        if not kinds and any(record.sync.replies for record in self._records):
            return {key: rows for key, rows in hints.items() if not rows}
        return hints

    async def _search(self, sweep: _Sweep[T]) -> Mapping[str, Sequence[T]] | None:
        """Search says nothing of a page that it does not have, so its pages are read first."""
        async with self._index_lock:
            if self._indexed is None:
                rows = await self._try("the search for pages", self._source.search_nodes)
                self._indexed = await compute(up_to_date, rows or {}, self._nodes)
        return await self._try(f"the search for {sweep.name}", sweep.read) if self._indexed else None

    def _hints(
        self, found: Mapping[str, Sequence[T]] | None, sweep: _Sweep[T], nodes: Sequence[Node]
    ) -> dict[str, Sequence[T]]:
        if found is None or not (indexed := self._indexed):
            return {}
        claims = ((indexed[node.id], found.get(node.id, ())) for node in nodes if node.id in indexed)
        return {
            page.id: rows
            for page, rows in claims
            if sweep.flag(page) in (None, bool(rows)) and sweep.is_whole(rows)
        }

    def _search_is_unproven(self, hints: Mapping[str, Sequence[Any]], sweep: _Sweep[Any]) -> bool:
        """Whether it found nothing. The pages' flags bear that out only once it has shown that it works."""
        if any(hints.values()):
            self._auditor.searches_with_rows.add(sweep.name)
            return False
        has_flags = any(sweep.flag(row) is not None for row in (self._indexed or {}).values())
        return not (has_flags and sweep.name in self._auditor.searches_with_rows)

    # The pages

    async def _audit_comments(
        self, origin: Origin, threads: dict[str, CommentRows], *, unproven: bool = False
    ) -> None:
        claimed = dict(threads)
        finding = await self._audit(self._comments, origin, threads, unproven=unproven)
        answers = finding.answers
        if not finding.trusted and all(starters_agree(claimed[k], answers[k].value) for k in finding.wrong):
            # Only replies were missing, and a page without comments has none.
            threads = {key: rows for key, rows in claimed.items() if not rows}
        self._found.comments.update(threads)
        if origin == "search":
            self._found.searched_comments.update(threads)
        self._found.asked_comments.update(answers)

    async def _audit(
        self, aspect: Aspect[Any, Actual], origin: Origin, claims: dict[str, Any], *, unproven: bool = False
    ) -> Finding[Actual]:
        """Takes out of `claims` what does not hold."""
        survey, pages = self._survey, len(self._nodes)
        sample = NOTHING_FOUND if unproven else self._auditor.sample(survey.turn, aspect.name, origin, pages)
        finding = await self._auditor.check(aspect, origin, claims, self._nodes, sample)
        self._found.notes.note_audit(survey.space, finding, claims=len(claims), pages=pages)
        for page_id in finding.wrong if finding.trusted else list(claims):
            del claims[page_id]
        return finding

    async def _try(self, name: str, read: Callable[[Space], Awaitable[T]]) -> T | None:
        try:
            return await read(self._survey.space)
        except RequestError as error:
            self._found.notes.note(self._survey.space, f"{name} was not read: {error}")
            return None


def files_agree(claimed: FileRows, actual: Sequence[Attachment]) -> bool:
    """A size or `file_id` that either leaves out proves nothing."""
    by_id = {file.id: file for file in actual}

    def is_same(row: Attachment | AttachmentRow, file: Attachment) -> bool:
        pairs = ((row.size, file.size), (row.file_id, file.file_id))
        named_alike = (row.name, row.version) == (file.name, file.version)
        return named_alike and all(one == other for one, other in pairs if one and other)

    return by_id.keys() == {row.id for row in claimed} and all(is_same(row, by_id[row.id]) for row in claimed)


def comments_agree(claimed: CommentRows, actual: Sequence[Comment]) -> bool:
    return comments_match(claimed, comments_digest(actual))


def starters_agree(claimed: CommentRows, actual: Sequence[Comment]) -> bool:
    return comments_agree(
        [row for row in claimed if not row.parent_id], [c for c in actual if not c.parent_id]
    )


def is_long_discussion(rows: CommentRows) -> bool:
    """On Cloud, asking a page takes a request for each of its comments."""
    return len(rows) > _CHEAP_THREADS


def files_are_whole(rows: FileRows) -> bool:
    return all(row.version is not None for row in rows)


def threads_are_whole(rows: CommentRows) -> bool:
    parents = {None, *(row.id for row in rows)}
    return not any(row.partial or row.parent_id not in parents for row in rows)


def split_by_proof(
    listed: Mapping[str, CommentRows], with_replies: Set[bool]
) -> tuple[dict[str, CommentRows], dict[str, CommentRows]]:
    """The pages whose threads are all of a kind for which the lists hold replies, and the other pages."""
    proven: dict[str, CommentRows] = {}
    unproven: dict[str, CommentRows] = {}
    for page_id, rows in listed.items():
        if threads_are_whole(rows):
            (proven if all(row.inline in with_replies for row in rows) else unproven)[page_id] = rows
    return proven, unproven


def with_replies_from(
    hints: Mapping[str, CommentRows], listed: Mapping[str, CommentRows]
) -> dict[str, CommentRows]:
    """The listed comments and the replies that search adds, where search knows all that is listed."""
    merged: dict[str, CommentRows] = {}
    for page_id, searched in hints.items():
        extra = {row.id: row for row in searched}
        knows_all = all(extra.pop(row.id, None) for row in listed[page_id])
        if knows_all and all(row.parent_id for row in extra.values()):
            merged[page_id] = [*listed[page_id], *extra.values()]
    return merged
