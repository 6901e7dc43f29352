"""The one driver. Every run into a folder, a whole site or a stream is `sync`."""

from msgspec import structs

from crawler.addresses import Address, parse_address
from crawler.errors import DeletionGuardError, RequestError, SettingsError
from crawler.result import ExportResult
from crawler.sinks.protocol import Sink, Store, Style
from crawler.sources.protocol import Facts
from crawler.state.snapshot import Snapshot
from crawler.sync.build.workers import build
from crawler.sync.commit import commit, remove_early
from crawler.sync.discover.inventory import Inventory
from crawler.sync.discover.listing import discover
from crawler.sync.lookups.recording import prepare_replay
from crawler.sync.memory import Memory
from crawler.sync.observe import ContentReader, observe
from crawler.sync.outcomes import Outcomes
from crawler.sync.outlines import note_intent, note_outlines
from crawler.sync.parts import Run, choose_parts
from crawler.sync.place import SiteMap, place
from crawler.sync.plan import Plan, make_plan, options_digest, outdated_notices
from crawler.sync.results import Totals
from crawler.sync.schedule import MappedPart, Schedule
from crawler.sync.scope import open_scope
from crawler.sync.select import select
from crawler.sync.targets import is_url, markdown_options, shown
from crawler.tasks import compute_over


async def sync(run: Run, store: Store) -> ExportResult:
    """Bring the store in step with the source. Trouble in one part is in the result, and stops no other."""
    reporter, totals = run.reporter, Totals(store.location, run.settings.crawl)
    is_site_folder = store.whole_site and not store.style(None).standalone
    memory = Memory(
        await store.remembered(), run.settings, publishes=store.publishes, is_site_folder=is_site_folder
    )
    scope = await open_scope(run.source, run.request, run.settings, store, memory)
    reporter.report(failures=scope.failures)
    totals.mode, totals.mode_note = scope.mode, scope.note
    groups = await choose_parts(structs.replace(run, recalled=scope.recalled), store, memory, scope, totals)
    for parts in groups:
        schedule = Schedule(run, store, memory, map_part)
        await schedule.map_all(parts, totals)
        while part := await schedule.next():
            async with store.open(part.space, part.run.reporter.folder_warning) as sink:
                outcomes = await build_part(part, store, sink, totals)
            await schedule.done(part, outcomes)
            del sink, outcomes  # The next part can use their memory.
    if groups:
        totals.add_changes(await store.finish(had_failures=bool(reporter.failures)))
    versions = await run.history.commit() if run.history and groups else 0
    await scope.close(is_whole=all(problem.kind != "space" for problem in reporter.failures.values()))
    result = reporter.finished(await compute_over(totals.size, totals.result, versions), run.source.requests)
    if reporter.refusals:
        raise DeletionGuardError(" ".join(reporter.refusals), result)
    return result


async def map_part(run: Run, previous: Snapshot, style: Style) -> tuple[SiteMap, Facts]:
    """What one part will hold, and where. Nothing is written yet."""
    source, settings, recalled = run.source, run.settings, run.recalled
    crawl = settings.crawl
    if crawl.exclude_restricted and not source.knows_restrictions:
        raise SettingsError(
            "This export does not say which pages are restricted, so they cannot be left out. "
            "If everyone may read all of it, set CRAWLER_EXCLUDE_RESTRICTED=false."
        )
    inventory = await discover(run.surveyed, run.request, previous, crawl, run.reporter)
    inventory = recalled.qualified(inventory) if recalled else inventory
    facts = await observe(
        source, inventory, previous, crawl, standalone=style.standalone, first_from=recalled
    )
    site_map = await _select_and_place(run, inventory, facts, previous, style)
    if recalled and site_map.selection.untitled:
        await recalled.ask(site_map.selection.untitled)
        return await map_part(run, previous, style)
    builds_all = crawl.mode == "full" or (crawl.keep_sources and not previous.kept)
    options = None if builds_all else options_digest(settings, site_map.aliases)
    pages = await compute_over(len(site_map.members), site_map.targeted_pages)
    await run.surveyed.expect_pages(facts, pages, previous, options)
    return site_map, facts


