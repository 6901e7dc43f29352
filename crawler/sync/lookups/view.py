"""The export as other pages see it: the answers to the lookups. A local `href` is a path, not yet encoded."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import lru_cache
from heapq import nlargest
from urllib.parse import quote, unquote

import msgspec

from crawler.addresses import container_url
from crawler.markdown import Fragments
from crawler.markdown.resolver import Branch, FileInfo, Newest, PageInfo
from crawler.model import Node, Value
from crawler.names import fold
from crawler.state.digests import title_keys
from crawler.state.records import FileRecord, space_target
from crawler.sync.lookups.site_index import FarPage
from crawler.sync.outcomes import Outcomes
from crawler.sync.select import Member


class LinkTarget(Value, frozen=True):
    id: str
    title: str
    path: str


class Namesake(Value, frozen=True):
    """One of the pages with a title. What tells them apart is given only if there are several."""

    page: LinkTarget
    day: str = ""
    is_current: bool = True


class FileTarget(Value, frozen=True):
    name: str
    path: str
    """Empty if the file is not saved."""


class PageFiles:
    """One page's files, by any of their ids and by name."""

    def __init__(self, files: Sequence[FileRecord]) -> None:
        self.files = files
        self._by_id = {key: f for f in files for key in (f.file_id, f.id, f.id.removeprefix("att")) if key}
        self._by_name = {_composed(file.name): file for file in files} | {file.name: file for file in files}

    def find(self, some_id: str, name: str) -> FileTarget | None:
        file = self._by_id.get(some_id) or self._by_name.get(name) or self._by_name.get(_composed(name))
        return FileTarget(file.name, file.path) if file and (some_id or name) else None


def list_subject(what: str, levels: int | None, with_modified: bool) -> str:
    return f"{levels or ''}{'m' * with_modified}:{what}"


def file_subject(page_id: str, some_id: str, name: str) -> str:
    return f"{page_id}:{quote(some_id, safe='')}:{name}"


def fragment_subject(page_id: str, guess: str, anchor: str) -> str:
    return f"{page_id}:{quote(guess, safe='')}:{anchor}"


