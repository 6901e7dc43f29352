"""The guard against deleting pages that the site has only hidden from the account. Pure."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct, field

from crawler.result import Problem
from crawler.settings.sections import CrawlSettings
from crawler.state.records import PageRecord
from crawler.state.snapshot import Snapshot
from crawler.sync.discover.inventory import Inventory

_ALWAYS_ALLOWED = 10


class Verdict(Struct):
    held_back: set[str] = field(default_factory=set)
    """The pages that stay although they would go."""
    refusals: list[str] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def is_suspicious(vanished: int, held: int) -> bool:
    """Whether so many of a space's pages, if they are not in its trash, suggest a loss of access."""
    return vanished > max(_ALWAYS_ALLOWED, held / 10)


def guard_deletion(
    going: Collection[PageRecord],
    inventory: Inventory,
    previous: Snapshot,
    crawl: CrawlSettings,
    *,
    hides_restricted: bool,
) -> Verdict:
    """Judge the removals that no restriction demands. A folder that `hides_restricted` lets more go."""
    verdict, nodes = Verdict(), inventory.nodes
    if crawl.allow_mass_delete or not (going or inventory.skipped_ids):
        return verdict

    def is_explained(page: PageRecord) -> bool:
        if node := nodes.get(page.id):
            return page.space_id not in ("", node.space_id)
        # A copy hides nothing: what it lacks is kept, so what it drops is known to be gone.
        space = inventory.spaces.get(page.space_id)
        return bool(space and space.exported_at and page.space_id in inventory.listings)

    def refuse(cause: str, pages: Collection[PageRecord]) -> None:
        verdict.held_back.update(page.id for page in pages if page.id not in inventory.skipped_ids)
        verdict.refusals.append(
            f"{cause}, which would remove {len(pages):,} of the export's pages. Those are kept. "
            "Check the account's access; if the removal is right, "
            "run again with --allow-mass-delete (CRAWLER_ALLOW_MASS_DELETE=true)."
        )

    held = _by_space(previous.pages[key] for key in inventory.previously_inside if key in previous.pages)
    # Pages that only a look-up found count too: a listing that lacks so many will lack new ones as well.
    lost = [page for page in going if not is_explained(page)]
    lost += (previous.pages[key] for key in inventory.skipped_ids - {page.id for page in lost})
    for space_id, pages in _by_space(lost).items():
        key, total = pages[0].space_key, len(held[space_id])
        vanished = [page for page in pages if page.id not in nodes and page.id not in inventory.trashed_ids]
        if _came_back_empty(inventory, space_id, pages):
            refuse(f"The listing of {key} came back empty", pages)
        elif len(pages) > max(_ALWAYS_ALLOWED, total / 2):
            refuse(f"Only {total - len(pages):,} of {total:,} exported pages of {key} are in scope", pages)
        elif is_suspicious(len(vanished), total):
            cause = f"Pages of {key} have vanished without being in its trash"
            if hides_restricted:
                message = f"{cause}. They may have been locked, so all {len(vanished):,} are removed."
                verdict.warnings.append(Problem("folder", message))
            else:
                refuse(cause, vanished)
    total = sum(map(len, held.values()))
    if not verdict.refusals and len(lost) > max(_ALWAYS_ALLOWED, total / 2):
        refuse(f"Only {total - len(lost):,} of {total:,} exported pages are in scope", lost)
    message = "Kept as it is, by the deletion guard."
    verdict.warnings += (
        Problem("folder", message, key, previous.pages[key].title) for key in sorted(verdict.held_back)
    )
    return verdict


def _came_back_empty(inventory: Inventory, space_id: str, lost: Collection[PageRecord]) -> bool:
    """Pages and blog posts are separate lists, so a post says nothing for the list of pages."""
    if (listing := inventory.listings.get(space_id)) is None:
        return False
    loses_pages = any(page.type == "page" for page in lost)
    listed = (node for key, node in listing.items() if key not in inventory.skipped_ids)
    return not any(node.kind == "page" or not loses_pages for node in listed)


def _by_space(pages: Iterable[PageRecord]) -> dict[str, list[PageRecord]]:
    groups = defaultdict(list)
    for page in pages:
        groups[page.space_id].append(page)
    return groups
