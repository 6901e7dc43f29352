"""Where pages and attachments go in the export folder. Directories are empty or end in a slash."""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from crawler.model import Node, Space
from crawler.names import fold, is_device_name, native_slug, slug
from crawler.sinks.protocol import SpaceTree
from crawler.state.snapshot import Snapshot

# These keep a path within 200 characters, which leaves 60 of Windows' 260 for the folder's own place.
MAX_PATH = 200
MAX_DIRECTORY = 160
_DEEP_DIRECTORY = 100
_FLAT_SLUG = 150
_NESTED_SLUG = 40
_DEEP_SLUG = 14
_ROOM_FOR_ID = 16
TITLE_SLUG_LENGTHS = (_FLAT_SLUG, _NESTED_SLUG + _ROOM_FOR_ID, _DEEP_SLUG + _ROOM_FOR_ID)
# MkDocs gives the last three a meaning at the top of its pages.
_RESERVED = ("attachments", "assets", "search", "templates")
_SUFFIX = re.compile(r"-[1-9][0-9]*")

Children = Mapping[str, Sequence[Node]]


def is_name_for(name: str, slug: str) -> bool:
    """Whether the name is the slug, with or without a suffix."""
    return name == slug or (name.startswith(slug) and bool(_SUFFIX.fullmatch(name, len(slug))))


class TitleNames:
    """Hands out the names without ids of one run.

    A place is a folded path without `.md`: a file and a directory there would be one URL on a site.
    Whatever was in use when the run began stays closed to others, so an old file is never overwritten by
    another page, and a page that fails keeps its own.
    """

    def __init__(self, previous: Snapshot, parents: Mapping[str, str], *, nested: bool) -> None:
        self._previous = previous
        self._parents = parents
        self._nested = nested
        self._given: set[str] = set()
        self._in_use: set[str] = set()
        self._held: dict[str, list[str]] = defaultdict(list)
        """By node: the paths at which it has its file or its directory, without `.md`."""
        self._last_suffix: dict[str, int] = {}
        paths = {**{page.local_path: key for key, page in previous.pages.items()}, **previous.other_paths}
        self._note({path: key for path, key in paths.items() if nested or "/" not in path})

    def reserve(self, *paths: str) -> None:
        self._given.update(map(fold, paths))

    def claim(self, node: Node, path: str) -> bool:
        """Give the node this path, unless it is another's."""
        place = fold(path)
        if place in self._given or (place in self._in_use and path not in self._held.get(node.id, ())):
            return False
        self._given.add(place)
        return True

    def held_name(self, node: Node, directory: str, slug: str) -> str | None:
        """The name that the node has in this directory, if that still fits its title."""
        names = (path[len(directory) :] for path in self._held.get(node.id, ()) if path.startswith(directory))
        return next((name for name in names if is_name_for(name, slug)), None)

    def assign(self, directory: str, nodes: Sequence[Node], length: int) -> dict[str, str]:
        """By id. Among newcomers the oldest comes first, and a title's own name before any suffix."""
        slugs = {node.id: native_slug(node.title, length) for node in nodes}
        oldest_first = sorted(nodes, key=lambda node: (len(node.id), node.id))
        names: dict[str, str] = {}
        for wishes in (self._kept, self._moved_along, self._plain, self._suffixed):
            for node in (node for node in oldest_first if node.id not in names):
                legal = (n for n in wishes(node, directory, slugs[node.id]) if not _is_reserved(n))
                if name := next((name for name in legal if self.claim(node, directory + name)), None):
                    names[node.id] = name
        return names

    def _kept(self, node: Node, directory: str, slug: str) -> Iterable[str]:
        return filter(None, [self.held_name(node, directory, slug)])

    def _moved_along(self, node: Node, directory: str, slug: str) -> Iterable[str]:
        """Siblings keep their names when their directory gets another."""
        if not self._nested or self._earlier_parent(node.id) != self._parents.get(node.id):
            return ()
        names = (posixpath.basename(path) for path in self._held.get(node.id, ()) if "/" in path)
        return (name for name in names if is_name_for(name, slug))

    def _plain(self, node: Node, directory: str, slug: str) -> Iterable[str]:
        return [slug]

    def _suffixed(self, node: Node, directory: str, slug: str) -> Iterator[str]:
        place = fold(directory + slug)
        while True:
            self._last_suffix[place] = self._last_suffix.get(place, 1) + 1
            yield f"{slug}-{self._last_suffix[place]}"

    def _earlier_parent(self, node_id: str) -> str | None:
        record = self._previous.record(node_id)
        return (record.listed_under or record.parent_id) if record else self._parents.get(node_id)

    def _note(self, owners: Mapping[str, str]) -> None:
        had_children = {self._earlier_parent(key) for key in (*owners.values(), *self._previous.containers)}
        outermost = {}
        for path, key in owners.items():
            directory, name = posixpath.split(stem := path.removesuffix(".md"))
            is_inside = name == "index" or (name == posixpath.basename(directory) and key in had_children)
            own = [stem, directory] if is_inside and directory else [stem]
            self._held[key] += own
            self._in_use.update(map(fold, own))
            outermost[own[-1]] = key
        # A folder has no file, and an interrupted run may have written a child before its parent. So a
        # directory that is no page's own goes to the parent of what lies in it.
        inferred = set()
        for path, key in outermost.items():
            while (path := posixpath.dirname(path)) and (above := self._earlier_parent(key)):
                if fold(path) in self._in_use or (key := above, path) in inferred:
                    break
                inferred.add((key, path))
                self._held[key].append(path)
        self._in_use.update(fold(path) for _, path in inferred)