class ExportView:
    def __init__(self, outcomes: Outcomes, *, pinned_lend_text: bool = False) -> None:
        site_map = outcomes.site_map
        self._pinned_lend_text = pinned_lend_text
        self._outcomes = outcomes
        self._site_map = site_map
        self._tree = site_map.tree
        self._others = site_map.other_spaces
        self._members = site_map.members
        self._spaces = {fold(key): s for s in self._tree.spaces for key in (s.key, s.alias) if key}
        self._withheld = site_map.selection.withheld
        self._far_withheld = self._others
        self._host: Member | None = None
        self._withheld_by_title: dict[str, str] = {}
        self._by_title: dict[str, tuple[str, ...]] = {}
        self._by_label: dict[str, list[str]] = defaultdict(list)
        self._by_media: dict[str, str] = {}
        self._last_searched = PageFiles(())
        self._fragments = lru_cache(64)(Fragments)
        pages = [member for member in self._members.values() if member.node.has_body]
        for member in sorted(pages, key=lambda member: (member.node.title.casefold(), member.node.id)):
            for key in title_keys(member.space, member.node):
                self._by_title[key] = (*self._by_title.get(key, ()), member.id)
            for label in member.labels:
                self._by_label[label.casefold()].append(member.id)
        self.refresh()

    def shown_in(self, host: Member) -> "ExportView":
        """For a page that stands alone: only the pages of its space that all of its readers may see."""
        if host.id not in self._site_map.surroundings:
            return self
        view = copy(self)
        view._outcomes, view._others, view._host = self._outcomes.shown_in(host), None, host
        return view

    def refresh(self) -> None:
        """Note whose file each media id is, and which titles are withheld, as far as is known by now."""
        self._withheld_by_title = {t: key for key, page in self._withheld.items() for t in page.title_keys}
        files = self._outcomes.files
        self._by_media = {f.file_id: key for key in sorted(self._members) for f in files(key) if f.file_id}

    def page(self, page_id: str) -> LinkTarget | None:
        path = self._outcomes.link_path(page_id)
        if path:
            return LinkTarget(page_id, self._members[page_id].node.title, path)
        far = self._far(page_id)
        return LinkTarget(page_id, far.node.title, far.path) if far else None

    def titled(self, title_key: str) -> list[Namesake]:
        ids = self._by_title.get(title_key) or (self._others.titled(title_key) if self._others else ())
        pages = list(filter(None, map(self.page, ids)))
        if len(pages) < 2:
            return [Namesake(page) for page in pages]
        nodes = [far.node if (far := self._far(page.id)) else self._members[page.id].node for page in pages]
        return [
            Namesake(p, n.created_at[:10], n.status == "current") for p, n in zip(pages, nodes, strict=True)
        ]

    def home(self, space_key: str) -> LinkTarget | None:
        space = self._spaces.get(fold(space_key)) or (self._others.space(space_key) if self._others else None)
        return self.page(space.homepage_id or "") if space else None

    def fragment(self, subject: str) -> str:
        """The asker's guess stands until the page is built, so a good guess spares building it again."""
        page_id, guess, anchor = [*subject.split(":", 2), "", ""][:3]
        if self._others and page_id not in self._members:
            entries = self._others.fragments(page_id)
        else:
            entries = record.sync.fragments if (record := self._outcomes.record(page_id)) else None
        if entries is None or (page := self.page(page_id)) is None:
            return unquote(guess)
        return self._fragments(entries).find(anchor, unquote(guess), page.title)

    def info(self, page_id: str) -> PageInfo | None:
        if far := self._far(page_id):
            return _far_info(far, "", with_modified=True)
        member = self._member(page_id)
        return page_info(member, self._outcomes.node(page_id), "") if member else None

    def space_of(self, page_id: str) -> str | None:
        page = self._far(page_id) or self._member(page_id)
        return page.space.key if page else None

    def is_open(self, space_key: str) -> bool:
        return space_key in (self._site_map.open_spaces or ())

    def unexported_id(self, space_key: str, title_key: str) -> str | None:
        """The id of a page with this title but no file; empty if none is listed, None without a listing."""
        others = self._site_map.unexported.get(fold(space_key))
        if others is None:
            return None
        return others.get(title_key) or next(iter(self._by_title.get(title_key, ())), "")

    def still_unexported(self, subject: str) -> bool:
        """Only a listing can say no, so that runs with other targets do not undo each other's work."""
        title_key, page_id, space_key = [*subject.split(":", 2), "", ""][:3]
        return self.unexported_id(space_key, title_key) in (None, page_id)

    def is_withheld(self, page_id: str) -> bool:
        if self._far_withheld and self._far_withheld.is_withheld(page_id):
            return True
        return page_id in self._withheld or self._has_fewer_readers(page_id)

    def withheld_id(self, title_key: str) -> str | None:
        far_id = self._far_withheld.withheld_id(title_key) if self._far_withheld else None
        closed = filter(self._has_fewer_readers, self._by_title.get(title_key, ()))
        return self._withheld_by_title.get(title_key) or far_id or next(closed, None)

    def file(self, subject: str) -> FileTarget | None:
        page_id, some_id, name = [*subject.split(":", 2), "", ""][:3]
        files, index = self._files(page_id) or (), self._last_searched
        if index.files is not files:
            index = self._last_searched = PageFiles(files)
        return index.find(unquote(some_id), name)

    def files(self, page_id: str) -> list[FileInfo] | None:
        files = self._files(page_id)
        return None if files is None else file_infos(files)

    def media_owner(self, media_id: str) -> str | None:
        page_id = self._by_media.get(media_id)
        return page_id if page_id and self._outcomes.link_path(page_id) else None

    def descendants(self, subject: str) -> list[Branch] | None:
        page_id, levels, with_modified = _read_list_subject(subject)
        member, children = self._member(page_id), self._tree.children.get(page_id, ())
        # Outside a whole space, a page may have children of which the export does not know.
        if member is None or not (children or space_target(member.space.id) in member.targets):
            return None
        return branches(self._outcomes, children, levels, with_modified)

    def space_tree(self, subject: str) -> list[Branch] | None:
        space_key, levels, with_modified = _read_list_subject(subject)
        space = self._spaces.get(fold(space_key))
        if space is None or (self._host and self._host.space.id != space.id):
            return None
        return branches(self._outcomes, self._tree.roots.get(space.id, ()), levels, with_modified)

    def labelled(self, subject: str) -> list[PageInfo]:
        label, _, with_modified = _read_list_subject(subject)
        pages = [
            page_info(self._members[key], self._outcomes.node(key), path, with_modified=with_modified)
            for key in self._by_label.get(label, ())
            if (path := self._outcomes.link_path(key))
        ]
        pages += (
            _far_info(far, far.path, with_modified=with_modified)
            for far in filter(None, map(self._far, self._others.labelled(label) if self._others else ()))
        )
        return sorted(pages, key=lambda page: (page.title.casefold(), page.id))

    def newest(self, subject: str) -> list[Branch] | None:
        try:
            wanted = msgspec.json.decode(subject, type=Newest)
        except msgspec.DecodeError:  # the subject is read back from the manifest
            return None
        found = newest(self._outcomes, wanted)
        return None if not found and any(map(self._is_far_space, wanted.space_keys)) else found

    def space_labels(self, space_key: str) -> dict[str, list[Branch]] | None:
        return None if self._is_far_space(space_key) else by_label(self._outcomes, space_key)

    def authors(self, subject: str) -> list[str] | None:
        page_id, levels, _ = _read_list_subject(subject)
        if (top := self._member(page_id)) is None:
            return None
        members = (member for member, _ in self._outcomes.walk([top], levels))
        return authors(self._outcomes.node(each.id) for each in members if each.node.has_body)

    def lineage(self, page_id: str) -> tuple[str, ...]:
        if page_id in self._members:
            return tuple(self._tree.lineage(page_id))
        return tuple(self._others.lineage(page_id)) if self._others else ()

    def parent_page(self, page_id: str) -> str | None:
        return next((key for key in self._tree.lineage(page_id) if self._members[key].node.has_body), None)

    def guards(self, page_id: str) -> tuple[str, ...] | None:
        """None for a page that lends its text to no other."""
        if far := self._far(page_id, for_content=True):
            open_spaces = self._site_map.open_spaces
            return () if far.lends_text and open_spaces and page_id not in open_spaces.closed_pages else None
        member = self._member(page_id)
        return member.guards if member and (member.lends_text or self._pinned_lend_text) else None

    def body(self, page_id: str) -> tuple[int, str] | None:
        if page_id not in self._members:
            far = self._far(page_id, for_content=True)
            return (far.node.version, far.body_digest) if far else None
        return self._outcomes.node(page_id).version, self._outcomes.body_digest(page_id)

    def _member(self, node_id: str) -> Member | None:
        return self._members[node_id] if self._outcomes.shows(node_id) else None

    def _has_fewer_readers(self, page_id: str) -> bool:
        host, member = self._host, self._members.get(page_id)
        return bool(
            host and member and member.space.id == host.space.id and not {*member.guards} <= {*host.guards}
        )

    def _files(self, page_id: str) -> tuple[FileRecord, ...] | None:
        if self._others and page_id not in self._members:
            return self._others.files(page_id)
        return self._outcomes.files(page_id) if self._outcomes.link_path(page_id) else None

    def _is_far_space(self, key: str) -> bool:
        """A list of its pages cannot be made here, and must not pass for an empty one."""
        return bool(self._others and fold(key) not in self._spaces and self._others.space(key))

    def _far(self, page_id: str, *, for_content: bool = False) -> FarPage | None:
        others = None if page_id in self._members else self._others
        return others.page(page_id, for_content=for_content) if others else None


