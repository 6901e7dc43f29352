"""The fifth stage: which pages must be built, and why. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from crawler.markdown import RENDERER_VERSION
from crawler.model import Node
from crawler.result import Problem
from crawler.settings import Settings
from crawler.sinks.protocol import Style
from crawler.state.digests import digest
from crawler.state.kept import page_path
from crawler.state.records import PageRecord
from crawler.state.snapshot import Snapshot
from crawler.sync.file_filter import lacks_a_download
from crawler.sync.lookups.recording import Replay
from crawler.sync.lookups.view import ExportView
from crawler.sync.outcomes import Outcomes
from crawler.sync.place import SiteMap
from crawler.sync.select import Member
from crawler.sync.targets import markdown_options

Reason = Literal[
    "new", "changed", "settings", "other pages", "files or comments", "names", "full", "unfinished", "damaged"
]


class Plan(Struct, frozen=True):
    pages: Sequence[Member]
    """All that may be built, in reading order."""
    reasons: Mapping[str, Reason]
    """Why each page that is due must be built."""
    remove: Set[str]

    @property
    def build(self) -> list[Member]:
        return [member for member in self.pages if member.node.id in self.reasons]

    @property
    def keep(self) -> list[Node]:
        """The pages inside the targets that are right as they are."""
        return [m.node for m in self.pages if m.role == "targeted" and m.node.id not in self.reasons]

    def adding(self, page_ids: Iterable[str], reason: Reason) -> "Plan":
        added = dict.fromkeys(page_ids, reason)
        return replace(self, reasons={**added, **self.reasons}) if added else self


def make_plan(site_map: SiteMap, previous: Snapshot, style: Style, settings: Settings) -> Plan:
    pages = [member for member in site_map.tree.pages() if member.role != "pinned"]
    outcomes = Outcomes(site_map, previous)
    reasons = stale_pages(pages, outcomes, ExportView(outcomes), style, settings) if previous.pages else {}
    from_extract = {space.id for space in previous.spaces if space.exported_at}
    for member in pages:
        # The site knows more than its export did, such as people's names.
        if member.space.id in from_extract and not member.space.exported_at:
            reasons.setdefault(member.id, "settings")
        if member.id not in reasons and (reason := _needs_repair(member, previous, settings)):
            reasons[member.id] = reason
    return Plan(pages, reasons, previous.pages.keys() - site_map.members.keys())


def stale_pages(
    pages: Iterable[Member], outcomes: Outcomes, view: ExportView, style: Style, settings: Settings
) -> dict[str, Reason]:
    """The pages that are not what the export, as it is now, would make them. Needs no request."""
    site_map, options = outcomes.site_map, options_digest(settings, outcomes.site_map.aliases)
    replays: dict[object, Replay] = {}

    def replay_for(member: Member) -> Replay:
        """Pages that stand alone get the same answers only if they have the same readers."""
        audience = (member.space.id, member.guards) if member.id in site_map.surroundings else None
        if audience not in replays:
            replays[audience] = Replay(view.shown_in(member))
        return replays[audience]

    def why(member: Member, record: PageRecord | None) -> Reason | None:
        if record is None:
            return "new"
        key = record.id
        if record.sync.inputs != inputs_digest(
            member, outcomes.node(key), outcomes.body_digest(key), site_map, style
        ):
            return "changed"
        if record.sync.options != (member.earlier_options or options):
            return "settings"
        if record.files != outcomes.files(key):
            return "files or comments"
        answers = replay_for(member).digest(record.sync.questions)
        return "other pages" if record.sync.answers != answers else None

    return {member.id: reason for member in pages if (reason := why(member, outcomes.record(member.id)))}


def options_digest(settings: Settings, aliases: Sequence[str]) -> str:
    """Of what shapes the pages inside this run's targets only."""
    crawl, files, markdown = settings.crawl, settings.attachments, markdown_options(settings)
    chosen = (crawl.body_format, crawl.comments, files.download, files.max_size_mb, files.exclude_types)
    macros = (markdown.macros, sorted(crawl.render_macros), markdown.jira_url)
    return digest((RENDERER_VERSION, chosen, macros, *sorted(aliases)))


def inputs_digest(member: Member, node: Node, body_digest: str, site_map: SiteMap, style: Style) -> str:
    """Of what a page shows of itself."""
    place = (member.space.id, member.space.key, node.parent_id, site_map.paths[node.id], member.is_seed)
    state = (node.title, node.version, node.status, body_digest, member.labels)
    times = (node.created_at, node.created_by, node.modified_at, node.modified_by)
    surroundings = site_map.surroundings.get(node.id)
    readers = (surroundings.digest, surroundings.restrictions_digest) if surroundings else ()
    return digest((style.name, place, state, times, member.restriction, member.guards, *readers))


def _needs_repair(member: Member, previous: Snapshot, settings: Settings) -> Reason | None:
    record = previous.pages.get(member.id)
    if record is None:
        return "new"
    if member.role != "targeted":
        return None
    if settings.crawl.mode == "full":
        return "full"
    if record.sync.pending or record.id in previous.failed_ids:
        return "unfinished"
    if record.local_path in previous.damaged_paths:
        return "damaged"
    if settings.crawl.keep_sources and (not record.source or page_path(record.id) in previous.damaged_paths):
        return "damaged" if record.source else "settings"
    return "unfinished" if lacks_a_download(record.id, previous, settings.attachments) else None


def outdated_notices(outcomes: Outcomes) -> list[Problem]:
    """One for each space."""
    pinned = [member for member in outcomes.site_map.tree.pages() if member.role == "pinned"]
    if not pinned:
        return []
    # They lend no text in this run, but did when the pages that include them were built.
    replay = Replay(ExportView(outcomes, pinned_lend_text=True))
    titles: dict[str, list[str]] = defaultdict(list)
    for member in pinned:
        record = outcomes.record(member.id)
        if record and record.sync.answers != replay.digest(record.sync.questions):
            titles[member.space.key].append(record.title)
    return [
        Problem(
            "folder",
            f'Links or lists are out of date in {len(some):,} of the pages of {key}, such as "{some[0]}". '
            f"This export lacks their text: run again with one that has all of {key}.",
        )
        for key, some in titles.items()
    ]
