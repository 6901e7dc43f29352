"""The pipeline for one page: its own discovery, and then the stages of every run."""

from msgspec.structs import replace

from crawler.addresses import Address, parse_address
from crawler.errors import RequestError, SettingsError
from crawler.settings import Settings
from crawler.sinks.protocol import Sink
from crawler.sources.protocol import Hints, PageFinder, Source
from crawler.sync.build.caches import UserNames
from crawler.sync.build.workers import build
from crawler.sync.discover.single_page import SinglePage
from crawler.sync.observe import ContentReader
from crawler.sync.pipeline import Pipeline
from crawler.sync.plan import Plan
from crawler.sync.report import Reporter
from crawler.sync.targets import Request, is_url, markdown_options, shown, site_url


def read_page_request(given: object, settings: Settings) -> Request:
    markdown_options(settings)  # so that a fault in them is found before any request
    target = str(given).strip() if isinstance(given, str | int) else ""
    if not (is_url(target) or (target.isascii() and target.isdecimal())):
        raise SettingsError("Name the page by its URL, or by its id, which is a number.")
    return Request(site_url([target] if is_url(target) else [], settings), [target])


async def build_single_page(
    source: Source, finder: PageFinder, target: str, sink: Sink, settings: Settings, reporter: Reporter
) -> None:
    """The sink has been given the page when this returns."""
    aliases = settings.confluence.aliases
    address = parse_address(target, source.site, aliases) if is_url(target) else Address(id=target)
    if address is None:
        raise SettingsError(f"{shown(target)} names no page of {source.site}. Copy the URL from the page.")
    single = SinglePage(source, finder, settings, markdown_options(settings), reporter)
    details = await single.find(address, shown(target))
    inventory, facts = await single.surroundings(details)
    site_map = await Pipeline(source, settings, reporter).arrange(inventory, facts, sink.previous, sink.style)
    page_id = details.node.id
    if setting := site_map.selection.left_out.get(page_id):
        raise SettingsError(f"{setting} leaves out the page {page_id}. Change that setting to get it.")
    if member := site_map.members.get(page_id):
        # The pages that it includes are not built, but their files are listed if it shows one.
        plan = Plan([member], dict.fromkeys(site_map.members, "new"), frozenset())
        contents = ContentReader(source, Hints(), sink.previous, settings.crawl, reporter)
        users, site_map = UserNames(source, reporter), replace(site_map, is_single_page=True)
        await build(source, sink, site_map, plan, contents, users, settings, reporter, single.bodies)
    if failure := reporter.failures.get(page_id):
        raise RequestError(f"Could not read the page {page_id}: {failure.message}")