def branches(
    outcomes: Outcomes, tops: Sequence[Member], levels: int | None = None, with_modified: bool = False
) -> list[Branch]:
    def branch(member: Member, depth: int) -> Branch:
        node = outcomes.node(member.id)
        if node.kind == "folder":
            return Branch(depth, node.title, None)
        if not node.has_body:
            url = container_url(outcomes.site_map.site, member.space.key, node)
            return Branch(depth, node.title, url, node.kind)
        path = outcomes.link_path(node.id)
        note = "not exported" if not path else "" if node.status == "current" else node.status
        modified_at = node.modified_at if with_modified else ""
        return Branch(depth, node.title, path or None, note, node.created_at, modified_at, node.id)

    return [branch(member, depth) for member, depth in outcomes.walk(tops, levels)]


def page_info(member: Member, node: Node, href: str, *, with_modified: bool = True) -> PageInfo:
    return PageInfo(
        id=node.id,
        title=node.title,
        space_key=member.space.key,
        href=href,
        blogpost=node.kind == "blogpost",
        labels=member.labels,
        created_at=node.created_at,
        modified_at=node.modified_at if with_modified else "",
    )


def _far_info(far: FarPage, href: str, *, with_modified: bool) -> PageInfo:
    member = Member(far.node, far.space, (), labels=far.labels)
    return page_info(member, far.node, href, with_modified=with_modified)


