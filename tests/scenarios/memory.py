"""A source that reads a `Wiki` directly, for tests of what becomes of pages after they have been read.

It sends no request, and nothing in it fails or lags. A test gets it with the mark `in_memory`. It is also
the truth with which a synced folder or stream is compared, since it shares no code with the HTTP client.
"""

from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from unittest.mock import patch

from crawler import model
from crawler.errors import RequestError, SettingsError
from crawler.sources.confluence.connection import Connection
from crawler.sources.protocol import Source, give_up
from tests.simulator import Group, bodies
from tests.simulator.links import timestamp
from tests.simulator.permissions import EVERY_ACCOUNT, named_by_restriction
from tests.simulator.records import User


class MemorySite:
    """Stands where a `Simulator` would. It counts "bodies", "download" and "versions"."""

    def __init__(self, wiki, url="http://wiki.localhost/wiki", *, cloud=True):
        self.wiki, self.url, self.cloud = wiki, url, cloud
        self.clear_log()

    @contextmanager
    def connected(self):
        """Meanwhile, a run that would sign in to a site gets this one's source."""

        @asynccontextmanager
        async def source(*_, **__):
            yield MemorySource(self)

        with patch.object(Connection, "source", source):
            yield self

    def env(self):
        space = {"CONFLUENCE_SPACE": self.wiki.spaces[0].key} if self.wiki.spaces else {}
        return {"CONFLUENCE_URL": self.url, "CONFLUENCE_TOKEN": "unused"} | space

    def page_url(self, page):
        return f"{self.url}/spaces/{page.space.alias}/pages/{page.id}"

    def clear_log(self):
        self.counts = Counter()

    def count(self, *kinds):
        assert kinds and {*kinds} <= {"bodies", "download", "versions", "version"}, "this needs the simulator"
        return sum(self.counts[kind] for kind in kinds)


def truth_of(site):
    """Meanwhile, runs read the content of a site of either kind directly."""
    return MemorySite(site.wiki, site.url, cloud=site.cloud).connected()


