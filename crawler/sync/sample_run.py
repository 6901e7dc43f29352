"""For `validate`: an export's first stages, up to where pages would be asked or fetched."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from crawler.errors import AuthError, RequestError
from crawler.model import Attachment, AttachmentRow, ListedSpace
from crawler.result import Check
from crawler.settings import Settings
from crawler.sources.protocol import SamplePart, SampleRun, Source
from crawler.state.records import FileRecord
from crawler.state.snapshot import Snapshot
from crawler.sync.discover.listing import discover
from crawler.sync.file_filter import skip_reason
from crawler.sync.observe import observe
from crawler.sync.report import Reporter
from crawler.sync.targets import Request

# How much of a whole site is tried.
_ENOUGH_PAGES = 1000
_ENOUGH_SPACES = 10


async def sample_run(
    source: Source, request: Request, settings: Settings, spaces: Sequence[ListedSpace] | None = None
) -> list[Check]:
    """As into an empty folder. Of a whole site's `spaces`, the first few are tried."""
    if request.seeds:
        return [
            Check("estimate", "untested", "the size of a link crawl is known only by following its links")
        ]
    requests = [request]
    if spaces is not None:
        source.expect_many_spaces()
        # Ordinary spaces say most about the site, since they hold most of it.
        ordered = sorted(spaces, key=lambda each: (each.status != "current", each.type == "personal"))
        requests = [replace(request, spaces=[each.space]) for each in ordered]

    def wants_file(file: Attachment | AttachmentRow) -> bool:
        media_type = file.media_type if isinstance(file, Attachment) else ""
        record = FileRecord(file.id, file.name, media_type, file.size, file.version or 0, file.file_id)
        return not skip_reason(record, settings.attachments)

    before, nothing, crawl = source.requests.copy(), Snapshot(), settings.crawl
    sample, checks = SampleRun(wants_file), []
    for number, each in enumerate(requests, 1):
        try:
            inventory = await discover(source, each, nothing, crawl, Reporter(None))
        except (AuthError, RequestError) as error:
            if spaces is None:
                outcome: Literal["refused", "failed"] = (
                    "refused" if isinstance(error, AuthError) else "failed"
                )
                return [Check("list every page", outcome, str(error))]
            checks.append(Check("a space will fail", "note", str(error)))
        else:
            wanted = (
                inventory.nodes[key] for key in inventory.wanted_by if key not in inventory.excluded_ids
            )
            pages = [node for node in wanted if node.has_body]
            facts = await observe(source, inventory, nothing, crawl, is_sample=True)
            sample.parts.append(SamplePart(pages, facts))
            await source.expect_pages(facts, pages, nothing, None)
        if sample.pages >= _ENOUGH_PAGES or number == _ENOUGH_SPACES:
            sample.spaces_not_tried = len(requests) - number
            break
    for part in sample.parts:
        part.hints = await source.contents(part.facts, part.pages, nothing, crawl)
    sample.requests = source.requests - before
    return [*checks, *await source.forecast(sample, settings)]
