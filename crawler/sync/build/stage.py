"""Building the planned pages, and then those that the outcome of others has made stale."""

from collections.abc import Sequence

from msgspec import structs

from crawler.errors import RequestError
from crawler.events import Planned
from crawler.model import Fetched, Node
from crawler.settings import Settings
from crawler.sinks.protocol import Sink
from crawler.sources.protocol import Source
from crawler.state.snapshot import Snapshot
from crawler.sync.build.attachments import AttachmentSync
from crawler.sync.build.body_cache import BodyCache
from crawler.sync.build.drafting import Drafter
from crawler.sync.build.user_names import UserNames
from crawler.sync.build.workers import PageWorkers
from crawler.sync.export_view import ExportView
from crawler.sync.observe import ContentReader
from crawler.sync.outcomes import Outcomes
from crawler.sync.place import SiteMap
from crawler.sync.plan import Plan, options_digest, stale_pages
from crawler.sync.reporter import Reporter
from crawler.sync.request import markdown_options
from crawler.tasks import compute

# Only pages that are edited as fast as they are fetched need more than two or three.
_MOST_REPAIR_ROUNDS = 8


async def build(
    source: Source,
    sink: Sink,
    site_map: SiteMap,
    plan: Plan,
    contents: ContentReader,
    users: UserNames,
    settings: Settings,
    reporter: Reporter,
    bodies_at_hand: dict[str, Fetched | RequestError] | None = None,
) -> Outcomes:
    outcomes = Outcomes(site_map, sink.previous)
    plan = plan.adding(await _newly_named(plan.keep, sink.previous, users), "names")
    due, kept = plan.build, plan.keep
    # A live doc's body changes within one version, so each is fetched and compared.
    live = [site_map.members[node.id] for node in kept if node.live]
    nodes = [member.node for member in due]
    files = await compute(contents.expected_downloads, nodes) if settings.attachments.download else None
    reporter.emit(Planned(len(due) + len(live), len(kept) - len(live), files, source.requests.total()))
    if not (due or live):
        return outcomes
    users.expect(await compute(contents.expected_authors, nodes))
    view = await compute(ExportView, outcomes)
    attachments = AttachmentSync(source, sink, contents, outcomes, plan.reasons, settings, reporter)
    options = structs.replace(markdown_options(settings), list_files=True, standalone=sink.style.standalone)
    bodies = BodyCache(source, bodies_at_hand)
    drafter = Drafter(outcomes, view, sink.style.dialect, options, bodies, attachments, users, reporter)
    digest = options_digest(settings, site_map.aliases)
    workers = PageWorkers(source, sink, contents, drafter, outcomes, digest, settings, reporter)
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
        view.index_media()
        pages = (member for member in plan.pages if member.id not in outcomes.failed)
        return list(stale_pages(pages, outcomes, view, workers.sink.style, workers.settings))

    for _ in range(_MOST_REPAIR_ROUNDS):
        if not (stale := await compute(find_stale)):
            return
        await workers.build([outcomes.site_map.members[key] for key in stale], announce=False)
    for key in await compute(find_stale):
        message = "It, or a page that it shows, kept changing during the export. The next run updates it."
        workers.reporter.warn("include", message, outcomes.node(key))