class MemorySource(Source):
    batch_size = 100

    def __init__(self, site):
        self.wiki, self.site, self.cloud = site.wiki.readable(), site.url, site.cloud
        self.requests, self._find = site.counts, site.wiki.content.get

    @property
    def server_time(self):
        return timestamp(int(self.wiki.now())).replace(".000", "")

    async def spaces(self):
        spaces = sorted(self.wiki.spaces, key=lambda space: space.key)
        return [model.ListedSpace(self._space(space), space.type, space.status) for space in spaces]

    async def space(self, key):
        if space := self.wiki.space(key):
            return self._space(space)
        raise SettingsError(f"There is no space {key}.")

    async def space_by_id(self, space_id):
        return self._space(self.wiki.space_by_id(space_id))

    async def space_readers(self, space):
        readers = self.wiki.space_by_id(space.id).readers
        return self._audience([EVERY_ACCOUNT] if readers is None else readers)

    async def has_default_group(self, groups):
        return self._audience([EVERY_ACCOUNT]).groups <= set(groups)

    async def listing(self, space, *, blogposts, archived):
        pages = self.wiki.all("page") + (self.wiki.all("blogpost") if blogposts else [])
        statuses = ("current", "archived") if archived else ("current",)
        return [self._node(page) for page in pages if page.space.id == space.id and page.status in statuses]

    async def unlisted(self, space, *, blogposts, archived):
        wanted = {("blogpost", "current"): blogposts, ("page", "archived"): archived}
        nodes = await self.listing(space, blogposts=True, archived=True)
        return [node for node in nodes if wanted.get((node.kind, node.status))]

    async def nodes(self, ids, on_error=give_up):
        return [self._node(page) for page in map(self._page, ids) if page]

    async def container(self, node_id, kind):
        return (found := self.wiki.content.get(node_id)) and self._node(found)

    async def containers_below(self, root):
        return {node.id: node.type for node in self.wiki.descendants(root) if node.type != "page"}

    async def bodies(self, nodes):
        self.requests["bodies"] += 1
        return {
            node.id: model.Fetched(self._node(page), self._body(page))
            if (page := self._page(node.id))
            else RequestError("the page is gone", status=404)
            for node in nodes
        }

    async def labels(self, node):
        return tuple(sorted(self.wiki.content[node.id].labels))

    async def restriction(self, node):
        return self._audience(named_by_restriction(self.wiki, self.wiki.content[node.id]))

    async def attachments(self, node):
        return [
            model.Attachment(
                id=self._id(file),
                page_id=node.id,
                name=file.title,
                media_type=file.media_type,
                size=file.size,
                version=file.version,
                file_id=file.file_id if self.cloud else "",
                link=file.id,
            )
            for file in self.wiki.attachments(node)
        ]

    async def comments(self, node):
        return [
            model.Comment(
                id=comment.id,
                parent_id=comment.parent_id,
                version=comment.version,
                author_id=self._id(comment.edits[0].author),
                created_at=_time(comment.edits[0]),
                body=self._body(comment),
                inline=comment.inline,
                quote=comment.quote or "",
                resolved=comment.resolution == "resolved",
            )
            for comment in self.wiki.comments(node)
        ]

    async def user_names(self, ids):
        return {key: user.name for user in self.wiki.users.values() if (key := self._id(user)) in ids}

    async def authors(self, ids):
        return {key: model.Author(name) for key, name in (await self.user_names(ids)).items()}

    async def download(self, attachment, receive):
        async def chunks():
            yield self.wiki.content[attachment.link].data

        self.requests["download"] += 1
        return await receive(chunks())

    async def versions(self, node, since=None):
        self.requests["versions"] += 1
        page, past = self.wiki.content[node.id], self.wiki.past
        for number, edit in enumerate(page.edits, 1):
            old, message = past.page_at(page, number), past.peek(page, number).message
            yield model.Version(
                number, _time(edit), self._id(edit.author), message, old.title, self._body(old)
            )

    def _page(self, page_id):
        page = self.wiki.content.get(page_id)
        return page if page and page.type in ("page", "blogpost") and page.status != "trashed" else None

    def _body(self, record):
        page_id = getattr(record, "page_id", record.id)
        view = bodies.View(self.site, record.space, page_id, self.cloud, self._find)
        if self.cloud:
            return model.Body(bodies.render(record.body, "atlas_doc_format", view), "adf")
        return model.Body(bodies.render(record.body, "storage", view), "storage")

    def _node(self, record):
        parent, first, last = self.wiki.content.get(record.parent_id), record.edits[0], record.edits[-1]
        return model.Node(
            id=record.id,
            kind=record.type,
            title=record.title,
            space_id=record.space.id,
            parent_id=record.parent_id,
            parent_kind=parent and parent.type,
            position=None if record.type == "blogpost" else record.position,
            status=record.status,
            version=record.version,
            live=record.live,
            created_at=_time(first),
            created_by=self._id(first.author),
            modified_at=_time(last),
            modified_by=self._id(last.author),
            version_message=self.wiki.past.peek(record, record.version).message,
        )

    def _space(self, space):
        alias = space.alias if self.cloud and space.alias != space.key else ""
        return model.Space(space.id, space.key, space.name, alias, space.home_id)

    def _id(self, holder):
        """Each flavour has its own names for users, groups and files."""
        if isinstance(holder, User):
            return holder.account_id if self.cloud else holder.key
        if isinstance(holder, Group):
            return holder.id if self.cloud else holder.name
        return holder.id if self.cloud else str(holder.number)

    def _audience(self, holders):
        return model.Audience(
            users=frozenset(self._id(each) for each in holders if isinstance(each, User)),
            groups=frozenset(self._id(each) for each in holders if isinstance(each, Group)),
            classes=frozenset(each for each in holders if isinstance(each, str)),
        )


def _time(edit):
    return timestamp(int(edit.time)).replace(".000", "")
