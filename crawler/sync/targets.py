"""From what the user typed to the spaces and pages that it names."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from crawler.addresses import Address, is_loopback, leads_to_site, origin, parse_address
from crawler.errors import AuthError, CrawlerError, PageNotFoundError, RequestError, SettingsError
from crawler.markdown import Options, site_options
from crawler.model import Node, Space
from crawler.names import fold
from crawler.result import Problem
from crawler.settings import Settings
from crawler.sinks.protocol import Store
from crawler.state.records import page_target, space_target
from crawler.state.snapshot import Record, Snapshot
from crawler.sync.discover.explorer import Explorer
from crawler.sync.discover.inventory import Targets
from crawler.sync.file_filter import size_limit
from crawler.sync.report import Reporter

_NOT_LISTED = "The site no longer lists it: it was deleted, or closed to this account."


class Request(Struct, frozen=True):
    url: str
    targets: Sequence[str] = ()
    seeds: Sequence[str] = ()
    spaces: Sequence[Space] = ()
    """Targets that have been looked up already."""
    roots: Sequence[Node] = ()
    aliases: Sequence[str] = ()
    """Other base URLs, under which a target may name the site's pages. They are never asked."""
    whole_site: bool = False
    """Whether a new export gets a part for each space: `--all`, or a site export with no choice of spaces."""
    takes_moved_pages: Callable[[Space], bool] | None = None
    """Whether a page that moved to this space stays until it is written there. None: if a target has it."""
    stricter_targets: frozenset[str] = frozenset()
    """As in `Inventory`."""
    only: frozenset[str] | None = None
    """The ids of the pages to bring up to date, while the rest is taken from the last snapshot."""

    @property
    def in_the_clear(self) -> bool:
        return (origin(self.url) or "").startswith("http:") and not is_loopback(self.url)


def read_targets(given: str | Sequence[str]) -> list[str]:
    listed = [given] if isinstance(given, str) else given
    if not isinstance(listed, Sequence) or not all(isinstance(target, str) for target in listed):
        raise SettingsError("A target is a string: a space key, or the URL of a space or a page.")
    return list(dict.fromkeys(filter(None, (target.strip() for target in listed))))


def read_page_ids(only: object) -> frozenset[str] | None:
    """What a caller passed as `only`: any number of ids, or one."""
    if only is None:
        return None
    ids = set()
    for given in only if isinstance(only, Iterable) and not isinstance(only, str | bytes) else [only]:
        text = str(given).strip().lstrip("0") if isinstance(given, str | int) else ""
        if not (text.isascii() and text.isdecimal() and len(text) < 20 and int(text) < 2**63):
            raise SettingsError(f"`only` takes page ids, such as [98305]; {shown(repr(given)):.80} is none.")
        ids.add(text)
    return frozenset(ids)


def read_request(given: str | Sequence[str] | None, settings: Settings) -> Request:
    markdown_options(settings)  # so that a fault in them is found before any request
    seeds = settings.crawl.seeds if given is None else []
    targets = read_targets(settings.confluence.space if given is None else given)
    if given is None and settings.crawl.all_spaces:
        return Request(
            site_url([*filter(is_url, targets), *seeds], settings),
            aliases=settings.confluence.aliases,
            whole_site=True,
        )
    if not targets and not seeds:
        raise SettingsError(
            "Nothing to export: set CONFLUENCE_SPACE to a space key, give a space or page URL, or add --all."
        )
    url = site_url([*filter(is_url, targets), *seeds], settings)
    return Request(
        url, targets, seeds, aliases=settings.confluence.aliases, whole_site=settings.crawl.all_spaces
    )


def read_page_request(given: object, settings: Settings) -> Request:
    markdown_options(settings)
    target = str(given).strip() if isinstance(given, str | int) else ""
    if not (is_url(target) or (target.isascii() and target.isdecimal())):
        raise SettingsError("Name the page by its URL, or by its id, which is a number.")
    url = site_url([target] if is_url(target) else [], settings)
    return Request(url, [target], aliases=settings.confluence.aliases)


