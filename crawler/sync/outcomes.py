"""What has become of each page so far. It is the one thing that changes while pages are built."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice

from msgspec.structs import replace

from crawler.model import Fetched, Node
from crawler.sinks.protocol import Stored
from crawler.state.digests import body_digest
from crawler.state.records import FileRecord, PageRecord
from crawler.state.snapshot import Snapshot
from crawler.sync.place import SiteMap
from crawler.sync.select import Member, holds_text_of
from crawler.tasks import FEW


class Outcomes:
    """Laid over the site map and the previous run: a page that it knows nothing of is as they have it."""

    def __init__(self, site_map: SiteMap, previous: Snapshot) -> None:
        self.site_map = site_map
        self.previous = previous
        self.written: set[str] = set()
        self.failed: set[str] = set()
        self.gone: set[str] = set()
        """Those of them that were no longer in their space when their body was asked for."""
        self.downloads = 0
        self.downloaded_bytes = 0
        self._members = site_map.members
        self._banned = site_map.selection.banned_ids
        """A member is among these if it was found restricted while pages were built."""
        self._records: dict[str, PageRecord] = {}
        self._newer_nodes: dict[str, Node] = {}
        self._body_digests: dict[str, str] = {}
        self._files: dict[str, tuple[FileRecord, ...]] = {}
        self._files_unread: dict[str, bool] = {}
        self._host: Member | None = None

    @property
    def size(self) -> int:
        """For `compute_over`: the pages and files that a pass over the part may touch, if they are few."""
        others, seen = self.site_map.other_spaces, self.site_map.selection.access.nodes
        files = sum(len(self.files(key)) for key in islice(self._members, FEW))
        return (
            max(*map(len, (self._members, seen, self.previous.pages)), others.size if others else 0) + files
        )

    def shown_in(self, host: Member) -> "Outcomes":
        """The same tables, less every page that one of the host's readers may not see."""
        narrowed = copy(self)
        narrowed._host = host
        return narrowed

    def shows(self, node_id: str) -> bool:
        member, host = self._members.get(node_id), self._host
        if node_id in self._banned:
            return False
        if member is None or host is None:
            return member is not None
        # Only this run's members have had their restrictions read.
        is_comparable = member.role == "targeted" and member.space.id == host.space.id
        return is_comparable and all(guard in host.guards for guard in member.guards)

    def walk(self, tops: Sequence[Member], levels: int | None) -> Iterator[tuple[Member, int]]:
        return self.site_map.tree.walk(tops, levels, self.shows if self._host or self._banned else None)

    def record(self, page_id: str) -> PageRecord | None:
        return self._records.get(page_id) or self.previous.pages.get(page_id)

    def node(self, node_id: str) -> Node:
        return self._newer_nodes.get(node_id) or self._members[node_id].node

    def body_digest(self, page_id: str) -> str:
        if page_id in self._body_digests:
            return self._body_digests[page_id]
        record = self.previous.pages.get(page_id) if self._members[page_id].node.live else None
        return record.sync.body if record else ""

    def files(self, page_id: str) -> tuple[FileRecord, ...]:
        return self._files[page_id] if page_id in self._files else self.previous.files(page_id)

    def files_unread(self, page_id: str) -> bool:
        record = self.previous.pages.get(page_id)
        return self._files_unread.get(page_id, record is not None and "files" in record.sync.pending)

    def link_path(self, page_id: str) -> str:
        """Where links to a page lead: to its place, or after a failure to its old file, or nowhere."""
        if page_id in self._banned:
            return ""
        if self._host:  # Its links lead to the site, where a page that failed here is no less found.
            return self.site_map.paths.get(page_id, "") if self.shows(page_id) else ""
        if page_id in self.failed:
            record = self.record(page_id)
            must_go = record is not None and holds_text_of(record, self._banned)
            return record.local_path if record and not must_go else ""
        # Expect a page to fail again, or every run would rewrite the pages that link to it twice.
        if page_id in self.previous.failed_ids and page_id in self._members:
            return record.local_path if (record := self.record(page_id)) else ""
        return self.site_map.paths.get(page_id, "")

    def note_body(self, fetched: Fetched) -> Node:
        """The version that came with a body, under the listing's title and place, on which others rely."""
        arrived, listed = fetched.node, self._members[fetched.node.id].node
        node = replace(
            listed, version=arrived.version, modified_at=arrived.modified_at, modified_by=arrived.modified_by
        )
        if node == listed:
            self._newer_nodes.pop(node.id, None)
        else:
            self._newer_nodes[node.id] = node
        if arrived.live or listed.live:
            self._body_digests[node.id] = body_digest(fetched)
        return node

    def note_files(self, page_id: str, files: tuple[FileRecord, ...], *, unread: bool = False) -> None:
        if self.files_unread(page_id) != unread:
            self._files_unread[page_id] = unread
        if files != self.files(page_id):
            self._files[page_id] = files

    def note_stored(self, stored: Stored) -> None:
        self._records[stored.record.id] = stored.record
        if stored.changed:
            self.written.add(stored.record.id)