def _is_reserved(name: str) -> bool:
    return fold(name) == "index" or is_device_name(name)


class FlatLayout(Struct, frozen=True):
    """Every page in one directory."""

    root: str = ""
    by_title: bool = False
    """Names hold no id."""
    above: str = ""
    """In a whole-site folder: the directory of the one space, from which the paths then start."""

    @property
    def index(self) -> str:
        return f"{self.root}index.md"

    @property
    def attachments(self) -> str:
        return f"{self.root}attachments/"

    def space_directory(self, space: Space, *, blog: bool) -> str:
        return self.root

    def paths(self, trees: Sequence[SpaceTree], children: Children, previous: Snapshot) -> dict[str, str]:
        paths: dict[str, str] = {}
        titles = None
        if self.by_title:
            parents = {child.id: key for key, nodes in children.items() for child in nodes}
            titles = TitleNames(previous, parents, nested=isinstance(self, NestedLayout))
            children = dict(children)
            trees = [self._with_home_on_top(tree, children, titles, paths) for tree in trees]
        waiting = deque(
            (self.space_directory(tree.space, blog=blog), tops)
            for tree in trees
            for blog, tops in ((False, tree.roots), (True, tree.posts))
        )
        while waiting:
            directory, nodes = waiting.popleft()
            named = [node for node in nodes if self._needs_name(node, children)]
            if titles:
                names = titles.assign(directory, named, self._slug_length(directory))
            else:
                names = {node.id: self._name_with_id(directory, node, previous) for node in named}
            for node in nodes:
                path, below = self._place(directory, names.get(node.id, ""), is_parent=node.id in children)
                if node.has_body:
                    paths[node.id] = path
                if node.id in children:
                    waiting.append((below, children[node.id]))
                    if titles and node.has_body:
                        titles.reserve(path.removesuffix(".md"))
        return paths

    def _with_home_on_top(
        self, tree: SpaceTree, children: dict[str, Sequence[Node]], titles: TitleNames, paths: dict[str, str]
    ) -> SpaceTree:
        return tree

    def _needs_name(self, node: Node, children: Children) -> bool:
        return node.has_body

    def _slug_length(self, directory: str) -> int:
        return _FLAT_SLUG

    def _name_with_id(self, directory: str, node: Node, previous: Snapshot) -> str:
        record = previous.pages.get(node.id)
        path = record.local_path if record and record.title == node.title else ""
        # Another tool, or another release of anyascii, may have spelt the slug differently.
        if "/" not in path and path.endswith(f"_{node.id}.md"):
            return path.removesuffix(".md")
        return f"{slug(node.title, _FLAT_SLUG)}_{node.id}"

    def _place(self, directory: str, name: str, *, is_parent: bool) -> tuple[str, str]:
        """The node's file and its children's directory."""
        return f"{directory}{name}.md", directory


class NestedLayout(FlatLayout, frozen=True):
    """Directories follow the tree until the path would grow too long; deeper pages lie side by side."""

    parent_file: str = "index"
    """The name of a parent's own file in its directory; `{name}` stands for the directory's name."""

    def space_directory(self, space: Space, *, blog: bool) -> str:
        if self.above:
            return "blog/" if blog else ""
        name = slug(space.key, _NESTED_SLUG)
        if name in _RESERVED or is_device_name(name):
            name += "-space"
        return f"{self.root}{name}/{'blog/' if blog else ''}"

    def _with_home_on_top(
        self, tree: SpaceTree, children: dict[str, Sequence[Node]], titles: TitleNames, paths: dict[str, str]
    ) -> SpaceTree:
        """The space's directory is that of its home page too, which spares every path one level."""
        directory = self.space_directory(tree.space, blog=False)
        titles.reserve(f"{directory}blog", f"{directory}attachments", self.index.removesuffix(".md"))
        home = next((node for node in tree.roots if node.id == tree.space.homepage_id), None)
        if home is None:
            return tree
        roots = [*tree.roots, *children.pop(home.id, ())]
        own = directory + self.parent_file.format(name=posixpath.basename((self.above + directory)[:-1]))
        is_named = titles.held_name(home, directory, native_slug(home.title, self._slug_length(directory)))
        if not is_named and titles.claim(home, own):
            paths[home.id] = f"{own}.md"
            roots.remove(home)
        return tree._replace(roots=roots)

    def _needs_name(self, node: Node, children: Children) -> bool:
        return node.has_body or node.id in children

    def _slug_length(self, directory: str) -> int:
        length = _NESTED_SLUG if len(self.above + directory) < _DEEP_DIRECTORY else _DEEP_SLUG
        return length + _ROOM_FOR_ID if self.by_title else length

    def _name_with_id(self, directory: str, node: Node, previous: Snapshot) -> str:
        return f"{slug(node.title, self._slug_length(directory))}_{node.id}"

    def _place(self, directory: str, name: str, *, is_parent: bool) -> tuple[str, str]:
        below = f"{directory}{name}/"
        own_file = f"{below}{self.parent_file.format(name=name)}.md"
        if is_parent and len(self.above + below) <= MAX_DIRECTORY and len(self.above + own_file) <= MAX_PATH:
            return own_file, below
        return f"{directory}{name}.md", directory
