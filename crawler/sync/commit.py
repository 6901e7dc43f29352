"""The last stage: handing the sink what the export now holds."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from crawler.items import Failed, Readers
from crawler.result import Change
from crawler.settings.sections import CrawlSettings
from crawler.sinks.protocol import CommitInput, Listing, Sink
from crawler.sources.protocol import Facts, Source
from crawler.state.records import ContainerRecord, PageRecord, page_target, space_target
from crawler.state.snapshot import Snapshot
from crawler.sync.build.kept import with_kept_spaces
from crawler.sync.build.records import with_placement
from crawler.sync.lookups.view import branches
from crawler.sync.outcomes import Outcomes
from crawler.sync.report import Reporter
from crawler.sync.select import Member
from crawler.tasks import compute_over


async def commit(
    source: Source, sink: Sink, outcomes: Outcomes, facts: Facts, crawl: CrawlSettings, reporter: Reporter
) -> tuple[Snapshot, tuple[Change, ...]]:
    def conclude() -> tuple[CommitInput, bool]:
        done = commit_input(outcomes, had_failures=had_failures)
        return done, _loses_files(sink.previous, done.snapshot)

    had_failures = bool(reporter.failures)
    done, loses_files = await compute_over(outcomes.size, conclude)
    done = replace(
        done, snapshot=await with_kept_spaces(source, facts, crawl, reporter, outcomes, done.snapshot)
    )
    # A token that has lapsed can look like failures, or like pages and files that are gone.
    if reporter.failures or reporter.warnings or loses_files:
        await source.confirm_identity()
    if sink.style.standalone:
        await sink.fail_pages(list(_failed_pages(outcomes, reporter)))
    return done.snapshot, await sink.commit(done)


async def remove_early(source: Source, sink: Sink, page_ids: Collection[str]) -> None:
    """A consumer should not go on serving a deleted page for as long as the others take."""
    if page_ids and sink.style.standalone:
        await source.confirm_identity()
        await sink.remove_pages(page_ids)


def _failed_pages(outcomes: Outcomes, reporter: Reporter) -> Iterator[Failed]:
    for problem in reporter.failures.values():
        if problem.page_id:
            known = outcomes.site_map.surroundings.get(problem.page_id)
            readers = known.readers if known and problem.page_id not in outcomes.gone else Readers(None)
            yield Failed(problem.page_id, problem.title or "", problem.message, readers)
    for key in sorted(outcomes.site_map.selection.vanished):
        message = "It has vanished with many others, and may have been locked."
        yield Failed(key, outcomes.node(key).title, message, Readers(None))
    unread = {*outcomes.site_map.targets.unread, *map(page_target, reporter.failures)}
    for member in outcomes.site_map.members.values() if unread else ():
        is_space_lost = space_target(member.space.id) in unread
        if (
            member.role != "targeted"
            and member.node.has_body
            and (is_space_lost or unread & {*member.targets})
        ):
            what = f"Its space, {member.space.key}," if is_space_lost else "Its target"
            yield Failed(member.id, member.node.title, f"{what} could not be read.", Readers(None))


def commit_input(outcomes: Outcomes, *, had_failures: bool) -> CommitInput:
    site_map, snapshot = outcomes.site_map, _snapshot(outcomes)
    targeted = (key for key in snapshot.pages if site_map.members[key].role == "targeted")
    return CommitInput(
        snapshot,
        list(listings(outcomes)),
        had_failures,
        decided_ids={*targeted, *site_map.selection.left_out} - outcomes.failed,
        whole_spaces=()
        if site_map.selection.failures or site_map.selection.refusals
        else site_map.targets.spaces,
    )


def _snapshot(outcomes: Outcomes) -> Snapshot:
    site_map, previous = outcomes.site_map, outcomes.previous
    members, targets, left_out = site_map.members, site_map.targets, site_map.selection.all_left_out
    pages = {
        key: _final_record(record, outcomes)
        for key in members
        if (record := outcomes.record(key)) and outcomes.link_path(key)
    }
    seeds = dict.fromkeys((*previous.seed_ids, *(node.id for node in (*targets.seeds, *targets.roots))))
    still_failed = (key for key in previous.failed_ids if key in members and members[key].role != "targeted")
    return Snapshot(
        spaces=tuple(space for space in site_map.tree.spaces if space.id),
        pages=pages,
        containers={
            key: _container(members[key], site_map.tree.parents.get(key))
            for key in sorted(key for key, member in members.items() if not member.node.has_body)
            if outcomes.shows(key)
        },
        withheld=site_map.selection.withheld,
        left_out={s.id: left_out[s.id] for s in site_map.tree.spaces if s.id in left_out},
        failed_ids={*outcomes.failed, *still_failed},
        seed_ids=tuple(key for key in seeds if key in pages and members[key].is_seed),
    )


def _final_record(record: PageRecord, outcomes: Outcomes) -> PageRecord:
    record, files = with_placement(record, outcomes.site_map), outcomes.files(record.id)
    if record.files == files:
        return record
    # Its files were brought up to date, but its text then failed: the next run builds it again.
    return replace(record, files=files, sync=replace(record.sync, inputs=""))


def _container(member: Member, parent: str | None) -> ContainerRecord:
    node = member.node
    return ContainerRecord(
        id=node.id,
        type=node.kind,
        title=node.title,
        space_id=node.space_id,
        targets=member.targets,
        parent_id=node.parent_id,
        listed_under=parent if parent != node.parent_id else None,
        position=node.position,
        restriction=member.restriction,
    )


def listings(outcomes: Outcomes) -> Iterator[Listing]:
    tree = outcomes.site_map.tree
    for space in tree.spaces:
        roots, posts = tree.roots.get(space.id, ()), tree.posts.get(space.id, ())
        starts_at_home = any(root.id == space.homepage_id for root in roots)
        yield Listing(space, branches(outcomes, roots), branches(outcomes, posts), starts_at_home)


def _loses_files(before: Snapshot, after: Snapshot) -> bool:
    def paths(record: PageRecord | None) -> set[str]:
        return {record.local_path, *(file.path for file in record.files if file.path)} if record else set()

    changed = (record for key, record in before.pages.items() if after.pages.get(key) is not record)
    return any(paths(record) - paths(after.pages.get(record.id)) for record in changed)
