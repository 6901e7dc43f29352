"""One run, stage by stage. Its two halves are apart so that a whole site can map every space first."""

from copy import copy
from dataclasses import replace

from msgspec import structs

from crawler.model import Node
from crawler.result import ExportResult
from crawler.settings import Settings
from crawler.sinks.protocol import Sink, Style, Surroundings
from crawler.sources.protocol import Facts, Source
from crawler.state.snapshot import Snapshot
from crawler.sync.build.caches import UserNames
from crawler.sync.build.workers import build
from crawler.sync.commit import commit, remove_early
from crawler.sync.discover.inventory import Inventory
from crawler.sync.discover.listing import discover
from crawler.sync.history import HistoryRecorder
from crawler.sync.observe import ContentReader, observe
from crawler.sync.outcomes import Outcomes
from crawler.sync.place import SiteMap, place
from crawler.sync.plan import make_plan, options_digest, outdated_notices
from crawler.sync.readers import add_readers
from crawler.sync.report import Reporter
from crawler.sync.results import describe_export
from crawler.sync.select import select
from crawler.sync.targets import Request
from crawler.tasks import compute


class Pipeline:
    def __init__(
        self,
        source: Source,
        settings: Settings,
        reporter: Reporter,
        history: HistoryRecorder | None = None,
    ) -> None:
        self._source = source
        self._settings = settings
        self._reporter = reporter
        self._users = UserNames(source, reporter)
        self._history = history

    async def run(self, request: Request, sink: Sink) -> ExportResult:
        site_map, facts = await self.map_out(request, sink.previous, sink.style)
        result, _ = await self.carry_out(site_map, facts, sink)
        return await self.commit_history(result)

    async def map_out(self, request: Request, previous: Snapshot, style: Style) -> tuple[SiteMap, Facts]:
        """What the export will hold, and where. Nothing is written yet."""
        source, settings, reporter = self._source, self._settings, self._reporter
        aliases = tuple(settings.confluence.aliases)
        inventory = await discover(source, request, previous, settings.crawl, aliases, reporter)
        facts = await observe(source, inventory, previous, settings.crawl)
        site_map = await self.arrange(inventory, facts, previous, style)
        options = None if settings.crawl.mode == "full" else options_digest(settings, site_map.aliases)
        await source.expect_pages(facts, await compute(_targeted_pages, site_map), previous, options)
        return site_map, facts

    async def arrange(self, inventory: Inventory, facts: Facts, previous: Snapshot, style: Style) -> SiteMap:
        """Select and place what has been found."""
        source, settings, reporter = self._source, self._settings, self._reporter
        selection = await compute(select, inventory, facts, previous, settings.crawl)
        reporter.report(failures=selection.failures, warnings=selection.warnings)
        surroundings: dict[str, Surroundings] = {}
        if style.standalone:
            selection, surroundings = await add_readers(
                source, selection, inventory.nodes, facts.restrictions, previous, settings, reporter
            )
        site_map = await compute(place, selection, inventory, previous, style.layout)
        return structs.replace(site_map, surroundings=surroundings)

    async def carry_out(
        self, site_map: SiteMap, facts: Facts, sink: Sink, directory: str = ""
    ) -> tuple[ExportResult, Outcomes]:
        """`directory` leads from the top of the export to the sink's own paths."""
        source, settings, reporter = self._source, self._settings, self._reporter
        pages = await compute(_targeted_pages, site_map)
        hints = await source.contents(facts, pages, sink.previous, settings.crawl)
        contents = ContentReader(source, hints, sink.previous, settings.crawl, reporter)
        plan = await compute(make_plan, site_map, sink.previous, sink.style, settings)
        await remove_early(source, sink, plan.remove)
        plan = plan.adding(await contents.changed(plan.keep), "files or comments")
        outcomes = await build(source, sink, site_map, plan, contents, self._users, settings, reporter)
        if source.is_copy:
            reporter.report(warnings=await compute(outdated_notices, outcomes))
        snapshot, changes = await commit(source, sink, outcomes, reporter)
        result = await compute(describe_export, sink.location, snapshot, changes, outcomes, settings)
        if self._history:
            await self._history.collect(outcomes, snapshot, sink.style.dialect, directory, self._users)
        return replace(result, survey=hints.survey, survey_note=hints.survey_note), outcomes

    def reporting_to(self, reporter: Reporter) -> "Pipeline":
        """For one part of the run. What has been learnt of users and versions is shared."""
        part = copy(self)
        part._reporter = reporter
        return part

    async def commit_history(self, result: ExportResult) -> ExportResult:
        """After the last `carry_out`, since versions are committed in one order of time."""
        if self._history is None:
            return result
        return replace(result, counts=replace(result.counts, versions_committed=await self._history.commit()))


def _targeted_pages(site_map: SiteMap) -> list[Node]:
    return [m.node for m in site_map.members.values() if m.role == "targeted" and m.node.has_body]
