"""Which held pages a run was asked for and could not look at, since their whole target failed. Pure."""

from collections.abc import Collection, Iterable

from crawler.model import Space
from crawler.result import Problem
from crawler.settings.sections import CrawlSettings
from crawler.sync.site.choice import is_excluded
from crawler.sync.targets import Request, address_of


def unread_spaces(
    unseen: Iterable[Space], failures: Collection[Problem], request: Request, site: str, crawl: CrawlSettings
) -> list[Space]:
    """`unseen` are the held spaces of which the run has not seen a page."""
    if not any(failure.kind == "space" for failure in failures):
        return []
    if not (request.targets or request.seeds):
        return [space for space in unseen if not is_excluded(space, crawl)]
    addresses = [address_of(target, site, request.aliases) for target in request.targets]
    keys = [address.space_key or "" for address in addresses if not (address.id or address.title)]
    return [space for space in unseen if any(map(space.has_key, keys))]
