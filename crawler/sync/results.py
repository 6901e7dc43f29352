"""What a run tells its caller of the export. How the run itself went is the reporter's to add."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Literal

from msgspec import msgpack

from crawler.result import Change, Counts, ExportResult, FileResult, LeftOut, PageNote, SpaceNote
from crawler.settings import Settings
from crawler.settings.sections import CrawlSettings
from crawler.sources.protocol import Hints
from crawler.state.records import PageRecord
from crawler.state.snapshot import Snapshot
from crawler.sync.file_filter import file_result, find_skip
from crawler.sync.outcomes import Outcomes

_CHANGES = msgpack.Decoder(list[Change])
_MOST_SURVEY_NOTES = 5


def held_counts(pages: Iterable[PageRecord]) -> dict[str, int]:
    held = list(pages)
    return {
        "pages": len(held),
        "comments": sum(page.comment_count for page in held),
        "attachments": sum(bool(file.path) for page in held for file in page.files),
    }


class Totals:
    """Gathers what each part holds for the run's targets, and makes the result once."""

    def __init__(self, location: str, crawl: CrawlSettings) -> None:
        self.mode: str = crawl.mode
        self.mode_note = ""
        self.spaces: list[SpaceNote] = []
        self.remembered: Iterable[str] = ()
        self.size = 0
        """For `compute_over`: the pages and changes that making the result passes over."""
        self._location = location
        self._dry_run = crawl.dry_run
        self._counts: Counter[str] = Counter()
        self._changes: Sequence[Change] = ()
        self._earlier_changes: list[bytes] = []
        """Those of the parts before the last, which take a tenth of the memory like this."""
        self._left_out: Counter[tuple[Literal["page", "attachment"], str]] = Counter()
        self._omits_comments = False
        self._excluded_spaces: dict[str, tuple[SpaceNote, str]] = {}
        self._skipped: list[FileResult] = []
        self._restricted: list[PageNote] = []
        self._not_exported: list[PageNote] = []
        self._macros: Counter[str] = Counter()
        self._unrendered: Counter[str] = Counter()
        self._counted_spaces: set[str] = set()
        self._links: dict[str, tuple[list[PageNote], list[PageNote]]] = {}
        """By page: its unresolved links, and those that lead to the site."""
        self._surveys: dict[tuple[Literal["used", "partly used", "not used"], str], None] = {}

    def leave_out_space(self, note: SpaceNote, setting: str) -> None:
        self._excluded_spaces[note.key] = note, setting

    @property
    def has_changes(self) -> bool:
        return bool(self._changes)

    def add_counts(self, counts: Mapping[str, int]) -> None:
        self._counts.update(counts)

    def add_changes(self, changes: Sequence[Change]) -> None:
        self.size += len(changes)
        if changes and self._changes:
            self._earlier_changes.append(zlib.compress(msgpack.encode(self._changes), 1))
        self._changes = changes or self._changes

    def add_part(
        self,
        outcomes: Outcomes,
        snapshot: Snapshot,
        changes: Sequence[Change],
        settings: Settings,
    ) -> None:
        selection, pages = outcomes.site_map.selection, snapshot.pages
        own = sorted(
            (m for m in outcomes.site_map.members.values() if m.role == "targeted"), key=lambda m: m.id
        )
        self.add_changes(changes)
        self.size += outcomes.size
        # A page that was counted may be written again when its space's links are mended.
        again = {
            key for key in outcomes.written & pages.keys() if pages[key].space_id in self._counted_spaces
        }
        for key in again:
            self._add_links(pages[key])
        self._counted_spaces.update(member.space.id for member in own)
        self._counts.update(
            pages_written=len(outcomes.written if own else outcomes.written - again),
            pages_left_out=len(selection.left_out),
            attachments_downloaded=outcomes.downloads,
            bytes_downloaded=outcomes.downloaded_bytes,
        )
        self._left_out.update(("page", setting) for setting in selection.left_out.values())
        self.add_counts(held_counts(filter(None, (pages.get(member.id) for member in own))))
        self._omits_comments |= not settings.crawl.comments
        for member in own:
            if page := pages.get(member.id):
                self._add_page(page, settings)
            elif not member.node.has_body and member.node.kind != "folder":
                self._not_exported.append(PageNote(member.id, member.node.title, member.node.kind))

    def add_survey(self, hints: Hints) -> None:
        # A part that had nothing to survey gives no reason.
        if hints.survey == "used" or hints.survey_note:
            self._surveys[hints.survey, hints.survey_note] = None

    def result(self, versions_committed: int = 0) -> ExportResult:
        uses = {use for use, _ in self._surveys} or {"not used"}
        notes = [note for _, note in self._surveys if note]
        if len(notes) > _MOST_SURVEY_NOTES:
            notes[_MOST_SURVEY_NOTES:] = [f"and so for {len(notes) - _MOST_SURVEY_NOTES:,} more spaces"]
        return ExportResult(
            self._location,
            self.mode,
            self._dry_run,
            Counts(
                **self._counts, attachments_skipped=len(self._skipped), versions_committed=versions_committed
            ),
            changes=tuple(self._with_moves()),
            skipped_files=tuple(self._skipped),
            restricted=tuple(self._restricted),
            not_exported=tuple(self._not_exported),
            unresolved_links=tuple(chain.from_iterable(links for links, _ in self._links.values())),
            site_links=tuple(chain.from_iterable(links for _, links in self._links.values())),
            unknown_macros=dict(self._macros.most_common()),
            unrendered_macros=dict(self._unrendered.most_common()),
            survey=uses.pop() if len(uses) == 1 else "partly used",
            survey_note="; ".join(notes),
            spaces=(*self.spaces, *(note for note, _ in self._excluded_spaces.values())),
            left_out=tuple(self._by_setting()),
            mode_note=self.mode_note,
            remembered=tuple(self.remembered),
        )

    def _add_page(self, page: PageRecord, settings: Settings) -> None:
        counts = self._counts
        for file in page.files:
            if not file.path and (skip := find_skip(file, settings.attachments)):
                self._skipped.append(file_result(page.id, file, skip.reason))
                self._left_out["attachment", skip.setting] += 1
        if page.unknown_macros:
            self._macros.update(dict(page.unknown_macros))
        if page.rendered_macros or page.unrendered_macros:
            counts["pages_with_rendered_macros"] += bool(page.rendered_macros)
            self._unrendered.update(dict(page.unrendered_macros))
        if page.restriction:
            self._restricted.append(PageNote(page.id, page.title, page.restriction))
        self._add_links(page)

    def _add_links(self, page: PageRecord) -> None:
        if page.unresolved_links or page.site_links or page.id in self._links:
            self._links[page.id] = (
                [PageNote(page.id, page.title, link) for link in page.unresolved_links],
                [PageNote(page.id, page.title, url) for url in page.site_links],
            )

    def _by_setting(self) -> Iterator[LeftOut]:
        for setting, count in sorted(Counter(name for _, name in self._excluded_spaces.values()).items()):
            yield LeftOut(setting, "space", count)
        for wanted in ("page", "attachment"):
            for (kind, setting), count in sorted(self._left_out.items()):
                if kind == wanted:
                    yield LeftOut(setting, kind, count)
        if self._omits_comments:
            yield LeftOut("CRAWLER_COMMENTS", "comment", None)

    def _with_moves(self) -> Iterator[Change]:
        """What left one space and came to another has moved. Removals come first, as a path can pass on."""
        earlier = (_CHANGES.decode(zlib.decompress(each)) for each in self._earlier_changes)
        removed: dict[object, Change] = {}
        others: dict[object, Change] = {}
        # A part that is committed twice reports its first changes again, as no one has been told of them.
        for change in chain(chain.from_iterable(earlier), self._changes):
            key = change.id if change.kind == "page" else (change.id,)  # in less memory than a pair
            (removed if change.action == "removed" else others)[key] = change
        yield from (change for key, change in removed.items() if key not in others)
        for each, change in others.items():
            old = removed.get(each)
            yield replace(change, action="moved", old_path=old.path) if old else change