async def build_part(part: MappedPart, store: Store, sink: Sink, totals: Totals) -> Outcomes:
    """Build the pages of one part that are due, and commit it."""
    run, site_map, previous = part.run, part.site_map, sink.previous
    source, settings, reporter = run.source, run.settings, run.reporter
    pages = await compute_over(len(site_map.members), site_map.targeted_pages)
    hints = await run.surveyed.contents(part.facts, pages, previous, settings.crawl)
    contents = ContentReader(source, hints, previous, settings.crawl, reporter)
    await prepare_replay(site_map, previous, may_assume=bool(run.recalled))
    size = Outcomes(site_map, previous).size
    plan = await compute_over(size, make_plan, site_map, previous, sink.style, settings)
    await note_intent(store, site_map, previous, plan.remove)
    await remove_early(source, sink, plan.remove)
    plan = plan.adding(await contents.changed(plan.keep), "files or comments")
    await note_intent(store, site_map, previous, plan.reasons)
    outcomes = await build(source, sink, site_map, plan, contents, run.users, settings, reporter)
    totals.add_survey(hints)
    del hints, contents  # The commit can use their memory.
    if source.is_copy:
        reporter.report(warnings=await compute_over(outcomes.size, outdated_notices, outcomes))
    snapshot, changes = await commit(source, sink, outcomes, part.facts, settings.crawl, reporter)
    await note_outlines(store, run.surveyed, outcomes, snapshot, part.facts, settings)
    await compute_over(outcomes.size + len(changes), totals.add_part, outcomes, snapshot, changes, settings)
    if run.history:
        dialect, options = sink.style.dialect, markdown_options(settings)
        await run.history.collect(outcomes, snapshot, dialect, options, part.directory, run.users)
    return outcomes


async def sync_one_page(run: Run, sink: Sink) -> None:
    """The same stages for one page, which is found without a listing. The sink has it when this returns."""
    from crawler.sync.discover.single_page import SinglePage

    source, settings, reporter = run.source, run.settings, run.reporter
    [target] = run.request.targets
    address = (
        parse_address(target, source.site, run.request.aliases) if is_url(target) else Address(id=target)
    )
    if address is None:
        raise SettingsError(f"{shown(target)} names no page of {source.site}. Copy the URL from the page.")
    assert source.page_finder
    single = SinglePage(source, source.page_finder, settings, markdown_options(settings), reporter)
    details = await single.find(address, shown(target))
    site_map = await _select_and_place(run, *await single.surroundings(details), sink.previous, sink.style)
    page_id = details.node.id
    if setting := site_map.selection.left_out.get(page_id):
        raise SettingsError(f"{setting} leaves out the page {page_id}. Change that setting to get it.")
    if member := site_map.members.get(page_id):
        # The pages that it includes are not built, but their files are listed if it shows one.
        plan = Plan([member], dict.fromkeys(site_map.members, "new"), frozenset())
        contents = ContentReader(source, single.hints, sink.previous, settings.crawl, reporter)
        site_map = structs.replace(site_map, is_single_page=True)
        await build(source, sink, site_map, plan, contents, run.users, settings, reporter)
    if failure := reporter.failures.get(page_id):
        raise RequestError(f"Could not read the page {page_id}: {failure.message}")


async def _select_and_place(
    run: Run, inventory: Inventory, facts: Facts, previous: Snapshot, style: Style
) -> SiteMap:
    size = len(inventory.nodes) + len(previous.pages)
    selection = await compute_over(size, select, inventory, facts, previous, run.settings.crawl)
    run.reporter.report(failures=selection.failures, warnings=selection.warnings)
    run.reporter.refuse_deletion(selection.refusals, dry_run=run.settings.crawl.dry_run)
    return await compute_over(size, place, selection, inventory, previous, style.layout)
