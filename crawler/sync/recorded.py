"""The site map of an export as its records have it, with no source. Pure."""

from collections.abc import Callable

from msgspec.structs import replace

from crawler.settings.sections import CrawlSettings
from crawler.sinks.protocol import Layout
from crawler.sources.protocol import Facts
from crawler.state.snapshot import Snapshot
from crawler.sync.discover.inventory import Inventory
from crawler.sync.place import SiteMap, place
from crawler.sync.select.members import Selection
from crawler.sync.select.stage import select


def recorded_map(
    site: str,
    previous: Snapshot,
    layout: Layout,
    crawl: CrawlSettings,
    *,
    pinned: bool,
    narrow: Callable[[Selection], Selection] = lambda selection: selection,
) -> SiteMap:
    """With `pinned` every page is where it lies now; without, where the layout would put it."""
    inventory = Inventory(site)
    # With no source, no page could be proven unrestricted.
    selection = select(inventory, Facts(), previous, crawl.model_copy(update={"exclude_restricted": False}))
    members = selection.members
    if pinned:
        members = {key: replace(member, role="pinned") for key, member in members.items()}
    selection = replace(selection, members=members, hides_withheld=crawl.exclude_restricted)
    return place(narrow(selection), inventory, previous, layout)
