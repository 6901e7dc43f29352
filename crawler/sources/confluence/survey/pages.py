"""Deciding for each space whether a survey pays, and reading its folders, labels and restrictions in bulk."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import deepcopy
from functools import cache
from operator import attrgetter, eq
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from crawler.errors import RequestError
from crawler.model import Audience, Node, NodeRow, Space, by_space
from crawler.settings.sections import CrawlSettings
from crawler.sources.confluence.survey.audit import Aspect, Auditor, SurveyNotes
from crawler.sources.confluence.survey.contents import BulkReader, SurveyedSpace, SurveyHints
from crawler.sources.confluence.survey.lists import Demand
from crawler.sources.confluence.survey.search import up_to_date
from crawler.sources.protocol import Answer, ContainerHints, Facts, Known, Origin, Questions, ask_each, log
from crawler.state.snapshot import Snapshot
from crawler.tasks import compute_over, task_group

if TYPE_CHECKING:
    from crawler.sources.confluence.base import BaseClient

T = TypeVar("T")

_REQUESTS_PER_PAGE = 5
"""What asking a page costs: labels, restriction, files, and two kinds of comments."""
_SWEEPS = 3
_ROWS_PER_BATCH = 200
_AUDIT_REQUESTS = 25
_NEARLY_ALL = 0.9
_USUAL_SHARE_WITH_COMMENTS = 0.15


class Memo(Struct, frozen=True):
    """What `observe` leaves in the facts for the later steps."""

    spaces: Mapping[str, SurveyedSpace] = field(default_factory=dict)
    notes: SurveyNotes = field(default_factory=SurveyNotes)


class _ListedSpace(Struct):
    """A space between its listing and `observe`."""

    space: Space
    origin: Origin | None = None
    """Where `rows` come from; None as long as a survey does not pay."""
    rows: Mapping[str, NodeRow] = field(default_factory=dict)
    note: str = "asking each page takes fewer requests"


class Survey:
    """One for each run. It serves the methods of `Source` that have the same names."""

    def __init__(self, client: "BaseClient", crawl: CrawlSettings) -> None:
        self.auditor = Auditor(crawl.concurrency)
        self._client = client
        self._is_on = crawl.survey
        self._listed: dict[str, _ListedSpace] = {}

    async def container_hints(self, space: Space, listed: int, wanted: int, parents: int) -> ContainerHints:
        if not (self._is_on and listed):
            return ContainerHints()
        found = self._listed.setdefault(space.id, _ListedSpace(space))
        cost = _SWEEPS * math.ceil(listed / _ROWS_PER_BATCH) + (0 if self.auditor.once else _AUDIT_REQUESTS)
        if found.origin is None and max(_REQUESTS_PER_PAGE * wanted, parents) > cost:
            await self._read_rows(found)
        if found.origin != "search":
            return ContainerHints()
        rows = [row for row in found.rows.values() if row.kind not in ("page", "blogpost")]
        return ContainerHints(
            {row.id: row.kind for row in rows},
            {row.id: row.container for row in rows if row.container},
            # An index that lacks most pages of a space is no guide to its folders either.
            covers_space=2 * len(found.rows) >= listed,
        )

    async def _read_rows(self, found: _ListedSpace) -> None:
        """Ask search for every node of the space, unless the listing has said as much."""
        rows, found.note = self._client.bulk_lists.nodes(found.space), ""
        complete = sum(row.labels is not None and row.restriction is not None for row in rows.values())
        if complete > _NEARLY_ALL * len(rows):
            found.origin, found.rows = "list", rows
            return
        log.info("Searching the space %s", found.space.key)
        found.origin = "search"
        try:
            found.rows = await self._client.search_nodes(found.space)
        except RequestError as error:
            found.note = f"the search for pages was not read: {error}"

    async def observe(self, wanted: Questions, previous: Snapshot, crawl: CrawlSettings) -> Facts:
        client, listed = self._client, self._listed
        self._listed = {}
        asked = wanted.restrictions or wanted.labels
        grouped = await compute_over(len(asked), by_space, asked)
        notes = SurveyNotes([] if self._is_on else ["CRAWLER_SURVEY is off"])
        for found in listed.values():
            if found.note and found.space.id in grouped:
                notes.note(found.space, found.note)
            if found.origin is None:
                found.rows = client.bulk_lists.nodes(found.space)
                await client.bulk_lists.expect(Demand(found.space, page_ids=(), new=0, discussed=0))
        notes.page_by_page = bool(notes.notes)
        memo = Memo(await compute_over(len(asked), self._surveyed, listed, grouped, previous), notes)

        async def read(
            name: str,
            ask: Callable[[Node], Awaitable[T]],
            nodes: Sequence[Node],
            claim_in: Callable[[NodeRow], T | None],
            stands: Callable[[Node, T], bool],
        ) -> dict[str, Answer[T]]:
            """A claim that does not stand is confirmed by the page: a lagging index would undo a change."""
            aspect: Aspect[T, T] = Aspect(name, ask, eq)
            answers: dict[str, Answer[T]] = {}
            for space_id, own in (await compute_over(len(nodes), by_space, nodes)).items():
                found = listed.get(space_id)
                if found and name == "restrictions" and crawl.exclude_restricted:
                    # Where restricted pages must stay out, search is not believed, and a listing always is.
                    if found.origin != "search":
                        answers.update(_claims(found.rows, own, claim_in, "list"))
                elif found and space_id in memo.spaces:
                    if name == "restrictions" and found.origin == "search":
                        early = [node for node in own if node.id in wanted.asked_later]
                        claims = _claims(found.rows, early, claim_in, "search")
                        answers.update(
                            (n.id, claims[n.id])
                            for n in early
                            if n.id in claims and stands(n, claims[n.id].value)
                        )
                    answers.update(await self._in_bulk(found, memo, aspect, own, claim_in, stands))
            to_ask = [node for node in nodes if node.id not in answers]
            notes.pages_to_ask[name] = len(to_ask)
            return answers if wanted.is_sample else answers | await ask_each(name, ask, to_ask, crawl)

        def labels_stand(node: Node, labels: tuple[str, ...]) -> bool:
            record = previous.pages.get(node.id)
            if record is None or not record.space_id:
                return True
            return labels == record.labels and "labels" not in record.sync.pending

        def restriction_stands(node: Node, audience: Audience) -> bool:
            record = previous.record(node.id)
            return record is None or bool(audience) == (record.restriction == "own")

        labels = await read("labels", client.labels, wanted.labels, attrgetter("labels"), labels_stand)
        restrictions = await read(
            "restrictions",
            client.restriction,
            wanted.restrictions,
            attrgetter("restriction"),
            restriction_stands,
        )
        return Facts(labels, restrictions, memo=memo)

    def _surveyed(
        self, listed: Mapping[str, _ListedSpace], grouped: Mapping[str, Sequence[Node]], previous: Snapshot
    ) -> dict[str, SurveyedSpace]:
        spaces = {}
        for space_id, nodes in grouped.items():
            if (found := listed.get(space_id)) and found.origin:
                first_run = 2 * sum(previous.record(node.id) is None for node in nodes) > len(nodes)
                indexed = up_to_date(found.rows, nodes) if found.origin == "search" else None
                turn = self.auditor.turn(len(nodes), first_run=first_run)
                spaces[space_id] = SurveyedSpace(found.space, turn, indexed)
        return spaces

    async def _in_bulk(
        self,
        found: _ListedSpace,
        memo: Memo,
        aspect: Aspect[T, T],
        nodes: Sequence[Node],
        claim_in: Callable[[NodeRow], T | None],
        stands: Callable[[Node, T], bool],
    ) -> dict[str, Known[T]]:
        survey = memo.spaces[found.space.id]
        origin: Origin = "list" if survey.indexed is None else "search"
        rows = found.rows if survey.indexed is None else survey.indexed
        claims = await compute_over(
            len(nodes),
            lambda: {
                n.id: claim for n in nodes if n.id in rows and (claim := claim_in(rows[n.id])) is not None
            },
        )
        sample = self.auditor.sample(survey.turn, aspect.name, origin, len(nodes))
        if not survey.turn.first_run and sample.bare and len(nodes) - len(claims) > sample.bare:
            # A run that has to ask several pages anyway spends less on the audit.
            sample = replace(sample, having=0)
        finding = await self.auditor.check(aspect, origin, claims, nodes, sample)
        memo.notes.note_audit(survey.space, finding, claims=len(claims), pages=len(nodes))

        def believed() -> dict[str, Known[T]]:
            standing = (n for n in nodes if finding.trusted and n.id in claims and stands(n, claims[n.id]))
            known = cache(lambda claim: Known(claim, origin))  # Most pages have the same answer.
            return {node.id: known(claims[node.id]) for node in standing} | finding.answers

        return await compute_over(len(nodes), believed)

    async def expect_pages(
        self, facts: Facts, pages: Sequence[Node], previous: Snapshot, options: str | None
    ) -> None:
        def demand(space: Space, nodes: Sequence[Node]) -> Demand:
            known = [(node, record) for node in nodes if (record := previous.pages.get(node.id))]
            new = len(nodes) - len(known)
            # After an export zip, every page is written again.
            after_copy = any(held.id == space.id and held.exported_at for held in previous.spaces)
            rewritten = sum(
                after_copy or (record.version, record.sync.options) != (node.version, options)
                for node, record in known
                if record.comment_count
            )
            return Demand(
                space, tuple(node.id for node in nodes), new, rewritten + new * _USUAL_SHARE_WITH_COMMENTS
            )

        grouped = await compute_over(len(pages), by_space, pages)
        for space_id, survey in (facts.memo or Memo()).spaces.items():
            await self._client.bulk_lists.expect(
                await compute_over(len(pages), demand, survey.space, grouped.get(space_id, ()))
            )

    async def contents(
        self, facts: Facts, pages: Sequence[Node], previous: Snapshot, crawl: CrawlSettings
    ) -> SurveyHints:
        memo: Memo = facts.memo or Memo()
        hints = SurveyHints(client=self._client, notes=deepcopy(memo.notes))
        for space_id, nodes in (await compute_over(len(pages), by_space, pages)).items():
            if survey := memo.spaces.get(space_id):
                reader = await compute_over(
                    len(nodes), BulkReader, self._client, self.auditor, survey, nodes, previous, hints
                )
                async with task_group() as group:
                    group.start_soon(reader.list_files)
                    if crawl.comments:
                        group.start_soon(reader.list_comments)
        hints.survey, hints.survey_note = hints.notes.survey, "; ".join(hints.notes.notes)
        return hints


def _claims(
    rows: Mapping[str, NodeRow],
    nodes: Sequence[Node],
    claim_in: Callable[[NodeRow], T | None],
    origin: Origin,
) -> dict[str, Known[T]]:
    claims = ((node.id, claim_in(rows[node.id])) for node in nodes if node.id in rows)
    return {key: Known(claim, origin) for key, claim in claims if claim is not None}
