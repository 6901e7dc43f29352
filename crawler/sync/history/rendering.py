"""An old version as Markdown, at its page's present path and with the export's present links."""

from msgspec import Struct

from crawler.markdown import Dialect, Options, may_list_pages, parse, render_page
from crawler.markdown.resolver import FileRef, Link
from crawler.model import Body
from crawler.state.records import PageRecord
from crawler.sync.build.caches import UserNames
from crawler.sync.build.drafting import ROW_CHARACTERS, convert
from crawler.sync.build.resolver import HostPage, Needs, PageResolver
from crawler.sync.lookups.recording import Dependencies
from crawler.sync.lookups.view import ExportView, PageFiles, page_info
from crawler.sync.place import SiteMap


class _PastResolver(PageResolver, frozen=True):
    def file(self, ref: FileRef) -> Link | None:
        """A file that an exported page no longer has is gone from the site too, so it gets no link there."""
        missing = len(self.needs.missing_files)
        link = super().file(ref)
        return link if len(self.needs.missing_files) == missing else None


class PastRenderer(Struct, frozen=True):
    site_map: SiteMap
    view: ExportView
    dialect: Dialect
    options: Options
    users: UserNames

    async def render(self, record: PageRecord, title: str, body: Body) -> bytes:
        site_map, member = self.site_map, self.site_map.members[record.id]
        info = page_info(member, record.node(), "")
        host = HostPage(info, record.local_path, member.guards, PageFiles(record.files))
        document = await convert(len(body.text), lambda: parse(body))
        size = (
            len(body.text) + may_list_pages(document, self.options) * len(site_map.members) * ROW_CHARACTERS
        )

        def draft() -> tuple[str, set[str]]:
            needs = Needs(Dependencies(self.view))
            resolver = _PastResolver(site_map.site, host, info, {}, self.users.names, needs, site_map.aliases)
            return render_page(document, title, resolver, self.dialect, self.options).text, needs.wanted_users

        text, mentioned = await convert(size, draft)
        await self.users.learn(mentioned)
        if any(user_id in self.users.names for user_id in mentioned):
            text, _ = await convert(size, draft)
        return text.encode()
