"""What pages have beside their text: first labels and restrictions, and later files and comments."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from crawler.model import Attachment, Comment, Node
from crawler.settings.sections import CrawlSettings
from crawler.sources.protocol import (
    Answer,
    Facts,
    Hints,
    Known,
    Questions,
    Source,
    Unreadable,
    ask_each,
    from_page,
)
from crawler.state.digests import comments_digest, comments_match, is_recorded, same_files
from crawler.state.kept import WITHHELD
from crawler.state.records import UNSET_TIME
from crawler.state.snapshot import Snapshot
from crawler.sync.access import AccessTree, Novelty, ask_chains, ask_spaces, must_confirm
from crawler.sync.discover.inventory import Inventory
from crawler.sync.report import Reporter, log
from crawler.sync.trees import with_ancestors
from crawler.tasks import compute_over, for_each


async def observe(
    source: Source,
    inventory: Inventory,
    previous: Snapshot,
    crawl: CrawlSettings,
    *,
    standalone: bool = False,
    is_sample: bool = False,
    first_from: Source | None = None,
) -> Facts:
    """Labels and view restrictions are read before any page is built, since they decide the selection.

    With `standalone`, each page goes to its own readers, so those of its space are read too.
    `first_from` gives the first answers in the source's place. What is in doubt is asked of the source.
    """
    nodes = inventory.nodes
    wanted = [nodes[key] for key in inventory.wanted_by if key not in inventory.excluded_ids]
    pages = [node for node in wanted if node.has_body]
    # A title must not show through a link, and another run's page must not lend its text.
    others = (*inventory.excluded_ids, *previous.pages) if crawl.exclude_restricted else ()
    guarded = [*wanted, *(nodes[key] for key in others if key in nodes)]
    guarded = [] if source.anonymous else await compute_over(len(nodes), with_ancestors, guarded, nodes)
    confirms = must_confirm(source, crawl, standalone=standalone) and not is_sample
    edited = {
        node.id
        for node in (pages if confirms else ())
        if (record := previous.pages.get(node.id)) and record.version != node.version
    }
    facts = await (first_from or source).observe(
        Questions(pages, guarded, edited, is_sample), previous, crawl
    )
    if crawl.keep_sources and not is_sample:
        # Search may add a restriction, but only a node's own answer changes one that is kept.
        doubted = [
            nodes[key]
            for space in previous.kept.values()
            for key, kept in space.restrictions.items()
            if isinstance(fact := facts.restrictions.get(key), Known)
            and fact.origin != "page"
            and kept not in (fact.value, WITHHELD)
        ]
        facts.restrictions.update(await ask_each("restrictions", source.restriction, doubted, crawl))
    if standalone:
        spaces = {inventory.spaces[node.space_id] for node in wanted}
        facts = replace(facts, space_readers=await ask_spaces(first_from or source, spaces))
    return await _confirmed(source, facts, wanted, inventory, previous, crawl) if confirms else facts


async def _confirmed(
    source: Source,
    facts: Facts,
    wanted: Sequence[Node],
    inventory: Inventory,
    previous: Snapshot,
    crawl: CrawlSettings,
) -> Facts:
    """Ask directly where readers would widen, or where other pages may show something new of a node.

    A list of pages shows a title or a label before its page is built, so that cannot wait until then.
    """
    unwanted = {label.casefold() for label in crawl.exclude_labels}

    def labels(node: Node) -> tuple[str, ...] | None:
        return fact.value if isinstance(fact := facts.labels.get(node.id), Known) else None

    def shows_news(node: Node) -> bool:
        record = previous.record(node.id)
        if record is None:
            # A folder that holds nothing has no record, and any other is above a page that is new or moved.
            return node.kind != "folder" and novelty.is_recent(node, [node.modified_at or UNSET_TIME])
        return (record.title, record.parent_id) != (node.title, node.parent_id)

    def has_new_labels(node: Node) -> bool:
        """They may have been read after the node's place, so no earlier answer speaks for them."""
        fact, record = facts.labels.get(node.id), previous.pages.get(node.id)
        if not (isinstance(fact, Known) and fact.value):
            return False
        if record:
            return not {*fact.value} <= {*record.labels}
        return fact.origin == "page" or novelty.is_recent(node, [node.modified_at])

    def is_suspect(node: Node) -> bool:
        if node.id in asked or node.omission or (crawl.exclude_restricted and tree.of(node).mark):
            return False
        is_hearsay = shows_news(node) and not tree.origins(node) <= {"page"}
        return is_hearsay or tree.may_widen(node, previous) or has_new_labels(node)

    if unwanted:
        wanted = [node for node in wanted if unwanted.isdisjoint(map(str.casefold, labels(node) or ()))]
    size = len(inventory.nodes) + len(previous.pages)
    novelty = await compute_over(size, Novelty, (node for node in wanted if node.has_body), previous)
    tree = await compute_over(size, AccessTree, inventory.nodes, facts, previous)
    asked, moved = set(facts.confirmed), dict(facts.moved)
    while due := await compute_over(size, lambda: list(filter(is_suspect, wanted))):
        asked.update(node.id for node in due)
        found, _ = await ask_chains(source, due, tree, crawl)
        tree.learn(found)
        moved.update(found.moved)
    return replace(facts, restrictions=tree.restrictions, moved=moved)