def markdown_options(settings: Settings) -> Options:
    return site_options(settings.markdown.macros, settings.confluence.jira_url)


def page_options(settings: Settings) -> Options:
    """For the present version of a page, whose macros the site can render."""
    macros, limit = frozenset(settings.crawl.render_macros), size_limit(settings.attachments)
    return replace(markdown_options(settings), render_macros=macros, size_limit=limit)


def site_url(urls: Sequence[str], settings: Settings) -> str:
    """An address on the one site that the settings and these targets name."""
    url = settings.confluence.url or next(iter(urls), None)
    if url is None:
        raise SettingsError(
            "CONFLUENCE_URL is not set: write your site, such as https://example.atlassian.net."
        )
    for target in urls:
        if origin(target) is None:
            raise SettingsError(f"{shown(target)!r} is not a URL that starts with https:// or http://.")
        if origin(target) != origin(url) and not leads_to_site(target, url, settings.confluence.aliases):
            raise SettingsError(
                f"The target at {origin(target)} is not on {origin(url)}. One run exports one site: "
                "correct the target or CONFLUENCE_URL, or name its old address in CONFLUENCE_ALIASES."
            )
    return url


def is_url(target: str) -> bool:
    return "/" in target


def shown(url: str) -> str:
    """Without a password that was typed into it."""
    scheme, separator, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}{separator}{host.rpartition('@')[2]}{slash}{path}"


async def resolve_targets(
    request: Request,
    explorer: Explorer,
    previous: Snapshot,
    reporter: Reporter,
    *,
    with_listings: bool = True,
) -> Targets:
    """A target that the export already holds, and that cannot be read now, fails alone."""
    spaces, roots = list(request.spaces), list(request.roots)
    seeds: list[Node] = []
    seed_ids: list[str] = []
    unread: dict[str, CrawlerError] = {}

    async def add_target(address: Address, target: str) -> None:
        found = await _space_or_node(address, target, explorer, previous)
        if isinstance(found, Space):
            await list_space(found.id)
            spaces.append(found)
        else:
            await list_space(found.space_id)
            roots.append(found)

    async def add_seed(address: Address, target: str) -> None:
        seeds.append(await _node(address, target, explorer))
        seed_ids.append(seeds[-1].id)

    async def list_space(space_id: str) -> None:
        if with_listings:
            await explorer.listing(space_id)

    async def attempt(add: Callable[[Address, str], Awaitable[None]], address: Address, target: str) -> None:
        try:
            await add(address, target)
        except (SettingsError, AuthError, RequestError) as error:
            if (held := find_in(previous, address)) is None:
                raise
            await explorer.confirm_identity()
            unread[(space_target if isinstance(held, Space) else page_target)(held.id)] = error
            reporter.report(failures=[unreadable(held, shown(target), error)])
            if add is add_seed:
                seed_ids.append(held.id)

    explorer.spaces.update((space.id, space) for space in spaces)
    for space_id in (*(space.id for space in spaces), *(root.space_id for root in roots)):
        await list_space(space_id)
    for target in request.targets:
        await attempt(add_target, address_of(target, explorer.site, request.aliases), target)
    addresses = {seed: _parsed(seed, explorer.site, request.aliases) for seed in request.seeds}
    await explorer.look_up({address.id for address in addresses.values() if address.id}, needed=True)
    for seed, address in addresses.items():
        await attempt(add_seed, address, seed)
    for old in superseded(previous.spaces, spaces).values():
        explorer.spaces[old.id], unread[space_target(old.id)] = old, SettingsError(_NOT_LISTED)
        reporter.report(failures=[unreadable(old, old.key)])
    return Targets(spaces, roots, seeds, seed_ids, unread)


