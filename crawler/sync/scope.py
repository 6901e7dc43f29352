"""How much of the site a run reads: all of its targets, the pages that it is given, or the recent changes."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from crawler.clock import now
from crawler.errors import RequestError, SettingsError
from crawler.model import Node, Space
from crawler.names import fold
from crawler.result import Problem
from crawler.settings import Settings
from crawler.sinks.protocol import Store
from crawler.sources.protocol import Changes, Source
from crawler.state.digests import digest, version_tag
from crawler.state.outline import MARKS, OUTLINE, Mark, Outline
from crawler.state.records import ALL_TARGET, PageRecord, page_target, space_target
from crawler.state.snapshot import Snapshot
from crawler.sync.memory import Memory
from crawler.sync.outlines import settings_digest
from crawler.sync.report import log
from crawler.sync.targets import Request, address_of, find_in

if TYPE_CHECKING:
    from crawler.sync.discover.recall import RecalledSource

# Past this many pages, or one in a hundred of a larger export, listing costs less than asking each.
_MOST_ASKED = 20
_LEAST_BUDGET = 30


class _MustListError(Exception):
    """Says why a `recent` run becomes an `updates` run."""


def _is_much(asked: int, held: int) -> bool:
    return asked > max(_MOST_ASKED, held // 100)


async def open_scope(
    source: Source, request: Request, settings: Settings, store: Store, memory: Memory
) -> "Scope":
    scope = Scope(source, request, settings, store, memory)
    await scope.narrow()
    return scope


class Scope:
    def __init__(
        self, source: Source, request: Request, settings: Settings, store: Store, memory: Memory
    ) -> None:
        self.mode: str = "only" if request.only is not None else settings.crawl.mode
        self.note = ""
        """Why the mode is not the one that was asked for."""
        self.failures: list[Problem] = []
        self.recalled: RecalledSource | None = None
        """Set if the run asks only for some pages."""
        self.passed_over: list[str] = []
        """The spaces that a run over the whole site does not take."""
        self._source, self._request, self._settings = source, request, settings
        self._store, self._memory = store, memory
        self._given = dict(memory.given)
        self._began = now()
        self._marks: list[Mark] = []
        self._since = ""

    async def narrow(self) -> None:
        source, only = self._source, self._request.only
        if self.mode not in ("only", "recent"):
            return
        if only is not None and (source.is_copy or self._request.seeds):
            raise SettingsError(
                "`only` needs spaces or pages of a site. An export file, a backup and a link crawl "
                "are read whole: leave `only` out."
            )
        from crawler.sync.discover.recall import RecalledSource

        recalled = RecalledSource(source, self._store, await self._store.notes(OUTLINE, Outline))
        try:
            await recalled.ask(await self._recent_pages(recalled) if only is None else only)
            for key, error in recalled.unplaced().items():
                if only is None:
                    raise _MustListError(f"the page {key} could not be looked up: {error}")
                self.failures.append(Problem("page", f"Not written, since its look-up failed: {error}", key))
        except _MustListError as reason:
            self.mode, self.note = "updates", str(reason)
            log.info("Listing every page, since %s", reason)
            return
        self.recalled = recalled

    async def recalls(self, targets: Mapping[Space, Iterable[str]], settings: Settings) -> bool:
        """Whether the last run's word can be taken for these spaces, each given with its targets."""
        if (recalled := self.recalled) is None:
            return False
        held, wanted = (
            {space.id for space in self._store.spaces},
            settings_digest(settings, self._source, self._store),
        )
        for space, keys in targets.items():
            if (outline := recalled.outlines.get(space.id)) is None:
                # Given pages can start a space, but nothing else of it would ever count as recent.
                if space.id in held or self.mode == "recent":
                    return False
                continue
            whole = outline.settings.get(space_target(space.id))
            if any(outline.settings.get(key, whole) != wanted for key in keys):
                return False
            unsettled = await recalled.unsettled(space.id)
            if _is_much(len(unsettled), len(outline.recorded)) or not (
                outline.is_listed or self.mode == "only"
            ):
                return False
            await recalled.ask(unsettled)
        return True

    async def close(self, *, is_whole: bool) -> None:
        """Set the targets' marks. If a target was not read whole, the next run must list it."""
        source, store = self._source, self._store
        if self.mode == "only" or self._request.seeds:
            return
        marks = await store.note(MARKS, "", dict[str, Mark]) or {}
        if source.is_copy:
            marks = {}
        for number, (key, settings) in enumerate((await self._targets()).items()):
            marks.pop(key, None)
            if self.recalled and is_whole:
                old = self._marks[number]
                passed_over = sorted({*old.passed_over, *self.passed_over})
                marks[key] = Mark(self._since, old.listed_at, old.listed_at_here, settings, passed_over)
            elif is_whole and (began := source.server_time):
                marks[key] = Mark(began, began, self._began, settings, self.passed_over)
        if not is_whole:
            marks.pop(ALL_TARGET, None)
        await store.keep_note(MARKS, "", marks or None)

    async def _targets(self) -> dict[str, str]:
        """By what their marks are called: a digest of their settings. Needs no request."""
        request, found = self._request, {}
        held = Snapshot(tuple(self._store.spaces))
        for target in request.targets:
            address = address_of(target, self._source.site, request.aliases)
            name = digest((address.id or fold(address.space_key or ""), not address.id and address.title))
            space = find_in(held, address)
            found[name] = space_target(space.id) if space else page_target(address.id or target)
        return {
            name: self._digest({**self._memory.held([key]), **self._given})
            for name, key in (found or {ALL_TARGET: ALL_TARGET}).items()
        }

    def _digest(self, values: Mapping[str, object]) -> str:
        settings = self._memory.settings(values)
        crawl = settings.crawl
        chosen = (crawl.exclude_pages, crawl.exclude_spaces, crawl.open_spaces)
        return digest((settings_digest(settings, self._source, self._store), chosen))

    async def _recent_pages(self, recalled: "RecalledSource") -> set[str]:
        source = self._source
        self._marks = await self._usable_marks()
        held = sum(len(outline.recorded) for outline in recalled.outlines.values())
        try:
            changes = await source.changes(
                min(mark.since for mark in self._marks),
                budget=max(_LEAST_BUDGET, held // 50),
                comments=any(
                    map(self._takes_comments, ([key] for key in self._memory.by_target or [ALL_TARGET]))
                ),
            )
        except RequestError as error:
            raise _MustListError(f"the site's changes were not found: {error}") from None
        self._require_fresh((mark.listed_at for mark in self._marks), changes.mark)
        ids = await self._news(changes, recalled)
        if _is_much(len(ids), held):
            raise _MustListError(
                f"{len(ids):,} pages have changed, and a listing costs less than asking each"
            )
        recalled.found_changes, self._since = changes, changes.mark
        recalled.touched.update(key for key, outline in recalled.outlines.items() if outline.retry)
        return ids

    async def _usable_marks(self) -> list[Mark]:
        if self._source.is_copy or self._request.seeds:
            raise _MustListError("an export file, a backup and a link crawl are read whole")
        marks = await self._store.note(MARKS, "", dict[str, Mark]) or {}
        if self._settings.crawl.rebuild or not self._store.spaces:
            marks = {}
        usable = []
        for key, settings in (await self._targets()).items():
            known = [mark for mark in (marks.get(key), marks.get(ALL_TARGET)) if mark]
            if not known:
                raise _MustListError("no finished run has listed these targets here")
            if not (known := [mark for mark in known if mark.settings == settings]):
                raise _MustListError("the settings have changed")
            usable.append(max(known, key=lambda mark: mark.listed_at))
        self._require_fresh((mark.listed_at_here for mark in usable), now())
        return usable

    def _require_fresh(self, listed_at: Iterable[str], time: str) -> None:
        minutes = self._settings.crawl.recent_minutes
        if datetime.fromisoformat(time) - datetime.fromisoformat(min(listed_at)) >= timedelta(
            minutes=minutes
        ):
            raise _MustListError(f"the last listing is older than CRAWLER_RECENT_MINUTES ({minutes:g})")

    async def _news(self, changes: Changes, recalled: "RecalledSource") -> set[str]:
        """The pages of which the changes show something that the last run did not have."""
        ids = {*changes.pages, *changes.files, *changes.comments, *changes.trashed}
        places, news = recalled.spaces_of(ids), set()
        passed_over = {key for mark in self._marks for key in mark.passed_over}
        for key in ids:
            page, seen = changes.pages.get(key), await recalled.last_seen(key, places.get(key, ()))
            if seen is None:
                is_elsewhere = page and (page.space_id in passed_over or bool(self._request.targets))
                if page and (not is_elsewhere or page.space_id in recalled.outlines.keys() - passed_over):
                    news.add(key)
            elif (
                key in changes.trashed
                or (page and (page.space_id, page.version) != (seen.space_id, seen.version))
                or (not isinstance(seen, Node) and self._lacks_something(seen, changes))
            ):
                news.add(key)
        return news

    def _lacks_something(self, record: PageRecord, changes: Changes) -> bool:
        files = {(file.id, file.version) for file in record.files}
        if not files >= changes.files.get(record.id, {}).items():
            return True
        tags = {version_tag(*comment) for comment in changes.comments.get(record.id, {}).items()}
        is_new = not tags <= {*record.sync.comment_versions.split()}
        return is_new and self._takes_comments([*record.targets, space_target(record.space_id)])

    def _takes_comments(self, targets: Sequence[str]) -> bool:
        return self._memory.settings({**self._memory.held(targets), **self._given}).crawl.comments