class ContentReader:
    """A page's files and comments. A page is asked late, so that asking overlaps with downloading.

    Only the page's own answer removes a file or a comment, since a hint can be out of date.
    """

    def __init__(
        self, source: Source, hints: Hints, previous: Snapshot, crawl: CrawlSettings, reporter: Reporter
    ) -> None:
        self.hints = hints
        self._source = source
        self._previous = previous
        self._crawl = crawl
        self._reporter = reporter
        # The pages' own answers wait here until their page is built.
        self._files: dict[str, Answer[list[Attachment]]] = dict(hints.asked_files)
        self._comments: dict[str, Answer[list[Comment]]] = dict(hints.asked_comments)
        self._files_confirmed: set[str] = set()

    async def changed(self, pages: Collection[Node]) -> set[str]:
        """Which of these exported pages have other files or comments than their records."""
        if not pages:
            return set()
        unsure = await compute_over(len(pages), lambda: [n for n in pages if not self._surely_unchanged(n)])
        if unsure:
            log.info("Pages to check for changed comments or files: %d", len(unsure))
        changed = set()

        async def compare(node: Node) -> None:
            if await self._files_differ(node) or await self._comments_differ(node):
                changed.add(node.id)

        await for_each(unsure, compare, self._crawl.concurrency)
        return changed

    def expected_downloads(self, pages: Sequence[Node]) -> int | None:
        """None if there is no telling."""
        if not (self.hints.files or self.hints.probable_files):
            return None
        count = 0
        for node in pages:
            files = () if self._crawl.mode == "full" else self._previous.files(node.id)
            saved = {file.id: file for file in files if self._previous.has_intact(file)}
            rows = self.hints.file_rows(node.id) or ()
            count += sum(row.id not in saved or not is_recorded(row, saved[row.id]) for row in rows)
        return count

    def expected_authors(self, pages: Sequence[Node]) -> set[str]:
        """Those of the pages, and of their comments as far as they are known."""
        commenters = (row.author_id for node in pages for row in self.hints.comments.get(node.id) or ())
        return {*commenters, *(user for node in pages for user in (node.created_by, node.modified_by))}

    def expects_no_comments(self, page_id: str) -> bool:
        rows = self.hints.comments.get(page_id)
        return not self._crawl.comments or (rows is not None and not rows)

    def is_as_recorded(self, page_id: str) -> bool:
        return page_id in self.hints.as_recorded

    def files_confirmed(self, page_id: str) -> bool:
        """Whether the page itself has been asked for its files in this run."""
        return page_id in self._files_confirmed

    async def files(
        self, node: Node, *, ask_page: bool = False, for_download: bool = False
    ) -> Answer[list[Attachment]]:
        """Only with one of the two flags is the answer sure to hold what a download needs."""
        if not ask_page and node.id not in self._files:
            if (listed := self._listed_files(node)) is not None:
                return Known(list(listed))
            if not for_download and self._files_agree(node):
                files = [
                    Attachment(
                        f.id, node.id, f.name, f.media_type, f.listed_size or f.size, f.version, f.file_id
                    )
                    for f in self._previous.files(node.id)
                ]
                return Known(files)
        answer = self._files.pop(node.id, None) or await from_page(self._source.attachments(node))
        self._files_confirmed.add(node.id)
        return answer

    def drop_files(self, page_id: str) -> None:
        """Once they are saved, their records take over the memory of their list."""
        self.hints.files.pop(page_id, None)

    async def is_deleted(self, node: Node, file: Attachment) -> bool:
        """For a listed file that could not be found: hours can pass between a site's list and a download."""
        if node.id not in self.hints.files or self.files_confirmed(node.id):
            return False
        answer = await from_page(self._source.attachments(node))
        return isinstance(answer, Known) and all(each.id != file.id for each in answer.value)

    async def comments(self, node: Node) -> Answer[list[Comment]]:
        if asked := self._comments.pop(node.id, None):
            return asked
        record, rows = self._previous.pages.get(node.id), self.hints.comments.get(node.id)
        nothing_to_lose = record is None or not (record.comment_count or "comments" in record.sync.pending)
        is_believed = rows is not None and (nothing_to_lose or self._comments_agree(node))
        if is_believed and not rows:
            return Known([])

        async def read() -> list[Comment]:
            hinted = await self.hints.read_comments(node) if is_believed else None
            return await self._source.comments(node) if hinted is None else hinted

        answer = await from_page(read())
        self._reporter.count_attempt(
            "comments",
            refused=isinstance(answer, Unreadable) and answer.refused,
            failed_before=bool(record and "comments" in record.sync.pending and not record.comment_count),
        )
        return answer

    def _listed_files(self, node: Node) -> Sequence[Attachment] | None:
        """The files known ahead, unless they lack a recorded one, or the page has had its own say."""
        listed = self.hints.files.get(node.id)
        if listed is None or self.files_confirmed(node.id):
            return None
        ids = {file.id for file in listed}
        return listed if all(file.id in ids for file in self._previous.files(node.id)) else None

    def _surely_unchanged(self, node: Node) -> bool:
        if self.is_as_recorded(node.id):
            return True
        asked = node.id in self._files or node.id in self._comments
        return not asked and self._files_agree(node) and self._comments_agree(node)

    def _files_agree(self, node: Node) -> bool:
        record, rows = self._previous.pages.get(node.id), self.hints.file_rows(node.id)
        if node.id in self._files_confirmed:
            return True
        unread = record is not None and "files" in record.sync.pending
        return rows is not None and not unread and same_files(rows, self._previous.files(node.id))

    def _comments_agree(self, node: Node) -> bool:
        if not self._crawl.comments:
            return True
        record, rows = self._previous.pages.get(node.id), self.hints.comments.get(node.id)
        if rows is None or record is None or "comments" in record.sync.pending:
            return False
        return comments_match(rows, record.sync.comments)

    async def _files_differ(self, node: Node) -> bool:
        if node.id not in self._files and self._files_agree(node):
            return False
        answer = await self.files(node, for_download=True)
        if isinstance(answer, Known) and same_files(answer.value, self._previous.files(node.id)):
            return False
        if self.files_confirmed(node.id):
            self._files[node.id] = answer
        return True

    async def _comments_differ(self, node: Node) -> bool:
        if node.id not in self._comments and self._comments_agree(node):
            return False
        answer = await self.comments(node)
        recorded = self._previous.pages[node.id].sync.comments
        if isinstance(answer, Known) and comments_digest(answer.value) == recorded:
            return False
        self._comments[node.id] = answer
        return True