def superseded(held: Collection[Space], found: Collection[Space]) -> dict[str, Space]:
    """By id: the held spaces whose key another space has taken, each under a key of its own."""
    ids, keys = {space.id for space in found}, {space.key.casefold() for space in found}
    lost = (old for old in held if old.id not in ids and old.former_key.casefold() in keys)
    return {old.id: old.superseded() for old in lost}


def require_something_read(errors: Sequence[CrawlerError], store: Store) -> None:
    """For a run that could read none of its targets: a refusal or an outage is then the run's own.

    A stream goes on after a refusal, to say that the pages which it holds are no longer to be shown.
    """
    if not errors or any(isinstance(error, SettingsError) for error in errors):
        return
    if not (store.spaces and store.style(None).standalone and isinstance(errors[0], AuthError)):
        raise errors[0]


async def resolve_exclusions(given: Sequence[str], aliases: Sequence[str], explorer: Explorer) -> set[str]:
    """The ids of the subtrees to leave out."""
    ids = set()
    for text in given:
        address = Address(id=text) if text.isdecimal() else parse_address(text, explorer.site, aliases)
        if address is None or not (address.id or address.title):
            raise SettingsError(
                f"CRAWLER_EXCLUDE_PAGES: {shown(text)!r} is neither a page id "
                f"nor the URL of a page on {explorer.site or 'the site, which CONFLUENCE_URL must name'}."
            )
        try:
            ids.add(address.id or (await _node(address, text, explorer)).id)
        except SettingsError:
            # Going on would export the page, if it has only been renamed or moved.
            raise SettingsError(
                f"CRAWLER_EXCLUDE_PAGES: There is no page at {shown(text)}, or this account may not see it. "
                "Take it out, or give the page's id, which a rename or a move does not change."
            ) from None
    return ids


def address_of(target: str, site: str, aliases: Sequence[str]) -> Address:
    return _parsed(target, site, aliases) if is_url(target) else Address(space_key=target)


def find_in(snapshot: Snapshot, address: Address) -> Space | Record | None:
    """What an address names among the things that an export holds."""
    if address.id:
        return snapshot.record(address.id)
    space = next((space for space in snapshot.spaces if space.has_key(address.space_key or "")), None)
    if not address.title:
        return space or snapshot.record(address.space_key or "")
    if space is None:
        return None
    title = fold(address.title)
    return next(
        (page for page in snapshot.pages.values() if page.space_id == space.id and fold(page.title) == title),
        None,
    )


def unreadable(held: Space | Record, target: str, cause: CrawlerError | None = None) -> Problem:
    advice = f"If it is gone for good, run `forget {target}`, and leave it out from then on."
    if isinstance(held, Space):
        return Problem(
            "space",
            f"The space {held.key} was not read, and keeps its files. {cause or _NOT_LISTED} {advice}",
        )
    return Problem("page", f"This target was not read. {cause} {advice}", held.id, held.title)


def _parsed(url: str, site: str, aliases: Sequence[str]) -> Address:
    address = parse_address(url, site, aliases)
    if address is None:
        raise SettingsError(
            f"{shown(url)} names no space or page of {site}. "
            "Copy the URL from a page of the space, or give the space's key."
        )
    return address


async def _space_or_node(
    address: Address, target: str, explorer: Explorer, previous: Snapshot
) -> Space | Node:
    """A number is a page's id, unless a space has it as its key, or had when it was exported."""
    if address.id or address.title:
        return await _node(address, target, explorer)
    try:
        return await explorer.space(address.space_key or "")
    except SettingsError as error:
        if not (target.isascii() and target.isdecimal()) or isinstance(find_in(previous, address), Space):
            raise
        if page := await explorer.find(Address(id=target)):
            return page
        raise SettingsError(f"No page that this account may see has the id {target}, and {error}") from None


async def _node(address: Address, url: str, explorer: Explorer) -> Node:
    node = await explorer.find(address)
    if node is None:
        raise PageNotFoundError(
            f"There is no page at {shown(url)}, or this account may not see it. Check the URL in a browser."
        )
    return node