def file_infos(files: Sequence[FileRecord]) -> list[FileInfo]:
    """By name. The `href` of a file that is not saved is empty."""

    def size(file: FileRecord) -> int:
        return max(file.size, file.exceeds + 1) if file.exceeds and not file.path else file.size

    ordered = sorted(files, key=lambda file: (file.name.casefold(), file.id))
    return [FileInfo(file.name, file.path, file.media_type, size(file)) for file in ordered]


def _read_list_subject(subject: str) -> tuple[str, int | None, bool]:
    options, _, what = subject.partition(":")
    levels = options.removesuffix("m")
    return what, int(levels) if levels.isdecimal() else None, levels != options


def newest(outcomes: Outcomes, wanted: Newest) -> list[Branch]:
    def time_of(node: Node) -> str:
        return node.created_at if wanted.by_creation else node.modified_at

    nodes = (
        outcomes.node(member.id)
        for member in _current_pages(outcomes, wanted.space_keys)
        if (wanted.posts if member.node.kind == "blogpost" else wanted.pages)
        and _has_labels(member, wanted.labels)
    )
    latest = nlargest(wanted.limit, nodes, key=lambda node: (time_of(node), len(node.id), node.id))
    return [Branch(0, node.title, outcomes.link_path(node.id), time_of(node)[:10]) for node in latest]


def by_label(outcomes: Outcomes, space_key: str) -> dict[str, list[Branch]]:
    labelled = (member for member in _current_pages(outcomes, [space_key]) if member.labels)
    pages: dict[str, list[Branch]] = {}
    for member in sorted(labelled, key=lambda member: (member.node.title.casefold(), member.id)):
        for label in member.labels:
            pages.setdefault(label, []).append(Branch(0, member.node.title, outcomes.link_path(member.id)))
    return dict(sorted(pages.items()))


def authors(nodes: Iterable[Node]) -> list[str]:
    """Those of the most pages first."""
    counts = Counter(user for node in nodes for user in dict.fromkeys((node.created_by, node.modified_by)))
    return [user for user, _ in counts.most_common() if user]


def _current_pages(outcomes: Outcomes, space_keys: Sequence[str]) -> Iterator[Member]:
    keys = set(map(fold, space_keys))
    spaces = outcomes.site_map.tree.spaces
    ids = {s.id for s in spaces if not keys or not keys.isdisjoint({fold(s.key), fold(s.alias or "")})}
    for member in outcomes.site_map.members.values():
        if member.space.id in ids and member.node.status == "current" and outcomes.link_path(member.id):
            yield member


def _has_labels(member: Member, terms: Sequence[str]) -> bool:
    optional = [term for term in terms if term[0] not in "+-"]
    holds = all((term[1:] in member.labels) == (term[0] == "+") for term in terms if term[0] in "+-")
    return holds and (not optional or any(label in member.labels for label in optional))


def _composed(name: str) -> str:
    """A body and the attachment list can spell one name in different Unicode forms."""
    return unicodedata.normalize("NFC", name)
